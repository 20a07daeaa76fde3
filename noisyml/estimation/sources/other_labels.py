"""The row's other labels. A careless labeller errs on a whole row, and one tag can stand for another."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from noisyml._base.types import Array
from noisyml.estimation.related import gather, related_tags
from noisyml.estimation.sources.base import Clue, Rows, Source

MOST_SURVEYED_CELLS = 2_400_000  # about this many find the related tags and a row's usual size


class OtherLabels(Source):
    def clues(self, rows: Rows) -> Iterator[Clue]:
        sides, surprises = self.facts.sides(rows), self._surprises(rows)
        of_row = (
            _of_other_tags(surprises),
            _of_other_tags(1.0 * self.facts.labels.values[rows]) == 0,
            _of_other_tags(self.facts.proba[rows]) - self._usual_size,
        )
        for side in sides:
            yield from (Clue(side * part) for part in of_row)
        for related in gather(surprises, self._related).T:
            yield from (Clue(side * related, "related tags", per_tag=True) for side in sides)

    def _surprises(self, rows: Rows) -> Array:
        """How far each label departs from the classifier."""
        labels = self.facts.labels
        return ((labels.values[rows] - self.facts.proba[rows]) * labels.known[rows]).astype(np.float32)

    @property
    def _surveyed(self) -> slice:
        return slice(None, None, max(1, self.facts.labels.values.size // MOST_SURVEYED_CELLS))

    @cached_property
    def _related(self) -> Array:
        surprises, frequencies = self._surprises(self._surveyed), self.facts.frequencies
        return related_tags(surprises, surprises, frequencies, np.arange(len(frequencies)))

    @cached_property
    def _usual_size(self) -> float:
        return float(_of_other_tags(self.facts.proba[self._surveyed]).mean())


def _of_other_tags(values: Array) -> Array:
    """Each cell's sum over the other tags of its row, on a scale that does not grow with very many tags."""
    return (values.sum(axis=1, keepdims=True) - values) / max(1.0, (values.shape[1] / 16) ** 0.5)
