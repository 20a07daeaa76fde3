"""What saving a sheet again can do to an id, a tag's name or a text, and what a cell can have been before.

A spreadsheet writes 007 as 7, 15.20 as 15.2, 4006381333215 as 4.00638E+12 and 1-2 as 2-Jan. An older encoding
turns letters into question marks.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml.labels import Tag, name_some
from noisyml.labels.names import name_finder, quote
from noisyml.readers.content import plain_spaces
from noisyml.review.sheets.keys import checksum

PREFIX = "tag: "  # in front of a name, it keeps a spreadsheet from rewriting that
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?", re.ASCII)
# A plus sign, a leading zero, a trailing zero behind other decimals, or a letter e without its sign.
_NEVER_WRITTEN = re.compile(r"\+.*|-?0\d.*|.*\.\d*[1-9]0+|.*[eE]\d+")
_TRUTHS = ("TRUE", "FALSE")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}"
_DATE = re.compile(
    rf"\d{{1,4}}(?:(?:[-/:]\d{{1,4}})+|(?:\.\d{{1,4}}){{2}})(?:[ t][\d:.]+z?)?(?: [ap]m)?"
    rf"|(?:\d{{1,4}}[-/. ]*)?{_MONTH}(?:[-/., ]*\d{{1,4}}){{1,2}}|\d{{1,4}}[-/. ]*{_MONTH}"
)
_KEPT_DIGITS = 15  # a spreadsheet keeps this many digits of a number
_SHOWN_CHARACTERS = 10  # it shows, and saves to CSV, at least this many of a fraction
_SHOWN_IN_FULL = 10**11  # it shows whole numbers below this without an exponent
_ROUNDING = Decimal("5e-6")  # the relative error of a number that is shown with an exponent: six digits


def _values(text: str) -> set[Decimal]:
    """The numbers that the text can stand for: 1,234 is two."""
    readings = {text.replace(",", ".")}
    if grouped := _GROUPED.fullmatch(text):
        readings.add(text.replace(grouped[1], "").replace(",", "."))
    return {Decimal(reading) for reading in readings if _NUMBER.fullmatch(reading)}


def _tolerance(written: str, value: Decimal) -> Decimal:
    """How far the number can have been from what is written."""
    half_a_digit = Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)
    if re.search("[eE][-+]", written):
        return min(half_a_digit, abs(value) * _ROUNDING)
    if value.adjusted() >= _KEPT_DIGITS and not any(value.as_tuple().digits[_KEPT_DIGITS:]):
        return Decimal(1).scaleb(value.adjusted() + 1 - _KEPT_DIGITS)
    return half_a_digit if value != value.to_integral() and len(written) >= _SHOWN_CHARACTERS else Decimal(0)


def is_rounded(written: str) -> bool:
    """Whether the cell is a number that may have lost digits."""
    return any(_tolerance(written, value) for value in _values(written))


def _date_parts(text: str) -> frozenset[int]:
    """The day, month, year and time, in no order; empty if no spreadsheet takes the text for a date."""
    if not _DATE.fullmatch(text := text.lower()):
        return frozenset()
    numbers = [int(number) % 100 for number in re.findall(r"\d+", text)]
    return frozenset(numbers + [at for at, name in enumerate(_MONTHS, start=1) if name in text]) - {0}


def is_damaged(written: str) -> bool:
    """Whether the text shows the marks of a wrong encoding."""
    with suppress(UnicodeError):
        if written.encode("cp1252").decode() != written:
            return True
    return "?" in written or "\ufffd" in written


def without_other_letters(text: str) -> str:
    """The text with one question mark for each run of characters that an encoding can have lost."""
    return re.sub(r"[^\x00-\x3e\x40-\x7f]+", "?", text)


def can_be(written: str, original: str) -> bool:
    """Whether saving ``original`` again can give ``written``."""
    if plain_spaces(written) == plain_spaces(original):
        return True
    if written.upper() in _TRUTHS:
        return written.upper() == original.upper()
    if (now := _date_parts(written)) and (before := _date_parts(original)):
        return now <= before or before <= now
    if is_damaged(written) and not original.isascii():
        return without_other_letters(written) == without_other_letters(original)
    return any(
        abs(value - earlier) <= _tolerance(written, value)
        for value in _values(written)
        for earlier in _values(original)
    )


def confusable(names: Sequence[str]) -> list[bool]:
    """For each name, whether a spreadsheet would write another of them in the same way."""

    def shown(name: str) -> object:
        if values := _values(name):
            return f"{min(values):.5E}" if abs(min(values)) >= _SHOWN_IN_FULL else min(values)
        return _date_parts(name) or (name.upper() if name.upper() in _TRUTHS else name)

    counts = Counter(map(shown, names))
    return [counts[shown(name)] > 1 for name in names]


def is_as_typed(cells: Iterable[str]) -> bool:
    """Whether a column proves that no spreadsheet rewrote it, by a number that one would have rewritten."""
    return any(
        _NEVER_WRITTEN.fullmatch(cell) or (cell.isdecimal() and cell[_KEPT_DIGITS + 2 :].strip("0"))
        for cell in cells
        if _NUMBER.fullmatch(cell)
    )


class NameIndex:
    """The data's ids, or its tags' names, indexed so that a sheet's cell finds all that it can have been."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._found: dict[str, list[int]] = {}

    @cached_property
    def is_as_typed(self) -> bool:
        return is_as_typed(self.names)

    def spelled(self, written: str) -> list[int]:
        """The positions of the names with this very spelling."""
        return self._by_spelling.get(plain_spaces(written), [])

    def can_be_at(self, written: str, at: int | None) -> bool:
        """Whether there is a name at this position, and saving can have turned it into ``written``."""
        return at is not None and 0 <= at < len(self.names) and can_be(written, self.names[at])

    def fitting(self, written: str) -> list[int]:
        """The positions of all names that saving can have turned into ``written``."""
        if written not in self._found:
            self._found[written] = self._search(written)
        return self._found[written]

    def _search(self, written: str) -> list[int]:
        near = set(self.spelled(written))
        for value in _values(written):
            numbers, positions = self._by_value
            reach = float(_tolerance(written, value)) + 2 * np.spacing(abs(float(value)))
            first, last = np.searchsorted(numbers, [float(value) - reach, float(value) + reach])
            near.update(positions[first : last + 1].tolist())
        if not near and (_date_parts(written) or is_damaged(written) or written.isupper()):
            near.update(self._changeable)
        return [at for at in sorted(near) if can_be(written, self.names[at])]

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for at, name in enumerate(self.names):
            index[plain_spaces(name)].append(at)
        return index

    @cached_property
    def _by_value(self) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        pairs = sorted((float(value), at) for at, name in enumerate(self.names) for value in _values(name))
        return np.array([value for value, _ in pairs]), np.array([at for _, at in pairs], dtype=np.intp)

    @cached_property
    def _changeable(self) -> list[int]:
        """The names, other than numbers, that saving can change."""
        return [
            at
            for at, name in enumerate(self.names)
            if not name.isascii() or _date_parts(name) or name.upper() in _TRUTHS
        ]


class TagNames(NameIndex):
    """The data's tags, for reading the cells ``written`` of one sheet. A tag is also found loosely."""

    def __init__(self, tags: Sequence[Tag], written: Sequence[str]) -> None:
        super().__init__(list(map(str, tags)))
        self._sheet_as_typed, self._find_loosely = is_as_typed(written), name_finder(self.names)
        self._by_checksum = {checksum([name]): at for at, name in enumerate(self.names)}

    def _search(self, written: str) -> list[int]:
        spelled = self.spelled(written)
        if not spelled and written.lower().startswith(PREFIX):
            return self._loosely(written[len(PREFIX) :])
        is_literal = self._sheet_as_typed and (spelled or self.is_as_typed)
        return (spelled if is_literal else super()._search(written)) or self._loosely(written)

    def _loosely(self, written: str) -> list[int]:
        return [] if (at := self._find_loosely(written)) is None else [at]

    def keyed(self, written: str, key_part: int | None) -> list[int]:
        """As ``fitting``, for a line whose key has the checksum of the name that we wrote there.

        That tag is meant, unless someone has typed another in its place.
        """
        own = None if key_part is None else self._by_checksum.get(key_part)
        if own is None:
            return [] if key_part == checksum([written]) else self.fitting(written)
        is_another = self.spelled(written) not in ([], [own])
        is_typed = is_another and (self._sheet_as_typed or _date_parts(written))
        if is_typed or not can_be(written, self.names[own]):
            return self.fitting(written)
        if is_another:
            note(
                f"{quote(written)} is read as {quote(self.names[own])} where the audit wrote that tag, "
                "since spreadsheets rewrite numbers. If you mean the other tag, write "
                f"{quote(PREFIX + written)}."
            )
        return [own]


def unclear_name(written: str, found: Sequence[int], tags: Sequence[Tag], where: str) -> ValueError:
    """The error for a name that fits several tags."""
    names = [str(tags[at]) for at in found]
    return ValueError(
        f"{quote(written)} at {where} can mean the tags {name_some(names)}, since spreadsheets rewrite "
        f"numbers. Write {quote(PREFIX + names[0])} or the like."
    )
