"""What the rates of tags say of each cell.

It is Bayes' rule under the estimated slips and mix-ups, from a sharpened model of the true labels, and then
held back as far as the rates are in doubt.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.regression import sigmoid
from noisyml.estimation.answers import Answers
from noisyml.estimation.figures import Figures
from noisyml.estimation.rates.mix_ups import add_swaps, net_of_swaps
from noisyml.estimation.rates.rate import OVER_ALL_ROWS, Rate, credence_of
from noisyml.estimation.sources.base import Facts, tag_frequencies
from noisyml.estimation.tags.bayes import (
    after_label,
    by_bayes_rule,
    chunks_of,
    single_tags,
    state_probabilities,
)
from noisyml.estimation.tags.sharpening import sharpened_logits
from noisyml.labels import Labels
from noisyml.noise import Block
from noisyml.noise.groups import switch_matrix

# Unless a reason is given, these values are judgements.
LEAST_RATE = 1e-3  # the least chance of an error that a state is given, unless its interval ends lower
# That floor accounts for at most this share of a given state. Otherwise it would explain away every label
# of a tag that one row in a thousand has.
FLOOR_SHARE = 0.02
# rates are unsettled if their upper bounds exceed their lower ones by an order of magnitude
UNSETTLED_RATIO = 10
_BELOW_HALF = 0.499  # scales disagreement so that, alone, it never makes a label more likely wrong than right
_LEAST_CHANCE = 1e-7  # of an error; in float32, 1 less anything much smaller is 1


def facts_of_tags(
    estimate: Figures,
    blocks: Sequence[Block],
    labels: Labels,
    proba: Array | None,
    verified: Labels | None,
    has_sample: bool,
) -> Facts:
    """What the ``estimate``'s rates, which fill the ``blocks``, make of these ``labels`` and ``proba``.

    The ``verified`` cells rule out the other tags of their groups, unless a sample is to test the belief.
    """
    if proba is None:  # without features, every row has the tags' frequencies
        proba = np.broadcast_to(tag_frequencies(labels).astype(np.float32), labels.shape)
    by_block: list[list[Rate]] = [[] for _ in blocks]
    for rate in estimate.entries:
        by_block[rate.block].append(rate)
    frequencies, level = tag_frequencies(estimate.labels or labels)[None], estimate.level
    blocks = [
        _floored(block, rates, level, state_probabilities(block, frequencies)[0])
        for block, rates in zip(blocks, by_block, strict=True)
    ]
    swaps = estimate.swaps
    slips = net_of_swaps(blocks, swaps, labels, LEAST_RATE)
    columns, a, b = single_tags(slips)
    groups = [block for block in blocks if not block.is_single]
    true = sharpened_logits(labels, proba, slips, swaps)
    credence, unsettled = _trust_in_rates(blocks, by_block, level)
    expected = np.array(proba) if has_sample else proba  # only a sample weighs it
    for rows in chunks_of(labels, blocks):
        given, prior = labels.take(rows), sigmoid(true[rows].astype(np.float64))
        known = None if has_sample or verified is None else verified.take(rows)
        part = by_bayes_rule(given, proba[rows], groups, known)
        part[:, columns] = after_label(
            prior[:, columns], given.values[:, columns], given.known[:, columns], a, b
        )
        wrong = add_swaps(
            np.abs(given.values - part) * np.where(given.values, *credence), given, prior, swaps
        )
        if has_sample:
            expected[rows, columns] = a + (1 - a - b) * prior[:, columns]
        else:
            floor = np.where(given.values, unsettled[0] * (1 - proba[rows]), unsettled[1] * proba[rows])
            wrong = np.maximum(wrong, _BELOW_HALF * floor)
        true[rows] = np.where(given.known, np.abs(given.values - np.maximum(wrong, _LEAST_CHANCE)), part)
    return Facts(
        labels, Answers.of(labels), proba, expected, true.clip(0, 1, out=true), estimate.exclusive_groups
    )


def _trust_in_rates(
    blocks: Sequence[Block], by_block: Sequence[Sequence[Rate]], level: float
) -> tuple[Array, Array]:
    """How far to trust each tag's rates, for its given 1s and then its given 0s. Both are 2 × tags.

    The first is ``credence_of`` the rate. The second is whether the intervals leave the noise open by an
    order of magnitude. Anchors cannot see close calls, so such a label gets no less than about half the
    chance that a second labeller would disagree. That ranks it, but never makes it more likely wrong than
    right.
    """
    shape = 2, sum(len(block.columns) for block in blocks)
    credence, unsettled = np.ones(shape), np.zeros(shape, dtype=bool)
    for block, rates in zip(blocks, by_block, strict=True):
        if len(block.columns) > 1:
            continue
        lower, upper = np.sum([rate.interval(level) for rate in rates], axis=0)
        for rate in rates:
            if rate.evidence not in OVER_ALL_ROWS:
                side = slice(None) if rate.cell is None else 1 - block.states[rate.cell[1], 0]
                unsettled[side, block.columns[0]] = UNSETTLED_RATIO * lower < upper
                credence[side, block.columns[0]] = credence_of(rate, rates)
    return credence, unsettled


def _floored(block: Block, rates: Sequence[Rate], level: float, shares: Array) -> Block:
    """The block with no estimated rate at zero, which would rule an error out entirely.

    ``shares`` holds the frequency of each given state.
    """
    matrix, size = block.matrix.copy(), len(block.columns)
    for rate in rates:
        share = shares[int(size > 1) :].min() if rate.cell is None else shares[rate.cell[1]]
        floor = min(rate.interval(level)[1], min(LEAST_RATE, FLOOR_SHARE * share) / (len(block.states) - 1))
        if rate.cell is None:
            matrix = switch_matrix(size, max(rate.estimate, floor))
        elif (rise := floor - matrix[rate.cell]) > 0:
            matrix[rate.cell] += rise
            matrix[rate.cell[0], rate.cell[0]] -= rise
    return replace(block, matrix=matrix)
