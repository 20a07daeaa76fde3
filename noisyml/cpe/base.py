"""What a CPE takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import Tensor

from noisyml.cpe.design import Design
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.features import Features
from noisyml.cpe.folds import assign_folds
from noisyml.cpe.objectives import Objective
from noisyml.labels import Labels, check_rows, check_weights


def draw_seed(random_state: Any) -> int:
    """One integer from None, an integer, a ``RandomState`` or a ``Generator``."""
    return int(np.random.default_rng(random_state).integers(2**31))


class TrainingSet:
    """Features with their row weights, folds and seed. All fits on one X share it, and what it caches."""

    def __init__(
        self,
        X: Any,
        labels: Labels,
        *,
        sample_weight: Any = None,
        cv: Any = 5,
        row_groups: Any = None,
        device: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.features = Features(X, device)
        check_rows(X if hasattr(X, "shape") else self.features, labels)
        self.device, self.n_rows = self.features.device, self.features.shape[0]
        self.sample_weight = check_weights(sample_weight, self.n_rows)
        weights = np.ones(self.n_rows) if self.sample_weight is None else self.sample_weight
        self.weights = self.tensor(weights / weights.mean(), torch.float32)
        self.size = float(
            max(weights.sum(), np.count_nonzero(weights))
        )  # how many rows the weights stand for
        self.seed = int(self.features.agreed(torch.tensor(draw_seed(random_state), device=self.device)))
        folds = assign_folds(self.features, labels.values, cv, row_groups, self.sample_weight, self.seed)
        self.folds, self.n_folds = self.tensor(folds), int(folds.max()) + 1
        self._designs: dict[bool, Design] = {}

    def tensor(self, array: Any, dtype: torch.dtype | None = None) -> Tensor:
        return to_tensor(array, self.device, dtype)

    def design(self, standardize: bool) -> Design:
        if standardize not in self._designs:
            self._designs[standardize] = Design(self.features, self.weights, standardize)
        return self._designs[standardize]

    @cached_property
    def held_out(self) -> Tensor:
        """Rows × folds: whether the row is held out in the fold."""
        return self.folds[:, None] == torch.arange(self.n_folds, device=self.device)


class Model(ABC):
    """A fitted CPE."""

    @abstractmethod
    def outputs(self, features: Features) -> Tensor:
        """Rows × logits, objective after objective, on the features' device."""


class CPE(BaseEstimator, ABC):
    """A way to fit logits to objectives. It holds only settings, and returns what it fits."""

    @abstractmethod
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> Model:
        """Fit on all rows."""

    @abstractmethod
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        """Rows × width × heads: each row's logits from a model that was fitted without its fold."""

    def supports(self, objective: type[Objective]) -> bool:
        return True
