"""A classifier that does not fit proves nothing, and one that fits too well is named."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import noisyml
from noisyml import IFN, NoisyClassifier, NoisyMulticlassClassifier, estimate_noise, find_label_errors
from noisyml.cli import main
from noisyml.cpe.stack.second_look import SecondLook
from noisyml.storage import load_audit
from noisyml.workflows.reopen import Reopened

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 3))
# Mostly a line, with an island on its wrong side: just what slips look like to a linear model.
ISLAND = ((X[:, 0] + X[:, 1] > 0) & ~(np.abs(X[:, 2]) < 0.3)).astype(int)[:, None]
NOISY = IFN(0.1, 0.1).corrupt((X @ [1, -1, 1] > 0).astype(int)[:, None], 0)
TABLE = pd.DataFrame(X, columns=["a", "b", "c"]).assign(label=NOISY[:, 0])


def out_of_fold(classifier, labels):
    return cross_val_predict(classifier, X, labels[:, 0], method="predict_proba")[:, 1:]


def share_flagged(estimate, labels):
    return len(find_label_errors(None, labels, estimate=estimate)) / len(labels)


@pytest.mark.parametrize("judge", ["auto", "linear", "scikit-learn", "proba"])
def test_clean_labels_that_no_line_fits_are_not_called_wrong(judge):
    options = {
        "scikit-learn": {"cpe": LogisticRegression()},
        "proba": {"proba": out_of_fold(LogisticRegression(), ISLAND)},
    }.get(judge, {"cpe": judge})
    estimate = estimate_noise(X, ISLAND, cv=3, random_state=0, **options)
    assert estimate.errors.lower == 0
    assert share_flagged(estimate, ISLAND) <= 0.005
    assert ("does not fit 0" in estimate.headline()) == (judge != "auto")


def test_without_the_second_look_they_are(monkeypatch):
    monkeypatch.setattr(SecondLook, "mended", lambda self, objective, logits: logits)
    estimate = estimate_noise(X, ISLAND, cpe="linear", cv=3, random_state=0)
    assert estimate.errors.lower > 50
    assert share_flagged(estimate, ISLAND) > 0.05


def test_real_errors_are_still_found_beside_a_misfit():
    given = IFN(0.1, 0.1).corrupt(ISLAND, 0)
    flags = find_label_errors(X, given, cpe="linear", cv=3, random_state=0)["row"]
    assert np.mean((given != ISLAND)[flags]) > 0.8
    assert len(flags) > 0.6 * np.sum(given != ISLAND)


def test_a_linear_model_of_classes_that_it_cannot_fit_corrects_nothing():
    classes = np.where(np.abs(X[:, 0] - 0.3) < 0.25, "inside", "outside")
    model = NoisyMulticlassClassifier(cpe="linear", cv=3, random_state=0).fit(X, classes)
    assert model.estimate_.errors.lower == 0
    assert model.score(X, classes) >= np.mean(classes == "outside")


def test_a_model_that_fits_keeps_its_probabilities_and_gets_no_warning():
    proba = out_of_fold(LogisticRegression(), NOISY).astype(np.float32)
    estimate = estimate_noise(X, NOISY, proba=proba, random_state=0)
    np.testing.assert_array_equal(estimate.proba, proba)
    assert estimate.warnings() == estimate_noise(X, NOISY, random_state=0).warnings() == []


def test_beside_probabilities_x_may_be_anything():
    texts = pd.DataFrame({"text": ["some words"] * 1000})
    assert estimate_noise(texts, NOISY, proba=out_of_fold(LogisticRegression(), NOISY)).errors.lower > 0


def test_no_class_is_given_as_another_more_often_than_as_itself():
    """The probabilities are sure of a class on rows that mostly have the other one."""
    rng = np.random.default_rng(0)
    said = rng.integers(2, size=2000)
    given = np.where(said == 0, rng.random(2000) < 0.7, 1)
    proba = np.eye(2)[said] * 0.96 + 0.02 + rng.normal(0, 0.003, (2000, 1)) * [1, -1]
    matrix = estimate_noise(None, given, "classes", proba=proba).confusion.to_numpy()
    assert (matrix.argmax(axis=1) == [0, 1]).all()
    verified = np.where(np.arange(2000) < 300, said, np.nan)
    shown = estimate_noise(None, given, "classes", proba=proba, Y_verified=verified).confusion.to_numpy()
    assert shown[0, 1] == pytest.approx(0.7, abs=0.08)


@pytest.mark.parametrize(
    "leak",
    [
        NOISY[:, 0] * RNG.lognormal(3, 1, 1000),
        np.where(
            NOISY[:, 0], RNG.choice(["paid", "settled"], 1000), RNG.choice(["open", "void", "late"], 1000)
        ),
    ],
    ids=["a number", "a category"],
)
def test_a_column_that_gives_the_labels_away_is_named_everywhere(leak, tmp_path, capsys):
    TABLE.assign(outcome=leak).to_csv(tmp_path / "data.csv", index=False)
    main(["audit", str(tmp_path / "data.csv"), "--labels", "label", "--out", str(tmp_path / "out"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["witness"]["giveaways"], result["looks_clean"]) == (["outcome"], False)
    assert "'outcome' alone gives the labels away" in result["headline"]
    assert "--ignore" in result["headline"]
    Reopened(tmp_path / "out").update(None)
    assert load_audit(tmp_path / "out").estimate.witness.giveaways == ("outcome",)
    assert "alone gives the labels away" in (tmp_path / "out" / "report.html").read_text()


def test_a_giveaway_is_named_by_a_frames_column_or_by_its_position():
    frame = TABLE.drop(columns="label").assign(copy=NOISY[:, 0] + RNG.random(1000) / 2)
    assert NoisyClassifier(random_state=0).fit(frame, NOISY).estimate_.witness.giveaways == ("copy",)
    assert "The column 3 of X" in estimate_noise(frame.to_numpy(), NOISY, random_state=0).headline()
    assert noisyml.fit(frame.assign(label=NOISY), labels="label")[-1].estimate_.witness.giveaways == ("copy",)


def test_a_copy_of_the_labels_does_not_refute_a_users_honest_probabilities():
    proba = out_of_fold(LogisticRegression(), NOISY).astype(np.float32)
    found = noisyml.audit(TABLE.assign(code=NOISY[:, 0] * 7.5), labels="label", proba=proba).estimate
    np.testing.assert_array_equal(found.proba, proba)
    assert found.warnings() == []


def test_the_command_tests_a_users_probabilities_against_the_files_columns():
    proba = out_of_fold(LogisticRegression(), ISLAND)
    found = noisyml.audit(TABLE.assign(label=ISLAND), labels="label", proba=proba)
    assert found.estimate.witness.misfit == ("label",)
    assert len(found.suspects) <= 5


@pytest.mark.parametrize("features", [X, None], ids=["with features", "without"])
def test_probabilities_that_saw_their_labels_are_named(features):
    forest = RandomForestClassifier(30, random_state=0)
    seen, honest = forest.fit(X, NOISY[:, 0]).predict_proba(X)[:, 1:], out_of_fold(forest, NOISY)
    assert "seem to have seen these labels" in estimate_noise(features, NOISY, proba=seen).headline()
    assert not estimate_noise(features, NOISY, proba=honest, cv=3, random_state=0).witness.has_seen_labels


def test_a_timid_but_honest_model_of_clean_labels_is_not():
    clean = (X @ [1, -1, 1] > 0).astype(int)[:, None]
    timid = 0.5 + (out_of_fold(LogisticRegression(), clean) - 0.5) / 2
    assert not estimate_noise(X, clean, proba=timid, random_state=0).witness.has_seen_labels


def visits(spread):
    """Forty patients with fifteen rows each. The first four have the wrong label throughout."""
    rng = np.random.default_rng(0)
    patients, traits = np.arange(600) // 15, rng.normal(size=(40, 12))
    labels = (traits[:, 0] > 0) ^ (np.arange(40) < 4)
    return (
        traits[patients] + spread * rng.normal(size=(600, 12)),
        labels[patients, None].astype(int),
        patients,
    )


def test_tight_groups_in_several_folds_are_named_until_they_share_one():
    features, labels, patients = visits(0.2)
    assert (
        "keep them in one fold with row_groups"
        in estimate_noise(features, labels, cv=3, random_state=0).headline()
    )
    assert not estimate_noise(
        features, labels, row_groups=patients, cv=3, random_state=0
    ).witness.shares_sources


def test_a_column_of_sources_is_named():
    features, labels, patients = visits(2.0)
    table = pd.DataFrame(features[:, :2], columns=["a", "b"]).assign(
        who=[f"p{at}" for at in patients], sick=labels
    )
    found = noisyml.audit(table, labels="sick")
    assert found.estimate.witness.source_columns == ("who",)
    assert "fold_by=" in repr(found)


def test_many_small_classes_are_no_sources():
    features, _, patients = visits(0.2)
    assert not estimate_noise(features, patients, "classes", cv=3, random_state=0).witness.fits_too_well


@pytest.mark.parametrize(
    ("file", "options"),
    [
        ("band-classes", {"labels": "labels", "noise": "classes", "cpe": "linear"}),
        ("ring", {"labels": "tags"}),
    ],
)
def test_shared_clean_tables_have_no_wrong_label(file, options, data_dir):
    found = noisyml.audit(data_dir.parent / "inputs" / "claims" / f"{file}.csv", **options)
    assert found.estimate.errors.lower == 0
    assert len(found.suspects) <= 0.005 * found.estimate.n_labels
