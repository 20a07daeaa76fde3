"""NoisyClassifier on the errors that people make, and where the data cannot tell."""

import numpy as np
import pytest
from sklearn.metrics import hamming_loss, log_loss
from sklearn.model_selection import cross_val_score

from noisyml import (
    IFN,
    NCOC,
    NCPLUG,
    NoisyClassifier,
    Votes,
    estimate_noise,
    find_label_errors,
    load,
    plan_review,
    save,
)
from noisyml.data import make_close_calls, make_mix_ups, make_votes
from noisyml.evaluation import corrected_score, corrected_scorer, f1_score
from tests.simulation import answers, holds, logistic_data, true_rates


def loss_of(model, X, true):
    return hamming_loss(true, model.predict(X))


def reloaded(model, tmp_path):
    save(model, tmp_path / "model", rows=True)
    return load(tmp_path / "model")


@pytest.mark.parametrize(("planned", "reluctance"), [(False, 0.0), (True, 0.4)])
def test_it_learns_close_calls_from_verified_rows_and_does_not_overshoot(planned, reluctance, tmp_path):
    losses = []
    for seed in (2, 1, 0):  # one draw's loss is off by 2% or so
        task = make_close_calls(6000, seed, blur=0.7, reluctance=reluctance)
        (X, X_test), (Y, _), (true, test) = (np.split(part, [2000]) for part in (task.X, task.Y, task.Y_true))
        plan = plan_review(estimate_noise(X, Y, random_state=0), Y, 300, 0) if planned else "random"
        verified = answers(true, plan.rows if planned else slice(300))
        model = NoisyClassifier(random_state=0, verified_sampling=plan).fit(X, Y, verified)
        as_slips = NCPLUG(noise=IFN(*true_rates(Y, true).reshape(-1, 2).T), random_state=0).fit(X, Y)
        ignoring = NoisyClassifier(noise=None, random_state=0).fit(X, Y)
        losses.append([loss_of(each, X_test, test) for each in (model, ignoring, as_slips)])
    ours, *rivals = np.mean(losses, axis=0)
    assert ours < 1.02 * min(rivals) < max(rivals)  # each rival fails one case
    assert (model.learner_, "verified rows" in model.reason_) == ("posterior", True)
    proba = model.predict_proba(X_test).ravel()
    bins = np.digitize(proba, [0.1, 0.3, 0.5, 0.7, 0.9])
    assert np.abs(np.bincount(bins, proba - test.ravel()) / np.bincount(bins)).max() < 0.08
    again = reloaded(model, tmp_path)
    np.testing.assert_array_equal(again.predict_proba(X_test).ravel(), proba)
    assert again.summary() == model.summary()
    np.testing.assert_array_equal(again.estimate_.posterior, model.estimate_.posterior)


def test_verified_rows_help_f1_too():
    task = make_close_calls(4000, 1, n_tags=4, reluctance=0.5)
    X, Y, verified = task.X[:1500], task.Y[:1500], answers(task.Y_true[:1500], slice(200))
    helped, alone = (
        NoisyClassifier("f1", random_state=0).fit(X, Y, v).predict(task.X[1500:]) for v in (verified, None)
    )
    assert f1_score(task.Y_true[1500:], helped) > f1_score(task.Y_true[1500:], alone) + 0.05


def test_heavy_noise_on_few_rows_does_no_harm():
    ours, taken_at_face_value = [], []
    for seed in range(12):
        X, true = logistic_data(2500, n_tags=2, seed=seed, n_features=4)
        Y = IFN(0.36, 0.42).corrupt(true[:500], seed)
        model = NoisyClassifier(random_state=seed).fit(X[:500], Y)
        plain, rival = (
            NCPLUG(noise=noise, random_state=seed).fit(X[:500], Y) for noise in (None, model.noise_)
        )
        ours.append(loss_of(model, X[500:], true[500:]) / loss_of(plain, X[500:], true[500:]))
        taken_at_face_value.append(loss_of(rival, X[500:], true[500:]) / loss_of(plain, X[500:], true[500:]))
    assert max(ours) <= 1.05 < max(taken_at_face_value)


def test_wide_features_are_recalibrated(tmp_path):
    rng = np.random.default_rng(0)
    true = np.eye(3, dtype=int)[rng.integers(3, size=1450)]
    X, Y = (
        0.25 * true @ rng.normal(size=(3, 384)) + rng.normal(size=(1450, 384)),
        IFN(0.05, 0.2).corrupt(true[:450], 0),
    )
    model, rival = (learner(random_state=0).fit(X[:450], Y) for learner in (NoisyClassifier, NCPLUG))
    ours, theirs = (log_loss(true[450:].ravel(), m.predict_proba(X[450:]).ravel()) for m in (model, rival))
    assert ours < 0.8 * theirs
    assert "recalibrated" in model.reason_
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    np.testing.assert_array_equal(reloaded(model, tmp_path).predict_proba(X), model.predict_proba(X))


def test_mix_ups_are_trained_away():
    task = make_mix_ups(3000, 0)
    ours, ignoring = (
        NoisyClassifier(noise=noise, random_state=0).fit(task.X[:1000], task.Y[:1000])
        for noise in ("auto", None)
    )
    assert loss_of(ours, task.X[1000:], task.Y_true[1000:]) < 0.8 * loss_of(
        ignoring, task.X[1000:], task.Y_true[1000:]
    )


@pytest.fixture(scope="module")
def crowd():
    return make_votes(2500, 4, n_annotators=12, votes_per_row=2, random_state=0)


@pytest.mark.parametrize("with_features", [True, False])
def test_votes_give_an_estimate_and_flags(crowd, with_features):
    X, true, votes = crowd
    estimate, majority = (
        estimate_noise(X if with_features else None, votes, random_state=0),
        votes.majority().values,
    )
    assert ((estimate.posterior > 0.5) != true).sum() < (majority != true).sum()
    assert len(estimate.annotators) == 12
    rates, by_vote = estimate.rates, true[votes.rows]
    assert holds(rates["overall_lower"], true_rates(votes.Y.values, by_vote), rates["overall_upper"]).all()
    assert estimate.errors.lower < (votes.Y.values != by_vote).sum() < estimate.errors.upper == by_vote.size
    errors = find_label_errors(None, votes, estimate=estimate)
    right = true[errors["row"], errors["tag"]] == errors["suggested"]
    assert right.mean() > max(0.5, errors["probability"].mean() - 0.05)
    assert "in the votes" in estimate.summary()


def test_learners_and_scorers_take_votes(crowd, tmp_path):
    X, true, votes = crowd
    ours, majority = (
        NoisyClassifier(noise=noise, random_state=0).fit(X[:600], votes[:600]) for noise in ("auto", None)
    )
    assert loss_of(ours, X[600:], true[600:]) < loss_of(majority, X[600:], true[600:])
    np.testing.assert_array_equal(reloaded(ours, tmp_path).predict(X), ours.predict(X))
    assert loss_of(NCOC("f1", random_state=0).fit(X[:600], votes[:600]), X, true) < 1.5 * loss_of(
        ours, X, true
    )
    scores = cross_val_score(NCPLUG(noise=None), X[:600], votes[:600], cv=2, scoring=corrected_scorer(None))
    assert -scores.mean() == pytest.approx(corrected_score(votes[:600], majority.predict(X[:600])), abs=0.03)
    with pytest.raises(ValueError, match="shared_rates does not apply to Votes"):
        estimate_noise(None, votes, shared_rates=True)


def test_each_vote_is_corrected_and_each_row_counts_once():
    votes = Votes([0, 0, 1], ["ann", "bo", "ann"], [[1], [0], [0]])
    assert corrected_score(votes, [[0], [0]], IFN(0, 0.5)) == pytest.approx((2 / 2 + 0) / 2)
