"""to_check.csv: a random or planned sample of rows for a person to label.

The sheet shows neither the given labels nor anything that a model thinks of them.
"""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.seeds import as_generator
from noisyml._base.types import PathLike, Seed
from noisyml.labels import Labels, ReviewPlan
from noisyml.readers.dataset import Dataset
from noisyml.readers.spreadsheet import column_named, read_sheet
from noisyml.review.data_file import labels_and_content
from noisyml.review.sheets.answers import answer_headers
from noisyml.review.sheets.columns import ABOUT_ROWS, PLAN_COLUMNS, column_texts, has_column
from noisyml.review.sheets.draws import PlannedLines, inclusion_cells
from noisyml.review.sheets.keys import row_keys
from noisyml.review.sheets.rows import Positions, Texts, describe_rows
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
    labels, content = labels_and_content(data)
    cells = np.full((len(rows), labels.shape[1]), "", dtype=object)
    if answers is not None:
        cells[answers == 0], cells[answers == 1] = "0", "1"
    parts = [
        describe_rows(labels, texts, rows).assign(true_tags=""),
        pd.DataFrame(cells, columns=answer_headers(labels.tags), dtype=object),
        pd.Series(list(map(str, row_keys(labels, content, rows.tolist()))), name="key"),
    ]
    return pd.concat(parts, axis=1)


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
