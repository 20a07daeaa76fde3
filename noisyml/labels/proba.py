"""Check a user's own probabilities against the labels that they belong to."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from noisyml.labels.checks import check_rows
from noisyml.labels.convert import LabelsLike, as_labels, match_columns, unwrap
from noisyml.labels.core import Labels, check_size, describe_row
from noisyml.labels.names import Tag, are_names, as_tags, quote

# A matrix of rows × tags, a mapping from each tag to its column, or one array of rows × 2 per tag.
ProbaLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix | Mapping[Tag, ArrayLike]

ROUNDING = 1e-6  # how far outside [0, 1] float32 arithmetic may leave a probability
_PAIR_ROUNDING = 0.02  # how far from 1 two probabilities may sum, if each was rounded to two decimals


def labels_with_proba(
    Y: LabelsLike, proba: ProbaLike, *, tags: Iterable[Tag] | None = None
) -> tuple[Labels, NDArray[np.float32]]:
    """The labels, and a new matrix of P(given = 1 | x) in their shape and column order.

    ``proba`` is a matrix of rows × tags, or one array of rows × 2 per tag as scikit-learn returns them.
    The columns of a DataFrame are matched to named tags by name. Where Y is written as lists, the columns
    may include tags that no row has.
    """
    proba = unwrap(proba)
    proba = pd.DataFrame(dict(proba)) if isinstance(proba, Mapping) else proba
    matrix, constant = _as_matrix(proba)
    columns = as_tags(proba.columns, "proba") if isinstance(proba, pd.DataFrame) else ()
    labels = _labels_for(Y, tags, columns, matrix.shape)
    check_rows(proba if isinstance(proba, pd.DataFrame) else matrix, labels, "proba")
    if labels.named and are_names(columns):
        matrix = matrix.take(np.argsort(match_columns(columns, labels.tags, "proba", complete=True)), axis=1)
    elif matrix.shape != labels.shape:
        raise ValueError(
            f"proba has {matrix.shape[1]} columns, but Y has {labels.shape[1]} tags. Give one column per tag."
        )
    for column in constant:
        matrix[:, column] = labels.values[:, column].any()
    _check_range(matrix, labels)
    return labels, np.clip(matrix, 0, 1, out=matrix)


def _labels_for(
    Y: LabelsLike, tags: Iterable[Tag] | None, columns: tuple[Tag, ...], shape: tuple[int, ...]
) -> Labels:
    if tags is not None:
        return as_labels(Y, tags=tags)
    labels = as_labels(Y)
    is_matrix = isinstance(Y, Labels) or getattr(Y, "shape", None) == labels.shape
    if labels.shape[1] == shape[1] or labels.shape[0] != shape[0] or is_matrix:
        return labels
    if labels.named and are_names(columns):
        return as_labels(Y, tags=columns)
    return as_labels(Y, n_tags=shape[1])


def _as_matrix(proba: ProbaLike) -> tuple[NDArray[np.float32], list[int]]:
    """The matrix, and the tags for which a classifier saw one class only and returned one column."""
    if isinstance(proba, sparse.sparray | sparse.spmatrix):
        check_size(proba.shape[0], proba.shape[1], "proba")
        proba = proba.toarray()
    if isinstance(proba, list | tuple) and len(proba) > 0 and as_numbers(proba[0]).ndim == 2:
        return _from_pairs([as_numbers(pair) for pair in proba])
    matrix = as_numbers(proba)
    if matrix.ndim == 3:
        return _from_pairs(list(matrix))
    if matrix.ndim != 2:
        raise ValueError(f"proba has the shape {matrix.shape}. Give a matrix of rows × tags.")
    return matrix, []


def as_numbers(written: object) -> NDArray[np.float32]:
    """A new array of what was given as probabilities."""
    data = unwrap(written)
    try:
        if isinstance(data, pd.DataFrame):
            data = data.to_numpy(dtype=np.float32, na_value=np.nan)
        if np.ma.is_masked(data):
            data = data.astype(np.float32).filled(np.nan)
        return np.array(data, dtype=np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"proba must hold only numbers, one per row and tag or class: {error}") from error


def _from_pairs(pairs: list[NDArray[np.float32]]) -> tuple[NDArray[np.float32], list[int]]:
    for tag, pair in enumerate(pairs):
        if pair.shape not in ((len(pairs[0]), 1), (len(pairs[0]), 2)):
            raise ValueError(
                f"proba[{tag}] has the shape {pair.shape}. Give one array of {len(pairs[0])} rows × 2 per "
                "tag, or one matrix of rows × tags."
            )
        if pair.shape[1] == 2 and (np.abs(pair.sum(axis=1) - 1) > _PAIR_ROUNDING).any():
            raise ValueError(
                f"The two columns of proba[{tag}] range from {pair.min():.4g} to {pair.max():.4g} and do "
                "not sum to 1. Give P(absent) and P(present), as predict_proba returns them."
            )
    constant = [tag for tag, pair in enumerate(pairs) if pair.shape[1] == 1 and (pair == 1).all()]
    return np.column_stack([pair[:, -1] for pair in pairs]), constant


def _check_range(matrix: NDArray[np.float32], labels: Labels) -> None:
    low, high = matrix.min(), matrix.max()
    if np.isnan(low):
        row, column = np.argwhere(np.isnan(matrix))[0]
        raise ValueError(
            f"proba is NaN at {describe_row(row, labels.index)}, tag {quote(labels.tags[column])}. Give a "
            "probability for every row and tag."
        )
    if low < -ROUNDING or high > 1 + ROUNDING:
        raise ValueError(
            f"proba ranges from {low:.6g} to {high:.6g}, but probabilities lie between 0 and 1. Pass the "
            "output of predict_proba, or apply a sigmoid to logits."
        )
