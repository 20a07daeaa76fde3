import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from noisyml import NCPLUG
from noisyml.cpe import LinearCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.features import RowSource
from noisyml.cpe.objectives import Logistic
from noisyml.labels import as_labels
from tests.simulation import logistic_data

RIDGE = 0.01
EXACT = LinearCPE(RIDGE, standardize=False, tol=1e-8)


def reference(total_weight):
    return LogisticRegression(C=1 / (RIDGE * total_weight), tol=1e-10, max_iter=5000)


def baseline(X, Y, cpe="linear", **fit):
    return NCPLUG(noise=None, cpe=cpe, random_state=0).fit(X, Y, **fit)


@pytest.mark.parametrize("n_features", [8, 400])  # with and without the rotation
@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_uncorrected_fit_is_logistic_regression(storage, n_features):
    X, Y = logistic_data(300, sharpness=2, n_features=n_features)
    X, weights = np.maximum(X, 0) * np.linspace(0.5, 3, n_features), np.arange(300) % 3 + 0.5
    found = baseline(storage(X), Y, EXACT, sample_weight=weights).predict_proba(storage(X))
    expected = [reference(weights.sum()).fit(X, y, sample_weight=weights).predict_proba(X)[:, 1] for y in Y.T]
    np.testing.assert_allclose(found, np.transpose(expected), atol=1e-3)


def test_soft_multinomial_fit_is_weighted_logistic_regression():
    X, Y = logistic_data(200)
    targets = np.random.default_rng(0).dirichlet(np.ones(3), 200) * (1 + 3 * Y[:, :3])
    targets /= targets.sum(axis=1, keepdims=True)
    data = TrainingSet(X, as_labels(Y), device="cpu")
    model = EXACT.train(data, [Logistic(torch.tensor(targets, dtype=torch.float32)[:, :, None])])
    expected = reference(200).fit(
        np.repeat(X, 3, axis=0), np.tile([0, 1, 2], 200), sample_weight=targets.ravel()
    )
    np.testing.assert_allclose(
        model.outputs(data.features).softmax(dim=1), expected.predict_proba(X), atol=1e-3
    )


def test_cross_fit_predicts_each_fold_from_the_others():
    X, Y = logistic_data(300, sharpness=2)
    data = TrainingSet(X, as_labels(Y), device="cpu", random_state=0)
    found = EXACT.cross_fit(data, Logistic(torch.tensor(Y)[:, None])).sigmoid()[:, 0, 2]
    for held_out in data.held_out.T.numpy():
        expected = reference(300).fit(X[~held_out], Y[~held_out, 2]).predict_proba(X[held_out])[:, 1]
        np.testing.assert_allclose(found[held_out], expected, atol=1e-3)


def test_warm_starts_leak_no_labels_into_held_out_rows():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(3000, 300)), rng.integers(2, size=(3000, 20))
    Y[:, :10] = X[:, :10] > 0  # these ask for a weak ridge, under which the others can be memorised
    data = TrainingSet(X, as_labels(Y), device="cpu", random_state=0)
    logits = LinearCPE().cross_fit(data, Logistic(torch.tensor(Y)[:, None]))[:, 0].numpy()
    assert np.mean((logits > 0)[:, 10:] == Y[:, 10:]) < 0.51


@pytest.mark.parametrize(("sharpness", "n_features"), [(0.5, 150), (20, 5)])
def test_the_chosen_ridge_is_nearly_the_best(sharpness, n_features):
    X, Y = logistic_data(4000, sharpness=sharpness, n_features=n_features)

    def test_loss(ridge):
        return log_loss(
            Y[600:].ravel(), baseline(X[:600], Y[:600], LinearCPE(ridge)).predict_proba(X[600:]).ravel()
        )

    fixed = [test_loss(ridge) for ridge in 10.0 ** np.arange(-5, 2)]
    assert test_loss(None) < min(fixed) + 0.01 < max(fixed) - 0.1


class Pieces(RowSource):
    def __init__(self, X):
        self.X, self.shape = X, X.shape

    def chunks(self):
        return ((start, self.X[start : start + 130]) for start in range(0, len(self.X), 130))


@pytest.mark.parametrize(
    "form", [sp.csr_matrix, sp.coo_array, Pieces, np.asfortranarray, lambda X: X * 1e9 + 1e12]
)
def test_storage_and_units_do_not_change_the_fit(form):
    X, Y = logistic_data(500, sharpness=3)
    fixed = np.arange(500) % 5
    splits = [(np.flatnonzero(fixed != fold), np.flatnonzero(fixed == fold)) for fold in range(5)]
    found, expected = (NCPLUG(noise=None, cv=splits).fit(x, Y).predict_proba(x) for x in (form(X), X))
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_a_small_memory_budget_gives_the_same_fit():
    X, Y = logistic_data(500, sharpness=3)
    found = baseline(X, Y, LinearCPE(memory_mb=0)).predict_proba(X)
    np.testing.assert_allclose(found, baseline(X, Y).predict_proba(X), atol=2e-3)


def test_sparse_input_is_never_made_dense():
    X = sp.random(3000, 400_000, density=2e-5, format="csr", rng=np.random.default_rng(0))  # 9.6 GB if dense
    Y = np.arange(3000)[:, None] % 2
    X = sp.hstack([X, Y], format="csr")
    assert (baseline(X, Y, LinearCPE(1e-3)).predict(X) == Y).all()
