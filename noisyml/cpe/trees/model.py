"""The CPE of boosted trees."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base import progress
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.data.features import Features, Matrix
from noisyml.cpe.data.parts import gather_rows, on_cpu
from noisyml.cpe.devices import default_torch_modes, to_tensor
from noisyml.cpe.objectives import Objective
from noisyml.cpe.trees.boosting import Booster, Forest, Settings

DEEPEST = 12
MOST_VALUES = 2**24  # other than 0, in the rows that trees are grown on; these take about a gigabyte
SIZING_ROWS = 200  # show how many such values a row has


@dataclass(frozen=True, eq=False)
class TreesModel(Model):
    """For each objective, a forest per head."""

    forests: tuple[tuple[Forest, ...], ...]
    n_features: int

    def __post_init__(self) -> None:
        for forest in (forest for heads in self.forests for forest in heads):
            if ((forest.columns < 0) | (forest.columns >= self.n_features)).any():
                raise ValueError(
                    "The trees are damaged: they split on features that the model does not have."
                )

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        features.require_matrix("The CPE of trees")
        width = sum(len(forest.base) for heads in self.forests for forest in heads)
        outputs = torch.zeros(features.shape[0], width, dtype=torch.float32, device=features.device)
        for rows, chunk in features.chunks():
            outputs[rows] = to_tensor(self.logits(on_cpu(chunk)), features.device)
        return features.sum_over_processes(outputs)

    def logits(self, X: Matrix) -> NDArray[np.float32]:
        parts = [np.dstack([forest.logits(X) for forest in heads]) for heads in self.forests]
        return np.hstack([part.reshape(X.shape[0], -1) for part in parts])


@dataclass(eq=False, repr=False)
class TreesCPE(CPE):
    """Boosted trees, for labels that are no linear function of the features.

    Each tag has its own trees. Classes share theirs, with a value per class in each leaf.

    Parameters
    ----------
    depth : int, default=5
        The most splits on the way to a leaf, from 1 to 12.
    learning_rate : float, default=0.1
        The share of each tree's Newton step that is taken.
    ridge : float, default=10.0
        The penalty on a leaf's squared value, against the summed loss of its rows.
    max_trees : int, default=1000
        The most trees of one tag. Their number is chosen by the loss on held-out rows.
    max_rows : int, default=100000
        Of more rows, the trees are grown on a random sample. That also serves rows that are streamed.
    max_columns : int or None, default=None
        Of more columns, a tag's trees use those that split its training rows best.

    Examples
    --------
    >>> from noisyml import NoisyClassifier
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = NoisyClassifier(noise=None, cpe=TreesCPE(depth=2), random_state=0)
    >>> model.fit(X, (abs(X) < 1).astype(int)).predict([[0, -2]]).tolist()
    [[1, 0]]
    """

    _: KW_ONLY
    depth: int = 5
    learning_rate: float = 0.1
    ridge: float = 10.0
    max_trees: int = 1000
    max_rows: int = 100_000
    max_columns: int | None = None

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> TreesModel:
        booster = self._booster(data)
        forests = [tuple(map(booster.forest, _heads(objective))) for objective in objectives]
        return TreesModel(tuple(forests), data.features.shape[1])

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        booster, folds = self._booster(data), data.folds.cpu().numpy()
        by_fold = list(zip(*map(booster.by_fold, _heads(objective)), strict=True))
        logits = data.weights.new_zeros(data.n_rows, *objective.shape)
        for rows, chunk in data.features.chunks():
            X, own = on_cpu(chunk), np.zeros((chunk.shape[0], *objective.shape), dtype=np.float32)
            for fold, forests in enumerate(by_fold):
                if (held_out := folds[rows] == fold).any():
                    part = X[held_out]
                    own[held_out] = np.dstack([forest.logits(part) for forest in forests])
            logits[rows] = data.tensor(own)
        return data.features.sum_over_processes(logits)

    def describe(self, data: TrainingSet) -> str:
        n_rows = len(self._booster(data).rows)
        is_sample = n_rows < len(data.drawn_rows(data.n_rows))
        return "boosted trees" + f" on a sample of {n_rows:,} rows" * is_sample

    def _booster(self, data: TrainingSet) -> Booster:
        limits = {"depth": DEEPEST, "max_trees": math.inf, "max_rows": math.inf}
        for name, most in (limits | ({} if self.max_columns is None else {"max_columns": math.inf})).items():
            if not (isinstance(value := getattr(self, name), Integral) and 1 <= int(value) <= most):
                raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
        for name in ("learning_rate", "ridge"):
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")
        data.features.require_matrix("The CPE of trees")
        settings = Settings(self.depth, self.learning_rate, self.ridge, self.max_trees, self.max_columns)
        return data.kept((settings, self.max_rows), lambda: Booster(data, self._rows(data), settings))

    def _rows(self, data: TrainingSet) -> NDArray[np.intp]:
        some = sp.csr_array(gather_rows(data.features, data.drawn_rows(SIZING_ROWS)))
        return data.drawn_rows(
            min(self.max_rows, MOST_VALUES * some.shape[0] // max(some.count_nonzero(), 1))
        )


def _heads(objective: Objective) -> Iterator[Objective]:
    """Each head as an objective of its own, with a progress bar."""
    with progress.task("Growing trees", objective.shape[1]) as advance:
        for head in torch.arange(objective.shape[1], device=objective.targets.device).split(1):
            yield objective.heads(head)
            advance()
