import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss, roc_auc_score

import noisyml
from noisyml import CCMN, IFN, NCEFP, NCOC, NCPLUG, NoisyClassifier, NoisyMulticlassClassifier, estimate_noise
from noisyml.cpe import TreesCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Features
from noisyml.cpe.objectives import Logistic
from noisyml.cpe.trees.bins import Bins
from noisyml.cpe.trees.growing import grow
from noisyml.labels import as_labels
from tests.cpe.pieces import Pieces

QUICK = TreesCPE(depth=3, learning_rate=0.3)
X = np.random.default_rng(0).normal(size=(1200, 3))
BANDS = (np.abs(X[:, :2]) < 0.7).astype(int)


def mixed_columns(rng, n_rows):
    """Signed and half empty; few values; empty; constant; dense; negative or empty."""
    normal, is_there = rng.normal(size=(n_rows, 3)), rng.random((n_rows, 2)) < 0.5
    few, constant = rng.integers(-1, 3, n_rows), np.ones(n_rows)
    signed, negative = normal[:, 0] * is_there[:, 0], -np.abs(normal[:, 2]) * is_there[:, 1]
    return np.column_stack([signed, few, 0 * constant, constant, normal[:, 1], negative])


def binary(targets, mask=None):
    as_heads = lambda cells: torch.tensor(cells, dtype=torch.float32)[:, None]  # noqa: E731
    return Logistic(as_heads(targets), None if mask is None else as_heads(mask))


def training_set(features, **options):
    labels = as_labels(np.zeros((features.shape[0], 1), int))
    return TrainingSet(features, labels, device="cpu", random_state=0, **options)


def fitted_proba(data, objective):
    return QUICK.train(data, [objective]).outputs(data.features).sigmoid().numpy()


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_the_sums_up_to_each_bin_are_those_of_brute_force(storage):
    rng = np.random.default_rng(0)
    features, values, groups = mixed_columns(rng, 700), rng.normal(size=(700, 2)), rng.integers(3, size=700)
    bins = Bins(storage(features))
    is_below = features[:, bins.columns] <= bins.upper_ends
    expected = np.einsum("rg,rb,rk->gbk", np.eye(3)[groups], is_below, values)
    np.testing.assert_allclose(bins.sums_up_to(values, groups), expected, atol=1e-9)
    assert np.bincount(bins.columns)[1:5].tolist() == [4, 0, 1, 255]


def test_a_tree_is_scikit_learns_where_every_value_has_a_bin():
    rng = np.random.default_rng(0)
    features = mixed_columns(rng, 200)
    targets = np.sin(features).sum(axis=1) + rng.normal(size=200)
    derivatives = np.column_stack([targets.mean() - targets, np.ones(200)])
    _, steps = grow(features, Bins(features), derivatives, depth=3, ridge=2.0)
    theirs = HistGradientBoostingRegressor(
        learning_rate=1, max_iter=1, max_depth=3, min_samples_leaf=1, l2_regularization=2.0
    ).fit(features, targets)
    np.testing.assert_allclose(steps[:, 0] + targets.mean(), theirs.predict(features), atol=1e-5)


def test_a_row_never_sees_its_own_label():
    labels = np.random.default_rng(0).integers(2, size=(1200, 1))
    data = training_set(X)
    held_out = TreesCPE().cross_fit(data, binary(labels)).sigmoid().ravel()
    assert roc_auc_score(labels, held_out) < 0.54
    assert log_loss(labels, held_out) < np.log(2) + 0.005
    assert roc_auc_score(labels, fitted_proba(data, binary(labels))) > 0.54


def test_a_soft_target_counts_as_two_weighted_rows():
    soft, folds = 0.1 + 0.7 * BANDS[:, :1], np.arange(1200) % 3
    splits = lambda folds: [(folds != fold, folds == fold) for fold in range(3)]  # noqa: E731
    rounded = X.round(1)  # so that every value has its bin, in both
    once = training_set(rounded, cv=splits(folds), sample_weight=np.full(1200, 2.0))
    weights = 2 * np.concatenate([soft, 1 - soft])[:, 0]
    twice = training_set(np.tile(rounded, (2, 1)), cv=splits(np.tile(folds, 2)), sample_weight=weights)
    hard = np.repeat([[1], [0]], 1200, axis=0)
    expected = fitted_proba(twice, binary(hard))[:1200]
    np.testing.assert_allclose(fitted_proba(once, binary(soft)), expected, atol=0.02)
    assert np.abs(expected - soft).mean() < 0.04


def test_unknown_cells_and_rows_without_weight_teach_nothing():
    is_known = np.arange(1200)[:, None] % 3 > 0
    spoiled = np.where(is_known, BANDS, 1 - BANDS)
    masked = fitted_proba(training_set(X), binary(spoiled, is_known.repeat(2, axis=1)))
    np.testing.assert_array_equal(masked, fitted_proba(training_set(X), binary(BANDS, is_known.repeat(2, 1))))
    unweighted = fitted_proba(training_set(X, sample_weight=is_known[:, 0]), binary(spoiled))
    assert max(np.abs(masked - BANDS).mean(), np.abs(unweighted - BANDS).mean()) < 0.03


def test_sparse_and_streamed_rows_get_what_dense_ones_get():
    features = mixed_columns(np.random.default_rng(0), 600)
    objective = binary(np.abs(features[:, :1]) > 0.5)
    dense, sparse = (
        QUICK.train(training_set(each), [objective]) for each in (features, sp.csr_matrix(features))
    )
    expected = dense.outputs(Features(features, "cpu"))
    for rows in (sp.csr_matrix(features), Pieces(features, 100)):
        assert torch.equal(sparse.outputs(Features(rows, "cpu")), expected)


@pytest.mark.parametrize("features", [np.zeros((60, 2)), np.ones((60, 2))])
def test_features_that_say_nothing_give_the_frequency(features):
    labels = (np.arange(60) % 4 == 0)[:, None]
    np.testing.assert_allclose(fitted_proba(training_set(features), binary(labels)), 0.25, atol=1e-5)


@pytest.mark.parametrize("learner", [NoisyClassifier, NCPLUG, NCEFP, NCOC, CCMN])
def test_each_learner_corrects_flips_that_no_line_can(learner):
    noise = IFN(0.4, 0.0)
    given = noise.corrupt(BANDS, 0)
    model = learner(noise=noise, cpe=QUICK, cv=3, random_state=0).fit(X, given)
    assert np.mean(model.predict(X) == BANDS) > 0.95
    assert np.mean(learner(noise=noise, cpe="linear", random_state=0).fit(X, given).predict(X) == BANDS) < 0.7


def test_the_rates_of_flips_in_bands_are_found():
    estimate = estimate_noise(X, IFN(0.05, 0.2).corrupt(BANDS, 0), cpe="trees", random_state=0)
    rates = estimate.rates.groupby("parameter")["estimate"].mean()
    np.testing.assert_allclose(rates[["false_positive", "false_negative"]], [0.05, 0.2], atol=0.04)


def test_clean_classes_in_bands_are_not_called_wrong():
    classes = np.digitize(np.abs(X[:, 0]), [0.4, 1.0])
    model = NoisyMulticlassClassifier(cpe=QUICK, random_state=0).fit(X, classes)
    assert model.estimate_.errors.lower == 0
    assert np.mean(model.estimate_.posterior.argmax(axis=1) != classes) <= 0.005
    assert model.score(X, classes) > 0.99


def test_votes_on_bands_are_merged_better_than_by_their_majority():
    rows = np.arange(1200).repeat(2)
    votes = noisyml.Votes(rows, np.arange(2400) % 5, IFN(0.15, 0.15).corrupt(BANDS[rows], 0))
    consensus = estimate_noise(X, votes, cpe=QUICK, cv=3, random_state=0).votes.consensus
    assert np.mean(consensus.values != BANDS) < 0.3 * np.mean(votes.majority().values != BANDS)


def test_a_frame_with_categories_is_fitted_saved_and_loaded(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"plan": rng.choice(["free", "team", "firm"], 600), "spend": rng.normal(size=600)})
    frame["tier"] = np.where((frame["plan"] == "team") ^ (frame["spend"] > 0.3), "gold", "plain")
    model = noisyml.fit(frame, labels="tier", noise="classes", cpe="trees", seed=0)
    assert np.mean(model.predict(frame) == frame["tier"]) > 0.98
    noisyml.save(model, tmp_path / "model")
    np.testing.assert_array_equal(
        noisyml.load(tmp_path / "model").predict_proba(frame), model.predict_proba(frame)
    )


@pytest.mark.parametrize(
    ("array", "spoil", "cause"),
    [
        ("columns", lambda columns: columns + 3, "features that the model does not have"),
        ("columns", lambda columns: columns - 1, "features that the model does not have"),
        ("columns", lambda columns: columns / 1, "wrong types"),
        ("thresholds", lambda thresholds: thresholds[:, 1:], "shapes"),
        ("leaves", lambda leaves: leaves[1:], "shapes"),
        ("leaves", lambda leaves: leaves * np.nan, "not numbers"),
    ],
)
def test_a_file_with_damaged_trees_is_refused(array, spoil, cause, tmp_path):
    model = NCPLUG(noise=None, cpe=TreesCPE(depth=2, max_trees=3), random_state=0).fit(X, BANDS)
    forest = model.model_.forests[0][0]
    vars(forest)[array] = spoil(getattr(forest, array))
    noisyml.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=f"trees are damaged.*{cause}"):
        noisyml.load(tmp_path / "model")


@pytest.mark.parametrize(
    "setting", [{"depth": 13}, {"max_trees": 2.5}, {"ridge": 0}, {"learning_rate": np.nan}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        NCPLUG(noise=None, cpe=TreesCPE(**setting)).fit(X, BANDS)


def test_streamed_rows_grow_the_trees_of_rows_in_memory_on_a_sample():
    cpe = TreesCPE(depth=2, learning_rate=0.3, max_rows=400)
    expected, streamed = (
        NCPLUG(noise=None, cpe=cpe, random_state=0).fit(rows, BANDS) for rows in (X, Pieces(X))
    )
    np.testing.assert_array_equal(streamed.predict_proba(X), expected.predict_proba(X))
    assert np.mean(streamed.predict(X) == BANDS) > 0.98
    assert "Model: boosted trees on a sample of 400 rows." in streamed.summary()


def test_each_fold_picks_its_columns_without_its_own_labels():
    rng = np.random.default_rng(0)
    wide, labels = rng.normal(size=(300, 1500)), rng.integers(2, size=(300, 1))
    cpe = TreesCPE(depth=2, learning_rate=0.3, max_columns=10)
    assert roc_auc_score(labels, cpe.cross_fit(training_set(wide), binary(labels)).ravel()) < 0.58
    assert (
        roc_auc_score(
            wide[:, 700] > 0, cpe.cross_fit(training_set(wide), binary(wide[:, 700:701] > 0)).ravel()
        )
        > 0.98
    )
