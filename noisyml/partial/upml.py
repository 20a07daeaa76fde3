"""uPML: CCMN's unbiased losses, for noise that only adds tags."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from torch import Tensor, nn

from noisyml.correction.coding import Supervision
from noisyml.correction.statistics import UnbiasedCoding
from noisyml.cpe.networks import NetworkModel
from noisyml.cpe.training import row_losses
from noisyml.losses import Hamming
from noisyml.partial.candidates import Candidates, verified_balance
from noisyml.partial.network import NetworkClassifier, TrainingLoss, with_threshold
from noisyml.partial.rates import one_sided_noise


class UnbiasedLoss(TrainingLoss):
    """CCMN's objective, with a weight for each row."""

    def __init__(self, candidates: Candidates, coding: UnbiasedCoding, weights: Tensor) -> None:
        self.weights = weights
        self.on_all, self.on_verified = (
            coding.objectives(Supervision(coding.noise, labels, candidates.checked, weights.device))
            for labels in (candidates.given, candidates.checked)
        )

    def loss(self, head: nn.Linear, hidden: Tensor, rows: Tensor) -> Tensor:
        return row_losses(head(hidden), self.on_all, rows) @ self.weights[rows] / len(rows)

    def verified_loss(self, logits: Tensor, rows: Tensor) -> Tensor:
        return row_losses(logits, self.on_verified, rows).mean()


@dataclass(eq=False, repr=False)
class UPML(NetworkClassifier):
    """CCMN with no missing tags: its losses on the targets t = (s − ρ) / (1 − ρ), where s marks a candidate.

    Verified cells train with their true value, and the verified rows together weigh as much as the others.
    They are required: both losses are unbounded below, and 30% of them stop the training.

    Args:
        loss: "hamming" (uPML-HL) or "ranking" (uPML-RL).
        false_positive: ρ, one number or one per tag. None counts it on the verified rows.

    The other arguments, and ``noise_``, are those of :class:`PASE`.
    """

    loss: str = "hamming"
    _: KW_ONLY
    false_positive: Any = None

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.loss not in ("hamming", "ranking"):
            raise ValueError(f"UPML's loss must be 'hamming' or 'ranking', not {self.loss!r}.")

    def _fit(self, candidates: Candidates) -> NetworkModel:
        training, held_out = candidates.hold_out()
        balance = verified_balance(
            *(int(cells.any(dim=1).sum()) for cells in (training.noisy, training.verified))
        )
        weights = training.weights(balance)
        self.noise_ = one_sided_noise(self.false_positive, candidates.given, candidates.checked)
        coding = UnbiasedCoding(self.noise_, Hamming(), ranking=self.loss == "ranking")
        model = self._train(
            candidates, weights, held_out, UnbiasedLoss(candidates, coding, weights.amax(dim=1))
        )
        return with_threshold(model, candidates, held_out) if coding.ranking else model
