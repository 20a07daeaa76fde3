"""Everything that rates are estimated from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisyml.cpe import CPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.objectives import Logistic
from noisyml.labels import Labels
from noisyml.noise import Block

COPIES_AGREE = 0.9  # above this share, identical rows are taken to share their errors


@dataclass(frozen=True)
class Observations:
    """Given labels, randomly verified ones, and ``data`` with a ``cpe`` or ``supplied`` probabilities."""

    labels: Labels
    verified: Labels | None
    data: TrainingSet | None
    cpe: CPE
    supplied: NDArray[np.float32] | None
    weights: NDArray[np.float64] | None
    device: torch.device

    def tensor(self, array: Any) -> Tensor:
        return to_tensor(array, self.device)

    @cached_property
    def given(self) -> Tensor:
        return self.tensor(self.labels.values)

    @cached_property
    def counted_rows(self) -> NDArray[np.bool_]:
        """Rows count once each, whatever their weight; copies that repeat their labels count as one."""
        counted = np.ones(self.labels.shape[0], dtype=bool) if self.weights is None else self.weights > 0
        if self.data is not None:
            rows = np.flatnonzero(counted)
            _, first, twin = np.unique(
                self.data.features.fingerprints[rows], return_index=True, return_inverse=True
            )
            copies, originals = rows[first[twin] != np.arange(len(rows))], rows[first[twin]]
            same = (self.labels.values[copies] == self.labels.values[originals[originals != rows]]).all(
                axis=1
            )
            if len(first) >= 100 and same.sum() > COPIES_AGREE * len(copies):
                counted[copies] = False
        return counted

    @cached_property
    def counted(self) -> Tensor:
        """Rows × tags: the cells that anchors are counted among."""
        rows = self.tensor(self.counted_rows)[:, None].expand(self.labels.shape)
        return rows if self.labels.complete else rows & self.tensor(self.labels.known)

    @cached_property
    def logits(self) -> Tensor:
        """Rows × tags: the out-of-fold logits of the given labels."""
        if self.supplied is not None:
            return self.tensor(self.supplied).clamp(1e-30, 1 - 1e-7).logit_()
        mask = None if self.labels.complete else self.tensor(self.labels.known)[:, None]
        return self.cross_fit(Logistic(self.given[:, None], mask))[:, 0]

    @property
    def proba(self) -> NDArray[np.float32] | None:
        if self.data is None or self.supplied is not None:
            return self.supplied
        return self.logits.sigmoid().cpu().numpy()

    def comparable(self, logits: Tensor) -> Tensor:
        """Out-of-fold logits, less each fold's mean, for ranking.

        A fold that holds many ones leaves few to train on, so its intercept is low. Where the features say
        little, that alone would order the rows, and the wrong way round.
        """
        if self.data is None or self.supplied is not None:
            return logits
        members = self.data.held_out.float()
        members *= self.data.weights[:, None] > 0
        means = members.T @ logits / members.sum(dim=0).clamp(min=1)[:, None]
        # Only where the folds' shifts rival the spread within them; elsewhere they reflect the rows.
        shifts = (means - logits.mean(dim=0)) * (
            means.std(dim=0, correction=0) > logits.std(dim=0, correction=0) / 8
        )
        return shifts[self.data.folds].neg_().add_(logits) if shifts.any() else logits

    @property
    def folds(self) -> Tensor:
        return (
            torch.arange(self.labels.shape[0], device=self.device) % 5
            if self.data is None
            else self.data.folds
        )

    def cross_fit(self, objective: Logistic) -> Tensor:
        assert self.data is not None
        return self.cpe.cross_fit(self.data, objective)

    def confusion(self, block: Block) -> NDArray[np.int64]:
        """True × given states: the counts among the rows where ``block`` is both given and verified."""
        size = len(block.states)
        if self._checked is None:
            return np.zeros((size, size), dtype=np.int64)
        true, given = (block.state_of(labels) for labels in self._checked)
        both = (true >= 0) & (given >= 0)
        return np.bincount(true[both] * size + given[both], minlength=size**2).reshape(size, size)

    @cached_property
    def _checked(self) -> tuple[Labels, Labels] | None:
        if self.verified is None:
            return None
        rows = np.flatnonzero(
            self.verified.known.any(axis=1) & (True if self.weights is None else self.weights > 0)
        )
        return self.verified.take(rows), self.labels.take(rows)
