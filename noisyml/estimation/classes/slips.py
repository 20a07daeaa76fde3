"""Whether the labels show slips, and the model of them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from noisyml.cpe.devices import default_torch_modes
from noisyml.cpe.objectives import Softmax
from noisyml.estimation.classes.anchors import Anchors, has_plateau
from noisyml.estimation.classes.batches import Scores
from noisyml.estimation.classes.model import ClassModel
from noisyml.estimation.classes.rows import ClassRows

# Unless a reason is given, these values are judgements.
# The error rate of labels in which no slips show. Above 0, so that a single blatant error is still flagged,
# and the other rows are ranked.
UNSEEN_RATE = 0.005
FEWEST_COUNTS = 20  # with fewer anchors, verified rows and repeated votes, no matrix is fitted
# Slips count as shown if they gain this much log-likelihood beyond their cost, and this many standard errors.
LEAST_GAIN, LEAST_STANDARD_ERRORS = 3.0, 2.0
# Below this error rate, training through the matrix gains nothing, and its sharper logits would only make
# the classifier's own surest mistakes look like slips.
WORTH_SHARPENING = 0.03
# Through the matrix, a class whose labels all pass for noise has no best logit: it sinks until the solver
# stops, in each fold to another depth.
LEAST_LOGIT = -30.0
AGREES_WITH_PLATEAU = 0.8  # a free fit stands if it finds this share of the errors that a plateau shows


@default_torch_modes()
def find_slips(observed: ClassRows) -> tuple[ClassModel, bool]:
    """The model to judge the rows by, and whether it has slips. If not, its labels are nearly clean."""
    labels, logits = observed.labels, observed.logits
    anchors = Anchors.find(observed, logits)
    nearly_clean = np.eye(labels.shape[1]) * (1 - UNSEEN_RATE) + UNSEEN_RATE / labels.shape[1]
    if (labels.n_votes > 1).sum() >= FEWEST_COUNTS:  # votes that differ need no test
        return _sharpened(_with_slips(observed, anchors)), True
    no_anchors = Anchors(np.zeros_like(nearly_clean))
    clean = ClassModel.start(
        Scores(observed, [logits], no_anchors.mix_ups), no_anchors, nearly_clean
    ).fitted()
    if anchors.counts.sum() < FEWEST_COUNTS:
        return clean, False
    noisy = _with_slips(observed, anchors)
    is_better = _is_better(noisy, clean)
    found = _error_rate(noisy) if is_better else UNSEEN_RATE
    if found < AGREES_WITH_PLATEAU * anchors.error_rate and has_plateau(
        observed, anchors, np.exp(clean.beliefs().log_prior)
    ):
        return _sharpened(_from_plateau(noisy.scores, noisy.anchors)), True
    return (_sharpened(noisy), True) if is_better else (clean, False)


@default_torch_modes()
def with_known_slips(observed: ClassRows, confusion: NDArray[np.float64]) -> ClassModel:
    """The model to judge the rows by, for a confusion matrix that is given."""
    excess = confusion - np.diag(confusion.diagonal())
    excess = (excess - 2 * excess.sum(axis=1, keepdims=True) / len(excess)).clip(
        0
    )  # well above an even spread
    scores = Scores(observed, [observed.logits], sparse.csr_array(excess, dtype=np.float32))
    return _sharpened(ClassModel.start(scores, Anchors(np.zeros_like(confusion)), confusion).fitted())


def _with_slips(observed: ClassRows, anchors: Anchors) -> ClassModel:
    """The errors fall on all classes alike, or on each by its size if that is clearly likelier.

    A slip of the hand lands anywhere, but a labeller in doubt seldom picks a rare class. Beside rare classes,
    an even spread would need a mix-up for every pair of the common ones.
    """

    def fitted(anchors: Anchors) -> ClassModel:
        return ClassModel.start(Scores(observed, [observed.logits], anchors.mix_ups), anchors).fitted()

    even, sized_anchors = fitted(anchors), replace(anchors, pulls=observed.class_sizes + 0.5)
    if sized_anchors.gain_of_pulls <= 0:
        return even
    sized = fitted(sized_anchors)
    gain = (sized.log_likelihoods - even.log_likelihoods).sum() - (sized.matrix_cost - even.matrix_cost)
    return sized if gain > LEAST_GAIN else even


def _from_plateau(scores: Scores, anchors: Anchors) -> ClassModel:
    """Take the anchors' matrix for true, then count once more, on all rows by their posterior."""
    observed = scores.observed
    beliefs = (
        ClassModel.start(scores, anchors, observed.with_dominant_diagonal(anchors.matrix)).fitted().beliefs()
    )
    posterior = softmax(beliefs.log_prior + beliefs.evidence, axis=1) * observed.counted[:, None]
    recounted = Anchors((observed.labels.shares.T @ posterior).T, anchors.pulls)
    return ClassModel.start(scores, anchors, observed.with_dominant_diagonal(recounted.matrix)).fitted()


def _is_better(noisy: ClassModel, clean: ClassModel) -> bool:
    gains = noisy.log_likelihoods - clean.log_likelihoods
    standard_error = gains.std() * np.sqrt(len(gains))
    return bool(gains.sum() - noisy.matrix_cost > max(LEAST_GAIN, LEAST_STANDARD_ERRORS * standard_error))


def _error_rate(model: ClassModel) -> float:
    return float(np.average(1 - model.confusion.diagonal(), weights=model.scores.observed.class_sizes))


def _sharpened(model: ClassModel) -> ClassModel:
    """Fit again, with the logits of a classifier that was trained through the model's confusion matrix."""
    observed = model.scores.observed
    is_possible = observed.evidence.data is not None and observed.evidence.cpe.supports(Softmax)
    if not is_possible or _error_rate(model) < WORTH_SHARPENING:
        return model
    labels, evidence = observed.labels, model.beliefs().evidence
    likelihoods = np.exp(evidence - evidence.max(axis=1, keepdims=True)) * (labels.n_votes > 0)[:, None]
    logits = observed.evidence.cross_fit_classes(Softmax, likelihoods).clamp(min=LEAST_LOGIT).cpu().numpy()
    anchors = model.anchors
    if model.known is None:
        anchors = replace(anchors, counts=Anchors.find(observed, logits).counts)
    mix_ups = model.scores.mix_ups if model.known is not None else anchors.mix_ups
    return ClassModel.start(
        Scores(observed, [observed.logits, logits], mix_ups), anchors, model.known
    ).fitted()
