"""Intervals for the classes' error rates, the cells of the confusion matrix and the number of wrong labels.

They rest on counts, not on the fitted matrix. Lower bounds come from the rows that the classifier is sure of,
less the share of those that it may have wrong. Upper bounds need no such trust.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml._base.state import Storable
from noisyml.estimation.intervals import anchor_sizes, upper_limit
from noisyml.labels.classes import UNKNOWN, Codes

# Unless a reason is given, these values are judgements.
SURE = 0.9  # a row is an anchor if the classifier gives its class this probability
# Anchors are taken to be of another class this many times as often as the classifier expects. At 1, the lower
# bound on texts lay above the injected noise.
DOUBT_MARGIN = 2.0
ENOUGH_ROWS = 10  # from this many anchors or verified rows on, a class has evidence of its own
# In the pooled lower bound, an anchor weighs at most this many times the mean. A large class with a single
# anchor would otherwise set the bound's width.
HEAVIEST_ANCHOR = 4.0

Floats = NDArray[np.float64]


def count_pairs(true: Codes, given: Codes, size: int, weights: NDArray[np.floating] | None = None) -> Floats:
    """True classes × given classes: the (weighted) number of each pair, leaving out an unknown true class."""
    known = true != UNKNOWN
    counts = np.bincount(
        true[known] * size + given[known], None if weights is None else weights[known], size**2
    )
    return counts.reshape(size, size).astype(np.float64)


def at_most(count: ArrayLike, total: ArrayLike, tail: float) -> Floats:
    """Clopper and Pearson's upper bound of a share, for counts that need not be whole; 1 without a total."""
    count, total = np.broadcast_arrays(np.asarray(count, float), np.asarray(total, float))
    return upper_limit(count.clip(0), total, tail)


def at_least(count: ArrayLike, total: ArrayLike, tail: float) -> Floats:
    """The lower bound to go with ``at_most``."""
    return 1 - at_most(np.subtract(total, count), total, tail)


def _cell_bounds(counts: Floats, tail: float) -> tuple[Floats, Floats]:
    """Bounds for each cell's share of its row. A row's empty cells share one computation."""
    totals, filled = counts.sum(axis=1), np.nonzero(counts)
    lower, upper = np.zeros_like(counts), np.repeat(at_most(0, totals, tail)[:, None], len(counts), axis=1)
    lower[filled] = at_least(counts[filled], totals[filled[0]], tail)
    upper[filled] = at_most(counts[filled], totals[filled[0]], tail)
    return lower, upper


def _wrong(counts: Floats) -> Floats:
    return counts.sum(axis=1) - counts.diagonal()


@dataclass(frozen=True, eq=False)
class ClassCounts(Storable):
    """The counts behind the intervals. A row with k votes adds 1/k for each.

    Attributes
    ----------
    predicted : ndarray of shape (n_classes, n_classes)
        Rows by the class predicted without their label, and by given class.
    anchors : ndarray of shape (n_classes, n_classes)
        The same for the sure rows. All 0 if the data show no slips.
    doubt : ndarray of shape (n_classes,)
        The share of a class's anchors that may be of another class.
    curve_sizes, curve_errors : ndarray of shape (n_classes, n_sizes)
        Ever larger sets of a class's surest rows, and how many in each are given another class.
    checked : ndarray of shape (n_classes, n_classes)
        Verified rows by true and given class.
    checked_totals : ndarray of shape (2,)
        The verified rows with a wrong class, and all of them.
    """

    predicted: Floats
    anchors: Floats
    doubt: Floats
    curve_sizes: Floats
    curve_errors: Floats
    checked: Floats
    checked_totals: Floats

    @classmethod
    def of(cls, votes: pd.DataFrame, shows_slips: bool, checked: Floats, totals: Floats) -> "ClassCounts":
        """Count ``votes``, which has the columns given, predicted, sureness and weight."""
        size, votes = len(checked), votes.sort_values("sureness", ascending=False, kind="stable")
        predicted, given, weights = (votes[name].to_numpy() for name in ("predicted", "given", "weight"))
        sure = weights * (votes["sureness"].to_numpy() >= SURE) * shows_slips
        anchors = count_pairs(predicted, given, size, sure)
        doubt = np.bincount(predicted, sure * (1 - votes["sureness"].to_numpy()), size)
        doubt = DOUBT_MARGIN * doubt / np.maximum(anchors.sum(axis=1), 1e-9)
        ranks = votes.groupby("predicted")["weight"].cumsum().to_numpy()
        sizes = anchor_sizes(int(ranks.max(initial=0)) + 1)
        steps = predicted * len(sizes) + np.searchsorted(sizes, ranks)
        curve_sizes, curve_errors = (
            np.bincount(steps, part, size * len(sizes)).reshape(size, -1).cumsum(axis=1, dtype=np.float64)
            for part in (weights, weights * (predicted != given))
        )
        all_pairs = count_pairs(predicted, given, size, weights)
        return cls(all_pairs, anchors, doubt, curve_sizes, curve_errors, checked, totals)

    @property
    def is_verified(self) -> NDArray[np.bool_]:
        """Whether each class has enough verified rows for them to set its rates."""
        return self.checked.sum(axis=1) >= ENOUGH_ROWS - 1e-6

    @property
    def is_measured(self) -> bool:
        """Whether there are enough verified rows to set the share of wrong labels."""
        return bool(self.checked_totals[1] >= ENOUGH_ROWS - 1e-6)

    def class_bounds(self, tail: float) -> tuple[Floats, Floats]:
        """For each class's rate of slips; where it is verified, for its rate over all rows.

        In any set of rows that is picked without their labels, no larger share is given a class than of the
        class's own rows. So each set bounds the rate from above, and Bonferroni's rule pays for the choice.
        """
        lower = at_least(_wrong(self.anchors), self.anchors.sum(axis=1), tail) - self.doubt
        upper = at_most(self.curve_errors, self.curve_sizes, tail / self.curve_sizes.shape[1]).min(axis=1)
        return self._unless_verified(np.clip(lower, 0, upper), upper, tail)

    def overall_bounds(self, tail: float) -> tuple[Floats, Floats]:
        """For each class's rate over all rows, close calls included.

        If the true class is the likeliest one given the whole item, no classifier disagrees with the labels
        less often than they are wrong. With e disagreements that involve a class and g rows that are given
        it, at most e / (g + e) of its rows are then given another.
        """
        lower, upper = self.class_bounds(tail)
        given, total = self.predicted.sum(axis=0), self.predicted.sum()
        disagreements = _wrong(self.predicted) + _wrong(self.predicted.T)
        errors = np.maximum(at_most(disagreements, total, tail) * total, 1e-9)
        return self._unless_verified(lower, np.maximum(upper, errors / (given + errors)), tail)

    def cell_bounds(self, tail: float) -> tuple[Floats, Floats]:
        """For each cell of the confusion matrix: true classes × given classes."""
        (lower, upper), doubt = _cell_bounds(self.anchors, tail), self.doubt[:, None]
        class_lower, class_upper = self.class_bounds(tail)
        lower, upper = (lower - doubt).clip(0), np.minimum(upper / (1 - doubt), class_upper[:, None])
        if self.is_verified.any():
            for bound, measured in zip((lower, upper), _cell_bounds(self.checked, tail), strict=True):
                bound[self.is_verified] = measured[self.is_verified]
        np.fill_diagonal(lower, 1 - class_upper)
        np.fill_diagonal(upper, 1 - class_lower)
        return lower, upper

    def error_bounds(self, class_shares: Floats, tail: float) -> tuple[float, float]:
        """For the share of all labels that are wrong, given each true class's share of the rows."""
        upper = float(at_most(_wrong(self.predicted).sum(), self.predicted.sum(), tail))
        if self.is_measured:
            wrong, total = self.checked_totals
            upper = upper if wrong / total < upper else 1.0  # it stands unless the verified rows exceed it
            return float(at_least(wrong, total, tail)), min(float(at_most(wrong, total, tail)), upper)
        sizes = self.anchors.sum(axis=1)
        if not (weights := np.minimum(class_shares, HEAVIEST_ANCHOR * sizes / (sizes.sum() or 1))).any():
            return 0.0, upper
        covered, per_anchor = weights.sum(), weights / np.maximum(sizes, 1e-9)
        effective = covered**2 / (per_anchor @ weights)
        rate = at_least(effective * (per_anchor @ _wrong(self.anchors)) / covered, effective, tail)
        return float(np.clip(covered * rate - weights @ self.doubt, 0, upper)), upper

    def _unless_verified(self, lower: Floats, upper: Floats, tail: float) -> tuple[Floats, Floats]:
        counts = _wrong(self.checked), self.checked.sum(axis=1)
        return (
            np.where(self.is_verified, at_least(*counts, tail), lower),
            np.where(self.is_verified, at_most(*counts, tail), upper),
        )
