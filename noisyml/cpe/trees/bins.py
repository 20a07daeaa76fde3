"""Features cut into bins, and sums over the rows in each bin."""

import math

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
    columns : ndarray of shape (n_bins,)
        The column of ``X`` that each bin belongs to.
    upper_ends : ndarray of shape (n_bins,)
        A bin holds the values up to this one, which lies midway between two values of the column.
    """

    def __init__(self, X: Matrix) -> None:
        cells = sp.csc_array(X, dtype=np.float64, copy=True)
        cells.eliminate_zeros()
        used = np.flatnonzero(np.diff(cells.indptr) >= FEWEST_CELLS)
        cells, ends = cells[:, used], []
        for values in np.split(cells.data, cells.indptr[1:-1]) if len(used) else ():
            share = len(values) * max(ALL_BINS / cells.nnz, FULL_COLUMN_BINS / X.shape[0])
            n_bins = min(math.ceil(share), MOST_COLUMN_BINS)
            ends.append(_upper_ends(values, len(values) < X.shape[0], n_bins))
            values[:] = ends[-1].searchsorted(values)
        self._sizes = np.array([len(each) for each in ends], dtype=np.intp)
        self._firsts = self._sizes.cumsum() - self._sizes
        self._zeros = self._firsts + np.array([each.searchsorted(0) for each in ends], dtype=np.intp)
        self.columns, self.upper_ends = used.repeat(self._sizes), np.concatenate([[], *ends])
        cells.data += self._firsts.repeat(np.diff(cells.indptr))
        by_row = cells.tocsr()  # its values are the cells' bins
        self._bins, self._row_starts = by_row.data.astype(by_row.indptr.dtype), by_row.indptr
        self._cells_per_row, self._ones = np.diff(by_row.indptr), np.ones(by_row.nnz)

    def sums_up_to(self, values: NDArray[np.float64], groups: NDArray[np.intp]) -> NDArray[np.float64]:
        """Groups × bins × k: each group's sum of ``values`` (rows × k) up to a bin's upper end."""
        n_groups, n_bins = int(groups.max()) + 1, len(self.columns)
        places = self._bins + (groups * n_bins).astype(self._bins.dtype).repeat(self._cells_per_row)
        shape = (n_groups * n_bins, len(groups))
        sums = (sp.csc_array((self._ones, places, self._row_starts), shape) @ values).reshape(
            n_groups, n_bins, -1
        )
        totals = group_sums(values, groups, n_groups)[:, None]
        sums[:, self._zeros] += totals - np.add.reduceat(sums, self._firsts, axis=1)
        sums[:, self._firsts[1:]] -= totals  # each column's bins add up to the total, so this starts anew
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
