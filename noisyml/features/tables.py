"""Whatever is passed as a table becomes a DataFrame with named, plainly typed columns, or a sparse matrix."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from noisyml.labels.convert import unwrap
from noisyml.labels.core import describe_row
from noisyml.labels.names import find_names, name_key, name_some, quote, repeated
from noisyml.readers.cells.kinds import Columns, read_typed
from noisyml.readers.cells.numbers import is_gap
from noisyml.readers.cells.values import cell_text, error_rows

TableLike: TypeAlias = pd.DataFrame | ArrayLike | sparse.sparray | sparse.spmatrix | Mapping[str, ArrayLike]
PlainTable: TypeAlias = pd.DataFrame | sparse.csr_matrix


def as_table(given: TableLike) -> tuple[PlainTable, bool]:
    """A DataFrame or a sparse matrix, and whether its columns came with names."""
    X = unwrap(given)
    if type(X) is dict or (isinstance(X, list) and X and isinstance(X[0], dict)):
        X = pd.DataFrame(X)
    if isinstance(X, pd.Series):
        X = X.to_frame()
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X has the shape {X.shape}. Give at least one row and one column.")
        if not any(isinstance(name, str) for name in X.columns):
            return X.set_axis([f"x{at}" for at in range(X.shape[1])], axis=1), False
        if twice := repeated(map(str, X.columns)):
            raise ValueError(f"More than one column of X is named {name_some(twice)}. Rename them.")
        return with_text_names(X), True
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        X = np.ma.filled(X.astype(np.float64 if X.dtype.kind in "biuf" else object), np.nan)
    if not sparse.issparse(X):
        X = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
        if X.ndim == 1 and any(isinstance(cell, str) for cell in X):
            X = X.reshape(-1, 1)
    X = check_array(
        X, accept_sparse="csr", dtype=None, ensure_all_finite="allow-nan" if sparse.issparse(X) else False
    )
    return (sparse.csr_matrix(X), False) if sparse.issparse(X) else as_table(pd.DataFrame(X))


def with_text_names(X: pd.DataFrame) -> pd.DataFrame:
    return X if all(type(name) is str for name in X.columns.tolist()) else X.rename(columns=str)


def select_named(X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The columns that were used in ``fit``, under the names that they had then."""
    if X.columns.tolist() == names:
        return X
    found = find_names(names, list(X.columns))
    if lacking := [name for name, at in zip(names, found, strict=True) if at is None]:
        raise ValueError(
            f"X lacks the column {name_some(lacking)} that was used in fit. It has "
            f"{name_some(X.columns, 15)}."
        )
    return X.iloc[:, found].set_axis(names, axis=1)


def with_types(
    X: PlainTable, names: Collection[str], decimal: str | None, lengths: Mapping[str, int] | None = None
) -> tuple[PlainTable, dict[str, int]]:
    """Type the dates, numbers and lists of numbers in these columns as a file's are; words stay as they are.

    Beside the table comes the length of the lists in each column that was expanded, which must agree with
    any ``lengths``.
    """
    typed, found = {}, {}
    for name in names:
        if X[name].dtype.kind in "biuf" and name not in (lengths or ()):
            continue
        kind, columns = _typed(X[name], decimal or ".")
        if lengths and name in lengths and kind != "vectors" and all(map(is_gap, X[name])):
            kind = "vectors"
            columns = {f"{name}[{at}]": np.full(len(X), np.nan) for at in range(lengths[name])}
        if kind == "vectors":
            found[name] = len(columns)
        if lengths is not None and found.get(name) != lengths.get(name):
            held = f"lists of {lengths[name]} numbers" if name in lengths else "no lists"
            raise ValueError(f"Column {quote(name)} must hold {held}, as it did in fit.")
        if columns:
            typed[name] = pd.DataFrame(columns).reset_index(drop=True)
    if typed:
        parts = [typed[name] if name in typed else X[name].reset_index(drop=True) for name in X]
        X = pd.concat(parts, axis=1).set_axis(X.index)
    return X, found


def without_errors(X: PlainTable, texts: Sequence[str], known: Mapping[str, Sequence[str]]) -> PlainTable:
    """A spreadsheet's errors as gaps, as in a file; but not those that are ``known`` values of a category."""
    for name in (*texts, *known):
        cells = X[name].tolist()
        errors = error_rows(cells, name in texts)
        if rows := [row for row in errors if name_key(cells[row]) not in known.get(name, ())]:
            X = X.copy(deep=False)
            X[name] = X[name].mask(np.isin(np.arange(len(X)), rows))
    return X


def _typed(column: pd.Series, decimal: str) -> tuple[str, Columns]:
    """``read_typed``, also for the types that only a DataFrame has. Lists of anything else are words."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind not in "Mm":
        return "words", {}
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.ArrowDtype | pd.CategoricalDtype):
        column = pd.Series(column.tolist(), column.index, object, column.name)
    if column.dtype == object:
        lists = [cell for cell in column.tolist() if isinstance(cell, list | tuple | dict | np.ndarray)]
        column = column.map(cell_text) if lists and not any(map(_may_be_vector, lists)) else column
    return read_typed(column, lambda row: describe_row(row, column.index), decimal)


def _may_be_vector(cell: list | tuple | dict | np.ndarray) -> bool:
    return (
        not isinstance(cell, dict) and len(cell) > 0 and isinstance(cell[0], Real | list | tuple | np.ndarray)
    )
