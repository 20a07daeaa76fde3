"""What a sheet remembers of how its data was read, so that ``fix`` needs none of the audit's options."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice, product
from pathlib import Path

import numpy as np

from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, plain, quote
from noisyml.readers.cells.values import cell_text, distinct_cells
from noisyml.readers.columns import LABEL_COLUMNS
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.read import FORMAT_OPTIONS, TABLE_FORMATS
from noisyml.readers.roles.label_columns import TICKS
from noisyml.readers.table import Table
from noisyml.review.data_file import DataFile, Options, open_table
from noisyml.review.sheets.columns import READ_WITH, column_texts, has_column, texts_under, unreserved_headers
from noisyml.review.sheets.keys import columns_part, read_keys
from noisyml.review.sheets.rewriting import TagNames
from noisyml.review.sheets.rows import BETWEEN_TAGS

# These decide which rows and labels there are. The layout is left out: it changes when a file is saved again.
_OPTIONS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("labels", "votes"), (str, list)),
    "where": (str, list, dict),
    **dict.fromkeys(("id", "tag_separator", "blank", "annotator", "sheet", "answer", "tag_path"), (str,)),
    **dict.fromkeys(("no_tags", "unknown"), (str, list, int, float)),
    **dict.fromkeys(("header", "merge_rows"), (bool,)),
}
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
    return sorted(map(plain, value), key=str) if isinstance(value, Iterable) else plain(value)


def _is_file(labels: object) -> bool:
    return isinstance(labels, str) and labels.lower().endswith(".xml")


def _stated_options(sheet: Table, format: str) -> dict[str, object]:
    """The options that the sheet states, as far as they apply to this format."""
    options: dict[str, object] = {}
    if format not in ("arff", "libsvm") and (columns := _distinct(sheet, "column")):
        options["labels"] = columns[0]
    for cell in _distinct(sheet, READ_WITH)[:1]:
        try:
            stated = dict(json.loads(cell))
        except (ValueError, TypeError, RecursionError):
            stated = {"": None}
        is_valid = all(isinstance(value, _OPTIONS.get(name, ())) for name, value in stated.items())
        if not is_valid or _is_file(stated.get("labels")):
            raise ValueError(
                f"The column {READ_WITH!r} holds {quote(cell)}. Restore it; or delete the column, and pass "
                "the audit's options."
            )
        options |= stated
    return {name: value for name, value in options.items() if name in FORMAT_OPTIONS.get(format, ())}


def open_as_audited(path: Path, format: str, options: Options, sheet: Table) -> DataFile:
    """Read the data with ``options``; where those are silent, as the sheet says or suggests."""
    with naming(sheet.path):
        options = {**_stated_options(sheet, format), **options}
    if options.keys() & {"labels", "votes"} or format not in TABLE_FORMATS:
        return DataFile.open(path, format, options)
    if has_column(sheet, "tag"):
        needed = _distinct(sheet, "tag") + _distinct(sheet, "swap_with")
        others = [tag for cell in _distinct(sheet, "row_tags") for tag in cell.split(BETWEEN_TAGS)]
    elif has_column(sheet, "suggested"):
        needed, others = _distinct(sheet, "suggested") + _distinct(sheet, "given"), []
    else:
        needed, others = [], [name for name in unreserved_headers(sheet) if _holds_marks(sheet, name)]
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
        named = _named_for_tags(table, needed, others)
        labels = _left_out_of_keys(sheet, table, named) or named
        if labels or is_last or any(name_key(name) in LABEL_COLUMNS for name in table.frame.columns):
            break
    guessed: dict[str, object] = {"labels": labels} if labels else {}
    if named and set(named) <= set(labels):
        guessed["blank"] = _meaning_of_blank(table, labels)
    return DataFile.open(path, format, {**guessed, **options}, table)


def _left_out_of_keys(sheet: Table, table: Table, named: list[str]) -> list[str]:
    """The label columns: those that the sheet's keys do not cover. ``named`` are probably among them."""
    columns = list(table.frame.columns)
    with naming(sheet.path):
        covered = {key.columns for key in read_keys(sheet) if key is not None and key.columns is not None}

    def guesses() -> Iterator[list[str]]:
        yield named
        yield from ([name] for name in columns[:_MOST_COLUMNS_TRIED])
        if named:  # tags without a line stand beside the others
            marks = [at for at, name in enumerate(columns) if _holds_marks(table, name)]
            yield [columns[at] for at in marks]
            first, last = columns.index(named[0]), columns.index(named[-1])
            spans = product(reversed([at for at in marks if at <= first]), [at for at in marks if at >= last])
            yield from (columns[start : end + 1] for start, end in islice(spans, _MOST_COLUMNS_TRIED))

    fitting = (own for own in guesses() if own and columns_part(set(columns) - set(own), False) in covered)
    return next(fitting, []) if covered else []


def _named_for_tags(table: Table, needed: list[str], others: list[str]) -> list[str]:
    """A column per tag, if the data has one for each of the ``needed`` names."""
    columns = list(table.frame.columns)
    names = TagNames(columns, needed + others)
    if not all(map(names.fitting, needed)):
        return []
    found = sorted({at for name in needed + others for at in names.fitting(name)})
    return [columns[at] for at in found if _holds_marks(table, columns[at])]


def _distinct(sheet: Table, name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, texts_under(sheet, name))))


def _holds_marks(table: Table, name: str) -> bool:
    """Whether a column can be one tag's: it holds little but on, off and unknown."""
    cells = {cell_text(cell).strip().casefold() for cell in distinct_cells(table.frame[name])[1]}
    cells -= {name.casefold(), *TICKS}
    return sum(np.isinf(cell_value(cell)) for cell in cells) <= _ODD_MARKS


def _meaning_of_blank(table: Table, columns: list[str]) -> str:
    """Where no 0 is written, a removed tag leaves an empty cell, whichever the audit took that to mean."""
    cells = {cell for name in columns for cell in column_texts(table, name)}
    return "unknown" if any(cell_value(cell) == 0 or cell in ("-1", "-1.0") for cell in cells) else "absent"
