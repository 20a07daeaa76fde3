from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, hamming_loss

from noisyml import IFN, NCPLUG, STSN, estimate_noise
from noisyml.diagnostics import measured_regret
from noisyml.evaluation import corrected_score
from noisyml.losses import MatrixLoss
from tests.diagnostics.worlds import GROUPS, best_sets, world

CASES = {
    "ifn": (IFN([0.1] * 5, 0.3), IFN([0.25] * 5, 0.1)),
    "stsn": (STSN([*GROUPS, [5], [6]], 0.3), STSN([*GROUPS, [5], [6]], 0.0)),
}


def true_loss(loss, true, predicted):
    if loss == "hamming":
        return hamming_loss(true, predicted)
    return 1 - f1_score(true, predicted, average="samples", zero_division=1)


@pytest.mark.parametrize("loss", ["hamming", "f1"])
@pytest.mark.parametrize("case", CASES)
def test_it_finds_the_extra_loss_on_the_hidden_true_labels(case, loss):
    noise, used = CASES[case]
    data = world(noise, 20_000, seed=0)
    decisions = [best_sets(loss, model, data.estimate.proba) for model in (used, noise)]
    real, naive = (
        true_loss(loss, labels, decisions[0]) - true_loss(loss, labels, decisions[1])
        for labels in (data.true, data.given)
    )
    regret = measured_regret(data.estimate, data.given, noise, used, loss=loss)
    assert abs(regret - real) < 3 * regret.standard_error < real / 2
    assert abs(naive - real) > 3 * regret.standard_error
    assert regret.unbiased
    assert regret.per_tag["regret"].sum() == pytest.approx(regret)
    changed = (decisions[0] != decisions[1]).mean(axis=0)
    assert regret.per_tag["changed"].to_numpy() == pytest.approx(changed, abs=1e-3)


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_the_standard_error_is_the_spread_over_new_data(loss):
    noise, used = CASES["ifn"]
    worlds = (world(noise, 400, seed) for seed in range(100))
    runs = [measured_regret(data.estimate, data.given, noise, used, loss=loss) for data in worlds]
    assert np.mean([run.standard_error for run in runs]) == pytest.approx(np.std(runs), rel=0.2)
    parts = pd.DataFrame([run.per_tag.iloc[0] for run in runs])
    assert parts["standard_error"].mean() == pytest.approx(parts["regret"].std(), rel=0.2)


def test_the_hamming_decisions_are_ncplugs():
    noise, used = CASES["ifn"]
    data = world(noise, 600, seed=1)
    X = np.log(data.estimate.proba)
    fitted = NCPLUG(noise=None, random_state=0).fit(X, data.given)
    scores = []
    estimate = replace(data.estimate, proba=fitted.predict_proba(X))
    for model in (used, noise):
        fitted.coding_ = replace(fitted.coding_, noise=model)
        scores.append(corrected_score(data.given, fitted.predict(X), noise))
    assert measured_regret(estimate, data.given, noise, used) == pytest.approx(scores[0] - scores[1])


def test_with_many_tags_f1_is_corrected_to_first_order_and_stays_precise():
    noise, used = IFN([0.1] * 60, 0.3), IFN([0.04] * 60, 0.3)
    data = world(noise, 2000, seed=0, concentration=(0.03, 1.5))
    regret = measured_regret(data.estimate, data.given, noise, used, loss="f1")
    decisions = [best_sets("f1", model, data.estimate.proba) for model in (used, noise)]
    real = true_loss("f1", data.true, decisions[0]) - true_loss("f1", data.true, decisions[1])
    assert not regret.unbiased
    assert abs(regret - real) < 3 * regret.standard_error < real
    assert corrected_score(data.given, decisions[1], noise, "f1").standard_error > 5 * regret.standard_error


def test_only_the_tag_with_wrong_rates_has_a_part_and_tags_go_by_name():
    data = world(IFN([0.1] * 3, 0.3), 3000, seed=0)
    given = pd.DataFrame(data.given, columns=["a", "b", "c"])
    estimate = estimate_noise(None, given, proba=data.estimate.proba)
    used = IFN({"c": 0.4, "a": 0.1, "b": 0.1}, 0.3)
    parts = measured_regret(estimate, given, IFN(0.1, 0.3), used).per_tag.set_index("tag")["regret"]
    assert parts["c"] > 0 == parts["a"] == parts["b"]
    assert measured_regret(estimate, given, estimate, estimate.rates) == 0


@pytest.mark.parametrize("loss", ["hamming", "f1"])
def test_unknown_rows_are_left_out(loss):
    noise, used = CASES["ifn"]
    data = world(noise, 1000, seed=0)
    holes = np.where(np.arange(1000)[:, None] < 600, data.given, np.nan)
    first = replace(data.estimate, proba=data.estimate.proba[:600], n_rows=600)
    regret = measured_regret(data.estimate, holes, noise, used, loss=loss)
    expected = measured_regret(first, data.given[:600], noise, used, loss=loss)
    assert (regret, regret.standard_error) == pytest.approx((expected, expected.standard_error))


def test_bad_input_names_its_cause():
    noise = IFN([0.1] * 2, 0.3)
    data = world(noise, 50, seed=0)
    good = {"estimate": data.estimate, "Y": data.given, "noise": noise, "used": None}
    for change, message in [
        ({"estimate": replace(data.estimate, proba=None)}, "no out-of-fold probabilities"),
        ({"Y": data.given[:9]}, "9 rows"),
        ({"used": IFN([0.1] * 3, 0.3)}, "used must be for the estimate's tags"),
        ({"noise": 0.3}, "noise must be a noise model"),
        ({"loss": MatrixLoss(noise.label_space(), 1 - np.eye(4))}, "must be 'hamming', 'f1'"),
        ({"Y": data.given * [1, np.nan], "loss": "f1"}, "enough known cells"),
    ]:
        with pytest.raises(ValueError, match=message):
            measured_regret(**good | change)
