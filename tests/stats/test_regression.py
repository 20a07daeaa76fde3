"""The penalised regression, against general optimisers and refitting."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression


def exact(targets):
    return Outcomes(targets, np.ones_like(targets))


def problem(n_rows=150, seed=0):
    rng = np.random.default_rng(seed)
    inputs, offset = rng.normal(size=(2, n_rows, 3)), rng.normal(size=(2, n_rows))
    return inputs, offset, (rng.random((2, n_rows)) < 0.1 + 0.6 * expit(offset + inputs.sum(axis=2))) * 1.0


def test_without_noise_it_is_scikit_learns_regression():
    inputs, offset, targets = problem()
    fit = fit_regression(Inputs.unshared(0 * offset, inputs), exact(targets), Prior(np.full(3, 2.0)))
    for tag in range(2):
        theirs = LogisticRegression(C=4.0, fit_intercept=False, tol=1e-10).fit(inputs[tag], targets[tag])
        np.testing.assert_allclose(fit.own[tag], theirs.coef_[0], atol=2e-3)


def test_through_noise_it_finds_the_mode_and_leaves_rows_out():
    inputs, offset, targets = problem()

    def mode(weights):
        def objective(theta):
            chance = 0.1 + 0.6 * expit(offset[0] + inputs[0] @ theta)
            return theta @ theta / 2 - weights @ np.log(np.where(targets[0], chance, 1 - chance))

        return minimize(objective, np.zeros(3)).x

    cells, outcomes = Inputs.unshared(offset, inputs), Outcomes(targets, np.ones_like(targets), 0.1, 0.3)
    fit = fit_regression(cells, outcomes, Prior(np.ones(3)))
    np.testing.assert_allclose(fit.own[0], mode(np.ones(150)), atol=0.03)
    refitted = [offset[0, row] + inputs[0, row] @ mode(np.arange(150) != row) for row in range(20)]
    in_sample = (offset[0] + inputs[0] @ fit.own[0])[:20]
    assert (
        np.abs(fit.predict(cells, left_out=True)[0][0, :20] - refitted).mean()
        < np.abs(in_sample - refitted).mean() / 2
    )


def test_the_arrow_solve_equals_one_dense_regression(monkeypatch):
    monkeypatch.setattr(Prior, "learned", lambda self, *_: self.deviation**2)
    shared, offset, true = problem()
    own = np.random.default_rng(1).normal(size=(2, 150, 2))
    cells = Inputs(0 * offset, own, shared)
    priors = (Prior(np.ones(size), np.zeros(size, dtype=int)) for size in (2, 3))
    fit = fit_regression(cells, exact(true), *priors)
    dense = np.block([[shared[0], own[0], 0 * own[0]], [shared[1], 0 * own[1], own[1]]])
    theirs = LogisticRegression(C=1.0, fit_intercept=False, tol=1e-10).fit(dense, true.ravel())
    np.testing.assert_allclose(fit.predict(cells)[0].ravel(), theirs.decision_function(dense), atol=1e-4)
    fitted = theirs.predict_proba(dense)[:, 1]
    covariance = np.linalg.inv(dense.T * (fitted * (1 - fitted)) @ dense + np.eye(7))
    assert fit.predict(cells)[1].ravel() == pytest.approx(
        ((dense @ covariance) * dense).sum(axis=1), rel=1e-3
    )


def test_inputs_that_say_nothing_are_shrunk_away():
    rng = np.random.default_rng(0)
    offset = 2 * rng.normal(size=(6, 300))
    cells = Inputs(offset, shared=rng.normal(size=(6, 300, 12)), own=rng.normal(size=(6, 300, 8)))
    true = (rng.random(offset.shape) < expit(offset)) * 1.0
    priors = (Prior(np.full(size, 0.3), np.zeros(size, dtype=int)) for size in (8, 12))
    change = fit_regression(cells, exact(true), *priors).predict(cells)[0] - offset
    inputs = np.concatenate([cells.shared, cells.own], axis=2)
    fixed = fit_regression(Inputs.unshared(offset, inputs), exact(true), Prior(np.full(20, 0.3)))
    assert change.std() < (inputs @ fixed.own[:, :, None]).std() / 2
