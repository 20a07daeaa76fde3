"""What a target loss provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from noisyml.labels import Labels
from noisyml.noise import Block, NoiseModel
from noisyml.noise.blocks import inverse_weights

Array = NDArray[Any]
Blocks = Sequence[Block]
Weights = Sequence[Array]  # per block, rows × states

CHUNK_CELLS = 4_000_000  # cells in the largest temporary array


def row_chunks(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = max(1, CHUNK_CELLS // max(1, cells_per_row))
    return (slice(start, start + step) for start in range(0, n_rows, step))


class Loss(ABC):
    """A loss of low rank: loss(y, ŷ) = a(y) · b(ŷ) + t(ŷ), with a(y) in [0, 1]^r.

    The best prediction depends on x only through the r *statistics* E[a(y) | x]. Methods take a law of y
    as ``weights``: for each block, rows × states, with the blocks independent. Rows of C⁻¹ in place of
    probabilities give unbiased targets for the statistics.
    """

    @abstractmethod
    def factors(self, label_sets: Array) -> tuple[Array, Array, Array]:
        """A (r × sets), B (r × sets) and t (sets), so that the loss matrix is AᵀB + 1tᵀ."""

    @abstractmethod
    def statistics(self, blocks: Blocks, weights: Weights) -> Array:
        """Rows × r: Σ_y weight(y) a(y)."""

    @abstractmethod
    def decode(self, blocks: Blocks, statistics: Array) -> NDArray[np.uint8]:
        """Rows × tags: the label set, among those that the blocks allow, of least expected loss."""

    @abstractmethod
    def expected(self, blocks: Blocks, weights: Weights, predicted: Array) -> Array:
        """For each row, Σ_y weight(y) loss(y, predicted)."""

    def decode_independent(
        self, blocks: Blocks, probabilities: Weights, empty_odds: float = 1.0
    ) -> NDArray[np.uint8]:
        """The best label sets if the blocks are independent, with these state probabilities.

        ``empty_odds`` multiplies the odds of the empty set, which independence gets most wrong.
        """
        statistics = self.statistics(blocks, probabilities)
        if empty_odds != 1:
            empty = [weight * (block.sizes == 0) for block, weight in zip(blocks, probabilities, strict=True)]
            total = 1 + (empty_odds - 1) * np.prod(
                [weight.sum(axis=1, keepdims=True) for weight in empty], axis=0
            )
            statistics = (statistics + (empty_odds - 1) * self.statistics(blocks, empty)) / total
        return self.decode(blocks, statistics)

    def for_data(self, blocks: Blocks, labels: Labels) -> Self:
        """This loss with anything settled that depends on the training labels."""
        return self

    def corrected_targets(self, noise: NoiseModel, Y: Any) -> Array:
        """Rows × r: the columns of A(Cᵀ)⁻¹ for the noisy label sets ``Y``."""
        labels = noise.read_labels(Y)
        if not labels.complete:
            raise ValueError("Corrected targets need labels without unknown cells.")
        blocks = noise.for_tags(labels.tags).blocks
        return self.statistics(blocks, inverse_weights(blocks, labels))

    def matrix(self, label_sets: Array) -> Array:
        """The dense loss: true sets in rows, predictions in columns."""
        A, B, t = self.factors(label_sets)
        return A.T @ B + t

    def _decode_by_listing(self, block: Block, statistics: Array) -> NDArray[np.uint8]:
        """Try every state of a block that spans all tags."""
        _, B, t = self.factors(block.states)
        best = [(statistics[rows] @ B + t).argmin(axis=1) for rows in row_chunks(len(statistics), len(t))]
        return block.states[np.concatenate(best)]
