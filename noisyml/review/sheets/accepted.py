"""Read a label_errors.csv back: which of its lines a person accepted, and which cells those set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml.labels import Labels, name_some
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, quote
from noisyml.readers.content import TableContent
from noisyml.readers.files import find_format, naming, read_text
from noisyml.readers.spreadsheet import column_named, letters, read_sheet
from noisyml.readers.table import Table
from noisyml.review.matching.lines import locate
from noisyml.review.matching.rewriting import can_be
from noisyml.review.matching.tag_names import TagNames
from noisyml.review.sheets.keys import checksum, read_keys
from noisyml.review.sheets.rows import BETWEEN_TAGS, STALE, DataRows, Fix, column_texts, read_marks, tags_on

FIX_COLUMNS = (
    *("row", "id", "tag", "given", "suggested", "probability"),
    *("fix", "swap_with", "accept", "text", "row_tags", "column"),
)
_LATER_COLUMNS = ("swapped_with", "read_with", "key")
_VERDICTS = dict.fromkeys(("accept", "accepted", "ok", "✓", "✔"), 1.0) | dict.fromkeys(
    ("reject", "rejected", "✗", "✘"), 0.0
)


def sheet_part(frame: pd.DataFrame) -> int:
    """``Key.sheet``: a checksum of all cells, which sorting the lines leaves as it is."""
    return int(TableContent.of(frame).digests.sum()) % 2**32


def read_fix_sheet(path: Path, expect: tuple[str, ...] = ()) -> Table | None:
    """The file, or None if all its lines were deleted."""
    with naming(path):
        if find_format(path) == "csv":
            lines = [line for line in read_text(path).lines() if line.strip(",; \t\r\n")]
            if len(lines) == 1 and "suggested" in lines[0].lower():
                return None
    return read_sheet(path, [*FIX_COLUMNS, *expect])


def lists_fixes(table: Table) -> bool:
    """Whether the table has one line per suspected cell or class, as label_errors.csv has."""
    if column_named(table, "tag") is None:
        return None not in (column_named(table, "suggested"), column_named(table, "given", "probability"))
    return column_named(table, "suggested", "given", "probability") is not None


def accepted_lines(table: Table) -> Table:
    """All lines, less those marked no; but if any is marked yes, only those."""
    is_about_cells = column_named(table, "fix", "swap_with", "row_tags") is not None
    needed = ("tag", "suggested") if is_about_cells else ("suggested",)
    if lacking := [name for name in needed if column_named(table, name) is None]:
        raise ValueError(
            f"The column {name_some(lacking)} is missing. Give lines of the label_errors.csv of an audit, or "
            "a filled-in to_check.csv."
        )
    name = column_named(table, "accept", "accepted")
    if name is None or not any(column_texts(table, name)):
        _refuse_other_verdicts(table)
        return table
    verdicts = read_marks(table, name, _VERDICTS, "Write yes or no, or leave it empty.")
    keep = verdicts == 1 if (verdicts == 1).any() else verdicts != 0
    if n_open := int((np.isnan(verdicts) & ~keep).sum()):
        note(f"{table.path.name}: some lines are marked yes, so the {n_open:,} unmarked ones are left out.")
    return table.take(keep)


def _refuse_other_verdicts(table: Table) -> None:
    """Verdicts in a column of the reviewer's own must not be passed over, which would accept every line."""
    ours = set(map(letters, (*FIX_COLUMNS, *_LATER_COLUMNS)))
    for name in (name for name in table.frame.columns if letters(name) not in ours):
        marks = set(map(name_key, column_texts(table, name))) - {""}
        if not (marks and all(mark in (*_VERDICTS, "x") or cell_value(mark) in (0, 1) for mark in marks)):
            continue
        cells = table.frame.drop(columns=column_named(table, "key") or [])
        written = {key.sheet for key in read_keys(table) if key is not None}
        if written != {sheet_part(cells)}:  # else the audit wrote the column
            raise ValueError(
                f"The column {quote(name)} looks like verdicts. Put them under 'accept' as yes or no, or "
                "delete the column."
            )


def read_fixes(table: Table, data: DataRows, may_add_tags: bool = False) -> tuple[list[Fix], Labels]:
    """The cells that these lines set, and the labels with any tag added that only the audit knew.

    The data must still be what the lines describe.
    """
    if table.frame.empty:
        return [], data.labels
    labels = _with_audited_tags(table, data.labels) if may_add_tags else data.labels
    lines = _ClassLines(table, labels) if column_named(table, "tag") is None else _CellLines(table, labels)
    values: dict[tuple[int, int], int] = {}
    for at, row in enumerate(locate(table, data, has_labels=lines.has_labels).tolist()):
        for column, value in lines.cells(at, row):
            if values.setdefault((row, column), value) != value:
                raise ValueError(f"Two lines disagree on row {row}; see {table.where(at)}. Keep one.")
    return [Fix(row, column, value) for (row, column), value in sorted(values.items())], labels


def _with_audited_tags(table: Table, labels: Labels) -> Labels:
    """Lists say nothing of a tag that no row has, which an audit knows from the user's probabilities."""
    names = column_texts(table, column_named(table, "tag", "suggested"))
    ours = [
        name for name, key in zip(names, read_keys(table), strict=True) if key and key.tag == checksum([name])
    ]
    have = set(map(name_key, labels.tags))
    if not (new := [name for name in dict.fromkeys(ours) if name_key(name) not in have]):
        return labels
    more = ((0, 0), (0, len(new)))
    values, known = np.pad(labels.values, more), np.pad(labels.known, more, mode="minimum")
    return replace(labels, values=values, known=known, tags=(*labels.tags, *new))


@dataclass
class _Lines:
    table: Table
    labels: Labels

    def _texts(self, name: str) -> list[str]:
        return column_texts(self.table, column_named(self.table, name))

    def _tags(self, *columns: str) -> list[list[list[int]]]:
        """For each of two columns of names, and each line: the tags that its cell can mean."""
        texts, keys = [self._texts(name) for name in columns], read_keys(self.table)
        self.names = TagNames(self.labels.tags, [*texts[0], *texts[1]])
        parts = [key.tag if key else None for key in keys], [key.other_tag if key else None for key in keys]
        self.written = texts
        return [
            [self._fitting(text, part, at) for at, (text, part) in enumerate(zip(*column, strict=True))]
            for column in zip(texts, parts, strict=True)
        ]

    def _fitting(self, text: str, key_part: int | None, at: int) -> list[int]:
        found = self.names.keyed(text, key_part) if text else []
        if text and not found:
            raise ValueError(
                f"The tag {quote(text)} at {self.table.where(at)} is not among the data's tags "
                f"{name_some(self.labels.tags, 10)}. {STALE}"
            )
        return found

    def _one(self, found: list[int], text: str, at: int, row: int, value: float) -> int:
        """Of several tags that a name fits, only those count that the row is said to have, or to lack."""
        fitting = (
            found if len(found) == 1 else [tag for tag in found if self.labels.values[row, tag] == value]
        )
        if len(fitting) != 1:
            raise self.names.unclear(text, found, self.table.where(at))
        # An empty cell holds 0, since the audit may have read it as absent.
        if not np.isnan(value) and (now := self.labels.values[row, fitting[0]]) != value:
            raise ValueError(
                f"At {self.table.where(at)}, {quote(self.labels.tags[fitting[0]])} of row {row} is given as "
                f"{value:.0f}, but in the data it is {now}. {STALE}"
            )
        return fitting[0]


class _CellLines(_Lines):
    """Lines that each set one cell, or swap two."""

    def __init__(self, table: Table, labels: Labels) -> None:
        super().__init__(table, labels)
        self.tags, self.partners = self._tags("tag", "swap_with")
        self.given, self.suggested = self._values("given"), self._values("suggested")
        self.row_tags = None if column_named(table, "row_tags") is None else self._texts("row_tags")
        self.displaced: dict[tuple[int, int], int] = {}

    def _values(self, wanted: str) -> NDArray[np.float64]:
        if (name := column_named(self.table, wanted)) is None:
            return np.full(len(self.table.frame), np.nan)
        return read_marks(self.table, name, {}, "Write 1 or 0.")

    def has_labels(self, at: int, row: int) -> bool:
        """Whether the row has the tags under row_tags. The cell under given is checked later."""
        if self.row_tags is None:
            return True
        cell, own = self.row_tags[at], tags_on(self.labels, row)
        if len(own) == 1 and can_be(cell, own[0]):
            return True
        padded = f"{BETWEEN_TAGS}{cell}{BETWEEN_TAGS}".casefold()
        listed = {
            name for name in self.names.names if f"{BETWEEN_TAGS}{name}{BETWEEN_TAGS}".casefold() in padded
        }
        return listed == set(own) and bool(own or not cell)

    def cells(self, at: int, row: int) -> Iterator[tuple[int, int]]:
        where, given = self.table.where(at), self.given[at]
        if not self.tags[at] or np.isnan(self.suggested[at]):
            raise ValueError(f"The tag or its suggested value is empty at {where}. Fill it in.")
        value, tag = int(self.suggested[at]), self._one(self.tags[at], self.written[0][at], at, row, given)
        yield tag, value
        if self.partners[at] and value != given:
            partner = self._one(self.partners[at], self.written[1][at], at, row, value)
            removed, added = (partner, tag) if value else (tag, partner)
            if self.displaced.setdefault((row, removed), added) != added:
                raise ValueError(f"Two lines swap one tag of row {row}; see {where}. Keep one.")
            yield partner, 1 - value


class _ClassLines(_Lines):
    """Lines that each replace a row's one class. Two classes that are written as 0 and 1 read as one tag."""

    def __init__(self, table: Table, labels: Labels) -> None:
        self.is_binary = labels.shape[1] == 1
        if self.is_binary:
            marks = {name: column_named(table, name) for name in ("suggested", "given")}
            classes = {
                name: [
                    "" if np.isnan(value) else f"{value:.0f}" for value in read_marks(table, name, {}, STALE)
                ]
                for name in filter(None, marks.values())
            }
            table = replace(table, frame=table.frame.assign(**classes))
            values = np.hstack([labels.known & (labels.values == 0), labels.values]).astype(np.uint8)
            labels = replace(labels, values=values, known=np.repeat(labels.known, 2, axis=1), tags=("0", "1"))
        super().__init__(table, labels)
        self.suggested, self.given = self._tags("suggested", "given")

    def has_labels(self, at: int, row: int) -> bool:
        return not self.given[at] or bool(self.labels.values[row, self.given[at]].any())

    def cells(self, at: int, row: int) -> Iterator[tuple[int, int]]:
        where, own = self.table.where(at), np.flatnonzero(self.labels.values[row])
        if len(own) > 1:
            raise ValueError(
                f"Row {row} has several tags, so {where} cannot replace its class. Add a column 'tag', with "
                "1 or 0 under 'suggested'."
            )
        if not self.suggested[at]:
            raise ValueError(f"The suggested class is empty at {where}. Fill it in.")
        if self.given[at]:
            self._one(self.given[at], self.written[1][at], at, row, 1)
        if len(found := self.suggested[at]) > 1:
            raise self.names.unclear(self.written[0][at], found, where)
        if self.is_binary:
            yield 0, found[0]
        else:
            yield from ((tag, int(tag == found[0])) for tag in range(self.labels.shape[1]))
