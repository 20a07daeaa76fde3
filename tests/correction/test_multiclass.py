import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from noisyml import load, save
from noisyml.correction.multiclass import NoisyMulticlassClassifier
from noisyml.cpe import MLP, LinearCPE
from noisyml.labels.votes import Votes
from tests.class_noise import corrupt, make_classes, only, pairs, uniform

NAMES = np.array(["ant", "bee", "cow", "dog"])
ONE_WAY = np.array([[0.55, 0.45, 0, 0], [0, 1, 0, 0], [0, 0, 0.55, 0.45], [0, 0, 0, 1]])
X, TRUE = make_classes(1500, distance=2.5)
X_TEST, TRUE_TEST = make_classes(4000, distance=2.5, seed=1)
GIVEN = corrupt(TRUE, ONE_WAY)
BEST = (X_TEST.argmax(axis=1) == TRUE_TEST).mean()


def fit(y=GIVEN, X=X, Y_verified=None, **settings):
    return NoisyMulticlassClassifier(random_state=0, **settings).fit(X, y, Y_verified)


@pytest.fixture(scope="module")
def plain_accuracy():
    return fit(noise=None).score(X_TEST, TRUE_TEST)


@parametrize_with_checks([NoisyMulticlassClassifier(random_state=0)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "settings", [{}, {"noise": ONE_WAY}, {"cpe": LogisticRegression(), "cv": StratifiedKFold(3)}], ids=str
)
def test_correction_nearly_reaches_the_best_accuracy_and_the_plain_fit_does_not(settings, plain_accuracy):
    assert fit(**settings).score(X_TEST, TRUE_TEST) > BEST - 0.015
    assert plain_accuracy < BEST - 0.1


def test_a_network_is_corrected_too():
    network = MLP((8,), dropout=0, learning_rate=0.05, batch_size=500, max_epochs=15)
    assert fit(cpe=network, cv=3).score(X_TEST, TRUE_TEST) > BEST - 0.03


def test_the_plain_fit_is_multinomial_logistic_regression():
    ours = fit(noise=None, cpe=LinearCPE(0.01, standardize=False, tol=1e-7))
    theirs = LogisticRegression(C=1 / (0.01 * len(X)), tol=1e-8).fit(X, GIVEN)
    np.testing.assert_allclose(ours.predict_proba(X_TEST), theirs.predict_proba(X_TEST), atol=1e-3)


def test_weak_features_with_clean_labels_are_fitted_as_they_are():
    weak, true = make_classes(1000, distance=0.8)
    model = fit(true, weak)
    assert model.learner_ == "plain"
    np.testing.assert_array_equal(model.predict_proba(weak), fit(true, weak, noise=None).predict_proba(weak))


def test_verified_rows_correct_what_weak_features_cannot_show():
    (weak, true), (test, true_test) = make_classes(2000, distance=0.8), make_classes(4000, 4, 0.8, seed=1)
    given = corrupt(true, ONE_WAY)
    checked = fit(given, weak, only(true, slice(200))).score(test, true_test)
    assert checked > fit(given, weak, noise=None).score(test, true_test) + 0.04


def test_votes_beat_their_plurality_when_most_annotators_share_a_bias():
    votes = [corrupt(TRUE, matrix, seed) for seed, matrix in enumerate([uniform(4, 0.1), ONE_WAY, ONE_WAY])]
    rows, who = np.tile(np.arange(len(X)), 3), np.repeat(["a", "b", "c"], len(X))
    votes = Votes(rows, who, NAMES[np.concatenate(votes)])
    model = fit(votes)
    plurality = NAMES[model.estimate_.given.given]
    linear, stacked = (
        fit(plurality, noise=None, cpe=cpe).score(X_TEST, NAMES[TRUE_TEST]) for cpe in ("linear", "auto")
    )
    assert model.score(X_TEST, NAMES[TRUE_TEST]) > max(linear + 0.02, stacked)


def test_a_saved_model_predicts_and_summarises_alike(tmp_path):
    y = pd.Series(NAMES[GIVEN], dtype=object).mask(np.arange(len(X)) < 20)
    model = fit(y, sparse.csr_array(X))
    save(model, tmp_path / "model", rows=True)
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X_TEST), model.predict_proba(X_TEST))
    assert loaded.predict(X_TEST[:50]).tolist() == model.predict(X_TEST[:50]).tolist()
    assert loaded.summary() == model.summary()
    assert loaded.score(X_TEST, NAMES[TRUE_TEST]) > BEST - 0.02


def test_a_known_matrix_is_matched_by_name():
    shuffled = pd.DataFrame(ONE_WAY, NAMES, NAMES).iloc[[2, 0, 3, 1], ::-1]
    np.testing.assert_array_equal(fit(NAMES[GIVEN][:200], X[:200], noise=shuffled).noise_, ONE_WAY)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (ONE_WAY.T, "row of 'ant', 'bee', 'cow', 'dog' must hold probabilities that sum to 1"),
        (pairs(3, 0.1), r"shape \(3, 3\), but y has 4 classes"),
        (pd.DataFrame(ONE_WAY, list("abcd"), list("abcd")), "lacks a row or a column for the class 'ant'"),
        ("ifn", "noise must be 'auto', None or a confusion matrix"),
    ],
)
def test_a_wrong_noise_is_named(noise, message):
    with pytest.raises(ValueError, match=message):
        fit(NAMES[GIVEN][:100], X[:100], noise=noise)
