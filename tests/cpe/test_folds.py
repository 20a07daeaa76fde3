import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from noisyml.cpe.data.features import Features
from noisyml.cpe.data.scaling import Scaler
from noisyml.cpe.folds import assign_folds

X = np.maximum(np.random.default_rng(0).normal(size=(200, 12)), 0)
GROUPS = np.arange(200) % 23


def folds(X, cv=5, row_groups=None, seed=0):
    no_tags = np.zeros((X.shape[0], 1), np.uint8)
    return assign_folds(Scaler(Features(X, "cpu")), no_tags, cv, row_groups, None, seed)


def test_identical_rows_share_a_fold_in_any_order_and_storage():
    expected = folds(X)
    np.testing.assert_array_equal(np.bincount(expected), [40] * 5)
    np.testing.assert_array_equal(folds(np.vstack([X[::-1], X[:50]])), np.r_[expected[::-1], expected[:50]])
    np.testing.assert_array_equal(folds(sp.csr_matrix(X)), expected)
    assert (folds(X, seed=1) != expected).any()


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_row_groups_share_a_fold(cv):
    found = folds(X, cv, GROUPS.astype(str))
    assert len(set(zip(GROUPS, found, strict=True))) == 23
    assert len(set(found)) == 5


def test_a_few_categories_are_spread_over_the_folds():
    categories = np.arange(200)[:, None] % 2.0
    assert len(set(folds(categories)[::2])) == 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cv": 1}, "at least 2"),
        ({"cv": "five"}, "'five'"),
        ({"cv": ShuffleSplit(3, random_state=0)}, "exactly once"),
        ({"cv": TimeSeriesSplit()}, "train on exactly"),
        ({"cv": list(KFold().split(X)), "row_groups": GROUPS}, "share a row_groups value"),
        ({"row_groups": [1, 2]}, "one value per row"),
        ({"row_groups": np.zeros(200)}, "one group"),
    ],
)
def test_bad_folds_name_their_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        folds(X, **settings)


def test_without_copies_the_folds_are_those_of_the_first_release():
    X = np.random.default_rng(1).normal(size=(100, 30))
    expected = [1, 1, 3, 3, 2, 2, 1, 0, 3, 3, 3, 4, 1, 4, 3, 0, 4, 0, 4, 1]
    assert folds(X)[:20].tolist() == expected
    assert folds(X, row_groups=np.arange(100))[:20].tolist() == expected


def test_near_copies_share_a_fold_in_any_order_and_storage():
    X = np.maximum(np.random.default_rng(0).normal(size=(200, 80)), 0)
    X = np.vstack([X, X[:50] * np.random.default_rng(1).uniform(0.95, 1.05, (50, 80))])
    found = folds(X)
    np.testing.assert_array_equal(found[200:], found[:50])
    np.testing.assert_array_equal(np.bincount(found), [50] * 5)
    np.testing.assert_array_equal(folds(sp.csr_matrix(X[::-1])), found[::-1])


@pytest.mark.parametrize("seed", range(3))
def test_groups_spread_a_rare_tag_over_the_folds(seed):
    groups = np.arange(200) // 4
    Y = np.column_stack([groups % 2, groups < 5]).astype(np.uint8)
    found = assign_folds(Scaler(Features(X, "cpu")), Y, 5, groups, None, seed)
    np.testing.assert_array_equal(np.bincount(found, Y[:, 1]), [4] * 5)
    np.testing.assert_array_equal(np.bincount(found), [40] * 5)
