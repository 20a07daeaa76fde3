"""The result of estimating the noise."""

import html
import textwrap
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.estimation.intervals import AnchorCurve, check_level, clopper_pearson, rows_to_verify
from noisyml.labels import Labels, Tag, name_some
from noisyml.noise import NoiseModel


@dataclass(frozen=True, eq=False)
class Rate:
    """One estimated rate, with all that is needed to compute its interval at any level.

    Attributes
    ----------
    target : str or int
        The tag, or a group's tags joined by commas.
    parameter : str
        "false_positive", "false_negative", "sigma", or "a -> b" for an entry of a free matrix.
    block : int
        The position in ``noise.blocks`` of the tag or group.
    cell : tuple of int or None
        The rate's (true state, given state) in that block's matrix; None for σ, which fills many cells.
    estimate : float, default=0.0
        The value to correct with.
    evidence : {"none", "anchors", "pooled", "verified", "fixed"}, default="none"
        What the estimate rests on; see ``NoiseEstimate.rates``.
    curve : AnchorCurve or None, default=None
        The errors counted among the anchors, which give the upper bound.
    posterior : ndarray of shape (2, n_candidates) or None, default=None
        Candidate values of the rate, and below them their probabilities. They give the lower bound.
    verified : tuple of int, default=(0, 0)
        The number of errors, and of verified cells that could have shown this error.
    n_anchors : int, default=0
        How many anchors or verified cells the rate was counted on.
    ceiling : float, default=1.0
        A cap on the upper bound from anchors. For σ it is the singular value, beyond which anchors cannot
        tell σ from a smaller one.
    """

    target: Tag
    parameter: str
    block: int
    cell: tuple[int, int] | None
    estimate: float = 0.0
    evidence: str = "none"
    curve: AnchorCurve | None = None
    posterior: NDArray[np.float64] | None = None
    verified: tuple[int, int] = (0, 0)
    n_anchors: int = 0
    ceiling: float = 1.0

    def interval(self, level: float) -> tuple[float, float]:
        """The rate's confidence interval, which always holds ``estimate``.

        Parameters
        ----------
        level : float
            Each bound fails with probability at most (1 − ``level``) / 2, if its assumptions hold.

        Returns
        -------
        lower, upper : float
        """
        tail = (1 - level) / 2
        if self.evidence == "fixed":
            return self.estimate, self.estimate
        if self.evidence == "verified":
            lower, upper = map(float, clopper_pearson(*self.verified, 1 - level))
        else:
            upper = (
                self.ceiling if self.curve is None else min(self.curve.upper(1 - tail).min(), self.ceiling)
            )
            lower = (
                0.0 if self.posterior is None or self.evidence == "none" else quantile(self.posterior, tail)
            )
            if self.curve is not None and self.estimate >= self.curve.bound:
                # The posterior lay beyond the tag's own bound, so it says nothing of this side.
                lower = min(lower, self.curve.lower(1 - tail))
        return min(float(lower), self.estimate), max(float(upper), self.estimate)


def quantile(posterior: NDArray[np.float64], share: float) -> float:
    """A quantile of (values, probabilities), rounded down to stay on the safe side of a coarse grid."""
    return float(np.interp(share, np.cumsum(posterior[1]), posterior[0]))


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
    verified_sampling : {"random", "selected"}, default="random"
        How those cells were chosen.
    index : pandas.Index or None, default=None
        The rows' index, if the labels had one.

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
    verified_sampling: str = "random"
    index: pd.Index | None = None

    @property
    def rates(self) -> pd.DataFrame:
        """The estimates as a table.

        Returns
        -------
        pandas.DataFrame
            One row per rate, with the columns target, parameter, estimate, lower, upper, evidence and
            n_anchors. The evidence is "verified" (counted on verified cells), "anchors" (counted on the rows
            that the features make surest), "pooled" (borrowed from the other tags), "fixed" (given in
            advance) or "none" (the data cannot tell, and the estimate is only a cautious value).
        """
        rows = [
            (
                rate.target,
                rate.parameter,
                rate.estimate,
                *rate.interval(self.level),
                rate.evidence,
                rate.n_anchors,
            )
            for rate in self.entries
        ]
        return pd.DataFrame(
            rows, columns=["target", "parameter", "estimate", "lower", "upper", "evidence", "n_anchors"]
        )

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
            A heading, the table of rates, and the ``notes``.
        """
        rates = self.rates
        for column in ("target", "parameter"):  # no control character reaches a terminal
            rates[column] = [text if text.isprintable() else repr(text) for text in map(str, rates[column])]
        table = rates.to_string(index=False, float_format="{:.3f}".format)
        return "\n\n".join([self._heading(), table, *(textwrap.fill(note, 100) for note in self.notes())])

    def notes(self) -> list[str]:
        """What each kind of interval assumes, and what would help where the data cannot tell.

        Returns
        -------
        list of str
            One paragraph for each caveat that applies.
        """
        kinds = {rate.evidence for rate in self.entries}
        notes = [text for kind, text in _NOTES.items() if kind in kinds]
        if any("->" in rate.parameter and rate.evidence in ("anchors", "pooled") for rate in self.entries):
            notes.append("For an entry of a free matrix, both bounds need the anchor assumption.")
        if unsupported := list(
            dict.fromkeys(rate.target for rate in self.entries if rate.evidence == "none")
        ):
            notes.append(
                f"none: the data cannot pin a rate of {name_some(unsupported)}, so the estimate is only a "
                "cautious value to correct with. Better features or more rows would help, and so would "
                f"verified rows: about {rows_to_verify(0.2, rate=0.3)} random rows that truly have a tag "
                "give its false-negative rate to ±0.1 (see rows_to_verify and Y_verified)."
            )
        if self.verified is not None and self.verified_sampling == "selected":
            notes.append("The verified cells were selected, not drawn at random, so they set no rate.")
        return notes

    def _heading(self) -> str:
        return (
            f"{type(self.noise).__name__} noise in {self.n_rows:,} rows and {len(self.tags):,} tags "
            f"(method: {self.method}), with {100 * self.level:g}% intervals"
        )

    def __repr__(self) -> str:
        return f"<NoiseEstimate: {self._heading()}>"

    def _repr_html_(self) -> str:
        heading, *notes = (f"<p>{html.escape(text)}</p>" for text in [self._heading(), *self.notes()])
        return (
            heading
            + self.rates.to_html(index=False, float_format="{:.3f}".format, max_rows=60)
            + "".join(notes)
        )


_NOTES = {
    "verified": "verified: counted on the verified cells. Both bounds hold if those were drawn at random.",
    "anchors": (
        "anchors: counted on the rows that the features make surest. The upper bound holds even if those "
        "rows are not truly sure; the lower bound needs the anchor assumption, that they are. Both assume "
        "that errors do not depend on the features."
    ),
    "pooled": (
        "pooled: borrowed from the other tags. The upper bound is the tag's own and needs no anchor "
        "assumption; the lower bound needs it, and that the tag is like the others."
    ),
    "fixed": "fixed: given in advance, not estimated.",
}
