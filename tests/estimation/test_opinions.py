"""Other sources' labels and scores, as evidence about the given ones."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from noisyml import IFN, NoisyClassifier, NoisyMulticlassClassifier, Votes, estimate_noise, load, save
from noisyml.labels import as_labels
from noisyml.labels.opinions import as_opinions
from tests.class_noise import corrupt, make_classes, only, uniform
from tests.simulation import answers, holds, logistic_data

X, TRUE = logistic_data(2000, sharpness=2)
Y, GOOD = IFN(0.1, 0.2).corrupt(TRUE, 0), IFN(0.1, 0.1).corrupt(TRUE, 1)
NAN = np.nan


@pytest.fixture(scope="module")
def alone():
    return estimate_noise(X, Y, random_state=0)


def judged(alone, *opinions, **options):
    return estimate_noise(None, Y, proba=alone.proba, opinions=list(opinions), **options)


def precision(estimate):
    return average_precision_score((Y != TRUE).ravel(), np.abs(Y - estimate.posterior).ravel())


@pytest.mark.parametrize("opinion", [GOOD, 0.1 + 0.8 * GOOD], ids=["tags", "scores"])
def test_an_independent_opinion_ranks_the_errors_and_sets_no_rate(alone, opinion):
    estimate = judged(alone, opinion)
    assert precision(estimate) > precision(alone) + 0.15
    pd.testing.assert_frame_equal(estimate.rates, judged(alone).rates)
    (line,) = estimate.opinions.itertuples()
    assert (line.n_rows, line.disagreement) == (2000, pytest.approx((GOOD != Y).mean()))
    assert line.weight > 0.5
    assert np.isnan(line.error_rate)


def test_a_copy_of_the_labels_or_of_another_opinion_adds_nothing(alone):
    np.testing.assert_allclose(judged(alone, Y).posterior, judged(alone).posterior, atol=1e-6)
    once, twice = judged(alone, GOOD), judged(alone, Y, GOOD, GOOD)
    assert np.abs(once.posterior - twice.posterior).mean() < 0.003
    assert twice.opinions["weight"].round(1).tolist() == [0, once.opinions["weight"].round(1).item(), 0]


@pytest.mark.parametrize("kind", ["blurred copy", "edited copy", "another classifier", "other rows"])
def test_an_opinion_that_knows_nothing_new_does_no_harm(alone, kind):
    opinion = {
        "blurred copy": IFN(0.03, 0.03).corrupt(Y, 5),
        "edited copy": np.where(np.random.default_rng(0).random(Y.shape) < 0.9, Y, GOOD),
        "another classifier": alone.proba > 0.5,
        "other rows": GOOD[::-1],
    }[kind]
    assert precision(judged(alone, opinion)) > precision(alone) - 0.03


def test_verified_rows_measure_each_opinion_on_the_rows_that_it_answers(alone):
    gappy = np.where(np.arange(2000)[:, None] % 2, IFN(0.3, 0.3).corrupt(TRUE, 2), NAN)
    table = judged(alone, GOOD, gappy, Y_verified=answers(TRUE, slice(300))).opinions
    real = np.array([(GOOD != TRUE).mean(), (gappy != TRUE)[1::2].mean()])
    assert holds(table["error_rate_lower"], real, table["error_rate_upper"]).all()
    assert table["error_rate_upper"][0] < table["error_rate_lower"][1]
    assert table["n_rows"].tolist() == [2000, 1000]


@pytest.mark.parametrize("has_votes", [False, True])
def test_classes_and_votes_take_opinions_too(has_votes):
    features, true = make_classes(1200, distance=1.2)
    given, other, second = (corrupt(true, uniform(4, 0.2), seed) for seed in range(3))
    labels = (
        Votes(np.tile(range(1200), 2), np.repeat([0, 1], 1200), np.r_[given, other]) if has_votes else given
    )
    options = {"cpe": "linear", "random_state": 0, "Y_verified": only(true, slice(150))}
    without, helped = (
        estimate_noise(features, labels, "classes", opinions=each, **options)
        for each in (None, {"llm": second})
    )
    n_wrong = [(each.posterior.argmax(axis=1) != true).sum() for each in (helped, without)]
    assert n_wrong[0] < 0.8 * n_wrong[1]
    (line,) = helped.opinions.itertuples()
    assert (line.opinion, line.error_rate_lower < 0.2 < line.error_rate_upper) == ("llm", True)


@pytest.mark.parametrize("learner", [NoisyClassifier, NoisyMulticlassClassifier])
def test_an_opinion_speaks_for_rows_without_labels_and_the_model_predicts_without_it(learner, tmp_path):
    features, true = logistic_data(4000, n_tags=1, n_features=60)
    true = true if learner is NoisyClassifier else true[:, 0]
    given = np.where((np.arange(2000) < 150).reshape(true[:2000].shape), true[:2000], NAN)
    opinion = np.abs(true[:2000] - (np.random.default_rng(0).random(given.shape) < 0.05))
    with_it, without = (
        learner(cpe="linear", random_state=0).fit(features[:2000], given, opinions=each)
        for each in ([opinion], None)
    )
    save(with_it, tmp_path / "model")
    errors = [
        (each.predict(features[2000:]) != true[2000:]).mean() for each in (load(tmp_path / "model"), without)
    ]
    assert errors[0] < 0.7 * errors[1]
    pd.testing.assert_frame_equal(load(tmp_path / "model").estimate_.opinions, with_it.estimate_.opinions)


TAGS, CLASSES = as_labels(["a;b", "b", ""]), as_labels(["a", "b", "a"])


@pytest.mark.parametrize(
    ("source", "labels", "expected"),
    [
        (["B", "", None], TAGS, [[0, 1], [0, 0], [NAN, NAN]]),
        ([["a", "b"], [], NAN], TAGS, [[1, 1], [0, 0], [NAN, NAN]]),
        (pd.DataFrame({"b": [0.2, 1, NAN]}), TAGS, [[NAN, 0.2], [NAN, 1], [NAN, NAN]]),
        ([{"b": 0.5, "a": 1}, None, {"a": 0}], TAGS, [[1, 0.5], [NAN, NAN], [0, NAN]]),
        ([[0.1, 0.3], [1, 0], None], TAGS, [[0.1, 0.3], [1, 0], [NAN, NAN]]),
        (["b", "", None], CLASSES, [[0, 1], [NAN, NAN], [NAN, NAN]]),
        ([0.75, 0.25, NAN], CLASSES, [[0.75, 0.25], [0.25, 0.75], [NAN, NAN]]),
        ([0.25, 0.75, NAN], CLASSES, [[0.75, 0.25], [0.25, 0.75], [NAN, NAN]]),
        (pd.DataFrame({"a": [0.75, 0, NAN]}), CLASSES, [[0.75, 0.25], [0, 1], [NAN, NAN]]),
    ],
)
def test_every_form_is_laid_out_as_the_labels(source, labels, expected):
    (opinion,) = as_opinions([source], labels, labels is CLASSES)
    np.testing.assert_allclose(np.where(opinion.known, opinion.values, NAN), expected, atol=1e-7)


def test_a_stray_answer_is_named_and_left_out():
    with pytest.warns(UserWarning, match="'unsure', which no label has"):
        (opinion,) = as_opinions({"llm": ["a", "unsure", "b"]}, CLASSES, True)
    assert opinion.known[:, 0].tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("opinions", "message"),
    [
        (["a", "b", "a"], r"for one source pass \[its_labels\]"),
        (np.eye(3, 2), "an entry for each source"),
        ([["a", "b"]], "each of the 3 rows"),
        ([["x", "y", "a"]], "Spell them alike"),
        ([np.eye(3)], "has 3 columns"),
        ([3 * np.eye(3, 2)], "the score 3 at row 0"),
        ([[0.1, 0.5, 0.2]], "does not say for which"),
        ([[None] * 3], "no answer in any row"),
    ],
)
def test_bad_opinions_name_their_cause(opinions, message):
    with pytest.raises(ValueError, match=message):
        as_opinions(opinions, TAGS, False)


def test_opinions_are_not_dropped_beside_known_noise():
    with pytest.raises(ValueError, match="only where the noise is estimated"):
        NoisyClassifier(noise=IFN(0.1, 0.2)).fit(X, Y, opinions=[GOOD])
