"""One Bayesian logistic regression for all tags: shared coefficients, and shrunk ones of each tag's own.

The Hessian is an arrow, with one small block for each tag, so a step costs time linear in the tags.
Arrays have the tags first: inputs are tags × rows × inputs, and all else is tags × rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from noisyml.estimation.regression import left_out
from noisyml.losses.base import Array

STEPS = 16  # of Newton's method; the priors' variances are learned along the way
SETTLING_STEPS = 3  # the first and the last steps leave the variances alone
LARGEST_CHANGE = 3.0  # of any logit in one step, which keeps early steps from overshooting
PRIOR_STRENGTH = 1.0  # a first guess at a variance counts as this many well-measured coefficients


@dataclass(frozen=True)
class Cells:
    """What the regression sees of some cells: the logit without it, and its two kinds of input."""

    offset: Array
    shared: Array
    own: Array


@dataclass(frozen=True)
class Prior:
    """For each input, a first guess at its coefficient's deviation, and a kind that shares one."""

    deviation: Array
    kind: Array

    def learned(self, coefficients: Array, uncertainty: Array, variance: Array) -> Array:
        """MacKay's update of ``variance``. The other arguments are tags × inputs."""
        squares = np.bincount(self.kind, np.square(coefficients).sum(axis=0))[self.kind]
        measured = np.bincount(self.kind, (1 - uncertainty / variance).sum(axis=0))[self.kind]
        return (squares + PRIOR_STRENGTH * self.deviation**2) / (measured + PRIOR_STRENGTH)


@dataclass(frozen=True)
class SharedFit:
    """The coefficients' normal posterior.

    Given the ``shared`` ones, a tag's ``own`` have ``own_covariance``, and move by −``coupling`` times them.
    """

    shared: Array
    own: Array
    shared_covariance: Array
    own_covariance: Array
    coupling: Array

    def logits(self, cells: Cells) -> Array:
        return cells.offset + cells.shared @ self.shared + (cells.own @ self.own[:, :, None])[:, :, 0]

    def variance(self, cells: Cells) -> Array:
        """The posterior variance of each cell's logit."""
        net = cells.shared - cells.own @ self.coupling
        by_shared = ((net @ self.shared_covariance) * net).sum(axis=2)
        return by_shared + ((cells.own @ self.own_covariance) * cells.own).sum(axis=2)

    def probabilities(self, cells: Cells, true: Array | float = 0.0, weights: Array | float = 0.0) -> Array:
        """P(true = 1), averaged over the coefficients. A cell with ``weights`` is left out of the fit."""
        logits, variance = self.logits(cells), self.variance(cells)
        fitted = expit(logits)
        logits = left_out(logits, variance, weights * (true - fitted), weights * fitted * (1 - fitted))
        return expit(logits / np.sqrt(1 + np.pi / 8 * variance))


def fit_shared(cells: Cells, true: Array, weights: Array, shared_prior: Prior, own_prior: Prior) -> SharedFit:
    """Fit the cells' ``true`` values. Each prior's variances are those that explain them best."""
    shared, own = np.zeros(cells.shared.shape[2]), np.zeros((len(true), cells.own.shape[2]))
    shared_variance, own_variance, logits = shared_prior.deviation**2, own_prior.deviation**2, cells.offset
    for step in range(STEPS):
        fitted = expit(logits)
        information, score = (
            (weights * fitted * (1 - fitted))[:, :, None],
            (weights * (true - fitted))[:, None],
        )
        weighted = (cells.own * information).mT
        own_covariance = np.linalg.inv(weighted @ cells.own + np.diag(1 / own_variance))
        across = weighted @ cells.shared
        coupling = own_covariance @ across
        hessian = ((cells.shared * information).mT @ cells.shared - across.mT @ coupling).sum(axis=0)
        shared_covariance = np.linalg.inv(hessian + np.diag(1 / shared_variance))

        own_gradient = (score @ cells.own) - (own / own_variance)[:, None]
        gradient = (score @ cells.shared - own_gradient @ coupling).sum(
            axis=(0, 1)
        ) - shared / shared_variance
        shared_step = shared_covariance @ gradient
        own_step = (own_gradient @ own_covariance)[:, 0] - coupling @ shared_step
        change = cells.shared @ shared_step + (cells.own @ own_step[:, :, None])[:, :, 0]
        size = LARGEST_CHANGE / max(float(np.abs(change * (weights > 0)).max()), LARGEST_CHANGE)
        shared, own, logits = shared + size * shared_step, own + size * own_step, logits + size * change

        if SETTLING_STEPS <= step < STEPS - SETTLING_STEPS:
            own_uncertainty = own_covariance + coupling @ shared_covariance @ coupling.mT
            own_variance = own_prior.learned(own, own_uncertainty.diagonal(0, 1, 2), own_variance)
            shared_variance = shared_prior.learned(
                shared[None], shared_covariance.diagonal()[None], shared_variance
            )
    return SharedFit(shared, own, shared_covariance, own_covariance, coupling)
