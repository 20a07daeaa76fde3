"""Arguments and global modes that NumPy, PyTorch and scikit-learn allow."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from noisyml import NCPLUG, NoisyClassifier
from noisyml._base.seeds import as_generator
from noisyml.comparison import compare
from noisyml.cpe import MLP
from noisyml.cpe.data.features import Features
from noisyml.partial import FPML, PARVLS, PASE, PMLMD, UPML
from tests.cpe.pieces import Pieces

X = np.maximum(np.random.default_rng(0).normal(size=(120, 4)), 0).astype(np.float32)
Y = (X[:, :3] > 0.3).astype(int)
V = np.where(np.arange(120)[:, None] < 50, Y, np.nan)
FRAME = pd.DataFrame(X, columns=list("abcd"), index=np.arange(120)[::-1])


def test_a_random_state_seeds_where_default_rng_refuses_it(monkeypatch):
    def as_in_numpy_2_0(seed, default_rng=np.random.default_rng):
        assert not isinstance(seed, np.random.RandomState)
        return default_rng(seed)

    monkeypatch.setattr(np.random, "default_rng", as_in_numpy_2_0)
    state = np.random.RandomState(0)
    assert [as_generator(state).random() for _ in range(2)] == np.random.RandomState(0).random(2).tolist()
    first, second = (FPML(random_state=np.random.RandomState(0)).fit(X, Y, V) for _ in range(2))
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))


def test_masked_cells_are_refused_by_their_place():
    masked = np.ma.array(X, mask=False)
    np.testing.assert_array_equal(Features(masked).array, X)
    masked[70, 2] = np.ma.masked
    for form in (masked, Pieces(masked, 50)):
        with pytest.raises(ValueError, match="masked in row 70, column 2"):
            NCPLUG(noise=None).fit(form, Y)
    with pytest.raises(ValueError, match="row_groups is missing for row 7"):
        NCPLUG(noise=None).fit(X, Y, row_groups=np.ma.masked_equal(np.arange(120), 7))


@pytest.mark.filterwarnings("ignore:Sparse .* beta")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc], ids=str)
def test_sparse_tensors_are_read_as_sparse_matrices(layout):
    tensor, model = torch.tensor(X).to_sparse(layout=layout), NCPLUG(noise=None, random_state=0)
    assert sp.issparse(Features(tensor).array)
    found, expected = (model.fit(form, Y).predict_proba(form) for form in (tensor, sp.csr_matrix(X)))
    np.testing.assert_array_equal(found, expected)
    assert compare({"d": (tensor, Y)}, "verified-only", verified=0.9, cv=2).means().iloc[0, 0] > 0.95


def test_a_sparse_stack_of_images_keeps_its_shape():
    images = X.reshape(120, 2, 2)
    np.testing.assert_array_equal(Features(torch.tensor(images).to_sparse()).array, images)


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
        assert torch.get_default_dtype() == dtype
    finally:
        torch.set_default_dtype(torch.float32)


MODES = {
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
    "autocast": partial(torch.autocast, "cpu"),
    "float64": partial(default_dtype, torch.float64),
    "device": partial(torch.device, "meta"),
}
SMALL = {"hidden": 4, "max_epochs": 2}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "model",
    [
        NoisyClassifier(),
        NCPLUG(noise=None, cpe=MLP((4,), max_epochs=2)),
        NCPLUG(noise=None, cpe=LogisticRegression()),
        *(FPML(), PARVLS(), PASE(**SMALL), PMLMD(**SMALL), UPML("ranking", **SMALL)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_global_torch_modes_change_nothing(model, mode):
    model = clone(model).set_params(random_state=0, device="cpu")
    expected = model.fit(X, Y, V).decision_function(X)
    with MODES[mode]():
        found = model.fit(X, Y, V).decision_function(X)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    "select",
    [
        make_column_transformer(("passthrough", ["a", "b"])),
        make_column_transformer(("passthrough", make_column_selector("a|b"))),
        FunctionTransformer(lambda frame: frame[["a", "b"]]),
        FunctionTransformer(lambda array: array[:, :2]),
    ],
)
def test_a_pipeline_selects_a_frames_columns_by_name_or_position(select):
    given = Y ^ (np.random.default_rng(0).random(Y.shape) < 0.1)
    splits = [(np.arange(60), np.arange(60, 120)), (np.arange(60, 120), np.arange(60))]
    model = NCPLUG(cpe=make_pipeline(select, LogisticRegression()), cv=splits).fit(FRAME, given)
    expected = NCPLUG(noise=model.noise_, cpe=LogisticRegression()).fit(X[:, :2], given)
    np.testing.assert_allclose(
        model.predict_proba(FRAME[list("dcba")]), expected.predict_proba(X[:, :2]), atol=1e-4
    )


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_pipeline_that_needs_names_says_so():
    cpe = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    with pytest.raises(ValueError, match="pass X as a data frame"):
        NCPLUG(noise=None, cpe=cpe).fit(FRAME, Y).predict(X)
