"""Estimates without verified rows, on simulated data whose rates are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest

from noisyml import IFN, STSN, GroupNoise, estimate_noise
from noisyml.estimation import noise_from_rates
from noisyml.estimation.rates.anchor_curve import AnchorCurve
from noisyml.estimation.rates.rate import Rate
from tests.simulation import GROUPS, grouped_data, logistic_data

VARIED = IFN([0.05, 0.2, 0.0, 0.1], [0.4, 0.1, 0.25, 0.3])


def truth(noise):
    return np.column_stack([noise.false_positive, noise.false_negative]).ravel()


def estimate(X, Y, *args, **settings):
    return estimate_noise(X, Y, *args, random_state=0, **settings)


def single_anchor(result, Y, *args):
    """The classical rule, on the same probabilities: a rival that reads each rate off the one surest row."""
    return estimate(None, Y, *args, proba=result.proba, method="argmax")


def largest_error(found, expected):
    return np.abs(np.asarray(found) - expected).max()


def test_the_error_falls_as_the_rows_grow():
    def errors(n_rows, seed):
        X, Y = logistic_data(n_rows, seed=seed)
        given = VARIED.corrupt(Y, seed)
        ours = estimate(X, given)
        return [
            np.abs(r.rates["estimate"] - truth(VARIED)).mean() for r in (ours, single_anchor(ours, given))
        ]

    (small, _), (medium, _), (large, rival) = (
        np.mean([errors(n_rows, seed) for seed in range(3)], axis=0) for n_rows in (500, 4000, 32_000)
    )
    assert large < medium < small
    assert large < 0.01 < rival


@pytest.mark.parametrize(("sharpness", "most_slack"), [(0.5, 0.35), (8, 0.1)])
def test_upper_bounds_cover_and_are_tight_with_or_without_anchors(sharpness, most_slack):
    tables = []
    for seed in range(6):
        X, Y = logistic_data(1000, n_tags=20, sharpness=sharpness, seed=seed)
        noise = IFN(*np.random.default_rng(seed).uniform(0, 0.35, (2, 20)))
        given = noise.corrupt(Y, seed)
        # Without features, the share of given ones bounds a, and the share of given zeros bounds b.
        blind = np.column_stack([given.mean(axis=0), 1 - given.mean(axis=0)]).ravel()
        tables.append(estimate(X, given).rates.assign(true=truth(noise), blind=blind, one=1.0))
    rates = pd.concat(tables)
    slack = rates[["upper", "estimate", "blind", "one"]].sub(rates["true"], axis=0)
    coverage, mean_slack = (slack >= 0).mean(), slack.mean()
    assert coverage["upper"] >= 0.95 > coverage["estimate"]
    assert mean_slack["upper"] < most_slack < mean_slack["one"]
    assert mean_slack["upper"] < mean_slack["blind"]


def test_an_estimate_held_down_by_its_bound_still_has_an_interval():
    curve = AnchorCurve(np.array([1000]), np.array([5]))
    beyond = np.array([[0.02, 0.03], [0.5, 0.5]])
    rate = Rate(0, "false_positive", 0, (0, 1), curve.upper(0.975)[0], "anchors", curve, beyond)
    np.testing.assert_allclose(rate.interval(0.95), binomtest(5, 1000).proportion_ci())


def test_clean_labels_are_left_alone():
    X, Y = logistic_data(4000, sharpness=4)
    slightly_noisy = IFN(0.05, 0.05).corrupt(Y, 0)
    assert estimate(X, Y).rates["estimate"].max() < 0.01 < estimate(X, slightly_noisy).rates["estimate"].min()


def test_useless_features_give_no_evidence_and_no_correction():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(2000, 5)), rng.random((2000, 4)) < 0.35
    result = estimate(X, Y)
    assert (single_anchor(result, Y).rates["estimate"] > 0.1).all()
    assert (result.rates["evidence"] == "none").all()
    assert (result.rates["estimate"] == 0).all()
    assert (result.rates["upper"] - result.rates["lower"] > 0.3).all()
    assert "verified rows" in result.summary()


def test_a_tag_without_sure_rows_borrows_from_the_others():
    X, Y = logistic_data(6000, n_tags=6)
    Y[:, 0] = np.random.default_rng(1).random(6000) < expit(1.2 * X[:, 0] - 2.5)
    given = IFN(0.1, 0.3).corrupt(Y, 0)
    rates, alone = estimate(X, given).rates, estimate(X, given[:, :1]).rates
    assert rates["evidence"][1] in ("pooled", "none")
    assert rates["estimate"][1] == pytest.approx(0.3, abs=0.06)
    assert alone["estimate"][1] != pytest.approx(0.3, abs=0.06)
    assert rates["upper"][1] > 0.5


def test_other_tags_supply_anchors_where_features_are_weak():
    rng = np.random.default_rng(0)
    topic = rng.random((5000, 1)) < 0.4
    X, given = topic + 1.5 * rng.normal(size=(5000, 1)), IFN(0.05, 0.3).corrupt(np.tile(topic, 6), 0)
    together = estimate(X, given).noise.false_negative
    one_by_one = [estimate(X, given[:, [tag]]).noise.false_negative for tag in range(6)]
    assert largest_error(together, 0.3) <= 0.04 < largest_error(one_by_one, 0.3)


def test_errors_that_go_together_do_not_hide_from_good_features():
    X, Y = logistic_data(6000, n_tags=6, sharpness=12)
    skipped = np.random.default_rng(1).random((6000, 1)) < 0.3
    given = Y * ~skipped
    # The rival also ranks by the row's other tags, whose absence gives a skipped row away.
    with_other_tags = np.column_stack([X, given[:, 1:].any(axis=1)])
    assert largest_error(estimate(X, given).noise.false_negative, 0.3) <= 0.04
    assert largest_error(estimate(with_other_tags, given[:, :1]).noise.false_negative, 0.3) > 0.04


def test_only_the_ranking_of_supplied_probabilities_matters():
    X, Y = logistic_data(3000)
    given = VARIED.corrupt(Y, 0)
    proba = estimate(X, given).proba
    first, second = (estimate(None, given, proba=p).rates for p in (proba, proba**3))
    np.testing.assert_allclose(first["estimate"], second["estimate"], atol=1e-3)
    np.testing.assert_allclose(first["estimate"], truth(VARIED), atol=0.07)
    rival = (estimate(None, given, proba=p, method="argmax").rates["estimate"] for p in (proba, proba**3))
    assert largest_error(*rival) > 0.01


def test_tied_scores_do_not_pick_up_the_order_of_the_rows():
    given = np.sort(np.random.default_rng(0).random((2000, 1)) < 0.4, axis=0)
    tied, in_row_order = np.full((2000, 1), 0.4), np.linspace(0.39, 0.41, 2000)[:, None]
    ours, rival = (estimate(None, given, proba=proba).rates["upper"][0] for proba in (tied, in_row_order))
    assert rival < 0.38 < ours < 0.5


def test_copies_that_share_their_errors_count_once():
    X, Y = logistic_data(800)
    given = VARIED.corrupt(Y, 0)
    once, five_times = estimate(X, given).rates, estimate(np.tile(X, (5, 1)), np.tile(given, (5, 1))).rates
    np.testing.assert_allclose(five_times["upper"], once["upper"], atol=0.06)
    copies = np.tile(X, (5, 1))
    told_apart = estimate(
        copies + 1e-3 * np.random.default_rng(0).normal(size=copies.shape), np.tile(given, (5, 1))
    ).rates
    assert largest_error(told_apart["upper"], once["upper"]) > 0.06
    assert five_times["n_anchors"].max() <= 800 < told_apart["n_anchors"].max()


def test_the_single_anchor_reads_the_extreme_probabilities():
    X, Y = logistic_data(1000, sharpness=2)
    result = estimate(X, VARIED.corrupt(Y, 0), method="argmax")
    np.testing.assert_allclose(result.noise.false_positive, result.proba.min(axis=0), atol=1e-6)
    np.testing.assert_allclose(result.noise.false_negative, 1 - result.proba.max(axis=0), atol=1e-6)


def test_constant_and_unknown_cells_do_not_stop_the_others():
    X, Y = logistic_data(5000)
    given = np.column_stack([VARIED.corrupt(Y, 0), np.zeros(5000), np.ones(5000), np.full(5000, np.nan)])
    given[np.random.default_rng(1).random(given.shape) < 0.3] = np.nan
    rates = estimate(X, given).rates
    np.testing.assert_allclose(rates["estimate"][:8], truth(VARIED), atol=0.06)
    taken_for_zeros = estimate(X, np.nan_to_num(given[:, :4])).rates
    assert largest_error(taken_for_zeros["estimate"], truth(VARIED)) > 0.06
    assert (rates[8:][["estimate", "upper", "evidence"]] == [0, 1, "none"]).all(axis=None)


def test_fixed_and_shared_rates():
    X, Y = logistic_data(4000)
    given = pd.DataFrame(IFN(0.0, 0.3).corrupt(Y, 0), columns=list("abcd"))
    result = estimate(X, given, false_positive=0.0, shared_rates=True)
    assert not result.noise.false_positive.any()
    assert (
        len(set(result.noise.false_negative))
        == 1
        < len(set(estimate(X, given, false_positive=0.0).noise.false_negative))
    )
    assert result.noise.false_negative[0] == pytest.approx(0.3, abs=0.025)
    assert list(estimate(X, given, false_negative={"b": 0.2}).rates["evidence"] == "fixed") == [
        i == 3 for i in range(8)
    ]


@pytest.mark.parametrize("supplied", [False, True])
def test_sigma_of_each_group(supplied):
    X, Y = grouped_data(6000)
    given = STSN(GROUPS, [0.3, 0.1, 0.4]).corrupt(Y, 0)
    proba = estimate(X, given).proba if supplied else None
    result = estimate(X, given, "stsn", [GROUPS[0], GROUPS[2]], proba=proba)
    np.testing.assert_allclose(result.noise.sigma, [0.3, 0.4, 0.1], atol=0.025)
    rival = single_anchor(result, given, "stsn", [GROUPS[0], GROUPS[2]])
    assert largest_error(rival.noise.sigma, [0.3, 0.4, 0.1]) > 0.025
    assert list(result.rates["target"]) == ["3,0", "2,4,5", 1]


def test_auto_splits_a_group_whose_tags_occur_together():
    X, Y = grouped_data(2000)
    with pytest.warns(UserWarning, match="occur together"):
        result = estimate(X, Y, "auto", [[3, 0], [1, 2]])
    assert isinstance(result.noise, GroupNoise)
    assert list(result.rates["parameter"][:3]) == ["sigma", "false_positive", "false_negative"]


@pytest.mark.parametrize("model", ["ifn", "stsn", "group", "ccn", "auto"])
def test_the_table_of_rates_holds_the_whole_model(model):
    X, Y = grouped_data(800)
    names = ["a, b", 'say "c"', "d -> e"]
    given = pd.DataFrame(STSN([[0, 1], [2]], 0.1).corrupt(Y[:, [3, 0, 1]], 0), columns=names)
    result = estimate(X, given, model, None if model in ("ifn", "ccn") else [names[:2]])
    np.testing.assert_allclose(noise_from_rates(result.rates, tags=names).matrix(), result.noise.matrix())
    wide, narrow = result.conf_int(0.99), result.conf_int(0.8)
    assert ((wide["lower"] <= narrow["lower"]) & (narrow["upper"] <= wide["upper"])).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "flip"}, "model must be one of"),
        ({"model": "stsn"}, "needs tag_groups"),
        ({"model": "stsn", "tag_groups": [[0, 1]]}, "more than one active tag"),
        ({"method": "verified"}, "needs Y_verified"),
        ({"level": 95}, "level"),
        ({"false_positive": 0.6, "false_negative": 0.4}, "singular"),
        ({"false_positive": [0, 0]}, "for 2 tags"),
        ({"device": "cuda:99"}, "CUDA"),
    ],
)
def test_bad_arguments_name_their_cause(settings, message):
    with pytest.raises(ValueError, match=message):
        estimate(*logistic_data(100), **settings)
