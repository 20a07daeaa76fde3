"""The Gaussian process, against scikit-learn and against refitting."""

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, WhiteKernel
from sklearn.kernel_ridge import KernelRidge

from noisyml._stats.process import Process, kernel_weights

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
TARGETS = np.column_stack([np.sin(2 * X[:, 0]), X[:, 1] / 2]) + 0.6 * rng.normal(size=(120, 2))
SMOOTH, LINEAR = RBF(0.7, "fixed"), DotProduct(0, "fixed")


def test_the_weights_are_those_of_the_highest_marginal_likelihood():
    weights, noise = kernel_weights(np.stack([SMOOTH(X), LINEAR(X)]), TARGETS)
    kernel = ConstantKernel() * SMOOTH + ConstantKernel() * LINEAR + WhiteKernel()
    best = GaussianProcessRegressor(kernel).fit(X, TARGETS)
    np.testing.assert_allclose([*weights, noise], np.exp(best.kernel_.theta), rtol=0.02)


def test_with_all_rows_as_pivots_it_is_kernel_ridge_regression():
    process, new = Process.fit(SMOOTH(X), 0.3, [(SMOOTH(X), TARGETS)]), rng.normal(size=(20, 2))
    expected = KernelRidge(alpha=0.3, kernel="precomputed").fit(SMOOTH(X), TARGETS).predict(SMOOTH(new, X))
    np.testing.assert_allclose(process.predict(SMOOTH(new, X)), expected, atol=2e-3)


@pytest.mark.parametrize("n_pivots", [120, 25])
def test_a_row_that_is_left_out_is_predicted_as_by_a_fit_without_it(n_pivots):
    kernel, among = SMOOTH(X, X[:n_pivots]), SMOOTH(X[:n_pivots])
    parts = [(kernel[:50], TARGETS[:50]), (kernel[50:], TARGETS[50:])]
    left_out = Process.fit(among, 0.3, parts).left_out(kernel, TARGETS)
    for row in (0, 60, 119):
        without = Process.fit(among, 0.3, [(np.delete(kernel, row, 0), np.delete(TARGETS, row, 0))])
        np.testing.assert_allclose(left_out[row], without.predict(kernel[row]), atol=1e-7)
