import base64
import io
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.pipeline import make_pipeline

from noisyml import Featurizer, NoisyClassifier, load, save
from noisyml.cli import main
from noisyml.features import pictures, thumbnail, thumbnail_uri
from noisyml.features.encoders.cache import cached_vectors
from noisyml.features.encoders.pictures import ImageEncoder
from noisyml.features.pictures import open_picture
from tests.tiny_encoders import save_picture_encoder

Image = pytest.importorskip("PIL.Image")
transformers = pytest.importorskip("transformers")
RAMP = np.add.outer(np.arange(20) * 3, np.arange(40) * 5).astype(np.uint8)  # from 0 to 252


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return save_picture_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture
def photos(tmp_path):
    """Thirty noisy red or blue pictures, in a folder per colour."""
    rng, paths = np.random.default_rng(0), []
    for at in range(30):
        name, colour = (("red", (180, 0, 0)), ("blue", (0, 0, 180)))[at % 2]
        path = tmp_path / "photos" / name / f"{at}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((rng.integers(70, size=(12, 9 + at, 3)) + colour).astype(np.uint8)).save(path)
        paths.append(f"{name}/{at}.png")
    return pd.DataFrame({"file": paths})


@pytest.fixture
def featurizer(encoder, tmp_path):
    return Featurizer(image="file", image_encoder=encoder, image_folder=tmp_path / "photos")


def test_every_kind_of_file_shows_the_same_picture(tmp_path):
    grey, exif = Image.fromarray(RAMP), Image.Exif()
    exif[0x0112] = 6  # turn it clockwise to view it
    grey.save(tmp_path / "grey.png")
    grey.convert("RGBA").save(tmp_path / "alpha.png")
    grey.convert("P").save(tmp_path / "palette.gif")
    grey.convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    grey.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    grey.save(tmp_path / "misnamed.jpg", "PNG")
    Image.fromarray(RAMP.astype(np.uint16) * 257).save(tmp_path / "16.png")
    Image.fromarray(RAMP.astype(np.uint16) * 16).save(tmp_path / "12.tif")
    Image.fromarray(RAMP.astype(np.float32) / 255).save(tmp_path / "float.tif")
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(open_picture(path, 32), np.dstack([RAMP] * 3).astype(int), atol=4)


@pytest.mark.parametrize("ink", [0, 255])
def test_a_shape_that_is_drawn_only_in_alpha_stays_visible(tmp_path, ink):
    Image.fromarray(np.dstack([np.full_like(RAMP, ink), RAMP])).save(tmp_path / "icon.png")
    assert np.ptp(np.asarray(open_picture(tmp_path / "icon.png", 32))) > 120


def test_a_thumbnail_is_small_upright_and_without_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x013B] = 6, "the photographer"
    Image.new("RGB", (800, 400), "red").save(tmp_path / "a.jpg", exif=exif, comment="a private note")
    small = thumbnail(tmp_path / "a.jpg")
    assert Image.open(io.BytesIO(small)).size == (80, 160)
    assert (b"photographer" in small, b"private" in small) == (False, False)
    assert thumbnail_uri(tmp_path / "a.jpg") == f"data:image/jpeg;base64,{base64.b64encode(small).decode()}"


def test_bad_pictures_are_all_named(featurizer, photos, tmp_path, monkeypatch):
    cut = tmp_path / "photos/red/12.png"
    cut.write_bytes(cut.read_bytes()[:200])
    (tmp_path / "photos/blue/25.png").write_text("not a picture")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 12 * 37)
    with pytest.raises(ValueError, match=r"red/12.png' cannot be read.*'blue/25.png', 'blue/29.png'"):
        featurizer.fit_transform(photos)
    with pytest.raises(ValueError, match=r"29.png' cannot be read: it has more than 444 pixels"):
        thumbnail(tmp_path / "photos/blue/29.png")
    with pytest.raises(ValueError, match=r"1 picture\(s\) that do not exist, such as 'gone.png'.*photos"):
        featurizer.transform(pd.DataFrame({"file": ["red/0.png", "gone.png"]}))


def test_a_second_run_encodes_only_what_changed(featurizer, photos, tmp_path, monkeypatch):
    files = {path: path.read_bytes() for path in (tmp_path / "photos").rglob("*.png")}
    first = featurizer.fit_transform(photos)
    assert first.shape == (30, len(featurizer.get_feature_names_out()))
    assert files == {path: path.read_bytes() for path in (tmp_path / "photos").rglob("*") if path.is_file()}
    encoded, encode = [], ImageEncoder._encode_pixels
    monkeypatch.setattr(ImageEncoder, "_encode_pixels", lambda e, p: encoded.append(len(p)) or encode(e, p))
    shutil.move(tmp_path / "photos", tmp_path / "moved")
    featurizer.set_params(image_folder=tmp_path / "moved")
    np.testing.assert_array_equal(featurizer.fit_transform(photos.replace("/", r"\\", regex=True)), first)
    assert encoded == []
    Image.new("RGB", (5, 5)).save(tmp_path / "moved/red/4.png")
    assert np.flatnonzero((featurizer.transform(photos) != first).any(axis=1)).tolist() == [4]
    assert encoded == [1]


def test_other_weights_are_encoded_anew_and_noticed(featurizer, encoder, photos, tmp_path):
    own = shutil.copytree(encoder, tmp_path / "own")
    first = featurizer.set_params(image_encoder=own).fit_transform(photos)
    transformers.Dinov2Model(transformers.Dinov2Config.from_pretrained(own)).save_pretrained(own)
    with pytest.warns(UserWarning, match="other weights than in training"):
        assert not np.allclose(featurizer.transform(photos), first, atol=0.01)


def test_equal_files_are_copies_and_an_empty_cell_is_no_picture(featurizer, photos, tmp_path):
    shutil.copy(tmp_path / "photos/red/2.png", tmp_path / "photos/blue/again.png")
    table = pd.DataFrame({"file": [*photos["file"], "blue/again.png", "", None]})
    assert featurizer.fit(table).find_copies(table).tolist() == [*range(30), 2, 30, 31]
    with pytest.warns(UserWarning, match="names no picture in 2 row"):
        assert featurizer.transform(table).any(axis=1).tolist() == [True] * 31 + [False] * 2


def test_a_saved_model_works_from_another_folder(encoder, photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(encoder, "tiny")
    model = make_pipeline(
        Featurizer(image="file", image_encoder="tiny", image_folder="photos"), NoisyClassifier(noise=None)
    )
    colours = photos["file"].str.split("/").str[0]
    save(model.fit(photos, [[colour] for colour in colours]), "model.noisyml")
    expected = model.predict(photos)
    photos.map("photos/{}".format).to_csv("new.csv", index=False)
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    np.testing.assert_array_equal(load("../model.noisyml").predict(photos), expected)
    for data in ("../new.csv", "../photos"):
        assert main(["predict", "../model.noisyml", data, "--out", "out.csv"]) == 0
        found = pd.read_csv("out.csv")
        truth = colours if data.endswith("csv") else found["id"].str.split("/").str[0]
        assert found["tags"].tolist() == truth.tolist()


def test_tiny_pictures_are_encoded_at_half_the_size(featurizer, encoder, photos, tmp_path):
    own = shutil.copytree(encoder, tmp_path / "own")
    (own / "preprocessor_config.json").write_text('{"crop_size": {"height": 224, "width": 224}}')
    assert featurizer.set_params(image_encoder=own).fit(photos[:4]).image_size_ == [112, 112]
    Image.new("RGB", (60, 60)).save(tmp_path / "photos/blue/3.png")
    assert featurizer.fit(photos[:4]).image_size_ == [224, 224]


def test_a_convolutional_encoder(featurizer, photos, tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 8], depths=[1, 1])
    transformers.ResNetForImageClassification(config).save_pretrained(tmp_path / "resnet")
    (tmp_path / "resnet/preprocessor_config.json").write_text('{"size": {"shortest_edge": 32}}')
    features = featurizer.set_params(image_encoder=tmp_path / "resnet").fit_transform(photos)
    assert np.linalg.norm(features[0] - features[2]) < np.linalg.norm(features[0] - features[1])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image": None}, "Name the pictures"),
        ({"image": "path"}, "path"),
        ({"text": "file"}, "no text"),
        ({"image_encoder": "./nowhere"}, "no such folder"),
    ],
)
def test_bad_settings_name_their_cause(featurizer, photos, settings, message):
    with pytest.raises(ValueError, match=message):
        featurizer.set_params(**settings).fit(photos)


def test_an_image_encoder_runs_no_code_and_no_pickle(featurizer, encoder, photos, tmp_path):
    own, marker = shutil.copytree(encoder, tmp_path / "own"), tmp_path / "ran"
    (own / "custom.py").write_text(f"open({str(marker)!r}, 'w').close()")
    config = json.loads((own / "config.json").read_text())
    config |= {"model_type": "custom", "auto_map": {"AutoConfig": "custom.C", "AutoModel": "custom.M"}}
    (own / "config.json").write_text(json.dumps(config))
    with pytest.raises(ValueError, match=r"could not be loaded.*custom code"):
        featurizer.set_params(image_encoder=own).fit(photos)
    assert not marker.exists()
    (own / "model.safetensors").unlink()
    torch.save({}, own / "pytorch_model.bin")
    with pytest.raises(ValueError, match=r"pytorch_model\.bin is a pickle"):
        featurizer.fit(photos)


WRITER = """
import os, sys, zlib, numpy as np
from noisyml.features.encoders.cache import _Store, cache_folder
store = _Store(cache_folder() / "key.sqlite")
for at in range(100):
    store.write({bytes([at]): np.full(3, at, "f4")})
store.connection.execute("PRAGMA cache_size = 1")
rows = [(bytes([at]), bytes(9996)) for at in range(100, 200)]
rows = [(checksum, vector, zlib.crc32(checksum + vector)) for checksum, vector in rows]
store.connection.executemany("INSERT INTO checked_vectors VALUES (?, ?, ?)", rows)
os._exit(0)  # in the middle of a transaction
"""


def test_the_cache_survives_two_writers_that_die(cache):
    writers = [subprocess.Popen([sys.executable, "-W", "error", "-c", WRITER]) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [0, 0]
    asked = []

    def encode(positions):
        asked.extend(positions)
        return np.array(positions, dtype=np.float32)[:, None].repeat(3, axis=1)

    vectors = cached_vectors("key", [bytes([at]) for at in range(200)], encode, 30, "")
    assert (vectors[:, 0].tolist(), asked) == (list(range(200)), list(range(100, 200)))
    with closing(sqlite3.connect(cache / "key.sqlite")) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_vector_with_a_changed_byte_is_encoded_again_and_mended(cache):
    vectors, asked = np.float32([[1.25, 2.5], [3.75, 5.5]]), []

    def encode(positions):
        asked.append(positions)
        return vectors[positions]

    cached_vectors("key", [b"a", b"b"], encode, 8, "")
    file = cache / "key.sqlite"
    file.write_bytes(file.read_bytes().replace(vectors[1].tobytes(), (-vectors[1]).tobytes()))
    for _ in range(2):
        np.testing.assert_array_equal(cached_vectors("key", [b"a", b"b"], encode, 8, ""), vectors)
    assert asked == [[0, 1], [1]]


def test_a_broken_cache_costs_only_a_warning(cache):
    cache.mkdir()
    (cache / "key.sqlite").write_text("not a database, but long enough to be looked at" * 9)
    with pytest.warns(UserWarning, match="NOISYML_CACHE"):
        vectors = cached_vectors("key", [b"a", b"a"], lambda positions: np.ones((1, 2), np.float32), 8, "")
    assert vectors.tolist() == [[1, 1], [1, 1]]


def test_compare_encodes_pictures_as_fit_does(encoder, photos, tmp_path, capsys):
    words = ["--methods", "uncorrected", "--folds", "2", "--json", "--image-encoder", str(encoder)]
    assert main(["compare", str(tmp_path / "photos"), *words]) == 0
    scores = {line["metric"]: line["mean"] for line in json.loads(capsys.readouterr().out)["summary"]}
    assert next(mean for metric, mean in scores.items() if "hamming" in metric) < 0.1


def test_an_encoder_that_masks_patches_gives_one_vector_for_one_picture(photos, tmp_path, monkeypatch):
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.ViTMAEConfig(**sizes, image_size=32, patch_size=8)
    transformers.ViTMAEModel(config).save_pretrained(tmp_path / "masked")
    runs = []
    for cache in ("one", "other"):
        monkeypatch.setenv("NOISYML_CACHE", str(tmp_path / cache))
        own = Featurizer(
            image="file", image_encoder=str(tmp_path / "masked"), image_folder=tmp_path / "photos"
        )
        runs.append(own.fit_transform(photos))
    np.testing.assert_array_equal(*runs)


@pytest.mark.parametrize("file", ["preprocessor_config.json", "processor_config.json"])
def test_colours_are_scaled_and_ordered_as_the_models_settings_say(encoder, tmp_path, file):
    settings = {
        "image_processor_type": "MobileViTImageProcessor",
        "do_flip_channel_order": True,
        "do_normalize": False,
    }
    folder = shutil.copytree(encoder, tmp_path / "own")
    (folder / file).write_text(
        json.dumps(settings if file.startswith("pre") else {"image_processor": settings})
    )
    np.testing.assert_allclose(ImageEncoder(str(folder))._colours, [[0, 0, 0], *np.eye(3)[::-1]], atol=1e-6)
