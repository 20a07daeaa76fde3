"""The classifier that needs no settings."""

from dataclasses import dataclass

import numpy as np

from noisyml.correction.coding import Coding, Supervision
from noisyml.correction.forward import ForwardClassifier, ForwardCoding
from noisyml.correction.ncoc import OutputCoding
from noisyml.correction.ncplug import PlugInCoding
from noisyml.cpe import CPE
from noisyml.cpe.objectives import Forward
from noisyml.losses import Hamming, Loss

WIDEST_TARGETS = 8.0  # beyond this range, NCOC's targets are mostly noise
MOST_STATISTICS = 1000  # limits NCOC's time: each statistic is a binary problem
MOST_TARGETS = 10**8  # limits NCOC's memory: rows × statistics, 400 MB in float32


@dataclass(eq=False, repr=False)
class NoisyClassifier(ForwardClassifier):
    """Estimates the noise, picks the learner that suits it and ``loss``, and trains it.

    After ``fit``, ``learner_`` names the choice and
    ``reason_`` says why; ``summary()`` gives both, with the estimate.

    Parameters
    ----------
    loss : {"hamming", "f1"} or Loss, default="hamming"
        The loss on the true labels.

    Examples
    --------
    >>> import numpy as np
    >>> from noisyml import IFN, NoisyClassifier
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> noise = IFN(0.05, 0.3)
    >>> given = noise.corrupt(X > 0, random_state=0)
    >>> NoisyClassifier(noise=noise, random_state=0).fit(X, given).predict([[2, -2]]).tolist()
    [[1, 0]]
    """

    def summary(self) -> str:
        """What was chosen and why, and the noise that was corrected for."""
        noise = f"Noise: {self.noise_!r}" if self.estimate_ is None else self.estimate_.summary()
        return f"Learner: {self.learner_}. {self.reason_}\n\n{noise}"

    def _coding(self, supervision: Supervision, loss: Loss, cpe: CPE) -> Coding:
        choose = _for_single_tags if loss.is_per_tag else _for_whole_sets
        coding, self.reason_ = choose(supervision, loss, cpe.supports(Forward))
        return coding


def _for_single_tags(supervision: Supervision, loss: Loss, forward_works: bool) -> tuple[Coding, str]:
    noise = supervision.noise
    single_tags = noise.flips_tags_independently
    if single_tags and all(np.array_equal(block.matrix, np.eye(2)) for block in noise.blocks):
        return PlugInCoding(
            noise, loss
        ), "There is no noise to correct for, so the given labels are fitted as they are."
    if forward_works:
        reason = (
            f"For the {loss.title}, fitting the likelihood of the given labels makes the best use of "
            "the rows."
        )
        return ForwardCoding(noise, loss), reason
    coding = PlugInCoding(noise, loss) if single_tags else OutputCoding.fit(supervision, loss)
    return coding, "This CPE cannot fit the forward learner's likelihood."


def _for_whole_sets(supervision: Supervision, loss: Loss, forward_works: bool) -> tuple[Coding, str]:
    if not forward_works:
        return OutputCoding.fit(supervision, loss), "This CPE cannot fit the forward learner's likelihood."
    forward = ForwardCoding(supervision.noise, loss)
    n_rows, n_tags = supervision.labels.shape
    statistics = loss.n_statistics(n_tags)
    if statistics is not None and (statistics > MOST_STATISTICS or n_rows * statistics > MOST_TARGETS):
        return forward, f"NCOC would have to fit {statistics:,} statistics on {n_rows:,} rows."
    span = float(np.ptp(np.append(supervision.targets(loss)[0], [0, 1])))
    if not span <= WIDEST_TARGETS:
        return forward, f"NCOC's corrected targets would span {span:.3g}, and drown the signal in variance."
    reason = f"The noise is slight (corrected targets span {span:.3g}), and NCOC sees how tags go together."
    if span > 1:
        supervision.denoise(loss, Hamming())
        reason += " Its targets are denoised with the forward learner's posterior."
    return OutputCoding.fit(supervision, loss), reason
