"""The CPE that fine-tunes an encoder."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral

import torch
from torch import Tensor

from noisyml._base import progress
from noisyml._base.messages import note
from noisyml.cpe.base import CPE, TrainingSet
from noisyml.cpe.devices import default_torch_modes
from noisyml.cpe.objectives import Objective
from noisyml.cpe.stack.members import Member
from noisyml.cpe.stack.model import AutoCPE
from noisyml.cpe.tuning.checkpoint import Checkpoint, checksum_of
from noisyml.cpe.tuning.network import TunedModel, inputs_of
from noisyml.cpe.tuning.run import Run, Settings

RECIPE = 1  # part of a checkpoint's name: raise it with any change to how a network is trained
USUAL_EPOCHS = 2  # for the low end of the time that is announced


@dataclass(eq=False, repr=False)
class FineTuneCPE(AutoCPE):
    """The automatic stack, with the fine-tuned encoder as one more member. This is ``cpe="fine-tune"``.

    X comes from ``Featurizer(fine_tune=True)``. The encoder is trained once for each fold, and a learner
    trains it once more on all rows. The first fold's held-out loss says for how long.

    Parameters
    ----------
    learning_rate : float or None, default=None
        AdamW's step size for the encoder. None takes one that suits its kind and its width.
    batch_size : int, default=32
        The rows in one step, over all processes.
    max_epochs : float, default=5
        The most passes over the rows. On few rows it may take more, up to 200 steps.
    """

    _: KW_ONLY
    learning_rate: float | None = None
    batch_size: int = 32
    max_epochs: float = 5

    @property
    def for_side_questions(self) -> CPE:
        return AutoCPE()

    def _members(self, data: TrainingSet) -> list[Member]:
        if not (isinstance(self.batch_size, Integral) and self.batch_size >= 1):
            raise ValueError(f"batch_size must be a whole number of at least 1, not {self.batch_size!r}.")
        for name in ("learning_rate", "max_epochs"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ValueError(f"{name} must be a finite number above 0, not {value!r}.")
        settings = Settings(self.learning_rate, self.batch_size, self.max_epochs)
        tuners = [_Tuner(position, settings) for position in range(len(inputs_of(data.features)))]
        return [*super()._members(data), *(Member(tuner, data) for tuner in tuners)]


@dataclass(eq=False, repr=False)
class _Tuner(CPE):
    """The member, for one training set. ``train`` follows a ``cross_fit``, and takes its number of epochs."""

    position: int
    settings: Settings
    epochs: float | None = None

    def describe(self, data: TrainingSet) -> str:
        return f"the fine-tuned {data.features.inputs[self.position].name}"

    @default_torch_modes()
    def cross_fit(self, data: TrainingSet, objective: Objective) -> Tensor:
        logits = data.weights.new_zeros(data.n_rows, math.prod(objective.shape))
        reached = torch.zeros(2, dtype=torch.float64, device=data.device)  # the folds done, and their epochs
        finished = self._checkpoint(data, [objective], "folds")
        finished.restore([logits, reached])
        if reached[0] < data.n_folds and data.device.type == "cpu":
            self._announce_time(data, objective, *reached.tolist())
        for fold in range(int(reached[0]), data.n_folds):
            held_out, checkpoint = data.held_out[:, fold], self._checkpoint(data, [objective], f"fold-{fold}")
            run = Run(data, self.position, [objective], data.weights * ~held_out, self.settings)
            n_steps = run.n_steps(float(reached[1])) if fold else run.most_steps
            with progress.task(f"Fine-tuning, fold {fold + 1} of {data.n_folds}", n_steps) as advance:
                if fold == 0:
                    reached[1], own = run.search(held_out, checkpoint, advance)
                else:
                    network = run.train(float(reached[1]), checkpoint, advance)
                    own = network.logits(torch.nonzero(held_out)[:, 0].cpu().numpy())
            logits += own
            reached[0] += 1
            finished.write([logits, reached])
            checkpoint.remove()
        self.epochs = float(reached[1])
        return logits.unflatten(1, objective.shape)

    @default_torch_modes()
    def train(self, data: TrainingSet, objectives: Sequence[Objective]) -> TunedModel:
        assert self.epochs is not None
        run = Run(data, self.position, objectives, data.weights, self.settings)
        checkpoint = self._checkpoint(data, objectives, "all-rows")
        with progress.task("Fine-tuning on all rows", run.n_steps(self.epochs)) as advance:
            parameters = run.train(self.epochs, checkpoint, advance).trained_parameters()
        checkpoint.remove()
        return TunedModel(
            self.position, {name: each.detach().cpu().numpy() for name, each in parameters.items()}
        )

    def _checkpoint(self, data: TrainingSet, objectives: Sequence[Objective], stage: str) -> Checkpoint:
        """Its name changes with anything that changes the result."""
        inputs = data.features.inputs[self.position]
        cells = [part for one in objectives for part in (one.targets, one.mask) if part is not None]
        settings = repr(
            (RECIPE, self.settings, data.seed, [type(one).__name__ for one in objectives])
        ).encode()
        name = checksum_of([*cells, data.weights, data.folds], inputs.checksum + settings).hex()[:32]
        return Checkpoint(inputs.folder / f"{name}-{stage}.safetensors", data.features)

    def _announce_time(self, data: TrainingSet, objective: Objective, n_done: float, epochs: float) -> None:
        run = Run(data, self.position, [objective], data.weights * ~data.held_out[:, 0], self.settings)
        ends = [min(run.n_steps(USUAL_EPOCHS), run.most_steps), run.most_steps]
        minutes = (data.n_folds - n_done) * run.seconds_per_step() / 60
        least, most = (math.ceil(minutes * (run.n_steps(epochs) if n_done else steps)) for steps in ends)
        span = f"{least:,}" if least == most else f"{least:,} to {most:,}"
        note(
            f"Without a GPU, fine-tuning {data.n_folds - int(n_done)} folds takes about {span} minute"
            f"{'s' * (most > 1)}. Training a classifier adds one more fold, and all of them again if "
            "it corrects the labels first. If it is interrupted, the same command goes on where it was."
        )
