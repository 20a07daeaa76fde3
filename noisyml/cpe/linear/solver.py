"""Ridge-penalised linear fits of all heads and folds together.

Each (fold, head) pair is a column of one problem, with its own row weights w:

    minimise  Σ_i w_i loss(x_i·θ + b) / n + ridge/2 · ‖θ‖²

so one step for all of them is two matrix products.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.design import DenseRows, Design, SparseRows
from noisyml.cpe.linear.lbfgs import minimize
from noisyml.cpe.objectives import Objective


@dataclass(frozen=True)
class LinearProblem:
    """``weights`` is rows × copies, with a mean of about 1, and ``ridge`` has one value per head.

    θ is directions × copies × width × heads."""

    design: Design
    objective: Objective
    weights: Tensor
    ridge: Tensor

    def __post_init__(self) -> None:
        if self._rows_adjacent:
            object.__setattr__(self, "objective", self.objective.with_cells(_with_rows_adjacent))
            object.__setattr__(self, "weights", _with_rows_adjacent(self.weights))

    @property
    def _rows_adjacent(self) -> bool:
        """Whether the cells lie column by column, so that work on them is vectorised even for one head."""
        return self.objective.shape[0] == 1 and not self.design.is_sparse

    def heads(self, heads: Tensor) -> Self:
        return replace(self, objective=self.objective.heads(heads), ridge=self.ridge[heads])

    def logits(self, theta: Tensor) -> Iterator[tuple[slice, DenseRows | SparseRows, Tensor]]:
        weight, bias = self.design.coefficients(theta)
        for rows, block in self.design.blocks():
            logits = block.times(weight, bias, rows_adjacent=self._rows_adjacent)
            yield rows, block, logits.unflatten(1, theta.shape[1:])

    def gradient(self, theta: Tensor, moments: Tensor | None = None, *, loss: Tensor | None = None) -> Tensor:
        """The gradient in θ.

        ``moments`` collects the first copy's mean curvature and mean square slope, and ``loss`` the value.
        """
        gradient = torch.zeros_like(theta).flatten(1)
        for rows, block, logits in self.logits(theta):
            objective, weights = self.objective.rows(rows), self.weights[rows]
            if moments is not None:
                moments[0] += _weighted_sum(objective.curvature(logits[:, :1]), weights[:, 0])
            if loss is not None:
                loss += (objective.loss(logits) * weights[:, :, None, None]).sum(dim=0)
            slopes = objective.gradient(logits)
            if moments is not None:
                moments[1] += _weighted_sum(slopes[:, :1].square(), weights[:, 0])
            slopes = slopes.flatten(2).mul_(weights[:, :, None]).flatten(1)
            sums = slopes.sum(dim=0)
            gradient[:-1] += block.transposed_times(slopes, sums)
            gradient[-1] += sums
        if moments is not None:
            self.design.features.sum_over_processes(moments).div_(len(self.weights))
        if loss is not None:
            self.design.features.sum_over_processes(loss).div_(len(self.weights))
            loss += self.ridge / 2 * theta[:-1].square().sum(dim=(0, 2), keepdim=True)
        gradient = self.design.rotated(self.design.features.sum_over_processes(gradient)).view_as(theta)
        gradient.div_(len(self.weights))[:-1].addcmul_(theta[:-1], self.ridge)
        return gradient

    def losses(self, theta: Tensor, weights: Tensor) -> Tensor:
        """Each head's held-out loss summed over the copies, under other row ``weights``."""
        total = theta.new_zeros(theta.shape[-1], dtype=torch.float64)
        for rows, _, logits in self.logits(theta):
            counted = torch.nonzero(weights[rows].any(dim=1))[:, 0]
            losses = self.objective.rows(rows).rows(counted).ridge_loss(logits[counted])[:, :, 0]
            total += (losses * weights[rows][counted, :, None]).sum(dim=(0, 1), dtype=torch.float64)
        return self.design.features.sum_over_processes(total)

    def forecast(self, theta: Tensor, ridges: Sequence[float], n_rows: float) -> Tensor:
        """For each ridge, how a fit would change the loss on new rows from that of the intercepts ``theta``.

        This is Mallows' Cp for one Newton step. It takes the directions to be uncorrelated.
        """
        moments = theta.new_zeros(2, 1, *theta.shape[2:])
        observed = self.gradient(theta, moments)[:-1].square()
        curvature, chance = self.design.variance[:-1, None, None, None] * moments[:, None]
        signal = observed - chance / n_rows
        hessians = (curvature + ridge for ridge in ridges)
        return torch.stack([((curvature / h * observed / 2 - signal) / h).sum() for h in hessians])

    def solve(self, theta: Tensor, tolerance: float, max_steps: int) -> tuple[Tensor, int]:
        """Minimise from ``theta``; also returns the number of heads that did not converge.

        Fitting noise costs about (effective parameters) × (dispersion) / n in loss. The solver stops when
        what is left to gain is ``tolerance`` (already divided by n) times the first two.
        """
        moments = theta.new_zeros(2, 1, *theta.shape[2:])
        is_binary = self.objective.shape[0] == 1
        loss = None if is_binary or self.objective.is_convex else torch.zeros_like(theta[:1, :, :1])
        gradient = self.gradient(theta, moments, loss=loss)
        curvature, square_slope = moments.clamp_(min=1e-9)
        variance = self.design.variance[:, None, None, None]
        from_data, ridge = variance * curvature, self.ridge.clamp(min=1e-10)
        hessian = from_data + ridge
        hessian[-1] = curvature + 1e-7
        n_parameters = (from_data / hessian).sum(dim=0, keepdim=True)
        noise = (n_parameters * square_slope / curvature).sum(2, keepdim=True)
        # A softmax lost accuracy under this preconditioner.
        if is_binary and self.design.is_sparse and self.design.basis is None and theta[:-1].any():
            hessian[:-1] = variance[:-1] * self._curvature_by_feature(theta) + ridge
        return minimize(
            self,
            theta,
            gradient,
            loss,
            preconditioner=1 / hessian,
            variance=variance,
            tolerance=(tolerance * noise + 1e-12).expand(1, theta.shape[1], 1, -1),
            memory=lbfgs_memory(self.design),
            max_steps=max_steps,
            from_first_process=self.design.features.from_first_process,
        )

    def _curvature_by_feature(self, theta: Tensor) -> Tensor:
        """The first copy's mean curvature on the rows that have each sparse feature.

        A word that marks a rare tag lies on rows where the loss bends far more than on average.
        """
        first = theta[:, :1]
        sums = theta.new_zeros(len(theta) - 1, first[0].numel() + 1)
        for rows, block, logits in self.logits(first):
            assert isinstance(block, SparseRows)
            weights = self.weights[rows, :1]
            cells = self.objective.rows(rows).curvature(logits).flatten(1) * weights
            sums += block.squares_times(torch.cat([cells, weights], dim=1))
        sums = self.design.features.sum_over_processes(sums)
        return (sums[:, :-1] / sums[:, -1:].clamp(min=1e-30)).unflatten(1, first.shape[1:])


def _with_rows_adjacent(values: Tensor) -> Tensor:
    return values if values.stride(0) == 1 else values.flatten(1).T.contiguous().T.view(values.shape)


def _weighted_sum(cells: Tensor, weights: Tensor) -> Tensor:
    return (cells * weights[:, None, None, None]).sum(dim=0)


def lbfgs_memory(design: Design) -> int:
    """Remember fewer steps where the features are so many that the history costs as much as the data."""
    return 8 if design.n_values > 1000 * len(design.variance) else 4
