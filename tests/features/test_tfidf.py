from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from noisyml.features import tfidf as module
from noisyml.features.text import numbered_words, tokenize
from noisyml.features.tfidf import Corpus, Vocabulary

TEXTS = st.lists(st.text("ab É’'!\t\u00a0\u0301\u732bß-1", max_size=14), min_size=1, max_size=8)


def terms_of(text):
    words = tokenize(text)
    return words + [" ".join(pair) for pair in pairwise(words)]


def pieces_of(text):
    padded = [f"<{word}>" for word in tokenize(text) if len(word) > 1]
    return [word[at : at + size] for word in padded for size in (3, 4) for at in range(len(word) - size + 1)]


def sentences(count, seed):
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("abcde"), rng.integers(1, 7))) for _ in range(300)]
    return [" ".join(rng.choice(words, rng.integers(0, 12))) for _ in range(count)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(TEXTS)
def test_numbered_words_are_the_tokens(texts):
    number_of, numbers, starts = numbered_words(texts)
    words = np.array(list(number_of), dtype=object)[numbers].tolist()
    assert [words[start:stop] for start, stop in pairwise(starts)] == list(map(tokenize, texts))


@pytest.mark.parametrize("threads", ["1", "2"])
def test_weights_of_new_texts_match_scikit_learn(threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    monkeypatch.setattr(module, "_BLOCK_WORDS", 200)
    seen, new = sentences(400, 0), [*sentences(400, 0)[::3], *sentences(50, 1), "", "unheard of"]
    rivals = [
        TfidfVectorizer(analyzer=a, min_df=2, sublinear_tf=True).fit(seen) for a in (terms_of, pieces_of)
    ]
    terms, pieces, idf = Corpus(seen).vocabulary(10**6)
    assert [terms, pieces] == [rival.get_feature_names_out().tolist() for rival in rivals]
    monkeypatch.setattr(module, "CORPUS_CHARACTERS", 1500)
    expected = np.hstack([rival.transform(new).toarray() for rival in rivals])
    np.testing.assert_allclose(Vocabulary(terms, pieces, idf).weights(new).toarray(), expected, atol=1e-6)


def test_a_small_vocabulary_keeps_the_commonest_and_breaks_ties_by_name():
    assert Corpus(["c", "c", "b", "a", "d", "d", "d"]).vocabulary(3)[0] == ["a", "c", "d"]


def test_texts_without_words_have_no_weights():
    assert Corpus(["", " "]).vocabulary(10)[:2] == ([], [])
    weights = Vocabulary(*Corpus(["red fox", "red hen"]).vocabulary(100)).weights(["", " "])
    assert weights.shape[0] == 2
    assert weights.nnz == 0
