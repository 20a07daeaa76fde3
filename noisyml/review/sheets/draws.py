"""Between a ``ReviewPlan`` and a sheet: under ``drawn_as``, each line has a word for its part of the plan.

A spreadsheet rounds numbers, and a reviewer must not see the given labels. So both are packed, masked and
written in hexadecimal after a letter. The mask only keeps them from the eye.
"""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, replace
from enum import IntEnum
from operator import xor

import numpy as np
from numpy.typing import NDArray

from noisyml.labels import Labels, ReviewPlan, Tag
from noisyml.readers.table import Table
from noisyml.review.sheets.columns import DRAWN_AS, texts_under
from noisyml.review.sheets.keys import checksum
from noisyml.review.sheets.rows import Positions, States, states_of

_LETTER = "w"
_NUMBERS = struct.Struct(">4IBII2dBI")  # a Round, the rest of a Draw, the usual state, the other tags' count
_SPAN = struct.Struct(">2I")  # after the other tags; an earlier release has nothing there, or zeros
_CRC_BYTES = 4
_NAME_BYTES = 5  # two of 10,000 tags share such a digest once in 20,000 times


class Kind(IntEnum):
    PLANNED = 0  # drawn by the sheet's plan
    EARLIER = 1  # checked before that plan was made
    SUSPECT = 2  # picked for looking wrong


@dataclass(frozen=True)
class Round:
    """What all lines of one plan share."""

    plan: int  # a checksum of the plan
    labels: int  # the ``totals_checksum`` of the labels that it was drawn from
    n_earlier: int  # the lines of kind EARLIER
    earlier_sample: int  # as in ReviewPlan
    earlier_span: tuple[int, int] = (
        0,
        0,
    )  # if rows were added after that sample: where its own start and stop


@dataclass(frozen=True)
class Draw:
    """How one row was drawn. The ``weight`` of an earlier row is the number of rows that it stood for."""

    round: Round
    kind: Kind
    row: int  # its position at the time
    place: int = 0  # among the lines of its kind
    weight: float = 1.0
    threshold: float = 0.0


def totals_checksum(labels: Labels) -> int:
    """A checksum of the number of rows and of each tag's count, which sorting the data leaves alone."""
    counts = zip(map(str, labels.tags), labels.values.sum(axis=0).tolist(), strict=True)
    return checksum([labels.shape[0], *sorted(pair for pair in counts if pair[1])])


class PlannedLines:
    """Makes the lines of one plan, whose sample measures the labels ``as_drawn``."""

    def __init__(self, plan: ReviewPlan, as_drawn: Labels) -> None:
        self.plan, self._as_drawn, self._names = plan, as_drawn, _digests(as_drawn.tags)
        first = (part[:1].tobytes() for part in (plan.rows, plan.weights, plan.thresholds))
        name = zlib.crc32(b"".join([*first, plan.earlier_weights.tobytes()]))
        earlier = len(plan.earlier_rows), plan.earlier_sample, _earlier_span(plan)
        self.round = Round(name, totals_checksum(as_drawn), *earlier)

    def carried(self, answered: Positions) -> list[Draw]:
        """Those that head the sheet: the rows that the plan builds on, then the others ``answered``."""
        rows, weights = self.plan.earlier_rows.tolist(), self.plan.earlier_weights.tolist()
        draws = [Draw(self.round, Kind.EARLIER, row, at, weights[at]) for at, row in enumerate(rows)]
        return draws + [Draw(self.round, Kind.SUSPECT, row) for row in sorted({*answered.tolist()} - {*rows})]

    def planned(self, place: int) -> Draw:
        weight, threshold = float(self.plan.weights[place]), float(self.plan.thresholds[place])
        return Draw(self.round, Kind.PLANNED, int(self.plan.rows[place]), place, weight, threshold)

    def cells(self, draws: Sequence[Draw]) -> tuple[list[str], list[str]]:
        """Those under ``check_order``, and those under ``drawn_as``."""
        bodies = list(map(self._packed, draws))
        length = max(map(len, bodies), default=0)  # or else a word's length would tell its number of tags
        order = [str(draw.place + 1) if draw.kind == Kind.PLANNED else "" for draw in draws]
        return order, [_word(body.ljust(length, b"\0")) for body in bodies]

    def _packed(self, draw: Draw) -> bytes:
        states = states_of(self._as_drawn, draw.row)
        usual = int(np.bincount(states).argmax())
        others = [self._names[tag] + bytes([states[tag]]) for tag in np.flatnonzero(states != usual)]
        (*shared, span), *rest = astuple(draw)
        return b"".join(
            [_NUMBERS.pack(*shared, *rest, usual, len(others)), *others, _SPAN.pack(*span) * any(span)]
        )


def _earlier_span(plan: ReviewPlan) -> tuple[int, int]:
    """Rows that are scattered get an empty one, and so are covered only once the plan has answers."""
    if not len(plan.added_rows):
        return 0, 0
    rows = np.setdiff1d(np.arange(plan.n_rows), plan.added_rows)
    return (int(rows[0]), int(rows[-1]) + 1) if len(rows) and np.ptp(rows) < len(rows) else (1, 1)


def _digests(tags: Sequence[Tag]) -> list[bytes]:
    """Tags go by a digest of their names, so their order may change."""
    return [hashlib.shake_128(str(tag).encode(errors="replace")).digest(_NAME_BYTES) for tag in tags]


def _word(body: bytes) -> str:
    crc = zlib.crc32(body).to_bytes(_CRC_BYTES)
    return _LETTER + (crc + _masked(body, crc)).hex()


def _masked(body: bytes, seed: bytes) -> bytes:
    return bytes(map(xor, body, hashlib.shake_128(seed).digest(len(body))))


def read_draws(table: Table, tags: Sequence[Tag]) -> tuple[list[Draw | None], list[States | None]]:
    """Each line's draw, and its row's labels at the time; None where the line records none."""
    columns, pairs = {name: column for column, name in enumerate(_digests(tags))}, []
    for at, word in enumerate(texts_under(table, DRAWN_AS)):
        try:
            pairs.append(_unpacked(word, columns, len(tags)) if word else (None, None))
        except (ValueError, struct.error):
            raise ValueError(
                f"The cell under {DRAWN_AS!r} at {table.where(at)} is damaged. Restore it, or clear it."
            ) from None
    return [draw for draw, _ in pairs], [states for _, states in pairs]


def _unpacked(word: str, columns: dict[bytes, int], n_tags: int) -> tuple[Draw, States]:
    packed = bytes.fromhex(word.lower().removeprefix(_LETTER))
    crc, body = packed[:_CRC_BYTES], _masked(packed[_CRC_BYTES:], packed[:_CRC_BYTES])
    if zlib.crc32(body).to_bytes(_CRC_BYTES) != crc:
        raise ValueError(word)
    *shared, kind, row, place, weight, threshold, usual, count = _NUMBERS.unpack_from(body)
    states = np.full(n_tags, usual, dtype=np.uint8)
    end = _NUMBERS.size + count * (_NAME_BYTES + 1)
    for name, state in struct.iter_unpack(f"{_NAME_BYTES}sB", body[_NUMBERS.size : end]):
        if name in columns:  # a fix may have removed a tag from its last row
            states[columns[name]] = state
    span = _SPAN.unpack_from(body + bytes(_SPAN.size), end)
    return Draw(replace(Round(*shared), earlier_span=span), Kind(kind), row, place, weight, threshold), states


def inclusion_cells(draws: Sequence[Draw]) -> list[str]:
    """Each line's inclusion probability in its own round, if the review stops after the last of them."""
    threshold = min((draw.threshold for draw in draws if draw.kind == Kind.PLANNED), default=0.0)

    def cell(draw: Draw) -> str:
        if draw.kind == Kind.PLANNED:
            return f"{draw.weight / max(draw.weight, threshold):.6g}"
        return f"{1 / draw.weight:.6g}" if draw.kind == Kind.EARLIER and draw.weight > 1 else ""

    return list(map(cell, draws))


def newest_round(draws: Iterable[Draw | None]) -> Round | None:
    """A sheet that was pasted together has several. The one that builds on most rows knows the others."""
    rounds = [draw.round for draw in draws if draw is not None]
    return max(rounds, key=lambda round: round.n_earlier, default=None)


def lines_in_use(draws: Sequence[Draw | None], answered: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The answered lines, and those of a sample that were passed over."""
    round = newest_round(draws)
    own = {at: draw for at, draw in enumerate(draws) if draw is not None and draw.round == round}
    last = max((d.place for at, d in own.items() if d.kind == Kind.PLANNED and answered[at]), default=-1)
    used = answered.copy()
    for at, draw in own.items():
        used[at] |= draw.kind == Kind.EARLIER or (draw.kind == Kind.PLANNED and draw.place <= last)
    return used
