"""The probability that each given label is wrong, by an estimate or by a known noise model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from noisyml._base.types import Array
from noisyml.estimation.rates.mix_ups import MixUp
from noisyml.estimation.sources.combine import with_answers
from noisyml.estimation.tags.bayes import by_bayes_rule, chunks_of
from noisyml.estimation.tags.estimate import NoiseEstimate, posterior_by_rates
from noisyml.labels import Labels
from noisyml.noise import Block


@dataclass(frozen=True, eq=False)
class Posterior:
    """The probability that each given label is wrong, a few rows at a time.

    Attributes
    ----------
    labels : Labels
        The given labels.
    proba : ndarray of shape (n_rows, n_tags) or None
        P(given = 1 | x), out of sample. Without ``true``, Bayes' rule is applied to it as it is.
    blocks : sequence of Block
        The noise model's blocks.
    verified : Labels or None, default=None
        True labels, which decide their cells.
    true : ndarray of shape (n_rows, n_tags) or None, default=None
        P(true = 1), if it is known already.
    mix_ups : sequence of MixUp, default=()
        The pairs of tags whose errors are swaps.
    """

    labels: Labels
    proba: Array | None
    blocks: Sequence[Block]
    verified: Labels | None = None
    true: Array | None = None
    mix_ups: Sequence[MixUp] = ()

    @classmethod
    def of(
        cls, estimate: NoiseEstimate, labels: Labels, proba: Array | None, verified: Labels | None
    ) -> "Posterior":
        """``estimate.posterior``; or a new one from its rates, for other labels or ``proba``."""
        own = estimate.labels
        if estimate.votes is not None or (own is not None and proba is estimate.proba and _same(labels, own)):
            true = estimate.posterior
        else:
            true = posterior_by_rates(estimate, labels, proba, verified)
        return cls(labels, proba, estimate.noise.blocks, verified, true, estimate.found_mix_ups)

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """Yield a slice of rows, and P(the given value is wrong) for their cells; NaN for unknown cells."""
        for rows in chunks_of(self.labels, self.blocks):
            labels, verified = (
                self.labels.take(rows),
                None if self.verified is None else self.verified.take(rows),
            )
            if self.true is not None:
                true = with_answers(self.true[rows].astype(np.float64), verified)
            else:
                assert self.proba is not None
                true = by_bayes_rule(labels, self.proba[rows], self.blocks, verified)
            yield rows, np.where(labels.known, np.abs(labels.values - true), np.nan)


def _same(labels: Labels, other: Labels) -> bool:
    return np.array_equal(labels.values, other.values) and np.array_equal(labels.known, other.known)
