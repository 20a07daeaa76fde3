"""The sharpest model of each true label that does not use the label itself.

Beside the features' probabilities, it looks at what the row's other given labels add to theirs. Blocks err
independently, so those labels tell of the true tag and not of its noise.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from noisyml._base.threads import map_in_threads
from noisyml._base.types import Array
from noisyml._stats.regression import Outcomes, Prior, fit_regression, sigmoid
from noisyml.estimation.rates.mix_ups import MixUp, families, swap_matrix
from noisyml.estimation.related import (
    MOST_CANDIDATES,
    fit_rows,
    fit_sample,
    gather,
    related_tags,
    spread,
    tag_chunks,
)
from noisyml.estimation.tags.bayes import single_tags
from noisyml.estimation.tags.stacking import N_OWN_INPUTS, Stack
from noisyml.labels import Labels
from noisyml.losses.base import row_chunks
from noisyml.noise import Block

# The coefficients' prior deviations. They are judgements, settled in simulations and on the benchmark sets.
OWN_DEVIATIONS = (1.0, 1.0, 2.0)  # the last lets a few wide rows give a curve several times as steep
RELATED_PROBA_DEVIATION, RELATED_LABEL_DEVIATION = 0.3, 1.0
SWAP_SWEEPS = 3  # tags that are mixed up depend on each other's fit, so they are fitted this often
MOST_NOISE = 0.98  # a + b stays below this, with the swaps


def sharpened_logits(labels: Labels, proba: Array, slips: Sequence[Block], mix_ups: Sequence[MixUp]) -> Array:
    """Rows × tags: the logit of P(true = 1 | features, other labels). Only single tags are fitted."""
    n_tags, (columns, *rates) = labels.shape[1], single_tags(slips)
    a, b = np.zeros((2, n_tags), dtype=np.float32)
    a[columns], b[columns] = rates
    swaps = swap_matrix(mix_ups, n_tags)
    b = np.minimum(b + swaps.sum(axis=1), MOST_NOISE - a)

    given, weights, sample = map(fit_sample, (labels.values, labels.known, proba))
    stack, residuals = Stack.unfitted(sample, a, b, given, weights), (given - sample) * weights
    # The best of many unrelated tags reaches about this z-score by chance.
    by_chance = np.sqrt(2 * np.log(min(n_tags, MOST_CANDIDATES)))
    related = related_tags(residuals, residuals, given.mean(axis=0), families(mix_ups, n_tags), by_chance)
    deviations = np.concatenate(
        [
            OWN_DEVIATIONS,
            np.full(stack.related.shape[1], RELATED_PROBA_DEVIATION),
            np.full(related.shape[1], RELATED_LABEL_DEVIATION),
        ]
    )
    centred, by_label = stack.centred(sample), np.zeros(related.shape)
    held_out, n_by_proba = stack.logits(sample), N_OWN_INPUTS + stack.related.shape[1]

    def fit_tags(tags: Array, swapped_in: Array | None) -> None:
        inputs = stack.inputs(sample, centred, tags, gather(residuals, related[tags]))
        false_positive = a[tags, None]
        if swapped_in is not None:
            false_positive = np.minimum(false_positive + swapped_in.T[tags], MOST_NOISE - b[tags, None])
        outcomes = Outcomes(given.T[tags], weights.T[tags], false_positive, b[tags, None])
        fit = fit_regression(inputs, outcomes, Prior(deviations))
        stack.coefficients[tags], by_label[tags] = np.split(fit.own, [n_by_proba], axis=1)
        held_out[:, tags] = fit.predict(inputs, left_out=True)[0].T

    mixed = np.intersect1d(columns, np.concatenate(swaps.nonzero()))
    for fitted in [columns] + [mixed] * (SWAP_SWEEPS - 1):
        # A tag is also given falsely wherever one that is taken for it is true.
        swapped_in = sigmoid(held_out) @ swaps if mix_ups else None
        chunks = (fitted[chunk] for chunk in tag_chunks(len(sample), len(fitted)))
        map_in_threads(partial(fit_tags, swapped_in=swapped_in), chunks)
    if len(held_out) == labels.shape[0]:
        return np.ascontiguousarray(held_out)
    logits = stack.logits(np.asarray(proba, dtype=np.float32))
    for part in row_chunks(len(logits), 8 * n_tags):
        logits[part] += spread((labels.values[part] - proba[part]) * labels.known[part], related, by_label)
    logits[fit_rows(len(logits))] = held_out
    return logits
