"""The one penalised logistic regression: an offset, inputs of each column's own, and inputs that all share.

It fits many columns at once, and can see its targets through flipping noise. The Hessian is an arrow, with
one small block for each column, so a step costs time linear in the columns.

Arrays have the columns first: inputs are columns × rows × inputs, and all else broadcasts to columns × rows.
It is fastest where the rows are adjacent in memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from noisyml._base.types import Array

MOST_STEPS = 25  # of Fisher scoring; under fixed priors it usually stops after five to eight
LEARNING_STEPS = range(3, 13)  # those that also learn the priors' variances, once the fit has nearly settled
PRIOR_STRENGTH = 1.0  # a first guess at a variance counts as this many well-measured coefficients
SETTLED = 1e-2  # the gain in log posterior below which another step is not worth it
MOST_HALVINGS = 6  # of a step that overshoots
LONGEST_STEP = 2.0  # the root mean square of a step in the logits
GRAM_ROWS = 2048  # BLAS multiplies this many rows of a few inputs in place; more are first copied
_TINY = 1e-7  # keeps fitted probabilities away from 0 and 1
_EDGE = 1e-6  # the same for probabilities that become inputs


def sigmoid(logits: Array) -> Array:
    """As ``scipy.special.expit``, in a third of its time."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def to_logits(proba: Array) -> Array:
    """Finite logits, in single precision."""
    inside = np.clip(proba, _EDGE, 1 - _EDGE)
    return np.log(inside / (1 - inside)).astype(np.float32, copy=False)


@dataclass(frozen=True)
class Inputs:
    """A cell's logit is ``offset``, plus ``own`` and ``shared`` times their coefficients."""

    offset: Array
    own: Array
    shared: Array

    @classmethod
    def unshared(cls, offset: Array, own: Array) -> "Inputs":
        """Inputs that make each column a regression of its own."""
        return cls(offset, own, own[:, :, :0])

    def times(self, own: Array, shared: Array) -> Array:
        products = (own[:, None].astype(self.own.dtype) @ self.own.mT)[:, 0]
        return products + self.shared @ shared.astype(self.own.dtype) if len(shared) else products


@dataclass(frozen=True)
class Outcomes:
    """What was observed of each cell: ``targets`` from 0 to 1, which count for ``weights``.

    A target is the true value with its ``false_positive`` and ``false_negative`` rates applied.
    """

    targets: Array
    weights: Array
    false_positive: Array | float = 0.0
    false_negative: Array | float = 0.0

    def chances(self, logits: Array) -> tuple[Array, Array]:
        """P(target = 1), and its derivative in the logit of the true value."""
        true = sigmoid(logits)
        kept = (1 - self.false_positive - self.false_negative) * true
        return np.clip(self.false_positive + kept, _TINY, 1 - _TINY), kept * (1 - true)

    def log_likelihood(self, chance: Array) -> Array:
        """One sum for each column."""
        cells = self.targets * np.log(chance) + (1 - self.targets) * np.log(1 - chance)
        return (cells * self.weights).sum(axis=1, dtype=np.float64)

    def score_and_information(self, chance: Array, slope: Array) -> tuple[Array, Array]:
        """Each cell's derivative of the log-likelihood in its logit, and that derivative's variance."""
        ratio = self.weights * slope / (chance * (1 - chance))
        return ratio * (self.targets - chance), ratio * slope


@dataclass(frozen=True)
class Prior:
    """Each input's coefficient is normal around 0, with this ``deviation``.

    With a ``family`` for each input, that is only a first guess: the inputs of a family share one variance,
    which is learned from the data.
    """

    deviation: Array
    family: Array | None = None

    def learned(self, coefficients: Array, uncertainty: Array, variance: Array) -> Array:
        """MacKay's update of ``variance``. The other arguments are columns × inputs."""
        if self.family is None:
            return variance
        squares = np.bincount(self.family, np.square(coefficients).sum(axis=0))[self.family]
        measured = np.bincount(self.family, (1 - uncertainty / variance).sum(axis=0))[self.family]
        return (squares + PRIOR_STRENGTH * self.deviation**2) / (measured + PRIOR_STRENGTH)


@dataclass(frozen=True)
class Fit:
    """The coefficients' normal posterior. ``own`` is columns × inputs.

    Given the ``shared`` ones, a column's own have ``own_covariance``, and move by −``coupling`` times them.
    ``score`` and ``information`` are those of each cell that was fitted on.
    """

    own: Array
    shared: Array
    own_covariance: Array
    shared_covariance: Array
    coupling: Array
    score: Array
    information: Array

    def predict(self, inputs: Inputs, *, left_out: bool = False) -> tuple[Array, Array]:
        """Each cell's logit, and that logit's posterior variance.

        For the ``inputs`` that were fitted on, each cell can be ``left_out`` of its own, by one Newton step.
        """
        logits, by_input = inputs.offset + inputs.times(self.own, self.shared), inputs.own.mT
        variance = np.einsum("cir,cir->cr", self.own_covariance.astype(by_input.dtype) @ by_input, by_input)
        if len(self.shared):
            net = inputs.shared - inputs.own @ self.coupling
            variance = variance + np.einsum("cri,cri->cr", net @ self.shared_covariance, net)
        if left_out:
            logits = logits - variance * self.score / np.maximum(1 - variance * self.information, 0.1)
        return logits, variance

    def probabilities(self, inputs: Inputs, *, left_out: bool = False, averaged: bool = True) -> Array:
        """P(true = 1): ``averaged`` over the coefficients, or else at their most probable values."""
        logits, variance = self.predict(inputs, left_out=left_out)
        return sigmoid(logits / np.sqrt(1 + np.pi / 8 * variance) if averaged else logits)


def weighted_gram(left: Array, right: Array, weights: Array) -> Array:
    """Columns × left inputs × right inputs: the weighted sums, over the rows, of their products."""
    parts = (slice(start, start + GRAM_ROWS) for start in range(0, max(left.shape[1], 1), GRAM_ROWS))
    return np.sum([(left.mT[..., rows] * weights[:, None, rows]) @ right[:, rows] for rows in parts], axis=0)


def fit_regression(
    inputs: Inputs, outcomes: Outcomes, own_prior: Prior, shared_prior: Prior | None = None
) -> Fit:
    """The most probable coefficients, by Fisher scoring."""
    shared_prior = shared_prior or Prior(np.zeros(0))
    own, shared = np.zeros(inputs.own.shape[::2]), np.zeros(inputs.shared.shape[2])
    own_variance, shared_variance = np.square(own_prior.deviation), np.square(shared_prior.deviation)
    learning = range(0) if own_prior.family is None and shared_prior.family is None else LEARNING_STEPS

    def by_problem(of_columns: Array, of_shared: Array) -> Array:
        """Shared coefficients make all columns one problem."""
        return of_columns.sum(keepdims=True) + of_shared.sum() if len(shared) else of_columns

    def log_posterior(likelihood: Array, own: Array, shared: Array) -> Array:
        return by_problem(
            likelihood - (own**2 / own_variance).sum(axis=1) / 2, -(shared**2) / shared_variance / 2
        )

    logits, chances = inputs.offset, outcomes.chances(inputs.offset)
    likelihood = outcomes.log_likelihood(chances[0])
    for step in range(MOST_STEPS):
        score, information = outcomes.score_and_information(*chances)
        fit = Fit(
            own, shared, *_covariances(inputs, information, own_variance, shared_variance), score, information
        )
        own_gradient = (inputs.own.mT @ score[:, :, None])[:, :, 0] - own / own_variance
        shared_gradient = (score[:, None] @ inputs.shared).sum(axis=(0, 1)) - shared / shared_variance
        shared_step = fit.shared_covariance @ (
            shared_gradient - (own_gradient[:, None] @ fit.coupling).sum(axis=(0, 1))
        )
        own_step = (fit.own_covariance @ own_gradient[:, :, None])[:, :, 0] - fit.coupling @ shared_step
        change = inputs.times(own_step, shared_step)
        foreseen = by_problem((own_step * own_gradient).sum(axis=1), shared_step * shared_gradient) / 2
        if foreseen.max() < SETTLED and step >= learning.stop:  # so short a step needs no check
            return replace(
                fit, own=own + own_step, shared=shared + shared_step, score=score - information * change
            )
        before = log_posterior(likelihood, own, shared)
        size = np.ones((len(before), 1), dtype=logits.dtype)
        if len(shared):  # where a sure offset is often wrong, the information is too small to scale a step by
            size /= max(1, np.sqrt(np.square(change).mean()) / LONGEST_STEP)
        for _ in range(MOST_HALVINGS):
            moved = logits + size * change, own + size * own_step, shared + size[0] * shared_step
            chances = outcomes.chances(moved[0])
            likelihood = outcomes.log_likelihood(chances[0])
            if not (overshot := log_posterior(likelihood, *moved[1:]) <= before - SETTLED).any():
                break
            size[overshot] /= 2
        logits, own, shared = moved
        if step in learning:
            uncertainty = fit.own_covariance + fit.coupling @ fit.shared_covariance @ fit.coupling.mT
            own_variance = own_prior.learned(own, uncertainty.diagonal(0, 1, 2), own_variance)
            shared_variance = shared_prior.learned(
                shared[None], fit.shared_covariance.diagonal()[None], shared_variance
            )
    return fit


def _covariances(
    inputs: Inputs, information: Array, own_variance: Array, shared_variance: Array
) -> tuple[Array, Array, Array]:
    """The inverse of the arrow, in the three parts that ``Fit`` holds."""
    own = np.linalg.inv(weighted_gram(inputs.own, inputs.own, information) + np.diag(1 / own_variance))
    across = weighted_gram(inputs.shared, inputs.own, information)
    coupling = own @ across.mT
    hessian = (weighted_gram(inputs.shared, inputs.shared, information) - across @ coupling).sum(axis=0)
    return own, np.linalg.inv(hessian + np.diag(1 / shared_variance)), coupling
