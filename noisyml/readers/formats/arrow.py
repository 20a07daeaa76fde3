"""Read Feather and Arrow files, and turn any Arrow table into cells with the metadata that it carries."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisyml.readers import limits
from noisyml.readers.files import files_below, reading
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Header, Table

_STREAM_START = b"\xff\xff\xff\xff"  # the streaming form of Arrow, in which Hugging Face saves data sets


def read_arrow(path: Path, options: ReadOptions) -> Table:
    """Read a Feather or Arrow file."""
    table = read_arrow_table(path)
    return table_from_arrow(with_range_index(table, [(table.schema, table.num_rows)]), path, format="arrow")


def read_arrow_table(path: Path) -> pa.Table:
    """The file's table, once its size is known to be within the limits."""
    files = [path]
    if path.is_dir():
        files = [f for f in files_below(path) if f.suffix == ".arrow" and not f.name.startswith("cache-")]
        if len(folders := sorted({file.parent for file in files})) > 1:
            raise ValueError(f"The folder holds several data sets. Name one of them, such as {folders[0]}.")
    limits.UNPACKED_BYTES.check(sum(file.stat().st_size for file in files))
    with reading("Feather or Arrow", pa.ArrowException, OSError):
        table = pa.concat_tables(map(_read_file, files))
        table.validate(full=True)
    if not table.num_rows:
        raise ValueError("There are no rows of Arrow data here. Export the data again.")
    return table


def _read_file(path: Path) -> pa.Table:
    content = path.read_bytes()
    if content.startswith(_STREAM_START):
        reader = pa.ipc.open_stream(content)
        batches = iter(reader)
    else:
        reader = pa.ipc.open_file(content)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    kept, n_rows, n_bytes, n_repeated = [], 0, 0, 0
    for batch in batches:
        n_rows, n_bytes = n_rows + batch.num_rows, n_bytes + batch.nbytes
        limits.check_table(n_rows, batch.num_columns)
        n_repeated += sum(map(expanded_bytes, batch.columns))
        limits.UNPACKED_BYTES.check(n_bytes)
        limits.check_unpacked(n_repeated, len(content))
        kept.append(batch)
    return pa.Table.from_batches(kept, reader.schema)


def dictionaries(column: pa.Array) -> Iterator[pa.DictionaryArray]:
    """The parts of a column that hold each distinct text once."""
    if pa.types.is_dictionary(column.type):
        if _as_text(column.type.value_type) in (pa.string(), pa.large_string()):
            yield column
    elif pa.types.is_struct(column.type):
        yield from (found for field in column.flatten() for found in dictionaries(field))
    elif hasattr(column, "values"):
        yield from dictionaries(column.values)


def expanded_bytes(column: pa.Array) -> int:
    """What those take once each cell has its own copy."""
    return sum(
        pc.sum(pc.binary_length(own.dictionary).take(own.indices)).as_py() or 0
        for own in dictionaries(column)
    )


def table_from_arrow(
    batch: pa.Table | pa.RecordBatch, path: Path, first_row: int = 0, format: str = "parquet"
) -> Table:
    """An Arrow table or batch, whose first row has the position ``first_row`` in the whole data."""
    names = column_names(batch.schema)
    plain = pa.table([_decoded(column) for column in batch.columns], names=names)
    frame = plain.to_pandas(ignore_metadata=True, integer_object_nulls=True, maps_as_pydicts="lossy")
    return Table(
        frame if names else pd.DataFrame(index=range(batch.num_rows)),
        np.arange(first_row, first_row + batch.num_rows),
        path,
        format,
        class_names=class_names(batch.schema),
        index_columns=index_columns(batch.schema),
    )


def column_names(schema: pa.Schema) -> list[str]:
    """What a ``Table`` calls the columns."""
    return list(Header(0, schema.names).columns([True] * len(schema)).values())


def _decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Bytes as text, where they are UTF-8: Hive and Impala store text without saying that it is."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if (kind := _as_text(column.type)) != column.type:
            return column.cast(kind)
    return column


def _as_text(kind: pa.DataType) -> pa.DataType:
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.large_string()
    if pa.types.is_dictionary(kind) and (values := _as_text(kind.value_type)) != kind.value_type:
        return pa.dictionary(kind.index_type, values)
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    if is_list and (values := _as_text(kind.value_type)) != kind.value_type:
        return pa.large_list(values)
    return kind


def _metadata(schema: pa.Schema, key: bytes, *path: str) -> Any:
    """A value in the JSON that a library left in the schema; None if it is missing or damaged."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        value = json.loads((schema.metadata or {})[key])
        for step in path:
            value = value[step]
        return value
    return None


def index_columns(schema: pa.Schema) -> tuple[str, ...]:
    """The columns in which pandas stored the index."""
    stored = _metadata(schema, b"pandas", "index_columns")
    entries = stored if isinstance(stored, list) else []
    names = [entry.get("name") if isinstance(entry, dict) else entry for entry in entries]
    return tuple(str(name).strip() for name in names if name in schema.names)


def range_index(parts: Sequence[tuple[pa.Schema, int]]) -> tuple[str, pa.Array] | None:
    """The name and the ids of an index that pandas kept only in the metadata, since they are evenly spaced.

    ``parts`` has the schema and the number of rows of each file.
    """
    names, ids = set(), []
    for schema, n_rows in parts:
        try:
            (entry,) = _metadata(schema, b"pandas", "index_columns")
            steps = range(entry["start"], entry["stop"], entry["step"])
            if len(steps) != n_rows or entry["name"] is None or entry["name"] in schema.names:
                return None
            ids.append(np.arange(steps.start, steps.stop, steps.step, dtype=np.int64))
        except (KeyError, TypeError, ValueError, OverflowError):
            return None
        names.add(str(entry["name"]))
    return (names.pop(), pa.array(np.concatenate(ids))) if len(names) == 1 else None


def with_range_index(table: pa.Table, parts: Sequence[tuple[pa.Schema, int]]) -> pa.Table:
    """The table, with any :func:`range_index` as a column."""
    index = range_index(parts)
    return table if index is None else table.append_column(*index)


def class_names(schema: pa.Schema) -> dict[str, tuple[str, ...]]:
    """The names of the columns that Hugging Face declares as ClassLabel, or as lists of that."""
    features = _metadata(schema, b"huggingface", "info", "features")
    found = {}
    for name, feature in features.items() if isinstance(features, dict) else ():
        inner = feature[0] if isinstance(feature, list) and feature else feature
        inner = inner.get("feature", inner) if isinstance(inner, Mapping) else inner
        is_declared = isinstance(inner, Mapping) and inner.get("_type") == "ClassLabel"
        if is_declared and isinstance(inner.get("names"), list) and name in schema.names:
            kind = schema.field(name).type
            if pa.types.is_integer(getattr(kind, "value_type", kind)):
                found[name.strip()] = tuple(map(str, inner["names"]))
    return found
