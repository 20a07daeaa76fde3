"""What the sheets share: how they describe a row of the data, and how their own cells are read."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels import Labels
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.values import cell_text
from noisyml.readers.content import RowContent
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.table import Table

Positions = NDArray[np.intp]


class Texts(Protocol):
    """Each row's text by its position: a list, or texts that are kept on disk."""

    def __getitem__(self, row: int, /) -> str: ...


BETWEEN_TAGS = "; "
LONGEST_TEXT = 30_000  # a spreadsheet's cell holds 32,767 characters
STALE = "This file is for other data, or the data has changed. Audit again, or pass the audit's own options."
_ROW_NUMBER = re.compile(r"(\d{1,3}(?:[.,' \xa0\u202f]\d{3}){1,3}|\d{1,12})(?:[.,]00?)?")


@dataclass(frozen=True)
class DataRows:
    """What is known of the data's rows. ``open_content`` gives None for data that came from no file."""

    labels: Labels
    texts: Texts | None = None
    open_content: Callable[[], RowContent | None] = field(default=lambda: None)

    @cached_property
    def content(self) -> RowContent | None:
        """Opened when first needed, since that reads the file again."""
        return self.open_content()

    @property
    def count(self) -> int:
        return self.labels.shape[0]


def describe_rows(labels: Labels, texts: Texts | None, rows: Positions) -> pd.DataFrame:
    """The columns row, id and, where the data has texts, text."""
    columns: dict[str, object] = {"row": rows, "id": labels.row_ids.take(rows)}
    if texts is not None:
        columns["text"] = pd.Series([texts[row][:LONGEST_TEXT] for row in rows.tolist()], dtype=object)
    return pd.DataFrame(columns)


@dataclass(frozen=True)
class Fix:
    """One cell of the labels, and its new value."""

    row: int
    column: int
    value: int


def tags_on(labels: Labels, row: int) -> list[str]:
    """The names of the tags that one row has."""
    return [str(labels.tags[column]) for column in np.flatnonzero(labels.values[row])]


def column_texts(table: Table, name: str | None) -> list[str]:
    """Each cell without outer spaces; all empty where there is no such column."""
    return (
        [""] * len(table.frame)
        if name is None
        else [cell_text(c).strip() for c in table.frame[name].tolist()]
    )


def read_marks(table: Table, name: str, words: Mapping[str, float], remedy: str) -> NDArray[np.float64]:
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
