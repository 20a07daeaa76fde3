from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import average_precision_score
from statsmodels.stats.proportion import proportion_confint

from noisyml import estimate_noise
from noisyml.diagnostics import find_label_errors
from noisyml.estimation.classes import batches
from noisyml.estimation.classes.anchors import Anchors
from noisyml.labels.votes import Votes
from tests.class_noise import corrupt, make_classes, many_rare_classes, only, pairs, uniform

estimate_classes = partial(estimate_noise, model="classes")
NAMES = np.array(["ant", "bee", "cow", "dog"])
UNEVEN = np.array([[1, 0, 0, 0], [0.3, 0.7, 0, 0], [0.1, 0.1, 0.7, 0.1], [0, 0.05, 0.35, 0.6]])
X, TRUE = make_classes(3000)
GIVEN = corrupt(TRUE, UNEVEN)


@pytest.fixture(scope="module")
def estimate():
    return estimate_classes(X, NAMES[GIVEN], random_state=0)


def close_calls(n_rows, seed):
    """The best probabilities, the true classes, and labels that are wrong only near the boundaries."""
    X, _ = make_classes(n_rows, distance=2.0, seed=seed)
    rng = np.random.default_rng([seed, 2])
    given = (2 * X + rng.gumbel(size=X.shape)).argmax(axis=1)
    return softmax(2 * X, axis=1), X.argmax(axis=1), given


def test_the_matrix_is_found_and_its_bounds_are_useful(estimate):
    lower, upper = (bound.to_numpy() for bound in estimate.confusion_bounds())
    np.testing.assert_allclose(estimate.confusion, UNEVEN, atol=0.04)
    assert ((lower <= UNEVEN + 0.01) & (upper >= UNEVEN - 0.01)).all()
    assert (upper - lower).max() < 0.15
    assert estimate.mix_ups[["true", "given"]].head(2).values.tolist() == [["dog", "cow"], ["bee", "ant"]]
    assert estimate.errors.lower < (GIVEN != TRUE).sum() < 1.2 * estimate.errors.lower
    wide, narrow = estimate.conf_int(0.99), estimate.conf_int(0.5)
    assert (wide["upper"] > narrow["upper"]).all()


def test_flags_are_calibrated_and_beat_self_confidence(estimate):
    listed = (
        find_label_errors(None, NAMES[GIVEN], estimate=estimate, min_probability=0)
        .set_index("row")
        .sort_index()
    )
    wrong, flagged = GIVEN != TRUE, listed["probability"].to_numpy() >= 0.5
    self_confidence = estimate.proba[np.arange(len(X)), GIVEN]
    ours, theirs = (average_precision_score(wrong, s) for s in (listed["probability"], -self_confidence))
    assert ours > theirs + 0.05
    assert wrong[flagged].mean() == pytest.approx(listed["probability"][flagged].mean(), abs=0.03)
    assert (listed["suggested"] == NAMES[TRUE])[flagged & wrong].mean() > 0.95
    assert (listed["suggested"] != listed["given"]).all()


@pytest.mark.parametrize(
    "matrix", [pairs(2, 0.3), pairs(5, 0.35), uniform(5, 0.3)], ids=["two", "pairs", "even"]
)
def test_probabilities_that_have_learned_the_noise_reveal_it(matrix):
    X, true = make_classes(3000, len(matrix), distance=4)
    found = estimate_classes(None, corrupt(true, matrix), proba=softmax(4 * X, axis=1) @ matrix)
    np.testing.assert_allclose(found.confusion, matrix, atol=0.045)


@pytest.mark.parametrize("distance", [0, 0.5, 1.2])
def test_weak_features_cannot_tell(distance):
    weak, true = make_classes(1500, distance=distance)
    found = estimate_classes(weak, true, random_state=0)
    assert set(found.rates["evidence"]) == {"none"}
    assert found.errors.lower == 0
    assert np.isnan(found.errors.estimate)
    assert len(find_label_errors(None, found.labels, estimate=found)) <= 1
    assert "cannot tell" in found.summary()


def test_the_range_holds_close_calls_that_the_slips_miss():
    proba, true, given = close_calls(3000, 0)
    found = estimate_classes(None, given, proba=proba)
    rates, actual = found.rates, pd.Series(given != true).groupby(true).mean()
    assert (rates["upper"] < actual).all()
    assert (rates["overall_upper"] > actual).all()
    assert rates["overall"].isna().all()
    assert (given != true).sum() < found.errors.upper == 3000


def test_verified_rows_teach_the_posterior_about_close_calls():
    proba, true, given = close_calls(3000, 0)
    blind = estimate_classes(None, given, proba=proba)
    taught = estimate_classes(None, given, proba=proba, Y_verified=only(true, slice(300)))
    right = [(found.posterior.argmax(axis=1) == true)[300:].mean() for found in (blind, taught)]
    assert right[1] > right[0] + 0.1
    assert taught.errors.estimate == pytest.approx((given != true).sum(), rel=0.1)
    np.testing.assert_array_equal(taught.posterior[:300], np.eye(4)[true[:300]])


def test_verified_rows_alone_give_exact_binomial_intervals():
    rates = estimate_classes(None, GIVEN, Y_verified=only(TRUE, slice(400)), method="verified").rates
    counts = pd.Series(GIVEN != TRUE)[:400].groupby(TRUE[:400]).agg(["sum", "size"])
    expected = proportion_confint(counts["sum"], counts["size"], method="beta")
    np.testing.assert_allclose(rates[["overall_lower", "overall_upper"]].T, expected, atol=1e-6)


def test_inclusion_probabilities_undo_a_sample_of_suspects():
    held = {"weighted": 0, "as random": 0}
    for seed in range(8):
        proba, true, given = close_calls(1200, seed)
        inclusion = np.where(proba.argmax(axis=1) == given, 0.1, 0.4)
        verified = only(true, np.random.default_rng(seed).random(len(true)) < inclusion)
        for name, sampling in zip(held, (inclusion, "random"), strict=True):
            errors = estimate_classes(None, given, Y_verified=verified, verified_sampling=sampling).errors
            held[name] += errors.lower <= (given != true).sum() <= errors.upper < errors.lower + 200
    assert held["weighted"] >= 7
    assert held["as random"] == 0


def test_selected_rows_are_true_but_set_no_rate(estimate):
    rows = np.flatnonzero(GIVEN != TRUE)[:100]
    plain = estimate_classes(None, GIVEN, proba=estimate.proba)
    found = estimate_classes(
        None, GIVEN, proba=estimate.proba, Y_verified=only(TRUE, rows), verified_sampling="selected"
    )
    pd.testing.assert_frame_equal(found.rates, plain.rates)
    for listed in (
        find_label_errors(None, found.labels, estimate=found),
        find_label_errors(None, plain.labels, estimate=plain, Y_verified=only(TRUE, rows)),
    ):
        listed = listed.set_index("row").loc[rows]
        assert (listed["probability"] == 1).all()
        assert listed["suggested"].tolist() == TRUE[rows].tolist()


def test_votes_without_features_find_the_careless_annotator():
    true, rates = TRUE[:600], [0.05, 0.3, 0.6]
    votes = np.concatenate([corrupt(true, uniform(4, rate), seed) for seed, rate in enumerate(rates)][::-1])
    found = estimate_classes(None, Votes(np.tile(np.arange(600), 3), np.repeat([2, 1, 0], 600), NAMES[votes]))
    np.testing.assert_allclose(found.annotators.sort_values("annotator")["error_rate"], rates, atol=0.07)
    assert (found.posterior.argmax(axis=1) != true).sum() < 0.5 * (found.given.given != true).sum()
    assert found.errors.lower <= (found.given.given != true).sum() <= found.errors.upper


def test_rare_classes_are_not_flagged_and_unknown_rows_are_predicted():
    y = pd.Series(NAMES[GIVEN[:1000]], index=np.arange(1000) + 5000, dtype=object)
    y.iloc[:3], y.iloc[3:103] = ["elk", "fox", "fox"], None
    found = estimate_classes(X[:1000], y, random_state=0)
    listed = find_label_errors(None, y, estimate=found, min_probability=0).set_index("row")
    assert sorted(listed.index) == y.dropna().index.tolist()
    assert listed.loc[[5000, 5001, 5002], "probability"].max() < 0.5
    assert (found.posterior[3:103].argmax(axis=1) == TRUE[3:103]).mean() > 0.85
    assert "'elk', 'fox'" in found.notes()[-1]
    assert np.isfinite(found.rates[["estimate", "lower", "upper", "overall_upper"]]).all(axis=None)


def test_classes_that_are_mostly_noise_do_not_take_over():
    X, true, given = many_rare_classes(1)
    found = estimate_classes(X, given, random_state=1)
    assert found.errors.estimate == pytest.approx((given != true).sum(), rel=0.25)
    assert (found.classes[found.posterior.argmax(axis=1)] != true).sum() < 0.5 * (given != true).sum()


@pytest.mark.parametrize("rows_each", [2, 8])
def test_rare_classes_do_not_hide_the_errors_among_the_common_ones(rows_each, monkeypatch):
    def misjudged_per_error(seed):
        rng = np.random.default_rng(seed)
        true = np.r_[rng.integers(4, size=1000), np.arange(4, 24).repeat(rows_each)]
        X = 1.5 * rng.normal(size=(24, 10))[true] + rng.normal(size=(len(true), 10))
        given = np.r_[corrupt(true[:1000], uniform(4, 0.1), seed), true[1000:]]
        flagged = estimate_classes(X, given, random_state=0).posterior[np.arange(len(given)), given] < 0.5
        return (flagged != (given != true)).sum() / (given != true).sum()

    assert max(map(misjudged_per_error, range(3))) < 0.2
    monkeypatch.setattr(Anchors, "gain_of_pulls", 0.0)  # the rival spreads all errors evenly
    monkeypatch.setattr(Anchors, "cells", (np.zeros(0, dtype=np.intp),) * 2)
    assert max(map(misjudged_per_error, range(3))) > 0.4


def test_one_hot_labels_give_the_same_estimate(estimate):
    found = estimate_classes(X, pd.DataFrame(np.eye(4)[GIVEN], columns=NAMES), random_state=0)
    assert found.summary() == estimate.summary()


def test_copies_do_not_narrow_the_intervals():
    once = estimate_classes(X[:600], GIVEN[:600], random_state=0).errors
    thrice = estimate_classes(np.tile(X[:600], (3, 1)), np.tile(GIVEN[:600], 3), random_state=0).errors
    assert thrice.estimate - thrice.lower == pytest.approx(3 * (once.estimate - once.lower), rel=0.3)


def test_many_classes_are_fitted_on_a_sample_of_each_row_s_classes(monkeypatch):
    X, true = make_classes(2400, 80, distance=5)
    matrix = 0.5 * pairs(80, 0.4) + 0.5 * uniform(80, 0.2)
    given, proba = corrupt(true, matrix), softmax(X @ matrix * 2, axis=1)
    monkeypatch.setattr(batches, "BATCH_CELLS", 100_000)
    narrowed = estimate_classes(None, given, proba=proba)
    monkeypatch.setattr(batches, "LIKELIEST", 80)
    whole = estimate_classes(None, given, proba=proba)
    assert narrowed.errors.estimate == pytest.approx(whole.errors.estimate, rel=0.02)
    assert narrowed.errors.estimate == pytest.approx((given != true).sum(), rel=0.1)
    assert len(narrowed.summary().splitlines()) < 70


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "X is None, and nothing else"),
        ({"method": "verified", "proba": np.eye(3)}, "needs Y_verified"),
        ({"method": "argmax"}, "does not apply to one class per row"),
        ({"proba": np.eye(3), "verified_sampling": "some"}, "verified_sampling must be"),
        ({"Y_verified": ["a", "b", None], "verified_sampling": [0, 1, 1]}, "above 0"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        estimate_classes(None, ["a", "b", "c"], **arguments)


def test_other_labels_than_the_estimate_s_are_refused(estimate):
    with pytest.raises(ValueError, match=r"differs in .* rows from the labels"):
        find_label_errors(None, NAMES[TRUE], estimate=estimate)


def test_a_few_verified_rows_of_a_class_overrule_slips_that_they_refute():
    """A rule gives nine in ten rows of the rarest class to another, and the features show which."""
    rng = np.random.default_rng(0)
    true = rng.choice(3, 1000, p=[0.47, 0.47, 0.06])
    is_taken = (true == 2) & (rng.random(1000) < 0.9)
    X = np.column_stack([4 * np.eye(3)[true] + rng.normal(size=(1000, 3)), 4 * is_taken])
    checked = [own if row < 70 else None for row, own in enumerate(true.tolist())]
    assert checked.count(2) < 10
    estimate = estimate_noise(X, np.where(is_taken, 0, true), "classes", Y_verified=checked, random_state=0)
    rate = estimate.rates.iloc[2]
    assert rate["evidence"] == "verified"
    assert 0.3 < rate["lower"] < is_taken.sum() / (true == 2).sum() < rate["upper"]


@pytest.mark.parametrize("share", [0.0, 0.2])
def test_slips_show_among_classes_that_are_all_small(share):
    rng, true = np.random.default_rng(0), np.repeat(np.arange(50), 10)
    X = 0.8 * rng.normal(size=(50, 64))[true] + rng.normal(size=(500, 64))
    given = np.where(rng.random(500) < share, rng.permutation(true), true)
    is_flagged = estimate_noise(X, given, "classes", random_state=0).posterior[np.arange(500), given] < 0.5
    assert np.mean(is_flagged != (given != true)) <= share / 4
