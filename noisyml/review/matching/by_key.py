"""A line's key names its row by all of that row's content, wherever the row stands now."""

from collections import defaultdict

from noisyml._base.messages import note
from noisyml.labels.names import quote
from noisyml.readers.content import RowContent
from noisyml.review.matching.data_rows import DataRows, Rows
from noisyml.review.sheets.keys import Key, columns_part, rows_by_digest, spelling_parts
from noisyml.review.sheets.line import STALE, Line
from noisyml.review.sheets.rewriting import NameIndex, can_be

_OWN_LINE = "To name a row yourself, clear the key on that line."


def rows_by_key(data: DataRows) -> tuple[Rows, bool]:
    """The rows of the lines whose keys name one, and whether the keys leave it open that rows have moved."""
    keys = {line: line.key for line in data.sheet.lines if line.key is not None and line.key.row is not None}
    for line, key in keys.items():
        if line.draw is not None and line.draw.row != key.row:
            raise ValueError(
                f"At {line.where}, 'drawn_as' and the key were written for different rows. Sort whole lines "
                "only."
            )
        if line.position not in (None, key.row):
            raise ValueError(
                f"At {line.where} stands row {line.position}, but its key was written for row {key.row}. "
                f"Sort whole lines only. {_OWN_LINE}"
            )
    keys = {line: key for line, key in keys.items() if key.digest is not None}
    if not keys or (content := data.content) is None:
        return {}, False
    columns = columns_part(content.columns, content.is_merged)
    usable = {line: key for line, key in keys.items() if key.columns == columns}
    if len(usable) < len(keys):
        note(
            f"{data.sheet.name} was written when the data had other columns, or other label columns, so its "
            "keys say nothing. Its rows are found by their ids or texts."
        )
    rows = _ByKey(usable, data, content).find() if usable else {}
    return rows, any(rows.get(line) != key.row for line, key in keys.items())


class _ByKey:
    """Lines whose keys have the same content form a group. Its candidates are the rows with that content."""

    def __init__(self, keys: dict[Line, Key], data: DataRows, content: RowContent) -> None:
        self._data, self._content = data, content
        self._written_for = {line: key.row or 0 for line, key in keys.items()}
        groups: dict[tuple[int, int | None], list[Line]] = defaultdict(list)
        for line, key in keys.items():
            groups[key.digest or 0, key.spelling].append(line)
        alike = rows_by_digest(content, (digest for digest, _ in groups))
        unsure = {digest for digest, spelling in groups if spelling is not None or len(alike[digest]) > 1}
        self._spellings = spelling_parts(content, [row for digest in unsure for row in alike[digest]])
        self._groups: list[tuple[list[Line], set[int]]] = []
        for (digest, spelling), lines in groups.items():
            rows = {row for row in alike[digest] if spelling is None or self._spellings[row] == spelling}
            if len(rows) < (keys[lines[0]].copies or 1):
                raise ValueError(
                    f"The row of {lines[0].where}{', or a copy of it,' * bool(rows)} is no longer in the "
                    "data: it was deleted, or changed in more than its labels. Audit again, or delete that "
                    "line. If you know that the row is the same, clear the key, and the id or position "
                    "counts."
                )
            self._groups.append((lines, rows))

    def find(self) -> Rows:
        have_stayed = all(self._written_for[line] in rows for lines, rows in self._groups for line in lines)
        rows = self._in_place() if have_stayed else self._moved()
        self._refuse_other_ids(rows)
        return rows

    def _in_place(self) -> Rows:
        """Copies may have changed places, which only their labels show."""
        if self._data.may_be_fixed and len(self._groups) > 1:
            return self._written_for
        for line in (line for lines, rows in self._groups if len(rows) > 1 for line in lines):
            if not self._data.fits_labels(line, row := self._written_for[line]):
                raise ValueError(
                    f"Row {row} of the data no longer has the tags of {line.where}, and other rows differ "
                    f"from it only in their tags. {STALE}"
                )
        return self._written_for

    def _moved(self) -> Rows:
        """The rows after a sorting. Of copies that also have the same labels, any that is free will do."""
        found: Rows = {}
        for lines, rows in self._groups:
            if len(rows) == 1:
                found |= dict.fromkeys(lines, min(rows))
                continue
            copies, moved_to = self._exact_copies(rows), {}
            for line in lines:
                if (then := self._written_for[line]) not in moved_to:
                    fitting = [free for free in copies if free and self._data.is_unchanged(line, free[-1])]
                    if len(fitting) != 1:
                        raise ValueError(
                            f"The rows have moved. {len(rows):,} have the content of {line.where}, and their "
                            f"tags do not tell which is meant. {STALE}"
                        )
                    moved_to[then] = fitting[0].pop()
                found[line] = moved_to[then]
        return found

    def _exact_copies(self, rows: set[int]) -> list[list[int]]:
        """The sets of rows that are the same in every cell, each with its first row last."""
        sets, labels = defaultdict(list), self._data.labels
        for row in sorted(rows, reverse=True):
            sets[self._spellings[row], labels.values[row].tobytes(), labels.known[row].tobytes()].append(row)
        return list(sets.values())

    def _refuse_other_ids(self, rows: Rows) -> None:
        """Someone who types another row's id into a line means another row than its key does."""
        named = [line for line in rows if line.id and not line.id_is_position]
        cells = self._content.cells(rows[line] for line in named)
        odd = [line for line in named if not any(can_be(line.id, cell.strip()) for cell in cells[rows[line]])]
        ids = NameIndex(list(map(str, self._data.labels.row_ids)) if odd else [])
        for line in odd:
            if set(ids.spelled(line.id)) - {rows[line]}:
                raise ValueError(
                    f"The id {quote(line.id)} at {line.where} is not that of the row which its key names. "
                    f"{_OWN_LINE}"
                )
