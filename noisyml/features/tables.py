"""Whatever is passed as a table becomes a DataFrame with named, plainly typed columns, or a sparse matrix."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from noisyml.labels.convert import unwrap
from noisyml.labels.core import describe_row
from noisyml.labels.names import find_names, name_some, quote, repeated
from noisyml.readers.cells.dates import read_dates
from noisyml.readers.cells.kinds import read_typed
from noisyml.readers.cells.values import cell_text

TableLike: TypeAlias = pd.DataFrame | ArrayLike | sparse.sparray | sparse.spmatrix | Mapping[str, ArrayLike]
PlainTable: TypeAlias = pd.DataFrame | sparse.csr_matrix

_MAY_BE_PRINTED_LIST = re.compile(r"\s*(?:[\w.]*[\[({]|[-+.\d][-+.\deE]*[\s,;|]+[-+.\d])")  # a first look
_SAMPLE_CELLS = 400  # about how many cells get that look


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
        return X.rename(columns=str), True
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


def select_named(X: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The columns that were used in ``fit``, under the names that they had then."""
    found = find_names(names, list(X.columns))
    if lacking := [name for name, at in zip(names, found, strict=True) if at is None]:
        raise ValueError(
            f"X lacks the column {name_some(lacking)} that was used in fit. It has "
            f"{name_some(X.columns, 15)}."
        )
    return X.iloc[:, found].set_axis(names, axis=1)


def with_times_and_vectors(
    X: PlainTable, times: Sequence[str], vectors: Mapping[str, int | None]
) -> tuple[PlainTable, list[str], dict[str, int]]:
    """Type those of the columns ``times`` that hold times, and expand those of ``vectors`` that hold lists.

    ``vectors`` gives the length that a column's lists must have, or None if it need not hold any. Beside the
    table come the columns that held times, and the lengths of the lists that were found.
    """
    names = [] if sparse.issparse(X) else list(X.columns)
    new = {}
    for name in times:
        if name in X and X[name].dtype.kind not in "biuf" and (typed := as_times(X[name])) is not None:
            new[name] = typed.to_frame(name)
    times, lengths = list(new), {}
    for name in (name for name in names if name in vectors and name not in new):
        expanded, length = as_vectors(X[name]), vectors[name]
        if length is not None and expanded is None and not any(map(cell_text, X[name])):
            expanded = pd.DataFrame(np.nan, X.index, [f"{name}[{at}]" for at in range(length)])
        if length is not None and (expanded is None or expanded.shape[1] != length):
            raise ValueError(f"Column {quote(name)} must hold lists of {length} numbers, as it did in fit.")
        if expanded is not None:
            new[name], lengths[name] = expanded, expanded.shape[1]
    if new:
        X = pd.concat([new.get(name, X[name]).reset_index(drop=True) for name in names], axis=1).set_axis(
            X.index
        )
    return X, times, lengths


def as_times(column: pd.Series) -> pd.Series | None:
    """Dates as datetime64, and durations or times of day as timedelta64; None for any other column."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.categories.dtype.kind not in "Mm":
            return None
        column = column.astype(object)
    elif isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.ArrowDtype) and pa.types.is_temporal(column.dtype.pyarrow_dtype):
        column = pa.array(column).to_pandas(date_as_object=False).set_axis(column.index).rename(column.name)
    times = read_dates(column.infer_objects(), lambda row: describe_row(row, column.index))
    return None if times is None else times.set_axis(column.index)


def as_vectors(column: pd.Series) -> pd.DataFrame | None:
    """Lists of numbers, also printed ones, as the columns ``name[0]``, ``name[1]``, ...; else None."""
    if column.dtype.kind in "biufMm" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if not any(map(_may_be_vector, column.dropna().iloc[:: 1 + len(column) // _SAMPLE_CELLS].tolist())):
        return None
    kind, columns = read_typed(column, lambda row: describe_row(row, column.index), ".")
    return pd.DataFrame(columns, index=column.index) if kind == "vectors" else None


def _may_be_vector(cell: object) -> bool:
    if isinstance(cell, list | tuple | np.ndarray):
        return np.ndim(cell[:1]) > 1 or (len(cell) > 0 and isinstance(cell[0], Real))
    return isinstance(cell, str) and _MAY_BE_PRINTED_LIST.match(cell) is not None
