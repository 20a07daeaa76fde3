"""The two ways in: a file as a table of raw cells, or as a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from noisyml._types import PathLike
from noisyml.labels import Tag
from noisyml.readers.columns import LABEL_COLUMNS, Names, matching, split_names
from noisyml.readers.dataset import Dataset, to_dataset
from noisyml.readers.files import find_format, naming, option
from noisyml.readers.formats.delimited import read_delimited
from noisyml.readers.formats.jsonl import read_jsonl
from noisyml.readers.formats.libsvm import read_libsvm
from noisyml.readers.formats.mulan import read_arff
from noisyml.readers.formats.npz import read_npz
from noisyml.readers.formats.parquet import read_parquet
from noisyml.readers.formats.xlsx import read_xlsx
from noisyml.readers.numbers import find_decimal
from noisyml.readers.table import SAMPLE_ROWS, Table

TABLE_FORMATS = ("csv", "xlsx", "jsonl", "parquet")
_TABLE_OPTIONS = (
    "labels",
    "text",
    "id",
    "features",
    "ignore",
    "fold_by",
    "categories",
    "tag_separator",
    "blank",
)
FORMAT_OPTIONS = {
    "csv": (*_TABLE_OPTIONS, "decimal", "encoding", "header_line", "delimiter"),
    "xlsx": (*_TABLE_OPTIONS, "decimal", "header_line", "sheet"),
    "jsonl": (*_TABLE_OPTIONS, "decimal", "encoding"),
    "parquet": (*_TABLE_OPTIONS, "decimal"),
    "arff": (*_TABLE_OPTIONS[:-1], "encoding"),
    "libsvm": ("features", "encoding"),
    "npz": ("labels", "features", "ignore"),
}


def read_dataset(
    path: PathLike,
    *,
    labels: Names | int | Path | None = None,
    text: Names | None = None,
    id: str | None = None,
    features: Names | None = None,
    ignore: Names | None = None,
    fold_by: str | None = None,
    categories: Names | None = None,
    tags: Sequence[Tag] | None = None,
    tag_separator: str | None = None,
    blank: str | None = None,
    format: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Dataset:
    """Read features and labels from CSV, TSV, xlsx, JSON Lines, Parquet, ARFF, LIBSVM or npz.

    Columns are named by a list, by text with commas between the names, or by a glob such as ``tag_*``.

    Parameters
    ----------
    path : str or path
        The file, or a folder of Parquet files. Text formats may be packed with gzip, bzip2 or xz.
    labels : str, list of str, int or path, default=None
        One column of tag lists, or one 0/1 column per tag; ``()`` for none. By default the column named
        "labels" or "tags". For ARFF also an XML file, or a count (negative for the last ones).
    text : str or list of str, default=None
        Columns of free text. With it, other columns are features only if named; without it, all are.
    id : str, default=None
        The column that names the rows.
    features : str or list of str, default=None
        The columns to learn from.
    ignore : str or list of str, default=None
        Columns to leave out.
    fold_by : str, default=None
        A column whose equal values mark rows that must share a fold.
    categories : str or list of str, default=None
        Columns that are categories even where they look like numbers.
    tags : list of str or int, default=None
        The tags of the result and their order, such as those of a fitted model.
    tag_separator : str, default=None
        What separates the tags in a cell. By default ``;``, ``,`` or ``|``, whichever occurs.
    blank : {"absent", "unknown"}, default=None
        What an empty cell in a 0/1 column means.
    format : {"csv", "xlsx", "jsonl", "parquet", "arff", "libsvm", "npz"}, default=None
        The format, if the extension misleads.
    sheet : str, default=None
        The sheet of a workbook. By default the one with the named columns.
    header_line : int, default=None
        The line with the column names, counted from 1.
    delimiter : str, default=None
        What separates the cells of a CSV file.
    decimal : {".", ","}, default=None
        The decimal mark, for numbers such as ``1,234``.
    encoding : str, default=None
        The encoding of a text file that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    Dataset
        The features, the labels and the names of both.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "tickets.csv")
    ...     _ = path.write_text("text,tags\\nit came late,delivery\\nlate and charged twice,delivery|billing")
    ...     data = read_dataset(path, text="text")
    >>> data.tags, data.Y.tolist()
    (['billing', 'delivery'], [[0, 1], [1, 1]])
    """
    path = Path(path).expanduser()
    columns: dict[str, Any] = {
        "text": text,
        "id": id,
        "features": features,
        "ignore": ignore,
        "fold_by": fold_by,
        "categories": categories,
    }
    layout: dict[str, Any] = {
        "sheet": sheet,
        "header_line": header_line,
        "delimiter": delimiter,
        "decimal": decimal,
        "encoding": encoding,
    }
    with naming(path):
        format = find_format(path, format)
        check_options(format, labels=labels, tag_separator=tag_separator, blank=blank, **columns, **layout)
        if format == "arff":
            return read_arff(path, labels, tags, tag_separator, encoding, **columns)
        if isinstance(labels, int | Path):
            raise ValueError(
                f"{option('labels')} must name columns; only ARFF files take a count or an XML file."
            )
        if format == "libsvm":
            return read_libsvm(path, labels is None, tags, features, encoding)
        if format == "npz":
            return read_npz(path, labels, tags, features, ignore)
    words = [
        *(LABEL_COLUMNS if labels is None else split_names(labels)),
        *split_names(text),
        *split_names(id),
    ]
    table = read_table(path, expect=words or split_names(features), format=format, **layout)
    return to_dataset(table, labels=labels, tags=tags, tag_separator=tag_separator, blank=blank, **columns)


def check_options(format: str, **options: object) -> None:
    """Refuse an option that is set, but means nothing in this format."""
    for name, value in options.items():
        is_set = value is not None and not (isinstance(value, list | tuple) and not value)
        if is_set and name not in FORMAT_OPTIONS[format]:
            raise ValueError(f"{option(name)} does not apply to {format} files. Leave it out.")


def read_table(
    path: PathLike,
    *,
    expect: Names | None = None,
    format: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    """Read the cells of a CSV, TSV, xlsx, JSON Lines or Parquet file as they were written.

    ``expect`` names columns that the table should have, which helps to find the header and the sheet. The
    other options are those of :func:`read_dataset`.
    """
    path, names = Path(path).expanduser(), split_names(expect)
    with naming(path):
        format = find_format(path, format)
        if decimal not in (None, ".", ","):
            raise ValueError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
        if format == "csv":
            table = read_delimited(path, names, delimiter, encoding, header_line)
        elif format == "xlsx":
            table = read_xlsx(path, names, sheet, header_line)
        elif format == "jsonl":
            table = read_jsonl(path, encoding)
        elif format == "parquet":
            table = read_parquet(path)
        else:
            raise ValueError(f"A table is needed here, not {format}. Use one of {', '.join(TABLE_FORMATS)}.")
    return replace(table, decimal=decimal or _decimal(table, names))


def _decimal(table: Table, expect: Sequence[str]) -> str | None:
    """The mark that the first rows prove, or else a point, unless semicolons or text cells leave it open."""
    if table.format not in ("csv", "xlsx"):
        return "."
    columns = list(table.frame.columns)
    # In a column of tag lists, "1,2" is two tags.
    lists = {column for name in expect for column in matching(name, columns)}
    sample = table.frame.head(SAMPLE_ROWS).drop(columns=list(lists)).iloc[:, :SAMPLE_ROWS]
    cells = sample.to_numpy(dtype=object).ravel()
    has_commas = any(
        isinstance(cell, str) and cell.replace(",", "", 1).isdecimal() and "," in cell for cell in cells
    )
    return find_decimal(cells) or (None if table.delimiter == ";" or has_commas else ".")
