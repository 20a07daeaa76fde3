"""A Gaussian process whose kernel is a weighted sum, for many columns of targets that share it.

It is written in terms of some *pivot* rows. If all rows are pivots it is exact. Otherwise it is the Nyström
approximation, whose cost is linear in the rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from noisyml._base.types import Array

# These values are judgements.
N_STEPS = 30  # of the fixed point that finds the weights
FIRST_SIGNAL = 0.3  # the first guess at the share of the targets' variance that all kernels explain
LEAST_NOISE = 0.05  # of that variance
SMALLEST_EIGENVALUE = 1e-6  # relative to the largest


def kernel_weights(kernels: Array, targets: Array) -> tuple[Array, float]:
    """Each kernel's weight and the noise's variance, by marginal likelihood.

    ``kernels`` is kernels × rows × rows, and ``targets`` rows × columns with a mean square of about 1.
    """
    n_rows, n_columns = targets.shape
    sizes = np.einsum("kii->k", kernels) / n_rows
    weights, noise = (
        np.where(sizes > 1e-9, FIRST_SIGNAL / len(kernels) / sizes.clip(1e-9), 0),
        1 - FIRST_SIGNAL,
    )
    flat, identity = kernels.reshape(len(kernels), -1), np.eye(n_rows)
    for _ in range(N_STEPS):
        inverse = cho_solve(cho_factor(np.tensordot(weights, kernels, 1) + noise * identity), identity)
        dual = inverse @ targets
        fitted = dual @ dual.T / n_columns
        weights = weights * (flat @ fitted.ravel()).clip(0) / (flat @ inverse.ravel()).clip(1e-12)
        noise = max(noise * float(fitted.trace() / inverse.trace()), LEAST_NOISE)
    return weights, noise


@dataclass(frozen=True)
class Process:
    """A ridge regression on features that are a row's kernel with the pivots, times ``whitening``."""

    whitening: Array
    covariance: Array  # of the coefficients, in units of the noise
    coefficients: Array  # of the kernel with each pivot: pivots × columns

    @classmethod
    def fit(cls, among_pivots: Array, noise: float, parts: Iterable[tuple[Array, Array]]) -> Self:
        """``parts`` yields some rows' kernel with the pivots, and their targets."""
        values, vectors = eigh(among_pivots)
        kept = values > SMALLEST_EIGENVALUE * max(values[-1], 1e-12)
        whitening = vectors[:, kept] / np.sqrt(values[kept])
        gram, moments = noise * np.eye(kept.sum()), np.zeros((1, 1))
        for kernel, targets in parts:
            features = kernel @ whitening
            gram, moments = gram + features.T @ features, moments + features.T @ targets
        covariance = np.linalg.inv(gram)
        return cls(whitening, covariance, whitening @ (covariance @ moments))

    def predict(self, kernel: Array) -> Array:
        return kernel @ self.coefficients.astype(kernel.dtype)

    def left_out(self, kernel: Array, targets: Array) -> Array:
        """What it would predict for each of these rows, had it been fitted without that row."""
        features = kernel @ self.whitening
        leverage = np.einsum("ri,ri->r", features @ self.covariance, features)[:, None]
        return (kernel @ self.coefficients - leverage * targets) / (1 - leverage)
