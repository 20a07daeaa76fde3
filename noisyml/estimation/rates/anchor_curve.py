"""Errors counted among ever larger sets of anchors, and the bounds that those counts give."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from noisyml._base.types import Array
from noisyml._stats.intervals import at_least, at_most

# Unless a reason is given, these values are judgements.
FEWEST_ANCHORS = 25  # the smallest set of anchors tried; fewer give too wide a bound to be of use
ANCHOR_GROWTH = 1.5  # each set is this much larger than the last; finer steps would raise Bonferroni's price
TAIL = 0.025  # estimation judges by one side of a 95% interval, whatever level is reported
# A count of errors takes no tag to be missed more often than this. Near 1, a rare tag could be on every row.
MOST_MISSED = 0.8


def anchor_sizes(n_rows: int) -> NDArray[np.int64]:
    """25, 38, 56, …: how many of the surest rows are tried as anchors."""
    steps = math.ceil(math.log(max(n_rows / FEWEST_ANCHORS, 1), ANCHOR_GROWTH))
    return (FEWEST_ANCHORS * ANCHOR_GROWTH ** np.arange(steps + 1)).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class AnchorCurve:
    """Errors counted among ever larger sets of anchors, the rows that rank as surest.

    Rows that are not truly sure can only raise a count, so every size bounds the rate from above.
    """

    sizes: Array  # how many of the surest rows each set holds
    counts: Array  # in each set, how many given labels disagree with the ranking
    # Turns the share ``counts / sizes`` into the rate. It is g − 1 where the false positives of one tag
    # measure the σ of a group of g.
    factor: float = 1.0
    # How many curves for the same rate this one was picked from, itself included. The bounds are widened by
    # Bonferroni's rule to pay for that choice.
    rivals: int = 1

    @property
    def rates(self) -> NDArray[np.float64]:
        """The rate that each set of anchors shows."""
        return np.minimum(self.factor * self.counts / np.maximum(self.sizes, 1), 1)

    def upper(self, level: float) -> NDArray[np.float64]:
        """One-sided bounds that hold for all sizes and rivals together, by Bonferroni's rule."""
        tail = (1 - level) / (len(self.sizes) * self.rivals)
        return np.minimum(self.factor * at_most(self.counts, self.sizes, tail), 1)

    def lower(self, level: float) -> float:
        """A one-sided lower bound, from the set at ``best``. It needs those anchors to be truly sure."""
        return self.factor * float(at_least(self.counts[self.best], self.sizes[self.best], 1 - level))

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
