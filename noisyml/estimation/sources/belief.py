"""The likelihood's belief, from the given labels or votes. It alone is taken at face value."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logit

from noisyml._base.types import Array
from noisyml.estimation.sources.base import Clue, Rows, Source, bounded_logits


class Belief(Source):
    def log_odds(self, rows: Rows) -> Array:
        return logit(self.facts.belief[rows].astype(np.float64))

    def clues(self, rows: Rows) -> Iterator[Clue]:
        facts = self.facts
        yield Clue(bounded_logits(facts.belief[rows]) / 2, "belief")
        beyond_features = bounded_logits(facts.expected[rows]) - bounded_logits(facts.proba[rows])
        yield Clue(beyond_features, "expected", per_tag=True)
        if not facts.labels.complete:
            yield Clue(~facts.labels.known[rows], "constant", per_tag=True)
        for side in facts.sides(rows):
            yield Clue(side)
            yield Clue(side, "constant", per_tag=True)
            yield Clue(side * beyond_features)
