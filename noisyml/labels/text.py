"""Split cells of text such as ``a;c`` or ``['a', 'c']`` into tag names."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress

import pandas as pd

from noisyml.labels.core import describe_row
from noisyml.labels.names import quote

SEPARATORS = (";", ",", "|")
_OPTION = "as_labels(separator=...), read_dataset(tag_separator=...) or --tag-separator"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"(?:np\.str_\()?({_QUOTED})\)?")
_OPENS_LIST = re.compile(r"\s*(\[\s*[\[{'\"]|\{\s*['\"]|\[[^\]]*$)")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((\s*(?:['\"\d].*)?)\)|set\(()\)", re.DOTALL)


def find_separator(cells: Sequence[object], name: str, index: pd.Index | None = None) -> str | None:
    """The one separator that a column of tag lists uses, or None if no cell has one."""
    texts = {cell: row for row, cell in reversed(list(enumerate(cells))) if isinstance(cell, str)}
    texts = {cell: row for cell, row in texts.items() if bracketed_list(cell) is None}
    if broken := [row for cell, row in texts.items() if _OPENS_LIST.match(cell)]:
        raise ValueError(
            f"In {name}, {quote(cells[min(broken)])} at {describe_row(min(broken), index)} is not a whole "
            "list of names. Write it as ['a', 'b'] or as a;b."
        )
    first = {
        mark: min((row for cell, row in texts.items() if mark in cell), default=-1) for mark in SEPARATORS
    }
    found = {mark: row for mark, row in first.items() if row >= 0}
    if len(found) > 1:
        examples = " and ".join(
            f"{mark!r} ({describe_row(row, index)}: {quote(cells[row])})" for mark, row in found.items()
        )
        raise ValueError(
            f"In {name}, tags could be separated by {examples}. Name the separator with {_OPTION}."
        )
    if not found:
        _warn_if_joined({cell.strip() for cell in texts}, name)
    return next(iter(found), None)


def split_cell(cell: str, separator: str | None) -> list[str]:
    """The tag names in one cell."""
    parts = bracketed_list(cell)
    if parts is None:
        parts = [_bare(part.strip()) for part in (cell.split(separator) if separator else [cell])]
    return [part.strip() for part in parts if part.strip()]


def _bare(part: str) -> str:
    return part[1:-1] if re.fullmatch(_QUOTED, part) else part


def bracketed_list(cell: str) -> list[str] | None:
    """The items of a list as Python, NumPy or JSON prints it; None for any other text."""
    match = _BRACKETED.fullmatch(cell.strip())
    if match is None:
        return None
    inside = match[match.lastindex or 0]
    if not _ITEM.sub("", inside).strip(", \t\r\n"):
        return [_unquote(item) for item in _ITEM.findall(inside)]
    if re.search(r"[\[\]{}]|^[^(]*\)", inside) or _OPENS_LIST.match(cell):
        return None
    if re.fullmatch(r"[\d.\s]+", inside):
        return [number.removesuffix(".") for number in inside.split()]
    return [item.strip().strip("'\"") for item in re.split("[,;|]", inside)]


def _unquote(item: str) -> str:
    if "\\" in item:
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(parse(item))
    return item[1:-1]


def _warn_if_joined(names: Collection[str], name: str) -> None:
    """Warn where the names with a space, slash or plus in them look like combinations of other names."""
    for mark in (" ", "\n", "\t", "/", "+"):
        compounds = {text: set(map(str.strip, text.split(mark))) for text in sorted(names) if mark in text}
        n_joined = sum(all(part and part in names for part in parts) for parts in compounds.values())
        if 2 * n_joined > len(compounds) or len(set().union(*compounds.values())) < len(compounds):
            warnings.warn(
                f"In {name}, {quote(next(iter(compounds)))} is read as one tag. If {mark!r} separates tags, "
                f"say so with {_OPTION}.",
                stacklevel=2,
            )
            return
