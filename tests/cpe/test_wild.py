import numpy as np
import pytest
import scipy.sparse as sp
import torch

from noisyml import NoisyClassifier
from noisyml.cpe import LinearCPE
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.scaling import Scaler
from noisyml.cpe.data.wild import find_wild_values, tame_range


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
@pytest.mark.parametrize(
    ("shift", "wild", "count"), [(0, 999999999, 1), (0, -300, 1), (0, 9999, 15), (1e6, 0, 1), (0, 3e38, 1)]
)
def test_wild_values_do_not_wipe_a_feature_out(storage, shift, wild, count):
    rng = np.random.default_rng(0)
    Y = rng.random((800, 2)) < 0.5
    X = 6 * Y + rng.normal(size=Y.shape) + shift
    X[7 : 7 + count, 1] = wild
    with pytest.warns(UserWarning, match="in row 7, column 1"):
        model = NoisyClassifier(noise=None, random_state=0).fit(storage(X[:300]), Y[:300])
    assert np.mean(model.predict(storage(X[300:])) != Y[300:]) < (0.01 if count == 1 else 0.03)


def test_without_standardising_a_wild_value_does_its_harm():
    X = np.random.default_rng(0).normal(size=(300, 1))
    Y, wild = X > 0, np.r_[[[1e4]], X[1:]]
    Y[0] = False
    model = NoisyClassifier(noise=None, cpe=LinearCPE(standardize=False), random_state=0).fit(wild, Y)
    assert np.mean(model.predict(X) != Y) > 0.2


def test_ordinary_columns_have_no_wild_values():
    rng, shape = np.random.default_rng(0), (500, 100)
    ordinary = [
        rng.normal(size=shape),
        rng.lognormal(0, 2, shape),
        rng.standard_t(3, shape),
        rng.random(shape) < 0.02,
        rng.poisson(0.1, shape),
        rng.lognormal(size=shape) * (rng.random(shape) < 0.1),
        rng.dirichlet(np.full(100, 0.02), 500),
    ]
    assert [len(find_wild_values(Features(X, "cpu")).columns) for X in ordinary] == [0] * 7
    assert not any(tame_range(column) for column in np.hstack(ordinary).T)


def test_a_rare_flag_with_a_wild_value():
    flags = np.r_[np.zeros(290), np.ones(9), 1e9]
    assert 1 < tame_range(flags)[1] < 100
    assert find_wild_values(Features(sp.csr_matrix(flags[:, None]), "cpu")).columns.tolist() == [0]


def test_dense_and_sparse_storage_are_scaled_alike():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(1e4, 1, 400), rng.random(400) < 0.2, rng.normal(size=400)])
    X[3, 0], X[5, 1] = 0, 1e7
    dense, sparse = (Scaler(Features(A, "cpu")).fit() for A in (X, sp.csr_matrix(X)))
    assert np.isfinite(dense.limits).all(axis=0).tolist() == [True, True, False]
    scaled = dense.apply(torch.tensor(X)).numpy()
    np.testing.assert_allclose(sparse.apply(sp.csr_matrix(X)).toarray() - sparse.offset, scaled, atol=2e-3)
    assert scaled[6:, 0].std() > 0.7
