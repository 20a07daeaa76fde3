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
    """How a file writes its labels, so that a fix can be written the same way."""

    # A column per tag; or one column that holds lists of tags, lists of 0 and 1, or {tag: 0 or 1}.
    form: Literal["columns", "lists", "vectors", "mappings", "none"] = "none"
    separator: str | None = None  # between the tags in a cell, if it was stated or any cell shows it
    no_tags: str | None = None  # the word for a row without tags, as the file spells it
    is_signed: bool = False  # whether -1 stands for off
    class_names: tuple[str, ...] | None = None  # the tags, where cells hold their positions
    has_choices: bool = False  # whether cells are Label Studio's: one whole name, or {"choices": [...]}
    tag_path: str | None = None  # the mark in a tag that also means those that it starts with


@dataclass(frozen=True, eq=False)
class Origin:
    """Which records of a file make up each row of a data set.

    A record is a data row of the file. Records and rows differ where some records were left out, or where
    several with one id were merged or counted as votes.
    """

    path: Path  # the file or folder; of a frame, only the name that messages use
    format: str
    n_records: int  # in the file
    records: NDArray[np.intp]  # the position of each record that was used,
    lines: NDArray[np.int64]  # the line or row on which it starts, as messages name it,
    rows: NDArray[np.intp]  # the row of the data set that it went into,
    record_labels: Labels  # and what it says by itself
    style: LabelStyle
    percent_columns: tuple[str, ...] = ()  # the features in which text such as 45% was read as 0.45
    options: Mapping[str, Any] = field(default_factory=dict)  # those that were set, to read the file again
    table: Table | None = None  # all cells of a frame, which cannot be read again; None for a file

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
