"""The tables that are written for people: rows to check, suggested fixes, and a model's predictions."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.seeds import as_generator
from noisyml._base.types import PathLike, Seed, Texts
from noisyml.labels import Labels, ReviewPlan, Tag
from noisyml.readers.content import RowContent
from noisyml.readers.dataset import Dataset
from noisyml.readers.spreadsheet import column_named, read_sheet, tag_headers
from noisyml.review.data_file import with_content
from noisyml.review.sheets.answers import answer_headers
from noisyml.review.sheets.columns import (
    ABOUT_ROWS,
    FIX_COLUMNS,
    PLAN_COLUMNS,
    READ_WITH,
    column_texts,
    has_column,
)
from noisyml.review.sheets.draws import PlannedLines, inclusion_cells
from noisyml.review.sheets.keys import checksum, frame_checksum, is_as_written, row_keys, sample_keys
from noisyml.review.sheets.reader import open_fixes
from noisyml.review.sheets.remembered import reading_cell
from noisyml.review.sheets.rows import BETWEEN_TAGS, Positions, describe_rows, tags_on
from noisyml.review.verified import Verified


def check_sheet(
    data: Dataset | Labels,
    texts: Texts | None,
    size: int,
    seed: Seed = 0,
    verified: Verified | None = None,
    plan: ReviewPlan | None = None,
) -> tuple[pd.DataFrame, int]:
    """Draw rows for a person to label. Their order is random or planned, so that one may stop anywhere.

    The sheet shows neither the given labels nor anything that a model thinks of them.

    Parameters
    ----------
    data : Dataset or Labels
        The audited data. Only a ``Dataset`` from ``read_dataset`` gives keys that find a row which has moved.
    texts : sequence of str or None
        Each row's text, to show to the reviewer.
    size : int
        How many new rows to draw.
    seed : int, Generator, RandomState or None, default=0
        With the labels, it decides which rows are drawn.
    verified : Verified, default=None
        Earlier answers. They head the sheet if they are a random sample, or if there is a ``plan``.
    plan : ReviewPlan, default=None
        From ``plan_review``, on the estimate that was given ``verified``. The sheet then lists its first rows
        and records it, so that ``read_verified`` returns it as ``sampling``.

    Returns
    -------
    sheet : DataFrame
        The lines of to_check.csv. Save it with ``write_table``.
    n_new : int
        How many of its rows have no answer yet.

    Examples
    --------
    >>> from noisyml.labels import as_labels
    >>> labels = as_labels([["cat"], ["dog"], ["cat", "dog"]])
    >>> sheet, n_new = check_sheet(labels, None, 2)
    >>> list(sheet), n_new
    (['row', 'id', 'true_tags', 'cat', 'dog', 'key'], 2)
    """
    labels = data if isinstance(data, Labels) else data.labels
    if plan is not None:
        return _planned_sheet(data, texts, size, verified, plan), min(size, len(plan.rows))
    carried = verified if verified is not None and verified.sampling == "random" else None
    done = np.empty(0, dtype=np.intp) if carried is None else carried.rows
    number = int(seed) if isinstance(seed, int | np.integer) else int(as_generator(seed).integers(2**32))
    # Fixed data gets a fresh sample: the earlier one is cleaner than the other rows.
    order = np.random.default_rng([number, labels_checksum(labels)]).permutation(labels.shape[0])
    rows = np.concatenate([done, order[~np.isin(order, done)][:size]])
    answers = None if carried is None else carried.cells.take(rows).to_array()
    return sheet_for(data, texts, rows, answers), len(rows) - len(done)


def _planned_sheet(
    data: Dataset | Labels, texts: Texts | None, size: int, verified: Verified | None, plan: ReviewPlan
) -> pd.DataFrame:
    labels = data if isinstance(data, Labels) else data.labels
    if plan.n_rows != labels.shape[0]:
        raise ValueError(f"The plan was made for {plan.n_rows:,} rows, but the data has {labels.shape[0]:,}.")
    if verified is None and len(plan.earlier_rows):
        raise ValueError("The plan builds on rows that were checked before. Pass their answers as verified.")
    lines = PlannedLines(plan, (verified and verified.as_drawn) or labels)
    carried = [] if verified is None else lines.carried(verified.rows)
    draws = carried + [lines.planned(place) for place in range(min(size, len(plan.rows)))]
    rows = np.array([draw.row for draw in draws], dtype=np.intp)
    answers = np.full((len(rows), labels.shape[1]), np.nan)
    if verified is not None:
        answers[: len(carried)] = verified.cells.take(rows[: len(carried)]).to_array()
    recorded = zip(PLAN_COLUMNS, (*lines.cells(draws), inclusion_cells(draws)), strict=True)
    return sheet_for(data, texts, rows, answers).assign(**dict(recorded))


@shares_parameters(check_sheet.__doc__)
def sheet_for(
    data: Dataset | Labels, texts: Texts | None, rows: Positions, answers: NDArray[np.floating] | None = None
) -> pd.DataFrame:
    """Lay out rows for a person to label.

    Parameters
    ----------
    rows : ndarray of int
        The positions of the rows, in the order of the sheet.
    answers : ndarray of shape (len(rows), n_tags), default=None
        Answers to fill in: 1, 0, or NaN for none.

    Returns
    -------
    DataFrame
        The lines of to_check.csv. Save it with ``write_table``.
    """
    labels, content = _labels_and_content(data)
    cells = np.full((len(rows), labels.shape[1]), "", dtype=object)
    if answers is not None:
        cells[answers == 0], cells[answers == 1] = "0", "1"
    parts = [
        describe_rows(labels, texts, rows).assign(true_tags=""),
        pd.DataFrame(cells, columns=answer_headers(labels.tags), dtype=object),
        pd.Series(sample_keys(labels, content, rows.tolist()), name="key"),
    ]
    return pd.concat(parts, axis=1)


def _labels_and_content(data: Dataset | Labels) -> tuple[Labels, RowContent | None]:
    """What a sheet's keys are made of."""
    return (data, None) if isinstance(data, Labels) else (data.labels, with_content(data).content)


def labels_checksum(labels: Labels) -> int:
    return zlib.crc32(np.ascontiguousarray(labels.values).data)


def is_filled_in(path: PathLike) -> bool:
    """Tell whether a to_check.csv may hold anything that a person wrote.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    bool
        False only if it is a sheet of ours without an answer or a note.
    """
    try:
        table = read_sheet(Path(path).expanduser(), ABOUT_ROWS)
    except ValueError:
        return True
    ours = {column_named(table, name) for name in ABOUT_ROWS}
    others = [name for name in table.frame.columns if name not in ours]
    return not has_column(table, "key") or any(any(column_texts(table, name)) for name in others)


@shares_parameters(check_sheet.__doc__)
def fixes_table(
    errors: pd.DataFrame,
    data: Dataset | Labels,
    texts: Texts | None = None,
    label_columns: list[str] | None = None,
) -> pd.DataFrame:
    """Lay out the table of ``find_label_errors`` as a person reviews it.

    A swap within a group stands once, so that deleting its line rejects it.

    Parameters
    ----------
    errors : DataFrame
        The result of ``find_label_errors`` for labels without an index, so that its rows are positions.
        Without a column tag, it suggests one class per row. Further columns are kept.
    label_columns : list of str, default=None
        The data's label columns; by default those of the ``Dataset``. A single one is recorded, so that
        ``apply_fixes`` finds it again.

    Returns
    -------
    DataFrame
        The lines of label_errors.csv, with an empty column accept. Save it with ``write_table``.

    Examples
    --------
    >>> from noisyml.labels import as_labels
    >>> errors = pd.DataFrame({"row": [1], "given": ["dog"], "suggested": ["cat"], "probability": [0.9]})
    >>> list(fixes_table(errors, as_labels([["cat"], ["dog"]])))
    ['row', 'id', 'given', 'suggested', 'probability', 'accept', 'key']
    """
    (labels, content), lists_cells = _labels_and_content(data), "tag" in errors
    errors = (_each_swap_once(errors) if "swap_with" in errors else errors).reset_index(drop=True)
    rows = errors["row"].to_numpy(dtype=np.intp)
    about = describe_rows(labels, texts, rows)
    table = errors.assign(id=about["id"], probability=errors["probability"].round(6), accept="")
    if texts is not None:
        table["text"] = about["text"]
    if lists_cells:
        table["row_tags"] = [BETWEEN_TAGS.join(tags_on(labels, row)) for row in rows]
    if label_columns is None and isinstance(data, Dataset):
        label_columns = data.label_columns
    if label_columns is not None and len(label_columns) == 1:
        table["column"] = label_columns[0]
    ours = [name for name in FIX_COLUMNS if name in table]
    table = table[ours + [name for name in table if name not in ours]]
    if isinstance(data, Dataset):
        table = table.assign(**{READ_WITH: reading_cell(data)})
    names = ("tag", "swap_with") if lists_cells else ("suggested", "given")
    tags, others = (_checksums(errors, name) for name in names)
    keys = zip(row_keys(labels, content, rows.tolist()), tags, others, strict=True)
    whole = frame_checksum(table)
    return table.assign(key=[str(replace(key, tag=a, other_tag=b, sheet=whole)) for key, a, b in keys])


def _each_swap_once(errors: pd.DataFrame) -> pd.DataFrame:
    pairs = [frozenset(map(str, pair)) for pair in zip(errors["tag"], errors["swap_with"], strict=True)]
    return errors[~errors[["row"]].assign(pair=pairs).duplicated().to_numpy()]


def _checksums(errors: pd.DataFrame, name: str) -> list[int | None]:
    cells = errors[name].tolist() if name in errors else [None] * len(errors)
    return [None if pd.isna(cell) or cell == "" else checksum([cell]) for cell in cells]


def is_reviewed(path: PathLike) -> bool:
    """Tell whether a label_errors.csv may hold someone's work: a verdict, an edit or a deleted line.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    bool
        False only if its keys prove that it says what it said when it was written, or if it has no lines.
    """
    try:
        table = open_fixes(Path(path).expanduser())
        return table is not None and not is_as_written(table)
    except ValueError:
        return True


def predictions_table(
    dataset: Dataset,
    tags: Sequence[Tag],
    predicted: NDArray[np.uint8],
    proba: NDArray[np.floating] | None = None,
) -> pd.DataFrame:
    """The table that ``noisyml predict`` writes.

    Parameters
    ----------
    dataset : Dataset
        The rows that were predicted, for their ids.
    tags : sequence
        The model's ``tags_``.
    predicted : ndarray of shape (n_rows, n_tags)
        The result of ``predict``.
    proba : ndarray of shape (n_rows, n_tags), default=None
        The result of ``predict_proba``.

    Returns
    -------
    DataFrame
        Row, id, the list of tags, 0/1 for each tag, and each tag's probability.
    """
    names, proba_names = np.array(list(map(str, tags)), dtype=object), [f"{tag}_probability" for tag in tags]
    about: dict[str, object] = {"row": np.arange(len(predicted))}
    if dataset.labels.index is not None:
        about["id"] = dataset.labels.index
    about["tags"] = [";".join(names[row > 0]) for row in predicted]
    parts = [pd.DataFrame(about), pd.DataFrame(predicted, columns=tag_headers(tags, [*about, *proba_names]))]
    if proba is not None:
        parts.append(pd.DataFrame(proba.round(6), columns=proba_names))
    return pd.concat(parts, axis=1)
