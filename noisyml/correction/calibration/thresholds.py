"""Thresholds for macro and micro F1, chosen on out-of-fold scores.

The best rule for either gives a tag where its probability passes a threshold: one for each tag, or one for
all.

1. Give each cell a target whose mean is its true label: the corrected label, or the posterior.
2. Count the rows and sum the targets in narrow bins of the score. That gives the F1 of every threshold.
3. For macro F1, shrink each tag's sums towards what its scores promise, as all tags together bear them out.
4. Smooth the bins a little, and take the threshold with the highest F1.

Micro F1 compares the tags with one another. A miss rate scales its tag's probabilities, so an error in one
misplaces the whole tag. Uncertain miss rates are therefore drawn together first, which leaves the tags'
thresholds a little apart.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from noisyml._base.types import Array
from noisyml.correction.calibration.recalibrated import PosteriorCoding, RecalibratedPlugInCoding
from noisyml.correction.coding import Coding, DecisionRule
from noisyml.correction.training import Training
from noisyml.estimation import NoiseEstimate
from noisyml.losses import Hamming
from noisyml.losses.counted import MACRO_F1, ratio

STEP = 0.05  # between the candidate thresholds, in logits
CANDIDATES = expit(np.arange(-8, 8 + STEP / 2, STEP))
# These are judgements, settled on the benchmark's development sets.
SMOOTHING = 0.2  # in logits: one lucky row does not make a peak
CALIBRATION_WIDTH = 0.5  # in logits: the scale on which all tags together correct the scores
PRIOR_POSITIVES = 30.0  # a tag's own targets count half when they give its total to 1 part in √30
LEAST_SPREAD = 0.05  # the standard deviation that the tags' true miss rates are taken to have, at least
LEAST_SPAN = 0.1  # drawing rates together takes no tag's 1 − a − b below this
_TIE = 1e-9  # values of F1 that differ by less are equal


@dataclass(frozen=True, eq=False)
class Thresholds(DecisionRule):
    """Gives each tag whose probability is above its threshold.

    Of tags that exclude one another, that one is given whose margin over its threshold is worth most.
    """

    thresholds: Array  # one for each tag, on the scale of ``predict_proba``
    worth: Array  # what a hit of each tag adds to the score

    @classmethod
    def fit(cls, training: Training, coding: Coding, goal: str) -> Self:
        """Choose them for "macro_f1" or "micro_f1". Step 1 goes by what the learner itself trusts."""
        labels, scale = training.labels, np.ones(training.labels.shape[1])
        if isinstance(coding, PosteriorCoding):
            outputs, (targets, known) = training.soft_logits, training.soft_labels()
        elif isinstance(coding, RecalibratedPlugInCoding):
            outputs, a, b = training.given_logits, coding.false_positive, coding.false_negative
            if goal != MACRO_F1:
                assert training.estimate is not None
                scale = _pooling_factors(training.estimate, a, b)
            targets, known = training.overrule((labels.values - a) / (1 - a - b) * scale, labels.known)
        else:
            outputs, (targets, known) = training.held_out_outputs(coding), training.targets(Hamming())
        weights = np.broadcast_to(True if known is None else known > 0, targets.shape)
        if training.weights is not None:
            weights = weights * (training.weights / training.weights.mean())[:, None]
        scores = coding.marginals(outputs) * scale
        thresholds, worth = choose_thresholds(scores, targets, weights, per_tag=goal == MACRO_F1)
        return cls(thresholds / scale, worth)

    def decide(self, coding: Coding, outputs: Array) -> NDArray[np.uint8]:
        gains = (coding.marginals(outputs) - self.thresholds) * self.worth
        predicted = (gains > 0).astype(np.uint8)
        for block in coding.noise.blocks:
            if len(columns := list(block.columns)) > 1:
                predicted[:, columns] = block.states[(gains[:, columns] @ block.states.T).argmax(axis=1)]
        return predicted


def _pooling_factors(estimate: NoiseEstimate, a: Array, b: Array) -> Array:
    """What each tag's probabilities are multiplied by, if each miss rate is shrunk as far as it is unsure."""
    variances = np.zeros(len(b))
    for rate in estimate.entries:
        if rate.parameter == "false_negative":  # a 95% interval is about four standard errors wide
            variances[estimate.noise.blocks[rate.block].columns[0]] = (np.ptp(rate.interval(0.95)) / 4) ** 2
    typical = np.average(b, weights=1 / (variances + LEAST_SPREAD**2))
    between = max(np.mean(np.square(b - typical) - variances), LEAST_SPREAD**2)
    pooled, span = typical + between / (between + variances) * (b - typical), 1 - a - b
    return span / np.maximum(1 - a - pooled, np.minimum(span, LEAST_SPAN))


def choose_thresholds(scores: Array, targets: Array, weights: Array, per_tag: bool) -> tuple[Array, Array]:
    """Steps 2 to 4, from three arrays of rows × tags: each tag's threshold, and the worth of its hits."""
    n_tags = scores.shape[1]
    sums, variances = np.empty((3, n_tags, len(CANDIDATES) + 1)), np.empty((n_tags, 1))
    for tag in range(n_tags):
        score, target, weight = scores[:, tag].clip(0, 1), targets[:, tag], weights[:, tag].astype(np.float64)
        bins = np.searchsorted(CANDIDATES, score)
        sums[:, tag] = [np.bincount(bins, weight * part, sums.shape[2]) for part in (1, target, score)]
        variances[tag] = np.square(weight * (target - score)).sum()
    rows, found, promised = sums
    if per_tag:
        thresholds, sizes = _best(rows, _shrunk(rows, found, promised, variances))
    else:
        thresholds, sizes = _best(rows.sum(axis=0, keepdims=True), found.sum(axis=0, keepdims=True))
    was_seen = ((targets > 0) & (weights > 0)).any(axis=0)  # nothing says that any other tag ever applies
    return np.where(was_seen, thresholds, 1.0), np.ones(n_tags) / np.maximum(sizes, 1)


def _shrunk(rows: Array, found: Array, promised: Array, variances: Array) -> Array:
    """Step 3: tags × bins of true cells. ``variances`` are those of each tag's total of targets."""
    excess, n_rows = (_smooth(part.sum(axis=0), CALIBRATION_WIDTH) for part in (found - promised, rows))
    expected = (promised + rows * excess / (n_rows + 1)).clip(0, rows)
    squared_total = np.square(expected.sum(axis=1, keepdims=True))
    trust = ratio(squared_total, squared_total + PRIOR_POSITIVES * variances)
    return trust * found + (1 - trust) * expected


def _best(rows: Array, true: Array) -> tuple[Array, Array]:
    """Step 4, for each line of bins: the threshold, and the true and predicted cells that F1 divides by."""
    n_predicted, hits = (_smooth(part, SMOOTHING)[:, ::-1].cumsum(axis=1)[:, -2::-1] for part in (rows, true))
    hits = hits.clip(0, n_predicted)
    sizes = n_predicted + np.maximum(true.sum(axis=1, keepdims=True), hits)
    f1 = ratio(2 * hits, sizes)
    ties = (np.flatnonzero(line >= line.max() - _TIE) for line in f1)
    best = np.array([tied[len(tied) // 2] for tied in ties])  # the middle of a gap between the scores
    return CANDIDATES[best], sizes[np.arange(len(best)), best]


def _smooth(bins: Array, width: float) -> Array:
    return gaussian_filter1d(bins, width / STEP, axis=-1)
