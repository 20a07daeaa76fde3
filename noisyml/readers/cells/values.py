"""Single cells: their text, whether two hold the same value, and the errors that spreadsheets leave."""

import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels.matrix import is_missing
from noisyml.labels.names import name_key, plain, whole_number

Value: TypeAlias = str | int | float | bool
Values: TypeAlias = Value | Iterable[Value]
"""What an option says that a cell may hold: one value, or a list of them."""

SAMPLE_CELLS = 200  # this many cells show what a column may hold
_ERRORS_IN_TEXT = 1e-4  # the share of a text column's cells up to which errors stay as they are
# Excel's errors in the languages in which a CSV export spells them, and those of LibreOffice and Google.
_ERROR = re.compile(
    r"#¡?(?:REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|BUSY|CONNECT|UNKNOWN|ERROR|PYTHON|"
    r"BEZUG|WERT|ZAHL|ÜBERLAUF|"
    r"VALEUR|NOMBRE|NUL|VALOR|NULO|RIF|VALORE|VERW|WAARDE|GETAL|DEEL/0|ССЫЛКА|ЗНАЧ|ДЕЛ/0|ЧИСЛО)!"
    r"|#¿?(?:NAME|NOM|NOMBRE|NOME|NAAM|ИМЯ) ?\?|#(?:N/A|NV|N/D|N/B|Н/Д|GETTING_DATA)|Err:5\d\d|#{5,}"
)


def cell_text(cell: object) -> str:
    """A cell as text: "" if it is empty, and the items of a list joined by spaces."""
    if type(cell) is str:
        return cell
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(cell_text, cell))
    if isinstance(cell, bytes):  # such as a UUID; the readers have decoded all that is text
        return cell.hex()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if is_missing(cell) or cell is pd.NaT else str(cell)


def is_error(cell: object) -> bool:
    """Whether a cell holds a spreadsheet's error, such as ``#REF!``."""
    return isinstance(cell, str) and _ERROR.fullmatch(cell.strip()) is not None


def error_rows(cells: Sequence[object], is_text: bool) -> list[int]:
    """Where a spreadsheet's error has replaced what a cell held. In free text, a rare one may be meant."""
    rows = [row for row, cell in enumerate(cells) if is_error(cell)]
    return rows if len(rows) > is_text * _ERRORS_IN_TEXT * len(cells) else []


def value_key(cell: object) -> str:
    """What cells of equal value share, whichever format typed them: -1, -1.0 and "−1" have one key."""
    key = name_key(cell_text(plain(cell))).replace("−", "-")
    key = re.sub(r"^(-?\d+),0{1,2}$|^(-?\d+\.\d*[1-9])0+$", lambda match: match[1] or match[2], key)
    return whole_number(key) or key


def value_keys(values: Values | None) -> frozenset[str]:
    """The key of each of an option's values."""
    if values is None:
        return frozenset()
    return frozenset(map(value_key, [values] if isinstance(values, str | Real) else values))  # type: ignore[arg-type]


def distinct_cells(column: pd.Series | NDArray[np.object_]) -> tuple[NDArray[np.intp], list[object]]:
    """Each row's position among the column's distinct cells, and those cells. A gap is None."""
    try:
        codes, distinct = pd.factorize(column)
        cells = distinct.tolist()
    except TypeError:  # a cell holds a list
        printed = [
            None if is_missing(c) else repr(c.tolist() if isinstance(c, np.ndarray) else c) for c in column
        ]
        codes = pd.factorize(np.array(printed, dtype=object))[0]
        found, firsts = np.unique(codes, return_index=True)
        cells = column.take(firsts[found >= 0]).tolist()
    if (codes < 0).any():
        return np.where(codes < 0, len(cells), codes), [*cells, None]
    return codes, cells


def keyed_cells(column: pd.Series) -> tuple[NDArray[np.intp], list[str]]:
    """As :func:`distinct_cells`, for the cells' :func:`value_key`."""
    codes, cells = distinct_cells(column)
    merged, keys = pd.factorize(np.array([value_key(cell) for cell in cells], dtype=object))
    return merged[codes], list(keys)
