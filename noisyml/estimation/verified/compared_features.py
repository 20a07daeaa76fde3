"""The features of verified rows beside those of the others, as counts for ``randomness.py``."""

import numpy as np
from numpy.typing import NDArray

from noisyml.cpe.data.parts import dense, gather_rows
from noisyml.cpe.stack.survey import MOST_FILLED, Survey
from noisyml.estimation.verified.randomness import Counts, count_events

MOST_ROWS = 2000  # of the verified ones; more add time, but hardly any power


def compared_features(
    survey: Survey, is_sampled: NDArray[np.bool_], is_labelled: NDArray[np.bool_]
) -> tuple[Counts, int, int] | None:
    """Filled columns and an encoder's first vector count by their values, and the others by being there."""
    shuffled = survey.data.drawn_rows(survey.data.n_rows)
    rows = shuffled[(is_sampled & is_labelled)[shuffled]][:MOST_ROWS]
    others = np.flatnonzero((~is_sampled & is_labelled)[survey.rows])
    if not (len(rows) and len(others)):
        return None
    sides = gather_rows(survey.data.features, rows), survey.X[others]
    numbers = np.concatenate([survey.filled_columns, survey.vector_columns[:MOST_FILLED]])
    by_value = count_events(dense(side[:, numbers]) for side in sides)
    inside, outside = (
        np.append(counts, np.ravel((side != 0).sum(axis=0))[survey.other_columns])
        for counts, side in zip(by_value, sides, strict=True)
    )
    return (inside, outside), len(rows), len(others)
