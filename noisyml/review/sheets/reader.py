"""The one reader: a table becomes a ``Sheet`` of lines, whoever wrote it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress, repeat
from pathlib import Path
from typing import Any

import numpy as np

from noisyml.labels.names import name_key, name_some
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import find_format, naming, read_text
from noisyml.readers.spreadsheet import column_named, read_sheet
from noisyml.readers.table import Table
from noisyml.review.sheets.answers import read_answers, tag_columns
from noisyml.review.sheets.changes import accepted_lines, class_changes, tag_changes
from noisyml.review.sheets.columns import (
    FIX_COLUMNS,
    RESERVED,
    column_texts,
    has_column,
    row_numbers,
    texts_under,
)
from noisyml.review.sheets.draws import lines_in_use, read_draws
from noisyml.review.sheets.keys import read_keys
from noisyml.review.sheets.line import Holds, Line, Sheet
from noisyml.review.sheets.rows import OFF, UNKNOWN

NOTHING_CHECKED = "Nothing is checked yet. Write 1 or 0 under the tags, or list them in true_tags."
# A column of ours with one of these names holds no ids, even if the data's ids have that name.
_NO_IDS = ("row", "text", "key", "tag", "given", "suggested", "probability", "fix", "accept", "column")


def open_fixes(path: Path) -> Table | None:
    """The table of a sheet, or None for a label_errors.csv whose lines were all deleted."""
    with naming(path):
        if find_format(path) == "csv":
            lines = [line for line in read_text(path).lines() if line.strip(",; \t\r\n")]
            if len(lines) == 1 and "suggested" in lines[0].lower():
                return None
    return read_sheet(path, [*FIX_COLUMNS, *RESERVED])


def what_it_holds(table: Table, *, expects_fixes: bool = False, row_columns: Sequence[object] = ()) -> Holds:
    """Told from the columns. Where they allow either reading, it is the one that the caller expects.

    ``row_columns`` are the data's own columns by which a sheet may name its rows.
    """
    has_tag, has_suggested = has_column(table, "tag"), has_column(table, "suggested")
    if expects_fixes:
        names_rows = has_column(table, "row", "id", "key", "text", *row_columns)
        has_own_answers = names_rows and not has_column(table, "tag", "suggested", "accept")
        lists_fixes = not (has_own_answers or has_column(table, "true_tags"))
    else:
        lists_fixes = has_tag + has_suggested + has_column(table, "given", "probability") >= 2
    if not lists_fixes:
        return Holds.ANSWERS
    needed = ("tag", "suggested") if has_column(table, "fix", "swap_with", "row_tags") else ("suggested",)
    if lacking := [name for name in needed if not has_column(table, name)]:
        raise ValueError(
            f"The column {name_some(lacking)} is missing. Give lines of the label_errors.csv of an audit, or "
            "a filled-in to_check.csv."
        )
    return Holds.TAG_FIXES if has_tag else Holds.CLASS_FIXES


def read_lines(table: Table, holds: Holds, dataset: Dataset, *, keeps_unsure: bool = False) -> Sheet:
    """The lines that count: accepted fixes, answers, and the lines of a plan that were passed over."""
    if holds is Holds.ROWS:
        return _sheet(table, holds, dataset)
    if holds is Holds.ANSWERS:
        return _answer_sheet(table, dataset, keeps_unsure)
    table, labels = accepted_lines(table), dataset.labels
    changes = (tag_changes if holds is Holds.TAG_FIXES else class_changes)(table, labels)
    other_tags = np.full(labels.shape[1], UNKNOWN if holds is Holds.TAG_FIXES else OFF, dtype=np.uint8)
    has_row_tags = holds is Holds.TAG_FIXES and has_column(table, "row_tags")
    row_tags = texts_under(table, "row_tags") if has_row_tags else repeat(None)
    return _sheet(table, holds, dataset, answer=repeat(other_tags), changes=changes, row_tags=row_tags)


def _answer_sheet(table: Table, dataset: Dataset, keeps_unsure: bool) -> Sheet:
    columns = tag_columns(table, dataset.labels)
    rest = replace(table, frame=table.frame.drop(columns=list(columns.values())))
    answers = read_answers(table, rest, dataset, columns)
    answered = np.asarray((answers != UNKNOWN).any(axis=1))
    if not (answered.any() or keeps_unsure):
        raise ValueError(NOTHING_CHECKED)
    draws, drawn_labels = read_draws(table, dataset.labels.tags)
    used = lines_in_use(draws, answered) | keeps_unsure
    fields: dict[str, Iterable[Any]] = {"answer": answers, "draw": draws, "drawn_labels": drawn_labels}
    kept = {name: compress(column, used) for name, column in fields.items()}
    return _sheet(rest.take(used), Holds.ANSWERS, dataset, dataset.text_columns, **kept)


def _sheet(
    table: Table, holds: Holds, dataset: Dataset, text_columns: Sequence[str] = (), **fields: Iterable[Any]
) -> Sheet:
    """Read the columns that name a row. ``fields`` are the lines' other fields, each as a column."""
    own = None if dataset.labels.index is None else dataset.labels.index.name
    id_column = column_named(table, *(("id", own) if name_key(own) in _NO_IDS else (own, "id")))
    fields |= {
        "where": map(table.where, range(len(table.frame))),
        "key": read_keys(table),
        "position": row_numbers(table),
        "id": column_texts(table, id_column),
        "text": texts_under(table, "text", *text_columns),
    }
    each_line = zip(*fields.values(), strict=False)
    lines = [Line(**dict(zip(fields, cells, strict=True))) for cells in each_line]
    return Sheet(table.path.name, holds, lines, id_column, has_column(table, "row_tags", "key"))
