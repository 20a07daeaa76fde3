"""Read Parquet files and folders of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from noisyml._base.messages import note
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.formats.arrow import class_names, table_from_arrow, with_range_index
from noisyml.readers.options import ReadOptions
from noisyml.readers.signatures import refuse_by_start
from noisyml.readers.table import Table

INT96_UNIT = "us"  # Spark's dates: in Arrow's default of nanoseconds, those past 2262 wrap around


def read_parquet(path: Path, options: ReadOptions) -> Table:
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
        check_rows(n_rows)
        return table_from_arrow(with_range_index(dataset.to_table(), schemas_and_sizes(dataset)), path)


def open_parquet(path: Path) -> "pa.dataset.Dataset":
    """A file or folder. Reading, streaming and fixing all number its rows in the order of these fragments."""
    import pyarrow.dataset as ds

    format = ds.ParquetFileFormat(coerce_int96_timestamp_unit=INT96_UNIT)
    if not path.is_dir():
        with path.open("rb") as file:
            refuse_by_start(file.read(32))
        return ds.dataset(path, format=format)  # the folders above a file say nothing about its rows
    files = ds.dataset(path, format=format)
    schemas = {fragment.path: fragment.physical_schema for fragment in files.get_fragments()}
    if not schemas:
        return files
    schema = _common_schema(schemas)
    below = [Path(name).relative_to(path).parts[:-1] for name in schemas]
    keys = list(dict.fromkeys(part.partition("=")[0] for parts in below for part in parts if "=" in part))
    if stored := [key for key in keys if key in schema.names]:
        note(
            f"{path.name}: {name_some(stored)} is read from the files, and not from the names of their "
            "folders."
        )
    names = [key for key in keys if key not in stored]
    values = {
        key: [part.partition("=")[2] for parts in below for part in parts if part.startswith(f"{key}=")]
        for key in names
    }
    partitions = pa.schema([(key, _key_type(values[key])) for key in names])
    return ds.dataset(
        path,
        pa.schema([*schema, *partitions], schema.metadata),
        format,
        partitioning=ds.partitioning(partitions, flavor="hive"),
        partition_base_dir=str(path),
    )


def schemas_and_sizes(dataset: "pa.dataset.Dataset") -> list[tuple[pa.Schema, int]]:
    """Each file's own schema, and its number of rows."""
    return [(fragment.physical_schema, fragment.metadata.num_rows) for fragment in dataset.get_fragments()]


def _key_type(values: list[str]) -> pa.DataType:
    """Whole numbers if all the folders' values are; "007" is a name."""
    are_numbers = all(
        re.fullmatch(r"0|-?[1-9][0-9]{0,17}|__HIVE_DEFAULT_PARTITION__", value) for value in values
    )
    return pa.int64() if are_numbers else pa.string()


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


@contextmanager
def reading_parquet() -> Iterator[None]:
    """Turn Arrow's errors into a message for the user."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"This cannot be read as Parquet ({error}). Export it again.") from None


def check_rows(n_rows: int) -> None:
    """Refuse Parquet data without rows."""
    if n_rows == 0:
        raise ValueError("There are no rows of Parquet data here. Export the data again.")
