"""Read Parquet files and folders of them, whole or in batches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from noisyml._base.messages import note
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.files import files_below, naming, reading
from noisyml.readers.folders import data_files, split_of, with_file_columns
from noisyml.readers.formats.arrow import (
    class_names,
    column_names,
    dictionaries,
    expanded_bytes,
    index_columns,
    range_index,
    table_from_arrow,
    with_range_index,
)
from noisyml.readers.options import ReadOptions
from noisyml.readers.signatures import refuse_by_start
from noisyml.readers.table import Table

INT96_UNIT = "us"  # Spark's dates: in Arrow's default of nanoseconds, those past 2262 wrap around
reading_parquet = partial(reading, "Parquet", pa.ArrowException, OSError)
BATCH_BYTES, BATCH_ROWS = 8 * 2**20, 8192  # the most that is read at a time


class RowGroup(NamedTuple):
    fragment: ds.ParquetFileFragment
    number: int
    first_row: int
    n_rows: int
    n_values: int
    n_bytes: int


def read_parquet(path: Path, options: ReadOptions) -> Table:
    """Read a whole file or folder, once its declared size is known to be within the limits."""
    path.stat()  # a missing file is reported as for any other format
    with reading_parquet():
        dataset = open_parquet(path)
        groups = _row_groups(dataset)
        limits.check_table(sum(group.n_rows for group in groups), len(dataset.schema))
        limits.UNPACKED_BYTES.check(sum(group.n_bytes for group in groups))
        limits.CELLS.check(sum(group.n_values for group in groups))
        parts = _schemas_and_sizes(dataset)
        table = table_from_arrow(with_range_index(dataset.to_table(), parts), path)
    if not path.is_dir():
        return table
    return with_file_columns(table, _names_within(path, dataset), [n_rows for _, n_rows in parts])


def _names_within(folder: Path, dataset: ds.Dataset) -> list[str]:
    return [Path(fragment.path).relative_to(folder).as_posix() for fragment in dataset.get_fragments()]


def open_parquet(path: Path, split: str | None = None) -> ds.Dataset:
    """A file, or a folder's files: all, or one ``split``. Every job numbers the rows in their order."""
    format = ds.ParquetFileFormat(coerce_int96_timestamp_unit=INT96_UNIT)
    if not path.is_dir():
        with path.open("rb") as file:
            refuse_by_start(file.read(32))
        return ds.dataset(path, format=format)  # the folders above a file say nothing about its rows
    source: Path | list[str] = path
    if named := [str(file) for file in data_files(path, "parquet")]:
        # A data set of the Hub has a README beside them. Names that start with "_" are a writer's own.
        kept = [
            name
            for name in sorted(named)
            if not re.search(r"(^|/)_", Path(name).relative_to(path).as_posix())
        ]
        has_others = any(
            file.suffix in (".md", ".json") and file.name[0] != "_" for file in files_below(path)
        )
        if has_others or split is not None:
            source = [
                name for name in kept if split in (None, split_of(Path(name).relative_to(path).as_posix()))
            ]
    files = ds.dataset(source, format=format)
    schemas = {fragment.path: fragment.physical_schema for fragment in files.get_fragments()}
    if not schemas:
        return files
    schema = _common_schema(schemas)
    values: dict[str, list[str]] = {}  # of each key in the folders' names, which are KEY=VALUE
    for folder in (folder for name in schemas for folder in Path(name).relative_to(path).parts[:-1]):
        key, is_pair, value = folder.partition("=")
        if is_pair:
            values.setdefault(key, []).append(value)
    if stored := [key for key in values if key in schema.names]:
        read = f"{path.name}: {name_some(stored)} is read from the files"
        note(f"{read}, and not from the names of their folders.")
    partitions = pa.schema([(key, _key_type(values[key])) for key in values if key not in stored])
    return ds.dataset(
        source,
        pa.schema([*schema, *partitions], schema.metadata),
        format,
        partitioning=ds.partitioning(partitions, flavor="hive"),
        partition_base_dir=str(path),
    )


def _row_groups(dataset: ds.Dataset) -> list[RowGroup]:
    groups, n_rows = [], 0
    for fragment in dataset.get_fragments():
        metadata = fragment.metadata
        for number, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups))):
            n_values = sum(group.column(at).num_values for at in range(group.num_columns))
            n_bytes = max(group.total_byte_size, _expanded_size(fragment, number))
            groups.append(RowGroup(fragment, number, n_rows, group.num_rows, n_values, n_bytes))
            n_rows += group.num_rows
    if n_rows == 0:
        raise ValueError("There are no rows of Parquet data here. Export the data again.")
    return groups


def _expanded_size(fragment: ds.ParquetFileFragment, number: int) -> int:
    """A group's declared size counts each distinct text once. This counts every cell's, if need be."""
    metadata, most = fragment.metadata, limits.COMPRESSION_APPLIES_FROM // fragment.metadata.num_row_groups
    chunks = map(metadata.row_group(number).column, range(metadata.num_columns))
    texts = {
        chunk.path_in_schema: chunk.num_values
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY" and chunk.num_values * chunk.total_uncompressed_size > most
    }
    if not texts:
        return 0
    with pq.ParquetFile(fragment.path, metadata=metadata, read_dictionary=list(texts)) as file:
        (first,) = islice(file.iter_batches(1, [number], list(texts)), 1)
        found = (own.dictionary for column in first.columns for own in dictionaries(column))
        longest = max((pc.max(pc.binary_length(own)).as_py() or 0 for own in found), default=0)
        if longest and longest * sum(texts.values()) <= most:
            return 0
        batches = file.iter_batches(8 * BATCH_ROWS, [number], list(texts))
        size = sum(expanded_bytes(column) for batch in batches for column in batch.columns)
    limits.check_compression(size * metadata.num_row_groups, Path(fragment.path).stat().st_size)
    return size


def _schemas_and_sizes(dataset: ds.Dataset) -> list[tuple[pa.Schema, int]]:
    """Each file's own schema, and its number of rows."""
    return [(fragment.physical_schema, fragment.metadata.num_rows) for fragment in dataset.get_fragments()]


def _key_type(values: list[str]) -> pa.DataType:
    """Whole numbers if all the folders' values are; "007" is a name."""
    whole = re.compile(r"0|-?[1-9][0-9]{0,17}|__HIVE_DEFAULT_PARTITION__")
    return pa.int64() if all(map(whole.fullmatch, values)) else pa.string()


def _common_schema(schemas: dict[str, pa.Schema]) -> pa.Schema:
    """Types that hold every file's values. Arrow by itself would force the first file's on the others."""
    (first, common), *others = schemas.items()
    for name, schema in others:
        if set(schema.names) != set(common.names):
            raise ValueError(
                f"{Path(name).name} has other columns than {Path(first).name}. Keep only the files of one "
                "data set in the folder."
            )
        if class_names(schema) != class_names(common):
            raise ValueError(
                f"{Path(name).name} names other classes than {Path(first).name}. Export both again."
            )
        for at, field in enumerate(common):
            if (other := schema.field(field.name)).equals(field):
                continue
            try:
                both = [pa.schema([each.with_type(_plain_type(each.type))]) for each in (field, other)]
                common = common.set(at, pa.unify_schemas(both, promote_options="permissive")[0])
            except pa.ArrowException:
                raise ValueError(
                    f"The column {quote(field.name)} holds {other.type} in {Path(name).name}, but "
                    f"{field.type} in {Path(first).name}. Write it with one type in all files."
                ) from None
    return common


def _plain_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


class ParquetRows:
    """The rows of a file, or of a folder's files in the order of their names, a batch at a time.

    Arrow's own scanner would hold whole row groups.
    """

    def __init__(self, path: Path, split: str | None = None) -> None:
        self.path = path
        path.stat()
        with naming(path), reading_parquet():
            dataset = open_parquet(path, split)
            self.groups, self._schema = _row_groups(dataset), dataset.schema
            self._index = dict(filter(None, [range_index(_schemas_and_sizes(dataset))]))
            for name, ids in self._index.items():
                self._schema = self._schema.append(pa.field(name, ids.type))
            self.index_columns = index_columns(self._schema)
            self.columns = column_names(self._schema)
        self.n_rows = sum(group.n_rows for group in self.groups)
        self.n_bytes = sum(max(group.n_bytes, 4 * group.n_values) for group in self.groups)
        self.row_bytes = max(self.n_bytes // self.n_rows, 1)

    def read(self, groups: Sequence[RowGroup], columns: Sequence[str]) -> Iterator[tuple[int, pa.Table]]:
        """(number of the first row, table) for a run of ``groups``. Small files are joined into one batch."""
        size = int(np.clip(BATCH_BYTES // self.row_bytes, 64, BATCH_ROWS))
        first, waiting = groups[0].first_row if groups else 0, self._empty(columns)
        for piece in (piece for group in groups for piece in self._read(group, waiting.schema, size)):
            waiting = pa.concat_tables([waiting, piece])
            if len(waiting) >= size:
                yield first, waiting.slice(0, size)
                first, waiting = first + size, waiting.slice(size)
        if len(waiting):
            yield first, waiting

    def _empty(self, columns: Iterable[str]) -> pa.Table:
        fields = [self._schema.field(self.columns.index(name)) for name in columns]
        return pa.schema(fields, self._schema.metadata).empty_table()

    def _read(self, group: RowGroup, schema: pa.Schema, size: int) -> Iterator[pa.Table]:
        """Page by page, so that a large row group is never held whole."""
        path, keys = group.fragment.path, ds.get_partition_keys(group.fragment.partition_expression)
        settings = {"buffer_size": 2**16, "pre_buffer": False, "coerce_int96_timestamp_unit": INT96_UNIT}
        with naming(Path(path)), reading_parquet(), pq.ParquetFile(path, **settings) as file:
            stored = [name for name in schema.names if name in file.schema_arrow.names]
            first = group.first_row
            for batch in file.iter_batches(size, [group.number], stored, use_threads=False):
                at_hand = {name: ids.slice(first, len(batch)) for name, ids in self._index.items()}
                at_hand |= {name: batch[name] for name in stored}
                arrays = [
                    at_hand[n] if n in at_hand else pa.repeat(keys.get(n), len(batch)) for n in schema.names
                ]
                first += len(batch)
                yield pa.table(arrays, names=schema.names).cast(schema)
