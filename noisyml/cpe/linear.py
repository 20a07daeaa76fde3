"""The linear CPE: the batched solver, with the ridge chosen on held-out rows."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor

from noisyml.cpe import progress
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.design import Design, scaled_rows
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.features import Features
from noisyml.cpe.objectives import Objective
from noisyml.cpe.scaling import Scaling
from noisyml.cpe.solver import LinearProblem, lbfgs_memory

RIDGE_STEP = 4.0  # between neighbours on the path
MAX_PATH = 12
SEARCH_ROWS = 2000  # the search uses as many folds as it takes to hold out this many rows
SEARCH_HEADS = 48  # and at most this many heads
SEARCH_TOLERANCE = 1e-2
MAX_COLUMNS = {"cpu": 256, "cuda": 2048}  # solved together; more would fall out of the cache


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """logits = scaling(x) @ weight + bias, with one ``ridges`` entry per objective."""

    scaling: Scaling
    weight: NDArray[np.float32]
    bias: NDArray[np.float32]
    ridges: tuple[float, ...]

    def outputs(self, features: Features) -> Tensor:
        features.require_matrix("The linear CPE")
        weight, bias = to_tensor(self.weight, features.device), to_tensor(self.bias, features.device)
        outputs = weight.new_zeros(features.shape[0], len(bias))
        for rows, chunk in features.chunks():
            outputs[rows] = scaled_rows(chunk, self.scaling, features.device).times(weight, bias)
        return features.total(outputs)


class LinearCPE(CPE):
    """Linear logits that minimise the mean loss + ``ridge``/2 · ‖weights‖².

    Parameters
    ----------
    ridge : a positive number, or None to choose it by the loss on held-out rows. With ``standardize=False``
        it is scikit-learn's 1 / (C · rows).
    standardize : whether the penalty applies to features on a common scale.
    tol : the solver's remaining error, as a share of the loss that sampling noise costs anyway.
    max_steps : the most L-BFGS steps for one ridge value.
    memory_mb : the solver's working memory; heads are fitted in blocks that keep within it.
    """

    def __init__(
        self,
        ridge: float | None = None,
        *,
        standardize: bool = True,
        tol: float = 3e-4,
        max_steps: int = 500,
        memory_mb: int = 768,
    ) -> None:
        self.ridge = ridge
        self.standardize = standardize
        self.tol = tol
        self.max_steps = max_steps
        self.memory_mb = memory_mb

    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> LinearModel:
        design, fits, ridges = self._design(data), [], []
        for objective in objectives:
            theta = data.weights.new_zeros(len(design.variance), 1, *objective.shape)
            theta[-1] = objective.base_logits(data.weights)
            ridge = math.inf
            for heads, problem, solution in self._fit(data, objective, theta[-1, 0], data.weights[:, None]):
                theta[..., heads], ridge = solution, problem.ridge
            fits.append(theta.flatten(1))
            ridges.append(ridge)
        weight, bias = design.coefficients(torch.cat(fits, dim=1))
        return LinearModel(design.scaling, weight.cpu().numpy(), bias.cpu().numpy().copy(), tuple(ridges))

    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        base = objective.base_logits(data.weights)
        logits = base.new_zeros(data.n_rows, *objective.shape)
        for heads, problem, theta in self._fit(data, objective, base, data.weights[:, None] * ~data.held_out):
            for rows, _, by_fold in problem.logits(theta):
                own_fold = by_fold[torch.arange(len(by_fold), device=data.device), data.folds[rows]]
                logits[rows, :, heads] = own_fold - base[:, heads]
        return data.features.total(logits).add_(base)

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
        varying = torch.nonzero((objective.targets.amin(dim=0) != objective.targets.amax(dim=0)).any(dim=0))[
            :, 0
        ]
        if len(varying) == 0:
            return
        varying = varying[base[0, varying].argsort(stable=True)]  # alike heads converge together
        start = base.new_zeros(len(design.variance), 1, *objective.shape)
        start[-1] = base
        ridge = self.ridge
        if ridge is None:
            size = min(len(varying), SEARCH_HEADS)
            sample = varying[(torch.arange(size) * 2 + 1) * len(varying) // (2 * size)]
            ridge, start[..., sample] = self._search(data, objective.heads(sample), start[..., sample])
        blocks, unconverged = self._blocks(design, varying, weights.shape[1] * objective.shape[0]), 0
        with progress.task("Solving", len(blocks)) as advance:
            for heads in blocks:
                problem = LinearProblem(design, objective.heads(heads), weights, ridge)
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
        return heads.tensor_split(math.ceil(len(heads) / max(1, columns // columns_per_head)))

    def _search(self, data: TrainingSet, objective: Objective, start: Tensor) -> tuple[float, Tensor]:
        """Walk along the ridge path while the held-out loss falls, with warm starts; return the ridge and θ."""
        design = self._design(data)
        held_out = data.held_out[:, : math.ceil(SEARCH_ROWS * data.n_folds / data.size)]
        train, test = data.weights[:, None] * ~held_out, data.weights[:, None] * held_out
        every = torch.arange(objective.shape[1], device=data.device)
        blocks = self._blocks(design, every, train.shape[1] * objective.shape[0])
        problems = [LinearProblem(design, objective.heads(heads), train, 0.0) for heads in blocks]
        # The path starts where the penalty, read as a prior, gives the logits a variance of 1.
        centre = max(float(design.variance[:-1].sum()), 1e-6) / data.size
        losses: dict[int, float] = {}

        def visit(position: int, thetas: list[Tensor]) -> list[Tensor]:
            here = [replace(problem, ridge=centre * RIDGE_STEP**position) for problem in problems]
            pairs = zip(here, thetas, strict=True)
            thetas = [p.solve(theta, SEARCH_TOLERANCE / data.size, self.max_steps)[0] for p, theta in pairs]
            losses[position] = sum(p.loss(theta, test) for p, theta in zip(here, thetas, strict=True))
            return thetas

        with progress.task("Choosing the ridge"):
            best, thetas = (
                0,
                visit(0, [start[..., heads].repeat(1, train.shape[1], 1, 1) for heads in blocks]),
            )
            for way in (-1, 1):
                while best + way not in losses and abs(best + way) <= MAX_PATH:
                    candidate = visit(best + way, thetas)
                    if not losses[best + way] < losses[best] - 1e-5 * abs(losses[best]):
                        break
                    best, thetas = best + way, candidate
        ridge = centre * RIDGE_STEP ** (best + _vertex(*(losses.get(best + way) for way in (-1, 0, 1))))
        return ridge, torch.cat(thetas, dim=-1).mean(dim=1, keepdim=True)


def _vertex(left: float | None, middle: float | None, right: float | None) -> float:
    """Where the parabola through three losses at −1, 0 and 1 is lowest, to the nearest eighth."""
    if left is None or middle is None or right is None or not left + right > 2 * middle:
        return 0.0
    return round(8 * max(-0.5, min(0.5, (left - right) / (2 * (left + right - 2 * middle))))) / 8
