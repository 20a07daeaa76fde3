"""The labels of any part of an estimate's rows, and what its verified sample measures of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.intervals import Measurement
from noisyml._stats.sample import Sample
from noisyml.diagnostics.given_labels import read_labels
from noisyml.estimation import Estimate
from noisyml.estimation.answers import Answers
from noisyml.estimation.verified.measuring import Measured
from noisyml.labels import Labels, LabelsLike, Votes
from noisyml.labels.plan import sample_of


@dataclass(frozen=True)
class Part:
    """Some ``rows`` in rising order, with the ``answers`` on them. A class denies no other class."""

    rows: Array
    answers: Answers

    @property
    def n_labels(self) -> float:
        return float(self.answers.total.sum(dtype=np.float64))

    def where(self, is_kept: Array) -> "Part":
        answers = self.answers
        return Part(
            self.rows[is_kept], replace(answers, yes=answers.yes[is_kept], total=answers.total[is_kept])
        )

    def wrong(self, true: Array) -> Array:
        """Its rows × tags: how many answers are wrong, if its cells are true with these chances."""
        yes, total = self.answers.yes, self.answers.total
        return np.asarray(yes * (1 - true.astype(np.float32)) + (total - yes) * true)


class Cells:
    """The labels ``Y``, as they were when the ``estimate`` was made from them; None takes its own."""

    def __init__(self, estimate: Estimate, Y: LabelsLike | Votes | Labels | None) -> None:
        self.estimate, self.votes = estimate, Y if isinstance(Y, Votes) else None
        is_as_drawn = isinstance(Y, Labels) and estimate.n_fixed > 0
        self.labels = Y if isinstance(Y, Labels) and is_as_drawn else read_labels(estimate, Y)

    @cached_property
    def predicted(self) -> Array:
        return self.estimate.unverified_posterior

    @cached_property
    def sample(self) -> Sample | None:
        estimate = self.estimate
        if estimate.verified is None or not estimate.n_sampled_rows:
            return None
        return sample_of(estimate.verified, estimate.verified_sampling, self.labels.known)

    @cached_property
    def whole(self) -> Part:
        """The labels that ``estimate.errors`` counts."""
        if self.votes is not None and not self.estimate.is_one_class:
            return Part(np.arange(len(self.votes)), Answers(*self.votes.counts(), are_votes=True))
        return self.of_labels(self.labels)

    def of_labels(self, labels: Labels) -> Part:
        return self._part(np.arange(labels.shape[0]), labels.values, labels.known, are_votes=False)

    def of_votes(self, is_kept: Array) -> Part:
        """Those of the votes that are kept."""
        if self.votes is None or len(is_kept) != len(self.votes.rows):
            raise ValueError("A column has a value for each vote, so Y must be those Votes.")
        rows, at = np.unique(self.votes.rows[is_kept], return_inverse=True)
        yes, total = np.zeros((2, len(rows), self.labels.shape[1]), dtype=np.int32)
        columns = np.array([self.labels.tags.index(tag) for tag in self.votes.tags])
        for counts, cells in ((yes, self.votes.Y.values), (total, self.votes.Y.known)):
            np.add.at(counts, (at[:, None], columns), cells[is_kept])
        return self._part(rows, yes, total, are_votes=True)

    def _part(self, rows: Array, yes: Array, total: Array, are_votes: bool) -> Part:
        return Part(rows, Answers(yes, yes if self.estimate.is_one_class else total, are_votes))

    def checked(self, part: Part) -> tuple[int, float, float]:
        """How many of its rows and of its labels were verified, and how many of those labels are wrong."""
        verified = self.estimate.verified
        if verified is None:
            return 0, 0.0, 0.0
        part = part.where(np.flatnonzero(verified.known[part.rows].any(axis=1)))
        known, true = verified.known[part.rows], verified.values[part.rows]
        return (
            len(part.rows),
            float((part.answers.total * known).sum()),
            float((part.wrong(true) * known).sum()),
        )

    def measure(self, part: Part) -> Measurement:
        """Its share of wrong labels. If no sampled row stands for others in it, that is of no cells."""
        sample, (yes, total) = self.sample, (part.answers.yes, part.answers.total)
        assert sample is not None
        _, drawn, own = np.intersect1d(sample.rows, part.rows, assume_unique=True, return_indices=True)
        predicted, parts = self.predicted[part.rows], (sample.true, sample.weights, sample.unanswered)
        true, weights, unanswered = (each[drawn] for each in parts)
        if self.estimate.is_one_class:  # of a row's classes, only the given ones count
            given = np.argsort(yes == 0, axis=1, kind="stable")[
                :, : max((yes > 0).sum(axis=1).max(initial=0), 1)
            ]
            yes, total, predicted = (np.take_along_axis(each, given, 1) for each in (yes, total, predicted))
            true, weights, unanswered = (
                np.take_along_axis(a, given[own], 1) for a in (true, weights, unanswered)
            )
        is_answered = (weights > 0) & (total[own] > 0)
        others, n_others = (
            (weights - 1).clip(0) * is_answered,
            (total > 0).sum(axis=0) - is_answered.sum(axis=0),
        )
        is_unseen = (n_others > 0) & ~others.any(axis=0)
        if not is_answered.any() or (is_unseen[0] if self.estimate.is_one_class else is_unseen.any()):
            return Measurement(0.0, 0.0)
        weights = is_answered + others * n_others / others.sum(axis=0).clip(
            1e-9
        )  # as it turned out to be drawn
        found = Measured(
            Answers(yes, total), predicted, Sample(total > 0, own, true, weights, unanswered)
        ).errors
        by_row = weights.max(
            axis=1
        )  # no share varies more than that of rows which are all right or all wrong
        return replace(found, n_cells=max(found.n_cells, by_row.sum() ** 2 / np.square(by_row).sum()))
