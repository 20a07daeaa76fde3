"""Finished folds on disk, each under a hash of all that its result depends on."""

import json
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, clone

from noisyml._base.files import write_whole
from noisyml._base.types import PathLike
from noisyml._version import __version__
from noisyml.comparison.cases import Case, Fold
from noisyml.comparison.tables import MEASURES

Result = dict[str, float]  # each of MEASURES


class Store:
    """One small JSON file for each fold and method."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise ValueError(f"{self.folder} is a file. Name a folder in which to keep the finished folds.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._cases: dict[Case, str] = {}

    def kept_or_run(self, fold: Fold, estimator: BaseEstimator, run: Callable[..., Result]) -> Result:
        """The kept result, or ``run(fold, estimator)`` where its file is missing or damaged."""
        path = self._path(fold, estimator)
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            kept = json.loads(path.read_bytes())
            return {name: kept[name] + 0 for name in MEASURES}
        result = run(fold, estimator)
        write_whole(path, json.dumps(result).encode())
        return result

    def _path(self, fold: Fold, estimator: BaseEstimator) -> Path:
        case = fold.case
        if case not in self._cases:
            X: Any = case.X
            X = (X.shape, X.data, X.indices, X.indptr) if sp.issparse(X) else X
            self._cases[case] = _hash(X, case.truth.tags, case.truth.to_array(), case.given.to_array())
        settings = clone([estimator, fold.preprocess], safe=False)
        rows = [np.ascontiguousarray(part) for part in (fold.train, fold.test, fold.verified)]
        return self.folder / f"{_hash(__version__, self._cases[case], rows, settings)}.json"


def _hash(*values: object) -> str:
    try:
        return joblib.hash(values, hash_name="sha1")
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ValueError(
            "Finished folds cannot be kept: a setting has no stable identity. Replace lambdas and local "
            f"classes by ones defined in a module, or pass folder=None. ({error})"
        ) from error
