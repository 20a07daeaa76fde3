"""The objective for one class per row."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from noisyml.cpe.objectives import Objective, inverse_link

# The least that a row's labels may count for under any class. Without a floor, a label that the logits rule
# out would give 0/0 in float32.
LEAST_LIKELIHOOD = 1e-20
FREQUENCY_STEPS = 20  # of EM for the classes' frequencies; they are only where fitting starts


def _probabilities(logits: Tensor) -> Tensor:
    return logits[..., 0].softmax(dim=-1)[..., None]  # several times faster along the last axis


@dataclass(frozen=True, eq=False)
class Softmax(Objective):
    """One head whose width is the classes: −log Σ_t q_t L_t, with q the softmax of the logits.

    The targets L are each row's likelihoods, P(what was observed | true class t), up to a factor. A sure
    label is one-hot, which gives the cross-entropy. A noisy label is its column of the confusion matrix,
    which gives the forward correction. The gradient is q less the posterior, q ∘ L / (q · L).
    """

    is_convex = False

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        evidence = targets.clamp(min=LEAST_LIKELIHOOD).log()
        return logits.logsumexp(dim=-2, keepdim=True) - (logits + evidence).logsumexp(dim=-2, keepdim=True)

    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        prior = _probabilities(logits)
        posterior = prior * targets.clamp(min=LEAST_LIKELIHOOD)
        return prior.sub_(posterior.div_(posterior.sum(dim=-2, keepdim=True)))

    def curvature(self, logits: Tensor) -> Tensor:
        return self.gradient(logits).square_()

    def base_logits(self, weights: Tensor) -> Tensor:
        likelihoods = self.targets[..., 0]
        weights = weights if self.mask is None else weights * self.mask[:, 0, 0]
        frequencies = torch.ones_like(likelihoods[0])
        for _ in range(FREQUENCY_STEPS):
            shares = weights / (likelihoods @ frequencies).clamp(min=LEAST_LIKELIHOOD)
            frequencies = frequencies * (shares @ likelihoods) / weights.sum()
        return inverse_link(frequencies[:, None])


def class_objective(kind: Callable[[Tensor, Tensor | None], Objective], targets: Tensor) -> Objective:
    """``Softmax`` or ``Logistic`` for targets of rows × classes, in which a row of zeros is unknown."""
    known = targets.any(dim=1)
    return kind(targets[..., None], None if known.all() else known[:, None, None])
