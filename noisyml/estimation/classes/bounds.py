"""Intervals for the classes' error rates, the cells of the confusion matrix and the number of wrong labels.

They rest on counts, not on the fitted matrix. Lower bounds come from the rows that the classifier is sure of,
less the share of those that it may have wrong. The slips' upper bounds need no such trust.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.state import Storable
from noisyml._stats.intervals import Measurement, at_least, at_most
from noisyml._stats.sample import count_pairs
from noisyml.estimation.rates.anchor_curve import AnchorCurve, anchor_sizes
from noisyml.estimation.rates.rate import ENOUGH_VERIFIED, Rate
from noisyml.labels import Tag

PARAMETER = "given_as_other"  # the one rate of a class: the share of its rows that are given another class

# Unless a reason is given, these values are judgements.
SURE = 0.9  # a row is an anchor if the classifier gives its class this probability
# Anchors are taken to be of another class this many times as often as the classifier expects. At 1, the lower
# bound on texts lay above the injected noise.
DOUBT_MARGIN = 2.0
# In the pooled lower bound, an anchor weighs at most this many times the mean. A large class with a single
# anchor would otherwise set the bound's width.
HEAVIEST_ANCHOR = 4.0

Floats = NDArray[np.float64]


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
    exceeds_slips : ndarray of shape (n_classes,) or None
        Whether those of a class, however few, show more errors than its slips.
    """

    predicted: Floats
    anchors: Floats
    doubt: Floats
    curve_sizes: Floats
    curve_errors: Floats
    checked: Floats
    exceeds_slips: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, votes: pd.DataFrame, shows_slips: bool, checked: Floats) -> "ClassCounts":
        """Count ``votes``, which has the columns given, predicted, sureness and weight."""
        size, votes = len(checked), votes.sort_values("sureness", ascending=False, kind="stable")
        predicted, given, weights = (votes[name].to_numpy() for name in ("predicted", "given", "weight"))
        sure = weights * (votes["sureness"].to_numpy() >= SURE) * shows_slips
        anchors = count_pairs(predicted, given, size, sure)
        doubt = np.bincount(predicted, sure * (1 - votes["sureness"].to_numpy()), size)
        n_anchors = anchors.sum(axis=1)
        # However sure it is, a classifier misplaces about one held-out row where a class ends.
        doubt = np.maximum(
            DOUBT_MARGIN * doubt / np.maximum(n_anchors, 1e-9), (n_anchors > 0) / (n_anchors + 2)
        )
        ranks = votes.groupby("predicted")["weight"].cumsum().to_numpy()
        sizes = anchor_sizes(int(ranks.max(initial=0)) + 1)
        steps = predicted * len(sizes) + np.searchsorted(sizes, ranks)
        curve_sizes, curve_errors = (
            np.bincount(steps, part, size * len(sizes)).reshape(size, -1).cumsum(axis=1, dtype=np.float64)
            for part in (weights, weights * (predicted != given))
        )
        all_pairs = count_pairs(predicted, given, size, weights)
        return cls(all_pairs, anchors, doubt, curve_sizes, curve_errors, checked)

    @property
    def is_verified(self) -> NDArray[np.bool_]:
        """Whether each class's verified rows set its rates."""
        are_enough = self.checked.sum(axis=1) >= ENOUGH_VERIFIED - 1e-6
        return are_enough if self.exceeds_slips is None else are_enough | self.exceeds_slips

    @property
    def is_measured(self) -> bool:
        """Whether there are enough verified rows to set the share of wrong labels."""
        return bool(self.checked.sum() >= ENOUGH_VERIFIED - 1e-6)

    def rates(
        self,
        tags: Sequence[Tag],
        estimates: Floats,
        shows_slips: bool,
        measured: Sequence[Measurement] | None,
    ) -> tuple[Rate, ...]:
        """Each class's share of rows that are given another. ``measured`` replaces the counts of ``checked``.

        In any set of rows that is picked without their labels, no larger share is given a class than of the
        class's own rows. So each set bounds the slips from above, as a tag's anchors do.
        """
        n_sure, n_checked = self.anchors.sum(axis=1), self.checked.sum(axis=1)
        kinds = [self.is_verified, n_sure >= ENOUGH_VERIFIED, shows_slips]
        evidence = np.select(kinds, ["verified", "anchors", "pooled"], "none").tolist()
        n_anchors = np.where(self.is_verified, n_checked, n_sure)
        sure_errors, checked_errors = _wrong(self.anchors), _wrong(self.checked)
        return tuple(
            Rate(
                *(tag, PARAMETER, at, (1, 0), float(estimates[at]), evidence[at]),
                curve=AnchorCurve(self.curve_sizes[at], self.curve_errors[at]),
                among_sure=Measurement.counted(sure_errors[at], n_sure[at], self.doubt[at]),
                verified=(float(checked_errors[at]), float(n_checked[at])),
                n_anchors=round(n_anchors[at]),
                measured=None if measured is None else measured[at],
            )
            for at, tag in enumerate(tags)
        )

    def cell_bounds(self, matrix: Floats, rates: Sequence[Rate], level: float) -> tuple[Floats, Floats]:
        """For each cell of the confusion ``matrix``, which they hold: true classes × given classes."""
        tail, doubt = (1 - level) / 2, self.doubt[:, None]
        lower, upper = _cell_bounds(self.anchors, tail)
        class_lower, class_upper = np.transpose([rate.interval(level) for rate in rates])
        lower, upper = (lower - doubt).clip(0), upper / (1 - doubt)
        if self.is_verified.any():
            for bound, measured in zip((lower, upper), _cell_bounds(self.checked, tail), strict=True):
                bound[self.is_verified] = measured[self.is_verified]
        upper = np.minimum(upper, class_upper[:, None])
        np.fill_diagonal(lower, 1 - class_upper)
        np.fill_diagonal(upper, 1 - class_lower)
        return np.minimum(lower, matrix), np.maximum(upper, matrix)

    def least_wrong_share(self, class_shares: Floats, tail: float) -> float:
        """Of the labels, by the anchors. ``class_shares`` are of the true classes."""
        sizes = self.anchors.sum(axis=1)
        if not (weights := np.minimum(class_shares, HEAVIEST_ANCHOR * sizes / (sizes.sum() or 1))).any():
            return 0.0
        covered, per_anchor = weights.sum(), weights / np.maximum(sizes, 1e-9)
        effective = covered**2 / (per_anchor @ weights)
        rate = at_least(effective * (per_anchor @ _wrong(self.anchors)) / covered, effective, tail)
        return float(
            np.clip(
                covered * rate - weights @ self.doubt, 0, _wrong(self.predicted).sum() / self.predicted.sum()
            )
        )
