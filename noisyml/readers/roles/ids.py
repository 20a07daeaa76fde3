"""Ids, groups, and rows that take several lines: one per tag, or one per annotator's vote."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.messages import Message, Option, note, refusal
from noisyml.labels import Labels, Votes
from noisyml.labels.core import all_known
from noisyml.labels.matrix import UNKNOWN_WORDS
from noisyml.labels.names import name_key, name_some, quote
from noisyml.readers.cells.values import cell_text, is_error, keyed_cells
from noisyml.readers.folders import FILE
from noisyml.readers.table import Table


class Grouping(NamedTuple):
    """The row of the data set that each line of a table belongs to, and the rows' ids."""

    rows: NDArray[np.intp]
    ids: pd.Index | None


def read_names(table: Table, column: str, role: str, remedy: str) -> pd.Index:
    """A column that names something on every line: whole numbers as they are, and all else as text."""
    cells = table.frame[column].tolist()
    if all(type(cell) is int for cell in cells):
        return pd.Index(cells, name=column)
    cells = [cell_text(cell).strip() for cell in cells]
    if "" in cells:
        raise refusal(
            f"The {role} column {quote(column)} is empty at {table.where(cells.index(''))}. ", remedy, "."
        )
    for row, cell in enumerate(cells):
        if is_error(cell):
            raise refusal(
                f"The {role} in {table.cell(row, column)} is the error {quote(cell)}. ", remedy, "."
            )
    return pd.Index(cells, name=column)


def group_lines(table: Table, id_column: str | None, may_repeat: bool) -> Grouping:
    """Lines with one id are one row if ids ``may_repeat``. Rows keep the order of their first lines."""
    if id_column is None and table.is_no_vote is not None:
        return Grouping(pd.factorize(table.records)[0], None)
    if id_column is None:
        starts_later = table.format == "parquet" and table.records is None and table.lines[:1].any()
        ids = pd.RangeIndex(table.lines[0], table.lines[-1] + 1) if starts_later else None
        return Grouping(np.arange(len(table.frame)), ids)
    own_id = Message("Give every row its own id, or leave out ", Option("id"))
    remedy = "Give every line its row's id" if may_repeat else own_id
    ids = read_names(table, id_column, "id", remedy)
    rows, distinct = pd.factorize(ids)
    if len(distinct) < len(ids) and not may_repeat:
        first, again = _first_repeat(rows)
        found = f"The id {quote(ids[again])} stands at both {table.where(first)} and {table.where(again)}. "
        if (
            FILE in table.added_columns
            and not pd.MultiIndex.from_arrays([ids, table.frame[FILE]]).has_duplicates
        ):
            remedy = Message("If each file holds one annotator's votes, pass ", Option("annotator", FILE))
            raise refusal(found, remedy, ". If not: ", own_id, ".")
        raise refusal(
            found,
            remedy,
            ". ",
            Option("merge_rows", True),
            " is for one line per tag, ",
            Option("annotator"),
            " for one line per vote, and ",
            Option("fold_by"),
            " for different rows that belong together.",
        )
    return Grouping(rows, distinct.rename(id_column))


def _first_repeat(codes: NDArray[np.intp]) -> tuple[int, int]:
    again = int(pd.Index(codes).duplicated().argmax())
    return int((codes == codes[again]).argmax()), again


def one_line_per_row(table: Table, grouping: Grouping, columns: Sequence[str]) -> Table:
    """These columns with one cell per row. A row's lines must agree, but all save one may be empty."""
    firsts = np.unique(grouping.rows, return_index=True)[1]
    if len(firsts) == len(table.frame):
        return table
    records = table.records if table.is_no_vote is not None else None
    if grouping.ids is None or (records is not None and len(np.unique(records)) == len(firsts)):
        return table.take(firsts)  # the lines of a row are copies of one record
    cells = {}
    for name in columns:
        codes, keys = keyed_cells(column := table.frame[name])
        filled = np.flatnonzero(np.array([key not in UNKNOWN_WORDS for key in keys])[codes])
        chosen = firsts.copy()
        rows, earliest = np.unique(grouping.rows[filled], return_index=True)
        chosen[rows] = filled[earliest]
        if (differing := filled[codes[filled] != codes[chosen[grouping.rows[filled]]]]).size:
            row = grouping.rows[differing[0]]
            shown = [f"{quote(column.iloc[at])} at {table.where(at)}" for at in (chosen[row], differing[0])]
            raise refusal(
                f"The lines of the id {quote(grouping.ids[row])} differ in {quote(name)}: {shown[0]}, and "
                f"{shown[1]}. Correct one; or, if the column does not describe the row, name it in ",
                Option("ignore"),
                ".",
            )
        cells[name] = column.iloc[chosen].reset_index(drop=True)
    bare = replace(table, frame=table.frame[[]]).take(firsts)
    return replace(bare, frame=pd.DataFrame(cells, index=range(len(firsts))))


def merge_labels(labels: Labels, rows: NDArray[np.intp]) -> Labels:
    """A row has each tag that any of its lines has. A cell is unknown if it is so on all of them."""
    lines = sparse.csr_array((np.ones(len(rows), np.int32), (rows, np.arange(len(rows)))))
    values = (lines @ labels.values > 0).view(np.uint8)
    return Labels(
        values, all_known(values.shape) if labels.complete else lines @ labels.known > 0, labels.tags
    )


def _one_spelling(annotators: pd.Index, rows: NDArray[np.intp], table: Table) -> pd.Index:
    """Names that differ only in letter case or spaces are one person, unless both vote on one row."""
    counts = annotators.value_counts()
    keys = pd.Series([name_key(name) for name in counts.index], counts.index)
    if keys.is_unique:
        return annotators
    pairs = pd.DataFrame({"row": rows, "name": annotators}).drop_duplicates()
    pairs["key"] = keys[pairs["name"]].to_numpy()
    keys = keys[~keys.isin(pairs["key"][pairs.duplicated(["row", "key"])])]
    spellings = [list(own.index) for _, own in keys.groupby(keys) if len(own) > 1]
    if spellings:
        note(
            f"{table.path.name}: these spellings count as one annotator: "
            f"{name_some(map(' = '.join, spellings))}."
        )
    commonest = {name: own[0] for own in spellings for name in own}
    return annotators.map(lambda name: commonest.get(name, name))


def read_votes(
    table: Table, grouping: Grouping, n_rows: int, labels: Labels, column: str, merge_rows: bool
) -> tuple[Votes, NDArray[np.intp]]:
    """One vote per line; with ``merge_rows``, one per row and annotator. Then each vote's first line."""
    annotators = read_names(table, column, "annotator", "Name who gave each vote")
    annotators = _one_spelling(annotators, grouping.rows, table)
    codes, distinct = pd.factorize(annotators)
    pairs = pd.factorize(grouping.rows * len(distinct) + codes)[0]
    firsts = np.unique(pairs, return_index=True)[1]
    if len(firsts) < len(pairs):
        if not merge_rows:
            first, again = _first_repeat(pairs)
            row = grouping.rows[again] if grouping.ids is None else grouping.ids[grouping.rows[again]]
            raise refusal(
                f"The annotator {quote(annotators[again])} votes on the id {quote(row)} at both "
                f"{table.where(first)} and {table.where(again)}. Keep one line per id and annotator; or, if "
                "each line holds one tag of a vote, set ",
                Option("merge_rows", True),
                ".",
            )
        labels = merge_labels(labels, pairs)
    return Votes(grouping.rows[firsts], annotators[firsts], labels, n_rows, index=grouping.ids), firsts


def read_groups(table: Table, name: str) -> NDArray[np.intp]:
    """Number the groups; a row with an empty cell is a group of its own."""
    texts = [cell_text(cell) for cell in table.frame[name].tolist()]
    for row, text in enumerate(texts):
        if is_error(text):
            raise refusal(
                "The column of ",
                Option("fold_by"),
                f" holds the error {quote(text)} in {table.cell(row, name)}. Correct it, or leave the cell "
                "empty.",
            )
    return pd.factorize(np.array([name_key(text) or row for row, text in enumerate(texts)], dtype=object))[0]
