"""Change single cells of a text file, and leave every other character as it is."""

import bz2
import codecs
import gzip
import json
import lzma
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key
from noisyml.readers.dataset import Dataset, cell_text
from noisyml.readers.files import TextFile
from noisyml.readers.formats.arff import QUOTED, parse_arff
from noisyml.readers.formats.jsonl import skip_separators
from noisyml.readers.formats.libsvm import LEADING_LABELS, numbered_rows
from noisyml.readers.table import Table
from noisyml.review.cells import Edits, changed_names
from noisyml.review.fixes import Fix

Span = tuple[int, int, str]
"""Where a piece of the text starts and ends, and what takes its place."""

_PACKERS: dict[str, Any] = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
_DECODER = json.JSONDecoder(strict=False)
_COLON = re.compile(r"\s*:\s*")


def write_text(text: TextFile, spans: list[Span], path: Path) -> None:
    """Write the changed text in its own encoding, packed as the name of ``path`` says."""
    content, pieces, position = "".join(text.lines()), [], 0
    for start, stop, new in sorted(spans):
        pieces += [content[position:start], new]
        position = stop
    content, encoding = "".join([*pieces, content[position:]]), text.encoding
    if encoding == "utf-16" and text.data.startswith(codecs.BOM_UTF16_BE):
        content, encoding = "\ufeff" + content, "utf-16-be"
    path.write_bytes(_PACKERS.get(path.suffix.lower(), bytes)(content.encode(encoding)))


def _line_starts(text: TextFile) -> tuple[str, list[int]]:
    """The content, and where each line starts; the first line has the number 1."""
    lines, starts = list(text.lines()), [0, 0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    return "".join(lines), starts


def delimited_spans(text: TextFile, table: Table, edits: Edits) -> Iterator[Span]:
    content, starts = _line_starts(text)
    mark, columns = table.delimiter or ",", list(table.frame.columns)
    bare = rf"[^{re.escape(mark)}\r\n]*"
    quoted, unquoted = re.compile(rf' *"(?:[^"]|"")*+"{bare}'), re.compile(bare)
    for row, cells in edits.items():
        old = dict(zip(table.positions, table.frame.iloc[row], strict=True))
        new = {table.positions[columns.index(name)]: cell_text(cell) for name, cell in cells.items()}
        position = starts[table.lines[row]]
        for at in range(max(new) + 1):
            # A quotation mark that is still in the cell as it was read is part of its text.
            field = unquoted.match(content, position)
            assert field is not None
            is_quoted = field[0].lstrip(" ").startswith('"') and field[0].strip() != old.get(at, "").strip()
            field = (is_quoted and quoted.match(content, position)) or field
            if at in new:
                indent = len(field[0]) - len(field[0].lstrip(" "))
                needs_quotes = is_quoted or re.search(rf'[{re.escape(mark)}"\r\n]', new[at])
                cell = '"' + new[at].replace('"', '""') + '"' if needs_quotes else new[at].lstrip(" ")
                yield position + indent, field.end(), cell
            position = field.end() + 1


def json_spans(text: TextFile, edits: Edits) -> Iterator[Span]:
    content = "".join(text.lines())
    position = content.index("{")
    for row in range(max(edits, default=-1) + 1):
        start = skip_separators(content, position)
        position = _DECODER.raw_decode(content, start)[1]
        if row in edits:
            yield from _member_spans(content, start, position - 1, edits[row])


def _member_spans(content: str, start: int, end: int, cells: Mapping[str, Any]) -> Iterator[Span]:
    """The new values in the object from ``start`` to its closing brace at ``end``."""
    is_ascii = content[start:end].isascii()
    left, position = {name_key(name): name for name in cells}, start + 1
    while (at := skip_separators(content, position)) < end:
        key, position = _DECODER.raw_decode(content, at)
        colon = _COLON.match(content, position)
        assert colon is not None
        position = _DECODER.raw_decode(content, colon.end())[1]
        if (name := left.pop(name_key(key), None)) is not None:
            comma = ", " if colon[0].endswith(" ") else ","
            yield (
                colon.end(),
                position,
                json.dumps(cells[name], ensure_ascii=is_ascii, separators=(comma, colon[0])),
            )
    if left:
        members = json.dumps({name: cells[name] for name in left.values()}, ensure_ascii=is_ascii)[1:-1]
        yield position, position, ", " * (position > start + 1) + members


def libsvm_spans(text: TextFile, path: Path, dataset: Dataset, fixes: Sequence[Fix]) -> Iterator[Span]:
    (content, starts), lines = _line_starts(text), list(numbered_rows(text, path)[0])
    for row, own in groupby(fixes, key=lambda fix: fix.row):
        line = content[starts[lines[row]] : starts[lines[row] + 1]]
        indent = len(line.rstrip("\r\n")) - len(line.rstrip("\r\n").lstrip())
        written = LEADING_LABELS.match(line.partition("#")[0].strip())
        old = written[0] if written else ""
        changes = {dataset.tags[fix.column]: fix.value for fix in own}
        tags = sorted(
            map(str, changed_names(old.replace(",", " ").split(), changes)), key=lambda t: (len(t), t)
        )
        yield starts[lines[row]], starts[lines[row]] + indent + len(old), ",".join(tags) + " " * (not old)


def arff_spans(text: TextFile, dataset: Dataset, fixes: Sequence[Fix]) -> Iterator[Span]:
    (content, starts), arff = _line_starts(text), parse_arff(text)
    positions = {attribute.name: at for at, attribute in enumerate(arff.attributes)}
    for row, own in groupby(fixes, key=lambda fix: fix.row):
        new = {}
        for fix in own:
            at = positions[dataset.label_columns[fix.column]]
            new[at] = next(
                (w for w in arff.attributes[at].codes if cell_value(w) == fix.value), str(fix.value)
            )
        start, stop = starts[arff.lines[row]], starts[arff.lines[row] + 1]
        line = content[start:stop]
        if line.lstrip().startswith("{"):
            yield start, stop, _sparse_arff_line(line, new)
        else:
            values = list(re.finditer(rf"{QUOTED}|[^\s,%]+", line))
            yield from (
                (start + values[at].start(), start + values[at].end(), word) for at, word in new.items()
            )


def _sparse_arff_line(line: str, new: Mapping[int, str]) -> str:
    opening, closing = line.index("{") + 1, line.rindex("}")
    written = re.finditer(rf"(\d+)\s+(?:{QUOTED}|[^\s,]+)", line[opening:closing])
    entries = {int(entry[1]): entry[0] for entry in written} | {
        at: f"{at} {word}" for at, word in new.items()
    }
    comma = ", " if ", " in line else ","
    return line[:opening] + comma.join(entries[at] for at in sorted(entries)) + line[closing:]
