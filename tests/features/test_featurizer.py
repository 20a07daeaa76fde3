import json
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from noisyml.cpe.data.parts import dense
from noisyml.features import Featurizer, featurizer
from noisyml.features.encoders.texts import TextEncoder
from noisyml.features.text import tokenize

TEXTS = ["the cat sat on the mat", "a dog chased the cat", "stocks fell sharply today", "cats and dogs"]
FRAME = pd.DataFrame({"n": [1.0, 3.0, np.nan, 2.0], "kind": ["red", "Red ", "blue", None], "text": TEXTS})


def test_each_kind_of_column():
    fitted = Featurizer().fit(FRAME)
    features = fitted.transform(FRAME)
    names = fitted.get_feature_names_out()
    assert (features.format, features.dtype, features.shape[1]) == ("csr", np.float32, len(names))
    assert names[:5].tolist() == ["n", "n is missing", "kind=", "kind=blue", "kind=red"]
    dense = features.toarray()
    np.testing.assert_allclose(dense[:, :1], np.nan_to_num(StandardScaler().fit_transform(FRAME[["n"]])))
    assert dense[:, 1:5].tolist() == [[0, 0, 0, 1], [0, 0, 0, 1], [1, 0, 1, 0], [0, 1, 0, 0]]
    assert isinstance(Featurizer().fit_transform(FRAME[["n", "kind"]]), np.ndarray)


def test_tfidf_matches_scikit_learn():
    texts = [text.replace("a dog", "my dog") for text in TEXTS]
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True).fit_transform(texts)
    pieces = TfidfVectorizer(
        analyzer=lambda text: [
            f"<{w}>"[i : i + n] for w in text.split() for n in (3, 4) for i in range(len(w) + 3 - n)
        ],
        sublinear_tf=True,
    ).fit_transform(texts)
    expected = sparse.hstack([words, pieces]).toarray()
    np.testing.assert_allclose(Featurizer().fit_transform(texts).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("मैंने आज जूते पहने थे।", ["मैंने", "आज", "जूते", "पहने", "थे", "।"]),
        ("我爱NLP课", ["我", "爱", "nlp", "课"]),
        ("Don’t  CAFE\u0301!😀", ["don't", "café", "!", "😀"]),
    ],
)
def test_words_in_any_script(text, words):
    assert tokenize(text) == words


def test_columns_are_matched_by_name():
    fitted = Featurizer(text="text").fit(FRAME)
    other = FRAME.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    assert (fitted.transform(other) != fitted.transform(FRAME)).nnz == 0
    with pytest.raises(ValueError, match="lacks the column 'kind'"):
        fitted.transform(FRAME.drop(columns="kind"))
    with pytest.raises(ValueError, match="'n' holds 'many' at row 0"):
        fitted.transform(FRAME.assign(n="many"))
    assert fitted.transform(pd.DataFrame({"n": [2], "kind": ["new"], "text": [None]})).nnz == 0


def test_a_category_read_as_numbers_is_the_same():
    fitted = Featurizer().fit(pd.DataFrame({"code": ["007", "10", "x", "y"]}))
    assert fitted.transform(pd.DataFrame({"code": [7.0, 10.0]})).sum(axis=1).tolist() == [1, 1]


def test_dates_count_as_numbers():
    days = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-03", None], utc=True)})
    assert Featurizer().fit_transform(days).tolist() == [[-1, 0], [1, 0], [0, 1]]


def test_ids_and_constants_are_left_out_with_a_word():
    frame = pd.DataFrame(
        {"row_id": range(30), "key": [f"k{i}" for i in range(30)], "one": 1, "age": range(30)}
    )
    with pytest.warns(UserWarning, match="not used") as caught:
        assert Featurizer().fit(frame).used_columns == ["age"]
    assert ["'one'" in str(caught[0].message), "'row_id', 'key'" in str(caught[1].message)] == [True, True]
    with pytest.raises(ValueError, match="constant or a row id"):
        Featurizer().fit(frame.drop(columns="age"))


def test_the_vocabulary_is_bounded(monkeypatch):
    monkeypatch.setattr(featurizer, "TEXT_FEATURES", 20)
    assert Featurizer().fit_transform(pd.DataFrame({"a": TEXTS, "b": TEXTS})).shape == (4, 20)


def test_the_fitted_state_is_plain_data():
    fitted, restored = Featurizer().fit(FRAME), Featurizer()
    for name, value in vars(fitted).items():
        assert name.endswith("_") or name in fitted.get_params()
        setattr(
            restored,
            name,
            value
            if isinstance(value, np.ndarray) and value.dtype.kind == "f"
            else json.loads(json.dumps(value)),
        )
    assert (restored.transform(FRAME) != fitted.transform(FRAME)).nnz == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks():
    results = check_estimator(Featurizer(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"\[text\]"):
        Featurizer(encoder="any").fit_transform(TEXTS)


def test_sentence_embeddings():
    pytest.importorskip("sentence_transformers")
    name = "sentence-transformers/all-MiniLM-L6-v2"
    try:
        TextEncoder(name)
    except ValueError as error:
        pytest.skip(str(error))
    texts = ["a kitten is asleep", "the cat naps", "stocks fell today"]
    features = dense(Featurizer(encoder=name).fit_transform(texts))
    n_words = Featurizer().fit_transform(texts).shape[1]
    assert (features.shape, features.dtype) == ((3, n_words + 5 * 384), np.float32)
    vectors = features[:, n_words : n_words + 384]
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.2
