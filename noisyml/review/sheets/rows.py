"""How sheets speak of a row of the data: its id, its text, and its labels as one state for each tag."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.types import Texts
from noisyml.labels import Labels

Positions = NDArray[np.intp]
States = NDArray[np.uint8]
"""One of OFF, ON and UNKNOWN for each tag. Since UNKNOWN is the greatest, ``np.minimum`` joins two."""

OFF, ON, UNKNOWN = range(3)
BETWEEN_TAGS = "; "
LONGEST_TEXT = 30_000  # a spreadsheet's cell holds 32,767 characters


def describe_rows(labels: Labels, texts: Texts | None, rows: Positions) -> pd.DataFrame:
    """The columns row, id and, where the data has texts, text."""
    columns: dict[str, object] = {"row": rows, "id": labels.row_ids.take(rows)}
    if texts is not None:
        columns["text"] = pd.Series([texts[row][:LONGEST_TEXT] for row in rows.tolist()], dtype=object)
    return pd.DataFrame(columns)


def tags_on(labels: Labels, row: int) -> list[str]:
    """The names of the tags that one row has."""
    return [str(labels.tags[column]) for column in np.flatnonzero(labels.values[row])]


def states_of(labels: Labels, rows: NDArray[np.integer] | slice | int) -> States:
    return np.where(labels.known[rows], labels.values[rows], UNKNOWN).astype(np.uint8)


def with_states(labels: Labels, states: Mapping[int, States]) -> Labels:
    """A copy of the labels in which these rows have other states."""
    values, known = labels.values.copy(), labels.known.copy()
    for row, own in states.items():
        values[row], known[row] = own == ON, own != UNKNOWN
    return replace(labels, values=values, known=known)


def contradictions(one: States, other: States) -> NDArray[np.bool_]:
    """Where one is ON and the other OFF."""
    return one + other == ON + OFF
