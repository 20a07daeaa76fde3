"""The training loop of PASE, PML-MD and uPML. Verified rows stop it, and in the first two teach the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from noisyml._base.docstrings import shares_entries, shares_example
from noisyml.cpe.neural.batches import batches, evaluate
from noisyml.cpe.neural.networks import NetworkModel, build_mlp
from noisyml.cpe.neural.training import Schedule
from noisyml.partial.base import EXAMPLE, PartialClassifier, best_threshold
from noisyml.partial.candidates import Candidates

LOOKAHEAD_STEP = 0.1  # η, the size of the trial step in look_ahead
with_example = shares_example(EXAMPLE, "hidden=16, learning_rate=0.02, max_epochs=20, ")


class TrainingLoss(ABC):
    """``hidden`` is rows × units: the input of the network's last layer, ``head``."""

    guide: Tensor | None = None  # the mask of the verified rows that a loss's own parameters ψ learn from

    @abstractmethod
    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        """The training loss of a batch."""

    @abstractmethod
    def verified_loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        """The loss on the verified cells of ``rows``."""

    def learn(self, head: nn.Linear, hidden: Tensor, rows: Tensor, guide: Tensor, guide_rows: Tensor) -> None:
        """Move ψ so that a step on this batch does more for the guide rows (hidden units: ``guide``)."""
        raise NotImplementedError(f"{type(self).__name__} has no parameters to guide.")


def look_ahead(head: nn.Linear, loss: Tensor) -> Callable[[Tensor], Tensor]:
    """The last layer after the step θ′ = θ − η ∇θ loss, differentiable in whatever ``loss`` depends on."""
    weight, bias = torch.autograd.grad(loss, (head.weight, head.bias), create_graph=True)
    weight, bias = head.weight - LOOKAHEAD_STEP * weight, head.bias - LOOKAHEAD_STEP * bias
    return lambda hidden: linear(hidden, weight, bias)


@shares_entries(Schedule)
@dataclass(eq=False, repr=False, kw_only=True)
class NetworkClassifier(Schedule, PartialClassifier):
    """A network with one hidden layer, trained with AdamW and stopped on held-out verified rows.

    Parameters
    ----------
    hidden : int, default=256
        The units of the one hidden layer.
    dropout : float, default=0.3
        The share of hidden units that is dropped in each training step.
    """

    needs_verified = True
    hidden: int = 256
    dropout: float = 0.3

    def _check_settings(self) -> None:
        self._require("hidden", "batch_size", "max_epochs", "patience", whole=True)
        self._require("learning_rate")
        self._require("weight_decay", zero=True)
        self._require("dropout", zero=True, below=1)

    def _train(
        self, candidates: Candidates, weights: Tensor, held_out: Tensor, loss: TrainingLoss
    ) -> NetworkModel:
        """Train on the rows with some weight, and keep the epoch that is best on the ``held_out`` rows."""
        data, n_tags = candidates.data, candidates.values.shape[1]
        features, scaling = data.features, data.scaling()
        network = build_mlp([features.shape[1], self.hidden, n_tags], self.dropout).to(data.device)
        encoder, head = network[:-1], cast(nn.Linear, network[-1])
        # It starts at each tag's frequency among the verified cells, with half a row added on each side.
        on = (candidates.values * candidates.verified).sum(dim=0)
        head.bias.data = ((on + 0.5) / (candidates.verified.sum(dim=0) + 1)).logit()
        train, stopping = weights.any(dim=1), torch.nonzero(held_out)[:, 0]
        shuffled = partial(batches, features, scaling, self.batch_size, shuffle=True)
        guides = None if loss.guide is None else chain.from_iterable(map(shuffled, repeat(loss.guide)))

        def epoch(optimizer: torch.optim.Optimizer) -> float:
            for rows, values in shuffled(train):
                hidden = encoder.train()(values)
                if guides is not None:
                    guide_rows, guide_values = next(guides)
                    guide = encoder.eval()(guide_values).detach()
                    loss.learn(head, hidden.detach(), rows, guide, guide_rows)
                optimizer.zero_grad()
                loss.loss(head, hidden, rows).backward()
                optimizer.step()
            logits = evaluate(network, features, scaling, n_tags, held_out)[stopping]
            return float(loss.verified_loss(logits, stopping))

        self._run_epochs(network, type(self).__name__, int(train.sum()), epoch)
        network.zero_grad()
        return NetworkModel(network.cpu(), nn.Identity(), torch.zeros(n_tags), scaling)


def with_threshold(
    model: NetworkModel,
    candidates: Candidates,
    held_out: Tensor,
    choose: Callable[[Tensor, Tensor, float], float] = best_threshold,
) -> NetworkModel:
    """The model with its scores moved, so that 0 is the cut chosen on the held-out verified cells."""
    cells = candidates.verified & held_out[:, None]
    scores = model.outputs(candidates.data.features)[cells]
    return replace(model, base=model.base - choose(scores, candidates.values[cells], 0.0))
