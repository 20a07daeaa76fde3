import numpy as np
import pytest
from scipy.stats import binomtest

from noisyml import IFN, STSN, estimate_noise, rows_to_verify
from noisyml.estimation.rates.anchor_curve import AnchorCurve
from tests.diagnostics.simulated import first_rows
from tests.simulation import GROUPS, grouped_data, logistic_data


def test_verified_rates_are_exact_binomial_counts():
    _, Y = logistic_data(500)
    given, verified = IFN(0.1, 0.3).corrupt(Y, 0), first_rows(Y, 300)
    verified[::3, 0] = np.nan
    rate = estimate_noise(None, given, Y_verified=verified, method="verified", level=0.9).rates.iloc[1]
    expected = binomtest(int((given[verified[:, 0] == 1, 0] == 0).sum()), int((verified[:, 0] == 1).sum()))
    assert (rate.estimate, rate.n_anchors, rate.evidence) == (
        pytest.approx(expected.statistic),
        expected.n,
        "verified",
    )
    np.testing.assert_allclose([rate.lower, rate.upper], expected.proportion_ci(0.9))


@pytest.mark.parametrize("method", ["auto", "verified"])
def test_two_sided_intervals_cover(method):
    covered = {0.95: [], 0.8: [], 0.99999: []}  # the levels other than 0.95 are rivals: too narrow, too wide
    for seed in range(4):
        X, Y = logistic_data(600, n_tags=50, sharpness=1, seed=seed)
        rates = np.random.default_rng(seed).uniform(0.02, 0.4, (50, 2))
        given = IFN(*rates.T).corrupt(Y, seed)
        found = estimate_noise(X, given, Y_verified=first_rows(Y, 200), method=method, random_state=0)
        for level, hits in covered.items():
            bounds = found.rates if level == found.level else found.conf_int(level)
            hits += list((bounds["lower"] <= rates.ravel()) & (rates.ravel() <= bounds["upper"]))
    ours, too_narrow, too_wide = map(np.mean, covered.values())
    assert too_narrow < 0.94 <= ours < 0.995 <= too_wide


def test_verified_rows_overrule_anchors_when_errors_depend_on_the_features():
    X, Y = logistic_data(6000, n_tags=1, sharpness=50, n_features=1)
    hard = np.abs(X) < np.median(np.abs(X[Y[:, 0] == 1]))
    given = Y * ~(hard & (np.random.default_rng(1).random(Y.shape) < 0.8))
    assert estimate_noise(X, given, random_state=0).noise.false_negative[0] < 0.05
    found = estimate_noise(X, given, Y_verified=first_rows(Y, 1000), random_state=0)
    assert found.noise.false_negative[0] == pytest.approx(0.4, abs=0.06)


def test_rows_picked_for_looking_wrong_set_no_rate():
    X, Y = logistic_data(2000)
    given = IFN(0.1, 0.3).corrupt(Y, 0)
    picked = {"Y_verified": np.where(given != Y, Y, np.nan), "verified_sampling": "selected"}
    unchecked = estimate_noise(X, given, random_state=0).noise
    assert estimate_noise(X, given, random_state=0, **picked).noise == unchecked
    taken_for_random = estimate_noise(X, given, random_state=0, Y_verified=picked["Y_verified"])
    assert (taken_for_random.noise, taken_for_random.verified_sampling) == (unchecked, "selected")


def test_verified_rows_see_a_sigma_beyond_the_singular_point():
    X, Y = grouped_data(2000)
    given = STSN(GROUPS, 0.8).corrupt(Y, 0)
    found = estimate_noise(X, given, "stsn", GROUPS, Y_verified=first_rows(Y, 1000), random_state=0)
    np.testing.assert_allclose(found.noise.sigma, 0.8, atol=0.04)
    assert estimate_noise(X, given, "stsn", GROUPS, random_state=0).noise.sigma.max() < 0.7


def test_anchor_bounds_are_binomial_bounds_at_a_shared_level():
    curve = AnchorCurve(np.array([25, 38, 56]), np.array([0, 9, 56]))
    expected = [
        binomtest(k, n, alternative="less").proportion_ci(0.99).high for k, n in ((0, 25), (9, 38), (56, 56))
    ]
    np.testing.assert_allclose(curve.upper(0.97), expected)


def test_rows_to_verify_gives_the_wanted_width():
    rows = rows_to_verify(0.1, rate=0.3, share=0.2)
    interval = binomtest(round(0.06 * rows), round(0.2 * rows)).proportion_ci()
    assert interval.high - interval.low == pytest.approx(0.1, abs=0.002)
    with pytest.raises(ValueError, match="width=0"):
        rows_to_verify(0)
