"""The cost of wrong rates in macro or micro F1, which are ratios of counts and no mean over rows.

For calibrated probabilities the best rule gives a tag where its probability passes half the best F1: each
tag's own for macro F1, and that of all cells for micro F1. Wrong rates misjudge both sides of that.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from noisyml._base.types import Array
from noisyml.losses.counted import MACRO_F1, MICRO_F1, ratio
from noisyml.noise import Block

TITLES = {MACRO_F1: "macro F1 loss", MICRO_F1: "micro F1 loss"}
MOST_ROWS = 4096  # that a cost is simulated on
THRESHOLD_STEPS = 8  # of Dinkelbach's iteration, which usually settles in four


def true_marginals(blocks: Sequence[Block], given: Sequence[Array], matrices: Iterable[Array]) -> Array:
    """Rows × tags: P(true = 1), if each block's ``given`` states' probabilities came through its matrix."""
    true = np.empty((len(given[0]), sum(len(block.columns) for block in blocks)), dtype=np.float32, order="F")
    for block, states, matrix in zip(blocks, given, matrices, strict=True):
        true[:, list(block.columns)] = states @ np.linalg.solve(matrix, block.states.astype(np.float64))
    return true.clip(0, 1, out=true)


def f1_parts(predicted: Array, true: Array, loss: str) -> Array:
    """Each tag's part of the F1. ``true`` holds probabilities, or corrected labels."""
    hits, sizes = (predicted * true).sum(axis=0), predicted.sum(axis=0) + true.sum(axis=0)
    return ratio(2 * hits, sizes * len(hits) if loss == MACRO_F1 else np.full(len(hits), sizes.sum()))


def best_decisions(true: Array, loss: str) -> Array:
    """Rows × tags, for these probabilities."""
    predicted = true > true.mean(axis=0 if loss == MACRO_F1 else None)
    for _ in range(THRESHOLD_STEPS):
        parts = f1_parts(predicted, true, loss)
        predicted = true > (parts * len(parts) if loss == MACRO_F1 else parts.sum()) / 2
    return predicted


def counted_cost(used: Array, true: Array, loss: str) -> Array:
    """Each tag's part of the F1 that is lost by deciding with the probabilities ``used``, not ``true``."""
    predicted, best = (best_decisions(each, loss) for each in (used, true))
    lost = f1_parts(best, true, loss) - f1_parts(predicted, true, loss)
    if loss == MACRO_F1:
        return lost.clip(0)
    changed = np.count_nonzero(predicted != best, axis=0)  # one tag's decisions move every tag's part
    return max(lost.sum(), 0) * changed / max(changed.sum(), 1)
