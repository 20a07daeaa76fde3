"""The one form in which labels travel through the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml._base.messages import VERIFIED, Part, Phrase, refusal
from noisyml.labels.names import Tag, are_names, find_names

MAX_LABEL_CELLS = 2_000_000_000  # the most rows × tags: 2 GB of labels, and 8 GB of their probabilities


@dataclass(frozen=True, eq=False)
class Labels:
    """A checked label matrix. Build one with :func:`as_labels`.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_tags)
        1 where a row has a tag; 0 where it has not, or where that is unknown.
    known : ndarray of bool, of shape (n_rows, n_tags)
        False where the cell is unknown. Only read it: it may be a broadcast view.
    tags : tuple of str or int
        The name of each column, or 0, 1, 2, ... where tags have no names.
    index : pandas.Index or None
        The row names, where the labels came from a DataFrame or Series.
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
        """The labels as a new matrix of 0, 1, and NaN for unknown."""
        array = self.values.astype(np.float32)
        if not self.complete:
            array[~self.known] = np.nan
        return array

    def to_frame(self) -> pd.DataFrame:
        """:meth:`to_array` as a table, with the names of the rows and tags."""
        return pd.DataFrame(self.to_array(), index=self.row_ids, columns=list(self.tags))

    def take(self, rows: ArrayLike | slice) -> "Labels":
        """Some of the rows, with all tags.

        Parameters
        ----------
        rows : array-like or slice
            Positions, a boolean mask or a slice.
        """
        picked = rows if isinstance(rows, slice) else np.asarray(rows)
        if isinstance(picked, np.ndarray) and picked.size == 0:
            picked = slice(0)
        values = self.values[picked]
        known = all_known(values.shape) if self.complete else self.known[picked]
        return Labels(values, known, self.tags, None if self.index is None else self.index[picked])


def all_known(shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A mask that is True everywhere and takes no memory."""
    return np.broadcast_to(np.True_, shape)


def no_labels(n_rows: int) -> Labels:
    """The labels of data that has no label columns."""
    return Labels(np.zeros((n_rows, 0), dtype=np.uint8), all_known((n_rows, 0)), ())


def subject(name: str) -> Part:
    """An argument's name at the start of a message, for callers of whole jobs too, who know of no Y."""
    return Phrase(name, "The data") if name in ("Y", "y") else VERIFIED if name == VERIFIED.library else name


def check_size(n_rows: int, n_tags: int, name: str) -> None:
    """Refuse a label matrix that is too large to hold, before it is built."""
    cells = int(n_rows) * int(n_tags)
    if cells > MAX_LABEL_CELLS:
        raise refusal(
            subject(name),
            f" has {n_rows:,} rows and {n_tags:,} tags. As a dense matrix it needs {cells / 1e9:,.1f} "
            f"GB of memory, and its probabilities {4 * cells / 1e9:,.1f} GB more; the limit is "
            f"{MAX_LABEL_CELLS:,} cells. Keep the most frequent tags, or work on a block of tags at a time.",
        )


def describe_row(position: int, index: pd.Index | None) -> str:
    """A row as the user knows it: ``row 3``, or ``line 5`` under an index named "line"."""
    if index is None:
        return f"row {position}"
    return f"{'line' if index.name == 'line' else 'row'} {index[position]}"


def with_tags(labels: Labels, tags: Sequence[Tag]) -> Labels:
    """The labels for these tags, matched by name. A tag that they lack is on no row."""
    found = find_names(tags, labels.tags)
    shape = labels.shape[0], len(tags)
    values, known = np.zeros(shape, np.uint8), np.ones(shape, bool)
    for column, at in enumerate(found):
        if at is not None:
            values[:, column], known[:, column] = labels.values[:, at], labels.known[:, at]
    return Labels(values, all_known(values.shape) if labels.complete else known, tuple(tags), labels.index)
