"""Everything that rates are estimated from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from noisyml.cpe import CPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.objectives import Logistic
from noisyml.labels import Labels
from noisyml.labels.plan import Sampling, sampling_weights
from noisyml.labels.votes import Votes
from noisyml.noise import Block

# Unless a reason is given, these values are judgements.
COPIES_AGREE = 0.9  # if more than this share of copies repeat their row's labels, copies share their errors
FEWEST_DISTINCT_ROWS = 100  # with fewer, equal features are taken for a few categories, not for copied rows
# the spread of the folds' mean logits, relative to that of all logits, above which it is taken out
LARGE_FOLD_SHIFT = 1 / 8
FOLDS_WITHOUT_FEATURES = 5  # for the regression on other tags, where no CPE has set folds; as cv's default


@dataclass(frozen=True)
class Observations:
    """The checked inputs of an estimate, and what several steps derive from them.

    Attributes
    ----------
    labels : Labels
        The given labels.
    verified : Labels or None
        The true labels of the cells that were checked.
    data : TrainingSet or None
        The features and their folds; None if there are no features to fit on.
    cpe : CPE
        The class-probability estimator that is fitted on ``data`` to rank the rows.
    supplied : ndarray of shape (n_rows, n_tags) or None
        The user's own P(given = 1 | x), used in place of ``cpe``.
    weights : ndarray of shape (n_rows,) or None
        The sample weights. Rows of weight 0 are not counted.
    device : torch.device
        Where the tensors are kept.
    votes : Votes or None, default=None
        Several annotators' labels, of which ``labels`` are then the majority.
    sampling : str or ReviewPlan, default="random"
        How the verified cells were drawn.
    """

    labels: Labels
    verified: Labels | None
    data: TrainingSet | None
    cpe: CPE
    supplied: NDArray[np.float32] | None
    weights: NDArray[np.float64] | None
    device: torch.device
    votes: Votes | None = None
    sampling: Sampling = "random"

    def with_sample(self, verified: Labels | None, sampling: Sampling = "random") -> "Observations":
        """The same observations with other verified cells. They share the out-of-fold logits."""
        other = replace(self, verified=verified, sampling=sampling)
        if self.data is not None or self.supplied is not None:
            vars(other).update(logits=self.logits, counted_rows=self.counted_rows)
        return other

    def tensor(self, array: NDArray[np.generic]) -> Tensor:
        return to_tensor(array, self.device)

    @cached_property
    def given(self) -> Tensor:
        return self.tensor(self.labels.values)

    @cached_property
    def counted_rows(self) -> NDArray[np.bool_]:
        """Whether each row is counted: it has weight, and is not a copy that shares its original's errors."""
        counted = np.ones(self.labels.shape[0], dtype=bool) if self.weights is None else self.weights > 0
        if self.data is not None:
            rows = np.flatnonzero(counted)
            _, first, distinct_row = np.unique(
                self.data.features.fingerprints[rows], return_index=True, return_inverse=True
            )
            copies, originals = rows[first[distinct_row] != np.arange(len(rows))], rows[first[distinct_row]]
            same = (self.labels.values[copies] == self.labels.values[originals[originals != rows]]).all(
                axis=1
            )
            if len(first) >= FEWEST_DISTINCT_ROWS and same.sum() > COPIES_AGREE * len(copies):
                counted[copies] = False
        return counted

    @cached_property
    def counted(self) -> Tensor:
        """Whether each cell may serve as an anchor: its row is counted and its label known. Rows × tags."""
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
    def fitted_logits(self) -> Tensor | None:
        """``logits``, if the CPE has fitted them already."""
        return vars(self).get("logits") if self.supplied is None else None

    @cached_property
    def proba(self) -> NDArray[np.float32] | None:
        if self.data is None or self.supplied is not None:
            return self.supplied
        return self.logits.sigmoid().cpu().numpy()

    def without_fold_shifts(self, logits: Tensor) -> Tensor:
        """Out-of-fold logits, less each fold's mean, for ranking.

        A fold that holds many ones leaves few to train on, so its intercept is low. Where the features say
        little, that alone would order the rows, and the wrong way round.
        """
        if self.data is None or self.supplied is not None:
            return logits
        members = self.data.held_out.float()
        members *= self.data.weights[:, None] > 0
        means = members.T @ logits / members.sum(dim=0).clamp(min=1)[:, None]
        # Only large shifts are taken out. Small ones reflect real differences between the folds' rows.
        shifts = (means - logits.mean(dim=0)) * (
            means.std(dim=0, correction=0) > logits.std(dim=0, correction=0) * LARGE_FOLD_SHIFT
        )
        return shifts[self.data.folds].neg_().add_(logits) if shifts.any() else logits

    @property
    def folds(self) -> Tensor:
        return (
            torch.arange(self.labels.shape[0], device=self.device) % FOLDS_WITHOUT_FEATURES
            if self.data is None
            else self.data.folds
        )

    def cross_fit(self, objective: Logistic) -> Tensor:
        assert self.data is not None
        return self.cpe.cross_fit(self.data, objective)

    def confusion(self, block: Block) -> NDArray[np.int64]:
        """Count the rows where ``block`` is both verified and given, by true state (row) and given state.

        Rows of unequal weight give the counts of a plain sample that is as precise (Kish's effective size).
        """
        size = len(block.states)
        if self._sample is None:
            return np.zeros((size, size), dtype=np.int64)
        verified, labels, weights = self._sample
        true, given = block.state_of(verified), block.state_of(labels)
        both = (true >= 0) & (given >= 0)
        totals = np.bincount(true[both] * size + given[both], weights[both], size**2).reshape(size, size)
        squares = np.bincount(true[both], weights[both] ** 2, size)
        return (totals * (totals.sum(axis=1) / np.maximum(squares, 1))[:, None]).round().astype(np.int64)

    @cached_property
    def _sample(self) -> tuple[Labels, Labels, NDArray[np.float64]] | None:
        """The verified rows' true labels, given labels and weights."""
        if self.verified is None:
            return None
        weights = sampling_weights(self.sampling, self.verified).weights
        rows = np.flatnonzero(weights * (True if self.weights is None else self.weights > 0))
        return self.verified.take(rows), self.labels.take(rows), weights[rows]
