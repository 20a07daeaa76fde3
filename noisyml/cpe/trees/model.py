"""The CPE of boosted trees, with the number of trees chosen on held-out rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from numbers import Integral

import numpy as np
import scipy.sparse as sp
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisyml._base import progress
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.data.features import Features, Matrix
from noisyml.cpe.devices import default_torch_modes, to_tensor
from noisyml.cpe.linear.ridge import search_folds
from noisyml.cpe.objectives import Objective
from noisyml.cpe.trees.bins import Bins
from noisyml.cpe.trees.growing import Tree, descend, grow

DEEPEST = 12
PATIENCE = 10  # trees in a row that gain nothing on the held-out rows
LEAST_GAIN = 0.5  # of the held-out log-likelihood: less counts as nothing


@dataclass(frozen=True, eq=False)
class Forest:
    """One head's logits: ``base``, plus a leaf of each tree. The other arrays are ``Tree``'s, stacked."""

    base: NDArray[np.float32]
    columns: NDArray[np.int64]
    thresholds: NDArray[np.float64]
    leaves: NDArray[np.float32]

    def __post_init__(self) -> None:
        """Refuse arrays that are no trees, since they may come from a file."""
        arrays = (self.base, self.columns, self.thresholds, self.leaves)
        kinds = [(each.dtype.kind, each.ndim) if isinstance(each, np.ndarray) else None for each in arrays]
        if kinds != [("f", 1), ("i", 2), ("f", 2), ("f", 3)]:
            raise ValueError("The trees are damaged: their arrays are of the wrong types.")
        n_trees, n_inner = self.columns.shape
        shapes = (self.thresholds.shape, self.leaves.shape)
        if (n_inner + 1).bit_count() != 1 or shapes != (
            (n_trees, n_inner),
            (n_trees, n_inner + 1, len(self.base)),
        ):
            raise ValueError("The trees are damaged: the shapes of their arrays do not agree.")
        if np.isnan(self.thresholds).any() or not (
            np.isfinite(self.leaves).all() and np.isfinite(self.base).all()
        ):
            raise ValueError("The trees are damaged: some of their values are not numbers.")

    def logits(self, X: Matrix) -> NDArray[np.float32]:
        """Rows × width."""
        logits, n_inner = np.tile(self.base, (X.shape[0], 1)), self.columns.shape[1]
        for tree in map(Tree, self.columns, self.thresholds, self.leaves):
            nodes = np.zeros(X.shape[0], dtype=np.intp)
            for _ in range(n_inner.bit_length()):
                nodes = descend(X, nodes, tree)
            logits += tree.leaves[nodes - n_inner]
        return logits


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
            X = chunk if sp.issparse(chunk) else chunk.cpu().numpy()
            parts = [np.dstack([forest.logits(X) for forest in heads]) for heads in self.forests]
            outputs[rows] = to_tensor(
                np.hstack([part.reshape(X.shape[0], -1) for part in parts]), features.device
            )
        return features.sum_over_processes(outputs)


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

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> TreesModel:
        bins = self._bins(data)
        forests = [tuple(self._forest(data, bins, head) for head in _heads(each)) for each in objectives]
        return TreesModel(tuple(forests), data.features.shape[1])

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        bins = self._bins(data)
        return torch.cat([self._search(data, bins, head, data.held_out)[1] for head in _heads(objective)], 2)

    def _bins(self, data: TrainingSet) -> Bins:
        for name, most in (("depth", DEEPEST), ("max_trees", math.inf)):
            if not (isinstance(value := getattr(self, name), Integral) and 1 <= int(value) <= most):
                raise ValueError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
        for name in ("learning_rate", "ridge"):
            if not 0 < (value := getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")
        data.features.require_matrix("The CPE of trees")
        if data.features.array is None:
            raise ValueError("Trees need all rows in memory. The linear model and the MLP can stream.")
        return Bins(data.features.array)

    def _forest(self, data: TrainingSet, bins: Bins, head: Objective) -> Forest:
        n_trees, _ = self._search(data, bins, head, search_folds(data))
        trees = [tree for tree, _ in islice(self._boost(data, bins, head, data.weights), n_trees)]
        columns, thresholds, leaves = map(np.stack, zip(*trees, strict=True))
        base = head.base_logits(data.weights)[:, 0].cpu().numpy().copy()
        return Forest(base, columns, thresholds, leaves * np.float32(self.learning_rate))

    def _search(self, data: TrainingSet, bins: Bins, head: Objective, held_out: Tensor) -> tuple[int, Tensor]:
        """The number of trees with the least loss on the ``held_out`` rows, and those rows' logits."""
        folds = [self._boost(data, bins, head, data.weights * ~rows) for rows in held_out.T]
        weights = data.weights * held_out.any(dim=1) * (data.size / data.n_rows)
        least_loss, best = math.inf, (0, weights)
        for n_trees, rounds in enumerate(islice(zip(*folds, strict=True), self.max_trees), start=1):
            by_fold = torch.cat([logits for _, logits in rounds], dim=1)
            logits = (by_fold * held_out[..., None, None]).sum(dim=1, keepdim=True)
            loss = float(weights @ head.held_out_loss(logits).flatten())
            if loss < least_loss - LEAST_GAIN:
                least_loss, best = loss, (n_trees, logits[:, 0])
            elif n_trees >= best[0] + PATIENCE:
                break
        return best

    def _boost(
        self, data: TrainingSet, bins: Bins, head: Objective, weights: Tensor
    ) -> Iterator[tuple[Tree, Tensor]]:
        """Tree after tree without end, each with all rows' logits once it is added."""
        X, counts = data.features.array, weights[:, None].double() * (data.size / data.n_rows)
        logits = head.base_logits(weights).expand(data.n_rows, 1, -1, -1)
        while True:
            # The link's curvature bounds that of a likelihood of noisy labels, which can be negative.
            curvature = head.curvature(logits) if head.is_convex else Objective.curvature(head, logits)
            derivatives = torch.cat([head.gradient(logits.clone()), curvature], dim=2).flatten(1) * counts
            tree, steps = grow(X, bins, derivatives.cpu().numpy(), self.depth, self.ridge)
            logits = logits + self.learning_rate * data.tensor(steps)[:, None, :, None]
            yield tree, logits


def _heads(objective: Objective) -> Iterator[Objective]:
    """Each head as an objective of its own, with a progress bar."""
    with progress.task("Growing trees", objective.shape[1]) as advance:
        for head in torch.arange(objective.shape[1], device=objective.targets.device).split(1):
            yield objective.heads(head)
            advance()
