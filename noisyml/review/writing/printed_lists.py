"""Change a list that stands in a cell as text, such as ``a; b`` or ``['a', 'b']``, and keep its style."""

import json
import re
from collections.abc import Callable, Iterable, Mapping

from noisyml.labels.text import BRACKET_SEPARATORS, bracketed_list, split_cell

# One value of a 0/1 list, but no part of a name such as np.float64 or array.
_VALUE = re.compile(
    r"(?<=np\.)(?:True|False)|(?<![\w.])(?:[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?|[A-Za-z]+|\?)(?![\w.(=])"
)
_BRACKETS = {"[": "]", "{": "}", "(": ")"}


def _value_pattern(text: str) -> re.Pattern[str]:
    """In 0101, each digit is a value."""
    return re.compile("[01]") if re.fullmatch("[01]+", text.strip()) else _VALUE


def printed_items(text: str) -> list[str]:
    """The values of a 0/1 list as they are written."""
    return _value_pattern(text).findall(text)


def with_values(text: str, values: Mapping[int, str]) -> str:
    """A 0/1 list with other values at some positions."""
    for at, match in reversed(list(enumerate(_value_pattern(text).finditer(text)))):
        if at in values:
            text = text[: match.start()] + values[at] + text[match.end() :]
    return text


def reprinted(
    text: str,
    example: str,
    separator: str | None,
    gap: str,
    change: Callable[[Iterable[object]], list[object]],
) -> str:
    """A list of names after a ``change`` to them. Where it is too short to show a style, ``example`` does."""
    names = split_cell(text, separator)
    new = list(map(str, change(names)))
    shows_style = len(names) > 1 or bool(set(names) & set(new)) or bracketed_list(text) is not None
    pattern = text if shows_style else example
    if separator not in ("][", ")(") and bracketed_list(pattern) is not None:
        filled = text if names and shows_style else example
        return _bracketed(new, filled.strip(), example.strip(), pattern.strip())
    mark = separator or ";"
    # Some files also put the separator, or a half of it, around the list: |a|b| or <a><b>.
    edge = f"[{re.escape(mark)}]*" if mark in BRACKET_SEPARATORS else f"(?:{re.escape(mark)})*"
    ends, own = (re.fullmatch(rf"\s*({edge})(.*?)({edge})\s*", each, re.DOTALL) for each in (pattern, text))
    assert ends is not None
    assert own is not None
    written = [part.strip() for part in own[2].split(mark) if part.strip()]
    spelled = dict(zip(names, written, strict=True)) if len(written) == len(names) else {}
    joined = (mark + gap).join(spelled.get(name, name) for name in new)
    return ends[1] + joined + ends[3] if new else ""


def _bracketed(names: list[str], filled: str, example: str, pattern: str) -> str:
    """``filled`` shows the quotes, ``example`` what is between items, and ``pattern`` the brackets."""
    if pattern in ("set()", "character(0)"):
        pattern = example if bracketed_list(example) else "[]"
    openings = (mark for mark in _BRACKETS if re.match(rf"[\w.(]*{re.escape(mark)}", pattern))
    start = next(map(pattern.index, openings), 0)
    head, tail = pattern[: start + 1], pattern[pattern.rindex(_BRACKETS[pattern[start]]) :]
    if mark := re.search("['\"]", filled):
        names = [repr(name) if mark[0] == "'" else json.dumps(name, ensure_ascii=False) for name in names]
    outside = re.sub(r"""'[^']*'|"[^"]*\"""", "x", example)
    between = len(bracketed_list(example) or ()) > 1 and re.search(r"[,;|] ?|(?<=[\w.]) (?=\w)", outside)
    lone_comma = "," * (head == "(" and len(names) == 1)
    return head + (between[0] if between else ", ").join(names) + lone_comma + tail
