"""Read JSON Lines, or one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml.labels.names import name_key, quote
from noisyml.readers import limits
from noisyml.readers.files import TextFile, read_text
from noisyml.readers.table import Table

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BETWEEN = re.compile(r"[\s,]*")


def read_jsonl(path: Path, encoding: str | None) -> Table:
    """Read one object per row. Keys that differ only in letter case or spaces are one column."""
    text = read_text(path, encoding)
    spellings: dict[str, str] = {}
    columns: dict[str, str] = {}
    rows, lines = [], []
    for line, record in _records(text):
        if not isinstance(record, dict):
            raise ValueError(
                f'Line {line} holds {quote(record)}. Write each row as {{"column": value, ...}}.'
            )
        for key in record:
            if key not in columns:
                columns[key] = spellings.setdefault(name_key(key), key.strip())
        row = {columns[key]: value for key, value in record.items()}
        if len(row) < len(record):
            raise ValueError(f"Line {line} has keys that differ only in letter case or spaces. Rename one.")
        rows.append(row)
        lines.append(line)
        limits.check_table(len(rows), len(spellings))
    if not spellings:
        raise ValueError("The file has no rows with any value. Export the data again.")
    cells = {name: pd.Series([row.get(name) for row in rows], dtype=object) for name in spellings.values()}
    frame = pd.DataFrame(cells)
    return Table(frame, np.array(lines, dtype=np.int64), path, "jsonl", encoding=text.encoding)


def _records(text: TextFile) -> Iterator[tuple[int, object]]:
    """Each value with the line on which it starts. A value may span lines."""
    content = text.data.decode(text.encoding).replace("\r\n", "\n").replace("\r", "\n").rstrip()
    in_array = re.match(r"\s*\[(?=\s*[{\]])", content) if content.endswith("]") else None
    position, end = (in_array.end(), len(content) - 1) if in_array else (0, len(content))
    decoder, line, counted = json.JSONDecoder(strict=False), 1, 0
    while (start := skip_separators(content, position)) < end:
        line, counted = line + content.count("\n", counted, start), start
        try:
            record, position = decoder.raw_decode(content, start)
        except RecursionError:
            limits.NESTING.check(limits.NESTING.most + 1, f"Line {line}")
        except json.JSONDecodeError as error:
            raise ValueError(
                f"The row on line {line} is not valid JSON ({error.msg}: line {error.lineno}, column "
                f"{error.colno}). Correct it or delete it."
            ) from None
        _check_nesting(content[start:position], line)
        yield line, record


def skip_separators(content: str, position: int) -> int:
    """The next position that holds neither a space nor a comma."""
    match = _BETWEEN.match(content, position)
    return match.end() if match else position


def _check_nesting(source: str, line: int) -> None:
    if source.count("[") + source.count("{") > limits.NESTING.most:
        brackets = re.findall(r"[\[\]{}]", _STRING.sub("", source))
        depth = max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)
        limits.NESTING.check(depth, f"Line {line}")
