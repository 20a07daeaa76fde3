"""A logistic regression on the verified rows alone. On a narrow table it needs far fewer rows than a kernel.

Its clue is how far it differs from the belief, so that at one weight it takes that belief's place.
"""

from collections.abc import Iterator

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression
from noisyml.estimation.sources.base import LARGEST_LOGIT, Clue, Lesson, Rows, Source, bounded_logits

MOST_WEIGHTS = 2000  # columns × tags
MOST_ROWS = 5000  # that it is fitted on
FIRST_DEVIATIONS = (3.0, 1.0)  # of a tag's constant, and of a column's weight


class Columns(Source):
    _change: Array | None = None  # rows × tags; that of a taught row is without its own answer

    def learn(self, lesson: Lesson) -> None:
        places, n_tags = self.facts.places, self.facts.labels.shape[1]
        if places is None or not places.is_narrow or places.columns.shape[1] * n_tags > MOST_WEIGHTS:
            return
        some = slice(None, None, 1 + len(lesson.rows) // MOST_ROWS)
        design = np.column_stack([np.ones(len(places.columns), np.float32), places.columns])
        own = np.repeat(design[None, lesson.rows[some]].astype(np.float64), n_tags, axis=0)
        inputs, families = Inputs.unshared(np.zeros(own.shape[:2]), own), np.sign(np.arange(design.shape[1]))
        outcomes = Outcomes(lesson.targets[some].T, lesson.weights[some].T)
        fit = fit_regression(inputs, outcomes, Prior(np.take(FIRST_DEVIATIONS, families), families))
        logits = design @ fit.own.T.astype(np.float32)
        logits[lesson.rows[some]] = fit.predict(inputs, left_out=True)[0].T
        self._change = logits.clip(-LARGEST_LOGIT, LARGEST_LOGIT) - bounded_logits(lesson.before)

    def clues(self, rows: Rows) -> Iterator[Clue]:
        if self._change is not None:
            yield Clue(2 * self._change[rows], "verified rows alone")
