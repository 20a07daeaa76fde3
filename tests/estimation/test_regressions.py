"""The two Bayesian regressions, against general optimisers and refitting."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from noisyml.estimation.regression import Outcomes, fit_per_tag
from noisyml.estimation.verified.regression import Cells, Prior, fit_shared


def problem(n_rows=150, seed=0):
    rng = np.random.default_rng(seed)
    inputs, offset = rng.normal(size=(2, n_rows, 3)), rng.normal(size=(2, n_rows))
    return inputs, offset, (rng.random((2, n_rows)) < 0.1 + 0.6 * expit(offset + inputs.sum(axis=2))) * 1.0


def test_without_noise_it_is_scikit_learns_regression():
    inputs, offset, targets = problem()
    fit = fit_per_tag(inputs, 0 * offset, Outcomes(targets, np.ones_like(targets)), np.full(3, 2.0))
    for tag in range(2):
        theirs = LogisticRegression(C=4.0, fit_intercept=False, tol=1e-10).fit(inputs[tag], targets[tag])
        np.testing.assert_allclose(fit.coefficients[tag], theirs.coef_[0], atol=2e-3)


def test_through_noise_it_finds_the_mode_and_leaves_rows_out():
    inputs, offset, targets = problem()

    def mode(weights):
        def objective(theta):
            chance = 0.1 + 0.6 * expit(offset[0] + inputs[0] @ theta)
            return theta @ theta / 2 - weights @ np.log(np.where(targets[0], chance, 1 - chance))

        return minimize(objective, np.zeros(3)).x

    fit = fit_per_tag(inputs, offset, Outcomes(targets, np.ones_like(targets), 0.1, 0.3), np.ones(3))
    np.testing.assert_allclose(fit.coefficients[0], mode(np.ones(150)), atol=0.03)
    refitted = [offset[0, row] + inputs[0, row] @ mode(np.arange(150) != row) for row in range(20)]
    in_sample = (offset[0] + inputs[0] @ fit.coefficients[0])[:20]
    assert np.abs(fit.held_out[0, :20] - refitted).mean() < np.abs(in_sample - refitted).mean() / 2


def test_the_arrow_solve_equals_one_dense_regression(monkeypatch):
    monkeypatch.setattr(Prior, "learned", lambda self, *_: self.deviation**2)
    shared, offset, true = problem()
    own = np.random.default_rng(1).normal(size=(2, 150, 2))
    cells = Cells(0 * offset, shared, own)
    priors = (Prior(np.ones(size), np.zeros(size, dtype=int)) for size in (3, 2))
    fit = fit_shared(cells, true, np.ones_like(true), *priors)
    dense = np.block([[shared[0], own[0], 0 * own[0]], [shared[1], 0 * own[1], own[1]]])
    theirs = LogisticRegression(C=1.0, fit_intercept=False, tol=1e-10).fit(dense, true.ravel())
    np.testing.assert_allclose(fit.logits(cells).ravel(), theirs.decision_function(dense), atol=1e-4)
    fitted = theirs.predict_proba(dense)[:, 1]
    covariance = np.linalg.inv(dense.T * (fitted * (1 - fitted)) @ dense + np.eye(7))
    assert fit.variance(cells).ravel() == pytest.approx(((dense @ covariance) * dense).sum(axis=1), rel=1e-3)


def test_inputs_that_say_nothing_are_shrunk_away():
    rng = np.random.default_rng(0)
    offset = 2 * rng.normal(size=(6, 300))
    cells = Cells(offset, rng.normal(size=(6, 300, 12)), rng.normal(size=(6, 300, 8)))
    true = (rng.random(offset.shape) < expit(offset)) * 1.0
    priors = (Prior(np.full(size, 0.3), np.zeros(size, dtype=int)) for size in (12, 8))
    change = fit_shared(cells, true, np.ones_like(true), *priors).logits(cells) - offset
    inputs = np.concatenate([cells.shared, cells.own], axis=2)
    fixed = fit_per_tag(inputs, offset, Outcomes(true, np.ones_like(true)), np.full(20, 0.3))
    assert change.std() < (inputs @ fixed.coefficients[:, :, None]).std() / 2
