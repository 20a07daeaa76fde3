"""The demo: add known noise to pairs of digits, audit them, and correct for it."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from noisyml._base import progress
from noisyml._base.files import check_output
from noisyml._base.folders import all_or_none
from noisyml.correction import NoisyClassifier
from noisyml.data import make_digit_pairs
from noisyml.evaluation import f1_score, hamming_loss
from noisyml.noise import STSN
from noisyml.readers.spreadsheet import write_table
from noisyml.storage import data_checksum
from noisyml.streaming.processes import Team
from noisyml.workflows.audit_result import AuditResult
from noisyml.workflows.inputs import read_inputs
from noisyml.workflows.request import Request

SWITCH_RATES = {(1, 2, 7): 0.4, (5, 6): 0.3, (3, 8): 0.35, (0, 9): 0.2, (4,): 0.15}
TRAINING_ROWS, TEST_ROWS = 6000, 2000
DATA, PICTURES = "demo-digits.csv", "demo-digits"
PIXELS = (8, 16)  # the height and width of a row of features
ENLARGED = (128, 64)  # the width and height of its picture, which a person must be able to read


def run_demo(out: Path, seed: int = 0, device: str = "auto") -> dict[str, Any]:
    """The true and estimated rates, and scores on clean labels of handwriting that was not trained on."""
    check_output(out, folder=True)
    X, Y, _ = make_digit_pairs(TRAINING_ROWS, seed, part="train")
    X_test, Y_test, _ = make_digit_pairs(TEST_ROWS, seed, part="test")
    groups = list(SWITCH_RATES)
    given = STSN(groups, list(SWITCH_RATES.values())).corrupt(Y, random_state=seed)
    classifier = partial(NoisyClassifier, tag_groups=groups, device=device, random_state=seed)
    corrected = classifier(noise="stsn").fit(X, given)
    models = {
        "noisy labels, uncorrected": classifier(noise=None).fit(X, given),
        "noisy labels, corrected": corrected,
        "clean labels": classifier(noise=None).fit(X, Y),
    }
    predicted = {name: model.predict(X_test) for name, model in models.items()}
    scores = [(name, hamming_loss(Y_test, tags), f1_score(Y_test, tags)) for name, tags in predicted.items()]
    estimate = corrected.estimate_
    assert estimate is not None
    reading = {"labels": "tags", "image": "picture", "tags": list(estimate.tags)}
    learning = {"tag_groups": [list(map(str, group)) for group in groups]}
    data = _write_data(out, X, given)
    request = Request(data, reading, learning, "stsn", proba=estimate.proba, device=device, seed=seed)
    inputs = read_inputs(request, Team(device), for_audit=True)
    inputs.X = X  # the pixels themselves, so that the demo needs no encoder
    AuditResult(inputs, estimate, data_checksum(data), corrected).save(out)
    rates = estimate.rates.drop(columns="n_anchors")
    rates.insert(2, "true", list(SWITCH_RATES.values()))
    return {
        "rows": TRAINING_ROWS,
        "test_rows": TEST_ROWS,
        "rates": rates,
        "scores": pd.DataFrame(scores, columns=["trained_on", "hamming_loss", "f1"]),
        "headline": estimate.headline(),
        "wrong_labels": int(np.count_nonzero(given != Y)),
    }


def _write_data(out: Path, X: NDArray[np.float32], given: NDArray[np.number]) -> Path:
    """Write the rows as a user would have them: a picture each, and a table of their paths and tags."""
    paths = [f"{PICTURES}/{row:04}.jpg" for row in range(len(X))]
    check_output(out / PICTURES, folder=True)
    (out / PICTURES).mkdir(parents=True, exist_ok=True)
    with progress.task("Writing the pictures"):
        for path, pixels in zip(paths, X, strict=True):
            picture = Image.fromarray((255 - 255 * pixels).astype(np.uint8).reshape(PIXELS))
            picture.resize(ENLARGED, Image.Resampling.BILINEAR).save(out / path)
    tags = [";".join(map(str, np.flatnonzero(row))) for row in given]
    with all_or_none(out) as drafts:
        write_table(pd.DataFrame({"picture": paths, "tags": tags}), drafts / DATA)
    return out / DATA
