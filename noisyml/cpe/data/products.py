"""Dense and sparse matrix products, by the fastest routine that PyTorch has for each."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from noisyml._base.pytorch import Device, Tensor, torch
from noisyml.cpe.devices import to_tensor

ONEDNN_FROM = 2**22  # multiplications; a smaller product is done before oneDNN has prepared it
# A sparse product reads the dense matrix's rows at random. In strips of this many columns they stay in the
# cache, and a narrower strip is filled up to whole cache lines.
STRIP_COLUMNS, LINE_COLUMNS = 32, 16


def prefers_onednn() -> bool:
    """MKL, which ``@`` calls, leaves AVX-512 unused on AMD's processors. With AVX2 alone it is faster."""
    onednn = torch.backends.mkldnn
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and onednn.is_available() and bool(onednn.enabled)


def product(left: Tensor, right: Tensor) -> Tensor:
    """``left @ right``, without gradients. It is fastest where ``left`` is contiguous."""
    is_large = left.numel() * right.shape[1] >= ONEDNN_FROM
    suits_onednn = is_large and left.is_cpu and left.dtype == torch.float32
    if suits_onednn and prefers_onednn():
        return onednn_product(left, right)
    return left @ right


def onednn_product(left: Tensor, right: Tensor) -> Tensor:
    weight = right.T if right.is_contiguous() else right.T.contiguous()  # other strides are very slow
    return torch.ops.mkldnn._linear_pointwise(left.contiguous(), weight, None, "none", [], "")


@dataclass(frozen=True)
class Bags:
    """A CSR matrix on a device. ``embedding_bag`` multiplies it about three times faster than ``@``."""

    indices: Tensor
    starts: Tensor
    values: Tensor
    place_of_row: Tensor | None = None  # if the rows are stored in another order

    @classmethod
    def of(cls, matrix: sp.spmatrix, device: Device) -> "Bags":
        return cls(*(to_tensor(part, device) for part in (matrix.indices, matrix.indptr, matrix.data)))

    @classmethod
    def of_transposed(cls, matrix: sp.csr_matrix, device: Device) -> "Bags":
        """The columns are shuffled, since each thread takes a run of them and full ones lie together."""
        place = np.random.default_rng(0).permutation(matrix.shape[1]).astype(matrix.indices.dtype)
        shuffled = sp.csr_matrix((matrix.data, place.take(matrix.indices), matrix.indptr), shape=matrix.shape)
        bags = cls.of(shuffled.tocsc(), device)
        return cls(bags.indices, bags.starts, bags.values, to_tensor(place, device))

    def squared(self) -> "Bags":
        return replace(self, values=self.values.square())

    def times(self, dense: Tensor) -> Tensor:
        if not dense.is_cpu:
            return self._times_strip(dense)
        strips = [
            self._times_strip(torch.nn.functional.pad(strip, (0, -strip.shape[1] % LINE_COLUMNS)))[
                :, : strip.shape[1]
            ]
            for strip in dense.split(STRIP_COLUMNS, dim=1)
        ]
        return torch.cat(strips, dim=1)

    def _times_strip(self, dense: Tensor) -> Tensor:
        sums = torch.nn.functional.embedding_bag(
            self.indices,
            dense.contiguous(),
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )
        return sums if self.place_of_row is None else sums.index_select(0, self.place_of_row)
