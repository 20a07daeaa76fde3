"""Prediction-powered measurement: sum a model's predictions over all rows, and add the sample's residuals.

Each residual counts for as many rows as its own stands for, so the sum is unbiased however wrong the model
is. A good model only makes it more precise. Intervals are Clopper and Pearson's, at the count that would be
as precise: normal ones fail when the sample holds few errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from noisyml.estimation.class_conditional import single_tags
from noisyml.estimation.intervals import Measurement
from noisyml.labels import Labels
from noisyml.labels.plan import ReviewPlan, Sampling, sampling_weights
from noisyml.losses.base import Array, row_chunks
from noisyml.noise import Block

# Unless a reason is given, these values are judgements, settled in simulations.
# A sample that holds no error has no variance, so this many more are supposed, at its typical weight.
UNSEEN_ERRORS = 0.5
UNSEEN_ROWS = 2.0  # the same for the total, in rows with as many errors as those that make its variance
LEAST_VARIANCE = 0.01  # of a number of errors, so that it has an interval even when every row is verified
HARD_ROWS_SCORE = 3.0  # the z-score from which errors count as falling on hard rows


@dataclass(frozen=True)
class Sample:
    """The rows that were checked or drawn. All but ``rows`` is those rows × tags, or × any other columns.

    ``weights`` says how many rows an answered cell stands for, and ``unanswered`` the same of a cell that
    was drawn and got no answer.
    """

    rows: Array
    true: Array
    weights: Array
    unanswered: Array

    @classmethod
    def of(cls, verified: Labels, sampling: Sampling, counted: Array) -> "Sample":
        """``counted`` is rows × tags: the cells that the totals run over."""
        by_row, sampled = sampling_weights(sampling, verified)
        rows = np.flatnonzero(by_row)
        answered = verified.known[rows] & counted[rows]
        if not isinstance(sampling, ReviewPlan):  # each tag has a plain random sample of its own
            weights = answered * counted.sum(axis=0) / np.maximum(answered.sum(axis=0), 1)
            return cls(rows, verified.values[rows], weights, np.zeros_like(weights))
        drawn = by_row[rows, None] * (sampled[rows, None] & counted[rows])
        answered_share = (drawn * answered).sum(axis=0) / np.maximum(drawn.sum(axis=0), 1)
        weights = np.where(drawn > 0, drawn / np.where(answered_share > 0, answered_share, 1), 1) * answered
        return cls(rows, verified.values[rows], weights, drawn * ~answered)

    def variance(self, effects: Array, predicted: Array) -> Array:
        """Per tag, that of Σ weight · effect · (true − predicted): what is seen, or else what is expected."""
        spread = self.weights * (self.weights - 1) * np.square(effects)
        observed, expected = (
            spread * part for part in (np.square(self.true - predicted), predicted * (1 - predicted))
        )
        return np.maximum(observed.sum(axis=0), expected.sum(axis=0))

    def slack(self, effects: Array, predicted: Array) -> Array:
        """Per tag, how far that sum may be off because the rows without an answer are not like the others."""
        return (self.unanswered * np.abs(effects) * 2 * predicted * (1 - predicted)).sum(axis=0)

    def unseen(self, among: Array) -> Array:
        """Per tag, the variance that the errors which the sample happened to miss would add."""
        weights = self.weights * among
        return (
            UNSEEN_ERRORS
            * (weights * (self.weights - 1)).sum(axis=0)
            / np.maximum((weights > 0).sum(axis=0), 1)
        )


def as_count(share: float, variance: float, n_seen: float, saw_error: bool, slack: float) -> Measurement:
    """The plain count that has this ``share`` and ``variance``. ``n_seen`` cells keep it from the ends."""
    share = float(np.clip(share, 0, 1))
    steady = (share * n_seen + UNSEEN_ERRORS) / (n_seen + 2 * UNSEEN_ERRORS)
    n_cells = float(steady * (1 - steady) / max(variance, 1e-18)) if n_seen else 0.0
    return Measurement(share, n_cells, float(slack), bool(saw_error))


def _predicted_totals(labels: Labels, predicted: Array, counted: Array) -> Array:
    """3 × tags: the given ones, and the model's false positives and false negatives."""
    totals = np.zeros((3, labels.shape[1]))
    for rows in row_chunks(labels.shape[0], 8 * labels.shape[1]):
        on = labels.values[rows].astype(bool) & counted[rows]
        parts = on, on * (1 - predicted[rows]), (counted[rows] & ~on) * predicted[rows]
        totals += [part.sum(axis=0, dtype=np.float64) for part in parts]
    return totals


def measure_rates(
    labels: Labels, predicted: Array, counted: Array, sample: Sample
) -> list[list[Measurement]]:
    """Each tag's false-positive and false-negative rate. ``predicted`` is P(true = 1), rows × tags."""
    given, model = labels.values[sample.rows].astype(np.float64), predicted[sample.rows].astype(np.float64)
    residuals = sample.weights * (sample.true - model)
    n_given, false_positives, false_negatives = _predicted_totals(labels, predicted, counted)
    false_positives = np.clip(false_positives - (residuals * given).sum(axis=0), 0, n_given)
    n_blank = counted.sum(axis=0) - n_given
    false_negatives = np.clip(false_negatives + (residuals * (1 - given)).sum(axis=0), 0, n_blank)
    sides = []
    for state, errors, right in (
        (0, false_positives, n_blank - false_negatives),
        (1, false_negatives, n_given - false_positives),
    ):
        n_true, among = np.maximum(errors + right, 1), sample.true == state
        rate, n_seen = errors / n_true, ((sample.weights > 0) & among).sum(axis=0)
        effects = ((given != state) - rate) / n_true
        steady = (errors + UNSEEN_ERRORS) / (n_true + 2 * UNSEEN_ERRORS)
        variance = sample.variance(effects, model) + sample.unseen(among) * ((1 - 2 * rate) / n_true) ** 2
        variance += steady * (1 - steady) / n_true  # the rows are themselves a sample of the labellers' work
        saw_error = ((sample.weights > 0) & among & (given != state)).any(axis=0)
        sides.append(list(map(as_count, rate, variance, n_seen, saw_error, sample.slack(effects, model))))
    return [list(pair) for pair in zip(*sides, strict=True)]


def measure_errors(labels: Labels, predicted: Array, counted: Array, sample: Sample) -> Measurement:
    """The share of the counted cells that are wrong. The cells of a row may err together."""
    given, model = labels.values[sample.rows].astype(np.float64), predicted[sample.rows].astype(np.float64)
    effects, n_cells = 1 - 2 * given, max(1, int(counted.sum()))
    residuals = effects * (sample.true - model)
    total = _predicted_totals(labels, predicted, counted)[1:].sum() + (sample.weights * residuals).sum()
    by_row = (np.sqrt(sample.weights * np.maximum(sample.weights - 1, 0)) * residuals).sum(axis=1)
    variance = max(np.square(by_row).sum(), sample.variance(effects, model).sum())
    # A few rows with many errors make most of the variance, and a sample may hold too few of them.
    squares = np.square((residuals * (sample.weights > 0)).sum(axis=1))
    typical_square = max(1.0, np.square(squares).sum() / max(squares.sum(), 1e-9))
    variance += UNSEEN_ROWS * typical_square * sample.unseen(np.ones_like(given)).mean() / UNSEEN_ERRORS
    variance = max(variance, LEAST_VARIANCE)
    n_seen, slack = int(np.count_nonzero(sample.weights)), sample.slack(effects, model).sum()
    saw_error = bool(((sample.weights > 0) & (sample.true != given)).any())
    return as_count(total / n_cells, variance / n_cells**2, n_seen, saw_error, slack / n_cells)


def errs_on_hard_rows(labels: Labels, proba: Array, sample: Sample, blocks: Sequence[Block]) -> bool:
    """Whether, within each tag and true value, the errors are where the features point the wrong way."""
    # In a group, a false tag rightly depends on which other tag is true, and so on the features.
    is_single = np.isin(np.arange(labels.shape[1]), single_tags(blocks)[0])
    by_row = np.zeros(len(sample.rows))
    given, ranks = labels.values[sample.rows], rankdata(proba[sample.rows], axis=0) / len(sample.rows)
    for state in (0, 1):
        weights = sample.weights * (sample.true == state) * (is_single | (state == 1))
        centred = [
            part - (part * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
            for part in (given, ranks)
        ]
        by_row += (weights * centred[0] * centred[1]).sum(axis=1)
    return bool(by_row.sum() > HARD_ROWS_SCORE * np.linalg.norm(by_row - by_row.mean()))
