"""Where a data set's rows stand in its file, and how the file writes their labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml.labels import Labels
from noisyml.readers.table import Table


@dataclass(frozen=True)
class LabelStyle:
    """How a file writes its labels, so that a fix can be written the same way.

    Attributes
    ----------
    form : {"columns", "lists", "vectors", "mappings", "none"}
        A column per tag; or one column that holds lists of tags, lists of 0 and 1, or ``{tag: 0 or 1}``.
    separator : str or None
        What stands between the tags in a cell of text, if that was stated or any cell shows it.
    no_tags : str or None
        The word for a row without tags, as the file spells it.
    is_signed : bool
        Whether -1 stands for off.
    class_names : tuple of str or None
        The tags, where cells hold their positions and the file's metadata their names.
    has_choices : bool
        Whether cells are Label Studio's: one whole name, or ``{"choices": [...]}``.
    """

    form: Literal["columns", "lists", "vectors", "mappings", "none"] = "none"
    separator: str | None = None
    no_tags: str | None = None
    is_signed: bool = False
    class_names: tuple[str, ...] | None = None
    has_choices: bool = False


@dataclass(frozen=True, eq=False)
class Origin:
    """Which records of a file make up each row of a data set.

    A record is a data row of the file. Records and rows differ where some records were left out, or where
    several with one id were merged or counted as votes.

    Attributes
    ----------
    path : Path
        The file or folder. For the format "frame" it is only the name that messages use.
    format : str
        The format in which it was read.
    n_records : int
        The number of records in the file.
    records : ndarray of int
        The position of each record that was used.
    lines : ndarray of int
        The line or row on which each of those starts, as messages name it.
    rows : ndarray of int
        The row of the data set that each went into.
    record_labels : Labels
        What each of them says by itself.
    style : LabelStyle
        How the labels are written.
    percent_columns : tuple of str
        The features in which text such as ``45%`` was read as 0.45.
    options : mapping
        The arguments of ``read_dataset`` that were set, with which the file can be read again.
    table : Table or None
        All cells of a frame, which cannot be read again. None for a file.
    """

    path: Path
    format: str
    n_records: int
    records: NDArray[np.intp]
    lines: NDArray[np.int64]
    rows: NDArray[np.intp]
    record_labels: Labels
    style: LabelStyle
    percent_columns: tuple[str, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    table: Table | None = None

    @classmethod
    def of_all_rows(
        cls, path: Path, format: str, labels: Labels, style: LabelStyle, lines: ArrayLike | None = None
    ) -> "Origin":
        """The origin of a data set whose rows are the file's records, one for one."""
        rows = np.arange(labels.shape[0])
        lines = np.asarray(rows if lines is None else lines, dtype=np.int64)
        return cls(path, format, len(rows), rows, lines, rows, labels, style)

    @cached_property
    def first_records(self) -> NDArray[np.intp]:
        """For each row, the position of its first record."""
        return self.records[np.unique(self.rows, return_index=True)[1]]

    @property
    def is_merged(self) -> bool:
        """Whether any row has several records."""
        return len(self.first_records) < len(self.records)

    def records_of(self, row: int) -> NDArray[np.intp]:
        """The positions of a row's records."""
        return self.records[self._entries(row)]

    def lines_of(self, row: int) -> NDArray[np.int64]:
        """The lines on which a row's records start."""
        return self.lines[self._entries(row)]

    def _entries(self, row: int) -> NDArray[np.intp]:
        order, starts = self._by_row
        return order[starts[row] : starts[row + 1]]

    @cached_property
    def _by_row(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        return np.argsort(self.rows, kind="stable"), np.append(0, np.bincount(self.rows).cumsum())
