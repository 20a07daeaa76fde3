"""NCPLUG, the noise-corrected plug-in: Algorithm 1 of Zhang and Agarwal, for Hamming loss under IFN.

With a tag's false-positive rate a and false-negative rate b:

1. Fit p(x) = P(given = 1 | x) for each tag, by the logistic loss on the given labels.
2. Undo the noise: q(x) = (p(x) − a) / (1 − a − b) estimates P(true = 1 | x).
3. Predict the tag where q(x) is above 1/2 (``Hamming.decode``).

The paper leaves the ridge open. Ours is chosen by the corrected Hamming loss on held-out rows.
"""

from dataclasses import dataclass

from noisyml._base.docstrings import shares_example
from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.corrected import EXAMPLE, CorrectedClassifier
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import flip_rates, for_hamming, given_objective
from noisyml.cpe import CPE
from noisyml.cpe.objectives import Objective
from noisyml.losses import Hamming, Loss


@dataclass(frozen=True, eq=False)
class PlugInCoding(Coding):
    """NCPLUG: fit p = P(given = 1 | x), and undo the noise after: q = (p − a) / (1 − a − b)."""

    name = "ncplug"

    def objectives(self, supervision: Supervision) -> list[Objective]:
        """Step 1."""
        a, b = flip_rates(self.noise, "NCPLUG")
        return [for_hamming(given_objective(supervision), supervision, off=a, on=1 - b)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        """Step 2."""
        a, b = flip_rates(self.noise, "NCPLUG")
        return (probabilities[0][:, 0] - a) / (1 - a - b)


@shares_example(EXAMPLE)
class NCPLUG(CorrectedClassifier):
    """Noise-corrected plug-in, for the Hamming loss under IFN. With ``noise=None`` it is binary relevance."""

    def _loss(self) -> Loss:
        return Hamming()

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return PlugInCoding(supervision.noise, loss)
