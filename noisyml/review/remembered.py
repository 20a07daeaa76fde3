"""What a sheet remembers of how its data was read, so that ``fix`` needs none of the audit's options."""

import json
from pathlib import Path

import numpy as np

from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, plain, quote
from noisyml.readers.columns import LABEL_COLUMNS
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.label_columns import TICKS
from noisyml.readers.read import FORMAT_OPTIONS, TABLE_FORMATS
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.table import Table
from noisyml.review.answers import other_headers
from noisyml.review.data_file import DataFile, Options, open_table
from noisyml.review.keys import columns_part, read_keys
from noisyml.review.rows import BETWEEN_TAGS, column_texts
from noisyml.review.tag_names import TagNames

COLUMN = "read_with"
# These decide which rows and labels there are. The layout is left out: it changes when a file is saved again.
_OPTIONS = (
    *("labels", "id", "tag_separator", "blank", "no_tags", "unknown"),
    *("where", "header", "merge_rows", "annotator", "sheet"),
)
_LONGEST_LABELS = 1000  # characters; the cell stands on every line
_NAMES_EXPECTED = 20  # enough to find a header by
_ODD_MARKS = 2  # values such as -1 that only an option explains
_MOST_COLUMNS_TRIED = 1000  # the search for the label column takes the square of this


def reading_cell(dataset: Dataset) -> str:
    """The cell under ``read_with``: the options as JSON, whose ASCII survives any encoding."""
    given = {} if dataset.origin is None else dataset.origin.options
    options = {name: given[name] for name in _OPTIONS if name in given}
    if "labels" in options and (not isinstance(options["labels"], str) or _is_file(options["labels"])):
        options["labels"] = dataset.label_columns
    if len(str(options.get("labels"))) > _LONGEST_LABELS:
        del options["labels"]
    return json.dumps(options, default=_as_json)


def _as_json(value: object) -> object:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(plain(value))


def _is_file(labels: object) -> bool:
    return isinstance(labels, str) and labels.lower().endswith(".xml")


def _stated_options(sheet: Table, format: str) -> dict[str, object]:
    """The options that the sheet states, as far as they apply to this format."""
    options: dict[str, object] = {}
    if format not in ("arff", "libsvm") and (columns := distinct(sheet, "column")):
        options["labels"] = columns[0]
    for cell in distinct(sheet, COLUMN)[:1]:
        try:
            stated = dict(json.loads(cell))
        except (ValueError, TypeError, RecursionError):
            stated = {"": None}
        if not stated.keys() <= set(_OPTIONS) or _is_file(stated.get("labels")):
            raise ValueError(
                f"The column {COLUMN!r} holds {quote(cell)}. Restore it; or delete the column, and pass the "
                "audit's options."
            )
        options |= stated
    return {name: value for name, value in options.items() if name in FORMAT_OPTIONS.get(format, ())}


def open_as_audited(path: Path, format: str, options: Options, sheet: Table) -> DataFile:
    """Read the data with ``options``; where those are silent, as the sheet says or suggests."""
    with naming(sheet.path):
        options = {**_stated_options(sheet, format), **options}
    if "labels" in options or format not in TABLE_FORMATS:
        return DataFile.open(path, format, options)
    if column_named(sheet, "tag") is not None:
        needed = distinct(sheet, "tag") + distinct(sheet, "swap_with")
        others = [tag for cell in distinct(sheet, "row_tags") for tag in cell.split(BETWEEN_TAGS)]
    elif column_named(sheet, "suggested") is not None:
        needed, others = distinct(sheet, "suggested") + distinct(sheet, "given"), []
    else:
        needed, others = [], [name for name in other_headers(sheet) if _holds_marks(sheet, name)]
    layout = {**options, "format": format}
    # The tags' names are expected only second, since a data row that holds some would pass for the header.
    for expect in (LABEL_COLUMNS, (needed + others)[:_NAMES_EXPECTED]):
        is_last = expect is not LABEL_COLUMNS
        try:
            table = open_table(path, layout, expect)
        except ValueError:
            if is_last:
                raise
            continue
        guessed = _left_out_of_keys(sheet, table) or _named_for_tags(table, needed, others)
        if guessed or is_last or any(name_key(name) in LABEL_COLUMNS for name in table.frame.columns):
            break
    return DataFile.open(path, format, {**guessed, **options}, table)


def _left_out_of_keys(sheet: Table, table: Table) -> Options:
    """The one label column, if the sheet's keys cover all columns but that."""
    columns = set(table.frame.columns)
    with naming(sheet.path):
        covered = {key.columns for key in read_keys(sheet) if key is not None and key.columns is not None}
    tried = columns if covered and len(columns) <= _MOST_COLUMNS_TRIED else ()
    found = [name for name in tried if columns_part(columns - {name}, is_merged=False) in covered]
    return {"labels": found[:1]} if found else {}


def _named_for_tags(table: Table, needed: list[str], others: list[str]) -> Options:
    """A column per tag, if the data has one for each of the ``needed`` names."""
    columns = list(table.frame.columns)
    names = TagNames(columns, needed + others)
    found = sorted({at for name in needed + others for at in names.fitting(name)})
    labels = [columns[at] for at in found if _holds_marks(table, columns[at])]
    if not (labels and all(map(names.fitting, needed))):
        return {}
    return {"labels": labels, "blank": _meaning_of_blank(table, labels)}


def distinct(sheet: Table, name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, column_texts(sheet, column_named(sheet, name)))))


def _holds_marks(table: Table, name: str) -> bool:
    """Whether a column can be one tag's: it holds little but on, off and unknown."""
    cells = {cell.casefold() for cell in column_texts(table, name)} - {name.casefold(), *TICKS}
    return sum(np.isinf(cell_value(cell)) for cell in cells) <= _ODD_MARKS


def _meaning_of_blank(table: Table, columns: list[str]) -> str:
    """Where no 0 is written, a removed tag leaves an empty cell, whichever the audit took that to mean."""
    cells = {cell for name in columns for cell in column_texts(table, name)}
    return "unknown" if any(cell_value(cell) == 0 or cell in ("-1", "-1.0") for cell in cells) else "absent"
