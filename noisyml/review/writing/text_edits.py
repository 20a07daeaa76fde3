"""Change single cells of a text file, and leave every other character as it is."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.values import cell_text, value_key
from noisyml.readers.files import TextFile
from noisyml.readers.formats.fasttext import LABEL, PREFIX
from noisyml.readers.formats.libsvm import LEADING_LABELS
from noisyml.readers.origin import Origin
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Cells, Edits, Fix

Span = tuple[int, int, str]
"""Where a piece of the text starts and ends, and what takes its place."""

_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
_LINE_END = re.compile(r"\r\n?|\n|\Z")


def spliced(content: str, spans: Iterable[Span]) -> str:
    pieces, position = [], 0
    for start, stop, new in sorted(spans, key=lambda span: span[:2]):
        pieces += [content[position:start], new]
        position = stop
    return "".join([*pieces, content[position:]])


def write_text(text: TextFile, spans: Iterable[Span], path: Path) -> None:
    """Write the changed text in its own encoding, packed as the name of ``path`` says."""
    content = text.encode(spliced("".join(text.lines()), spans))
    path.write_bytes(_PACKERS.get(path.suffix.lower(), bytes)(content))


def line_starts(text: TextFile) -> tuple[str, list[int]]:
    """The content, and where each line starts; the first line has the number 1."""
    lines, starts = list(text.lines()), [0, 0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    return "".join(lines), starts


def delimited_spans(text: TextFile, table: Table, edits: Edits) -> Iterator[Span]:
    content, starts = line_starts(text)
    for record in edits.records:
        start = starts[table.lines[record]]
        fields = _fields(content, start, table, record)
        end = _LINE_END.search(content, start + fields[-1][1])
        assert end is not None
        line = content[start : end.start()]
        versions = [
            spliced(line, _field_spans(line, fields, table, cells)) for cells in edits.versions(record)
        ]
        yield start, end.end(), (end[0] or table.newline).join(versions) + end[0] * bool(versions)


def _fields(content: str, start: int, table: Table, record: int) -> list[tuple[int, int, bool]]:
    """Where each cell starts and ends, counted from the start of its record, and whether it is quoted."""
    mark = table.delimiter or ","
    bare = rf"[^{re.escape(mark)}\r\n]*"
    quoted, unquoted = re.compile(rf' *"(?:[^"]|"")*+"{bare}'), re.compile(bare)
    old, position = dict(zip(table.positions, table.frame.iloc[record], strict=True)), start
    fields: list[tuple[int, int, bool]] = []
    while True:
        field = unquoted.match(content, position)
        assert field is not None
        # A quotation mark that is still in the cell as it was read is part of its text.
        read = old.get(len(fields), "")
        is_quoted = field[0].lstrip(" ").startswith('"') and field[0].strip() != read.strip()
        if is_quoted and (whole := quoted.match(content, position)):
            field = whole
        fields.append((position - start, field.end() - start, is_quoted))
        if not content.startswith(mark, field.end()):
            return fields
        position = field.end() + 1


def _field_spans(
    line: str, fields: list[tuple[int, int, bool]], table: Table, cells: Cells
) -> Iterator[Span]:
    mark, columns = table.delimiter or ",", list(table.frame.columns)
    new = {table.positions[columns.index(name)]: cell_text(cell) for name, cell in cells.items()}
    n_fields = len(fields)
    for at, cell in sorted(new.items()):
        start, stop, is_quoted = fields[at] if at < len(fields) else (len(line), len(line), False)
        if is_quoted or re.search(rf'[{re.escape(mark)}"\r\n]', cell):
            cell = '"' + cell.replace('"', '""') + '"'
        lacking, n_fields = max(at + 1 - n_fields, 0), max(at + 1, n_fields)  # a line may end early
        indent = len(line[start:stop]) - len(line[start:stop].lstrip(" "))
        yield start + indent, stop, mark * lacking + cell.lstrip(" ")


def fasttext_spans(text: TextFile, table: Table, edits: Edits) -> Iterator[Span]:
    content, starts = line_starts(text)
    for record, cells in edits.cells.items():
        start = starts[table.lines[record]]
        line = content[start : starts[table.lines[record] + 1]].rstrip("\r\n")
        yield start, start + len(line), _relabelled(line, _as_names(cells["labels"]))


def _as_names(cell: object) -> list[str]:
    names = list(map(str, cell)) if isinstance(cell, list) else [cell_text(cell)] * bool(cell)
    if spaced := [name for name in names if len(name.split()) != 1]:
        raise ValueError(f"The tag {quote(spaced[0])} has a space, which a fastText label cannot have.")
    return names


def _relabelled(line: str, names: list[str]) -> str:
    """Labels that stay keep their places; new ones follow the last label, or else start the line."""
    labels, wanted = list(LABEL.finditer(line)), set(map(name_key, names))
    have = {name_key(label[1].rstrip(",") or label[1]): label for label in labels}
    new = " ".join(PREFIX + name for name in names if name_key(name) not in have)
    if not labels:
        return f"{new} {line}" if new else line
    gone = [label for label in labels if name_key(label[1].rstrip(",") or label[1]) not in wanted]
    if new and gone:
        line = line[: gone[-1].start()] + new + line[gone.pop().end() :]
    elif new:
        line = f"{line[: labels[-1].end()]} {new}{line[labels[-1].end() :]}"
    for label in reversed(gone):
        before, after = line[: label.start()], line[label.end() :]
        line = before + after[1:] if after[:1] == " " or not before else before[:-1] + after
    return line


def libsvm_spans(
    text: TextFile, origin: Origin, tags: Sequence[object], fixes: Sequence[Fix]
) -> Iterator[Span]:
    (content, starts), lines = line_starts(text), origin.lines
    for row, own in groupby(fixes, key=lambda fix: fix.row):
        line = content[starts[lines[row]] : starts[lines[row] + 1]].rstrip("\r\n")
        indent = len(line) - len(line.lstrip())
        written = LEADING_LABELS.match(line.partition("#")[0].strip())
        old = written[0] if written else ""
        changes = {str(tags[fix.column]): fix.value for fix in own}
        new = "+1" if any(changes.values()) else "-1"
        if not origin.style.is_signed:
            new = ",".join(
                sorted(_changed(old.replace(",", " ").split(), changes), key=lambda t: (len(t), t))
            )
        yield starts[lines[row]], starts[lines[row]] + indent + len(old), new + " " * (not old)


def _changed(names: list[str], changes: Mapping[str, int]) -> list[str]:
    dropped = set(map(value_key, changes))
    return [name for name in names if value_key(name) not in dropped] + [n for n in changes if changes[n]]
