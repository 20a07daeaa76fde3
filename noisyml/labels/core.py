"""The one form in which labels travel through the library."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml.labels.names import Tag, are_names

MAX_LABEL_CELLS = 2_000_000_000


@dataclass(frozen=True, eq=False)
class Labels:
    """A checked label matrix. Build one with :func:`as_labels`.

    Attributes:
        values: 0/1, rows × tags; 0 where the cell is unknown.
        known: False where the cell is unknown, rows × tags. Read it only: it may be a broadcast view.
        tags: The name of each column, or 0, 1, 2, ... where tags have no names.
        index: The row names, where the labels came from a DataFrame or Series.
    """

    values: NDArray[np.uint8]
    known: NDArray[np.bool_]
    tags: tuple[Tag, ...]
    index: pd.Index | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and tags."""
        return self.values.shape[0], self.values.shape[1]

    @property
    def named(self) -> bool:
        """Whether the tags have names of their own."""
        return are_names(self.tags)

    @cached_property
    def complete(self) -> bool:
        """Whether every cell is known."""
        is_broadcast = not any(self.known.strides)
        return bool((self.known[:1, :1] if is_broadcast else self.known).all())

    @property
    def row_ids(self) -> pd.Index:
        """The row names, or the positions where rows have none."""
        return pd.RangeIndex(self.shape[0]) if self.index is None else self.index

    def to_array(self) -> NDArray[np.float32]:
        """A new matrix of 0, 1 and NaN for unknown."""
        array = self.values.astype(np.float32)
        if not self.complete:
            array[~self.known] = np.nan
        return array

    def to_frame(self) -> pd.DataFrame:
        """:meth:`to_array` with row and tag names."""
        return pd.DataFrame(self.to_array(), index=self.row_ids, columns=list(self.tags))

    def take(self, rows: ArrayLike | slice) -> "Labels":
        """The rows picked by positions, a mask or a slice."""
        picked = rows if isinstance(rows, slice) else np.asarray(rows)
        if isinstance(picked, np.ndarray) and picked.size == 0:
            picked = slice(0)
        values = self.values[picked]
        known = all_known(values.shape) if self.complete else self.known[picked]
        return Labels(values, known, self.tags, None if self.index is None else self.index[picked])


def all_known(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A mask that is True everywhere and takes no memory."""
    return np.broadcast_to(np.True_, shape)


def check_size(n_rows: int, n_tags: int, name: str) -> None:
    """Refuse a label matrix that is too large to hold, before it is built."""
    cells = int(n_rows) * int(n_tags)
    if cells > MAX_LABEL_CELLS:
        raise ValueError(
            f"{name} has {n_rows:,} rows and {n_tags:,} tags. As a dense matrix it needs {cells / 1e9:,.1f} "
            f"GB of memory, and its probabilities {4 * cells / 1e9:,.1f} GB more; the limit is "
            f"{MAX_LABEL_CELLS:,} cells. Keep the most frequent tags, or work on a block of tags at a time."
        )


def describe_row(position: int, index: pd.Index | None) -> str:
    """A row as the user knows it: ``row 3``, or ``line 5`` under an index named "line"."""
    if index is None:
        return f"row {position}"
    return f"{'line' if index.name == 'line' else 'row'} {index[position]}"
