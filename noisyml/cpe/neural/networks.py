"""Neural CPEs: an MLP, and a user's own network."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import torch
from torch import Tensor, nn

from noisyml._base import progress
from noisyml._base.docstrings import shares_entries
from noisyml.cpe.base import CPE, Model, TrainingSet
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.devices import default_torch_modes, seeded
from noisyml.cpe.neural.batches import batches, evaluate
from noisyml.cpe.neural.training import Schedule, train_network
from noisyml.cpe.objectives import Objective


def build_mlp(widths: Sequence[int], dropout: float = 0.0) -> nn.Sequential:
    """Linear layers between the ``widths``, input first, with a ReLU after each but the last."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


_PLAIN_LAYERS = (nn.Sequential, nn.Linear, nn.ReLU, nn.Dropout, nn.Flatten, nn.Identity)


class _InDouble(nn.Module):
    """A copy that computes in float64. In float32 a row's last digits depend on the size of its batch."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = copy.deepcopy(network).double()

    def forward(self, values: Tensor) -> Tensor:
        return self.network(values.double()).float()


@dataclass(frozen=True, eq=False)
class NetworkModel(Model):
    """logits = head(body(scaling(x))) + base. The network is kept on the CPU between uses."""

    body: nn.Module
    head: nn.Module
    base: Tensor
    scaling: Scaling | None

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        network: nn.Module = nn.Sequential(self.body, nn.Flatten(), self.head)
        if features.device.type != "cpu":
            network = copy.deepcopy(network).to(features.device)
        elif all(type(layer) in _PLAIN_LAYERS for layer in network.modules()):
            network = _InDouble(network)
        return evaluate(network, features, self.scaling, len(self.base)) + self.base.to(features.device)


class _NeuralCPE(Schedule, CPE):
    """Trains with AdamW, and keeps the epoch with the lowest loss on held-out noisy labels."""

    @abstractmethod
    def _body(self, data: TrainingSet, n_outputs: int) -> tuple[nn.Module, Scaling | None]: ...

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> NetworkModel:
        return self._train(data, objectives, data.weights, data.held_out[:, 0])

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        logits = data.weights.new_empty(data.n_rows, *objective.shape)
        with progress.task("Folds", data.n_folds) as advance:
            for fold, held_out in enumerate(data.held_out.T):
                stopping = data.held_out[:, (fold + 1) % data.n_folds]
                model = self._train(data, [objective], data.weights * ~held_out, stopping)
                logits[held_out] = model.outputs(data.features)[held_out].unflatten(1, objective.shape)
                advance()
        return logits

    def describe(self, data: TrainingSet) -> str:
        return "a neural network"

    def _train(
        self, data: TrainingSet, objectives: Sequence[Objective], weights: Tensor, stopping_fold: Tensor
    ) -> NetworkModel:
        """Every second row of ``stopping_fold`` is kept back to stop on."""
        base = torch.cat([objective.base_logits(weights).flatten() for objective in objectives])
        with seeded(data.seed, data.device):
            body, scaling = self._body(data, len(base))
            width = _output_width(body.to(data.device), data.features, scaling)
            head = nn.Identity() if width == len(base) else nn.Linear(width, len(base))
            network = nn.Sequential(body, nn.Flatten(), head).to(data.device)
            stopping = stopping_fold & (stopping_fold.cumsum(dim=0) % 2 == 0)
            train_network(
                network, base, scaling, data, objectives, weights, stopping, self, isinstance(self, MLP)
            )
        network.cpu()
        return NetworkModel(body, head, base.cpu(), scaling)


def _output_width(body: nn.Module, features: Features, scaling: Scaling | None) -> int:
    """Run the network once, which also gives lazy layers their shapes."""
    sample = next(batches(features, scaling, 2), (None, torch.zeros(2, *features.shape[1:])))[1]
    try:
        with torch.no_grad():
            return body.eval()(sample.to(features.device)).flatten(1).shape[1]
    except RuntimeError as error:
        raise ValueError(
            f"The network does not accept rows of shape {features.shape[1:]}: {error}"
        ) from error


@shares_entries(Schedule)
@dataclass(eq=False, repr=False)
class MLP(_NeuralCPE):
    """A multilayer perceptron on scaled features, stopped early on held-out rows.

    Parameters
    ----------
    hidden : sequence of int, default=(256,)
        The units of each hidden layer.
    dropout : float, default=0.3
        The share of hidden units that is dropped in each training step.

    Examples
    --------
    >>> small = MLP((16,), learning_rate=0.02, max_epochs=20)
    >>> from noisyml import NoisyClassifier
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = NoisyClassifier(noise=None, cpe=small, random_state=0)
    >>> model.fit(X, (X > 0).astype(int)).predict([[2, -2]]).tolist()
    [[1, 0]]
    """

    hidden: Sequence[int] = (256,)
    dropout: float = field(default=0.3, kw_only=True)

    def _body(self, data: TrainingSet, n_outputs: int) -> tuple[nn.Module, Scaling | None]:
        data.features.require_matrix("The MLP")
        body = build_mlp([data.features.shape[1], *self.hidden, n_outputs], self.dropout)
        return body, data.scaling()


@shares_entries(Schedule)
@dataclass(eq=False, repr=False)
class NetworkCPE(_NeuralCPE):
    """A user's own network, which gets the rows of X as float32, unscaled and in their own shape.

    On several processes, all start from the first one's weights, and take its buffers after each epoch.

    Parameters
    ----------
    module : torch.nn.Module or callable
        The network, or a function from the number of logits to one. A copy is trained. If its output is not
        as wide as the learner needs, a linear layer is added after it.

    Examples
    --------
    >>> from torch import nn
    >>> own = NetworkCPE(lambda n_logits: nn.Linear(2, n_logits), learning_rate=0.1, max_epochs=20)
    >>> from noisyml import NoisyClassifier
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = NoisyClassifier(noise=None, cpe=own, random_state=0)
    >>> model.fit(X, (X > 0).astype(int)).predict([[2, -2]]).tolist()
    [[1, 0]]
    """

    module: nn.Module | Callable[[int], nn.Module]

    def _body(self, data: TrainingSet, n_outputs: int) -> tuple[nn.Module, Scaling | None]:
        module = self.module
        return (copy.deepcopy(module) if isinstance(module, nn.Module) else module(n_outputs)).float(), None
