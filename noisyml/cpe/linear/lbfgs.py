"""L-BFGS for many independent problems at once, using gradients only.

Parameters have the shape directions × copies × width × heads; each (copy, head) is one problem. A loss
value would cost as much as the matrix products, so a step is judged by its slopes: it stands unless the
slope at its end rises nearly as steeply as the slope at its start fell. A trust radius keeps steps short
enough for that test. There is one host synchronisation per step, whatever the number of problems.

Slopes alone mislead where a loss levels off, as a softmax through noise does once a wrong class takes all
the probability: a step onto that plateau ends without a slope. Such a problem also gives its loss.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Protocol, Self

from noisyml._base.pytorch import Tensor, torch

# A problem that is still moving after this many steps is creeping along a flat valley, usually toward a
# probability of 0. Its tolerance then grows, up to MAX_SLACK times.
PATIENT_STEPS = 24
MAX_SLACK = 100
OVERSHOOT = 0.8  # a step stands while the slope at its end is below this share of the fall at its start
LOSS_ROUNDING = 1e-4  # a rise of the mean loss by less than this may be only rounding
FIRST_RADIUS = 2.0  # root-mean-square change of the logits


class Problem(Protocol):
    def gradient(self, theta: Tensor, *, loss: Tensor | None = None) -> Tensor: ...

    def heads(self, heads: Tensor) -> Self: ...


def _dot(left: Tensor, right: Tensor) -> Tensor:
    sums = (left * right).sum(dim=0, keepdim=True)
    return sums if sums.shape[2] == 1 else sums.sum(dim=2, keepdim=True)


def _spread(factors: Tensor, like: Tensor) -> Tensor:
    """Each problem's factor, repeated along the width. Broadcasting there would not be vectorised."""
    return factors.expand_as(like[:1]).contiguous()


def _of_heads(values: Tensor, heads: Tensor) -> Tensor:
    """``values[..., heads]``, several times faster."""
    return values.gather(-1, heads.expand(*values.shape[:-1], -1))


@dataclass
class _State:
    theta: Tensor
    gradient: Tensor
    preconditioner: Tensor
    tolerance: Tensor
    scale: Tensor  # of the preconditioner, learned from the last step
    radius: Tensor
    loss: Tensor  # stays 0 if it is not watched
    heads: Tensor  # which of the original heads are left
    history: list[tuple[Tensor, ...]]  # step, change of gradient, 1 / their product

    def keep(self, heads: Tensor) -> "_State":
        tensors = (_of_heads(getattr(self, field.name), heads) for field in fields(self)[:-1])
        history = [tuple(_of_heads(part, heads) for part in pair) for pair in self.history]
        return _State(*tensors, history)  # type: ignore[arg-type, call-arg]

    def newton_step(self) -> Tensor:
        """The inverse Hessian's estimate times the gradient, by the two-loop recursion."""
        vector, alphas = self.gradient.clone(), []
        for step, change, rho in reversed(self.history):
            alphas.append(rho * _dot(step, vector))
            vector.addcmul_(change, _spread(alphas[-1], vector), value=-1)
        vector.mul_(self.preconditioner).mul_(_spread(self.scale, vector))
        for step, change, rho in self.history:
            vector.addcmul_(step, _spread(alphas.pop() - rho * _dot(change, vector), vector))
        return vector

    def remember(self, step: Tensor, change: Tensor, moved: Tensor, memory: int) -> Tensor:
        """Learn the curvature along ``step``, where it is positive, and return it."""
        curvature = _dot(step, change)
        usable = curvature > 1e-25
        rho = torch.where(usable, 1 / curvature, 0)
        learned = curvature / _dot(change, change * self.preconditioner)
        self.scale = torch.where(usable, learned, self.scale * (1 + moved)).clamp_(1e-4, 1e4)
        self.history = [*self.history, (step, change, rho)][-memory:]
        return curvature


def minimize(
    problem: Problem,
    theta: Tensor,
    gradient: Tensor,
    loss: Tensor | None,
    *,
    preconditioner: Tensor,
    variance: Tensor,
    tolerance: Tensor,
    memory: int,
    max_steps: int,
    from_first_process: Callable[[Tensor], Tensor],
) -> tuple[Tensor, int]:
    """The minimisers, and the number of heads that were still far from it after ``max_steps``.

    A problem has converged when gradientᵀ H⁻¹ gradient is below its ``tolerance``. ``variance`` turns a
    step into the mean square change of the logits. Heads whose copies have all converged are dropped.
    With the ``loss`` at ``theta``, no step stands that raises it.
    """
    if theta.shape[2] > 1:
        preconditioner, variance = (part.expand_as(theta).contiguous() for part in (preconditioner, variance))
    solution, ones = theta.clone(), torch.ones_like(tolerance)
    heads = torch.arange(theta.shape[-1], device=theta.device)
    state = _State(
        theta,
        gradient,
        preconditioner,
        tolerance,
        ones,
        FIRST_RADIUS * ones,
        0 * ones if loss is None else loss,
        heads,
        [],
    )
    for count in range(max_steps):
        step = state.newton_step()
        decrement = _dot(step, state.gradient)
        slack = min(MAX_SLACK, 2 ** min(max(count - PATIENT_STEPS, 0) / 4, 10))
        moving = decrement * (1 / state.scale).clamp(1, 10) > slack * state.tolerance
        unfinished = torch.nonzero(from_first_process(moving.any(dim=1).flatten().byte()))[:, 0]
        if len(unfinished) == 0:
            break
        if len(unfinished) <= 0.8 * len(state.heads):
            solution[..., state.heads] = state.theta
            state, problem = state.keep(unfinished), problem.heads(unfinished)
            step, decrement, moving = (_of_heads(part, unfinished) for part in (step, decrement, moving))
            variance = variance[..., : len(unfinished)]
        length = _dot(step, step * variance).sqrt_()
        fraction = (state.radius / length).clamp_(max=1).nan_to_num_(0) * moving
        step.mul_(_spread(-fraction, step))
        new_loss = torch.zeros_like(state.loss)
        new_gradient = problem.gradient(state.theta + step, loss=None if loss is None else new_loss)
        curvature = state.remember(step, new_gradient - state.gradient, moving, memory)
        accepted = (curvature <= (1 + OVERSHOOT) * fraction * decrement) & moving
        if loss is not None:
            accepted &= new_loss <= state.loss + LOSS_ROUNDING
            state.loss = torch.where(accepted, new_loss, state.loss)
        stands = _spread(accepted.float(), step)
        state.theta = torch.addcmul(state.theta, step, stands)
        state.gradient = torch.lerp(state.gradient, new_gradient, stands)
        taken = fraction * length
        state.radius = torch.where(accepted | ~moving, torch.maximum(state.radius, 2 * taken), taken / 2)
    solution[..., state.heads] = state.theta
    return solution, int((decrement > MAX_SLACK * state.tolerance).any(dim=1).sum())
