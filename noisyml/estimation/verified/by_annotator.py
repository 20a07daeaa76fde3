"""Each annotator's share of wrong answers, as a verified sample measures it.

It is a weighted count among their votes on the sampled rows. No model enters the interval, so it holds
whoever shares their errors.
"""

import numpy as np
from numpy.typing import NDArray

from noisyml._base.types import Array
from noisyml._stats.intervals import at_least, at_most

MODEL_ANSWERS = 5.0  # the model's estimate steadies a count as this many checked answers would; a judgement
_TINY = 1e-12


def measure_annotators(
    annotators: NDArray[np.intp], wrong: Array, weights: Array, modelled: Array, covered: Array, level: float
) -> Array:
    """The estimate, and the lower and the upper end: 3 × annotators.

    ``annotators`` gave the sampled votes. ``wrong`` and ``weights`` are those votes × their answers, where a
    weight is how many rows an answer stands for, or 0. ``modelled`` is each annotator's rate without the
    sample, and ``covered`` the share of their votes that are on the sample's population.
    """

    def summed(by_vote: Array) -> Array:
        return np.bincount(annotators, by_vote, len(modelled))

    errors, answers = (wrong * weights).sum(axis=1), weights.sum(axis=1)
    share = summed(errors) / (summed(answers) + _TINY)
    squares = summed(np.square(weights).sum(axis=1))
    # A vote's answers err together. Someone with few errors hardly shows that, so the crowd's is the least.
    found, if_independent = (
        summed(np.square(errors - share[annotators] * answers)),
        share * (1 - share) * squares,
    )
    dependence = np.maximum(
        found / (if_independent + _TINY), max(found.sum() / (if_independent.sum() + _TINY), 1)
    )
    n_answers = summed(answers) ** 2 / (squares + _TINY) / dependence
    counts = share * n_answers, n_answers, (1 - level) / 2
    lower, upper = covered * at_least(*counts), covered * at_most(*counts) + 1 - covered
    estimate = (counts[0] + MODEL_ANSWERS * modelled) / (n_answers + MODEL_ANSWERS)
    return np.array([np.clip(estimate, lower, upper), lower, upper])


def covered_shares(annotators: NDArray[np.intp], is_covered: NDArray[np.bool_], n_annotators: int) -> Array:
    """The share of each annotator's votes for which ``is_covered``."""
    n_votes = np.bincount(annotators, minlength=n_annotators)
    return np.bincount(annotators, is_covered, n_annotators) / np.maximum(n_votes, 1)


def not_below_found(ends: Array, n_found: Array, n_answers: Array) -> Array:
    """``ends``, 3 × annotators, raised to the share of each one's answers that were found to be wrong."""
    return np.maximum(ends, n_found / np.maximum(n_answers, 1))
