"""The simple conditions that a row can meet: it has a word, is of a category, or has a number in a range."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from noisyml._base.types import Array
from noisyml.diagnostics.slices.cutting import FEW_NUMBERS, number_texts
from noisyml.features.text import UNSPACED, tokenize
from noisyml.labels.names import quote
from noisyml.readers.cells.values import cell_text

# These values are judgements.
CUTS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)  # the quantiles where a range may end
MOST_NUMBER_COLUMNS = 100  # more are hardly columns that a person knows by name
LONGEST_TEXT = 2000  # the characters of a text that are searched
_UNSPACED_PAIR = re.compile(f"(?<=[{UNSPACED}]) (?=[{UNSPACED}])")


class Condition(NamedTuple):
    column: Hashable
    value: str
    phrase: str  # it follows the word "Rows"
    is_text: bool = False


def conditions(
    columns: pd.DataFrame, texts: Sequence[str] | None, wrong: Array
) -> tuple[list[Condition], sparse.csc_array]:
    """Those that at least two of the ``wrong`` rows meet; and rows × conditions, 1 where a row does."""
    found: list[tuple[Condition, Array]] = []
    if texts is not None:
        found += _words(texts, wrong)
    n_numbers = sum(dtype.kind in "iuf" for dtype in columns.dtypes)
    for name, column in columns.items():
        is_number = column.dtype.kind in "iuf"
        if is_number and (n_numbers > MOST_NUMBER_COLUMNS or re.search(r"\[\d+\]$", str(name))):
            continue
        is_ordered = column.dtype.kind == "M" or (is_number and column.nunique() > 2)
        found += _ranges(name, column) if is_ordered else ()
        if not is_ordered or column.nunique() <= FEW_NUMBERS:
            found += _categories(name, column, wrong)
    is_wrong = np.isin(np.arange(len(columns)), wrong)
    found = [(condition, rows) for condition, rows in found if is_wrong[rows].sum() >= 2]
    starts = np.cumsum([0, *(len(rows) for _, rows in found)])
    rows = np.concatenate([wrong[:0], *(rows for _, rows in found)])
    matrix = sparse.csc_array((np.ones(len(rows), np.float32), rows, starts), (len(columns), len(found)))
    return [condition for condition, _ in found], matrix


def _terms(text: str) -> list[str]:
    """Its words, and then its pairs of words."""
    words = tokenize(text[:LONGEST_TEXT])
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))]))


def _words(texts: Sequence[str], wrong: Array) -> Iterator[tuple[Condition, Array]]:
    counts = pd.Series([term for row in wrong for term in _terms(texts[row])], dtype=object).value_counts()
    rows: dict[str, list[int]] = {
        term: [] for term in sorted(counts.index[counts >= 2], key=lambda t: (" " in t, t))
    }
    for row, text in enumerate(texts):
        for term in rows.keys() & _terms(text):
            rows[term].append(row)
    for term, own in rows.items():
        written = _UNSPACED_PAIR.sub("", term)
        yield Condition("text", written, f"with {quote(written)}", is_text=True), np.array(own)


def _categories(name: Hashable, column: pd.Series, wrong: Array) -> Iterator[tuple[Condition, Array]]:
    codes, values = pd.factorize(column)
    for code in np.flatnonzero(np.bincount(codes[wrong] + 1)[1:] >= 2):
        value = cell_text(values[code])
        yield Condition(name, value, f"whose {quote(name)} is {quote(value)}"), np.flatnonzero(codes == code)


def _ranges(name: Hashable, column: pd.Series) -> Iterator[tuple[Condition, Array]]:
    if column.dtype.kind == "M":
        column = column.dt.floor("D")
    ends = column.dropna().quantile(list(CUTS), interpolation="lower").dropna().drop_duplicates().tolist()
    texts = {end: f"{end:%Y-%m-%d}" for end in ends} if column.dtype.kind == "M" else number_texts(ends)
    below, known = (
        {end: (column <= end).to_numpy(bool, na_value=False) for end in ends},
        column.notna().to_numpy(),
    )
    above, up_to = ("after", "on or before") if column.dtype.kind == "M" else ("above", "at most")
    ranges = [(f"{up_to} {texts[end]}", below[end]) for end in ends]
    ranges += [(f"{above} {texts[end]}", known & ~below[end]) for end in ends]
    ranges += [
        (f"{above} {texts[a]} and {up_to} {texts[b]}", below[b] & ~below[a]) for a, b in combinations(ends, 2)
    ]
    for value, meets in ranges:
        yield Condition(name, value, f"whose {quote(name)} is {value}"), np.flatnonzero(meets)
