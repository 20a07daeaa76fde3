"""Read fastText's lines: ``__label__a __label__b the text``."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml.readers.files import TextFile, filled_lines, read_text
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

PREFIX = "__label__"
_GAPS = " \t\r\n\v\f\0"  # what ends a word in fastText, where a label may stand anywhere on its line
LABEL = re.compile(f"(?<![^{_GAPS}]){PREFIX}([^{_GAPS}]+)")


def as_fasttext(text: TextFile) -> TextFile:
    """Only a line feed ends its lines, unless it has none."""
    return replace(text, newline="\n") if b"\n" in text.data else text


def read_fasttext(path: Path, options: ReadOptions) -> Table:
    """Read the columns "labels" and "text". A line without a label has no tags."""
    text = as_fasttext(read_text(path, options.encoding))
    lines = filled_lines(dict(enumerate(map(str.strip, text.lines()), 1)), path)
    labels, texts = [], []
    for number, line in lines.items():
        pieces = LABEL.split(line)
        names = [name.rstrip(",") or name for name in pieces[1::2]]
        words = " ".join(filter(None, map(str.strip, pieces[::2])))
        if any(PREFIX in piece for piece in (*names, words)):
            raise ValueError(f"Line {number} has a {PREFIX} without a name, or without a space before it.")
        labels.append(names)
        texts.append(words.replace("\r", " "))
    frame = pd.DataFrame({"labels": pd.Series(labels, dtype=object), "text": pd.Series(texts, dtype=object)})
    return Table(frame, np.array(list(lines), dtype=np.int64), path, "fasttext")
