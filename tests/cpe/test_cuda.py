import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.distributed as dist

from noisyml import CCMN, IFN, NCEFP, NCOC, STSN, NoisyClassifier
from noisyml.correction import ForwardLoss
from noisyml.cpe import MLP
from tests.cpe.pieces import Pieces
from tests.simulation import GROUPS, grouped_data, logistic_data

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def on_both(learner, X, Y, *more, **settings):
    return [learner(device=device, random_state=0, **settings).fit(X, Y, *more) for device in ("cpu", "cuda")]


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_matrix])
def test_linear_estimate_then_correct_matches_the_cpu(storage):
    X, Y = logistic_data(5000)
    given = IFN(0.1, 0.3).corrupt(Y, 0).astype(float)
    given[::7, 1] = np.nan
    verified = np.where(np.arange(len(Y))[:, None] < 100, Y, np.nan)
    cpu, cuda = on_both(NoisyClassifier, storage(X), given, verified, np.arange(len(Y)) % 3)
    np.testing.assert_allclose(cuda.noise_.false_negative, cpu.noise_.false_negative, atol=0.01)
    np.testing.assert_allclose(cuda.estimate_.proba, cpu.estimate_.proba, atol=0.01)
    assert np.mean(cuda.predict(storage(X)) == cpu.predict(storage(X))) > 0.995


def test_mlp_estimate_then_correct_matches_the_cpu():
    X, Y = logistic_data(4000)
    cpu, cuda = on_both(NoisyClassifier, X, IFN(0.1, 0.3).corrupt(Y, 0), cpe=MLP((64,), max_epochs=30))
    np.testing.assert_allclose(cuda.noise_.false_negative, cpu.noise_.false_negative, atol=0.05)
    assert np.mean(cuda.predict(X) == cpu.predict(X)) > 0.95
    assert np.mean(cuda.predict(X) == Y) > 0.88


@pytest.mark.parametrize(
    ("learner", "settings"),
    [
        (NCEFP, {"noise": "stsn", "tag_groups": GROUPS}),
        (NCOC, {"loss": "f1", "noise": "auto", "tag_groups": GROUPS}),
        (NoisyClassifier, {"loss": "f1", "noise": "stsn", "tag_groups": GROUPS}),
        (NoisyClassifier, {"loss": "f1"}),
        (CCMN, {"loss": "ranking", "method": "argmax"}),
    ],
)
def test_other_learners_match_the_cpu(learner, settings):
    X, Y = grouped_data(3000, spread=0.5)
    cpu, cuda = on_both(learner, X, STSN(GROUPS, 0.2).corrupt(Y, 0), **settings)
    assert np.mean(cuda.predict(X) == cpu.predict(X)) > 0.98


def test_loss_modules_follow_the_logits_to_the_gpu():
    criterion, logits, given = ForwardLoss(IFN(0.1, 0.3), n_tags=3), torch.randn(5, 3), torch.eye(5, 3)
    assert criterion(logits.cuda(), given.cuda()).item() == pytest.approx(
        criterion(logits, given).item(), rel=1e-4
    )
    assert criterion.decoder(logits.cuda()).is_cuda


@pytest.mark.parametrize("cpe", ["linear", MLP((64,), max_epochs=30)])
def test_sums_over_nccl_match_a_plain_fit(cpe, tmp_path):
    """One process is a group too, and NCCL refuses any tensor that is not on the GPU."""
    X, Y = logistic_data(4000)
    given, learner = IFN(0.1, 0.3).corrupt(Y, 0), NoisyClassifier(cpe=cpe, device="cuda", random_state=0)
    plain = learner.fit(X, given).predict(X)
    dist.init_process_group("nccl", (tmp_path / "store").as_uri(), rank=0, world_size=1)
    try:
        share = Pieces(X, 1500, distributed=True)
        shared = learner.fit(share, given).predict(share)
    finally:
        dist.destroy_process_group()
    assert np.mean(shared == plain) > (0.995 if cpe == "linear" else 0.95)
