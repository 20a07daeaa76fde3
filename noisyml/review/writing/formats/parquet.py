"""Change single cells of Parquet files, and keep their types, compression and metadata."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from noisyml._base.messages import note
from noisyml.labels.names import quote
from noisyml.readers.formats.parquet import open_parquet
from noisyml.review.writing.edits import Edits
from noisyml.review.writing.formats.arrow import edited_table

_NANOSECONDS = 1000  # in a microsecond


def write_parquet(source: Path, edits: Edits, path: Path) -> None:
    """A folder is copied with its layout, and only the files with a fix are written anew."""
    if source.is_dir():
        # The summary _metadata holds the files' offsets, which are about to change.
        shutil.copytree(
            source, path, ignore=shutil.ignore_patterns("_metadata"), copy_function=shutil.copyfile
        )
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
        edited_table(table, edits, first),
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
