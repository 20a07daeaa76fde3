"""An id finds a row that has moved, where only one row can be meant.

Two things make that hard. A spreadsheet rewrites numbers, so that one id may fit several rows. And an audit
without ids writes positions in their place, which look like the ids of data that numbers its rows.
"""

from collections.abc import Callable
from functools import cached_property
from math import prod

import numpy as np

from noisyml._base.messages import Option, message_of, note, refusal
from noisyml.labels.names import name_key, quote
from noisyml.review.matching.data_rows import DataRows, Rows
from noisyml.review.sheets.line import STALE, Line
from noisyml.review.sheets.rewriting import NameIndex, can_be, is_as_typed, is_rounded

# The greatest chance that lines fit their positions by coincidence, for the positions to count: beside ids
# that lost digits, and against ids that name other rows.
_CHANCE_BESIDE_IDS, _CHANCE_AGAINST_IDS = 0.01, 1e-6
_ROWS_TRIED, _LINES_TRIED = 400, 50  # from how many of each that chance is estimated
_SHIFTS = (-3, -2, -1, 1, 2, 3)  # how far rows move when a few are deleted or inserted
_ID = Option("id")


class ById:
    """``may_have_moved`` says that the keys of the sheet's other lines do not vouch for positions."""

    def __init__(self, data: DataRows, may_have_moved: bool) -> None:
        self._data, self._may_have_moved = data, may_have_moved
        index = data.labels.index
        self._stated_ids = None if index is None else NameIndex(list(map(str, index)))  # those of the option

    def find(self, lines: list[Line]) -> Rows:
        """The rows of those lines whose ids say something."""
        # Whether ids are positions is told from the whole sheet, to which people add lines of their own.
        with_ids = [line for line in self._data.sheet.lines if line.id]
        repeating = {line for line in with_ids if line.id_is_position}
        positions = repeating if 2 * len(repeating) > len(with_ids) else set()
        numbered = [line for line in lines if line in positions]
        named = [line for line in lines if line.id and line not in positions]
        rows = self._named(named) if named else {}
        if numbered and self._stated_ids is not None:
            rows |= self._ids_or_positions(numbered, self._stated_ids)
        elif numbered:
            self._refuse_sorted_numbers(numbered)
        return rows

    @cached_property
    def _same_named_column(self) -> NameIndex | None:
        """The data's column with the name of the sheet's column of ids, for where no option names one."""
        content, name = self._data.content, name_key(self._data.sheet.id_column)
        found = [] if content is None else [column for column in content.columns if name_key(column) == name]
        return NameIndex(content.column(found[0])) if content is not None and found else None

    def _named(self, lines: list[Line]) -> Rows:
        if self._stated_ids is None and lines[0].position is not None and not self._may_have_moved:
            ids = self._column_at_positions(lines)
            return {} if ids is None else self._among(lines, ids)
        if (ids := self._stated_ids or self._same_named_column) is None:
            return {}
        rows = self._among(lines, ids)
        if not self._may_have_moved and any(line.position not in (None, rows[line]) for line in lines):
            self._note_moved()
        return rows

    def _column_at_positions(self, lines: list[Line]) -> NameIndex | None:
        """Without the option the rows cannot have moved, and some column must hold the ids."""
        if (content := self._data.content) is None or not content.columns:
            return None
        cells, columns = content.cells(map(self._data.position, lines)), list(enumerate(content.columns))
        for line in lines:
            own = cells[self._data.position(line)]
            if not (columns := [(at, name) for at, name in columns if can_be(line.id, own[at].strip())]):
                raise refusal(
                    f"Row {line.position} of the data lacks the id {quote(line.id)} of {line.where}. ",
                    *("If the rows have moved, set ", _ID, f". {STALE}"),
                )
        return NameIndex(max((content.column(name) for _, name in columns), key=lambda ids: len(set(ids))))

    def _ids_or_positions(self, lines: list[Line], ids: NameIndex) -> Rows:
        """Each id equals its line's position: the audit had no ids, or the rows were numbered from 0."""
        if not any(ids.spelled(str(row)) for row in range(self._data.count)):
            return {}
        if all(ids.spelled(str(line.position)) == [line.position] for line in lines):
            return self._among(lines, ids, are_positions=True)
        if self._may_have_moved:
            return {}
        positions_fit = all(self._data.fits(line, line.position or 0) for line in lines)
        try:
            rows = self._among(lines, ids, are_positions=True)
        except ValueError as error:
            if positions_fit and self._chance(lines, self._data.fits) <= _CHANCE_AGAINST_IDS:
                return {}
            raise refusal(
                message_of(error), " If the audit had no ", _ID, ", leave it out here too."
            ) from None
        if positions_fit and not ids.spelled("0"):
            raise refusal(
                "The ids could be the data's, or the positions that an audit without ids writes, and they ",
                *("name other rows. Leave out ", _ID, " for positions, or delete the column 'row'."),
            )
        self._note_moved()
        return rows

    def _refuse_sorted_numbers(self, lines: list[Line]) -> None:
        """The data's own column of ids may once have counted its rows, and then fit the lines too."""
        if (ids := self._same_named_column) is None or not ids.spelled("0"):
            return
        found = {line: ids.spelled(str(line.position)) for line in lines}
        ids_fit = all(len(rows) == 1 and self._data.fits(line, rows[0]) for line, rows in found.items())
        if ids_fit and any(rows != [line.position] for line, rows in found.items()):
            raise refusal(
                *("The lines fit the rows with their ids, which stand elsewhere. Set ", _ID),
                " if the rows have moved, or delete the column 'id' if they have not.",
            )

    def _among(self, lines: list[Line], ids: NameIndex, *, are_positions: bool = False) -> Rows:
        """Each line's row among those whose id can have become the line's."""
        data, rows, ties = self._data, {}, {}
        written = {line: str(line.position) if are_positions else line.id for line in lines}
        as_typed = is_as_typed(line.id for line in data.sheet.lines)
        are_exact = as_typed and ids.is_as_typed  # no spreadsheet has touched either side
        for line, id in written.items():
            if not (fitting := ids.spelled(id) if are_exact else ids.fitting(id)):
                lack = "has no row with" if line.position is None else "lacks"
                raise ValueError(f"The data {lack} the id {quote(id)} of {line.where}. {STALE}")
            if len(fitting) > 1 and ids.can_be_at(id, line.position):
                ties[line], fitting = id, [data.position(line)]
            elif len(fitting) > 1 and not is_rounded(id):
                fitting = [row for row in fitting if data.fits(line, row)] or fitting
            if len(fitting) > 1:
                raise _unclear(line, id, ids)
            rows[line] = fitting[0]
        data.load(rows[line] for line in lines if line.text)
        is_guess = self._may_have_moved and ids is not self._stated_ids  # the audit may have used another
        for line, id in written.items():
            is_only_fit = ids.fitting(id) == ids.spelled(id) == [rows[line]]
            may_be_another = ids.is_as_typed and not as_typed and id[-1].isdecimal()
            is_sure = are_exact or (bool(line.text) if are_positions else is_only_fit and not may_be_another)
            data.confirm(line, rows[line], is_sure=is_sure and not is_guess)
        if ties:
            self._check_ties(ties, ids, have_stayed=all(line.position == rows[line] for line in lines))
        return rows

    def _check_ties(self, ties: dict[Line, str], ids: NameIndex, *, have_stayed: bool) -> None:
        """Positions decide between the rows that an id fits only if nothing suggests that rows have moved."""

        def fits(line: Line, row: int) -> bool:
            return ids.can_be_at(ties[line], row) and self._data.fits(line, row)

        if rounded := [line for line, id in ties.items() if is_rounded(id)]:
            is_shifted = any(all(fits(ln, (ln.position or 0) + by) for ln in rounded) for by in _SHIFTS)
            if is_shifted or self._chance(rounded, fits) > _CHANCE_BESIDE_IDS:
                raise _unclear(rounded[0], ties[rounded[0]], ids)
        if self._may_have_moved or not have_stayed:
            for line, id in ties.items():
                if sum(fits(line, row) for row in ids.fitting(id)) > 1:
                    raise _unclear(line, id, ids)

    def _chance(self, lines: list[Line], fits: Callable[[Line, int], bool]) -> float:
        """The chance that every line would fit its position, had the rows been shuffled."""
        tried = np.unique(np.linspace(0, self._data.count - 1, _ROWS_TRIED).astype(int)).tolist()
        distinct = list({line.position: line for line in lines}.values())[:_LINES_TRIED]
        self._data.load(tried if any(line.text for line in distinct) else [])
        return prod(
            sum(fits(line, row) for row in {*tried, line.position or 0}) / len(tried) for line in distinct
        )

    def _note_moved(self) -> None:
        note(f"{self._data.sheet.name}: rows have moved since it was written, and are found by their ids.")


def _unclear(line: Line, id: str, ids: NameIndex) -> ValueError:
    found = ids.fitting(id)
    return ValueError(
        f"The id {quote(id)} of {line.where} fits {len(found):,} rows of the data, such as "
        f"{quote(ids.names[found[0]])} and {quote(ids.names[found[1]])}, since spreadsheets rewrite "
        "numbers. Audit again; or, if no row has moved, name the rows under 'row' alone."
    )
