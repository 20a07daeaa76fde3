"""What a review has shown so far. It fits nothing: the audit's own posterior is corrected by the sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from noisyml._stats.intervals import Measurement
from noisyml._stats.sample import Sample
from noisyml.diagnostics.given_labels import read_labels
from noisyml.estimation import Estimate
from noisyml.estimation.answers import Answers
from noisyml.estimation.figures import ErrorCount
from noisyml.estimation.verified.measuring import Measured
from noisyml.labels import Labels, ReviewPlan
from noisyml.labels.classes import as_classes
from noisyml.labels.plan import sample_of
from noisyml.review.sheets.draws import Kind
from noisyml.review.sheets.line import Line, answered_cells
from noisyml.review.sheets.rows import States, contradictions, states_of, with_states

# These values are judgements.
FEWEST_ROWS = 20  # with fewer answers, no interval is shown
NEXT_ROWS = 100  # the effort by which further checking is judged: about a quarter of an hour
LITTLE_GAIN = 0.1  # if that narrows the range by a smaller share, it buys little
NARROW_ENOUGH = 0.002  # and so it does once the range is narrower than this share of the labels
TAGS_SHOWN = 12  # the commonest tags, which a sample measures best


@dataclass(frozen=True)
class TagRates:
    tag: int
    false_positive: tuple[float, float, float]  # the estimate, and its lower and upper end
    false_negative: tuple[float, float, float]


@dataclass(frozen=True)
class Progress:
    """``errors`` counts the wrong labels in all the data; with one class per row, the wrong rows."""

    n_measured: int
    n_suspects: int
    n_unsure: int
    n_wrong_rows: int
    n_wrong_labels: int
    errors: ErrorCount | None = None
    rates: Sequence[TagRates] = ()
    gain: float | None = None  # the share by which NEXT_ROWS more rows would narrow ``errors``
    buys_little: bool = False


class Meter:
    """Measures a review of the estimate's labels. ``fixed`` has the rows changed since the draw, as drawn."""

    def __init__(self, estimate: Estimate, fixed: Mapping[int, States]) -> None:
        self._estimate, self._labels = estimate, read_labels(estimate, None)
        then = with_states(self._labels, fixed)
        self._as_drawn = as_classes(then).to_labels() if estimate.is_one_class else then
        self._predicted = estimate.blind_posterior(self._as_drawn)
        self._shown = np.argsort(-then.values.sum(axis=0, dtype=np.int64), kind="stable")[:TAGS_SHOWN]

    def measure(self, lines: Sequence[Line], sample: Sequence[Line], plan: ReviewPlan) -> Progress:
        """All ``lines`` count as finds, but only the ``sample`` that followed the ``plan`` sets a figure."""
        answered = [line for line in lines if not line.is_unsure]
        answers = {line.row: line.answer for line in (*answered, *sample) if not line.is_unsure}
        wrong, count = _wrong_cells(answers, self._labels), self._estimate.count_labels
        draws = [line.draw for line in answered if line.draw is not None]
        n_measured = sum(draw.kind == Kind.PLANNED or draw.weight > 1 for draw in draws)
        counts = Progress(
            n_measured=n_measured,
            n_suspects=sum(draw.kind == Kind.SUSPECT for draw in draws),
            n_unsure=len(lines) - len(answered),
            n_wrong_rows=int(wrong.any(axis=1).sum()),
            n_wrong_labels=count(wrong),
        )
        if n_measured < min(FEWEST_ROWS, plan.n_rows):
            return counts
        as_drawn, n_found = self._as_drawn, counts.n_wrong_labels
        try:
            drawn = sample_of(answered_cells(sample, as_drawn), plan, as_drawn.known)
        except ValueError:  # most of the plan's first rows are unsure
            return counts
        measured = Measured(Answers.of(as_drawn), self._predicted, drawn)
        share = measured.wrong_classes(as_drawn) if self._estimate.is_one_class else measured.errors
        n_labels, n_fixed = count(as_drawn.known), count(_wrong_cells(answers, as_drawn)) - n_found
        if count(drawn.population) < n_labels:  # rows were added since, and none of them is checked yet
            return counts
        errors = ErrorCount(*(max(n_labels * end - n_fixed, n_found) for end in self._interval(share)))
        gain = _gain(n_measured, plan.n_rows)
        buys_little = gain < LITTLE_GAIN or n_measured == plan.n_rows
        buys_little |= errors.upper - errors.lower < NARROW_ENOUGH * n_labels
        return replace(counts, errors=errors, rates=self._rates(drawn), gain=gain, buys_little=buys_little)

    def _rates(self, drawn: Sample) -> list[TagRates]:
        shown, labels = self._shown, self._as_drawn
        some = Answers(labels.values[:, shown], labels.known[:, shown])
        measured = Measured(some, self._predicted[:, shown], drawn.columns(shown))
        rates = zip(shown, measured.rates("false_positive"), measured.rates("false_negative"), strict=True)
        return [TagRates(int(tag), *map(self._interval, pair)) for tag, *pair in rates]

    def _interval(self, measurement: Measurement) -> tuple[float, float, float]:
        return measurement.share, *measurement.interval(self._estimate.level)


def _wrong_cells(answers: Mapping[int, States], labels: Labels) -> NDArray[np.bool_]:
    """Answered rows × tags: the given labels that the answers contradict."""
    given = states_of(labels, np.array(list(answers), dtype=np.intp))
    return contradictions(np.array(list(answers.values()), dtype=np.uint8).reshape(given.shape), given)


def _gain(n_measured: int, n_rows: int) -> float:
    """An interval's width goes with the root of 1 / sample − 1 / all rows."""
    now, then = (1 / min(n, n_rows) - 1 / n_rows for n in (n_measured, n_measured + NEXT_ROWS))
    return float(1 - np.sqrt(then / now)) if now > 0 else 0.0
