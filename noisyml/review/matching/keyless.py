"""Lines without a key to their row: those of the first release, and those that people write themselves.

Such a line counts where only one row can be meant. An id finds a row that has moved. Otherwise the position
names the row, and the text and the labels must confirm it; without a position, the text must stand only once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from noisyml._base.messages import Message, Option, message_of, note
from noisyml.labels.names import name_key, quote
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.table import Table
from noisyml.review.matching.rewriting import Originals, can_be, is_as_typed, is_rounded
from noisyml.review.matching.texts import RowTexts
from noisyml.review.sheets.rows import STALE, DataRows, column_texts, row_numbers

LabelTest = Callable[[int, int], bool]
"""Whether the line at a position describes the labels that a row of the data has now."""

_OUR_COLUMNS = ("row", "text", "key", "tag", "given", "suggested", "probability", "fix", "accept", "column")
# The greatest chance that lines fit their positions by coincidence, for the positions to count: beside ids
# that lost digits, and against ids that name other rows.
_CHANCE_BESIDE_IDS, _CHANCE_AGAINST_IDS = 0.01, 1e-6
_ROWS_TRIED, _LINES_TRIED = 400, 50  # from how many of each that chance is estimated
_SHIFTS = (-3, -2, -1, 1, 2, 3)  # how far rows move when a few are deleted or inserted


@dataclass(frozen=True)
class Line:
    """What a line says of its row, apart from its key. ``id`` and ``text`` are empty where it has none."""

    at: int  # its position in the sheet
    where: str
    number: int | None
    id: str
    text: str

    @property
    def id_is_position(self) -> bool:
        """An audit without an id column writes the position as the id."""
        return self.number is not None and can_be(self.id, str(self.number)) and not is_as_typed([self.id])


def id_column(table: Table, data: DataRows) -> str | None:
    """The sheet's column of ids: the one named like the data's, unless that name is one of ours."""
    own = None if data.labels.index is None else data.labels.index.name
    return column_named(table, *(("id", own) if name_key(own) in _OUR_COLUMNS else (own, "id")))


def read_lines(table: Table, data: DataRows, text_names: Sequence[str]) -> list[Line]:
    numbers, ids = row_numbers(table), column_texts(table, id_column(table, data))
    texts = column_texts(table, column_named(table, "text", *text_names))
    return [
        Line(at, table.where(at), None if numbers is None else int(numbers[at]), ids[at], texts[at])
        for at in range(len(table.frame))
    ]


@dataclass
class KeylessLines:
    """``lines`` are all of the sheet's. ``may_have_moved`` says that its keys do not vouch for positions."""

    table: Table
    lines: list[Line]
    data: DataRows
    fits_labels: LabelTest
    may_have_moved: bool

    def __post_init__(self) -> None:
        is_ours = column_named(self.table, "row_tags", "key") is not None
        self.texts = RowTexts(self.data, [line.text for line in self.lines], are_whole=is_ours)

    def find(self, lines: list[Line]) -> dict[int, int]:
        """The row of each of these lines, by the line's position in the sheet."""
        # Whether ids are positions is told from the whole sheet, to which people add lines of their own.
        repeats = [line.id_is_position for line in self.lines if line.id]
        are_positions = 2 * sum(repeats) > len(repeats)
        numbered = [line for line in lines if are_positions and line.id_is_position]
        named = [line for line in lines if line.id and not (are_positions and line.id_is_position)]
        rows = self._by_ids(named) if named else {}
        if numbered and self._ids is not None:
            rows |= self._ids_or_positions(numbered, self._ids)
        elif numbered:
            self._refuse_sorted_numbers(numbered)
        return rows | self._by_positions([line for line in lines if line.at not in rows])

    def _by_ids(self, lines: list[Line]) -> dict[int, int]:
        """Empty if the ids say nothing."""
        if self._ids is None and lines[0].number is not None and not self.may_have_moved:
            return self._beside_positions(lines)
        if (ids := self._ids or self._namesake) is None:
            return {}
        rows = self._among(lines, ids)
        if not self.may_have_moved and any(line.number not in (None, rows[line.at]) for line in lines):
            note(f"{self.table.path.name}: rows have moved since it was written, and are found by their ids.")
        return rows

    @cached_property
    def _ids(self) -> Originals | None:
        index = self.data.labels.index
        return None if index is None else Originals(list(map(str, index)))

    @cached_property
    def _namesake(self) -> Originals | None:
        """The data's column with the name of the sheet's column of ids, where no option names one."""
        content, name = self.data.content, name_key(id_column(self.table, self.data))
        found = [] if content is None else [column for column in content.columns if name_key(column) == name]
        return Originals(content.column(found[0])) if content is not None and found else None

    def _ids_or_positions(self, lines: list[Line], ids: Originals) -> dict[int, int]:
        """Each id equals its line's position: the audit had no ids, or the rows were numbered from 0."""
        if not any(ids.spelled(str(row)) for row in range(self.data.count)):
            return {}
        lines = [replace(line, id=str(line.number)) for line in lines]
        if all(ids.spelled(line.id) == [line.number] for line in lines):
            return self._among(lines, ids, are_positions=True)
        if self.may_have_moved:
            return {}
        positions_fit = all(self._fits(line, line.number or 0) for line in lines)
        try:
            rows = self._among(lines, ids, are_positions=True)
        except ValueError as error:
            if positions_fit and self._chance(lines, self._fits) <= _CHANCE_AGAINST_IDS:
                return {}
            raise ValueError(
                Message(message_of(error), " If the audit had no ", Option("id"), ", leave it out here too.")
            ) from None
        if positions_fit and not ids.spelled("0"):
            raise ValueError(
                Message(
                    "The ids could be the data's, or the positions that an audit without ids writes, and "
                    "they name other rows. Leave out ",
                    Option("id"),
                    " for positions, or delete the column 'row'.",
                )
            )
        note(f"{self.table.path.name}: rows have moved since it was written, and are found by their ids.")
        return rows

    def _refuse_sorted_numbers(self, lines: list[Line]) -> None:
        """The data's own column of ids may once have counted its rows, and then fit the lines too."""
        if (ids := self._namesake) is None or not ids.spelled("0"):
            return
        found = [ids.spelled(str(line.number)) for line in lines]
        pairs = list(zip(lines, found, strict=True))
        if all(len(rows) == 1 and self._fits(line, rows[0]) for line, rows in pairs) and any(
            rows != [line.number] for line, rows in pairs
        ):
            raise ValueError(
                Message(
                    "The lines fit the rows with their ids, which stand elsewhere. Set ",
                    Option("id"),
                    " if the rows have moved, or delete the column 'id' if they have not.",
                )
            )

    def _beside_positions(self, lines: list[Line]) -> dict[int, int]:
        """Without the option the rows cannot have moved, and some column must hold the ids."""
        if (content := self.data.content) is None or not content.columns:
            return {}
        cells = content.cells(self._position(line) for line in lines)
        columns = set(range(len(content.columns)))
        for line in lines:
            columns = {at for at in columns if can_be(line.id, cells[self._position(line)][at].strip())}
            if not columns:
                raise ValueError(
                    Message(
                        f"Row {line.number} of the data lacks the id {quote(line.id)} of {line.where}. If "
                        "the rows have moved, set ",
                        Option("id"),
                        f". {STALE}",
                    )
                )
        candidates = [content.column(content.columns[at]) for at in sorted(columns)]
        return self._among(lines, Originals(max(candidates, key=lambda column: len(set(column)))))

    def _among(self, lines: list[Line], ids: Originals, *, are_positions: bool = False) -> dict[int, int]:
        """Each line's row among those whose id can have become the line's."""
        as_typed, rows, ties = is_as_typed(line.id for line in self.lines), {}, []
        for line in lines:
            spelled = ids.spelled(line.id)
            fitting = spelled if as_typed and ids.is_as_typed else ids.fitting(line.id)
            if not fitting:
                lack = "has no row with" if line.number is None else "lacks"
                raise ValueError(f"The data {lack} the id {quote(line.id)} of {line.where}. {STALE}")
            if len(fitting) > 1 and self._has_id(line, line.number, ids):
                ties.append(line)
                fitting = [self._position(line)]
            elif len(fitting) > 1 and not is_rounded(line.id):
                fitting = [row for row in fitting if self._fits(line, row)] or fitting
            if len(fitting) > 1:
                raise self._unclear(line, ids)
            rows[line.at] = fitting[0]
        self.texts.load(rows[line.at] for line in lines if line.text)
        for line in lines:
            is_exact = ids.fitting(line.id) == ids.spelled(line.id) == [rows[line.at]]
            may_be_another = ids.is_as_typed and not as_typed and line.id[-1].isdecimal()
            is_sure = bool(line.text) if are_positions else is_exact and not may_be_another
            is_sure |= as_typed and ids.is_as_typed
            is_guess = self.may_have_moved and ids is not self._ids  # the audit may have used another column
            self._confirm(line, rows[line.at], is_sure and not is_guess)
        if ties:
            self._check_ties(ties, ids, all(line.number == rows[line.at] for line in lines))
        return rows

    def _has_id(self, line: Line, row: int | None, ids: Originals) -> bool:
        return row is not None and 0 <= row < len(ids.names) and can_be(line.id, ids.names[row])

    def _check_ties(self, ties: list[Line], ids: Originals, others_stayed: bool) -> None:
        """Positions decide between the rows that an id fits only if nothing suggests that rows have moved."""

        def fits(line: Line, row: int) -> bool:
            return self._has_id(line, row, ids) and self._fits(line, row)

        if rounded := [line for line in ties if is_rounded(line.id)]:
            is_shifted = any(all(fits(ln, (ln.number or 0) + by) for ln in rounded) for by in _SHIFTS)
            if is_shifted or self._chance(rounded, fits) > _CHANCE_BESIDE_IDS:
                raise self._unclear(rounded[0], ids)
        if self.may_have_moved or not others_stayed:
            for line in ties:
                if sum(fits(line, row) for row in ids.fitting(line.id)) > 1:
                    raise self._unclear(line, ids)

    def _unclear(self, line: Line, ids: Originals) -> ValueError:
        found = ids.fitting(line.id)
        return ValueError(
            f"The id {quote(line.id)} of {line.where} fits {len(found):,} rows of the data, such as "
            f"{quote(ids.names[found[0]])} and {quote(ids.names[found[1]])}, since spreadsheets rewrite "
            "numbers. Audit again; or, if no row has moved, name the rows under 'row' alone."
        )

    def _chance(self, lines: list[Line], fits: Callable[[Line, int], bool]) -> float:
        """The chance that every line would fit its position, had the rows been shuffled."""
        tried = np.unique(np.linspace(0, self.data.count - 1, _ROWS_TRIED).astype(int)).tolist()
        distinct = list({line.number: line for line in lines}.values())[:_LINES_TRIED]
        self.texts.load(tried if any(line.text for line in distinct) else [])
        return prod(
            sum(fits(line, row) for row in {*tried, line.number or 0}) / len(tried) for line in distinct
        )

    def _by_positions(self, lines: list[Line]) -> dict[int, int]:
        rows = {}
        if not self.may_have_moved:
            self.texts.load(self._position(line) for line in lines if line.text and line.number is not None)
        for line in lines:
            if line.number is None or self.may_have_moved:
                rows[line.at] = self._by_text(line)
                continue
            rows[line.at] = row = self._position(line)
            is_sure = not self.fits_labels(line.at, row) and self.texts.rows_with(line.text) == [row]
            self._confirm(line, row, is_sure)
        return rows

    def _by_text(self, line: Line) -> int:
        cause, other_way = "Nothing", "in a column 'row' (the position, counted from 0)"
        if self.may_have_moved:
            cause, other_way = "The rows may have moved, and nothing", "audit again"
        remedy = Message("Name the rows in the column that ", Option("id"), f" names, or {other_way}.")
        if not line.text:
            raise ValueError(
                Message(f"{cause} says which rows of the data these are; see {line.where}. ", remedy)
            )
        if len(rows := self.texts.rows_with(line.text)) != 1:
            raise ValueError(
                Message(
                    f"The text {quote(line.text)} of {line.where} stands in {len(rows)} rows of the data. ",
                    remedy,
                )
            )
        return rows[0]

    def _position(self, line: Line) -> int:
        if line.number is None or line.number >= self.data.count:
            raise ValueError(
                f"At {line.where} stands row {line.number}, but the data's rows are 0 to "
                f"{self.data.count - 1}. {STALE}"
            )
        return line.number

    def _fits(self, line: Line, row: int) -> bool:
        return (
            0 <= row < self.data.count and self.fits_labels(line.at, row) and self.texts.has(row, line.text)
        )

    def _confirm(self, line: Line, row: int, is_sure: bool) -> None:
        """A row that is sure to be the line's may have other labels by now."""
        if not self.texts.has(row, line.text):
            raise ValueError(
                f"Row {row} of the data lacks the text {quote(line.text)} of {line.where}. {STALE}"
            )
        if not (is_sure or self.fits_labels(line.at, row)):
            raise ValueError(f"Row {row} of the data no longer has the tags of {line.where}. {STALE}")
