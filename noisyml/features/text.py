"""Split texts into words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import count

import numpy as np
from numpy.typing import NDArray

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: scripts that put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"

# \w leaves out combining marks, and so would cut Hindi words at every vowel sign.
_MARKS = "".join(char for char in map(chr, range(0x10000)) if unicodedata.category(char)[0] == "M")
_TOKEN = re.compile(
    rf"[^\W{UNSPACED}](?:[^\W{UNSPACED}]+|[{_MARKS}\u200c\u200d']+(?=\w)|[{_MARKS}]+)*+|\S[{_MARKS}]*"
)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def tokenize(text: str) -> list[str]:
    """The words and signs of a text, in lower case. In scripts without spaces, each character is a word."""
    return _TOKEN.findall(_folded(text))


def numbered(lists: Iterable[list[str]]) -> tuple[dict[str, int], NDArray[np.intp], NDArray[np.intp]]:
    """A number for each distinct string, all lists' strings in turn as numbers, and where each list starts.

    The starts end with the total length, as a sparse matrix's do.
    """
    number_of: defaultdict[str, int] = defaultdict(count().__next__)
    numbers: list[int] = []
    starts, look_up = [0], number_of.__getitem__
    for strings in lists:
        numbers += map(look_up, strings)
        starts.append(len(numbers))
    return dict(number_of), np.array(numbers, dtype=np.intp), np.array(starts, dtype=np.intp)


def numbered_words(texts: Iterable[str]) -> tuple[dict[str, int], NDArray[np.intp], NDArray[np.intp]]:
    """``numbered(map(tokenize, texts))``, but several times faster.

    No word reaches across a space, so each distinct stretch between spaces is split only once.
    """
    stretches, stretch_at, text_starts = numbered(_folded(text).split() for text in texts)
    number_of, words, stretch_starts = numbered(map(_TOKEN.findall, stretches))
    lengths = np.diff(stretch_starts)[stretch_at]
    starts = np.concatenate([[0], np.cumsum(lengths)])
    places = np.arange(starts[-1]) + np.repeat(stretch_starts[stretch_at] - starts[:-1], lengths)
    return number_of, words[places], starts[text_starts]
