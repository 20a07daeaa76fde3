"""The two ways in: a file or a frame as a table of raw cells, or as a data set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from noisyml._base.messages import Option, refusal
from noisyml._base.types import PathLike
from noisyml.labels import Tag
from noisyml.readers.cells.numbers import find_decimal
from noisyml.readers.cells.values import Values
from noisyml.readers.dataset import Dataset, to_dataset, with_options
from noisyml.readers.files import NO_HEADER, find_format, is_unrecognised, naming
from noisyml.readers.formats.arrow import read_arrow
from noisyml.readers.formats.delimited import read_delimited
from noisyml.readers.formats.fasttext import read_fasttext
from noisyml.readers.formats.frames import FRAME_NAME, Frame, is_path, read_frame
from noisyml.readers.formats.jsonl import read_jsonl
from noisyml.readers.formats.libsvm import read_libsvm
from noisyml.readers.formats.mat import read_mat
from noisyml.readers.formats.matrix import read_matrices
from noisyml.readers.formats.mulan import read_arff
from noisyml.readers.formats.npz import read_npz
from noisyml.readers.formats.parquet import read_parquet
from noisyml.readers.formats.pictures import PATH, read_pictures
from noisyml.readers.formats.xlsx import read_xlsx
from noisyml.readers.roles.columns import LABEL_COLUMNS, Names, matching, select_columns, split_names
from noisyml.readers.roles.label_options import LABEL_OPTIONS, LabelOptions
from noisyml.readers.roles.selection import Where
from noisyml.readers.signatures import FORMATS
from noisyml.readers.table import SAMPLE_ROWS, Table

TABLE_FORMATS = ("csv", "xlsx", "jsonl", "parquet", "arrow", "fasttext")
ARRAY_FORMATS = ("npz", "mat", "matrix")  # their features have no names
LAYOUT_OPTIONS = ("format", "sheet", "header_line", "header", "delimiter", "decimal", "encoding")
COLUMN_OPTIONS = ("labels", "text", "id", "features", "ignore", "fold_by", "categories", "annotator", "image")
_TABLE_OPTIONS = (*COLUMN_OPTIONS, "where", "merge_rows", "tag_separator", "no_tags", "unknown", "blank")
_ARRAY_OPTIONS = ("labels", "features", "ignore")
FORMAT_OPTIONS = {
    "csv": (*_TABLE_OPTIONS, "decimal", "encoding", "header_line", "header", "delimiter"),
    "xlsx": (*_TABLE_OPTIONS, "decimal", "header_line", "header", "sheet"),
    "jsonl": (*_TABLE_OPTIONS, "decimal", "encoding"),
    "parquet": (*_TABLE_OPTIONS, "decimal"),
    "arrow": (*_TABLE_OPTIONS, "decimal"),
    "frame": (*_TABLE_OPTIONS, "decimal"),
    "fasttext": (*_TABLE_OPTIONS, "encoding"),
    "arff": (*_TABLE_OPTIONS[:-1], "encoding"),
    "libsvm": ("features", "encoding"),
    "npz": _ARRAY_OPTIONS,
    "mat": _ARRAY_OPTIONS,
    "matrix": _ARRAY_OPTIONS,
    "pictures": ("features", "image", "id"),  # each can only name the one column, "path"
}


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
) -> Dataset:
    """Read features and labels from a table, a benchmark's own format or a folder of pictures.

    Columns are named by a list, by text with commas between the names, or by a glob such as ``tag_*``.

    Parameters
    ----------
    path : str, path or frame
        The file; or a folder of Parquet files, or with one subfolder of pictures per class. Text formats may
        be packed with gzip, bzip2 or xz. Or the data itself, which is read as a Parquet file of it would be:
        a pandas or polars frame, an Arrow table or a Hugging Face Dataset.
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


def read_with_table(path: PathLike | Frame, **options: Any) -> tuple[Dataset, Table | None]:
    """``read_dataset``, and all of the file's cells if it is in one of the ``TABLE_FORMATS``."""
    options = _set_options(**options)
    if not (options.get("header", True) and is_path(path)):  # columns may be named by numbers
        options |= {name: str(options[name]) for name in COLUMN_OPTIONS if isinstance(options.get(name), int)}
    if not is_path(path):
        check_options("frame", **options)
        return _read_table_format(path, options.get("format"), options)
    path = Path(path).expanduser()
    with naming(path):
        format = find_format(path, options.get("format"))
        check_options(format, **options)
        if format not in TABLE_FORMATS:
            return with_options(_read_other(path, format, options), options), None
        _refuse_count_or_file(options.get("labels"))
    try:
        return _read_table_format(path, format, options)
    except ValueError:
        if format == "csv" and not options.keys() & {"format", "delimiter"} and is_unrecognised(path):
            raise refusal(
                f"{path.name}: This is in no format that noisyml recognises. If it is in one of these, name "
                "it in ",
                Option("format"),
                f": {', '.join(FORMATS)}.",
            ) from None
        raise


def _set_options(**options: Any) -> dict[str, Any]:
    """Those that differ from their defaults."""
    defaults = {"header": True, "merge_rows": False}
    for name in defaults.keys() & options.keys():
        if not isinstance(options[name], bool):  # to pandas, header=0 and header=None mean other things
            raise ValueError(f"{name} must be True or False, not {options[name]!r}.")
    return {
        name: value
        for name, value in options.items()
        if value is not None and not (name in defaults and value == defaults[name])
    }


def _among(options: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in names}


def _refuse_count_or_file(labels: object) -> None:
    if isinstance(labels, int | Path):
        raise refusal(
            Option("labels"), " must name columns, as text; only ARFF files take a count or an XML file."
        )


def _read_table_format(
    path: Path | Frame, format: str | None, options: Mapping[str, Any]
) -> tuple[Dataset, Table]:
    named = [options.get(name) for name in ("text", "id")]
    words = [word for names in (options.get("labels", LABEL_COLUMNS), *named) for word in split_names(names)]
    layout = _among({**options, "format": format}, LAYOUT_OPTIONS)
    table = read_table(path, expect=words or split_names(options.get("features")), **layout)
    dataset = to_dataset(table, **_among(options, options.keys() - layout.keys()))
    if table.format == "frame" and dataset.origin is not None:
        dataset = replace(dataset, origin=replace(dataset.origin, table=table))
    return with_options(dataset, options), table


def _read_other(path: Path, format: str, options: Mapping[str, Any]) -> Dataset:
    labels, tags, features, ignore = map(options.get, ("labels", "tags", "features", "ignore"))
    if format == "arff":
        return read_arff(
            path,
            labels,
            LabelOptions(**_among(options, LABEL_OPTIONS)),
            options.get("encoding"),
            options.get("where"),
            options.get("merge_rows", False),
            _among(options, set(COLUMN_OPTIONS) - {"labels"}),
        )
    if format == "matrix" and not isinstance(labels, int):
        return read_matrices(path, labels, tags, features, ignore)
    _refuse_count_or_file(labels)
    if format == "libsvm":
        return read_libsvm(path, labels is None, tags, features, options.get("encoding"))
    if format == "pictures":
        for name in FORMAT_OPTIONS[format]:
            select_columns(options.get(name), [PATH], name)
        return read_pictures(path, labels is None, tags)
    return (read_mat if format == "mat" else read_npz)(path, labels, tags, features, ignore)


def check_options(format: str, /, **options: object) -> None:
    """Refuse an option that is set, but means nothing in this format."""
    for name, value in _set_options(**options).items():
        is_empty = isinstance(value, list | tuple) and not value
        if not is_empty and name not in (*FORMAT_OPTIONS[format], "format", "tags"):
            what = {"pictures": "a folder of pictures", "frame": "a frame"}.get(format, f"{format} files")
            raise refusal(
                NO_HEADER if name == "header" else Option(name), f" does not apply to {what}. Leave it out."
            )


def read_table(
    path: PathLike | Frame,
    *,
    expect: Names | None = None,
    format: str | None = None,
    sheet: str | None = None,
    header_line: int | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> Table:
    """Read the cells of a frame, or of a file in one of the ``TABLE_FORMATS``, as they were written.

    ``expect`` names columns that the table should have, which helps to find the header and the sheet. The
    other options are those of :func:`read_dataset`.
    """
    frame, names = path, split_names(expect)
    path = Path(path).expanduser() if is_path(path) else FRAME_NAME
    with naming(path):
        format = find_format(path, format) if is_path(frame) else "frame"
        if decimal not in (None, ".", ","):
            raise refusal(Option("decimal"), f" must be '.' or ',', not {decimal!r}.")
        if not header and header_line is not None:
            raise refusal(NO_HEADER, " and ", Option("header_line"), " contradict each other. Keep one.")
        if format == "csv":
            table = read_delimited(path, names, delimiter, encoding, header_line, header)
        elif format == "xlsx":
            table = read_xlsx(path, names, sheet, header_line, header)
        elif format == "jsonl":
            table = read_jsonl(path, encoding)
        elif format == "parquet":
            table = read_parquet(path)
        elif format == "arrow":
            table = read_arrow(path)
        elif format == "frame":
            table = read_frame(frame)
        elif format == "fasttext":
            table = read_fasttext(path, encoding)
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
