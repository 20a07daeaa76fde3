"""Labels that mean something else than a row's tags: a yes or no, a path, or someone's checked answer."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note, refusal
from noisyml.labels import Labels
from noisyml.labels.matrix import cell_value, is_missing
from noisyml.labels.names import quote
from noisyml.readers.cells.values import distinct_cells, value_key
from noisyml.readers.cells.verdicts import verdict_of
from noisyml.readers.options import ReadOptions
from noisyml.readers.roles.label_columns import read_labels
from noisyml.readers.table import Table, is_blank


def as_answered(table: Table, column: str, named: Labels, options: ReadOptions) -> Labels:
    """Each line knows only the tags that it has ``named``, which are on if its answer is yes."""
    codes, cells = distinct_cells(table.frame[column])
    verdicts = np.array([np.nan if value_key(c) in options.unknown_keys else verdict_of(c) for c in cells])[
        codes
    ]
    if (is_odd := ~(np.isin(verdicts, (0, 1)) | np.isnan(verdicts))).any():
        row = int(is_odd.argmax())
        found = f"The answer in {table.cell(row, column)} is {quote(cells[codes[row]])}."
        raise refusal(found, " Write yes or no (or accept or reject), or name it in ", Option("unknown"), ".")
    known = (named.values == 1) & ~np.isnan(verdicts)[:, None]
    return replace(named, values=(known & (verdicts == 1)[:, None]).view(np.uint8), known=known)


def without_contradictions(table: Table, lines: Labels, keys: NDArray[np.intp]) -> Labels:
    """A tag that lines with the same key both accept and reject is unknown."""
    line, tag = np.nonzero(lines.known)
    answers = pd.Series(lines.values[line, tag]).groupby([keys[line], tag])
    is_open = (answers.transform("min") < answers.transform("max")).to_numpy()
    if not is_open.any():
        return lines
    note(
        f"{table.path.name}: some tags are both accepted and rejected for one row ({is_open.sum():,} lines, "
        f"first at {table.where(line[is_open][0])}), and count as unknown."
    )
    known = lines.known.copy()
    known[line[is_open], tag[is_open]] = False
    return replace(lines, values=lines.values * known, known=known)


def read_true_labels(rows: Table, column: str, labels: Labels, options: ReadOptions) -> Labels:
    """The verified cells in a column that is empty wherever nobody checked."""
    cells = rows.frame[column].tolist()
    is_checked = np.array([not (is_blank(cell) or is_missing(cell)) for cell in cells])
    if not is_checked.any():
        raise refusal(f"The column {quote(column)} of ", Option("verified"), " is empty.")
    is_one_tag = labels.shape[1] == 1 and all(
        np.isfinite(cell_value(c)) for c in rows.frame[column][is_checked]
    )
    own = replace(options, tags=None if is_one_tag else labels.tags)
    found = read_labels(rows.take(is_checked), [column], own)[0]
    values, known = np.zeros(labels.shape, np.uint8), np.zeros(labels.shape, bool)
    values[is_checked], known[is_checked] = found.values, found.known
    return Labels(values, known, labels.tags)
