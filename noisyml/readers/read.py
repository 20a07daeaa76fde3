"""The two ways in: a file or a frame as a table of raw cells, or as a data set."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from noisyml._base.messages import Option, refusal
from noisyml._base.types import PathLike
from noisyml.labels import Tag
from noisyml.readers.build import to_dataset
from noisyml.readers.cells.numbers import find_decimal
from noisyml.readers.cells.values import Values
from noisyml.readers.columns import Names, matching
from noisyml.readers.dataset import Dataset, with_options
from noisyml.readers.doubts.copies import warn_of_copies
from noisyml.readers.files import find_format, is_unrecognised, naming
from noisyml.readers.folders import read_folder
from noisyml.readers.formats.arrays import read_matrices, read_npz
from noisyml.readers.formats.arrow import read_arrow
from noisyml.readers.formats.delimited import read_delimited
from noisyml.readers.formats.fasttext import read_fasttext
from noisyml.readers.formats.frames import FRAME_NAME, Frame, is_path, read_frame
from noisyml.readers.formats.jsonl import read_jsonl
from noisyml.readers.formats.libsvm import read_libsvm
from noisyml.readers.formats.mat import read_mat
from noisyml.readers.formats.mulan import read_arff
from noisyml.readers.formats.parquet import read_parquet
from noisyml.readers.formats.pictures import read_pictures
from noisyml.readers.formats.xlsx import read_xlsx
from noisyml.readers.options import NO_HEADER, ReadOptions, Where
from noisyml.readers.signatures import FORMATS
from noisyml.readers.table import SAMPLE_ROWS, Table

TABLE_FORMATS = ("csv", "xlsx", "jsonl", "parquet", "arrow", "fasttext")
ARRAY_FORMATS = ("npz", "mat", "matrix")  # their features have no names
LAYOUT_OPTIONS = ("format", "sheet", "header_line", "header", "delimiter", "decimal", "encoding")
COLUMN_OPTIONS = (
    "labels",
    "text",
    "id",
    "features",
    "ignore",
    "fold_by",
    "categories",
    "annotator",
    "image",
    "opinions",
    "by",
    "votes",
    "answer",
    "verified",
)
_TABLE_OPTIONS = (
    *COLUMN_OPTIONS,
    "where",
    "merge_rows",
    "tag_path",
    "tag_separator",
    "no_tags",
    "unknown",
    "blank",
)
_ARRAY_OPTIONS = ("labels", "features", "ignore")
# Each format's reader, which gives a Table or else the Dataset itself, and the options that apply to it.
_READERS: dict[str, tuple[Callable[[Path, ReadOptions], Any], tuple[str, ...]]] = {
    "csv": (read_delimited, (*_TABLE_OPTIONS, "decimal", "encoding", "header_line", "header", "delimiter")),
    "xlsx": (read_xlsx, (*_TABLE_OPTIONS, "decimal", "header_line", "header", "sheet")),
    "jsonl": (read_jsonl, (*_TABLE_OPTIONS, "decimal", "encoding")),
    "parquet": (read_parquet, (*_TABLE_OPTIONS, "decimal")),
    "arrow": (read_arrow, (*_TABLE_OPTIONS, "decimal")),
    "frame": (read_frame, (*_TABLE_OPTIONS, "decimal")),
    "fasttext": (read_fasttext, (*_TABLE_OPTIONS, "encoding")),
    "arff": (read_arff, (*(name for name in _TABLE_OPTIONS if name not in ("blank", "votes")), "encoding")),
    "libsvm": (read_libsvm, ("features", "encoding")),
    "npz": (read_npz, _ARRAY_OPTIONS),
    "mat": (read_mat, _ARRAY_OPTIONS),
    "matrix": (read_matrices, _ARRAY_OPTIONS),
    "pictures": (read_pictures, ("features", "image", "id")),
}
FORMAT_OPTIONS = {format: options for format, (_, options) in _READERS.items()}


def read_dataset(
    path: PathLike | Frame,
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
    no_tags: Values | None = None,
    unknown: Values | None = None,
    where: Where | None = None,
    header: bool = True,
    merge_rows: bool = False,
    annotator: str | None = None,
    image: str | None = None,
    opinions: Names | None = None,
    by: Names | None = None,
    votes: Names | None = None,
    answer: str | None = None,
    tag_path: str | None = None,
    verified: str | None = None,
) -> Dataset:
    """Read features and labels from a table, a benchmark's own format or a folder of pictures.

    Columns are named by a list, by text with commas between the names, or by a glob such as ``tag_*``.

    Parameters
    ----------
    path : str, path or frame
        The file; or a folder of tables of one shape, which gain the columns "file" and perhaps "split"; or a
        folder with one subfolder of pictures per class. Text formats may be packed with gzip, bzip2 or xz. Or
        the data itself, which is read as a Parquet file of it would be: a pandas or polars frame, an Arrow
        table or a Hugging Face Dataset.
    labels : str, list of str, int or path, default=None
        One column of tag lists, or one 0/1 column per tag; ``()`` for none. By default the column named
        "labels" or "tags". For ARFF also an XML file, or a count (negative for the last ones). For npz and
        MATLAB the name of an array, and for a file of one matrix the file that holds the labels.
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
    format : str, default=None
        The format, if the extension misleads: "csv", "xlsx", "jsonl", "parquet", "arrow", "fasttext", "arff",
        "libsvm", "npz", "mat", "matrix" or "pictures".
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
    no_tags : str or list of str, default=None
        A word that means "no tags", such as ``"none"``. A 0/1 column of that name is left out.
    unknown : str, number or list, default=None
        A value of a label cell that means "unknown", such as -1.
    where : str, list of str or dict, default=None
        The rows to use, as ``"COLUMN=VALUE"``, ``"COLUMN!=VALUE"`` or ``{column: value}``. Several values
        for one column are alternatives; conditions on different columns must all hold.
    header : bool, default=True
        False if the file has no column names. The columns are then named 0, 1, 2, ...
    merge_rows : bool, default=False
        Lines with the same ``id`` are one row, with the tags of all of them.
    annotator : str, default=None
        The column that says who gave a line's labels. Lines with the same ``id`` are then votes on one row.
    image : str, default=None
        A column of paths of pictures. With it, other columns are features only if named.
    opinions : str or list of str, default=None
        Columns that each hold another source's tags, class or scores. They are no features.
    by : str or list of str, default=None
        Columns to slice the errors by. They are features only if named as such.
    votes : str or list of str, default=None
        In place of ``labels``: a column for each annotator, rule or model, in which an empty or ``unknown``
        cell is no vote. Or a pattern such as ``"{tag}_{annotator}"``, for a column per tag and annotator.
    answer : str, default=None
        The column in which each line says yes or no of the tag that it names. Lines with the same ``id`` are
        one row, and a tag without a line is unknown.
    tag_path : str, default=None
        The mark between the parts of a path: with ``">"``, the tag ``a > b`` also means ``a``.
    verified : str, default=None
        A column with the true labels of some rows, and empty in the others.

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
    return read_with_table(**locals())[0]


def read_with_table(path: PathLike | Frame, **arguments: Any) -> tuple[Dataset, Table | None]:
    """``read_dataset``, and all of the cells of a frame or of a file in one of the ``TABLE_FORMATS``."""
    if arguments.get("header") is False or not is_path(path):  # columns may be named by numbers
        arguments |= {n: str(v) for n, v in arguments.items() if n in COLUMN_OPTIONS and isinstance(v, int)}
    with _opened(path, arguments) as (source, options):
        format, table = str(options.format), None
        check_options(format, **arguments)
        if format != "arff" and isinstance(options.labels, int if format == "matrix" else (int, Path)):
            raise refusal(
                Option("labels"), " must name columns, as text; only ARFF files take a count or an XML file."
            )
        if format in (*TABLE_FORMATS, "frame"):
            with _doubting_format(source, format, arguments):
                table = _read_cells(source, options)
                dataset = to_dataset(table, options)
        else:
            dataset = _READERS[format][0](source, options)
    warn_of_copies(dataset, (source if table is None else table.path).name, options.features is not None)
    if format == "frame" and dataset.origin is not None:
        dataset = replace(dataset, origin=replace(dataset.origin, table=table))
    return with_options(dataset, ReadOptions(**arguments).stated), table


def read_table(path: PathLike | Frame, *, expect: Names | None = None, **layout: Any) -> Table:
    """Read the cells of a frame, or of a file in one of the ``TABLE_FORMATS``, as they were written.

    ``expect`` names columns that the table should have, which helps to find the header and the sheet. The
    other arguments are the ``LAYOUT_OPTIONS`` of :func:`read_dataset`.
    """
    with _opened(path, layout | {"labels": expect or ()}) as (source, options):
        if options.format not in (*TABLE_FORMATS, "frame"):
            raise ValueError(
                f"A table is needed here, not {options.format}. Use one of {', '.join(TABLE_FORMATS)}."
            )
        return _read_cells(source, options)


def check_options(format: str, /, **arguments: Any) -> None:
    """Refuse an option that is set, but means nothing in this format."""
    for name, value in ReadOptions(**arguments).stated.items():
        is_empty = isinstance(value, list | tuple) and not value
        if not is_empty and name not in (*FORMAT_OPTIONS[format], "format", "tags"):
            what = {"pictures": "a folder of pictures", "frame": "a frame"}.get(format, f"{format} files")
            raise refusal(
                NO_HEADER if name == "header" else Option(name), f" does not apply to {what}. Leave it out."
            )


@contextmanager
def _opened(
    path: PathLike | Frame, arguments: Mapping[str, Any]
) -> Iterator[tuple[Path | Frame, ReadOptions]]:
    """The file or frame, and the options with its format. Inside the block, errors start with its name."""
    source: Frame = Path(path).expanduser() if is_path(path) else path
    with naming(source if is_path(path) else FRAME_NAME):
        format = find_format(source, arguments.get("format")) if is_path(path) else "frame"
        yield source, ReadOptions(**{**arguments, "format": format})


@contextmanager
def _doubting_format(path: Path, format: str, arguments: Mapping[str, Any]) -> Iterator[None]:
    """CSV is the last resort. If nothing spoke for it, its errors would only mislead."""
    try:
        yield
    except ValueError:
        is_stated = arguments.get("format") or arguments.get("delimiter")
        if format != "csv" or is_stated or path.is_dir() or not is_unrecognised(path):
            raise
        unknown = "This is in no format that noisyml recognises. If it is in one of these, name it in "
        raise refusal(unknown, Option("format"), f": {', '.join(FORMATS)}.") from None


def _read_cells(source: Path | Frame, options: ReadOptions) -> Table:
    read = _READERS[str(options.format)][0]
    is_folder = isinstance(source, Path) and source.is_dir() and options.format != "parquet"
    table = read_folder(source, options, read) if is_folder else read(source, options)
    return replace(table, decimal=options.decimal or _decimal(table, options.expected))


def _decimal(table: Table, expect: Sequence[str]) -> str | None:
    """The mark that the first rows prove, or else a point, unless semicolons or text cells leave it open."""
    if table.format not in ("csv", "xlsx"):
        return "."
    columns = list(table.frame.columns)
    # In a column of tag lists, "1,2" is two tags.
    lists = {column for name in expect for column in matching(name, columns)}
    sample = table.frame.head(SAMPLE_ROWS).drop(columns=list(lists)).iloc[:, :SAMPLE_ROWS]
    cells = sample.to_numpy(dtype=object).ravel()
    has_commas = any(isinstance(cell, str) and re.fullmatch(r"\d+,\d*|,\d+", cell) for cell in cells)
    return find_decimal(cells) or (None if table.delimiter == ";" or has_commas else ".")
