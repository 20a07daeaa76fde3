"""A first confusion matrix, counted on the rows that the classifier is surest of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import pdtrc

from noisyml.estimation.classes.bounds import count_pairs
from noisyml.estimation.classes.observations import ClassObservations
from noisyml.labels.classes import UNKNOWN

# Unless a reason is given, these values are judgements.
ANCHOR_SHARE = 0.5  # a class's anchors, as a share of its given rows; a quarter finds fewer of the mix-ups
CHANCE_CELLS = 0.5  # how many cells of a true class may stand out by chance; the fit then prunes them
LARGEST_P_VALUE = 0.05  # of a cell that stands out, where there are few classes
# The classes lie apart if the margin at the first of these quantiles is at least PLATEAU times that at the
# second. For classes that overlap, margins are about half-normal and the ratio is near 0.2.
MARGIN_QUANTILES, PLATEAU = (0.25, 0.9), 0.6
PREDICTED_SHARE = 0.8  # and if classes that hold this share of the labels are recognised
SURE_MARGIN = 6.0  # in logits: the classes' distance that stands for "no doubt"


@dataclass(frozen=True)
class Anchors:
    """Counts of true class (row) × given class (column), split into a background and cells above it."""

    counts: NDArray[np.float64]

    @classmethod
    def find(cls, observations: ClassObservations, logits: NDArray[np.float32]) -> "Anchors":
        """Count on each class's surest rows, on the verified rows, and on rows with several votes."""
        labels, size = observations.labels, logits.shape[1]
        rows = np.flatnonzero(observations.counted & observations.has_features)
        top = logits.argmax(axis=1)[rows]
        ranks = pd.Series(logits[rows, top]).groupby(top).rank(method="first", ascending=False).to_numpy()
        is_anchor = ranks <= np.ceil(ANCHOR_SHARE * observations.class_sizes[top])
        true = np.full(labels.n_rows, UNKNOWN)
        true[rows[is_anchor]] = top[is_anchor]
        counts = count_pairs(true[labels.rows], labels.votes, size)
        counts[counts.diagonal() < counts.max(axis=1)] = 0  # these anchors are rows of another class
        true = np.where(observations.counted & (labels.n_votes > 1), labels.given, UNKNOWN)
        true = np.where(observations.sampled == UNKNOWN, true, observations.sampled)
        return cls(counts + count_pairs(true[labels.rows], labels.votes, size))

    @cached_property
    def _wrong(self) -> NDArray[np.float64]:
        return self.counts - np.diag(self.counts.diagonal())

    def _share(self, count: float) -> float:
        return (count + 0.5) / (self.counts.sum() + 1)

    @property
    def error_rate(self) -> float:
        return self._share(self._wrong.sum())

    @cached_property
    def cells(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The true and given classes of the cells with more rows than evenly spread errors would give."""
        size = len(self.counts)
        true, given = np.nonzero(self._wrong >= 2)
        by_chance = self.counts.sum(axis=1)[true] * self.error_rate / (size - 1)
        stands_out = pdtrc(self._wrong[true, given] - 1, by_chance) < min(
            LARGEST_P_VALUE, CHANCE_CELLS / size
        )
        return true[stands_out], given[stands_out]

    @cached_property
    def background(self) -> float:
        """The rate of each of the other cells, pooled."""
        return self._share(self._wrong.sum() - self._wrong[self.cells].sum()) / (len(self.counts) - 1)

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """The rates of ``cells``."""
        return self.counts[self.cells] / self.counts.sum(axis=1)[self.cells[0]]

    @property
    def mix_ups(self) -> sparse.csr_array:
        """Classes × classes: how far the rates of ``cells`` exceed the background."""
        return sparse.csr_array((self.rates - self.background, self.cells), self.counts.shape, np.float32)


def plateau_factor(observations: ClassObservations, anchors: Anchors) -> float | None:
    """What turns the logits into sure classes, if the classes lie apart; else None.

    A classifier that has learned the noise itself, such as 0.7 and 0.3 on all rows of a class, explains the
    labels as well as any confusion matrix can. What gives the noise away is that hardly a row lies between
    the classes.
    """
    sizes, counts = observations.class_sizes, anchors.counts
    if not (observations.has_features and observations.has_distinct_rows):
        return None
    by_chance = counts.sum(axis=1) * sizes / sizes.sum()
    is_recognised = counts.diagonal() > by_chance + 2 * np.sqrt(by_chance * (1 - sizes / sizes.sum()))
    if is_recognised.sum() < 2 or sizes[is_recognised].sum() < PREDICTED_SHARE * sizes.sum():
        return None
    logits = observations.logits[observations.counted]
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T
    margins = pd.Series(np.exp(first) - np.exp(second))
    highest = margins.groupby(logits.argmax(axis=1)).transform("quantile", MARGIN_QUANTILES[1])
    if not (margins / highest).fillna(0).quantile(MARGIN_QUANTILES[0]) >= PLATEAU:
        return None
    return max(1.0, SURE_MARGIN / float(np.quantile(first - second, MARGIN_QUANTILES[0])))
