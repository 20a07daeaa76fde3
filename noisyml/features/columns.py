"""Numbers and categories as features: standardised, with gaps and wild values marked; or 0/1 per value."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.messages import note
from noisyml.features.kinds import LEVELS_PER_COLUMN, as_levels, as_numbers
from noisyml.labels.core import describe_row
from noisyml.labels.names import name_some, quote
from noisyml.readers.cells.values import cell_text

_NAMED_COLUMNS = 5  # the most columns whose wild values get a warning of their own


def fit_numbers(
    X: pd.DataFrame, names: Sequence[str]
) -> tuple[NDArray[np.float64], NDArray[np.float64], list[str], dict[str, list[float]]]:
    """The means, the deviations, the columns with gaps, and the limits of the columns with wild values."""
    from noisyml.cpe.data.wild import tame_range

    mean, scale, gap_columns, limits = np.zeros(len(names)), np.ones(len(names)), [], {}
    for at, name in enumerate(names):
        numbers = as_numbers(X[name])
        present = numbers[~np.isnan(numbers)]
        if (tame := tame_range(present)) is not None:
            limits[name] = list(tame)
            present = present[~is_outside(present, tame)]
            if len(limits) <= _NAMED_COLUMNS:
                cells = name_cells(X[name], np.flatnonzero(is_outside(numbers, tame)))
                note(
                    f"Column {quote(name)} holds {cells}, far beyond all its other values. Such a cell "
                    "counts as empty, since it would wipe the feature out. Correct it if it is a mistake."
                )
        if len(present) < len(numbers):
            gap_columns.append(name)
        if len(present):
            mean[at], scale[at] = present.mean(), present.std() if np.ptp(present) else 1
    if others := list(limits)[_NAMED_COLUMNS:]:
        note(f"More columns hold such values, which count as empty: {name_some(others, 20)}.")
    return mean, scale, gap_columns, limits


def standardize(
    X: pd.DataFrame,
    names: Sequence[str],
    mean: NDArray[np.float64],
    scale: NDArray[np.float64],
    gap_columns: Sequence[str],
    limits: Mapping[str, Sequence[float]],
) -> NDArray[np.float32]:
    """(x − mean) / scale with 0 in the gaps, then a 0/1 column for the gaps of each of ``gap_columns``."""
    gap_at = {name: len(names) + at for at, name in enumerate(gap_columns)}
    result = np.empty((len(X), len(names) + len(gap_at)), dtype=np.float32)
    for at, name in enumerate(names):
        numbers = as_numbers(X[name])
        if name in limits:
            numbers = np.where(is_outside(numbers, limits[name]), np.nan, numbers)
        result[:, at] = np.nan_to_num((numbers - mean[at]) / scale[at])
        if name in gap_at:
            result[:, gap_at[name]] = np.isnan(numbers)
    return result


def is_outside(numbers: NDArray[np.float64], limits: Sequence[float]) -> NDArray[np.bool_]:
    """Which numbers are below the first limit or above the second."""
    return (numbers < limits[0]) | (numbers > limits[1])


def name_cells(column: pd.Series, rows: NDArray[np.intp]) -> str:
    """The first of these cells and its row, for a message: ``999 at row 7 and in 2 more``."""
    counted = " (counted from 0)" if isinstance(column.index, pd.RangeIndex) else ""
    more = f" and in {len(rows) - 1:,} more" if len(rows) > 1 else ""
    cell = column.iloc[rows[:1]].tolist()[0]
    text = f"{cell:.12g}" if isinstance(cell, float) else cell_text(cell)
    return f"{text} at {describe_row(rows[0], column.index)}{counted}{more}"


def fit_categories(X: pd.DataFrame, names: Sequence[str], n_features: int) -> dict[str, list[str]]:
    """The most frequent values of each column. The columns share ``n_features`` equally."""
    most = int(np.clip(n_features // max(len(names), 1), 2, LEVELS_PER_COLUMN))
    counts = {name: Counter(sorted(as_levels(X[name]))) for name in names}
    if cut := [name for name in names if len(counts[name]) > most]:
        note(f"Of the column {name_some(cut)}, only the {most:,} most frequent values are used as features.")
    return {name: sorted(level for level, _ in counts[name].most_common(most)) for name in names}


def one_hot(column: pd.Series, levels: Sequence[str]) -> sparse.csr_matrix:
    """A 0/1 column for each of ``levels``. Any other value gives zeros."""
    columns = pd.Index(levels, dtype=object).get_indexer(pd.Index(as_levels(column), dtype=object))
    rows = np.flatnonzero(columns >= 0)
    return sparse.csr_matrix(
        (np.ones(len(rows), dtype=np.float32), (rows, columns[rows])), shape=(len(column), len(levels))
    )
