"""From one batch's labels, or its posterior, to the objectives of a coding."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from noisyml._base.pytorch import Device, Tensor, torch
from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.likelihood import ForwardCoding
from noisyml.correction.supervision import Supervision
from noisyml.cpe.devices import default_torch_modes
from noisyml.cpe.objectives import Forward, Logistic, Objective
from noisyml.labels import Labels, as_labels, as_verified
from noisyml.losses import Loss
from noisyml.noise.blocks import group_states, is_noiseless, settle_conflicts

_STATES = (0.0, 1.0, np.nan)  # of a cell: off, on and unknown, which are numbered in this order
_UNKNOWN = 2


class BatchTargets:
    """Builds a coding's objectives on the CPU, under any noise model. The tensors are rows × tags."""

    def __init__(self, coding: Coding) -> None:
        self.coding = coding

    def from_labels(self, given: Tensor, verified: Tensor | None, device: Device) -> list[Objective]:
        """The objectives for labels of 0, 1 and NaN."""
        noise = self.coding.noise
        if bool(((given > 0) & (given < 1)).any()):
            if verified is None and is_noiseless(noise.blocks):
                return self.from_posterior(given, device)
            raise ValueError(
                "The given labels must be 0, 1 or NaN, but some lie between 0 and 1. Probabilities of the "
                "true tags need no correction: pass them as posterior=, or use for_trainer(posterior=True)."
            )
        labels = settle_conflicts(noise.blocks, as_labels(given, form="matrix"))
        checked = None if verified is None else settle_conflicts(noise.blocks, as_verified(verified, labels))
        return self.coding.objectives(Supervision(noise, labels, checked, device))

    def from_posterior(self, posterior: Tensor, device: Device) -> list[Objective]:
        """The objectives for probabilities of the true tags. Different blocks are taken to be independent."""
        _check_probabilities(posterior)
        noise, marginals = self.coding.noise, posterior.detach().cpu().float().numpy()
        if not all(block.is_group for block in noise.blocks):
            raise ValueError(
                "A posterior for each tag does not say which label sets are likely, which a noise model over "
                "whole label sets needs. Pass the given labels."
            )
        labels = Labels((marginals > 0.5).view(np.uint8), ~np.isnan(marginals), tuple(range(noise.n_tags)))
        supervision = _SoftSupervision(noise, labels, None, device, marginals=np.nan_to_num(marginals))
        if isinstance(self.coding, ForwardCoding):
            return supervision.state_objectives([width for width, _ in self.coding.shapes])
        return self.coding.objectives(supervision)


class CellTargets(BatchTargets):
    """For a coding whose j-th target depends on the row's j-th label alone. The labels stay on their device.

    It asks the coding once for the targets of the nine pairs of a given and a verified state, and then looks
    each cell up. They are no buffers of the loss module, so that ``half()`` cannot round them.
    """

    def __init__(self, coding: Coding) -> None:
        super().__init__(coding)
        self._tables: dict[Device, Objective] = {}

    def from_labels(self, given: Tensor, verified: Tensor | None, device: Device) -> list[Objective]:
        cells = torch.stack([part.to(device) for part in (given, verified) if part is not None])
        if not bool(((cells == 0) | (cells == 1) | cells.isnan()).all()):
            return super().from_labels(given, verified, device)  # which names what is wrong
        states = torch.where(cells.isnan(), _UNKNOWN, (cells == 1).long())
        return [self._look_up(len(_STATES) * states[0] + (_UNKNOWN if verified is None else states[1]))]

    def from_posterior(self, posterior: Tensor, device: Device) -> list[Objective]:
        _check_probabilities(posterior)
        posterior = posterior.detach().to(device, torch.float32)
        unknown, chance = posterior.isnan(), posterior.nan_to_num()
        off, on = (
            self._look_up(len(_STATES) * _UNKNOWN + torch.where(unknown, _UNKNOWN, true)) for true in (0, 1)
        )
        if isinstance(on, Forward):  # its targets are evidence, which does not average
            return [Logistic(chance[:, None], ~unknown[:, None])]
        chance = chance.view_as(on.targets).to(on.targets.dtype)
        return [replace(on, targets=off.targets.lerp(on.targets, chance))]

    def _look_up(self, pairs: Tensor) -> Objective:
        if pairs.device not in self._tables:
            self._tables[pairs.device] = self._table(pairs.device)
        table = self._tables[pairs.device]

        def taken(values: Tensor) -> Tensor:
            return values.flatten(1).gather(0, pairs).view(len(pairs), *table.shape)

        mask = None if table.mask is None else taken(table.mask)
        return replace(table, targets=taken(table.targets), mask=mask)

    @default_torch_modes()
    def _table(self, device: Device) -> Objective:
        given, verified = (
            torch.tensor(spread(_STATES, len(_STATES)))[:, None].expand(-1, self.coding.noise.n_tags)
            for spread in (np.repeat, np.tile)
        )
        return super().from_labels(given, verified, device)[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class _SoftSupervision(Supervision):
    """Targets from ``marginals``, the rows × tags probabilities of the true tags, with 0 where unknown."""

    marginals: Array

    @cached_property
    def _states(self) -> list[Array]:
        return group_states(self.noise.blocks, self.marginals)

    def targets(self, loss: Loss) -> tuple[Array, Array | None]:
        if loss.is_per_tag:
            return self.marginals, self.labels.known
        targets = loss.statistics(self.noise.blocks, self._states).astype(np.float32)
        return targets, np.broadcast_to(self.labels.known.all(axis=1, keepdims=True), targets.shape)

    def state_objectives(self, widths: list[int]) -> list[Objective]:
        """Cross-entropy with the states of the blocks of each width, as ``ForwardCoding`` lays them out."""
        objectives: list[Objective] = []
        for width in widths:
            members = [
                (states[:, -width:], self.labels.known[:, list(block.columns)].all(axis=1, keepdims=True))
                for block, states in zip(self.noise.blocks, self._states, strict=True)
                if len(block.states) == max(width, 2)
            ]
            targets, known = (self.tensor(np.stack(part, axis=2)) for part in zip(*members, strict=True))
            objectives.append(Logistic(targets, known))
        return objectives


def _check_probabilities(posterior: Tensor) -> None:
    if bool(((posterior < 0) | (posterior > 1)).any()):
        raise ValueError("The posterior must hold probabilities from 0 to 1, or NaN for an unknown cell.")
