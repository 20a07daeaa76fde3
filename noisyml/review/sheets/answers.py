"""The cells in which a person answers for a row: a column for each tag, or a column of lists."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels import Labels, Tag, as_labels, name_some
from noisyml.labels.names import name_key, quote
from noisyml.labels.text import SEPARATORS, split_cell
from noisyml.readers.cells.values import cell_text
from noisyml.readers.dataset import Dataset
from noisyml.readers.roles.label_columns import TICKS
from noisyml.readers.spreadsheet import column_named, letters
from noisyml.readers.table import Table
from noisyml.review.sheets.columns import (
    ABOUT_ROWS,
    RESERVED,
    column_texts,
    has_column,
    read_marks,
    unreserved_headers,
)
from noisyml.review.sheets.rewriting import PREFIX, TagNames, confusable, unclear_name
from noisyml.review.sheets.rows import ON, UNKNOWN, States, contradictions, states_of

UNSURE = ("unsure", "?")
_NO_TAGS = ("none", "(none)", "-", "[]")


def answer_headers(tags: Sequence[Tag]) -> list[str]:
    """A column name for each tag: ``tag: NAME`` where its own is taken, or could be read as another's."""
    names = list(map(str, tags))
    taken, pairs = set(map(letters, RESERVED)), zip(names, confusable(names), strict=True)
    return [
        PREFIX + name if is_confusable or letters(name) in taken else name for name, is_confusable in pairs
    ]


def tag_columns(table: Table, labels: Labels) -> dict[int, str]:
    """The sheet's column for each tag that has one."""
    headers = unreserved_headers(table)
    columns: dict[int, str] = {}
    names = TagNames(labels.tags, headers)
    for header in headers:
        if len(found := names.fitting(header)) > 1:
            raise unclear_name(header, found, labels.tags, "the head of a column")
        if found and columns.setdefault(found[0], header) != header:
            raise ValueError(
                f"The columns {name_some([columns[found[0]], header])} both stand for the tag "
                f"{quote(labels.tags[found[0]])}. Keep one."
            )
    return columns


def read_answers(table: Table, rest: Table, dataset: Dataset, columns: dict[int, str]) -> States:
    """Lines × tags, from the tags' own ``columns`` and from a column of lists among the ``rest``."""
    labels = dataset.labels
    answers = np.full((len(table.frame), labels.shape[1]), UNKNOWN, dtype=np.uint8)
    for tag, name in columns.items():
        remedy = "Write 1 or 0 (or yes or no), or leave it empty if it was not checked."
        answers[:, tag] = read_marks(table, name, dict.fromkeys(TICKS, ON), remedy)
    own = dataset.label_columns if len(dataset.label_columns) == 1 else []
    lists = column_named(rest, "true_tags", *own)
    if lists is None and not columns:
        raise ValueError(
            f"No column is named for one of the tags {name_some(labels.tags, 10)}, and none is named "
            "true_tags. Give a filled-in to_check.csv, or the label_errors.csv, of an audit of this data."
        )
    used = {lists, labels.row_ids.name, *table.index_columns, *(column_named(rest, n) for n in ABOUT_ROWS)}
    unused = [name for name in rest.frame if name not in used and {"0", "1"} & set(column_texts(table, name))]
    if unused and (len(columns) < labels.shape[1] or has_column(rest, "key")):
        note(f"{table.path.name}: the column {name_some(unused)} is no tag of the data, and was not read.")
    if lists is None:
        return answers
    listed = _listed(table, lists, dataset)
    if (clash := contradictions(answers, listed)).any():
        at, tag = np.argwhere(clash)[0]
        raise ValueError(
            f"At {table.where(at)}, {quote(lists)} and the column {quote(labels.tags[tag])} disagree. Clear "
            "one."
        )
    return np.minimum(answers, listed)


def _listed(table: Table, name: str, dataset: Dataset) -> States:
    """A list checks its whole row. An empty cell is unchecked, but in the data's own column means no tags."""
    cells = [c if isinstance(c, list | np.ndarray) else cell_text(c).strip() for c in table.frame[name]]
    tags, is_ours = dataset.labels.tags, name == column_named(table, "true_tags")
    unsure = set(UNSURE) - set(map(name_key, tags)) if is_ours else set()
    cells = ["" if isinstance(cell, str) and name_key(cell) in unsure else cell for cell in cells]
    is_empty = np.array([isinstance(cell, str) and not cell for cell in cells])
    if not is_ours and is_empty.any():
        note(f"{table.path.name}: an empty cell in {quote(name)} is read as checked, with no tags.")
    names, keys = TagNames(tags, [cell for cell in cells if isinstance(cell, str)]), set(map(name_key, tags))
    word = None if dataset.origin is None else dataset.origin.style.no_tags
    nothing = {*_NO_TAGS, name_key(word or "")} - keys
    lists = []
    for at, cell in enumerate(cells):
        if not isinstance(cell, str):
            lists.append(list(cell))
        elif name_key(cell) in nothing:
            lists.append([])
        elif len(found := names.fitting(cell)) > 1:
            raise unclear_name(cell, found, tags, table.where(at))
        else:
            parts = _split(cell, keys)
            is_list = len(parts) > 1 and set(map(name_key, parts)) <= keys and name_key(cell) not in keys
            lists.append([names.names[found[0]]] if found and not is_list else parts)
    column = pd.Series(lists, index=table.places, dtype=object)
    listed = as_labels(column, tags=tags, form="lists", name=f"column {quote(name)}")
    states = states_of(listed, slice(None))
    states[is_empty & is_ours] = UNKNOWN
    return states


def _split(cell: str, tags: set[str]) -> list[str]:
    """People change separators from line to line, so each cell takes the one that gives known tags."""
    readings = [split_cell(cell, separator) for separator in (None, *SEPARATORS, "\n", " ")]
    return max(readings, key=lambda names: sum(name_key(name) in tags for name in names) / max(len(names), 1))
