"""Read a table's labels: one column of tag lists, or one column per tag."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels import Labels, Tag, as_labels
from noisyml.labels.core import all_known
from noisyml.labels.matrix import UNKNOWN_WORDS, cell_value, is_missing
from noisyml.labels.names import find_names, name_key, name_some, quote
from noisyml.readers.files import note, option
from noisyml.readers.table import Table, is_blank

SEPARATOR_NAMES = {"space": " ", "tab": "\t", "\\t": "\t", "\\n": "\n"}
TICKS = ("x", "✓", "✔")


def no_labels(n_rows: int) -> Labels:
    """The labels of data that has no label columns."""
    return Labels(np.zeros((n_rows, 0), dtype=np.uint8), all_known((n_rows, 0)), ())


def read_labels(
    table: Table, columns: list[str], tags: Sequence[Tag] | None, separator: str | None, blank: str | None
) -> Labels:
    """The labels in these columns; messages name the lines of the file."""
    if blank not in (None, "absent", "unknown"):
        raise ValueError(f"{option('blank')} must be 'absent' or 'unknown', not {quote(blank)}.")
    if not columns:
        return no_labels(len(table.frame))
    if len(columns) == 1 and (separator is not None or _holds_lists(table.frame[columns[0]], tags)):
        return _from_lists(table, columns[0], tags, separator)
    return _from_matrix(table, columns, tags, blank)


def _holds_lists(column: pd.Series, tags: Sequence[Tag] | None) -> bool:
    if tags is not None:
        return len(tags) > 1 or find_names([column.name], tags) == [None]
    numbers = np.array([cell_value(cell) for cell in column.tolist()])
    return bool(np.isnan(numbers).all() or not ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all())


def _from_lists(table: Table, name: str, tags: Sequence[Tag] | None, separator: str | None) -> Labels:
    cells = [_number_as_name(cell) for cell in table.frame[name].tolist()]
    single = all(is_missing(cell) or (isinstance(cell, str) and cell.isalnum()) for cell in cells)
    labels = as_labels(
        pd.Series(cells, index=table.places, dtype=object),
        tags=tags,
        separator=SEPARATOR_NAMES.get(separator or "", separator),
        form="lists" if single or separator is not None else "auto",
        name=f"column {quote(name)}",
    )
    if table.format in ("jsonl", "parquet") and (nulls := np.flatnonzero(list(map(is_missing, cells)))).size:
        note(
            f"{table.path.name}: rows without a value in {quote(name)} ({nulls.size:,}, first at "
            f"{table.where(nulls[0])}) count as having no tags. If nobody labelled them, remove them."
        )
    if odd := [tag for tag in labels.tags if name_key(tag) in UNKNOWN_WORDS]:
        note(
            f"{table.path.name}: {name_some(odd)} in {quote(name)} is read as a tag. An empty cell means no "
            "tags."
        )
    return labels


def _number_as_name(cell: object) -> object:
    """A lone number in a column of lists is a name, as it would be in a CSV file."""
    if isinstance(cell, int | float) and not is_missing(cell):
        return str(cell).removesuffix(".0")
    return cell


def _from_matrix(table: Table, columns: list[str], tags: Sequence[Tag] | None, blank: str | None) -> Labels:
    numbers = np.empty((len(table.frame), len(columns)), dtype=np.float32, order="F")
    empty, ticked = np.zeros(numbers.shape, dtype=bool, order="F"), False
    for at, name in enumerate(columns):
        numbers[:, at], empty[:, at], has_ticks = _read_column(table, name)
        ticked |= has_ticks
    if blank is None and empty.any():
        blank = _meaning_of_blank(table, columns, numbers, empty, ticked)
    if blank == "absent":
        numbers[empty] = 0
    return as_labels(pd.DataFrame(numbers, columns=columns, copy=False), tags=tags, name="the file")


def _read_column(table: Table, name: str) -> tuple[NDArray[np.float32], NDArray[np.bool_], bool]:
    """One tag's 0, 1 or NaN per row; which cells are empty; and whether any is a tick such as "x"."""
    column = table.frame[name]
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # a cell holds a list
        codes, distinct = np.arange(len(column)), column
    cells = [*distinct.tolist(), "?" if table.format == "arff" else None]
    ticks = [isinstance(cell, str) and name_key(cell) in TICKS for cell in cells]
    numbers = np.array([1 if tick else cell_value(cell) for cell, tick in zip(cells, ticks, strict=True)])
    wrong = ~((numbers == 0) | (numbers == 1) | np.isnan(numbers))[codes]
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"The label column {quote(name)} holds {quote(column.iloc[row])} at {table.where(row)}. Write 1 "
            f"or 0 (or yes or no, true or false), or ? where it is unknown; or correct {option('labels')}."
        )
    return numbers.astype(np.float32)[codes], np.array([is_blank(cell) for cell in cells])[codes], any(ticks)


def _meaning_of_blank(
    table: Table, columns: list[str], numbers: NDArray[np.float32], empty: NDArray[np.bool_], ticked: bool
) -> str:
    """Beside written zeros an empty cell is unknown, and beside ticks alone it is absent."""
    row, column = np.argwhere(empty)[0]
    first = f"first at {table.where(row)}, column {quote(columns[column])}"
    if (numbers == 0).any() or not (numbers == 1).any():
        note(
            f"{table.path.name}: empty label cells ({empty.sum():,}, {first}) count as unknown. If they mean "
            f"'no', set {option('blank')} to 'absent'."
        )
        return "unknown"
    if ticked:
        return "absent"
    raise ValueError(
        f"The label columns have empty cells ({first}) but no 0, so an empty cell could mean 'no' or 'not "
        f"checked'. Set {option('blank')} to 'absent' or 'unknown'."
    )
