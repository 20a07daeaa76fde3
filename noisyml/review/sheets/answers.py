"""Read a sheet of checked rows: a filled-in to_check.csv, or a table of one's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml.labels import Labels, Tag, as_labels, name_some
from noisyml.labels.names import name_key, quote
from noisyml.labels.text import SEPARATORS, split_cell
from noisyml.readers.cells.values import cell_text
from noisyml.readers.dataset import Dataset
from noisyml.readers.roles.label_columns import TICKS
from noisyml.readers.spreadsheet import column_named, letters
from noisyml.readers.table import Table
from noisyml.review.matching.lines import have_changed, locate
from noisyml.review.matching.rewriting import confusable
from noisyml.review.matching.tag_names import PREFIX, TagNames
from noisyml.review.sheets.draws import DRAWN_AS, INCLUSION, ORDER, Draw, Kind, States, read_draws
from noisyml.review.sheets.planned import lines_in_use
from noisyml.review.sheets.rows import DataRows, Fix, Positions, column_texts, read_marks

OUR_COLUMNS = ("row", "id", "text", "key", ORDER, INCLUSION, DRAWN_AS)  # those that hold no answer
RESERVED = (*OUR_COLUMNS, "true_tags", "tag", "suggested")
NOTHING_CHECKED = "Nothing is checked yet. Write 1 or 0 under the tags, or list them in true_tags."
UNSURE = ("unsure", "?")
_NO_TAGS = ("none", "(none)", "-", "[]")


@dataclass(frozen=True)
class Answers:
    """The lines that hold an answer, and those of a plan that were passed over.

    A row may stand on several lines, which then agree; but a suspect's line yields to any other.
    """

    table: Table
    rows: Positions  # each line's row of the data
    values: NDArray[np.float64]  # lines × tags: 1, 0, or NaN where the tag was not checked
    changed: NDArray[np.bool_]  # whether the row's given labels have changed since it was drawn
    draws: list[tuple[Draw, States] | None]  # how a planned sheet drew the row, and its labels then

    @property
    def is_suspect(self) -> NDArray[np.bool_]:
        """Whether each line was answered with the given labels and the model's suggestion in view."""
        return np.array([one is not None and one[0].kind == Kind.SUSPECT for one in self.draws], dtype=bool)

    def as_matrix(self, n_rows: int) -> NDArray[np.float32]:
        """The answers in the shape of the labels."""
        cells = np.full((n_rows, self.values.shape[1]), np.nan, dtype=np.float32)
        is_suspect = self.is_suspect
        for at, row in enumerate(self.rows):
            if is_suspect[at]:
                continue
            if (cells[row] + self.values[at] == 1).any():
                raise ValueError(
                    f"Row {row} has two different answers; see {self.table.where(at)}. Keep one."
                )
            cells[row] = np.fmax(cells[row], self.values[at])
        for row, values in zip(self.rows[is_suspect], self.values[is_suspect], strict=True):
            cells[row] = np.where(np.isnan(cells[row]), values, cells[row])
        return cells

    def as_fixes(self, n_rows: int) -> list[Fix]:
        """Each answered cell, whether or not the data has that value already."""
        cells = self.as_matrix(n_rows)
        return [Fix(row, tag, int(cells[row, tag])) for row, tag in np.argwhere(~np.isnan(cells)).tolist()]


def tag_headers(tags: Sequence[Tag]) -> list[str]:
    """A column name for each tag: ``tag: NAME`` where its own is taken, or could be read as another's."""
    names = list(map(str, tags))
    taken, pairs = set(map(letters, RESERVED)), zip(names, confusable(names), strict=True)
    return [
        PREFIX + name if is_confusable or letters(name) in taken else name for name, is_confusable in pairs
    ]


def other_headers(table: Table) -> list[str]:
    """The columns that can be a tag's."""
    return [name for name in table.frame.columns if name_key(name) not in RESERVED]


def read_answer_sheet(
    table: Table, dataset: Dataset, data: DataRows, *, may_be_fixed: bool = True, every_line: bool = False
) -> Answers:
    """The answers, and the rows that they are about. The data ``may_be_fixed`` since the rows were drawn."""
    columns = _tag_columns(table, dataset.labels)
    values = _values(table, dataset, columns)
    answered = np.asarray(~np.isnan(values).all(axis=1))
    if not (answered.any() or every_line):
        raise ValueError(NOTHING_CHECKED)
    draws = read_draws(table, dataset.labels.tags)
    used = lines_in_use([None if one is None else one[0] for one in draws], answered) | every_line
    table, values, draws = table.take(used), values[used], [draws[at] for at in np.flatnonzero(used)]
    about = replace(table, frame=table.frame.drop(columns=list(columns.values())))

    def is_fixed(at: int, row: int) -> bool:
        return not (values[at] + data.labels.values[row] == 1).any()

    rows = locate(about, data, is_fixed=is_fixed if may_be_fixed else None, text_names=dataset.text_columns)
    return Answers(table, rows, values, np.array(have_changed(about, data, rows), dtype=bool), draws)


def _tag_columns(table: Table, labels: Labels) -> dict[int, str]:
    """The sheet's column for each tag that has one."""
    headers = other_headers(table)
    columns: dict[int, str] = {}
    names = TagNames(labels.tags, headers)
    for header in headers:
        if len(found := names.fitting(header)) > 1:
            raise names.unclear(header, found, "the head of a column")
        if found and columns.setdefault(found[0], header) != header:
            raise ValueError(
                f"The columns {name_some([columns[found[0]], header])} both stand for the tag "
                f"{quote(labels.tags[found[0]])}. Keep one."
            )
    return columns


def _values(table: Table, dataset: Dataset, columns: dict[int, str]) -> NDArray[np.float64]:
    """Lines × tags: 1, 0 or NaN, from the tags' own columns and from a column of lists."""
    labels = dataset.labels
    values = np.full((len(table.frame), labels.shape[1]), np.nan)
    for tag, name in columns.items():
        remedy = "Write 1 or 0 (or yes or no), or leave it empty if it was not checked."
        values[:, tag] = read_marks(table, name, dict.fromkeys(TICKS, 1.0), remedy)
    rest = replace(table, frame=table.frame.drop(columns=list(columns.values())))
    own = dataset.label_columns if len(dataset.label_columns) == 1 else []
    lists = column_named(rest, "true_tags", *own)
    if lists is None and not columns:
        raise ValueError(
            f"No column is named for one of the tags {name_some(labels.tags, 10)}, and none is named "
            "true_tags. Fill in the to_check.csv of an audit of this data."
        )
    used = {lists, labels.row_ids.name, *(column_named(rest, name) for name in OUR_COLUMNS)}
    unused = [name for name in rest.frame if name not in used and {"0", "1"} & set(column_texts(table, name))]
    if unused and (len(columns) < labels.shape[1] or column_named(rest, "key")):
        note(f"{table.path.name}: the column {name_some(unused)} is no tag of the data, and was not read.")
    if lists is None:
        return values
    listed = _listed(table, lists, dataset)
    if (clash := values + listed == 1).any():
        at, tag = np.argwhere(clash)[0]
        raise ValueError(
            f"At {table.where(at)}, {quote(lists)} and the column {quote(labels.tags[tag])} disagree. Clear "
            "one."
        )
    return np.fmax(values, listed)


def _listed(table: Table, name: str, dataset: Dataset) -> NDArray[np.float64]:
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
            raise names.unclear(cell, found, table.where(at))
        else:
            parts = _split(cell, keys)
            is_list = len(parts) > 1 and set(map(name_key, parts)) <= keys and name_key(cell) not in keys
            lists.append([names.names[found[0]]] if found and not is_list else parts)
    column = pd.Series(lists, index=table.places, dtype=object)
    listed = as_labels(column, tags=tags, form="lists", name=f"column {quote(name)}").to_array()
    return np.where((is_empty & is_ours)[:, None], np.nan, listed)


def _split(cell: str, tags: set[str]) -> list[str]:
    """People change separators from line to line, so each cell takes the one that gives known tags."""
    readings = [split_cell(cell, separator) for separator in (None, *SEPARATORS, "\n", " ")]
    return max(readings, key=lambda names: sum(name_key(name) in tags for name in names) / max(len(names), 1))
