"""The model of the truth: the one step that combines the sources into each cell's probability of being true.

Their log odds add up. Verified rows are then a *lesson*: one logistic regression on all the sources' clues
corrects that sum. Its priors' variances are learned too, so where the sum was right the correction shrinks to
nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import logit

from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression, sigmoid
from noisyml.estimation.sources.base import LARGEST_LOGIT, Clue, Facts, Lesson, Rows, Source
from noisyml.estimation.sources.belief import Belief
from noisyml.estimation.sources.classifier import Classifier
from noisyml.estimation.sources.columns import Columns
from noisyml.estimation.sources.like_rows import LikeRows
from noisyml.estimation.sources.opinions import Opinions
from noisyml.estimation.sources.other_labels import OtherLabels
from noisyml.estimation.sources.votes import VoteSplit
from noisyml.labels import Labels
from noisyml.labels.plan import Inclusion, Sampling
from noisyml.losses.base import row_chunks

SOURCES: tuple[type[Source], ...] = (Belief, Classifier, OtherLabels, VoteSplit, Opinions, Columns, LikeRows)

# Unless a reason is given, these values are judgements, settled in simulations and on three sets of real
# votes.
FIRST_DEVIATION = 0.3  # the first guess at every weight's prior deviation
MOST_CELLS = 300_000  # about this many verified cells are fitted on; all of them measure the rates
FEWEST_FIT_ROWS = 200  # but with very many tags, no fewer rows than this
# The sum of log odds is cut as the clues are, so that a sample can overrule it. With many tags it is cut
# later, so that the cut adds no more than this to a row's expected number of errors.
LEAST_ROW_DOUBT = 0.0025
CELL_INPUTS = 64  # about how many numbers a cell takes while its probability is computed
STAND_INS, FEWEST_STAND_INS = 2, 100  # for each selected row, and in all
BY_OUTCOME = 4  # the share of wrong rows to this power is the chance that they were selected for being so


class Truth:
    """The sources that look at some ``facts``."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.sources = facts, [source(facts) for source in SOURCES]
        self._chunks = list(row_chunks(facts.labels.shape[0], CELL_INPUTS * facts.labels.shape[1]))

    def probabilities(
        self, sample: Labels | None = None, sampling: Sampling = "random", verified: Labels | None = None
    ) -> Array:
        """Rows × tags: P(true = 1). Each verified cell is predicted as if it had not been verified.

        The ``verified`` cells that are not in the ``sample`` were selected.
        """
        true = np.empty(self.facts.labels.shape, dtype=np.float32)
        for chunk in self._chunks:
            true[chunk] = sigmoid(np.asarray(sum(source.log_odds(chunk) for source in self.sources)))
        true = self._within_groups(true)
        if sample is not None and len(rows := np.flatnonzero(sample.known.any(axis=1))):
            weights = sample.known[rows] * _row_weights(sampling, rows)[:, None]
            true = self._taught(Lesson(rows, sample.values[rows], weights, true))
        if verified is not None and sample is not None:
            verified = replace(verified, known=verified.known & ~sample.known)
        if verified is not None and verified.known.any():
            true = self._taught(self._lesson_of_selected(verified, sample, true))
        return true

    def _lesson_of_selected(self, selected: Labels, sample: Labels | None, before: Array) -> Lesson:
        """Selected rows may all be suspects, or all wrong, and say nothing of the rows that are unlike them.

        So random other rows stand in for those, as they are believed to be. The selected ones then change the
        belief only among their own kind, where they outnumber the stand-ins. A list of fixes, in which every
        row is wrong, lacks the rows that were found to be right, and so teaches next to nothing.
        """
        is_selected, known = selected.known.any(axis=1), self.facts.labels.known
        is_free = ~is_selected & known.any(axis=1) & (True if sample is None else ~sample.known.any(axis=1))
        own, free = np.flatnonzero(is_selected), np.random.default_rng(0).permutation(np.flatnonzero(is_free))
        others = np.sort(free[: max(STAND_INS * len(own), FEWEST_STAND_INS)])
        targets = np.vstack([selected.values[own], before[others]])
        is_wrong = ((selected.values != self.facts.labels.values) & selected.known & known)[own].any(axis=1)
        by_outcome = (is_wrong.sum() / (len(own) + 1)) ** BY_OUTCOME
        stands_for = max(1, by_outcome * len(free) / max(len(others), 1))
        weights = np.vstack([(1 - by_outcome) * selected.known[own], stands_for * known[others]])
        return Lesson(np.r_[own, others], targets, weights, before)

    def _taught(self, lesson: Lesson) -> Array:
        for source in self.sources:
            source.learn(lesson)
        true, n_tags = np.empty_like(lesson.before), lesson.before.shape[1]
        some = slice(None, None, max(1, len(lesson.rows) // max(FEWEST_FIT_ROWS, MOST_CELLS // n_tags)))
        inputs, priors = self._problem(lesson.rows[some], lesson.before)
        fit = fit_regression(inputs, Outcomes(lesson.targets[some].T, lesson.weights[some].T), *priors)
        # Averaging cell by cell would raise each of a row's many unlikely classes.
        averaged = not self.facts.is_one_class
        for chunk in self._chunks:
            true[chunk] = fit.probabilities(self._problem(chunk, lesson.before)[0], averaged=averaged).T
        true[lesson.rows[some]] = fit.probabilities(inputs, left_out=True, averaged=averaged).T
        return self._within_groups(true)

    def _within_groups(self, true: Array) -> Array:
        for group in self.facts.exclusive_groups:
            total = true[:, group].sum(axis=1, keepdims=True)
            true[:, group] /= total if self.facts.is_one_class else np.maximum(total, 1)
        return true

    def _problem(self, rows: Rows, before: Array) -> tuple[Inputs, list[Prior]]:
        """The regression's inputs on these rows, and the priors of each tag's own weights and the shared."""
        clues = [clue for source in self.sources for clue in source.clues(rows)]
        own, shared = ([clue for clue in clues if clue.per_tag == per_tag] for per_tag in (True, False))
        largest = max(LARGEST_LOGIT, np.log(before.shape[1] / LEAST_ROW_DOUBT))
        offset = logit(before[rows].astype(np.float64).clip(0, 1)).clip(-largest, largest)
        return Inputs(offset.T, _stacked(own), _stacked(shared)), [_prior(own), _prior(shared)]


def with_answers(true: Array, verified: Labels | None, groups: Sequence[list[int]] = ()) -> Array:
    """``true``, with the verified cells set to their values, which may settle their ``groups``. In place."""
    if verified is not None:
        for group in groups:
            true[np.ix_(np.flatnonzero(verified.values[:, group].any(axis=1)), np.array(group))] = 0
        np.copyto(true, verified.values, where=verified.known)
    return true


def _row_weights(sampling: Sampling, rows: Array) -> Array:
    """A plan draws by what the clues hold too, so its rows teach alike. A user may have drawn by anything."""
    weights = 1 / sampling.probabilities[rows] if isinstance(sampling, Inclusion) else np.ones(len(rows))
    return weights / weights.mean()


def _stacked(clues: Sequence[Clue]) -> Array:
    return np.stack([clue.values.T for clue in clues], axis=1, dtype=np.float64).mT


def _prior(clues: Sequence[Clue]) -> Prior:
    families = pd.factorize(np.array([clue.family for clue in clues]))[0]
    return Prior(np.full(len(clues), FIRST_DEVIATION), families)
