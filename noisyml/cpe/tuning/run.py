"""One run of fine-tuning: AdamW at a steady rate, and a running average of the weights.

The average does what a falling rate would, and is good at every step. So the run can stop wherever the loss
on held-out rows is least. A network learns the pattern before it learns single wrong labels, and that loss,
on labels just as noisy, rises once it starts to.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import seeded
from noisyml.cpe.neural.training import row_losses, sum_gradients
from noisyml.cpe.objectives import Objective
from noisyml.cpe.tuning.checkpoint import Checkpoint
from noisyml.cpe.tuning.network import Tuned, half_type, own_share

# Unless a reason is given, these values are judgements.
HEAD_RATE = 1e-3  # the head has nothing to forget, and much to learn
WARM_UP_STEPS = 20
FEWEST_STEPS = 200  # on few rows, a run may take this many, whatever its most epochs
# The held-out loss is looked at twice an epoch, but at intervals within these. The average spans about one.
SHORTEST_INTERVAL, LONGEST_INTERVAL = 10, 500
PATIENCE = 2  # looks in a row without a lower loss
SORTED_BATCHES = 16  # are drawn together, and sorted by length, so that little of a batch is padding
SAVING_SECONDS = 60  # between checkpoints


class Settings(NamedTuple):
    """As in ``FineTuneCPE``."""

    learning_rate: float | None
    batch_size: int
    max_epochs: float


class Run:
    """Trains the network for the inputs at ``position`` on the rows that have ``weights``."""

    def __init__(
        self,
        data: TrainingSet,
        position: int,
        objectives: Sequence[Objective],
        weights: Tensor,
        settings: Settings,
    ) -> None:
        self.data, self.objectives, self.weights, self.settings = data, objectives, weights, settings
        base = torch.cat([objective.base_logits(weights).flatten() for objective in objectives])
        self.network = network = Tuned(data.features, position, base)
        self._rows = torch.nonzero(weights > 0)[:, 0].cpu().numpy()
        self.steps_per_epoch = math.ceil(len(self._rows) / settings.batch_size)
        self.most_steps = max(FEWEST_STEPS, math.ceil(settings.max_epochs * self.steps_per_epoch))
        self._interval = int(np.clip(self.steps_per_epoch // 2, SHORTEST_INTERVAL, LONGEST_INTERVAL))
        self._parameters = list(network.trained_parameters().values())
        self._average = [parameter.detach().clone() for parameter in self._parameters]
        self._rates = (
            HEAD_RATE,
            settings.learning_rate or network.inputs.learning_rate(network.weight.shape[1]),
        )
        groups = [{"params": self._parameters[:2]}, {"params": self._parameters[2:]}]  # the head comes first
        self._optimizer = torch.optim.AdamW(groups, lr=0.0, fused=True)
        self._scaler = torch.GradScaler(data.device.type, enabled=half_type(data.device) == torch.float16)
        for parameter in self._parameters:
            parameter.grad = torch.zeros_like(parameter)
        self._optimizer.step()  # moves nothing, and gives the optimiser a state that can be restored

    def search(
        self, held_out: Tensor, checkpoint: Checkpoint, advance: Callable[[], None]
    ) -> tuple[float, Tensor]:
        """The epochs after which the loss on the ``held_out`` rows is least, and those rows' logits then."""
        rows = torch.nonzero(held_out)[:, 0]
        best = torch.tensor([0, math.inf], dtype=torch.float64, device=rows.device)  # its steps and its loss
        best_logits = self.network.bias.new_zeros(self.data.n_rows, len(self.network.bias))
        for n_steps in self._steps(self.most_steps, checkpoint, advance, [best, best_logits]):
            if n_steps % self._interval == 0 or n_steps == self.most_steps:
                with self._averaged():
                    logits = self.network.logits(rows.cpu().numpy())
                losses = row_losses(logits[rows], self.objectives, rows, held_out=True)
                if (
                    loss := float(self.data.features.from_first_process(losses @ self.data.weights[rows]))
                ) < best[1]:
                    best.copy_(best.new_tensor([n_steps, loss]))
                    best_logits.copy_(logits)
                elif n_steps >= best[0] + PATIENCE * self._interval:
                    break
        if not best[0]:
            raise ValueError("The loss of the fine-tuned encoder was never finite. Lower the learning_rate.")
        return float(best[0]) / self.steps_per_epoch, best_logits

    def n_steps(self, epochs: float) -> int:
        return max(1, round(epochs * self.steps_per_epoch))

    def train(self, epochs: float, checkpoint: Checkpoint, advance: Callable[[], None]) -> Tuned:
        """The network, with its averaged weights after so many ``epochs``."""
        for _ in self._steps(self.n_steps(epochs), checkpoint, advance, []):
            pass
        self._swap()
        return self.network

    def seconds_per_step(self) -> float:
        """Timed on rows of a short, a middling and a long batch. This spoils the run."""
        batches = sorted(self._batches(0), key=lambda rows: self.network.inputs.sizes[rows].sum())
        start = time.perf_counter()
        for sixth in (1, 3, 5):
            self._step(0, batches[len(batches) * sixth // 6])
        return (time.perf_counter() - start) / 3

    def _steps(
        self, n_steps: int, checkpoint: Checkpoint, advance: Callable[[], None], kept: list[Tensor]
    ) -> Iterator[int]:
        """Take the steps that the ``checkpoint`` lacks, and yield their number. It also holds ``kept``."""
        done, saved_at = torch.zeros((), dtype=torch.int64, device=self.data.device), time.monotonic()
        moments = [
            part for parameter in self._parameters for part in self._optimizer.state[parameter].values()
        ]
        state = [done, *kept, *self._parameters, *self._average, *moments]
        checkpoint.restore(state)
        batches: list[NDArray[np.intp]] = []
        for _ in range(first := int(done)):
            advance()
        for step in range(first, n_steps):
            epoch, at = divmod(step, self.steps_per_epoch)
            batches = self._batches(epoch) if at == 0 or not batches else batches
            self._step(step, batches[at])
            advance()
            yield step + 1
            if time.monotonic() - saved_at >= SAVING_SECONDS:
                done.fill_(step + 1)
                checkpoint.write(state)
                saved_at = time.monotonic()

    def _batches(self, epoch: int) -> list[NDArray[np.intp]]:
        rng = np.random.default_rng([self.data.seed, epoch])
        rows = rng.permutation(self._rows)
        pools = np.arange(len(rows)) // (SORTED_BATCHES * self.settings.batch_size)
        batches = np.array_split(
            rows[np.lexsort((self.network.inputs.sizes[rows], pools))], self.steps_per_epoch
        )
        return [batches[at] for at in rng.permutation(len(batches))]

    def _step(self, step: int, batch: NDArray[np.intp]) -> None:
        data, optimizer, scaler = self.data, self._optimizer, self._scaler
        for group, rate in zip(optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * min(1, (step + 1) / WARM_UP_STEPS)
        optimizer.zero_grad(set_to_none=False)
        self.network.start_training()
        if len(own := own_share(batch, data.features)):
            with seeded(data.seed + step, data.device):  # so that a resumed run drops the same units
                losses = row_losses(self.network(own), self.objectives, rows := data.tensor(own))
            scaler.scale(losses @ self.weights[rows] / self.settings.batch_size).backward()
        else:
            scaler.scale(self.weights[:1])  # the scaler starts counting at its first use
        if data.features.distributed:
            sum_gradients(data.features, self._parameters)
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0)
        scaler.step(optimizer)
        scaler.update()
        with torch.no_grad():
            for average, parameter in zip(self._average, self._parameters, strict=True):
                average.lerp_(parameter, max(2 / self._interval, 4 / (step + 4)))

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        self._swap()
        yield
        self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for average, parameter in zip(self._average, self._parameters, strict=True):
            held = parameter.clone()
            parameter.copy_(average)
            average.copy_(held)
