"""How many of a tag's answers can be wrong if the whole crowd leans one way.

Disagreements bound the errors only where the true value is the likelier answer. A tag that is missed more
often than given breaks that. A *witness* that the tag is there bounds its misses all the same: wherever the
witness is wrong, it only adds to the noes that are counted. The witness is another vote on the row. For a
lone vote it is the features, on the rows that they rank highest. False positives are bounded likewise.
"""

import numpy as np
from numpy.typing import NDArray

from noisyml._stats.intervals import at_most
from noisyml.estimation.annotators.model import Floats
from noisyml.estimation.annotators.rates import Counts
from noisyml.estimation.rates.anchor_curve import MOST_MISSED, AnchorCurve, anchor_sizes


def most_errors(ones: Counts, answers: Counts, logits: Floats, level: float) -> Floats:
    """The most errors, false positives and misses among one tag's answers. The arrays go by rows."""
    lone, shared = answers == 1, answers > 1
    by_features = _errors(_anchor_bounds(ones[lone], logits[lone], level), ones[lone], answers[lone])
    ones, answers = ones[shared], answers[shared]
    n_splits = np.sum(ones * (answers - ones) / (answers - 1)).round().astype(np.int64)
    rates = at_most(n_splits, np.array([(answers - ones).sum(), ones.sum()]), (1 - level) / 2)
    by_votes = _errors(rates, ones, answers)
    # Each of the two kinds explains all split votes by itself, so they do not add up.
    return np.array([by_features.sum() + by_votes.max(), *(by_features + by_votes)])


def _anchor_bounds(given: Counts, logits: Floats, level: float) -> Floats:
    """Upper bounds on the rates of false positives and of misses, from the rows at both ends of a ranking."""
    if not len(given):
        return np.zeros(2)
    # Tied rows, which without features are all rows, count as their mean. Their order says nothing.
    _, rank, n_tied = np.unique(logits, return_inverse=True, return_counts=True)
    ranked = np.repeat(np.bincount(rank, given) / n_tied, n_tied)
    sizes = anchor_sizes(len(given)).clip(max=len(given))
    counts = (wrong.cumsum()[sizes - 1].round().astype(np.int64) for wrong in (ranked, 1 - ranked[::-1]))
    return np.array([AnchorCurve(sizes, count).upper((1 + level) / 2).min() for count in counts])


def _errors(rates: Floats, ones: Counts, answers: Counts) -> NDArray[np.float64]:
    """The false positives if there are no misses, and the misses if there are no false positives."""
    right, rates = np.array([(answers - ones).sum(), ones.sum()]), np.minimum(rates, MOST_MISSED)
    return np.minimum(right * rates / (1 - rates), right[::-1], dtype=np.float64)
