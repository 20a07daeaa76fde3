"""Labels written as a matrix, with one column per tag."""

from numbers import Real
from typing import NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from noisyml.labels.core import Labels, all_known, check_size, describe_row
from noisyml.labels.names import Tag, as_tags, quote

_PRESENT = ("1", "1.0", "1.00", "1,0", "1,00", "true", "yes", "y", "t", "wahr", "ja", "vrai", "oui", "sí")
_ABSENT = ("0", "0.0", "0.00", "0,0", "0,00", "false", "no", "n", "f", "falsch", "nein", "faux", "non")
UNKNOWN_WORDS = ("", "?", "na", "n/a", "#n/a", "nan", "<na>", "null")
_WORDS = dict.fromkeys(_PRESENT, 1.0) | dict.fromkeys(_ABSENT, 0.0) | dict.fromkeys(UNKNOWN_WORDS, np.nan)


def is_missing(cell: object) -> bool:
    """Whether a cell is None, NaN or pandas' NA."""
    return cell is None or cell is pd.NA or (isinstance(cell, float | np.floating) and bool(np.isnan(cell)))


def cell_value(cell: object) -> float:
    """1 for present, 0 for absent, NaN for unknown; any other number means that the cell is no label."""
    if isinstance(cell, str):
        return _WORDS.get(cell.strip().casefold(), np.inf)
    if is_missing(cell):
        return np.nan
    return float(cell) if isinstance(cell, Real | np.bool_) else np.inf


def cell_values(cells: np.ndarray) -> np.ndarray:
    """:func:`cell_value` for an array of any dtype."""
    if cells.dtype.kind in "biuf":
        return cells
    flat = cells.astype(str if cells.dtype.kind == "S" else cells.dtype).astype(object).ravel()
    try:
        codes, distinct = pd.factorize(flat)
    except TypeError:  # a cell holds a list
        codes, distinct = np.arange(flat.size), flat
    return np.array([*map(cell_value, distinct), np.nan], dtype=np.float32)[codes].reshape(cells.shape)


def from_array(
    cells: np.ndarray, name: str, index: pd.Index | None = None, tags: tuple[Tag, ...] | None = None
) -> Labels:
    """Check a two-dimensional array of any dtype, masked or not."""
    check_size(cells.shape[0], cells.shape[1], name)
    tags = tuple(range(cells.shape[1])) if tags is None else tags
    numbers = cell_values(np.asarray(cells))
    if np.ma.is_masked(cells):
        numbers = np.where(np.ma.getmaskarray(cells), np.nan, numbers)
    ones = np.ascontiguousarray(numbers == 1)
    if np.count_nonzero(numbers if numbers.itemsize == 1 else numbers != 0) == np.count_nonzero(ones):
        return Labels(ones.view(np.uint8), all_known(ones.shape), tags, index)
    known = numbers == 0
    known |= ones
    wrong = ~(known | np.isnan(numbers))
    if wrong.any():
        row, column = divmod(int(wrong.argmax()), wrong.shape[1])
        _refuse(cells[row, column], describe_row(row, index), tags[column], name)
    return Labels(ones.view(np.uint8), np.ascontiguousarray(known), tags, index)


def from_frame(frame: pd.DataFrame, name: str) -> Labels:
    """Check a DataFrame with one column per tag."""
    check_size(frame.shape[0], frame.shape[1], name)
    return from_array(frame.to_numpy(), name, frame.index, as_tags(frame.columns, name))


def from_sparse(matrix: sparse.sparray | sparse.spmatrix, name: str) -> Labels:
    """Check a sparse matrix, in which a stored NaN is an unknown cell."""
    check_size(matrix.shape[0], matrix.shape[1], name)
    stored = sparse.coo_array(matrix, copy=True)
    stored.sum_duplicates()
    unknown = np.isnan(stored.data)
    wrong = ~(unknown | (stored.data == 0) | (stored.data == 1))
    if wrong.any():
        first = wrong.argmax()
        _refuse(stored.data[first], f"row {stored.row[first]}", int(stored.col[first]), name)
    values = np.zeros(stored.shape, dtype=np.uint8)
    values[stored.row, stored.col] = stored.data == 1
    known = all_known(values.shape)
    if unknown.any():
        known = known.copy()
        known[stored.row[unknown], stored.col[unknown]] = False
    return Labels(values, known, tuple(range(values.shape[1])))


def _refuse(cell: object, row: str, tag: Tag, name: str) -> NoReturn:
    column = f"tag {quote(tag)}" if isinstance(tag, str) else f"column {tag}"
    is_index = isinstance(tag, int) and isinstance(cell, int | np.integer) and cell > 1
    hint = " If the rows are lists of tag indices, use as_labels(form='lists')." if is_index else ""
    raise ValueError(
        f"{name} holds {quote(cell)} at {row}, {column}. A label must be 1 or 0 (or yes or no, true or "
        f"false), or NaN or empty where it is unknown.{hint}"
    )
