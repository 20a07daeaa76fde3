"""The result of estimating the noise."""

import html
import textwrap
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.estimation import wording
from noisyml.estimation.annotators import VoteAnalysis
from noisyml.estimation.errors import ErrorCount, count_errors, rows_to_narrow
from noisyml.estimation.intervals import Measurement, check_level
from noisyml.estimation.mix_ups import MixUp, mix_up_table
from noisyml.estimation.posterior import true_probabilities
from noisyml.estimation.rate import Rate as Rate
from noisyml.labels import Labels, Tag
from noisyml.labels.plan import ReviewPlan
from noisyml.noise import NoiseModel

_COLUMNS = "target parameter estimate lower upper evidence n_anchors overall overall_lower overall_upper"


class NotMeasuredError(ValueError, AttributeError):
    """The estimate lacks what was asked for. As an AttributeError, it lets ``hasattr`` answer False."""


@dataclass(frozen=True, eq=False, repr=False)
class NoiseEstimate:
    """The noise rates that ``estimate_noise`` found, with their intervals and evidence.

    Start with ``summary()``, or with the table ``rates``.

    Attributes
    ----------
    noise : NoiseModel
        The noise model with the estimated rates, to correct with.
    entries : tuple of Rate
        One for each row of ``rates``.
    tags : tuple of str or int
        The tags' names, or their column numbers.
    n_rows : int
        The number of rows in the labels.
    method : str
        The ``method`` that was asked for.
    level : float, default=0.95
        The confidence level of the intervals in ``rates``.
    proba : ndarray of shape (n_rows, n_tags) or None, default=None
        P(given = 1 | x), out of fold or as supplied. None if neither features nor probabilities were passed.
    verified : Labels or None, default=None
        The verified cells that were passed.
    verified_sampling : {"random", "selected"} or ReviewPlan, default="random"
        How those cells were chosen.
    index : pandas.Index or None, default=None
        The rows' index, if the labels had one.
    labels : Labels or None, default=None
        The given labels; of ``Votes``, their majority. None in a model of format 1.
    found_mix_ups : tuple of MixUp, default=()
        What ``mix_ups`` tabulates.
    learned : ndarray of shape (n_rows, n_tags) or None, default=None
        The posterior, where verified rows or votes gave it. Read ``posterior`` instead.
    measured_errors : Measurement or None, default=None
        The share of wrong labels, as the verified rows measure it.
    errs_on_hard_rows : bool, default=False
        Whether the verified rows show that errors fall on the hard rows more than on others.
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
    0   spam  false_positive   0.00   0.03
    1   spam  false_negative   0.14   0.28
    """

    noise: NoiseModel
    entries: tuple[Rate, ...]
    tags: tuple[Tag, ...]
    n_rows: int
    method: str
    level: float = 0.95
    proba: NDArray[np.float32] | None = None
    verified: Labels | None = None
    verified_sampling: str | ReviewPlan = "random"
    index: pd.Index | None = None
    labels: Labels | None = None
    found_mix_ups: tuple[MixUp, ...] = ()
    learned: NDArray[np.float32] | None = None
    measured_errors: Measurement | None = None
    errs_on_hard_rows: bool = False
    votes: VoteAnalysis | None = None

    @property
    def rates(self) -> pd.DataFrame:
        """The estimates as a table.

        Returns
        -------
        pandas.DataFrame
            One row per rate, named by target and parameter.

            - estimate, lower and upper are the rate of *slips*, the errors that fall on any row alike and
              that anchors see. Once rows are verified, they are the rate over all rows.
            - evidence is "verified" (measured on verified cells), "anchors" (counted on the rows that the
              features make surest), "pooled" (borrowed from the other tags), "votes" (from several
              annotators), "fixed" (given in advance) or "none" (the data cannot tell, and the estimate is
              only a cautious value). n_anchors counts the cells behind it.
            - overall, overall_lower and overall_upper are the rate over all rows, hard ones included.
              overall is NaN where nothing measures it; the bounds are always finite.
        """
        return self._rates.copy()

    @cached_property
    def _rates(self) -> pd.DataFrame:
        rows = [
            (
                *(rate.target, rate.parameter, rate.estimate, *rate.interval(self.level)),
                *(rate.evidence, rate.n_anchors, rate.overall, *rate.overall_interval(self.level)),
            )
            for rate in self.entries
        ]
        return pd.DataFrame(rows, columns=_COLUMNS.split())

    @cached_property
    def errors(self) -> ErrorCount:
        """How many of the given labels are wrong.

        Returns
        -------
        ErrorCount
            A tuple of ``estimate``, ``lower`` and ``upper``. The estimate is NaN unless verified rows measure
            it, or all rates were given. Of ``Votes``, the labels of every vote are counted.
        """
        return count_errors(self, self._given("errors"))

    @property
    def rows_to_check(self) -> int:
        """About how many more random rows to verify, to halve the range of ``errors`` at the least.

        Returns
        -------
        int
            0 if all rows are verified, or nothing is uncertain.
        """
        return rows_to_narrow(self)

    @cached_property
    def posterior(self) -> NDArray[np.float32]:
        """P(true = 1 | all that is known of the row), from out-of-fold features and the row's labels.

        Returns
        -------
        ndarray of shape (n_rows, n_tags)
            Read-only. A verified cell is 0 or 1.
        """
        labels = self._given("posterior")
        learned = self.learned
        true = (
            true_probabilities(self, labels, self.proba, self.verified) if learned is None else learned.view()
        )
        true.setflags(write=False)
        return true

    @property
    def mix_ups(self) -> pd.DataFrame:
        """The pairs of tags of which one is given in place of the other, even on clear rows.

        Returns
        -------
        pandas.DataFrame
            tag, given_as, and the share of the tag's rows to which that happens: rate, lower and upper.
        """
        return mix_up_table(self.found_mix_ups, self.tags)

    @property
    def annotators(self) -> pd.DataFrame:
        """How often each annotator errs. It needs an estimate from ``Votes``.

        Returns
        -------
        pandas.DataFrame
            annotator, n_rows, then error_rate, false_positive and false_negative, each with its ``_lower``
            and ``_upper`` bound, and the flags same_answer and no_better_than_chance.
        """
        if self.votes is None:
            raise NotMeasuredError("This estimate knows no annotators. Pass Votes as Y to estimate_noise.")
        return self.votes.annotators.copy()

    def _given(self, wanted: str) -> Labels:
        if self.labels is None:
            raise NotMeasuredError(
                f"This estimate holds no labels, as in a model of format 1, so {wanted} needs a new "
                f"estimate. Run estimate_noise on the data again."
            )
        return self.labels

    def conf_int(self, level: float | None = None) -> pd.DataFrame:
        """The rates' intervals at any level, without estimating again.

        Parameters
        ----------
        level : float or None, default=None
            The confidence level, between 0 and 1. None takes the estimate's own.

        Returns
        -------
        pandas.DataFrame
            The columns target, parameter, lower and upper, with the rows of ``rates``.
        """
        level = self.level if level is None else level
        check_level(level)
        rows = [(rate.target, rate.parameter, *rate.interval(level)) for rate in self.entries]
        return pd.DataFrame(rows, columns=["target", "parameter", "lower", "upper"])

    def summary(self) -> str:
        """Describe the estimate for a reader.

        Returns
        -------
        str
            The ``headline``, the table of rates, and the ``notes``.
        """
        rates = self.rates
        for column in ("target", "parameter"):  # no control character reaches a terminal
            rates[column] = [text if text.isprintable() else repr(text) for text in map(str, rates[column])]
        rates = rates.dropna(axis="columns", how="all")
        table = rates.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        lead, *notes = (textwrap.fill(text, 100) for text in [self.headline(), *self.notes()])
        return "\n\n".join([lead, self._heading(), table, *notes])

    def headline(self) -> str:
        """How many labels are wrong, what that figure rests on, and what would narrow it.

        Returns
        -------
        str
            A few sentences.
        """
        return wording.headline(self)

    def notes(self) -> list[str]:
        """What each kind of interval assumes, and what would help where the data cannot tell.

        Returns
        -------
        list of str
            One paragraph for each caveat that applies.
        """
        return wording.notes(self)

    def _heading(self) -> str:
        return (
            f"{type(self.noise).__name__} noise in {self.n_rows:,} rows and {len(self.tags):,} tags "
            f"(method: {self.method}), with {100 * self.level:g}% intervals"
        )

    def __repr__(self) -> str:
        return f"<NoiseEstimate: {self._heading()}>"

    def _repr_html_(self) -> str:
        lead, heading, *notes = (
            f"<p>{html.escape(text)}</p>" for text in [self.headline(), self._heading(), *self.notes()]
        )
        table = self.rates.to_html(index=False, float_format="{:.3f}".format, na_rep="", max_rows=60)
        return lead + heading + table + "".join(notes)
