"""Change single cells of an Arrow or Feather file, and keep its types, compression and metadata."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from noisyml.labels.matrix import is_missing
from noisyml.labels.names import quote
from noisyml.readers.formats.arrow import read_arrow_table
from noisyml.review.writing.edits import Edits

_ARROW_FILE = b"ARROW1"  # how Feather starts, unlike Arrow's streams


def write_arrow(source: Path, edits: Edits, path: Path) -> None:
    old = read_arrow_table(source)
    table = edited_table(old, edits, 0)
    with source.open("rb") as file:
        is_file = file.read(len(_ARROW_FILE)) == _ARROW_FILE
    # A file does not say how it was compressed. LZ4 is the default of Feather.
    options = pa.ipc.IpcWriteOptions(compression="lz4" if source.stat().st_size < old.nbytes else None)
    with (pa.ipc.new_file if is_file else pa.ipc.new_stream)(
        str(path), table.schema, options=options
    ) as writer:
        writer.write_table(table.unify_dictionaries())


def edited_table(table: pa.Table, edits: Edits, first: int) -> pa.Table:
    """A table whose first row is the record ``first``, after the edits."""
    counts = np.ones(len(table), dtype=np.intp)
    versions = {at - first: edits.versions(at) for at in edits.records if first <= at < first + len(table)}
    counts[list(versions)] = list(map(len, versions.values()))
    if (counts != 1).any():
        table = table.take(np.repeat(np.arange(len(table)), counts))
    starts = counts.cumsum() - counts
    cells = {starts[at] + step: own for at, each in versions.items() for step, own in enumerate(each)}
    names = [name.strip() for name in table.column_names]
    for name in {name for own in cells.values() for name in own}:
        if name not in names:
            raise ValueError(
                f"The labels in {quote(name)} are the names of the folders, and no file is moved. Save the "
                "data with them as a column."
            )
        at, new = names.index(name), {row: own[name] for row, own in cells.items() if name in own}
        table = table.set_column(at, table.field(at), _replaced(table.column(at), new, name))
    return table


def _replaced(column: pa.ChunkedArray, cells: dict[int, object], name: str) -> pa.Array | pa.ChunkedArray:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    try:
        new = pa.array([_as_type(cell, kind) for cell in cells.values()], kind)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        raise ValueError(
            f"The column {quote(name)} has the type {column.type}, which cannot hold such fixes as "
            f"{quote(max(cells.values(), key=lambda cell: len(str(cell))))}. Save the labels as lists, or "
            "replace each row's class by one other."
        ) from None
    order = np.arange(len(column))
    order[list(cells)] = len(column) + np.arange(len(cells))
    if pa.types.is_dictionary(column.type):  # its categories keep their order, and unused ones stay
        words = pa.chunked_array([*(chunk.dictionary for chunk in column.chunks), new.drop_null()]).unique()
        values = pa.chunked_array([*column.cast(kind).chunks, new]).take(order)
        indices = pc.index_in(values, words).combine_chunks().cast(column.type.index_type)
        return pa.DictionaryArray.from_arrays(indices, words, ordered=column.type.ordered)
    return pa.chunked_array([*column.chunks, new]).take(order)


def _as_type(cell: object, kind: pa.DataType) -> object:
    """On and off may have been spelled as in a column of another type."""
    if is_missing(cell) or pa.types.is_nested(kind):
        return None if is_missing(cell) else cell
    return pa.scalar(cell).cast(kind).as_py()
