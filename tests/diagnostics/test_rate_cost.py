import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm

from noisyml import IFN, STSN, estimate_noise
from noisyml.diagnostics import rate_cost
from noisyml.diagnostics.bounds.likely_cost import _between_thresholds
from noisyml.diagnostics.bounds.rate_cost import loss_text
from noisyml.report import plot_rate_cost
from tests.diagnostics.simulated import first_rows
from tests.diagnostics.worlds import GROUPS, best_sets, regrets, world

NOISE = IFN([0.1] * 4, 0.3)


def checked(data, n_rows, **options):
    verified = first_rows(data.true, n_rows)
    return estimate_noise(None, data.given, proba=data.estimate.proba, Y_verified=verified, **options)


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_the_likely_cost_is_the_mean_regret_over_rates_drawn_from_the_intervals(loss):
    data, rng = world(NOISE, 1500, seed=0), np.random.default_rng(0)
    estimate = checked(data, 150)
    rates, proba = estimate.rates, estimate.proba
    predicted, costs = best_sets(loss, estimate.noise, proba), []
    for steps in truncnorm.rvs(-1.96, 1.96, size=(150, len(rates)), random_state=rng) / 1.96:
        ends = np.where(steps > 0, rates["upper"], rates["lower"])
        a, b = (rates["estimate"] + abs(steps) * (ends - rates["estimate"])).to_numpy().reshape(-1, 2).T
        q = ((proba - a) / (1 - a - b)).clip(0, 1)
        costs.append(regrets(loss, NOISE, [np.column_stack([1 - tag, tag]) for tag in q.T], predicted).mean())
    cost = rate_cost(estimate, data.given, loss=loss)
    assert cost.likely == pytest.approx(np.mean(costs), rel=0.25)
    assert max(costs) < cost.at_most < 1
    assert cost.per_tag["likely"].sum() == pytest.approx(cost.likely)


@pytest.mark.parametrize(
    ("noise", "options"), [(NOISE, {}), (STSN(GROUPS, 0.25), {"model": "stsn", "tag_groups": GROUPS})]
)
def test_the_forecast_foresees_what_checking_rows_does(noise, options):
    data = world(noise, 3000, seed=1)
    before = rate_cost(checked(data, 100, **options), data.given, n_checked=600)
    after = rate_cost(checked(data, 700, **options), data.given, n_checked=[])
    assert before.forecast["n_checked"].tolist() == [0, 600]
    assert 1 / 2 < before.forecast["likely"][1] / after.likely < 2
    assert before.likely > 3 * after.likely  # so "nothing changes" would fail
    assert "Checking 600 more random rows should take" in before.advice()


@pytest.mark.parametrize("rates", [(0, 0.45), (0.55, 1)])
def test_a_single_tags_cost_matches_a_sum_over_its_rows(rates):
    rng = np.random.default_rng(0)
    proba, (a, b) = rng.random(300), rng.uniform(*rates, (2, 3, 2, 50))
    q = (proba - a[..., None]) / (1 - a - b)[..., None]
    used, true = q[:, 0], q[:, 1].clip(0, 1)
    expected = (((used > 0.5) != (true > 0.5)) * abs(2 * true - 1)).mean(axis=(1, 2))
    matrices = np.moveaxis([[1 - a, a], [b, 1 - b]], (0, 1), (-2, -1))
    np.testing.assert_allclose(_between_thresholds(proba, matrices), expected)


def test_a_tag_takes_little_memory():
    rng = np.random.default_rng(0)
    proba = rng.random((100, 100))
    estimate = estimate_noise(None, rng.random(proba.shape) < proba, proba=proba)
    tracemalloc.start()
    rate_cost(estimate)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 30_000  # all draws' rows at once would take a megabyte a tag


def test_the_cost_comes_from_the_tag_whose_rates_are_not_known(tmp_path):
    data = world(NOISE, 2000, seed=0)
    given = pd.DataFrame(data.given, columns=["a", "b\x1b[31m$", "c", "d"])
    known = {"false_positive": dict.fromkeys("acd", 0.1), "false_negative": dict.fromkeys("acd", 0.3)}
    estimate = estimate_noise(None, given, proba=data.estimate.proba, **known)
    cost = rate_cost(estimate, given)
    assert cost.leading_tags == ["b\x1b[31m$"]
    assert cost.per_tag["share"].tolist() == [1, 0, 0, 0]
    assert "\x1b" not in cost.summary()
    assert cost.forecast["n_checked"].tolist() == [0, 100, 300, 1000, 2000]
    pd.testing.assert_frame_equal(rate_cost(estimate, given).forecast, cost.forecast)
    forecast, tags = plot_rate_cost(cost, tmp_path / "cost.svg").axes
    assert forecast.lines[0].get_ydata().tolist() == cost.forecast["likely"].tolist()
    assert len(tags.patches) == 1
    assert (tmp_path / "cost.svg").is_file()


def test_known_rates_cost_nothing_and_checking_is_not_advised():
    data = world(NOISE, 200, seed=0)
    cost = rate_cost(data.estimate, data.given)
    assert (cost.forecast["likely"] == 0).all()
    assert (cost.at_most, cost.leading_tags) == (0, [])
    assert "negligible" in cost.advice()
    assert len(plot_rate_cost(cost).axes) == 1


def test_a_bound_at_the_losss_range_is_shown_as_saying_nothing():
    data = world(NOISE, 300, seed=0, concentration=(0.1, 30))
    entries = tuple(replace(rate, evidence="none") for rate in data.estimate.entries)
    assert (
        "at most:    the bound says nothing"
        in rate_cost(replace(data.estimate, entries=entries), data.given).summary()
    )


@pytest.mark.parametrize("n_checked", [-1, [0.5], "100"])
def test_numbers_of_rows_must_be_whole(n_checked):
    data = world(NOISE, 50, seed=0)
    with pytest.raises(ValueError, match="whole numbers of rows"):
        rate_cost(data.estimate, data.given, n_checked=n_checked)


def test_losses_are_written_without_an_exponent():
    assert list(map(loss_text, [0, 3e-7, 0.000123, 0.0456, 1])) == [
        "0",
        "below 0.0001",
        "0.00012",
        "0.046",
        "1",
    ]


@pytest.mark.parametrize("model", ["ifn", "group", "ccn", "auto"])
def test_every_kind_of_estimate_has_a_cost_even_with_unknown_cells(model):
    data = world(STSN([[0, 1], [2]], 0.2), 400, seed=0)
    given = np.where(np.random.default_rng(0).random(data.given.shape) < 0.1, np.nan, data.given)
    groups = [[0, 1], [2]] if model in ("group", "auto") else None
    estimate = estimate_noise(None, given, model, groups, proba=data.estimate.proba)
    for loss in ("hamming", "f1"):
        cost = rate_cost(estimate, loss=loss, n_checked=100)
        assert 0 < cost.likely < cost.at_most <= 1
        assert np.isfinite(cost.forecast["likely"]).all()
