"""Compare the text on a sheet's line with the data's rows. It may be from any column, or from several."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from noisyml.labels.names import name_key
from noisyml.readers.content import plain_spaces
from noisyml.readers.spreadsheet import letters
from noisyml.review.matching.rewriting import can_be, is_damaged, without_other_letters
from noisyml.review.sheets.rows import LONGEST_TEXT, DataRows

_ROWS_AT_ONCE = 100_000  # how many rows' cells a search holds at a time


class RowTexts:
    """``wanted`` are the sheet's texts. Those that we wrote ``are_whole``; people also shorten them."""

    def __init__(self, data: DataRows, wanted: Sequence[str], *, are_whole: bool) -> None:
        self._data, self._wanted, self._are_whole = data, wanted, are_whole
        self._cells: dict[int, list[str]] = {}

    def load(self, rows: Iterable[int]) -> None:
        """Fetch these rows in one pass over the data."""
        if lacking := [row for row in rows if row not in self._cells]:
            self._cells |= self._fetch(lacking)

    def has(self, row: int, text: str) -> bool:
        """Whether the text is the row's. It is taken to be if either side has none to compare."""
        if not text or (self._data.content is None and self._data.texts is None):
            return True
        self.load([row])
        cells = self._cells[row]
        if any(can_be(text, cell) for cell in cells):
            return True
        simplify = without_other_letters if is_damaged(text) else str
        whole, parts = simplify(plain_spaces(text)), [simplify(plain_spaces(cell)) for cell in cells]
        if _is_made_of(whole, list(filter(None, parts)), is_cut=len(text) > LONGEST_TEXT // 2):
            return True
        return not self._are_whole and self.rows_with(text) in ([], [row]) and _is_part(text, cells)

    def rows_with(self, text: str) -> list[int]:
        """The rows that have the text; if several do but for letter case, those that have it exactly."""
        found = self._index.get(name_key(text), {}) if text else {}
        exact = [row for row, spellings in found.items() if plain_spaces(text) in spellings]
        return exact or ([] if self._are_whole else list(found))

    @cached_property
    def _index(self) -> dict[str, dict[int, set[str]]]:
        index: dict[str, dict[int, set[str]]] = {name_key(text): defaultdict(set) for text in self._wanted}
        for first in range(0, self._data.count, _ROWS_AT_ONCE):
            for row, cells in self._fetch(range(first, min(first + _ROWS_AT_ONCE, self._data.count))).items():
                for cell in cells:
                    if (key := name_key(cell)) in index:
                        index[key][row].add(plain_spaces(cell))
        return index

    def _fetch(self, rows: Sequence[int]) -> dict[int, list[str]]:
        content, texts = self._data.content, self._data.texts
        cells = {row: [] for row in rows} if content is None else content.cells(rows)
        return cells if texts is None else {row: [texts[row], *own] for row, own in cells.items()}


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


def _is_part(text: str, cells: list[str]) -> bool:
    return bool(letters(text)) and letters(text) in letters(" ".join(cells))
