"""CCMN: surrogate losses that are unbiased under IFN.

1. Replace each given label by t = (given − a) / (1 − a − b), whose mean over the noise is the true label.
2. Minimise the logistic loss, or the pairwise ranking loss, with t in the place of the label.
3. Predict the tags whose logit is positive.
"""

from dataclasses import dataclass

from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.corrected import CorrectedClassifier
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import binary_objective, flip_targets
from noisyml.cpe import CPE
from noisyml.cpe.objectives import Objective, Ranking, Unbiased
from noisyml.losses import Hamming, Loss


@dataclass(frozen=True, eq=False)
class UnbiasedCoding(Coding):
    """CCMN: the logistic or the pairwise ranking loss, on the unbiased targets t as they are."""

    name = "ccmn"
    ranking: bool = False

    @property
    def has_marginals(self) -> bool:
        return not self.ranking

    def objectives(self, supervision: Supervision) -> list[Objective]:
        by_tag = binary_objective(supervision, *flip_targets(supervision, "CCMN"))
        if self.ranking and self.noise.n_tags > 1:
            return [Ranking(by_tag.targets.mT, None if by_tag.mask is None else by_tag.mask.mT)]
        return [Unbiased(by_tag.targets, by_tag.mask)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        return probabilities[0][:, 0]


@dataclass(eq=False, repr=False)
class CCMN(CorrectedClassifier):
    """Unbiased surrogates under IFN, for ``loss`` "hamming" or "ranking".

    Both are unbounded below, so they rely on the CPE's ridge or early stopping.

    Parameters
    ----------
    loss : {"hamming", "ranking"}, default="hamming"
        The logistic loss of each tag, or the loss of each pair of tags.
    """

    loss: str = "hamming"

    def _has_probabilities(self) -> bool:
        return self.loss != "ranking"

    def _loss(self) -> Loss:
        is_ranking(self.loss)
        return Hamming()

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        return UnbiasedCoding(supervision.noise, loss, is_ranking(self.loss))


def is_ranking(loss: object, learner: str = "CCMN") -> bool:
    if not isinstance(loss, str) or loss not in ("hamming", "ranking"):
        raise ValueError(f"{learner}'s loss must be 'hamming' or 'ranking', not {loss!r}.")
    return loss == "ranking"
