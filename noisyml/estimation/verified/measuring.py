"""What a verified sample measures: each tag's rates, and the share of wrong labels.

``predicted`` is always P(true = 1), rows × tags, by a model that has not seen a cell's own answer.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.intervals import Measurement
from noisyml._stats.sample import Sample, as_measurement, steadied
from noisyml.estimation.answers import Answers
from noisyml.labels import Labels
from noisyml.losses.base import row_chunks

# The true values among which each rate is counted.
RATE_STATES = {"error_rate": (0, 1), "false_positive": (0,), "false_negative": (1,)}


@dataclass(frozen=True)
class Measured:
    """The errors among the ``answers`` in the ``sample``'s population."""

    answers: Answers
    predicted: Array
    sample: Sample

    @property
    def is_sampled(self) -> Array:
        """Whether the sample holds a cell of each tag."""
        return np.asarray((self.sample.weights > 0).any(axis=0))

    @property
    def covers_all_tags(self) -> bool:
        """Only then do ``errors`` rest on the sample."""
        return bool((self.is_sampled | ~self.sample.population.any(axis=0)).all())

    def rates(self, name: str) -> list[Measurement]:
        """One of ``RATE_STATES``, for each tag."""
        sample, model, (yes, no) = self.sample, self._model, self.answers.take(self.sample.rows)
        states, counts = RATE_STATES[name], self._counts
        errors = sum(counts[state, 1 - state] for state in states)
        n_answers = np.maximum(counts[list(states)].sum(axis=(0, 1)), 1)
        rate, among = errors / n_answers, (sample.weights > 0) & np.isin(sample.true, states)
        if_false, if_true = (
            (state in states) * (wrong - rate * (yes + no)) for state, wrong in enumerate((yes, no))
        )
        effects, n_seen = (if_true - if_false) / n_answers, among.sum(axis=0)
        # A cell's votes err together, so they count as one observation.
        per_cell = np.maximum(((yes + no) * among).sum(axis=0) / np.maximum(n_seen, 1), 1)
        n_cells = n_answers / per_cell
        variance = sample.variance(effects, model) + sample.unseen(among) * ((1 - 2 * rate) / n_cells) ** 2
        steady = steadied(rate * n_cells, n_cells)
        variance += steady * (1 - steady) / n_cells  # the rows are themselves a sample of the labellers' work
        saw_error = np.asarray((among & self._is_wrong).any(axis=0))
        return list(map(as_measurement, rate, variance, n_seen, saw_error, sample.slack(effects, model)))

    @property
    def errors(self) -> Measurement:
        """The share of all answers that are wrong."""
        sample, model, (yes, no) = self.sample, self._model, self.answers.take(self.sample.rows)
        effects, n_answers = no - yes, max(1.0, self._modelled.sum())
        total = (self._modelled[0, 1] + self._modelled[1, 0]).sum() + (
            effects * sample.residuals(model)
        ).sum()
        return as_measurement(
            total / n_answers,
            sample.joint_variance(effects, model) / n_answers**2,
            int(np.count_nonzero(sample.weights)),
            bool(((sample.weights > 0) & self._is_wrong).any()),
            sample.slack(effects, model).sum() / n_answers,
        )

    def wrong_classes(self, labels: Labels) -> Measurement:
        """``errors`` for one class per row, where each row has the one label "its class is right"."""
        sample, given = self.sample, labels.values.argmax(axis=1)[:, None]
        population, predicted = (
            np.take_along_axis(part, given, 1) for part in (sample.population, self.predicted)
        )
        parts = (
            np.take_along_axis(part, given[sample.rows], 1)
            for part in (sample.true, sample.weights, sample.unanswered)
        )
        return Measured(
            Answers(population, population), predicted, Sample(population, sample.rows, *parts)
        ).errors

    @cached_property
    def _model(self) -> Array:
        return self.predicted[self.sample.rows].astype(np.float64)

    @cached_property
    def _is_wrong(self) -> Array:
        """Whether each sampled cell has a wrong answer."""
        yes, no = self.answers.take(self.sample.rows)
        return np.where(self.sample.true, no, yes) > 0

    @cached_property
    def _modelled(self) -> Array:
        """True value × answer × tags: the numbers of answers that the model expects."""
        counts = np.zeros((2, 2, self.predicted.shape[1]))
        for rows in row_chunks(len(self.predicted), 8 * counts.shape[2]):
            yes, no = self.answers.take(rows)
            for answer, said in enumerate((no, yes)):
                said = said * self.sample.population[rows]
                true = (said * self.predicted[rows]).sum(axis=0)
                counts[:, answer] += said.sum(axis=0) - true, true
        return counts

    @cached_property
    def _counts(self) -> Array:
        """The same, corrected by the sample."""
        (yes, no), residuals = self.answers.take(self.sample.rows), self.sample.residuals(self._model)
        said = self._modelled.sum(axis=0)
        true = np.clip(self._modelled[1] + [(residuals * part).sum(axis=0) for part in (no, yes)], 0, said)
        return np.array([said - true, true])
