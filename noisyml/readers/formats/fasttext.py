"""Read fastText's lines: ``__label__a __label__b the text``."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml.readers.files import filled_lines, read_text
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

PREFIX = "__label__"
LABEL = re.compile(rf"(?<!\S){PREFIX}(\S+)")  # as in fastText, a label may stand anywhere on its line


def read_fasttext(path: Path, options: ReadOptions) -> Table:
    """Read the columns "labels" and "text". A line without a label has no tags."""
    lines = filled_lines(dict(enumerate(map(str.strip, read_text(path, options.encoding).lines()), 1)), path)
    labels, texts = [], []
    for number, line in lines.items():
        pieces = LABEL.split(line)
        names = [name.rstrip(",") or name for name in pieces[1::2]]
        words = " ".join(filter(None, map(str.strip, pieces[::2])))
        if any(PREFIX in piece for piece in (*names, words)):
            raise ValueError(f"Line {number} has a {PREFIX} without a name, or without a space before it.")
        labels.append(names)
        texts.append(words)
    frame = pd.DataFrame({"labels": pd.Series(labels, dtype=object), "text": pd.Series(texts, dtype=object)})
    return Table(frame, np.array(list(lines), dtype=np.int64), path, "fasttext")
