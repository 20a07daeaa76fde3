"""The names of the sheets' columns, and how their cells are read."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.values import cell_text
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.table import Table
from noisyml.review.sheets.rows import UNKNOWN, States

ORDER, DRAWN_AS, READ_WITH = "check_order", "drawn_as", "read_with"
PLAN_COLUMNS = (ORDER, DRAWN_AS, "inclusion_probability")
ABOUT_ROWS = ("row", "id", "text", "key", *PLAN_COLUMNS)  # in a sheet of answers, these hold none
RESERVED = (*ABOUT_ROWS, "true_tags", "tag", "suggested")  # no tag's column has one of these names
FIX_COLUMNS = (
    *("row", "id", "tag", "given", "suggested", "probability"),
    *("fix", "swap_with", "accept", "text", "row_tags", "column"),
)
_ROW_NUMBER = re.compile(r"(\d{1,3}(?:[.,' \xa0\u202f]\d{3}){1,3}|\d{1,12})(?:[.,]00?)?")


def unreserved_headers(table: Table) -> list[str]:
    """The columns that can be a tag's."""
    return [name for name in table.frame.columns if name_key(name) not in RESERVED]


def has_column(table: Table, *names: object) -> bool:
    """Whether the table has any of these columns."""
    return column_named(table, *names) is not None


def column_texts(table: Table, name: str | None) -> list[str]:
    """Each cell without outer spaces; all empty where there is no such column."""
    if name is None:
        return [""] * len(table.frame)
    return [cell_text(cell).strip() for cell in table.frame[name].tolist()]


def texts_under(table: Table, *names: object) -> list[str]:
    """``column_texts`` for the first of these columns that the table has, however it spells the name."""
    return column_texts(table, column_named(table, *names))


def read_marks(table: Table, name: str | None, words: Mapping[str, int], remedy: str) -> States:
    """A column of yes and no, UNKNOWN where it is empty or missing. ``words`` are further spellings."""
    cells = [None] * len(table.frame) if name is None else table.frame[name].tolist()
    values = np.array([words.get(name_key(cell), cell_value(cell)) for cell in cells], dtype=np.float64)
    if (wrong := ~((values == 0) | (values == 1) | np.isnan(values))).any():
        at = int(wrong.argmax())
        raise ValueError(f"Column {quote(name)} holds {quote(cells[at])} at {table.where(at)}. {remedy}")
    return np.nan_to_num(values, nan=UNKNOWN).astype(np.uint8)


def row_numbers(table: Table) -> Sequence[int | None]:
    """The column ``row``; all None where there is none."""
    if (name := column_named(table, "row")) is None:
        return [None] * len(table.frame)
    numbers = []
    for at, cell in enumerate(column_texts(table, name)):
        if (match := _ROW_NUMBER.fullmatch(cell)) is None:
            raise ValueError(
                f"Column {quote(name)} holds {quote(cell)} at {table.where(at)}. It must be the row's "
                "position in the data, counted from 0. Restore it, or delete the line."
            )
        numbers.append(int(re.sub(r"\D", "", match[1])))
    return numbers
