import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone

from noisyml import NCPLUG, load, save
from noisyml.evaluation import average_precision, hamming_loss
from noisyml.partial import FPML, NATAL, PARVLS, PASE, PMLMD, UPML

QUICK = {"learning_rate": 0.02, "max_epochs": 12}
MODELS = [
    PASE(hidden=16, **QUICK),
    PMLMD(hidden=16, **QUICK),
    FPML(),
    NATAL(),
    PARVLS(),
    UPML(hidden=16, **QUICK),
    UPML("ranking", hidden=16, **QUICK),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__ + getattr(model, "loss", ""))
def model(request):
    return clone(request.param).set_params(random_state=0, device="cpu")


def test_the_candidates_taken_as_true_miss_the_bounds_that_the_learners_meet(problem):
    rival = NCPLUG(noise=None, random_state=0).fit(problem.X, problem.S)
    assert hamming_loss(problem.Y_test, rival.predict(problem.X_test)) > 0.25
    assert (rival.predict_proba(problem.X).mean(axis=0) - problem.Y.mean(axis=0) > 0.07).all()


def test_learns_the_true_tags(model, problem):
    X, S, V = problem.X.copy(), problem.S.copy(), problem.V.copy()
    scores = model.fit(X, S, Y_verified=V).decision_function(problem.X_test)
    predicted = model.predict(problem.X_test)
    assert average_precision(problem.Y_test, scores) > 0.9
    assert average_precision(problem.Y_test, np.roll(scores, 1, axis=0)) < 0.9  # another row's scores
    assert hamming_loss(problem.Y_test, predicted) < 0.22  # predicting no tag costs 0.31
    np.testing.assert_array_equal(predicted, scores > 0)
    for passed, original in zip((X, S, V), (problem.X, problem.S, problem.V), strict=True):
        np.testing.assert_array_equal(passed, original)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_learns_on_cuda_and_predicts_on_the_cpu(model, problem, container):
    model.set_params(device="cuda").fit(container(problem.X), problem.S, problem.V)
    on_gpu = model.predict(container(problem.X_test))
    assert hamming_loss(problem.Y_test, on_gpu) < 0.25
    assert np.mean(on_gpu == model.set_params(device="cpu").predict(problem.X_test)) > 0.99


def test_sparse_features_and_named_tags_give_the_same_model(model, problem):
    X, names = np.maximum(problem.X, 0), np.array(list("abcd"))
    plain = clone(model).fit(X, problem.S, problem.V)
    verified = pd.DataFrame(problem.V[:100], columns=names).iloc[::-1, ::-1]
    model.fit(sp.csr_matrix(X), [names[row == 1].tolist() for row in problem.S], verified)
    assert np.mean(model.predict(sp.csr_matrix(X)) == plain.predict(X)) > 0.99
    assert model.predict_tags(X[:20]) == [names[row == 1].tolist() for row in plain.predict(X[:20])]


def test_unknown_cells_are_not_taken_for_absent_tags(model, problem):
    rng = np.random.default_rng(0)
    hidden = rng.random(problem.Y.shape) < 0.6
    Y, V = np.where(hidden, np.nan, problem.Y), np.where(rng.random(problem.V.shape) < 0.3, np.nan, problem.V)

    def recall(Y, V):
        return model.fit(problem.X, Y, V).predict(problem.X_test)[problem.Y_test == 1].mean()

    assert recall(Y, V) > 0.65
    assert recall(np.nan_to_num(Y), np.where(np.isnan(V), V, np.nan_to_num(Y))) < 0.65  # gaps read as zeros


@pytest.mark.parametrize("density", [0.05, 0.4])
@pytest.mark.parametrize("seed", range(3))
def test_parvls_fits_dense_and_sparse_rows_identically_despite_tied_neighbours(density, seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((200, 20)) < density).astype(np.float32)
    S = (X[:, :4] + X[:, 4:8] > 0) | (rng.random((200, 4)) < 0.4)
    with_stored_zeros = sp.csr_matrix(X + 1)
    with_stored_zeros.data -= 1
    dense, *others = (
        PARVLS(random_state=0, device="cpu").fit(form, S).model_
        for form in (X, np.asfortranarray(X), sp.csc_array(X), with_stored_zeros)
    )
    for other in others:
        np.testing.assert_array_equal(other.classifiers.weight, dense.classifiers.weight)
        np.testing.assert_array_equal(other.votes, dense.votes)
    assert with_stored_zeros.nnz == X.size


def test_constant_tags_are_predicted_constant(model, problem):
    S = np.column_stack([problem.S, np.zeros(500), np.ones(500)])
    V = np.column_stack([problem.V, problem.V[:, 0] * 0, problem.V[:, 0] * 0 + 1])
    assert (model.fit(problem.X, S, V).predict(problem.X_test)[:, 4:] == [0, 1]).all()


@pytest.mark.parametrize("n_verified", [1, 40])
def test_one_tag_with_one_or_all_rows_verified(model, problem, n_verified):
    V = np.where(np.arange(40)[:, None] < n_verified, problem.Y[:40, :1], np.nan)
    scores = model.fit(problem.X[:40], problem.S[:40, :1], V).decision_function(problem.X_test)
    assert scores.shape == (400, 1)
    assert np.isfinite(scores).all()


def test_a_verified_tag_outside_its_candidates_warns(model, problem):
    S, row = problem.S.copy(), int(problem.Y[:, 2].argmax())
    S[row, 2] = 0
    with pytest.warns(UserWarning, match=f"not one-sided: the verified tag 2 .* row {row} "):
        model.fit(problem.X[:120], S[:120], problem.V[:120])


@pytest.mark.parametrize("kind", [PASE, PMLMD, UPML])
@pytest.mark.parametrize("verified", [None, np.full((500, 4), np.nan)])
def test_missing_verified_rows_are_refused(kind, verified, problem):
    with pytest.raises(ValueError, match=f"{kind.__name__} needs verified rows.*Y_verified"):
        kind().fit(problem.X, problem.S, verified)


@pytest.mark.parametrize("model", [FPML(), NATAL(), PARVLS()], ids=repr)
def test_others_learn_without_verified_rows(model, problem):
    scores = (
        clone(model).set_params(random_state=0).fit(problem.X, problem.S).decision_function(problem.X_test)
    )
    assert average_precision(problem.Y_test, scores) > 0.8
    assert average_precision(problem.Y_test, np.roll(scores, 1, axis=0)) < 0.8


def test_pase_gives_the_true_tags_probabilities(problem):
    model = clone(MODELS[0]).set_params(random_state=0).fit(problem.X, problem.S, problem.V)
    np.testing.assert_allclose(model.noise_.false_positive, problem.rates, atol=0.12)
    np.testing.assert_allclose(model.predict_proba(problem.X).mean(axis=0), problem.Y.mean(axis=0), atol=0.07)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (PASE("shear"), "correction must be one of"),
        (PASE(hidden=2.5), "hidden must be a whole number"),
        (PASE(false_positive=1.5), "false_positive must be between"),
        (PMLMD(dropout=1), "dropout must be .* below 1"),
        (FPML(rank=0), "rank must"),
        (NATAL(ridge=-1), "ridge must"),
        (PARVLS(C=float("nan")), "C must"),
        (UPML("f1"), "loss"),
    ],
)
def test_bad_settings_are_named(model, message, problem):
    with pytest.raises(ValueError, match=message):
        model.fit(problem.X, problem.S, problem.V)


def test_saved_models_predict_the_same(model, problem, tmp_path):
    save(model.fit(problem.X[:150], problem.S[:150], problem.V[:150]), tmp_path / "model")
    restored = load(tmp_path / "model")
    np.testing.assert_array_equal(restored.decision_function(problem.X), model.decision_function(problem.X))
