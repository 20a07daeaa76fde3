import io
import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from noisyml import CCN, IFN, NCPLUG, STSN, GroupNoise, NoisyClassifier
from noisyml.diagnostics import prediction_changes, regret_bound, sensitivity
from noisyml.diagnostics.bounds import boxes
from tests.diagnostics.dense import GROUPS, stochastic

FIELDS = ["surrogate_term", "noise_term", "total", "sharp_noise_term", "sharp_total"]
RATES = """target,parameter,estimate,lower,upper
cat,false_positive,0.10,0.08,0.11
cat,false_negative,0.30,0.25,0.40
dog,false_positive,0.00,0.00,0.01
dog,false_negative,0.20,0.19,0.22
"""


def worst(algorithm, truths, estimated, **options):
    table = pd.DataFrame([vars(regret_bound(algorithm, true, estimated, **options)) for true in truths])
    return table[FIELDS].max().tolist()


@pytest.mark.parametrize(
    ("algorithm", "loss"), [("ncplug", None), ("ncoc", None), ("ncefp", None), ("ncoc", "f1")]
)
def test_intervals_give_the_worst_of_a_grid_over_the_box(algorithm, loss):
    rates = pd.read_csv(io.StringIO(RATES))
    estimated = IFN([0.1, 0], [0.3, 0.2])
    table = sensitivity(algorithm, rates, loss=loss, surrogate_regrets=[0.001]).set_index("target")
    grid = np.array(list(itertools.product(*rates[["lower", "estimate", "upper"]].to_numpy())))
    for target, held in {"all": [], "cat": [2, 3], "dog": [0, 1]}.items():
        points = grid[(grid[:, held] == rates["estimate"].to_numpy()[held]).all(axis=1)]
        truths = [IFN(point[::2], point[1::2]) for point in points]
        expected = worst(algorithm, truths, estimated, loss=loss, surrogate_regret=0.001)
        assert table.loc[target, FIELDS].tolist() == pytest.approx(expected)
    assert table["rate_error"].tolist() == pytest.approx([0.1, 0.1, 0.02])


def test_sigma_on_either_side_of_the_singular_point():
    sigma = np.array([0.6, 0.3, 0.1])
    truths = [STSN(GROUPS, sigma + shift) for shift in itertools.product([-0.04, 0.04], repeat=3)]
    table = sensitivity("ncefp", STSN(GROUPS, sigma), rate_errors=0.04)
    assert table.loc[0, FIELDS].tolist() == pytest.approx(worst("ncefp", truths, STSN(GROUPS, sigma)))
    assert table["scope"].tolist() == ["all", "group", "group", "tag"]


@pytest.mark.parametrize("most_listed", [12, 3, 1])
def test_free_matrices_with_few_or_many_rates(most_listed, monkeypatch):
    monkeypatch.setattr(boxes, "MAX_LISTED_RATES", most_listed)
    matrix = 0.8 * stochastic(3, np.random.default_rng(0)) + 0.2 / 3
    truths = []
    for shift in itertools.product([-0.02, 0.02], repeat=6):
        change = np.zeros((3, 3))
        change[~np.eye(3, dtype=bool)] = shift
        truths.append(GroupNoise([[0, 1]], [matrix + change - np.diag(change.sum(axis=1))]))
    estimated = GroupNoise([[0, 1]], [matrix])
    _, noise, _, sharp, _ = worst("ncoc", truths, estimated)
    row = sensitivity("ncoc", estimated, rate_errors=[0.02]).iloc[0]
    assert (row.noise_term_exact, row.sharp_term_exact) == (most_listed == 12, most_listed > 1)
    assert row.noise_term == pytest.approx(noise) if row.noise_term_exact else row.noise_term >= noise
    assert (
        row.sharp_noise_term == pytest.approx(sharp)
        if row.sharp_term_exact
        else row.sharp_noise_term >= sharp
    )


@pytest.mark.parametrize(
    ("algorithm", "noise"),
    [
        ("ncplug", IFN(0.4, 0.5)),
        ("ncoc", STSN([[0, 1, 2]], 0.6)),
        ("ncefp", CCN([[0], [1]], [[0.6, 0.4], [0.5, 0.5]])),
    ],
)
def test_a_box_that_reaches_a_singular_model_is_vacuous(algorithm, noise):
    table = sensitivity(algorithm, noise, rate_errors=[0.1], surrogate_regrets=[0, 0.1])
    assert np.isinf(table["total"]).all()
    assert table["vacuous"].all()
    assert not table.isna().any(axis=None)


@pytest.mark.parametrize("algorithm", ["ncplug", "ncefp", "ncoc"])
def test_bounds_grow_with_the_error_at_100_tags(algorithm):
    table = sensitivity(algorithm, IFN(0.1, np.linspace(0, 0.4, 100)), rate_errors=[0, 0.01, 0.05])
    sharp = table["sharp_total"].to_numpy().reshape(101, 3)
    assert (sharp[:, 0] == 0).all()
    assert (np.diff(sharp, axis=1) > 0).all()
    assert sharp[1:, 1].argmax() == 99
    assert (sharp[0] >= sharp[1:]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rate_errors": [-0.1]}, "rate_errors"),
        ({"rate_errors": [3]}, "0.03"),
        ({"surrogate_regrets": []}, "empty"),
    ],
)
def test_bad_amounts_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        sensitivity("ncplug", IFN(0.1, 0.3), **options)


def test_a_broken_interval_is_named():
    with pytest.raises(ValueError, match="false_negative for 'dog'"):
        sensitivity("ncplug", pd.read_csv(io.StringIO(RATES.replace("0.19,0.22", "0.19,"))))


def test_an_estimate_and_its_table_agree(audit):
    table = sensitivity("ncplug", audit.estimate)
    pd.testing.assert_frame_equal(table, sensitivity("ncplug", audit.estimate.rates))
    assert table["target"].tolist() == ["all", *audit.Y.columns]


def test_changed_predictions_match_refitting_at_the_corners(audit):
    def fit(a, b):
        return make_pipeline(StandardScaler(), NCPLUG(noise=IFN(a, b), random_state=0)).fit(audit.X, audit.Y)

    classifier = fit(0.1, 0.3)
    changed = fit(0.05, 0.35).predict(audit.X) != fit(0.15, 0.25).predict(audit.X)
    table = prediction_changes(classifier, audit.X, rate_errors=[0, 0.05])
    assert not table.query("rate_error == 0")["changed_cells"].any()
    shares = table.query("rate_error > 0")["changed_cells"].tolist()
    assert shares == pytest.approx([changed.mean(), *changed.mean(axis=0)], abs=0.003)
    assert changed.mean() > 0.01
    one_corner = fit(0.05, 0.35).predict(audit.X) != classifier.predict(audit.X)
    assert shares[0] != pytest.approx(one_corner.mean(), abs=0.003)


def test_changed_predictions_default_to_the_classifiers_own_intervals(audit):
    classifier = NoisyClassifier(loss="f1", random_state=0).fit(audit.X, audit.Y)
    table = prediction_changes(classifier, audit.X)
    assert table["rate_error"].tolist() == sensitivity("ncefp", classifier.estimate_)["rate_error"].tolist()
    assert 0 < table.loc[0, "changed_cells"] < table.loc[0, "changed_rows"] <= 1
    with pytest.raises(ValueError, match="fitted noisyml classifier"):
        prediction_changes(NoisyClassifier(), audit.X)
