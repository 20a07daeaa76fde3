"""Remember what each column of a table looked like, and say how those of another table differ.

A change is reported only if it is large, and also more than the chance of two samples explains. So an
ordinary test split gives no report, however small or large it is.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import fisher_exact

from noisyml._base.messages import note
from noisyml.features.columns import is_outside, name_cells
from noisyml.features.kinds import as_levels, as_numbers, as_texts, measure_of
from noisyml.features.tables import PlainTable
from noisyml.features.text import tokenize
from noisyml.labels.names import name_some, quote

_FALSE_ALARM = 1e-4  # the chance of a report on a table from the same source, shared among its columns
_SAMPLE_TEXTS = 2000  # of more texts than this, a sample is looked at
_SPARSE_COLUMNS = 500  # of a sparse matrix, this many of the fullest columns are remembered
_NAMED_CHANGES = 5  # the most columns whose change gets a warning of its own
_LARGE_SHIFT = 0.3  # of a share, or of the rows that lie in some range: a doubled scale moves .32 of them
_SMALL_SHIFT, _SMALL_SHIFT_ODDS = 0.05, 20  # a smaller shift counts where it changes the odds this much
_LENGTH_SHIFT = 0.6  # as _LARGE_SHIFT, for the lengths of texts, to which a model is much less sensitive
_QUANTILES = (0, 0.02, *np.arange(1, 10) / 10, 0.98, 1)
_MIN_VALUES = 20  # fewer say too little of a column's range
_STRAY = 30  # a cell is named if it lies this many times the training range beyond that range
_COMMON_LEVELS, _COMMON_WORDS = 10, 300  # how many are remembered
_UNKNOWN = "hold values that the model does not know"
_FOREIGN = "have few of the usual words"


class Spread(TypedDict):
    """``n`` values by their quantiles, and the share of the values below and up to each quantile."""

    n: int
    quantiles: list[float]
    below: list[float]
    up_to: list[float]


class Profile(TypedDict):
    """A column's kind, its number of rows, and the share of them that each description fits."""

    kind: str
    n: int
    shares: dict[str, float]
    spread: NotRequired[Spread]  # of the numbers other than 0, or of the texts' lengths
    common: NotRequired[list[str]]  # the commonest values of a category, or words of a text
    familiar: NotRequired[float]  # a text with a smaller share of common words than this is foreign


def profile_table(
    X: PlainTable, numbers: Sequence[str], categories: Mapping[str, Sequence[str]], texts: Sequence[str]
) -> dict[str, Profile]:
    """A profile for each of these columns; those of a sparse matrix are named x0, x1, ..."""
    if sparse.issparse(X):
        fullest = np.sort(np.argsort(-X.getnnz(axis=0), kind="stable")[:_SPARSE_COLUMNS])
        return {
            name: _profile_numbers("numbers", values, X.shape[0] - len(values))
            for name, values in _stored_values(X, fullest.tolist())
        }
    return (
        {name: _profile_numbers(measure_of(X[name]), as_numbers(X[name])) for name in numbers}
        | {name: _profile_levels(as_levels(X[name]), kept) for name, kept in categories.items()}
        | {name: _profile_texts(_some_texts(X[name])) for name in texts}
    )


def describe_changes(
    X: PlainTable,
    profiles: Mapping[str, Profile],
    categories: Mapping[str, Sequence[str]],
    limits: Mapping[str, Sequence[float]],
) -> dict[str, str]:
    """For each column that departs from its profile, the plainest way in which it does."""
    level, found = _FALSE_ALARM / max(len(profiles), 1), {}
    if sparse.issparse(X):
        for name, values in _stored_values(X, [int(name[1:]) for name in profiles]):
            found[name] = _number_changes(profiles[name], "numbers", values, level, X.shape[0] - len(values))
    else:
        for name, profile in profiles.items():
            if profile["kind"] == "categories":
                found[name] = _level_changes(profile, as_levels(X[name]), categories[name], level)
            elif profile["kind"] == "text":
                found[name] = _text_changes(profile, _some_texts(X[name]), level)
            else:
                found[name] = _cell_changes(profile, X[name], limits.get(name, (-np.inf, np.inf)), level)
    return {name: first for name, ways in found.items() if (first := next(ways, None))}


def warn_of_changes(found: dict[str, str]) -> dict[str, str]:
    """Warn of each column's change, and return them all."""
    for name in list(found)[:_NAMED_CHANGES]:
        note(f"Column {quote(name)} looks unlike it did in training: {found[name]}.")
    if others := list(found)[_NAMED_CHANGES:]:
        note(f"More columns look unlike they did in training: {name_some(others, 20)}.")
    return found


def _some_texts(column: pd.Series) -> list[str]:
    return as_texts(
        column.sample(min(len(column), _SAMPLE_TEXTS), random_state=0) if len(column) > 1 else column
    )


def _stored_values(X: sparse.csr_matrix, columns: list[int]) -> Iterator[tuple[str, NDArray[np.float64]]]:
    part = sparse.csc_matrix(X[:, columns], dtype=np.float64)
    for at, column in enumerate(columns):
        yield f"x{column}", part.data[part.indptr[at] : part.indptr[at + 1]]


def _profile_numbers(kind: str, numbers: NDArray[np.float64], n_zeros: int = 0) -> Profile:
    """Of numbers, or of dates or durations in seconds, and of ``n_zeros`` more that are not listed."""
    n_rows, values = len(numbers) + n_zeros, _nonzero(numbers)
    n_gaps = int(np.isnan(numbers).sum())
    shares = {"are empty": n_gaps / n_rows, "are 0": (n_rows - n_gaps - len(values)) / n_rows}
    return {"kind": kind, "n": n_rows, "shares": shares, "spread": _spread(values)}


def _profile_levels(levels: Sequence[str], kept: Sequence[str]) -> Profile:
    """Of a category, of which the values ``kept`` became features."""
    counts = Counter(levels)
    common = [level for level, _ in counts.most_common(_COMMON_LEVELS) if level]
    # Good–Turing: new rows bring unseen values about as often as these have values that stand once.
    n_seen_again = sum(counts[level] for level in kept if level and counts[level] > 1)
    shares = _level_shares(counts, common, len(levels) - counts[""] - n_seen_again)
    return {"kind": "categories", "n": len(levels), "shares": shares, "common": common}


def _profile_texts(texts: Sequence[str]) -> Profile:
    """Of texts. Half of them give the common words, and the others show how usual those words are."""
    documents = [_words(text) for text in dict.fromkeys(texts)]
    counts = Counter(word for words in documents[::2] for word in dict.fromkeys(words))
    common = [word for word, _ in counts.most_common(_COMMON_WORDS)]
    familiarity = _familiarity(documents[1::2], common)
    familiar = float(np.median(familiarity)) / 2 if len(familiarity) >= _MIN_VALUES else 0.0
    foreign = float((familiarity < familiar).sum() / max(len(familiarity), 1))
    shares, spread = _empty_share(texts) | {_FOREIGN: foreign}, _spread(_lengths(texts))
    return Profile(kind="text", n=len(texts), shares=shares, spread=spread, common=common, familiar=familiar)


def _number_changes(
    profile: Profile, kind: str, numbers: NDArray[np.float64], level: float, n_zeros: int = 0
) -> Iterator[str]:
    """How these numbers differ from the profile at a significance ``level``, the plainest way first."""
    now, spread = _profile_numbers(kind, numbers, n_zeros), profile["spread"]
    values = _nonzero(numbers)
    if kind != profile["kind"] and len(values):
        yield f"it holds {kind}, but held {profile['kind']} in training"
    yield from _share_changes(profile, now["shares"], now["n"], level)
    if not (len(values) and spread["n"]):
        return
    low, high = spread["quantiles"][0], spread["quantiles"][-1]
    n_far = int((np.abs(values - (low + high) / 2) > 2 * (high - low)).sum())
    is_far = n_far > len(values) / 2 and _is_unlikely(n_far, len(values), 0, spread["n"], level)
    if kind == "dates":  # later dates are what a model is for
        is_far = is_far and len(_stray_cells(profile, values)) > len(values) / 2
    if is_far or (kind != "dates" and _has_shifted(spread, values, _LARGE_SHIFT, level)):
        yield (
            f"most of its values lie {_between(now['spread'], kind)}, against {_between(spread, kind)} in "
            "training; check the unit"
        )


def _cell_changes(profile: Profile, cells: pd.Series, limits: Sequence[float], level: float) -> Iterator[str]:
    """Cells beyond the ``limits`` are no strays: they count as empty, as the wild values in training did."""
    numbers = as_numbers(cells)
    yield from _number_changes(profile, measure_of(cells), numbers, level)
    rows = _stray_cells(profile, numbers)
    if len(rows := rows[~is_outside(numbers[rows], limits)]):
        yield f"it holds {name_cells(cells, rows)}, far beyond all values in training"


def _stray_cells(profile: Profile, numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """The rows that lie far beyond the training range; the heavier its tails, the further."""
    spread = profile["spread"]
    if spread["n"] < _MIN_VALUES:
        return np.empty(0, dtype=np.intp)
    low, _, lower, *_, upper, _, high = spread["quantiles"]
    width = (high - low) or abs(high)
    margin = _STRAY * width * (width / ((upper - lower) or width))
    return np.flatnonzero(((numbers < low - margin) | (numbers > high + margin)) & (numbers != 0))


def _level_changes(
    profile: Profile, levels: Sequence[str], kept: Sequence[str], level: float
) -> Iterator[str]:
    """How these values of a category differ from the profile."""
    counts, known = Counter(levels), {"", *kept}
    new = [value for value, _ in counts.most_common() if value not in known]
    shares = _level_shares(counts, profile["common"], sum(counts[value] for value in new))
    for change in _share_changes(profile, shares, len(levels), level):
        examples = f" ({name_some(new, 3)}; it knows {name_some(profile['common'], 3)})"
        yield change + examples * bool(_UNKNOWN in change and new)


def _text_changes(profile: Profile, texts: Sequence[str], level: float) -> Iterator[str]:
    """How these texts differ from the profile."""
    yield from _share_changes(profile, _empty_share(texts), len(texts), level)
    familiarity = _familiarity([_words(text) for text in dict.fromkeys(texts)], profile["common"])
    if len(familiarity) and (foreign := (familiarity < profile["familiar"]).mean()) > 1 / 2:
        yield from _share_changes(profile, {_FOREIGN: float(foreign)}, len(familiarity), level)
    if _has_shifted(profile["spread"], lengths := _lengths(texts), _LENGTH_SHIFT, level):
        now, before = (_between(spread, "numbers") for spread in (_spread(lengths), profile["spread"]))
        yield f"most of its texts have {now} characters, against {before} in training"


def _nonzero(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    return numbers[~np.isnan(numbers) & (numbers != 0)]


def _words(text: str) -> list[str]:
    return [word for word in tokenize(text[:1000]) if word[0].isalnum()]  # the start shows the language


def _familiarity(documents: Sequence[list[str]], common: Sequence[str]) -> NDArray[np.float64]:
    known = set(common)
    return np.array([sum(word in known for word in words) / len(words) for words in documents if words])


def _empty_share(texts: Sequence[str]) -> dict[str, float]:
    return {"are empty": sum(not text.strip() for text in texts) / len(texts)}


def _lengths(texts: Sequence[str]) -> NDArray[np.float64]:
    return np.array([len(text) for text in dict.fromkeys(texts) if text.strip()], dtype=np.float64)


def _level_shares(counts: Counter[str], common: Sequence[str], n_unknown: int) -> dict[str, float]:
    named = {"are empty": counts[""], _UNKNOWN: n_unknown} | {f"are {quote(v)}": counts[v] for v in common}
    return {description: count / counts.total() for description, count in named.items()}


def _spread(values: NDArray[np.float64]) -> Spread:
    if len(values) == 0:
        return {"n": 0, "quantiles": [], "below": [], "up_to": []}
    ordered = np.sort(values)
    quantiles = ordered[(np.array(_QUANTILES) * (len(ordered) - 1)).round().astype(int)]
    below, up_to = _shares_around(ordered, quantiles).tolist()
    return {"n": len(values), "quantiles": quantiles.tolist(), "below": below, "up_to": up_to}


def _shares_around(ordered: NDArray[np.float64], cuts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The shares below and up to each cut. What differs from it only by rounding to float32 is at the cut."""
    slack = np.minimum(1e-6 * np.abs(cuts), 1e-3 * np.ptp(cuts) or np.inf)
    counts = np.searchsorted(ordered, cuts - slack), np.searchsorted(ordered, cuts + slack, "right")
    return np.array(counts) / len(ordered)


def _has_shifted(spread: Spread, values: NDArray[np.float64], large: float, level: float) -> bool:
    """Kuiper's test at the stored quantiles: the most by which the share of rows in any range has changed."""
    if len(values) < 2 or not spread["n"]:
        return False
    gaps = _shares_around(np.sort(values), np.array(spread["quantiles"])) - [spread["below"], spread["up_to"]]
    shift = max(gaps.max(), 0) - min(gaps.min(), 0)
    square = shift**2 / (1 / len(values) + 1 / spread["n"])
    return shift >= large and square > 1 and 2 * (4 * square - 1) * np.exp(-2 * square) < level


def _share_changes(profile: Profile, shares: dict[str, float], n_rows: int, level: float) -> Iterator[str]:
    for description, now in shares.items():
        before = profile["shares"][description]
        if description in (_UNKNOWN, _FOREIGN) and now < before:
            continue
        less, more = sorted((now, before))
        odds_differ = more * (1 - less) >= _SMALL_SHIFT_ODDS * less * (1 - more)
        # One value of many may well go out of use, so it counts only by a large shift.
        is_one_value = description not in ("are empty", "are 0", _UNKNOWN)
        is_large = more - less >= (_SMALL_SHIFT if odds_differ and not is_one_value else _LARGE_SHIFT)
        if is_large and _is_unlikely(round(now * n_rows), n_rows, before, profile["n"], level):
            yield f"{now:.0%} of its cells {description}, against {before:.0%} in training"


def _is_unlikely(count: int, n_rows: int, share_before: float, n_before: int, level: float) -> bool:
    """Fisher's exact test of ``count`` in ``n_rows`` against a share of ``n_before`` rows."""
    before = round(share_before * n_before)
    return fisher_exact([[count, n_rows - count], [before, n_before - before]]).pvalue < level


def _between(spread: Spread, kind: str) -> str:
    """From the first decile to the last."""
    ends = spread["quantiles"][2], spread["quantiles"][-3]
    if kind == "dates":
        return "from {} to {}".format(*(np.datetime64(int(end), "s").astype("M8[D]") for end in ends))
    return "from {:.4g} to {:.4g}".format(*ends) + " seconds" * (kind == "durations")
