"""A user's own loss, given over a list of label sets."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._base.types import Array
from noisyml.labels import Labels, LabelsLike, Tag, as_labels
from noisyml.losses.base import Blocks, Loss, Weights, row_chunks
from noisyml.noise import Block, NoiseModel
from noisyml.noise.base import column_order
from noisyml.noise.ccn import check_label_sets


def _finite(values: ArrayLike, name: str) -> Array:
    array = np.array(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinite values.")
    array.setflags(write=False)
    return array


class LowRankLoss(Loss):
    """loss(``label_sets[u]``, ``label_sets[v]``) = ``A[:, u] @ B[:, v] + t[v]``, with u the true set.

    The list must hold every label set that can be true; noisy labels may fall outside it.

    Parameters
    ----------
    label_sets : LabelsLike
        The distinct label sets, one in each row.
    A : array-like of shape (r, n_sets)
        The factor of the true set, with entries in [0, 1].
    B : array-like of shape (r, n_sets)
        The factor of the prediction.
    t : array-like of shape (n_sets,)
        What a prediction costs whatever is true.
    """

    def __init__(self, label_sets: LabelsLike, A: ArrayLike, B: ArrayLike, t: ArrayLike) -> None:
        self.label_sets, self.tags = check_label_sets(label_sets)
        self.A, self.B, self.t = _finite(A, "A"), _finite(B, "B"), _finite(t, "t")
        n_sets = len(self.label_sets)
        if self.A.shape[1:] != (n_sets,) or self.B.shape != self.A.shape or self.t.shape != (n_sets,):
            raise ValueError(
                f"With {n_sets} label sets, A and B must have shape (r, {n_sets}) and t ({n_sets},), "
                f"but they have {self.A.shape}, {self.B.shape} and {self.t.shape}."
            )
        if self.A.min() < 0 or self.A.max() > 1:
            raise ValueError(f"A must lie in [0, 1], but runs from {self.A.min():g} to {self.A.max():g}.")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self.label_sets)} label sets, rank {len(self.A)})"

    def for_data(self, blocks: Blocks, labels: Labels) -> Self:
        order = column_order(self.tags, self.label_sets.shape[1], labels.tags, "The loss")
        aligned = copy.copy(self)
        aligned.label_sets, aligned.tags = self.label_sets[:, order], self.tags and labels.tags
        return aligned

    def own_tags(self) -> Sequence[Tag]:
        return self.tags or range(self.label_sets.shape[1])

    def with_label_sets(self, noise: NoiseModel) -> tuple[Loss, NDArray[np.uint8]]:
        aligned = self.for_data(noise.blocks, as_labels(np.zeros((1, noise.n_tags)), tags=noise.tags))
        return aligned, aligned.label_sets

    def factors(self, label_sets: Array) -> tuple[Array, Array, Array]:
        positions = self._positions(label_sets)
        return self.A[:, positions], self.B[:, positions], self.t[positions]

    def statistics(self, blocks: Blocks, weights: Weights) -> Array:
        states = self._states(blocks)
        allowed = (states >= 0).all(axis=0)
        statistics = np.empty((len(weights[0]), len(self.A)))
        for rows in row_chunks(len(statistics), len(self.t)):
            joint = allowed.astype(np.float64)
            for weight, state in zip(weights, states, strict=True):
                joint = joint * weight[rows][:, state]
            statistics[rows] = joint @ self.A.T
        return statistics

    def decode(self, blocks: Blocks, statistics: Array) -> NDArray[np.uint8]:
        allowed = self.label_sets[(self._states(blocks) >= 0).all(axis=0)]
        if len(allowed) == 0:
            raise ValueError("The noise model allows none of the loss's label_sets.")
        return self._decode_by_listing(Block((), allowed, np.empty(0)), statistics)

    def expected(self, blocks: Blocks, weights: Weights, predicted: Array) -> Array:
        _, B, t = self.factors(predicted)
        return (self.statistics(blocks, weights) * B.T).sum(axis=1) + t

    def _states(self, blocks: Blocks) -> Array:
        """Blocks × label sets: the state of each set in each block, or -1."""
        labels = as_labels(self.label_sets, form="matrix")
        return np.array([block.state_of(labels) for block in blocks])

    def _positions(self, label_sets: Array) -> list[int]:
        position = {row.tobytes(): index for index, row in enumerate(self.label_sets)}
        rows = np.asarray(label_sets, dtype=np.uint8)
        for row in rows:
            if row.tobytes() not in position:
                raise ValueError(f"The label set {row.tolist()} is not among the loss's label_sets.")
        return [position[row.tobytes()] for row in rows]


class MatrixLoss(LowRankLoss):
    """``matrix[u, v]`` is the loss of predicting ``label_sets[v]`` when ``label_sets[u]`` is true.

    It is factored with A = I, so its statistics are the probabilities of the label sets.

    Parameters
    ----------
    label_sets : LabelsLike
        The distinct label sets, one in each row.
    matrix : array-like of shape (n_sets, n_sets)
        The losses, with true sets in rows.
    """

    def __init__(self, label_sets: Array | Sequence[Sequence[Tag]], matrix: ArrayLike) -> None:
        size, matrix = len(label_sets), _finite(matrix, "The loss matrix")
        if matrix.shape != (size, size):
            raise ValueError(f"The loss matrix must have shape {(size, size)}, but has {matrix.shape}.")
        super().__init__(label_sets, np.eye(size), matrix, np.zeros(size))


class WrongClass(MatrixLoss):
    """The share of rows with a wrong class, where each label set has exactly one of ``n_classes`` tags."""

    title = "error rate"

    def __init__(self, n_classes: int) -> None:
        super().__init__(np.eye(n_classes), 1 - np.eye(n_classes))
