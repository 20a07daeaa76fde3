"""Change single cells of Arrow, Feather and Parquet files, and keep their types, compression and metadata."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from noisyml._base.messages import note
from noisyml.labels.matrix import is_missing
from noisyml.labels.names import quote
from noisyml.readers.formats.arrow import read_arrow_table
from noisyml.readers.formats.parquet import open_parquet
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Edits

_ARROW_FILE = b"ARROW1"  # how Feather starts, unlike Arrow's streams
_NANOSECONDS = 1000  # in a microsecond


def write_arrow(cells: Table, edits: Edits, path: Path) -> None:
    old = read_arrow_table(source := cells.path)
    table = _edited_table(old, edits, 0)
    with source.open("rb") as file:
        is_file = file.read(len(_ARROW_FILE)) == _ARROW_FILE
    # A file does not say how it was compressed. LZ4 is the default of Feather.
    options = pa.ipc.IpcWriteOptions(compression="lz4" if source.stat().st_size < old.nbytes else None)
    new_writer = pa.ipc.new_file if is_file else pa.ipc.new_stream
    with new_writer(str(path), table.schema, options=options) as writer:
        writer.write_table(table.unify_dictionaries())


def _edited_table(table: pa.Table, edits: Edits, first: int) -> pa.Table:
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


def write_parquet(cells: Table, edits: Edits, path: Path) -> None:
    """A folder is copied with its layout, and only the files with a fix are written anew."""
    if (source := cells.path).is_dir():
        # The summary _metadata holds the files' offsets, which are about to change.
        summary = shutil.ignore_patterns("_metadata")
        shutil.copytree(source, path, ignore=summary, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(source, path)
    first, records = 0, np.array(edits.records, dtype=np.intp)
    for fragment in open_parquet(source).get_fragments():
        part, n_rows = Path(fragment.path), fragment.metadata.num_rows
        if ((first <= records) & (records < first + n_rows)).any():
            copy = path / part.relative_to(source) if source.is_dir() else path
            _rewrite_parquet(part, edits, first, copy)
            copy.with_name(f".{copy.name}.crc").unlink(missing_ok=True)  # Hadoop refuses a stale checksum
        first += n_rows


def _rewrite_parquet(source: Path, edits: Edits, first: int, path: Path) -> None:
    with pq.ParquetFile(source) as file:
        metadata, table = file.metadata, file.read()
    columns = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    has_int96 = any(column.physical_type == "INT96" for column in columns)
    has_int64_times = any(column.logical_type.type == "TIMESTAMP" for column in columns)
    if has_int96:
        table = _with_whole_dates(table, source)
    if has_int96 and has_int64_times:
        note(f"{source.name} stores times in two ways. The copy stores all as INT64, with the same values.")
    group = metadata.row_group(0)
    pq.write_table(
        _edited_table(table, edits, first),
        path,
        row_group_size=max(group.num_rows, 1),
        compression=group.column(0).compression.replace("UNCOMPRESSED", "NONE").replace("LZ4_RAW", "LZ4"),
        use_deprecated_int96_timestamps=has_int96 and not has_int64_times,
        use_compliant_nested_type=not any(".list.item" in column.path for column in columns),
    )


def _with_whole_dates(table: pa.Table, source: Path) -> pa.Table:
    """An INT96 time holds nanoseconds of any year. Arrow reads those, or else years beyond 1677 to 2262."""
    with pq.ParquetFile(source, coerce_int96_timestamp_unit="us") as file:
        coarse = file.read()
    for at, (fine, rough) in enumerate(zip(table.columns, coarse.columns, strict=True)):
        if fine.type == rough.type or fine.cast(rough.type, safe=False).equals(rough):
            continue
        if pa.types.is_timestamp(fine.type):  # both products wrap around alike
            ticks = [np.asarray(column.cast(pa.int64()).fill_null(0)) for column in (fine, rough)]
            if (ticks[0] != ticks[1] * _NANOSECONDS).any():
                raise ValueError(
                    f"The column {quote(table.field(at).name)} has both nanoseconds and years outside 1677 "
                    "to 2262, which cannot be written back. Export its times in microseconds."
                )
        table = table.set_column(at, coarse.field(at), rough)
    return table
