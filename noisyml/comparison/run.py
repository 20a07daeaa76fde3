"""Fit and score every method on every fold."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from noisyml.comparison.cases import Fold, injected_noise, make_cases, make_folds
from noisyml.comparison.methods import make_method
from noisyml.comparison.store import Store, read_result, write_result
from noisyml.comparison.tables import MEASURES, Comparison
from noisyml.cpe import progress
from noisyml.cpe.base import draw_seed
from noisyml.evaluation import ranking
from noisyml.labels import Labels, name_some
from noisyml.labels.names import quote, repeated

RANKING_METRICS = (ranking.average_precision, ranking.one_error, ranking.coverage, ranking.ranking_loss)


def compare(
    datasets: Mapping[str, Any],
    methods: Any,
    *,
    false_positive: Any = 0.0,
    false_negative: Any = 0.0,
    verified: float = 0.1,
    cv: Any = 10,
    preprocess: Any = None,
    folder: str | os.PathLike[str] | None = None,
    device: Any = "auto",
    random_state: Any = 0,
) -> Comparison:
    """Cross-validate learners on noisy labels, and score them on the true ones.

    Args:
        datasets: By name: ``(X, Y)``, ``(X, Y, Y_noisy)``, or an object or dictionary with X, Y and perhaps
            Y_noisy and row_groups (rows that must share a fold). Y holds the true labels.
        methods: A list of names from ``METHODS`` and estimators, or a dictionary that names them.
        false_positive, false_negative: A rate, or a list of rates, at which noise is injected into each data
            set that has no Y_noisy. Each rate is a case of its own.
        verified: The share of each training fold whose true labels the methods get, drawn at random.
        cv: A number of shuffled folds, or a scikit-learn splitter.
        preprocess: A transformer, such as a ``Featurizer``, which is fitted anew on each training fold.
        folder: Where finished folds are kept. They are reused only for the same data, rows and settings.
        device: For the methods given by name.
        random_state: Seeds the noise, the folds, the verified rows and the methods given by name.
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("datasets must be a dictionary of at least one data set, such as {'songs': (X, Y)}.")
    seed = draw_seed(random_state)
    estimators = _estimators(methods, device=device, random_state=seed)
    noises = injected_noise(false_positive, false_negative)
    folds: list[tuple[int, Fold]] = []
    for name, data in datasets.items():
        with _naming(f"Data set {quote(name)}"):
            for case in make_cases(name, data, noises, seed):
                folds += enumerate(make_folds(case, cv, verified, preprocess, seed))
    store, rows = None if folder is None else Store(folder), []
    with progress.task("Comparing", len(folds) * len(estimators)) as advance:
        while folds:
            number, fold = folds.pop(0)  # a finished fold's features are freed
            for method, estimator in estimators.items():
                with _naming(f"Method {quote(method)} on {quote(fold.case.dataset)}, fold {number}"):
                    result = _kept_or_run(fold, estimator, store)
                case = fold.case
                rows.append(
                    {"dataset": case.dataset, "noise": case.noise, "method": method, "fold": number} | result
                )
                advance()
    return Comparison(pd.DataFrame(rows, columns=["dataset", "noise", "method", "fold", *MEASURES]))


def _estimators(methods: Any, **options: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        listed = [methods] if isinstance(methods, str) or hasattr(methods, "fit") else list(methods)
        names = [method if isinstance(method, str) else " ".join(repr(method).split()) for method in listed]
        if twice := repeated(names):
            raise ValueError(f"methods lists {name_some(twice)} twice. Use a dictionary to name each one.")
        methods = dict(zip(names, listed, strict=True))
    if not methods:
        raise ValueError("methods is empty. Name at least one, such as 'auto'.")
    for name, method in methods.items():
        if isinstance(method, type) or not (isinstance(method, str) or hasattr(method, "fit")):
            raise ValueError(
                f"The method {quote(name)} must be a name or an estimator object, such as PASE()."
            )
    return {name: make_method(m, **options) if isinstance(m, str) else m for name, m in methods.items()}


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from error


def _kept_or_run(fold: Fold, estimator: Any, store: Store | None) -> dict[str, float]:
    if store is None:
        return _run(fold, estimator)
    path = store.path(fold, estimator)
    if (result := read_result(path)) is None:
        write_result(path, result := _run(fold, estimator))
    return result


def _run(fold: Fold, estimator: Any) -> dict[str, float]:
    (X_train, X_test), truth = fold.features, fold.case.truth.take(fold.test)
    model, labels = clone(estimator), fold.labels()
    start = time.perf_counter()
    _fit(model, X_train, *labels)
    fitted = time.perf_counter()
    predicted = model.predict(X_test)
    times = {"fit_seconds": fitted - start, "predict_seconds": time.perf_counter() - fitted}
    scores = _ranking_scores(model, X_test)
    metrics = {m.__name__: np.nan if scores is None else m(truth, scores) for m in RANKING_METRICS}
    counts = {"test_rows": len(fold.test), "ranked_rows": int(ranking.rankable_rows(truth).sum())}
    return {"hamming_loss": ranking.hamming_loss(truth, predicted), **metrics, **times, **counts}


def _fit(model: Any, X: Any, given: Labels, verified: Labels | None) -> None:
    """An estimator that takes no Y_verified gets the given labels with the verified cells put right."""
    prefix, last = (f"{model.steps[-1][0]}__", model[-1]) if isinstance(model, Pipeline) else ("", model)
    if has_fit_parameter(last, "Y_verified"):
        model.fit(X, given, **{f"{prefix}Y_verified": verified})
        return
    Y = given.to_array() if verified is None else np.where(verified.known, verified.values, given.to_array())
    model.fit(X, Y.astype(np.int64) if given.complete else Y)


def _ranking_scores(model: Any, X: Any) -> Any:
    """Rows × tags, or None for a model that only predicts sets."""
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if not hasattr(model, "predict_proba"):
        return None
    proba = model.predict_proba(X)
    if isinstance(proba, list):  # one array for each tag, with a column for each value that it took
        return np.column_stack([part @ values for part, values in zip(proba, model.classes_, strict=True)])
    return proba
