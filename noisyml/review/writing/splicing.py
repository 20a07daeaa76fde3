"""Copy a text file or a zip archive with some parts replaced, and leave all else as it is."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any, AnyStr

from noisyml.readers.files import TextFile

Span = tuple[int, int, str]
"""Where a piece of the text starts and ends, and what takes its place."""

_LINE_END = re.compile(r"\r\n?|\n|")
_PACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}


def spliced(content: AnyStr, spans: Iterable[tuple[int, int, AnyStr]]) -> AnyStr:
    view: Any = memoryview(content) if isinstance(content, bytes) else content  # a sheet's XML is large
    pieces: list[Any] = []
    position = 0
    for start, stop, new in sorted(spans, key=lambda span: span[:2]):
        pieces += [view[position:start], new]
        position = stop
    return content[:0].join([*pieces, view[position:]])


class Text:
    """A text file's content, and where each line starts. The first line has the number 1."""

    def __init__(self, file: TextFile) -> None:
        lines = list(file.lines())
        self.file, self.content = file, "".join(lines)
        self.starts = [0, *accumulate(map(len, lines), initial=0)]

    def line(self, number: int) -> str:
        return self.content[self.starts[number] : self.starts[number + 1]].rstrip("\r\n")

    def replacing(self, number: int, record: str, versions: list[str], newline: str = "\n") -> Span:
        """Any number of lines in place of the ``record`` that starts on this line, each ending as it does."""
        end = _LINE_END.match(self.content, self.starts[number] + len(record))
        assert end is not None
        return self.starts[number], end.end(), (end[0] or newline).join(versions) + end[0] * bool(versions)


def write_text(text: Text, spans: Iterable[Span], path: Path) -> None:
    """Write the changed text in its own encoding, packed as the name of ``path`` says."""
    content = text.file.encode(spliced(text.content, spans))
    path.write_bytes(_PACKERS.get(path.suffix.lower(), bytes)(content))


def copy_archive(archive: zipfile.ZipFile, changed: Mapping[str, bytes], path: Path) -> None:
    with zipfile.ZipFile(path, "w") as copy:
        for member in archive.infolist():
            entry = zipfile.ZipInfo(member.filename, member.date_time)
            entry.compress_type, entry.external_attr = member.compress_type, member.external_attr
            if member.filename in changed:
                copy.writestr(entry, changed[member.filename])
                continue
            entry.file_size = member.file_size
            with archive.open(member) as source, copy.open(entry, "w") as target:
                shutil.copyfileobj(source, target)
