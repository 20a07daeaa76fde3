"""A first confusion matrix, counted on the rows that the classifier is surest of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import pdtrc, xlogy

from noisyml._stats.sample import count_pairs
from noisyml.estimation.classes.rows import ClassRows
from noisyml.labels.classes import UNKNOWN

# Unless a reason is given, these values are judgements.
ANCHOR_SHARE = 0.5  # a class's anchors, as a share of its given rows; a quarter finds fewer of the mix-ups
CHANCE_CELLS = 0.5  # how many cells of a true class may stand out by chance; the fit then prunes them
PLATEAU_CELLS = 1.0  # the same on a plateau, however few the classes
LARGEST_P_VALUE = 0.05  # of a cell that stands out, where there are few classes


@dataclass(frozen=True)
class Anchors:
    """Counts of true class (row) × given class (column), split into a background and cells above it.

    The background falls on the given classes in proportion to their ``pulls``, or evenly without them.
    """

    counts: NDArray[np.float64]
    pulls: NDArray[np.float64] | None = None
    plateau: float = 0.0  # see ``Curves``; the likelihood then cannot make up for a cell that is missed

    @classmethod
    def find(cls, observed: ClassRows, logits: NDArray[np.float32]) -> "Anchors":
        """Count on each class's surest rows, on the verified rows, and on rows with several votes."""
        labels, size = observed.labels, logits.shape[1]
        rows = np.flatnonzero(observed.counted & observed.evidence.has_features)
        rows = np.random.default_rng(0).permutation(
            rows
        )  # ties must not go by a file that is sorted by class
        top = logits.argmax(axis=1)[rows]
        ranks = pd.Series(logits[rows, top]).groupby(top).rank(method="first", ascending=False).to_numpy()
        is_anchor = ranks <= np.ceil(ANCHOR_SHARE * observed.class_sizes[top])
        true = np.full(labels.n_rows, UNKNOWN)
        true[rows[is_anchor]] = top[is_anchor]
        counts = count_pairs(true[labels.rows], labels.votes, size)
        counts[counts.diagonal() < counts.max(axis=1)] = 0  # these anchors are rows of another class
        true = np.where(observed.counted & (labels.n_votes > 1), labels.given, UNKNOWN)
        true = np.where(observed.sampled == UNKNOWN, true, observed.sampled)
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
    def spread(self) -> NDArray[np.float64]:
        """Classes × classes: each cell's share of its row's background, over an even share."""
        pulls = (1 - np.eye(len(self.counts))) * (1 if self.pulls is None else self.pulls)
        return pulls * (len(pulls) - 1) / pulls.sum(axis=1, keepdims=True)

    @property
    def gain_of_pulls(self) -> float:
        """The log-likelihood of where the errors are, over that with an even spread."""
        return float(xlogy(self._wrong, self.spread).sum())

    @cached_property
    def cells(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The true and given classes of the cells with more rows than the ``spread`` of errors would give."""
        size = len(self.counts)
        true, given = np.nonzero(self._wrong >= 2)
        level = max(min(LARGEST_P_VALUE, CHANCE_CELLS / size), self.plateau * PLATEAU_CELLS / size)
        wrong, stands_out = self._wrong[true, given], np.zeros(len(true), dtype=bool)
        for _ in range(2):  # a large mix-up would otherwise hide a small one
            rate = self._share(self._wrong.sum() - wrong[stands_out].sum()) / (size - 1)
            stands_out = (
                pdtrc(wrong - 1, self.counts.sum(axis=1)[true] * rate * self.spread[true, given]) < level
            )
        return true[stands_out], given[stands_out]

    @cached_property
    def background(self) -> float:
        """The mean rate of the other cells."""
        return self._share(self._wrong.sum() - self._wrong[self.cells].sum()) / (len(self.counts) - 1)

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """The rates of ``cells``. Two more right rows offset that the cells were picked for being full."""
        return self.counts[self.cells] / (self.counts.sum(axis=1)[self.cells[0]] + 2)

    @property
    def mix_ups(self) -> sparse.csr_array:
        """Classes × classes: how far the rates of ``cells`` exceed the background."""
        excess = self.rates - self.background * self.spread[self.cells]
        return sparse.csr_array((excess, self.cells), self.counts.shape, np.float32)
