"""A user's network on two processes of this machine. Run as a module, this file is one of them."""

import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn

from noisyml import NCPLUG
from noisyml.cpe import NetworkCPE
from tests.cpe.pieces import Pieces

X = np.random.default_rng(0).normal(size=(800, 4))
Y = (X[:, :2] > 0).astype(int)


class Share(Pieces):
    def chunks(self):
        return list(super().chunks())[dist.get_rank() :: 2]


def train(folder, rank):
    store = (folder / "store").as_uri()
    dist.init_process_group("gloo", store, timedelta(seconds=120), world_size=2, rank=rank)
    torch.manual_seed(rank)  # each process builds other weights, as unseeded ones do
    network = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.ReLU())
    model = NCPLUG(noise=None, cpe=NetworkCPE(network, learning_rate=0.02, max_epochs=15), device="cpu")
    model.set_params(random_state=0).fit(Share(X, 200, distributed=True), Y)
    np.save(folder / f"{rank}.npy", model.predict_proba(X))
    dist.destroy_process_group()


@pytest.mark.skipif(not dist.is_available(), reason="needs torch.distributed")
def test_two_processes_end_with_one_network(tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [sys.executable, "-m", "tests.cpe.test_processes", str(tmp_path)]
    root = Path(__file__).parents[2]
    processes = [subprocess.Popen([*command, rank], cwd=root, env=environment) for rank in "01"]
    assert [process.wait() for process in processes] == [0, 0]
    first, second = (np.load(tmp_path / f"{rank}.npy") for rank in "01")
    np.testing.assert_array_equal(first, second)
    assert np.mean((first > 0.5) != Y) < 0.05


if __name__ == "__main__":
    train(Path(sys.argv[1]), int(sys.argv[2]))
