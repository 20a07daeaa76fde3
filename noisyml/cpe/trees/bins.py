"""Features cut into bins, and sums over the rows in each bin."""

import copy
import math
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml.cpe.data.features import Matrix

# The search for splits costs the same for every bin, so the columns share these by their values other than 0.
ALL_BINS = 2**13
FULL_COLUMN_BINS = 16  # however many columns there are, one without zeros gets this many
MOST_COLUMN_BINS = 255
FEWEST_CELLS = 10  # a column with fewer values other than 0 can teach next to nothing


class Bins:
    """Each column of ``X`` is cut at its quantiles. Bins are numbered through all columns.

    Zeros are not stored, so sparse features stay sparse: the bin of 0 holds what the other bins leave.

    Attributes
    ----------
    used : ndarray of int
        The columns of ``X`` that have bins.
    firsts : ndarray of int
        The first bin of each of those.
    columns : ndarray of shape (n_bins,)
        The column of ``X`` that each bin belongs to.
    upper_ends : ndarray of shape (n_bins,)
        A bin holds the values up to this one, which lies midway between two values of the column.
    """

    def __init__(self, X: Matrix, most_bins: int = MOST_COLUMN_BINS) -> None:
        cells = sp.csc_array(X, dtype=np.float64, copy=True)
        cells.eliminate_zeros()
        used = np.flatnonzero(np.diff(cells.indptr) >= FEWEST_CELLS)
        cells, ends = cells[:, used], []
        for values in np.split(cells.data, cells.indptr[1:-1]) if len(used) else ():
            share = len(values) * max(ALL_BINS / cells.nnz, FULL_COLUMN_BINS / X.shape[0])
            n_bins = min(math.ceil(share), most_bins)
            ends.append(_upper_ends(values, len(values) < X.shape[0], n_bins))
            values[:] = ends[-1].searchsorted(values)
        self._hold(cells, used, ends)

    def _hold(self, cells: sp.csc_array, used: NDArray[np.intp], ends: list[NDArray[np.float64]]) -> None:
        """``cells`` has each value's bin within its column, for the ``used`` columns."""
        self._cells, self.used, self._ends = cells, used, ends
        sizes = np.array([len(each) for each in ends], dtype=np.intp)
        self.firsts = sizes.cumsum() - sizes
        self._zeros = self.firsts + np.array([each.searchsorted(0) for each in ends], dtype=np.intp)
        self.columns, self.upper_ends = used.repeat(sizes), np.concatenate([[], *ends])
        numbered = cells.data + self.firsts.repeat(np.diff(cells.indptr))
        by_row = sp.csc_array((numbered, cells.indices, cells.indptr), cells.shape).tocsr()
        self._bins, self._row_starts = by_row.data.astype(by_row.indptr.dtype), by_row.indptr
        self._cells_per_row, self._ones = np.diff(by_row.indptr), np.ones(by_row.nnz)

    def only(self, chosen: NDArray[np.bool_]) -> Self:
        """The bins of those ``used`` columns that are ``chosen``."""
        fewer, at = copy.copy(self), np.flatnonzero(chosen)
        fewer._hold(self._cells[:, at], self.used[at], [self._ends[each] for each in at])
        return fewer

    def sums(self, values: NDArray[np.float64], groups: NDArray[np.intp]) -> NDArray[np.float64]:
        """Groups × bins × k: each group's sum of ``values`` (rows × k) in each bin."""
        n_groups, n_bins = int(groups.max()) + 1, len(self.columns)
        places = self._bins
        if n_groups > 1:
            places = places + (groups * n_bins).astype(places.dtype).repeat(self._cells_per_row)
        shape = (n_groups * n_bins, len(groups))
        sums = (sp.csc_array((self._ones, places, self._row_starts), shape) @ values).reshape(
            n_groups, n_bins, -1
        )
        totals = group_sums(values, groups, n_groups)[:, None]
        sums[:, self._zeros] += totals - np.add.reduceat(sums, self.firsts, axis=1)
        return sums

    def sums_up_to(self, values: NDArray[np.float64], groups: NDArray[np.intp]) -> NDArray[np.float64]:
        """As ``sums``, over all of a column's bins up to this one."""
        sums = self.sums(values, groups)
        totals = sums[:, self.firsts[-1] :].sum(axis=1, keepdims=True)
        sums[:, self.firsts[1:]] -= totals  # each column's bins add up to the total, so this starts anew
        return sums.cumsum(axis=1, out=sums)


def group_sums(values: NDArray[np.float64], groups: NDArray[np.intp], n_groups: int) -> NDArray[np.float64]:
    """Groups × k: the sum of ``values`` (rows × k) over each group's rows."""
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])


def _upper_ends(values: NDArray[np.float64], has_zeros: bool, most_bins: int) -> NDArray[np.float64]:
    """Where a column's bins end, from its values other than 0. Zeros get a bin of their own."""
    distinct = lasts = np.unique(np.append(values, [0] * has_zeros))
    if len(distinct) > most_bins:
        lasts = np.quantile(values, np.arange(1, most_bins) / most_bins, method="lower")
        around_zero = [*distinct[distinct < 0][-1:], 0] * has_zeros
        lasts = np.unique([*lasts, *around_zero, distinct[-1]])
    nexts = distinct[distinct.searchsorted(lasts[:-1], side="right")]
    middles = lasts[:-1] / 2 + nexts / 2
    return np.append(np.where(middles < nexts, middles, lasts[:-1]), np.inf)
