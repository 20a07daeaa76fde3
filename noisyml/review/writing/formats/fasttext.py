"""Change the ``__label__`` words of some lines of a fastText file."""

from collections.abc import Iterator

from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.values import cell_text
from noisyml.readers.files import TextFile
from noisyml.readers.formats.fasttext import LABEL, PREFIX
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Edits
from noisyml.review.writing.text import Span, line_starts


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
