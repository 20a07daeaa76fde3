"""Clopper and Pearson's intervals for a share. The counts need not be whole."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from noisyml._base.state import Storable

MOST_DOUBLINGS = 40  # of a number of rows, to more than any data set has


def check_level(level: float) -> None:
    """Raise a ValueError unless ``level`` is a confidence level between 0 and 1."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def at_most(count: ArrayLike, total: ArrayLike, tail: float) -> NDArray[np.float64]:
    """An upper bound of the share that fails with probability ``tail``; 1 where the total is 0."""
    hits, misses = np.maximum(count, 0), np.subtract(total, count)
    return np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1.0)


def at_least(count: ArrayLike, total: ArrayLike, tail: float) -> NDArray[np.float64]:
    """The lower bound to go with ``at_most``."""
    return 1 - at_most(np.subtract(total, count), total, tail)


@dataclass(frozen=True)
class Measurement(Storable):
    """A share that was measured on a sample, as precisely as a plain count among ``n_cells`` would.

    ``slack`` widens its interval on both sides, as for rows that were drawn but got no answer. Unless the
    sample ``saw_error``, the share rests on a model alone, and the interval starts at 0.
    """

    share: float
    n_cells: float
    slack: float = 0.0
    saw_error: bool = True

    @classmethod
    def counted(cls, count: float, total: float, slack: float = 0.0) -> "Measurement":
        return cls(float(count / total) if total else 0.0, float(total), float(slack))

    def interval(self, level: float) -> tuple[float, float]:
        counts = self.share * self.n_cells, self.n_cells, (1 - level) / 2
        lower = float(at_least(*counts)) if self.saw_error else 0.0
        return max(lower - self.slack, 0.0), min(float(at_most(*counts)) + self.slack, 1.0)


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
        lower, upper = Measurement(rate, n_cells).interval(level)
        return upper - lower <= width

    ceiling = next((2**power for power in range(MOST_DOUBLINGS) if suffices(2**power)), 2**MOST_DOUBLINGS)
    enough = bisect_left(range(ceiling), True, lo=ceiling // 2 + 1, key=suffices)
    return math.ceil(enough / share)
