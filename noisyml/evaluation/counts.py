"""Precision, recall and F1 on the true labels, from estimates of each tag's hits and misses.

Each cell gets a value whose mean is its true label: the corrected label C⁻¹[given], or a guess plus the
weighted residual of a verified cell. Their sums over the predicted cells and over the others estimate the
hits and the misses without bias, and every score here is a ratio of those.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import norm

from noisyml._base.types import Array
from noisyml._stats.intervals import check_level
from noisyml.evaluation.measured import VerifiedTest
from noisyml.evaluation.scored import Scored
from noisyml.labels import LabelsLike, Tag, Votes
from noisyml.labels.plan import Sampling
from noisyml.losses.counted import ratio
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import corrected_labels

# A sample that shows few errors hides their variance. An interval of one tag supposes this many times
# ``Sample.unseen``: about two more errors, as Agresti and Coull's interval does.
UNSEEN_PER_TAG = 4.0
_CANDIDATES = np.linspace(0, 1, 2001)[:, None]  # the values that an interval is searched among


@dataclass(frozen=True)
class TagCounts:
    """Weighted cells, rows × tags, that are 0 where nothing is known; and what blurs their sums.

    ``variance`` is what the noise or the verified sample adds to the hits and to the misses, ``unseen`` the
    variance of errors that a sample may have missed, and ``slack`` how far rows without an answer may move
    the counts. Each of those is 2 × tags.
    """

    tags: tuple[Tag, ...]
    true: Array
    predicted: Array
    weights: Array
    variance: Array
    unseen: Array
    slack: Array

    @classmethod
    def of(cls, scored: Scored) -> "TagCounts":
        if scored.sample is not None:
            return cls._measured(scored, scored.sample)
        if scored.votes is None:
            return cls.from_cells(scored, *corrected_labels(scored.noise.blocks, scored.labels))
        rows, votes = scored.votes
        totals = np.zeros((2, *scored.labels.shape))
        for total, part in zip(totals, corrected_labels(scored.noise.blocks, votes), strict=True):
            np.add.at(total, rows, part)
        return cls.from_cells(scored, ratio(totals[0], totals[1]), totals[1] > 0)

    @classmethod
    def from_cells(cls, scored: Scored, true: Array, known: Array) -> "TagCounts":
        """From unbiased labels t, of whose variance t(t − 1) is an unbiased estimate."""
        weights, predicted = known * _row_weights(scored)[:, None], scored.predicted.values.astype(bool)
        if not weights.any():
            raise ValueError("Y_given has no row with enough known cells to score.")
        variance = np.maximum(_by_side(np.square(weights) * true * (true - 1), predicted), 0)
        return cls(scored.labels.tags, true, predicted, weights, variance, 0 * variance, 0 * variance)

    @classmethod
    def _measured(cls, scored: Scored, test: VerifiedTest) -> "TagCounts":
        predicted, sample = scored.predicted.values.astype(bool), test.sample("its precision and recall")
        true = test.guess.astype(np.float64)
        weights, modelled = np.broadcast_to(_row_weights(scored)[:, None], true.shape), true[sample.rows]
        true[sample.rows] += sample.residuals(modelled)
        sides = [(weights * side)[sample.rows] for side in (predicted, ~predicted)]
        variance = np.array([sample.variance(side, modelled) for side in sides])
        slack = np.array([sample.slack(side, modelled) for side in sides])
        widest = np.square(_by_side(weights * ~test.verified.known, predicted)) / 4  # of a count from 0 to n
        unseen = np.minimum(sample.unseen(np.ones_like(modelled)), widest)
        return cls(scored.labels.tags, true, predicted, weights, variance, unseen, slack)

    def totals(self) -> tuple[Array, Array, Array]:
        """Each tag's hits, misses and predicted cells. The first two may be impossible, such as below 0."""
        hits, misses = _by_side(self.weights * self.true, self.predicted)
        return hits, misses, (self.weights * self.predicted).sum(axis=0)

    def macro_f1(self) -> tuple[float, float]:
        """The mean F1 of the tags that have a known cell, each cut to what is possible; and its error."""
        hits, misses, n_predicted = self.totals()
        hits, is_scored = hits.clip(0, n_predicted), self.weights.any(axis=0)
        size = n_predicted + hits + misses.clip(0)
        f1, scale = ratio(2 * hits, size), ratio(is_scored / is_scored.sum(), size)
        return float(f1[is_scored].mean()), self._error((2 - f1) * scale, -f1 * scale, -f1 * scale, 1.0)

    def micro_f1(self) -> tuple[float, float]:
        """The F1 of all cells together, and its standard error."""
        hits, misses, n_predicted = (total.sum() for total in self.totals())
        size = n_predicted + max(hits + misses, 0)
        f1, scale = float(ratio(2 * hits, size)), ratio(np.ones(len(self.tags)), size)
        return f1, self._error((2 - f1) * scale, -f1 * scale, -f1 * scale, 1 / len(self.tags))

    def micro_precision(self) -> tuple[float, float]:
        """The share of the predictions that are right, and its error: of classes, the accuracy."""
        hits, _, n_predicted = (total.sum() for total in self.totals())
        share, scale = float(ratio(hits, n_predicted)), ratio(np.ones(len(self.tags)), n_predicted)
        return share, self._error(scale, 0 * scale, -share * scale, 1 / len(self.tags))

    def _error(self, by_hit: Array, by_miss: Array, by_prediction: Array, unseen_share: float) -> float:
        """The delta method, from a score's derivatives by each tag's totals. A row's tags may go together."""
        effects = np.where(self.predicted, by_hit * self.true + by_prediction, by_miss * self.true)
        by_row = (self.weights * effects).sum(axis=1)[self.weights.any(axis=1)]
        if len(by_row) < 2:
            return np.inf
        slopes = np.abs([by_hit, by_miss])
        hidden = unseen_share * (np.square(slopes) * self.unseen).sum() + (slopes * self.slack).sum() ** 2
        return float(np.sqrt(len(by_row) * by_row.var(ddof=1) + hidden))

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """What ``tag_scores`` returns."""
        hits, misses, n_predicted = self.totals()
        of_hits, of_misses = self.variance + UNSEEN_PER_TAG * self.unseen + np.square(self.slack)
        r, z = _CANDIDATES, float(norm.ppf((1 + level) / 2))
        possible_hits = hits.clip(0, n_predicted)
        n_true, n_either = possible_hits + misses.clip(0), n_predicted + misses.clip(0)
        # Each is hits / whole. F1 is 2J / (1 + J) for Jaccard's J, which is a plain share where F1 is not.
        shares = {
            "precision": (n_predicted, n_predicted, of_hits),
            "recall": (hits + misses, n_true, (1 - r) ** 2 * of_hits + r**2 * of_misses),
            "f1": (n_predicted + misses, n_either, of_hits + r**2 * of_misses),
        }
        columns: dict[str, object] = {"tag": list(self.tags), "n_true": n_true, "n_predicted": n_predicted}
        for name, (whole, possible_whole, blur) in shares.items():
            share = ratio(possible_hits, possible_whole, np.nan)
            reach = z**2 * (possible_whole * r * (1 - r) + blur)
            fits = np.square(possible_hits - r * possible_whole) <= reach
            fits |= (np.square(hits - r * whole) > reach).all(axis=0)  # counts that no value explains
            lower, upper = np.where(fits, r, 1).min(axis=0), np.where(fits, r, 0).max(axis=0)
            values = np.array([share, np.fmin(lower, share), np.fmax(upper, share)])
            values = 2 * values / (1 + values) if name == "f1" else values
            columns |= dict(zip((name, f"{name}_lower", f"{name}_upper"), values, strict=True))
        return pd.DataFrame(columns)


def _row_weights(scored: Scored) -> Array:
    """Scaled so that their sum is the number of equal rows that would be as precise."""
    weights = np.ones(scored.labels.shape[0]) if scored.weights is None else scored.weights
    return weights * weights.sum() / (weights @ weights)


def _by_side(cells: Array, predicted: Array) -> Array:
    """2 × tags: the sums over the predicted cells, and over the others."""
    return np.array([cells.sum(axis=0, where=side) for side in (predicted, ~predicted)])


def tag_scores(
    Y_given: LabelsLike | Votes,
    Y_pred: LabelsLike,
    noise: NoiseModel | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    Y_verified: LabelsLike | None = None,
    verified_sampling: Sampling = "random",
    level: float = 0.95,
) -> pd.DataFrame:
    """Each tag's precision, recall and F1 on the true labels, with intervals.

    It assumes what ``corrected_score`` does. The intervals are Wilson's, widened by the variance that the
    correction or the verified sample adds.

    Parameters
    ----------
    Y_given : LabelsLike or Votes
        The noisy labels. ``noise`` is that of each of several ``Votes``; without it their majority is taken.
    Y_pred : LabelsLike
        The predicted tags.
    noise : NoiseModel or None, default=None
        The noise in the given labels; None takes them to be clean. It is not used if a sample was verified.
    sample_weight : array-like of shape (n_rows,), default=None
        Each row's weight.
    Y_verified : LabelsLike, default=None
        True labels in ``Y_given``'s shape, and NaN where nobody checked.
    verified_sampling : {"random", "selected"} or ReviewPlan, default="random"
        How those were chosen.
    level : float, default=0.95
        The confidence level.

    Returns
    -------
    DataFrame
        tag, n_true (estimated) and n_predicted, then precision, recall and f1, each with its ``_lower`` and
        ``_upper`` bound. A share of nothing, such as the precision of a tag that is never predicted, is NaN.

    Examples
    --------
    Half of the true tags are missed, so a precision of 0.4 on the given labels stands for 0.8:

    >>> from noisyml import IFN
    >>> scores = tag_scores([[1]] * 40 + [[0]] * 60, [[1]] * 100, IFN(0, 0.5))
    >>> scores[["precision", "precision_lower", "precision_upper"]].round(1).values.tolist()
    [[0.8, 0.6, 1.0]]
    """
    check_level(level)
    scored = Scored.read(Y_given, Y_pred, noise, sample_weight, Y_verified, verified_sampling)
    return TagCounts.of(scored).table(level)
