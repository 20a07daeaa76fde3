"""From the model's odds to probabilities that hold on real votes.

People share errors that no disagreement shows, so the model is too sure. Its logits are tempered. Verified
cells then correct what is left, such as a tag that the whole crowd draws too narrowly, by one Bayesian
logistic regression for all tags.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logit

from noisyml.estimation.annotators.model import Floats
from noisyml.labels import Labels

# On the development sets of benchmarks/annotators.py the best factor is 0.4 to 0.85; on generated votes, 1.
TEMPER = 0.8
# The standard deviations of the corrections, for all tags and for each. The inputs are a constant, the votes'
# lean (−1 to 1), the model's logit, and the features' centred logit.
COMMON_SPREADS = np.array([0.5, 0.5, 0.2, 0.2])
TAG_SPREADS = np.array([0.5, 0.3, 0.05, 0.05])
HEDGE = 0.5  # the majority's share in a training target, where there is a majority
HEDGE_CELLS = 50  # this many verified cells of a tag halve that share, since they test the model


def calibrate(
    logits: NDArray[np.float32],
    leans: NDArray[np.float32],
    priors: NDArray[np.float32],
    verified: Labels | None,
) -> NDArray[np.float32]:
    """P(true = 1) for each cell, as if it were not verified itself. The arrays are rows × tags."""
    calibrated = TEMPER * logits
    if verified is not None and verified.known.any():
        inputs = [np.broadcast_to(np.float32(1), logits.shape), leans, logits, priors]
        rows, tags = np.nonzero(verified.known)
        checked = np.column_stack([cells[rows, tags] for cells in inputs])
        slopes = _fit(checked, calibrated[rows, tags], verified.values[rows, tags], tags, logits.shape[1])
        for cells, slope in zip(inputs, slopes.T.astype(np.float32), strict=True):
            calibrated += slope * cells
    return expit(calibrated, out=calibrated)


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


def _fit(
    inputs: NDArray[np.float32],
    offsets: NDArray[np.float32],
    truth: NDArray[np.uint8],
    tags: NDArray[np.intp],
    n_tags: int,
) -> Floats:
    """The most probable slopes, tags × inputs. The other arguments have one entry per verified cell."""

    def slopes(standard: Floats) -> Floats:
        effects = standard.reshape(1 + n_tags, -1)
        return COMMON_SPREADS * effects[0] + TAG_SPREADS * effects[1:]

    def cost(standard: Floats) -> tuple[float, Floats]:
        logits = offsets + (inputs * slopes(standard)[tags]).sum(axis=1)
        by_tag = np.column_stack(
            [np.bincount(tags, part, n_tags) for part in inputs.T * (expit(logits) - truth)]
        )
        gradient = np.append(COMMON_SPREADS * by_tag.sum(axis=0), TAG_SPREADS * by_tag)
        return np.sum(np.logaddexp(0, logits) - truth * logits) + standard @ standard / 2, gradient + standard

    return slopes(minimize(cost, np.zeros((1 + n_tags) * inputs.shape[1]), jac=True, method="L-BFGS-B").x)
