"""to_check.csv: a random sample of rows for a person to label, and the answers that come back.

The sheet shows neither the given labels nor anything that a model thinks of them.
"""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._types import PathLike
from noisyml.estimation import NoiseEstimate, rows_to_verify
from noisyml.labels import Labels, as_labels, name_some
from noisyml.labels.names import find_names, name_key, quote
from noisyml.labels.text import SEPARATORS, split_cell
from noisyml.readers.dataset import Dataset, cell_text
from noisyml.readers.files import naming, note
from noisyml.readers.label_columns import TICKS
from noisyml.readers.spreadsheet import column_named, read_sheet, tag_headers
from noisyml.readers.table import Table
from noisyml.review.fixes import FIX_COLUMNS, accepted_lines, lists_fixes, read_fixes
from noisyml.review.rows import (
    STALE,
    DataRows,
    Positions,
    Texts,
    column_texts,
    describe_rows,
    locate,
    read_answers,
    row_numbers,
    tags_on,
)

FEWEST_ROWS, MOST_ROWS = 100, 2000  # the limits of a sample whose size the user leaves open
NARROWING = 0.5  # the share of its present width at which a typical interval should end
_RATES_TRIED = 40  # the median is taken over about this many rates, to keep it quick with many tags
# A sheet with at least this many corrections, making up this share of its answers, is no random sample.
_FEWEST_CORRECTIONS, _CORRECTIONS_SHARE = 10, 0.9
_OUR_COLUMNS = ("row", "id", "text", "key")
_RESERVED = (*_OUR_COLUMNS, "true_tags", "tag", "suggested")
_NO_TAGS = ("none", "(none)", "-", "[]")


@dataclass(frozen=True)
class Verified:
    """A reviewer's answers, for ``Y_verified=`` and ``verified_sampling=``.

    Attributes
    ----------
    cells : Labels
        In the shape of the labels, and unknown wherever nothing was checked.
    sampling : {"random", "selected"}
        How the rows were drawn. Only a random sample can set a rate.
    """

    cells: Labels
    sampling: str

    @property
    def rows(self) -> Positions:
        """The positions of the rows with at least one answer."""
        return np.flatnonzero(self.cells.known.any(axis=1))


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
    labels: Labels, texts: Texts | None, size: int, seed: int = 0, verified: Verified | None = None
) -> tuple[pd.DataFrame, int]:
    """Draw rows for a person to label. Their order is random, so that one may stop anywhere.

    Parameters
    ----------
    labels : Labels
        The given labels, such as ``dataset.labels`` or ``as_labels(Y)``.
    texts : sequence of str or None
        Each row's text, to show to the reviewer.
    size : int
        How many new rows to draw.
    seed : int, default=0
        With the labels, it decides which rows are drawn.
    verified : Verified, default=None
        Earlier answers. If they are a random sample, they head the sheet.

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
    carried = verified if verified is not None and verified.sampling == "random" else None
    done = np.empty(0, dtype=np.intp) if carried is None else carried.rows
    # Fixed data gets a fresh sample: the earlier one is cleaner than the other rows.
    rng = np.random.default_rng([seed, labels_checksum(labels)])
    order = rng.permutation(labels.shape[0])
    rows = np.concatenate([done, order[~np.isin(order, done)][:size]])
    answers = np.full((len(rows), labels.shape[1]), "", dtype=object)
    if carried is not None:
        answers[: len(done)] = np.where(carried.cells.known[done], carried.cells.values[done].astype(str), "")
    parts = [
        describe_rows(labels, texts, rows).assign(true_tags=""),
        pd.DataFrame(answers, columns=tag_headers(labels.tags, _RESERVED)),
        pd.Series([_key(labels, row, row) for row in rows], name="key"),
    ]
    return pd.concat(parts, axis=1), len(rows) - len(done)


def labels_checksum(labels: Labels) -> int:
    return zlib.crc32(np.ascontiguousarray(labels.values).data)


def _key(labels: Labels, row: int, number: int) -> str:
    """A checksum that tells whether the row's given labels have changed, without showing them."""
    content = repr([int(number), *sorted(map(name_key, tags_on(labels, row)))])
    return f"k{zlib.crc32(content.encode(errors='replace')):08x}"


def is_filled_in(path: Path) -> bool:
    """Whether a to_check.csv may hold anything that a person wrote."""
    try:
        table = read_sheet(path, _OUR_COLUMNS)
    except ValueError:
        return True
    ours = {column_named(table, name) for name in _OUR_COLUMNS}
    others = [name for name in table.frame.columns if name not in ours]
    return column_named(table, "key") is None or any(any(column_texts(table, name)) for name in others)


def read_verified(
    path: PathLike, dataset: Dataset, texts: Texts | None = None, sampling: str = "random"
) -> Verified:
    """Read a filled-in to_check.csv, other checked rows, or the accepted lines of a label_errors.csv.

    Parameters
    ----------
    path : path
        The file with the answers.
    dataset : Dataset
        The data that the file is about, from ``read_dataset``.
    texts : sequence of str, default=None
        Each row's text, to confirm or find the rows by.
    sampling : {"random", "selected"}, default="random"
        How the rows were drawn. A file that is evidently no random sample counts as selected.

    Returns
    -------
    Verified
        The answers, and how they were drawn.
    """
    labels, data = dataset.labels, DataRows.of(dataset.labels, texts)
    path = Path(path).expanduser()
    table = read_sheet(
        path, [*_RESERVED, *FIX_COLUMNS, *map(str, labels.tags[:20]), *dataset.label_columns[:1]]
    )
    cells = np.full(labels.shape, np.nan, dtype=np.float32)
    reason: str | None
    with naming(path):
        if lists_fixes(table):
            for fix in read_fixes(accepted_lines(table), labels, data):
                cells[fix.row, fix.column] = fix.value
            reason = "lists cells that were picked for looking wrong"
        else:
            reason = _read_sample(table, dataset, data, cells)
        if np.isnan(cells).all():
            raise ValueError(
                "Nothing is checked yet. Write 1 or 0 under the tags, or list them in true_tags."
            )
    if reason and sampling == "random":
        note(f"{path.name} {reason}. Its cells count as true labels, but they set no rate.")
    return Verified(replace(as_labels(cells), tags=labels.tags), "selected" if reason else sampling)


def _read_sample(table: Table, dataset: Dataset, data: DataRows, cells: NDArray[np.float32]) -> str | None:
    """Put the answers into ``cells``; return the reason why they are no random sample, if there is one."""
    labels, answers = dataset.labels, _answers(table, dataset)
    answered = np.asarray(~np.isnan(answers).all(axis=1))
    if not answered.any():
        return None
    table, answers = table.take(answered), answers[answered]
    rows, is_confirmed = locate(table, data, dataset.text_columns)
    for at, row in enumerate(rows):
        if (cells[row] + answers[at] == 1).any():
            raise ValueError(f"Row {row} has two different answers; see {table.where(at)}. Keep one.")
        cells[row] = np.fmax(cells[row], answers[at])
    differs = answers + labels.take(rows).to_array() == 1
    changed = _changed(table, labels, rows)
    if not is_confirmed and (other_rows := changed & differs.any(axis=1)).any():
        at = int(other_rows.argmax())
        raise ValueError(f"Row {rows[at]} of the data is not the one drawn for {table.where(at)}. {STALE}")
    if changed.any():
        return f"has {changed.sum():,} rows whose labels were changed in the data after they were drawn"
    if differs.sum() >= max(_FEWEST_CORRECTIONS, _CORRECTIONS_SHARE * np.count_nonzero(~np.isnan(answers))):
        return "holds almost only corrections, without the labels that were found right"
    if not (answers == 0).any():
        note(
            f"{table.path.name} has no 0. An empty cell means 'not checked'; write 0 where a tag does not "
            "apply."
        )
    return None


def _changed(table: Table, labels: Labels, rows: Positions) -> NDArray[np.bool_]:
    keys, numbers = column_texts(table, column_named(table, "key")), row_numbers(table)
    if numbers is None:
        return np.zeros(len(rows), dtype=bool)
    lines = zip(keys, rows, numbers, strict=True)
    return np.array([key.lower() not in ("", _key(labels, row, number)) for key, row, number in lines])


def _answers(table: Table, dataset: Dataset) -> NDArray[np.float64]:
    """Lines × tags: 1, 0 or NaN, from the tags' own columns and from a column of lists."""
    labels, columns = dataset.labels, list(table.frame.columns)
    found = find_names(tag_headers(labels.tags, _RESERVED), columns)
    answers = np.full((len(table.frame), labels.shape[1]), np.nan)
    for tag, at in enumerate(found):
        if at is not None:
            remedy = "Write 1 or 0 (or yes or no), or leave it empty if it was not checked."
            answers[:, tag] = read_answers(table, columns[at], dict.fromkeys(TICKS, 1.0), remedy)
    own = [name for name in dataset.label_columns if name not in labels.tags]
    lists = column_named(table, "true_tags", *own)
    if lists is None and set(found) == {None}:
        raise ValueError(
            f"No column is named for one of the tags {name_some(labels.tags, 10)}, and none is named "
            "true_tags. Fill in the to_check.csv of an audit of this data."
        )
    used = {lists, *(columns[at] for at in found if at is not None)}
    used |= {column_named(table, name) for name in _OUR_COLUMNS}
    unused = [name for name in columns if name not in used and {"0", "1"} & set(column_texts(table, name))]
    if unused and None in found:
        note(f"{table.path.name}: the column {name_some(unused)} is no tag of the data, and was not read.")
    if lists is None:
        return answers
    listed = _listed(table, lists, labels)
    if (clash := answers + listed == 1).any():
        at, tag = np.argwhere(clash)[0]
        raise ValueError(
            f"At {table.where(at)}, {quote(lists)} and the column {quote(labels.tags[tag])} disagree. Clear "
            "one."
        )
    return np.fmax(answers, listed)


def _listed(table: Table, name: str, labels: Labels) -> NDArray[np.float64]:
    """A list checks its whole row. An empty cell is unchecked, but in the data's own column means no tags."""
    cells = [c if isinstance(c, list | np.ndarray) else cell_text(c).strip() for c in table.frame[name]]
    is_ours = name == column_named(table, "true_tags")
    unchecked = np.array([is_ours and isinstance(cell, str) and not cell for cell in cells])
    if not is_ours and any(isinstance(cell, str) and not cell for cell in cells):
        note(f"{table.path.name}: an empty cell in {quote(name)} is read as checked, with no tags.")
    keys = set(map(name_key, labels.tags))
    lists = [_split(cell, keys) if isinstance(cell, str) else list(cell) for cell in cells]
    column = pd.Series(lists, index=table.places, dtype=object)
    listed = as_labels(column, tags=labels.tags, form="lists", name=f"column {quote(name)}").to_array()
    return np.where(unchecked[:, None], np.nan, listed)


def _split(cell: str, tags: set[str]) -> list[str]:
    """People change separators from line to line, so each cell takes the one that gives known tags."""
    if name_key(cell) in set(_NO_TAGS) - tags:
        return []
    readings = [split_cell(cell, separator) for separator in (None, *SEPARATORS, "\n", " ")]
    return max(readings, key=lambda names: sum(name_key(name) in tags for name in names) / max(len(names), 1))
