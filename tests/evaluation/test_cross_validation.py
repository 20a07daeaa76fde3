import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import model_selection
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from noisyml import IFN, NCPLUG, NoisyMulticlassClassifier
from noisyml.cpe import LinearCPE
from noisyml.evaluation import cross_val_predict
from tests.simulation import logistic_data

X, Y = logistic_data(240, n_tags=3)
FRAME = pd.DataFrame(Y, columns=["a", "b", "c"], index=np.arange(240) + 1000)
LEARNER = NCPLUG(noise=None, cpe=LinearCPE(0.01), random_state=0)
FOLDS = list(model_selection.KFold(2, shuffle=True, random_state=0).split(X))


def by_hand(learner, given, verified=None):
    proba = np.empty(given.shape)
    for train, test in FOLDS:
        model = clone(learner).fit(X[train], given[train], None if verified is None else verified[train])
        proba[test] = model.predict_proba(X[test])
    return pytest.approx(proba, abs=1e-4)


def probabilities(learner, given, **more):
    return cross_val_predict(learner, X, given, cv=FOLDS, method="predict_proba", **more)


@pytest.mark.parametrize("method", ["predict", "predict_proba", "decision_function"])
@pytest.mark.parametrize("n_tags", [1, 2, 3])
def test_on_a_plain_matrix_it_agrees_with_scikit_learn(method, n_tags):
    groups, weights = np.arange(240) % 7, 1 + np.arange(240) % 3
    options = {"cv": model_selection.GroupKFold(2), "groups": groups, "params": {"sample_weight": weights}}
    ours, theirs = (
        function(LEARNER, X, Y[:, :n_tags], method=method, **options)
        for function in (cross_val_predict, model_selection.cross_val_predict)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    "given", [sp.coo_array(Y), [";".join(FRAME.columns[row == 1]) for row in Y]], ids=["sparse", "text"]
)
def test_labels_may_take_any_form(given):
    assert probabilities(LEARNER, given) == by_hand(LEARNER, Y)


def test_unknown_cells_and_constant_tags_keep_their_meaning():
    given = np.column_stack([np.where(X[:, :1] > 1, np.nan, Y), np.ones(240)])
    proba = probabilities(LEARNER, given)
    assert proba == by_hand(LEARNER, given)
    assert proba[:, -1].min() > 0.99


@pytest.mark.filterwarnings("ignore:.*fewer than 5 positive")
def test_a_tag_that_one_fold_lacks_keeps_its_column():
    lists = [["b"] if on else [] for on in Y[:, 0]]
    lists[0] = ["a", *lists[0]]
    assert probabilities(LEARNER, lists)[:, 1:] == by_hand(LEARNER, Y[:, :1])


def test_named_rates_and_verified_rows_land_on_their_own_tags():
    named = clone(LEARNER).set_params(noise=IFN(0.0, {"c": 0.4, "b": 0.0, "a": 0.1}))
    checked, verified = 1 - FRAME.iloc[100:160][["c", "a"]], np.full(Y.shape, np.nan)
    verified[100:160, [2, 0]] = checked
    pipeline = make_pipeline(FunctionTransformer(), named)
    expected = by_hand(clone(LEARNER).set_params(noise=IFN(0.0, [0.1, 0.0, 0.4])), Y, verified)
    assert probabilities(pipeline, FRAME, params={"ncplug__Y_verified": checked}) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [({"method": "score"}, "method must be"), ({"cv": FOLDS[:1]}, "each row exactly once")],
)
def test_bad_arguments_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        cross_val_predict(LEARNER, X, Y, **options)


@pytest.mark.parametrize("names", [["cat", "dog", "fox"], [1, 2, 3]])
def test_classes_keep_their_names_and_unknown_rows(names):
    true = np.array(names, dtype=object)[X[:, :3].argmax(axis=1)]
    given, verified = np.where(np.arange(240) % 9, true, None), np.where(np.arange(240) % 4, None, true)
    learner = NoisyMulticlassClassifier(None, LinearCPE(0.01), random_state=0)
    assert np.mean(cross_val_predict(learner, X, given, cv=FOLDS) == true) > 0.85
    proba = probabilities(learner, given, params={"Y_verified": verified})
    for train, test in FOLDS:
        model = clone(learner).fit(X[train], given[train], verified[train])
        assert proba[test] == pytest.approx(model.predict_proba(X[test]), abs=1e-4)
