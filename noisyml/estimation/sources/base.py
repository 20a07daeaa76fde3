"""What a source of evidence sees, and what it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.regression import to_logits
from noisyml.estimation.answers import Answers
from noisyml.labels import Labels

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

    @cached_property
    def frequencies(self) -> Array:
        return tag_frequencies(self.labels)

    def sides(self, rows: Rows) -> tuple[Array, Array]:
        """1 where a tag is given, and 1 where it is denied. Most clues mean something else on each side."""
        given = self.labels.values[rows].astype(np.float32)
        return given, self.labels.known[rows] - given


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


class Source:
    """One source of evidence. It is asked a few rows at a time, and may answer either question or both."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts

    def log_odds(self, rows: Rows) -> Array | float:
        """What it adds to the log odds that these rows' cells are true, before any row is verified."""
        return 0.0

    def clues(self, rows: Rows) -> Iterable[Clue]:
        """What else it knows of those cells: the same clues in the same order, whichever the rows."""
        return ()
