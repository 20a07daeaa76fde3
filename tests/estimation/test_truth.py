"""The model of the truth: what verified rows teach of errors that no classifier of the labels can see."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from noisyml import IFN, Featurizer, NoisyClassifier, NoisyMulticlassClassifier, estimate_noise
from noisyml.correction import trust
from noisyml.data import make_consistent_errors, make_tickets
from noisyml.estimation.sources import combine, like_rows
from noisyml.estimation.sources.columns import Columns
from noisyml.estimation.sources.like_rows import LikeRows
from tests.simulation import answers, logistic_data

TASK = make_consistent_errors(3500, 0)
(X, X_TEST), (Y, _), (TRUE, TRUE_TEST) = (np.split(part, [1500]) for part in (TASK.X, TASK.Y, TASK.Y_true))
WRONG = Y != TRUE


@pytest.fixture(scope="module")
def blind():
    return estimate_noise(X, Y, random_state=0)


@pytest.fixture
def without_like_rows(monkeypatch):
    others = tuple(source for source in combine.SOURCES if source not in (LikeRows, Columns))
    return lambda: monkeypatch.setattr(combine, "SOURCES", others)


def taught(blind, rows, **options):
    return estimate_noise(X, Y, proba=blind.proba, Y_verified=answers(TRUE, rows), random_state=0, **options)


def removed(estimate, rows=slice(300, None)):
    return 1 - ((estimate.posterior > 0.5) != TRUE)[rows].sum() / WRONG[rows].sum()


def test_verified_rows_teach_which_rows_a_machine_gets_wrong(blind, without_like_rows):
    estimate = taught(blind, slice(200))
    doubt = np.abs(Y - estimate.posterior)[200:]
    assert removed(blind) < 0.02 < 0.65 < removed(estimate)
    assert doubt[doubt >= 0.5].mean() == pytest.approx(WRONG[200:][doubt >= 0.5].mean(), abs=0.06)
    assert estimate.errors.lower <= WRONG.sum() <= estimate.errors.upper
    without_like_rows()
    rival = taught(blind, slice(200))
    assert removed(rival) < 0.2
    assert np.ptp(estimate.errors[1:]) < 0.8 * np.ptp(rival.errors[1:])


def test_they_teach_which_word_misleads_it_for_classes_too(without_like_rows):
    tickets = make_tickets(900, 0)
    words, true = Featurizer(text="text").fit_transform(tickets[["text"]]), tickets["true_topic"]

    def n_wrong():
        estimate = estimate_noise(words, tickets["topic"], "classes", Y_verified=true[:100], cpe="linear")
        return (estimate.classes[estimate.posterior.argmax(axis=1)] != true)[100:].sum()

    ours = n_wrong()
    without_like_rows()
    assert ours < 0.1 * (tickets["topic"] != true)[100:].sum() < n_wrong()


def test_a_verified_rows_own_answer_does_not_reach_its_prediction(blind, monkeypatch):
    seen, learn = [], LikeRows.learn
    monkeypatch.setattr(
        LikeRows, "learn", lambda source, lesson: learn(source, lesson) or seen.append(source)
    )
    coins = np.random.default_rng(0).integers(2, size=Y.shape)
    estimate = estimate_noise(X, Y, proba=blind.proba, Y_verified=answers(coins, slice(300)))
    assert abs(np.corrcoef(seen[0]._fitted[:300].ravel(), coins[:300].ravel())[0, 1]) < 0.1
    assert np.abs(estimate.posterior[300:] - 0.5).mean() < 0.1


@pytest.mark.parametrize("n_verified", [20, 1000])
def test_it_takes_few_rows_and_more_than_its_pivots(blind, n_verified, monkeypatch):
    monkeypatch.setattr(like_rows, "MOST_WEIGHING_ROWS", 100)
    monkeypatch.setattr(like_rows, "MOST_PIVOTS", 200)
    assert removed(taught(blind, slice(n_verified)), slice(1000, None)) > (0.75 if n_verified > 20 else -0.02)


def test_under_slips_it_stays_with_the_class_conditional_posterior():
    features, true = logistic_data(2000)
    given = IFN(0.1, 0.25).corrupt(true, 0)
    before = estimate_noise(features, given, random_state=0)
    after = estimate_noise(features, given, proba=before.proba, Y_verified=answers(true, slice(200)))
    errors = [np.square(each.posterior - true)[200:].mean() for each in (before, after)]
    assert errors[1] < 1.03 * errors[0]


def test_suspects_teach_it_and_measure_nothing(blind):
    suspects = np.argsort(np.abs(blind.proba - 0.5).min(axis=1))[:300]
    estimate, others = (
        taught(blind, suspects, verified_sampling="selected"),
        np.setdiff1d(range(1500), suspects),
    )
    ours, rival = (
        average_precision_score(WRONG[others].ravel(), np.abs(Y - each.posterior)[others].ravel())
        for each in (estimate, blind)
    )
    assert ours > rival + 0.2
    assert estimate.errors.upper == Y.size - (~WRONG[suspects]).sum()
    assert "verified" not in set(estimate.rates["evidence"])


def test_a_list_of_fixes_does_not_teach_that_all_labels_are_wrong(monkeypatch):
    features, true = logistic_data(1500, n_tags=1, sharpness=1)
    given = IFN(0.1, 0.1).corrupt(true, 0)
    fixes = np.flatnonzero(given != true)[:120]
    others, proba = np.setdiff1d(range(1500), fixes), estimate_noise(features, given, random_state=0).proba

    def doubt():
        options = {"proba": proba, "Y_verified": answers(true, fixes), "verified_sampling": "selected"}
        return np.abs(given - estimate_noise(features, given, **options).posterior)[others].mean()

    ours = doubt()
    monkeypatch.setattr(combine, "BY_OUTCOME", 1e6)
    assert ours < 0.6 * doubt()


def loss(model):
    return (model.predict(X_TEST) != TRUE_TEST).mean()


def test_training_keeps_up_with_the_verified_rows_alone_where_the_labels_mislead():
    plain, ours, alone = partial(NoisyClassifier, noise=None, cpe="linear", random_state=0), 0, 0
    for size in (60, 150, 300):
        model = NoisyClassifier(cpe="linear", random_state=0).fit(X, Y, answers(TRUE, slice(size)))
        ours, alone = ours + loss(model), alone + loss(plain().fit(X[:size], TRUE[:size]))
        assert f"on {size // 3} verified rows that were held out" in model.reason_
    assert ours < 1.1 * alone < 0.3 * 3 * loss(plain().fit(X, Y))


def test_unverified_rows_count_less_where_they_mislead(monkeypatch):
    monkeypatch.setattr(combine.Truth, "_taught", lambda truth, lesson: lesson.before)  # nothing mends them
    one_class = TRUE[:, 0]
    verified = np.where(np.arange(1500) < 300, one_class, np.nan)

    def fitted():
        model = NoisyMulticlassClassifier(cpe="linear", random_state=0).fit(X, Y[:, 0], verified)
        return model.reason_, 1 - model.score(X_TEST, TRUE_TEST[:, 0])

    reason, ours = fitted()
    assert "An unverified row counts for 1/" in reason
    monkeypatch.setattr(trust, "TRUSTS", (1.0,))
    assert ours < 0.5 * fitted()[1]


def test_rows_without_labels_are_used_where_the_verified_rows_speak_for_them(monkeypatch):
    given, weights, fit = np.where(np.arange(1500)[:, None] < 300, Y, np.nan), [], trust.cell_weights
    monkeypatch.setattr(
        "noisyml.correction.training.cell_weights", lambda *all: weights.append(fit(*all)) or weights[-1]
    )
    model = NoisyClassifier(cpe="linear", random_state=0).fit(X, given, answers(TRUE, slice(0, 300, 2)))
    assert (weights[-1][300:] > 0).all()
    assert ((model.estimate_.posterior > 0.5) != TRUE)[300:].mean() < 0.5 * WRONG.mean()
    assert loss(model) < 0.5 * WRONG.mean()
