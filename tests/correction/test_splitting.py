"""What scikit-learn's cross-validation would silently misread is refused."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from noisyml import IFN, NCOC, NCPLUG, STSN
from noisyml.cpe import LinearCPE
from noisyml.partial import PASE
from tests.simulation import logistic_data

X, Y = logistic_data(120, n_tags=2)
FRAME = pd.DataFrame(Y, columns=["a", "b"])
PLAIN = NCPLUG(noise=None, cpe=LinearCPE(0.01), random_state=0)
NAMED = NCPLUG(noise=IFN(0, {"b": 0.3, "a": 0}), cpe=LinearCPE(0.01), random_state=0)


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
@pytest.mark.parametrize(
    ("learner", "given", "params", "cause"),
    [
        (NAMED, FRAME, {}, "those in noise"),
        (NCOC(noise=STSN([["b"], ["a"]], [0.1, 0]), random_state=0), FRAME, {}, "those in noise"),
        (NCPLUG(false_positive={"b": 0}, random_state=0), FRAME, {}, "those in false_positive"),
        (NCOC(tag_groups=[["b"]], random_state=0), FRAME, {}, "those in tag_groups"),
        (PLAIN, FRAME, {"Y_verified": FRAME[["b", "a"]]}, "those in Y_verified"),
        (PLAIN, np.where(X[:, :1] > 1, np.nan, Y), {}, "unknown cells"),
        (PLAIN, ["a", "a;b"] * 60, {}, "without text"),
    ],
)
def test_renumbered_labels_are_refused(learner, given, params, cause, method):
    with pytest.raises(ValueError, match=f"{cause}.*noisyml.evaluation.cross_val_predict"):
        cross_val_predict(learner, X, given, cv=KFold(2), method=method, params=params)


@pytest.mark.filterwarnings("ignore:.*fewer than 5 positive")
def test_a_tag_that_may_have_been_always_on_gets_a_warning():
    with pytest.warns(UserWarning, match="always on.*column 2"):
        cross_val_predict(PLAIN, X, np.column_stack([Y, [1] * 120]), cv=2, method="decision_function")


def test_verified_rows_that_cannot_be_split_are_refused():
    with pytest.warns(UserWarning, match="misplaced.*only some of the rows"):
        cross_val_score(PLAIN, X, Y.tolist(), cv=2, params={"Y_verified": FRAME[:20]})
    with pytest.raises(ValueError, match="only some of the rows"):
        cross_val_score(PLAIN, X, Y, cv=2, params={"Y_verified": FRAME[:20]}, error_score="raise")


@pytest.mark.filterwarnings("error")
def test_what_arrives_whole_is_taken():
    assert np.mean(cross_val_predict(NAMED, X, FRAME, cv=2) == Y) > 0.8
    assert np.mean(NAMED.fit(X, Y, FRAME[:20]).predict(X) == Y) > 0.8
    proba = cross_val_predict(PLAIN, X, FRAME, cv=2, method="predict_proba", params={"Y_verified": Y})
    assert np.mean((proba > 0.5) == Y) > 0.8


@pytest.mark.filterwarnings("error")
def test_named_rates_match_a_bare_array_by_position_wherever_it_cannot_have_been_renumbered():
    by_position = NCPLUG(noise=IFN(0, [0.3, 0]), cpe=LinearCPE(0.01), random_state=0)
    expected = by_position.fit(X, Y).predict_proba(X)
    np.testing.assert_array_equal(NAMED.fit(X, Y).predict_proba(X), expected)
    search = GridSearchCV(NAMED, {"level": [0.95]}, cv=2, error_score="raise")
    np.testing.assert_array_equal(search.fit(X, Y.astype(float)).predict_proba(X), expected)
    np.testing.assert_array_equal(search.fit(X, Y).predict(X), expected > 0.5)
    with pytest.raises(ValueError, match="give Y as a frame, or as floats"):
        search.predict_proba(X)


def test_the_refusal_reaches_into_pipelines_and_partial_learners():
    learner = PASE(false_positive={"b": 0.3, "a": 0}, hidden=4, max_epochs=1, random_state=0)
    with pytest.raises(ValueError, match="those in false_positive"):
        cross_val_predict(
            make_pipeline(learner), X, FRAME, cv=2, method="predict_proba", params={"pase__Y_verified": Y}
        )
