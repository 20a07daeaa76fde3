"""The F1 loss, 1 − 2|y ∩ ŷ| / (|y| + |ŷ|), with 0/0 taken as 1.

Write P_k(z) for the sum of block k's weights times z^(tags in the state), and Q_j(z) for its terms in which
tag j is on. Then the weight of "tag j is on and m tags are on" is the coefficient of z^m in
Q_j times the other blocks' P_k, so no label set is ever listed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_sh_legendre

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import Array
from noisyml.labels import Labels
from noisyml.losses.base import LOSS_PARAMETERS, Blocks, Loss, Weights, row_chunks
from noisyml.noise.blocks import count_tags, inverse_weights, tag_marginals

SIZES_AT_ONCE = 8  # prediction sizes that the decoder scores with one matrix product


@dataclass(frozen=True)
class F1(Loss):
    """Example-based F1, as a loss.

    Its 1 + sK statistics are P(no tag | x), then P(y_j = 1, |y| = m | x) for each tag j and m = 1..K.
    K is ``max_size``. Left at None it is the largest possible set, until a learner picks one for its data:
    five standard deviations above the mean true count, or where missed tags cannot reach.

    Parameters
    ----------
    max_size : int, default=None
        K, the largest true set that the statistics cover.
    """

    title = "F1 loss"
    splits_tags_by_size = True
    closed_form = "f1"

    max_size: int | None = None

    def __post_init__(self) -> None:
        if self.max_size is not None and self.max_size < 1:
            raise ValueError(f"max_size must be at least 1, not {self.max_size}.")

    def for_data(self, blocks: Blocks, labels: Labels) -> Self:
        if self.max_size is not None:
            return self
        count, noise_variance = np.zeros(labels.shape[0]), 0.0
        for block, weight in zip(blocks, inverse_weights(blocks, labels), strict=True):
            size = weight @ block.sizes
            count += size
            noise_variance += float(np.mean(size**2 - weight @ block.sizes**2))
        reach = count.mean() + 5 * math.sqrt(max(count.var() - noise_variance, 1.0))
        if all(((block.sizes < block.sizes[:, None]) * block.matrix == 0).all() for block in blocks):
            reach = min(reach, labels.values.sum(axis=1).max())  # the noise never shrinks a set
        size = math.ceil(reach / max(labels.known.mean(), 1e-9))
        return replace(self, max_size=max(1, min(size, _largest_set(blocks))))

    def without_cuts(self) -> Loss:
        return F1()

    def n_statistics(self, n_tags: int) -> int:
        return 1 + n_tags * (self.max_size or n_tags)

    def factors(self, label_sets: Array) -> tuple[Array, Array, Array]:
        sets = np.asarray(label_sets, dtype=np.float64)
        count = sets.sum(axis=1)
        sizes = np.arange(1, (self.max_size or max(1, int(count.max()))) + 1)[:, None]
        A = (sets.T[:, None] * (count == sizes)).reshape(-1, len(sets))
        B = (-2 * sets.T[:, None] / (count + sizes)).reshape(-1, len(sets))
        return np.vstack([count == 0, A]), np.vstack([-1.0 * (count == 0), B]), np.ones(len(sets))

    def statistics(self, blocks: Blocks, weights: Weights) -> Array:
        size, n_rows = self.max_size or _largest_set(blocks), len(weights[0])
        statistics = np.empty((n_rows, 1 + count_tags(blocks) * size), dtype=weights[0].dtype)
        for rows in row_chunks(n_rows, statistics.shape[1]):
            empty, joint = _coefficients(blocks, [weight[rows] for weight in weights], size)
            statistics[rows, 0], statistics[rows, 1:] = empty, joint.reshape(-1, len(empty)).T
        return statistics

    @shares_parameters(LOSS_PARAMETERS)
    def marginals(self, blocks: Blocks, statistics: Array) -> Array:
        """Rows × tags: each tag's P(true = 1 | x), the sum of its statistics over the sizes of the set."""
        return statistics[:, 1:].reshape(len(statistics), count_tags(blocks), -1).sum(axis=2)

    def decode(self, blocks: Blocks, statistics: Array) -> NDArray[np.uint8]:
        joint = statistics[:, 1:].reshape(len(statistics), count_tags(blocks), -1)
        if not blocks[0].is_group:
            return replace(self, max_size=joint.shape[2])._decode_by_listing(blocks[0], statistics)
        true_sizes = np.arange(1, joint.shape[2] + 1)[:, None]
        best = [
            _best_sets(blocks, statistics[rows, 0], joint[rows], lambda sizes: 2 / (true_sizes + sizes))
            for rows in row_chunks(len(joint), statistics.shape[1])
        ]
        return np.vstack(best)

    def decode_independent(
        self, blocks: Blocks, probabilities: Weights, empty_odds: float = 1.0
    ) -> NDArray[np.uint8]:
        # As ``decode``, without the sK statistics: 1/(m + n) = ∫₀¹ z^(m + n − 1) dz, by Gauss–Legendre.
        # The rule is exact up to 40 groups; beyond, its nodes grow with the expected number of tags.
        if not blocks[0].is_group:
            return super().decode_independent(blocks, probabilities, empty_odds)
        marginals = tag_marginals(blocks, probabilities).astype(np.float32)
        off = np.stack([weight[:, 0] for weight in probabilities], axis=1).astype(np.float32)
        group_of = np.empty(marginals.shape[1], dtype=np.intp)
        for index, block in enumerate(blocks):
            group_of[list(block.columns)] = index
        n_nodes = min(len(blocks), max(40, round(4 * math.sqrt(marginals.sum(axis=1).max()))))
        nodes, node_weights = (part.astype(np.float32) for part in roots_sh_legendre(n_nodes))

        def kernel(sizes: Array) -> Array:
            return 2 * node_weights[:, None] * nodes[:, None] ** sizes

        predicted = np.empty(marginals.shape, dtype=np.uint8)
        for rows in row_chunks(len(off), marginals.shape[1] * n_nodes):
            each = off[rows, :, None] * (1 - nodes) + nodes
            others = np.divide(each.prod(axis=1, keepdims=True), each, out=each)[:, group_of]
            others *= marginals[rows, :, None]
            predicted[rows] = _best_sets(blocks, empty_odds * off[rows].prod(axis=1), others, kernel)
        return predicted

    def expected(self, blocks: Blocks, weights: Weights, predicted: Array) -> Array:
        count = predicted.sum(axis=1, dtype=np.int64)
        nodes, node_weights = roots_sh_legendre((_largest_set(blocks) + int(count.max())) // 2 + 1)
        gain = np.empty(len(count))
        for rows in row_chunks(len(count), len(nodes)):
            # At each node, over the blocks so far: Σ_y weight(y) z^|y|, and the same times |y ∩ ŷ|.
            total, hits, empty = 1.0, 0.0, 1.0
            for block, weight in zip(blocks, weights, strict=True):
                powers = nodes ** block.sizes[:, None]
                overlap = predicted[rows][:, list(block.columns)].astype(np.float64) @ block.states.T
                own = weight[rows] @ powers
                total, hits = total * own, hits * own + total * ((weight[rows] * overlap) @ powers)
                empty = empty * (weight[rows] @ (block.sizes == 0))
            integral = 2 * (hits * nodes ** (count[rows, None] - 1)) @ node_weights
            gain[rows] = np.where(count[rows] == 0, empty, integral)
        return 1 - gain


def _largest_set(blocks: Blocks) -> int:
    return max(1, sum(int(block.sizes.max()) for block in blocks))


def _times(left: Array, right: Array) -> Array:
    """The product of polynomials (powers × rows), cut at the degree of ``right``."""
    product = np.zeros_like(right)
    for power, coefficient in enumerate(left[: len(right)]):
        product[power:] += coefficient * right[: len(right) - power]
    return product


def _coefficients(blocks: Blocks, weights: Weights, size: int) -> tuple[Array, Array]:
    """The weight of the empty set (rows), and of tag j with m = 1..size tags on (tags × size × rows)."""
    by_size = [block.sizes == np.arange(block.sizes.max() + 1)[:, None] for block in blocks]
    own = [select @ weight.T for select, weight in zip(by_size, weights, strict=True)]
    one = np.eye(size + 1, 1) * np.ones(len(weights[0]))
    suffixes = [one]
    for polynomial in own[:0:-1]:
        suffixes.append(_times(polynomial, suffixes[-1]))
    joint = np.empty((count_tags(blocks), size, one.shape[1]))
    prefix = one
    for block, select, weight, polynomial in zip(blocks, by_size, weights, own, strict=True):
        others = _times(prefix, suffixes.pop())
        for column, holds in zip(block.columns, block.states.T, strict=True):
            joint[column] = _times((select * holds) @ weight.T, others)[1:]
        prefix = _times(polynomial, prefix)
    return prefix[0], joint


def _best_sets(blocks: Blocks, empty: Array, joint: Array, kernel: Callable[[Array], Array]) -> Array:
    """The sets of highest expected F1, where tag j earns ``joint[:, j] @ kernel(n)`` in a set of n tags.

    The kernel is positive and falls with n, so a row stops once all its tags together cannot beat its best.
    """
    best, best_size = empty.astype(np.float64), np.zeros(len(joint), dtype=np.int64)
    ceiling = np.maximum(joint, 0).sum(axis=1)
    groups = [list(block.columns) for block in blocks if len(block.columns) > 1]
    for first in range(1, len(blocks) + 1, SIZES_AT_ONCE):
        sizes = np.arange(first, min(first + SIZES_AT_ONCE, len(blocks) + 1))
        earns = kernel(sizes).astype(joint.dtype)
        rows = np.flatnonzero(ceiling @ earns[:, 0] > best)
        if len(rows) == 0:
            break
        scores = np.tensordot(joint if len(rows) == len(joint) else joint[rows], earns, axes=1)
        ranked = np.sort(-_keep_best_of_group(scores, groups).transpose(0, 2, 1), axis=2)[:, :, : sizes[-1]]
        totals = -np.cumsum(ranked, axis=2)[:, np.arange(len(sizes)), sizes - 1]
        better = totals.max(axis=1) > best[rows]
        best[rows[better]] = totals.max(axis=1)[better]
        best_size[rows[better]] = sizes[totals.argmax(axis=1)[better]]
    scores = joint @ kernel(best_size).T.astype(joint.dtype)[:, :, None]
    order = np.argsort(-_keep_best_of_group(scores, groups)[:, :, 0], axis=1, kind="stable")
    predicted = np.empty(order.shape, dtype=np.uint8)
    np.put_along_axis(predicted, order, np.arange(order.shape[1]) < best_size[:, None], axis=1)
    return predicted


def _keep_best_of_group(scores: Array, groups: list[list[int]]) -> Array:
    """In rows × tags × sizes, put all but the best tag of each group out of the running."""
    for columns in groups:
        group = scores[:, columns]
        wins = np.arange(len(columns))[:, None] == group.argmax(axis=1, keepdims=True)
        scores[:, columns] = np.where(wins, group, -np.inf)
    return scores
