"""One estimated rate, and the counts that its intervals are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from noisyml._stats.intervals import Measurement
from noisyml.estimation.rates.anchor_curve import AnchorCurve
from noisyml.labels import Tag

# How close a + b may come to 1, or σ to its singular value. There the given labels say nothing of the true
# ones, and the correction divides by zero.
SINGULAR_MARGIN = 0.02
# From this many verified cells on, they replace the anchors as a rate's evidence. A judgement: with fewer,
# even a count of no errors leaves a 95% interval that is more than a third wide.
ENOUGH_VERIFIED = 10
MEASURED = ("verified", "fixed")  # the kinds of evidence that cover errors of every kind
OVER_ALL_ROWS = (
    *MEASURED,
    "votes",
)  # those that cover hard rows; votes miss the errors that all voters share
NOT_ONLY_SLIPS = ("verified", "votes")  # rates that hold close calls too, which no correction can undo
# These values are judgements, settled in simulations.
MOST_WITHOUT_EVIDENCE = 0.9  # no label is likelier than this to be wrong, if the data cannot pin the rate
NARROW_SPAN = 0.4  # nor if 1 − a − b is below this, where weak features can pass for anchors
# Where they pin neither rate of a tag, weak features explain it as well as noise does, and the better the
# smaller 1 − a − b is. The limit then falls from the one above to the lowest between these two values.
DOUBTFUL_SPANS, LOWEST_LIMIT = (0.3, 0.6), 0.3


@dataclass(frozen=True, eq=False)
class Rate:
    """One estimated rate, with all that is needed to compute its interval at any level.

    Attributes
    ----------
    target : str or int
        The tag, or a group's tags joined by commas.
    parameter : str
        "false_positive", "false_negative", "sigma", "a -> b" for an entry of a free matrix, or a class's
        "given_as_other".
    block : int
        The position in ``noise.blocks`` of the tag or group; of a class, its column.
    cell : tuple of int or None
        The rate's (true state, given state) in that block's matrix; None for σ, which fills many cells.
    estimate : float, default=0.0
        The value to correct with.
    evidence : {"none", "anchors", "pooled", "verified", "votes", "fixed"}, default="none"
        What the estimate rests on; see ``Estimate.rates``.
    curve : AnchorCurve or None, default=None
        The errors counted among the anchors, which give the upper bound.
    posterior : ndarray of shape (2, n_candidates) or None, default=None
        Candidate values of the rate, and below them their probabilities. They give the lower bound.
    among_sure : Measurement or None, default=None
        Without a ``posterior``, the rate among the rows that are sure gives the lower bound.
    verified : tuple of float, default=(0, 0)
        The number of errors, and of verified cells that could have shown this error.
    n_anchors : int, default=0
        How many anchors or verified cells the rate was counted on.
    ceiling : float, default=1.0
        A cap on the upper bound from anchors. For σ it is the singular value, beyond which anchors cannot
        tell σ from a smaller one.
    swapped : float, default=0.0
        A lower bound on the rate, from the mix-ups that were found.
    found : float, default=0.0
        A lower bound on the rate over all rows, from the errors among the verified cells.
    measured : Measurement or None, default=None
        The prediction-powered measurement of the rate, which takes the place of the ``verified`` counts.
    unverified : Rate or None, default=None
        The same rate as it was estimated without the verified cells.
    from_votes : tuple of float or None, default=None
        The lower and the upper bound that several annotators' votes give, and their level.
    """

    target: Tag
    parameter: str
    block: int
    cell: tuple[int, int] | None
    estimate: float = 0.0
    evidence: str = "none"
    curve: AnchorCurve | None = None
    posterior: NDArray[np.float64] | None = None
    verified: tuple[float, float] = (0, 0)
    n_anchors: int = 0
    ceiling: float = 1.0
    swapped: float = 0.0
    measured: Measurement | None = None
    unverified: "Rate | None" = None
    from_votes: tuple[float, float, float] | None = None
    among_sure: Measurement | None = None
    found: float = 0.0

    def interval(self, level: float) -> tuple[float, float]:
        """The rate's confidence interval, which always holds ``estimate``.

        Parameters
        ----------
        level : float
            Each bound fails with probability at most (1 − ``level``) / 2, if its assumptions hold.
        """
        tail = (1 - level) / 2
        if self.evidence == "fixed":
            return self.estimate, self.estimate
        if self.from_votes is not None:
            *ends, own_level = self.from_votes
            stretch = float(ndtri(tail) / ndtri((1 - own_level) / 2))
            lower, upper = np.clip(self.estimate + stretch * (np.array(ends) - self.estimate), 0, 1)
        elif self.evidence == "verified":
            lower, upper = self.measurement.interval(level)
        else:
            upper = (
                self.ceiling if self.curve is None else min(self.curve.upper(1 - tail).min(), self.ceiling)
            )
            lower = (
                0.0 if self.posterior is None or self.evidence == "none" else quantile(self.posterior, tail)
            )
            if self.among_sure is not None:
                lower = min(self.among_sure.interval(level)[0], upper)
            elif self.curve is not None and self.estimate >= self.curve.bound:
                # The posterior lay beyond the tag's own bound, so it says nothing of this side.
                lower = min(lower, self.curve.lower(1 - tail))
            if self.unverified is not None:  # too few cells to measure the rate are no reason to widen it
                lower = max(lower, self.unverified.interval(level)[0])
        if self.evidence in NOT_ONLY_SLIPS:
            lower = max(lower, self.found)
        return min(float(lower), self.estimate), max(float(upper), self.estimate)

    def overall_interval(self, level: float) -> tuple[float, float]:
        """The range of the rate over all rows, hard ones included. Unless it is measured, that ends at 1.

        Parameters
        ----------
        level : float
            The confidence level.
        """
        lower, upper = self.interval(level)
        return (lower, upper) if self.evidence in MEASURED else (max(lower, self.swapped, self.found), 1.0)

    @property
    def overall(self) -> float:
        """The rate over all rows, or NaN if nothing measures it."""
        return self.estimate if self.evidence in MEASURED else np.nan

    @property
    def measurement(self) -> Measurement:
        """What the verified cells alone say of the rate."""
        return self.measured or Measurement.counted(*self.verified)

    def contradicts_anchors(self, level: float) -> bool:
        """Whether the verified cells' interval and the anchors' have no value in common.

        Parameters
        ----------
        level : float
            The confidence level of both.
        """
        if self.evidence != "verified" or self.unverified is None:
            return False
        (lower, upper), (least, most) = self.measurement.interval(level), self.unverified.interval(level)
        return lower > most or upper < least


def quantile(posterior: NDArray[np.float64], share: float) -> float:
    """A quantile of (values, probabilities), rounded down to stay on the safe side of a coarse grid."""
    return float(np.interp(share, np.cumsum(posterior[1]), posterior[0]))


def credence_of(rate: Rate, rates_of_tag: Sequence[Rate]) -> float:
    """Of the errors that the rate implies, the share that is expected to be real."""
    real = 1.0
    if rate.posterior is not None and rate.evidence not in OVER_ALL_ROWS and rate.estimate > 0:
        real = float(np.minimum(rate.posterior[0], rate.estimate) @ rate.posterior[1]) / rate.estimate
    span = 1 - sum(other.estimate for other in rates_of_tag)
    if rate.evidence in OVER_ALL_ROWS or (rate.evidence != "none" and span > NARROW_SPAN):
        return real
    if any(other.evidence != "none" for other in rates_of_tag):
        return min(real, MOST_WITHOUT_EVIDENCE)
    return min(real, float(np.interp(span, DOUBTFUL_SPANS, (LOWEST_LIMIT, MOST_WITHOUT_EVIDENCE))))
