"""The forward learner: maximum likelihood through the noise model. ``likelihood.py`` has its steps."""

from dataclasses import dataclass

from noisyml.correction.coding import Coding
from noisyml.correction.corrected import CorrectedClassifier
from noisyml.correction.likelihood import ForwardCoding
from noisyml.correction.supervision import Supervision
from noisyml.cpe import CPE
from noisyml.losses import Loss, LossLike, as_loss


@dataclass(eq=False, repr=False)
class ForwardClassifier(CorrectedClassifier):
    """Maximum likelihood through any noise model: its logits stand for the hidden true labels.

    Decoding takes the blocks to be independent given x.

    Parameters
    ----------
    loss : {"hamming", "f1"} or Loss, default="hamming"
        The loss on the true labels.
    """

    loss: LossLike = "hamming"

    def _loss(self) -> Loss:
        return as_loss(self.loss)

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return ForwardCoding(supervision.noise, loss)
