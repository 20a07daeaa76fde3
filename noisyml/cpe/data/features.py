"""Checked features, read in chunks of rows: from memory, from disk, or one share per process."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.inputs import RawInputs, WithInputs
from noisyml.cpe.devices import DeviceLike, default_torch_modes, free_memory, resolve_device, to_tensor

Chunk = Any  # a dense torch tensor on the device, or a SciPy CSR matrix
Matrix: TypeAlias = NDArray[np.floating] | sp.csr_matrix | sp.csr_array  # rows on the CPU

CHUNK_CELLS = {"cpu": 2**20, "cuda": 2**27}  # dense values per chunk: within the cache, or filling the GPU
SPARSE_CHUNK_ROWS = 4096  # the fewest rows in a full sparse chunk


class RowSource(ABC):
    """Features that are not held in one array. Subclass it, and pass an instance as ``X``.

    Attributes
    ----------
    shape : tuple of int
        The rows of all processes, and the features.
    distributed : bool, default=False
        If true, each process of the ``torch.distributed`` group yields its own rows, and the labels passed
        beside it cover all rows.
    """

    shape: tuple[int, int]
    distributed: bool = False

    @abstractmethod
    def chunks(self) -> Iterator[tuple[int, Matrix]]:
        """This process's rows, as (number of the first row, array or sparse matrix). Called once per pass."""


FeaturesLike: TypeAlias = ArrayLike | sp.sparray | sp.spmatrix | Tensor | RowSource | WithInputs


class Features:
    """``X`` on a device. Sparse input stays sparse, and a ``RowSource`` is never held whole.

    Parameters
    ----------
    X : array-like, sparse matrix, tensor or RowSource
        Numeric and finite features, with one row per example.
    device : str or torch.device, default="auto"
        "cpu", "cuda", "cuda:N", or "auto" for a GPU if there is one.

    Attributes
    ----------
    shape : tuple of int
        Of X, counting the rows of all processes.
    array : ndarray, CSR matrix or None
        X as floats on the CPU; None for a ``RowSource``.
    frame : data frame or None
        X as it was passed, if it has named columns.
    inputs : tuple of RawInputs
        The texts and pictures behind the rows, if X came from a Featurizer for fine-tuning.
    """

    @default_torch_modes()
    def __init__(self, X: FeaturesLike, device: DeviceLike = "auto") -> None:
        self.device = resolve_device(device)
        self.inputs: tuple[RawInputs, ...]
        self.inputs, X = (X.inputs, X.features) if isinstance(X, WithInputs) else ((), X)
        self.source = X if isinstance(X, RowSource) else None
        self.array = None if self.source else _checked(X)
        self.frame = X if hasattr(X, "columns") else None
        self.shape: tuple[int, ...] = cast(RowSource, X).shape if self.array is None else self.array.shape
        self.distributed = self.source is not None and self.source.distributed
        self.resident = (
            self.array is not None and not isinstance(X, np.memmap) and self._fits_on_device(self.array)
        )
        self._on_device = None
        if self.resident and isinstance(self.array, np.ndarray):
            self._on_device = to_tensor(self.array, self.device)
        self._cached = list(self._read()) if self.resident else None
        for rows, chunk in self.chunks():
            _refuse_non_finite(chunk, rows.start)

    def parts(self) -> Iterator[tuple[int, Chunk]]:
        """This process's rows in the largest pieces at hand, each with the number of its first row."""
        if self.source is not None:
            return ((first, _checked(part, first)) for first, part in self.source.chunks() if part.shape[0])
        return iter([(0, self.array if self._on_device is None else self._on_device)])

    def chunks(self) -> Iterator[tuple[slice, Chunk]]:
        """This process's rows, with their positions among all rows."""
        return self._read() if self._cached is None else iter(self._cached)

    def sum_over_processes(self, tensor: Tensor) -> Tensor:
        """The sum of ``tensor`` over all processes, in place."""
        if self.distributed:
            torch.distributed.all_reduce(tensor)
        return tensor

    def from_first_process(self, tensor: Tensor) -> Tensor:
        """The first process's ``tensor``, so that rounding cannot send processes down different branches."""
        if self.distributed:
            tensor = tensor.contiguous()
            torch.distributed.broadcast(tensor, src=0)
        return tensor

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        """A 64-bit hash of each row's values, the same for dense and sparse storage and on every device."""
        width = int(np.prod(self.shape[1:]))
        keys = np.random.default_rng(0).integers(-(2**63), 2**63, width, dtype=np.int64) | 1
        device_keys = to_tensor(keys, self.device)
        hashes = torch.zeros(self.shape[0], dtype=torch.int64, device=self.device)
        for rows, chunk in self.chunks():
            if sp.issparse(chunk):
                bits = (chunk.data.astype(np.float32) + np.float32(0)).view(np.int32)
                cells = sp.csr_matrix((bits.astype(np.uint64), chunk.indices, chunk.indptr), chunk.shape)
                hashes[rows] = to_tensor((cells @ keys.view(np.uint64)).view(np.int64), self.device)
            else:  # adding 0 turns -0 into 0
                words = (chunk.flatten(1).float() + 0).view(torch.int32).long()
                hashes[rows] = words.mul_(device_keys).sum(dim=1)
        return self.sum_over_processes(hashes).cpu().numpy().view(np.uint64)

    def require_matrix(self, user: str) -> None:
        """Raise a ValueError that names ``user`` unless X is rows × features."""
        if len(self.shape) != 2:
            raise ValueError(
                f"{user} needs X as rows × features, but X has shape {self.shape}. Flatten it with "
                "X.reshape(len(X), -1), or pass your own network as cpe."
            )

    def _fits_on_device(self, array: Matrix) -> bool:
        if self.device.type == "cpu" or sp.issparse(array):
            return True
        return 3 * array.nbytes < free_memory(self.device)

    def _read(self) -> Iterator[tuple[slice, Chunk]]:
        for first, part in self.parts():
            step = self._rows_per_chunk(sp.issparse(part))
            for start in range(0, part.shape[0], step):
                chunk = part[start : start + step]
                chunk = chunk if sp.issparse(chunk) else to_tensor(chunk, self.device)
                yield slice(first + start, first + start + chunk.shape[0]), chunk

    def _rows_per_chunk(self, sparse: bool) -> int:
        width = int(np.prod(self.shape[1:]))
        if sparse:  # each chunk yields a full features × columns gradient, so wide data needs long chunks
            return min(max(SPARSE_CHUNK_ROWS, 2 * width), 2**16) * (1 if self.device.type == "cpu" else 4)
        cells = CHUNK_CELLS[self.device.type]
        return max(cells // max(width, 256), min(1024, 16 * cells // width), 1)


def plain_chunks(X: FeaturesLike) -> list[Matrix] | None:
    """The checked rows of a matrix that is in memory, without PyTorch; None for any other ``X``."""
    if isinstance(X, RowSource | WithInputs) or (matrix := _checked(X)).ndim != 2:
        return None
    n_rows, width = matrix.shape
    step = SPARSE_CHUNK_ROWS if sp.issparse(matrix) else max(CHUNK_CELLS["cpu"] // max(width, 256), 256)
    chunks = (
        [matrix] if n_rows <= step else [matrix[start : start + step] for start in range(0, n_rows, step)]
    )
    for at, chunk in enumerate(chunks):
        _refuse_non_finite(chunk, at * step)
    return chunks


def sparse_as_csr(X: FeaturesLike) -> FeaturesLike:
    """A sparse matrix of SciPy or PyTorch as SciPy's CSR, whose rows can be selected; other ``X`` as it is.

    A sparse tensor that is no plain matrix, such as a stack of images, becomes a dense tensor.
    """
    if isinstance(X, Tensor) and X.layout != torch.strided:
        if X.ndim != 2 or X.sparse_dim() != 2:
            return X.to_dense()
        cells = X.detach().cpu().to_sparse_coo().coalesce()
        return sp.csr_matrix((_as_floats(cells.values()), tuple(cells.indices().numpy())), tuple(X.shape))
    return X.tocsr() if isinstance(X, sp.sparray | sp.spmatrix) else X


def _as_floats(tensor: Tensor) -> NDArray[np.floating]:
    return tensor.detach().cpu().to(torch.float64 if tensor.dtype == torch.float64 else torch.float32).numpy()


def _needs_no_conversion(X: Any) -> bool:
    is_plain = type(X) is np.ndarray or (isinstance(X, sp.csr_matrix) and X.has_canonical_format)
    return bool(is_plain and X.dtype in (np.float32, np.float64) and X.ndim == 2 and min(X.shape))


def _checked(X: FeaturesLike, first_row: int = 0) -> Matrix:
    """A float32 or float64 array, or a canonical CSR matrix; copied only where it has to be."""
    if _needs_no_conversion(X):
        return X
    if X is None:
        raise ValueError("X is None: pass the features, or out-of-sample probabilities as proba.")
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        row, column = np.argwhere(np.ma.getmaskarray(X).reshape(len(X), -1))[0]
        raise ValueError(
            f"X is masked in row {first_row + row}, column {column}. Features must be complete: fill the "
            "gaps, for example with X.filled(np.nan) and noisyml.Featurizer."
        )
    X = sparse_as_csr(X)
    if isinstance(X, Tensor):
        X = _as_floats(X)
    if hasattr(X, "select_dtypes"):
        _refuse_text_columns(X)
    narrow = getattr(getattr(X, "dtype", None), "itemsize", 8) < 4
    dtypes = ["float32"] if narrow else ["float64", "float32"]
    X = check_array(
        X, accept_sparse="csr", dtype=dtypes, ensure_all_finite=False, allow_nd=True, input_name="X"
    )
    if sp.issparse(X):
        X = sp.csr_matrix(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def _refuse_text_columns(frame: pd.DataFrame) -> None:
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        try:
            column.to_numpy(dtype=np.float64, na_value=np.nan)
        except (TypeError, ValueError):
            raise ValueError(
                f"X's column {name!r} is not numeric. Turn raw columns into features with noisyml.Featurizer."
            ) from None


def _refuse_non_finite(chunk: Chunk, first_row: int) -> None:
    if sp.issparse(chunk):
        if np.isfinite(chunk.data).all():
            return
        cells = chunk.tocoo()
        at = np.flatnonzero(~np.isfinite(cells.data))[0]
        row, column, value = cells.row[at], cells.col[at], cells.data[at]
    else:
        if isinstance(chunk, Tensor) and torch.isfinite(chunk.sum()):
            return
        values = (chunk.cpu().numpy() if isinstance(chunk, Tensor) else chunk).reshape(len(chunk), -1)
        if np.isfinite(values).all():
            return
        row, column = np.argwhere(~np.isfinite(values))[0]
        value = values[row, column]
    raise ValueError(
        f"X contains {'NaN' if np.isnan(value) else 'an infinite value'} in row {first_row + row}, column "
        f"{column}. Features must be finite: fill the gaps, for example with noisyml.Featurizer."
    )
