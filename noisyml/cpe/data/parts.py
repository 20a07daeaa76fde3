"""Some rows of the features, wherever those are held."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.features import Chunk, Features, Matrix
from noisyml.cpe.devices import to_tensor


def on_cpu(chunk: Chunk) -> Matrix:
    return chunk.cpu().numpy() if isinstance(chunk, Tensor) else chunk


def dense(matrix: Matrix) -> NDArray[np.floating]:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def gather_rows(features: Features, rows: NDArray[np.intp]) -> Matrix:
    """These rows in this order, in the memory of every process."""
    if features.array is not None:
        return features.array[rows]
    parts, places = [], []
    for first, part in features.parts():
        places.append(np.flatnonzero((rows >= first) & (rows < first + part.shape[0])))
        parts.append(sp.coo_array(part[rows[places[-1]] - first]))
    cells: NDArray[np.number] = np.zeros((3, 0))
    if parts:
        cells = np.hstack([[at[p.row], p.col, p.data] for at, p in zip(places, parts, strict=True)])
    if features.distributed:
        rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
        counts = _summed(features, np.eye(size, dtype=np.int64)[rank] * cells.shape[1])
        cells = _summed(features, np.pad(cells, ((0, 0), (counts[:rank].sum(), counts[rank + 1 :].sum()))))
    return sp.csr_matrix((cells[2], cells[:2].astype(np.intp)), (len(rows), features.shape[1]))


def _summed(features: Features, values: NDArray[np.number]) -> NDArray[np.number]:
    return features.sum_over_processes(to_tensor(values, features.device)).cpu().numpy()
