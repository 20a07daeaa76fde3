"""Text encoders use the cache, and never run a model's code or unpickle its files."""

import copy
import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.base import clone

from noisyml import Featurizer
from noisyml.features.encoders.texts import TextEncoder

sentence_transformers = pytest.importorskip("sentence_transformers")
transformers = pytest.importorskip("transformers")
TEXTS = ["the cat sat", "the dog sat", "the cat sat"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A tiny encoder with random weights: a transformer, pooling and a dense layer."""
    from sentence_transformers.sentence_transformer import modules

    folder = tmp_path_factory.mktemp("text")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "dog", "sat"]
    config = transformers.BertConfig(
        vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    transformers.BertModel(config).save_pretrained(folder / "bert")
    transformers.BertTokenizer({word: at for at, word in enumerate(words)}).save_pretrained(folder / "bert")
    parts = [modules.Transformer(str(folder / "bert")), modules.Pooling(8), modules.Dense(8, 4)]
    model = sentence_transformers.SentenceTransformer(modules=parts, device="cpu")
    model.save(str(folder / "model"), create_model_card=False)
    return folder / "model", model.encode(TEXTS, normalize_embeddings=True)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "model")


def embed(folder):
    return Featurizer(text="text", encoder=str(folder)).fit_transform({"text": TEXTS})


def edit(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def test_the_vectors_are_the_librarys_and_a_second_run_loads_no_model(folder, original, monkeypatch):
    first = embed(folder)
    np.testing.assert_allclose(first, original[1], atol=1e-5)
    monkeypatch.setattr(TextEncoder, "_load", None)
    np.testing.assert_array_equal(embed(folder), first)


def test_a_network_is_loaded_once_and_never_copied(folder, monkeypatch):
    loads, load_network = [], TextEncoder._load
    monkeypatch.setattr(TextEncoder, "_load", lambda self: loads.append(self) or load_network(self))
    fitted = Featurizer(text="text", encoder=str(folder)).fit({"text": TEXTS})
    for text in ("cat", "dog"):
        fitted.transform({"text": [text]})
    clone(fitted).fit_transform({"text": ["sat", "sat sat"]})
    assert len(loads) == 1
    copy.deepcopy(fitted).transform({"text": ["the"]})
    assert len(set(map(id, loads))) == 2


def test_a_module_of_the_folder_is_not_imported(folder, tmp_path):
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    edit(folder / "modules.json", lambda modules: modules[1].update(type="custom.Pooling"))
    with pytest.raises(ValueError, match=r"modules\.json sets type to 'custom\.Pooling'"):
        embed(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("part", [".", "2_Dense"])
def test_pickled_weights_are_refused_in_any_module(folder, part):
    torch.save(load_file(folder / part / "model.safetensors"), folder / part / "pytorch_model.bin")
    assert embed(folder).shape == (3, 4)  # beside safetensors, as in many models, it is ignored
    (folder / part / "model.safetensors").unlink()
    with pytest.raises(ValueError, match=r"pytorch_model\.bin is a pickle"):
        embed(folder)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("modules.json", lambda modules: modules[2].update(path="../other")),
        ("2_Dense/config.json", lambda config: config.update(activation_function="torch.seed")),
        ("config.json", lambda config: config.update(transformers_weights="adapter_model.bin")),
        ("config.json", lambda config: config.update(attn_implementation="./kernel")),
    ],
)
def test_settings_that_lead_to_other_code_or_files_are_refused(folder, file, change):
    edit(folder / file, change)
    with pytest.raises(ValueError, match="never loaded"):
        embed(folder)
