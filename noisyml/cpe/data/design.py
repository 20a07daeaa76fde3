"""The two matrix products of a linear model, in a basis where the features are uncorrelated."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from noisyml._base.pytorch import Device, Tensor, torch
from noisyml.cpe.data.features import Chunk, Features
from noisyml.cpe.data.products import Bags, product
from noisyml.cpe.data.scaling import Scaling
from noisyml.cpe.devices import to_tensor
from noisyml.cpe.objectives import Objective

MAX_ROTATED = 2048  # beyond this many features the covariance costs more than it saves


class DenseRows:
    """Scaled rows X: ``times`` is XW + b, and ``transposed_times`` is XᵀG."""

    def __init__(self, values: Tensor) -> None:
        self.values = values

    def times(self, weight: Tensor, bias: Tensor, *, rows_adjacent: bool = False) -> Tensor:
        """With ``rows_adjacent``, each column of the result is one run in memory."""
        logits = product(weight.T, self.values.T).T if rows_adjacent else product(self.values, weight)
        return logits.add_(bias)

    def transposed_times(self, slopes: Tensor, slope_sums: Tensor) -> Tensor:
        if slopes.is_contiguous() and slopes.shape[1] > self.values.shape[1]:  # the left one may be copied
            return product(self.values.T, slopes)
        return product(slopes.T, self.values).T

    def gram(self, shares: Tensor) -> Tensor:
        return product(self.values.T * shares, self.values).double()


class SparseRows:
    """As ``DenseRows``, for a sparse matrix less ``offset`` in every row. Rows are never adjacent."""

    def __init__(self, values: sp.csr_matrix, offset: Tensor) -> None:
        self.values, self.offset = values, offset
        self._rows = Bags.of(values, offset.device)

    @cached_property
    def _columns(self) -> Bags:
        return Bags.of_transposed(self.values, self.offset.device)

    def times(self, weight: Tensor, bias: Tensor, *, rows_adjacent: bool = False) -> Tensor:
        return self._rows.times(weight).add_(bias - self.offset @ weight)

    def transposed_times(self, slopes: Tensor, slope_sums: Tensor) -> Tensor:
        return self._columns.times(slopes).addcmul_(self.offset[:, None], slope_sums, value=-1)

    def squares_times(self, cells: Tensor) -> Tensor:
        """As ``transposed_times``, with the squares of the stored values."""
        return self._columns.squared().times(cells)

    def gram(self, shares: Tensor) -> Tensor:
        weighted = self.values.multiply(shares.cpu().numpy().astype(np.float64)[:, None]).tocsr()
        raw = to_tensor((self.values.T @ weighted).toarray(), shares.device)
        sums, offset = to_tensor(np.asarray(weighted.sum(axis=0))[0], shares.device), self.offset.double()
        return raw - torch.outer(sums, offset) - torch.outer(offset, sums - shares.double().sum() * offset)


def scaled_rows(chunk: Chunk, scaling: Scaling, device: Device) -> DenseRows | SparseRows:
    if sp.issparse(chunk):
        return SparseRows(scaling.apply(chunk), to_tensor(scaling.offset, device))
    return DenseRows(scaling.apply(chunk))


class Design:
    """Scaled features with an intercept.

    Parameters θ have one row per direction and a last row for the intercept. The directions are the
    covariance's eigenvectors where those are cheap, else the features. Both keep the ridge a plain sum of
    squares, and ``variance`` (one per row of θ) makes a diagonal preconditioner.
    """

    def __init__(self, features: Features, weights: Tensor, scaling: Scaling) -> None:
        self.features, self.device, self.scaling = features, features.device, scaling
        # The last objective whose ridges were searched for, and what was found. A final fit often has the
        # targets of the cross-fit before it.
        self.last_search: tuple[Objective, tuple[float, Tensor, Tensor]] | None = None
        self._cached: list[tuple[slice, DenseRows | SparseRows]] | None = None
        if features.resident:
            self._cached = list(self.blocks())
        stored = [0, 0]  # dense values, and sparse ones
        for _, chunk in features.chunks():
            stored[sp.issparse(chunk)] += chunk.nnz if sp.issparse(chunk) else chunk.numel()
        n_dense, n_sparse = features.sum_over_processes(torch.tensor(stored, device=self.device)).tolist()
        self.n_values, self.is_sparse = n_dense + n_sparse, n_dense == 0
        self.basis: Tensor | None = None
        variance = to_tensor(self.scaling.variance, self.device)
        if len(variance) <= MAX_ROTATED and (len(variance) ** 2 <= self.n_values or len(variance) <= 256):
            variance, self.basis = self._eigenbasis(weights / weights.sum())
        self.variance = torch.cat([variance.clamp(min=0), variance.new_ones(1)]).float()

    def blocks(self) -> Iterator[tuple[slice, DenseRows | SparseRows]]:
        if self._cached is not None:
            return iter(self._cached)
        return ((rows, scaled_rows(c, self.scaling, self.device)) for rows, c in self.features.chunks())

    def coefficients(self, theta: Tensor) -> tuple[Tensor, Tensor]:
        """The weights (features × columns) and intercepts that θ stands for."""
        theta = theta.flatten(1)
        return theta[:-1] if self.basis is None else self.basis @ theta[:-1], theta[-1]

    def rotated(self, gradient: Tensor) -> Tensor:
        """A gradient in weights and intercept, as a gradient in θ. Overwrites its argument."""
        if self.basis is not None:
            gradient[:-1] = self.basis.T @ gradient[:-1]
        return gradient

    def _eigenbasis(self, shares: Tensor) -> tuple[Tensor, Tensor]:
        size = self.features.shape[1]
        covariance = torch.zeros(size, size, dtype=torch.float64, device=self.device)
        for rows, block in self.blocks():
            covariance += block.gram(shares[rows])
        values, vectors = torch.linalg.eigh(self.features.sum_over_processes(covariance))
        vectors = vectors.float().contiguous()
        return self.features.from_first_process(values), self.features.from_first_process(vectors)
