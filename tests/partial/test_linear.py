from itertools import islice

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.optimize import nnls
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

from noisyml.cpe import LinearCPE
from noisyml.cpe.base import TrainingSet
from noisyml.labels import as_labels, as_verified
from noisyml.partial import FPML, NATAL, PARVLS
from noisyml.partial.base import best_threshold, threshold_unless_chance
from noisyml.partial.candidates import Candidates
from noisyml.partial.credible import credible_tags, reconstruction_weights
from noisyml.partial.least_squares import Regression
from noisyml.partial.parvls import SquaredHinge


@pytest.fixture(scope="module")
def candidates(problem):
    given = as_labels(problem.S)
    return Candidates.of(TrainingSet(problem.X, given, device="cpu"), given, as_verified(problem.V, given))


@pytest.fixture(scope="module")
def unit_rows(problem):
    return scale(problem.X.astype(float)) / np.sqrt(6)


def test_regression_is_ridge_with_verified_rows_weighted_n_over_v(candidates, unit_rows):
    regression = Regression(candidates, 30.0, 1.0)
    regression.solve(candidates.values, steps=50)
    expected = Ridge(30.0).fit(unit_rows, candidates.values, np.where(np.arange(500) < 100, 400 / 100, 1))
    np.testing.assert_allclose(regression.fitted, expected.predict(unit_rows), atol=1e-3)


@pytest.mark.parametrize("model", [FPML(rank=2), NATAL()], ids=repr)
def test_sweeps_lower_the_objective(candidates, model):
    torch.manual_seed(0)
    objectives = np.array([float(value) for _, value in islice(model._sweeps(candidates, 5.0), 12)])
    assert (np.diff(objectives) < 1e-5 * objectives[0]).all()
    assert objectives[-1] < 0.999 * objectives[0]


def test_natal_reaches_the_minimum_that_a_general_solver_finds(candidates, unit_rows):
    X, T = torch.tensor(unit_rows), candidates.values.double()
    W, b, E = (torch.zeros(shape).double().requires_grad_() for shape in ((6, 4), (4,), (400, 6)))
    optimizer = torch.optim.LBFGS([W, b, E], max_iter=300, line_search_fn="strong_wolfe")

    def objective():
        optimizer.zero_grad()
        parts = ((X[100:] + E) @ W + b - T[100:], E, 5**0.5 * W, 2 * (X[:100] @ W + b - T[:100]))
        (total := sum((part**2).sum() for part in parts)).backward()
        return total

    optimizer.step(objective)
    *_, (regression, reached) = islice(NATAL()._sweeps(candidates, 5.0), 30)
    assert float(reached) == pytest.approx(objective().item(), rel=1e-3)
    np.testing.assert_allclose(regression.fitted, (X @ W + b).detach(), atol=0.01)


def test_fpml_finds_the_best_low_rank_factor(candidates, unit_rows):
    torch.manual_seed(0)
    *_, (regression, reached) = islice(FPML(rank=2)._sweeps(candidates, 5.0), 80)
    S, F, X = candidates.values[100:].numpy(), regression.fitted[100:].numpy(), unit_rows[100:]
    explained = (np.linalg.svd(np.hstack([(S + F) / 2**0.5, X]), compute_uv=False)[:2] ** 2).sum()
    best = (
        (S**2).sum()
        + (F**2).sum()
        + len(unit_rows)
        - explained
        + float(regression.verified_loss_and_penalty())
    )
    assert float(reached) == pytest.approx(best, rel=1e-3)


def test_squared_hinge_matches_liblinear(problem, candidates):
    objective = SquaredHinge(torch.tensor(problem.Y[:, None, :1]).float())
    model = LinearCPE(1 / (0.1 * 500), standardize=False).train(candidates.data, [objective])
    expected = LinearSVC(C=0.1, intercept_scaling=100, tol=1e-8).fit(problem.X, problem.Y[:, 0])
    margins = model.outputs(candidates.data.features)[:, 0]
    np.testing.assert_allclose(margins, expected.decision_function(problem.X), rtol=0.01, atol=0.02)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_reconstruction_weights_are_non_negative_least_squares(container):
    rng = np.random.default_rng(0)
    X, offset = rng.random((12, 8)), rng.normal(size=8)
    neighbours = (np.arange(12)[:, None] + [1, 2, 5]) % 12
    expected = np.array(
        [nnls((X[near] - offset).T, x - offset)[0] for x, near in zip(X, neighbours, strict=True)]
    )
    weights = reconstruction_weights(container(X), offset, neighbours)
    np.testing.assert_allclose(weights, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)


def test_credible_tags_are_purer_than_candidates_and_leave_verified_rows_alone(problem, candidates):
    credible = credible_tags(candidates, 10, 0.9).numpy()
    assert not credible[:100].any()
    assert (credible <= problem.S).all()
    assert (credible[100:].any(axis=1) == problem.S[100:].any(axis=1)).all()
    assert problem.Y[credible].mean() > problem.Y[problem.S == 1].mean() + 0.1


def test_parvls_samples_opponents_among_many_tags():
    tag_of = np.arange(300) % 60
    Y = np.eye(60, dtype=int)[tag_of]
    model = PARVLS(random_state=0).fit(Y, Y, Y)
    assert np.bincount(model.model_.pairs.ravel()).tolist() == [21] * 60 + [60]
    assert (model.decision_function(Y).argmax(axis=1) == tag_of).all()


def test_best_threshold_matches_brute_force():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores = rng.integers(0, 6, 30).astype(np.float32)
        truth = (scores + rng.normal(0, 3, 30) > 3).astype(np.float32)
        cut = best_threshold(torch.tensor(scores), torch.tensor(truth), 0.0)
        assert ((scores > cut) != truth).sum() == min(((scores > c) != truth).sum() for c in range(-1, 6))


def test_a_default_cut_is_overruled_by_evidence_and_not_by_chance():
    rng, errors = np.random.default_rng(0), []
    for _ in range(100):
        scores = torch.tensor(rng.normal(0, 2, 80))
        truth = (scores > torch.tensor(rng.logistic(size=80))).float()
        errors.append(
            [
                threshold_unless_chance(scores, truth, 0.0),
                best_threshold(scores, truth, 0.0),
                threshold_unless_chance(scores + 4, truth, 0.0) - 4,
            ]
        )
    tested, always_moved, from_a_wrong_default = np.abs(errors).mean(axis=0)
    assert tested < 0.15 < always_moved
    assert from_a_wrong_default < 1
