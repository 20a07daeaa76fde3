"""Exact binomial intervals, from anchor rows and from verified rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

FEWEST_ANCHORS = 25
GROWTH = 1.5
TAIL = 0.025  # estimation judges by one side of a 95% interval, whatever level is reported


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")


def clopper_pearson(count: Any, total: Any, alpha: float) -> tuple[Any, Any]:
    """Bounds that each fail with probability at most ``alpha`` / 2; (0, 1) where ``total`` is 0."""
    from statsmodels.stats.proportion import (
        proportion_confint,  # slow to import, and only verified cells need it
    )

    lower, upper = proportion_confint(count, np.maximum(total, 1), alpha, method="beta")
    return lower, np.where(np.equal(total, 0), 1.0, upper)


def upper_limit(count: Any, total: Any, tail: float) -> Any:
    """The upper bound of ``clopper_pearson`` alone. Estimation needs thousands, and this is far quicker."""
    return np.where(count < total, betaincinv(count + 1, np.maximum(total - count, 1), 1 - tail), 1.0)


def anchor_sizes(n_rows: int) -> NDArray[np.int64]:
    """25, 38, 56, …: how many of the surest rows are tried as anchors."""
    steps = math.ceil(math.log(max(n_rows / FEWEST_ANCHORS, 1), GROWTH))
    return (FEWEST_ANCHORS * GROWTH ** np.arange(steps + 1)).round().astype(np.int64)


@dataclass(frozen=True, eq=False)
class AnchorCurve:
    """Among the ``sizes[i]`` surest rows, ``counts[i]`` given labels disagree with the ranking.

    Rows that are not truly sure can only raise a count, so every size bounds the rate from above. The rate is
    ``factor`` times the share, and the curve is the best of ``rivals`` that bound the same rate.
    """

    sizes: NDArray[np.int64]
    counts: NDArray[np.int64]
    factor: float = 1.0
    rivals: int = 1

    @property
    def rates(self) -> NDArray[np.float64]:
        return np.minimum(self.factor * self.counts / np.maximum(self.sizes, 1), 1)

    def upper(self, level: float) -> NDArray[np.float64]:
        """One-sided bounds that hold for all sizes and rivals together, by Bonferroni's rule."""
        tail = (1 - level) / (len(self.sizes) * self.rivals)
        return np.minimum(self.factor * upper_limit(self.counts, self.sizes, tail), 1)

    def lower(self, level: float) -> float:
        """The one-sided bound from below on the anchors that are best from above; it needs them pure."""
        at = self.best
        return self.factor * float(
            1 - upper_limit(self.sizes[at] - self.counts[at], self.sizes[at], 1 - level)
        )

    @property
    def bound(self) -> float:
        """The lowest upper bound at ``TAIL``, which caps an estimate from anchors."""
        return float(self.upper(1 - TAIL).min())

    @property
    def best(self) -> int:
        """The position of the size that gives ``bound``."""
        return int(self.upper(1 - TAIL).argmin())


def rows_to_verify(width: float, *, rate: float = 0.5, share: float = 1.0, level: float = 0.95) -> int:
    """How many random rows to check for a rate's interval to be about ``width`` wide.

    ``rate`` is a guess at the rate; 0.5 is the worst case. ``share`` is the share of rows that can show the
    error: the tag's frequency for a false-negative rate, and 1 less that for a false-positive rate.
    """
    check_level(level)
    if not (0 < width < 1 and 0 <= rate <= 1 and 0 < share <= 1):
        raise ValueError(
            f"Need 0 < width < 1, 0 <= rate <= 1 and 0 < share <= 1, but got {width=}, {rate=} and {share=}."
        )
    few, many = 0, 2**40
    while many - few > 1:
        middle = (few + many) // 2
        lower, upper = clopper_pearson(rate * middle, middle, 1 - level)
        few, many = (few, middle) if upper - lower <= width else (middle, many)
    return math.ceil(many / share)
