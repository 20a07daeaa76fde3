"""NCPLUG and NCEFP choose their ridge by what their decisions need."""

import numpy as np
import pytest
import torch
from scipy.integrate import quad

from noisyml import IFN, NCEFP, NCPLUG, STSN
from noisyml.correction.ncplug import PlugInCoding
from noisyml.correction.supervision import Supervision
from noisyml.correction.targets import DECISIVE
from noisyml.cpe import LinearCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.objectives import TIE_BREAKER, Logistic
from noisyml.data import make_f1_task
from noisyml.evaluation import f1_score, hamming_loss
from noisyml.labels import as_labels
from noisyml.losses import Hamming
from tests.simulation import logistic_data


@pytest.mark.parametrize(("a", "b"), [(0.3, 0.0), (0.1, 0.3), (0.7, 0.6)])
def test_the_ridges_loss_is_the_corrected_error_summed_over_thresholds(a, b):
    """At the threshold c, a false tag costs c and a missed one 1 − c; c = 1/2 is half the Hamming loss."""
    noise, given = IFN([a], [b]), np.array([[1], [1], [0], [0], [1]])
    supervision = Supervision(noise, as_labels(given), None, torch.device("cpu"))
    [objective] = PlugInCoding(noise, Hamming()).objectives(supervision)
    true = (given[:, 0] - a) / (1 - a - b)

    def by_thresholds(chances):
        def cost(c):
            at = a + (1 - a - b) * c
            return np.where(chances > c, c * (1 - true), (1 - c) * true).sum() / (at * (1 - at))

        return (1 - a - b) ** 2 * quad(cost, *DECISIVE, points=chances.clip(*DECISIVE))[0]

    def by_objective(chances):
        logits = torch.tensor(a + (1 - a - b) * chances).logit().float().view(-1, 1, 1, 1)
        loss = objective.ridge_loss(logits) - TIE_BREAKER * objective.loss(logits)
        return loss.sum().item() / (1 - TIE_BREAKER)

    one, other = np.array([0.9, 0.3, 0.6, 0.05, 0.45]), np.array([0.55, 0.1, 0.2, 0.7, 0.99])
    assert by_objective(one) - by_objective(other) == pytest.approx(
        by_thresholds(one) - by_thresholds(other), abs=1e-5
    )


@pytest.mark.parametrize("noise", [None, IFN(0.0, 0.0)])
def test_without_noise_ncplug_is_the_plain_logistic_fit(noise):
    X, Y = logistic_data(400, sharpness=2)
    data = TrainingSet(X, as_labels(Y), device="cpu", random_state=0)
    plain = LinearCPE().train(data, [Logistic(torch.tensor(Y[:, None], dtype=torch.float32))])
    model = NCPLUG(noise=noise, device="cpu", random_state=0).fit(X, Y).model_
    np.testing.assert_array_equal(model.weight, plain.weight)


def test_ncplug_beats_the_ridge_of_least_log_loss_on_sparse_text_with_false_tags():
    """Each tag makes fifty words likelier."""
    rng, noise = np.random.default_rng(0), IFN(0.4, 0.0)
    Y = (rng.random((4000, 8)) < 0.1).astype(int)
    X = (rng.random((4000, 400)) < 0.03 + 0.1 * Y.repeat(50, axis=1)).astype(np.float32)
    given = noise.corrupt(Y[:2000], 0)
    corrected, plain = (NCPLUG(noise=model, random_state=0).fit(X[:2000], given) for model in (noise, None))
    by_log_loss = plain.predict_proba(X[2000:]) > 0.7
    assert hamming_loss(Y[2000:], corrected.predict(X[2000:])) < 0.9 * hamming_loss(Y[2000:], by_log_loss)


def test_ncefp_keeps_up_with_efp_on_few_rows_even_if_sigma_is_overestimated():
    task = make_f1_task(4000, 0)
    given = STSN(task.tag_groups, 0.35).corrupt(task.Y[:2000], 0)

    def score(sigma):
        learner = NCEFP(noise=STSN(task.tag_groups, sigma), random_state=0).fit(task.X[:2000], given)
        return f1_score(task.Y[2000:], learner.predict(task.X[2000:]))

    assert min(score(0.35), score(0.39)) > score(0.0) - 0.01
