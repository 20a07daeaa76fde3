"""How often votes are wrong, by annotator and by tag, with ranges.

A rate counts the votes against the posterior, so it covers slips and the close calls on which votes differ.
An error that nearly everyone makes on a row shows in no disagreement, so only a verified sample gives an
annotator's errors an upper end. Without one, a range spans these readings, each with a sampling margin:

- Low: the consensus is taken as the truth. It sides with the votes where it can, and so finds few errors.
  Disagreement does not show which side erred, so false positives and misses count only where it is firm.
- High, for a tag's errors that are not shared: each disagreement with one other vote, or for a lone vote with
  the features, is taken as the vote's error. It also reaches as far as ``witnesses.py`` allows.
"""

from dataclasses import dataclass, fields
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._stats.intervals import at_least, at_most
from noisyml.estimation.annotators.model import TINY, Floats

RATES = ("error_rate", "false_positive", "false_negative")
ENDS = ("", "_lower", "_upper")  # of the names of a rate's three columns
# An annotator's rate is shrunk as if this many more cells had the crowd's rate. The annotators' spread sets
# the number, between limits that keep a few annotators from being pooled wholly, or not at all.
SHRINKAGE_CELLS = (2.0, 50.0)
FIRM = 0.9  # an answer is firmly overruled if it is wrong with more than this probability

Mask: TypeAlias = NDArray[np.bool_]
Counts: TypeAlias = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over answered cells, with one entry per vote, annotator or tag."""

    answers: Floats
    given: Floats
    false_positives: Floats  # expected under the posterior
    misses: Floats
    overruled: Floats  # by the consensus; a lone vote only firmly
    firm_false_positives: Floats
    firm_misses: Floats
    consensus_errors: Floats  # in expectation
    disagreements: Floats  # with the judge

    @classmethod
    def of_cells(cls, given: Mask, known: Mask, is_lone: Mask, proba: Floats, judge: Floats) -> Self:
        """One tag's answers, for each vote. ``judge`` is the probability that the judge gives the tag."""
        is_wrong = np.where(known, np.abs(given - proba), 0.0)
        is_firm = 1.0 * (is_wrong > FIRM)
        return cls(
            answers=1.0 * known,
            given=1.0 * given,
            false_positives=is_wrong * given,
            misses=is_wrong * ~given,
            overruled=np.where(is_lone, is_firm, is_wrong > 0.5),
            firm_false_positives=is_firm * given,
            firm_misses=is_firm * ~given,
            consensus_errors=np.where(known, np.minimum(proba, 1 - proba), 0.0),
            disagreements=np.where(known, np.abs(given - judge), 0.0),
        )

    def parts(self) -> list[Floats]:
        return [getattr(self, field.name) for field in fields(self)]

    def fractions(self, false_positives: Floats, misses: Floats) -> tuple[Floats, Floats]:
        """The numerators and the denominators of the three ``RATES``, if these are the errors."""
        positives = self.given - false_positives + misses
        return (
            np.array([false_positives + misses, false_positives, misses]),
            np.array([self.answers, self.answers - positives, positives]).clip(0),
        )


def annotator_rates(by_vote: Tally, annotators: NDArray[np.intp], level: float) -> pd.DataFrame:
    """Each annotator's rates over all tags, shrunk toward the crowd's, and their lower bounds."""
    tally = Tally(*np.array([np.bincount(annotators, part) for part in by_vote.parts()], np.float64))
    errors, cells = tally.fractions(tally.false_positives, tally.misses)
    rates = errors / (cells + TINY)
    # A vote's cells are not independent: a skipped row misses all its tags.
    vote_errors, vote_cells = by_vote.fractions(by_vote.false_positives, by_vote.misses)
    variance = np.square(vote_errors - rates[:, annotators] * vote_cells).sum(axis=1, keepdims=True)
    dependence = (variance / ((errors * (1 - rates)).sum(axis=1, keepdims=True) + TINY)).clip(1)
    shrunk = np.array(
        [_shrink(*counts) for counts in zip(errors / dependence, cells / dependence, strict=True)]
    )
    table = _table(tally, shrunk, 0 * shrunk, dependence, level)
    return table.assign(**{f"{name}_upper": 1.0 for name in RATES})


def tag_rates(tally: Tally, answers: Counts, witnessed: Floats, level: float) -> pd.DataFrame:
    """Each tag's rates for one vote, and their bounds.

    ``answers`` counts each cell's answers. ``witnessed``, 3 × tags, is what ``witnesses.most_errors`` allows.
    """
    n_rows, lone_share = np.count_nonzero(answers, axis=0), (answers == 1).sum(axis=0) / tally.answers.clip(1)
    errors, cells = tally.fractions(tally.false_positives, tally.misses)
    most = np.maximum(tally.disagreements, errors[0] + tally.consensus_errors * lone_share)
    rates = np.where(tally.answers > 0, errors / (cells + TINY), np.nan)
    dependence = (tally.answers / n_rows.clip(1)).clip(1)
    return _table(tally, rates, np.maximum(most, witnessed), dependence, level)


def _shrink(errors: Floats, cells: Floats) -> Floats:
    """Posterior means under a beta prior whose moments are those of all annotators."""
    total = cells.sum() + TINY
    mean = errors.sum() / total
    scatter = np.sum(np.square(errors - mean * cells) / (cells + TINY))
    between = (scatter - mean * (1 - mean) * (len(cells) - 1)) / total
    strength = np.clip(mean * (1 - mean) / max(between, TINY) - 1, *SHRINKAGE_CELLS)
    return (errors + strength * mean) / (cells + strength)


def _table(tally: Tally, rates: Floats, most: Floats, dependence: Floats, level: float) -> pd.DataFrame:
    """The rates with their bounds.

    ``most`` is how many errors, false positives and misses the high reading allows.
    ``dependence`` is the number of cells that are worth one independent cell.
    """

    def bounds(false_positives: Floats, misses: Floats) -> tuple[Floats, Floats]:
        errors, cells = tally.fractions(false_positives, misses)
        counts = errors / dependence, cells / dependence, (1 - level) / 2
        return at_least(*counts), at_most(*counts)

    most_false = np.minimum(most[1], tally.given)
    most_missed = np.minimum(most[2], tally.answers - tally.given)
    lower = bounds(tally.firm_false_positives, tally.firm_misses)[0]
    lower[0] = bounds(tally.overruled, 0 * tally.overruled)[0][0]  # the error rate needs no side
    upper = np.maximum(bounds(most_false, tally.misses)[1], bounds(tally.false_positives, most_missed)[1])
    upper[0] = bounds(np.minimum(most[0], tally.answers), 0 * most[0])[1][0]
    ends = {"": rates, "_lower": np.fmin(lower, rates), "_upper": np.fmax(upper, rates)}
    return pd.DataFrame(
        {name + suffix: values[at] for at, name in enumerate(RATES) for suffix, values in ends.items()}
    )
