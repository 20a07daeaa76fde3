"""The out-of-fold classifier. Where errors are close calls, they lie where it is unsure."""

from collections.abc import Iterator

from noisyml._stats.regression import to_logits
from noisyml.estimation.sources.base import Clue, Rows, Source, bounded_logits


class Classifier(Source):
    def clues(self, rows: Rows) -> Iterator[Clue]:
        usual = to_logits(self.facts.frequencies)
        above_usual = (bounded_logits(self.facts.proba[rows]) - usual) / 2
        yield Clue(above_usual, "classifier", per_tag=True)
        for side in self.facts.sides(rows):
            yield Clue(side * above_usual)
            yield Clue(side * (usual - usual.mean()))
