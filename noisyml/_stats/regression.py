"""The one penalised logistic regression: an offset, inputs of each column's own, and inputs that all share.

It fits many columns at once, and can see its targets through flipping noise. The Hessian is an arrow, with
one small block for each column, so a step costs time linear in the columns.

Arrays have the columns first: inputs are columns × rows × inputs, and all else broadcasts to columns × rows.
It is fastest where the rows are adjacent in memory.
"""

from dataclasses import dataclass

import numpy as np

from noisyml._base.types import Array

MOST_STEPS = 25  # of Fisher scoring; under fixed priors it usually stops after five to eight
LEARNING_STEPS = range(3, 13)  # those that also learn the priors' variances, once the fit has nearly settled
PRIOR_STRENGTH = 1.0  # a first guess at a variance counts as this many well-measured coefficients
SETTLED = 1e-2  # the gain in log posterior below which another step is not worth it
MOST_HALVINGS = 6  # of a step that overshoots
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
    """

    own: Array
    shared: Array
    own_covariance: Array
    shared_covariance: Array
    coupling: Array

    def predict(self, inputs: Inputs, left_out: Outcomes | None = None) -> tuple[Array, Array]:
        """Each cell's logit, and that logit's posterior variance.

        Cells that were fitted on are ``left_out`` of their own logits, by one Newton step.
        """
        logits, by_input = inputs.offset + inputs.times(self.own, self.shared), inputs.own.mT
        variance = np.einsum("cir,cir->cr", self.own_covariance.astype(by_input.dtype) @ by_input, by_input)
        if len(self.shared):
            net = inputs.shared - inputs.own @ self.coupling
            variance = variance + np.einsum("cri,cri->cr", net @ self.shared_covariance, net)
        if left_out is not None:
            score, information = left_out.score_and_information(*left_out.chances(logits))
            logits = logits - variance * score / np.maximum(1 - variance * information, 0.1)
        return logits, variance

    def probabilities(
        self, inputs: Inputs, left_out: Outcomes | None = None, *, averaged: bool = True
    ) -> Array:
        """P(true = 1): ``averaged`` over the coefficients, or else at their most probable values."""
        logits, variance = self.predict(inputs, left_out)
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
        own_gradient = (inputs.own.mT @ score[:, :, None])[:, :, 0] - own / own_variance
        shared_gradient = (score[:, None] @ inputs.shared).sum(axis=(0, 1)) - shared / shared_variance
        move = _newton_step(
            inputs, information, (own_gradient, shared_gradient), (own_variance, shared_variance)
        )
        foreseen = by_problem((move.own * own_gradient).sum(axis=1), move.shared * shared_gradient) / 2
        if foreseen.max() < SETTLED and step >= learning.stop:  # so short a step needs no check
            own, shared = own + move.own, shared + move.shared
            break
        if step == MOST_STEPS - 1:  # the covariances are those of the point that was reached
            break
        change, before = inputs.times(move.own, move.shared), log_posterior(likelihood, own, shared)
        size = np.ones((len(before), 1), dtype=logits.dtype)
        for _ in range(MOST_HALVINGS):
            moved = logits + size * change, own + size * move.own, shared + size[0] * move.shared
            chances = outcomes.chances(moved[0])
            likelihood = outcomes.log_likelihood(chances[0])
            if not (overshot := log_posterior(likelihood, *moved[1:]) <= before - SETTLED).any():
                break
            size[overshot] /= 2
        logits, own, shared = moved
        if step in learning:
            uncertainty = move.own_covariance + move.coupling @ move.shared_covariance @ move.coupling.mT
            own_variance = own_prior.learned(own, uncertainty.diagonal(0, 1, 2), own_variance)
            shared_variance = shared_prior.learned(
                shared[None], move.shared_covariance.diagonal()[None], shared_variance
            )
    return Fit(own, shared, move.own_covariance, move.shared_covariance, move.coupling)


def _newton_step(
    inputs: Inputs, information: Array, gradients: tuple[Array, Array], variances: tuple[Array, Array]
) -> Fit:
    """The step in place of the coefficients. Both pairs hold the own coefficients' part, then the shared."""
    own_covariance = np.linalg.inv(
        weighted_gram(inputs.own, inputs.own, information) + np.diag(1 / variances[0])
    )
    across = weighted_gram(inputs.shared, inputs.own, information)
    coupling = own_covariance @ across.mT
    hessian = (weighted_gram(inputs.shared, inputs.shared, information) - across @ coupling).sum(axis=0)
    shared_covariance = np.linalg.inv(hessian + np.diag(1 / variances[1]))
    shared = shared_covariance @ (gradients[1] - (gradients[0][:, None] @ coupling).sum(axis=(0, 1)))
    own = (own_covariance @ gradients[0][:, :, None])[:, :, 0] - coupling @ shared
    return Fit(own, shared, own_covariance, shared_covariance, coupling)
