"""NCOC, noise-corrected output coding: Algorithm 3 of Zhang and Agarwal, for any loss and noise.

A loss with the matrix AᵀB + 1tᵀ needs only r statistics, the expected column of A given x.

1. Give each row unbiased targets for them: the column of A(Cᵀ)⁻¹ for its given labels. Algorithm 4,
   NCOC-Ham-IFN, takes them from the rates instead, as (given − a) / (1 − a − b).
2. Find the shift and scale that bring the targets into [0, 1].
3. Fit one binary problem to each scaled target, by the logistic loss.
4. Undo the scaling of the fitted probabilities, which estimates the statistics.
5. Predict the label set of least expected loss (``Loss.decode``).
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from noisyml._base.docstrings import shares_example
from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.corrected import EXAMPLE, CorrectedClassifier
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import binary_objective, flip_targets, for_hamming, ridge_proxy, target_range
from noisyml.cpe import CPE
from noisyml.cpe.objectives import Objective
from noisyml.losses import Loss, LossLike, as_loss


def _targets(supervision: Supervision, loss: Loss, closed_form: bool) -> tuple[Array, Array | None]:
    """Step 1."""
    if not closed_form:
        return supervision.targets(loss)
    if not loss.is_per_tag:
        raise ValueError("coding='ifn' is for the Hamming loss only, or another loss per tag.")
    return flip_targets(supervision, "coding='ifn'")


@dataclass(frozen=True, eq=False)
class OutputCoding(Coding):
    """NCOC: one binary problem for each of the r corrected statistics, moved from [low, high] into [0, 1].

    ``closed_form`` takes the targets from the rates instead of the blocks' inverses (NCOC-Ham-IFN).
    """

    name = "ncoc"
    low: float
    high: float
    n_statistics: int
    closed_form: bool = False

    @classmethod
    def fit(cls, supervision: Supervision, loss: Loss, closed_form: bool = False) -> Self:
        """Step 2."""
        targets, _ = _targets(supervision, loss, closed_form)
        return cls(supervision.noise, loss, *target_range(targets), targets.shape[1], closed_form)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, self.n_statistics)]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 3."""
        targets, known = _targets(supervision, self.loss, self.closed_form)
        span = self.high - self.low
        objective = binary_objective(supervision, (targets - self.low) / span, known)
        if self.loss.splits_tags_by_size:
            return [replace(objective, proxy=ridge_proxy(supervision, self.low, span))]
        if self.loss.is_per_tag:
            off, on = (np.full(self.n_statistics, (true - self.low) / span) for true in (0, 1))
            return [for_hamming(objective, supervision, off, on)]
        return [objective]

    def _statistics(self, probabilities: list[Array]) -> Array:
        """Step 4."""
        return self.low + (self.high - self.low) * probabilities[0][:, 0]


@shares_example(EXAMPLE, '"f1", ')
@dataclass(eq=False, repr=False)
class NCOC(CorrectedClassifier):
    """Noise-corrected output coding, for any loss and noise model. With ``noise=None`` it is OC.

    Parameters
    ----------
    loss : {"hamming", "f1"} or Loss, default="hamming"
        The loss on the true labels.
    coding : {"general", "ifn"}, default="general"
        Whether the targets come from the blocks' inverses, or from the closed form for the Hamming
        loss under IFN (NCOC-Ham-IFN). They agree.
    """

    loss: LossLike = "hamming"
    coding: str = field(default="general", kw_only=True)

    def _loss(self) -> Loss:
        if self.coding not in ("general", "ifn"):
            raise ValueError(f"coding must be 'general' or 'ifn', not {self.coding!r}.")
        return as_loss(self.loss)

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return OutputCoding.fit(supervision, loss, closed_form=self.coding == "ifn")
