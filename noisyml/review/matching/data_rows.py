"""The data's rows beside a sheet: whether a row has the text and the labels that a line speaks of."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from noisyml.labels import Labels
from noisyml.labels.classes import as_classes
from noisyml.labels.names import name_key, quote
from noisyml.readers.content import RowContent, plain_spaces
from noisyml.readers.dataset import Dataset
from noisyml.readers.spreadsheet import letters
from noisyml.review.data_file import with_content
from noisyml.review.sheets.keys import labels_part
from noisyml.review.sheets.line import STALE, Holds, Line, Sheet
from noisyml.review.sheets.rewriting import can_be, is_damaged, without_other_letters
from noisyml.review.sheets.rows import (
    BETWEEN_TAGS,
    LONGEST_TEXT,
    UNKNOWN,
    Texts,
    contradictions,
    states_of,
    tags_on,
)

Rows = dict[Line, int]
"""The row that each of some lines has found."""

_ROWS_AT_ONCE = 100_000  # how many rows' cells a search for texts holds at a time


class DataRows:
    """A line's text may be from ``texts``, from any column, or from several."""

    def __init__(
        self, sheet: Sheet, dataset: Dataset, texts: Texts | None = None, may_be_fixed: bool = False
    ) -> None:
        self.sheet, self.labels, self.count = sheet, dataset.labels, dataset.labels.shape[0]
        self.may_be_fixed, self._dataset, self._texts = may_be_fixed, dataset, texts
        self._cells: dict[int, list[str]] = {}

    @cached_property
    def content(self) -> RowContent | None:
        """Opened when first needed, since that may read the file again."""
        return with_content(self._dataset).content

    @cached_property
    def classes(self) -> Labels:
        """What a line that replaces a class calls given. Of votes, that class needs no majority."""
        return self.labels if self._dataset.votes is None else as_classes(self._dataset.votes).to_labels()

    def position(self, line: Line) -> int:
        """The line's position, if the data has a row there."""
        if line.position is None or line.position >= self.count:
            raise ValueError(
                f"At {line.where} stands row {line.position}, but the data's rows are 0 to {self.count - 1}. "
                f"{STALE}"
            )
        return line.position

    def fits(self, line: Line, row: int) -> bool:
        return 0 <= row < self.count and self.fits_labels(line, row) and self._has_text(row, line.text)

    def confirm(self, line: Line, row: int, *, is_sure: bool) -> None:
        """Refuse a row that does not fit. One that is sure to be the line's may have other labels by now."""
        if not self._has_text(row, line.text):
            raise ValueError(
                f"Row {row} of the data lacks the text {quote(line.text)} of {line.where}. {STALE}"
            )
        if not (is_sure or self.fits_labels(line, row)):
            raise ValueError(f"Row {row} of the data no longer has the tags of {line.where}. {STALE}")

    # Labels

    def fits_labels(self, line: Line, row: int) -> bool:
        """Whether the row has the labels that it had, or else, where that may be, those of the answer."""
        return self.is_unchanged(line, row) or (
            self.may_be_fixed and not contradictions(line.answer, self.labels.values[row]).any()
        )

    def is_unchanged(self, line: Line, row: int) -> bool:
        """Whether the row has the labels that the line records. A single tag's ``given`` is checked later."""
        if (by_key := self.has_keyed_labels(line, row)) is not None:
            return by_key
        if self.sheet.holds is Holds.CLASS_FIXES:
            now = states_of(self.classes, row)
            return all(change.given in (UNKNOWN, *now[change.tags]) for change in line.changes)
        if line.row_tags is None:
            return True
        own = tags_on(self.labels, row)
        if len(own) == 1 and can_be(line.row_tags, own[0]):
            return True
        cell = _padded(line.row_tags)
        listed = {tag for tag in map(str, self.labels.tags) if _padded(tag) in cell}
        return listed == set(own) and bool(own or not line.row_tags)

    def has_keyed_labels(self, line: Line, row: int) -> bool | None:
        """Whether the row has the labels that the line's key recorded; None if that cannot be told."""
        if line.key is None or (then := line.position if line.key.row is None else line.key.row) is None:
            return None
        return line.key.labels == labels_part(self.labels, row, then)

    # Texts

    def load(self, rows: Iterable[int]) -> None:
        """Fetch these rows' texts in one pass over the data."""
        if lacking := [row for row in rows if row not in self._cells]:
            self._cells |= self._fetch(lacking)

    def rows_with(self, text: str) -> list[int]:
        """The rows that have the text; if several do but for letter case, those that have it exactly."""
        found = self._rows_by_text.get(name_key(text), {}) if text else {}
        exact = [row for row, spellings in found.items() if plain_spaces(text) in spellings]
        return exact or ([] if self.sheet.is_ours else list(found))

    def _has_text(self, row: int, text: str) -> bool:
        """Whether the text is the row's. It is taken to be if either side has none to compare."""
        if not text or (self.content is None and self._texts is None):
            return True
        self.load([row])
        cells = self._cells[row]
        if any(can_be(text, cell) for cell in cells):
            return True
        simplify = without_other_letters if is_damaged(text) else str
        whole, parts = simplify(plain_spaces(text)), [simplify(plain_spaces(cell)) for cell in cells]
        if _is_made_of(whole, list(filter(None, parts)), is_cut=len(text) > LONGEST_TEXT // 2):
            return True
        is_part = bool(letters(text)) and letters(text) in letters(" ".join(cells))  # people shorten texts
        return is_part and not self.sheet.is_ours and self.rows_with(text) in ([], [row])

    @cached_property
    def _rows_by_text(self) -> dict[str, dict[int, set[str]]]:
        """For each of the sheet's texts, the rows that have it, and how each spells it."""
        texts = {name_key(line.text) for line in self.sheet.lines}
        index: dict[str, dict[int, set[str]]] = {text: defaultdict(set) for text in texts}
        for first in range(0, self.count, _ROWS_AT_ONCE):
            for row, cells in self._fetch(range(first, min(first + _ROWS_AT_ONCE, self.count))).items():
                for cell in cells:
                    if (key := name_key(cell)) in index:
                        index[key][row].add(plain_spaces(cell))
        return index

    def _fetch(self, rows: Sequence[int]) -> dict[int, list[str]]:
        cells = {row: [] for row in rows} if self.content is None else self.content.cells(rows)
        return cells if self._texts is None else {row: [self._texts[row], *own] for row, own in cells.items()}


def _padded(tags: str) -> str:
    return f"{BETWEEN_TAGS}{tags}{BETWEEN_TAGS}".casefold()


def _is_made_of(text: str, cells: list[str], is_cut: bool) -> bool:
    """Whether the text is some of the cells with spaces between them, or the start of that if it is cut."""
    starts, seen = [0], set()
    while starts:
        if (start := starts.pop()) > len(text):
            return True
        for cell in cells:
            end = start + len(cell)
            if is_cut and end > len(text) and cell.startswith(text[start:]):
                return True
            if text.startswith(cell, start) and text[end : end + 1] in ("", " ") and end not in seen:
                seen.add(end)
                starts.append(end + 1)
    return False
