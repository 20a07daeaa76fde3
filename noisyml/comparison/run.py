"""Fit and score every method on every fold."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from noisyml._base import progress
from noisyml._base.messages import errors_starting_with
from noisyml._base.seeds import draw_seed
from noisyml._base.types import PathLike, Seed
from noisyml.comparison.cases import Fold, injected_noise, make_cases, make_folds
from noisyml.comparison.methods import make_method
from noisyml.comparison.store import Result, Store
from noisyml.comparison.tables import MEASURES, Comparison
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike
from noisyml.cpe.folds import FoldsLike
from noisyml.evaluation import hamming_loss, ranking
from noisyml.labels import Labels, name_some
from noisyml.labels.names import quote, repeated

MethodsLike: TypeAlias = (
    str | BaseEstimator | Iterable[str | BaseEstimator] | Mapping[str, str | BaseEstimator]
)


def compare(
    datasets: Mapping[str, object],
    methods: MethodsLike,
    *,
    false_positive: ArrayLike = 0.0,
    false_negative: ArrayLike = 0.0,
    verified: float = 0.1,
    cv: FoldsLike = 10,
    preprocess: BaseEstimator | None = None,
    folder: PathLike | None = None,
    device: DeviceLike = "auto",
    random_state: Seed = 0,
) -> Comparison:
    """Cross-validate learners on noisy labels, and score them on the true ones.

    Parameters
    ----------
    datasets : dict
        By name: ``(X, Y)``, ``(X, Y, Y_noisy)``, or an object or dictionary with X, Y and perhaps Y_noisy and
        row_groups (rows that must share a fold). Y holds the true labels.
    methods : list or dict
        Names from ``METHODS`` and estimators, or a dictionary that names them.
    false_positive, false_negative : float or list of float, default=0.0
        The rates at which noise is injected into each data set that has no Y_noisy. Each rate is a case of
        its own.
    verified : float, default=0.1
        The share of each training fold whose true labels the methods get, drawn at random.
    cv : int or splitter, default=10
        A number of shuffled folds, or a scikit-learn splitter.
    preprocess : transformer or None, default=None
        Such as a ``Featurizer``. It is fitted anew on each training fold.
    folder : path or None, default=None
        Where finished folds are kept. They are reused only for the same data, rows and settings.
    device : str or torch.device, default="auto"
        "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one. It applies to the methods given by name.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the noise, the folds, the verified rows and the methods given by name.

    Returns
    -------
    Comparison
        Every fold's scores, and tables that sum them up.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> result = compare({"toy": (X, X > 0)}, ["natal", "verified-only"], false_positive=0.3, cv=2)
    >>> result.means("hamming_loss").columns.tolist()
    ['natal', 'verified-only']
    """
    if not isinstance(datasets, Mapping) or not datasets:
        raise ValueError("datasets must be a dictionary of at least one data set, such as {'songs': (X, Y)}.")
    seed = draw_seed(random_state)
    estimators = _estimators(methods, device=device, random_state=seed)
    noises = injected_noise(false_positive, false_negative)
    folds: list[tuple[int, Fold]] = []
    for name, data in datasets.items():
        with errors_starting_with(f"Data set {quote(name)}: "):
            for case in make_cases(name, data, noises, seed):
                folds += enumerate(make_folds(case, cv, verified, preprocess, seed))
    run, rows = _run if folder is None else partial(Store(folder).kept_or_run, run=_run), []
    with progress.task("Comparing", len(folds) * len(estimators)) as advance:
        while folds:
            number, fold = folds.pop(0)  # a finished fold's features are freed
            dataset, noise = fold.case.dataset, fold.case.noise
            for method, estimator in estimators.items():
                with errors_starting_with(f"Method {quote(method)} on {quote(dataset)}, fold {number}: "):
                    result = run(fold, estimator)
                rows.append({"dataset": dataset, "noise": noise, "method": method, "fold": number} | result)
                advance()
    return Comparison(pd.DataFrame(rows, columns=["dataset", "noise", "method", "fold", *MEASURES]))


def _estimators(methods: MethodsLike, **options: object) -> dict[str, BaseEstimator]:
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


def _run(fold: Fold, estimator: BaseEstimator) -> Result:
    (X_train, X_test), truth = fold.features, fold.case.truth.take(fold.test)
    model, labels = clone(estimator), fold.labels()
    start = time.perf_counter()
    _fit(model, X_train, *labels)
    fitted = time.perf_counter()
    predicted = model.predict(X_test)
    times = {"fit_seconds": fitted - start, "predict_seconds": time.perf_counter() - fitted}
    scores = _ranking_scores(model, X_test)
    metrics = {m.__name__: np.nan if scores is None else m(truth, scores) for m in ranking.RANKING_METRICS}
    counts = {"test_rows": len(fold.test), "ranked_rows": int(ranking.rankable_rows(truth).sum())}
    return {"hamming_loss": hamming_loss(truth, predicted), **metrics, **times, **counts}


def _fit(model: BaseEstimator, X: FeaturesLike, given: Labels, verified: Labels | None) -> None:
    """An estimator that takes no Y_verified gets the given labels with the verified cells put right."""
    prefix, last = (f"{model.steps[-1][0]}__", model[-1]) if isinstance(model, Pipeline) else ("", model)
    if has_fit_parameter(last, "Y_verified"):
        model.fit(X, given, **{f"{prefix}Y_verified": verified})
        return
    Y = given.to_array() if verified is None else np.where(verified.known, verified.values, given.to_array())
    model.fit(X, Y.astype(np.int64) if given.complete else Y)


def _ranking_scores(model: BaseEstimator, X: FeaturesLike) -> NDArray[np.float64] | None:
    """Rows × tags, or None for a model that only predicts sets."""
    if hasattr(model, "decision_function"):
        return model.decision_function(X)
    if not hasattr(model, "predict_proba"):
        return None
    proba = model.predict_proba(X)
    if isinstance(proba, list):  # one array for each tag, with a column for each value that it took
        return np.column_stack([part @ values for part, values in zip(proba, model.classes_, strict=True)])
    return proba
