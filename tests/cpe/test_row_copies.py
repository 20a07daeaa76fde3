import numpy as np
import pytest
import scipy.sparse as sp

from noisyml.cpe.copies import find_row_copies, near_copy_groups
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.scaling import Scaler


def with_copies(kind):
    rng = np.random.default_rng(0)
    if kind == "dense":
        X = rng.normal(size=(600, 60)) * rng.lognormal(0, 3, 60) + 100
        return np.vstack([X, X[:100] + 0.1 * X.std(axis=0) * rng.normal(size=(100, 60))])
    if kind == "few and equal":
        X = rng.normal(size=(600, 3))
        return np.vstack([X, X[:100]])
    width = 50_000 if kind == "very wide" else 2000
    words = rng.integers(2, width, size=(600, 40))[np.r_[:600, :100]]
    if kind != "sparse and equal":
        words[:, 0] = np.arange(700) >= 600
    return sp.csr_matrix((np.ones(words.size), words.ravel(), np.arange(701) * 40), (700, width))


@pytest.mark.parametrize("kind", ["dense", "few and equal", "sparse", "sparse and equal", "very wide"])
def test_copies_are_found(kind):
    groups = find_row_copies(with_copies(kind))
    np.testing.assert_array_equal(groups[:600], np.arange(600))
    assert np.mean(groups[600:] == np.arange(100)) >= 0.97


@pytest.mark.parametrize("width", [1, 2, 4, 10, 16])
def test_rows_that_are_close_or_equal_by_chance_stay_apart(width):
    rng = np.random.default_rng(width)
    for X in (rng.normal(size=(2000, width)), rng.random((2000, width)) < 0.2):
        np.testing.assert_array_equal(find_row_copies(X), np.arange(2000))
        assert near_copy_groups(Scaler(Features(X, "cpu"))) is None


@pytest.mark.parametrize("n_clusters", [3, 30, 80])
@pytest.mark.parametrize("spread", [0.05, 0.3])
def test_clusters_are_no_copies(n_clusters, spread):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_clusters, 64))[np.arange(2400) % n_clusters] + spread * rng.normal(size=(2400, 64))
    assert near_copy_groups(Scaler(Features(X, "cpu"))) is None
