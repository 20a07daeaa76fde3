"""New label cells, written the way that the file writes its other ones."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from noisyml.labels import Labels, Tag
from noisyml.labels.matrix import cell_value, is_missing
from noisyml.labels.names import name_key
from noisyml.labels.text import SEPARATORS, bracketed_list, split_cell
from noisyml.readers.dataset import cell_text
from noisyml.readers.label_columns import SEPARATOR_NAMES
from noisyml.readers.table import Table
from noisyml.review.fixes import Fix

Edits = dict[int, dict[str, Any]]
"""For each row's position, the new cell of each column that changes."""


def matrix_edits(table: Table, labels: Labels, columns: Sequence[str], fixes: Sequence[Fix]) -> Edits:
    """For one column per tag. 1 and 0 are spelled as in that column, or else as in the others."""
    words: list[dict[int, Any]] = []
    for at, name in enumerate(columns):
        holds = [np.flatnonzero(labels.known[:, at] & (labels.values[:, at] == value)) for value in (0, 1)]
        cells = [table.frame[name].iloc[rows[:1000]].tolist() for rows in holds]
        words.append({value: Counter(own).most_common(1)[0][0] for value, own in enumerate(cells) if own})
    edits: Edits = {}
    for fix in fixes:
        spellings = (own[fix.value] for own in (words[fix.column], *words) if fix.value in own)
        edits.setdefault(fix.row, {})[columns[fix.column]] = next(spellings, fix.value)
    return edits


def list_edits(table: Table, labels: Labels, name: str, fixes: Sequence[Fix], separator: str | None) -> Edits:
    """For one column of lists, as text or as the format's own lists."""
    cells = [cell.tolist() if isinstance(cell, np.ndarray) else cell for cell in table.frame[name].tolist()]
    style, edits = _ListStyle(cells, labels, separator), {}
    for row, own in groupby(fixes, key=lambda fix: fix.row):
        edits[row] = {name: style.edit(cells[row], {labels.tags[fix.column]: fix.value for fix in own})}
    return edits


def changed_names(items: Iterable[Any], changes: Mapping[Tag, int], key: Any = name_key) -> list[Any]:
    """The items that stay, as they are, and then the new tags."""
    dropped = set(map(name_key, changes))
    return [item for item in items if key(item) not in dropped] + [tag for tag in changes if changes[tag]]


class _ListStyle:
    """How a column writes its lists: learned from its longest cell, and its commonest separator."""

    def __init__(self, cells: list[Any], labels: Labels, separator: str | None) -> None:
        fullest = int(labels.values.sum(axis=1).argmax())
        self.example = cells[fullest]
        plain = [cell for cell in cells if isinstance(cell, str) and bracketed_list(cell) is None]
        stated = SEPARATOR_NAMES.get(separator or "", separator)
        self.separator = stated or next((m for m in SEPARATORS if any(m in cell for cell in plain)), ";")
        joined = [cell for cell in plain if self.separator in cell]
        self.gap = " " * (2 * sum(self.separator + " " in cell for cell in joined) > len(joined))
        items = split_cell(self.example, self.separator) if isinstance(self.example, str) else self.example
        # Each cell may be a whole row of 0 and 1, and not a list of tags.
        self.is_vector = (
            not labels.named
            and isinstance(items, list)
            and [cell_value(item) for item in items] == labels.values[fullest].tolist()
        )

    def edit(self, cell: Any, changes: Mapping[Tag, int]) -> Any:
        if isinstance(self.example, dict):
            kind = type(next(iter(self.example.values())))
            return (cell or {}) | {tag: bool(on) if kind is bool else on for tag, on in changes.items()}
        if isinstance(cell, list) or (is_missing(cell) and isinstance(self.example, list)):
            return self._items(cell if isinstance(cell, list) else [], changes)
        text = cell_text(cell)
        pattern = text if text.strip() else cell_text(self.example)
        if bracketed_list(pattern) is not None:
            return self._bracketed(self._items(split_cell(text, None), changes), pattern.strip())
        parts = [part.strip() for part in text.split(self.separator) if part.strip()]
        return (self.separator + self.gap).join(map(str, self._items(parts, changes)))

    def _items(self, items: list[Any], changes: Mapping[Tag, int]) -> list[Any]:
        if self.is_vector:
            return [type(item)(changes[at]) if at in changes else item for at, item in enumerate(items)]
        return changed_names(items, changes, lambda item: name_key(cell_text(item).strip("'\"")))

    def _bracketed(self, items: list[Any], pattern: str) -> str:
        pattern = pattern if bracketed_list(pattern) else cell_text(self.example).strip()
        brackets = {"{": "{}", "(": "()"}.get(pattern[:1], "[]")
        mark = re.search("['\"]", pattern)
        names = [str(item) for item in items]
        if mark is not None:
            names = [repr(name) if mark[0] == "'" else json.dumps(name, ensure_ascii=False) for name in names]
        example = cell_text(self.example)
        comma = "," if "," in example and ", " not in example else ", "
        return brackets[0] + comma.join(names) + brackets[1]
