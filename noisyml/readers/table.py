"""A file's cells as they were written, and how to find the header among its first rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import name_key, name_some, quote, repeated
from noisyml.readers import limits
from noisyml.readers.columns import matching
from noisyml.readers.options import NO_HEADER

Record = tuple[int, Sequence[object]]
"""The line on which a row starts, counted from 1, and its cells."""

Range = tuple[int, int, int, int]
"""First row, first column, last row and last column, counted from 1."""

SAMPLE_ROWS = 200  # the first rows, from which the header, the delimiter and the decimal mark are told
_TITLE_ROWS = 50  # how far down the header is looked for
_NEARLY_FULL = 0.75  # a header fills at least this share of the cells that most rows fill


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of a file, before any is interpreted.

    ``frame`` has a default index, and column names without outer spaces. The cells of a CSV file are text, ""
    where empty; other formats keep their own types, with None where empty.
    """

    frame: pd.DataFrame
    lines: NDArray[np.int64]  # where each row starts in the file, counted from 1; in Arrow's formats, from 0
    path: Path  # of a frame, only the name that messages use
    format: str  # one of FORMATS, or "frame", or "label-studio" for that tool's full JSON export
    delimiter: str | None = None
    decimal: str | None = "."  # None where the file leaves it open
    newline: str = "\n"  # how the first line of a text file ends
    sheet: str | None = None
    header_line: int | None = None  # in a CSV file or a sheet
    positions: tuple[int, ...] = ()  # there, the place of each column in its row, counted from 0
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column, from the metadata
    index_columns: tuple[str, ...] = ()  # those in which pandas stored a DataFrame's index
    merged: tuple[Range, ...] = ()  # what a sheet shows as one cell
    annotations: tuple[tuple[int, int], ...] = ()  # Label Studio's task and annotation (or -1) of each row
    filters: tuple[str, ...] = ()  # after the steps, the columns that picked the rows,
    not_features: tuple[str, ...] = ()  # and those that are features only if named
    records: NDArray[np.intp] | None = None  # after ``take``, each row's position in the whole table
    files: NDArray[np.object_] | None = None  # in a folder of tables, each row's file
    added_columns: tuple[str, ...] = ()  # those that the reader made, which are features only if named
    # After a step has given each vote a line: the columns that they came from, and the lines that stand for
    # a row without any. Lines of one record are then one row.
    vote_columns: tuple[str, ...] = ()
    is_no_vote: NDArray[np.bool_] | None = None
    has_selected_answers: bool = False  # whether the column of verified labels is known to be no sample

    @cached_property
    def places(self) -> pd.Index:
        """:attr:`lines`, named for what they count."""
        has_rows = self.format in ("xlsx", "parquet", "arrow", "frame")
        return pd.Index(self.lines, name="row" if has_rows else "line")

    def where(self, row: int) -> str:
        """Where the row at a position stands in the file, such as ``line 7``."""
        return f"{self.places.name} {self.lines[row]}" + (
            "" if self.files is None else f" of {self.files[row]}"
        )

    def cell(self, row: int, column: str) -> str:
        """Where a cell stands in the file, such as ``cell B7 (row 7)`` or ``line 7, column 'tags'``."""
        if self.format != "xlsx" or len(self.positions) != self.frame.shape[1]:
            return f"{self.where(row)}, column {quote(column)}"
        from openpyxl.utils import get_column_letter

        letter = get_column_letter(self.positions[list(self.frame.columns).index(column)] + 1)
        return f"cell {letter}{self.lines[row]} ({self.where(row)})"

    def place(self, row: int, column: str) -> str:
        """Where a cell stands, for a message that names its column already."""
        return self.cell(row, column) if self.format == "xlsx" else self.where(row)

    def take(self, keep: NDArray[np.bool_] | NDArray[np.intp]) -> "Table":
        """The rows where ``keep`` is true, or at these positions, each still with its place in the file."""
        records = np.arange(len(self.frame)) if self.records is None else self.records
        frame = self.frame.iloc[keep].reset_index(drop=True)
        return replace(
            self,
            frame=frame,
            lines=self.lines[keep],
            records=records[keep],
            files=None if self.files is None else self.files[keep],
            is_no_vote=None if self.is_no_vote is None else self.is_no_vote[keep],
        )

    def free_name(self, wanted: str) -> str:
        """For a new column."""
        taken = set(map(name_key, self.frame.columns))
        return next(name for n in range(len(taken) + 1) if name_key(name := wanted + "_" * n) not in taken)


def is_blank(cell: object) -> bool:
    """Whether a cell looks empty."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def first_rows(records: Iterable[Record], header_line: int | None) -> Iterator[Record]:
    """The first rows that hold anything, among which the header is."""
    filled = (each for each in records if each[0] >= (header_line or 0) and not all(map(is_blank, each[1])))
    return islice(filled, SAMPLE_ROWS)


class Header(NamedTuple):
    """The row of column names in a CSV file or a sheet. Its line is 0 if the names stand on none."""

    line: int
    names: Sequence[object]

    @classmethod
    def find(cls, sample: Sequence[Record], expect: Sequence[str], header_line: int | None) -> "Header":
        """The first row to hold the expected names, or else the first that is nearly full."""
        if header_line is not None:
            if names := dict(sample).get(header_line):
                return cls(header_line, names)
            raise refusal(
                Option("header_line"), f" is {header_line}, but no column names start on that line."
            )
        filled = [sum(not is_blank(cell) for cell in cells) for _, cells in sample]
        usual = Counter(sorted(filled, reverse=True)).most_common(1)[0][0]
        if filled[0] < max(filled):  # a title, or a header without a name for the saved index
            usual = max(usual, 2)
            if is_blank(sample[0][1][0]) and not any(is_blank(cells[0]) for _, cells in sample[1:]):
                filled[0] += 1
        wide = [at for at in range(min(len(sample), _TITLE_ROWS)) if filled[at] >= min(usual, 2)] or [0]
        words = [name for name in expect if not name.isdecimal()]  # any row of data may hold a number
        hits = [cls(*sample[at]).count_of(words) for at in wide]
        if max(hits) > 0:
            best = [at for at, count in zip(wide, hits, strict=True) if count == max(hits)]
            return cls(*sample[max(best, key=lambda at: filled[at])])
        return cls(*sample[next((at for at in wide if filled[at] >= _NEARLY_FULL * usual), 0)])

    @classmethod
    def numbered(cls, sample: Sequence[Record]) -> "Header":
        """For a file without column names: 0, 1, 2, ..."""
        return cls(0, [str(at) for at in range(max(len(cells) for _, cells in sample))])

    def count_of(self, expect: Sequence[str]) -> int:
        """How many of the expected names it holds."""
        names = [str(cell) for cell in self.names if not is_blank(cell)]
        keys = {name_key(name) for name in names}
        return sum(name_key(name) in keys or ("*" in name and bool(matching(name, names))) for name in expect)

    def rows_below(self, records: Iterable[Record], path: Path) -> Iterator[Record]:
        """The data rows. Titles, empty rows and repeats of the header are left out, with a word."""
        titles, empty, repeats = [], [], []
        header, names = self
        last, last_cells = header, names
        for line, cells in records:
            if all(map(is_blank, cells)):
                empty.append(line)
            elif line < header:
                titles.append(line)
            elif line > header > 0 and cells == names:
                repeats.append(line)
            elif line > header:
                last, last_cells = line, cells
                yield line, cells
        if last == header:
            found = name_some(names)
            raise ValueError(f"There are no rows below the column names {found}. Export the data again.")
        for lines, *why in (
            (titles, "above the column names was skipped; see ", Option("header_line")),
            ([line for line in empty if header < line < last], "is empty and was skipped"),
            (repeats, "repeats the column names and was skipped"),
        ):
            if lines:
                note(f"{path.name}: line {name_some(lines)} ", *why, ".")
        first = next(cell for cell in last_cells if not is_blank(cell))
        if name_key(first).rstrip(":") in ("total", "totals", "grand total", "sum", "summe", "gesamt"):
            read = f"{path.name}: line {last} starts with {quote(first)} and was read as data."
            note(f"{read} Delete it if it is a total.")

    def columns(self, used: Sequence[bool]) -> dict[int, str]:
        """The name at each position that has a name or any content."""
        limits.COLUMNS.check(len(used))
        cells = [*self.names, *[None] * (len(used) - len(self.names))]
        names = {
            at: f"Unnamed: {at}" if is_blank(cell) else str(cell).strip()
            for at, cell in enumerate(cells)
            if used[at] or not is_blank(cell)
        }
        if twice := repeated(names.values()):
            raise refusal(
                f"More than one column is named {name_some(twice)}. Rename them; or, if these are not the "
                "column names, set ",
                Option("header_line"),
                ", or ",
                NO_HEADER,
                " if the file has none.",
            )
        return names
