"""The errors that were found, however their rows were chosen. No lower end lies below them."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from noisyml.estimation.answers import Answers
from noisyml.estimation.figures import Figures
from noisyml.estimation.rates.rate import Rate

_Estimate = TypeVar("_Estimate", bound=Figures)


def with_found_errors(estimate: _Estimate, answers: Answers) -> _Estimate:
    """Each rate's ``found``: its errors, over all the answers that could be of its true state."""
    verified = estimate.verified
    if verified is None:
        return estimate
    rows = np.flatnonzero(verified.known.any(axis=1))
    (yes, no), n_answers = answers.take(rows), answers.total.sum(axis=0, dtype=np.float64)
    is_on, is_off = verified.values[rows] == 1, verified.known[rows] & (verified.values[rows] == 0)
    errors = np.array([(yes * is_off).sum(axis=0), (no * is_on).sum(axis=0)])
    most = n_answers - np.array([((yes + no) * other).sum(axis=0) for other in (is_on, is_off)])

    def with_floor(rate: Rate) -> Rate:
        columns = estimate.columns_of(rate)
        if rate.cell is None or len(columns) > 1:
            return rate
        cell = rate.cell[0], columns[0]
        return replace(rate, found=float(errors[cell] / max(most[cell], 1)))

    return replace(estimate, entries=tuple(map(with_floor, estimate.entries)))
