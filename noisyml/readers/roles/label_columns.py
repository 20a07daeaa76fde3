"""Read a table's labels: one column per tag here, and a single column of lists in ``tag_lists``."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note, refusal
from noisyml.labels import Labels, as_labels
from noisyml.labels.core import no_labels
from noisyml.labels.lists import are_answers
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import find_names, name_key, quote
from noisyml.labels.paths import with_ancestors
from noisyml.readers.cells.values import distinct_cells, is_error, value_key
from noisyml.readers.doubts.labels import warn_of_no_tags_column, warn_of_paths
from noisyml.readers.doubts.votes import refuse_other_votes, warn_of_vote_columns
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle
from noisyml.readers.roles.tag_lists import read_lists
from noisyml.readers.table import Table, is_blank

TICKS = ("x", "✓", "✔")
# Answers that count only in one of several label columns: in a lone column they may be the names of tags.
_OTHER_YES = "on checked selected si sì sim tak да 是 はい ☑ ☒ verdadero verdadeiro vero waar истина"
_OTHER_NO = "off unchecked unselected não nao nie nee nej нет 否 いいえ ☐ falso onwaar ложь"
_OTHER_ANSWERS = dict.fromkeys(_OTHER_YES.split(), 1.0) | dict.fromkeys(_OTHER_NO.split(), 0.0)
_PLURAL_NAMES = ("tags", "labels")  # a column of this name is more likely lists than one tag


def read_labels(table: Table, columns: list[str], options: ReadOptions) -> tuple[Labels, LabelStyle]:
    """The labels in these columns, and how they are written. Messages name the lines of the file."""
    if not columns:
        return no_labels(len(table.frame)), LabelStyle()
    if len(columns) == 1 and _holds_lists(table, columns[0], options):
        labels, style = read_lists(table, columns[0], options)
    else:
        labels, style = _from_matrix(table, columns, options)
    if options.tag_path is None:
        warn_of_paths(table, labels)
        return labels, style
    adds_tags = options.tags is None and style.form == "lists"
    return with_ancestors(labels, options.tag_path, adds_tags), replace(style, tag_path=options.tag_path)


def _number(cell: object, options: ReadOptions) -> float:
    """1, 0, -1, or NaN for unknown; any other number for a cell that is none of these."""
    if isinstance(cell, list | dict | np.ndarray):
        return np.inf
    key = value_key(cell)
    if key in options.unknown_keys:
        return np.nan
    if key in options.no_tags_keys:
        return 0.0
    return float(key) if key in ("-1", "0", "1") else cell_value(cell)


def _holds_lists(table: Table, name: str, options: ReadOptions) -> bool:
    """Whether a lone label column names tags, and is not the 0 and 1 of a single tag."""
    if options.separator is not None:
        return True
    if options.tags is not None:
        return len(options.tags) > 1 or find_names([name], options.tags) == [None]
    if (classes := table.class_names.get(name)) and [cell_value(each) for each in classes] != [0, 1]:
        return True
    cells = distinct_cells(table.frame[name])[1]
    numbers = [_number(cell, options) for cell in cells]
    values = {number for number in numbers if not np.isnan(number)}
    words = {
        name_key(cell)
        for cell in cells
        if isinstance(cell, str) and cell.strip().isalpha() and cell_value(cell) in (0, 1)
    }
    if not values or not (values <= {-1, 0, 1} and are_answers(words)):
        return True
    if words and values == {0} and any(map(is_blank, cells)):  # "no" or nothing would say nothing
        return True
    if {-1, 0} <= values:  # three classes, such as sentiments, unless an option says otherwise
        return True
    return name_key(name) in _PLURAL_NAMES and bool(words) and (len(words) == 1 or max(map(len, words)) == 1)


def _from_matrix(table: Table, columns: list[str], options: ReadOptions) -> tuple[Labels, LabelStyle]:
    numbers = np.empty((len(table.frame), len(columns)), dtype=np.float32, order="F")
    empty, ticked = np.zeros(numbers.shape, dtype=bool, order="F"), False
    for at, name in enumerate(columns):
        try:
            numbers[:, at], empty[:, at], has_ticks = _read_column(table, name, options)
        except ValueError:
            refuse_other_votes(table, columns, options)
            raise
        ticked |= has_ticks
    blank = "unknown" if "" in options.unknown_keys else options.blank
    negative = numbers == -1
    if is_signed := bool(negative.any()):
        if (numbers == 0).any() or (blank != "unknown" and empty.any()):
            refuse_other_votes(table, columns, options)
            row, column = np.argwhere(negative)[0]
            raise refusal(
                f"The label column {quote(columns[column])} holds -1 at {table.where(row)}, a third value "
                "beside on and off. If it means 'uncertain', set ",
                Option("unknown"),
                " to -1. If -1 is off and 0 is uncertain, set it to 0. If -1 is off and empty cells are "
                "unknown, set ",
                Option("blank"),
                " to 'unknown'.",
            )
        numbers[negative] = 0
    warn_of_vote_columns(table, columns, numbers, options)
    if blank is None and empty.any():
        blank = _meaning_of_blank(table, columns, numbers, empty, ticked)
    if blank == "absent":
        numbers[empty] = 0
    # With no_tags, a column named by that word only says that the others are off.
    kept = [at for at, name in enumerate(columns) if value_key(name) not in options.no_tags_keys]
    frame = pd.DataFrame(numbers, columns=columns, copy=False)
    labels = as_labels(
        frame if len(kept) == len(columns) else frame.iloc[:, kept], tags=options.tags, name="the file"
    )
    warn_of_no_tags_column(table, labels)
    word = next((name for name in columns if value_key(name) in options.no_tags_keys), None)
    return labels, LabelStyle("columns", no_tags=word, is_signed=is_signed)


def _read_column(
    table: Table, name: str, options: ReadOptions
) -> tuple[NDArray[np.float32], NDArray[np.bool_], bool]:
    """One tag's 1, 0, -1 or NaN per row; which cells are empty; and whether any is a tick such as "x"."""
    codes, cells = distinct_cells(table.frame[name])
    if table.format == "arff":
        cells = ["?" if cell is None else cell for cell in cells]
    if len(classes := table.class_names.get(name, ())) == 2:  # Hugging Face writes -1 for a withheld class
        meanings = dict(enumerate((1, 0) if _starts_with_yes(classes, name) else (0, 1)))
        cells = [meanings.get(cell, None if cell == -1 else cell) for cell in cells]  # type: ignore[call-overload]
    keys = [name_key(cell) if isinstance(cell, str) else None for cell in cells]
    # Surveys tick a box by repeating the column's name, which may well be "no".
    repeats_name = not name.isdecimal() and set(keys) - {"", None} == {name_key(name)}
    ticks = [bool(key) and (key in TICKS or repeats_name) and key not in options.unknown_keys for key in keys]
    numbers = np.array(
        [1 if tick else _number(cell, options) for cell, tick in zip(cells, ticks, strict=True)]
    )
    numbers = np.where(np.isinf(numbers), [_OTHER_ANSWERS.get(key or "", np.inf) for key in keys], numbers)
    wrong = ~(np.isin(numbers, (-1, 0, 1)) | np.isnan(numbers))[codes]
    if wrong.any():
        row = int(wrong.argmax())
        cell = cells[codes[row]]
        where = table.place(row, name)
        raise refusal(
            f"The label column {quote(name)} holds {'the error ' * is_error(cell)}{quote(cell)} at {where}. "
            "Write 1 or 0 (or yes or no, true or false); name the value in ",
            Option("unknown"),
            " if that is what it means; or correct ",
            Option("labels"),
            ".",
        )
    return numbers.astype(np.float32)[codes], np.array([is_blank(cell) for cell in cells])[codes], any(ticks)


def _starts_with_yes(classes: tuple[str, ...], name: str) -> bool:
    """Whether the first of a column's two named classes is the one that has the tag."""
    first, second = map(name_key, classes)
    denies = re.match(r"(no|not|non|un|neg|negative|absent)([\W_]|$)", second) or second.endswith(first)
    return cell_value(first) == 1 or cell_value(second) == 0 or first == name_key(name) or bool(denies)


def _meaning_of_blank(
    table: Table, columns: list[str], numbers: NDArray[np.float32], empty: NDArray[np.bool_], ticked: bool
) -> str:
    """Beside written zeros an empty cell is unknown, and beside ticks alone it is absent."""
    row, column = np.argwhere(empty)[0]
    first = f"first at {table.where(row)}, column {quote(columns[column])}"
    if (numbers == 0).any() or not (numbers == 1).any():
        note(
            f"{table.path.name}: empty label cells ({empty.sum():,}, {first}) count as unknown. If they "
            "mean 'no', set ",
            Option("blank"),
            " to 'absent'.",
        )
        return "unknown"
    if ticked:
        return "absent"
    raise refusal(
        f"The label columns have empty cells ({first}) but no 0, so an empty cell could mean 'no' or 'not "
        "checked'. Set ",
        Option("blank"),
        " to 'absent' or 'unknown'.",
    )
