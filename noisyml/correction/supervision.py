"""What a coding makes its objectives from: labels, and the noise that they are under."""

from dataclasses import dataclass, field

import numpy as np

from noisyml._base.pytorch import Device, Tensor
from noisyml._base.types import Array
from noisyml.cpe.devices import to_tensor
from noisyml.labels import Labels
from noisyml.losses import Loss
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import corrected_labels, inverse_weights


@dataclass(frozen=True, eq=False)
class Supervision:
    """The given and the verified labels of some rows, under a noise model that is bound to their tags."""

    noise: NoiseModel
    labels: Labels
    verified: Labels | None
    device: Device
    weights: Array | None = None
    _targets: dict[Loss, tuple[Array, Array | None]] = field(default_factory=dict, init=False)

    def tensor(self, array: Array) -> Tensor:
        return to_tensor(array, self.device)

    def targets(self, loss: Loss) -> tuple[Array, Array | None]:
        """Unbiased targets for the loss's statistics (rows × r), and which are known (None if all are)."""
        if loss not in self._targets:
            targets, known = self._make_targets(loss)
            self._targets[loss] = targets, None if known.all() else np.broadcast_to(known, targets.shape)
        return self._targets[loss]

    def overrule(self, targets: Array, known: Array) -> tuple[Array, Array]:
        """Rows × tags targets, with the verified cells' own values in their place."""
        if self.verified is None:
            return targets, known
        return np.where(self.verified.known, self.verified.values, targets), known | self.verified.known

    def _make_targets(self, loss: Loss) -> tuple[Array, Array]:
        if not loss.is_per_tag:
            weights, usable = self._whole_rows(*self._block_weights())
            targets = loss.statistics(self.noise.blocks, weights).astype(np.float32, copy=False)
            return targets * usable[:, None], usable[:, None]
        return self.overrule(*corrected_labels(self.noise.blocks, self.labels, np.float32))

    def _block_weights(self) -> tuple[list[Array], Array, Array]:
        """Each block's unbiased weights; and as rows × blocks, which have any, and are partly verified."""
        blocks = self.noise.blocks
        weights = [weight.astype(np.float32) for weight in inverse_weights(blocks, self.labels)]
        settled = np.column_stack([weight.any(axis=1) for weight in weights])
        partly_verified = np.zeros_like(settled)
        if self.verified is not None:
            for index, block in enumerate(blocks):
                fits = block.compatible(self.verified)
                certain = fits.sum(axis=1) == 1
                weights[index][certain] = fits[certain]
                settled[:, index] |= certain
                partly_verified[:, index] = ~certain & ~fits.all(axis=1)
        return weights, settled, partly_verified

    def _whole_rows(
        self, weights: list[Array], settled: Array, partly_verified: Array
    ) -> tuple[list[Array], Array]:
        """The weights for a loss that needs whole rows, and which rows count: those without a gap."""
        whole = np.asarray(settled.all(axis=1))
        if len(whole) > 1 and not whole.any() and self.labels.known.any():
            raise ValueError("Every row has an unknown cell, and this loss with this cpe needs whole rows.")
        return weights, whole


@dataclass(frozen=True, eq=False, kw_only=True)
class Denoised(Supervision):
    """Takes all targets from ``states``, each block's posterior probabilities.

    They lie in [0, 1] and need no scaling, which a linear CPE fits far better. They are unbiased only as far
    as that posterior is right, so this is for slight noise.
    """

    states: list[Array]

    def _make_targets(self, loss: Loss) -> tuple[Array, Array]:
        known = self.labels.known if self.verified is None else self.labels.known | self.verified.known
        targets = loss.statistics(self.noise.blocks, self.states).astype(np.float32).clip(0, 1)
        return targets, np.asarray(known.any(axis=1, keepdims=True))
