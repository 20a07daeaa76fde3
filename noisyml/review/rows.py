"""What the review files share: how they name a row of the data, and how that row is found again.

An ``id`` that the data has names the row. Otherwise ``row`` does, the position counted from 0; ``id`` and
``text`` then confirm it, but only loosely, since spreadsheets change both.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels import Labels
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, quote
from noisyml.readers.dataset import cell_text
from noisyml.readers.files import option
from noisyml.readers.spreadsheet import column_named, letters
from noisyml.readers.table import Table

Positions = NDArray[np.intp]


class Texts(Protocol):
    """Each row's text by its position: a list, or texts that are kept on disk."""

    def __getitem__(self, row: int, /) -> str: ...


LONGEST_TEXT = 30_000  # a spreadsheet's cell holds 32,767 characters
STALE = "This file is for other data, or the data has changed. Audit again, or pass the audit's own options."
_ROW_NUMBER = re.compile(r"(\d{1,3}(?:[.,' \xa0\u202f]\d{3}){1,3}|\d{1,12})(?:[.,]00?)?")


@dataclass(frozen=True)
class DataRows:
    """The data's rows. ``cells`` gives some of a row's cells, among them the kinds that it ``shows``."""

    count: int
    ids: pd.Index | None
    cells: Callable[[int], Sequence[str]]
    shows: tuple[str, ...]  # "id", "text", both or neither

    @classmethod
    def of(cls, labels: Labels, texts: Texts | None) -> "DataRows":
        parts = {name: part for name, part in (("id", labels.index), ("text", texts)) if part is not None}
        return cls(
            labels.shape[0], labels.index, lambda row: [str(p[row]) for p in parts.values()], tuple(parts)
        )

    @property
    def has_ids_like_positions(self) -> bool:
        return self.ids is not None and not set(map(str, self.ids)).isdisjoint(map(str, range(self.count)))


def describe_rows(labels: Labels, texts: Texts | None, rows: Positions) -> pd.DataFrame:
    """The columns row, id and, where the data has texts, text."""
    columns: dict[str, Any] = {"row": rows, "id": labels.row_ids.take(rows)}
    if texts is not None:
        columns["text"] = pd.Series([texts[row][:LONGEST_TEXT] for row in rows.tolist()], dtype=object)
    return pd.DataFrame(columns)


def tags_on(labels: Labels, row: int) -> list[str]:
    """The names of the tags that one row has."""
    return [str(labels.tags[column]) for column in np.flatnonzero(labels.values[row])]


def column_texts(table: Table, name: str | None) -> list[str]:
    """Each cell without outer spaces; all empty where there is no such column."""
    return [""] * len(table.frame) if name is None else [cell_text(c).strip() for c in table.frame[name]]


def read_answers(table: Table, name: str, words: Mapping[str, float], remedy: str) -> NDArray[np.float64]:
    """A column of yes and no as 1 and 0, with NaN where it is empty. ``words`` are further spellings."""
    cells = table.frame[name].tolist()
    values = np.array([words.get(name_key(cell), cell_value(cell)) for cell in cells], dtype=np.float64)
    if (wrong := ~((values == 0) | (values == 1) | np.isnan(values))).any():
        at = int(wrong.argmax())
        raise ValueError(f"Column {quote(name)} holds {quote(cells[at])} at {table.where(at)}. {remedy}")
    return values


def row_numbers(table: Table) -> Positions | None:
    """The column ``row``, if there is one."""
    if (name := column_named(table, "row")) is None:
        return None
    numbers = []
    for at, cell in enumerate(column_texts(table, name)):
        if (match := _ROW_NUMBER.fullmatch(cell)) is None:
            raise ValueError(
                f"Column {quote(name)} holds {quote(cell)} at {table.where(at)}. It must be the row's "
                "position in the data, counted from 0. Restore it, or delete the line."
            )
        numbers.append(int(re.sub(r"\D", "", match[1])))
    return np.array(numbers, dtype=np.intp)


def locate(table: Table, data: DataRows, text_names: Sequence[str] = ()) -> tuple[Positions, bool]:
    """The data row of each line of a review file, and whether ids or texts confirm them."""
    numbers = row_numbers(table)
    ids = column_texts(table, column_named(table, None if data.ids is None else data.ids.name, "id"))
    texts = column_texts(table, column_named(table, "text", *text_names))
    # An audit without an id column writes the position as the id, so such ids confirm nothing.
    repeats_position = numbers is not None and ids == list(map(str, numbers))
    if "id" not in data.shows or (repeats_position and not data.has_ids_like_positions):
        ids = column_texts(table, None)
    if "text" not in data.shows:
        texts = column_texts(table, None)
    if data.ids is not None and any(ids):
        found = pd.Index(list(map(str, data.ids)), dtype=object).get_indexer(pd.Index(ids, dtype=object))
        if numbers is None and (found < 0).any():
            at = int(found.argmin())
            raise ValueError(
                f"The data has no row with the id {quote(ids[at])} of {table.where(at)}. {STALE}"
            )
        numbers = found if numbers is None else np.where(found >= 0, found, numbers)
    if numbers is None:
        return _by_text(table, data, texts), True
    _confirm(table, data, numbers, ids, texts)
    return numbers, any(texts) or (any(ids) and not repeats_position)


def _confirm(table: Table, data: DataRows, rows: Positions, ids: list[str], texts: list[str]) -> None:
    for at, (row, id, text) in enumerate(zip(rows, ids, texts, strict=True)):
        if row >= data.count:
            raise ValueError(
                f"At {table.where(at)} stands row {row}, but the data's rows are 0 to {data.count - 1}. "
                f"{STALE}"
            )
        cells = data.cells(row) if text or (id and data.ids is None) else ()
        own_ids = cells if data.ids is None else [str(data.ids[row])]
        if text and not _holds_text(cells, text):
            raise ValueError(
                f"Row {row} of the data lacks the text {quote(text)} of {table.where(at)}. {STALE}"
            )
        if id and not text and not any(id == own or _same_id(id, own) for own in own_ids):
            raise ValueError(f"Row {row} of the data lacks the id {quote(id)} of {table.where(at)}. {STALE}")


def _by_text(table: Table, data: DataRows, texts: list[str]) -> Positions:
    if not any(texts):
        raise ValueError(
            "Nothing says which rows of the data these are. Add a column 'row' (the position, counted from "
            f"0), or the column that {option('id')} names."
        )
    rows: dict[str, list[int]] = {name_key(text): [] for text in texts}
    for row in range(data.count):
        for key in set(map(name_key, data.cells(row))) & rows.keys():
            rows[key].append(row)
    for at, text in enumerate(texts):
        if len(rows[name_key(text)]) != 1:
            raise ValueError(
                f"The text {quote(text)} of {table.where(at)} stands in {len(rows[name_key(text)])} rows of "
                f"the data. Name the rows in a column 'row' (counted from 0), or the one that {option('id')} "
                "names."
            )
    return np.array([rows[name_key(text)][0] for text in texts], dtype=np.intp)


def _holds_text(cells: Sequence[str], text: str) -> bool:
    """Whether the text's first line is in the row, apart from what saving it again can change."""
    line, content = text.splitlines()[0][:200], " ".join(cells)
    if re.fullmatch(r"[-+\d\s.,:/%E]*|#[A-Z/0]+[!?]", line):  # reformatted as a number, a date or an error
        return True
    if "?" in line and line.encode("cp1252", "ignore").decode("cp1252") == line:  # other letters became "?"
        line, content = (part.encode("ascii", "ignore").decode() for part in (line, content))
    return letters(line) in letters(content)


def _same_id(written: str, cell: str) -> bool:
    """A spreadsheet drops leading zeros, and rounds long numbers."""
    try:
        is_rounded = "e" in written.lower() or len(written) > 15
        return math.isclose(float(written.replace(",", ".")), float(cell), rel_tol=1e-5 * is_rounded)
    except ValueError:
        return name_key(written) == name_key(cell)
