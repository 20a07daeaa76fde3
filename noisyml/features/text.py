"""Turn texts into TF-IDF weights of words and parts of words, or into sentence embeddings."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from noisyml.features.encoders import embed_texts, text_model

# Thai, Lao, Myanmar, Khmer, kana and Chinese characters: scripts that put no spaces between words.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_PIECE_LENGTHS = (3, 4)
_MAX_WORD_LENGTH = 40  # pieces come from this many characters of a word, so that a URL gives few
_VOCABULARY_CHARACTERS = 20_000_000  # a larger corpus is thinned to this before terms are counted
_FEW_TEXTS = 100  # from this many texts on, a term must occur in two of them
_BLOCK_TEXTS = 10_000  # how many texts are tokenized at a time


@cache
def _token_pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, and so would cut Hindi words at every vowel sign.
    marks = "".join(char for char in map(chr, range(0x10000)) if unicodedata.category(char).startswith("M"))
    return re.compile(
        rf"[^\W{UNSPACED}](?:[^\W{UNSPACED}]+|[{marks}\u200c\u200d']+(?=\w)|[{marks}]+)*+|\S[{marks}]*"
    )


def tokenize(text: str) -> list[str]:
    """The words and signs of a text, in lower case. In scripts without spaces, each character is a word."""
    return _token_pattern().findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'"))


def _word_terms(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def _pieces(word: str) -> list[str]:
    padded = f"<{word[:_MAX_WORD_LENGTH]}>" if len(word) > 1 else ""
    return [padded[at : at + size] for size in _PIECE_LENGTHS for at in range(len(padded) - size + 1)]


def fit_vocabulary(texts: Sequence[str], size: int) -> tuple[list[str], list[str], NDArray[np.float32]]:
    """The commonest words and word pairs, the commonest pieces of words, and the IDF of both in turn.

    idf = 1 + ln((1 + n) / (1 + the number of texts with the term)). A large corpus is thinned evenly.
    """
    step = 1 + sum(map(len, texts)) // _VOCABULARY_CHARACTERS
    documents = [tokenize(text) for text in texts[::step]]
    pieces_of = cache(_pieces)
    term_counts = Counter(chain.from_iterable(set(_word_terms(words)) for words in documents))
    piece_counts = Counter(
        chain.from_iterable(set(chain.from_iterable(map(pieces_of, words))) for words in documents)
    )
    min_count = 1 if len(documents) < _FEW_TEXTS else 2
    pieces = _commonest(piece_counts, size // 2, min_count)
    terms = _commonest(term_counts, size - len(pieces), min_count)
    counts = np.array([*(term_counts[term] for term in terms), *(piece_counts[piece] for piece in pieces)])
    return terms, pieces, (1 + np.log((1 + len(documents)) / (1 + counts))).astype(np.float32)


def _commonest(counts: Counter[str], size: int, min_count: int) -> list[str]:
    frequent = sorted(term for term, count in counts.items() if count >= min_count)
    return sorted(sorted(frequent, key=counts.__getitem__, reverse=True)[:size])


def tfidf(
    texts: Sequence[str], terms: list[str], pieces: list[str], idf: NDArray[np.float32]
) -> sparse.csr_matrix:
    """(1 + ln count) · idf, as texts × (terms, then pieces). Each of the two parts has length 1 in a row."""
    blocks = []
    for start in range(0, len(texts), _BLOCK_TEXTS):
        documents = [tokenize(text) for text in texts[start : start + _BLOCK_TEXTS]]
        words = sorted(set(chain.from_iterable(documents)))
        piece_counts = _count(documents, words) @ _count(map(_pieces, words), pieces)
        parts = (
            _weigh(_count(map(_word_terms, documents), terms), idf[: len(terms)]),
            _weigh(piece_counts, idf[len(terms) :]),
        )
        blocks.append(sparse.hstack(parts, format="csr", dtype=np.float32))
    return sparse.vstack(blocks, format="csr")


def _count(documents: Iterable[list[str]], vocabulary: list[str]) -> sparse.csr_matrix:
    documents = list(documents)
    if not (documents and vocabulary):
        return sparse.csr_matrix((len(documents), len(vocabulary)), dtype=np.float32)
    return CountVectorizer(analyzer=iter, lowercase=False, vocabulary=vocabulary, dtype=np.float32).transform(
        documents
    )


def _weigh(counts: sparse.csr_matrix, idf: NDArray[np.float32]) -> sparse.csr_matrix:
    counts.sort_indices()
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    return normalize(counts, copy=False) if counts.nnz else counts


def embed(texts: Sequence[str], encoder: str) -> NDArray[np.float32]:
    """Texts × dimensions, each row of length 1, from the sentence-transformers model of this name."""
    return embed_texts(texts, text_model(encoder))
