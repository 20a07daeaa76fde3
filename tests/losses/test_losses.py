"""Targets and decoders against brute force over all label sets."""

from functools import reduce

import numpy as np
import pytest

from noisyml import IFN
from noisyml.labels import as_labels
from noisyml.losses import F1, Hamming, LowRankLoss, MatrixLoss, as_loss
from noisyml.noise.blocks import inverse_weights
from tests.simulation import KINDS, f1_matrix, hamming_matrix, random_noise


@pytest.fixture(params=[(kind, seed) for kind in KINDS for seed in (0, 1)], ids=str)
def noise(request):
    return random_noise(*request.param)


@pytest.fixture(params=["hamming", "f1", "low rank", "matrix"])
def loss_and_matrix(request, noise):
    sets, rng = noise.label_space(), np.random.default_rng(0)
    if request.param in ("hamming", "f1"):
        return as_loss(request.param), (hamming_matrix if request.param == "hamming" else f1_matrix)(sets)
    A, B, t = rng.random((4, len(sets))), rng.normal(size=(4, len(sets))), rng.random(len(sets))
    if request.param == "low rank":  # listed in another order than the noise model's
        return LowRankLoss(sets[::-1], A[:, ::-1], B[:, ::-1], t[::-1]), A.T @ B + t
    return MatrixLoss(sets, A.T @ B), A.T @ B


def incurred(noise, expected_losses, predicted):
    chosen = (predicted[:, None] == noise.label_space()).all(axis=2)
    assert chosen.any(axis=1).all()
    return expected_losses[chosen]


def test_factors_give_the_loss(noise, loss_and_matrix):
    loss, matrix = loss_and_matrix
    np.testing.assert_allclose(loss.matrix(noise.label_space()), matrix, atol=1e-12)


def test_corrected_targets_equal_the_dense_formula(noise, loss_and_matrix):
    loss, sets = loss_and_matrix[0], noise.label_space()
    dense = loss.factors(sets)[0] @ np.linalg.inv(noise.matrix().T)
    np.testing.assert_allclose(loss.corrected_targets(noise, sets), dense.T, atol=1e-8)


def test_cutting_f1_keeps_the_other_coefficients_exact(noise):
    sets = noise.label_space()
    dense = F1(2).factors(sets)[0] @ np.linalg.inv(noise.matrix().T)
    np.testing.assert_allclose(F1(2).corrected_targets(noise, sets), dense.T, atol=1e-8)


@pytest.mark.parametrize("jitter", [0, 0.3])
def test_decoder_finds_the_best_set_even_for_impossible_statistics(noise, loss_and_matrix, jitter):
    loss, rng = loss_and_matrix[0], np.random.default_rng(1)
    A, B, t = loss.factors(noise.label_space())
    statistics = rng.dirichlet(np.full(len(t), 0.1), 200) @ A.T + jitter * rng.normal(size=(200, len(A)))
    expected = statistics @ B + t
    np.testing.assert_allclose(
        incurred(noise, expected, loss.decode(noise.blocks, statistics)), expected.min(axis=1)
    )


@pytest.mark.parametrize("empty_odds", [1.0, 0.05])
def test_decoding_independent_blocks(noise, loss_and_matrix, empty_odds):
    (loss, matrix), rng = loss_and_matrix, np.random.default_rng(2)
    states = [rng.dirichlet(np.r_[2, np.full(len(block.states) - 1, 0.5)], 100) for block in noise.blocks]
    laws = np.array([reduce(np.kron, row) for row in zip(*states, strict=True)])
    laws[:, 0] *= empty_odds
    predicted = loss.decode_independent(noise.blocks, states, empty_odds)
    np.testing.assert_allclose(
        incurred(noise, laws @ matrix, predicted), (laws @ matrix).min(axis=1), atol=1e-6
    )


def test_expected_loss_undoes_the_noise(noise, loss_and_matrix):
    (loss, matrix), sets = loss_and_matrix, noise.label_space()
    picks = np.random.default_rng(3).integers(len(sets), size=len(sets))
    picks[:2] = 0
    found = loss.expected(noise.blocks, inverse_weights(noise.blocks, as_labels(sets)), sets[picks])
    np.testing.assert_allclose(
        found, (np.linalg.inv(noise.matrix()) @ matrix)[np.arange(len(sets)), picks], atol=1e-8
    )


def test_predictions_are_not_limited_to_the_cut_size():
    blocks = IFN([0] * 12, 0).blocks
    statistics = np.r_[0, np.full(12, 1 / 12)][None]
    statistics[0, 1:11] += 1e-3
    predicted = F1(1).decode(blocks, statistics)
    assert predicted.sum() > 8


def test_many_tags_decode_as_with_the_full_statistics():
    rng, blocks = np.random.default_rng(4), IFN([0] * 120, 0).blocks
    on = rng.beta(0.15, 1.2, (120, 20))
    states = [np.column_stack([1 - p, p]) for p in on]
    fast, full = F1().decode_independent(blocks, states), F1().decode(blocks, F1().statistics(blocks, states))
    np.testing.assert_allclose(
        F1().expected(blocks, states, fast), F1().expected(blocks, states, full), atol=1e-5
    )


def test_the_cut_allows_for_missed_tags():
    Y = np.zeros((4000, 30), dtype=int)
    Y[:, :10] = 1
    noise = IFN([0.0] * 30, 0.7)
    given = as_labels(noise.corrupt(Y, 0))
    assert given.values.sum(axis=1).max() < 10 <= F1().for_data(noise.blocks, given).max_size < 20


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: as_loss("f2"), "'f2'"),
        (lambda: LowRankLoss([[0], [1]], [[0, 2]], [[0, 1]], [0, 0]), r"A must lie in \[0, 1\]"),
        (lambda: LowRankLoss([[0], [1]], [[0, 1]], [[0, 1, 2]], [0, 0]), "shape"),
        (lambda: MatrixLoss([[0], [1]], [[0, np.nan], [1, 0]]), "NaN"),
        (lambda: Hamming().corrected_targets(IFN(0.1, 0.1), [[1, np.nan]]), "unknown"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ValueError, match=message):
        build()
