from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from noisyml.comparison import METHODS, compare, make_method

FITS = []


class Spy(BaseEstimator):
    """Notes what it is fitted on, and predicts from the features 1 to 3. Feature 0 numbers the rows."""

    stop_after = None

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, Y, Y_verified=None):
        if len(FITS) == self.stop_after:
            raise KeyboardInterrupt
        FITS.append(SimpleNamespace(X=X, given=Y, verified=Y_verified))
        self.fitted_ = True
        return self

    def decision_function(self, X):
        return np.asarray(X)[:, 1:4] - self.shift

    def predict(self, X):
        return self.decision_function(X) > 0


@pytest.fixture
def data():
    FITS.clear()
    rng = np.random.default_rng(0)
    X = np.column_stack([np.arange(200), rng.normal(size=(200, 3))])
    return X, (X[:, 1:] + 0.3 * rng.normal(size=(200, 3)) > 0).astype(int)


def test_methods_get_noisy_training_rows_and_the_truth_of_verified_ones_only(data):
    Y = data[1]
    result = compare({"d": data}, {"a": Spy(), "b": Spy(1.0)}, false_positive=[0.3, 0.7])
    assert len(result.scores) == 2 * 2 * 10
    assert result.scores["test_rows"].eq(20).all()
    for fit, rate in zip(FITS, np.repeat([0.3, 0.7], 20), strict=True):
        truth, checked = Y[fit.X[:, 0].astype(int)], fit.verified.known
        assert (fit.given.values >= truth).all()
        assert fit.given.values[truth == 0].mean() == pytest.approx(rate, abs=0.1)
        assert checked.sum() == 18 * 3
        np.testing.assert_array_equal(fit.verified.values, truth * checked)
    np.testing.assert_array_equal(FITS[0].verified.known, FITS[1].verified.known)
    clean_loss = np.mean((data[0][:, 1:] > 0) != Y)
    assert result.means("hamming_loss")["a"].tolist() == pytest.approx([clean_loss] * 2)


def test_scores_match_scikit_learns_cross_validation(data):
    X, Y, cv, model = data[0][:, 1:], data[1], KFold(4), KNeighborsClassifier()
    result = compare({"d": (sp.coo_matrix(X), Y)}, [model], cv=cv)
    expected = cross_val_score(model, X, Y, cv=cv, scoring=lambda m, X, Y: np.mean(m.predict(X) != Y))
    row = result.summary.set_index("metric").loc["hamming_loss"]
    assert (row["mean"], row["std"]) == pytest.approx((expected.mean(), expected.std(ddof=1)))
    assert result.means().iloc[0, 0] > 0.9


def test_given_labels_groups_and_preprocessing(data):
    X, Y = data
    dataset = SimpleNamespace(
        X=pd.DataFrame(X), Y=Y, Y_noisy=np.ones_like(Y), row_groups=np.arange(200) // 10
    )
    steps = make_pipeline(FunctionTransformer(np.asarray), Spy())
    result = compare({"d": dataset}, {"piped": steps}, false_positive=[0.1, 0.2], cv=4)
    assert result.scores["noise"].tolist() == ["given"] * 4
    for fit in FITS:
        assert fit.given.values.all()
        assert fit.verified.known.any()
        assert set(np.bincount(fit.X[:, 0].astype(int) // 10)) <= {0, 10}
    compare({"d": data}, [Spy()], cv=2, preprocess=StandardScaler())
    np.testing.assert_allclose(FITS[-1].X.mean(axis=0), 0, atol=1e-12)


def test_an_interrupted_run_resumes(data, tmp_path, monkeypatch):
    def run(**options):
        return compare({"d": data}, [Spy()], cv=5, false_positive=0.5, **options).scores

    with monkeypatch.context() as patch:
        patch.setattr(Spy, "stop_after", 3)
        with pytest.raises(KeyboardInterrupt):
            run(folder=tmp_path)
    next(tmp_path.iterdir()).write_text('{"hamming_loss": 0.')
    resumed = run(folder=tmp_path)
    assert len(FITS) == 3 + 2 + 1
    pd.testing.assert_frame_equal(run(folder=tmp_path), resumed)
    assert len(FITS) == 6
    pd.testing.assert_frame_equal(
        run().filter(regex="^(?!.*seconds)"), resumed.filter(regex="^(?!.*seconds)")
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda X, Y: {"datasets": {"d": (X + 1e-9, Y)}},
        lambda X, Y: {"datasets": {"d": (X, Y[::-1])}},
        lambda X, Y: {"methods": {"m": Spy(0.1)}},
        lambda X, Y: {"false_positive": 0.2},
        lambda X, Y: {"false_negative": 0.2},
        lambda X, Y: {"verified": 0.2},
        lambda X, Y: {"random_state": 1},
        lambda X, Y: {"preprocess": StandardScaler()},
    ],
)
def test_changed_data_or_settings_reuse_no_fold(data, tmp_path, change):
    settings = {"datasets": {"d": data}, "methods": {"m": Spy()}, "cv": 2, "folder": tmp_path}
    compare(**settings)
    compare(**settings | change(*data))
    assert len(FITS) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"datasets": {}}, "datasets must be"),
        ({"datasets": {"x": np.eye(3)}}, r"Data set 'x': Give \(X, Y\)"),
        ({"datasets": {"x": (np.eye(3), np.eye(2))}}, "'x': X has 3 rows"),
        ({"methods": ["pas"]}, "no method 'pas'.*pase"),
        ({"methods": ["pase", "pase"]}, "twice"),
        ({"methods": [Spy]}, "estimator object"),
        ({"methods": ["pase"], "verified": 0}, "Method 'pase' on 'd', fold 0: PASE needs verified rows"),
        ({"verified": 10}, "verified must be a share"),
        ({"cv": 201}, "cv must be"),
        ({"false_positive": [0.5, 0.5]}, "only once"),
        ({"false_positive": 50}, "false_positive must be between"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"datasets": {"d": data}, "methods": [Spy()]} | options)


@pytest.mark.parametrize("name", METHODS)
def test_every_method_can_be_compared(data, name):
    model = make_method(name, random_state=0)
    quick = {"cpe": "linear", "max_epochs": 10, "hidden": 8, "learning_rate": 0.05}
    model.set_params(**{key: value for key, value in quick.items() if key in model.get_params()})
    result = compare(
        {"d": data}, [model], false_positive=0.1, verified=0.3, cv=[(range(0, 200, 2), range(1, 200, 2))]
    )
    assert result.scores.loc[0, "hamming_loss"] < 0.3


def test_a_method_that_predicts_no_tag_misses_that_bound(data):
    assert compare({"d": data}, [Spy(100.0)], cv=2).scores["hamming_loss"].min() > 0.3


def test_controls_see_only_their_part(data):
    X, Y = data
    V = np.where(np.arange(200)[:, None] < 60, Y, np.nan)

    def scores(name, given, verified):
        model = make_method(name, cpe="linear", random_state=0)
        return model.fit(X, given, Y_verified=verified).decision_function(X)

    np.testing.assert_array_equal(scores("verified-only", Y, V), scores("verified-only", 1 - Y, V))
    np.testing.assert_array_equal(scores("candidates-only", Y, V), scores("candidates-only", Y, 1 - V))


def test_an_option_that_a_method_lacks_is_refused():
    with pytest.raises(ValueError, match="'fpml' has no option 'loss'"):
        make_method("fpml", loss="f1")
