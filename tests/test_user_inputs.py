"""Awkward inputs, from labels through to results. tests/labels and tests/readers cover reading them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from noisyml import IFN, NCPLUG, NoisyClassifier, estimate_noise, find_label_errors
from tests.simulation import logistic_data

X, TRUE = logistic_data(600, n_tags=3)
Y = IFN(0.05, 0.2).corrupt(TRUE, 0)
NAMES = [[tag for tag, on in zip("abc", row, strict=True) if on] for row in Y]


@pytest.fixture(scope="module")
def expected():
    return NoisyClassifier(random_state=0).fit(X, Y)


@pytest.mark.parametrize(
    "labels",
    [
        Y.astype(float).tolist(),
        Y.astype(bool),
        sp.csr_matrix(Y),
        [np.flatnonzero(row).tolist() for row in Y],
        NAMES,
        [";".join(row) for row in NAMES],
        [str(row) for row in NAMES],
        pd.DataFrame(Y, columns=list("abc"), index=np.arange(600)[::-1]),
    ],
    ids=["floats", "bools", "sparse", "indices", "names", "delimited", "printed lists", "frame"],
)
def test_every_form_of_labels_gives_the_same_classifier(labels, expected):
    found = NoisyClassifier(random_state=0).fit(X, labels)
    np.testing.assert_array_equal(found.predict_proba(X), expected.predict_proba(X))


def test_sparse_features_give_the_same_result(expected):
    found = NoisyClassifier(random_state=0).fit(sp.csr_matrix(X), Y)
    np.testing.assert_allclose(
        found.estimate_.rates["estimate"], expected.estimate_.rates["estimate"], atol=2e-3
    )
    np.testing.assert_allclose(found.predict_proba(sp.csr_matrix(X)), expected.predict_proba(X), atol=0.01)
    fewer_rows = NoisyClassifier(random_state=0).fit(X[:500], Y[:500])
    assert np.abs(fewer_rows.estimate_.rates["estimate"] - expected.estimate_.rates["estimate"]).max() > 2e-3
    assert np.abs(fewer_rows.predict_proba(X) - expected.predict_proba(X)).max() > 0.01


def test_indexes_must_agree():
    frame = pd.DataFrame(Y, index=np.arange(600)[::-1])
    with pytest.raises(ValueError, match="index"):
        NoisyClassifier().fit(pd.DataFrame(X), frame)
    with pytest.raises(ValueError, match="index"):
        find_label_errors(None, frame[::-1], estimate=estimate_noise(X, frame))


def test_rows_without_tags_are_audited_and_get_a_fix(expected):
    errors = find_label_errors(X, NAMES, estimate=estimate_noise(X, NAMES, random_state=0))
    in_empty_rows = errors[~Y[errors["row"]].any(axis=1)]
    assert set(in_empty_rows["fix"]) == {"add"}
    assert TRUE[in_empty_rows["row"], in_empty_rows["tag"].map("abc".index)].mean() > 0.7
    assert TRUE[~Y.any(axis=1)].mean() < 0.7  # the precision of adding tags at random


def test_many_rare_tags_get_one_warning_and_wide_intervals():
    rare = np.eye(600, 200) + np.eye(600, 200, k=-200) * (np.arange(200) > 0)
    with pytest.warns(UserWarning, match="200 tags") as caught:
        rates = NoisyClassifier(random_state=0).fit(X, np.hstack([Y, rare])).estimate_.rates
    assert len(caught) == 1
    misses = rates[rates["parameter"] == "false_negative"]
    is_rare = [False] * 3 + [True] * 200
    assert (misses["upper"] - misses["lower"] > 0.5).tolist() == is_rare
    assert (misses["evidence"] == "none").tolist() == is_rare


def test_probabilities_per_tag_of_exactly_0_and_1_and_for_an_unused_tag():
    per_tag = [np.column_stack([1 - p, p]) for p in np.column_stack([TRUE, np.zeros(600)]).T]
    indices = [np.flatnonzero(row).tolist() for row in Y]
    estimate = estimate_noise(None, indices, proba=per_tag)
    np.testing.assert_allclose(estimate.noise.false_negative, [0.2, 0.2, 0.2, 0], atol=0.06)
    single_anchor = estimate_noise(None, indices, proba=per_tag, method="argmax")
    assert np.abs(single_anchor.noise.false_negative[:3] - 0.2).min() > 0.06
    assert np.isfinite(
        find_label_errors(None, indices, proba=per_tag, min_probability=0)["probability"]
    ).all()


def test_an_overshooting_correction_stays_a_probability():
    given = np.arange(600)[:, None] % 10 > 0
    proba = NCPLUG(noise=IFN(0.0, 0.3)).fit(X, given).predict_proba(X)
    assert ((proba > 0.99) & (proba < 1)).all()
    assert NCPLUG(noise=None).fit(X, given).predict_proba(X).mean() < 0.99


def test_a_script_needs_no_main_guard(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import multiprocessing, numpy as np, noisyml\n"
        "multiprocessing.set_start_method('spawn')\n"
        "X = np.random.default_rng(0).normal(size=(100, 2))\n"
        "noisyml.NoisyClassifier().fit(X, X > 0)\n"
        "print(len(multiprocessing.active_children()))\n"
    )
    assert (
        subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout == "0\n"
    )
