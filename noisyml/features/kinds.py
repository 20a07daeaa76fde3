"""Tell whether a column holds numbers, categories or text, and read it as such."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note, refusal
from noisyml.features.text import tokenize
from noisyml.labels.core import describe_row
from noisyml.labels.names import name_key, name_some
from noisyml.readers.cells.numbers import read_numbers
from noisyml.readers.cells.values import cell_text
from noisyml.readers.columns import Names, select_columns

LEVELS_PER_COLUMN = 1_000  # the most values of one category that become features
_ROWS_TO_TELL_AN_ID = 20  # in fewer rows, a category's values may all differ by chance
_DISTINCT_SHARE_OF_AN_ID = 0.95  # a column with more distinct cells than this share names rows
_LEFT_OUT = {"constant": "the same value in every row", "id": "row ids, by the look of it"}


def as_texts(column: pd.Series) -> list[str]:
    """Each cell as text, "" in a gap."""
    return [cell_text(cell) for cell in column.tolist()]


def as_numbers(column: pd.Series) -> NDArray[np.float64]:
    """Each cell as a number, NaN in a gap; times count in seconds."""
    if column.dtype.kind in "Mm":
        values = (column.dt.tz_convert(None) if getattr(column.dtype, "tz", None) else column).to_numpy()
        return (values - np.zeros((), dtype=values.dtype)) / np.timedelta64(1, "s")
    numbers = read_numbers(column, lambda row: describe_row(row, column.index), ".", required=True)
    return np.asarray(numbers, dtype=np.float64)


def measure_of(column: pd.Series) -> str:
    """What a column of numbers counts: "numbers", "dates" or "durations"."""
    return {"M": "dates", "m": "durations"}.get(column.dtype.kind, "numbers")


def as_levels(column: pd.Series) -> list[str]:
    """Each cell as a category's name; 7, 7.0 and "007" are one, since files may be read either way."""
    texts = as_texts(column)
    keys = {text: re.sub(r"^0*(\d+?)(\.0*)?$", r"\1", name_key(text)) for text in set(texts)}
    return [keys[text] for text in texts]


def declared_kinds(
    columns: list[str], named: bool, text: Names | None, image: Names | None
) -> dict[str, str]:
    """The columns that ``text`` and ``image`` name. A single one without a name is the one that is meant."""
    kinds: dict[str, str] = {}
    for kind, names in (("text", text), ("image", image)):
        is_only = names is not None and not named and len(columns) == 1
        chosen = columns if is_only else select_columns(names, columns, kind)
        if kind == "image" and (len(chosen) > 1 or kinds.keys() & chosen):
            raise refusal(Option("image"), " must name one column, which is no text.")
        kinds |= dict.fromkeys(chosen, kind)
    return kinds


def find_kinds(X: pd.DataFrame, declared: dict[str, str], named: bool) -> dict[str, str]:
    """Each column's kind, with a warning of those that are left out."""
    kinds = {name: declared.get(name) or find_kind(X[name], named) for name in X.columns}
    if set(kinds.values()) <= set(_LEFT_OUT):
        raise refusal(
            f"No column tells the {len(X)} sample(s) apart: each of {name_some(kinds)} is constant or a row "
            "id. Name columns of text with ",
            Option("text"),
            ", or of pictures with ",
            Option("image"),
            ".",
        )
    for kind, reason in _LEFT_OUT.items():
        if names := [name for name in kinds if kinds[name] == kind]:
            note(f"Some columns are not used as features, as they hold {reason}: {name_some(names)}.")
    return kinds


def find_kind(column: pd.Series, may_leave_out: bool) -> str:
    """One of "number", "category" and "text", or the reason to leave the column out."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind in "biufMm":
        return _number_kind(str(column.name), as_numbers(column)) if may_leave_out else "number"
    levels = as_levels(column)
    distinct = sorted(set(levels) - {""})
    if may_leave_out and len(set(levels)) == 1:
        return "constant"
    n_filled = len(levels) - levels.count("")
    if not is_declared and _is_text(distinct, n_filled):
        return "text"
    is_id = n_filled >= _ROWS_TO_TELL_AN_ID and len(distinct) > _DISTINCT_SHARE_OF_AN_ID * n_filled
    return "id" if may_leave_out and is_id else "category"


def _is_text(distinct: list[str], n_filled: int) -> bool:
    """Whether most cells have several words: two if the cells rarely repeat, else five."""
    min_words = 2 if len(distinct) > min(n_filled / 2, LEVELS_PER_COLUMN) else 5
    sample = distinct[:: 1 + len(distinct) // 200]
    wordy = [text for text in sample if len(text.split() if text.isascii() else tokenize(text)) >= min_words]
    return 2 * len(wordy) >= len(sample) > 0


def _number_kind(name: str, numbers: NDArray[np.float64]) -> str:
    n_distinct = len(pd.unique(numbers))
    if n_distinct == 1:
        return "constant"
    named_as_id = re.search(r"(^|[\W_])(id|index)$|^unnamed: 0$", name.casefold())
    return "id" if named_as_id and n_distinct == len(numbers) and (numbers % 1 == 0).all() else "number"
