"""Read columns of dates and durations, whether the format types them or they are written as text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import quote
from noisyml.readers.cells.numbers import MOSTLY_NUMBERS, is_gap
from noisyml.readers.cells.values import distinct_cells

_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
_TIME = rf"(?:,?[ T]\s*{_CLOCK}\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DATES = [
    re.compile(pattern + _TIME, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # without its zeros, it is like a version
        r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
        r"(?P<first>\d\d?)[-/](?P<other>\d\d?)[-/](?P<year>\d{4})",
        r"(?P<first>\d\d?)/(?P<other>\d\d?)/(?P<year>\d\d)",
        rf"(?:[a-z]{{3,9}}, )?(?P<day>\d\d?)[- ]{_MONTH}[- ](?P<year>\d{{4}}|\d\d)",
        rf"(?:[a-z]{{3,9}}, )?{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]
_DATES.append(  # as C and Java print them
    re.compile(
        rf"[a-z]{{3}} {_MONTH} +(?P<day>\d\d?) {_CLOCK}(?: (?P<zone>UTC|GMT|[-+]\d{{4}}))? "
        r"(?P<year>\d{4})",
        re.IGNORECASE | re.ASCII,
    )
)
_TIME_OF_DAY = re.compile(
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))? ?(?P<half>[AP]M)?", re.IGNORECASE
)
_DURATION = re.compile(
    r"(?:(?P<days>\d+) days?,? )?(?P<hour>\d{1,6}):(?P<minute>[0-5]\d):(?P<second>[0-5]\d(?:\.\d+)?)"
)
_DAY_AND_MONTH = re.compile(rf"\d\d?[-. ]+({'|'.join(_MONTHS)})|({'|'.join(_MONTHS)})-\d\d", re.IGNORECASE)
_MAY_BE_DATE = re.compile(r"\d[-/.]\d\d?[-/.]\d|\d[:年년]|[a-z]{3}", re.IGNORECASE)  # a first look
_FIRST_SHORT_YEAR = 1969  # as in POSIX: the years 69 to 99 are of the last century, and 00 to 68 of this
_SAMPLE_CELLS = 200  # a column of text is given up if none of this many cells is a date

Moment = datetime | timedelta


def looks_like_date(text: str) -> bool:
    """Whether text is a date, also one without a year such as a spreadsheet's ``02-Jan``."""
    return bool(_match(text) or _DAY_AND_MONTH.fullmatch(text))


def read_dates(column: pd.Series, where: Callable[[int], str]) -> pd.Series | None:
    """A column as datetime64 in UTC or as timedelta64, or None if it holds something else."""
    if column.dtype.kind in "Mm":
        return column
    if column.dtype.kind in "biuf":
        return None
    is_typed = column.dtype == object and any(isinstance(cell, date | time | timedelta) for cell in column)
    spread = column.iloc[:: 1 + len(column) // _SAMPLE_CELLS].tolist()
    sample = [cell for cell in spread if not is_gap(cell)] or distinct_cells(column)[1][:_SAMPLE_CELLS]
    if not is_typed and not any(isinstance(cell, str) and _moment(cell, None) is not None for cell in sample):
        return None
    codes, cells = distinct_cells(column)
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    is_day_first = _is_day_first(texts)
    moments = [_moment(cell, bool(is_day_first)) for cell in cells]
    kind = datetime if any(isinstance(moment, datetime) for moment in moments) else timedelta
    is_read = np.array([isinstance(moment, kind) for moment in moments])[codes]
    is_other = ~is_read & ~np.array([is_gap(cell) for cell in cells])[codes]
    if not is_typed and is_read.sum() < max(MOSTLY_NUMBERS * (is_read | is_other).sum(), 1):
        return None
    if is_other.any():
        row = int((is_other if is_other.sum() <= is_read.sum() else is_read).argmax())
        raise refusal(
            f"Column {quote(column.name)} mixes dates or times with other cells, such as "
            f"{quote(str(column.iloc[row]))} at {where(row)}. Correct the cell or leave it empty; or name "
            "the column in ",
            Option("categories"),
            " or ",
            Option("ignore"),
            ".",
        )
    if is_day_first is None:
        row = int(is_read.argmax())
        note(
            f"Column {quote(column.name)} holds dates such as {quote(column.iloc[row])} at {where(row)}, in "
            "which either the day or the month could come first. They are read with the month first; write "
            "them as 2024-01-31 to be sure."
        )
    dtype = "datetime64[us]" if kind is datetime else "timedelta64[us]"
    return pd.Series(np.array(moments, dtype=dtype)[codes], name=column.name)


def _match(text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None)


def _is_day_first(texts: Sequence[str]) -> bool | None:
    """What the dates such as 1/2/2024 prove of their order; None if it matters and they prove nothing."""
    matches = (match for text in texts if (match := _match(text)) and "first" in match.re.groupindex)
    pairs = [(int(match["first"]), int(match["other"])) for match in matches]
    n_day_first, n_month_first = (sum(pair[at] > len(_MONTHS) for pair in pairs) for at in (0, 1))
    if n_day_first or n_month_first or all(first == other for first, other in pairs):
        return n_day_first > n_month_first
    return None


def _moment(cell: object, is_day_first: bool | None) -> Moment | None:
    if cell is pd.NaT:
        return None
    if isinstance(cell, datetime):
        return cell if cell.tzinfo is None else cell.astimezone(UTC).replace(tzinfo=None)
    if isinstance(cell, date):
        return datetime.combine(cell, time())
    if isinstance(cell, time):
        return datetime.combine(date.min, cell.replace(tzinfo=None)) - datetime.min
    if isinstance(cell, timedelta):
        return cell
    if not (isinstance(cell, str) and _MAY_BE_DATE.search(cell)):
        return None
    with suppress(ValueError, OverflowError):  # such as the 31st of February
        if match := _DURATION.fullmatch(cell.strip()) or _TIME_OF_DAY.fullmatch(cell.strip()):
            return _clock(match.groupdict())
        if match := _match(cell.strip()):
            return _written_date(match.groupdict(), is_day_first)
    return None


def _clock(parts: dict[str, str]) -> timedelta:
    hour, minute, second, days = (
        float(parts.get(name) or 0) for name in ("hour", "minute", "second", "days")
    )
    if parts.get("half"):
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    return timedelta(days=days, hours=hour, minutes=minute, seconds=second)


def _written_date(parts: dict[str, str], is_day_first: bool | None) -> datetime:
    if "first" in parts:
        is_day_first = int(parts["first"]) > len(_MONTHS) if is_day_first is None else is_day_first
        order = ("day", "month") if is_day_first else ("month", "day")
        parts |= dict(zip(order, (parts["first"], parts["other"]), strict=True))
    year, month = int(parts["year"]), parts["month"].lower()
    if len(parts["year"]) == 2:
        year = _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100
    moment = datetime(year, _MONTHS.index(month) + 1 if month in _MONTHS else int(month), int(parts["day"]))
    zone = (parts["zone"] or "Z").replace(":", "")
    if zone[0] in "+-":
        moment -= int(f"{zone[0]}1") * timedelta(hours=int(zone[1:3]), minutes=int(zone[3:] or 0))
    return moment + _clock(parts)
