"""A column becomes slices: categories as they are, numbers in ranges, and dates in weeks or months."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml.labels.convert import unwrap
from noisyml.labels.names import quote
from noisyml.labels.votes import VOTE
from noisyml.readers.cells.values import cell_text, distinct_cells

# These values are judgements.
MOST_SLICES = 1000  # of one column
FEW_NUMBERS = 20  # up to this many distinct numbers each get a slice
N_RANGES = 5  # of about equal size
MOST_WEEKS = 26  # a longer span is cut into months
EMPTY = "(empty)"

Columns: TypeAlias = pd.DataFrame | pd.Series | Mapping[Hashable, Any]


class Slicing(NamedTuple):
    """``codes`` holds a position in ``values`` for each row, or for each vote if it is ``of_votes``."""

    column: Hashable
    kind: str  # "categories", "numbers" or "dates"
    codes: Array
    values: list[str]
    of_votes: bool = False


def slicings(by: Columns, n_rows: int) -> list[Slicing]:
    """One for each of the columns."""
    by = unwrap(by)
    if not isinstance(by, pd.DataFrame | Mapping):
        by = {getattr(by, "name", None) or "by": by}
    found = [_cut(name, pd.Series(unwrap(column))) for name, column in by.items()]
    for one in found:
        if not one.of_votes and len(one.codes) != n_rows:
            raise ValueError(f"{quote(one.column)} has {len(one.codes):,} values, for {n_rows:,} rows.")
    return found


def _cut(name: Hashable, column: pd.Series) -> Slicing:
    column = column.infer_objects()
    if column.dtype.kind == "M" and column.notna().any():
        kind, (codes, values) = "dates", _periods(column.dt.tz_localize(None))
    elif column.dtype.kind in "iuf" and column.nunique() > FEW_NUMBERS:
        kind, (codes, values) = "numbers", _ranges(column.to_numpy(np.float64, na_value=np.nan))
    else:
        kind, (codes, values) = "categories", _categories(column)
    if len(values) > MOST_SLICES:
        raise ValueError(
            f"The column {quote(name)} has {len(values):,} values, which are too many to slice by. Take one "
            f"with at most {MOST_SLICES:,}."
        )
    has_gaps = bool((codes < 0).any())
    codes = np.where(codes < 0, len(values), codes)
    return Slicing(name, kind, codes, values + [EMPTY] * has_gaps, column.index.name == VOTE)


def _periods(dates: pd.Series) -> tuple[Array, list[str]]:
    """A week goes by its Monday."""
    is_short = dates.max() - dates.min() <= pd.Timedelta(weeks=MOST_WEEKS)
    codes, periods = pd.factorize(dates.dt.to_period("W" if is_short else "M"), sort=True)
    return codes, list(periods.start_time.strftime("%Y-%m-%d" if is_short else "%Y-%m"))


def _ranges(numbers: Array) -> tuple[Array, list[str]]:
    known = numbers[~np.isnan(numbers)]
    ends = np.unique(np.quantile(known, np.arange(1, N_RANGES + 1) / N_RANGES, method="lower"))
    codes = np.where(np.isnan(numbers), -1, ends.searchsorted(numbers))
    starts = [numbers[codes == code].min() for code in range(len(ends))]
    written = number_texts([*starts, *ends])
    return codes, [
        " to ".join(dict.fromkeys([written[a], written[b]])) for a, b in zip(starts, ends, strict=True)
    ]


def number_texts(numbers: list[float]) -> dict[float, str]:
    """With four digits, or as many more as keep them apart."""
    for digits in range(4, 18):
        texts = {n: f"{n:.0f}" if n % 1 == 0 and abs(n) < 1e15 else f"{n:.{digits}g}" for n in numbers}
        if len(set(texts.values())) == len(texts):
            break
    return texts


def _categories(column: pd.Series) -> tuple[Array, list[str]]:
    """Letter case and outer spaces do not count. The release 1.10 is not 1.1."""
    codes, cells = distinct_cells(column)
    texts = pd.Series([cell_text(cell).strip() for cell in cells], dtype=object)
    merged = pd.factorize(texts.str.casefold().where(texts != ""))[0]
    return merged[codes], texts[merged >= 0].groupby(merged[merged >= 0]).first().tolist()
