import numpy as np
import pytest
import torch
from scipy.special import softmax

from noisyml.cpe.objectives import Forward, Logistic, Ranking

RNG = np.random.default_rng(0)


def random(*shape):
    return torch.tensor(RNG.normal(size=shape))


OBJECTIVES = {
    "binary": Logistic(random(5, 1, 3), random(5, 1, 3) > 0),
    "multinomial": Logistic(random(5, 4, 3).softmax(dim=1), random(5, 1, 3) > 0),
    "forward binary": Forward(3 * random(5, 1, 3)),
    "forward multinomial": Forward(3 * random(5, 4, 3)),
    "ranking": Ranking(random(5, 4, 1), random(5, 4, 1) > -1),
}


@pytest.mark.parametrize("name", OBJECTIVES)
def test_gradient_matches_finite_differences(name):
    objective = OBJECTIVES[name]
    logits = random(5, 2, *objective.shape)
    steps = 1e-6 * torch.eye(logits.numel(), dtype=torch.float64).unflatten(1, logits.shape)
    numeric = [(objective.loss(logits + step) - objective.loss(logits - step)).sum() / 2e-6 for step in steps]
    np.testing.assert_allclose(objective.gradient(logits.clone()).flatten(), numeric, atol=1e-6)


def test_forward_loss_is_the_likelihood_of_the_given_state():
    matrix, logits = RNG.dirichlet(np.ones(3), 3), random(3, 1, 3, 1)
    loss = Forward(torch.tensor(np.log(matrix.T))[:, :, None]).loss(logits).flatten()
    likelihood = np.diag(softmax(logits.numpy()[:, 0, :, 0], axis=1) @ matrix)
    np.testing.assert_allclose(loss, -np.log(likelihood / matrix.sum(axis=0)))


def test_ranking_loss_is_the_sum_over_pairs():
    t, z = RNG.normal(size=4), RNG.normal(size=4)
    pairs = sum(
        t[j] * (1 - t[k]) * np.logaddexp(0, z[k] - z[j]) for j in range(4) for k in range(4) if j != k
    )
    virtual = t @ np.logaddexp(0, -z) + (1 - t) @ np.logaddexp(0, z)
    found = Ranking(torch.tensor(t).view(1, 4, 1)).loss(torch.tensor(z).view(1, 1, 4, 1))
    assert found.item() == pytest.approx((pairs + virtual) / 4)
