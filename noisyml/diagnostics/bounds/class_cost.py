"""The cost of a wrong confusion matrix, for one class per row.

Classes are the label sets with exactly one tag. So their matrix is a CCN, their loss is a listed one, and the
theorems and the measured regret need nothing new. Only what is believed of the matrix differs: its rows are
shares, which move together.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Box, readings
from noisyml.estimation import ClassEstimate

LEAST_RATE = 0.01  # a class's interval says how many rows it is worth, taken at this error rate at least


def class_matrices(estimate: ClassEstimate, box: Box, n_checked: Sequence[int], n_draws: int) -> Array:
    """As ``Belief.matrices``: the matrix in use and the true one, once more random rows are checked.

    A class's true error rate is drawn within its interval, and is spread over the other classes as the counts
    allow. Checked rows are then drawn from that truth, and join what today's estimate is worth.
    """
    rng, level, used = np.random.default_rng(0), estimate.level, box.block.matrix
    lower, upper = np.transpose([rate.interval(level) for rate in estimate.entries])
    centre, others = 1 - used.diagonal(), 1 - np.eye(len(used))
    shares = rng.permuted(np.tile((np.arange(n_draws)[:, None] + 0.5) / n_draws, len(used)), axis=0)
    steps = ndtri(0.5 + level * (shares - 0.5)) / (reach := ndtri(0.5 + level / 2))
    rates = centre + steps * np.where(steps > 0, upper - centre, centre - lower)
    steady = np.clip(centre, LEAST_RATE, 0.5)
    worth = steady * (1 - steady) * (2 * reach / np.maximum(upper - lower, 1e-6)) ** 2  # in rows
    spread = rng.gamma((worth[:, None] * used + 1 / len(used)) * others, size=(n_draws, *used.shape))
    drawn = rates[..., None] * spread / np.maximum(spread.sum(axis=2, keepdims=True), 1e-300)

    def allowed(matrices: Array) -> Array:
        return box.invertible_matrices(matrices[:, *np.array(box.cells).T])

    true, pairs = allowed(drawn).clip(0), []
    true /= true.sum(axis=2, keepdims=True)
    for count in n_checked:
        sizes = np.round(count * estimate.class_sizes / estimate.class_sizes.sum()).astype(np.int64)
        pooled = (worth[:, None] * used + rng.multinomial(sizes, true)) / (worth + sizes)[:, None]
        pairs.append([allowed(pooled), true])
    return np.array(pairs)


def class_cell_bounds(box: Box, proba: Array, predicted: Array) -> Array:
    """Rows × classes: at each row's ``predicted`` class, the most by which another can truly be likelier."""
    least, most = (proba @ reading for reading in readings(box))
    best_other = np.where(predicted, -np.inf, most).max(axis=1, keepdims=True)
    return predicted * (best_other.clip(max=1) - least.clip(0)).clip(0)
