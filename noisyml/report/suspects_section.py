"""The rows that the report lists: the likeliest label errors, and copies whose labels differ."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml.diagnostics.suspects import Suspects
from noisyml.features.copies import differing_copies
from noisyml.labels import Labels
from noisyml.labels.matrix import is_missing

LISTED_ERRORS = 100  # the page lists this many; label_errors.csv has them all
LISTED_COPIES = 50  # groups of copies; copies.csv has them all
COPIES_OF_A_ROW = 6  # the most rows that are shown of one group
FLAGGED = 0.5  # a label is flagged once it is at least as likely wrong as right
SUREST = 0.999  # only a label that was checked is shown as 100% wrong
LONGEST_TEXT = 300  # characters of a row's text that are shown

RowValues: TypeAlias = Sequence[object] | np.ndarray | pd.Series | pd.Index | pd.DataFrame  # one per row
Fields: TypeAlias = dict[str, Any]  # values for the template, by name
Thumbnails: TypeAlias = Callable[[int], str | None]  # from a row's position to its picture as a data: URI


@dataclass(frozen=True)
class RowViews:
    """Each listed row's id, text and picture, by its position. A picture is made only once."""

    ids: RowValues
    texts: RowValues | None
    thumbnail: Thumbnails | None
    _made: dict[int, Fields] = field(default_factory=dict)

    def __getitem__(self, row: int) -> Fields:
        if row not in self._made:
            self._made[row] = {
                "id": _text(self.ids, row),
                "text": None if self.texts is None else _text(self.texts, row),
                "picture": None if self.thumbnail is None else self.thumbnail(row),
            }
        return self._made[row]


def _text(column: RowValues, row: int) -> str:
    """The entry of one row, cut to a readable length; the columns of a table are joined."""
    value = column.iloc[row] if hasattr(column, "iloc") else column[row]
    parts = value if isinstance(value, pd.Series | np.ndarray | list | tuple) else [value]
    text = " · ".join(str(part) for part in parts if not is_missing(part))
    return text if len(text) <= LONGEST_TEXT else text[:LONGEST_TEXT] + "…"


def direction(text: str) -> str:
    """By most of its words. A browser goes by the first letter, which may be that of a name or a link."""
    kinds = [set(map(unicodedata.bidirectional, word)) for word in text.split()]
    n_right, n_left = (sum(bool(own & wanted) for own in kinds) for wanted in ({"R", "AL"}, {"L"}))
    return "rtl" if n_right > n_left else "auto"


def suspects_section(suspects: Suspects, views: RowViews) -> Fields:
    """The number of flagged labels of each tag or true class, the likeliest errors, and the verified ones."""
    labels, verified = suspects.labels, suspects.verified
    checked = np.broadcast_to(False, labels.shape) if verified is None else verified.known
    flagged = suspects.cells(FLAGGED)
    confirmed = flagged[checked[flagged["row"], flagged["column"]]]
    likeliest = suspects.cells(
        np.finfo(float).tiny, 2 * LISTED_ERRORS, None if verified is None else ~checked
    )
    likeliest["probability"] = likeliest["probability"].clip(max=SUREST)

    def listed(cells: NDArray[np.void]) -> list[Fields]:
        lines: dict[tuple[int, ...], Fields] = {}
        for row, column, partner, probability in cells[: 2 * LISTED_ERRORS].tolist():
            is_given = labels.values[row, column]
            fix, columns = "remove" if is_given else "add", [column]
            if partner >= 0:  # the two cells of a swap are shown once
                fix, columns = "swap", [column, partner] if is_given else [partner, column]
            line = {"row": row, "fix": fix, "tags": [labels.tags[at] for at in columns]}
            lines.setdefault((row, *columns), line | {"probability": probability})
        return [line | views[line["row"]] for line in list(lines.values())[:LISTED_ERRORS]]

    counted_under = flagged["partner" if suspects.is_one_class else "column"]
    return {
        "n_flagged": np.bincount(counted_under, minlength=labels.shape[1]),
        "n_unchecked": len(flagged) - len(confirmed),
        "n_confirmed": len(confirmed),
        "likeliest": listed(likeliest),
        "confirmed": listed(confirmed),
    }


def copies_section(copies: ArrayLike, labels: Labels, views: RowViews) -> Fields | None:
    """The first groups of copies whose labels differ, each with a row for every way that it is labelled."""
    found = differing_copies(copies, replace(labels, index=None))
    if found.empty:
        return None
    names = found["group"].unique()
    shown = found[found["group"].isin(names[:LISTED_COPIES])].assign(given=lambda f: f["given"].map(tuple))
    shown = shown.drop_duplicates(["group", "given"]).groupby("group").head(COPIES_OF_A_ROW)
    groups = [
        [line | views[line["row"]] for line in group.to_dict("records")]
        for _, group in shown.groupby("group", sort=False)
    ]
    return {"n_rows": len(found), "n_groups": len(names), "groups": groups}
