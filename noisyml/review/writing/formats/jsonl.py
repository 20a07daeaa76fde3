"""Change single values of a JSON file, and leave every other character as it is."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from noisyml.labels.names import name_key
from noisyml.readers.files import TextFile
from noisyml.readers.formats.jsonl import skip_separators
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Cells, Edits
from noisyml.review.writing.text import Span, spliced

DECODER = json.JSONDecoder(strict=False)
_COLON = re.compile(r"\s*:\s*")


def value_spans(content: str, position: int) -> Iterator[tuple[int, int]]:
    """Where each value starts and ends, up to the end of the text or of the array that they are in."""
    while (start := skip_separators(content, position)) < len(content) and content[start] != "]":
        position = DECODER.raw_decode(content, start)[1]
        yield start, position


def member_spans(content: str, start: int) -> dict[str, tuple[int, int]]:
    """Where each value of the object at ``start`` starts and ends."""
    members, position = {}, start + 1
    while content[at := skip_separators(content, position)] != "}":
        key, position = DECODER.raw_decode(content, at)
        colon = _COLON.match(content, position)
        assert colon is not None
        position = DECODER.raw_decode(content, colon.end())[1]
        members[key] = colon.end(), position
    return members


def record_spans(content: str, last: int) -> list[tuple[int, int]]:
    return list(islice(value_spans(content, content.index("{")), last + 1))


def dumps_like(value: object, source: str) -> str:
    """A value with the spaces and escapes of the object ``source``."""
    separators = (", ", ": ") if re.match(r'\{\s*("(?:[^"\\]|\\.)*"\s*: |\})', source) else (",", ":")
    return json.dumps(value, ensure_ascii=source.isascii(), separators=separators)


def with_members(source: str, cells: Cells) -> str:
    """An object with new values, some perhaps under new keys."""
    members = member_spans(source, 0)
    places = {name_key(key): place for key, place in members.items()}
    spans = [
        (*places[name_key(key)], dumps_like(cell, source))
        for key, cell in cells.items()
        if name_key(key) in places
    ]
    if new := {key: cell for key, cell in cells.items() if name_key(key) not in places}:
        end = max((stop for _, stop in members.values()), default=1)
        spans.append(
            (end, end, dumps_like([0, 0], source)[2:-2] * bool(members) + dumps_like(new, source)[1:-1])
        )
    return spliced(source, spans)


def json_spans(text: TextFile, table: Table, edits: Edits) -> Iterator[Span]:
    content = "".join(text.lines())
    records = record_spans(content, len(table.frame) if edits.deleted else max(edits.records) + 1)
    between = content[records[0][1] : records[1][0]] if len(records) > 1 else None
    between = between or (", " if content.lstrip().startswith("[") else "\n")
    kept = [record for record in range(len(records)) if record not in edits.deleted]
    for record in edits.records:
        start, stop = records[record]
        if versions := edits.versions(record):
            yield start, stop, between.join(with_members(content[start:stop], cells) for cells in versions)
        elif record > kept[0]:  # the comma or line break before it goes too
            yield records[record - 1][1], stop, ""
        else:
            yield start, records[record + 1][0], ""
