"""What verified rows add: where the errors are, and how many there are."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from noisyml.estimation.classes.bounds import count_pairs
from noisyml.estimation.classes.likelihood import Beliefs
from noisyml.estimation.classes.observations import ClassObservations
from noisyml.labels.classes import UNKNOWN

# The log posterior is a weighted sum of the features' log prior, the votes' evidence and the votes' shares.
# These are the weights of Bayes' rule, and how far verified rows are expected to move them (a judgement).
BAYES_WEIGHTS, WEIGHT_SPREADS = np.array([1.0, 1.0, 0.0]), np.array([0.4, 0.4, 3.0])


def posterior_of(observations: ClassObservations, beliefs: Beliefs) -> NDArray[np.float32]:
    """Rows × classes: Bayes' rule, reweighed to fit the verified rows. No row's own answer is filled in.

    Close calls make a given class less sure than the slips alone imply, and only verified rows show that.
    """
    rows = np.flatnonzero(observations.sampled != UNKNOWN)
    if len(rows) == 0:
        return softmax(beliefs.log_prior + beliefs.evidence, axis=1)
    shares = observations.labels.shares.astype(np.float32)
    terms = np.stack([beliefs.log_prior[rows], beliefs.evidence[rows], shares[rows].toarray()], axis=2)
    at_truth = terms[np.arange(len(rows)), observations.sampled[rows]].sum(axis=0, dtype=np.float64)

    def loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        log_posterior, shifts = (
            log_softmax(terms @ weights, axis=1),
            (weights - BAYES_WEIGHTS) / WEIGHT_SPREADS,
        )
        loss = shifts @ shifts / 2 - log_posterior[np.arange(len(rows)), observations.sampled[rows]].sum()
        return loss, np.tensordot(np.exp(log_posterior), terms, 2) - at_truth + shifts / WEIGHT_SPREADS

    weights = minimize(loss_and_gradient, BAYES_WEIGHTS, jac=True, method="L-BFGS-B").x.astype(np.float32)
    logits = weights[0] * beliefs.log_prior + weights[1] * beliefs.evidence + weights[2] * shares.toarray()
    return softmax(logits, axis=1)


def sampling_weights(observations: ClassObservations) -> NDArray[np.float64]:
    """How many labelled rows each verified row stands for; 0 for all other rows."""
    weights, rows = np.zeros(observations.labels.n_rows), observations.sampled != UNKNOWN
    if observations.inclusion is not None and rows.any():
        weights[rows] = 1 / observations.inclusion[rows]
        weights *= observations.labelled.sum() / weights.sum()
    return weights


def powered_posterior(observations: ClassObservations, posterior: NDArray[np.float32]) -> NDArray[np.float32]:
    """The posterior, plus each verified row's residual times its weight; 0 in rows without a label.

    Its sums over rows estimate true counts without bias, even where the posterior is wrong. This is
    prediction-powered estimation.
    """
    weights = sampling_weights(observations).astype(np.float32)
    powered = posterior * (observations.labelled - weights)[:, None]
    rows = np.flatnonzero(weights)
    powered[rows, observations.sampled[rows]] += weights[rows]
    return powered


def checked_counts(observations: ClassObservations) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The verified rows as true × given classes, and as (wrong, all) given classes.

    Rows with unequal weights tell less, so each count is scaled to Kish's effective number of rows.
    """
    labels, weights, true = observations.labels, sampling_weights(observations), observations.sampled
    size, rows = labels.shape[1], true != UNKNOWN
    counts = count_pairs(
        true[labels.rows], labels.votes, size, (weights / labels.n_votes.clip(1))[labels.rows]
    )
    squares = np.bincount(true[rows], weights[rows] ** 2, size)
    counts *= (counts.sum(axis=1) / np.where(squares > 0, squares, 1))[:, None]
    totals = np.array([weights @ (true != labels.given), weights.sum()])
    return counts, totals * totals[1] / (squares.sum() or 1)
