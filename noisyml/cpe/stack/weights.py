"""The members' weights, fitted to their out-of-fold logits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.objectives import Objective

# Unless a reason is given, these values are judgements.
MOST_CELLS = 2**19  # rows × logits that the weights are fitted on, or else FEWEST_ROWS
FEWEST_ROWS = 5000
# The priors' deviations: of a head's weight around the member's mean weight, so that a rare tag borrows from
# the others; of a weight around an equal share; and of a logit's constant around 0.
HEAD_DEVIATION, WEIGHT_DEVIATION, CONSTANT_DEVIATION = 0.2, 1.0, 1.0
LEAST_WEIGHT = 0.05  # a member with less is not worth its time
MOST_STEPS, TOLERANCE = 100, 0.01  # of L-BFGS; it stops once a step gains less log-likelihood than this


@dataclass(frozen=True)
class Weights:
    """The logits are ``constants`` (width × heads), plus each member's times its ``by_member`` (heads)."""

    by_member: Tensor
    constants: Tensor

    def combine(self, logits: Sequence[Tensor]) -> Tensor:
        total = self.constants.repeat(len(logits[0]), 1, 1)
        for own, weights in zip(logits, self.by_member, strict=True):
            total.addcmul_(own, weights)
        return total


def fit_weights(data: TrainingSet, objective: Objective, logits: Sequence[Tensor], serves: Tensor) -> Weights:
    """The weights, none below 0, with the least held-out loss. ``serves`` (members × heads) says which exist.

    A head that only the first member serves keeps that member's logits as they are.
    """
    weights = _best_weights(data, objective, logits, serves)
    earns = (weights.by_member >= LEAST_WEIGHT) & serves
    earns[0] |= ~earns.any(dim=0)
    return weights if torch.equal(earns, serves) else _best_weights(data, objective, logits, earns)


def _best_weights(
    data: TrainingSet, objective: Objective, logits: Sequence[Tensor], serves: Tensor
) -> Weights:
    rows = data.tensor(data.drawn_rows(max(FEWEST_ROWS, MOST_CELLS // logits[0][0].numel())))
    objective, counts = objective.rows(rows), data.weights[rows] * (data.size / data.n_rows)
    members = torch.stack([own[rows] for own in logits])
    means = members.mean(dim=1)  # taken out, so that a weight and the constants do not move together
    members -= means[:, None]
    equal, is_free = serves / serves.sum(dim=0), serves[1:].any(dim=0)
    origin = torch.cat([equal, (equal[:, None] * means).sum(dim=0)])
    # In units of about a standard error, L-BFGS needs few steps.
    start = (torch.einsum("mrwh,mh->rwh", members, equal) + origin[len(serves) :])[:, None]
    curvature = Objective.curvature(objective, start)[:, 0] * counts[:, None, None]
    information = torch.cat([(members.square() * curvature).sum(dim=(1, 2)), curvature.sum(dim=0)])
    is_fitted = torch.cat([serves, torch.ones_like(serves[:1]).expand(objective.shape)]) & is_free
    units = (information + HEAD_DEVIATION**-2).rsqrt() * is_fitted

    def loss_and_gradient(at: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        steps = data.tensor(at, torch.float32).view_as(origin).requires_grad_()
        weights, constants = (origin + units * steps).split([len(serves), objective.shape[0]])
        stacked = (members * weights[:, None, None]).sum(dim=0) + constants
        loss = counts.double() @ objective.held_out_loss(stacked[:, None]).flatten(1).sum(dim=1).double()
        shared = serves & is_free
        usual = (weights * shared).sum(dim=1, keepdim=True) / shared.sum(dim=1, keepdim=True).clamp(min=1)
        deviations = [
            (weights - usual) * shared / HEAD_DEVIATION,
            (weights - equal) / WEIGHT_DEVIATION,
            (constants - origin[len(serves) :]) / CONSTANT_DEVIATION,
        ]
        loss = loss + torch.cat(deviations).square().sum() / 2
        return loss.item(), torch.autograd.grad(loss, steps)[0].double().cpu().numpy().ravel()

    lowest = torch.full_like(origin, -torch.inf)
    lowest[: len(serves)] = -equal / units[: len(serves)].clamp(min=1e-30)
    bounds = [(end, None) for end in lowest.flatten().tolist()]
    options = {"maxiter": MOST_STEPS, "ftol": TOLERANCE / curvature.numel(), "gtol": TOLERANCE}
    best = minimize(
        loss_and_gradient, np.zeros(len(bounds)), (), "L-BFGS-B", True, bounds=bounds, options=options
    )
    fitted = data.features.from_first_process(
        origin + units * data.tensor(best.x, torch.float32).view_as(origin)
    )
    weights, constants = fitted.split([len(serves), objective.shape[0]])
    return Weights(weights.clamp(min=0), constants - (weights[:, None] * means).sum(dim=0))
