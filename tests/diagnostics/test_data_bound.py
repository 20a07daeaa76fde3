import numpy as np
import pandas as pd
import pytest

from noisyml import CCN, IFN, STSN, GroupNoise, estimate_noise
from noisyml.diagnostics import data_bound, measured_regret, sensitivity
from noisyml.diagnostics.bounds.boxes import readings
from noisyml.diagnostics.bounds.data_bound_f1 import f1_cell_bounds
from noisyml.diagnostics.bounds.decisions import OutOfFold
from noisyml.diagnostics.bounds.given_rates import read_boxes, widened
from tests.diagnostics.worlds import GROUPS, best_sets, fixed_estimate, regrets, world


def random_pair(kind, rng):
    """A true model, one in use, and the largest difference between their rates."""
    if kind == "ifn":
        rates = rng.uniform(0, 0.45, (2, 1, 4)) + rng.uniform(-0.1, 0.1, (2, 2, 4)) * rng.random()
        rates = rates.clip(0, 0.49).transpose(1, 0, 2)
        return IFN(*rates[0]), IFN(*rates[1]), abs(rates[0] - rates[1]).max()
    if kind == "stsn":  # σ lies on either side of its singular value
        groups, rates = [*GROUPS, [5]], (rng.random(3) + rng.uniform(-0.2, 0.2, (2, 3))).clip(0, 1)
        return STSN(groups, rates[0]), STSN(groups, rates[1]), abs(rates[0] - rates[1]).max()
    share = rng.uniform(0, 0.4)
    pairs = [(1 - share) * np.eye(size) + share * rng.dirichlet(np.ones(size), (2, size)) for size in (3, 4)]
    true, used = (GroupNoise(GROUPS, matrices) for matrices in zip(*pairs, strict=True))
    return true, used, max(abs(pair[0] - pair[1]).max() for pair in pairs)


@pytest.mark.parametrize("kind", ["ifn", "stsn", "group"])
def test_no_truth_in_the_box_loses_more_than_the_calibrated_bound(kind):
    rng, closest = np.random.default_rng(0), {"hamming": 0, "f1": 0}
    for seed in range(25):
        noise, used, error = random_pair(kind, rng)
        data = world(noise, 150, seed)
        proba, boxes = data.estimate.proba, widened(read_boxes(used)[1], error, "error")
        given = OutOfFold(None, proba).given_states(used.blocks)
        for box, states, law in zip(boxes, given, data.laws, strict=True):
            low, high = np.sort(states @ readings(box), axis=0)
            assert (low - 1e-9 <= law @ box.block.states).all()
            assert (law @ box.block.states <= high + 1e-9).all()
        real = regrets("hamming", noise, data.laws, best_sets("hamming", used, proba)).mean()
        bound = data_bound(fixed_estimate(used, proba), data.given, rate_error=error).calibrated
        assert real <= bound + 1e-9
        closest["hamming"] = max(closest["hamming"], real / (bound + 1e-9))
        any_sets = used.label_space()[rng.integers(used.n_label_sets, size=150)]
        for predicted in (any_sets, best_sets("f1", used, proba)):
            real, bound = (
                regrets("f1", noise, data.laws, predicted),
                f1_cell_bounds(boxes, given, predicted).sum(axis=1),
            )
            assert (real <= bound + 1e-5).all()
        closest["f1"] = max(closest["f1"], (real / (bound + 1e-3)).max())
    assert min(closest.values()) > (0.05 if kind == "group" else 0.25)  # a bound of 1 would not do


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_known_rates_cost_nothing(loss):
    data = world(IFN([0.1] * 5, 0.3), 500, seed=0)
    assert data_bound(data.estimate, data.given, loss=loss).at_most == pytest.approx(0, abs=1e-6)


def test_the_calibrated_hamming_bound_is_attained_and_far_below_that_for_the_worst_data():
    noise, used = IFN([0.15] * 3, 0.25), IFN([0.1] * 3, 0.3)
    data = world(noise, 2000, seed=0)
    rates = fixed_estimate(used, data.estimate.proba).rates.assign(
        lower=[0.1, 0.25] * 3, upper=[0.15, 0.3] * 3
    )
    bound = data_bound(data.estimate, data.given, rates=rates.iloc[::-1])
    real = regrets("hamming", noise, data.laws, best_sets("hamming", used, data.estimate.proba)).mean()
    assert bound.calibrated == pytest.approx(real)
    assert bound.per_tag["calibrated"].sum() == pytest.approx(real)
    assert bound.at_most <= bound.per_tag["at_most"].sum()
    assert real < bound.at_most < sensitivity("ncplug", rates)["sharp_total"][0] / 5


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_the_labels_raise_the_bound_where_the_cpe_is_not_calibrated(loss):
    noise, used = IFN([0.05] * 3, 0.35), IFN([0.1] * 3, 0.3)
    large = world(noise, 40_000, seed=99)

    def timid(data):  # probabilities that are far too low, so that a high threshold costs much
        return fixed_estimate(used, 0.55 * data.estimate.proba + 0.05)

    real = measured_regret(timid(large), large.given, noise, used, loss=loss)
    worlds = (world(noise, 1500, seed) for seed in range(20))
    bounds = [data_bound(timid(data), data.given, loss=loss, rate_error=0.05) for data in worlds]
    assert np.mean([bound.at_most >= real for bound in bounds]) >= 0.9
    assert max(bound.at_most for bound in bounds) < 3 * real
    assert max(bound.calibrated for bound in bounds) < real


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_a_bound_that_reaches_the_losss_range_says_nothing(loss):
    data = world(IFN([0.1] * 3, 0.3), 300, seed=0, concentration=(0.1, 30))
    bound = data_bound(data.estimate, data.given, loss=loss, rate_error=0.9)
    assert (bound.says_nothing, bound.at_most) == (True, 1)
    assert "says nothing" in repr(bound)
    assert not data_bound(data.estimate, data.given, loss=loss, rate_error=0.01).says_nothing


def test_listed_label_sets_are_bounded_too():
    sets = [[0, 0], [1, 0], [1, 1]]
    noise, used = (CCN(sets, (1 - share) * np.eye(3) + share / 3) for share in (0.3, 0.15))
    data = world(noise, 500, seed=0)
    estimate = fixed_estimate(used, data.estimate.proba)
    for loss in ("hamming", "f1"):
        real = regrets(loss, noise, data.laws, best_sets(loss, used, estimate.proba)).mean()
        assert 0 < real < data_bound(estimate, data.given, loss=loss, rate_error=0.05).calibrated < 0.5


def test_a_table_of_rates_is_matched_by_name_and_needs_intervals():
    data = world(IFN([0.1] * 2, 0.3), 400, seed=0)
    given = pd.DataFrame(data.given, columns=["b", "a"])
    estimate = estimate_noise(None, given, proba=data.estimate.proba)
    expected = data_bound(estimate, given).per_tag
    pd.testing.assert_frame_equal(
        data_bound(estimate, given, rates=estimate.rates.iloc[::-1]).per_tag, expected
    )
    with pytest.raises(ValueError, match="no columns lower and upper"):
        data_bound(estimate, given, rates=estimate.rates[["target", "parameter", "estimate"]])
    with pytest.raises(ValueError, match="Write 3% as"):
        data_bound(estimate, given, rate_error=3)
    with pytest.raises(ValueError, match="holds no labels"):
        data_bound(data.estimate)
