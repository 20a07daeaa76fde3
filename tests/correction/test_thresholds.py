import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import noisyml
from noisyml import IFN, NCOC, STSN, NoisyClassifier, Votes
from noisyml.correction.calibration.thresholds import choose_thresholds

NOISE = IFN(0.1, 0.3)


def calibrated(n_rows, offsets, seed):
    rng = np.random.default_rng(seed)
    scores = expit(2 * rng.normal(size=(n_rows, len(offsets))) - offsets)
    return scores, (rng.random(scores.shape) < scores).astype(np.uint8)


def macro(true, predicted):
    return f1_score(true, predicted, average="macro", zero_division=0)


@pytest.mark.parametrize("per_tag", [True, False])
def test_calibrated_scores_get_half_the_best_f1_as_their_threshold(per_tag):
    scores, true = calibrated(100_000, [0, 2, 4], 0)
    corrected = (NOISE.corrupt(true, 0) - 0.1) / 0.6
    thresholds, _ = choose_thresholds(scores, corrected, np.ones_like(scores), per_tag)
    f1 = f1_score(true, scores > thresholds, average=None if per_tag else "micro")
    assert thresholds == pytest.approx(f1 / 2 + np.zeros(3), abs=0.05)


def test_shrinking_helps_rare_tags():
    scores, true = calibrated(400, [4.5] * 40, 0)
    corrected = (NOISE.corrupt(true, 0) - 0.1) / 0.6
    order = np.argsort(-scores, axis=0)
    hits = np.take_along_axis(corrected, order, 0).cumsum(axis=0)
    best = (hits / (np.arange(1, 401)[:, None] + hits[-1].clip(1))).argmax(axis=0)
    unshrunk = np.take_along_axis(scores, order, 0)[best, np.arange(40)]
    thresholds, _ = choose_thresholds(scores, corrected, np.ones_like(scores), True)
    new, new_true = calibrated(5000, [4.5] * 40, 1)
    assert macro(new_true, new > thresholds) > macro(new_true, new >= unshrunk) + 0.02


def test_cells_without_weight_do_not_count_and_an_unseen_tag_is_never_given():
    scores, true = calibrated(1000, [1, 2, 3], 0)
    true[:500, 2], true[500:] = 0, 1 - true[500:]
    weights = np.broadcast_to(np.arange(1000)[:, None] < 500, true.shape)
    thresholds, _ = choose_thresholds(scores, true, weights, True)
    assert thresholds.tolist() == choose_thresholds(scores[:500], true[:500], weights[:500], True)[0].tolist()
    assert thresholds[2] == 1


@pytest.fixture(scope="module")
def task():
    """Rare tags that are seldom more likely than not, so that a threshold of 1/2 does badly."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    true = (rng.random(X.shape) < expit(1.5 * X - [2, 2.5, 3])).astype(np.uint8)
    return X[:2000], true[:2000], X[2000:], true[2000:]


@pytest.mark.parametrize("case", ["known", "none", "gaps", "weights", "verified", "votes", "scikit-learn"])
def test_macro_f1_comes_near_the_best_rule(task, case):
    X, true, X_new, true_new = task
    Y, options, extras = NOISE.corrupt(true, 0), {"noise": NOISE}, {}
    if case == "none":
        Y, options = true, {"noise": None}
    elif case == "gaps":
        Y = np.where(np.random.default_rng(1).random(Y.shape) < 0.3, np.nan, Y)
    elif case == "weights":
        Y[:500], extras = 1, {"sample_weight": 3.0 * (np.arange(2000) >= 500)}
    elif case == "verified":
        options, extras = {}, {"Y_verified": np.where(np.arange(2000)[:, None] < 300, true, np.nan)}
    elif case == "votes":
        votes = np.vstack([NOISE.corrupt(true, seed) for seed in range(3)])
        Y, options = Votes(np.tile(np.arange(2000), 3), np.repeat(["a", "b", "c"], 2000), votes), {}
    elif case == "scikit-learn":
        options["cpe"] = LogisticRegression()
    model = NoisyClassifier("macro_f1", random_state=0, cv=3, **options).fit(X, Y, **extras)
    chances = expit(1.5 * X_new - [2, 2.5, 3])
    best = max(macro(true_new, chances > threshold) for threshold in (0.2, 0.25, 0.3))
    assert macro(true_new, model.predict(X_new)) > best - 0.03 > macro(true_new, chances > 0.5)


def test_micro_f1_draws_only_unsure_miss_rates_together(task):
    X, true, _, _ = task
    given = IFN(0, [0.1, 0.3, 0.5]).corrupt(true, 0)
    known = NoisyClassifier("micro_f1", false_negative=[0.1, 0.3, 0.5], random_state=0, cv=3).fit(X, given)
    assert np.ptp(known.decision_rule_.thresholds) == pytest.approx(0)
    partly = NoisyClassifier("micro_f1", false_negative={0: 0.6, 1: 0.6}, random_state=0, cv=3).fit(X, given)
    first, second, unsure = partly.decision_rule_.thresholds
    assert unsure < first == pytest.approx(second)


def test_micro_f1_has_one_threshold_which_is_saved(task, tmp_path):
    X, true, X_new, _ = task
    model = NoisyClassifier("micro_f1", noise=None, random_state=0, cv=3).fit(X, true)
    [threshold] = set(model.decision_rule_.thresholds)
    assert threshold < 0.4
    assert "micro_f1" in model.reason_
    noisyml.save(model, tmp_path / "model")
    assert (noisyml.load(tmp_path / "model").predict(X_new) == (model.predict_proba(X_new) > threshold)).all()


def test_a_group_gets_one_tag_at_most():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 4))
    state = np.argmax(np.column_stack([np.ones(1500), X[:, :3]]) + rng.gumbel(size=(1500, 4)) / 2, axis=1)
    true = np.column_stack([state[:, None] == [1, 2, 3], X[:, 3] > 1]).astype(np.uint8)
    noise = STSN([[0, 1, 2], [3]], 0.1)
    model = NoisyClassifier("macro_f1", noise=noise, random_state=0, cv=3).fit(X, noise.corrupt(true, 0))
    predicted, proba = model.predict(X), model.predict_proba(X)
    assert (proba > model.decision_rule_.thresholds)[:, :3].sum(axis=1).max() > 1
    assert predicted[:, :3].sum(axis=1).max() == 1
    assert macro(true, predicted) > macro(true, proba > 0.5)


def test_other_learners_name_the_one_that_can(task):
    with pytest.raises(ValueError, match=r"NoisyClassifier\(loss='macro_f1'\)"):
        NCOC(loss="macro_f1", noise=NOISE).fit(*task[:2])
