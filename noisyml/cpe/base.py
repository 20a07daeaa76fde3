"""What a CPE takes and gives."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from noisyml._base.docstrings import shares_parameters
from noisyml._base.pytorch import DType, Tensor, torch
from noisyml._base.seeds import draw_seed
from noisyml._base.types import Seed
from noisyml.cpe.data.design import Design
from noisyml.cpe.data.features import Features, FeaturesLike, Matrix
from noisyml.cpe.data.scaling import Scaler, Scaling
from noisyml.cpe.devices import DeviceLike, default_torch_modes, to_tensor
from noisyml.cpe.folds import FoldsLike, assign_folds
from noisyml.cpe.objectives import Objective
from noisyml.labels import Labels, check_rows, check_weights

_Kept = TypeVar("_Kept")


@shares_parameters(Features.__doc__)
class TrainingSet:
    """Features with their row weights, folds and seed. All fits on one X share it, and what it caches.

    Parameters
    ----------
    labels : Labels
        The given labels, for checking the rows and for a splitter.
    sample_weight : array-like of shape (n_rows,) or None, default=None
        What each row counts for.
    cv : int, splitter or iterable of (train, test), default=5
        The folds. Each row must be held out once.
    row_groups : array-like of shape (n_rows,) or None, default=None
        Rows with one value share a fold.
    random_state : int, Generator, RandomState or None, default=None
        Seeds every random choice of the fit.

    Attributes
    ----------
    features : Features
        The checked X.
    weights : Tensor of shape (n_rows,)
        The row weights, scaled to a mean of 1.
    size : float
        How many rows the weights stand for.
    folds : Tensor of shape (n_rows,)
        The fold in which each row is held out.
    seed : int
        The same in all processes.
    """

    @default_torch_modes()
    def __init__(
        self,
        X: FeaturesLike,
        labels: Labels,
        *,
        sample_weight: ArrayLike | None = None,
        cv: FoldsLike = 5,
        row_groups: ArrayLike | None = None,
        device: DeviceLike = "auto",
        random_state: Seed = None,
    ) -> None:
        self.features = Features(X, device)
        check_rows(X if hasattr(X, "shape") else self.features, labels)
        self.device, self.n_rows = self.features.device, self.features.shape[0]
        self.sample_weight = check_weights(sample_weight, self.n_rows)
        weights = np.ones(self.n_rows) if self.sample_weight is None else self.sample_weight
        self.weights = self.tensor(weights / weights.mean(), torch.float32)
        self.size = float(max(weights.sum(), np.count_nonzero(weights)))
        seed = torch.tensor(draw_seed(random_state), device=self.device)
        self.seed = int(self.features.from_first_process(seed))
        self._scaler = Scaler(self.features)
        folds = assign_folds(self._scaler, labels.values, cv, row_groups, self.sample_weight, self.seed)
        self.folds, self.n_folds = self.tensor(folds), int(folds.max()) + 1
        self._kept: dict[Hashable, Any] = {}

    def kept(self, key: object, make: Callable[[], _Kept]) -> _Kept:
        """What ``make`` returns. It is called only the first time that ``key`` is asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def with_features(self, features: Features) -> Self:
        """The same rows, weights and folds, with other features."""
        other = copy.copy(self)
        other.features, other._scaler, other._kept = features, Scaler(features), {}
        return other

    def drawn_rows(self, size: int) -> NDArray[np.intp]:
        """Up to ``size`` random rows that have a weight: the same ones, in whatever order they came."""

        def shuffled() -> NDArray[np.intp]:
            mixed = np.random.default_rng(0).permutation(self.n_rows)  # equal rows are drawn one by one
            copy_number = pd.Series(mixed, mixed).groupby(self.features.fingerprints[mixed]).cumcount()
            copy_number = copy_number.sort_index().to_numpy(np.uint64)
            keys = pd.util.hash_array(self.features.fingerprints + copy_number + np.uint64(self.seed))
            rows = np.argsort(keys, kind="stable")
            return rows if self.sample_weight is None else rows[self.sample_weight[rows] > 0]

        return self.kept("shuffled", shuffled)[:size]

    def tensor(self, array: ArrayLike | Tensor, dtype: DType | None = None) -> Tensor:
        """``array`` on the features' device. It may share the array's memory, so do not write to it."""
        return to_tensor(array, self.device, dtype)

    def scaling(self, standardize: bool = True) -> Scaling:
        """What centres the weighted features, and brings them to a common scale if ``standardize``."""
        if standardize:
            self._scaler.warn_of_wild_values()
        return self._scaler.fit(self.weights, standardize)

    def design(self, standardize: bool) -> Design:
        """The features prepared for the linear solver, on a common scale if ``standardize``. Built once."""
        return self.kept(
            (Design, standardize), lambda: Design(self.features, self.weights, self.scaling(standardize))
        )

    @cached_property
    def held_out(self) -> Tensor:
        """Rows × folds: whether the row is held out in the fold."""
        return self.folds[:, None] == torch.arange(self.n_folds, device=self.device)


class Model(ABC):
    """A fitted CPE."""

    @abstractmethod
    def outputs(self, features: Features) -> Tensor:
        """Rows × logits for these rows, objective after objective, on the features' device."""

    @property
    def is_plain(self) -> bool:
        """Whether it has ``logits``, and so predicts without PyTorch."""
        return type(self).logits is not Model.logits

    def logits(self, X: Matrix) -> NDArray[np.float32]:
        """The same for a matrix in memory, with NumPy and SciPy alone."""
        raise NotImplementedError


_PARAMETERS = """
data : TrainingSet
    The features, row weights, folds and seed.
objectives : sequence of Objective
    The losses to minimise, with their targets.
objective : Objective
    The loss to minimise, with its targets.
"""


class CPE(BaseEstimator, ABC):
    """A class probability estimator: a way to fit logits to objectives.

    It holds only settings, and returns what it fits. A subclass defines ``train`` and ``cross_fit``.
    """

    @abstractmethod
    @shares_parameters(_PARAMETERS)
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> Model:
        """One model with the logits of all objectives, fitted on all rows."""

    @abstractmethod
    @shares_parameters(_PARAMETERS)
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        """Rows × width × heads: each row's logits from a model that was fitted without its fold."""

    def supports(self, objective: type[Objective]) -> bool:
        """Whether this CPE can minimise a kind of objective. It can, unless a subclass says otherwise.

        Parameters
        ----------
        objective : type
            A subclass of ``Objective``.
        """
        return True

    @property
    def for_side_questions(self) -> "CPE":
        """What an estimate uses after the fit of the given labels: itself, unless that is too dear."""
        return self

    @shares_parameters(_PARAMETERS)
    def describe(self, data: TrainingSet) -> str:
        """What it has fitted to these data, in a few words, such as "a linear model"."""
        return type(self).__name__
