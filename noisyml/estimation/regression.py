"""Many small Bayesian logistic regressions at once, one for each tag, seen through flipping noise.

Arrays here have the tags first: inputs are tags × rows × inputs, and all else broadcasts to tags × rows.
It is fastest where the rows are adjacent in memory.
"""

from dataclasses import dataclass

import numpy as np

from noisyml.losses.base import Array

MOST_STEPS = 25  # of Fisher scoring; it usually stops after five to eight
SETTLED = 1e-2  # the gain in log posterior, for every tag, below which another step is not worth it
MOST_HALVINGS = 6  # of a step that overshoots
GRAM_ROWS = 2048  # BLAS multiplies this many rows of a few inputs in place; more are first copied
_TINY = 1e-7  # keeps probabilities away from 0 and 1


def sigmoid(logits: Array) -> Array:
    """As ``scipy.special.expit``, in a third of its time."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


@dataclass(frozen=True)
class Outcomes:
    """What was observed of each cell: ``targets`` from 0 to 1, which count for ``weights``.

    A target is the true value with its ``false_positive`` and ``false_negative`` rates applied.
    """

    targets: Array
    weights: Array
    false_positive: Array | float = 0.0
    false_negative: Array | float = 0.0

    def chances(self, logits: Array) -> tuple[Array, Array]:
        """P(target = 1), and its derivative in the logit of the true value."""
        true = sigmoid(logits)
        kept = (1 - self.false_positive - self.false_negative) * true
        return np.clip(self.false_positive + kept, _TINY, 1 - _TINY), kept * (1 - true)

    def log_likelihood(self, chance: Array) -> Array:
        """One sum for each tag."""
        cells = self.targets * np.log(chance) + (1 - self.targets) * np.log(1 - chance)
        return (cells * self.weights).sum(axis=1, dtype=np.float64)

    def score_and_information(self, chance: Array, slope: Array) -> tuple[Array, Array]:
        """Each cell's derivative of the log-likelihood in its logit, and that derivative's variance."""
        ratio = self.weights * slope / (chance * (1 - chance))
        return ratio * (self.targets - chance), ratio * slope


@dataclass(frozen=True)
class Fit:
    """The coefficients (tags × inputs), their covariances, and each row's logit as if it were left out."""

    coefficients: Array
    covariance: Array
    held_out: Array


def weighted_gram(inputs: Array, weights: Array) -> Array:
    """Tags × inputs × inputs: the weighted sums, over the rows, of the inputs' products."""
    parts = (slice(start, start + GRAM_ROWS) for start in range(0, max(inputs.shape[1], 1), GRAM_ROWS))
    return np.sum(
        [(inputs.mT[..., rows] * weights[:, None, rows]) @ inputs[:, rows] for rows in parts], axis=0
    )


def fit_per_tag(inputs: Array, offset: Array, outcomes: Outcomes, prior_deviation: Array) -> Fit:
    """The most probable θ in logit P(true = 1) = offset + inputs · θ, under a normal prior around 0."""
    precision = np.broadcast_to(1 / np.square(prior_deviation), (len(inputs), inputs.shape[2]))
    ridge = precision[:, :, None] * np.eye(inputs.shape[2])
    by_input = inputs.mT

    def log_posterior(theta: Array, chance: Array) -> Array:
        return outcomes.log_likelihood(chance) - (precision * theta**2).sum(axis=1) / 2

    theta, logits, chances = np.zeros(precision.shape), offset, outcomes.chances(offset)
    value = log_posterior(theta, chances[0])
    for steps_left in reversed(range(MOST_STEPS)):
        score, information = outcomes.score_and_information(*chances)
        covariance = np.linalg.inv(weighted_gram(inputs, information) + ridge)
        gradient = (by_input @ score[:, :, None])[:, :, 0] - precision * theta
        step = (covariance @ gradient[:, :, None])[:, :, 0]
        change, size = (step[:, None].astype(inputs.dtype) @ by_input)[:, 0], np.ones_like(logits[:, :1])
        if (step * gradient).sum(axis=1).max() / 2 < SETTLED:  # so short a step needs no check
            theta, logits, score = theta + step, logits + change, score - information * change
            break
        if not steps_left:
            break
        for halvings_left in reversed(range(MOST_HALVINGS)):
            chances = outcomes.chances(moved := logits + size * change)
            gain = log_posterior(theta + size * step, chances[0]) - value
            if (gain > -SETTLED).all() or not halvings_left:
                break
            size[gain <= -SETTLED] /= 2
        theta, logits, value = theta + size * step, moved, value + gain
    variance = np.einsum("tir,tir->tr", covariance.astype(inputs.dtype) @ by_input, by_input)
    return Fit(theta, covariance, left_out(logits, variance, score, information))


def left_out(logits: Array, variance: Array, score: Array, information: Array) -> Array:
    """Each cell's logit after one Newton step towards the fit without that cell."""
    return logits - variance * score / np.maximum(1 - variance * information, 0.1)
