"""The training loop of networks."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from noisyml._base import progress
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.neural.batches import batches, evaluate
from noisyml.cpe.objectives import Objective, split_outputs

MIN_PATIENCE_STEPS = 100  # steps without progress before training stops, however short an epoch is


@dataclass(eq=False, repr=False, kw_only=True)
class Schedule:
    """How a network is trained: with AdamW, for as long as its loss on held-out rows falls.

    Parameters
    ----------
    learning_rate : float, default=0.001
        AdamW's step size.
    weight_decay : float, default=0.01
        AdamW's weight decay.
    batch_size : int, default=128
        The most rows in one step.
    max_epochs : int, default=200
        The most passes over the rows.
    patience : int, default=5
        Training stops after this many epochs without a lower held-out loss. On few rows it waits longer, for
        about 100 steps.
    """

    learning_rate: float = 1e-3
    weight_decay: float = 0.01
    batch_size: int = 128
    max_epochs: int = 200
    patience: int = 5

    def _run_epochs(
        self, network: nn.Module, name: str, n_rows: int, epoch: Callable[[Optimizer], float]
    ) -> None:
        """Keep the best state of ``network``. ``epoch`` trains it once, and returns its held-out loss."""
        optimizer = AdamW(_trainable(network), self.learning_rate, weight_decay=self.weight_decay, fused=True)
        patience = max(self.patience, MIN_PATIENCE_STEPS // max(1, math.ceil(n_rows / self.batch_size)))
        best, waited, state = math.inf, 0, None
        with progress.task(f"Training {name}", self.max_epochs) as advance:
            for _ in range(self.max_epochs):
                loss, waited = epoch(optimizer), waited + 1
                if loss < best:
                    best, waited, state = loss, 0, copy.deepcopy(network.state_dict())
                advance()
                if waited >= patience:
                    break
        if state is None or not math.isfinite(best):
            raise ValueError(
                f"The loss of {name} was never finite. Scale its inputs, or lower the learning_rate."
            )
        network.load_state_dict(state)
        network.eval()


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
    may_be_rounded: bool,
) -> None:
    """Fit ``network(x) + base`` on the weighted rows outside ``stopping``, and stop on those inside.

    On CUDA a network that ``may_be_rounded`` runs in bfloat16 and the loss in float32.
    """
    features = data.features
    _copy_from_first_process(features, [*network.parameters(), *network.buffers()])
    train = (weights > 0) & ~stopping
    stopping = stopping & (weights > 0) if (stopping & (weights > 0)).any() else train
    held_out = torch.nonzero(stopping)[:, 0]
    mixed = (
        may_be_rounded
        and data.device.type == "cuda"
        and torch.cuda.is_bf16_supported(including_emulation=False)
    )

    def epoch(optimizer: Optimizer) -> float:
        network.train()
        for batch in _shuffled_batches(features, scaling, train, schedule.batch_size):
            optimizer.zero_grad()
            if batch is not None:
                rows, values = batch
                with torch.autocast(data.device.type, torch.bfloat16, enabled=mixed):
                    outputs = network(values)
                losses = row_losses(outputs.float() + base, objectives, rows)
                (losses @ weights[rows] / schedule.batch_size).backward()
            if features.distributed:
                sum_gradients(features, _trainable(network))
            optimizer.step()
        _copy_from_first_process(features, network.buffers())  # such as batch normalisation's means
        logits = evaluate(network, features, scaling, len(base), stopping)[held_out] + base
        losses = row_losses(logits, objectives, held_out, held_out=True)
        return float(features.from_first_process(losses @ weights[held_out]))

    schedule._run_epochs(network, "a network", int(train.sum()), epoch)


def _trainable(network: nn.Module) -> list[Tensor]:
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def _shuffled_batches(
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


def sum_gradients(features: Features, parameters: Sequence[Tensor]) -> None:
    gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
    totals = features.sum_over_processes(torch.cat([gradient.flatten() for gradient in gradients]))
    for parameter, total in zip(parameters, totals.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = total.view_as(parameter)
