from functools import reduce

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
    given = noise.corrupt(Y, 0)
    features = X if method == "anchors" else None
    found = estimate_noise(features, given, "group", GROUPS, method, "linear", Y_verified=Y, random_state=0)
    flips = estimate_noise(None, given, method="verified", Y_verified=Y).noise.blocks
    for group, estimated, true in zip(GROUPS, found.noise.matrices, noise.matrices, strict=True):
        np.testing.assert_allclose(estimated, true, atol=0.05)
        if len(group) > 1:  # the rival flips each tag on its own, at rates counted on all rows
            independent = reduce(np.kron, [flips[tag].matrix for tag in group])
            states = [0, *2 ** np.arange(len(group))[::-1]]
            assert np.abs(independent[np.ix_(states, states)] - true).max() > 0.05


def test_a_matrix_over_label_sets_is_recovered():
    rng = np.random.default_rng(0)
    noise = CCN([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], random_matrix(4, rng))
    Y = noise.label_sets[rng.integers(4, size=10_000)]
    X, given = Y + 0.25 * rng.normal(size=Y.shape), noise.corrupt(Y, 0)
    found = estimate_noise(X, given, "ccn", random_state=0)
    np.testing.assert_allclose(found.noise.matrix(), noise.matrix(), atol=0.05)
    single_anchor = estimate_noise(X, given, "ccn", method="argmax", random_state=0)
    assert np.abs(single_anchor.noise.matrix() - noise.matrix()).max() > 0.05
