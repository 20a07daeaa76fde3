"""Many small Bayesian logistic regressions at once, one for each tag, seen through flipping noise.

Arrays here have the tags first: inputs are tags × rows × inputs, and all else broadcasts to tags × rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from noisyml.losses.base import Array

MOST_STEPS = 25  # of Fisher scoring; it usually stops after five to eight
SETTLED = 1e-2  # the gain in log posterior, for every tag, below which another step is not worth it
MOST_HALVINGS = 6  # of a step that overshoots
_TINY = 1e-7  # keeps probabilities away from 0 and 1


@dataclass(frozen=True)
class Outcomes:
    """What was observed of each cell: ``targets`` from 0 to 1, which count for ``weights``.

    A target is the true value with its ``false_positive`` and ``false_negative`` rates applied.
    """

    targets: Array
    weights: Array
    false_positive: Array | float = 0.0
    false_negative: Array | float = 0.0

    def _chances(self, logits: Array) -> tuple[Array, Array]:
        """P(target = 1), and its derivative in the logit of the true value."""
        true, kept = expit(logits), 1 - self.false_positive - self.false_negative
        return np.clip(self.false_positive + kept * true, _TINY, 1 - _TINY), kept * true * (1 - true)

    def log_likelihood(self, logits: Array) -> Array:
        """One sum for each tag."""
        chance, _ = self._chances(logits)
        cells = self.targets * np.log(chance) + (1 - self.targets) * np.log1p(-chance)
        return (cells * self.weights).sum(axis=1, dtype=np.float64)

    def score_and_information(self, logits: Array) -> tuple[Array, Array]:
        """Each cell's derivative of the log-likelihood in its logit, and that derivative's variance."""
        chance, slope = self._chances(logits)
        ratio = self.weights * slope / (chance * (1 - chance))
        return ratio * (self.targets - chance), ratio * slope


@dataclass(frozen=True)
class Fit:
    """The coefficients (tags × inputs), their covariances, and each row's logit as if it were left out."""

    coefficients: Array
    covariance: Array
    held_out: Array


def fit_per_tag(inputs: Array, offset: Array, outcomes: Outcomes, prior_deviation: Array) -> Fit:
    """The most probable θ in logit P(true = 1) = offset + inputs · θ, under a normal prior around 0."""
    precision = np.broadcast_to(1 / np.square(prior_deviation), (len(inputs), inputs.shape[2]))
    ridge = precision[:, :, None] * np.eye(inputs.shape[2])

    def log_posterior(theta: Array, logits: Array) -> Array:
        return outcomes.log_likelihood(logits) - (precision * theta**2).sum(axis=1) / 2

    theta, logits = np.zeros(precision.shape), offset
    value, gain = log_posterior(theta, logits), np.full(len(inputs), np.inf)
    for steps_left in reversed(range(MOST_STEPS)):
        score, information = outcomes.score_and_information(logits)
        covariance = np.linalg.inv((inputs * information[:, :, None]).mT @ inputs + ridge)
        if gain.max() < SETTLED or not steps_left:
            break
        step = (covariance @ ((score[:, None] @ inputs)[:, 0] - precision * theta)[:, :, None])[:, :, 0]
        change, size = (inputs @ step[:, :, None].astype(inputs.dtype))[:, :, 0], np.ones_like(logits[:, :1])
        for _ in range(MOST_HALVINGS):
            gain = log_posterior(theta + size * step, logits + size * change) - value
            if (gain > -SETTLED).all():
                break
            size[gain <= -SETTLED] /= 2
        theta, logits, value = theta + size * step, logits + size * change, value + gain
    variance = ((inputs @ covariance.astype(inputs.dtype)) * inputs).sum(axis=2)
    return Fit(theta, covariance, left_out(logits, variance, score, information))


def left_out(logits: Array, variance: Array, score: Array, information: Array) -> Array:
    """Each cell's logit after one Newton step towards the fit without that cell."""
    return logits - variance * score / np.maximum(1 - variance * information, 0.1)
