"""PASE-style learning: label-specific feature corrections, meta-learned on verified rows."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from noisyml.correction.base import open_probabilities
from noisyml.cpe.networks import NetworkModel
from noisyml.partial.candidates import Candidates
from noisyml.partial.meta import MetaClassifier, Teacher, look_ahead

CORRECTIONS = ("affine", "scaling", "translation", "none")
CORRECTOR_UNITS = 16


class Corrector(nn.Module):
    """γ and β, each rows × tags, from the uncorrected logits z. It starts at γ = 1 and β = 0.

    u_ij = ReLU(a z_ij + e_j), where e_j is the tag's embedding; γ_ij = 1 + tanh(g·u_ij); β_ij = t·u_ij.
    """

    def __init__(self, n_tags: int, correction: str) -> None:
        super().__init__()
        self.scales, self.translates = (
            correction in ("affine", "scaling"),
            correction in ("affine", "translation"),
        )
        self.slopes = nn.Parameter(torch.linspace(-1, 1, CORRECTOR_UNITS))
        self.embeddings = nn.Parameter(torch.randn(CORRECTOR_UNITS).repeat(n_tags, 1))
        self.outputs = nn.Parameter(torch.zeros(CORRECTOR_UNITS, 2))

    def forward(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        scale, shift = ((logits[..., None] * self.slopes + self.embeddings).relu() @ self.outputs).unbind(
            dim=-1
        )
        return 1 + scale.tanh() * self.scales, shift * self.translates


class FeatureCorrections(Teacher):
    """Cross-entropy against the unchanged candidates, on corrected features."""

    def __init__(
        self, candidates: Candidates, weights: Tensor, guide: Tensor, correction: str, learning_rate: float
    ) -> None:
        self.candidates, self.weights, self.guide = candidates, weights, guide
        self.doubtful = candidates.doubtful
        self.corrector = Corrector(weights.shape[1], correction).to(weights)
        self.optimizer = torch.optim.Adam(self.corrector.parameters(), learning_rate, fused=True)

    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        logits = head(hidden)
        scale, shift = self.corrector(logits.detach())
        corrected = scale * (logits - head.bias) + shift + head.bias  # w·h′ + b, without forming h′
        logits = torch.where(self.doubtful[rows], corrected, logits)
        return self._cross_entropy(logits, rows, self.weights[rows])

    def verified_loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        return self._cross_entropy(logits, rows, self.candidates.verified[rows].to(logits.dtype))

    def meta_gradient(
        self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor
    ) -> tuple[Tensor, ...]:
        """∇ψ of the guide rows' loss after the look-ahead step, one tensor per parameter of the corrector."""
        stepped = look_ahead(head, self.loss(head, hidden, rows))
        return torch.autograd.grad(
            self.verified_loss(stepped(guide), guide_rows), [*self.corrector.parameters()]
        )

    def learn(self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor) -> None:
        gradients = self.meta_gradient(head, hidden, rows, guide, guide_rows)
        for parameter, gradient in zip(self.corrector.parameters(), gradients, strict=True):
            parameter.grad = gradient
        self.optimizer.step()

    def _cross_entropy(self, logits: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
        targets = self.candidates.values[rows]
        return binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum") / len(rows)


class PASE(MetaClassifier):
    """PASE-style: fit the unchanged candidates, on features that are corrected for each tag."""

    def __init__(
        self,
        correction: str = "affine",
        *,
        verified_weight: float = 1.0,
        meta_learning_rate: float = 0.03,
        hidden: int = 256,
        dropout: float = 0.3,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.01,
        batch_size: int = 128,
        max_epochs: int = 200,
        patience: int = 5,
        device: Any = "auto",
        random_state: Any = None,
    ) -> None:
        self.correction = correction
        self.verified_weight = verified_weight
        self.meta_learning_rate = meta_learning_rate
        self.hidden = hidden
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.patience = patience
        self.device = device
        self.random_state = random_state

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """P(true = 1 | x), rows × tags."""
        return open_probabilities(expit(self.decision_function(X)))

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.correction not in CORRECTIONS:
            raise ValueError(f"correction must be one of {CORRECTIONS}, not {self.correction!r}.")

    def _fit(self, candidates: Candidates) -> NetworkModel:
        training, held_out = candidates.hold_out()
        weights = self._cell_weights(training)
        teacher = FeatureCorrections(candidates, weights, held_out, self.correction, self.meta_learning_rate)
        return self._train(candidates, weights, held_out, teacher)
