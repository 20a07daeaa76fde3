"""Recalibrating each tag on out-of-fold probabilities, as far as the data show that it helps.

On wide features a classifier is too sure of its training rows, so its intercept and slope are off on new
ones; and tags that go together can inform each other. With few or very noisy rows, estimating all that
costs more than it gains. So the priors' scales are chosen by their evidence, and may be 0.
"""

from itertools import product

import numpy as np

from noisyml._base.threads import map_in_threads
from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression, weighted_gram
from noisyml.estimation.related import fit_sample, tag_chunks
from noisyml.estimation.tags.stacking import N_OWN_INPUTS, Stack

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
OWN_DEVIATIONS = np.array([1.0, 0.5, 1.0])  # the prior of the constant and of the two slopes, at a scale of 1
OWN_SCALES = (0.0, 0.25, 1.0, 2.0)
RELATED_DEVIATIONS = (0.0, 0.1, 0.3)
CLEAR_EVIDENCE = 3.0  # the log Bayes factor that each of the two parts must earn, to be used
_PINNED = 1e-4  # the deviation that stands for 0


def recalibrate(proba: Array, targets: Array, weights: Array, a: Array, b: Array) -> Stack | None:
    """Fit ``targets``, noisy at the rates a and b, from out-of-fold ``proba``; None if that does not help.

    The first three are rows × tags.
    """
    proba, targets, weights = map(fit_sample, (proba, targets, weights))
    stack = Stack.unfitted(proba, a, b, targets, weights)
    centred, n_inputs = stack.centred(proba), stack.coefficients.shape[1]

    def problem(tags: slice) -> tuple[Inputs, Outcomes]:
        rates = stack.false_positive[tags, None], stack.false_negative[tags, None]
        return stack.inputs(proba, centred, tags), Outcomes(targets.T[tags], weights.T[tags], *rates)

    def score_and_information(tags: slice) -> tuple[Array, Array]:
        inputs, outcomes = problem(tags)
        score, information = outcomes.score_and_information(*outcomes.chances(inputs.offset))
        return (score[:, None] @ inputs.own)[:, 0], weighted_gram(inputs.own, inputs.own, information)

    chunks = list(tag_chunks(*proba.shape))
    by_chunk = zip(*map_in_threads(score_and_information, chunks), strict=True)
    score, information = (np.concatenate(parts, dtype=np.float64) for parts in by_chunk)
    priors = [
        np.concatenate([own * OWN_DEVIATIONS, np.full(n_inputs - N_OWN_INPUTS, related)])
        for own, related in product(OWN_SCALES, RELATED_DEVIATIONS)
    ]
    best = max(priors, key=lambda deviations: _evidence(score, information, deviations))
    if not best.any():
        return None
    prior = Prior(np.maximum(best, _PINNED))
    fits = map_in_threads(lambda tags: fit_regression(*problem(tags), prior).own, chunks)
    stack.coefficients[:] = np.concatenate(fits)
    return stack


def _evidence(score: Array, information: Array, deviations: Array) -> float:
    """The log Bayes factor against coefficients of 0, less the margin, for a normal likelihood."""
    score = score * deviations
    precision = information * np.outer(deviations, deviations) + np.eye(len(deviations))
    fit = (score * np.linalg.solve(precision, score[:, :, None])[:, :, 0]).sum()
    n_parts = int(deviations[:N_OWN_INPUTS].any()) + int(deviations[N_OWN_INPUTS:].any())
    return float(fit - np.linalg.slogdet(precision)[1].sum()) / 2 - CLEAR_EVIDENCE * n_parts
