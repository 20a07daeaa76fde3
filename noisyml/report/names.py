"""Names that fit beside an axis or above a column."""

import sys
import unicodedata
from collections.abc import Iterable
from itertools import takewhile

import pandas as pd


def label(name: object, width: int = 24) -> str:
    """A name on one short line, without the control characters that SVG forbids."""
    text = "".join(" " if unicodedata.category(c) in ("Cc", "Cs", "Cn") else c for c in str(name))
    return text if len(text) <= width else text[: width - 1] + "…"


def labels(names: Iterable[object], width: int = 24) -> list[str]:
    """Each one's ``label``. Long names that start alike keep the part where they differ."""
    whole = [label(name, sys.maxsize) for name in names]

    def shortened(name: str) -> str:
        pairs = (zip(name, other, strict=False) for other in whole if other != name)
        alike = max((len(list(takewhile(lambda pair: pair[0] == pair[1], own))) for own in pairs), default=0)
        if len(name) <= width or alike < width - 2:
            return label(name, width)
        head, start = name[: width // 3], min(alike - 2, len(name) - (width - width // 3 - 1))
        return f"{head}…{label(name[start:], width - len(head) - 1)}"

    short = pd.Series(list(map(shortened, whole)), dtype=object)
    numbers = short.groupby(short).cumcount()
    return [text + f" ({number + 1})" * bool(number) for text, number in zip(short, numbers, strict=True)]
