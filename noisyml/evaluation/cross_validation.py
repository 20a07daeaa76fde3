"""Out-of-fold predictions that leave the labels as they are."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.parallel import Parallel, delayed

from noisyml.evaluation.scorer import final_learner
from noisyml.labels import Labels, LabelsLike, Votes, as_labels, as_verified, check_rows
from noisyml.labels.classes import as_classes, with_verified_classes
from noisyml.noise import NoiseModel

if TYPE_CHECKING:  # it would load torch
    from noisyml.cpe.data.features import FeaturesLike

METHODS = ("predict", "predict_proba", "decision_function")


def cross_val_predict(
    estimator: BaseEstimator,
    X: "FeaturesLike",
    Y: LabelsLike | Votes,
    *,
    groups: ArrayLike | None = None,
    cv: int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]] | None = None,
    n_jobs: int | None = None,
    params: Mapping[str, object] | None = None,
    method: str = "predict",
) -> NDArray[np.number]:
    """Predict each row by a copy of ``estimator`` that was fitted on the other folds.

    This is scikit-learn's function of the same name, for labels in any form. For probabilities and scores,
    that one renumbers each column of ``Y`` before the learner sees it, which loses the tags' names, unknown
    cells, votes and tags that are always on.

    Parameters
    ----------
    estimator : classifier
        A learner, or a pipeline or search around one.
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The features, or whatever the pipeline takes.
    Y : LabelsLike or Votes
        The given labels. Every fold gets all tags, also those that none of its rows has.
    groups : array-like of shape (n_rows,), default=None
        For a splitter that needs them, such as ``GroupKFold``.
    cv : int, splitter or iterable of (train, test), default=None
        The folds; five if None. Each row must be held out once.
    n_jobs : int, default=None
        How many folds are fitted at once.
    params : dict, default=None
        Keywords of ``fit``, such as ``Y_verified``. Those with one entry per row are split with the rows.
    method : {"predict", "predict_proba", "decision_function"}, default="predict"
        What to call on the held-out rows.

    Returns
    -------
    ndarray of shape (n_rows, n_tags)
        With the tags in the order of ``as_labels(Y).tags``. Of one class per row, "predict" gives a vector.

    Examples
    --------
    >>> from noisyml import NCPLUG
    >>> X = np.random.default_rng(0).normal(size=(200, 1))
    >>> Y = ["pet;cat" if x > 0 else "pet" for x in X[:, 0]]
    >>> proba = cross_val_predict(NCPLUG(noise=None, random_state=0), X, Y, cv=2, method="predict_proba")
    >>> proba.mean(axis=0).round(1).tolist()  # cat, pet
    [0.5, 1.0]
    """
    if method not in METHODS:
        raise ValueError(f"method must be 'predict', 'predict_proba' or 'decision_function', not {method!r}.")
    learner = final_learner(estimator)
    labels = _read_labels(Y, learner)
    [X] = indexable(X)
    check_rows(X, labels)
    given = Y if isinstance(Y, Votes) else labels.to_frame()
    settings = {name: _aligned(name, value, labels, learner) for name, value in (params or {}).items()}
    splits = list(check_cv(cv).split(X, labels.values, groups))
    held_out = np.concatenate([test for _, test in splits])
    if not np.array_equal(np.sort(held_out), np.arange(labels.shape[0])):
        raise ValueError("cv must hold out each row exactly once.")
    parts = Parallel(n_jobs=n_jobs)(
        delayed(_fit_and_call)(clone(estimator), X, given, settings, train, test, method)
        for train, test in splits
    )
    return np.concatenate(parts)[np.argsort(held_out)]


def _read_labels(Y: LabelsLike | Votes, learner: BaseEstimator) -> Labels:
    if getattr(learner, "is_one_class", False):
        return as_classes(Y).to_labels()
    if isinstance(Y, Votes):
        return Y.majority()
    noise = getattr(learner, "noise", None)
    return noise.read_labels(Y) if isinstance(noise, NoiseModel) else as_labels(Y)


def _aligned(name: str, value: Any, labels: Labels, learner: BaseEstimator) -> object:
    """Verified labels may name only some rows or tags, so they are placed before the rows are split."""
    if value is None or name.rpartition("__")[2] != "Y_verified":
        return value
    if getattr(learner, "is_one_class", False):
        classes, codes = with_verified_classes(as_classes(labels), value)
        value = classes.one_hot(codes)
    return as_verified(value, labels).to_frame()


def _fit_and_call(
    estimator: BaseEstimator,
    X: "FeaturesLike",
    given: pd.DataFrame | Votes,
    settings: Mapping[str, object],
    train: NDArray[np.intp],
    test: NDArray[np.intp],
    method: str,
) -> NDArray[np.number]:
    own = {
        name: _safe_indexing(value, train) if np.shape(value)[:1] == (len(given),) else value  # type: ignore[call-overload]
        for name, value in settings.items()
    }
    estimator.fit(_safe_indexing(X, train), given.take(train), **own)
    return getattr(estimator, method)(_safe_indexing(X, test))
