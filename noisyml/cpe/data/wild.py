"""Find wild values, such as 999999999 among prices, which would wipe a standardised feature out.

A column's distances from its median are counted by powers of two. The farthest values are wild if

- they are few, and make up most of the column's variance;
- an empty stretch lies between them and all the others; and
- that stretch is longer than the way from a typical distance to the others' largest. A heavy tail thins out
  gradually, so it fails this test.

Values at the median are not counted, so a mostly-zero column is judged by its other values.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.features import Chunk, Features
from noisyml.cpe.devices import to_tensor

_OCTAVES = 256  # distances from 2**-128 to 2**128, the range of float32
_MIN_VALUES = 5  # fewer show no typical size
_VARIANCE_SHARE = 2 / 3  # wild values that add less than this cost a model little
_FEW, _FEW_SHARE, _FEW_GAP = 3, 0.01, 4  # this many, or this share, are wild from 2**4 times the others' size
_MANY_SHARE, _MANY_GAP = 0.1, 7  # a code for "missing" may be common, so then it must lie further out
_SHORT, _SHORT_GAP = 20, 14  # of fewer values than this only one can be wild, and it must lie much further
_ROUNDING = 1e-6  # distances below this share of the median are rounding errors
_MEDIAN_ROWS = 1024  # the median of the first rows is central enough
_UNEVEN = 0.42  # (Σ|d|)² / (n Σd²) is 0.64 for a normal column, and below this wherever wild values dominate


@dataclass(frozen=True, eq=False)
class WildValues:
    """The ``columns`` that hold wild values, and for each the limits outside which there are no others."""

    columns: NDArray[np.intp]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def tame_range(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """Limits well beyond a column's ordinary values and short of its wild ones; None if none is wild."""
    if len(values) < _MIN_VALUES:
        return None
    median = float(np.median(values))
    distances = np.abs(values - median)
    distances = distances[distances > _ROUNDING * abs(median)]
    reach = _reach(np.bincount(_octave(distances), minlength=_OCTAVES))
    return None if reach is None else (median - 2 * reach, median + 2 * reach)


def find_wild_values(features: Features) -> WildValues:
    """The wild values of a matrix, in one pass over ordinary data."""
    median = _early_median(features)
    sums = torch.zeros(3, len(median), dtype=torch.float64, device=features.device)
    for _, chunk in features.chunks():
        sums += _distance_sums(chunk, median).to(features.device)
    count, absolute, square = features.sum_over_processes(sums).cpu().numpy()
    with np.errstate(invalid="ignore", divide="ignore"):
        suspects = np.flatnonzero(
            (count >= _MIN_VALUES) & ~((absolute / np.sqrt(square)) ** 2 >= _UNEVEN * count)
        )
    counts = np.zeros(len(suspects) * _OCTAVES, dtype=np.int64)
    for _, chunk in features.chunks() if len(suspects) else ():
        part = chunk[:, suspects]
        cells = _distances(part if sp.issparse(part) else part.cpu().numpy(), median[suspects])
        counted = cells.data > _ROUNDING * np.abs(median[suspects])[cells.indices]
        np.add.at(counts, (cells.indices.astype(np.int64) * _OCTAVES + _octave(cells.data))[counted], 1)
    if features.distributed and len(suspects):
        counts = features.sum_over_processes(to_tensor(counts, features.device)).cpu().numpy()
    reach = np.array([_reach(column) for column in counts.reshape(-1, _OCTAVES)], dtype=np.float64)
    columns, reach = suspects[~np.isnan(reach)], reach[~np.isnan(reach)]
    return WildValues(columns, median[columns] - reach, median[columns] + reach)


def _octave(distances: NDArray[np.floating]) -> NDArray[np.integer]:
    return np.clip(np.frexp(distances)[1] + _OCTAVES // 2, 0, _OCTAVES - 1)


def _reach(counts: NDArray[np.integer]) -> float | None:
    """Two to four times the largest ordinary distance, if there are wild ones beyond it."""
    total, filled = counts.sum(), np.flatnonzero(counts)
    if total < _MIN_VALUES:
        return None
    beyond, squares = total - np.cumsum(counts), counts * 4.0 ** np.arange(_OCTAVES)
    typical = np.argmax(beyond <= total / 2)
    for last, gap in zip(filled[:-1], np.diff(filled), strict=True):
        if total < _SHORT:
            most, least_gap = 1.0, _SHORT_GAP
        else:
            is_few = beyond[last] <= max(_FEW, _FEW_SHARE * total)
            most, least_gap = _MANY_SHARE * total, _FEW_GAP if is_few else _MANY_GAP
        dominates = squares[last + 1 :].sum() >= _VARIANCE_SHARE * squares.sum()
        if beyond[last] <= most and gap >= max(least_gap, last - typical + 1) and dominates:
            return float(2.0 ** (last + 1 - _OCTAVES // 2))
    return None


def _early_median(features: Features) -> NDArray[np.float64]:
    median = np.zeros(features.shape[1])
    for _, chunk in features.chunks():
        rows = chunk[:_MEDIAN_ROWS]
        if sp.issparse(rows):
            filled = np.flatnonzero(2 * rows.getnnz(axis=0) >= rows.shape[0])
            median[filled] = np.quantile(rows[:, filled].toarray(), 0.5, axis=0, method="lower")
        else:
            median[:] = rows.cpu().median(dim=0).values.numpy()
        break
    return features.from_first_process(to_tensor(median, features.device)).cpu().numpy()


def _distances(rows: NDArray[np.floating] | sp.csr_matrix, median: NDArray[np.float64]) -> sp.csr_matrix:
    """|x − median|, which is as sparse as the rows are."""
    if not sp.issparse(rows):
        return sp.csr_matrix(np.abs(rows - median))
    if not median.any():
        return abs(rows)
    return abs(rows - sp.csr_matrix(np.ones((rows.shape[0], 1))) @ sp.csr_matrix(median))


def _distance_sums(chunk: Chunk, median: NDArray[np.float64]) -> Tensor:
    """For each column, the number of distances above 0, their sum, and the sum of their squares."""
    if sp.issparse(chunk):
        cells = _distances(chunk, median)
        columns, values = cells.indices.astype(np.intp), cells.data.astype(np.float64)
        with np.errstate(over="ignore"):
            parts = [
                np.bincount(columns, part, len(median)) for part in (values > 0, values, values * values)
            ]
        return torch.tensor(np.stack(parts))
    distances = (chunk - to_tensor(median, chunk.device, chunk.dtype)).abs_()
    norms = torch.linalg.vector_norm(distances, dim=0, dtype=torch.float64)
    return torch.stack([distances.sign().sum(dim=0).double(), distances.sum(dim=0).double(), norms**2])
