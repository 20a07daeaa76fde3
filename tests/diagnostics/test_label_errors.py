import numpy as np
import pandas as pd
import pytest

from noisyml import CCN, IFN, STSN, estimate_noise, find_label_errors
from noisyml.diagnostics.suspects import Suspects
from noisyml.estimation import NoiseEstimate
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.tags.error_counts import expected_errors
from noisyml.labels import as_labels
from noisyml.losses import base
from tests.diagnostics.dense import random_model
from tests.diagnostics.simulated import clean_data, first_rows

PETS = STSN([["cat", "dog", "fox"], ["rain"]], 0.2)


def as_matrix(errors):
    return errors.pivot(index="row", columns="tag", values="probability").to_numpy()


@pytest.mark.parametrize("kind", ["ifn", "stsn", "group", "ccn"])
def test_probabilities_follow_bayes_rule_over_whole_label_sets(kind):
    rng = np.random.default_rng(0)
    noise = random_model(kind, rng)
    if kind == "ccn":  # as many sets as the tags' marginals can settle
        noise = CCN([[0, 0], [1, 0], [1, 1]], random_model("group", rng).matrices[0])
    sets, C = noise.label_space(), noise.matrix()
    eta = np.ones((30, 1))
    for block in noise.blocks:
        own = rng.dirichlet(np.full(len(block.states), 8), 30)
        eta = (eta[:, :, None] * own[:, None]).reshape(30, -1)
    given = rng.integers(len(sets), size=30)
    joint = eta * C[:, given].T
    expected = np.abs(sets[given] - joint @ sets / joint.sum(axis=1, keepdims=True))
    errors = find_label_errors(None, sets[given], proba=eta @ C @ sets, noise=noise, min_probability=0)
    np.testing.assert_allclose(as_matrix(errors), expected, atol=2e-3 if kind == "ccn" else 1e-5)
    assert list(errors.columns[:6]) == ["row", "tag", "given", "suggested", "probability", "fix"]
    assert errors["probability"].is_monotonic_decreasing


def test_fixes_add_remove_and_swap():
    Y = pd.DataFrame([[1, 0, 0, 0], [0, 0, 1, 1]], columns=PETS.tags, index=["x", "y"])
    proba = [[0.1, 0.8, 0.1, 0.79], [0.1, 0.1, 0.8, 0.21]]
    errors = find_label_errors(None, Y, proba=proba, noise=PETS).sort_values(["row", "tag"])
    assert errors.drop(columns="probability").fillna("").to_numpy().tolist() == [
        ["x", "cat", 1, 0, "swap", "dog"],
        ["x", "dog", 0, 1, "swap", "cat"],
        ["x", "rain", 0, 1, "add", ""],
        ["y", "rain", 1, 0, "remove", ""],
    ]


def test_verified_cells_are_settled_and_unknown_cells_left_out():
    Y = pd.DataFrame([[1, 0, 0, 0], [1, 0, 0, np.nan], [0, 0, 0, 1]], columns=PETS.tags)
    verified = [[1, np.nan, np.nan, 1], [np.nan, 0, np.nan, 1], [1, 0, 0, np.nan]]
    proba = np.tile([0.1, 0.8, 0.1, 0.2], (3, 1))
    errors = find_label_errors(None, Y, proba=proba, noise=PETS, Y_verified=verified, min_probability=0)
    wrong = errors.pivot(index="row", columns="tag", values="probability")
    assert wrong.loc[0].tolist() == [0, 0, 0, 1]
    assert wrong.loc[1, "dog"] == 0
    assert wrong.loc[1, "cat"] == pytest.approx(wrong.loc[1, "fox"])
    assert wrong.loc[2, "cat"] == 1  # although switching never hides a group
    assert len(errors) == 11


def test_the_estimates_own_verified_rows_are_settled(audit):
    estimate = estimate_noise(
        None, audit.Y, proba=audit.estimate.proba, Y_verified=first_rows(audit.true, 100)
    )
    errors = find_label_errors(None, audit.Y.to_numpy(), estimate=estimate).query("row < 100")
    assert (errors["probability"] == 1).all()
    assert len(errors) == (audit.Y.to_numpy() != audit.true)[:100].sum()


def test_order_survives_beyond_the_rates_and_at_zero_rates():
    proba = np.linspace(0, 1, 101)[:, None]
    errors = find_label_errors(None, np.ones((101, 1)), proba=proba, noise=IFN(0.2, 0.3), min_probability=0)
    assert errors["row"].tolist() == list(range(101))
    assert errors["probability"].is_unique
    Y = (proba > 0.5).astype(int)
    estimate = estimate_noise(None, Y, proba=proba)
    assert not estimate.rates["estimate"].any()
    assert (find_label_errors(None, Y, estimate=estimate, min_probability=0)["probability"] > 0).all()


def test_a_rate_known_to_be_zero_flags_nothing(audit):
    errors = find_label_errors(None, audit.Y, proba=audit.estimate.proba, noise=IFN(0, 0.3))
    assert set(errors["fix"]) == {"add"}
    assert "remove" in set(
        find_label_errors(None, audit.Y, proba=audit.estimate.proba, noise=IFN(0.1, 0.3))["fix"]
    )


def test_from_features_alone_the_flagged_labels_are_wrong():
    X, q, true = clean_data(4000, 3, np.random.default_rng(1))
    Y = IFN(0.1, 0.3).corrupt(true, random_state=1)
    estimate = estimate_noise(X, Y, random_state=0)
    errors = find_label_errors(X, Y, random_state=0)
    right = true[errors["row"], errors["tag"]] == errors["suggested"]
    disagreeing = (estimate.proba > 0.5) != Y  # the rival flags these, whatever the rates
    best = np.where(Y, 0.1 * (1 - q) > 0.7 * q, 0.3 * q > 0.9 * (1 - q))  # knowing the rates and q
    assert right.mean() > (true != Y)[best].mean() - 0.015 > (true != Y)[disagreeing].mean()
    assert right.sum() > 0.97 * (true != Y)[best].sum()


def test_probabilities_are_calibrated_given_calibrated_input(audit):
    Y, proba = audit.Y.to_numpy(), audit.estimate.proba

    def largest_gap(probability):
        cells = pd.DataFrame({"probability": probability.ravel(), "wrong": (audit.true != Y).ravel()})
        bins = cells.groupby(np.digitize(cells["probability"], [0.1, 0.5, 0.8])).mean()
        return (bins["wrong"] - bins["probability"]).abs().max()

    ours = as_matrix(find_label_errors(None, Y, proba=proba, min_probability=0))
    disagreement = np.abs(Y - proba)  # the rival takes the given label's probability for the true label's
    assert largest_gap(ours) <= 0.08 < largest_gap(disagreement)


def test_unsettled_rates_still_rank_labels_but_a_fixed_rate_holds():
    entries = (Rate(0, "false_positive", 0, (0, 1)), Rate(0, "false_negative", 0, (1, 0), evidence="fixed"))
    proba = np.array([[0.2], [0.6], [0.9]])
    estimate = NoiseEstimate(
        noise=IFN([0], 0), entries=entries, tags=(0,), n_rows=3, method="auto", proba=proba
    )
    errors = find_label_errors(None, [[1], [1], [0]], estimate=estimate, min_probability=0)
    assert errors["probability"].tolist() == pytest.approx([0.4, 0.2, 0], abs=1e-3)


def test_columns_are_matched_by_name_and_keep_their_names(audit):
    expected = find_label_errors(None, audit.Y, estimate=audit.estimate)
    backwards = {"Y": audit.Y.iloc[:, ::-1], "proba": audit.estimate.proba[:, ::-1]}
    pd.testing.assert_frame_equal(find_label_errors(None, estimate=audit.estimate, **backwards), expected)
    unnamed = estimate_noise(None, audit.Y.to_numpy(), proba=audit.estimate.proba)
    pd.testing.assert_frame_equal(find_label_errors(None, audit.Y, estimate=unnamed), expected)


def test_chunks_and_limits_do_not_change_the_list(audit, monkeypatch):
    whole = find_label_errors(None, audit.Y, proba=audit.estimate.proba, noise=audit.estimate.noise)
    monkeypatch.setattr(base, "CHUNK_CELLS", 20_000)
    chunked = find_label_errors(None, audit.Y, proba=audit.estimate.proba, noise=audit.estimate.noise)
    pd.testing.assert_frame_equal(chunked, whole)
    suspects = Suspects.of(audit.estimate, as_labels(audit.Y))
    np.testing.assert_array_equal(suspects.cells(0, limit=30), suspects.cells(0.5)[:30])


def test_expected_errors_match_the_errors_made():
    rng = np.random.default_rng(2)
    noise = random_model("group", rng)
    true = noise.label_space()[
        rng.choice(noise.n_label_sets, 100_000, p=rng.dirichlet([0.2] * noise.n_label_sets))
    ]
    Y = noise.corrupt(true, random_state=0)
    made = pytest.approx((true != Y).sum(axis=0), rel=0.05)
    assert expected_errors(noise.blocks, as_labels(Y)) == made
    # The rival applies the rates to the given labels, as if they were the true ones.
    assert (noise.corrupt(Y, random_state=1) != Y).sum(axis=0) != made


def test_bad_arguments_are_named(audit):
    with pytest.raises(ValueError, match="Pass X, or proba"):
        find_label_errors(None, audit.Y)
    with pytest.raises(ValueError, match="made from 2,000"):
        find_label_errors(None, audit.Y[:10], estimate=audit.estimate)
    with pytest.raises(ValueError, match="not both"):
        find_label_errors(None, audit.Y, estimate=audit.estimate, noise=IFN(0.1, 0.1))
    with pytest.raises(ValueError, match="min_probability"):
        find_label_errors(None, audit.Y, estimate=audit.estimate, min_probability=50)
    with pytest.raises(ValueError, match="row 0"):
        find_label_errors(None, [[1, 1]], proba=[[0.5, 0.5]], noise=STSN([[0, 1]], 0.1))
    with pytest.raises(ValueError, match="min_probabilty"):
        find_label_errors(None, audit.Y, estimate=audit.estimate, min_probabilty=0.1)


@pytest.mark.filterwarnings("ignore:.* fewer than 5 positive rows")
def test_the_few_rows_of_a_rare_tag_are_not_flagged_for_being_few():
    rng = np.random.default_rng(0)
    frequencies = np.r_[0.4, np.full(10, 0.001)]
    proba = frequencies * rng.uniform(0.5, 1.5, (5000, 11))
    Y = rng.random(proba.shape) < proba
    errors = find_label_errors(None, Y, estimate=estimate_noise(None, Y, proba=proba), min_probability=0)
    rare = errors.query("tag > 0 and given == 1")
    assert len(rare) > 30
    assert (rare["probability"] >= 0.5).mean() < 0.05
