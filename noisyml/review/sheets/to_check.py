"""to_check.csv: a random or planned sample of rows for a person to label, and the answers that come back.

The sheet shows neither the given labels nor anything that a model thinks of them.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml._base.seeds import as_generator
from noisyml._base.types import PathLike, Seed
from noisyml.estimation import NoiseEstimate, rows_to_verify
from noisyml.labels import Labels, ReviewPlan, as_labels
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.formats.frames import Frame
from noisyml.readers.spreadsheet import column_named, read_sheet
from noisyml.review.data_file import data_rows
from noisyml.review.sheets.accepted import FIX_COLUMNS, accepted_lines, lists_fixes, read_fixes
from noisyml.review.sheets.answers import (
    NOTHING_CHECKED,
    OUR_COLUMNS,
    RESERVED,
    Answers,
    read_answer_sheet,
    tag_headers,
)
from noisyml.review.sheets.draws import (
    DRAWN_AS,
    INCLUSION,
    ORDER,
    Draw,
    DrawCode,
    Kind,
    States,
    states_of,
)
from noisyml.review.sheets.keys import row_keys
from noisyml.review.sheets.planned import (
    earlier_draws,
    inclusion_cells,
    planned_draw,
    round_of,
)
from noisyml.review.sheets.rows import Positions, Texts, column_texts, describe_rows
from noisyml.review.verified import Verified as Verified
from noisyml.review.verified import planned_answers

FEWEST_ROWS, MOST_ROWS = 100, 2000  # the limits of a sample whose size the user leaves open
NARROWING = 0.5  # the share of its present width at which a typical interval should end
_RATES_TRIED = 40  # the median is taken over about this many rates, to keep it quick with many tags
# A sheet with at least this many corrections, making up this share of its answers, is no random sample.
_FEWEST_CORRECTIONS, _CORRECTIONS_SHARE = 10, 0.9


def sample_size(estimate: NoiseEstimate, labels: Labels) -> int:
    """Enough rows to halve the median interval, within what one can ask of a person.

    Parameters
    ----------
    estimate : NoiseEstimate
        The estimate whose intervals are to be narrowed.
    labels : Labels
        The given labels, such as ``dataset.labels`` or ``as_labels(Y)``.

    Returns
    -------
    int
        A number of rows from 100 to 2,000.
    """
    frequency, needed = labels.values.mean(axis=0), []
    free = [rate for rate in estimate.entries if rate.evidence != "fixed"]
    for rate in free[:: 1 + 2 * (len(free) // (2 * _RATES_TRIED))]:  # an odd step meets both kinds of rate
        on = min(frequency[list(estimate.noise.blocks[rate.block].columns)].sum(), 1)
        share = 1 - on if rate.cell is not None and rate.cell[0] == 0 else on
        lower, upper = rate.interval(estimate.level)
        if share > 0 and upper > lower:
            width = NARROWING * (upper - lower)
            needed.append(rows_to_verify(width, rate=(lower + upper) / 2, share=share, level=estimate.level))
    return int(np.clip(np.median(needed or [0]), FEWEST_ROWS, MOST_ROWS))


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
    as_drawn = labels if verified is None or verified.as_drawn is None else verified.as_drawn
    round = round_of(plan, as_drawn)
    draws = earlier_draws(plan, round)
    if verified is not None:
        picked = np.setdiff1d(verified.rows, plan.earlier_rows).tolist()
        draws += [Draw(round, Kind.SUSPECT, row) for row in picked]
    n_done = len(draws)
    draws += [planned_draw(plan, round, place) for place in range(min(size, len(plan.rows)))]
    rows = np.array([draw.row for draw in draws], dtype=np.intp)
    answers = np.full((len(rows), labels.shape[1]), np.nan)
    if verified is not None:
        answers[:n_done] = verified.cells.take(rows[:n_done]).to_array()
    return with_draws(sheet_for(data, texts, rows, answers), draws, states_of(as_drawn, rows), labels)


def with_draws(sheet: pd.DataFrame, draws: Sequence[Draw], states: States, labels: Labels) -> pd.DataFrame:
    """The sheet with the columns that record how each line's row was drawn, and its ``states`` then."""
    columns = {
        ORDER: [str(draw.place + 1) if draw.kind == Kind.PLANNED else "" for draw in draws],
        DRAWN_AS: DrawCode(labels.tags).pack(draws, states),
        INCLUSION: inclusion_cells(draws),
    }
    return sheet.assign(**columns)


def sheet_for(
    data: Dataset | Labels, texts: Texts | None, rows: Positions, answers: NDArray[np.floating] | None = None
) -> pd.DataFrame:
    """Lay out rows for a person to label.

    Parameters
    ----------
    data : Dataset or Labels
        The audited data.
    texts : sequence of str or None
        Each row's text, to show to the reviewer.
    rows : ndarray of int
        The positions of the rows, in the order of the sheet.
    answers : ndarray of shape (len(rows), n_tags), default=None
        Answers to fill in: 1, 0, or NaN for none.

    Returns
    -------
    DataFrame
        The lines of to_check.csv. Save it with ``write_table``.
    """
    known = data_rows(data)
    cells = np.full((len(rows), known.labels.shape[1]), "", dtype=object)
    if answers is not None:
        cells[answers == 0], cells[answers == 1] = "0", "1"
    parts = [
        describe_rows(known.labels, texts, rows).assign(true_tags=""),
        pd.DataFrame(cells, columns=tag_headers(known.labels.tags), dtype=object),
        pd.Series(list(map(str, row_keys(known, rows.tolist()))), name="key"),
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
        table = read_sheet(Path(path).expanduser(), OUR_COLUMNS)
    except ValueError:
        return True
    ours = {column_named(table, name) for name in OUR_COLUMNS}
    others = [name for name in table.frame.columns if name not in ours]
    return column_named(table, "key") is None or any(any(column_texts(table, name)) for name in others)


def read_verified(
    path: PathLike | Frame, dataset: Dataset, texts: Texts | None = None, sampling: str = "random"
) -> Verified:
    """Read a filled-in to_check.csv, other checked rows, or the accepted lines of a label_errors.csv.

    Parameters
    ----------
    path : path or frame
        The answers.
    dataset : Dataset
        The data that the file is about, from ``read_dataset``.
    texts : sequence of str, default=None
        Each row's text, to confirm or find the rows by.
    sampling : {"random", "selected"}, default="random"
        How the rows were drawn. A file that is evidently no random sample counts as selected. A planned
        sheet gives its own plan, unless this is "selected".

    Returns
    -------
    Verified
        The answers, and how they were drawn.
    """
    labels, data = dataset.labels, data_rows(dataset, texts)
    table = read_sheet(
        path, [*RESERVED, *FIX_COLUMNS, *map(str, labels.tags[:20]), *dataset.label_columns[:1]]
    )
    reason: str | None
    with naming(table.path):
        if lists_fixes(table):
            cells = np.full(labels.shape, np.nan, dtype=np.float32)
            for fix in read_fixes(accepted_lines(table), data)[0]:
                cells[fix.row, fix.column] = fix.value
            if np.isnan(cells).all():
                raise ValueError(NOTHING_CHECKED)
            reason = "lists cells that were picked for looking wrong"
        else:
            answers = read_answer_sheet(table, dataset, data)
            if any(answers.draws) and sampling != "selected":
                return planned_answers(answers, labels)
            cells, reason = answers.as_matrix(data.count), _why_not_random(answers, labels)
    if reason and sampling == "random":
        note(f"{table.path.name} {reason}. Its cells count as true labels, but they set no rate.")
    return Verified(replace(as_labels(cells), tags=labels.tags), "selected" if reason else sampling)


def _why_not_random(answers: Answers, labels: Labels) -> str | None:
    if answers.changed.any():
        return (
            f"has {answers.changed.sum():,} rows whose labels were changed in the data after they were drawn"
        )
    n_corrections = (answers.values + labels.take(answers.rows).to_array() == 1).sum()
    n_answers = np.count_nonzero(~np.isnan(answers.values))
    if n_corrections >= max(_FEWEST_CORRECTIONS, _CORRECTIONS_SHARE * n_answers):
        return "holds almost only corrections, without the labels that were found right"
    if not (answers.values == 0).any():
        note(
            f"{answers.table.path.name} has no 0. An empty cell means 'not checked'; write 0 where a tag "
            "does not apply."
        )
    return None
