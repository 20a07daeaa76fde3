"""The training loop of PASE and PML-MD: verified rows judge a trial step, and so teach the loss."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from noisyml.cpe import progress
from noisyml.cpe.batches import batches, evaluate
from noisyml.cpe.networks import NetworkModel, build_mlp
from noisyml.cpe.scaling import Scaling
from noisyml.cpe.training import MIN_WAIT, EarlyStopping
from noisyml.partial.base import PartialClassifier
from noisyml.partial.candidates import Candidates

LOOKAHEAD_STEP = 0.1  # η


class Teacher(ABC):
    """A training loss with parameters ψ of its own. ``hidden`` is rows × units: the last layer's input."""

    guide: Tensor  # a mask of the verified rows that ψ learns from
    learns: bool  # False where ψ stays at its start

    @abstractmethod
    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        """The training loss of a batch, with ψ held fixed."""

    @abstractmethod
    def learn(self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor) -> None:
        """Move ψ so that a step on this batch does more for the guide rows (hidden units: ``guide``)."""

    @abstractmethod
    def verified_loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        """The loss on the verified cells of ``rows``."""


def look_ahead(head: nn.Linear, loss: Tensor) -> Callable[[Tensor], Tensor]:
    """The last layer after the step θ′ = θ − η ∇θ loss, differentiable in whatever ``loss`` depends on."""
    weight, bias = torch.autograd.grad(loss, (head.weight, head.bias), create_graph=True)
    weight, bias = head.weight - LOOKAHEAD_STEP * weight, head.bias - LOOKAHEAD_STEP * bias
    return lambda hidden: linear(hidden, weight, bias)


@dataclass(eq=False, repr=False, kw_only=True)
class MetaClassifier(PartialClassifier):
    """A network with one hidden layer, trained with AdamW and stopped on held-out verified rows."""

    needs_verified = True
    verified_weight: float
    meta_learning_rate: float
    hidden: int = 256
    dropout: float = 0.3
    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 128
    max_epochs: int = 200
    patience: int = 5

    def _check_settings(self) -> None:
        self._require("hidden", "batch_size", "max_epochs", "patience", whole=True)
        self._require("learning_rate")
        self._require("weight_decay", "meta_learning_rate", "verified_weight", zero=True)
        self._require("dropout", zero=True, below=1)

    def _cell_weights(self, training: Candidates) -> Tensor:
        return training.noisy + float(self.verified_weight) * training.verified

    def _train(
        self, candidates: Candidates, weights: Tensor, held_out: Tensor, teacher: Teacher
    ) -> NetworkModel:
        """Train on the rows with some weight, and keep the epoch that is best on the ``held_out`` rows."""
        data, n_tags = candidates.data, candidates.values.shape[1]
        features, scaling = data.features, Scaling.fit(data.features, data.weights)
        network = build_mlp([features.shape[1], self.hidden, n_tags], self.dropout).to(data.device)
        encoder, head = network[:-1], network[-1]
        head.bias.data = verified_logits(candidates)
        optimizer = torch.optim.AdamW(
            network.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        train, stopping = weights.any(dim=1), torch.nonzero(held_out)[:, 0]
        steps = max(1, math.ceil(int(train.sum()) / self.batch_size))
        stopper = EarlyStopping(network, max(self.patience, MIN_WAIT // steps))
        guides = _endless(lambda: batches(features, scaling, self.batch_size, teacher.guide, shuffle=True))
        with progress.task(f"Training {type(self).__name__}", self.max_epochs) as advance:
            for _ in range(self.max_epochs):
                for rows, values in batches(features, scaling, self.batch_size, train, shuffle=True):
                    hidden = encoder.train()(values)
                    if teacher.learns:
                        guide_rows, guide_values = next(guides)
                        guide = encoder.eval()(guide_values).detach()
                        teacher.learn(head, hidden.detach(), rows, guide, guide_rows)
                    optimizer.zero_grad()
                    teacher.loss(head, hidden, rows).backward()
                    optimizer.step()
                advance()
                logits = evaluate(network, features, scaling, n_tags, held_out)[stopping]
                if stopper.update(float(teacher.verified_loss(logits, stopping))):
                    break
        if not math.isfinite(stopper.best):
            raise ValueError(f"{type(self).__name__}'s loss was never finite. Lower the learning_rate.")
        stopper.restore()
        network.zero_grad()
        return NetworkModel(network.cpu(), nn.Identity(), torch.zeros(n_tags), scaling)


def verified_logits(candidates: Candidates) -> Tensor:
    """The logit of each tag's frequency among the verified cells, with half a row added on each side."""
    on = (candidates.values * candidates.verified).sum(dim=0)
    return ((on + 0.5) / (candidates.verified.sum(dim=0) + 1)).logit()


def _endless(epoch: Callable[[], Iterator[tuple[Tensor, Tensor]]]) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        yield from epoch()
