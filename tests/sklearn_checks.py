"""The scikit-learn checks that our estimators are expected to fail, each with its reason."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

OTHER_CLASSES = "The check labels its rows 1 and 2, or 0 to 2. A tag is 0 or 1, and other values are refused."
ONE_TARGET = "The check passes one class per row, as a 1-D vector, which is refused."
BINARY_SHAPES = (
    "The check expects a single binary target's shapes: predictions of (n,) and probabilities of (n, 2)."
)
KEYWORD_Y = (
    "The check passes y= by keyword; ours is Y. test_weights_act_as_repeated_rows covers the behaviour."
)

NEED_ZERO_ONE = {
    "check_estimators_dtypes",
    "check_sample_weights_pandas_series",
    "check_sample_weights_not_an_array",
    "check_sample_weights_shape",
    "check_sample_weights_not_overwritten",
    "check_fit2d_1feature",
    "check_classifier_data_not_an_array",
}
WITH_PROBABILITIES = {
    "check_decision_proba_consistency": ONE_TARGET,
    "check_estimator_sparse_array": BINARY_SHAPES,
    "check_estimator_sparse_matrix": BINARY_SHAPES,
}
ALWAYS = {
    "check_classifiers_regression_target": ONE_TARGET,
    "check_classifier_not_supporting_multiclass": ONE_TARGET,
    "check_complex_data": "The check's labels are complex too, and are refused first, in other words.",
    "check_classifiers_train": BINARY_SHAPES,
    "check_classifiers_classes": BINARY_SHAPES,
    "check_sample_weight_equivalence_on_dense_data": KEYWORD_Y,
    "check_sample_weight_equivalence_on_sparse_data": KEYWORD_Y,
}


def expected_failures(estimator):
    failures = dict(ALWAYS)
    if hasattr(estimator, "predict_proba"):
        failures |= WITH_PROBABILITIES
    if not hasattr(estimator, "zero_one"):
        failures |= dict.fromkeys(NEED_ZERO_ONE, OTHER_CLASSES)
    if type(estimator).__name__ == "NCEFP":
        failures["check_classifier_multioutput"] = "The best F1 prediction is not the rounded probabilities."
    return failures


def strict_checks(estimators):
    """Parametrize a test with scikit-learn's checks. An expected failure that passes is an error."""
    cases = []
    for estimator in estimators:
        for instance, check in estimator_checks_generator(estimator):
            name = check.func.__name__
            reason = expected_failures(instance).get(name)
            marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
            cases.append(pytest.param(instance, check, marks=marks, id=f"{type(instance).__name__}-{name}"))
    return pytest.mark.parametrize(("estimator", "check"), cases)


def with_zero_one_labels(learner):
    """A subclass that reads a matrix of other classes as 0/1, so that the checks get to what they test."""

    def fit(self, X, y, sample_weight=None):
        labels = y if y is None else np.asarray(y)
        return learner.fit(self, X, labels % 2 if np.ndim(labels) == 2 else y, sample_weight=sample_weight)

    name = f"ZeroOne{learner.__name__}"
    globals()[name] = type(name, (learner,), {"fit": fit, "zero_one": True, "__module__": __name__})
    return globals()[name]
