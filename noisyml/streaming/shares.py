"""Read Parquet files a batch at a time, each process its own share of the row groups."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from noisyml.readers.formats.parquet import ParquetRows, RowGroup
from noisyml.streaming.processes import Team


class ParquetShares(ParquetRows):
    """A share is one run of the rows."""

    def __init__(self, path: Path, team: Team) -> None:
        super().__init__(path)
        self.team = team
        team.require_same([self.columns, self.n_bytes, [group.n_rows for group in self.groups]])

    def batches(self, columns: Sequence[str], *, every_share: bool = False) -> Iterator[tuple[int, pa.Table]]:
        """(number of the first row, table) for this process's rows."""
        groups = [group for group in self.groups if every_share or self._owner(group) == self.team.rank]
        return self.read(groups, columns)

    def gather(self, columns: Sequence[str], rows: NDArray[np.intp] | None = None) -> pa.Table:
        """These columns from all shares, on every process: all rows, or the sorted ``rows``."""
        sink, empty = pa.BufferOutputStream(), self._empty(columns)
        with pa.ipc.new_stream(sink, empty.schema) as stream:
            for first, table in self.batches(columns):
                if rows is not None:
                    start, stop = np.searchsorted(rows, [first, first + len(table)])
                    table = table.take(rows[start:stop] - first)
                stream.write_table(table)
        parts = self.team.gather(sink.getvalue().to_pybytes())
        return pa.concat_tables(pa.ipc.open_stream(part).read_all() for part in parts)

    def _owner(self, group: RowGroup) -> int:
        middle = group.first_row + group.n_rows // 2
        return min(middle * self.team.size // self.n_rows, self.team.size - 1)
