"""Split cells of text such as ``a;c`` or ``['a', 'c']`` into tag names."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Sequence
from contextlib import suppress

import pandas as pd

from noisyml._base.messages import Option, Phrase, note, refusal
from noisyml.labels.core import describe_row
from noisyml.labels.joined import find_joining_mark
from noisyml.labels.names import quote, undecorated, visible

SEPARATORS = (";", ",", "|")
BRACKET_SEPARATORS = ("><", "][", ")(")  # each name stands in its own brackets
# The same marks as Chinese, Japanese and Arabic keyboards type them. They count where no cell has the above.
_OTHER_SEPARATORS = ("；", "，", "｜", "、", "؛", "،")
_TWINS = (";；؛", ",，،", "|｜")  # a separator also stands for its twins, since typists switch keyboards
_OPTION = Phrase("as_labels(separator=...) or read_dataset(tag_separator=...)", Option("tag_separator"))
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"[bu]?({_QUOTED})")
_OPENS_LIST = re.compile(r"\s*(\[\s*[\[{'\"]|\{\s*['\"]|\[[^\]]*$|\[.*\s\.\.\.[\s,].*\]\s*$)", re.DOTALL)
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((\s*(?:['\"\d].*)?)\)|set\(()\)|character\(0()\)", re.DOTALL)
# How NumPy, PyTorch and Python wrap a printed list, and how R and Spark write one.
_WRAPPED = re.compile(r"(?:np\.)?(?:array|tensor|list|frozenset)\(([\[{].*[\]}])(?:,\s*\w+=.*)?\)", re.DOTALL)
_CALLED = re.compile(r"(?:c(?=\([\"\d])|WrappedArray|ArraySeq)\((.*)\)", re.DOTALL)
_SCALAR = re.compile(
    rf"\b(?:(?:np|numpy)\.\w+|tensor)\(({_QUOTED}|[^(),\[\]]*)(?:,[^()\[\]]*)?\)|\bnp\.(True|False)_|{_QUOTED}"
)
_PRINTED_VALUE = re.compile(r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|nan|True|False|None")
# A name is hardly made of whole numbers and spaces.
_NUMBERS = re.compile(r"(?: *+[-+]?[0-9]++(?:\.0*+)?)*+ *")


def find_separator(cells: Sequence[object], name: str, index: pd.Index | None = None) -> str | None:
    """The one separator that a column of tag lists uses, or None if no cell has one."""
    texts = {cell: row for row, cell in reversed(list(enumerate(cells))) if isinstance(cell, str)}
    unquoted = [cell for cell in texts if not re.search("['\"]", cell) or bracketed_list(cell) is None]
    texts = {cell: row for cell, row in texts.items() if bracketed_list(cell) is None}
    if broken := [row for cell, row in texts.items() if _OPENS_LIST.match(_as_plain_list(cell))]:
        raise ValueError(
            f"In {name}, {quote(cells[min(broken)])} at {describe_row(min(broken), index)} is not a whole "
            "list of names. Write it as ['a', 'b'] or as a;b."
        )
    found = _first_rows(SEPARATORS, texts) or _first_rows(_OTHER_SEPARATORS, texts)
    if len(found) > 1:
        examples = " and ".join(
            f"{mark!r} ({describe_row(row, index)}: {quote(cells[row])})" for mark, row in found.items()
        )
        raise refusal(
            f"In {name}, tags could be separated by {examples}. Name the separator with ", _OPTION, "."
        )
    separator = next(iter(found), None)
    if not found and all(map(_NUMBERS.fullmatch, texts)) and any(" " in text.strip() for text in texts):
        separator = " "
    _warn_if_joined({part for cell in unquoted for part in split_cell(cell, separator)}, name, separator)
    return separator


def _first_rows(marks: Sequence[str], texts: dict[str, int]) -> dict[str, int]:
    rows = {mark: min((row for cell, row in texts.items() if mark in cell), default=-1) for mark in marks}
    return {mark: row for mark, row in rows.items() if row >= 0}


def split_cell(cell: str, separator: str | None) -> list[str]:
    """The tag names in one cell."""
    if separator in BRACKET_SEPARATORS:
        parts: list[str] | None = cell.strip().strip(separator).split(separator)
    else:
        parts = bracketed_list(cell)
        if parts and separator and not re.search("['\"]", cell):  # such as [a b]
            parts = [piece for part in parts for piece in part.split(separator)]
    if parts is None:
        marks = next((list(twins) for twins in _TWINS if separator in list(twins)), [separator or ""])
        pieces = re.split("|".join(map(re.escape, marks)), cell) if separator else [cell]
        parts = [_bare(_without_scalars(piece).strip()) for piece in pieces]
    return [part.strip() for part in parts if visible(part).strip()]


def _bare(part: str) -> str:
    return part[1:-1] if re.fullmatch(_QUOTED, part) else part


def _without_scalars(text: str) -> str:
    """``np.float64(1.0)`` as ``1.0``; quoted text stays as it is."""
    if "(" not in text and "np." not in text:
        return text
    return _SCALAR.sub(lambda match: match[1] or match[2] or match[0], text)


def _as_plain_list(cell: str) -> str:
    text = cell.strip()
    if match := _WRAPPED.fullmatch(text):
        text = match[1]
    elif match := _CALLED.fullmatch(text):
        text = f"[{match[1]}]"
    return _without_scalars(text)


def bracketed_list(cell: str) -> list[str] | None:
    """The items of a list as Python, NumPy, PyTorch, R or JSON prints it; None for any other text."""
    text = _as_plain_list(cell)
    match = _BRACKETED.fullmatch(text)
    if match is None:
        return None
    inside = match[match.lastindex or 0]
    if not _ITEM.sub("", inside).strip(", \t\r\n"):
        return [_unquote(item) for item in _ITEM.findall(inside)]
    if re.search(r"[\[\]{}]|^[^(]*\)", inside) or _OPENS_LIST.match(text):
        return None
    if all(map(_PRINTED_VALUE.fullmatch, values := inside.replace(",", " ").split())):
        return [value.removesuffix(".") for value in values]
    return [item.strip().strip("'\"") for item in re.split("[,;|，；、]", inside)]


def _unquote(item: str) -> str:
    parsed = parse_literal(item) if "\\" in item else None
    return item[1:-1] if parsed is None else str(parsed)


def parse_literal(text: str) -> object:
    """The value that JSON or Python writes this way, or None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd escapes, which are the user's text
            return parse(text)
    return None


def _warn_if_joined(names: Collection[str], name: str, separator: str | None) -> None:
    if found := find_joining_mark(set(map(undecorated, names)), is_split=separator is not None):
        mark, example = found
        remedy = (
            f"If {mark!r} separates tags, say so with" if mark else "If it is several, part them, and use"
        )
        note(f"In {name}, {quote(example)} is read as one tag. {remedy} ", _OPTION, ".")
