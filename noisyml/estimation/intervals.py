"""Exact binomial intervals, from anchor rows and from verified rows."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from noisyml._base.state import Storable

# Unless a reason is given, these values are judgements.
FEWEST_ANCHORS = 25  # the smallest set of anchors tried; fewer give too wide a bound to be of use
ANCHOR_GROWTH = 1.5  # each set is this much larger than the last; finer steps would raise Bonferroni's price
TAIL = 0.025  # estimation judges by one side of a 95% interval, whatever level is reported
# How close a + b may come to 1, or σ to its singular value. There the given labels say nothing of the true
# ones, and the correction divides by zero.
SINGULAR_MARGIN = 0.02
# A bound known without verified rows narrows their interval, unless they reject it at this level. It is
# lower than the reported level, since a bound whose assumption fails would otherwise often be kept.
BOUND_REJECTED_AT = 0.8
MOST_DOUBLINGS = 40  # of a number of rows, to more than any data set has


def check_level(level: float) -> None:
    """Raise a ValueError unless ``level`` is a confidence level between 0 and 1."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def clopper_pearson(
    count: ArrayLike, total: ArrayLike, alpha: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Bounds that each fail with probability at most ``alpha`` / 2; (0, 1) where ``total`` is 0."""
    count, total = np.asarray(count), np.asarray(total)
    lower = np.where(count > 0, betaincinv(count, total - count + 1, alpha / 2), 0.0)
    return lower, np.where(count < total, betaincinv(count + 1, total - count, 1 - alpha / 2), 1.0)


def upper_limit(count: NDArray[np.int64], total: NDArray[np.int64], tail: float) -> NDArray[np.float64]:
    """The upper bound of ``clopper_pearson`` alone."""
    return np.where(count < total, betaincinv(count + 1, np.maximum(total - count, 1), 1 - tail), 1.0)


@dataclass(frozen=True)
class Measurement(Storable):
    """A share that was measured on verified rows, as precisely as a plain count among ``n_cells`` would.

    ``slack`` widens its interval on both sides, for rows that were drawn but got no answer. Unless the
    sample ``saw_error``, the share rests on a model alone, and the interval starts at 0.
    """

    share: float
    n_cells: float
    slack: float = 0.0
    saw_error: bool = True

    def interval(self, level: float) -> tuple[float, float]:
        """Clopper and Pearson's interval, which also takes counts that are not whole."""
        tail, hits, misses = (1 - level) / 2, self.share * self.n_cells, (1 - self.share) * self.n_cells
        lower = betaincinv(hits, misses + 1, tail) if hits > 0 and self.saw_error else 0.0
        upper = betaincinv(hits + 1, misses, 1 - tail) if misses > 0 else 1.0
        return max(float(lower) - self.slack, 0.0), min(float(upper) + self.slack, 1.0)

    def within(self, known: tuple[float, float], level: float) -> tuple[float, float]:
        """The interval, cut at each of the ``known`` bounds that the measurement does not speak against.

        It is wider than the known range only if the two have no value in common.
        """
        (lower, upper), (least, most) = self.interval(level), self.interval(min(level, BOUND_REJECTED_AT))
        if lower > known[1] or upper < known[0]:
            return lower, upper
        cut_lower, cut_upper, width = max(lower, known[0]), min(upper, known[1]), known[1] - known[0]
        return (
            cut_lower if known[0] <= most else max(lower, cut_upper - width),
            cut_upper if known[1] >= least else min(upper, cut_lower + width),
        )


def anchor_sizes(n_rows: int) -> NDArray[np.int64]:
    """25, 38, 56, …: how many of the surest rows are tried as anchors."""
    steps = math.ceil(math.log(max(n_rows / FEWEST_ANCHORS, 1), ANCHOR_GROWTH))
    return (FEWEST_ANCHORS * ANCHOR_GROWTH ** np.arange(steps + 1)).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class AnchorCurve:
    """Errors counted among ever larger sets of anchors, the rows that rank as surest.

    Rows that are not truly sure can only raise a count, so every size bounds the rate from above.

    Attributes
    ----------
    sizes : ndarray of int
        How many of the surest rows each set holds.
    counts : ndarray of int
        In each set, how many given labels disagree with the ranking.
    factor : float, default=1.0
        Turns the share ``counts / sizes`` into the rate. It is g − 1 where the false positives of one tag
        measure the σ of a group of g.
    rivals : int, default=1
        How many curves for the same rate this one was picked from, itself included. The bounds are widened
        by Bonferroni's rule to pay for that choice.
    """

    sizes: NDArray[np.int64]
    counts: NDArray[np.int64]
    factor: float = 1.0
    rivals: int = 1

    @property
    def rates(self) -> NDArray[np.float64]:
        """The rate that each set of anchors shows."""
        return np.minimum(self.factor * self.counts / np.maximum(self.sizes, 1), 1)

    def upper(self, level: float) -> NDArray[np.float64]:
        """One-sided bounds that hold for all sizes and rivals together, by Bonferroni's rule."""
        tail = (1 - level) / (len(self.sizes) * self.rivals)
        return np.minimum(self.factor * upper_limit(self.counts, self.sizes, tail), 1)

    def lower(self, level: float) -> float:
        """A one-sided lower bound, from the set at ``best``. It needs those anchors to be truly sure."""
        at = self.best
        return self.factor * float(
            1 - upper_limit(self.sizes[at] - self.counts[at], self.sizes[at], 1 - level)
        )

    @property
    def bound(self) -> float:
        """The lowest upper bound at ``TAIL``, which caps an estimate from anchors."""
        return float(self._upper_at_tail.min())

    @property
    def best(self) -> int:
        """The position of the size that gives ``bound``."""
        return int(self._upper_at_tail.argmin())

    @cached_property
    def _upper_at_tail(self) -> NDArray[np.float64]:
        return self.upper(1 - TAIL)


def rows_to_verify(width: float, *, rate: float = 0.5, share: float = 1.0, level: float = 0.95) -> int:
    """How many random rows to check for a rate's interval to be about ``width`` wide.

    Parameters
    ----------
    width : float
        The wanted distance between the interval's ends: 0.2 gives the rate to about ±0.1.
    rate : float, default=0.5
        A guess at the rate. 0.5 needs the most rows.
    share : float, default=1.0
        The share of rows that can show the error: the tag's frequency for a false-negative rate, and 1 minus
        that for a false-positive rate.
    level : float, default=0.95
        The confidence level of the interval, which is Clopper and Pearson's.

    Returns
    -------
    int
        The number of rows to draw at random and check.

    Examples
    --------
    >>> from noisyml import rows_to_verify
    >>> rows_to_verify(0.2, rate=0.3)
    89

    The false-negative rate of a tag that a quarter of the rows have takes four times as many:

    >>> rows_to_verify(0.2, rate=0.3, share=0.25)
    356
    """
    check_level(level)
    if not (0 < width < 1 and 0 <= rate <= 1 and 0 < share <= 1):
        raise ValueError(
            f"Need 0 < width < 1, 0 <= rate <= 1 and 0 < share <= 1, but got {width=}, {rate=} and {share=}."
        )

    def suffices(n_cells: int) -> bool:
        lower, upper = clopper_pearson(rate * n_cells, n_cells, 1 - level)
        return bool(upper - lower <= width)

    ceiling = next((2**power for power in range(MOST_DOUBLINGS) if suffices(2**power)), 2**MOST_DOUBLINGS)
    enough = bisect_left(range(ceiling), True, lo=ceiling // 2 + 1, key=suffices)
    return math.ceil(enough / share)
