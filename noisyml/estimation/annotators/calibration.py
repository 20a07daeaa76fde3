"""From the model's odds to probabilities that hold on real votes, and to targets for training.

People share errors that no disagreement shows, so the model is too sure. Its logits are tempered.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from noisyml.labels import Labels

# On the development sets of benchmarks/annotators.py the best factor is 0.4 to 0.85; on generated votes, 1.
TEMPER = 0.8
HEDGE = 0.5  # the majority's share in a training target, where there is a majority
HEDGE_CELLS = 50  # this many verified cells of a tag halve that share, since they test the model


def training_targets(
    posterior: NDArray[np.float32], leans: NDArray[np.float32], verified: Labels | None
) -> NDArray[np.float32]:
    """The posterior, hedged toward the majority. The arrays are rows × tags.

    The logits are stretched back first, as a classifier's penalty shrinks them enough. Against the majority,
    the model also moves each tag's threshold, and votes hardly show whether that is right. Half the move
    keeps three quarters of the gain where it is, and a quarter of the loss where it is not.
    """
    targets, hedge = expit(logit(posterior) / TEMPER), np.float32(HEDGE) * (leans != 0)
    if verified is not None:
        hedge *= ~verified.known * HEDGE_CELLS / (HEDGE_CELLS + verified.known.sum(axis=0))
    targets += hedge * ((leans > 0) - targets)
    return targets
