"""The training loop of networks."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor, nn

from noisyml._base import progress
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.neural.batches import batches, evaluate
from noisyml.cpe.objectives import Objective, split_outputs

MIN_PATIENCE_STEPS = 100  # steps without progress before training stops, however short an epoch is


class Schedule(Protocol):
    learning_rate: float
    weight_decay: float
    batch_size: int
    max_epochs: int
    patience: int


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch inside the block, and give the caller's random state back after it."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


class EarlyStopping:
    """Remembers a network's best state; ``update`` is true after ``patience`` scores without a lower one."""

    def __init__(self, network: nn.Module, patience: int) -> None:
        self.network, self.patience = network, patience
        self.best, self.waited = math.inf, 0
        self._state = copy.deepcopy(network.state_dict())

    def update(self, score: float) -> bool:
        self.waited += 1
        if score < self.best:
            self.best, self.waited, self._state = score, 0, copy.deepcopy(self.network.state_dict())
        return self.waited >= self.patience

    def restore(self) -> None:
        self.network.load_state_dict(self._state)
        self.network.eval()


def row_losses(
    logits: Tensor, objectives: Sequence[Objective], rows: Tensor, held_out: bool = False
) -> Tensor:
    """The loss of each of ``rows``, summed over all heads of all objectives."""
    total = logits.new_zeros(len(rows))
    for objective, part in zip(objectives, split_outputs(logits, [o.shape for o in objectives]), strict=True):
        own = objective.rows(rows)
        total = total + (own.held_out_loss if held_out else own.loss)(part[:, None]).sum(dim=(1, 2, 3))
    return total


def train_network(
    network: nn.Module,
    base: Tensor,
    scaling: Scaling | None,
    data: TrainingSet,
    objectives: Sequence[Objective],
    weights: Tensor,
    stopping: Tensor,
    schedule: Schedule,
) -> None:
    """Fit ``network(x) + base`` on the weighted rows outside ``stopping``, and stop on those inside.

    On CUDA the network runs in bfloat16 and the loss in float32.
    """
    features = data.features
    _copy_from_first_process(features, [*network.parameters(), *network.buffers()])
    train = (weights > 0) & ~stopping
    stopping = stopping & (weights > 0) if (stopping & (weights > 0)).any() else train
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(
        parameters, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    steps = max(1, math.ceil(int(train.sum()) / schedule.batch_size))
    stopper = EarlyStopping(network, max(schedule.patience, MIN_PATIENCE_STEPS // steps))
    mixed = data.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    with progress.task("Training a network", schedule.max_epochs) as advance:
        for _ in range(schedule.max_epochs):
            network.train()
            for batch in _epoch(features, scaling, train, schedule.batch_size):
                optimizer.zero_grad()
                if batch is not None:
                    rows, values = batch
                    with torch.autocast(data.device.type, torch.bfloat16, enabled=mixed):
                        outputs = network(values)
                    losses = row_losses(outputs.float() + base, objectives, rows)
                    (losses @ weights[rows] / schedule.batch_size).backward()
                if features.distributed:
                    _sum_gradients(features, parameters)
                optimizer.step()
            _copy_from_first_process(features, network.buffers())  # such as batch normalisation's means
            rows = torch.nonzero(stopping)[:, 0]
            logits = evaluate(network, features, scaling, len(base), stopping)[rows] + base
            advance()
            if stopper.update(
                float(
                    features.from_first_process(
                        row_losses(logits, objectives, rows, held_out=True) @ weights[rows]
                    )
                )
            ):
                break
    if not math.isfinite(stopper.best):
        raise ValueError("The network's loss was never finite. Scale its inputs, or lower the learning_rate.")
    stopper.restore()


def _epoch(
    features: Features, scaling: Scaling | None, train: Tensor, batch_size: int
) -> Iterator[tuple[Tensor, Tensor] | None]:
    """This process's batches, then None for as long as another process still has one."""
    own = batches(features, scaling, batch_size, train, shuffle=True)
    if not features.distributed:
        yield from own
        return
    while True:
        batch = next(own, None)
        if not features.sum_over_processes(torch.tensor(int(batch is not None), device=features.device)):
            return
        yield batch


@torch.no_grad()
def _copy_from_first_process(features: Features, tensors: Iterable[Tensor]) -> None:
    """Summed gradients train one network only if every process holds the same one."""
    if features.distributed:
        for tensor in tensors:
            tensor.copy_(features.from_first_process(tensor.detach()))


def _sum_gradients(features: Features, parameters: Sequence[Tensor]) -> None:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    totals = features.sum_over_processes(torch.cat([gradient.flatten() for gradient in gradients]))
    for parameter, total in zip(parameters, totals.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = total.view_as(parameter)
