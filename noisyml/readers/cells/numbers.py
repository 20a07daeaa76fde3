"""Read columns of numbers as people write them: with gaps, decimal commas, thousands marks or a unit."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from noisyml._base.messages import Message, Option, refusal
from noisyml.labels.matrix import UNKNOWN_WORDS, is_missing
from noisyml.labels.names import quote
from noisyml.readers.cells.values import is_error

_GAPS = frozenset((*UNKNOWN_WORDS, "-", "--", "none", "nat"))
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_TRUTH_VALUES = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "1"), 1.0) | dict.fromkeys(
    ("false", "falsch", "faux", "falso", "0"), 0.0
)
_CURRENCY = r"[€£¥₹₩₽]|[A-Z]{0,2}\$|EUR|USD|GBP|CHF|JPY|CNY|INR|AUD|CAD"
# Any short word after a space is a unit. Without the space only these are, since "4G" and "12a" are names.
_UNIT = re.compile(
    rf"(?:^|(?<=^-))(?:{_CURRENCY}) ?| ?(?:{_CURRENCY}|%|°[CF]?|[元円])$|"
    r"(?<=\d) [^\W\d]{1,3}$|(?<=\d)(?:[mk]?g|[mck]?m|ml|ms|min|lbs?|oz|ft|[kKMGT]B)$"
)
_DEBIT = re.compile(rf"\(((?:{_CURRENCY})[\d,.]+|[\d,]+\.\d+)\)")  # as accountants write a negative amount
_QUANTITY = re.compile(r"[^\w]{0,3}\d+(?:(?:[.,]\d{2,3})*[.,]\d+ ?\D{0,4}| [^\W\d]{1,3})")
_QUANTITIES = 20  # a column with fewer different ones may well be meant as categories
MOSTLY_NUMBERS = 0.7  # from this share of numbers, the other cells of a column are taken for mistakes
ODD_CELL_REMEDY = Message(
    "Correct the cell or leave it empty; or name the column in ",
    Message(Option("categories"), " or ", Option("ignore"), "."),
)


def is_gap(cell: object) -> bool:
    """Whether a feature's cell is empty, or holds a word for that."""
    return is_missing(cell) or cell is pd.NaT or (isinstance(cell, str) and cell.strip().casefold() in _GAPS)


def has_percent_signs(column: pd.Series) -> bool:
    """Whether a column of numbers writes them as ``45%``."""
    first = next((cell for cell in column if not is_gap(cell) and str(cell) != "0"), None)
    return isinstance(first, str) and first.rstrip().endswith(("%", "％"))


def find_quantity(cells: Sequence[object]) -> str | None:
    """An example, if these distinct cells are mostly numbers in mixed units or in a form that is not read."""
    found = [cell for cell in cells if isinstance(cell, str) and _QUANTITY.fullmatch(cell.strip())]
    return found[0] if len(found) >= max(_QUANTITIES, MOSTLY_NUMBERS * len(cells)) else None


def parse_number(text: str, decimal: str) -> float | None:
    """The number written with this decimal mark, or None."""
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(re.sub(r"[, '’]" if decimal == "." else r"[. '’]", "", text).replace(",", "."))


def find_decimal(cells: Iterable[object]) -> str | None:
    """The decimal mark that the cells prove; None if they prove neither, or both."""
    proven: set[str] = set()
    for text in {cell.strip() for cell in cells if isinstance(cell, str)}:
        fitting = [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(text)]
        proven.update(fitting if len(fitting) == 1 else ())
    return proven.pop() if len(proven) == 1 else None


def read_numbers(
    column: pd.Series, where: Callable[[int], str], decimal: str | None = None, *, required: bool = False
) -> NDArray[np.floating] | None:
    """A column as numbers with NaN for gaps. If it holds something else: None, or an error if ``required``.

    ``45%`` is 0.45 and ``True`` is 1, as they are in formats that type their cells. ``decimal`` settles
    numbers such as ``1,234`` where no other cell does. ``where`` describes the row at a position.
    """
    numbers = _read_plain(column, decimal)
    if numbers is None:
        numbers = _read_written(column, where, decimal, required)
    if numbers is not None and np.isinf(numbers).any():
        row = int(np.isinf(numbers).argmax())
        raise ValueError(
            f"Column {quote(column.name)} holds {quote(column.iloc[row])} at {where(row)}, which is not a "
            "finite number. Correct it, or leave the cell empty."
        )
    return numbers


def _read_plain(column: pd.Series, decimal: str | None) -> NDArray[np.floating] | None:
    """The quick way, for columns that are numbers already or are written as programs write them."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(
            dtype=np.float32 if column.dtype == np.float32 else np.float64, na_value=np.nan
        )
    if isinstance(column.dtype, pd.StringDtype) and decimal == ".":
        with suppress(pa.ArrowException, UnicodeError):
            texts = pc.utf8_trim_whitespace(pa.array(column))
            return np.asarray(pc.cast(pc.if_else(pc.equal(texts, ""), None, texts), pa.float64()))
    return None


def _clean(cell: object) -> str | float:
    """A number or gap as a float; other cells as text in its plainest spelling."""
    if is_missing(cell):
        return np.nan
    if isinstance(cell, Real | Decimal | np.bool_):
        return float(Decimal(cell)) if isinstance(cell, int) else float(cell)
    text = unicodedata.normalize("NFKC", str(cell)).replace("−", "-").strip()
    if text.casefold().lstrip("+-") in ("inf", "infinity"):
        return np.inf
    if debit := _DEBIT.fullmatch(text):
        return f"-{debit[1]}"
    return np.nan if text.casefold() in _GAPS else text


def _without_unit(cells: list[str | float]) -> list[str | float]:
    """Drop a currency sign or unit that every cell has. A 0 needs none."""
    units = set()
    for cell in cells:
        if isinstance(cell, str) and cell != "0" and not is_error(cell):
            units.add(match[0].strip() if (match := _UNIT.search(cell)) else "")
            if len(units) > 1 or "" in units:
                return cells
    return [_UNIT.sub("", cell) if isinstance(cell, str) else cell for cell in cells]


def _read_written(
    column: pd.Series, where: Callable[[int], str], decimal: str | None, required: bool
) -> NDArray[np.floating] | None:
    codes, distinct = pd.factorize(column.to_numpy(dtype=object), use_na_sentinel=False)
    cells = [_clean(cell) for cell in distinct]
    if all(cell.casefold() in _TRUTH_VALUES for cell in cells if isinstance(cell, str)):
        return np.array([_TRUTH_VALUES[c.casefold()] if isinstance(c, str) else c for c in cells])[codes]
    is_broken = np.array([is_error(cell) for cell in cells])
    scale = np.array([100 if isinstance(cell, str) and cell.endswith("%") else 1 for cell in cells])
    cells = _without_unit(cells)
    readings, failed = {}, {}
    for mark in _NUMBER:
        parsed = [parse_number(cell, mark) if isinstance(cell, str) else cell for cell in cells]
        readings[mark] = (np.array(parsed, dtype=np.float64) / scale)[codes]
        failed[mark] = np.array([number is None for number in parsed], dtype=bool)[codes]
    best = min(_NUMBER, key=lambda mark: (failed[mark].sum(), mark != decimal))

    def found(rows: NDArray[np.bool_]) -> str:
        row = int(rows.argmax())
        return f"Column {quote(column.name)} holds {quote(column.iloc[row])} at {where(row)}"

    if failed[best].any():
        n_numbers = (~(np.isnan(readings["."]) & np.isnan(readings[","]))).sum()
        n_words = (failed["."] & failed[","] & ~is_broken[codes]).sum()
        if not required and n_numbers < max(MOSTLY_NUMBERS * (n_numbers + n_words), 1):
            return None
        raise refusal(f"{found(failed[best])}, among numbers. ", ODD_CELL_REMEDY)
    differ = (readings["."] != readings[","]) & ~np.isnan(readings[best])
    if decimal is None and not (failed["."].any() or failed[","].any()) and differ.any():
        raise refusal(
            f"{found(differ)}, where the mark could set off decimals or thousands. Set ",
            Option("decimal"),
            " to '.' or ','.",
        )
    return readings[best]
