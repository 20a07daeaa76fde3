"""The automatic CPE: its pilot, its weights, its members and its saved model."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from scipy.optimize import minimize
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import noisyml
from noisyml import IFN, NCOC, NCPLUG, NoisyClassifier, NoisyMulticlassClassifier, estimate_noise
from noisyml.cpe import AutoCPE, LinearCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Features
from noisyml.cpe.data.parts import gather_rows
from noisyml.cpe.objectives import Logistic
from noisyml.cpe.stack import weights as stack_weights
from noisyml.cpe.stack.nearest import spaces_of
from noisyml.cpe.stack.pilot import Pilot
from noisyml.cpe.stack.survey import Survey, find_vectors
from noisyml.evaluation import f1_score
from noisyml.labels import as_labels
from tests.cpe.pieces import Pieces

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 4))
LINE, BAND = (X @ [1, 1, -1, 0.5] > 0).astype(int), (np.abs(X[:, 0]) < 0.7).astype(int)
TRUE = np.column_stack([LINE, BAND])
GIVEN = IFN(0.05, 0.2).corrupt(TRUE, 0)


def training_set(features, **options):
    labels = as_labels(np.zeros((features.shape[0], 1), int))
    return TrainingSet(features, labels, device="cpu", random_state=0, **options)


def binary(targets):
    return Logistic(torch.tensor(targets, dtype=torch.float32).reshape(len(targets), 1, -1))


def pilot_of(features, labels):
    data = training_set(features)
    return Pilot(Survey.of(data), binary(labels), LinearCPE().cross_fit(data, binary(labels)))


def words_and_vectors(n_rows=700):
    """Sparse words that tell half of a tag, and two vectors of length 1. The second tells the rest."""
    rng = np.random.default_rng(1)
    words = sp.hstack(
        [sp.random(n_rows, *shape, "csr", random_state=1) for shape in ((40, 0.3), (260, 0.01))], "csr"
    )
    vectors = [normalize(rng.normal(size=(n_rows, size))) for size in (10, 12)]
    halves = [words[:, :40] @ rng.normal(size=40), vectors[1] @ rng.normal(size=12)]
    true = (sum(half / half.std() for half in halves) > 0).astype(int)[:, None]
    return sp.hstack([words, *vectors], format="csr", dtype=np.float32), true


@pytest.fixture(scope="module")
def mixed_model():
    return NoisyClassifier(random_state=0).fit(X, GIVEN)


def test_where_a_line_fits_it_is_exactly_the_linear_cpe():
    automatic, linear = (
        NoisyClassifier(cpe=cpe, random_state=0).fit(X, GIVEN[:, :1]) for cpe in ("auto", "linear")
    )
    np.testing.assert_array_equal(automatic.predict_proba(X), linear.predict_proba(X))
    np.testing.assert_array_equal(automatic.estimate_.proba, linear.estimate_.proba)
    assert "Model: a linear model." in automatic.summary()


def test_only_the_tag_that_needs_trees_gets_them(mixed_model):
    *_, trees = mixed_model.model_.parts
    assert trees.places.tolist() == [1]
    assert "boosted trees (" in mixed_model.cpe_description_
    assert "boosted trees (" in mixed_model.estimate_.notes()[0]
    assert np.all(np.mean(mixed_model.predict(X) == TRUE, axis=0) > 0.93)


def test_a_saved_stack_predicts_as_before(mixed_model, tmp_path):
    noisyml.save(mixed_model, tmp_path / "model")
    loaded = noisyml.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), mixed_model.predict_proba(X))
    assert loaded.summary().startswith(mixed_model.summary().partition("Between")[0][:200])


def test_a_file_with_a_damaged_stack_is_refused(mixed_model, tmp_path, monkeypatch):
    monkeypatch.setitem(vars(mixed_model.model_.parts[-1]), "places", np.array([2]))
    noisyml.save(mixed_model, tmp_path / "model")
    with pytest.raises(ValueError, match="stack is damaged"):
        noisyml.load(tmp_path / "model")


def test_a_papers_learner_stays_linear_and_estimates_its_noise_with_the_stack():
    model = NCPLUG(random_state=0).fit(X, GIVEN)
    assert model.cpe_description_ == "a linear model"
    assert "boosted trees" in model.estimate_.witness.description
    np.testing.assert_allclose(model.noise_.false_negative, 0.2, atol=0.06)


def test_a_learner_with_known_noise_finds_its_trees_without_an_estimate():
    model = NCOC(loss="f1", noise=IFN(0.05, 0.2), cpe="auto", cv=2, random_state=0).fit(X, GIVEN)
    linear = NCOC(loss="f1", noise=IFN(0.05, 0.2), random_state=0).fit(X, GIVEN)
    assert f1_score(TRUE, model.predict(X)) > f1_score(TRUE, linear.predict(X)) + 0.05


@pytest.mark.parametrize(
    ("shape", "search"),
    [
        (np.abs(X[:, 0]) < 0.7, "in_columns"),
        (X[:, 1] * X[:, 3] > 0, "in_columns"),
        (X[:, 0] * X[:, 1] * X[:, 2] > 0, "among_nearest"),
    ],
    ids=["a band", "a pair", "three together"],
)
def test_the_pilot_finds_a_pattern_under_noise(shape, search):
    labels = IFN(0.1, 0.2).corrupt(shape[:, None].astype(int), 0)
    assert getattr(pilot_of(X, labels), search).item() > 0.1


def test_the_pilot_takes_neither_noise_nor_a_wrong_calibration_for_a_pattern():
    found = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(600, 5))
        true = features @ rng.normal(size=(5, 4)) + rng.normal(size=4) > 0.3 * rng.logistic(size=(600, 4))
        pilot = pilot_of(features, IFN(0.1, 0.3).corrupt(true.astype(int), seed))
        found.append(pilot.in_columns.any() or pilot.among_nearest.any())
    assert sum(found) <= 1


def test_the_weights_are_those_of_a_plain_optimiser(monkeypatch):
    for name in ("HEAD_DEVIATION", "WEIGHT_DEVIATION", "CONSTANT_DEVIATION"):
        monkeypatch.setattr(stack_weights, name, 1e3)
    labels = RNG.random(1000) < 1 / (1 + np.exp(-(0.5 * X[:, 0] + 1.5 * X[:, 1] - X[:, 2] - 1)))
    members = [torch.tensor(X[:, at] + at, dtype=torch.float32)[:, None, None] for at in range(3)]
    found = stack_weights.fit_weights(
        training_set(X), binary(labels), members, torch.ones(3, 1, dtype=torch.bool)
    )

    def loss(values):
        return log_loss(labels, 1 / (1 + np.exp(-((X[:, :3] + np.arange(3)) @ values[:3] + values[3]))))

    expected = minimize(loss, np.ones(4), bounds=[(0, None)] * 3 + [(None, None)]).x
    np.testing.assert_allclose([*found.by_member[:, 0], found.constants.item()], expected, atol=0.03)
    assert found.by_member[2] == 0


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix, Pieces])
def test_the_nearest_rows_are_scikit_learns_among_the_other_folds(storage):
    data = training_set(storage(X))
    (space,), folds = spaces_of(Survey.of(data)), data.folds.numpy()
    nearest, _ = space.nearest(X[folds == 2], data.folds[data.folds == 2])
    others, scaled = np.flatnonzero(folds != 2), X / X.std(axis=0)
    expected = NearestNeighbors(n_neighbors=30).fit(scaled[others]).kneighbors(scaled[folds == 2])[1]
    assert np.mean(nearest.numpy() == others[expected]) > 0.999


def test_no_member_lets_a_row_see_its_own_label():
    features, true = words_and_vectors()
    labels = np.random.default_rng(0).integers(2, size=true.shape)
    assert roc_auc_score(labels, estimate_noise(features, labels, random_state=0).proba) < 0.56


def test_vectors_are_found_beside_any_columns_and_where_some_are_missing():
    features = words_and_vectors()[0][:32].toarray()
    features[::5, 310:] = 0
    found = find_vectors(np.hstack([X[:32], features, X[:32]]))
    assert [(run[0], run[-1]) for run in found] == [(304, 313), (314, 325)]
    assert find_vectors(np.hstack([X[:32]] * 5)) == find_vectors(normalize(features[:, :300])) == []


def test_words_and_vectors_together_beat_either(tmp_path):
    features, true = words_and_vectors(1400)
    fitted = [
        NoisyClassifier(noise=None, random_state=0).fit(features[:700, columns], true[:700])
        for columns in (slice(None), slice(300), slice(300, None))
    ]
    both, words, vectors = (
        np.mean(model.predict(features[700:, columns]) != true[700:])
        for model, columns in zip(fitted, (slice(None), slice(300), slice(300, None)), strict=True)
    )
    assert both < 0.8 * min(words, vectors)
    assert "words" in fitted[0].cpe_description_
    assert "encoder's vectors" in fitted[0].cpe_description_
    noisyml.save(fitted[0], tmp_path / "model")
    np.testing.assert_array_equal(
        noisyml.load(tmp_path / "model").predict(features), fitted[0].predict(features)
    )


def test_the_nearest_rows_judge_the_labels_and_stay_out_of_the_model(tmp_path):
    rng = np.random.default_rng(0)
    topics = rng.integers(12, size=1200)
    vectors = normalize(rng.normal(size=(12, 8))[topics] + 0.3 * rng.normal(size=(1200, 8))).astype(
        np.float32
    )
    model = NoisyMulticlassClassifier(cv=3, random_state=0).fit(vectors, topics % 2)
    assert model.estimate_.witness.helpers == ("the nearest rows",)
    assert "nearest" not in model.cpe_description_
    noisyml.save(model, tmp_path / "model")
    assert vectors[7].tobytes() not in (tmp_path / "model").read_bytes()


def test_streamed_rows_get_the_stack_of_rows_in_memory():
    expected, streamed = (AutoCPE().cross_fit(training_set(rows), binary(GIVEN)) for rows in (X, Pieces(X)))
    np.testing.assert_allclose(streamed.sigmoid(), expected.sigmoid(), atol=0.01)
    assert roc_auc_score(BAND, streamed[:, 0, 1]) > 0.95


def test_trees_on_a_sample_say_so(monkeypatch):
    monkeypatch.setattr("noisyml.cpe.stack.members.TREE_ROWS", 500)
    estimate = estimate_noise(Pieces(X), GIVEN, random_state=0)
    assert "boosted trees on a sample of 500 rows" in estimate.notes()[0]
    assert roc_auc_score(BAND, estimate.proba[:, 1]) > 0.95


def test_a_sample_is_the_same_in_any_order_and_leaves_out_rows_without_weight():
    order, weights = RNG.permutation(1000), np.arange(1000) % 2
    drawn = training_set(X, sample_weight=weights).drawn_rows(300)
    np.testing.assert_array_equal(
        order[training_set(X[order], sample_weight=weights[order]).drawn_rows(300)], drawn
    )
    assert weights[drawn].all()
    np.testing.assert_array_equal(gather_rows(Features(Pieces(X), "cpu"), drawn).toarray(), X[drawn])


def test_a_rare_tag_with_no_row_among_those_that_ask_does_not_pass_for_a_pattern(monkeypatch):
    """Their residuals are all tiny and of one sign. Of a thousand classes, some are always so."""
    monkeypatch.setattr("noisyml.cpe.stack.pilot.ASKING_ROWS", 1000)
    rng, Y = np.random.default_rng(0), np.zeros((3000, 10), dtype=np.float32)
    Y[np.arange(30), np.arange(30) // 3] = 1
    X = rng.normal(size=(3000, 10)) + 12 * Y
    survey = Survey.of(TrainingSet(X, as_labels(Y), random_state=0))
    logits = torch.tensor(rng.normal(-6, 0.1, (3000, 1, 10)), dtype=torch.float32)
    pilot = Pilot(survey, Logistic(torch.tensor(Y)[:, None]), logits)
    is_unasked = ~Y[survey.rows[:1000]].any(axis=0)
    assert pilot.among_nearest[0, is_unasked].max() < 0.01
