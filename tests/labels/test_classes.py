import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from noisyml.labels import as_labels
from noisyml.labels.classes import as_classes, has_one_class_per_row, with_class_proba, with_verified_classes
from noisyml.labels.votes import Votes

ONE_HOT = np.array([[0, 1], [1, 0], [0, 0], [0, 1]])


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b, c", "a", None, "b, c"], ["a", "b, c"]),
        (np.array(["b", "a", " ", "b"]), ["a", "b"]),
        ([7, -1, None, 7], [-1, 7]),
        (np.array([7, 1, np.nan, 7]), [1.0, 7.0]),
        (np.ma.array([7, 1, 1, 7], mask=[0, 0, 1, 0]), [1, 7]),
        (pd.Series([7, 1, None, 7], dtype="Int64"), [1, 7]),
        (pd.Series([True, False, None, True], dtype="boolean"), [False, True]),
        (pd.Series(["b", "a", None, "b"], dtype="category"), ["a", "b"]),
        (pd.DataFrame({"kind": ["b", "a", None, "b"]}), ["a", "b"]),
        ([["b"], ["a"], [], ["b"]], ["a", "b"]),
        (ONE_HOT, [0, 1]),
        (sparse.csr_array(ONE_HOT), [0, 1]),
        (pd.DataFrame(ONE_HOT, columns=["z", "a"]), ["z", "a"]),
        (Votes([0, 0, 0, 1, 1, 3], list("pqrpqp"), list("abbabb")), ["a", "b"]),
    ],
)
def test_every_form_reads_alike(y, classes):
    labels = as_classes(y)
    assert repr(labels.classes.tolist()) == repr(classes)
    assert labels.given.tolist() == [1, 0, -1, 1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2.5], "continuous. y holds 2.5 at row 1"),
        ([1, "a"], "mixes types of classes, such as 1, 'a'"),
        (pd.DataFrame([[1, 0], [1, 1]], columns=["a", "b"]), "row 1 has 'a', 'b'"),
        (Votes([0, 0], ["p", "q"], ["a", "a;b"]), "vote 1 has 'a', 'b'"),
        ([], "no rows"),
    ],
)
def test_what_is_not_one_class_per_row_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        as_classes(y)


@pytest.mark.parametrize(
    "verified",
    [
        [None, "Dog", "cat"],
        pd.Series({"z": "cat", "y": "dog"}),
        np.array([[np.nan, np.nan], [0, 1], [1, 0]]),
        pd.DataFrame({"dog": [1, 0], "cat": [0, 1]}, index=["y", "z"]),
    ],
)
def test_verified_rows_are_placed_by_position_or_name(verified):
    labels = as_classes(pd.Series(["cat", "cat", "dog"], index=list("xyz")))
    assert with_verified_classes(labels, verified)[1].tolist() == [-1, 1, 0]


def test_a_verified_row_may_bring_a_new_class_but_not_another_coding():
    labels, verified = with_verified_classes(as_classes([1, 5, 5]), [1, 3, np.nan])
    assert (labels.classes.tolist(), labels.given.tolist(), verified.tolist()) == (
        [1, 3, 5],
        [0, 2, 2],
        [0, 1, -1],
    )
    with pytest.raises(ValueError, match="Write them alike"):
        with_verified_classes(as_classes(["a", "b"]), [0, 1])
    with pytest.raises(ValueError, match="holds -1, which is no class"):
        with_verified_classes(as_classes([0, 1]), [0, -1])


def test_probabilities_are_matched_by_name_or_number():
    labels, proba = with_class_proba(as_classes(["a", "b"]), pd.DataFrame({"b": [0.25, 1], "a": [0.75, 0]}))
    assert proba.tolist() == [[0.75, 0.25], [0, 1]]
    labels, proba = with_class_proba(as_classes([2, 0]), np.full((2, 3), 0.5))
    assert (labels.classes.tolist(), labels.given.tolist()) == ([0, 1, 2], [2, 0])
    np.testing.assert_allclose(proba, 1 / 3)
    with pytest.raises(ValueError, match="apply a softmax to logits"):
        with_class_proba(as_classes([1, 0]), [[-2, 3], [1, 0]])
    with pytest.raises(ValueError, match="3 columns, but y has 2 classes"):
        with_class_proba(as_classes(["a", "b"]), np.full((2, 3), 0.5))


@pytest.mark.parametrize(
    ("rows", "expected"), [(["a", "b"] * 9 + [""], True), (["a", "b", "a;b"], False), (["a", "b", ""], False)]
)
def test_tags_that_look_like_classes_are_told_apart(rows, expected):
    assert has_one_class_per_row(as_labels(rows)) is expected
