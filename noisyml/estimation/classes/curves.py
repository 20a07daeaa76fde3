"""What shows each class's slips, whatever the shape of the classifier's probabilities.

A flexible classifier learns the noise itself, such as 0.7 and 0.3 on all plain rows of a class. Its
probabilities then explain the labels as well as any confusion matrix can. Two things give the noise away. The
share of a class's rows that are given another stays level along the ranking, as that of a tag does. And the
probabilities themselves have a *plateau* short of 1, which takes far fewer rows to see.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp

from noisyml._base.pytorch import torch
from noisyml.estimation.anchors.flips import unnamed_flips
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.classes.anchors import Anchors
from noisyml.estimation.classes.rows import ClassRows
from noisyml.estimation.rates.anchor_curve import FEWEST_ANCHORS

# These values are judgements.
MOST_CURVES = 32  # of the largest classes; the others borrow from them
LEAST_DEVIATION = 0.005  # of a rate
# A class's probability is read at these shares of its rows, from the surest down. A plateau has even odds
# if it falls between them by LARGEST_FALL of its height above chance (overlapping classes lose half), or by
# FALL_TO_NOISE of the noise that the plateau would imply. Its odds go with that ratio to the power STEEPNESS.
PLATEAU_ENDS, LARGEST_FALL, FALL_TO_NOISE, STEEPNESS = (0.1, 0.5), 0.25, 0.5, 6
RECOGNISED_SHARE = 0.8  # a plateau needs classes that beat chance to hold this share of the labels
SUREST = 1e-30  # no curve makes clean labels, or slips, less likely than this


@dataclass(frozen=True)
class Curves:
    """For some ``classes``, the ``means`` and ``deviations`` of their miss rates, if those are above 0."""

    classes: NDArray[np.intp]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]
    log_odds: float  # that the labels have slips at all
    plateau: float = 0.0  # the probability of one; the classifier has then learned the mix-ups too

    @classmethod
    def of(cls, observed: ClassRows, anchors: Anchors, proba: NDArray[np.float32]) -> "Curves":
        """``proba`` is calibrated to the given classes."""
        evidence, sizes = observed.evidence, observed.class_sizes
        classes = np.argsort(-sizes, kind="stable")[:MOST_CURVES]
        classes = classes[(sizes[classes] >= FEWEST_ANCHORS) & (sizes[classes] < sizes.sum())]
        if not (len(classes) and evidence.has_features and evidence.has_distinct_rows):
            return cls.none()
        # Against the other classes, since a log probability near 0 has too few digits to rank by.
        logits = observed.logits
        scores = [logits[:, at] - logsumexp(np.delete(logits, at, axis=1), axis=1) for at in classes]
        counts = count_ranked(
            evidence.without_fold_shifts(evidence.tensor(np.column_stack(scores))),
            evidence.given[:, torch.from_numpy(classes)],
            evidence.tensor(observed.counted)[:, None].expand(-1, len(classes)),
        )
        misses = [miss for _, miss in unnamed_flips(counts, evidence.device)]
        posteriors = [miss.posterior for miss in misses if miss.posterior is not None]
        if len(posteriors) < len(classes):
            return cls.none()
        rates, masses = np.stack(posteriors, axis=1)
        clean, slips = masses[:, 0] + SUREST, masses[:, 1:] + SUREST
        is_pinned = [miss.evidence != "none" for miss in misses]  # if not, its odds are mostly the prior's
        log_odds = np.average(np.log(slips.sum(axis=1) / clean) * is_pinned, weights=sizes[classes])
        means = np.average(rates[:, 1:], axis=1, weights=slips)
        variances = np.average((rates[:, 1:] - means[:, None]) ** 2, axis=1, weights=slips)
        # On a plateau all anchors are truly sure, so that their plain count is the rate.
        plateau, n_anchors = _plateau_odds(observed, anchors, proba), anchors.counts.sum(axis=1)[classes]
        counted = (n_anchors - anchors.counts.diagonal()[classes] + anchors.error_rate) / (n_anchors + 1)
        share = plateau / (1 + plateau)
        means += share * (counted - means)
        variances += share * (counted * (1 - counted) / (n_anchors + 1) - variances)
        return cls(
            classes,
            means,
            np.sqrt(variances + LEAST_DEVIATION**2),
            float(log_odds + np.log1p(plateau)),
            share,
        )

    @classmethod
    def none(cls) -> "Curves":
        return cls(np.zeros(0, dtype=np.intp), np.zeros(0), np.zeros(0), 0.0)


def _plateau_odds(observed: ClassRows, anchors: Anchors, proba: NDArray[np.float32]) -> float:
    shares, counts = observed.class_sizes / observed.class_sizes.sum(), anchors.counts
    by_chance = counts.sum(axis=1) * shares
    is_recognised = counts.diagonal() > by_chance + np.sqrt(by_chance * (1 - shares))
    if shares[is_recognised].sum() < RECOGNISED_SHARE or is_recognised.sum() < 2:
        return 0.0
    proba = proba[observed.counted]
    by_class = pd.Series(proba.max(axis=1)).groupby(proba.argmax(axis=1))
    ends = by_class.quantile(1 - np.array(PLATEAU_ENDS)).unstack()
    weights = shares[ends.index] / shares[ends.index].sum()
    middle, top = np.sort(weights @ ends.to_numpy())
    allowed = min(LARGEST_FALL * (top - weights @ shares[ends.index]), FALL_TO_NOISE * (1 - top))
    return float(max(allowed, 0) / (top - middle + LEAST_DEVIATION)) ** STEEPNESS
