"""The demo: add known noise to pairs of digits, estimate it, and correct for it."""

from functools import partial
from pathlib import Path
from typing import TypedDict

import pandas as pd

from noisyml._files import all_or_none, check_output
from noisyml.commands.audit import RATES, REPORT
from noisyml.correction import NoisyClassifier
from noisyml.data import make_digit_pairs
from noisyml.evaluation import f1_score, hamming_loss
from noisyml.noise import STSN
from noisyml.readers.spreadsheet import write_table
from noisyml.report.page import write_report

SWITCH_RATES = {(1, 2, 7): 0.4, (5, 6): 0.3, (3, 8): 0.35, (0, 9): 0.2, (4,): 0.15}
TRAINING_ROWS, TEST_ROWS = 6000, 2000


class DemoResult(TypedDict):
    rows: int
    test_rows: int
    rates: pd.DataFrame
    scores: pd.DataFrame


def run_demo(out: Path, seed: int = 0, device: str = "auto") -> DemoResult:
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
    rates = estimate.rates
    with all_or_none(out) as drafts:
        write_table(rates, drafts / RATES)
        write_report(estimate, given, drafts / REPORT, classifier=corrected, X=X)
    rates = rates.drop(columns="n_anchors")
    rates.insert(2, "true", list(SWITCH_RATES.values()))
    return {
        "rows": TRAINING_ROWS,
        "test_rows": TEST_ROWS,
        "rates": rates,
        "scores": pd.DataFrame(scores, columns=["trained_on", "hamming_loss", "f1"]),
    }
