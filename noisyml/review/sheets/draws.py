"""The column ``drawn_as`` of a planned sheet: one word that says how a line's row was drawn.

A spreadsheet rounds numbers, and a reviewer must not see the given labels. So both are packed, masked and
written in hexadecimal after a letter. The mask only keeps them from the eye.
"""

import hashlib
import struct
import zlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from enum import IntEnum

import numpy as np

from noisyml.labels import Labels, Tag
from noisyml.readers.table import Table
from noisyml.review.sheets.columns import DRAWN_AS, texts_under
from noisyml.review.sheets.keys import checksum
from noisyml.review.sheets.rows import States

_LETTER = "w"
_NUMBERS = struct.Struct(">4IBII2dBI")  # a Round, the rest of a Draw, the usual state, the other tags' count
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


class DrawCode:
    """Packs a draw and its row's labels. Tags go by a digest of their names, so their order may change."""

    def __init__(self, tags: Sequence[Tag]) -> None:
        self.names = [
            hashlib.shake_128(str(tag).encode(errors="replace")).digest(_NAME_BYTES) for tag in tags
        ]
        self.columns = {name: column for column, name in enumerate(self.names)}

    def pack(self, draws: Sequence[Draw], states: States) -> list[str]:
        """A word for each draw. All have one length, which would otherwise tell how many tags a row has."""
        bodies = []
        for draw, own in zip(draws, states, strict=True):
            usual = int(np.bincount(own).argmax())
            others = [self.names[tag] + bytes([own[tag]]) for tag in np.flatnonzero(own != usual)]
            shared, *rest = astuple(draw)
            bodies.append(_NUMBERS.pack(*shared, *rest, usual, len(others)) + b"".join(others))
        length, words = max(map(len, bodies), default=0), []
        for body in (body.ljust(length, b"\0") for body in bodies):
            crc = zlib.crc32(body).to_bytes(_CRC_BYTES)
            words.append(_LETTER + (crc + _masked(body, crc)).hex())
        return words

    def unpack(self, word: str) -> tuple[Draw, States]:
        """The inverse of ``pack``. It raises a ValueError or a struct.error for a damaged word."""
        packed = bytes.fromhex(word.lower().removeprefix(_LETTER))
        crc, body = packed[:_CRC_BYTES], _masked(packed[_CRC_BYTES:], packed[:_CRC_BYTES])
        if zlib.crc32(body).to_bytes(_CRC_BYTES) != crc:
            raise ValueError(word)
        *shared, kind, row, place, weight, threshold, usual, count = _NUMBERS.unpack_from(body)
        states = np.full(len(self.names), usual, dtype=np.uint8)
        for name, state in list(struct.iter_unpack(f"{_NAME_BYTES}sB", body[_NUMBERS.size :]))[:count]:
            if name in self.columns:  # a fix may have removed a tag from its last row
                states[self.columns[name]] = state
        return Draw(Round(*shared), Kind(kind), row, place, weight, threshold), states


def _masked(body: bytes, seed: bytes) -> bytes:
    return (int.from_bytes(body) ^ int.from_bytes(hashlib.shake_128(seed).digest(len(body)))).to_bytes(
        len(body)
    )


def read_draws(table: Table, tags: Sequence[Tag]) -> tuple[list[Draw | None], list[States | None]]:
    """Each line's draw, and its row's labels at the time; None where the line records none."""
    code, pairs = DrawCode(tags), []
    for at, word in enumerate(texts_under(table, DRAWN_AS)):
        try:
            pairs.append(code.unpack(word) if word else (None, None))
        except (ValueError, struct.error):
            raise ValueError(
                f"The cell under {DRAWN_AS!r} at {table.where(at)} is damaged. Restore it, or clear it."
            ) from None
    return [draw for draw, _ in pairs], [states for _, states in pairs]
