"""The paper's learners, CCMN, and the forward learner."""

from dataclasses import dataclass, field
from typing import Any

from noisyml.correction.coding import Coding, Supervision
from noisyml.correction.corrected import CorrectedClassifier
from noisyml.correction.forward import ForwardCoding
from noisyml.correction.statistics import OutputCoding, PlugInCoding, SizeCoding, UnbiasedCoding
from noisyml.cpe import CPE
from noisyml.losses import F1, Hamming, Loss, as_loss


class NCPLUG(CorrectedClassifier):
    """Noise-corrected plug-in, for the Hamming loss under IFN. With ``noise=None`` it is binary relevance."""

    def _loss(self) -> Loss:
        return Hamming()

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return PlugInCoding(supervision.noise, loss)


class NCEFP(CorrectedClassifier):
    """Noise-corrected exact F-measure plug-in, for F1 under any noise. With ``noise=None`` it is EFP."""

    def _loss(self) -> Loss:
        return F1()

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return SizeCoding.fit(supervision, loss)


@dataclass(eq=False, repr=False)
class NCOC(CorrectedClassifier):
    """Noise-corrected output coding, for any loss and noise model. With ``noise=None`` it is OC.

    ``loss`` is "hamming", "f1" or a loss object. ``coding`` is "general", which inverts the noise model's
    blocks, or "ifn", the closed form for the Hamming loss under IFN (NCOC-Ham-IFN); their targets agree.
    """

    loss: Any = "hamming"
    coding: str = field(default="general", kw_only=True)

    def _loss(self) -> Loss:
        if self.coding not in ("general", "ifn"):
            raise ValueError(f"coding must be 'general' or 'ifn', not {self.coding!r}.")
        return as_loss(self.loss)

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return OutputCoding.fit(supervision, loss, closed_form=self.coding == "ifn")


@dataclass(eq=False, repr=False)
class CCMN(CorrectedClassifier):
    """Unbiased surrogates under IFN, for ``loss`` "hamming" or "ranking".

    Both are unbounded below, so they rely on the CPE's ridge or early stopping.
    """

    loss: str = "hamming"

    def _loss(self) -> Loss:
        is_ranking(self.loss)
        return Hamming()

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return UnbiasedCoding(supervision.noise, loss, is_ranking(self.loss))


def is_ranking(loss: Any) -> bool:
    if not isinstance(loss, str) or loss not in ("hamming", "ranking"):
        raise ValueError(f"CCMN's loss must be 'hamming' or 'ranking', not {loss!r}.")
    return loss == "ranking"


@dataclass(eq=False, repr=False)
class ForwardClassifier(CorrectedClassifier):
    """Maximum likelihood through any noise model: its logits stand for the hidden true labels.

    ``loss`` is "hamming", "f1" or a loss object. Decoding takes the blocks to be independent given x.
    """

    loss: Any = "hamming"

    def _loss(self) -> Loss:
        return as_loss(self.loss)

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return ForwardCoding(supervision.noise, loss)
