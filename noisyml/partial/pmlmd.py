"""PML-MD-style learning: a confidence for each candidate, meta-learned on verified rows."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from noisyml.cpe.neural.networks import NetworkModel
from noisyml.cpe.objectives import Ranking
from noisyml.partial.candidates import Candidates
from noisyml.partial.network import NetworkClassifier, TrainingLoss, look_ahead, with_example, with_threshold

MAX_RANKED = 64  # with more tags than this, each step ranks a random choice of them


class Confidences(TrainingLoss):
    """The ranking loss with a confidence c in place of each unverified candidate. It starts at c = 0.5."""

    def __init__(self, candidates: Candidates, weights: Tensor, guide: Tensor, learning_rate: float) -> None:
        self.candidates, self.weights, self.learning_rate = candidates, weights, learning_rate
        self.guide = guide if learning_rate > 0 else None
        self.unverified_candidates = candidates.unverified_candidates
        self.confidences = torch.where(self.unverified_candidates, 0.5, candidates.values)

    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        return _ranking_loss(head(hidden), self.confidences[rows], self.weights[rows], self._sampled_tags())

    def verified_loss(self, logits: Tensor, rows: Tensor, tags: Tensor | slice = slice(None)) -> Tensor:
        return _ranking_loss(logits, self.candidates.values[rows], self.candidates.verified[rows], tags)

    def meta_gradient(
        self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor
    ) -> Tensor:
        """∇c of the guide rows' loss after the look-ahead step, ``rows`` × tags."""
        confidences, tags = self.confidences[rows].requires_grad_(), self._sampled_tags()
        stepped = look_ahead(head, _ranking_loss(head(hidden), confidences, self.weights[rows], tags))
        return torch.autograd.grad(self.verified_loss(stepped(guide), guide_rows, tags), confidences)[0]

    def learn(self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor) -> None:
        gradient = self.meta_gradient(head, hidden, rows, guide, guide_rows)
        gradient *= self.unverified_candidates[rows]
        step = self.learning_rate * gradient / gradient.abs().max().clamp(min=1e-30)
        self.confidences[rows] = (self.confidences[rows] - step).clamp(0, 1)

    def _sampled_tags(self) -> Tensor:
        return torch.randperm(self.weights.shape[1])[:MAX_RANKED].to(self.weights.device)


def _ranking_loss(logits: Tensor, targets: Tensor, weights: Tensor, tags: Tensor | slice) -> Tensor:
    return Ranking(targets[:, tags, None], weights[:, tags, None]).loss(logits[:, None, tags, None]).mean()


@with_example
@dataclass(eq=False, repr=False, kw_only=True)
class PMLMD(NetworkClassifier):
    """PML-MD-style: minimise Σ_{j≠l} c_ij (1 − c_il) φ(z_ij − z_il), with φ the logistic loss.

    Before each step, the batch's confidences c move against the gradient of the verified rows' loss after a
    trial step of the last layer. Verified rows are required. 30% of them stop the training and set the
    threshold, and the others guide the confidences.

    Parameters
    ----------
    verified_weight : float, default=0.0
        What a verified cell counts for in the loss above; 0 is the published method.
    meta_learning_rate : float, default=0.5
        The largest change of a confidence in one step.
    """

    verified_weight: float = 0.0
    meta_learning_rate: float = 0.5

    def _check_settings(self) -> None:
        super()._check_settings()
        self._require("meta_learning_rate", "verified_weight", zero=True)

    def _fit(self, candidates: Candidates) -> NetworkModel:
        training, held_out = candidates.hold_out()
        weights, guide = training.weights(self.verified_weight), training.verified.any(dim=1)
        loss = Confidences(candidates, weights, guide if guide.any() else held_out, self.meta_learning_rate)
        return with_threshold(self._train(candidates, weights, held_out, loss), candidates, held_out)
