"""Replace some spans of a text file, and leave every other character as it is."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterable
from pathlib import Path

from noisyml.readers.files import TextFile

Span = tuple[int, int, str]
"""Where a piece of the text starts and ends, and what takes its place."""

_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}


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
