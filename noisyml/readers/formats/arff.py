"""Parse Weka's ARFF format, dense or sparse, into a matrix of numbers and codes."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from math import isinf, nan

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.messages import errors_starting_with
from noisyml.labels.names import name_some, quote, repeated
from noisyml.readers import limits
from noisyml.readers.files import TextFile

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{QUOTED}|[^,%'"]+|.""")
_WEIGHT = re.compile(r"[\s,}'\"]\{\s*[-+.\deE]+\s*\}$")
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d", "D": "%j", "H": "%H"},
    **{"h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p", "EEEE": "%A", "E": "%a", "Z": "%z", "X": "%z"},
    "z": "%Z",
}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass
class Attribute:
    """A column. Nominal and string values are stored as their positions in ``codes``."""

    name: str
    kind: str  # "numeric", "nominal" or "string"
    codes: dict[str, int] = field(default_factory=dict)
    date_pattern: str | None = None  # for a string that is a date, Java's pattern of it

    @property
    def is_number(self) -> bool:
        """Whether the values are numbers, as those of ``{0,1}`` are."""
        return self.kind == "numeric" or (self.kind == "nominal" and set(self.codes) <= {"0", "1"})

    def parse(self, token: str) -> float:
        """The number that is stored for a value."""
        if token == "?":
            return nan
        if self.kind == "string":
            return self.codes.setdefault(_unquote(token), len(self.codes))
        try:
            value = self.codes[_unquote(token)] if self.kind == "nominal" else float(_unquote(token))
        except (KeyError, ValueError):
            value = None
        if value is None or isinf(value):
            allowed = f"one of {name_some(self.codes)}" if self.kind == "nominal" else "a finite number"
            raise ValueError(f"{quote(self.name)} is {quote(token)}. Write {allowed}, or ? if it is unknown.")
        return value

    def decode(self, stored: NDArray[np.float64]) -> np.ndarray | pd.Categorical | pd.Series:
        """A column of stored numbers as numbers, categories or text."""
        if self.kind == "numeric":
            return stored
        codes = np.nan_to_num(stored, nan=-1).astype(np.intp)
        if self.is_number:
            return np.array([*map(float, self.codes), nan])[codes]
        if self.kind == "nominal":
            return pd.Categorical.from_codes(codes, list(self.codes))
        return pd.Series(np.array([*self.codes, None], dtype=object)[codes], dtype=object)

    def to_date(self, text: str | None) -> datetime | str | None:
        """A date attribute's value as a date; as it is, if it does not fit the declared pattern."""

        def translate(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0].strip("'").replace("%", "%%")
            return _DATE_FIELDS.get(match[0]) or _DATE_FIELDS.get(match[1], "")

        pattern = re.sub(r"'[^']*'|([A-Za-z])\1*|%", translate, self.date_pattern or "")
        try:
            return datetime.strptime(text or "", pattern)
        except (ValueError, re.error):
            return text


@dataclass(frozen=True)
class Arff:
    """A parsed file. A value left out of a sparse row is stored as 0: the first one declared, as in Weka."""

    relation: str
    attributes: list[Attribute]
    stored: sparse.csc_matrix
    lines: NDArray[np.int64]
    has_sparse_rows: bool


def parse_arff(text: TextFile) -> Arff:
    """Parse the header and every row."""
    numbered = enumerate(map(str.strip, text.lines()), start=1)
    content = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    relation, attributes = _parse_header(content)
    values, columns, ends, lines, has_sparse_rows = array("d"), array("i"), [0], [], False
    for number, line in content:
        is_sparse = line.startswith("{")
        has_sparse_rows |= is_sparse
        try:
            if "{" in line[1:] and _WEIGHT.search(",".join(_split(line))):
                raise ValueError("the row ends with a weight in braces. Row weights are not read: drop them.")
            row = _sparse_row(line, len(attributes)) if is_sparse else _dense_row(line, len(attributes))
            values.extend([attributes[column].parse(token) for column, token in row.items()])
        except ValueError as error:  # errors_starting_with would slow every row down
            raise ValueError(f"On line {number}, {error}") from None
        columns.extend(row)
        ends.append(len(values))
        lines.append(number)
        limits.CELLS.check(len(values))
    if not lines:
        raise ValueError("There are no rows after @data. Export the data again.")
    stored = sparse.csr_matrix((values, columns, ends), shape=(len(lines), len(attributes))).tocsc()
    return Arff(relation, attributes, stored, np.array(lines, dtype=np.int64), has_sparse_rows)


def _parse_header(content: Iterator[tuple[int, str]]) -> tuple[str, list[Attribute]]:
    relation = ""
    attributes: list[Attribute] = []
    for number, line in content:
        keyword = line.split(maxsplit=1)[0].lower()
        if keyword == "@relation":
            relation = line[len(keyword) :].strip()
        elif keyword == "@data" and attributes:
            if twice := repeated(attribute.name for attribute in attributes):
                raise ValueError(f"More than one attribute is named {name_some(twice)}. Rename them.")
            return relation, attributes
        else:
            with errors_starting_with(f"On line {number}, "):
                attributes.append(_parse_attribute(line))
            limits.SPARSE_FEATURES.check(len(attributes))
    raise ValueError("The file has no @data line: it is cut off, or is not ARFF. Export it again.")


def _parse_attribute(line: str) -> Attribute:
    match = _ATTRIBUTE.fullmatch(line)
    if line.lower().startswith(("@input", "@output")):
        raise ValueError(
            "the file turns out to be in KEEL's format, which noisyml does not read. Export it as ARFF."
        )
    if match is None:
        raise ValueError(f"{quote(line)} is not understood. Before @data, write '@attribute NAME TYPE'.")
    name, kind = _unquote(match[1]).strip(), match[2].split()[0].lower()
    if kind.startswith("{"):
        values = dict.fromkeys(map(_unquote, _split_braces(match[2])))
        return Attribute(name, "nominal", {value: code for code, value in enumerate(values)})
    if kind in ("numeric", "real", "integer"):
        return Attribute(name, "numeric")
    if kind == "string":
        return Attribute(name, "string", {"": 0})
    if kind == "date":
        pattern = _unquote(_split(match[2][len(kind) :].replace(",", "\0"))[0]).replace("\0", ",")
        return Attribute(name, "string", {"": 0}, pattern or "yyyy-MM-dd'T'HH:mm:ss")
    raise ValueError(
        f"{quote(name)} has the type {quote(kind)}. Use numeric, string, date or a list in braces."
    )


def _split(line: str) -> list[str]:
    """Split at the commas outside quotes, and drop a closing comment."""
    if not any(mark in line for mark in "'\"%"):
        return [token.strip() for token in line.split(",")]
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(line):
        if token == "%":
            break
        if token in ("'", '"'):
            raise ValueError("a quotation mark is not closed. Quote the value, and write \\' inside it.")
        if token == ",":
            parts.append([])
        else:
            parts[-1].append(token)
    return ["".join(part).strip() for part in parts]


def _split_braces(text: str) -> list[str]:
    tokens = _split(text[1:])
    if not tokens[-1].endswith("}") or tokens[-1].startswith("{"):
        raise ValueError("the line does not end with the brace that closes it. Complete it.")
    tokens[-1] = tokens[-1][:-1].strip()
    return [token for token in tokens if token]


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[0] != token[-1]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _dense_row(line: str, width: int) -> dict[int, str]:
    tokens = _split(line)
    if len(tokens) == 1 < width:
        tokens = re.findall(rf"{QUOTED}|\S+", tokens[0])
    if len(tokens) == width + 1 and not tokens[-1]:
        tokens.pop()
    if len(tokens) != width:
        raise ValueError(f"there are {len(tokens)} values for {width} attributes. Give one value for each.")
    return dict(enumerate(tokens))


def _sparse_row(line: str, width: int) -> dict[int, str]:
    row = {}
    for entry in _split_braces(line):
        index, *value = entry.split(maxsplit=1)
        if not (value and index.isdecimal() and int(index) < width) or int(index) in row:
            raise ValueError(
                f"{quote(entry)} is not understood. Write 'INDEX VALUE', each index from 0 to {width - 1} "
                "once."
            )
        row[int(index)] = value[0]
    return row
