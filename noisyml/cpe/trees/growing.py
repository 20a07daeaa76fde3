"""One tree: a Newton step in the logits, constant on each leaf."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyml.cpe.data.features import Matrix
from noisyml.cpe.trees.bins import Bins, group_sums

LEAST_GAIN = 1e-6  # a smaller one is rounding
LONGEST_STEP = 4.0  # where a state is rare, the curvature is so slight that Newton's step overshoots


class Tree(NamedTuple):
    """A complete binary tree. Node n has the children 2n + 1 and 2n + 2, and the leaves come last.

    A row goes to the second child if its value in the node's column is above the threshold. That is infinite
    where a node is not split.
    """

    columns: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    leaves: NDArray[np.float32]  # leaves × width


def descend(X: Matrix, nodes: NDArray[np.intp], tree: Tree) -> NDArray[np.intp]:
    """The child of its node that each row goes to."""
    values = np.ravel(X[np.arange(len(nodes)), tree.columns[nodes]])
    return 2 * nodes + 1 + (values > tree.thresholds[nodes])


def grow(
    X: Matrix, bins: Bins, derivatives: NDArray[np.float64], depth: int, ridge: float
) -> tuple[Tree, NDArray[np.float32]]:
    """The tree for these weighted ``derivatives``, and the step that it gives each row.

    ``derivatives`` are rows × (the gradients, then the curvatures). With their sums G and H over a leaf, the
    step −G / (H + ridge) lowers the loss by about G² / 2(H + ridge). Level by level, each node is split where
    the sum of that over its two sides and over the logits is largest.
    """
    n_inner, width = 2**depth - 1, derivatives.shape[1] // 2
    tree = Tree(
        np.zeros(n_inner, np.int64), np.full(n_inner, np.inf), np.zeros((n_inner + 1, width), np.float32)
    )
    nodes = np.zeros(len(derivatives), dtype=np.intp)
    for _ in range(depth):
        if len(bins.columns):
            has_rows = np.bincount(nodes) > 0
            gains = split_gains(bins, derivatives, (has_rows.cumsum() - 1)[nodes], ridge)
            best, pays = gains.argmax(axis=1), gains.max(axis=1) > LEAST_GAIN
            split = np.flatnonzero(has_rows)[pays]
            tree.columns[split], tree.thresholds[split] = (
                bins.columns[best[pays]],
                bins.upper_ends[best[pays]],
            )
        nodes = descend(X, nodes, tree)
    gradients, curvatures = np.hsplit(group_sums(derivatives, nodes - n_inner, n_inner + 1), 2)
    tree.leaves[:] = np.clip(-gradients / (curvatures + ridge), -LONGEST_STEP, LONGEST_STEP)
    return tree, tree.leaves[nodes - n_inner]


def split_gains(
    bins: Bins, derivatives: NDArray[np.float64], groups: NDArray[np.intp], ridge: float
) -> NDArray[np.float64]:
    """Groups × bins: twice the loss that a split of the group at the bin's upper end would save."""
    width = derivatives.shape[1] // 2

    def worth(sums: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.einsum("...k,...k->...", sums[..., :width], sums[..., :width] / (sums[..., width:] + ridge))

    below = bins.sums_up_to(derivatives, groups)
    return worth(below) + worth(below[:, -1:] - below) - worth(below[:, -1:])
