"""Data that is in memory becomes the Arrow table that a Parquet file of it would hold."""

import json
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from noisyml.labels.matrix import is_missing
from noisyml.labels.names import name_some, plain, repeated
from noisyml.readers import limits
from noisyml.readers.cells.values import cell_text
from noisyml.readers.formats.arrow import table_from_arrow
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

Frame: TypeAlias = Any
"""A pandas or polars frame, an Arrow table or a Hugging Face Dataset. Only pandas and Arrow are imported."""

FRAME_NAME = Path("the frame")  # what messages call it, in place of a file's name


def is_path(data: object) -> bool:
    """Whether data is named by its path, and is not in memory."""
    return isinstance(data, str | PathLike)


def read_frame(frame: Frame, options: ReadOptions) -> Table:
    """The cells of data in memory."""
    return table_from_arrow(as_arrow(frame), FRAME_NAME, format="frame")


def as_arrow(frame: Frame) -> pa.Table:
    """The table that is read. Written by ``pyarrow.parquet.write_table``, it reads back as the same rows."""
    table = _exported(frame)
    if not (table.num_rows and table.num_columns):
        raise ValueError("There are no rows, or no columns.")
    limits.check_table(table.num_rows, table.num_columns)
    _refuse_repeats(table.schema.names)
    # Parquet keeps fewer types apart than Arrow does. Passing through it settles them as a file would.
    stored = pa.BufferOutputStream()
    try:
        fields = [field.with_type(_storable(field.type)) for field in table.schema]
        pq.write_table(table.cast(pa.schema(fields, table.schema.metadata)), stored, compression="none")
        return pq.read_table(stored.getvalue())
    except pa.ArrowException as error:
        raise ValueError(f"A column has a type that Parquet cannot hold ({error}). Drop it.") from None


def _exported(frame: Frame) -> pa.Table:
    kind = type(frame).__name__
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame)
    if hasattr(frame, "with_format"):  # Hugging Face
        if isinstance(frame, Mapping):
            raise ValueError(
                f"A {kind} holds several data sets: {name_some(frame)}. Give one of them, such as "
                f"data[{str(next(iter(frame), 'train'))!r}]."
            )
        if not hasattr(frame, "__len__"):
            raise ValueError(f"An {kind} holds no rows yet. Load the data set without streaming=True.")
        return frame.with_format("arrow")[:]  # its own table, .data, knows of no filter and no shuffle
    if hasattr(type(frame), "collect_schema"):  # polars
        if not hasattr(frame, "to_arrow"):
            raise ValueError(f"A {kind} holds no rows yet. Give what its collect() returns.")
        return frame.to_arrow()  # its stream has views of text, which pyarrow 16 cannot cast
    if hasattr(frame, "__arrow_c_stream__"):
        with suppress(pa.ArrowInvalid):  # a single column is such a stream too
            return pa.RecordBatchReader.from_stream(frame).read_all()
    raise TypeError(
        "The data must be a path, a pandas or polars frame, an Arrow table or a Hugging Face Dataset, not "
        f"{kind}."
    )


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    """The index is kept, unless it only counts the rows."""
    names = [str(name) for name in frame.columns]
    _refuse_repeats(names)
    columns = {name: _one_type(column).array for name, (_, column) in zip(names, frame.items(), strict=True)}
    levels = [_one_type(pd.Series(frame.index.get_level_values(at))) for at in range(frame.index.nlevels)]
    levels = [level.rename(None if level.name is None else str(level.name)) for level in levels]
    counts_rows = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    typed = pd.DataFrame(columns, index=range(len(frame)), copy=False).set_index(levels)
    return pa.Table.from_pandas(typed, preserve_index=not counts_rows)


def _one_type(column: pd.Series) -> pd.Series:
    """The column, or else, where Arrow has no one type for its cells, their text as a CSV file has it."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return pd.Series([_written(cell) for cell in column.tolist()], name=column.name, dtype=object)
    return column


def _written(cell: object) -> str | None:
    if is_missing(cell) or cell is pd.NaT:
        return None
    if isinstance(cell, Mapping):
        cell = json.dumps({str(key): plain(value) for key, value in cell.items()}, default=str)
    elif isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        are_names = any(isinstance(item, str) for item in cell)
        cell = json.dumps(list(map(cell_text if are_names else plain, cell)), ensure_ascii=False, default=str)
    return cell_text(cell).encode(errors="replace").decode()


def _refuse_repeats(names: list[str]) -> None:
    if twice := repeated(name.strip() for name in names):
        raise ValueError(f"More than one column is named {name_some(twice)}. Rename them.")


def _storable(kind: pa.DataType) -> pa.DataType:
    """The type without views of text, as polars' streams have them, which Arrow cannot always write."""
    if kind in (pa.string_view(), pa.binary_view()):
        return pa.large_string() if kind == pa.string_view() else pa.large_binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _storable(kind.value_type), kind.ordered)
    if pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.large_list(_storable(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_storable(field.type)) for field in kind])
    return kind
