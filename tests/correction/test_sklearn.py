import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisyml import CCMN, NCEFP, NCOC, NCPLUG, ForwardClassifier, NoisyClassifier
from tests.simulation import logistic_data
from tests.sklearn_checks import strict_checks, with_zero_one_labels

ESTIMATORS = [
    kind(random_state=0) for kind in (NCPLUG, NCEFP, NCOC, CCMN, ForwardClassifier, NoisyClassifier)
]


@strict_checks(ESTIMATORS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@strict_checks([with_zero_one_labels(NoisyClassifier)(random_state=0)])
def test_the_checks_that_need_other_labels_pass_once_those_are_0_and_1(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_tags", [2, 3])
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: type(estimator).__name__)
def test_pipelines_searches_and_cross_validation(estimator, n_tags):
    X, Y = logistic_data(300, n_tags=n_tags)
    pipeline = make_pipeline(StandardScaler(), estimator)
    grid = {f"{pipeline.steps[-1][0]}__noise": [None, "ifn"]}
    search = GridSearchCV(pipeline, grid, scoring="f1_micro", cv=2, error_score="raise").fit(X, Y)
    assert search.best_score_ > 0.7
    assert cross_val_score(pipeline, X, Y, scoring="roc_auc", cv=2, error_score="raise").min() > 0.9
    assert np.mean((cross_val_predict(pipeline, X, Y, cv=2, method="predict_proba") > 0.5) == Y) > 0.85
