"""Read JSON Lines, or one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml.labels.names import name_key, quote
from noisyml.readers import limits
from noisyml.readers.files import TextFile, read_text
from noisyml.readers.options import ReadOptions
from noisyml.readers.steps import label_studio
from noisyml.readers.table import Table

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BETWEEN = re.compile(r"[\s,]*")


def read_jsonl(path: Path, options: ReadOptions) -> Table:
    """Read one object per row. Keys that differ only in letter case or spaces are one column."""
    text = read_text(path, options.encoding)
    spellings: dict[str, str] = {}
    columns: dict[str, str] = {}
    rows, lines = [], []
    annotations: list[tuple[int, int]] = []
    added: list[str] = []
    for line, record in _flattened(_records(text), annotations, added):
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
    if len(rows) == 1 and not annotations:
        _refuse_document(rows[0])
    return Table(
        frame,
        np.array(lines, dtype=np.int64),
        path,
        "label-studio" if annotations else "jsonl",
        annotations=tuple(annotations),
        added_columns=tuple(name for name in added if name in frame),
    )


def _flattened(
    records: Iterator[tuple[int, object]], annotations: list[tuple[int, int]], added: list[str]
) -> Iterator[tuple[int, object]]:
    """The records; but for Label Studio's tasks one per annotation, whose places join ``annotations``."""
    first = list(islice(records, 1))
    if not (first and label_studio.is_task(first[0][1])):
        yield from chain(first, records)
        return
    tasks = [*first, *records]
    controls = label_studio.control_names(task for _, task in tasks)
    added += [label_studio.IS_TRUE, *(f"data.{name}" for name in controls)]
    for position, (line, task) in enumerate(tasks):
        for at, row in label_studio.annotation_rows(task, position, line, controls):
            annotations.append((position, at))
            yield line, row


def _refuse_document(row: dict[str, object]) -> None:
    """A single object that wraps the rows, or holds whole columns, is not one row."""
    if {"images", "annotations"} <= row.keys():
        what = "a COCO annotation file"
    elif {"columns", "data"} <= row.keys() or all(isinstance(cell, dict) for cell in row.values()):
        what = "one JSON object of columns or of rows"
    elif len(row) > 1 and all(isinstance(c, list) for c in row.values()) and _holds_columns(row):
        what = "one JSON object of columns"
    elif wrapped := [
        name for name, cell in row.items() if isinstance(cell, list) and cell and isinstance(cell[0], dict)
    ]:
        what = f"one JSON object with its rows inside {quote(wrapped[0])}"
    else:
        return
    raise ValueError(
        f"This is {what}, a layout that noisyml does not read. Write one object per row, as pandas does "
        "with to_json(orient='records', lines=True)."
    )


def _holds_columns(row: dict[str, object]) -> bool:
    """Whether the lists are equally long, and one holds what no single row's list of numbers would."""
    lists = [cell for cell in row.values() if isinstance(cell, list)]
    has_lists = any(isinstance(item, list) for cell in lists for item in cell)
    n_worded = sum(any(isinstance(item, str) for item in cell) for cell in lists)
    return len(set(map(len, lists))) == 1 and (has_lists or n_worded > 1)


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
