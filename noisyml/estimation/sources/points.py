"""Rows as points in named spaces, such as that of their words."""

from typing import Any

import numpy as np
from scipy import sparse

Points = dict[str, Any]  # some rows in each space, as a dense or a sparse matrix


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1)).clip(1e-12)
    return sparse.csr_array(matrix.multiply(1 / lengths[:, None]), dtype=np.float32)
