"""A coding links a noise model and a loss to a CPE: labels become objectives, and logits predictions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisyml._base.state import Storable
from noisyml.cpe.base import Model, TrainingSet
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.modes import default_torch_modes
from noisyml.cpe.objectives import Objective, link, split_outputs
from noisyml.estimation.class_conditional import single_tags
from noisyml.estimation.estimate import NoiseEstimate
from noisyml.labels import Labels
from noisyml.losses import Loss
from noisyml.losses.base import Array, row_chunks
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import inverse_weights


@dataclass
class Supervision:
    """The given and the verified labels of some rows, under a noise model that is bound to their tags.

    ``posterior``, if set, returns each block's posterior state probabilities. It fills in the blocks that are
    unknown or only partly verified, for losses that need whole rows; without it such rows are left out.
    ``estimate`` is the one that ``noise`` came from, ``cross_fit`` gives an objective's out-of-fold logits,
    and ``given_logits`` are those of the given labels, if the estimate has fitted them already.
    """

    noise: NoiseModel
    labels: Labels
    verified: Labels | None
    device: torch.device
    weights: Array | None = None
    posterior: Callable[[], list[Array]] | None = None
    estimate: NoiseEstimate | None = None
    cross_fit: Callable[[Objective], Tensor] | None = None
    given_logits: Tensor | None = None
    held_out_outputs: Tensor | None = None  # what ``held_out`` found, for a decision rule to use again
    _targets: dict[Loss, tuple[Array, Array | None]] = field(default_factory=dict)

    def tensor(self, array: Array) -> Tensor:
        return to_tensor(array, self.device)

    def held_out(self, objective: Objective, is_given: bool = False) -> Array:
        """Rows × heads out-of-fold probabilities of a binary objective, which ``is_given`` labels or not."""
        assert self.cross_fit is not None
        is_fitted = is_given and self.given_logits is not None
        self.held_out_outputs = self.given_logits if is_fitted else self.cross_fit(objective)[:, 0]
        assert self.held_out_outputs is not None
        return self.held_out_outputs.sigmoid().cpu().numpy()

    def soft_labels(self) -> tuple[Array, Array | None]:
        """The estimate's P(true = 1) of every cell, and what each counts for (None if all count alike)."""
        assert self.estimate is not None
        if self.estimate.votes is not None:
            return self.estimate.votes.targets, self.estimate.votes.weights
        targets, known = np.array(self.estimate.posterior), self.labels.known
        if self.verified is None:
            return targets, None if self.labels.complete else known
        # The noisier a tag, the more its unverified targets only repeat the first model. They count for
        # (1 − a − b)², the share of a verified cell's information that a noisy label has.
        worth, (columns, a, b) = np.ones(targets.shape[1], np.float32), single_tags(self.noise.blocks)
        worth[columns] = (1 - a - b) ** 2
        return targets, np.where(self.verified.known, np.float32(1), worth * known)

    def targets(self, loss: Loss) -> tuple[Array, Array | None]:
        """Unbiased targets for the loss's statistics (rows × r), and which are known (None if all are)."""
        if loss not in self._targets:
            targets, known = self._by_tag() if loss.is_per_tag else self._by_row(loss)
            self._targets[loss] = targets, None if known.all() else known
        return self._targets[loss]

    def denoise(self, *losses: Loss) -> None:
        """Take the targets of ``losses`` from ``posterior``.

        They lie in [0, 1] and need no scaling, which a linear CPE fits far better. They are unbiased only
        as far as that posterior is right, so this is for slight noise.
        """
        assert self.posterior is not None
        states = self.posterior()
        labelled = np.asarray(self.labels.known.any(axis=1))
        if self.verified is not None:
            labelled |= self.verified.known.any(axis=1)
        for loss in losses:
            targets = loss.statistics(self.noise.blocks, states).astype(np.float32).clip(0, 1)
            self._targets[loss] = (
                targets,
                None if labelled.all() else np.broadcast_to(labelled[:, None], targets.shape),
            )

    def _by_tag(self) -> tuple[Array, Array]:
        targets, known = (
            np.empty(self.labels.shape, dtype=np.float32),
            np.empty(self.labels.shape, dtype=bool),
        )
        for block in self.noise.blocks:
            state, columns = block.state_of(self.labels), list(block.columns)
            known[:, columns] = (state >= 0)[:, None]
            targets[:, columns] = (block.inverse @ block.states)[state] * known[:, columns]
        return self.overrule(targets, known)

    def overrule(self, targets: Array, known: Array) -> tuple[Array, Array]:
        """Rows × tags targets, with the verified cells' own values in their place."""
        if self.verified is None:
            return targets, known
        return np.where(self.verified.known, self.verified.values, targets), known | self.verified.known

    def _by_row(self, loss: Loss) -> tuple[Array, Array]:
        blocks = self.noise.blocks
        weights = [weight.astype(np.float32) for weight in inverse_weights(blocks, self.labels)]
        settled = np.column_stack([weight.any(axis=1) for weight in weights])
        informative = np.asarray(settled.any(axis=1))
        for index, block in enumerate(blocks if self.verified is not None else ()):
            assert self.verified is not None
            fits = block.compatible(self.verified)
            certain = fits.sum(axis=1) == 1
            weights[index][certain] = fits[certain]
            settled[:, index] = certain | (settled[:, index] & (fits.all(axis=1) | (self.posterior is None)))
            informative |= ~fits.all(axis=1)
        if self.posterior is None or settled[informative].all():
            informative = np.asarray(settled.all(axis=1))
        else:
            weights = [
                np.where(own[:, None], *pair)
                for own, *pair in zip(settled.T, weights, self.posterior(), strict=True)
            ]
        if (
            len(informative) > 1
            and not informative.any()
            and self.posterior is None
            and self.labels.known.any()
        ):
            raise ValueError("Every row has an unknown cell, and this loss with this cpe needs whole rows.")
        targets = loss.statistics(blocks, weights).astype(np.float32, copy=False) * informative[:, None]
        return targets, np.broadcast_to(informative[:, None], targets.shape)


@dataclass(frozen=True, eq=False)
class Coding(Storable, ABC):
    """``outputs`` are rows × logits, objective after objective, as a CPE's model returns them."""

    name: ClassVar[str]
    noise: NoiseModel
    loss: Loss

    @property
    def has_marginals(self) -> bool:
        """Whether the outputs determine each tag's probability."""
        return self.loss.has_marginals

    @property
    @abstractmethod
    def shapes(self) -> list[tuple[int, int]]:
        """Width and heads of each objective."""

    @abstractmethod
    def objectives(self, supervision: Supervision) -> list[Objective]: ...

    @abstractmethod
    def _statistics(self, probabilities: list[Array]) -> Array:
        """The loss's statistics, from each objective's rows × width × heads probabilities."""

    def calibrated(self, model: Model, data: TrainingSet, objectives: list[Objective]) -> Self:
        """This coding, with whatever it learns from the fitted ``model``."""
        return self

    def decode(self, outputs: Tensor) -> NDArray[np.uint8]:
        """Rows × tags, 0/1."""
        return self._by_chunks(self._decode, outputs)

    def marginals(self, outputs: Tensor) -> Array:
        """Rows × tags estimates of P(true = 1 | x), which a correction can push outside [0, 1]."""
        return self._by_chunks(self._marginals, outputs)

    def _decode(self, probabilities: list[Array]) -> NDArray[np.uint8]:
        return self.loss.decode(self.noise.blocks, self._statistics(probabilities))

    def _marginals(self, probabilities: list[Array]) -> Array:
        return self.loss.marginals(self.noise.blocks, self._statistics(probabilities))  # type: ignore[attr-defined]

    @default_torch_modes()
    def _by_chunks(self, function: Callable[[list[Array]], Array], outputs: Tensor) -> Array:
        chunks = (outputs[rows].detach().double() for rows in row_chunks(*outputs.shape))
        return np.vstack(
            [function([link(part).cpu().numpy() for part in split_outputs(c, self.shapes)]) for c in chunks]
        )
