"""A weighted sample of a population of cells, and its prediction-powered totals.

A total is a model's prediction summed over the population, plus the sample's residuals. Each residual counts
for as many rows as its own stands for, so the total is unbiased however wrong the model is. A good model only
makes it more precise. Intervals are Clopper and Pearson's, at the count that would be as precise: normal ones
fail when the sample holds few errors.
"""

from dataclasses import dataclass

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.intervals import Measurement

# Unless a reason is given, these values are judgements, settled in simulations.
# A sample that holds no error has no variance, so this many more are supposed, at its typical weight.
UNSEEN_ERRORS = 0.5
UNSEEN_ROWS = 2.0  # the same for a total over all columns, in rows like those that make its variance
LEAST_VARIANCE = 0.01  # of a total, so that it has an interval even when the sample holds every row


@dataclass(frozen=True)
class Sample:
    """The rows that were drawn, with each cell's ``true`` value, 0 or 1.

    ``population`` is all rows × columns: the cells that totals run over. The other arrays have a line for
    each of ``rows``. ``weights`` says how many rows an answered cell stands for, and ``unanswered`` the same
    of a cell that was drawn and got no answer.

    Methods take ``predicted``, a model's P(true = 1) of the sampled cells that has not seen their values,
    and ``effects``, by how much each cell's being 1 raises the total in question.
    """

    population: Array
    rows: Array
    true: Array
    weights: Array
    unanswered: Array

    def columns(self, kept: Array) -> "Sample":
        parts = self.true, self.weights, self.unanswered
        return Sample(self.population[:, kept], self.rows, *(part[:, kept] for part in parts))

    def residuals(self, predicted: Array) -> Array:
        """What each sampled cell adds to the model's total of true cells."""
        return self.weights * (self.true - predicted)

    def variance(self, effects: Array, predicted: Array) -> Array:
        """Of each column's total: what the sample shows, or what the model expects if that is more."""
        spread = self.weights * (self.weights - 1) * np.square(effects)
        observed, expected = np.square(self.true - predicted), predicted * (1 - predicted)
        return np.maximum((spread * observed).sum(axis=0), (spread * expected).sum(axis=0))

    def variance_by_rows(self, residuals: Array) -> float:
        """Of the total of these unweighted ``residuals`` over all columns. A row's may go together."""
        spread = np.sqrt(self.weights * np.maximum(self.weights - 1, 0))
        return float(np.square((spread * residuals).sum(axis=1)).sum())

    def joint_variance(self, effects: Array, predicted: Array) -> float:
        """Of the total over all columns."""
        residuals = effects * (self.true - predicted)
        variance = max(self.variance_by_rows(residuals), self.variance(effects, predicted).sum())
        # A few rows with many errors make most of the variance, and a sample may hold too few of them.
        squares = np.square((residuals * (self.weights > 0)).sum(axis=1))
        typical_square = max(1.0, np.square(squares).sum() / max(squares.sum(), 1e-9))
        unseen = UNSEEN_ROWS * typical_square * self.unseen(np.ones_like(predicted)).mean() / UNSEEN_ERRORS
        return max(variance + unseen, LEAST_VARIANCE)

    def slack(self, effects: Array, predicted: Array) -> Array:
        """How far each column's total may be off because the rows without an answer are unlike the others."""
        return (self.unanswered * np.abs(effects) * 2 * predicted * (1 - predicted)).sum(axis=0)

    def unseen(self, among: Array) -> Array:
        """For each column, the variance that the errors which the sample happened to miss would add."""
        weights = self.weights * among
        n_cells = np.maximum((weights > 0).sum(axis=0), 1)
        return UNSEEN_ERRORS * (weights * (self.weights - 1)).sum(axis=0) / n_cells


def steadied(count: Array | float, total: Array | float) -> Array:
    """A share that is kept from 0 and 1, where a binomial variance would vanish."""
    return np.divide(count + UNSEEN_ERRORS, total + 2 * UNSEEN_ERRORS)


def as_measurement(
    share: float, variance: float, n_seen: float, saw_error: bool, slack: float
) -> Measurement:
    """The plain count that has this ``share`` and ``variance``. The sample held ``n_seen`` cells."""
    share = float(np.clip(share, 0, 1))
    steady = steadied(share * n_seen, n_seen)
    n_cells = float(steady * (1 - steady) / max(variance, 1e-18)) if n_seen else 0.0
    return Measurement(share, n_cells, float(slack), bool(saw_error))


def count_pairs(first: Array, second: Array, size: int, weights: Array | None = None) -> Array:
    """Size × size: the weighted number of each pair of codes. A pair with a negative code is left out."""
    both = (first >= 0) & (second >= 0)
    counts = np.bincount(
        first[both] * size + second[both], None if weights is None else weights[both], size**2
    )
    return counts.reshape(size, size).astype(np.float64)


def effective_counts(totals: Array, squares: Array) -> Array:
    """Each line of weighted ``totals`` as the counts of a plain sample that is as precise (Kish's size).

    ``squares`` holds each line's sum of squared weights.
    """
    return totals * (totals.sum(axis=1) / np.where(squares > 0, squares, 1))[:, None]
