"""The two learners that ``NoisyClassifier`` builds on an estimate. Both are calibrated on out-of-fold rows.

**The recalibrated plug-in**, where only anchors measured the noise:

1. Fit p = P(given = 1 | x), as NCPLUG does.
2. Recalibrate p through the estimated rates, on the out-of-fold probabilities of the estimate.
3. Undo as much of the noise as the evidence carries (``caution.py``).

**The posterior learner**, where verified rows, votes or mix-ups say more than two rates per tag can:

1. Fit each cell's P(true = 1 | all that is known of its row), as a soft target.
2. Recalibrate on out-of-fold probabilities of those targets.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit

from noisyml.correction.calibration.caution import cautious_rates
from noisyml.correction.calibration.recalibration import recalibrate
from noisyml.correction.coding import Coding, Supervision
from noisyml.correction.targets import binary_objective, flip_rates
from noisyml.cpe.objectives import Objective
from noisyml.estimation.class_conditional import undone_logits
from noisyml.estimation.stacking import Stack
from noisyml.losses import Loss
from noisyml.losses.base import Array


@dataclass(frozen=True, eq=False)
class _Recalibrated(Coding):
    """One logit for each tag. ``stack`` recalibrates them; it is None where that would not help."""

    stack: Stack | None

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, self.noise.n_tags)]


@dataclass(frozen=True, eq=False)
class RecalibratedPlugInCoding(_Recalibrated):
    """``noise`` holds the estimated rates, of which ``false_positive`` and ``false_negative`` are undone.

    ``credence`` tempers each tag's probabilities, and changes no decision for the Hamming loss.
    """

    name = "ncplug"
    false_positive: Array
    false_negative: Array
    credence: Array

    @classmethod
    def fit(cls, supervision: Supervision, loss: Loss) -> Self:
        """Steps 2 and 3, which need only out-of-fold probabilities."""
        assert supervision.estimate is not None
        targets, known = _given_targets(supervision)
        proba = supervision.held_out(_given_objective(supervision), is_given=True)
        stack = recalibrate(
            proba, targets, _weighted(known, supervision), *flip_rates(supervision.noise, cls.name)
        )
        return cls(supervision.noise, loss, stack, *cautious_rates(supervision.estimate))

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 1."""
        return [_given_objective(supervision)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        given, (a, b) = probabilities[0][:, 0], (self.false_positive, self.false_negative)
        if self.stack is None:
            undone = np.where(a + b > 0, expit(undone_logits(given, a, b)), given)
        else:
            least, most = self.stack.false_positive, 1 - self.stack.false_negative
            given = least + (most - least) * expit(self.stack.logits(given))
            undone = (given - a) / (1 - a - b)
        # If the noise is not real, ``given`` is right. It is shifted so that it passes 1/2 with ``undone``.
        shifted = given * (1 - a + b) / (given * (1 - a + b) + (1 - given) * (1 + a - b))
        return self.credence * undone + (1 - self.credence) * shifted


@dataclass(frozen=True, eq=False)
class PosteriorCoding(_Recalibrated):
    """The logits stand for the true tags."""

    name = "posterior"

    @classmethod
    def fit(cls, supervision: Supervision, loss: Loss) -> Self:
        """Step 2, which needs only out-of-fold probabilities."""
        targets, weights = supervision.soft_labels()
        proba, zeros = (
            supervision.held_out(binary_objective(supervision, targets, weights)),
            np.zeros(targets.shape[1]),
        )
        weights = _weighted(np.ones_like(targets) if weights is None else weights, supervision)
        return cls(supervision.noise, loss, recalibrate(proba, targets, weights, zeros, zeros))

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 1."""
        return [binary_objective(supervision, *supervision.soft_labels())]

    def _statistics(self, probabilities: list[Array]) -> Array:
        true = probabilities[0][:, 0]
        return true if self.stack is None else expit(self.stack.logits(true))


def _given_targets(supervision: Supervision) -> tuple[Array, Array]:
    """The given labels and which are known. A verified cell counts as the label it would have on average."""
    labels, verified = supervision.labels, supervision.verified
    if verified is None:
        return labels.values, labels.known
    a, b = flip_rates(supervision.noise, "NCPLUG")
    expected = np.where(verified.values, np.float32(1 - b), np.float32(a))
    return np.where(verified.known, expected, labels.values), labels.known | verified.known


def _given_objective(supervision: Supervision) -> Objective:
    targets, known = _given_targets(supervision)
    return binary_objective(supervision, targets, None if supervision.labels.complete else known)


def _weighted(cells: Array, supervision: Supervision) -> Array:
    """The cells' weights times their rows', scaled so that no row counts for more evidence than it is."""
    weights = supervision.weights
    return cells if weights is None else cells * (weights * weights.sum() / np.square(weights).sum())[:, None]
