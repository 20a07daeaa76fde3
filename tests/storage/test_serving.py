"""A saved linear or tree model predicts without the libraries that fit it, and a single row as many do."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import noisyml
from noisyml import NCEFP, Featurizer, ForwardClassifier, NoisyClassifier, NoisyMulticlassClassifier
from noisyml.cpe.data.features import Features
from noisyml.data import make_tickets
from noisyml.partial import NATAL

SERVER = """
import json, sys
import numpy as np, pandas as pd, noisyml
from noisyml.cli import main

found = {name: noisyml.load(name).predict(np.load("X.npy")).tolist() for name in sys.argv[1:]}
found["texts"] = noisyml.load("texts").predict(pd.read_csv("texts.csv")).tolist()
assert main(["predict", "texts", "texts.csv", "--out", "predicted.csv"]) == 0
with open("found.json", "w") as file:
    json.dump([found, list(sys.modules)], file)
"""
X = np.random.default_rng(0).normal(size=(400, 3))
TICKETS = make_tickets(300, random_state=0)


@pytest.fixture(scope="module")
def models():
    noise, seeded = noisyml.IFN(0.05, 0.2), {"random_state": 0}
    lines, bands = noise.corrupt(X > 0, 0), (abs(X) < 0.7).astype(int)
    wild = np.where(np.arange(400)[:, None] == 7, 1e9, X)
    with pytest.warns(UserWarning, match="far beyond"):
        clipping = NoisyClassifier(noise=None, cpe="linear", **seeded).fit(wild, lines)
    return {
        "linear": NoisyClassifier("macro_f1", cpe="linear", **seeded).fit(X, lines),
        "clipping": clipping,
        "trees": NoisyClassifier(noise=None, cpe="trees", **seeded).fit(X, bands),
        "stack": NoisyClassifier(noise=None, **seeded).fit(X, bands),
        "classes": NoisyMulticlassClassifier(noise=None, cpe="trees", **seeded).fit(X, X.argmax(axis=1)),
        "forward": ForwardClassifier("f1", noise=noise, **seeded).fit(X, lines),
        "ncefp": NCEFP(noise=noise, **seeded).fit(X, lines),
        "partial": NATAL(**seeded).fit(X, lines),
    }


def test_serving_imports_nothing_that_only_fitting_needs(models, tmp_path):
    for name, model in models.items():
        noisyml.save(model, tmp_path / name)
    noisyml.save(of_texts := noisyml.fit(TICKETS, text="text", labels="topic"), tmp_path / "texts")
    np.save(tmp_path / "X.npy", X)
    TICKETS.to_csv(tmp_path / "texts.csv", index=False)
    start = f"import sys; sys.path.insert(0, {str(Path(noisyml.__file__).parents[1])!r})"
    subprocess.run([sys.executable, "-c", start + SERVER, *models], check=True, cwd=tmp_path)
    found, loaded = json.loads((tmp_path / "found.json").read_text())
    assert {"torch", "cvxpy", "statsmodels", "matplotlib", "flask"} & set(loaded) == set()
    expected = {name: model.predict(X).tolist() for name, model in models.items()}
    assert found == expected | {"texts": of_texts.predict(TICKETS).tolist()}


@pytest.mark.parametrize("form", [np.asarray, np.float32, sp.csr_matrix])
@pytest.mark.parametrize("n_rows", [1, 400])
def test_numpy_gives_the_logits_that_torch_does(models, form, n_rows):
    rows = form(100 * X[:1] if n_rows == 1 else X)
    for model in (each.model_ for each in models.values()):
        expected = model.outputs(Features(form(np.vstack([100 * X[:1], X])), "cpu")).numpy()
        np.testing.assert_allclose(
            model.logits(rows), expected[:1] if n_rows == 1 else expected[1:], 1e-4, 1e-4
        )


def test_a_few_texts_get_the_features_that_they_get_among_many():
    odd = ["", "  ", "refund refund REFUND, refund", "it’s 退款 काल", "unheard-of", "x" * 90]
    table = pd.DataFrame({"text": [*odd, *TICKETS["text"]] * 3})
    featurizer = Featurizer(text="text").fit(table)
    few, many = featurizer.transform_batch(table[:10]), featurizer.transform_batch(table)
    assert few.has_canonical_format
    np.testing.assert_allclose(few.toarray(), many[:10].toarray(), atol=1e-7)
    again = featurizer.fit(table[:8]).transform_batch(table[:1])
    assert again.shape[1] == len(featurizer.idf_) < many.shape[1]
