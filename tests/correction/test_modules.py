import numpy as np
import pytest
import torch
from torch import nn

from noisyml import IFN
from noisyml.correction import CCMNLoss, ForwardLoss, NCEFPLoss, NCOCLoss
from tests.simulation import logistic_data

NOISE = IFN([0.35] * 3, 0.05)
X, Y = (torch.tensor(part, dtype=torch.float32) for part in logistic_data(4000, n_tags=3))
GIVEN = torch.tensor(NOISE.corrupt(Y, 0), dtype=torch.float32)
CRITERIA = {
    "forward": ForwardLoss,
    "ncoc": lambda noise: NCOCLoss(noise, GIVEN),
    "ncoc f1": lambda noise: NCOCLoss(noise, GIVEN, "f1"),
    "ncefp": lambda noise: NCEFPLoss(noise, GIVEN),
    "ccmn": CCMNLoss,
    "ccmn ranking": lambda noise: CCMNLoss(noise, "ranking"),
}


def error_after_training(criterion):
    network = nn.Linear(8, criterion.n_outputs)
    nn.init.zeros_(network.weight), nn.init.zeros_(network.bias)
    optimizer = torch.optim.Adam(network.parameters(), 0.1)
    for _ in range(60):
        optimizer.zero_grad()
        criterion(network(X), GIVEN).backward()
        optimizer.step()
    return (criterion.decoder(network(X)) != Y).float().mean()


@pytest.mark.parametrize("name", CRITERIA)
def test_a_plain_training_loop_learns_the_true_tags(name):
    corrected, ignoring = (error_after_training(CRITERIA[name](noise)) for noise in (NOISE, IFN([0] * 3, 0)))
    assert corrected < (GIVEN != Y).float().mean() - 0.05
    assert corrected < 0.7 * ignoring


@pytest.mark.parametrize("name", CRITERIA)
def test_gradients_match_finite_differences(name):
    criterion, given = CRITERIA[name](NOISE), GIVEN[:4].clone()
    given[0, 1] = torch.nan
    logits = torch.tensor(np.random.default_rng(0).normal(size=(4, criterion.n_outputs)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda z: criterion(z, given), logits)


def test_without_noise_the_forward_loss_is_cross_entropy():
    expected = nn.BCEWithLogitsLoss()(X[:, :3], Y) * 3
    assert ForwardLoss(IFN(0, 0), n_tags=3)(X[:, :3], Y).item() == pytest.approx(expected.item(), rel=1e-4)
    assert ForwardLoss(NOISE)(X[:, :3], GIVEN, Y).item() == pytest.approx(expected.item(), rel=1e-4)
    torch.testing.assert_close(ForwardLoss(NOISE).decoder.probabilities(X[:, :3]), X[:, :3].sigmoid())


def test_a_wrong_width_is_refused():
    with pytest.raises(ValueError, match="n_outputs"):
        NCEFPLoss(NOISE, GIVEN)(X[:, :3], GIVEN)
