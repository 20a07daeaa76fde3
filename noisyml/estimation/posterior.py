"""The probability that a given label is wrong.

For a block with matrix C, let g be the probabilities of its given states. Those of the true states are
q = gC⁻¹, and after seeing the given state v, P(true state u) is proportional to q[u] C[u, v].
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from noisyml.estimation.estimate import NoiseEstimate, Rate
from noisyml.labels import Labels
from noisyml.losses.base import Array, row_chunks
from noisyml.noise import Block
from noisyml.noise.blocks import group_states
from noisyml.noise.groups import switch_matrix

# Unless a reason is given, these values are judgements.
MARGIN = 0.02  # below this, q bends towards zero instead of crossing it
LEAST_RATE = 1e-3  # the least chance of an error that a state is given, unless its interval ends lower
# rates are unsettled if their upper bounds exceed their lower ones by an order of magnitude
UNSETTLED_RATIO = 10
_BELOW_HALF = 0.499  # scales disagreement so that, alone, it never makes a label more likely wrong than right
_FITTING_SWEEPS = 20  # passes of iterative proportional fitting over the tags
_TINY = 1e-12  # keeps divisions away from zero


def state_probabilities(block: Block, marginals: Array) -> Array:
    """Rows × states, from the rows × tags probabilities of all tags.

    These settle the states of a group. For listed label sets, the law of greatest entropy with these
    marginals is found by iterative proportional fitting.
    """
    if block.is_group:
        return group_states([block], marginals)[0].astype(np.float64)
    states = np.full((len(marginals), len(block.states)), 1 / len(block.states))
    wanted = np.clip(marginals[:, list(block.columns)].astype(np.float64), _TINY, 1 - _TINY)
    is_product = len(block.states) == 2 ** len(block.columns)
    for _ in range(1 if is_product else _FITTING_SWEEPS):
        for target, holds in zip(wanted.T, block.states.T.astype(bool), strict=True):
            for part, share in ((holds, target), (~holds, 1 - target)):
                states[:, part] *= (share / np.maximum(states[:, part].sum(axis=1), _TINY**2))[:, None]
    return states / states.sum(axis=1, keepdims=True)


def _floored(block: Block, rates: Sequence[Rate], level: float) -> Block:
    """The block with no estimated rate at zero, which would rule an error out entirely."""
    matrix, size = block.matrix.copy(), len(block.columns)
    for rate in rates:
        floor = min(rate.interval(level)[1], LEAST_RATE / (len(block.states) - 1))
        if rate.cell is None:
            matrix = switch_matrix(size, max(rate.estimate, floor))
        elif (rise := floor - matrix[rate.cell]) > 0:
            matrix[rate.cell] += rise
            matrix[rate.cell[0], rate.cell[0]] -= rise
    return replace(block, matrix=matrix)


def _unsettled(estimate: NoiseEstimate, by_block: Sequence[Sequence[Rate]]) -> Array:
    """Whether the intervals leave a tag's noise open by an order of magnitude. Given 0s and 1s × tags."""
    unsettled = np.zeros((2, len(estimate.tags)), dtype=bool)
    for block, rates in zip(estimate.noise.blocks, by_block, strict=True):
        if len(block.columns) > 1:
            continue
        lower, upper = np.sum([rate.interval(estimate.level) for rate in rates], axis=0)
        for rate in rates:
            if rate.evidence not in ("verified", "fixed"):
                given = slice(None) if rate.cell is None else block.states[rate.cell[1], 0]
                unsettled[given, block.columns[0]] = UNSETTLED_RATIO * lower < upper
    return unsettled


def _keep_positive(q: Array, margin: float) -> Array:
    """``q`` itself above the margin; below, a smooth tail that stays positive and keeps the order."""
    return np.where(q < margin, margin**2 / (2 * margin - np.minimum(q, margin)), q)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The probability that each given label is wrong, computed a few rows at a time.

    Anchors cannot see errors that happen only on hard rows. So where the rates are ``unsettled``, a label
    gets no less than about half the chance that a second labeller would disagree, |given − proba|. That
    ranks it, but never makes it more likely wrong than right.

    Attributes
    ----------
    labels : Labels
        The given labels.
    proba : ndarray of shape (n_rows, n_tags)
        P(given = 1 | x), out of sample.
    blocks : sequence of Block
        The noise model's blocks.
    verified : Labels or None, default=None
        True labels, which decide their cells.
    unsettled : ndarray of bool of shape (2, n_tags) or None, default=None
        Whether the rate of errors is too uncertain to rely on, among a tag's given 0s and its given 1s.
    """

    labels: Labels
    proba: Array
    blocks: Sequence[Block]
    verified: Labels | None = None
    unsettled: Array | None = None

    @classmethod
    def of(
        cls, estimate: NoiseEstimate, labels: Labels, proba: Array, verified: Labels | None
    ) -> "Posterior":
        """The posterior under ``estimate``'s rates, each raised a little above 0 so no error is ruled out."""
        by_block: list[list[Rate]] = [[] for _ in estimate.noise.blocks]
        for rate in estimate.entries:
            by_block[rate.block].append(rate)
        pairs = zip(estimate.noise.blocks, by_block, strict=True)
        blocks = [_floored(block, rates, estimate.level) for block, rates in pairs]
        return cls(labels, proba, blocks, verified, _unsettled(estimate, by_block))

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """Yield a slice of rows, and P(the given value is wrong) for their cells; NaN for unknown cells."""
        flips = [block for block in self.blocks if block.is_single]
        others = [block for block in self.blocks if len(block.columns) > 1 or not block.is_group]
        columns = np.array([block.columns[0] for block in flips], dtype=np.intp)
        a, b = np.array([(block.matrix[0, 1], block.matrix[1, 0]) for block in flips]).reshape(-1, 2).T
        for rows in row_chunks(self.labels.shape[0], 8 * sum(len(block.states) for block in self.blocks)):
            labels, proba = self.labels.take(rows), self.proba[rows]
            verified = None if self.verified is None else self.verified.take(rows)
            wrong = np.empty(labels.shape)
            wrong[:, columns] = _flipped(labels.values[:, columns] == 1, proba[:, columns], a, b)
            for block in others:
                states, given = _true_states(block, labels, proba, verified), labels.values[:, block.columns]
                wrong[:, block.columns] = np.where(given, states @ (1 - block.states), states @ block.states)
            if self.unsettled is not None:
                disagreement = np.where(
                    labels.values, self.unsettled[1] * (1 - proba), self.unsettled[0] * proba
                )
                np.maximum(wrong, _BELOW_HALF * disagreement, out=wrong)
            if verified is not None:
                wrong = np.where(verified.known, verified.values != labels.values, wrong)
            wrong[~labels.known] = np.nan
            yield rows, np.minimum(wrong, 1, out=wrong)


def _flipped(given: Array, proba: Array, a: Array, b: Array) -> Array:
    """The posterior for all tags that flip on their own, at once."""
    q = (proba - a) / (1 - a - b)
    absent = _keep_positive(1 - q, MARGIN) * np.where(given, a, 1 - a)
    present = _keep_positive(q, MARGIN) * np.where(given, 1 - b, b)
    return np.where(given, absent, present) / (absent + present)


def _true_states(block: Block, labels: Labels, proba: Array, verified: Labels | None) -> Array:
    """Rows × states: the posterior of the block's true state."""
    prior = _keep_positive(
        state_probabilities(block, proba) @ block.inverse, MARGIN / (len(block.states) - 1)
    )
    if verified is not None:
        prior = _weigh(prior, block.compatible(verified))
    return _weigh(prior, block.compatible(labels) @ block.matrix.T)


def _weigh(prior: Array, likelihood: Array) -> Array:
    """Bayes' rule. An observation that the model calls impossible leaves the prior as it is."""
    joint = prior * likelihood
    joint = np.where(joint.any(axis=1, keepdims=True), joint, prior)
    return joint / joint.sum(axis=1, keepdims=True)
