"""A profile of each column of a table, and the columns of another table that depart from theirs."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.messages import note
from noisyml.features import changes
from noisyml.features.changes import Profile
from noisyml.features.kinds import as_levels, as_numbers, as_texts, measure_of
from noisyml.features.numbers import is_outside, name_cells
from noisyml.features.tables import PlainTable
from noisyml.labels.names import name_some, quote

_FALSE_ALARM = 1e-4  # the chance of a report on a table from the same source, shared among its columns
_SAMPLE_TEXTS = 2000  # of more texts than this, a sample is looked at
_SPARSE_COLUMNS = 500  # of a sparse matrix, this many of the fullest columns are remembered
_NAMED_CHANGES = 5  # the most columns whose change gets a warning of its own


def profile_table(
    X: PlainTable, numbers: Sequence[str], categories: Mapping[str, Sequence[str]], texts: Sequence[str]
) -> dict[str, Profile]:
    """A profile for each of these columns; those of a sparse matrix are named x0, x1, ..."""
    if sparse.issparse(X):
        fullest = np.sort(np.argsort(-X.getnnz(axis=0), kind="stable")[:_SPARSE_COLUMNS])
        return {
            name: changes.profile_numbers("numbers", values, X.shape[0] - len(values))
            for name, values in _stored_values(X, fullest.tolist())
        }
    return (
        {name: changes.profile_numbers(measure_of(X[name]), as_numbers(X[name])) for name in numbers}
        | {name: changes.profile_levels(as_levels(X[name]), kept) for name, kept in categories.items()}
        | {name: changes.profile_texts(_some_texts(X[name])) for name in texts}
    )


def describe_changes(
    X: PlainTable,
    profiles: Mapping[str, Profile],
    categories: Mapping[str, Sequence[str]],
    limits: Mapping[str, Sequence[float]],
) -> dict[str, str]:
    """For each column that departs from its profile, the plainest way in which it does."""
    level, found = _FALSE_ALARM / max(len(profiles), 1), {}
    if sparse.issparse(X):
        for name, values in _stored_values(X, [int(name[1:]) for name in profiles]):
            n_zeros = X.shape[0] - len(values)
            found[name] = changes.number_changes(profiles[name], "numbers", values, level, n_zeros)
    else:
        for name, profile in profiles.items():
            if profile["kind"] == "categories":
                found[name] = changes.level_changes(profile, as_levels(X[name]), categories[name], level)
            elif profile["kind"] == "text":
                found[name] = changes.text_changes(profile, _some_texts(X[name]), level)
            else:
                found[name] = _number_changes(profile, X[name], limits.get(name), level)
    return {name: first for name, ways in found.items() if (first := next(ways, None))}


def warn_of_changes(found: dict[str, str]) -> dict[str, str]:
    """Warn of each column's change, and return them all."""
    for name in list(found)[:_NAMED_CHANGES]:
        note(f"Column {quote(name)} looks unlike it did in training: {found[name]}.")
    if others := list(found)[_NAMED_CHANGES:]:
        note(f"More columns look unlike they did in training: {name_some(others, 20)}.")
    return found


def _number_changes(
    profile: Profile, column: pd.Series, limits: Sequence[float] | None, level: float
) -> Iterator[str]:
    numbers = as_numbers(column)
    yield from changes.number_changes(profile, measure_of(column), numbers, level)
    rows = changes.stray_cells(profile, numbers)
    if limits is not None:  # these count as empty, as the wild values in training did
        rows = rows[~is_outside(numbers[rows], limits)]
    if len(rows):
        yield f"it holds {name_cells(column, rows)}, far beyond all values in training"


def _some_texts(column: pd.Series) -> list[str]:
    return as_texts(column.sample(min(len(column), _SAMPLE_TEXTS), random_state=0))


def _stored_values(X: sparse.csr_matrix, columns: list[int]) -> Iterator[tuple[str, NDArray[np.float64]]]:
    part = sparse.csc_matrix(X[:, columns], dtype=np.float64)
    for at, column in enumerate(columns):
        yield f"x{column}", part.data[part.indptr[at] : part.indptr[at + 1]]
