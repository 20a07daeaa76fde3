"""Read Parquet files and folders of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from noisyml.readers import limits
from noisyml.readers.table import Table, name_columns


def read_parquet(path: Path) -> Table:
    """Read a whole file or folder, once its declared size is known to be within the limits."""
    path.stat()  # a missing file is reported as for any other format
    with reading_parquet():
        dataset = open_parquet(path)
        parts = [fragment.metadata for fragment in dataset.get_fragments()]
        n_rows = sum(part.num_rows for part in parts)
        limits.check_table(n_rows, len(dataset.schema))
        groups = [part.row_group(at) for part in parts for at in range(part.num_row_groups)]
        limits.UNPACKED_BYTES.check(sum(group.total_byte_size for group in groups))
        limits.CELLS.check(
            sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        )
        check_rows_and_columns(dataset, n_rows)
        return table_from_arrow(dataset.to_table(), path)


def open_parquet(path: Path) -> "pa.dataset.Dataset":
    """A file or folder. Reading, streaming and fixing all number its rows in the order of these fragments."""
    import pyarrow.dataset

    return pyarrow.dataset.dataset(path, format="parquet", partitioning="hive")


@contextmanager
def reading_parquet() -> Iterator[None]:
    """Turn Arrow's errors into a message for the user."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"This cannot be read as Parquet ({error}). Export it again.") from None


def check_rows_and_columns(dataset: "pa.dataset.Dataset", n_rows: int) -> None:
    """Arrow takes the columns from the first file, and would fill or drop those that differ in others."""
    if n_rows == 0:
        raise ValueError("There are no rows of Parquet data here. Export the data again.")
    first, *others = dataset.get_fragments()
    for other in others:
        if set(other.physical_schema.names) != set(first.physical_schema.names):
            raise ValueError(
                f"{Path(other.path).name} has other columns than {Path(first.path).name}. Keep only the "
                "files of one data set in the folder."
            )


def table_from_arrow(batch: pa.Table | pa.RecordBatch, path: Path, first_row: int = 0) -> Table:
    """An Arrow table or batch, whose first row has the position ``first_row`` in the whole data."""
    frame = batch.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    frame.columns = list(name_columns(batch.schema.names, [True] * batch.num_columns).values())
    return Table(frame, np.arange(first_row, first_row + len(frame)), path, "parquet")
