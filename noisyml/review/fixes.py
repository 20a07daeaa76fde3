"""label_errors.csv: the suggested fixes, and which of them a person accepted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels import Labels, name_some
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import find_names, name_key, quote
from noisyml.readers.files import find_format, naming, note, read_text
from noisyml.readers.spreadsheet import column_named, read_sheet
from noisyml.readers.table import Table
from noisyml.review.rows import (
    STALE,
    DataRows,
    Texts,
    column_texts,
    describe_rows,
    locate,
    read_answers,
    tags_on,
)

FIX_COLUMNS = ("row", "tag", "given", "suggested", "probability", "accept")
_OTHER_COLUMNS = ("id", "fix", "swap_with", "text", "row_tags", "column")
_VERDICTS = dict.fromkeys(("accept", "accepted", "ok", "✓", "✔"), 1.0) | dict.fromkeys(
    ("reject", "rejected", "✗", "✘"), 0.0
)
BETWEEN_TAGS = "; "


@dataclass(frozen=True)
class Fix:
    """One cell of the labels, and its new value."""

    row: int
    column: int
    value: int


def fixes_table(
    errors: pd.DataFrame, labels: Labels, texts: Texts | None, label_columns: list[str]
) -> pd.DataFrame:
    """The table of ``find_label_errors``, whose rows are positions, as a person reviews it.

    A swap stands once, so that deleting its line rejects it.

    Parameters
    ----------
    errors : DataFrame
        The result of ``find_label_errors`` for labels without an index.
    labels : Labels
        The given labels, such as ``dataset.labels`` or ``as_labels(Y)``.
    texts : sequence of str or None
        Each row's text, to show to the reviewer.
    label_columns : list of str
        The data's label columns. A single one is recorded, so that ``apply_fixes`` finds it again.

    Returns
    -------
    DataFrame
        The lines of label_errors.csv, with an empty column accept. Save it with ``write_table``.
    """
    pairs = [frozenset(map(str, pair)) for pair in zip(errors["tag"], errors["swap_with"], strict=True)]
    repeats = pd.Series(list(zip(errors["row"], pairs, strict=True)), dtype=object).duplicated().to_numpy()
    errors = errors[~repeats].reset_index(drop=True)
    rows = errors["row"].to_numpy(dtype=np.intp)
    about = describe_rows(labels, texts, rows)
    table = errors.assign(probability=errors["probability"].round(6), accept="")
    table.insert(1, "id", about["id"])
    if texts is not None:
        table["text"] = about["text"]
    table["row_tags"] = [BETWEEN_TAGS.join(tags_on(labels, row)) for row in rows]
    if len(label_columns) == 1:
        table["column"] = label_columns[0]
    return table


def read_fix_sheet(path: Path) -> Table | None:
    """The file, or None if all its lines were deleted."""
    with naming(path):
        if find_format(path) == "csv":
            lines = [line for line in read_text(path).lines() if line.strip(",; \t\r\n")]
            if len(lines) == 1 and "suggested" in lines[0].lower():
                return None
    return read_sheet(path, FIX_COLUMNS)


def lists_fixes(table: Table) -> bool:
    """Whether the table has one line per suspected cell, as label_errors.csv has."""
    return None not in (column_named(table, "tag"), column_named(table, "suggested", "given", "probability"))


def is_reviewed(path: Path) -> bool:
    """Whether a label_errors.csv may hold someone's verdicts."""
    try:
        table = read_fix_sheet(path)
    except ValueError:
        return True
    if table is None:
        return False
    ours = {column_named(table, name) for name in (*FIX_COLUMNS, *_OTHER_COLUMNS) if name != "accept"}
    return any(any(column_texts(table, name)) for name in table.frame.columns if name not in ours)


def accepted_lines(table: Table) -> Table:
    """All lines, less those marked no; but if any is marked yes, only those."""
    if lacking := [name for name in ("tag", "suggested") if column_named(table, name) is None]:
        raise ValueError(
            f"The column {name_some(lacking)} is missing. Fixes are lines of the label_errors.csv of an "
            "audit."
        )
    name = column_named(table, "accept", "accepted")
    if name is None or not any(column_texts(table, name)):
        _refuse_other_verdicts(table)
        return table
    verdicts = read_answers(table, name, _VERDICTS, "Write yes or no, or leave it empty.")
    keep = verdicts == 1 if (verdicts == 1).any() else verdicts != 0
    if n_open := int((np.isnan(verdicts) & ~keep).sum()):
        note(f"{table.path.name}: some lines are marked yes, so the {n_open:,} unmarked ones are left out.")
    return table.take(keep)


def _refuse_other_verdicts(table: Table) -> None:
    """Verdicts in a column of the reviewer's own must not be passed over, which would accept every line."""
    ours = {column_named(table, name) for name in (*FIX_COLUMNS, *_OTHER_COLUMNS)}
    for name in table.frame.columns:
        marks = set(map(name_key, column_texts(table, name))) - {""}
        if (
            name not in ours
            and marks
            and all(m in (*_VERDICTS, "x") or cell_value(m) in (0, 1) for m in marks)
        ):
            raise ValueError(
                f"The column {quote(name)} looks like verdicts. Put them under 'accept' as yes or no, or "
                "delete the column."
            )


def read_fixes(table: Table, labels: Labels, data: DataRows) -> list[Fix]:
    """The cells that the accepted lines set. The data must still be what the lines describe."""
    if table.frame.empty:
        return []
    rows, is_confirmed = locate(table, data)
    if not is_confirmed:
        _check_row_tags(table, labels, rows)
    suggested, given = _values(table, "suggested"), _values(table, "given")
    partners = _tag_columns(table, "swap_with", labels)
    values: dict[tuple[int, int], int] = {}
    displaced: dict[tuple[int, int], int] = {}
    for at, (row, column) in enumerate(zip(rows.tolist(), _tag_columns(table, "tag", labels), strict=True)):
        if column is None or np.isnan(suggested[at]):
            raise ValueError(f"The tag or its suggested value is empty at {table.where(at)}. Fill it in.")
        value, partner = int(suggested[at]), partners[at]
        cells = [(column, value, given[at])]
        if partner is not None and value != given[at]:
            cells.append((partner, 1 - value, value))
            removed, added = (partner, column) if value else (column, partner)
            if displaced.setdefault((row, removed), added) != added:
                raise ValueError(f"Two lines swap one tag of row {row}; see {table.where(at)}. Keep one.")
        for cell, new, old in cells:
            _check_cell(labels, row, cell, old, table.where(at))
            if values.setdefault((row, cell), new) != new:
                raise ValueError(f"Two lines disagree on row {row}; see {table.where(at)}. Keep one.")
    return [Fix(row, column, value) for (row, column), value in sorted(values.items())]


def _values(table: Table, wanted: str) -> NDArray[np.float64]:
    name = column_named(table, wanted)
    return (
        np.full(len(table.frame), np.nan) if name is None else read_answers(table, name, {}, "Write 1 or 0.")
    )


def _tag_columns(table: Table, wanted: str, labels: Labels) -> list[int | None]:
    names = column_texts(table, column_named(table, wanted))
    columns = find_names(names, labels.tags)
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name and column is None:
            raise ValueError(
                f"The tag {quote(name)} at {table.where(at)} is not among the data's tags "
                f"{name_some(labels.tags, 10)}. {STALE}"
            )
    return columns


def _check_cell(labels: Labels, row: int, column: int, expected: float, where: str) -> None:
    found = int(labels.values[row, column])  # 0 in an empty cell, which the audit may have read as absent
    if not np.isnan(expected) and found != expected:
        raise ValueError(
            f"At {where}, {quote(labels.tags[column])} of row {row} is given as {expected:.0f}, but in the "
            f"data it is {found}. {STALE}"
        )


def _check_row_tags(table: Table, labels: Labels, rows: NDArray[np.intp]) -> None:
    """Rows without an id or a text can only be recognised by their other tags."""
    if (name := column_named(table, "row_tags")) is None:
        return
    for at, (row, cell) in enumerate(zip(rows, column_texts(table, name), strict=True)):
        padded = f"{BETWEEN_TAGS}{cell}{BETWEEN_TAGS}".casefold()
        listed = [f"{BETWEEN_TAGS}{tag}{BETWEEN_TAGS}".casefold() in padded for tag in labels.tags]
        if not np.array_equal(listed, labels.values[row]):
            raise ValueError(f"Row {row} of the data no longer has the tags of {table.where(at)}. {STALE}")
