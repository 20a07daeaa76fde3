"""TF-IDF weights of words, word pairs and pieces of words.

Strings are handled once for each distinct word. All that is counted for each text is done on numbers.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.threads import map_in_threads
from noisyml.features.text import numbered, numbered_words, tokenize

_PIECE_LENGTHS = (3, 4)
_MAX_WORD_LENGTH = 40  # pieces come from this many characters of a word, so that a URL gives few
_FEW_TEXTS = 100  # from this many texts on, a term must occur in two of them
CORPUS_CHARACTERS = 20_000_000  # the most that are split into words at a time, and that a vocabulary rests on
_FEW_CHARACTERS = 10_000  # up to this many are quicker without a corpus
_BLOCK_WORDS = 100_000  # about this many words are counted at a time


class Corpus:
    """Some texts, split into words.

    A *term* is a word or a pair of adjacent words, and goes by a number: word · base + (next word + 1 or 0).
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self._number_of, self._words, self._starts = numbered_words(texts)
        self._base = len(self._number_of) + 1
        self._piece_number, pieces, starts = numbered(map(_pieces, self._number_of))
        self._pieces_of_words = _counts(pieces, starts, len(self._piece_number))

    def __len__(self) -> int:
        return len(self._starts) - 1

    def vocabulary(self, size: int) -> tuple[list[str], list[str], NDArray[np.float32]]:
        """The commonest terms, the commonest pieces of words, and the IDF of both in turn.

        idf = 1 + ln((1 + n) / (1 + the number of texts with the term or piece)).
        """
        min_count, words = 1 if len(self) < _FEW_TEXTS else 2, list(self._number_of)
        of_terms, of_pieces = zip(*map_in_threads(self._occurrences, self._blocks()), strict=True)
        numbers, n_texts_with_term = np.unique(np.concatenate(of_terms), return_counts=True)

        def term_at(at: int) -> str:
            first, second = divmod(int(numbers[at]), self._base)
            return f"{words[first]} {words[second - 1]}" if second else words[first]

        pieces = _commonest(
            np.sum(of_pieces, axis=0), list(self._piece_number).__getitem__, size // 2, min_count
        )
        terms = _commonest(n_texts_with_term, term_at, size - len(pieces), min_count)
        counts = np.array([*terms.values(), *pieces.values()])
        return list(terms), list(pieces), (1 + np.log((1 + len(self)) / (1 + counts))).astype(np.float32)

    def weights(self, terms: list[str], pieces: list[str], idf: NDArray[np.float32]) -> sparse.csr_matrix:
        """(1 + ln count) · idf, as texts × (terms, then pieces). Each part has length 1 in a row."""
        numbers = np.array(list(map(self._term_number, terms)), dtype=np.int64)
        present = np.flatnonzero(numbers >= 0)
        index, column_at = pd.Index(numbers[present]), np.append(present, -1)
        index.get_indexer(numbers[:1])  # builds its hash table, which the threads then share
        piece_numbers = np.array([self._piece_number.get(piece, -1) for piece in pieces], dtype=np.intp)
        choice = _counts(piece_numbers, np.arange(len(pieces) + 1), len(self._piece_number))
        words_with_pieces = choice @ self._pieces_of_words.T

        def of_block(texts: slice) -> sparse.csr_matrix:
            block_terms, starts = self._terms(texts)
            term_counts = _counts(column_at[index.get_indexer(block_terms)], starts, len(terms))
            # Transposing sorts each row's columns, in less time than a sort takes.
            piece_counts = (words_with_pieces @ self._word_counts(texts).T).T.tocsr()
            parts = _weigh(term_counts, idf[: len(terms)]), _weigh(piece_counts, idf[len(terms) :])
            return sparse.hstack(parts, format="csr", dtype=np.float32)

        return sparse.vstack(map_in_threads(of_block, self._blocks()), format="csr")

    def _blocks(self) -> list[slice]:
        firsts = np.unique(self._starts[:-1] // _BLOCK_WORDS, return_index=True)[1].tolist()
        return list(map(slice, firsts, [*firsts[1:], len(self)]))

    def _words_of(self, texts: slice) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        starts = self._starts[texts.start : texts.stop + 1]
        return self._words[starts[0] : starts[-1]], starts - starts[0]

    def _word_counts(self, texts: slice) -> sparse.csr_matrix:
        return _counts(*self._words_of(texts), len(self._number_of))

    def _terms(self, texts: slice) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """Each word's own term and that of its pair, which is -1 at a text's end; and where texts start."""
        words, starts = self._words_of(texts)
        alone = words.astype(np.int64) * self._base
        paired = alone + np.roll(words, -1) + 1
        paired[starts[starts > 0] - 1] = -1
        return np.column_stack([alone, paired]).ravel(), 2 * starts

    def _occurrences(self, texts: slice) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The terms of these texts, once for each text that has them; and how many texts have each piece."""
        terms, starts = self._terms(texts)
        columns, distinct = pd.factorize(terms)
        terms = distinct[_counts(columns, starts, len(distinct)).indices]
        pieces = (self._word_counts(texts) @ self._pieces_of_words).indices
        return terms[terms >= 0], np.bincount(pieces, minlength=len(self._piece_number))

    def _term_number(self, term: str) -> int:
        """-1 if one of its words is in no text."""
        first, _, second = term.partition(" ")
        if first not in self._number_of or (second and second not in self._number_of):
            return -1
        return self._number_of[first] * self._base + (self._number_of[second] + 1 if second else 0)


def thinned(texts: Sequence[str]) -> Sequence[str]:
    """An even sample that is small enough for one ``Corpus``."""
    return texts[:: 1 + sum(map(len, texts)) // CORPUS_CHARACTERS]


class Vocabulary:
    """The terms and pieces of a fitted column, and their IDF."""

    def __init__(self, terms: list[str], pieces: list[str], idf: NDArray[np.float32]) -> None:
        self.terms, self.pieces, self.idf = terms, pieces, idf
        self._term_columns = {term: at for at, term in enumerate(terms)}
        self._piece_columns = {piece: at for at, piece in enumerate(pieces, len(terms))}

    def weights(self, texts: Sequence[str]) -> sparse.csr_matrix:
        """``Corpus.weights`` for any number of texts."""
        if sum(map(len, texts)) + len(texts) <= _FEW_CHARACTERS:
            return self._weights_of_few(texts)
        step = len(thinned(texts))
        parts = (Corpus(texts[start : start + step]) for start in range(0, len(texts), step))
        return sparse.vstack(
            [part.weights(self.terms, self.pieces, self.idf) for part in parts], format="csr"
        )

    def _weights_of_few(self, texts: Sequence[str]) -> sparse.csr_matrix:
        """A corpus looks up the whole vocabulary. This looks up the texts' own terms and pieces."""
        columns: list[int] = []
        counts: list[int] = []
        starts = [0]  # of each text's terms, and of its pieces
        for words in map(tokenize, texts):
            terms, pieces = (
                [*words, *map(" ".join, pairwise(words))],
                chain.from_iterable(map(_pieces, words)),
            )
            for found in (map(self._term_columns.get, terms), map(self._piece_columns.get, pieces)):
                own = Counter(column for column in found if column is not None)
                columns += (ordered := sorted(own))
                counts += map(own.__getitem__, ordered)
                starts.append(len(columns))
        indices, ends = np.array(columns, np.int32), np.array(starts, np.int32)
        values = _weighed(np.array(counts, np.float32), indices, ends, self.idf)
        return sparse.csr_matrix((values, indices, ends[::2].copy()), shape=(len(texts), len(self.idf)))


def _pieces(word: str) -> list[str]:
    padded = f"<{word[:_MAX_WORD_LENGTH]}>" if len(word) > 1 else ""
    return [padded[at : at + size] for size in _PIECE_LENGTHS for at in range(len(padded) - size + 1)]


def _counts(columns: NDArray[np.integer], starts: NDArray[np.intp], width: int) -> sparse.csr_matrix:
    """How often each row has each column, from all rows' ``columns`` in turn. A -1 is left out."""
    kept = np.flatnonzero(columns >= 0)
    entries = np.ones(len(kept), dtype=np.float32), columns[kept], np.searchsorted(kept, starts)
    counts = sparse.csr_matrix(entries, shape=(len(starts) - 1, width))
    counts.sum_duplicates()
    return counts


def _commonest(
    counts: NDArray[np.int64], name_at: Callable[[int], str], size: int, min_count: int
) -> dict[str, int]:
    """The names and counts of the ``size`` commonest, in alphabetical order, which also breaks ties."""
    least = max(min_count, np.sort(counts)[-size] if 0 < size <= len(counts) else 0)
    frequent = np.flatnonzero(counts >= least)
    ranked = sorted(zip((-counts[frequent]).tolist(), map(name_at, frequent.tolist()), strict=True))
    return dict(sorted((name, -negated) for negated, name in ranked[:size]))


def _weigh(counts: sparse.csr_matrix, idf: NDArray[np.float32]) -> sparse.csr_matrix:
    counts.data = _weighed(counts.data, counts.indices, counts.indptr, idf)
    return counts


def _weighed(
    counts: NDArray[np.float32],
    columns: NDArray[np.integer],
    starts: NDArray[np.integer],
    idf: NDArray[np.float32],
) -> NDArray[np.float32]:
    values, sizes = (1 + np.log(counts)) * idf.take(columns), np.diff(starts)
    squares = np.add.reduceat(np.square(values), starts[:-1][sizes > 0], dtype=np.float64)
    values /= np.repeat(np.sqrt(squares), sizes[sizes > 0])
    return values
