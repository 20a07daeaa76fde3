"""Without verified rows: the range of all errors, mix-ups, and what is said where the data cannot tell."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import f1_score

from noisyml import IFN, STSN, estimate_noise, find_label_errors
from noisyml.data import make_close_calls, make_mix_ups
from noisyml.estimation.anchors import flips
from noisyml.estimation.anchors.context import refutes_independence
from noisyml.labels import as_labels
from tests.simulation import GROUPS, answers, grouped_data, holds, logistic_data, true_rates


def test_the_range_holds_close_calls_that_the_anchors_miss():
    overall, anchors = [], []
    for seed in range(3):
        task = make_close_calls(2500, seed)
        estimate = estimate_noise(task.X, task.Y, random_state=seed)
        rates, true = estimate.rates, true_rates(task.Y, task.Y_true)
        overall += [holds(rates["overall_lower"], true, rates["overall_upper"])]
        anchors += [holds(rates["lower"], true, rates["upper"])]
        assert estimate.errors.lower <= (task.Y_true != task.Y).sum() < estimate.errors.upper == task.Y.size
        assert np.isnan(estimate.errors.estimate)
        assert rates["overall"].isna().all()
    assert np.mean(overall) == 1 > 0.6 > np.mean(anchors)
    assert estimate.summary().startswith("The data alone prove none of the 15,000 labels wrong")
    assert f"{estimate.rows_to_check} random rows" in estimate.headline()


def test_only_verified_rows_show_that_there_is_little_noise():
    Y = np.random.default_rng(0).integers(2, size=(2000, 3))
    assert "little noise" not in estimate_noise(None, Y, proba=0.01 + 0.98 * Y).headline()
    checked = estimate_noise(None, Y, proba=0.01 + 0.98 * Y, Y_verified=answers(Y, slice(600)))
    assert "little noise" in checked.headline()


def test_slips_raise_the_lower_end():
    X, true = logistic_data(3000)
    Y = IFN(0.1, 0.3).corrupt(true, 0)
    errors, wrong = estimate_noise(X, Y, random_state=0).errors, (true != Y).sum()
    assert wrong / 2 < errors.lower < wrong


@pytest.mark.parametrize("model", ["stsn", "group"])
def test_groups_have_a_range_and_a_posterior(model):
    X, true = grouped_data(1500)
    Y = STSN(GROUPS, 0.2).corrupt(true, 0)
    estimate, wrong = estimate_noise(X, Y, model, GROUPS, random_state=0), (true != Y).sum()
    assert wrong / 3 < estimate.errors.lower < wrong
    assert (estimate.rates["overall_upper"] >= estimate.rates["upper"]).all()
    assert estimate.posterior[:, GROUPS[2]].sum(axis=1).max() < 1 + 1e-5
    assert ((estimate.posterior > 0.5) != true).sum() < wrong / 2


def test_weak_features_get_cannot_tell_and_no_confident_flag():
    X, Y = logistic_data(4000, sharpness=0.3)
    estimate = estimate_noise(X, Y, random_state=0)
    assert "cannot tell" in estimate.summary()
    assert len(find_label_errors(None, Y, estimate=estimate)) < 0.005 * Y.size
    assert np.abs(Y - estimate.posterior).max() <= 0.9
    taken_at_face_value = find_label_errors(None, Y, proba=estimate.proba, noise=estimate.noise)
    assert len(taken_at_face_value) > 0.05 * Y.size


def test_mix_ups_are_named_and_flagged_as_swaps():
    task = make_mix_ups(1200, 0)
    estimate, wrong = estimate_noise(task.X, task.Y, random_state=0), task.Y_true != task.Y
    found = estimate.mix_ups.sort_values("tag")
    assert found[["tag", "given_as"]].to_numpy().tolist() == [[0, 1], [1, 2], [2, 0]]
    assert holds(found["lower"], 0.2, found["upper"]).all()
    assert "0 is given as 1" in estimate.summary()
    assert wrong.sum() / 2 < estimate.errors.lower < wrong.sum()
    errors = find_label_errors(None, task.Y, estimate=estimate)
    swaps = errors.query("fix == 'swap' and given == 1")
    assert len(swaps) > 0.45 * len(errors)
    assert (swaps["swap_with"] == (swaps["tag"] - 1) % 3).all()
    slips_only = replace(estimate, found_mix_ups=()).posterior
    ours, rival = (
        f1_score(wrong.ravel(), np.abs(task.Y - p).ravel() >= 0.5) for p in (estimate.posterior, slips_only)
    )
    assert ours > 0.9 > 0.6 > rival


def test_tags_that_only_overlap_are_not_mixed_up():
    for seed, separation in enumerate((1.5, 2.5, 3.5)):
        task = make_mix_ups(1500, seed, rate=0, separation=separation)
        assert estimate_noise(task.X, task.Y, random_state=seed).mix_ups.empty


def test_few_wide_rows_get_a_sharp_posterior():
    rng = np.random.default_rng(0)
    true = np.eye(3, dtype=int)[rng.integers(3, size=450)]
    X, Y = (
        0.4 * true @ rng.normal(size=(3, 384)) + rng.normal(size=(450, 384)),
        IFN(0.05, 0.2).corrupt(true, 0),
    )
    estimate = estimate_noise(X, Y, random_state=0)
    unsharpened = find_label_errors(None, Y, proba=estimate.proba, noise=estimate.noise)
    assert f1_score((true != Y).ravel(), np.abs(Y - estimate.posterior).ravel() >= 0.5) > 0.96
    assert len(unsharpened) < 0.92 * (true != Y).sum()


def test_the_posterior_drives_the_flags_and_fills_unknown_cells():
    X, true = logistic_data(1500)
    Y = IFN(0.1, 0.3).corrupt(true, 0).astype(float)
    Y[::5, 0] = np.nan
    estimate = estimate_noise(X, Y, random_state=0)
    cells = find_label_errors(None, Y, estimate=estimate, min_probability=0)
    np.testing.assert_allclose(
        cells["probability"], np.abs(Y - estimate.posterior)[cells["row"], cells["tag"]]
    )
    assert ((estimate.posterior[::5, 0] > 0.5) == true[::5, 0]).mean() > 0.88


def test_rows_beyond_the_fitted_sample_get_the_same_model(monkeypatch):
    X, true = logistic_data(3000)
    Y = IFN(0.1, 0.3).corrupt(np.hstack([true, true[:, :1]]), 0)
    estimate = estimate_noise(X, Y, random_state=0)
    whole = estimate.posterior
    monkeypatch.setattr("noisyml.estimation.related.MOST_FIT_ROWS", 1500)
    gaps = np.abs(replace(estimate).posterior - whole)
    assert 0 < gaps[1::2].mean() < 1.3 * gaps[::2].mean() < 0.03


def test_an_estimate_without_labels_says_so():
    X, Y = logistic_data(300)
    estimate = estimate_noise(X, Y, random_state=0)
    old = replace(estimate, labels=None)
    assert (old.rates["overall_upper"] == 1).all()
    assert "needs a new estimate" in old.summary()
    for name in ("errors", "posterior"):
        with pytest.raises(ValueError, match="needs a new estimate"):
            getattr(old, name)


def test_probabilities_in_another_order_get_a_warning(recwarn):
    X, Y = logistic_data(600, sharpness=3)
    proba = estimate_noise(X, Y, random_state=0).proba
    rng = np.random.default_rng(0)
    estimate_noise(None, Y, proba=proba)
    estimate_noise(None, rng.random((300, 40)) < 0.1, proba=rng.random((300, 40)) ** 8)
    assert not [warning for warning in recwarn if "another order" in str(warning.message)]
    with pytest.warns(UserWarning, match="another order .* 1 fits the column of 2"):
        estimate_noise(None, Y, proba=proba[:, [0, 2, 1, 3]])


def test_labellers_who_pick_one_tag_refute_independent_errors():
    task = make_mix_ups(2000, 0, n_tags=6, rate=0.4)
    rates = true_rates(task.Y, task.Y_true).reshape(-1, 2).T
    independent = IFN(*rates).corrupt(task.Y_true, 0)
    assert refutes_independence(as_labels(task.Y), list(range(6)), *rates)
    assert not refutes_independence(as_labels(independent), list(range(6)), *rates)


def test_rows_without_another_tag_do_not_pass_for_anchors(monkeypatch):
    """Rows have one tag or none. Half of those without another have tag 0, which is never missed."""

    def miss_rates():
        for seed in range(4):
            rng = np.random.default_rng(seed)
            Y = np.eye(6, dtype=int)[rng.choice(6, 2000, p=[0.17, 0.16, 0.16, 0.16, 0.16, 0.19])][:, :5]
            X = rng.normal(size=(2000, 5)) + Y * [0.4, 2, 2, 2, 2]
            yield estimate_noise(X, Y | (rng.random(Y.shape) < 0.02), random_state=0).rates.iloc[1]

    assert all(rate["lower"] == 0 and rate["estimate"] < 0.1 for rate in miss_rates())
    monkeypatch.setattr(flips, "_with_unproven_held_back", lambda pairs, _: pairs)
    assert all(rate["estimate"] > 0.4 for rate in miss_rates())
