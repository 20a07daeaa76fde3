"""Every CPE and learner on a simulated GPU: the CPU's results, no stray tensor, and no transfer in a step."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from torch import nn

from noisyml import CCMN, IFN, NCEFP, NCOC, NCPLUG, STSN, NoisyClassifier, estimate_noise, load, save
from noisyml.comparison.methods import METHODS, make_method
from noisyml.correction import CCMNLoss, ForwardLoss, NCEFPLoss, NCOCLoss, NoisyMulticlassClassifier
from noisyml.cpe import MLP, LinearCPE, NetworkCPE, TreesCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.linear import model as linear
from noisyml.cpe.neural import batches
from noisyml.cpe.objectives import Logistic
from noisyml.labels import as_labels
from noisyml.partial import PASE
from tests.cpe.pieces import Pieces
from tests.simulated_gpu import SimulatedGPU, WrongDevice
from tests.simulation import GROUPS, grouped_data

pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="test_cuda.py uses the real GPU"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

X, Y = grouped_data(240, spread=0.3)
SWITCHED = STSN(GROUPS, 0.1).corrupt(Y, 0)
GIVEN = np.where(X[:, ::-1] > 1.4, np.nan, IFN(0.15, 0.0).corrupt(Y, 0))
VERIFIED = np.where(np.arange(240)[:, None] < 60, Y, np.nan)
WEIGHTS = 1.0 + np.arange(240) % 3
CPES = {
    "linear": LinearCPE(),
    "trees": TreesCPE(depth=2, max_trees=5),
    "mlp": MLP((8,), max_epochs=2),
    "network": NetworkCPE(lambda n: nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8)), max_epochs=2),
    "scikit-learn": LogisticRegression(),
}
ROUGH = LinearCPE(0.01, max_steps=5)  # for speed, where the ridge's search is not what is tested


def assert_same_on_both(learner, X, *labels, **memory):
    learner = clone(learner).set_params(random_state=0)
    expected = learner.set_params(device="cpu").fit(X, *labels).decision_function(X)
    predicted = learner.predict(X)
    with SimulatedGPU(**memory) as gpu:
        learner.set_params(device="cuda").fit(X, *labels)
        np.testing.assert_allclose(learner.decision_function(X), expected, atol=0.03)
        assert np.mean(learner.predict(X) == predicted) > 0.99
    assert gpu.n_calls > 50
    return learner


@pytest.mark.parametrize(
    "mistake",
    [
        lambda gpu, cpu: gpu + cpu,
        lambda gpu, cpu: torch.cat([gpu[1:].exp(), cpu]),
        lambda gpu, cpu: cpu.sum().add_(gpu.sum()),
        lambda gpu, cpu: cpu[gpu > 0],
        lambda gpu, cpu: gpu.__setitem__(torch.arange(3), cpu),
        lambda gpu, cpu: gpu.numpy(),
        lambda gpu, cpu: np.asarray(gpu.new_zeros(2)),
        lambda gpu, cpu: nn.Linear(3, 1)(gpu),
        lambda gpu, cpu: nn.Linear(3, 1).to("cuda")(cpu),
        lambda gpu, cpu: torch.rand(3, device=gpu.device, generator=torch.Generator()),
    ],
)
def test_the_simulation_refuses_what_a_gpu_refuses(mistake):
    with SimulatedGPU(), pytest.raises(WrongDevice):
        mistake(torch.ones(3, device="cuda"), torch.ones(3))


def test_the_simulation_allows_and_counts_what_a_gpu_allows():
    with SimulatedGPU() as gpu:
        values = torch.ones(3).cuda() * torch.tensor(2.0)
        assert values.is_cuda
        assert values[[0, 1]].cpu().numpy().tolist() == [2, 2]
        assert float(values[values > 0].sum()) == 6
    assert +gpu.traffic == {"uploads": 2, "downloads": 1, "waits": 2}


def test_a_learner_that_forgets_to_move_its_weights_is_caught(monkeypatch):
    monkeypatch.setattr(linear, "to_tensor", lambda array, device: torch.from_numpy(array))
    with pytest.raises(WrongDevice):
        assert_same_on_both(NCPLUG(noise=None, cpe=ROUGH), X, Y)


@pytest.mark.parametrize("cpe", CPES)
def test_every_cpe_estimates_and_corrects(cpe):
    assert_same_on_both(NoisyClassifier(cpe=CPES[cpe], cv=2), X, GIVEN, VERIFIED, WEIGHTS)


@pytest.mark.parametrize("cpe", [ROUGH, CPES["mlp"]], ids=["linear", "mlp"])
def test_rows_that_are_sparse_streamed_or_too_many_for_the_device(cpe):
    learner = NoisyClassifier(noise=IFN(0.15, 0.0), cpe=cpe, cv=2)
    assert_same_on_both(learner, sp.csr_matrix(X), GIVEN)
    assert_same_on_both(learner, Pieces(X, 100), GIVEN)
    assert_same_on_both(learner, X, GIVEN, memory=1000)


def test_sparse_features_that_are_too_many_to_rotate():
    wide = sp.hstack([sp.csr_matrix(X), sp.random(len(X), 300, 0.02, random_state=0)], format="csr")
    assert_same_on_both(NoisyClassifier(noise=IFN(0.15, 0.0), cv=2), wide, GIVEN)


@pytest.mark.parametrize(
    "name", sorted(set(METHODS) - {"auto-one-sided", "pase-scaling", "pase-translation"})
)
def test_every_named_method(name):
    """Those that are left out differ from another only in a setting."""
    learner = make_method(name)
    cpe = CPES["mlp"] if name == "candidates-only" else ROUGH
    quick = {"cpe": cpe, "cv": 2, "max_epochs": 2, "hidden": 8, "max_sweeps": 2, "ridge": 10.0}
    learner.set_params(**{key: value for key, value in quick.items() if key in learner.get_params()})
    assert_same_on_both(learner, X, GIVEN, VERIFIED)


@pytest.mark.parametrize(
    "learner",
    [
        NCEFP(noise="stsn", tag_groups=GROUPS),
        NCOC("f1", noise="group", tag_groups=GROUPS),
        NoisyClassifier("f1", noise=STSN(GROUPS, 0.3)),
        NoisyClassifier("f1", noise=IFN(0.01, 0.01)),
        CCMN("ranking", method="argmax"),
    ],
    ids=lambda learner: f"{type(learner).__name__}-{type(learner.noise).__name__}",
)
def test_groups_and_other_losses(learner):
    assert_same_on_both(clone(learner).set_params(cpe=ROUGH, cv=2), X, SWITCHED, VERIFIED)


@pytest.mark.parametrize("learner", [NCPLUG, NCEFP])
def test_ridges_that_are_chosen_by_another_loss(learner):
    assert_same_on_both(learner(noise=IFN(0.15, 0.0), cv=2), X, GIVEN[:, :2])


@pytest.mark.parametrize("cpe", [ROUGH, CPES["trees"], CPES["mlp"]], ids=["linear", "trees", "mlp"])
def test_one_class_per_row(cpe):
    classes, learner = X[:, :3].argmax(axis=1), NoisyMulticlassClassifier(cpe=cpe, cv=2, random_state=0)
    classes[::6] = 0
    expected = learner.set_params(device="cpu").fit(X, classes).predict_proba(X)
    with SimulatedGPU() as gpu:
        found = learner.set_params(device="cuda").fit(X, classes).predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert gpu.n_calls > 50


def test_an_estimate_from_tensors_on_the_device():
    expected = estimate_noise(X, GIVEN, cpe=ROUGH, cv=2, device="cpu", random_state=0)
    with SimulatedGPU():
        features, given = (torch.tensor(part, device="cuda") for part in (X, GIVEN))
        found = estimate_noise(features, given, cpe=ROUGH, cv=2, device="cuda", random_state=0)
        again = estimate_noise(None, given, proba=torch.tensor(found.proba, device="cuda"), device="cuda")
        np.testing.assert_allclose(found.rates["estimate"], expected.rates["estimate"], atol=0.01)
        np.testing.assert_allclose(again.rates["upper"], expected.rates["upper"], atol=0.05)


@pytest.mark.parametrize(
    "learner", [NoisyClassifier(cpe=CPES["mlp"], cv=2), PASE(max_epochs=2, hidden=8)], ids=str
)
def test_a_model_from_the_gpu_opens_without_one(learner, tmp_path):
    with SimulatedGPU():
        model = clone(learner).set_params(device="cuda").fit(X, GIVEN, VERIFIED)
        expected = model.predict(X)
        save(model, tmp_path / "model")
    with pytest.warns(UserWarning, match="cuda"):
        np.testing.assert_array_equal(load(tmp_path / "model").predict(X), expected)


def traffic_of_training(cpe, form):
    with SimulatedGPU() as gpu:
        data = TrainingSet(form(X), as_labels(Y), device="cuda", random_state=0)
        cpe.train(data, [Logistic(data.tensor(Y[:, None], torch.float32))])
    return gpu.traffic


def added(fewer, more):
    return {kind: more[kind] - fewer[kind] for kind in more if more[kind] != fewer[kind]}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_a_solver_step_transfers_nothing_and_waits_once(form):
    counts = (traffic_of_training(LinearCPE(1e-4, tol=0, max_steps=steps), form) for steps in (2, 6))
    assert added(*counts) == {"waits": 4}


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix])
def test_a_networks_step_transfers_nothing_and_never_waits(form, monkeypatch):
    """Of the 216 training rows, batches of 108 make 2 steps, and batches of 18 make 12."""

    def added_by_ten_steps():
        return added(*(traffic_of_training(MLP((8,), max_epochs=1, batch_size=n), form) for n in (108, 18)))

    assert added_by_ten_steps() == {}
    monkeypatch.setitem(batches.PREPARED_CELLS, "cuda", 1)
    assert added_by_ten_steps()["uploads"] >= 10


@pytest.mark.parametrize(
    ("name", "most_per_step"), [("upml-hl", {}), ("pase-none", {}), ("pase", {"uploads": 3, "waits": 1})]
)
def test_a_step_of_a_partial_label_network(name, most_per_step):
    """PASE pays for each new pass over its guide rows, which with so few of them is every step."""
    counts = []
    for size in (240, 60):  # 1 step, and 4
        with SimulatedGPU() as gpu:
            learner = make_method(
                name, max_epochs=1, hidden=8, batch_size=size, device="cuda", random_state=0
            )
            learner.fit(X, GIVEN, VERIFIED)
        counts.append(gpu.traffic)
    assert all(count <= 3 * most_per_step.get(kind, 0) for kind, count in added(*counts).items()), counts


@pytest.mark.parametrize("kind", ["given", "posterior"])
@pytest.mark.parametrize(
    ("criterion", "stays_on_the_device"),
    [
        (ForwardLoss(IFN(0.1, 0.3), n_tags=6), True),
        (CCMNLoss(IFN(0.1, 0.3), "ranking", n_tags=6), True),
        (NCOCLoss(IFN(0.1, 0.3), Y), True),
        (ForwardLoss(STSN(GROUPS, 0.1)), False),
        (NCEFPLoss(STSN(GROUPS, 0.1), Y), False),
    ],
)
def test_loss_modules_follow_the_logits(criterion, stays_on_the_device, kind):
    logits, labels = torch.linspace(-2, 2, 240 * criterion.n_outputs).view(240, -1), torch.tensor(SWITCHED)
    expected = criterion(logits, **{kind: labels}).item()
    with SimulatedGPU() as gpu:
        logits = logits.cuda()
        assert criterion.to("cuda")(logits, **{kind: labels}).item() == pytest.approx(expected)
        assert criterion.decoder(logits).is_cuda
        labels = labels.cuda()
        gpu.traffic.clear()
        assert criterion(logits, **{kind: labels}).is_cuda
    assert (+gpu.traffic == {"waits": 1}) == stays_on_the_device
