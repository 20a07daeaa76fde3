"""With a verified sample: the learned posterior, prediction-powered rates, and planned reviews."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, log_loss

from noisyml import IFN, STSN, estimate_noise, plan_review
from noisyml.data import make_close_calls, make_mix_ups
from noisyml.estimation.answers import Answers
from noisyml.estimation.verified.measuring import Measured
from noisyml.labels import as_labels, as_verified
from noisyml.labels.plan import sample_of, sampling_weights
from tests.simulation import GROUPS, answers, grouped_data, holds, logistic_data, true_rates

TASK = make_close_calls(2000, 0, n_tags=4)
Y, TRUE, LABELS = TASK.Y, TASK.Y_true, as_labels(TASK.Y)
RATES, WRONG, EVERYWHERE = true_rates(Y, TRUE), Y != TRUE, np.ones(Y.shape, dtype=bool)


@pytest.fixture(scope="module")
def first():
    return estimate_noise(TASK.X, Y, random_state=0)


@pytest.fixture(scope="module")
def second(first):
    return estimate_noise(None, Y, proba=first.proba, Y_verified=answers(TRUE, slice(300)))


def measure(predicted, rows, sampling="random"):
    sample = sample_of(as_verified(answers(TRUE, rows), LABELS), sampling, EVERYWHERE)
    measured = Measured(Answers.of(LABELS), predicted, sample)
    pairs = zip(measured.rates("false_positive"), measured.rates("false_negative"), strict=True)
    return [*(one for pair in pairs for one in pair), measured.errors]


@pytest.mark.parametrize("model", ["good", "no errors", "too many"])
@pytest.mark.parametrize("planned", [False, True])
def test_measurements_are_unbiased_and_covered_whatever_the_model(first, second, model, planned):
    good = np.where(np.arange(len(Y))[:, None] < 300, first.posterior, second.posterior)
    predicted = {"good": good, "no errors": Y * 1.0, "too many": 0.1 + 0.5 * Y}[model]
    true, shares, covered = np.append(RATES, WRONG.mean()), [], []
    for seed in range(100):
        plan = plan_review(first, Y, 200, seed) if planned else "random"
        found = measure(
            predicted, plan.rows if planned else np.random.default_rng(seed).permutation(2000)[:200], plan
        )
        lower, upper = np.transpose([one.interval(0.95) for one in found])
        shares.append([one.share for one in found])
        covered.append(holds(lower, true, upper))
    assert np.abs(np.mean(shares, axis=0) - true).max() < 0.025
    assert np.mean(covered) >= 0.93
    assert np.mean(upper - lower) < (0.2 if model == "good" else 0.45)
    if model != "good":
        assert abs(np.abs(Y - predicted).mean() - WRONG.mean()) > 0.3 * WRONG.mean()  # the model is far off


def test_verified_rows_teach_where_close_calls_are(first, second):
    wrong, chance = WRONG[300:].ravel(), np.abs(Y - second.posterior)[300:].ravel()
    self_confidence = np.abs(Y - first.proba)[300:].ravel()
    assert average_precision_score(wrong, chance) > average_precision_score(wrong, self_confidence) + 0.1
    assert abs(chance[chance > 0.5].mean() - wrong[chance > 0.5].mean()) < 0.06  # 3 standard errors
    as_slips = replace(second, verified=None, learned=None).posterior
    assert log_loss(wrong, chance) < 0.9 * log_loss(wrong, np.abs(Y - as_slips)[300:].ravel())
    np.testing.assert_array_equal(second.posterior[:300], TRUE[:300])


def test_verified_rows_narrow_the_claim_and_say_where_anchors_were_wrong(first, second):
    assert second.errors.lower < WRONG.sum() < second.errors.upper
    assert second.errors.upper - second.errors.lower < (first.errors.upper - first.errors.lower) / 2
    rates = second.rates
    np.testing.assert_array_equal(
        rates[["estimate", "lower", "upper"]], rates[["overall", "overall_lower", "overall_upper"]]
    )
    assert second.errs_on_hard_rows
    assert "contradict the anchors" in second.summary()


@pytest.mark.parametrize("n_verified", [15, 200])
def test_under_slips_verified_rows_lose_nothing(n_verified):
    X, true = logistic_data(3000)
    given = IFN(0.1, 0.3).corrupt(true, 0)
    before = estimate_noise(X, given, random_state=0)
    verified = answers(true, slice(n_verified))
    after = estimate_noise(None, given, proba=before.proba, Y_verified=verified)
    counted = estimate_noise(None, given, Y_verified=verified, method="verified")
    widths = [(e.rates["overall_upper"] - e.rates["overall_lower"]).mean() for e in (after, before, counted)]
    assert widths[0] <= min(widths[1], (1 if n_verified == 200 else 1.4) * widths[2])
    assert not after.errs_on_hard_rows
    losses = [log_loss(true[200:].ravel(), e.posterior[200:].ravel()) for e in (after, before)]
    assert losses[0] < (1.05 if n_verified == 200 else 1.15) * losses[1]


def test_rows_that_are_all_wrong_decide_their_cells_and_teach_next_to_nothing(first):
    rows = np.flatnonzero(WRONG.any(axis=1))[:200]
    estimate = estimate_noise(
        None, Y, proba=first.proba, Y_verified=answers(TRUE, rows), verified_sampling="selected"
    )
    assert np.isnan(estimate.errors.estimate)
    assert estimate.errors.lower == WRONG[rows].sum()
    np.testing.assert_allclose(
        np.delete(estimate.posterior, rows, 0), np.delete(first.posterior, rows, 0), atol=0.02
    )


def test_every_first_part_of_a_plan_has_its_stated_inclusion_probabilities(first):
    totals, plain = [], []
    for seed in range(150):
        plan = plan_review(first, Y, random_state=seed)
        totals.append(
            [WRONG[plan.rows[:size]].sum(axis=1) @ (1 / plan.inclusion(size)) for size in (40, 600)]
        )
        plain.append(WRONG[plan.rows[:40]].mean() * Y.size)
    assert np.mean(totals, axis=0) == pytest.approx(WRONG.sum(), rel=0.05)
    assert np.mean(plain) > 1.3 * WRONG.sum()
    assert sorted(plan.rows) == list(range(2000))
    np.testing.assert_array_equal(plan_review(first, Y, 50, seed).rows, plan.rows[:50])


def test_a_later_round_builds_on_the_earlier_one(first):
    plan = plan_review(first, Y, random_state=0)
    done = plan.rows[:150]
    earlier = estimate_noise(
        None, Y, proba=first.proba, Y_verified=answers(TRUE, done), verified_sampling=plan
    )
    later = plan_review(earlier, Y, random_state=1)
    assert not set(done) & set(later.rows)
    widths = []
    for size in (0, 3, 300):
        verified = answers(TRUE, np.append(done, later.rows[:size]))
        estimate = estimate_noise(None, Y, proba=first.proba, Y_verified=verified, verified_sampling=later)
        assert estimate.errors.lower < WRONG.sum() < estimate.errors.upper
        widths.append(np.ptp(estimate.measured_errors.interval(0.95)))
    assert widths[0] == pytest.approx(np.ptp(earlier.measured_errors.interval(0.95)), rel=0.01)
    assert widths[2] < 0.75 * widths[0]
    assert widths[1] < 1.1 * widths[0]


def test_skipped_rows_widen_the_interval_and_strays_measure_nothing(first, second):
    plan = plan_review(first, Y, random_state=0)
    unsure = plan.rows[:300][np.abs(first.proba - 0.5)[plan.rows[:300]].min(axis=1) < 0.05]
    answered = np.setdiff1d(plan.rows[:300], unsure)
    whole, skipped = (measure(first.proba, rows, plan)[-1] for rows in (plan.rows[: len(answered)], answered))
    assert skipped.slack > whole.slack == 0
    verified = as_verified(answers(TRUE, [*plan.rows[:100], plan.rows[1500]]), LABELS)
    weights, sampled = sampling_weights(plan, verified)
    assert (weights[plan.rows[1500]], sampled.sum()) == (0, 100)


def test_answers_that_do_not_follow_the_plan_are_refused(first):
    plan = plan_review(first, Y, random_state=0)
    with pytest.raises(ValueError, match="does not answer the first rows of the plan"):
        estimate_noise(
            None, Y, proba=first.proba, Y_verified=answers(TRUE, plan.rows[-50:]), verified_sampling=plan
        )
    with pytest.raises(ValueError, match="made for 2,000 rows"):
        estimate_noise(None, Y[:99], Y_verified=TRUE[:99], method="verified", verified_sampling=plan)


def test_one_class_per_row_takes_a_plan():
    task = make_mix_ups(800, 0, separation=3)
    y, true = task.Y.argmax(axis=1), task.Y_true.argmax(axis=1)
    estimate = estimate_noise(task.X, y, model="classes", random_state=0)
    plan, verified = plan_review(estimate, y, 150, 0), np.full(800, np.nan)
    verified[plan.rows] = true[plan.rows]
    errors = estimate_noise(
        None, y, "classes", proba=estimate.proba, Y_verified=verified, verified_sampling=plan
    ).errors
    assert errors.lower < (y != true).sum() < errors.upper < (y != true)[plan.rows].mean() * 800


def test_with_every_row_verified_the_errors_are_counted(first):
    assert estimate_noise(None, Y, proba=first.proba, Y_verified=TRUE).errors == (WRONG.sum(),) * 3


def test_switches_within_groups_are_not_taken_for_close_calls():
    X, true = grouped_data(1200)
    given = STSN(GROUPS, 0.2).corrupt(true, 0)
    assert not estimate_noise(
        X, given, "stsn", GROUPS, Y_verified=answers(true, slice(600)), random_state=0
    ).errs_on_hard_rows
