import cvxpy
import numpy as np
import pytest

from noisyml import CCN, estimate_noise
from noisyml.estimation.anchors.matrices import fit_matrix
from tests.simulation import GROUPS, grouped_data, random_matrix, random_noise


def test_the_fit_is_the_constrained_maximum_likelihood():
    counts = np.array([[80.0, 15, 5], [60, 20, 20], [0, 0, 0]])
    expected = [[0.9, 0.075, 0.025], [0.49 * 0.75, 0.51, 0.49 * 0.25], [0, 0, 1]]
    np.testing.assert_allclose(fit_matrix(counts, np.array([0.9, 0, 0])), expected, atol=1e-3)


@pytest.mark.parametrize("failure", [cvxpy.SolverError("stalled"), None])
def test_a_solver_failure_is_an_error(monkeypatch, failure):
    def solve(self, **settings):
        if failure:
            raise failure

    monkeypatch.setattr(cvxpy.Problem, "solve", solve)
    with pytest.raises(RuntimeError, match="solver failed"):
        fit_matrix(np.eye(2), np.zeros(2))


@pytest.mark.parametrize("method", ["anchors", "verified"])
def test_group_matrices_are_recovered(method):
    (X, Y), noise = grouped_data(12_000), random_noise("group", 0)
    found = estimate_noise(X, noise.corrupt(Y, 0), "group", GROUPS, method, Y_verified=Y, random_state=0)
    for estimated, true in zip(found.noise.matrices, noise.matrices, strict=True):
        np.testing.assert_allclose(estimated, true, atol=0.05)


def test_a_matrix_over_label_sets_is_recovered():
    rng = np.random.default_rng(0)
    noise = CCN([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], random_matrix(4, rng))
    Y = noise.label_sets[rng.integers(4, size=10_000)]
    found = estimate_noise(Y + 0.25 * rng.normal(size=Y.shape), noise.corrupt(Y, 0), "ccn", random_state=0)
    np.testing.assert_allclose(found.noise.matrix(), noise.matrix(), atol=0.05)
