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
    """One estimated rate, with what its interval is computed from.

    ``cell`` is its (true state, given state) in the matrix of ``noise.blocks[block]``, or None for σ.
    ``posterior`` holds candidate values in its first row and their probabilities in its second.
    ``verified`` is (errors, cells) among the verified cells that could show this error.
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
    ceiling: float = 1.0  # the largest value that can be told from a smaller one

    def interval(self, level: float) -> tuple[float, float]:
        """Each side fails with probability at most (1 − ``level``) / 2, under its assumptions."""
        tail = (1 - level) / 2
        if self.evidence == "fixed":
            return self.estimate, self.estimate
        if self.evidence == "verified":
            lower, upper = clopper_pearson(*self.verified, 1 - level)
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
    """What ``estimate_noise`` found.

    Attributes
    ----------
    noise : the noise model to correct with.
    proba : out-of-fold P(given = 1 | x), rows × tags; None if only verified rows were passed.
    entries : one ``Rate`` for each row of ``rates``.
    verified : the verified cells that were passed, and ``verified_sampling`` how they were drawn.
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
    index: pd.Index | None = None  # of the rows, where the labels had one

    @property
    def rates(self) -> pd.DataFrame:
        """One row per rate: target, parameter, estimate, lower, upper, evidence and n_anchors."""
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
        """Target, parameter, lower and upper, in the order of ``rates``, at any ``level``."""
        level = self.level if level is None else level
        check_level(level)
        rows = [(rate.target, rate.parameter, *rate.interval(level)) for rate in self.entries]
        return pd.DataFrame(rows, columns=["target", "parameter", "lower", "upper"])

    def summary(self) -> str:
        """The rates, what each interval rests on, and what would help where the data cannot tell."""
        rates = self.rates
        for column in ("target", "parameter"):  # no control character reaches a terminal
            rates[column] = [text if text.isprintable() else repr(text) for text in map(str, rates[column])]
        table = rates.to_string(index=False, float_format="{:.3f}".format)
        return "\n\n".join([self._heading(), table, *(textwrap.fill(note, 100) for note in self.notes())])

    def notes(self) -> list[str]:
        """The caveats under the summary's table."""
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
        "rows are not truly sure; the lower bound needs the anchor assumption, that they are. Both take "
        "errors not to depend on the features."
    ),
    "pooled": (
        "pooled: borrowed from the other tags. The upper bound is the tag's own and needs no anchor "
        "assumption; the lower bound needs it, and that the tag is like the others."
    ),
    "fixed": "fixed: given in advance, not estimated.",
}
