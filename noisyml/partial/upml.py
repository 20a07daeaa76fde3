"""uPML: CCMN's unbiased losses, for noise that only adds tags."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike
from torch import Tensor, nn

from noisyml.correction.ccmn import UnbiasedCoding, is_ranking
from noisyml.correction.supervision import Supervision
from noisyml.cpe.neural.networks import NetworkModel
from noisyml.cpe.neural.training import row_losses
from noisyml.losses import Hamming
from noisyml.partial.base import threshold_unless_chance
from noisyml.partial.candidates import Candidates
from noisyml.partial.network import NetworkClassifier, TrainingLoss, with_example, with_threshold


class UnbiasedLoss(TrainingLoss):
    """CCMN's objective, with a weight for each row."""

    def __init__(self, candidates: Candidates, coding: UnbiasedCoding, weights: Tensor) -> None:
        self.weights = weights
        self.on_all, self.on_verified = (
            coding.objectives(Supervision(coding.noise, labels, candidates.verified_labels, weights.device))
            for labels in (candidates.given, candidates.verified_labels)
        )

    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        return row_losses(head(hidden), self.on_all, rows) @ self.weights[rows] / len(rows)

    def verified_loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        return row_losses(logits, self.on_verified, rows).mean()


@with_example
@dataclass(eq=False, repr=False)
class UPML(NetworkClassifier):
    """CCMN with no missing tags: its losses on the targets t = (s − ρ) / (1 − ρ), where s marks a candidate.

    Verified cells train with their true value, and the verified rows together weigh as much as the others.
    They are required: both losses are unbounded below, and 30% of them stop the training.

    Parameters
    ----------
    loss : {"hamming", "ranking"}, default="hamming"
        uPML-HL or uPML-RL. The second predicts the tags that outrank a virtual tag, unless the held-out
        verified rows show another threshold to be significantly better.
    false_positive : float, array-like of shape (n_tags,) or None, default=None
        ρ, the chance that a false tag is a candidate. None counts it on the verified rows.

    Attributes
    ----------
    noise_ : IFN
        The one-sided noise model with the rates ρ.
    """

    loss: str = "hamming"
    _: KW_ONLY
    false_positive: ArrayLike | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        is_ranking(self.loss, "UPML")

    def _fit(self, candidates: Candidates) -> NetworkModel:
        training, held_out = candidates.hold_out()
        weights = training.weights(training.balance)
        self.noise_ = candidates.noise(self.false_positive)
        coding = UnbiasedCoding(self.noise_, Hamming(), ranking=self.loss == "ranking")
        loss = UnbiasedLoss(candidates, coding, weights.amax(dim=1))
        model = self._train(candidates, weights, held_out, loss)
        if not coding.ranking:
            return model
        # The ranking loss learns its cut, the virtual tag's score of 0, from all rows. A few held-out cells
        # place a cut far less precisely, so they overrule it only with evidence.
        return with_threshold(model, candidates, held_out, threshold_unless_chance)
