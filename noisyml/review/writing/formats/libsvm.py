"""Change the labels that start some lines of a LIBSVM file."""

from collections.abc import Iterator, Mapping, Sequence

from noisyml.readers.cells.values import value_key
from noisyml.readers.files import TextFile
from noisyml.readers.formats.libsvm import LEADING_LABELS
from noisyml.readers.origin import Origin
from noisyml.review.writing.edits import Fixes
from noisyml.review.writing.text import Span, line_starts


def libsvm_spans(text: TextFile, origin: Origin, tags: Sequence[object], fixes: Fixes) -> Iterator[Span]:
    (content, starts), lines = line_starts(text), origin.lines
    for row, own in fixes.items():
        line = content[starts[lines[row]] : starts[lines[row] + 1]].rstrip("\r\n")
        indent = len(line) - len(line.lstrip())
        written = LEADING_LABELS.match(line.partition("#")[0].strip())
        old = written[0] if written else ""
        changes = {str(tags[tag]): value for tag, value in own.items()}
        new = "+1" if any(changes.values()) else "-1"
        if not origin.style.is_signed:
            new = ",".join(
                sorted(_changed(old.replace(",", " ").split(), changes), key=lambda t: (len(t), t))
            )
        yield starts[lines[row]], starts[lines[row]] + indent + len(old), new + " " * (not old)


def _changed(names: list[str], changes: Mapping[str, int]) -> list[str]:
    dropped = set(map(value_key, changes))
    return [name for name in names if value_key(name) not in dropped] + [n for n in changes if changes[n]]
