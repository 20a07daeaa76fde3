"""What the ranks alone show of each class's slips, as they do of a tag's.

A flexible classifier learns the noise itself, such as 0.7 and 0.3 on all plain rows of a class. Its
probabilities then explain the labels as well as any confusion matrix can. Only the ranks give the noise away:
the share of a class's rows that are given another stays level, however sure of them the classifier is.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import logsumexp

from noisyml.estimation.anchors.flips import unnamed_flips
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.classes.rows import ClassRows
from noisyml.estimation.rates.anchor_curve import FEWEST_ANCHORS

# These values are judgements.
MOST_CURVES = 32  # of the largest classes; the others borrow from them
LEAST_DEVIATION = 0.005  # of a rate
SUREST = 1e-30  # no curve makes clean labels, or slips, less likely than this


@dataclass(frozen=True)
class Curves:
    """For some ``classes``, the ``means`` and ``deviations`` of their miss rates, if those are above 0."""

    classes: NDArray[np.intp]
    means: NDArray[np.float64]
    deviations: NDArray[np.float64]
    log_odds: float  # that the labels have slips at all

    @classmethod
    def of(cls, observed: ClassRows) -> "Curves":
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
        return cls(classes, means, np.sqrt(variances + LEAST_DEVIATION**2), float(log_odds))

    @classmethod
    def none(cls) -> "Curves":
        return cls(np.zeros(0, dtype=np.intp), np.zeros(0), np.zeros(0), 0.0)
