"""The linear CPE: the batched solver, with the ridge chosen on held-out rows."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from noisyml._base import progress
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.data.design import Design, scaled_rows
from noisyml.cpe.data.features import Features, Matrix
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.devices import default_torch_modes, to_tensor
from noisyml.cpe.linear.ridge import choose_ridges, search_folds
from noisyml.cpe.linear.solver import LinearProblem, lbfgs_memory
from noisyml.cpe.objectives import Objective

SEARCH_HEADS = 48  # the ridge search looks at no more heads; the others get the common ridge
MAX_COLUMNS = {"cpu": 256, "cuda": 2048}  # solved together; more would fall out of the cache


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """logits = scaling(x) @ weight + bias."""

    scaling: Scaling
    weight: NDArray[np.float32]
    bias: NDArray[np.float32]

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        features.require_matrix("The linear CPE")
        weight, bias = to_tensor(self.weight, features.device), to_tensor(self.bias, features.device)
        outputs = weight.new_zeros(features.shape[0], len(bias))
        for rows, chunk in features.chunks():
            outputs[rows] = scaled_rows(chunk, self.scaling, features.device).times(weight, bias)
        return features.sum_over_processes(outputs)

    def logits(self, X: Matrix) -> NDArray[np.float32]:
        if sp.issparse(X):
            return self.scaling.apply(X) @ self.weight + self._bias_of_sparse
        # In single precision, the rounding of a row's sum would depend on its place among the rows.
        return (self.scaling.apply(X) @ self.weight.astype(np.float64) + self.bias).astype(np.float32)

    @cached_property
    def _bias_of_sparse(self) -> NDArray[np.float32]:
        return self.bias - self.scaling.offset @ self.weight


@dataclass(eq=False, repr=False)
class LinearCPE(CPE):
    """Linear logits that minimise the mean loss + ``ridge``/2 · ‖weights‖².

    Parameters
    ----------
    ridge : float or None, default=None
        The penalty. None chooses it, head by head, by the loss on held-out rows. With ``standardize=False``
        it is scikit-learn's 1 / (C · rows).
    standardize : bool, default=True
        Whether the penalty applies to features on a common scale.
    tol : float, default=0.0003
        The solver's remaining error, as a share of the loss that sampling noise costs anyway.
    max_steps : int, default=200
        The most L-BFGS steps for one fit.
    memory_mb : int, default=768
        The solver's working memory; heads are fitted in blocks that keep within it.

    Examples
    --------
    >>> from noisyml import NoisyClassifier
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = NoisyClassifier(noise=None, cpe=LinearCPE(ridge=0.01), random_state=0)
    >>> model.fit(X, (X > 0).astype(int)).predict([[2, -2]]).tolist()
    [[1, 0]]
    """

    ridge: float | None = None
    _: KW_ONLY
    standardize: bool = True
    tol: float = 3e-4
    max_steps: int = 200
    memory_mb: int = 768

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> LinearModel:
        design, fits = self._design(data), []
        for objective in objectives:
            theta = data.weights.new_zeros(len(design.variance), 1, *objective.shape)
            theta[-1] = objective.base_logits(data.weights)
            for heads, _, solution in self._fit(data, objective, theta[-1, 0], data.weights[:, None]):
                theta[..., heads] = solution
            fits.append(theta.flatten(1))
        weight, bias = design.coefficients(torch.cat(fits, dim=1))
        return LinearModel(design.scaling, weight.cpu().numpy(), bias.cpu().numpy().copy())

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        base = objective.base_logits(data.weights)
        logits = base.new_zeros(data.n_rows, *objective.shape)
        for heads, problem, theta in self._fit(data, objective, base, data.weights[:, None] * ~data.held_out):
            for rows, _, by_fold in problem.logits(theta):
                own_fold = by_fold[torch.arange(len(by_fold), device=data.device), data.folds[rows]]
                logits[rows, :, heads] = own_fold - base[:, heads]
        return data.features.sum_over_processes(logits).add_(base)

    def describe(self, data: TrainingSet) -> str:
        return "a linear model"

    def _design(self, data: TrainingSet) -> Design:
        if self.ridge is not None and not 0 <= self.ridge < math.inf:
            raise ValueError(f"ridge must be a finite number of at least 0, or None, not {self.ridge!r}.")
        data.features.require_matrix("The linear CPE")
        return data.design(self.standardize)

    def _fit(
        self, data: TrainingSet, objective: Objective, base: Tensor, weights: Tensor
    ) -> Iterator[tuple[Tensor, LinearProblem, Tensor]]:
        """Solve for each column of ``weights``, block by block: (heads, their problem, θ).

        Heads whose targets never vary are left out: their ``base`` logits are already best.
        """
        design = self._design(data)
        varying, start = _varying_heads(design, objective, base)
        if len(varying) == 0:
            return
        ridges = base.new_full(objective.shape[1:], self.ridge or 0.0)
        proxy = objective.ridge_proxy
        if self.ridge is None and proxy is not None:
            heads, first = _varying_heads(design, proxy, proxy.base_logits(data.weights))
            ridges[:] = self._search(data, proxy, heads, first)[1] if len(heads) else 1.0
        elif self.ridge is None:
            sample, common, own, warm_start = self._search(data, objective, varying, start)
            ridges[:], ridges[sample] = common, own
            if objective.is_convex or weights.shape[1] == 1:
                start[..., sample] = warm_start
        blocks, unconverged = self._blocks(design, varying, weights.shape[1] * objective.shape[0]), 0
        with progress.task("Solving", len(blocks)) as advance:
            for heads in blocks:
                problem = LinearProblem(design, objective.heads(heads), weights, ridges[heads])
                first = start[..., heads].repeat(1, weights.shape[1], 1, 1)
                theta, left = problem.solve(first, self.tol / data.size, self.max_steps)
                unconverged += left
                yield heads, problem, theta
                advance()
        if unconverged:
            message = f"{unconverged} linear fits had not converged after {self.max_steps} steps."
            warnings.warn(
                f"{message} Raise LinearCPE's max_steps or ridge.", ConvergenceWarning, stacklevel=2
            )

    def _blocks(self, design: Design, heads: Tensor, columns_per_head: int) -> tuple[Tensor, ...]:
        vectors = 2 * lbfgs_memory(design) + 12
        columns = self.memory_mb * 2**20 // (4 * vectors * len(design.variance))
        columns = min(columns, MAX_COLUMNS[design.device.type])
        size = columns // columns_per_head
        if design.device.type == "cpu":  # a block's targets are copied, and again as its heads converge
            size = min(size, self.memory_mb * 2**20 // (12 * design.features.shape[0]))
        return heads.tensor_split(math.ceil(len(heads) / max(1, size)))

    def _search(
        self, data: TrainingSet, objective: Objective, heads: Tensor, start: Tensor
    ) -> tuple[Tensor, float, Tensor, Tensor]:
        """An even sample of ``heads``, and what ``choose_ridges`` finds for it."""
        design, size = self._design(data), min(len(heads), SEARCH_HEADS)
        every = torch.arange(size, device=data.device)
        sample = heads[(2 * every + 1) * len(heads) // (2 * size)]
        blocks = self._blocks(design, every, search_folds(data).shape[1] * objective.shape[0])
        objective, start = objective.heads(sample), start[..., sample]
        if design.last_search is None or not design.last_search[0].equals(objective):
            with progress.task("Choosing the ridge"):
                design.last_search = objective, choose_ridges(data, design, objective, start, blocks)
        return sample, *design.last_search[1]


def _varying_heads(design: Design, objective: Objective, base: Tensor) -> tuple[Tensor, Tensor]:
    """The heads whose targets vary, sorted so that alike ones share a block, and the θ of ``base``."""
    varying = torch.nonzero((objective.targets.amin(dim=0) != objective.targets.amax(dim=0)).any(dim=0))[:, 0]
    start = base.new_zeros(len(design.variance), 1, *objective.shape)
    start[-1] = base
    return varying[base[0, varying].argsort(stable=True)], start
