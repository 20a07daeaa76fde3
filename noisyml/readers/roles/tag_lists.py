"""Read one column that holds all of each row's labels: as names, numbers, a 0/1 vector or a mapping."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Message, Option, note, refusal
from noisyml.labels import Labels, as_labels, lists
from noisyml.labels.lists import FlatRows
from noisyml.labels.matrix import cell_value, is_missing
from noisyml.labels.names import as_tags, name_some, quote
from noisyml.labels.text import parse_literal
from noisyml.readers.cells.values import distinct_cells, is_error, value_key
from noisyml.readers.doubts.labels import warn_of_odd_tags
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle
from noisyml.readers.steps.label_studio import choices_as_lists
from noisyml.readers.table import Table

_PRINTED_MAPPING = re.compile(r"""\s*\{\s*("[^"]*"|'[^']*')\s*:""")
_RETYPE = "Spreadsheets make dates of tags such as 1-2: format the column as text, and enter the tags again"


def read_lists(table: Table, name: str, options: ReadOptions) -> tuple[Labels, LabelStyle]:
    """The labels in one column, and how they are written."""
    subject = f"column {quote(name)}"
    cells = [_parsed(cell) for cell in table.frame[name].tolist()]
    if whole := {tag for tag in options.tags or () if isinstance(tag, str) and re.search("[,;|]", tag)}:
        cells = [
            [cell.strip()] if isinstance(cell, str) and cell.strip() in whole else cell for cell in cells
        ]
    is_unknown = _rows_holding(cells, options.unknown_keys)
    is_none = _rows_holding(cells, options.no_tags_keys)
    words = Counter(str(cells[row]).strip() for row in np.flatnonzero(is_none))
    cells = [None if skip else cell for cell, skip in zip(cells, is_unknown | is_none, strict=True)]
    choices = choices_as_lists(cells, table, options.separator)
    cells = _spread_bits(cells) if choices is None else choices
    if any(isinstance(cell, Mapping) for cell in cells):
        return _from_mappings(cells, table, subject, options), LabelStyle("mappings")
    is_one_word = all(is_missing(cell) or (isinstance(cell, str) and cell.isalnum()) for cell in cells)
    rows = lists.split_rows(cells, options.separator, subject, table.places)
    is_blanked = _check_items(rows, table, name, options)
    classes = table.class_names.get(name)
    if choices is None and not is_one_word and (vectors := _from_vectors(rows, is_blanked, classes, options)):
        labels, style = vectors
        return replace(labels, known=labels.known | is_none[:, None]) if is_none.any() else labels, style
    is_unknown[rows.owners[is_blanked]] = True
    rows = rows.without(is_blanked)
    if classes is not None:
        rows = _with_class_names(rows, classes, is_unknown)
    rows = _without_words(rows, options, words, table)
    _refuse_scores(rows)
    tags = classes if options.tags is None else as_tags(options.tags, "tags")
    if classes is not None and options.tags is None:
        tags = tuple(each for each in classes if value_key(each) not in options.no_tags_keys)
    labels = as_labels(lists.lists_from_rows(rows, tags, None if tags is None else len(tags)), name=subject)
    if is_unknown.any():  # the tags that such a row names are still known to be on
        labels = replace(labels, known=~is_unknown[:, None] | (labels.values == 1))
    _note_gaps(table, name, rows.missing & ~(is_unknown | is_none), choices is not None)
    are_lists = choices is None and classes is None and not any(isinstance(cell, str) for cell in cells)
    guessed = rows.separator if options.separator is None else None
    warn_of_odd_tags(table, name, labels, options, guessed, are_lists)
    word = words.most_common(1)[0][0] if words else None
    return labels, LabelStyle("lists", rows.separator, word, False, classes, choices is not None)


def _parsed(cell: object) -> object:
    """A lone number is a name, as it would be in a CSV file; a printed dictionary is a dictionary."""
    if isinstance(cell, int | float) and not is_missing(cell):
        return str(cell).removesuffix(".0")
    if isinstance(cell, str) and _PRINTED_MAPPING.match(cell):
        return parse_literal(cell.strip()) or cell
    return cell


def _spread_bits(cells: list[object]) -> list[object]:
    """Cells such as ``0101``, all of one length, are rows of a matrix."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str)} - {""}
    is_bits = len(set(map(len, texts))) == 1 and all(re.fullmatch("[01]{2,}", text) for text in texts)
    if not (is_bits and any(text.startswith("0") for text in texts)):
        return cells
    return [list(cell.strip()) or None if isinstance(cell, str) else cell for cell in cells]


def _rows_holding(cells: Sequence[object], keys: frozenset[str]) -> NDArray[np.bool_]:
    """Where the whole cell is one of an option's values."""
    if not keys:
        return np.zeros(len(cells), dtype=bool)
    return np.array(
        [(isinstance(cell, str) or is_missing(cell)) and value_key(cell) in keys for cell in cells]
    )


def _check_items(rows: FlatRows, table: Table, name: str, options: ReadOptions) -> NDArray[np.bool_]:
    """Refuse what a spreadsheet put in place of tags; and find the items that mean "unknown"."""
    codes, items = distinct_cells(rows.items)
    keys = [value_key(item) for item in items]
    named = options.unknown_keys | options.no_tags_keys
    for is_wrong, what, remedy in (
        (is_error, "a spreadsheet's error", Message("Correct it, or name it in ", Option("unknown"))),
        (lambda item: isinstance(item, date | time | timedelta), "a date or time", _RETYPE),
    ):
        wrong = [code for code, item in enumerate(items) if is_wrong(item) and keys[code] not in named]
        if wrong:
            found = [(items[code], int(rows.owners[(codes == code).argmax()])) for code in wrong[:5]]
            places = "; ".join(f"{quote(str(item))} in {table.cell(row, name)}" for item, row in found)
            raise refusal(f"The labels hold {what}: {places}. ", remedy, ".")
    return np.array([key in options.unknown_keys for key in keys], dtype=bool)[codes]


def _from_vectors(
    rows: FlatRows, is_blanked: NDArray[np.bool_], classes: tuple[str, ...] | None, options: ReadOptions
) -> tuple[Labels, LabelStyle] | None:
    """The labels, if each cell is a whole row of 0 and 1, or of -1 and 1."""
    codes, items = distinct_cells(rows.without(is_blanked).items)
    keys = [value_key(item) for item in items]
    widths = set(rows.lengths[~rows.missing].tolist())
    if widths == {1} and any(key.isalpha() for key in keys):
        return None  # one word in a list is a name, also if it is "no"
    is_signed = "-1" in keys and set(keys) <= {"-1", "1", ""} and len(widths) == 1 and widths != {1}
    numbers = {"-1": 0 if is_signed else -1, "0": 0, "1": 1}
    values = np.fromiter(
        (numbers.get(key, item) for key, item in zip(keys, items, strict=True)), dtype=object
    )
    rows = replace(rows, items=values[codes])
    n_tags = len(options.tags or classes or ()) or None
    if not lists.is_matrix(rows, n_tags) or (classes is not None and widths != {len(classes)}):
        return None
    has_words = any(key.isalpha() and key not in ("true", "false", "nan", "none") for key in keys)
    if (options.separator is not None or has_words) and not lists.repeats_an_item(rows.owners, codes):
        return None
    for code, item in enumerate(values):
        if not (cell_value(item) in (0, 1) or np.isnan(cell_value(item))):
            raise refusal(
                f"The 0/1 lists in {rows.name} hold {quote(items[code])} at "
                f"{rows.where(codes == code)}. Correct it, or name it in ",
                Option("unknown"),
                ".",
            )
    labels = as_labels(
        as_labels(lists.matrix_from_rows(rows), tags=classes), tags=options.tags, name=rows.name
    )
    return labels, LabelStyle("vectors", rows.separator, is_signed=is_signed)


def _from_mappings(cells: Sequence[object], table: Table, subject: str, options: ReadOptions) -> Labels:
    def cleaned(cell: object) -> object:
        if isinstance(cell, Mapping):
            return {tag: None if value_key(on) in options.unknown_keys else on for tag, on in cell.items()}
        return None if isinstance(cell, str) and not cell.strip() else cell

    column = pd.Series([cleaned(cell) for cell in cells], index=table.places, dtype=object)
    return as_labels(column, tags=options.tags, name=subject)


def _without_words(rows: FlatRows, options: ReadOptions, words: Counter[str], table: Table) -> FlatRows:
    """Drop the words for "no tags" from inside lists, and count their spellings in ``words``."""
    if not options.no_tags_keys:
        return rows
    codes, items = distinct_cells(rows.items)
    is_word = np.array([value_key(item) in options.no_tags_keys for item in items], dtype=bool)[codes]
    words.update(map(str, rows.items[is_word]))
    if (beside := is_word & (rows.lengths[rows.owners] > 1)).any():
        note(
            f"{table.path.name}: {quote(rows.items[beside][0])} stands beside tags in {beside.sum():,} rows, "
            f"first at {rows.where(beside)}. These rows keep their tags."
        )
    return rows.without(is_word)


def _with_class_names(rows: FlatRows, classes: tuple[str, ...], is_unknown: NDArray[np.bool_]) -> FlatRows:
    """Positions as names. Hugging Face writes -1 for a row whose class is withheld."""
    codes, items = distinct_cells(rows.items)
    names: dict[str, str | None] = {str(at): each for at, each in enumerate(classes)} | {"-1": None, "": None}
    keys = np.array([value_key(item) for item in items], dtype=object)
    if odd := [code for code, key in enumerate(keys) if key not in names]:
        raise ValueError(
            f"{rows.name} holds {quote(items[odd[0]])} at {rows.where(codes == odd[0])}, but the file's "
            f"metadata names only the {len(classes)} classes {name_some(classes)}. Export it again."
        )
    is_unknown[rows.owners[keys[codes] == "-1"]] = True
    return replace(rows, items=np.array([names[key] for key in keys], dtype=object)[codes])


def _refuse_scores(rows: FlatRows) -> None:
    """Numbers between 0 and 1 are probabilities or soft labels, and no names."""
    codes, items = distinct_cells(rows.items)
    written = [str(item) for item in items if item is not None]  # a gap is the last of the items
    numbers = pd.to_numeric(pd.Series(written, dtype=object), errors="coerce")
    if numbers.between(0, 1).all() and (is_fraction := numbers % 1 > 0).any():
        at = is_fraction.argmax()
        raise refusal(
            f"{rows.name} holds {quote(items[at])} at {rows.where(codes == at)}, which is neither "
            "0 nor 1. Round scores to labels, or name a value in ",
            Option("unknown"),
            ".",
        )


def _note_gaps(table: Table, name: str, is_gap: NDArray[np.bool_], has_choices: bool) -> None:
    """JSON and Parquet can write an empty list, so a null may mean something else."""
    if table.format in ("jsonl", "parquet", "arrow", "frame") and not has_choices and is_gap.any():
        note(
            f"{table.path.name}: rows without a value in {quote(name)} ({is_gap.sum():,}, first at "
            f"{table.where(int(is_gap.argmax()))}) count as having no tags. If nobody labelled them, set ",
            Option("unknown"),
            " to ''.",
        )
