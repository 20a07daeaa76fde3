"""What a review has shown so far. It fits nothing: the audit's own posterior is corrected by the sample."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from noisyml._stats.intervals import Measurement
from noisyml._stats.sample import Sample
from noisyml.estimation.answers import Answers
from noisyml.estimation.verified.measuring import Measured
from noisyml.labels import Labels, ReviewPlan
from noisyml.labels.plan import sample_of
from noisyml.review.opinion import Opinion
from noisyml.review.sheets.draws import Kind
from noisyml.review.sheets.line import Line, answered_cells
from noisyml.review.sheets.rows import UNKNOWN, states_of

# These values are judgements.
FEWEST_ROWS = 20  # with fewer answers, no interval is shown
NEXT_ROWS = 100  # the effort by which further checking is judged: about a quarter of an hour
LITTLE_GAIN = 0.1  # if that narrows the range by a smaller share, it buys little
NARROW_ENOUGH = 0.002  # and so it does once the range is narrower than this share of the labels
TAGS_SHOWN = 12  # the commonest tags, which a sample measures best


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float


@dataclass(frozen=True)
class TagRates:
    tag: int
    false_positive: Interval
    false_negative: Interval


@dataclass(frozen=True)
class Progress:
    """``errors`` counts the wrong labels in all the data; with one class per row, the wrong rows."""

    n_measured: int
    n_suspects: int
    n_unsure: int
    n_wrong_rows: int
    n_wrong_labels: int
    errors: Interval | None = None
    rates: Sequence[TagRates] = ()
    gain: float | None = None  # the share by which NEXT_ROWS more rows would narrow ``errors``
    buys_little: bool = False


class Meter:
    """Measures a review of ``opinion.labels``, whose sample was drawn when they were ``as_drawn``."""

    def __init__(self, opinion: Opinion, as_drawn: Labels) -> None:
        self._opinion, self.as_drawn, self._level = opinion, as_drawn, opinion.estimate.level
        self._predicted = opinion.blind_posterior(as_drawn)
        self._counted = as_drawn.known
        if opinion.is_one_class:  # a row without a class has no wrong one
            self._counted = np.broadcast_to(as_drawn.values.any(axis=1, keepdims=True), as_drawn.shape)
        self._shown = np.argsort(-as_drawn.values.sum(axis=0, dtype=np.int64), kind="stable")[:TAGS_SHOWN]

    def measure(self, lines: Sequence[Line], sample: Sequence[Line], plan: ReviewPlan) -> Progress:
        """All ``lines`` count as finds, but only the ``sample`` that followed the ``plan`` sets a figure."""
        newest = {line.row: line for line in (*lines, *sample) if not line.is_unsure}.values()
        wrong, wrong_then = (
            self._n_wrong(list(newest), one) for one in (self._opinion.labels, self.as_drawn)
        )
        n_measured = sum(
            not line.is_unsure and (line.kind == Kind.PLANNED or line.draw.weight > 1) for line in sample
        )
        counts = Progress(
            n_measured,
            sum(line.kind == Kind.SUSPECT and not line.is_unsure for line in lines),
            sum(line.is_unsure for line in lines),
            sum(map(bool, wrong)),
            sum(wrong),
        )
        if n_measured < min(FEWEST_ROWS, plan.n_rows):
            return counts
        cells = answered_cells(sample, self.as_drawn)
        try:
            drawn = sample_of(cells, plan, self._counted)
        except ValueError:  # most of the plan's first rows are unsure
            return counts
        share, n_labels = self._errors(drawn)
        n_fixed = sum(wrong_then) - sum(wrong)
        errors = Interval(*(max(n_labels * end - n_fixed, sum(wrong)) for end in self._interval(share)))
        gain = _gain(n_measured, plan.n_rows)
        buys_little = gain < LITTLE_GAIN or n_measured == plan.n_rows
        buys_little |= errors.upper - errors.lower < NARROW_ENOUGH * n_labels
        return replace(counts, errors=errors, rates=self._rates(drawn), gain=gain, buys_little=buys_little)

    def _n_wrong(self, lines: Sequence[Line], labels: Labels) -> list[int]:
        counts = []
        for line in lines:
            given = states_of(labels, line.row)
            count = int(((line.answer != given) & (line.answer != UNKNOWN) & (given != UNKNOWN)).sum())
            counts.append(int(count > 0 and given.any()) if self._opinion.is_one_class else count)
        return counts

    def _errors(self, drawn: Sample) -> tuple[Measurement, int]:
        """The share of wrong labels, and the number of labels."""
        measured = Measured(Answers.of(self.as_drawn), self._predicted, drawn)
        if self._opinion.is_one_class:
            return measured.wrong_classes(self.as_drawn), int(np.count_nonzero(self._counted[:, 0]))
        return measured.errors, int(np.count_nonzero(self._counted))

    def _rates(self, drawn: Sample) -> list[TagRates]:
        shown, labels = self._shown, self.as_drawn
        some = Answers(labels.values[:, shown], labels.known[:, shown])
        measured = Measured(some, self._predicted[:, shown], drawn.columns(shown))
        rates = zip(shown, measured.rates("false_positive"), measured.rates("false_negative"), strict=True)
        return [TagRates(int(tag), *map(self._interval, pair)) for tag, *pair in rates]

    def _interval(self, measurement: Measurement) -> Interval:
        return Interval(measurement.share, *measurement.interval(self._level))


def _gain(n_measured: int, n_rows: int) -> float:
    """An interval's width goes with the root of 1 / sample − 1 / all rows."""
    now, then = (1 / min(n, n_rows) - 1 / n_rows for n in (n_measured, n_measured + NEXT_ROWS))
    return float(1 - np.sqrt(then / now)) if now > 0 else 0.0
