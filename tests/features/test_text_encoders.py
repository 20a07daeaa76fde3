"""Text encoders use the cache, and never run a model's code or unpickle its files."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from sklearn.base import clone

from noisyml import Featurizer, load, save
from noisyml.features.encoders.texts import TextEncoder
from tests.tiny_encoders import save_text_encoder

sentence_transformers = pytest.importorskip("sentence_transformers")
transformers = pytest.importorskip("transformers")
TEXTS = ["the cat sat", "the dog sat", "the cat sat"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    model = save_text_encoder(folder := tmp_path_factory.mktemp("text"))
    return folder / "model", model.encode(TEXTS, normalize_embeddings=True)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "model")


def embed(folder):
    """The encoder's own vectors, which its four pooled layers follow."""
    X = Featurizer(text="text", encoder=str(folder)).fit_transform({"text": TEXTS})
    return X[:, -36:-32].toarray()


def edit(path, change):
    settings = json.loads(path.read_text())
    change(settings)
    path.write_text(json.dumps(settings))


def test_the_vectors_are_the_librarys_and_a_second_run_loads_no_model(folder, original, monkeypatch):
    first = embed(folder)
    np.testing.assert_allclose(first, original[1], atol=1e-5)
    monkeypatch.setattr(TextEncoder, "_load", None)
    np.testing.assert_array_equal(embed(folder), first)


def test_the_words_stay_and_the_layers_are_pooled_as_by_hand(folder):
    featurizer = Featurizer(text="text", encoder=str(folder))
    X, words = (
        featurizer.fit_transform({"text": TEXTS}),
        Featurizer(text="text").fit_transform({"text": TEXTS}),
    )
    assert (X[:, :-36] != words).nnz == 0
    assert featurizer.get_feature_names_out()[[0, -1]].tolist() == ["text: cat", "text[35]"]
    tokens = transformers.AutoTokenizer.from_pretrained(folder)("cat sat", return_tensors="pt")
    layers = transformers.AutoModel.from_pretrained(folder)(**tokens, output_hidden_states=True).hidden_states
    parts = [layer[0].mean(dim=0) for layer in layers] + [layer[0].amax(dim=0) for layer in layers]
    expected = torch.cat([part / part.norm() for part in parts]).detach()
    padded = featurizer.transform({"text": ["cat sat", "the dog sat the cat sat"]})
    np.testing.assert_allclose(padded[0, -32:].toarray()[0], expected, atol=1e-5)


def test_a_long_text_is_read_to_its_end(tmp_path):
    model, texts = save_text_encoder(tmp_path, longest=16), ["the sat " * 40 + end for end in ("cat", "dog")]
    np.testing.assert_allclose(*model.encode(texts), atol=1e-6)  # the library cuts them short
    encoder = TextEncoder(str(tmp_path / "model"))
    pieces = encoder.pieces(texts[0])
    assert "".join(pieces) == texts[0]
    assert max(len(piece.split()) for piece in pieces) <= 14
    assert np.abs(np.subtract(*encoder.embed(texts))).max() > 0.01
    assert len(encoder.pieces("the," * 100)) > 1


def test_a_model_of_format_2_predicts_from_the_one_vector_as_it_did(tmp_path):
    """It was saved by f5138a5, with the encoder beside it, and so were its probabilities."""
    stored = Path(__file__).parents[1] / "released" / "f5138a5" / "encoder"
    model, expected = load(stored / "one-vector.model"), json.loads((stored / "expected.json").read_text())
    for _ in range(2):
        model[0].set_params(encoder=str(stored / "tiny"))
        np.testing.assert_allclose(
            model.predict_proba({"text": expected["texts"]}), expected["proba"], atol=1e-4
        )
        save(model, tmp_path / "again")
        model = load(tmp_path / "again")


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


def test_missing_weights_are_refused(folder):
    weights = load_file(folder / "model.safetensors")
    del weights[next(name for name in weights if "query.weight" in name)]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(ValueError, match="lacks the weights"):
        embed(folder)


def test_an_encoder_without_its_tokenizer_is_refused(folder):
    for path in [*folder.glob("tokenizer*"), *folder.glob("vocab*")]:
        path.unlink()
    with pytest.raises(ValueError, match="tokenizer"):
        embed(folder)


def test_a_changed_pooling_is_noticed(folder):
    table = {"text": TEXTS}
    featurizer = Featurizer(text="text", encoder=str(folder)).fit(table)
    edit(folder / "1_Pooling" / "config.json", lambda settings: settings.update(pooling_mode="max"))
    with pytest.warns(UserWarning, match="other settings than in training"):
        featurizer.transform(table)
