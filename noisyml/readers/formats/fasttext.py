"""Read fastText's lines: ``__label__a __label__b the text``."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels.names import name_some
from noisyml.readers.files import read_text
from noisyml.readers.table import Table

PREFIX = "__label__"
LABEL = re.compile(rf"(?<!\S){PREFIX}(\S+)")  # as in fastText, a label may stand anywhere on its line


def read_fasttext(path: Path, encoding: str | None) -> Table:
    """Read the columns "labels" and "text". A line without a label has no tags."""
    text = read_text(path, encoding)
    every = dict(enumerate(map(str.strip, text.lines()), start=1))
    lines = {number: line for number, line in every.items() if line}
    first, last = min(lines), max(lines)
    if empty := [number for number in every if first < number < last and number not in lines]:
        note(f"{path.name}: line {name_some(empty)} is empty and was skipped.")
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
