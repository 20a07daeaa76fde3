import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

from noisyml import CCMN, NCEFP, NCOC, NCPLUG, STSN, Featurizer, NoisyClassifier, load, save
from noisyml.cpe import MLP, NetworkCPE
from noisyml.losses import MatrixLoss
from noisyml.partial import FPML, NATAL, PARVLS, PASE, PMLMD, UPML
from noisyml.storage.model_file import read_metadata
from tests.simulation import GROUPS, f1_matrix, grouped_data, random_noise

X, Y = grouped_data(300)
VERIFIED = np.where(np.arange(300)[:, None] < 60, Y, np.nan)
SETS = STSN(GROUPS, 0).label_space()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tags.model"


@pytest.mark.parametrize(
    "model",
    [
        NCPLUG(cv=KFold(3), random_state=np.random.RandomState(0), false_positive={0: 0.0}),
        NCEFP(noise="stsn", tag_groups=GROUPS),
        NCOC(MatrixLoss(SETS, f1_matrix(SETS)), noise=random_noise("group", 0)),
        NCOC("f1", noise="ccn"),
        CCMN("ranking", row_groups=pd.Series(np.arange(300) % 9).astype(str)),
        NoisyClassifier("f1", noise=STSN(GROUPS, 0.4), cpe=MLP((8,), max_epochs=2)),
        *(learner(max_epochs=2) for learner in (PASE, PMLMD, UPML)),
        *(learner() for learner in (FPML, NATAL, PARVLS)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_loaded_model_predicts_exactly_as_the_saved_one(model, path):
    save(model := copy.deepcopy(model).fit(X, Y, Y_verified=VERIFIED), path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert vars(loaded).keys() == vars(model).keys()
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    if hasattr(model, "decision_function"):
        np.testing.assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    if getattr(model, "estimate_", None):
        assert loaded.noise_ == model.noise_
        pd.testing.assert_frame_equal(loaded.estimate_.conf_int(0.8), model.estimate_.conf_int(0.8))


@pytest.mark.parametrize(
    "index", [None, pd.date_range("2020-01-01", periods=300), [f"r{i}" for i in range(300)]]
)
def test_a_pipeline_keeps_its_featurizer(path, index):
    table = pd.DataFrame({"text": np.where(Y[:, 0], "red fox", "blue owl"), "size": X[:, 1]}, index=index)
    labels, verified = (
        pd.DataFrame(part[:, :2], index=table.index, columns=["a", "b"]) for part in (Y, VERIFIED)
    )
    model = make_pipeline(Featurizer(text="text"), NoisyClassifier())
    save(
        model.fit(table, labels, noisyclassifier__Y_verified=verified),
        path,
        metadata={"id": "name"},
        rows=True,
    )
    np.testing.assert_array_equal(load(path).predict_proba(table), model.predict_proba(table))
    assert load(path)[-1].estimate_.verified.index.equals(table.index)
    assert read_metadata(path) == {"id": "name"}


def test_an_own_network_is_restored_into_a_supplied_module(path):
    def network():
        return nn.Sequential(nn.LazyLinear(5), nn.BatchNorm1d(5), nn.Tanh())

    save(model := NCPLUG(noise=None, cpe=NetworkCPE(network(), max_epochs=2)).fit(X, Y), path)
    np.testing.assert_array_equal(load(path, network()).predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="module="):
        load(path)
    with pytest.raises(ValueError, match="do not fit"):
        load(path, nn.Linear(6, 5))


@pytest.mark.parametrize(
    "model",
    [NCPLUG(cpe=LogisticRegression()), make_pipeline(StandardScaler(), NCPLUG()), StandardScaler()],
    ids=str,
)
def test_foreign_objects_are_refused_and_the_earlier_file_stays(model, path):
    path.write_bytes(b"earlier")
    with pytest.raises(ValueError, match="pickle"):
        save(model.fit(X, Y), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"earlier"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content[:-10], "cut off"),
        (lambda content: b"", "cut off"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: pickle.dumps({"model": 1}), "not a noisyml model"),
        (lambda content: safetensors.numpy.save({"w": np.ones(2)}), "not a noisyml model"),
        (lambda content: content.replace(b'"format_version":"3"', b'"format_version":"9"'), "newer"),
    ],
)
def test_a_bad_file_gets_a_clear_error(spoil, message, path):
    save(NCPLUG(noise=None).fit(X, Y), path)
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_description_too_long_for_the_header_is_saved(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = NoisyClassifier(noise=None).fit(X, X > 0)
    model.ids_ = [f"{at:01000}" for at in range(101_000)]  # over safetensors' limit of 100 MB
    save(model, tmp_path / "long.noisyml", metadata={"a": 1})
    assert load(tmp_path / "long.noisyml").ids_ == model.ids_
    assert read_metadata(tmp_path / "long.noisyml") == {"a": 1}
