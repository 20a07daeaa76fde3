"""The result of estimating the noise: one interface for tags, classes and votes."""

import html
import textwrap
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.docstrings import with_inherited_entries
from noisyml._base.messages import Message
from noisyml._base.types import Array
from noisyml.estimation import wording
from noisyml.estimation.figures import Figures
from noisyml.estimation.rates.rate import OVER_ALL_ROWS
from noisyml.labels import Labels

# Unless a reason is given, these values are judgements.
MOST_SHOWN = 40  # tags in the summary's table; of more, it shows those with the highest rates
PLAIN_TRUST = 0.85  # the weight of the given label in a prediction that must not know any answer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Estimate(Figures):
    """What ``estimate_noise`` found: a ``NoiseEstimate`` for tags, or a ``ClassEstimate`` for classes.

    Start with ``summary()``, or with the table ``rates``. Where the names speak of tags, a class is a tag.

    Attributes
    ----------
    entries : tuple of Rate
        One for each row of ``rates``.
    tags : tuple of str or int
        The tags' names, or their column numbers.
    n_rows : int
        The number of rows in the labels.
    method : str
        The ``method`` that was asked for.
    level : float, default=0.95
        The confidence level of the intervals.
    labels : Labels or None, default=None
        The given labels: of ``Votes`` their majority, and of classes a one-hot matrix. None if a model file
        does not hold them.
    index : pandas.Index or None, default=None
        The rows' index, if the labels had one.
    proba : ndarray of shape (n_rows, n_tags) or None, default=None
        P(given = 1 | x), out of fold or as supplied. None if neither features nor probabilities were passed.
    verified : Labels or None, default=None
        The verified cells that were passed.
    verified_sampling : {"random", "selected"}, ReviewPlan or Inclusion, default="random"
        How those cells were chosen.
    found_mix_ups : tuple of MixUp, default=()
        The mix-ups that are beyond doubt, commonest first.
    possible_mix_ups : tuple of MixUp, default=()
        The others that the data allow. They count in the posterior, as far as they are likely.
    has_found_groups : bool, default=False
        Whether the ``tag_groups`` were found in the data, and not given.
    opinions : pandas.DataFrame or None, default=None
        A line for each of the ``opinions`` that were passed: the rows that it answers (n_rows), the share of
        labels that it differs from (disagreement), and how far it moves their log odds (weight, about 0
        if it adds nothing). With a verified sample, also its own error_rate, ``_lower`` and ``_upper``.
    learned : ndarray of shape (n_rows, n_tags) or None, default=None
        The posterior, where the rates alone do not give it. Read ``posterior`` instead.
    held_out : ndarray of shape (n_verified_rows, n_tags) or None, default=None
        What the posterior of each verified row would be without its own answer.
    measured_errors : Measurement or None, default=None
        The share of wrong labels, as the verified rows measure it.
    errs_on_hard_rows : bool, default=False
        Whether the verified rows show that errors fall on the hard rows more than on others.
    n_fixed : int, default=0
        How many wrong labels were put right after the sample was drawn; see ``after_fixes``.
    witness : Witness or None, default=None
        The classifier behind ``proba``, and whether it fits too badly or too well. None without one.
    n_uncovered : int, default=0
        How many labels are in ``uncovered_rows``.
    unlike_random : str or None, default=None
        Why rows that were passed as a random sample count as selected.
    kept_errors, kept_verdict : tuple, default=()
        What ``errors`` and ``verdict`` were, in an estimate ``without_rows``.
    is_one_class : bool
        Whether each row has exactly one true tag, so that a wrong row is one wrong label.
    """

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        cls.__doc__ = with_inherited_entries(cls.__doc__ or "", Estimate.__doc__ or "")

    @cached_property
    def posterior(self) -> NDArray[np.float32]:
        """Rows × tags, read-only: P(true = 1 | all that is known of the row). A verified cell is 0 or 1."""
        true = self._truth()
        true.setflags(write=False)
        return true

    @property
    def unverified_posterior(self) -> NDArray[np.float32]:
        """The ``posterior``, with each verified row predicted as if it had not been checked."""
        if self.verified is None:
            return self.posterior
        rows, true = np.flatnonzero(self.verified.known.any(axis=1)), self.posterior.copy()
        is_kept = self.held_out is not None and len(self.held_out) == len(rows)
        true[rows] = self.held_out if is_kept else self._blind_guess(self._given("posterior"))[rows]
        return true

    def _truth(self) -> Array:
        self._given("posterior")
        assert self.learned is not None
        return self.learned.view()

    def _blind_guess(self, labels: Labels) -> Array:
        """Where the likelihood has seen the answers, only the labels themselves are left to guess by."""
        usual = labels.values.mean(axis=0, dtype=np.float32)
        return np.float32(PLAIN_TRUST) * labels.values + np.float32(1 - PLAIN_TRUST) * usual

    def after_fixes(self, labels: Labels) -> Self:
        """The estimate for data whose checked rows were fixed since.

        A fixed row looks like a row without errors, so a sample is measured against the labels as they were
        drawn. The rates stay those of the labellers, which still hold for the other rows.

        Parameters
        ----------
        labels : Labels
            The same rows' labels today.

        Returns
        -------
        Estimate
            With the same rates. Its ``errors`` and its label errors leave out what was fixed.
        """
        fixed = replace(self, labels=labels, learned=self.posterior)
        return replace(fixed, n_fixed=self.n_fixed + self._checked()[1] - fixed._checked()[1])

    def without_rows(self) -> Self:
        """The rates and their evidence, with nothing that is about a single row or names an annotator."""
        sampling = self.verified_sampling if isinstance(self.verified_sampling, str) else "random"
        rows: dict[str, Any] = dict.fromkeys(("labels", "index", "proba", "verified", "learned", "held_out"))
        if self.labels is not None:
            rows |= {
                "kept_errors": tuple(map(float, self.errors)),
                "kept_verdict": tuple(wording.verdict(self)),
            }
        return replace(self, verified_sampling=sampling, **rows)

    def verdict(self) -> list[str]:
        """A few sentences: how many labels are wrong, what that rests on, and what would narrow it."""
        return wording.verdict(self) + self.warnings()

    def warnings(self) -> list[str]:
        """The end of the ``verdict``: whether the classifier does not fit the labels, or fits too well."""
        return [] if self.witness is None else self.witness.warnings()

    def headline(self) -> str:
        """The ``verdict`` as one paragraph."""
        first, *others = self.verdict()
        return Message(first, *(part for sentence in others for part in (" ", sentence)))

    def notes(self) -> list[str]:
        """What each kind of interval assumes, and what would help where the data cannot tell."""
        return ([self.witness.note()] if self.witness else []) + wording.notes(self) + self.caveats()

    def caveats(self) -> list[str]:
        """The last of the ``notes``: what these data lack, whatever the rates rest on."""
        if self.verified is None or self.verified_sampling != "selected":
            return []
        return ["The verified cells were selected, not drawn at random, so they set no rate."]

    def summary(self) -> str:
        """The ``headline``, the table of rates and the ``notes``, for a reader."""
        rates = self._shown_rates().dropna(axis="columns", how="all").map(_printable)
        table = rates.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        lead, *notes = (textwrap.fill(text, 100) for text in [self.headline(), *self.notes()])
        return "\n\n".join([lead, self._caption(), table, *notes])

    def _shown_rates(self) -> pd.DataFrame:
        highest = self._rates.groupby("target", sort=False)["estimate"].max().nlargest(MOST_SHOWN)
        return self._rates[self._rates["target"].isin(highest.index)]

    def _heading(self) -> str:
        size = f"{self.n_rows:,} rows and {len(self.tags):,} {'classes' if self.is_one_class else 'tags'}"
        noise = "Noise" if self.is_one_class else f"{self.noise_name} noise"
        noise += ", as rates of slips," * any(rate.evidence not in OVER_ALL_ROWS for rate in self.entries)
        return f"{noise} in {size} (method: {self.method}), with {100 * self.level:g}% intervals"

    def _caption(self) -> str:
        is_cut = len(self._shown_rates()) < len(self.entries)
        return self._heading() + f"; the {MOST_SHOWN} noisiest" * is_cut

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._heading()}>"

    def _repr_html_(self) -> str:
        lead, heading, *notes = (
            f"<p>{html.escape(text)}</p>" for text in [self.headline(), self._caption(), *self.notes()]
        )
        table = self._shown_rates().to_html(index=False, float_format="{:.3f}".format, na_rep="")
        return lead + heading + table + "".join(notes)


def _printable(cell: object) -> object:
    """No control character reaches a terminal."""
    return repr(cell) if isinstance(cell, str) and not cell.isprintable() else cell
