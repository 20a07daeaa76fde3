"""General class-conditional noise over listed label sets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from noisyml.labels import LabelsLike, Tag, as_labels
from noisyml.noise.base import NoiseModel, check_matrix, column_order, names_of
from noisyml.noise.blocks import Block


class _CallableMatrix(np.ndarray):
    """``CCN.matrix`` is both the constructor's argument and, as for every model, ``matrix()``."""

    def __call__(self) -> NDArray[np.float64]:
        return np.array(self)


def check_label_sets(label_sets: LabelsLike) -> tuple[NDArray[np.uint8], tuple[Tag, ...] | None]:
    """Distinct, fully known label sets as a read-only 0/1 matrix, and their tags' names if any."""
    labels = as_labels(label_sets, name="label_sets")
    if not labels.complete:
        raise ValueError("label_sets has unknown cells; each label set must be fully given.")
    _, first = np.unique(labels.values, axis=0, return_index=True)
    if len(first) < labels.shape[0]:
        repeat = np.setdiff1d(np.arange(labels.shape[0]), first)[0]
        raise ValueError(f"label_sets lists a set twice: entry {repeat} is a duplicate of an earlier one.")
    values = labels.values.copy()
    values.setflags(write=False)
    return values, names_of(labels.tags)


@dataclass(frozen=True, eq=False)
class CCN(NoiseModel):
    """Any noise over whole label sets: ``matrix[u, v]`` is P(given set v | true set u) of ``label_sets``.

    Parameters
    ----------
    label_sets : LabelsLike
        The distinct label sets, one in each row.
    matrix : array-like of shape (n_sets, n_sets)
        Invertible, with rows that sum to 1.
    tags : tuple of str or int, default=None
        The tags' names, by which named labels are matched.
    """

    is_over_whole_sets = True

    label_sets: LabelsLike
    # Any, as it is both an array and the inherited method; field(), so that the method is not its default.
    matrix: Any = field()
    tags: tuple[Tag, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        label_sets, names = check_label_sets(self.label_sets)
        matrix = check_matrix(self.matrix, len(label_sets), "the CCN matrix").view(_CallableMatrix)
        self._set(label_sets=label_sets, matrix=matrix, tags=names_of(self.tags) or names)

    def _build_blocks(self) -> tuple[Block, ...]:
        label_sets = np.asarray(self.label_sets)
        return (Block(tuple(range(label_sets.shape[1])), label_sets, np.asarray(self.matrix)),)

    def for_tags(self, tags: Sequence[Tag]) -> Self:
        order = column_order(self.tags, self.n_tags, tags, "The noise model")
        return type(self)(np.asarray(self.label_sets)[:, order], self.matrix, tags=tuple(tags))
