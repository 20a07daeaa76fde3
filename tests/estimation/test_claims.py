"""An estimate claims only what the evidence shows, and does not hang on a threshold."""

import numpy as np
import pytest

from noisyml import IFN, NoisyClassifier, Votes, estimate_noise, load, save
from noisyml.data import make_consistent_errors, make_mix_ups
from noisyml.estimation.verified.randomness import why_not_random
from noisyml.labels import as_labels
from tests.class_noise import corrupt, uniform
from tests.simulation import answers, holds, logistic_data


def test_consistent_errors_get_no_upper_end_and_then_one_that_holds():
    task = make_consistent_errors(1200, 0)
    blind, n_wrong = estimate_noise(task.X, task.Y, random_state=0), (task.Y_true != task.Y).sum()
    assert blind.disagreements < 0.1 * n_wrong  # the rival's upper end
    assert (blind.errors.upper, blind.looks_clean, set(blind.rates["overall_upper"])) == (
        task.Y.size,
        False,
        {1},
    )
    assert f"contradicts {blind.disagreements} labels" in blind.headline()
    held = 0
    for draw in range(10):
        rows = np.random.default_rng(draw).choice(1200, 40, replace=False)
        errors = estimate_noise(
            task.X, task.Y, proba=blind.proba, Y_verified=answers(task.Y_true, rows)
        ).errors
        held += errors.lower <= n_wrong <= errors.upper < 2 * n_wrong
    assert held >= 9


@pytest.mark.parametrize("model", ["ifn", "classes"])
def test_a_vendor_with_consistent_errors_is_measured_only_by_verified_rows(model):
    task = make_consistent_errors(1500, 0, n_tags=1)
    vendor = np.random.default_rng(0).integers(3, size=1500)
    true, given = (np.hstack([each, 1 - each]) for each in (task.Y_true, task.Y))
    given = np.where(vendor[:, None] > 0, given, true)
    votes, proba = Votes(range(1500), vendor, given), estimate_noise(task.X, given, model, cpe="linear").proba
    blind, checked = (
        estimate_noise(None, votes, model, proba=proba, Y_verified=verified).annotators.sort_values(
            "annotator"
        )
        for verified in (None, answers(true, slice(300)))
    )
    real = np.array([(given != true)[vendor == each].mean() for each in range(3)])
    assert (blind["error_rate_upper"] == 1).all()
    assert (blind["error_rate"][1:] < real[1:] / 2).all()
    assert holds(checked["error_rate_lower"], real, checked["error_rate_upper"]).all()
    assert checked["error_rate_upper"].iloc[0] < checked["error_rate_lower"].iloc[1:].min()


def test_a_truly_random_sample_passes():
    rng = np.random.default_rng(0)
    proba = rng.beta(0.3, 1, (1000, 6))
    labels = as_labels(1 * (rng.random(proba.shape) < proba))
    refused = [why_not_random(rng.permutation(1000) < size, labels, proba) for size in (30, 200) * 150]
    assert sum(why is not None for why in refused) <= 3


@pytest.mark.parametrize("picked_by", ["contradicts", "labels", "features"])
def test_rows_that_are_unlike_the_others_are_no_random_sample(picked_by):
    X, true = logistic_data(1500)
    X, given = np.column_stack([X, np.arange(1500)]), IFN(0.1, 0.2).corrupt(true, 0)
    is_picked = {"contradicts": (given == true).all(axis=1), "labels": given[:, 0], "features": np.ones(1500)}
    verified = answers(true, np.flatnonzero(is_picked[picked_by])[:150])
    estimate = estimate_noise(X, given, cpe="linear", Y_verified=verified, random_state=0)
    assert picked_by in estimate.unlike_random
    assert (estimate.verified_sampling, estimate.n_sampled_rows) == ("selected", 0)
    assert "no random sample" in estimate.headline()
    assert estimate.errors.lower <= (given != true).sum() <= estimate.errors.upper


def test_a_mix_up_among_clean_pairs_is_found_with_every_seed():
    task = make_mix_ups(2000, 0, n_tags=6, rate=0, separation=4)
    given, is_switched = task.Y.copy(), np.random.default_rng(0).random(2000) < 0.25
    given[is_switched, :2] = given[is_switched, 1::-1]
    found = [estimate_noise(task.X, given, cpe="linear", random_state=seed) for seed in range(3)]
    n_flags = [(np.abs(given - each.posterior) >= 0.5).sum() for each in found]
    assert min(n_flags) > 0.8 * max(*n_flags, (given != task.Y).sum())
    assert all({*each.mix_ups["tag"]} == {0, 1} for each in found)


def test_the_doubt_about_classes_grows_smoothly_with_the_evidence():
    rng = np.random.default_rng(0)
    score = 8 * rng.normal(size=1500)
    true = 1 * (score > rng.logistic(size=1500))
    given, chance = corrupt(true, uniform(2, 0.12)), 0.12 + 0.76 / (1 + np.exp(-score))
    proba = np.column_stack([1 - chance, chance])  # the classifier has learned the noise
    doubts = [
        1 - estimate_noise(None, given[:n], "classes", proba=proba[:n]).posterior[range(n), given[:n]].mean()
        for n in (200, 210, 220, 230, 1500)
    ]
    assert np.ptp(doubts[:4]) < 0.03 < min(doubts)
    assert doubts[-1] == pytest.approx(0.12, abs=0.03)


def test_a_model_file_holds_rows_only_if_asked(tmp_path):
    X, true = logistic_data(400)
    names = [f"patient-{row}" for row in range(400)]
    votes = Votes(
        [*range(400)] * 2,
        ["alice"] * 400 + ["bob"] * 400,
        np.vstack([true, IFN(0.1, 0.2).corrupt(true, 0)]),
        index=names,
    )
    model = NoisyClassifier(random_state=0).fit(X, votes)
    save(model, tmp_path / "plain")
    save(model, tmp_path / "whole", rows=True)
    plain, whole = (load(tmp_path / name).estimate_ for name in ("plain", "whole"))
    assert (plain.labels, plain.proba, plain.index, plain.annotators) == (None,) * 4
    assert (whole.index.tolist(), whole.annotators["annotator"].tolist()) == (names, ["alice", "bob"])
    assert plain.rates.equals(model.estimate_.rates)
    assert (plain.headline(), plain.errors[1:]) == (whole.headline(), whole.errors[1:])
    assert (tmp_path / "plain").stat().st_size < (tmp_path / "whole").stat().st_size / 2
    np.testing.assert_array_equal(load(tmp_path / "plain").predict_proba(X), model.predict_proba(X))
