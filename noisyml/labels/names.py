"""Compare names the way people mean them, and quote them in messages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np

Tag = str | int

_DECORATED = re.compile(
    r"(?P<mark>\*\*|\*|__|`+|[\"'])(?P<wrapped>[^*`]+?)(?P=mark)\.?|[“‘](?P<quoted>.+)[”’]\.?|"
    r"\**(?:the |final |predicted )?(?:label|answer|category|class|classification|topic|tag|output)s?"
    r"(?:\**:\**| is:?) +(?P<introduced>.+)|"
    r"(?P<hedged>.+?) +\((?:(?:most |very )?likely|probably|possibly|maybe|"
    r"(?:high |low )?confiden[^()]*)\)\.?",
    re.IGNORECASE,
)
_MOST_DECORATIONS = 4
# Marks without width, which come along with pasted text. The joiners are left out: they change a word.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")


def plain(value: Any) -> Any:
    """The Python value of a NumPy scalar; anything else unchanged."""
    return value.item() if isinstance(value, np.generic) else value


def quote(value: object, width: int = 60) -> str:
    """A repr short enough for a message."""
    text = repr(plain(value))
    return text if len(text) <= width else text[: width - 3] + "..."


def name_some(items: Iterable[object], limit: int = 5, width: int = 60) -> str:
    """List the first few items for a message: ``'a', 'b' and 3 more``."""
    items = list(items)
    shown = ", ".join(quote(item, width) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def name_key(name: Hashable) -> str:
    """What is left of a name without letter case, stray spaces, a closing period and Unicode's variants."""
    key = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
    return key.removesuffix(".") or key


def visible(text: str) -> str:
    """The text without zero-width spaces, soft hyphens and marks of direction."""
    return _INVISIBLE.sub("", text)


def undecorated(text: str) -> str:
    """An answer without what an LLM puts around it: ``**Label: "billing"** (likely)`` is billing."""
    for _ in range(_MOST_DECORATIONS):
        if (match := _DECORATED.fullmatch(text.strip())) is None:
            break
        text = match["wrapped"] or match["introduced"] or match["hedged"] or match["quoted"]
    return text


def whole_number(text: str) -> str | None:
    """``2`` for 2, 2.0 or 2.000e+00, and None for text that is no whole number. Leading zeros stay."""
    if match := re.fullmatch(r"\+?(-?[0-9]+)(?:\.0*)?", text.strip()):
        return match[1]
    if re.fullmatch(r"[0-9]\.[0-9]*e\+0[0-9]", text.strip()) and Decimal(text) % 1 == 0:
        return str(int(Decimal(text)))
    return None


def find_names(wanted: Iterable[Hashable], among: Sequence[Hashable]) -> list[int | None]:
    """The position of each wanted name: an exact match, or else the only loose one, or else None."""
    return list(map(name_finder(among), wanted))


def name_finder(among: Sequence[Hashable]) -> Callable[[Hashable], int | None]:
    """:func:`find_names` for one name at a time. ``among`` is indexed once, and loosely only if need be."""
    exact = {name: position for position, name in enumerate(among)}

    @cache
    def loose() -> dict[str, int]:
        keys = [_loose_key(name) for name in among]
        counts = Counter(keys)
        return {key: position for position, key in enumerate(keys) if counts[key] == 1}

    return lambda name: exact[name] if name in exact else loose().get(_loose_key(name))


def _loose_key(name: Hashable) -> str:
    key = name_key(undecorated(visible(str(name))))
    return whole_number(key) or key


def repeated(items: Iterable[Hashable]) -> list[Hashable]:
    """The items that occur more than once."""
    return [item for item, count in Counter(items).items() if count > 1]


def as_tags(names: Iterable[object], name: str) -> tuple[Tag, ...]:
    """Distinct tag names as plain strings and integers."""
    if isinstance(names, str):
        raise ValueError(f"{name} must be a list of names, not the single text {quote(names)}.")
    tags = tuple(tag if type(tag) in (str, int) else str(tag) for tag in map(plain, names))
    if twice := repeated(tags):
        raise ValueError(f"{name} names {name_some(twice)} more than once. Give each tag its own name.")
    return tags


def are_names(tags: Sequence[Tag]) -> bool:
    """Whether the tags say more than their positions 0, 1, 2, ..."""
    return tuple(tags) != tuple(range(len(tags)))
