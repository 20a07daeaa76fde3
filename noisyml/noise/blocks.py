"""A block: a few tags, their possible states, and how one state turns into another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.messages import Message, Option, Part, Phrase
from noisyml._base.types import Array
from noisyml.labels import Labels, name_some

SINGULAR = 1e-9  # a matrix whose smallest singular value is below this has no usable inverse
ON_CONFLICT = ("error", "unknown")
_GIVEN = Phrase("Y", "The data")


@dataclass(frozen=True, eq=False)
class Block:
    """A few tags whose noise is independent of all other tags' noise.

    Parameters
    ----------
    columns : tuple of int
        The tags' columns in the labels.
    states : ndarray of shape (n_states, n_columns)
        The 0/1 combinations that these tags can take.
    matrix : ndarray of shape (n_states, n_states)
        ``matrix[u, v]`` is P(given state v | true state u).
    """

    columns: tuple[int, ...]
    states: NDArray[np.uint8]
    matrix: NDArray[np.float64]

    @classmethod
    def of_group(cls, columns: Sequence[int], matrix: NDArray[np.float64] | None = None) -> "Block":
        """The block with the states "no tag, tag 1, …, tag g".

        Parameters
        ----------
        columns : sequence of int
            The columns of the group's g tags.
        matrix : ndarray of shape (g + 1, g + 1), default=None
            P(given state | true state), with true states in rows. None means no noise.
        """
        size = len(columns)
        states = np.eye(size + 1, size, k=-1, dtype=np.uint8)
        return cls(tuple(columns), states, np.eye(size + 1) if matrix is None else matrix)

    @cached_property
    def inverse(self) -> NDArray[np.floating]:
        """Row v holds the signed weights over true states that undo the noise in given state v."""
        return np.linalg.inv(self.matrix)

    @cached_property
    def sizes(self) -> NDArray[np.int64]:
        """The number of tags in each state."""
        return self.states.sum(axis=1, dtype=np.int64)

    @cached_property
    def is_group(self) -> bool:
        """Whether the states are "no tag, tag 1, …, tag g", in that order."""
        return np.array_equal(self.states, np.eye(len(self.columns) + 1, len(self.columns), k=-1))

    @property
    def is_single(self) -> bool:
        """Whether this is one tag with the states "off, on"."""
        return self.is_group and len(self.columns) == 1

    def compatible(self, labels: Labels) -> NDArray[np.bool_]:
        """Rows × states: whether the state agrees with every known cell of the row.

        Parameters
        ----------
        labels : Labels
            Labels over all tags, of which only the block's columns are read.
        """
        columns = list(self.columns)
        ones = labels.values[:, columns].astype(np.float32)
        zeros = labels.known[:, columns] - ones
        states = self.states.astype(np.float32)
        return ones @ (1 - states.T) + zeros @ states.T == 0

    @shares_parameters(compatible.__doc__)
    def state_of(self, labels: Labels) -> NDArray[np.int64]:
        """Each row's position in ``states``; -1 where a cell of the block is unknown, or no state fits."""
        if self.is_single:
            return np.where(labels.known[:, self.columns[0]], labels.values[:, self.columns[0]], np.int64(-1))
        fits = self.compatible(labels)
        settled = labels.known[:, list(self.columns)].all(axis=1) & fits.any(axis=1)
        return np.where(settled, fits.argmax(axis=1), -1)


def alone(block: Block) -> Block:
    """The block for labels that have only its own tags, in its order."""
    return replace(block, columns=tuple(range(len(block.columns))))


def count_tags(blocks: Sequence[Block]) -> int:
    return sum(len(block.columns) for block in blocks)


def is_noiseless(blocks: Sequence[Block]) -> bool:
    return all(np.array_equal(block.matrix, np.eye(len(block.states))) for block in blocks)


def inverse_weights(blocks: Sequence[Block], labels: Labels) -> list[NDArray[np.float64]]:
    """Per block, rows × states: weights whose mean over the noise is the true state's indicator.

    A row whose state is unknown gets zeros.
    """
    padded = (np.vstack([block.inverse, np.zeros(len(block.states))]) for block in blocks)
    return [inverse[block.state_of(labels)] for block, inverse in zip(blocks, padded, strict=True)]


def corrected_labels(blocks: Sequence[Block], labels: Labels, dtype: type = float) -> tuple[Array, Array]:
    """Rows × tags: values whose mean over the noise is the true label, and which are known; else 0."""
    values: Array = np.empty(labels.shape, dtype)
    known = np.empty(labels.shape, bool)
    for block in blocks:
        state, columns = block.state_of(labels), list(block.columns)
        known[:, columns] = (state >= 0)[:, None]
        values[:, columns] = (block.inverse @ block.states)[state] * known[:, columns]
    return values, known


def tag_marginals(blocks: Sequence[Block], weights: Sequence[NDArray[np.floating]]) -> NDArray[np.floating]:
    """Rows × tags: the total weight of the states that hold each tag."""
    marginals = np.empty((len(weights[0]), count_tags(blocks)), dtype=weights[0].dtype)
    for block, weight in zip(blocks, weights, strict=True):
        marginals[:, list(block.columns)] = weight @ block.states
    return marginals


def group_states(blocks: Sequence[Block], marginals: NDArray[np.floating]) -> list[NDArray[np.floating]]:
    """Per group, rows × states: the state probabilities that go with rows × tags probabilities."""
    states = []
    for block in blocks:
        tags = marginals[:, list(block.columns)]
        tags = tags / np.maximum(tags.sum(axis=1, keepdims=True), 1)
        states.append(np.hstack([np.maximum(1 - tags.sum(axis=1, keepdims=True), 0), tags]))
    return states


def settle_conflicts(
    blocks: Sequence[Block], labels: Labels, on_conflict: str = "error", name: Part = _GIVEN
) -> Labels:
    """Refuse the rows that no state of a block fits, or make the block unknown in them."""
    if on_conflict not in ON_CONFLICT:
        option = Phrase("on_conflict", Option("on_conflict"))
        raise ValueError(Message(option, f" must be 'error' or 'unknown', not {on_conflict!r}."))
    for block in blocks:
        if len(block.states) == 2 ** len(block.columns):
            continue
        rows = np.flatnonzero(~block.compatible(labels).any(axis=1))
        if len(rows) == 0:
            continue
        if on_conflict == "error":
            raise ValueError(_conflict_message(block, labels, rows, name))
        values, known = labels.values.copy(), labels.known.copy()
        cells = rows[:, None], list(block.columns)
        values[cells], known[cells] = 0, False
        labels = replace(labels, values=values, known=known)
    return labels


def _conflict_message(block: Block, labels: Labels, rows: NDArray[np.intp], name: Part) -> Message:
    where = f"row{'s' * (len(rows) > 1)} {name_some(labels.row_ids[rows].tolist())}"
    if block.is_group:
        tags = name_some([labels.tags[column] for column in block.columns], limit=10)
        problem = f"more than one active tag of the group {tags} in {where}, but a group allows at most one"
        remedy, treated = "Split the group", "it as unknown in those rows"
    else:
        problem = f"a label set that is not among the noise model's label_sets in {where}"
        remedy, treated = "List it", "those rows as unknown"
    option = Option("on_conflict", "unknown")
    return Message(name, f" has {problem}. {remedy}, or pass ", option, f" to treat {treated}.")
