"""scikit-learn's scorers on our learners, and our scorer in scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisyml import CCMN, IFN, NCPLUG
from noisyml.cpe import LinearCPE
from noisyml.evaluation import corrected_score, corrected_scorer, scorer
from noisyml.labels.votes import Votes
from noisyml.partial import FPML
from tests.simulation import logistic_data

NOISE = IFN(0.1, 0.3)
X, Y = logistic_data(240, n_tags=3)
GIVEN = NOISE.corrupt(Y, 0)
WEIGHTS = np.where(GIVEN[:, 0] == 1, 9.0, 1.0)
LEARNER = NCPLUG(noise=NOISE, cpe=LinearCPE(0.01), random_state=0)
FOLDS = list(KFold(2).split(X))


def by_hand(weights):
    models = [clone(LEARNER).fit(X[train], GIVEN[train], None, WEIGHTS[train]) for train, _ in FOLDS]
    return [
        -corrected_score(GIVEN[test], model.predict(X[test]), NOISE, sample_weight=weights[test])
        for model, (_, test) in zip(models, FOLDS, strict=True)
    ]


@pytest.mark.parametrize("n_tags", [1, 2, 3])
@pytest.mark.parametrize(
    "learner", [LEARNER, CCMN("ranking", noise=None), FPML()], ids=["ncplug", "ccmn", "fpml"]
)
def test_scikit_learns_scorers_see_each_tag_the_right_way_up(learner, n_tags):
    true = Y[:, :n_tags]
    model = clone(learner).fit(X, true)
    scores, predicted = model.decision_function(X), model.predict(X)
    expected = {
        "roc_auc": metrics.roc_auc_score(true, scores),
        "average_precision": metrics.average_precision_score(true, scores),
        "accuracy": metrics.accuracy_score(true, predicted),
        "f1_macro": metrics.f1_score(true, predicted, average="macro"),
    }
    if n_tags == 1:
        expected |= {"f1": metrics.f1_score(true, predicted), "recall": metrics.recall_score(true, predicted)}
    if n_tags == 1 and hasattr(model, "predict_proba"):
        proba = model.predict_proba(X)[:, 0]
        expected |= {
            "neg_log_loss": -metrics.log_loss(true, proba),
            "neg_brier_score": -metrics.brier_score_loss(true, proba),
        }
    assert metrics.check_scoring(model, list(expected))(model, X, true) == pytest.approx(expected)
    assert expected["roc_auc"] > 0.9


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("in_a_dict", [False, True])
def test_a_search_passes_its_weights_to_the_scorer(routing, in_a_dict):
    with sklearn.config_context(enable_metadata_routing=routing):
        learner = clone(LEARNER).set_fit_request(sample_weight=True) if routing else LEARNER
        scoring = corrected_scorer(NOISE)
        scoring = {"score": scoring, "f1": corrected_scorer(NOISE, "f1")} if in_a_dict else scoring
        search = GridSearchCV(learner, {}, scoring=scoring, cv=FOLDS, refit=False, error_score="raise")
        results = search.fit(X, GIVEN, sample_weight=WEIGHTS).cv_results_
    found = [results[f"split{fold}_test_score"][0] for fold in range(2)]
    assert found == pytest.approx(by_hand(WEIGHTS))
    assert found != pytest.approx(by_hand(np.ones(240)), abs=1e-3)


@pytest.mark.parametrize(("asked", "weights"), [(False, np.ones(240)), ("other", 1 / WEIGHTS)])
def test_routed_weights_can_be_declined_or_renamed(asked, weights):
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        corrected_scorer(NOISE).set_score_request(sample_weight=asked)
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            clone(LEARNER).set_fit_request(sample_weight=True),
            X,
            GIVEN,
            cv=FOLDS,
            scoring=pickle.loads(
                pickle.dumps(corrected_scorer(NOISE).set_score_request(sample_weight=asked))
            ),
            params={"sample_weight": WEIGHTS} | ({asked: weights} if asked else {}),
            error_score="raise",
        )
    assert results["test_score"] == pytest.approx(by_hand(weights))


def test_tags_are_matched_by_name_through_pipelines_and_searches():
    frame = pd.DataFrame(GIVEN, columns=["c", "a", "b"])
    model = GridSearchCV(make_pipeline(StandardScaler(), LEARNER), {}, cv=2).fit(X, frame)
    lists = [list(frame.columns[row == 1]) for row in GIVEN]
    expected = -corrected_score(GIVEN, model.predict(X), NOISE)
    for labels in (frame[["a", "b", "c"]], lists):
        assert corrected_scorer(NOISE)(model, X, labels) == pytest.approx(expected)


def test_votes_the_loss_and_other_keywords_reach_the_score_as_they_came(monkeypatch):
    calls, model = [], clone(LEARNER).fit(X, GIVEN)
    votes = Votes(np.arange(240), ["ann"] * 240, GIVEN)
    monkeypatch.setattr(scorer, "corrected_score", lambda *args, **more: calls.append((args, more)) or 0.25)
    assert corrected_scorer(NOISE, "f1")(model, X, votes, Y_verified=Y) == -0.25
    (given, _, _, loss), keywords = calls[-1]
    assert given is votes
    assert loss == "f1"
    assert keywords["Y_verified"] is Y
    assert model.score(X, votes) == model.score(X, GIVEN)


def test_an_unknown_loss_is_refused_before_a_search_can_hide_it():
    with pytest.raises(ValueError, match="haming"):
        cross_val_score(LEARNER, X, GIVEN, scoring=corrected_scorer(NOISE, "haming"))
