"""Which rows are held out together."""

import numbers
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator

from noisyml._base.messages import ROW_GROUPS, refusal
from noisyml._stats.links import linked_groups
from noisyml.cpe.copies import near_copy_groups
from noisyml.cpe.data.scaling import Scaler

FoldsLike: TypeAlias = int | BaseCrossValidator | Iterable[tuple[ArrayLike, ArrayLike]]

RARE_SHARE = 0.1  # a tag on more of the rows than this reaches every fold by chance


def assign_folds(
    scaler: Scaler,
    Y: NDArray[np.uint8],
    cv: FoldsLike,
    row_groups: ArrayLike | None,
    weights: NDArray[np.float64] | None,
    seed: int,
) -> NDArray[np.int64]:
    """The fold in which each row of the ``scaler``'s features is held out.

    With a number of folds, rows that are identical, are near-copies or share a ``row_groups`` value share a
    fold, and the result depends neither on the order of the rows nor on how processes share them. Groups
    could leave a rare tag in one fold, so they are dealt out in order of their rarest tag and their size.
    """
    n_rows = scaler.features.shape[0]
    if row_groups is not None and np.shape(row_groups) != (n_rows,):
        raise refusal(
            ROW_GROUPS, f" needs one value per row ({n_rows}), but has shape {np.shape(row_groups)}."
        )
    if isinstance(row_groups, np.ma.MaskedArray) and np.ma.is_masked(row_groups):
        raise refusal(ROW_GROUPS, f" is missing for row {np.ma.getmaskarray(row_groups).argmax()}.")
    if not isinstance(cv, numbers.Integral):
        return _from_splitter(cv, n_rows, Y, row_groups)
    if int(cv) < 2:
        raise ValueError(f"cv must be at least 2, not {cv}.")
    hashes = scaler.features.fingerprints
    if row_groups is not None and pd.factorize(np.asarray(row_groups))[1].size == n_rows > 1:
        row_groups = None  # every row is alone in its group
    near_copies = near_copy_groups(scaler)
    for groups in (near_copies, row_groups):
        if groups is not None:
            hashes = _join_groups(hashes, groups)
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    units, unit_of = np.unique(pd.util.hash_array(hashes ^ salt), return_inverse=True)
    sizes = np.bincount(unit_of, weights, len(units))
    counts = sizes > 0
    if counts.sum() < 2 and row_groups is not None:
        raise refusal(
            ROW_GROUPS, " puts all rows in one group (identical rows count as one); folds need two."
        )
    if counts.sum() < 4 * cv and n_rows > 20 * counts.sum() and row_groups is None:
        # A handful of values, each on many rows, are categories and not copies of one another.
        return np.random.default_rng(seed).permutation(n_rows) % int(cv)
    order = np.arange(len(units))
    if near_copies is not None or row_groups is not None:
        order = np.lexsort((-sizes, _rarest_tags(Y, weights, unit_of)))
    folds = np.empty(len(units), dtype=np.int64)
    folds[order] = np.maximum(np.cumsum(counts[order]) - 1, 0) % int(cv)
    return folds[unit_of]


def _rarest_tags(
    Y: NDArray[np.uint8], weights: NDArray[np.float64] | None, unit_of: NDArray[np.intp]
) -> NDArray[np.int64]:
    """For each unit of rows, the rank by frequency of its rarest tag; units without a rare tag come last."""
    rows, tags = np.nonzero(Y)
    if weights is not None:
        rows, tags = rows[weights[rows] > 0], tags[weights[rows] > 0]
    frequency = np.bincount(tags, None if weights is None else weights[rows], Y.shape[1])
    is_rare = frequency[tags] <= RARE_SHARE * (len(Y) if weights is None else weights.sum())
    rows, tags = rows[is_rare], tags[is_rare]
    rarest = np.full(unit_of.max() + 1, Y.shape[1])
    np.minimum.at(rarest, unit_of[rows], frequency.argsort(kind="stable").argsort()[tags])
    return rarest


def _join_groups(hashes: NDArray[np.uint64], row_groups: ArrayLike) -> NDArray[np.uint64]:
    """One hash for each set of rows that is linked by groups or by identical features."""
    groups = pd.factorize(np.asarray(row_groups))[0]
    if (groups < 0).any():
        raise refusal(ROW_GROUPS, f" is missing for row {np.flatnonzero(groups < 0)[0]}.")
    distinct, twins = np.unique(hashes, return_inverse=True)
    linked = linked_groups(len(distinct) + groups.max() + 1, twins, len(distinct) + groups)[twins]
    if linked.max() < min(groups.max(), 4):  # shared rows chain nearly all groups: keep the groups alone
        linked = groups
    smallest = np.full(linked.max() + 1, np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(smallest, linked, hashes)
    return smallest[linked] + (groups.astype(np.uint64) if linked is groups else np.uint64(0))


def _from_splitter(
    cv: FoldsLike, n_rows: int, Y: NDArray[np.uint8], row_groups: ArrayLike | None
) -> NDArray[np.int64]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise ValueError(f"cv must be a number of folds, a splitter or (train, test) pairs, not {cv!r}.")
    splits: Any = cv.split(np.empty((n_rows, 0)), Y, row_groups) if hasattr(cv, "split") else cv
    folds, times = np.zeros(n_rows, dtype=np.int64), np.zeros(n_rows, dtype=np.int64)
    for fold, (train, test) in enumerate(splits):
        train, test = np.arange(n_rows)[train], np.arange(n_rows)[test]
        if not np.array_equal(np.sort(np.concatenate([train, test])), np.arange(n_rows)):
            raise ValueError(f"cv's split {fold} must train on exactly the rows that it does not test on.")
        folds[test] = fold
        times[test] += 1
    if (times != 1).any():
        row = np.flatnonzero(times != 1)[0]
        raise ValueError(
            f"cv must hold out each row exactly once, but row {row} is held out {times[row]} times."
        )
    if row_groups is not None and pd.Series(folds).groupby(np.asarray(row_groups)).nunique().max() > 1:
        raise refusal(
            "cv splits rows that share a ", ROW_GROUPS, " value. Use GroupKFold, or a number of folds."
        )
    return np.unique(folds, return_inverse=True)[1]
