"""What a target loss provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.state import Storable
from noisyml._base.types import Array
from noisyml.labels import Labels, LabelsLike, Tag
from noisyml.noise import Block, NoiseModel
from noisyml.noise.blocks import inverse_weights

Blocks = Sequence[Block]
Weights = Sequence[Array]  # per block, rows × states

CHUNK_CELLS = 4_000_000  # cells in the largest temporary array
LOSS_PARAMETERS = """
blocks : sequence of Block
    The noise model's blocks, which say what label sets are possible.
weights : sequence of ndarray of shape (n_rows, n_states)
    For each block, the weight of each of its states.
statistics : ndarray of shape (n_rows, r)
    Each row's E[a(y) | x].
predicted : ndarray of shape (n_rows, n_tags)
    1 for a predicted tag, else 0.
label_sets : ndarray of shape (n_sets, n_tags)
    One 0/1 label set in each row.
marginals : ndarray of shape (n_rows, n_tags)
    Each tag's P(true = 1), or an unbiased estimate of it.
labels : Labels
    The given training labels.
noise : NoiseModel
    The noise model.
n_tags : int
    The number of tags.
Y : LabelsLike
    The given labels, without unknown cells.
"""


def row_chunks(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = max(1, CHUNK_CELLS // max(1, cells_per_row))
    return (slice(start, start + step) for start in range(0, n_rows, step))


class Loss(Storable, ABC):
    """A loss of low rank: loss(y, ŷ) = a(y) · b(ŷ) + t(ŷ), with a(y) in [0, 1]^r.

    The best prediction depends on x only through the r *statistics* E[a(y) | x]. Methods take a law of y
    as ``weights``: for each block, rows × states, with the blocks independent. Rows of C⁻¹ in place of
    probabilities give unbiased targets for the statistics.

    A subclass defines the four abstract methods. All else has a default, and declares what more it can do.
    Defining ``marginals(blocks, statistics)``, the tags' probabilities, enables ``predict_proba``.

    Attributes
    ----------
    title : str, default="loss"
        What reports call it.
    is_per_tag : bool, default=False
        Whether it is the mean of ``cell_losses`` over the tags, with the tags' probabilities as its
        statistics. An unknown cell then costs only that cell, and not its whole row.
    splits_tags_by_size : bool, default=False
        Whether its statistics split each tag's probability by the size of the set. NCOC then chooses their
        ridge by the tags' own targets, which are less noisy.
    closed_form : {"hamming", "f1"} or None, default=None
        Which formulas for the regret bounds hold for it. With None, the label sets are listed.
    """

    title: ClassVar[str] = "loss"
    is_per_tag: ClassVar[bool] = False
    splits_tags_by_size: ClassVar[bool] = False
    closed_form: ClassVar[Literal["hamming", "f1"] | None] = None

    @abstractmethod
    @shares_parameters(LOSS_PARAMETERS)
    def factors(self, label_sets: Array) -> tuple[Array, Array, Array]:
        """Factor the loss matrix over some label sets as AᵀB + 1tᵀ: A and B, each r × sets, and t."""

    @abstractmethod
    @shares_parameters(LOSS_PARAMETERS)
    def statistics(self, blocks: Blocks, weights: Weights) -> Array:
        """Rows × r: each row's Σ_y weight(y) a(y)."""

    @abstractmethod
    @shares_parameters(LOSS_PARAMETERS)
    def decode(self, blocks: Blocks, statistics: Array) -> NDArray[np.uint8]:
        """Rows × tags, 0/1: each row's label set of least expected loss, of those that the blocks allow."""

    @abstractmethod
    @shares_parameters(LOSS_PARAMETERS)
    def expected(self, blocks: Blocks, weights: Weights, predicted: Array) -> Array:
        """For each row, its expected loss Σ_y weight(y) loss(y, predicted)."""

    @property
    def has_marginals(self) -> bool:
        """Whether the statistics determine the tags' probabilities, by a method ``marginals``."""
        return hasattr(self, "marginals")

    @shares_parameters(LOSS_PARAMETERS)
    def cell_losses(self, marginals: Array, predicted: Array) -> Array:
        """Rows × tags: each cell's expected loss. Only a loss that ``is_per_tag`` has it."""
        raise NotImplementedError(f"{type(self).__name__} needs cell_losses to be a loss per tag.")

    @shares_parameters(LOSS_PARAMETERS)
    def n_statistics(self, n_tags: int) -> int | None:
        """The rank r, where it can grow too large for NCOC to fit; None if it cannot."""
        return None

    def own_tags(self) -> Sequence[Tag] | None:
        """The tags that the loss is written for, or None if it suits any."""
        return None

    def without_cuts(self) -> "Loss":
        """The exact loss, without any approximation that ``for_data`` made to train faster."""
        return self

    @shares_parameters(LOSS_PARAMETERS)
    def with_label_sets(self, noise: NoiseModel) -> tuple["Loss", NDArray[np.uint8]]:
        """This loss in the order of the noise model's tags, and its label sets, as sets × tags."""
        return self, noise.label_space().astype(np.uint8)

    @shares_parameters(LOSS_PARAMETERS)
    def decode_independent(
        self, blocks: Blocks, probabilities: Weights, empty_odds: float = 1.0
    ) -> NDArray[np.uint8]:
        """As ``decode``, where the blocks are independent of each other.

        Parameters
        ----------
        probabilities : sequence of ndarray of shape (n_rows, n_states)
            For each block, the probability of each of its states.
        empty_odds : float, default=1.0
            Multiplies the odds of the empty set, which independence gets most wrong.
        """
        statistics = self.statistics(blocks, probabilities)
        if empty_odds != 1:
            empty = [weight * (block.sizes == 0) for block, weight in zip(blocks, probabilities, strict=True)]
            chance = np.prod([weight.sum(axis=1, keepdims=True) for weight in empty], axis=0)
            total = 1 + (empty_odds - 1) * chance
            statistics = (statistics + (empty_odds - 1) * self.statistics(blocks, empty)) / total
        return self.decode(blocks, statistics)

    @shares_parameters(LOSS_PARAMETERS)
    def for_data(self, blocks: Blocks, labels: Labels) -> Self:
        """This loss with anything settled that depends on the training labels; by default as it is."""
        return self

    @shares_parameters(LOSS_PARAMETERS)
    def corrected_targets(self, noise: NoiseModel, Y: LabelsLike) -> Array:
        """Rows × r targets whose mean over the noise is a(true set): the given sets' columns of A(Cᵀ)⁻¹."""
        labels = noise.read_labels(Y)
        if not labels.complete:
            raise ValueError("Corrected targets need labels without unknown cells.")
        blocks = noise.for_tags(labels.tags).blocks
        return self.statistics(blocks, inverse_weights(blocks, labels))

    @shares_parameters(LOSS_PARAMETERS)
    def matrix(self, label_sets: Array) -> Array:
        """The loss of every pair of label sets, with true sets in rows and predictions in columns."""
        A, B, t = self.factors(label_sets)
        return A.T @ B + t

    def _decode_by_listing(self, block: Block, statistics: Array) -> NDArray[np.uint8]:
        """Try every state of a block that spans all tags."""
        _, B, t = self.factors(block.states)
        best = [(statistics[rows] @ B + t).argmin(axis=1) for rows in row_chunks(len(statistics), len(t))]
        return block.states[np.concatenate(best)]
