"""Find the rows of a feature matrix that are copies or near-copies of one another.

1. Each row, scaled as the models scale it, becomes 256 bits: the sides of random hyperplanes on which it
   lies. The share of bits in which two rows differ estimates their angle over π.
2. Rows that are neighbours in one of several sort orders of those bits, at a small angle, are candidates.
3. With few features, or in a tight cluster, independent rows are that close too. So the distances from a
   candidate to a sample of rows are extrapolated, as P(distance ≤ r) ∝ r^dimension, to the chance of a row
   as close as its partner. Pairs are kept as long as chance explains few of them (Benjamini–Hochberg).
4. Copies stand apart in small groups. A pair with many more rows around it lies in a cluster, and is dropped.

The rows are read in chunks, so the result is the same in memory, from disk and over processes.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base.pytorch import torch
from noisyml._base.threads import map_in_threads, one_blas_thread
from noisyml._stats.links import linked_groups
from noisyml.cpe.data.design import scaled_rows
from noisyml.cpe.data.features import Features, FeaturesLike, Matrix
from noisyml.cpe.data.scaling import Scaler
from noisyml.cpe.devices import default_torch_modes, to_tensor

MAX_COPIES = 10  # more rows than this that are all alike are a cluster, which a model should learn from
_BITS = 256
_MAX_DISTANCE = 56  # differing bits: a cosine of 0.77, as of two texts with one word in six changed
_COMPARISONS = 2**16  # per sort order: in less data than this, a row meets up to 8 that follow it, not 1
_SURROUNDINGS = 1.4  # rows within this multiple of the distance to a copy count towards MAX_COPIES
_SAMPLE = 256  # rows against which a candidate's surroundings are measured
_NEAREST = 24  # how many of them give the local dimension
_CAUTION = 0.8  # times the estimated dimension: simulated rows without copies then give no pair
_MIN_ROWS = 30  # fewer distinct rows than this say nothing of what is close by chance
_FALSE_SHARE = 0.01  # the share of the pairs found that chance may explain
_DIRECTIONS = 2**15  # wider matrices reuse the hyperplanes' coordinates, to bound their memory
_BLOCK = 256  # candidates that are compared with the sample at a time, within the cache


@default_torch_modes()
def find_row_copies(X: FeaturesLike) -> NDArray[np.int64]:
    """Number the rows of a matrix so that equal and nearly equal rows get the same number.

    Rows are grouped only if independent draws would not come as close. So rows that coincide because the
    features are few or discrete stay apart, and so do clusters of more than ten rows.

    Parameters
    ----------
    X : array-like, sparse matrix, tensor or RowSource of shape (n_rows, n_features)
        Numeric and finite features.

    Returns
    -------
    ndarray of shape (n_rows,)
        Group numbers from 0, in order of first appearance. A row without a copy has a number of its own.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 30))
    >>> X[2] = X[0] + 0.01
    >>> find_row_copies(X)[:4]
    array([0, 1, 0, 2])
    """
    features = Features(X, "cpu")
    features.require_matrix("find_row_copies")
    first, distinct_of = _distinct_rows(features)
    sketches = _sketch(Scaler(features))[first]
    groups, n_equal = _near_groups(sketches), np.bincount(distinct_of)
    repeated = np.flatnonzero(n_equal > 1)
    by_chance = n_equal > MAX_COPIES
    if len(repeated) and not _is_continuous(_some_rows(features, first[:_SAMPLE])):
        # Discrete rows cannot be closer than one changed feature without being equal.
        n_values = np.maximum(_count_nonzero(features)[first[repeated]], 1)
        step = np.arccos(1 - 1 / n_values) / np.pi * _BITS
        by_chance[repeated] |= ~_beyond_chance(_chance(sketches, repeated, step), len(first))
    alone = (by_chance & (n_equal > 1))[distinct_of]
    return pd.factorize(np.where(alone, -1 - np.arange(len(alone)), groups[distinct_of]))[0].astype(np.int64)


def near_copy_groups(scaler: Scaler) -> NDArray[np.int64] | None:
    """A group number per row that near-copies and equal rows share, or None if there are no near-copies."""
    if len(scaler.features.shape) != 2:
        return None
    first, distinct_of = _distinct_rows(scaler.features)
    if len(first) < _MIN_ROWS:
        return None
    groups = _near_groups(_sketch(scaler)[first])
    return groups[distinct_of] if groups.max() + 1 < len(first) else None


def _distinct_rows(features: Features) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A row for each distinct one, in a random order that their values fix, and each row's place in it."""
    hashes = pd.util.hash_array(features.fingerprints)
    return np.unique(hashes, return_index=True, return_inverse=True)[1:]


def _sketch(scaler: Scaler) -> NDArray[np.uint64]:
    """Rows × 4 words: on which side of each hyperplane through the mean the scaled row lies."""
    features, scaling = scaler.features, scaler.fit()
    (n_rows, width), device = features.shape, features.device
    n_directions = min(width, _DIRECTIONS)
    planes = np.random.default_rng(0).standard_normal((n_directions, _BITS), dtype=np.float32)
    direction = np.arange(width) % n_directions
    with one_blas_thread():
        offset = np.bincount(direction, scaling.offset).astype(np.float32) @ planes
    device_planes, no_bias = to_tensor(planes, device), torch.zeros(_BITS, device=device)
    sketches = np.zeros((n_rows, _BITS // 64), dtype=np.int64)
    for rows, chunk in features.chunks():
        if width > n_directions:
            scaled = scaling.apply(chunk)
            values = scaled if sp.issparse(scaled) else sp.csr_matrix(scaled.cpu().numpy())
            folded = (values.data, direction[values.indices], values.indptr)
            sides = sp.csr_matrix(folded, (values.shape[0], n_directions)) @ planes
            sides = sides > (offset if sp.issparse(scaled) else 0)
        else:
            sides = (scaled_rows(chunk, scaling, device).times(device_planes, no_bias) > 0).cpu().numpy()
        sketches[rows] = np.packbits(sides, axis=1).view(np.int64)
    if features.distributed:
        sketches = features.sum_over_processes(to_tensor(sketches, device)).cpu().numpy()
    return sketches.view(np.uint64)


def _distance(one: NDArray[np.uint64], other: NDArray[np.uint64]) -> NDArray[np.uint16]:
    """The number of bits in which sketches differ."""
    first, *rest = (np.bitwise_count(one[..., word] ^ other[..., word]) for word in range(_BITS // 64))
    return sum(rest, first.astype(np.uint16))


def _neighbours(sketches: NDArray[np.uint64]) -> Iterator[tuple[NDArray, NDArray, NDArray[np.uint16]]]:
    """For each sort order, the rows that follow one another in it, and their distances."""
    parts = sketches.view(np.uint16)
    for at in range(parts.shape[1]):  # a radix sort on 32 of the bits
        order = np.argsort(parts[:, at - 5], kind="stable")
        order = order[np.argsort(parts[:, at].take(order), kind="stable")]
        ordered = sketches.take(order, axis=0)
        for step in range(1, 1 + np.clip(_COMPARISONS // len(order), 1, 8)):
            yield order[:-step], order[step:], _distance(ordered[:-step], ordered[step:])


def _near_groups(sketches: NDArray[np.uint64]) -> NDArray[np.int64]:
    """A group number for each of these distinct rows."""
    n_rows = len(sketches)
    nearest = np.full(n_rows, _BITS, dtype=np.uint16)
    for one, other, distance in _neighbours(sketches):
        for rows in (one, other):
            nearest[rows] = np.minimum(nearest[rows], distance)
    at_most = (np.sqrt(nearest, dtype=np.float32) + 1) ** 2 + 1  # the least of many noisy counts is too low
    rows = np.flatnonzero(nearest <= _MAX_DISTANCE)
    rows = rows[_beyond_chance(_chance(sketches, rows, at_most[rows]), n_rows)]
    if len(rows) == 0:
        return np.arange(n_rows)
    reach = np.zeros(n_rows, dtype=np.float32)
    reach[rows] = _SURROUNDINGS * at_most[rows]
    links = []
    for one, other, distance in _neighbours(sketches):
        near = distance < np.maximum(reach[one], reach[other])
        links.append((one[near], other[near], distance[near]))
    one, other, distance = (np.concatenate(parts) for parts in zip(*links, strict=True))
    surroundings = linked_groups(n_rows, one, other)
    stands_apart = np.bincount(surroundings)[surroundings[one]] <= MAX_COPIES
    keep = stands_apart & (distance <= _MAX_DISTANCE)
    return linked_groups(n_rows, one[keep], other[keep])


def _chance(
    sketches: NDArray[np.uint64], rows: NDArray[np.intp], distance: NDArray[np.floating]
) -> NDArray[np.float64]:
    """For each of ``rows``, the probability that a given independent row lies within ``distance``."""
    if len(sketches) < _MIN_ROWS:
        return np.ones(len(rows))
    sample, inner = sketches[:_SAMPLE], _NEAREST // 4

    def log_radii(some: NDArray[np.uint64]) -> NDArray[np.float64]:
        """The distances to two ranks of the sample, past two that may be the row itself and its copy."""
        distances = np.sort(_distance(some[:, None], sample[None]).astype(np.int32), axis=1)
        return np.log1p(distances[:, [1 + inner, 1 + _NEAREST]])

    blocks = np.array_split(sketches[rows], 1 + len(rows) // _BLOCK)
    near, far = np.concatenate(map_in_threads(log_radii, blocks)).T
    # One row's growth of the radius is a rough measure, so the typical row's has half of the say.
    growth = (far - near + np.diff(log_radii(sample)).mean()) / 2
    dimension = _CAUTION * np.log(_NEAREST / inner) / np.maximum(growth, np.exp(-far))
    return _NEAREST / len(sample) * np.exp(dimension * np.minimum(np.log1p(distance) - far, 0))


def _beyond_chance(chance: NDArray[np.float64], n_rows: int) -> NDArray[np.bool_]:
    """Which rows to accept, so that few of them have their partner among ``n_rows`` by chance."""
    ordered = np.sort(chance)
    passes = ordered * n_rows**2 <= _FALSE_SHARE * np.arange(1, len(chance) + 1)
    return chance <= ordered[passes].max(initial=-1)


def _some_rows(features: Features, rows: NDArray[np.intp]) -> Matrix:
    parts = [
        sp.csr_matrix(part[rows[(rows >= first) & (rows < first + part.shape[0])] - first])
        for first, part in _parts(features)
    ]
    return sp.vstack(parts, format="csc")


def _count_nonzero(features: Features) -> NDArray[np.int64]:
    counts = np.zeros(features.shape[0], dtype=np.int64)
    for first, part in _parts(features):
        counts[first : first + part.shape[0]] = np.asarray((part != 0).sum(axis=1)).ravel()
    return counts


def _parts(features: Features) -> Iterator[tuple[int, Matrix]]:
    return ((rows.start, c if sp.issparse(c) else c.numpy()) for rows, c in features.chunks())


def _is_continuous(rows: sp.csc_matrix) -> bool:
    """Whether two columns each tell most of these distinct rows apart, so that none coincide by chance."""
    filled = np.flatnonzero(np.diff(rows.indptr) > rows.shape[0] / 2)
    n_values = (np.diff(np.sort(rows[:, filled].toarray(), axis=0), axis=0) != 0).sum(axis=0) + 1
    return bool((n_values > 0.9 * rows.shape[0]).sum() >= 2)
