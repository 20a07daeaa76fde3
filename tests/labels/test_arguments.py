import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from noisyml.labels import (
    as_labels,
    check_rows,
    check_weights,
    labels_with_proba,
    name_some,
    resolve_groups,
    warn_rare_tags,
)

TAGS = ("a", "b", "c")
Y = pd.DataFrame([[1, 0, 1], [0, 1, 0], [0, 0, 0]], columns=TAGS, index=[30, 10, 20])
P = np.array([[1.0, 0.25, 0.75], [0.0, 0.5, 0.125], [0.25, 0.0, 0.5]], dtype=np.float32)
PAIRS = [np.column_stack([1 - column, column]) for column in P.T]
NAMED = pd.DataFrame(P, columns=TAGS, index=Y.index)


@pytest.mark.parametrize(
    "proba", [P, P.tolist(), PAIRS, np.array(PAIRS), sparse.csr_matrix(P), NAMED[["c", "a", "b"]]]
)
def test_every_form_of_probabilities(proba):
    labels, matrix = labels_with_proba(Y, proba)
    np.testing.assert_array_equal(matrix, P)
    assert matrix.dtype == np.float32
    assert not np.shares_memory(matrix, P)
    assert labels.tags == TAGS


def test_scikit_learns_single_column_for_a_constant_tag():
    X, constant = np.eye(3), np.array([[1, 0, 1], [0, 0, 1], [0, 0, 1]])
    proba = DecisionTreeClassifier().fit(X, constant).predict_proba(X)
    np.testing.assert_array_equal(labels_with_proba(constant, proba)[1], constant)


def test_a_column_for_an_unused_tag():
    wide = np.full((3, 4), 0.5)
    assert labels_with_proba([[0, 2], [1], []], wide)[0].values.sum(axis=0).tolist() == [1, 1, 1, 0]
    labels, _ = labels_with_proba(["a;c", "b", ""], pd.DataFrame(wide, columns=list("dcba")))
    assert labels.to_frame().sum().to_dict() == {"a": 1, "b": 1, "c": 1, "d": 0}


@pytest.mark.parametrize(
    ("labels", "proba", "message"),
    [
        (Y, [[-2.3, 4.1, 0.2]] * 3, "from -2.3 to 4.1"),
        (Y, np.where(P == 0.125, np.nan, P), "NaN at row 10, tag 'c'"),
        (Y, P[:2], "2 rows"),
        (Y, P[:, :2], "2 columns, but Y has 3"),
        (Y, P[0], "shape"),
        (Y, [["a"] * 3] * 3, "only numbers"),
        (Y, [pair * 3 for pair in PAIRS], "do not sum"),
        (Y, NAMED.sort_index(), "indexes of proba and Y disagree"),
        (Y, NAMED.rename(columns={"a": "z"}), "column 'z'"),
        ([[1, 3], [2], []], P, "index 3.*from 0"),
        (["a", "b", ""], P, "2 tags"),
    ],
)
def test_refused_probabilities(labels, proba, message):
    with pytest.raises(ValueError, match=message):
        labels_with_proba(labels, proba)


def test_rows_must_agree():
    labels = as_labels(Y)
    for X in (NAMED, P, sparse.csr_matrix(P), ["x", "y", "z"], [[1], [2, 3], []]):
        check_rows(X, labels)
    for X, message in [(P[:2], "2 rows"), (NAMED.reset_index(), "X has 0 and Y has 30"), (None, "X is None")]:
        with pytest.raises(ValueError, match=message):
            check_rows(X, labels)


def test_groups_keep_their_order():
    assert resolve_groups([["C", 0]], TAGS, complete=False) == ((2, 0), (1,))
    assert resolve_groups(np.array([[1], [0]]), (0, 1), complete=True) == ((1,), (0,))
    assert resolve_groups(None, TAGS, complete=False) == ((0,), (1,), (2,))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([["a", "b"], [1, "c"]], "'b' more than once"),
        ([TAGS, []], "empty"),
        ([["a", "z"]], "unknown tag 'z'"),
        ([[0, 3]], "out of range"),
        ([[0, -1]], "out of range"),
        ([[0.5]], "0.5"),
        (["a", "b"], "list of lists"),
        ([["a", "b"]], "leaves out 'c'"),
    ],
)
def test_refused_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        resolve_groups(groups, TAGS, complete=True)


def test_weights():
    assert check_weights(None, 3) is None
    assert check_weights([2, 1, 0], 3).tolist() == [2, 1, 0]
    for weights, message in [
        ([0, 0], "weight.*zero"),
        ([1, -1], "row 1"),
        ([np.nan, 1], "row 0"),
        ([1], "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            check_weights(weights, 2)


def test_one_warning_for_many_rare_tags():
    rare = np.vstack([np.eye(200), np.eye(200)])
    with pytest.warns(UserWarning, match="200 tags.*0, 1, 2, 3, 4 and 195 more") as caught:
        warn_rare_tags(as_labels(np.column_stack([rare, np.ones(400), np.zeros(400)])))
    assert len(caught) == 1


def test_names_are_quoted_plainly():
    assert name_some(np.array(["a", "b", "c"]), limit=2) == "'a', 'b' and 1 more"
