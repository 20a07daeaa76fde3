import copy

import numpy as np
import pytest
import torch
from torch import nn

from noisyml import IFN, STSN
from noisyml.correction import CCMNLoss, ForwardLoss, NCEFPLoss, NCOCLoss
from noisyml.correction.neural.batch_targets import BatchTargets
from noisyml.cpe.neural.training import row_losses
from noisyml.labels import as_labels
from tests.simulation import GROUPS, grouped_data, logistic_data, random_noise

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


GROUPED = STSN(GROUPS, 0.2)
Y_GROUPED = torch.tensor(grouped_data(64)[1], dtype=torch.float32)
OTHER_CRITERIA = {
    "forward, groups": lambda: ForwardLoss(GROUPED),
    "forward, tags out of order": lambda: ForwardLoss(
        STSN([[5], [0], [1], [2], [4], [3]], np.arange(6) / 20)
    ),
    "ncoc, groups": lambda: NCOCLoss(GROUPED, Y_GROUPED),
    "ncefp, groups": lambda: NCEFPLoss(GROUPED, Y_GROUPED),
}


@pytest.fixture(params=[*CRITERIA, *OTHER_CRITERIA])
def batch(request):
    """A criterion, logits for it, and labels."""
    name = request.param
    criterion = CRITERIA[name](NOISE) if name in CRITERIA else OTHER_CRITERIA[name]()
    logits = 3 * torch.randn(64, criterion.n_outputs, generator=torch.Generator().manual_seed(0))
    return criterion, logits, GIVEN[:64] if name in CRITERIA else Y_GROUPED


def gradient(loss, logits):
    return torch.autograd.grad(loss(logits := logits.clone().requires_grad_()), logits)[0]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_and_half_precision_round_only_the_logits(batch, dtype):
    criterion, logits, given = batch
    logits = (10 * logits).to(dtype)
    expected = criterion(logits.float(), given), gradient(lambda z: criterion(z, given), logits.float())
    decisions = criterion.decoder(logits.float())
    criterion = copy.deepcopy(criterion).to("cpu", dtype)
    with torch.autocast("cpu", dtype):
        torch.testing.assert_close(criterion(logits, given.to(dtype)), expected[0], rtol=1e-6, atol=0)
        torch.testing.assert_close(criterion.decoder(logits), decisions)
        loss = criterion(logits.requires_grad_(), given.bool())
    loss.backward()
    torch.testing.assert_close(logits.grad, expected[1].to(dtype))


def test_a_first_call_in_inference_mode_does_not_spoil_training(batch):
    criterion, logits, given = batch
    with torch.inference_mode():
        criterion(logits, given)
    assert gradient(lambda z: criterion(z, given), logits).abs().sum() > 0


@pytest.mark.parametrize("kind", ["given", "posterior"])
def test_unknown_rows_add_nothing(batch, kind):
    criterion, logits, given = batch
    gaps = given.clone()
    gaps[32:] = torch.nan
    known = gradient(lambda z: criterion(z, **{kind: given[:32]}), logits[:32])
    found = gradient(lambda z: criterion(z, **{kind: gaps.numpy()}), logits)
    torch.testing.assert_close(found, torch.cat([known / 2, torch.zeros_like(known)]))


@pytest.mark.parametrize("name", ["forward", "ncoc", "ccmn", "ccmn ranking"])
def test_cells_that_are_looked_up_get_the_codings_own_targets(name):
    criterion, states = CRITERIA[name](NOISE), torch.tensor([0, 1, torch.nan])
    given, verified = states[torch.randint(3, (2, 200, 3), generator=torch.Generator().manual_seed(0))]
    for checked in (None, verified):
        objectives = BatchTargets(criterion.coding).from_labels(given, checked, X.device)
        expected = row_losses(X[:200, :3], objectives, torch.arange(200)).mean()
        torch.testing.assert_close(criterion(X[:200, :3], given, checked), expected)


def test_the_posterior_gives_the_mean_loss_over_verified_labels_drawn_from_it(batch):
    criterion, logits, given = batch
    noise, rng = criterion.coding.noise, np.random.default_rng(0)
    laws = [rng.dirichlet(np.ones(len(block.states))) for block in noise.blocks]
    sets = noise.label_space()
    labels = as_labels(sets)
    chances = np.prod([law[block.state_of(labels)] for law, block in zip(laws, noise.blocks, strict=True)], 0)
    expected = sum(
        float(chance) * gradient(lambda z, true=true: criterion(z, given[:1], true[None]), logits[:1])
        for chance, true in zip(chances, sets, strict=True)
    )
    found = gradient(lambda z: criterion(z, posterior=(chances @ sets)[None]), logits[:1])
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_without_noise_soft_labels_are_the_posterior():
    soft = X[:, 3:6].sigmoid()
    expected = 3 * nn.BCEWithLogitsLoss()(X[:, :3], soft)
    torch.testing.assert_close(ForwardLoss(IFN(0, 0), n_tags=3)(X[:, :3], soft), expected)
    torch.testing.assert_close(ForwardLoss(NOISE)(X[:, :3], posterior=soft), expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either the given labels"),
        ({"given": Y, "posterior": Y}, "either the given labels"),
        ({"verified": Y, "posterior": Y}, "either the given labels"),
        ({"given": Y / 2}, "pass them as posterior="),
        ({"given": 2 * Y - 1}, "holds -1"),
        ({"given": Y, "verified": 2 * Y}, "Y_verified holds 2"),
        ({"given": Y, "verified": Y[:5]}, "verified labels must have shape"),
        ({"posterior": X[:, :3]}, "probabilities from 0 to 1"),
    ],
)
def test_bad_targets_name_their_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        ForwardLoss(NOISE)(X[:, :3], **arguments)


def test_a_posterior_for_each_tag_is_refused_under_noise_over_whole_sets():
    criterion = ForwardLoss(random_noise("ccn", 0))
    with pytest.raises(ValueError, match="whole label sets"):
        criterion(torch.zeros(1, criterion.n_outputs), posterior=torch.zeros(1, 6))
