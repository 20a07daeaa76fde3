"""A check that the columns of a user's probabilities belong to the tags that they stand under."""

import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment

from noisyml._base.types import Array
from noisyml.estimation.related import MOST_CANDIDATES, fit_rows
from noisyml.labels import Labels, name_some

# Another order fits much better if it raises the moved tags' correlations with their columns by this much on
# average, and by this many standard errors beyond what the best of many columns gains by chance. Judgements.
CLEAR_GAIN, BEYOND_CHANCE = 0.1, 3.0


def warn_of_other_order(labels: Labels, proba: Array) -> None:
    """Warn if ``proba`` fits the commonest tags much better with its columns in another order."""
    rows = fit_rows(labels.shape[0])
    columns = np.sort(
        np.argsort(-np.count_nonzero(labels.values[rows], axis=0), kind="stable")[:MOST_CANDIDATES]
    )
    given, known, proba = (
        part[rows][:, columns].astype(np.float32) for part in (labels.values, labels.known, proba)
    )
    given = (given - given.sum(axis=0) / np.maximum(known.sum(axis=0), 1)) * known
    given, proba = (
        part / np.maximum(np.linalg.norm(part, axis=0), 1e-6) for part in (given, proba - proba.mean(axis=0))
    )
    correlations = given.T @ proba
    # A rare tag's correlation with a spiky column varies far more than 1 / √rows.
    errors = np.sqrt(np.maximum(np.square(given).T @ np.square(proba), 1 / len(given)) * 2)
    margins = np.maximum(CLEAR_GAIN, errors * (BEYOND_CHANCE + np.sqrt(2 * np.log(len(columns)))) / 2)
    np.fill_diagonal(margins, 0)
    tags, matches = linear_sum_assignment(correlations - margins, maximize=True)
    if (moved := tags[tags != matches]).size:
        tag, match = (labels.tags[columns[at]] for at in (moved[0], matches[moved[0]]))
        warnings.warn(
            f"The columns of proba seem to be in another order than the tags: "
            f"{name_some([labels.tags[column] for column in columns[moved]])} fit other columns much "
            f"better. For one, {tag!r} fits the column of {match!r}. Reorder them, or pass a DataFrame "
            f"with the tags' names.",
            stacklevel=4,
        )
