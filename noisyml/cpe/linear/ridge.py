"""Choosing the ridge by the loss on held-out rows."""

import math
from collections.abc import Sequence
from dataclasses import replace

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.design import Design
from noisyml.cpe.linear.solver import LinearProblem
from noisyml.cpe.objectives import Objective

RIDGE_STEP = 4.0  # between neighbours on the path
MAX_PATH = 12  # the most steps from the path's origin, in either direction
HELD_OUT_ROWS = 2000  # the search uses as many folds as it takes to hold out this many rows
TOLERANCE = 1e-2  # as LinearCPE's tol, for the fits of the search
MAX_STEPS = 30  # a rough solution ranks the ridges as well
HEAD_SPREAD = 1.0  # the prior deviation of a head's own ridge from the common one, in steps


def search_folds(data: TrainingSet) -> Tensor:
    """Rows × the folds that the search uses: whether the row is held out."""
    return data.held_out[:, : math.ceil(HELD_OUT_ROWS * data.n_folds / data.size)]


def choose_ridges(
    data: TrainingSet, design: Design, objective: Objective, start: Tensor, blocks: Sequence[Tensor]
) -> tuple[float, Tensor, Tensor]:
    """The best common ridge, each head's own, and each head's θ near its own.

    The search walks along the path, with warm starts, while the total held-out loss falls. A head then
    moves away from the common ridge as far as its own held-out likelihood outweighs a normal prior.
    """
    held_out = search_folds(data)
    train, test = data.weights[:, None] * ~held_out, data.weights[:, None] * held_out
    problems = [
        LinearProblem(design, objective.heads(heads), train, start.new_zeros(heads.shape)) for heads in blocks
    ]
    # Position 0 of the path is where the penalty, read as a prior, gives the logits a variance of 1.
    centre = max(float(design.variance[:-1].sum()), 1e-6) / data.size
    losses: dict[int, Tensor] = {}
    solutions: dict[int, Tensor] = {}

    def visit(position: int, theta: Tensor) -> Tensor:
        theta, losses[position] = theta.clone(), start.new_zeros(objective.shape[1], dtype=torch.float64)
        for heads, unpenalised in zip(blocks, problems, strict=True):
            problem = replace(unpenalised, ridge=start.new_full(heads.shape, centre * RIDGE_STEP**position))
            theta[..., heads] = problem.solve(theta[..., heads], TOLERANCE / data.size, MAX_STEPS)[0]
            losses[position][heads] = problem.losses(theta[..., heads], test) * data.size / data.n_rows
        solutions[position] = theta.mean(dim=1, keepdim=True)
        return theta

    best, promised = _first_position(data, problems, [start[..., heads] for heads in blocks], centre)
    cold = start.repeat(1, train.shape[1], 1, 1)
    theta = visit(best, cold)
    if best != 0:
        # The forecast takes rows to be independent. Where they are not, it can land on a plateau of overfit.
        before = sum(p.losses(cold[..., h], test).sum() for h, p in zip(blocks, problems, strict=True))
        gained = before - losses[best].sum() * data.n_rows / data.size
        if not gained > promised * test.sum() / 2:
            del losses[best]
            best, theta = 0, visit(0, cold)
    for way in (-1, 1):
        while best + way not in losses and abs(best + way) <= MAX_PATH:
            candidate = visit(best + way, theta)
            if not losses[best + way].sum() < losses[best].sum() - 1e-5 * losses[best].sum().abs():
                break
            best, theta = best + way, candidate

    common = best + _vertex([float(losses[at].sum()) for at in (best - 1, best, best + 1) if at in losses])
    visited = sorted(losses)
    positions = losses[best].new_tensor(visited)[:, None]
    log_prior = -(((positions - common) / HEAD_SPREAD) ** 2) / 2
    posterior = (log_prior - torch.stack([losses[at] for at in visited]).nan_to_num(math.inf)).softmax(dim=0)
    shift = ((posterior - log_prior.softmax(dim=0)) * positions).sum(dim=0).nan_to_num(0)
    own = common + shift * (len(shift) > 1)
    nearest = (positions - own).abs().argmin(dim=0).tolist()
    theta = torch.stack([solutions[visited[at]][..., head] for head, at in enumerate(nearest)], dim=-1)
    return centre * RIDGE_STEP**common, (centre * RIDGE_STEP**own).float(), theta


def _first_position(
    data: TrainingSet, problems: Sequence[LinearProblem], starts: Sequence[Tensor], centre: float
) -> tuple[int, float]:
    """0, or one step before a weaker ridge that is forecast to be best; and the forecast gain per row."""
    if problems[0].design.basis is None:
        return 0, 0.0
    effective_rows = data.n_rows / float(data.weights.square().mean())
    ridges = [centre / RIDGE_STEP**steps for steps in range(MAX_PATH + 1)]
    forecasts = [
        replace(problem, weights=data.weights[:, None]).forecast(start, ridges, effective_rows)
        for problem, start in zip(problems, starts, strict=True)
    ]
    changes = data.features.from_first_process(torch.stack(forecasts).sum(dim=0))
    steps = max(0, int(changes.argmin()) - 1)  # weak ridges cost most to visit, so err toward strong ones
    return -steps, -float(changes[steps])


def _vertex(losses: list[float]) -> float:
    """Where the parabola through three losses at −1, 0 and 1 is lowest, within half a step."""
    if len(losses) < 3 or not (bend := losses[0] + losses[2] - 2 * losses[1]) > 0:
        return 0.0
    return max(-0.5, min(0.5, (losses[0] - losses[2]) / (2 * bend)))
