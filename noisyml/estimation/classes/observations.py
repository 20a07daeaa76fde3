"""Everything that a confusion matrix is estimated from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from noisyml.cpe import CPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.objectives import Logistic, Objective
from noisyml.cpe.softmax import class_objective
from noisyml.estimation.observations import COPIES_AGREE, FEWEST_DISTINCT_ROWS
from noisyml.labels.classes import UNKNOWN, ClassLabels, Codes
from noisyml.labels.plan import ReviewPlan, Sampling, inclusion_of, planned_weights

# With fewer rows, a held-out row has next to nothing of its class to be compared with, so it would look wrong
# whatever it is. This is the default number of folds.
FEWEST_CLASS_ROWS = 5
LEAST_PROBABILITY = 1e-30  # a supplied probability is raised to this, so that its logarithm is finite


@dataclass(frozen=True)
class ClassObservations:
    """The checked inputs of an estimate, and what several steps derive from them.

    Attributes
    ----------
    labels : ClassLabels
        The given classes, or votes.
    verified : ndarray of shape (n_rows,)
        The true class of each checked row, and ``UNKNOWN`` elsewhere.
    inclusion : ndarray of shape (n_rows,) or None
        Each checked row's probability of being checked. None if the rows were selected, and set no rate.
    data : TrainingSet or None
        The features and their folds; None if there are no features to fit on.
    cpe : CPE
        The class-probability estimator that is fitted on ``data``.
    supplied : ndarray of shape (n_rows, n_classes) or None
        The user's own P(given class | x), used in place of ``cpe``.
    weights : ndarray of shape (n_rows,) or None
        The sample weights. Rows of weight 0 are not counted.
    """

    labels: ClassLabels
    verified: Codes
    inclusion: NDArray[np.float64] | None
    data: TrainingSet | None
    cpe: CPE
    supplied: NDArray[np.float32] | None
    weights: NDArray[np.float64] | None

    @property
    def has_features(self) -> bool:
        return self.data is not None or self.supplied is not None

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        """Whether each row has a class and a weight."""
        return (self.labels.given != UNKNOWN) & (True if self.weights is None else self.weights > 0)

    @cached_property
    def sampled(self) -> Codes:
        """``verified``, for the rows that set rates: they have a given class and were drawn by chance."""
        return np.where(
            self.labelled & (self.inclusion is not None and np.isfinite(self.inclusion)),
            self.verified,
            UNKNOWN,
        )

    @cached_property
    def has_distinct_rows(self) -> bool:
        """False if the features are a few categories, so that equal rows are no copies."""
        return self.data is None or len(np.unique(self.data.features.fingerprints)) >= FEWEST_DISTINCT_ROWS

    @cached_property
    def independent(self) -> NDArray[np.bool_]:
        """The labelled rows, less copies that repeat their original's class and so its errors."""
        if self.data is None or not self.has_distinct_rows:
            return self.labelled
        rows = pd.DataFrame({"features": self.data.features.fingerprints, "given": self.labels.given})
        rows = rows[self.labelled]
        repeats, independent = rows.duplicated(), self.labelled.copy()
        if repeats.sum() > COPIES_AGREE * rows.duplicated("features").sum():
            independent[rows.index[repeats]] = False
        return independent

    @cached_property
    def class_sizes(self) -> NDArray[np.float64]:
        """How many independent rows each class is given to. A row with several votes is shared out."""
        return self.independent @ self.labels.shares

    @cached_property
    def too_rare(self) -> NDArray[np.bool_]:
        """Whether each row's class is too rare for the features to judge it, and no other vote does."""
        is_rare = self.class_sizes[self.labels.given] < FEWEST_CLASS_ROWS
        return is_rare & (self.labels.n_votes == 1) & self.has_features

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        """Whether each row counts as evidence of the noise."""
        return (self.independent & ~self.too_rare) | (self.sampled != UNKNOWN)

    @cached_property
    def logits(self) -> NDArray[np.float32]:
        """Rows × classes: log P(given class | x), out of fold. Without features, the log frequencies."""
        if self.supplied is not None:
            # A 0 is a probability below the source's resolution, as from a forest or from rounding.
            least = self.supplied.min(where=self.supplied > 0, initial=1) / self.supplied.shape[1]
            return np.log(np.maximum(self.supplied, max(least, LEAST_PROBABILITY)))
        if self.data is None:
            frequencies = (self.class_sizes + 1) / (self.class_sizes + 1).sum()
            return np.tile(np.log(frequencies, dtype=np.float32), (self.labels.n_rows, 1))
        return self.cross_fit(Logistic, self.labels.shares.astype(np.float32).toarray())

    def cross_fit(self, kind: type[Objective], targets: NDArray[np.floating]) -> NDArray[np.float32]:
        """Out-of-fold log probabilities, from a fit of the objective ``kind`` to ``targets``."""
        assert self.data is not None
        objective = class_objective(kind, self.data.tensor(targets, torch.float32))
        return self.cpe.cross_fit(self.data, objective)[..., 0].log_softmax(dim=1).cpu().numpy()


def inclusion_probabilities(sampling: Sampling | ArrayLike, verified: Codes) -> NDArray[np.float64] | None:
    """Each row's probability of being checked, from a ``verified_sampling``; None for selected rows."""
    checked = verified != UNKNOWN
    if isinstance(sampling, ReviewPlan):
        return inclusion_of(planned_weights(sampling, checked).weights)
    if isinstance(sampling, str):
        if sampling not in ("random", "selected"):
            raise ValueError(f"verified_sampling must be one of 'random', 'selected', not {sampling!r}.")
        return np.full(len(verified), checked.mean()) if sampling == "random" else None
    inclusion = np.asarray(sampling, dtype=np.float64)
    if inclusion.shape != verified.shape or not ((inclusion[checked] > 0) & (inclusion[checked] <= 1)).all():
        raise ValueError(
            f"verified_sampling needs one probability per row ({len(verified):,}), above 0 and at most 1 for "
            "each verified row."
        )
    return inclusion
