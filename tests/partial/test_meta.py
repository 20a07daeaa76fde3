from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from noisyml.cpe.base import TrainingSet
from noisyml.labels import as_labels, as_verified
from noisyml.partial import PASE
from noisyml.partial.candidates import Candidates, count_false_positives
from noisyml.partial.network import LOOKAHEAD_STEP
from noisyml.partial.pase import FeatureCorrections
from noisyml.partial.pmlmd import Confidences

ROWS, GUIDE = torch.arange(95, 105), torch.arange(8)


@pytest.fixture
def setting(problem):
    """Candidates, cell weights, a last layer and hidden features, in double precision."""
    torch.manual_seed(0)
    given = as_labels(problem.S)
    candidates = Candidates.of(
        TrainingSet(problem.X, given, device="cpu"), given, as_verified(problem.V, given)
    )
    weights = candidates.weights(3.0).double()
    candidates = replace(candidates, values=candidates.values.double())
    return candidates, weights, nn.Linear(5, 4).double(), torch.rand(500, 5).double()


def loss_after_a_real_step(meta, head, hidden):
    stepped = nn.Linear(5, 4).double()
    stepped.load_state_dict(head.state_dict())
    meta.loss(stepped, hidden[ROWS], ROWS).backward()
    torch.optim.SGD(stepped.parameters(), LOOKAHEAD_STEP).step()
    return meta.verified_loss(stepped(hidden[GUIDE]), GUIDE).item()


def finite_differences(function, tensor, step=1e-5):
    flat, slopes = tensor.data.view(-1), []
    for at in range(len(flat)):
        flat[at] += step
        above = function()
        flat[at] -= 2 * step
        slopes.append((above - function()) / (2 * step))
        flat[at] += step
    return np.reshape(slopes, tensor.shape)


@pytest.mark.parametrize("correction", ["affine", "scaling", "translation"])
def test_pase_meta_gradient_matches_finite_differences(setting, correction):
    candidates, weights, head, hidden = setting
    meta = FeatureCorrections(candidates, weights, torch.full((4,), 0.4).double(), correction, 0.1)
    meta.corrector.outputs.data.normal_(std=0.3)
    gradients = meta.meta_gradient(head, hidden[ROWS], ROWS, hidden[GUIDE], GUIDE)
    for parameter, gradient in zip(meta.corrector.parameters(), gradients, strict=True):
        expected = finite_differences(lambda: loss_after_a_real_step(meta, head, hidden), parameter)
        assert np.abs(expected).max() > 1e-5
        np.testing.assert_allclose(gradient, expected, atol=1e-8)
    assert gradients[-1].any(dim=0).tolist() == [correction != "translation", correction != "scaling"]


def test_pmlmd_meta_gradient_matches_finite_differences(setting):
    candidates, weights, head, hidden = setting
    meta = Confidences(candidates, weights, candidates.verified.any(dim=1), 0.1)
    gradient = meta.meta_gradient(head, hidden[ROWS], ROWS, hidden[GUIDE], GUIDE)
    batch = meta.confidences[ROWS[0] : ROWS[-1] + 1]
    expected = finite_differences(lambda: loss_after_a_real_step(meta, head, hidden), batch)
    assert np.abs(expected).max() > 1e-5
    np.testing.assert_allclose(gradient, expected, atol=1e-8)


def test_pase_loss_is_the_candidates_likelihood_on_affinely_corrected_features(setting):
    candidates, weights, head, hidden = setting
    meta = FeatureCorrections(candidates, weights, torch.full((4,), 0.4).double(), "affine", 0.1)
    meta.corrector.outputs.data.normal_(std=0.3)
    rows, w = torch.arange(200, 220), head.weight
    scale, shift = meta.corrector(head(hidden[rows]))
    corrected = scale[..., None] * hidden[rows, None] + shift[..., None] * w / (w**2).sum(dim=1, keepdim=True)
    chance = 0.4 + 0.6 * ((corrected * w).sum(dim=2) + head.bias).sigmoid()
    S = candidates.values[rows]
    expected = nn.functional.binary_cross_entropy(chance, S, reduction="sum")
    constant = (S * np.log(1.4) + (1 - S) * np.log(0.6)).sum()
    assert meta.loss(head, hidden[rows], rows).item() == pytest.approx(
        (expected + constant).item() / 20, 1e-5
    )


def test_the_correction_takes_over_noise_that_the_rates_miss(problem):
    def error(correction):
        model = PASE(correction, false_positive=0.0, verified_weight=0, hidden=32, learning_rate=0.01)
        model.set_params(meta_learning_rate=0.01, max_epochs=25, random_state=0).fit(
            problem.X, problem.S, problem.V
        )
        return np.mean(model.predict(problem.X_test) != problem.Y_test)

    assert error("affine") < 0.7 * error("none")


def test_counted_rates_beat_the_verified_rows_alone():
    rng, errors = np.random.default_rng(0), []
    for _ in range(30):
        Y = rng.random((2000, 5)) < 0.1
        S = Y | (rng.random(Y.shape) < 0.6)
        given, V = as_labels(S), np.where(np.arange(2000)[:, None] < 150, Y, np.nan)
        alone = (S & ~Y)[:150].sum(axis=0) / (~Y)[:150].sum(axis=0)
        errors.append([count_false_positives(given, as_verified(V, given)) - 0.6, alone - 0.6])
    ours, plain = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert ours < 0.6 * plain


@pytest.mark.parametrize("in_place_of_candidates", ["truth", "unknown"])
def test_rates_survive_verified_rows_without_their_candidates(problem, in_place_of_candidates):
    S = np.where(np.isnan(problem.V), problem.S, problem.V if in_place_of_candidates == "truth" else np.nan)
    given = as_labels(S)
    np.testing.assert_allclose(
        count_false_positives(given, as_verified(problem.V, given)), problem.rates, atol=0.2
    )
    counted_on_verified_rows = (np.nan_to_num(S) > problem.V)[:100].mean(axis=0)
    assert (problem.rates - counted_on_verified_rows > 0.2).all()


def test_clean_labels_get_no_rate(problem):
    given = as_labels(problem.Y)
    assert not count_false_positives(given, as_verified(problem.V, given)).round(12).any()
