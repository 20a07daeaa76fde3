import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import cross_validate, train_test_split

from noisyml.labels.votes import Votes

NAN = np.nan


def entries(votes):
    return sorted(zip(votes.rows.tolist(), votes.annotators.tolist(), votes.Y.values.tolist(), strict=True))


def test_a_tag_is_a_candidate_if_any_vote_gives_it():
    votes = Votes([0, 0, 0], ["a", "b", "c"], [[1, 0, NAN], [0, 0, NAN], [0, NAN, NAN]], 2)
    np.testing.assert_array_equal(votes.candidates().to_array(), [[1, 0, NAN], [NAN] * 3])


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_a_vector_of_whole_numbers_is_one_class_per_vote(form):
    votes = Votes([0, 0, 1], ["a", "b", "a"], form([5, 0, 1]))
    assert votes.Y.to_frame().idxmax(axis=1).tolist() == [5, 0, 1]
    assert votes.Y.values.sum(axis=1).tolist() == [1, 1, 1]


def test_the_majority_is_off_at_a_tie_and_unknown_without_an_answer():
    Y = [[1, 1, NAN], [1, 0, NAN], [0, NAN, NAN], [NAN, 1, 0]]
    votes = Votes([2, 2, 2, 0], list("abca"), Y, n_rows=4)
    assert votes.shape == (len(votes), len(votes.tags)) == (4, 3)
    np.testing.assert_array_equal(
        votes.majority().to_array(), [[NAN, 1, 0], [NAN] * 3, [1, 0, NAN], [NAN] * 3]
    )
    assert [count[2].tolist() for count in votes.counts()] == [[2, 1, 0], [3, 2, 0]]


def test_more_votes_on_a_row_than_a_byte_counts():
    votes = Votes(np.zeros(300, int), range(300), np.ones((300, 1)))
    assert [count.item() for count in votes.counts()] == [300, 300]


@pytest.mark.parametrize(
    "Y",
    [
        ["a", "a;b", ""],
        [["a"], ["b", "a"], []],
        sparse.csr_array([[1, 0], [1, 1], [0, 0]]),
        pd.DataFrame({"a": ["yes", "yes", "no"], "b": [False, True, False]}, index=[7, 7, 9]),
    ],
)
def test_labels_come_in_any_form(Y):
    assert entries(Votes([0, 0, 1], ["x", "y", "x"], Y)) == [
        (0, "x", [1, 0]),
        (0, "y", [1, 1]),
        (1, "x", [0, 0]),
    ]


@pytest.mark.parametrize(
    "ids", [[1, "1", ("team", 1)], [("a", 1), ("a", 2), ("b", 1)], [2**60, 2**60 + 1, 0.5]]
)
def test_ids_keep_their_type(ids):
    votes = Votes([0, 0, 0, 1], [*ids, ids[1]], np.ones((4, 2)))
    assert votes.annotator_ids.tolist() == ids
    assert votes.annotator_codes.tolist() == [0, 1, 2, 1]
    assert votes[[1]].annotators.tolist() == [ids[1]]


@pytest.mark.parametrize(
    ("rows", "annotators", "options", "message"),
    [
        ([4, 1, 4], ["bo", "bo", "bo"], {}, "'bo' votes more than once on row 4: votes 0 and 2"),
        ([0, 1], ["a", "c"], {}, "one entry per vote, but have 2, 2 and 3"),
        ([0, 1, -1], [1, 2, 3], {}, "positions in X .* not -1"),
        ([0, 1, 1.5], [1, 2, 3], {}, "not 1.5"),
        (["a", "b", "c"], [1, 2, 3], {}, "from_frame"),
        ([True, False, True], [1, 2, 3], {}, "positions in X"),
        ([0, NAN, 2], [1, 2, 3], {}, "rows has no value for vote 1"),
        ([0, 1, 2], ["a", "b", None], {}, "annotators has no value for vote 2"),
        ([0, 1, 2], pd.array([1, None, 2]), {}, "annotators has no value for vote 1"),
        ([0, 1, 2], "abc", {}, "one entry per vote"),
        ([0, 1, 2], [[1], [2], [3]], {}, "no id"),
        ([0, 1, 5], [1, 2, 3], {"n_rows": 5}, "row 5, but there are 5 rows"),
        ([0, 1, 2], [1, 2, 3], {"n_rows": 3.5}, "whole number"),
        ([0, 1, 2], [1, 2, 3], {"n_rows": 4, "index": list("abc")}, "3 rows have names"),
    ],
)
def test_bad_input_names_its_cause(rows, annotators, options, message):
    with pytest.raises(ValueError, match=message):
        Votes(rows, annotators, np.ones((3, 2)), **options)


def test_a_table_gives_rows_by_position_or_by_name():
    table = pd.DataFrame({"at": [2, 0, 2], "id": ["z", "x", "z"], "who": ["a", "a", "b"]})
    table = table.assign(tags=["cat", "dog", "cat;dog"], cat=[1, 0, 1], dog=[0, 1, 1])
    by_position = Votes.from_frame(table, row="at", annotator="who", labels="tags")
    by_name = Votes.from_frame(table, row="id", annotator="who", labels=["cat", "dog"], index=list("xyz"))
    assert entries(by_position) == entries(by_name) == [(0, "a", [0, 1]), (2, "a", [1, 0]), (2, "b", [1, 1])]
    assert by_position.tags == by_name.tags == ("cat", "dog")
    in_order = Votes.from_frame(table, row="id", annotator="who", labels="cat")
    assert in_order.majority().to_frame().to_dict() == {"cat": {"z": 1, "x": 0}}
    assert in_order[1:].index.tolist() == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["cat", "dgo"]}, "no column 'dgo'"),
        ({"index": ["x"]}, "'z', which index lacks"),
        ({"index": ["x", "z", "x"]}, "index repeats 'x'"),
        ({"annotator": "team"}, "'t' votes more than once on row z"),
    ],
)
def test_a_bad_table_names_its_cause(options, message):
    table = pd.DataFrame({"id": ["z", "x", "z"], "who": ["a", "a", "b"], "team": "t", "cat": [1, 0, 1]})
    with pytest.raises(ValueError, match=message):
        Votes.from_frame(table, **({"row": "id", "annotator": "who", "labels": "cat"} | options))


@pytest.mark.parametrize(
    "key", [[3, 0, 3], slice(1, None), np.array([True, False, False, True]), [-1], [1], []]
)
def test_indexing_takes_rows_with_all_their_votes(key):
    votes = Votes([3, 0, 2, 3], list("aabb"), np.eye(4))
    picked = np.arange(4)[key]
    expected = [(new, *rest) for new, old in enumerate(picked) for row, *rest in entries(votes) if row == old]
    assert entries(votes[key]) == expected
    assert votes[key].shape == (len(picked), 4)


def test_columns_cannot_be_indexed():
    with pytest.raises(TypeError, match="rows alone"):
        Votes([0], ["a"], [[1, 0]])[:, 0]


class VoteCounter(ClassifierMixin, BaseEstimator):
    """Scores the share of rows that have as many votes as their feature says."""

    def fit(self, X, Y):
        assert self.score(X, Y) == 1
        return self

    def score(self, X, Y):
        return np.mean(np.bincount(Y.rows, minlength=len(Y)) == X[:, 0])


@pytest.mark.parametrize("fewest", [0, 1])
def test_scikit_learn_splits_votes_with_their_rows(fewest):
    rng = np.random.default_rng(0)
    X = rng.integers(fewest, 4, (30, 1))
    rows = rng.permutation(np.repeat(np.arange(30), X[:, 0]))
    votes = Votes(rows, np.arange(len(rows)), rng.random((len(rows), 3)) < 0.5, n_rows=30)
    X_train, X_test, train, test = train_test_split(X, votes, random_state=0)
    assert VoteCounter().fit(X_train, train).score(X_test, test) == 1
    assert (
        cross_validate(VoteCounter(), X, votes, cv=3, error_score="raise")["test_score"].tolist() == [1] * 3
    )
