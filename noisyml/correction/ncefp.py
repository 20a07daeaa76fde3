"""NCEFP, the noise-corrected exact F-measure plug-in: Algorithm 2 of Zhang and Agarwal, for F1.

The best F1 prediction needs only these statistics: P(no tag | x), and P(tag j is on, among m tags | x).

1. Give each row unbiased targets for them: the column of A(Cᵀ)⁻¹ for its given labels.
2. Find the shift and scale that bring the targets into [0, 1], with each tag's summing to at most 1.
3. Fit the scaled targets: one binary problem for "no tag", and one multinomial problem for each tag.
4. Undo the scaling of the fitted probabilities, which estimates the statistics.
5. Predict the label set of highest expected F1 (``F1.decode``).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from noisyml._base.docstrings import shares_example
from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.corrected import EXAMPLE, CorrectedClassifier
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import binary_objective, ridge_proxy, target_range
from noisyml.cpe import CPE
from noisyml.cpe.objectives import Logistic, Objective
from noisyml.losses import F1, Loss

# The most of a tag's multinomial that the shift of its targets may take up. Near 1, "off" has almost no
# probability left, and the ridge then flattens the tag's own probability far more than the noisier split
# into sizes. Shares of 1/2 and 1/4 both mend that on the synthetic F1 task; 1/4 is better on Mediamill.
SHIFT_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class SizeCoding(Coding):
    """NCEFP: a binary problem for "no tag", and per tag a multinomial over "on, among m tags" and "off".

    The paper divides a tag's scaled targets by the number of tags, so that they sum to at most 1.
    ``divisor`` is the least number that does so on the training rows, raised toward the paper's as far as
    ``SHIFT_SHARE`` asks. Without noise it is 1, which is EFP.
    """

    name = "ncefp"
    low: float
    high: float
    divisor: float
    n_sizes: int

    @classmethod
    def fit(cls, supervision: Supervision, loss: Loss) -> Self:
        """Steps 1 and 2."""
        targets, _ = supervision.targets(loss)
        low, high = target_range(targets)
        joint = targets[:, 1:].reshape(len(targets), supervision.noise.n_tags, -1)
        shift = -low * joint.shape[2] / (high - low)
        largest_sum = float(joint.sum(axis=2).max()) / (high - low) + shift
        divisor = max(1.0, largest_sum, min(shift / SHIFT_SHARE, supervision.noise.n_tags))
        return cls(supervision.noise, loss, low, high, divisor, joint.shape[2])

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, 1), (self.n_sizes + 1, self.noise.n_tags)]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 3."""
        targets, known = supervision.targets(self.loss)
        scaled = (targets - self.low) / (self.high - self.low)
        sizes = scaled[:, 1:].reshape(len(scaled), -1, self.n_sizes).transpose(0, 2, 1) / self.divisor
        classes = supervision.tensor(np.concatenate([sizes, 1 - sizes.sum(axis=1, keepdims=True)], axis=1))
        empty = binary_objective(supervision, scaled[:, :1], None if known is None else known[:, :1])
        mask = None if empty.mask is None else empty.mask.expand(-1, -1, classes.shape[2])
        # A tag's probability is the sum of its sizes, each shifted by ``low``. Only a proxy with the same
        # shift has that sum's curvature, and so is shrunk as much by the same ridge.
        proxy = ridge_proxy(supervision, self.low * self.n_sizes, (self.high - self.low) * self.divisor)
        return [empty, Logistic(classes, mask, proxy)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        """Step 4."""
        empty, classes = probabilities
        sizes = classes[:, :-1].transpose(0, 2, 1).reshape(len(classes), -1)
        return self.low + (self.high - self.low) * np.hstack([empty[:, 0], self.divisor * sizes])


@shares_example(EXAMPLE)
class NCEFP(CorrectedClassifier):
    """Noise-corrected exact F-measure plug-in, for F1 under any noise. With ``noise=None`` it is EFP."""

    def _loss(self) -> Loss:
        return F1()

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return SizeCoding.fit(supervision, loss)
