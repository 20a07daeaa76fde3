import numpy as np
import pytest
import scipy.sparse as sp
import torch

from noisyml.cpe.data import products
from noisyml.cpe.data.design import SparseRows

LAYOUTS = {
    "by row": lambda matrix: matrix,
    "by column": lambda matrix: matrix.T.contiguous().T,
    "with gaps": lambda matrix: matrix.repeat_interleave(2, dim=1)[:, ::2],
}


@pytest.mark.parametrize("shape", [(50, 7, 9), (1, 7, 9), (50, 1, 9), (50, 7, 1), (1, 1, 1), (3, 2000, 120)])
@pytest.mark.parametrize("left_layout", LAYOUTS)
@pytest.mark.parametrize("right_layout", LAYOUTS)
def test_the_fast_product_is_the_plain_one(shape, left_layout, right_layout, monkeypatch):
    monkeypatch.setattr(products, "ONEDNN_FROM", 0)
    monkeypatch.setattr(products, "prefers_onednn", torch.backends.mkldnn.is_available)
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal(size, dtype=np.float32) for size in (shape[:2], shape[1:]))
    product = products.product(
        LAYOUTS[left_layout](torch.tensor(left)), LAYOUTS[right_layout](torch.tensor(right))
    )
    np.testing.assert_allclose(product, left.astype(np.float64) @ right, atol=1e-5 * shape[1] ** 0.5)


@pytest.mark.parametrize("width", [1, 4, 32, 33, 70])
def test_sparse_products_are_those_of_the_centred_matrix(width):
    rng = np.random.default_rng(0)
    X = sp.random(60, 25, 0.1, format="csr", dtype=np.float32, random_state=0)
    offset, W, b, G = (
        rng.standard_normal(size, dtype=np.float32) for size in [25, (25, width), width, (60, width)]
    )
    rows, centred = SparseRows(X, torch.tensor(offset)), X.toarray() - offset
    np.testing.assert_allclose(rows.times(torch.tensor(W), torch.tensor(b)), centred @ W + b, atol=1e-5)
    transposed = rows.transposed_times(torch.tensor(G), torch.tensor(G.sum(axis=0)))
    np.testing.assert_allclose(transposed, centred.T @ G, atol=1e-4)
    np.testing.assert_allclose(rows.squares_times(torch.tensor(G)), X.power(2).T @ G, atol=1e-4)
