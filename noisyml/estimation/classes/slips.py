"""Two explanations of the labels, with slips and nearly clean, and how likely each is."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from noisyml.cpe.devices import default_torch_modes
from noisyml.cpe.objectives import Softmax
from noisyml.estimation.classes.anchors import Anchors
from noisyml.estimation.classes.batches import Scores
from noisyml.estimation.classes.curves import Curves
from noisyml.estimation.classes.model import ClassModel
from noisyml.estimation.classes.rows import ClassRows

# Unless a reason is given, these values are judgements.
# The error rate of labels in which no slips show. Above 0, so that a single blatant error is still flagged,
# and the other rows are ranked.
UNSEEN_RATE = 0.005
FEWEST_COUNTS = 20  # with fewer anchors, verified rows and repeated votes, no matrix is fitted
# The log-likelihood that slips must gain to be as likely as before: what a free rate gains by chance, and by
# being picked from all rates. Where the errors fall is decided in the same way, by twice as much.
LEAST_GAIN = 1.5
LEAST_WEIGHT = 0.01  # an explanation that is less likely is dropped
# Below this error rate, training through the matrix gains nothing, and its sharper logits would only make
# the classifier's own surest mistakes look like slips.
WORTH_SHARPENING = 0.03
# Through the matrix, a class whose labels all pass for noise has no best logit: it sinks until the solver
# stops, in each fold to another depth.
LEAST_LOGIT = -30.0


class Explanation(NamedTuple):
    weight: float
    model: ClassModel
    has_slips: bool


@default_torch_modes()
def explain(observed: ClassRows) -> list[Explanation]:
    """The explanations that the data allow, likeliest first. Their weights sum to 1."""
    labels, logits = observed.labels, observed.logits
    anchors = Anchors.find(observed, logits)
    nearly_clean = np.eye(labels.shape[1]) * (1 - UNSEEN_RATE) + UNSEEN_RATE / labels.shape[1]
    if (labels.n_votes > 1).sum() >= FEWEST_COUNTS:  # votes that differ need no test
        return [Explanation(1.0, _sharpened(_with_slips(observed, anchors, Curves.none())), True)]
    no_anchors = Anchors(np.zeros_like(nearly_clean))
    scores = Scores(observed, [logits], no_anchors.mix_ups)
    clean = ClassModel.start(scores, no_anchors, Curves.none(), nearly_clean).fitted()
    if anchors.counts.sum() < FEWEST_COUNTS:
        return [Explanation(1.0, clean, False)]
    curves = Curves.of(observed, anchors, np.exp(clean.beliefs().log_prior))
    noisy = _with_slips(observed, replace(anchors, plateau=curves.plateau), curves)
    weight = _chance_of_slips(noisy, clean)
    both = [Explanation(weight, _sharpened(noisy, weight), True), Explanation(1 - weight, clean, False)]
    likelier, other = sorted(both, key=lambda explanation: -explanation.weight)
    return [likelier, other] if other.weight >= LEAST_WEIGHT else [likelier._replace(weight=1.0)]


@default_torch_modes()
def with_known_slips(observed: ClassRows, confusion: NDArray[np.float64]) -> ClassModel:
    """The model to judge the rows by, for a confusion matrix that is given."""
    excess = confusion - np.diag(confusion.diagonal())
    excess = (excess - 2 * excess.sum(axis=1, keepdims=True) / len(excess)).clip(
        0
    )  # well above an even spread
    scores = Scores(observed, [observed.logits], sparse.csr_array(excess, dtype=np.float32))
    return _sharpened(
        ClassModel.start(scores, Anchors(np.zeros_like(confusion)), Curves.none(), confusion).fitted()
    )


def _with_slips(observed: ClassRows, anchors: Anchors, curves: Curves) -> ClassModel:
    """The errors fall on all classes alike, or on each by its size if that is clearly likelier.

    A slip of the hand lands anywhere, but a labeller in doubt seldom picks a rare class. Beside rare classes,
    an even spread would need a mix-up for every pair of the common ones.
    """

    def fitted(anchors: Anchors) -> ClassModel:
        return ClassModel.start(
            Scores(observed, [observed.logits], anchors.mix_ups), anchors, curves
        ).fitted()

    even, sized_anchors = fitted(anchors), replace(anchors, pulls=observed.class_sizes + 0.5)
    if sized_anchors.gain_of_pulls <= 0:
        return even
    sized = fitted(sized_anchors)
    gain = (sized.log_likelihoods - even.log_likelihoods).sum() - (sized.matrix_cost - even.matrix_cost)
    return sized if gain > 2 * LEAST_GAIN else even


def _chance_of_slips(noisy: ClassModel, clean: ClassModel) -> float:
    """The curves' odds times the ratio of the likelihoods, which is shrunk for its own sampling error."""
    gains = noisy.log_likelihoods - clean.log_likelihoods
    gain = (gains.sum() - noisy.matrix_cost - LEAST_GAIN) / np.sqrt(1 + np.pi / 8 * gains.var() * len(gains))
    return float(expit(noisy.curves.log_odds + gain))


def _error_rate(model: ClassModel) -> float:
    return float(np.average(1 - model.confusion.diagonal(), weights=model.scores.observed.class_sizes))


def _sharpened(model: ClassModel, weight: float = 1.0) -> ClassModel:
    """Fit again, with the logits of a classifier that was trained through the model's confusion matrix."""
    observed = model.scores.observed
    is_possible = observed.evidence.data is not None and observed.evidence.cpe.supports(Softmax)
    if not is_possible or weight * _error_rate(model) < WORTH_SHARPENING:
        return model
    labels, evidence = observed.labels, model.beliefs().evidence
    likelihoods = np.exp(evidence - evidence.max(axis=1, keepdims=True)) * (labels.n_votes > 0)[:, None]
    logits = observed.evidence.cross_fit_classes(Softmax, likelihoods).clamp(min=LEAST_LOGIT).cpu().numpy()
    anchors = model.anchors
    if model.known is None:
        anchors = replace(anchors, counts=Anchors.find(observed, logits).counts)
    mix_ups = model.scores.mix_ups if model.known is not None else anchors.mix_ups
    return ClassModel.start(
        Scores(observed, [observed.logits, logits], mix_ups), anchors, model.curves, model.known
    ).fitted()
