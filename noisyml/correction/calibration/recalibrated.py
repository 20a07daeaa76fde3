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

from noisyml._base.pytorch import Tensor
from noisyml._base.types import Array
from noisyml.correction.calibration.caution import cautious_rates
from noisyml.correction.calibration.recalibration import recalibrate
from noisyml.correction.coding import Coding
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import binary_objective, flip_rates, given_objective, given_targets
from noisyml.correction.training import Training
from noisyml.cpe.objectives import Objective
from noisyml.estimation.tags.bayes import undone_logits
from noisyml.estimation.tags.stacking import Stack
from noisyml.losses import Loss


@dataclass(frozen=True, eq=False)
class RecalibratedPlugInCoding(Coding):
    """``noise`` holds the estimated rates, of which ``false_positive`` and ``false_negative`` are undone.

    ``credence`` tempers each tag's probabilities, and changes no decision for the Hamming loss.
    """

    name = "ncplug"
    stack: Stack | None  # recalibrates the logits; None where that would not help
    false_positive: Array
    false_negative: Array
    credence: Array

    @classmethod
    def fit(cls, training: Training, loss: Loss) -> Self:
        """Steps 2 and 3, which need only out-of-fold probabilities."""
        assert training.estimate is not None
        a, b = flip_rates(training.noise, cls.name)
        stack = _recalibrate(training, training.given_logits, *given_targets(training), a, b)
        return cls(training.noise, loss, stack, *cautious_rates(training.estimate))

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 1."""
        return [given_objective(supervision)]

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
class PosteriorCoding(Coding):
    """The logits stand for the true tags."""

    name = "posterior"
    stack: Stack | None  # recalibrates the logits; None where that would not help

    @classmethod
    def fit(cls, training: Training, loss: Loss) -> Self:
        """Step 2, which needs only out-of-fold probabilities."""
        targets, weights = training.soft_labels()
        weights, zeros = np.ones_like(targets) if weights is None else weights, np.zeros(targets.shape[1])
        stack = _recalibrate(training, training.soft_logits, targets, weights, zeros, zeros)
        return cls(training.noise, loss, stack)

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 1."""
        assert isinstance(supervision, Training)
        return [binary_objective(supervision, *supervision.soft_labels())]

    def _statistics(self, probabilities: list[Array]) -> Array:
        true = probabilities[0][:, 0]
        return true if self.stack is None else expit(self.stack.logits(true))


def _recalibrate(
    training: Training, logits: Tensor, targets: Array, cells: Array, a: Array, b: Array
) -> Stack | None:
    """``cells`` are weights. The rows' own are scaled so that none counts for more evidence than it is."""
    if (weights := training.weights) is not None:
        cells = cells * (weights * weights.sum() / np.square(weights).sum())[:, None]
    return recalibrate(logits.sigmoid().cpu().numpy(), targets, cells, a, b)
