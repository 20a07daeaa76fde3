"""The four usual ranking metrics of partial multi-label learning, on clean labels.

In a row with q known tags, T holds the true ones and F the others. With scores z, rank(j) = #{l : z_l ≥ z_j},
so ties take the worst rank. The metrics are means over the rows where neither T nor F is empty,
and NaN if there is no such row. Unknown cells are left out.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import metrics

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import Array
from noisyml.labels import Labels, LabelsLike, as_labels, check_rows
from noisyml.labels.convert import match_columns, unwrap
from noisyml.labels.core import describe_row
from noisyml.labels.names import are_names, as_tags, quote

_RANKING_ENTRIES = """
Y_true : LabelsLike
    The true labels; NaN is an unknown cell.
scores : array-like of shape (n_rows, n_tags)
    Higher for a likelier tag.

Returns
-------
float
    The mean over the rows with both a true and a false tag; NaN if there is none.
"""


@shares_parameters(_RANKING_ENTRIES)
def average_precision(Y_true: LabelsLike, scores: ArrayLike) -> float:
    """The mean over j in T of #{l in T : z_l ≥ z_j} / rank(j). Higher is better."""
    truth, scores, _ = _rankings(Y_true, scores)
    return float(metrics.label_ranking_average_precision_score(truth, scores)) if len(truth) else np.nan


@shares_parameters(_RANKING_ENTRIES)
def one_error(Y_true: LabelsLike, scores: ArrayLike) -> float:
    """The share of rows in which a tag with the top score is in F."""
    truth, scores, _ = _rankings(Y_true, scores)
    on_top = scores == scores.max(axis=1, keepdims=True)
    return float((on_top & ~truth).any(axis=1).mean()) if len(truth) else np.nan


@shares_parameters(_RANKING_ENTRIES)
def coverage(Y_true: LabelsLike, scores: ArrayLike) -> float:
    """(The largest rank in T − 1) / q: how far down the ranking one must go to meet every true tag."""
    truth, scores, n_known = _rankings(Y_true, scores)
    if not len(truth):
        return np.nan
    depth = metrics.coverage_error(truth, scores, sample_weight=1 / n_known)
    return float((depth - 1) * np.mean(1 / n_known))


@shares_parameters(_RANKING_ENTRIES)
def ranking_loss(Y_true: LabelsLike, scores: ArrayLike) -> float:
    """The share of pairs (j in T, l in F) with z_j ≤ z_l."""
    truth, scores, n_known = _rankings(Y_true, scores)
    if not len(truth):
        return np.nan
    n_true = truth.sum(axis=1)
    excess = (truth.shape[1] - n_true) / (n_known - n_true)  # scikit-learn counts pairs with unknown tags too
    return float(metrics.label_ranking_loss(truth, scores, sample_weight=excess) * excess.mean())


RANKING_METRICS = (average_precision, one_error, coverage, ranking_loss)


def rankable_rows(labels: Labels) -> NDArray[np.bool_]:
    """Which rows have both a true and a false tag, and so count in the ranking metrics."""
    n_true = labels.values.sum(axis=1, dtype=np.int64)
    return (n_true > 0) & (n_true < labels.known.sum(axis=1))


def _rankings(Y_true: LabelsLike, scores: Any) -> tuple[Array, Array, Array]:
    """For the rankable rows: the truth, the scores with unknown tags last, and the number of known tags."""
    labels = as_labels(Y_true, name="Y_true")
    rows = rankable_rows(labels)
    scores, known = _checked_scores(scores, labels)[rows], labels.known[rows]
    last = scores.min(initial=0) - np.abs(scores).max(initial=1)
    return labels.values[rows] == 1, np.where(known, scores, last), known.sum(axis=1)


def _checked_scores(scores: Any, labels: Labels) -> NDArray[np.float64]:
    scores = unwrap(scores)
    check_rows(scores, labels, "scores")
    if isinstance(scores, pd.DataFrame) and labels.named:
        columns = as_tags(scores.columns, "scores")
        if are_names(columns):
            scores = scores.iloc[:, np.argsort(match_columns(columns, labels.tags, "scores", complete=True))]
    try:
        matrix = np.asarray(scores, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"scores must be a dense matrix of numbers, rows × tags: {error}") from error
    if matrix.shape != labels.shape:
        raise ValueError(f"scores has the shape {matrix.shape}. Give one per row and tag: {labels.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(
            f"scores is {matrix[row, column]} at {describe_row(row, labels.index)}, tag "
            f"{quote(labels.tags[column])}. Every score must be finite."
        )
    return matrix
