"""The probability that each true label is 1, and so that the given one is wrong.

Without verified rows it is Bayes' rule under the estimated slips and mix-ups, from a sharpened model of the
true labels, and then held back as far as the rates are in doubt. With verified rows, that is the starting
point of a model which learns where the errors are (``verified/model.py``).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from noisyml.estimation.class_conditional import after_label, by_bayes_rule, single_tags
from noisyml.estimation.class_conditional import state_probabilities as state_probabilities
from noisyml.estimation.mix_ups import MixUp, add_swaps, net_of_swaps
from noisyml.estimation.rate import OVER_ALL_ROWS, Rate, credence_of
from noisyml.estimation.regression import sigmoid
from noisyml.estimation.sharpening import sharpened_logits
from noisyml.estimation.verified.model import learn_errors
from noisyml.labels import Labels
from noisyml.labels.plan import sampling_weights
from noisyml.losses.base import Array, row_chunks
from noisyml.noise import Block
from noisyml.noise.groups import switch_matrix

if TYPE_CHECKING:
    from noisyml.estimation.estimate import NoiseEstimate

# Unless a reason is given, these values are judgements.
LEAST_RATE = 1e-3  # the least chance of an error that a state is given, unless its interval ends lower
# That floor accounts for at most this share of a given state. Otherwise it would explain away every label
# of a tag that one row in a thousand has.
FLOOR_SHARE = 0.02
# rates are unsettled if their upper bounds exceed their lower ones by an order of magnitude
UNSETTLED_RATIO = 10
_BELOW_HALF = 0.499  # scales disagreement so that, alone, it never makes a label more likely wrong than right
_LEAST_CHANCE = 1e-7  # of an error; in float32, 1 less anything much smaller is 1


@dataclass(frozen=True, eq=False)
class Posterior:
    """The probability that each given label is wrong, a few rows at a time.

    Attributes
    ----------
    labels : Labels
        The given labels.
    proba : ndarray of shape (n_rows, n_tags) or None
        P(given = 1 | x), out of sample. Without ``true``, Bayes' rule is applied to it as it is.
    blocks : sequence of Block
        The noise model's blocks.
    verified : Labels or None, default=None
        True labels, which decide their cells.
    true : ndarray of shape (n_rows, n_tags) or None, default=None
        P(true = 1), if it is known already.
    mix_ups : sequence of MixUp, default=()
        The pairs of tags whose errors are swaps.
    """

    labels: Labels
    proba: Array | None
    blocks: Sequence[Block]
    verified: Labels | None = None
    true: Array | None = None
    mix_ups: Sequence[MixUp] = ()

    @classmethod
    def of(
        cls, estimate: "NoiseEstimate", labels: Labels, proba: Array | None, verified: Labels | None
    ) -> "Posterior":
        """``estimate.posterior``; or a new one from its rates, for other labels or ``proba``."""
        own = estimate.labels
        if estimate.votes is not None or (own is not None and proba is estimate.proba and _same(labels, own)):
            true = estimate.posterior
        else:
            true = true_probabilities(estimate, labels, proba, verified)
        return cls(labels, proba, estimate.noise.blocks, verified, true, estimate.found_mix_ups)

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """Yield a slice of rows, and P(the given value is wrong) for their cells; NaN for unknown cells."""
        for rows in _chunks(self.labels, self.blocks):
            labels, verified = self.labels.take(rows), _take(self.verified, rows)
            if self.true is not None:
                true = _overruled(self.true[rows].astype(np.float64), verified)
            else:
                assert self.proba is not None
                true = by_bayes_rule(labels, self.proba[rows], self.blocks, verified)
            yield rows, np.where(labels.known, np.abs(labels.values - true), np.nan)


def true_probabilities(
    estimate: "NoiseEstimate", labels: Labels, proba: Array | None, verified: Labels | None
) -> Array:
    """Rows × tags: P(true = 1 | the row). The ``verified`` cells decide their own."""
    return _overruled(held_out_probabilities(estimate, labels, proba, verified), verified)


def held_out_probabilities(
    estimate: "NoiseEstimate", labels: Labels, proba: Array | None, verified: Labels | None
) -> Array:
    """The same, but a sampled cell gets the probability that it would have had without being verified."""
    if proba is None:  # without features, every row has the tags' frequencies
        proba = np.broadcast_to(_frequencies(labels).astype(np.float32), labels.shape)
    by_block: list[list[Rate]] = [[] for _ in estimate.noise.blocks]
    for rate in estimate.entries:
        by_block[rate.block].append(rate)
    frequencies = _frequencies(estimate.labels or labels)[None]
    blocks = [
        _floored(block, rates, estimate.level, state_probabilities(block, frequencies)[0])
        for block, rates in zip(estimate.noise.blocks, by_block, strict=True)
    ]
    slips, swaps = net_of_swaps(blocks, estimate.found_mix_ups, labels, LEAST_RATE), estimate.found_mix_ups
    columns, a, b = single_tags(slips)
    groups = [block for block in blocks if not block.is_single]
    sample = _sample(estimate)
    true = sharpened_logits(labels, proba, slips, swaps)
    credence, unsettled = _trust_in_rates(estimate, by_block)
    from_context = np.empty_like(true) if sample is not None else None
    for rows in _chunks(labels, blocks):
        given, prior = labels.take(rows), sigmoid(true[rows].astype(np.float64))
        part = by_bayes_rule(given, proba[rows], groups, None if sample else _take(verified, rows))
        part[:, columns] = after_label(
            prior[:, columns], given.values[:, columns], given.known[:, columns], a, b
        )
        if from_context is not None:
            from_context[rows] = proba[rows]
            from_context[rows, columns] = a + (1 - a - b) * prior[:, columns]
        wrong = add_swaps(
            np.abs(given.values - part) * np.where(given.values, *credence), given, prior, swaps
        )
        if sample is None:
            floor = np.where(given.values, unsettled[0] * (1 - proba[rows]), unsettled[1] * proba[rows])
            wrong = np.maximum(wrong, _BELOW_HALF * floor)
        true[rows] = np.where(given.known, np.abs(given.values - np.maximum(wrong, _LEAST_CHANCE)), part)
    if sample is not None and from_context is not None:
        learn_errors(true, labels, proba, from_context, sample, estimate.labels or labels)
        for block in groups:
            if block.is_group:  # at most one of its tags is true
                true[:, block.columns] /= np.maximum(true[:, block.columns].sum(axis=1, keepdims=True), 1)
    return true


def _sample(estimate: "NoiseEstimate") -> Labels | None:
    """The verified cells that were drawn as a sample. Cells that someone picked would teach a wrong rate."""
    verified = estimate.verified
    if verified is None or estimate.method not in ("auto", "verified"):
        return None
    sampled = sampling_weights(estimate.verified_sampling, verified).sampled
    known = verified.known & sampled[:, None]
    return replace(verified, values=verified.values & known, known=known) if known.any() else None


def _trust_in_rates(estimate: "NoiseEstimate", by_block: Sequence[Sequence[Rate]]) -> tuple[Array, Array]:
    """How far to trust each tag's rates, for its given 1s and then its given 0s. Both are 2 × tags.

    The first is ``credence_of`` the rate. The second is whether the intervals leave the noise open by an
    order of magnitude. Anchors cannot see close calls, so such a label gets no less than about half the
    chance that a second labeller would disagree. That ranks it, but never makes it more likely wrong than
    right.
    """
    credence, unsettled = np.ones((2, len(estimate.tags))), np.zeros((2, len(estimate.tags)), dtype=bool)
    for block, rates in zip(estimate.noise.blocks, by_block, strict=True):
        if len(block.columns) > 1:
            continue
        lower, upper = np.sum([rate.interval(estimate.level) for rate in rates], axis=0)
        for rate in rates:
            if rate.evidence not in OVER_ALL_ROWS:
                side = slice(None) if rate.cell is None else 1 - block.states[rate.cell[1], 0]
                unsettled[side, block.columns[0]] = UNSETTLED_RATIO * lower < upper
                credence[side, block.columns[0]] = credence_of(rate, rates)
    return credence, unsettled


def _frequencies(labels: Labels) -> Array:
    return (labels.values.sum(axis=0) + 0.5) / (labels.known.sum(axis=0) + 1)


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


def _chunks(labels: Labels, blocks: Sequence[Block]) -> Iterator[slice]:
    yield from row_chunks(labels.shape[0], 8 * sum(len(block.states) for block in blocks))


def _take(verified: Labels | None, rows: slice) -> Labels | None:
    return None if verified is None else verified.take(rows)


def _overruled(true: Array, verified: Labels | None) -> Array:
    """``true``, with the verified cells set to their values. In place."""
    if verified is not None:
        np.copyto(true, verified.values, where=verified.known)
    return true


def _same(labels: Labels, other: Labels) -> bool:
    return np.array_equal(labels.values, other.values) and np.array_equal(labels.known, other.known)
