"""What an estimate thinks of whole rows: which are worth a look, and which tags they probably have."""

import numpy as np
from numpy.typing import NDArray

from noisyml.diagnostics.given_labels import read_labels
from noisyml.estimation import Estimate
from noisyml.losses.base import row_chunks
from noisyml.review.sheets.rows import Positions

LEAST_SUSPECT = 0.1  # a judgement: the chance of a wrong label below which a row is not worth a look


def doubt(estimate: Estimate, rows: slice) -> NDArray[np.float32]:
    """For each of these rows, the chance that its most doubtful label is wrong."""
    labels = read_labels(estimate, None)
    return np.where(labels.known[rows], np.abs(labels.values[rows] - estimate.posterior[rows]), 0).max(axis=1)


def suspect_rows(estimate: Estimate) -> Positions:
    """The rows that are worth a look, likeliest first."""
    doubts = np.concatenate([doubt(estimate, rows) for rows in row_chunks(*estimate.posterior.shape)])
    return np.argsort(-doubts, kind="stable")[: np.count_nonzero(doubts >= LEAST_SUSPECT)]


def likeliest_tags(estimate: Estimate, row: int) -> list[int]:
    """The tags that the row probably has. Of classes that is the likeliest, however unlikely."""
    chances = estimate.posterior[row]
    is_on = (chances > 0.5) | estimate.is_one_class
    for group in estimate.exclusive_groups:
        is_on[group] &= np.arange(len(group)) == chances[group].argmax()
    return np.flatnonzero(is_on).tolist()
