"""Each line of a sheet finds its own row of the data, or the sheet is refused.

A line's key names its row by all of that row's content, wherever the row stands now. A line without such a
key is left to ``keyless``.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from noisyml._base.messages import note
from noisyml.labels.names import quote
from noisyml.readers.content import RowContent
from noisyml.readers.table import Table
from noisyml.review.matching.keyless import KeylessLines, LabelTest, Line, read_lines
from noisyml.review.matching.rewriting import Originals, can_be
from noisyml.review.sheets.keys import (
    Key,
    columns_part,
    labels_part,
    read_keys,
    rows_by_digest,
    spelling_parts,
)
from noisyml.review.sheets.rows import STALE, DataRows, Positions, row_numbers

_OWN_LINE = "To name a row yourself, clear the key on that line."


def locate(
    table: Table,
    data: DataRows,
    *,
    has_labels: LabelTest | None = None,
    is_fixed: LabelTest | None = None,
    text_names: Sequence[str] = (),
) -> Positions:
    """The data row of each line.

    Labels only decide between rows that nothing else tells apart. A key records them; for lines without one,
    ``has_labels`` tests them. With ``is_fixed``, which tests whether a row has the labels that its line asks
    for, the sheet may be older than the last fix of the data.
    """
    keys, lines = read_keys(table), read_lines(table, data, text_names)
    for line, key in zip(lines, keys, strict=True):
        if key is not None and None not in (key.row, line.number) and key.row != line.number:
            raise ValueError(
                f"At {line.where} stands row {line.number}, but its key was written for row {key.row}. Sort "
                f"whole lines only. {_OWN_LINE}"
            )

    def is_unchanged(at: int, row: int) -> bool:
        recorded = _has_labels(keys[at], lines[at].number, data, row)
        return (has_labels is None or has_labels(at, row)) if recorded is None else recorded

    def fits_labels(at: int, row: int) -> bool:
        return is_unchanged(at, row) or (is_fixed is not None and is_fixed(at, row))

    keyed = {at: key for at, key in enumerate(keys) if key is not None and key.digest is not None}
    rows: dict[int, int] = {}
    may_have_moved = False
    if keyed and data.content is not None:
        columns = columns_part(data.content.columns, data.content.is_merged)
        usable = {at: key for at, key in keyed.items() if key.columns == columns}
        if len(usable) < len(keyed):
            note(
                f"{table.path.name} was written when the data had other columns, or other label columns, so "
                "its keys say nothing. Its rows are found by their ids or texts."
            )
        if usable:
            by_key = _KeyedLines(usable, lines, data, data.content)
            rows = by_key.in_place(fits_labels, is_fixed is not None) or by_key.moved(is_unchanged)
            by_key.check_ids(rows)
        may_have_moved = any(rows.get(at) != key.row for at, key in keyed.items())
    if others := [line for line in lines if line.at not in rows]:
        rows |= KeylessLines(table, lines, data, fits_labels, may_have_moved).find(others)
    return np.array([rows[at] for at in range(len(lines))], dtype=np.intp)


def have_changed(table: Table, data: DataRows, rows: Positions) -> list[bool]:
    """For each line, whether its key shows that the row's labels have changed since it was written."""
    numbers = row_numbers(table)
    return [
        _has_labels(key, None if numbers is None else numbers[at], data, rows[at]) is False
        for at, key in enumerate(read_keys(table))
    ]


def _has_labels(key: Key | None, number: int | None, data: DataRows, row: int) -> bool | None:
    """Whether the row has the labels that the key recorded; None if that cannot be told."""
    if key is None or (number := number if key.row is None else key.row) is None:
        return None
    return key.labels == labels_part(data.labels, row, number)


@dataclass
class _KeyedLines:
    keys: dict[int, Key]  # by the line's position in the sheet
    lines: list[Line]
    data: DataRows
    content: RowContent

    def __post_init__(self) -> None:
        """Find the pool of each line: the rows with its content. Lines with one pool form a group."""
        groups: dict[tuple[int, int | None], list[int]] = defaultdict(list)
        for at, key in self.keys.items():
            groups[key.digest or 0, key.spelling].append(at)
        alike = rows_by_digest(self.content, (digest for digest, _ in groups))
        unsure = {digest for digest, spelling in groups if spelling is not None or len(alike[digest]) > 1}
        self.spellings = spelling_parts(self.content, [row for digest in unsure for row in alike[digest]])
        self.groups: list[tuple[list[int], set[int]]] = []
        for (digest, spelling), own in groups.items():
            pool = {row for row in alike[digest] if spelling is None or self.spellings[row] == spelling}
            if len(pool) < (self.keys[own[0]].copies or 1):
                raise ValueError(
                    f"The row of {self.lines[own[0]].where}{', or a copy of it,' * bool(pool)} is no longer "
                    "in the data: it was deleted, or changed in more than its labels. Audit again, or delete "
                    "that line. If you know that the row is the same, clear the key, and the id or position "
                    "counts."
                )
            self.groups.append((own, pool))

    def in_place(self, fits_labels: LabelTest, may_be_fixed: bool) -> dict[int, int] | None:
        """The rows, if each still stands where it stood."""
        rows = {at: key.row or 0 for at, key in self.keys.items()}
        if not all(rows[at] in pool for own, pool in self.groups for at in own):
            return None
        if may_be_fixed and len(self.groups) > 1:
            return rows
        for at in (at for own, pool in self.groups if len(pool) > 1 for at in own):
            if not fits_labels(at, rows[at]):
                raise ValueError(
                    f"Row {rows[at]} of the data no longer has the tags of {self.lines[at].where}, and other "
                    f"rows differ from it only in their tags. {STALE}"
                )
        return rows

    def moved(self, is_unchanged: LabelTest) -> dict[int, int]:
        """The rows after a sorting. Of copies that also have the same labels, any that is free will do."""
        rows: dict[int, int] = {}
        for own, pool in self.groups:
            if len(pool) == 1:
                rows |= dict.fromkeys(own, min(pool))
                continue
            kinds, places = self._kinds(pool), {}
            for at in own:
                if (number := self.keys[at].row) not in places:
                    fitting = [free for free in kinds if free and is_unchanged(at, free[-1])]
                    if len(fitting) != 1:
                        raise ValueError(
                            f"The rows have moved. {len(pool):,} have the content of {self.lines[at].where}, "
                            f"and their tags do not tell which is meant. {STALE}"
                        )
                    places[number] = fitting[0].pop()
                rows[at] = places[number]
        return rows

    def _kinds(self, pool: set[int]) -> list[list[int]]:
        """The sets of rows that are the same in every cell, each with its first row last."""
        kinds, labels = defaultdict(list), self.data.labels
        for row in sorted(pool, reverse=True):
            kinds[self.spellings[row], labels.values[row].tobytes(), labels.known[row].tobytes()].append(row)
        return list(kinds.values())

    def check_ids(self, rows: dict[int, int]) -> None:
        """Someone who types another row's id into a line means another row than its key does."""
        typed = [line for line in map(self.lines.__getitem__, rows) if line.id and not line.id_is_position]
        cells = self.content.cells(rows[line.at] for line in typed)
        odd = [
            line for line in typed if not any(can_be(line.id, cell.strip()) for cell in cells[rows[line.at]])
        ]
        ids = Originals(list(map(str, self.data.labels.row_ids)) if odd else [])
        for line in odd:
            if set(ids.spelled(line.id)) - {rows[line.at]}:
                raise ValueError(
                    f"The id {quote(line.id)} at {line.where} is not that of the row which its key names. "
                    f"{_OWN_LINE}"
                )
