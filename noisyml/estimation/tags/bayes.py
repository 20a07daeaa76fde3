"""The posterior of the true labels where errors fall on any row alike.

For a block with matrix C, let g be the probabilities of its given states. Those of the true states are
q = gC⁻¹, and after seeing the given state v, P(true state u) is proportional to q[u] C[u, v].
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import expit

from noisyml._base.types import Array
from noisyml.labels import Labels
from noisyml.losses.base import row_chunks
from noisyml.noise import Block
from noisyml.noise.blocks import group_states

# Unless a reason is given, these values are judgements.
MARGIN = 0.02  # below this, q bends towards zero instead of crossing it
_FITTING_SWEEPS = 20  # passes of iterative proportional fitting over the tags
_TINY = 1e-12  # keeps divisions away from zero


def chunks_of(labels: Labels, blocks: Sequence[Block]) -> Iterator[slice]:
    """As many rows at a time as Bayes' rule over these blocks has memory for."""
    return row_chunks(labels.shape[0], 8 * sum(len(block.states) for block in blocks))


def state_probabilities(block: Block, marginals: Array) -> Array:
    """Rows × states, from the rows × tags probabilities of all tags.

    These settle the states of a group. For listed label sets, the law of greatest entropy with these
    marginals is found by iterative proportional fitting.
    """
    if block.is_group:
        return group_states([block], marginals)[0].astype(np.float64)
    if block.states.shape[0] == block.states.shape[1] and (block.sizes == 1).all():  # one class per row
        classes = marginals[:, list(block.columns)].astype(np.float64) @ block.states.T + _TINY
        return classes / classes.sum(axis=1, keepdims=True)
    states = np.full((len(marginals), len(block.states)), 1 / len(block.states))
    wanted = np.clip(marginals[:, list(block.columns)].astype(np.float64), _TINY, 1 - _TINY)
    is_product = len(block.states) == 2 ** len(block.columns)
    for _ in range(1 if is_product else _FITTING_SWEEPS):
        for target, holds in zip(wanted.T, block.states.T.astype(bool), strict=True):
            for part, share in ((holds, target), (~holds, 1 - target)):
                states[:, part] *= (share / np.maximum(states[:, part].sum(axis=1), _TINY**2))[:, None]
    return states / states.sum(axis=1, keepdims=True)


def _keep_positive(q: Array, margin: float) -> Array:
    """``q`` itself above the margin; below, a smooth tail that stays positive and keeps the order."""
    return np.where(q < margin, margin**2 / (2 * margin - np.minimum(q, margin)), q)


def undone_logits(proba: Array, a: Array, b: Array) -> Array:
    """The logit of q = (proba − a) / (1 − a − b), bent so that it stays finite. Rows × tags."""
    q = (proba - a) / (1 - a - b)
    return np.log(_keep_positive(q, MARGIN) / _keep_positive(1 - q, MARGIN))


def single_tags(blocks: Sequence[Block]) -> tuple[Array, Array, Array]:
    """The columns of the tags that flip on their own, and their false-positive and false-negative rates."""
    flips = [block for block in blocks if block.is_single]
    a, b = np.array([(block.matrix[0, 1], block.matrix[1, 0]) for block in flips]).reshape(-1, 2).T
    return np.array([block.columns[0] for block in flips], dtype=np.intp), a, b


def after_label(prior: Array, given: Array, known: Array, a: Array, b: Array) -> Array:
    """P(true = 1) of tags that flip on their own, from its ``prior`` value and the given label."""
    absent = (1 - prior) * np.where(known, np.where(given, a, 1 - a), 1)
    present = prior * np.where(known, np.where(given, 1 - b, b), 1)
    return present / (absent + present)


def by_bayes_rule(labels: Labels, proba: Array, blocks: Sequence[Block], verified: Labels | None) -> Array:
    """Rows × tags: P(true = 1), given the features' ``proba`` of the given labels, and the block's labels."""
    true, (columns, a, b) = np.empty(labels.shape), single_tags(blocks)
    prior = expit(undone_logits(proba[:, columns], a, b))
    true[:, columns] = after_label(prior, labels.values[:, columns], labels.known[:, columns], a, b)
    for block in blocks:
        if not block.is_single:
            true[:, block.columns] = _true_states(block, labels, proba, verified) @ block.states
    return true.clip(0, 1) if verified is None else np.where(verified.known, verified.values, true.clip(0, 1))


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
