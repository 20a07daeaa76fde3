"""What a source of evidence sees, and what it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from noisyml._base.types import Array
from noisyml._stats.regression import to_logits
from noisyml.estimation.answers import Answers
from noisyml.labels import Labels
from noisyml.labels.opinions import Opinion

if TYPE_CHECKING:  # it needs torch
    from noisyml.estimation.sources.places import Places

# A clue's logits are cut here, so that a few extreme cells do not steer the fit. It is a judgement, settled
# in simulations and on three sets of real votes.
LARGEST_LOGIT = 9.0

Rows = slice | Array


@dataclass(frozen=True)
class Facts:
    """All that is known of the cells before any is verified. Arrays are rows × tags, and a class is a tag."""

    labels: Labels  # the given labels; of votes, their majority
    answers: Answers  # the votes behind them
    proba: Array  # P(given = 1 | x), out of fold
    expected: Array  # what the likelihood expects of a cell before it sees that cell's own label
    belief: Array  # P(true = 1) by the likelihood
    exclusive_groups: Sequence[list[int]] = ()  # the columns of which a row has at most one
    is_one_class: bool = False  # whether every row has exactly one
    ballots: sparse.csr_array | None = None  # of votes: a column for each annotator and answer
    hold: float = 0.0  # how far the votes are those of rules or a panel, and not of a crowd
    opinions: Sequence[Opinion] = ()
    places: "Places | None" = None  # the features

    @cached_property
    def frequencies(self) -> Array:
        return tag_frequencies(self.labels)

    def sides(self, rows: Rows) -> tuple[Array, Array]:
        """1 where a tag is given, and 1 where it is denied. Most clues mean something else on each side.

        An unknown cell is on both, as far as the classifier expects.
        """
        given = np.where(self.labels.known[rows], self.labels.values[rows], self.proba[rows]).astype("f4")
        return given, 1 - given

    def leans(self, rows: Rows) -> Array:
        """From −1 where all of a cell's answers deny the tag, to 1 where all give it."""
        yes, no = self.answers.take(rows)
        return np.where(yes + no > 0, (yes - no) / np.maximum(yes + no, 1), 2 * self.proba[rows] - 1).astype(
            "f4"
        )


def tag_frequencies(labels: Labels) -> Array:
    """Each tag's share of the rows on which it is known, kept from 0 and 1."""
    return (labels.values.sum(axis=0) + 0.5) / (labels.known.sum(axis=0) + 1)


def bounded_logits(proba: Array) -> Array:
    return to_logits(proba).clip(-LARGEST_LOGIT, LARGEST_LOGIT)


class Clue(NamedTuple):
    """Rows × tags ``values`` of about unit size, whose weight the verified rows decide.

    It has one weight for all tags, unless it is ``per_tag``. The weights of a ``family`` share a prior
    variance, which is learned too, so that clues which say nothing get no weight.
    """

    values: Array
    family: str = "common"
    per_tag: bool = False


class Lesson(NamedTuple):
    """Some ``rows`` to learn from, with their cells' ``targets`` and ``weights``."""

    rows: Array
    targets: Array
    weights: Array
    before: Array  # all rows × tags: P(true = 1) without this lesson


class Source:
    """One source of evidence. It is asked a few rows at a time, and overrides what it can answer."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def log_odds(self, rows: Rows) -> Array | float:
        """What it adds to the log odds that these rows' cells are true, before any row is verified."""
        return 0.0

    def learn(self, lesson: Lesson) -> None:
        """It sees the verified rows before it is asked for clues. No clue may rest on its row's answer."""

    def clues(self, rows: Rows) -> Iterable[Clue]:
        """What else it knows of those cells: the same clues in the same order, whichever the rows."""
        return ()
