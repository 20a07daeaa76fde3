"""Read a Parquet file or folder a batch at a time. Arrow's own scanner would hold whole row groups."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from noisyml.readers.files import naming
from noisyml.readers.formats.arrow import column_names, index_columns, range_index
from noisyml.readers.formats.parquet import (
    INT96_UNIT,
    check_rows,
    open_parquet,
    reading_parquet,
    schemas_and_sizes,
)

BATCH_BYTES, BATCH_ROWS = 8 * 2**20, 8192  # the most that is read at a time


@dataclass(frozen=True)
class RowGroup:
    fragment: ds.ParquetFileFragment
    number: int
    first_row: int
    n_rows: int


class ParquetRows:
    """The rows of a file, or of a folder's files in the order of their names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.groups: list[RowGroup] = []
        self.n_rows = self.n_bytes = 0
        path.stat()
        with naming(path), reading_parquet():
            dataset = open_parquet(path)
            for fragment in dataset.get_fragments():
                metadata = pq.read_metadata(fragment.path)
                for number in range(metadata.num_row_groups):
                    group = metadata.row_group(number)
                    self.groups.append(RowGroup(fragment, number, self.n_rows, group.num_rows))
                    self.n_rows += group.num_rows
                    n_values = sum(group.column(at).num_values for at in range(group.num_columns))
                    self.n_bytes += max(group.total_byte_size, 4 * n_values)
            check_rows(self.n_rows)
            self._schema = dataset.schema
            self._index = dict(filter(None, [range_index(schemas_and_sizes(dataset))]))
            for name, ids in self._index.items():
                self._schema = self._schema.append(pa.field(name, ids.type))
            self.index_columns = index_columns(self._schema)
            self.columns = column_names(self._schema)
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
        keys = ds.get_partition_keys(group.fragment.partition_expression)
        with (
            naming(Path(group.fragment.path)),
            reading_parquet(),
            pq.ParquetFile(
                group.fragment.path,
                buffer_size=2**16,
                pre_buffer=False,
                coerce_int96_timestamp_unit=INT96_UNIT,
            ) as file,
        ):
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
