"""What every learner offers, whether it predicts tags or classes."""

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.exceptions import NotFittedError

from noisyml import CCMN, IFN, NCPLUG, NoisyMulticlassClassifier
from noisyml.correction.base import open_probabilities
from noisyml.cpe import LinearCPE
from noisyml.partial import NATAL, PASE
from tests.simulation import logistic_data

X, Y = logistic_data(150, n_tags=3)
CLASSES = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
QUICK = {"cpe": LinearCPE(0.01), "random_state": 0}


@pytest.mark.parametrize(
    ("learner", "given", "has_proba"),
    [
        (NCPLUG(noise=IFN(0.1, 0.2), **QUICK), (Y,), True),
        (CCMN("ranking", noise=None, **QUICK), (Y,), False),
        (NoisyMulticlassClassifier(None, **QUICK), (CLASSES,), True),
        (PASE(hidden=4, max_epochs=1, random_state=0), (Y, Y), True),
        (NATAL(ridge=1.0, random_state=0), (Y,), False),
    ],
    ids=lambda value: type(value).__name__,
)
def test_every_learner_gives_a_matrix_with_its_tags_and_probabilities(learner, given, has_proba):
    for method in (lambda: learner.predict_with_proba(X), lambda: learner.predict_tags(X), learner.summary):
        with pytest.raises(NotFittedError):
            method()
    predicted, proba = learner.fit(X, *given).predict_with_proba(X)
    own = learner.predict(X)
    np.testing.assert_array_equal(predicted, own[:, None] == learner.tags_ if learner.is_one_class else own)
    assert learner.predict_tags(X) == [np.array(learner.tags_)[row > 0].tolist() for row in predicted]
    assert (proba is not None) == hasattr(learner, "predict_proba") == has_proba
    if has_proba:
        np.testing.assert_array_equal(proba, learner.predict_proba(X))
    assert learner.summary().startswith(f"Learner: {learner.learner_ or type(learner).__name__}.")


def test_probabilities_keep_the_order_of_scores_beyond_0_and_1():
    learner = NCPLUG(noise=IFN(0.2, 0.3), **QUICK).fit(X, Y)
    scores, proba = learner.decision_function(X), learner.predict_proba(X)
    assert (scores < -0.5).sum() > 10 < (scores > 0.5).sum()
    np.testing.assert_array_equal(rankdata(proba), rankdata(scores))
    np.testing.assert_array_equal(proba.round(), learner.predict(X))
    np.testing.assert_allclose(proba, (scores + 0.5).clip(0, 1), atol=1.1e-6, rtol=0)


def test_probabilities_stay_inside_even_in_single_precision():
    proba = open_probabilities(np.array([-np.inf, -1e9, -0.5, -1e-15, 0, 1e-15, 0.5, 1e3, np.inf]))
    assert (np.diff(proba) > 0).all()
    assert 0 < np.float32(proba[0]) < proba[4] == 0.5 < np.float32(proba[-1]) < 1


def test_a_learner_s_docstring_has_its_own_entries_first_and_each_once():
    text = PASE.__doc__
    places = [text.index(f"\n{name} : ") for name in ("correction", "hidden", "device", "noise_", "tags_")]
    assert places == sorted(places)
    assert text.count("\nParameters\n") == text.count("\ndevice : ") == 1
    assert text.index("\nExamples\n") > places[-1]
