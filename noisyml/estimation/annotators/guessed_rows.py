"""Rows on which everyone guesses, such as a blurred picture or a text in another language.

The model of one tag takes a split vote on such a row for a miss, and turns the tag on. Only the row's other
tags, which are split too, show what happened. So a row with several votes is a mixture:

    P(its answers) = (1 − h) P(answers | the models of the tags) + h P(guessing the answers)

h, and how near a guess is to a coin, are fitted. Where people do not behave so, h comes out near 0.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from noisyml.estimation.annotators.lapses import LAPSE_COST, MOST_FITTED_CELLS
from noisyml.estimation.annotators.model import TINY, Floats, Parameters, TagData, TagModel
from noisyml.labels.votes import Votes

MOST_GUESSED = 0.5  # the limit on h; beyond it the models of the tags would rest on guesses


def guessed_rows(votes: Votes, tags: Sequence[TagData], parameters: Parameters) -> Floats:
    """Each row's probability that all its answers are guesses."""
    ones, answers = votes.counts()
    # A lone vote's guesses are among its lapses, and a single tag's are close calls.
    rows = np.flatnonzero(np.count_nonzero(answers > 1, axis=1) > 1)
    guessed = np.zeros(len(votes))
    if not len(rows):
        return guessed
    shares, log_likelihoods = np.array([data.share for data in tags]), np.zeros(len(votes))
    for tag, data in enumerate(tags):
        log_likelihoods += TagModel(data.without_verified(), parameters.of_tag(tag)).row_log_likelihoods

    def log_weights(fitted: Floats, at: NDArray[np.intp]) -> tuple[Floats, Floats]:
        share, toward_a_coin = fitted
        guess_rate = shares + toward_a_coin * (0.5 - shares)
        if_guessed = ones[at] @ np.log(guess_rate) + (answers[at] - ones[at]) @ np.log1p(-guess_rate)
        return np.log1p(-share) + log_likelihoods[at], np.log(share + TINY) + if_guessed

    sample = rows[:: 1 + len(rows) * len(shares) // MOST_FITTED_CELLS]

    def cost(fitted: Floats) -> float:
        return float(LAPSE_COST * fitted[0] / MOST_GUESSED - np.logaddexp(*log_weights(fitted, sample)).sum())

    fitted = minimize(cost, [0.05, 0.5], bounds=[(0, MOST_GUESSED), (0, 1)], options={"ftol": 1e-7}).x
    usual, unusual = log_weights(fitted, rows)
    guessed[rows] = expit(unusual - usual)
    return guessed
