"""Boosting: tree after tree, for as long as the loss on held-out rows falls."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Matrix
from noisyml.cpe.data.parts import dense, gather_rows
from noisyml.cpe.linear.ridge import search_folds
from noisyml.cpe.objectives import Objective
from noisyml.cpe.trees.bins import Bins
from noisyml.cpe.trees.growing import Tree, descend, grow, split_gains

PATIENCE = 10  # trees in a row that gain nothing on the held-out rows
LEAST_GAIN = 0.5  # of the held-out log-likelihood: less counts as nothing
FEW_ROWS = 16  # up to this many descend all trees at once
MOST_DENSE_CELLS = 2**24  # a sparse matrix up to this size is made dense, in which rows descend faster


@dataclass(frozen=True, eq=False)
class Forest:
    """One head's logits: ``base``, plus a leaf of each tree. The other arrays are ``Tree``'s, stacked."""

    base: NDArray[np.float32]
    columns: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    leaves: NDArray[np.float32]

    def __post_init__(self) -> None:
        """Refuse arrays that are no trees, since they may come from a file."""
        arrays = (self.base, self.columns, self.thresholds, self.leaves)
        kinds = [(each.dtype.kind, each.ndim) if isinstance(each, np.ndarray) else None for each in arrays]
        if kinds != [("f", 1), ("i", 2), ("f", 2), ("f", 3)]:
            raise ValueError("The trees are damaged: their arrays are of the wrong types.")
        n_trees, n_inner = self.columns.shape
        shapes = (self.thresholds.shape, self.leaves.shape)
        if (n_inner + 1).bit_count() != 1 or shapes != (
            (n_trees, n_inner),
            (n_trees, n_inner + 1, len(self.base)),
        ):
            raise ValueError("The trees are damaged: the shapes of their arrays do not agree.")
        if np.isnan(self.thresholds).any() or not (
            np.isfinite(self.leaves).all() and np.isfinite(self.base).all()
        ):
            raise ValueError("The trees are damaged: some of their values are not numbers.")

    def logits(self, X: Matrix) -> NDArray[np.float32]:
        """Rows × width."""
        logits, n_inner = np.tile(self.base, (X.shape[0], 1)), self.columns.shape[1]
        if X.shape[0] <= FEW_ROWS:
            values, trees = dense(X), np.arange(len(self.leaves))
            places, rows = np.zeros((len(values), len(trees)), dtype=np.intp), np.arange(len(values))[:, None]
            for _ in range(n_inner.bit_length()):
                places = (
                    2 * places
                    + 1
                    + (values[rows, self.columns[trees, places]] > self.thresholds[trees, places])
                )
            return logits + self.leaves[trees, places - n_inner].sum(axis=1)
        for tree in map(Tree, self.columns, self.thresholds, self.leaves):
            nodes = np.zeros(X.shape[0], dtype=np.intp)
            for _ in range(n_inner.bit_length()):
                nodes = descend(X, nodes, tree)
            logits += tree.leaves[nodes - n_inner]
        return logits


class Settings(NamedTuple):
    """As in ``TreesCPE``."""

    depth: int
    learning_rate: float
    ridge: float
    max_trees: int
    max_columns: int | None


class Booster:
    """Grows forests on some ``rows`` of the data, which it holds in memory. Each is for one head."""

    def __init__(self, data: TrainingSet, rows: NDArray[np.intp], settings: Settings) -> None:
        self.data, self.rows, self.settings = data, data.tensor(rows), settings
        X = gather_rows(data.features, rows)
        self._X, self._bins = dense(X) if math.prod(X.shape) <= MOST_DENSE_CELLS else X, Bins(X)
        self._counts = data.weights[self.rows] * (data.size / data.n_rows)
        self._searched: list[tuple[Objective, int]] = []  # a final fit often follows a cross-fit of its head

    def by_fold(self, head: Objective) -> list[Forest]:
        """For each fold, the forest that was grown without it."""
        head = head.rows(self.rows)
        forests = self._search(head, self.data.held_out[self.rows])
        self._searched.append((head, len(forests[0].leaves)))
        return forests

    def forest(self, head: Objective) -> Forest:
        head = head.rows(self.rows)
        n_trees = next((n_trees for searched, n_trees in self._searched if searched.equals(head)), None)
        if n_trees is None:
            n_trees = len(self._search(head, search_folds(self.data)[self.rows])[0].leaves)
        trees = [tree for tree, _ in islice(self._boost(head, self._counts), n_trees)]
        return self._forest(head, self._counts, trees)

    def _search(self, head: Objective, held_out: Tensor) -> list[Forest]:
        """A forest for each column of ``held_out``, of the size with the least loss on all those rows."""
        training = [self._counts * ~rows for rows in held_out.T]
        folds, tested = [self._boost(head, counts) for counts in training], self._counts * held_out.any(dim=1)
        least_loss, n_best, grown = math.inf, 1, []
        for rounds in islice(zip(*folds, strict=True), self.settings.max_trees):
            grown.append([tree for tree, _ in rounds])
            by_fold = torch.cat([logits for _, logits in rounds], dim=1)
            logits = (by_fold * held_out[..., None, None]).sum(dim=1, keepdim=True)
            loss = float(tested @ head.held_out_loss(logits).flatten())
            if loss < least_loss - LEAST_GAIN:
                least_loss, n_best = loss, len(grown)
            elif len(grown) >= n_best + PATIENCE:
                break
        by_fold_trees = zip(*grown[:n_best], strict=True)
        return [self._forest(head, *pair) for pair in zip(training, map(list, by_fold_trees), strict=True)]

    def _forest(self, head: Objective, counts: Tensor, trees: list[Tree]) -> Forest:
        columns, thresholds, leaves = map(np.stack, zip(*trees, strict=True))
        base = self._base(head, counts)[:, 0].cpu().numpy().copy()
        return Forest(base, columns, thresholds, leaves * np.float32(self.settings.learning_rate))

    def _base(self, head: Objective, counts: Tensor) -> Tensor:
        return head.base_logits(counts if counts.any() else self._counts)  # one fold may hold all the sample

    def _boost(self, head: Objective, counts: Tensor) -> Iterator[tuple[Tree, Tensor]]:
        """Tree after tree without end, each with the rows' logits once it is added."""
        depth, learning_rate, ridge, *_ = self.settings
        logits = self._base(head, counts).expand(len(counts), 1, -1, -1)
        bins = self._telling_bins(_derivatives(head, logits, counts))
        while True:
            tree, steps = grow(self._X, bins, _derivatives(head, logits, counts), depth, ridge)
            logits = logits + learning_rate * self.data.tensor(steps)[:, None, :, None]
            yield tree, logits

    def _telling_bins(self, derivatives: NDArray[np.float64]) -> Bins:
        """Each fold picks its own columns, since a held-out label must have no say in them."""
        bins, most = self._bins, self.settings.max_columns
        if most is None or len(bins.used) <= most:
            return bins
        gains = split_gains(bins, derivatives, np.zeros(len(derivatives), np.intp), self.settings.ridge)[0]
        ranks = np.argsort(-np.maximum.reduceat(gains, bins.firsts), kind="stable").argsort()
        return bins.only(ranks < most)


def _derivatives(head: Objective, logits: Tensor, counts: Tensor) -> NDArray[np.float64]:
    # The link's curvature bounds that of a likelihood of noisy labels, which can be negative.
    curvature = head.curvature(logits) if head.is_convex else Objective.curvature(head, logits)
    derivatives = torch.cat([head.gradient(logits.clone()), curvature], dim=2).flatten(1)
    return (derivatives * counts[:, None].double()).cpu().numpy()
