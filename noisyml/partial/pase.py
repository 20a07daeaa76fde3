"""PASE-style learning: label-specific feature corrections, meta-learned on verified rows."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from noisyml.cpe.neural.networks import NetworkModel
from noisyml.cpe.objectives import TINY, Forward
from noisyml.partial.candidates import Candidates
from noisyml.partial.network import NetworkClassifier, TrainingLoss, look_ahead, with_example

CORRECTIONS = ("affine", "scaling", "translation", "none")
CORRECTOR_UNITS = 16  # the hidden units of the network that gives γ and β
MAX_SHIFT = 2.0  # the bound on β, in logits


class Corrector(nn.Module):
    """γ and β, each rows × tags, from the uncorrected logits z. It starts at the identity, γ = 1 and β = 0.

    u_ij = tanh(a z_ij + e_j), with e_j the tag's embedding; γ_ij = 1 + tanh(g·u_ij); β_ij = 2 tanh(t·u_ij).
    Without these bounds it learns to silence every candidate, and its gradient then vanishes.
    """

    def __init__(self, n_tags: int, correction: str) -> None:
        super().__init__()
        self.scales = correction in ("affine", "scaling")
        self.translates = correction in ("affine", "translation")
        self.slopes = nn.Parameter(torch.linspace(-0.5, 0.5, CORRECTOR_UNITS))
        self.embeddings = nn.Parameter(torch.randn(CORRECTOR_UNITS).repeat(n_tags, 1))
        self.outputs = nn.Parameter(torch.zeros(CORRECTOR_UNITS, 2))

    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        units = (logits[..., None] * self.slopes + self.embeddings).tanh()
        scale, shift = (units @ self.outputs).tanh().unbind(dim=-1)
        return 1 + scale * self.scales, MAX_SHIFT * shift * self.translates


class FeatureCorrections(TrainingLoss):
    """The likelihood of the unchanged candidates, on corrected features."""

    def __init__(
        self, candidates: Candidates, weights: Tensor, rates: Tensor, correction: str, learning_rate: float
    ) -> None:
        self.candidates, self.weights = candidates, weights
        self.guide = candidates.verified.any(dim=1) if correction != "none" and learning_rate > 0 else None
        sure = -math.log(TINY) * (2 * candidates.values - 1)
        self.evidence = torch.where(candidates.unverified_candidates, -rates.clamp(min=TINY).log(), sure)
        self.corrector = Corrector(weights.shape[1], correction).to(weights)
        self.optimizer = torch.optim.Adam(self.corrector.parameters(), learning_rate, fused=True)

    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        logits = head(hidden)
        if self.guide is not None:
            scale, shift = self.corrector(logits.detach())
            corrected = scale * (logits - head.bias) + shift + head.bias  # w·h′ + b, without forming h′
            logits = torch.where(self.candidates.noisy[rows], corrected, logits)
        return self._mean_loss(logits, rows, self.weights[rows])

    def verified_loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        return self._mean_loss(logits, rows, self.candidates.verified[rows])

    def meta_gradient(
        self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor
    ) -> tuple[Tensor, ...]:
        """∇ψ of the guide rows' loss after the look-ahead step, one tensor per parameter of the corrector."""
        stepped = look_ahead(head, self.loss(head, hidden, rows))
        guide_loss = self.verified_loss(stepped(guide), guide_rows)
        return torch.autograd.grad(guide_loss, [*self.corrector.parameters()])

    def learn(self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor) -> None:
        gradients = self.meta_gradient(head, hidden, rows, guide, guide_rows)
        for parameter, gradient in zip(self.corrector.parameters(), gradients, strict=True):
            parameter.grad = gradient
        self.optimizer.step()

    def _mean_loss(self, logits: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        objective = Forward(self.evidence[rows, None], weights[:, None])
        return objective.loss(logits[:, None, None]).sum() / len(rows)


@with_example
@dataclass(eq=False, repr=False)
class PASE(NetworkClassifier):
    """PASE-style: fit the unchanged candidates, on features that are corrected for each tag.

    For a noisy cell, the row's hidden features h become h′ = γ h + β w / ‖w‖², where w is the tag's weight
    vector, and the candidate has the probability ρ + (1 − ρ) sigmoid(w·h′ + b). Before each step, a small
    network that gives γ and β moves against the gradient of the verified rows' loss after a trial step of the
    last layer. Predictions use h itself. Verified rows are required, and 30% of them stop the training.

    Parameters
    ----------
    correction : {"affine", "scaling", "translation", "none"}, default="affine"
        "scaling" fixes β = 0, "translation" fixes γ = 1, and "none" fixes both.
    false_positive : float, array-like of shape (n_tags,) or None, default=None
        ρ, the chance that a false tag is a candidate. None counts it on the verified rows. 0 leaves all of
        the noise to the correction, as the published method does.
    verified_weight : float, default=3.0
        What a verified cell counts for in the training loss, against 1 for a noisy one.
    meta_learning_rate : float, default=0.003
        Adam's step size for the correction.

    Attributes
    ----------
    noise_ : IFN
        The one-sided noise model with the rates ρ.
    """

    correction: str = "affine"
    _: KW_ONLY
    false_positive: ArrayLike | None = None
    verified_weight: float = 3.0
    meta_learning_rate: float = 3e-3

    def _has_probabilities(self) -> bool:
        return True

    def _check_settings(self) -> None:
        super()._check_settings()
        self._require("meta_learning_rate", "verified_weight", zero=True)
        if self.correction not in CORRECTIONS:
            raise ValueError(f"correction must be one of {CORRECTIONS}, not {self.correction!r}.")

    def _fit(self, candidates: Candidates) -> NetworkModel:
        training, held_out = candidates.hold_out()
        weights = training.weights(self.verified_weight)
        self.noise_ = candidates.noise(self.false_positive)
        rates = candidates.data.tensor(np.asarray(self.noise_.false_positive), torch.float32)
        loss = FeatureCorrections(candidates, weights, rates, self.correction, self.meta_learning_rate)
        return self._train(candidates, weights, held_out, loss)
