"""Fine-tuning, on tiny encoders with random weights. Run as a module, this file is the command line."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import noisyml
from noisyml import (
    IFN,
    Featurizer,
    ForwardClassifier,
    NoisyClassifier,
    NoisyMulticlassClassifier,
    estimate_noise,
)
from noisyml.cli import main
from noisyml.cpe import FineTuneCPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.objectives import Logistic
from noisyml.cpe.tuning import network, run
from noisyml.cpe.tuning.model import _Tuner
from noisyml.features.encoders import tuning
from noisyml.labels import as_labels
from tests.simulated_gpu import SimulatedGPU
from tests.tiny_encoders import save_picture_encoder, save_text_encoder

pytestmark = pytest.mark.filterwarnings("ignore:Without a GPU")

QUICK = FineTuneCPE(learning_rate=0.01)
WORDS = np.random.default_rng(0).choice(["the", "cat", "dog", "sat"], (500, 24))
TABLE = pd.DataFrame({"text": list(map(" ".join, WORDS))})
TRUE = np.isin(WORDS[:, 3:4], ["cat", "dog"]).astype(int)  # a word's place, which no count of words shows
GIVEN = IFN(0.1, 0.1).corrupt(TRUE, 0)


@pytest.fixture(autouse=True)
def short_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("NOISYML_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(run, "FEWEST_STEPS", 20)
    monkeypatch.setattr(run, "HEAD_RATE", 0.01)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    save_text_encoder(folder := tmp_path_factory.mktemp("text"), width=16, dense=False)
    return str(folder / "model")


@pytest.fixture
def featurizer(encoder):
    return Featurizer(text="text", encoder=encoder, fine_tune=True)


def cross_fit(X, labels, max_epochs=5, device="cpu"):
    """The member's own out-of-fold logits, and its number of epochs."""
    data, tuner = (
        TrainingSet(X, as_labels(labels), cv=2, device=device, random_state=0),
        _Tuner(0, run.Settings(0.01, 32, max_epochs)),
    )
    return tuner.cross_fit(
        data, Logistic(data.tensor(labels, torch.float32)[:, None])
    ).cpu().flatten(), tuner.epochs


def test_it_learns_what_the_frozen_encoder_misses_and_its_weights_are_saved(featurizer, encoder, tmp_path):
    tuned = make_pipeline(
        featurizer, NoisyClassifier(cpe=FineTuneCPE(learning_rate=0.01, max_epochs=15), cv=2, random_state=0)
    )
    with pytest.warns(UserWarning, match=r"Without a GPU, fine-tuning 2 folds takes about \d+"):
        tuned.fit(TABLE[:400], GIVEN[:400])
    frozen = make_pipeline(Featurizer(text="text", encoder=encoder), NoisyClassifier(cv=2, random_state=0))
    errors = [
        np.mean(model.predict(TABLE[400:]) != TRUE[400:])
        for model in (tuned, frozen.fit(TABLE[:400], GIVEN[:400]))
    ]
    assert errors[0] < min(0.1, errors[1] / 2)
    assert "the fine-tuned encoder of the texts" in tuned[-1].estimate_.notes()[0]
    noisyml.save(tuned, tmp_path / "model")
    loaded = noisyml.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(TABLE[400:]), tuned.predict_proba(TABLE[400:]))
    loaded[-1].model_.parts[-1].model.weights.pop("weight")
    with pytest.raises(ValueError, match="fine-tuned weights do not fit"):
        loaded.predict(TABLE)


def test_it_trains_through_a_corrected_loss(featurizer):
    X, noise = featurizer.fit_transform({"text": list(map(" ".join, WORDS[:, :7]))}), IFN(0.0, 0.6)
    cpe = FineTuneCPE(learning_rate=0.01, max_epochs=15)
    model = ForwardClassifier(noise=noise, cpe=cpe, cv=2, random_state=0).fit(X, noise.corrupt(TRUE, 0))
    assert "fine-tuned" in model.cpe_description_
    assert np.mean(model.predict(X) == TRUE) > 0.85  # the given labels' own model would never say 1


def test_it_stops_before_it_memorises_and_no_row_sees_its_label(featurizer):
    labels = np.random.default_rng(0).integers(2, size=(500, 1))
    logits, epochs = cross_fit(featurizer.fit_transform(TABLE), labels, max_epochs=60)
    assert epochs < 8
    assert roc_auc_score(labels, logits) < 0.57
    assert logits.abs().max() < 1


@pytest.mark.parametrize("stop_at", [9, 24], ids=["in the first fold", "in the second"])
def test_an_interrupted_run_goes_on_to_the_same_result(stop_at, featurizer, tmp_path, monkeypatch):
    X, steps, take_step = featurizer.fit_transform(TABLE), [], run.Run._step
    monkeypatch.setattr(run.Run, "seconds_per_step", lambda self: 1)
    monkeypatch.setattr(
        run.Run, "_step", lambda self, *arguments: steps.append(1) or take_step(self, *arguments)
    )
    expected, n_steps = cross_fit(X, GIVEN, 2)[0], len(steps)
    monkeypatch.setenv("NOISYML_CACHE", str(tmp_path / "other"))
    monkeypatch.setattr(run, "SAVING_SECONDS", 0)

    def step_until_interrupted(self, *arguments):
        steps.append(1)
        if len(steps) == n_steps + stop_at:
            raise KeyboardInterrupt
        take_step(self, *arguments)

    monkeypatch.setattr(run.Run, "_step", step_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        cross_fit(X, GIVEN, 2)
    assert torch.equal(cross_fit(X, GIVEN, 2)[0], expected)
    assert torch.equal(cross_fit(X, GIVEN, 2)[0], expected)  # from the finished folds
    assert len(steps) == 2 * n_steps + 1
    (kept,) = (tmp_path / "other" / "fine-tuning").glob("*.safetensors")
    kept.write_bytes(kept.read_bytes()[:-200] + bytes(200))
    assert torch.equal(cross_fit(X, GIVEN, 2)[0], expected)
    assert not torch.equal(cross_fit(X, 1 - GIVEN, 2)[0], expected)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_it_learns_in_mixed_precision(half, featurizer, monkeypatch):
    for module in (network, run):
        monkeypatch.setattr(module, "half_type", lambda device: half)
    assert roc_auc_score(TRUE, cross_fit(featurizer.fit_transform(TABLE), TRUE, 8)[0]) > 0.9


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_cuda.py uses the real GPU")
@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_it_runs_on_a_simulated_gpu(featurizer):
    X = featurizer.fit_transform(TABLE[:200])
    expected = cross_fit(X[:199], GIVEN[:199], 1)[0]
    with SimulatedGPU() as gpu:
        found = cross_fit(X[:199], GIVEN[:199], 1, "cuda")[0]
        model = NoisyClassifier(
            cpe=FineTuneCPE(learning_rate=0.01, max_epochs=1), cv=2, device="cuda", random_state=0
        )
        assert model.fit(X, GIVEN[:200]).predict(X).shape == (200, 1)
    assert gpu.n_calls > 1000
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_pictures_are_tuned_too(tmp_path):
    Image = pytest.importorskip("PIL.Image")
    rng, names = np.random.default_rng(0), [f"{at}.png" for at in range(80)]
    for at, name in enumerate(names):
        pixels = rng.integers(180, size=(8, 8, 3)) + np.array([70, 0, 0]) * (at % 2)
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
    encoder = save_picture_encoder(tmp_path / "encoder")
    X = Featurizer(image="file", image_encoder=encoder, image_folder=tmp_path, fine_tune=True).fit_transform(
        {"file": names}
    )
    classes = np.arange(80) % 2
    assert roc_auc_score(classes, cross_fit(X, classes[:, None])[0]) > 0.95
    assert NoisyMulticlassClassifier(cpe=QUICK, cv=2, random_state=0).fit(X, classes).score(X, classes) > 0.95


def test_a_long_text_is_tuned_in_pieces(tmp_path):
    save_text_encoder(tmp_path, longest=16)
    texts = ["the sat " * 20 + word for word in ("cat", "dog")]
    (inputs,) = (
        Featurizer(text="text", encoder=str(tmp_path / "model"), fine_tune=True)
        .fit_transform({"text": texts})
        .inputs
    )
    assert len(inputs.encoder.pieces(texts[0])) <= tuning.MOST_PIECES
    cat, dog = inputs.vectors(inputs.network().eval(), np.arange(2))
    assert not torch.allclose(cat, dog, atol=1e-4)


def test_what_is_missing_is_named(encoder, tmp_path, capsys):
    with pytest.raises(ValueError, match=r"Featurizer\(encoder=..., fine_tune=True\)"):
        estimate_noise(Featurizer(text="text", encoder=encoder).fit_transform(TABLE), GIVEN, cpe="fine-tune")
    with pytest.raises(ValueError, match=r"cpe='fine-tune' trains a pretrained encoder.*encoder="):
        noisyml.audit(TABLE.assign(pet=GIVEN), text="text", labels="pet", cpe="fine-tune")


@pytest.mark.parametrize("setting", [{"batch_size": 0}, {"max_epochs": -1}, {"learning_rate": np.nan}])
def test_a_bad_setting_is_named(setting, featurizer):
    with pytest.raises(ValueError, match=f"{next(iter(setting))} must be"):
        estimate_noise(featurizer.fit_transform(TABLE), GIVEN, cpe=FineTuneCPE(**setting))


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
def test_two_processes_tune_one_model_on_streamed_rows(encoder, tmp_path):
    TABLE.assign(pet=GIVEN).to_parquet(tmp_path / "data.parquet", row_group_size=125)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    team = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    team["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    arguments = [
        tmp_path / "data.parquet",
        "--text",
        "text",
        "--labels",
        "pet",
        "--encoder",
        encoder,
        "--json",
    ]
    command = [sys.executable, "-m", "tests.cpe.test_tuning", "fit", *arguments, "--cpe", "fine-tune"]
    processes = [
        subprocess.Popen(
            [*command, "--out", tmp_path / "model"],
            cwd=Path(__file__).parents[2],
            env=os.environ | team | {"RANK": rank, "NOISYML_CACHE": str(tmp_path / f"machine-{rank}")},
            stdout=subprocess.PIPE,
        )
        for rank in "01"
    ]
    printed = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    assert "fine-tuned" in json.loads(printed[0])["model"]
    assert np.mean(noisyml.load(tmp_path / "model").predict(TABLE) == TRUE) > 0.9


if __name__ == "__main__":
    run.FEWEST_STEPS, run.HEAD_RATE, tuning.TEXT_RATE = 20, 0.01, 0.01
    sys.exit(main(sys.argv[1:]))
