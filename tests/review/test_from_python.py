"""What the commands compute can be had from Python."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from noisyml import IFN, find_label_errors, read_dataset, review
from noisyml.estimation.known import estimate_from_rates
from noisyml.evaluation.model import evaluate_model


def test_known_rates_lead_to_fixes_and_a_sheet_reads_back(tmp_path):
    true = (np.random.default_rng(0).random((400, 2)) < 0.5).astype(int)
    given = IFN([0.1] * 2, [0.1] * 2).corrupt(true, random_state=1)
    data, fixes, fixed, sample = (
        str(tmp_path / f"{name}.csv") for name in ("data", "fixes", "out", "sample")
    )
    pd.DataFrame(given, columns=["a", "b"]).assign(x=range(400)).to_csv(data, index=False)
    dataset = read_dataset(data, labels="a,b")
    lines = [(tag, f"false_{kind}", 0.1) for tag in "ab" for kind in ("positive", "negative")]
    rates = pd.DataFrame(lines, columns=["target", "parameter", "estimate"])
    estimate = estimate_from_rates(None, dataset.labels, rates, proba=0.1 + 0.8 * true)
    errors = find_label_errors(None, dataset.labels, estimate=estimate)
    review.write_table(review.fixes_table(errors, dataset.labels, None, ["a", "b"]), Path(fixes))
    review.apply_fixes(data, fixes, fixed)
    assert (true != read_dataset(fixed, labels="a,b").Y).mean() < 0.01 < 0.05 < (given != true).mean()

    sheet, _ = review.check_sheet(dataset.labels, None, 50)
    sheet[["a", "b"]] = true[sheet["row"]]
    review.write_table(sheet, Path(sample))
    verified = review.read_verified(sample, dataset)
    assert verified.rows.tolist() == sorted(sheet["row"])
    np.testing.assert_array_equal(verified.cells.values[verified.rows], true[verified.rows])


def test_a_model_is_scored_on_the_true_labels():
    rng, noise = np.random.default_rng(0), IFN([0.2] * 2, [0.2] * 2)
    true = (rng.random((4000, 2)) < 0.5).astype(int)
    X = np.where(rng.random(true.shape) < 0.1, 1 - true, true)
    model, given = DecisionTreeClassifier().fit(true, true), noise.corrupt(true, random_state=1)
    corrected, plain = (evaluate_model(model, X, given, used).scores["estimate"][0] for used in (noise, None))
    assert corrected == pytest.approx(0.1, abs=0.03)
    assert plain > 0.2
