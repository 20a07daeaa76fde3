"""Bringing features to a common scale, by the same rule for dense and sparse storage."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.features import Chunk, Features
from noisyml.cpe.data.wild import WildValues, find_wild_values
from noisyml.cpe.devices import to_tensor

SAME_UNIT = 3.0  # mostly-zero columns within this factor of their median scale are taken to share a unit
_NAMED_CELLS = 3  # a warning names a wild value in this many columns


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (clip(x, low, high) − center) · factor. A constant column has the factor 0."""

    center: NDArray[np.float64]
    factor: NDArray[np.float64]
    variance: NDArray[np.float64]  # of the scaled columns
    limits: NDArray[np.float64] | None = None  # low and high × columns; None if no column had wild values

    def apply(self, chunk: Chunk) -> Chunk:
        """A float32 copy. A sparse chunk is scaled but not centred: subtract ``offset`` after a product."""
        chunk = _clip(chunk, self.limits)
        if sp.issparse(chunk):
            values = (chunk.data * self.factor.take(chunk.indices)).astype(np.float32)
            return sp.csr_matrix((values, chunk.indices, chunk.indptr), shape=chunk.shape)
        if isinstance(chunk, np.ndarray):
            centred = chunk - self.center.astype(chunk.dtype)
            return np.multiply(centred, self.factor.astype(chunk.dtype), out=centred).astype(
                np.float32, copy=False
            )
        center, factor = (to_tensor(part, chunk.device, chunk.dtype) for part in (self.center, self.factor))
        return (chunk - center).mul_(factor).float()

    @property
    def offset(self) -> NDArray[np.float32]:
        return (self.center * self.factor).astype(np.float32)


class Scaler:
    """Fits the scalings of one X. Finding copies and fitting models share its passes over the rows."""

    def __init__(self, features: Features) -> None:
        self.features = features

    def fit(self, weights: Tensor | None = None, standardize: bool = True) -> Scaling:
        """Divide each column by √(variance / share of non-zeros).

        That is the standard deviation of a dense column, and about the size of the entries of a sparse one,
        so rare words are not blown up. Sparse columns of similar size keep their ratios, such as IDF.
        Wild values are first brought in to the edge of their column's others.
        """
        limits = self._limits if standardize else None
        is_plain = standardize and (weights is None or bool((weights == 1).all()))
        center, variance, density = (
            self._plain_moments if is_plain else _moments(self.features, weights, limits)
        )
        if not np.isfinite(variance).all():
            raise ValueError(
                f"X's column {np.argmin(np.isfinite(variance))} holds values too large to square."
            )
        varies = variance > (1e-12 * center) ** 2
        scale = np.sqrt(np.where(varies, variance, 1) / np.where(varies, density, 1))
        if (sparse := varies & (density < 0.5)).any():
            scale[sparse] /= np.clip(scale[sparse] / np.median(scale[sparse]), 1 / SAME_UNIT, SAME_UNIT)
        factor = varies / (scale if standardize else 1.0)
        return Scaling(center, factor, variance * factor**2, limits)

    def warn_of_wild_values(self) -> None:
        if len(self._wild.columns):
            _warn_of_wild_values(self.features, self._wild)

    @cached_property
    def _wild(self) -> WildValues:
        return find_wild_values(self.features)

    @cached_property
    def _limits(self) -> NDArray[np.float64] | None:
        if not len(self._wild.columns):
            return None
        limits = np.array([[-np.inf], [np.inf]]).repeat(self.features.shape[1], axis=1)
        limits[:, self._wild.columns] = self._wild.low, self._wild.high
        return limits

    @cached_property
    def _plain_moments(self) -> tuple[NDArray[np.float64], ...]:
        return _moments(self.features, None, self._limits)


def _clip(chunk: Chunk, limits: NDArray[np.float64] | None) -> Chunk:
    if limits is None:
        return chunk
    if isinstance(chunk, np.ndarray):
        return chunk.clip(*limits.astype(chunk.dtype))
    if not sp.issparse(chunk):
        return chunk.clamp(*to_tensor(limits, chunk.device, chunk.dtype))
    zero = np.clip(0, *limits)  # what a 0, which is not stored, becomes
    values = np.clip(chunk.data, *limits[:, chunk.indices]) - zero[chunk.indices]
    clipped = sp.csr_matrix((values, chunk.indices, chunk.indptr), shape=chunk.shape)
    return clipped + sp.csr_matrix(np.ones((chunk.shape[0], 1))) @ sp.csr_matrix(zero)


def _warn_of_wild_values(features: Features, wild: WildValues) -> None:
    """Name the first wild cell of a few columns, among this process's rows."""
    columns = wild.columns[:_NAMED_CELLS]
    cells: dict[int, str] = {}
    names = getattr(features.frame, "columns", None)
    for rows, chunk in features.chunks():
        part = chunk[:, columns].toarray() if sp.issparse(chunk) else chunk[:, columns].cpu().numpy()
        outside = (part < wild.low[: len(columns)]) | (part > wild.high[: len(columns)])
        for at in np.flatnonzero(outside.any(axis=0)):
            row, name = outside[:, at].argmax(), columns[at] if names is None else repr(names[columns[at]])
            cells.setdefault(int(at), f"{part[row, at]:.10g} in row {rows.start + row}, column {name}")
        if len(cells) == len(columns):
            break
    if cells:
        more = len(wild.columns) - len(cells)
        note(
            f"X holds values far beyond all others of their column: {'; '.join(cells.values())}"
            f"{f'; and in {more:,} more columns' if more else ''}. They are brought in to the edge of the "
            "others, since they would wipe the feature out. Correct them if they are mistakes."
        )


def _moments(
    features: Features, weights: Tensor | None, limits: NDArray[np.float64] | None
) -> tuple[NDArray[np.float64], ...]:
    """Each column's weighted mean, variance and share of non-zeros."""
    weights = torch.ones(features.shape[0], device=features.device) if weights is None else weights
    shares = weights.double() / weights.sum(dtype=torch.float64)
    sums = torch.zeros(2, features.shape[1], dtype=torch.float64, device=features.device)
    for rows, chunk in features.chunks():
        chunk = _clip(chunk, limits)
        if sp.issparse(chunk):
            share = shares[rows].cpu().numpy()
            sums += to_tensor(np.stack([share @ chunk, share @ (chunk != 0)]), features.device)
        else:
            sums += torch.stack([shares[rows] @ chunk.double(), shares[rows] @ (chunk != 0).double()])
    mean, density = features.sum_over_processes(sums)
    squares = torch.zeros_like(mean)
    for rows, chunk in features.chunks():
        chunk = _clip(chunk, limits)
        if sp.issparse(chunk):  # a stored value v adds (v − mean)² in place of a zero's mean²
            center, share = mean.cpu().numpy(), shares[rows].cpu().numpy()
            extra = chunk.astype(np.float64)
            extra.data *= extra.data - 2 * center.take(extra.indices)
            variance = share @ extra + share.sum() * center**2
            squares += to_tensor(np.where(variance > 1e-12 * center**2, variance, 0), features.device)
        else:
            squares += shares[rows] @ (chunk - mean).square_()
    return tuple(part.cpu().numpy() for part in (mean, features.sum_over_processes(squares), density))
