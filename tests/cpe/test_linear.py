import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from noisyml import NCPLUG
from noisyml.cpe import LinearCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.design import DenseRows
from noisyml.cpe.linear.solver import LinearProblem
from noisyml.cpe.objectives import Logistic
from noisyml.labels import as_labels
from tests.cpe.pieces import Pieces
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
    in_sample = LinearCPE().train(data, [Logistic(torch.tensor(Y)[:, None])]).outputs(data.features).numpy()
    assert np.mean((in_sample > 0)[:, 10:] == Y[:, 10:]) > 0.51


@pytest.mark.parametrize(("sharpness", "n_features"), [(0.5, 150), (20, 5)])
def test_the_chosen_ridge_is_nearly_the_best(sharpness, n_features):
    X, Y = logistic_data(4000, sharpness=sharpness, n_features=n_features)

    def test_loss(ridge):
        return log_loss(
            Y[600:].ravel(), baseline(X[:600], Y[:600], LinearCPE(ridge)).predict_proba(X[600:]).ravel()
        )

    fixed = [test_loss(ridge) for ridge in 10.0 ** np.arange(-5, 2)]
    assert test_loss(None) < min(fixed) + 0.01 < max(fixed) - 0.1


def faint_signal(n_rows, strength):
    """Nearly equal columns, whose small differences carry the tags, so the best ridge is very weak."""
    rng = np.random.default_rng(0)
    common, own = rng.normal(size=(n_rows, 1)), rng.normal(size=(n_rows, 30))
    logits = strength * own @ rng.normal(size=(30, 12)) / 30**0.5
    return common + 0.02 * own, (logits > rng.logistic(size=logits.shape)).astype(np.uint8)


def test_the_forecast_is_the_change_of_the_loss_on_new_rows():
    X, Y = faint_signal(45_000, 0.4)
    data, ridges = TrainingSet(X[:5000], as_labels(Y[:5000]), device="cpu"), [1e-3, 1e-4, 1e-6]
    objective, theta = Logistic(torch.tensor(Y[:5000])[:, None]), torch.zeros(31, 1, 1, 12)
    theta[-1] = objective.base_logits(data.weights)
    problem = LinearProblem(data.design(False), objective, data.weights[:, None], torch.zeros(12))

    def change(ridge, y):
        model = LogisticRegression(C=1 / (ridge * 5000), solver="newton-cholesky").fit(X[:5000], y[:5000])
        without = np.full(40_000, y[:5000].mean())
        return log_loss(y[5000:], model.predict_proba(X[5000:])) - log_loss(y[5000:], without)

    expected = [sum(change(ridge, y) for y in Y.T) for ridge in ridges]
    np.testing.assert_allclose(problem.forecast(theta, ridges, 5000), expected, rtol=0.15)


def test_a_very_weak_ridge_is_found_without_walking_the_whole_path(monkeypatch):
    X, Y = faint_signal(8000, 3)
    solve, ridges = LinearProblem.solve, []

    def recorded(problem, *arguments):
        ridges.append(float(problem.ridge.median()))
        return solve(problem, *arguments)

    def test_loss(ridge):
        model = baseline(X[:3000], Y[:3000], LinearCPE(ridge))
        return log_loss(Y[3000:].ravel(), model.predict_proba(X[3000:]).ravel())

    best = min(test_loss(ridge) for ridge in 10.0 ** np.arange(-9, -3))
    monkeypatch.setattr(LinearProblem, "solve", recorded)
    assert test_loss(None) < best + 0.002
    assert ridges[-1] < 30 / 3000 / 4**6  # six steps from the path's origin, or more
    assert len(ridges) <= 5


def test_clustered_rows_do_not_lure_the_search_to_a_weak_ridge():
    rng, groups = np.random.default_rng(0), np.arange(4000) % 40
    centres = rng.normal(size=(1040, 60))
    Y = (centres[:, :6] > rng.logistic(size=(1040, 6))).astype(np.uint8)
    mixing = np.geomspace(1, 1e-3, 60)[:, None] * np.linalg.qr(rng.normal(size=(60, 60)))[0]
    X = (centres[groups] + 0.05 * rng.normal(size=(4000, 60))) @ mixing
    proba = baseline(X, Y[groups], row_groups=groups).predict_proba(centres[40:] @ mixing)
    assert log_loss(Y[40:].ravel(), proba.ravel()) < 0.8  # a coin scores 0.69
    weak = baseline(X, Y[groups], LinearCPE(1e-6)).predict_proba(centres[40:] @ mixing)
    assert log_loss(Y[40:].ravel(), weak.ravel()) > 0.8


@pytest.mark.parametrize("n_columns", [1, 8, 9, 16, 22, 30])
def test_dense_products_of_every_layout(n_columns):
    rng = np.random.default_rng(0)
    X, W, b, G = (rng.normal(size=s) for s in [(50, 7), (7, n_columns), n_columns, (50, n_columns)])
    rows = DenseRows(torch.tensor(X))
    np.testing.assert_allclose(rows.times(torch.tensor(W), torch.tensor(b)), X @ W + b)
    np.testing.assert_allclose(rows.transposed_times(torch.tensor(G), torch.tensor(G.sum(axis=0))), X.T @ G)


@pytest.mark.parametrize(
    "form", [sp.csr_matrix, sp.coo_array, Pieces, np.asfortranarray, lambda X: X * 1e9 + 1e12]
)
def test_storage_and_units_do_not_change_the_fit(form):
    X, Y = logistic_data(500, sharpness=3)
    fixed = np.arange(500) % 5
    splits = [(np.flatnonzero(fixed != fold), np.flatnonzero(fixed == fold)) for fold in range(5)]
    found, expected = (NCPLUG(noise=None, cv=splits).fit(x, Y).predict_proba(x) for x in (form(X), X))
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_words_that_mark_rare_tags_do_not_slow_the_solver(monkeypatch):
    """The rival preconditions every word by the mean curvature, which is tiny for a rare tag."""
    rng = np.random.default_rng(0)
    X = sp.random(6000, 600, 0.01, format="csr", random_state=0, data_rvs=np.ones)
    Y = (rng.random((6000, 4)) < np.where(X[:, :4].toarray(), 0.6, 0.004)).astype(np.uint8)
    data, gradient = TrainingSet(X, as_labels(Y), device="cpu", random_state=0), LinearProblem.gradient
    cpe, objective, steps = LinearCPE(tol=1e-7), Logistic(data.tensor(Y)[:, None]), []
    cpe.cross_fit(data, objective)  # both sides then start from the same search
    monkeypatch.setattr(
        LinearProblem, "gradient", lambda *args, **how: steps.append(1) or gradient(*args, **how)
    )
    own, own_steps = cpe.cross_fit(data, objective), len(steps)
    monkeypatch.setattr(LinearProblem, "_curvature_by_feature", lambda *_: torch.tensor(Y.var(axis=0).mean()))
    rival = cpe.cross_fit(data, objective)
    assert own_steps < len(steps) - own_steps
    np.testing.assert_allclose(own.sigmoid(), rival.sigmoid(), atol=1e-3)


def test_a_small_memory_budget_gives_the_same_fit():
    X, Y = logistic_data(500, sharpness=3)
    found = baseline(X, Y, LinearCPE(memory_mb=0)).predict_proba(X)
    np.testing.assert_allclose(found, baseline(X, Y).predict_proba(X), atol=2e-3)


def test_sparse_input_is_never_made_dense():
    rng = np.random.default_rng(0)
    X = sp.random(3000, 400_000, density=2e-5, format="csr", random_state=rng)  # 9.6 GB if dense
    Y = np.arange(3000)[:, None] % 2
    X = sp.hstack([X, Y], format="csr")
    assert (baseline(X, Y, LinearCPE(1e-3)).predict(X) == Y).all()
