"""Change the labels on some lines of a fastText or LIBSVM file."""

from collections.abc import Iterator, Sequence

from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.values import cell_text, value_key
from noisyml.readers.formats.fasttext import LABEL, PREFIX
from noisyml.readers.formats.libsvm import LEADING_LABELS
from noisyml.readers.origin import Origin
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Edits, Fixes
from noisyml.review.writing.splicing import Span, Text


def fasttext_spans(text: Text, table: Table, edits: Edits) -> Iterator[Span]:
    for record, cells in edits.cells.items():
        line = text.line(number := table.lines[record])
        yield text.replacing(number, line, [_relabelled(line, _as_names(cells["labels"]))])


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


def libsvm_spans(text: Text, origin: Origin, tags: Sequence[object], fixes: Fixes) -> Iterator[Span]:
    for row, changes in fixes.items():
        line = text.line(number := origin.lines[row])
        written = LEADING_LABELS.match(line.partition("#")[0].strip())
        old = written[0] if written else ""
        if origin.style.is_signed:
            new = "+1" if any(changes.values()) else "-1"
        else:
            changed = {value_key(tags[tag]) for tag in changes}
            names = [name for name in old.replace(",", " ").split() if value_key(name) not in changed]
            names += [str(tags[tag]) for tag, value in changes.items() if value]
            new = ",".join(sorted(names, key=lambda name: (len(name), name)))
        yield text.replacing(number, line, [new + " " * (not old) + line.lstrip()[len(old) :]])
