"""Whether a verified sample's errors are close calls, which anchors cannot see."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from noisyml._base.types import Array
from noisyml._stats.sample import Sample
from noisyml.labels import Labels
from noisyml.noise import Block

HARD_ROWS_SCORE = 3.0  # the z-score from which errors count as falling on hard rows; a judgement


def errs_on_hard_rows(labels: Labels, proba: Array, sample: Sample, blocks: Sequence[Block]) -> bool:
    """Whether, within each tag and true value, the errors are where the features point the wrong way."""
    # In a group, a false tag rightly depends on which other tag is true, and so on the features.
    is_single = np.isin(np.arange(labels.shape[1]), [block.columns[0] for block in blocks if block.is_single])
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
