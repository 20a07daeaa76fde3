"""The matrix norms in Zhang and Agarwal's theorems, computed without listing the label sets."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Mismatch
from noisyml.noise import Block
from noisyml.noise.groups import switch_matrix

DENSE_CELLS = 2**20  # the most matrix entries, over all corners together, that are worked out one by one
MAX_LISTED_GROUPS = 20


class Term(NamedTuple):
    """A formula's value or, if not ``exact``, an upper bound on it."""

    value: float
    exact: bool = True


@dataclass(frozen=True)
class LossNorms:
    """For a loss AᵀB + 1tᵀ: ‖A‖₁, ‖A‖₂, the largest ‖b‖₂ among B's columns, and the loss's range."""

    a_one: float
    a_two: float
    b_two: float
    range: float

    @classmethod
    def of_factors(cls, A: Array, B: Array, t: Array) -> "LossNorms":
        b_two, spread = np.linalg.norm(B, axis=0).max(), np.ptp(A.T @ B + t)
        return cls(*map(float, (np.linalg.norm(A, 1), np.linalg.norm(A, 2), b_two, spread)))

    @classmethod
    def of_hamming(cls, group_sizes: Sequence[int]) -> "LossNorms":
        n_tags = sum(group_sizes)
        a_two = _spectral_norm(group_sizes, lambda by_size: by_size.sum(axis=0))
        return cls(len(group_sizes), a_two, n_tags**-0.5, sum(min(size, 2) for size in group_sizes) / n_tags)

    @classmethod
    def of_f1(cls, group_sizes: Sequence[int]) -> "LossNorms":
        largest = len(group_sizes)
        sizes = np.arange(1, largest + 1)
        sums = np.cumsum(4 / np.arange(1, 2 * largest + 1) ** 2)
        b_squared = sizes * (sums[sizes + largest - 1] - sums[sizes - 1])  # n Σ_m (2 / (m + n))²
        a_two = _spectral_norm(group_sizes, lambda by_size: by_size)
        return cls(largest, a_two, math.sqrt(max(1.0, b_squared.max())), 1.0)


def _spectral_norm(group_sizes: Sequence[int], combine: Callable[[Array], Array]) -> float:
    """‖A‖₂ from AAᵀ, which counts the label sets that hold two tags: in all (Hamming) or by size (F1).

    Tags in groups of one size are exchangeable, so the leading eigenvector is constant on each such kind,
    and a matrix over the kinds has the same leading eigenvalue.
    """
    kinds = Counter(group_sizes)
    # For each kind, the share of the label sets in which 0, 1, … of its groups are on.
    active = [binom.pmf(np.arange(count + 1), count, size / (size + 1)) for size, count in kinds.items()]
    n_tags = [size * count for size, count in kinds.items()]
    by_size = np.empty((len(group_sizes) + 1, len(kinds), len(kinds)))
    for one, other in np.ndindex(len(kinds), len(kinds)):
        moments = (law * np.arange(len(law)) ** (one, other).count(kind) for kind, law in enumerate(active))
        by_size[:, one, other] = reduce(np.convolve, moments) / math.sqrt(n_tags[one] * n_tags[other])
    root_of_set_count = product(math.sqrt(size + 1) for size in group_sizes)
    return root_of_set_count * math.sqrt(np.linalg.eigvalsh(combine(by_size)).max())


def product(factors: Iterable[float]) -> float:
    """A product that may overflow to infinity, and in which zero outweighs infinity."""
    values = list(map(float, factors))
    return 0.0 if 0 in values else float(math.prod(values))


def most_differing_tags(block: Block) -> int:
    """The most tags in which two states of the block differ."""
    if block.is_group:
        return min(len(block.columns), 2)
    states = block.states.astype(np.float32)
    return int((states @ (1 - states.T) + (1 - states) @ states.T).max())


def is_small(mismatches: Sequence[Mismatch], n_label_sets: int) -> bool:
    """Whether a dense matrix can be formed for every combination of corners."""
    return math.prod(len(mismatch.corners) for mismatch in mismatches) * n_label_sets**2 <= DENSE_CELLS


def inverse_gap(mismatches: Sequence[Mismatch]) -> Term:
    """The largest ‖C⁻¹ − Ĉ⁻¹‖₂, for the Kronecker products over these blocks."""
    if not mismatches:
        return Term(0.0)
    if any(mismatch.singular for mismatch in mismatches):
        return Term(math.inf)
    if any(mismatch.radius is not None for mismatch in mismatches):
        return Term(_telescope(mismatches), exact=False)
    if len(mismatches) == 1 or is_small(mismatches, math.prod(len(m.block.states) for m in mismatches)):
        true = reduce(np.kron, (mismatch.inverses for mismatch in mismatches))  # for all choices of corners
        estimated = reduce(np.kron, (mismatch.block.inverse for mismatch in mismatches))
        gap = Term(_largest_norm(true - estimated))
    elif all(_is_switching(matrix) for m in mismatches for matrix in (m.block.matrix, *m.corners)):
        gap = _switching_gap(mismatches)
    else:
        gap = Term(_telescope(mismatches), exact=False)
    return Term(gap.value, gap.exact and all(mismatch.exact for mismatch in mismatches))


def _largest_norm(matrices: Array) -> float:
    return float(np.linalg.norm(matrices, 2, axis=(1, 2)).max())


def _telescope(mismatches: Sequence[Mismatch]) -> float:
    """Replace one block at a time: ‖P⊗Q − P̂⊗Q̂‖ ≤ ‖P − P̂‖‖Q̂‖ + ‖P‖‖Q − Q̂‖."""
    gap, true_norm, estimated_norm = 0.0, 1.0, 1.0
    for mismatch in mismatches:
        estimated = float(np.linalg.norm(mismatch.block.inverse, 2))
        if mismatch.radius is None:
            own = _largest_norm(mismatch.inverses - mismatch.block.inverse)
            true = _largest_norm(mismatch.inverses)
        else:  # the Neumann series of (Ĉ + Δ)⁻¹
            ratio = estimated * mismatch.radius
            true = estimated / (1 - ratio) if ratio < 1 else math.inf
            own = true - estimated
        gap = gap * estimated + product((true_norm, own))
        true_norm, estimated_norm = true_norm * true, estimated_norm * estimated
    return min(gap, true_norm + estimated_norm)


def _is_switching(matrix: Array) -> bool:
    return bool(np.abs(matrix - switch_matrix(len(matrix) - 1, 1 - matrix[1, 1])).max() < 1e-12)


def _switching_gap(mismatches: Sequence[Mismatch]) -> Term:
    """Switching matrices share their eigenvectors: the norm is max over subsets of |Π 1/λ − Π 1/λ̂|."""
    estimated = np.array([m.block.inverse[-1, -1] - m.block.inverse[-1, -2] for m in mismatches])
    ends = [m.inverses[:, -1, -1] - m.inverses[:, -1, -2] for m in mismatches]
    largest, smallest = (np.array([pick(end, key=abs) for end in ends]) for pick in (max, min))
    if len(mismatches) <= MAX_LISTED_GROUPS:
        reference = _subset_products(estimated)
        return Term(max(float(abs(_subset_products(true) - reference).max()) for true in (largest, smallest)))
    if (largest * estimated < 0).any():
        return Term(_telescope(mismatches), exact=False)
    high, low, middle = (np.log(np.maximum(abs(values), 1)) for values in (largest, smallest, estimated))
    return max(_largest_excess(high, middle), _largest_excess(middle, low))


def _subset_products(values: Array) -> Array:
    return reduce(np.kron, np.column_stack([np.ones(len(values)), values]))


def _largest_excess(x: Array, y: Array) -> Term:
    """The maximum over subsets of exp(Σx) − exp(Σy), for x, y ≥ 0, if one item may be taken in part.

    Items with x ≥ y always help. For a given Σy, the others give the largest Σx in the order of x/y.
    """
    helps = x >= y
    order = np.flatnonzero(~helps & (x > 0))
    order = order[np.argsort(-x[order] / y[order])]
    step_x, step_y = x[order], y[order]
    sum_x, sum_y = np.cumsum([x[helps].sum(), *step_x]), np.cumsum([y[helps].sum(), *step_y])
    part = np.clip((sum_x[:-1] - sum_y[:-1] + np.log(step_x / step_y)) / (step_y - step_x), 0, 1)
    peak_x, peak_y = np.r_[sum_x[0], sum_x[:-1] + part * step_x], np.r_[sum_y[0], sum_y[:-1] + part * step_y]
    ahead = peak_x > peak_y
    with np.errstate(over="ignore"):
        excess = -np.exp(peak_x[ahead]) * np.expm1(peak_y[ahead] - peak_x[ahead])
    if len(excess) == 0:
        return Term(0.0)
    return Term(float(excess.max()), exact=np.r_[0, part][ahead][excess.argmax()] in (0, 1))
