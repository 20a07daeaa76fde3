"""The most that a predicted set can lose in F1 to any other, if each tag's probability lies in a range.

docs/bounds.md has the proof, and defines the products Π, the ratios r and the brackets B.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import roots_sh_legendre

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Box, on_readings, readings
from noisyml.diagnostics.bounds.decisions import split_among
from noisyml.losses.base import row_chunks

EXACT_NODES = 40  # up to this many groups the rule has a node for each, and is exact
NODES_PER_ROOT = 3  # beyond, this many per root of the groups keep its relative error below 1e-6
FULL_SAMPLE_NODES = 16  # with more nodes, F1 is worked out on fewer rows
_TEMPORARIES = 8  # arrays of rows × nodes × tags that are alive at once
_TINY = 1e-30  # keeps a ratio of two vanishing probabilities finite


def n_nodes(n_groups: int) -> int:
    return min(n_groups, max(EXACT_NODES, math.ceil(NODES_PER_ROOT * math.sqrt(n_groups))))


def affordable_rows(n_rows: int, n_groups: int) -> int:
    """``n_rows``, or fewer where each takes many nodes, so that the work stays linear in the tags."""
    return math.ceil(n_rows * min(1, FULL_SAMPLE_NODES / n_nodes(n_groups)))


def f1_cell_bounds(boxes: Sequence[Box], given: Sequence[Array], predicted: Array) -> Array:
    """Rows × tags: each row's bound, divided among the tags in which its strongest rival differs."""
    columns = np.concatenate([box.block.columns for box in boxes])
    group_of = np.repeat(np.arange(len(boxes)), [len(box.block.columns) for box in boxes])
    pairs = list(zip(boxes, given, strict=True))
    tags, on = (
        np.sort(np.concatenate([states @ read(box) for box, states in pairs], axis=2), axis=0).clip(0, 1)
        for read in (readings, on_readings)
    )
    tags, on = np.minimum(tags, on[1][:, group_of]).astype(np.float32), on.astype(np.float32)
    chosen = predicted[:, columns].astype(bool)
    cells = np.empty(predicted.shape)
    for rows in row_chunks(len(chosen), _TEMPORARIES * n_nodes(len(boxes)) * len(columns)):
        gains = _rival_gains(tags[:, rows], on[:, rows], chosen[rows], group_of)
        differs = _rival(tags[:, rows], chosen[rows], group_of, gains.argmax(axis=1)) != chosen[rows]
        differs |= ~differs.any(axis=1, keepdims=True)
        cells[rows, columns] = split_among(differs, gains.max(axis=1).clip(0, 1))
    return cells


def _rival_gains(tags: Array, on: Array, chosen: Array, group_of: Array) -> Array:
    """Rows × sizes 0, 1, …: the most that a set of that size can gain over the ``chosen`` one.

    ``tags`` (2 × rows × tags) and ``on`` (2 × rows × groups) hold the low and then the high probabilities.
    The arrays below are rows × nodes × tags, groups or sizes.
    """
    n_groups, n_chosen = on.shape[2], chosen.sum(axis=1)
    nodes, node_weights = (part.astype(np.float32) for part in roots_sh_legendre(n_nodes(n_groups)))
    factors = 1 - on[:, :, None] * (1 - nodes[:, None])
    product_low, product_high = 2 * node_weights * factors.prod(axis=3)  # Π at the low end is the larger
    empty_low, empty_high = (1 - on).prod(axis=2)
    ratio_low, ratio_high = tags[:, :, None] / (
        factors if n_groups == len(group_of) else factors[..., group_of]
    )
    powers = nodes[:, None] ** np.arange(1, n_groups + 1, dtype=np.float32)
    own_power = nodes ** n_chosen[:, None].astype(np.float32)

    own = own_power * np.einsum("rnt,rt->rn", ratio_low, chosen.astype(np.float32))
    brackets = (
        powers * _top_sums(np.where(chosen[:, None], ratio_low, ratio_high), group_of) - own[:, :, None]
    )
    if most := int(n_chosen.max()):  # a smaller rival gains more from the tags that it keeps if they are high
        widths = _top_sums((ratio_high - ratio_low) * chosen[:, None], group_of)[:, :, :most]
        brackets[:, :, :most] += np.maximum(powers[:, :most] - own_power[:, :, None], 0) * widths
    at_high = np.einsum("rn,rns->rs", product_high, brackets)
    gains = at_high + np.einsum("rn,rns->rs", product_low - product_high, np.maximum(brackets, 0))

    is_empty = n_chosen == 0
    gains[is_empty] *= np.maximum(1 - empty_high[is_empty, None] / np.maximum(at_high[is_empty], _TINY), 0)
    return np.column_stack([np.where(is_empty, 0, empty_low - (product_low * own).sum(axis=1)), gains])


def _best_of_groups(scores: Array, group_of: Array) -> Array:
    """The largest score in each group, along the last axis."""
    starts = np.flatnonzero(np.diff(group_of, prepend=-1))
    return scores if len(starts) == len(group_of) else np.maximum.reduceat(scores, starts, axis=-1)


def _top_sums(scores: Array, group_of: Array) -> Array:
    """Along the last axis, the sum of the 1, 2, … largest scores, with at most one from each group."""
    return np.cumsum(np.sort(_best_of_groups(scores, group_of))[..., ::-1], axis=-1)


def _rival(tags: Array, chosen: Array, group_of: Array, sizes: Array) -> Array:
    """Rows × tags: the likeliest tags, so many in each row, with the chosen ones low and the others high."""
    scores = np.where(chosen, tags[0], tags[1])
    scores = np.where(scores < _best_of_groups(scores, group_of)[:, group_of], -1, scores)
    return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1) < sizes[:, None]
