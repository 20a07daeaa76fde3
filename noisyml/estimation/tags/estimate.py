"""The estimate for rows with any number of tags."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml.estimation.annotators import VoteAnalysis
from noisyml.estimation.annotators.rates import ENDS
from noisyml.estimation.estimate import Estimate
from noisyml.estimation.figures import ErrorCount
from noisyml.estimation.options import MEASURING_METHODS
from noisyml.estimation.rates.rate import NOT_ONLY_SLIPS, Rate
from noisyml.estimation.rates.table import build_noise
from noisyml.estimation.sources.combine import Truth, with_answers
from noisyml.estimation.tags.belief import facts_of_tags
from noisyml.estimation.tags.error_counts import expected_errors, least_errors
from noisyml.labels import Labels
from noisyml.labels.plan import sampled_cells
from noisyml.noise import NoiseModel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NoiseEstimate(Estimate):
    """The ``Estimate`` for tags: their noise rates, with intervals and evidence.

    Attributes
    ----------
    noise : NoiseModel
        The noise model with the estimated rates, to correct with.
    votes : VoteAnalysis or None, default=None
        What several annotators' ``Votes`` showed: the consensus, agreement, and the rows to vote on next.

    Examples
    --------
    >>> import pandas as pd
    >>> from noisyml import estimate_noise
    >>> true = pd.DataFrame({"spam": [1] * 100 + [0] * 100})
    >>> given = pd.DataFrame({"spam": [1] * 80 + [0] * 120})
    >>> estimate = estimate_noise(None, given, Y_verified=true, method="verified")
    >>> estimate.rates[["parameter", "estimate", "evidence"]]
            parameter  estimate  evidence
    0  false_positive       0.0  verified
    1  false_negative       0.2  verified
    >>> estimate.conf_int(0.9).round(2)
      target       parameter  lower  upper
    0   spam  false_positive    0.0   0.03
    1   spam  false_negative    0.2   0.28
    """

    noise: NoiseModel
    votes: VoteAnalysis | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(rate.evidence in NOT_ONLY_SLIPS for rate in self.entries):
            vars(self)["noise"] = self.noise.with_slips(self._slips())

    def _slips(self) -> NoiseModel:
        """What anchors saw of rates that were then measured over all rows. Votes tell no slips apart."""
        rates = [
            min(rate.estimate, rate.unverified.estimate if rate.unverified else 0.0)
            if rate.evidence in NOT_ONLY_SLIPS
            else rate.estimate
            for rate in self.entries
        ]
        blocks, cells = self.noise.blocks, [(rate.block, rate.cell) for rate in self.entries]
        return build_noise(
            blocks, cells, rates, self.tags, "auto" if all(b.is_group for b in blocks) else "ccn"
        )

    @property
    def noise_name(self) -> str:
        return type(self.noise).__name__

    @property
    def exclusive_groups(self) -> list[list[int]]:
        if self.votes is not None:
            return [list(group) for group in self.votes.groups]
        groups = (block for block in self.noise.blocks if block.is_group and not block.is_single)
        return [list(map(int, block.columns)) for block in groups]

    @property
    def n_labels(self) -> int:
        if self.votes is not None:
            return int(self.votes.tags["n_votes"].sum())
        return 0 if self.labels is None else self.count_labels(self.labels.known)

    @property
    def mix_ups(self) -> pd.DataFrame:
        """The pairs of tags of which one is given in place of the other, even on clear rows.

        Returns
        -------
        pandas.DataFrame
            tag, given_as, and the share of the tag's rows to which that happens: rate, lower and upper.
        """
        tags = self.tags
        rows = [
            (tags[one.column], tags[one.given_as], one.rate, one.lower, one.upper)
            for one in self.found_mix_ups
        ]
        return pd.DataFrame(rows, columns=["tag", "given_as", "rate", "lower", "upper"])

    @property
    def annotators(self) -> pd.DataFrame | None:
        """How often each annotator errs; None without ``Votes``.

        Returns
        -------
        pandas.DataFrame or None
            annotator, n_rows, then error_rate, false_positive and false_negative, each with its ``_lower``
            and ``_upper`` bound, and the flags same_answer and no_better_than_chance. Without a verified
            sample the rates are of disagreement with the consensus, and the upper bounds are 1.
        """
        return None if self.votes is None else self.votes.annotators.copy()

    def without_rows(self) -> Self:
        return replace(super().without_rows(), votes=None)

    def columns_of(self, rate: Rate) -> list[int]:
        return list(self.noise.blocks[rate.block].columns)

    def _checked(self) -> tuple[int, int]:
        return super()._checked() if self.votes is None else self.votes.checked_answers

    def _errors_by_likelihood(self) -> ErrorCount:
        labels, blocks = self._given("errors"), self.noise.blocks
        if self.votes is not None:
            tags = self.votes.tags
            point, lower, upper = (
                float(tags["n_votes"] @ tags[f"error_rate{end}"].fillna(0)) for end in ENDS
            )
            is_measured = tags["measured"][tags["n_votes"] > 0].all() and not self.n_uncovered
            return (
                ErrorCount(point, lower, upper) if is_measured else ErrorCount(np.nan, lower, self.n_labels)
            )
        if all(rate.evidence == "fixed" for rate in self.entries):
            return ErrorCount(*[float(expected_errors(blocks, labels).sum())] * 3)
        return ErrorCount(np.nan, least_errors(self.entries, blocks, labels, self.level), self.n_labels)

    def _truth(self) -> Array:
        if self.learned is not None:
            return super()._truth()
        return posterior_by_rates(self, self._given("posterior"), self.proba, self.verified)

    def _blind_guess(self, labels: Labels) -> Array:
        if self.votes is not None:
            return super()._blind_guess(labels)
        return posterior_by_rates(replace(self, verified=None), labels, self.proba, None)


def posterior_by_rates(
    estimate: NoiseEstimate, labels: Labels, proba: Array | None, verified: Labels | None
) -> Array:
    """P(true = 1) for any ``labels`` of the estimate's rows. ``verified`` cells decide their own."""
    sample = None
    if estimate.verified is not None and estimate.method in MEASURING_METHODS:
        sample = sampled_cells(estimate.verified, estimate.verified_sampling)
    if sample is not None and estimate.labels is not None:  # a cell that was fixed since teaches nothing
        sample = replace(sample, known=sample.known & (labels.values == estimate.labels.values))
    facts = facts_of_tags(estimate, estimate.noise.blocks, labels, proba, verified, sample is not None)
    return with_answers(Truth(facts).probabilities(sample, estimate.verified_sampling), verified)
