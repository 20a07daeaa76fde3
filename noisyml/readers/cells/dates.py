"""Read columns of dates and durations, whether the format types them or they are written as text."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd

from noisyml._base.messages import note, refusal
from noisyml.labels.names import quote
from noisyml.readers.cells.numbers import MOSTLY_NUMBERS, ODD_CELL_REMEDY, is_gap
from noisyml.readers.cells.values import SAMPLE_CELLS, distinct_cells

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
# pandas finds a date in "May", "12" and "1.2.3", and takes GMT+2 for GMT-2. So it gets only text like this.
_WHOLE_DATE = re.compile(
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|"
    rf"(?:[a-z]+,? )?\d\d?[- ]{_MONTH}[a-z.]*[- ](?:\d\d){{1,2}}|"
    rf"(?:[a-z]+,? )?{_MONTH}[a-z.]* +\d\d?,? (?:\d+:[\d:]+ (?:UTC |GMT |[-+]\d+ )?)?\d{{4}})"
    r"(?:,?[ T]\s*\d\d?:[\d:.]+\s*(?:[AP]M)?\s*(?:Z|UTC|GMT|[-+][\d:]+)?)?",
    re.IGNORECASE | re.ASCII,
)
_YEAR_LAST = re.compile(r"(?P<first>\d\d?)(?P<mark>[-/.])(?P<second>\d\d?)[-/.](?P<year>\d+)(?P<rest>.*)")
_LONG_NAMES = re.compile(rf"^[a-z]+, |({_MONTH})[a-z]+", re.IGNORECASE)  # as "Januar", which pandas lacks
_EAST_ASIAN = re.compile(r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]")
_DURATION = re.compile(r"(?:\d+ days?,? )?\d{1,6}:[0-5]\d:[0-5]\d(?:\.\d+)?")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d)? ?(?:[AP]M)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(rf"\d\d?[-. ]+{_MONTH}|{_MONTH}-\d\d", re.IGNORECASE)
_LAST_SHORT_YEAR = 2068  # as in POSIX. pandas would count a year such as 72 from the day on which it runs

Moment = datetime | timedelta


def looks_like_date(text: str) -> bool:
    """Whether text is a date, also one without a year such as a spreadsheet's ``02-Jan``."""
    return bool(_WHOLE_DATE.fullmatch(_EAST_ASIAN.sub(r"\1-\2-\3", text)) or _DAY_AND_MONTH.fullmatch(text))


def read_dates(column: pd.Series, where: Callable[[int], str]) -> pd.Series | None:
    """A column as datetime64 in UTC or as timedelta64, or None if it holds something else."""
    if column.dtype.kind in "Mm":
        return column
    if column.dtype.kind in "biuf":
        return None
    is_typed = column.dtype == object and any(isinstance(cell, date | time | timedelta) for cell in column)
    spread = column.iloc[:: 1 + len(column) // SAMPLE_CELLS].tolist()
    sample = [cell for cell in spread if not is_gap(cell)] or distinct_cells(column)[1][:SAMPLE_CELLS]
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
            f"{quote(str(column.iloc[row]))} at {where(row)}. ",
            ODD_CELL_REMEDY,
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


def _is_day_first(texts: Sequence[str]) -> bool | None:
    """What the dates such as 1/2/2024 prove of their order; None if it matters and they prove nothing."""
    matches = (match for match in map(_YEAR_LAST.match, texts) if match and match["mark"] != ".")
    pairs = [(int(match["first"]), int(match["second"])) for match in matches]
    n_day_first, n_month_first = (sum(pair[at] > 12 for pair in pairs) for at in (0, 1))
    if n_day_first or n_month_first or all(first == second for first, second in pairs):
        return n_day_first > n_month_first
    return None


def _moment(cell: object, is_day_first: bool | None) -> Moment | None:
    if isinstance(cell, str):
        with suppress(ValueError, OverflowError):  # such as the 31st of February
            cell = _parsed(_EAST_ASIAN.sub(r"\1-\2-\3", cell.strip()), is_day_first)
    if isinstance(cell, datetime) and cell is not pd.NaT:
        return cell if cell.tzinfo is None else cell.astimezone(UTC).replace(tzinfo=None)
    if isinstance(cell, date) and cell is not pd.NaT:
        return datetime.combine(cell, time())
    if isinstance(cell, time):
        return datetime.combine(date.min, cell.replace(tzinfo=None)) - datetime.min
    return cell if isinstance(cell, timedelta) else None


def _parsed(text: str, is_day_first: bool | None) -> Moment | time | None:
    """What pandas makes of a text. Between points the day is first; with None, either order will do."""
    if _DURATION.fullmatch(text):
        return pd.Timedelta(text).to_pytimedelta()
    if _TIME_OF_DAY.fullmatch(text):
        return pd.Timestamp(text).time()
    if not _WHOLE_DATE.fullmatch(text):
        return None
    ordered = _LONG_NAMES.sub(r"\1", text)
    if parts := _YEAR_LAST.fullmatch(text):  # with the year first, pandas swaps nothing, and is much faster
        month, day, year, rest = parts.group("first", "second", "year", "rest")
        if parts["mark"] == "." or (int(month) > 12 if is_day_first is None else is_day_first):
            month, day = day, month
        ordered = f"{'20' * (len(year) == 2)}{year}-{month}-{day}{rest}"
    moment = pd.Timestamp(ordered).to_pydatetime(warn=False)
    is_next_century = moment.year > _LAST_SHORT_YEAR and str(moment.year) not in text
    return moment.replace(year=moment.year - 100) if is_next_century else moment
