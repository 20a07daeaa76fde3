"""The one kind of line that every sheet has, and the answers that matched lines give together."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from noisyml.labels import Labels
from noisyml.review.sheets.draws import Draw, Kind
from noisyml.review.sheets.keys import Key
from noisyml.review.sheets.rewriting import can_be, is_as_typed
from noisyml.review.sheets.rows import UNKNOWN, States, contradictions, with_states

STALE = "This file is for other data, or the data has changed. Audit again, or pass the audit's own options."


class Change(NamedTuple):
    """A label that a line sets by its tag's name."""

    name: str  # as it is written
    tags: list[int]  # all that the name can mean; the row's labels may decide between them
    given: int  # the state that the label must still have, or UNKNOWN
    value: int


@dataclass(frozen=True, eq=False, slots=True)
class Line:
    """What a line says of one row. A field keeps its default where the sheet is silent."""

    where: str = ""  # its place in the sheet, for messages

    # Which row it is about
    key: Key | None = None
    position: int | None = None  # under ``row``: where the row stood when the line was written
    id: str = ""
    text: str = ""
    row_tags: str | None = None  # the row's given tags at that time

    # What the row's true labels are. Matching enters the changes into the answer.
    answer: States = field(default_factory=lambda: np.zeros(0, dtype=np.uint8))
    changes: tuple[Change, ...] = ()

    # How a plan drew the row, and its given labels at that time
    draw: Draw | None = None
    drawn_labels: States | None = None

    # What matching finds
    row: int = -1  # the row's position in the data as it is now
    is_relabelled: bool = False  # whether the key shows that its given labels have changed since

    @property
    def id_is_position(self) -> bool:
        """An audit without an id column writes the position as the id."""
        is_alike = self.position is not None and can_be(self.id, str(self.position))
        return is_alike and not is_as_typed([self.id])

    @property
    def kind(self) -> Kind | None:
        return None if self.draw is None else self.draw.kind

    @property
    def is_unsure(self) -> bool:
        return bool((self.answer == UNKNOWN).all())


class Holds(Enum):
    """What the lines of a sheet stand for."""

    ANSWERS = auto()  # a checked row each, as in to_check.csv and review.csv
    TAG_FIXES = auto()  # a suspected label each, as in label_errors.csv
    CLASS_FIXES = auto()  # likewise, for rows with one class each
    ROWS = auto()  # a row each, with nothing of its labels


@dataclass(frozen=True)
class Sheet:
    """The lines that count, and what holds for all of them."""

    name: str
    holds: Holds
    lines: list[Line]
    id_column: str | None
    is_ours: bool  # whether noisyml wrote it, so that no text was shortened


def answers_by_row(lines: Iterable[Line]) -> dict[int, States]:
    """A row may stand on several matched lines, which must agree; but a suspect's yields to any other."""
    answers: dict[int, States] = {}
    for line in sorted(lines, key=lambda line: line.kind == Kind.SUSPECT):
        earlier = answers.setdefault(line.row, line.answer)
        if line.kind != Kind.SUSPECT and contradictions(earlier, line.answer).any():
            raise ValueError(
                f"Two lines disagree: row {line.row} has two different answers; see {line.where}. Keep one."
            )
        answers[line.row] = np.where(earlier == UNKNOWN, line.answer, earlier)
    return answers


def answered_cells(lines: Iterable[Line], labels: Labels) -> Labels:
    """The answers in the shape of ``labels``, and unknown wherever there is none."""
    nothing = Labels(np.zeros(labels.shape, dtype=np.uint8), np.zeros(labels.shape, dtype=bool), labels.tags)
    return with_states(nothing, answers_by_row(lines))
