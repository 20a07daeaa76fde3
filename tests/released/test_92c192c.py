"""What users saved with 92c192c still opens, whole. The files are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from noisyml import load, read_dataset, save
from noisyml.cli import main

RELEASE = Path(__file__).parent / "92c192c"
READING = ["--id", "id", "--labels", "tags", "--text", "text", "--features", "size,place"]
DATA = RELEASE / "pets.csv"
MODELS = json.loads((RELEASE / "models/expected.json").read_text())


@pytest.fixture
def run(capsys):
    def run(*arguments):
        assert main([*map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_every_model_file_is_checked():
    assert set(MODELS) == {path.name for path in (RELEASE / "models").glob("*.noisyml")}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_of_each_learner_predicts_as_it_did(name):
    model, expected = load(RELEASE / "models" / name), MODELS[name]
    rows = read_dataset(DATA, id="id", labels="tags", text="text", features=["size", "place"]).X[:6]
    assert model.predict(rows).tolist() == expected["tags"]
    np.testing.assert_allclose(model.decision_function(rows), expected["scores"], atol=1e-5)
    if expected["rates"] is not None:
        rates = pd.DataFrame(expected["rates"])
        pd.testing.assert_frame_equal(model[-1].estimate_.rates[rates.columns], rates, atol=1e-6)


def test_models_that_were_saved_from_python_predict_as_they_did():
    folder = RELEASE / "python-models"
    expected = json.loads((folder / "expected.json").read_text())
    assert set(expected["scores"]) == {file.name for file in folder.glob("*.model")}
    for name, scores in expected["scores"].items():
        np.testing.assert_allclose(
            load(folder / name).decision_function(pd.DataFrame(expected["rows"])), scores, atol=1e-5
        )


def test_the_commands_use_a_model(run, tmp_path):
    model = RELEASE / "models/auto.noisyml"
    run("predict", model, DATA, "--out", tmp_path / "tags.csv")
    predicted = pd.read_csv(tmp_path / "tags.csv")[["cat", "dog", "wet"]][:6]
    assert predicted.to_numpy().tolist() == MODELS["auto.noisyml"]["tags"]
    assert run("evaluate", model, DATA)["rows"] == 240


@pytest.mark.parametrize("audit", ["audit", "grouped"])
def test_rates_are_used_as_they_were_written(audit, run, tmp_path):
    rates = RELEASE / audit / "rates.csv"
    fitted = run("fit", DATA, *READING, "--noise", rates, "--out", tmp_path / "model")
    assert [rate["estimate"] for rate in fitted["rates"]] == pytest.approx(pd.read_csv(rates)["estimate"])
    assert run("bounds", rates)


def test_a_fix_list_makes_the_same_changes(run, tmp_path):
    run("fix", DATA, *READING, "--fixes", RELEASE / "audit/label_errors.csv", "--out", tmp_path / "fixed.csv")
    assert (tmp_path / "fixed.csv").read_bytes() == (RELEASE / "fixed.csv").read_bytes() != DATA.read_bytes()


def test_an_answered_sheet_still_sets_the_rates(run, tmp_path):
    audit = run("audit", DATA, *READING, "--verified", RELEASE / "answered.csv", "--out", tmp_path)
    assert audit["verified_rows"] == 60
    assert {rate["evidence"] for rate in audit["rates"]} == {"verified"}


def test_a_model_warns_of_columns_that_are_now_read_otherwise_until_it_is_fitted_again():
    featurizer, rows = load(RELEASE / "models/auto.noisyml")[0], pd.read_csv(DATA)
    shrunk = rows.assign(size=rows["size"] / 100)
    assert featurizer.check_columns(rows) == {}
    with pytest.warns(UserWarning, match="'size'.*learned 45% as 45"):
        featurizer.transform(shrunk)
    with pytest.warns(UserWarning, match="'place'.*holds dates, but held words"):
        featurizer.transform(rows.assign(place=pd.date_range("2024-01-01", periods=len(rows))))
    with pytest.warns(UserWarning, match="'size'.*check the unit"):
        featurizer.fit(rows[["text", "size", "place"]]).transform(shrunk)


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_model_still_gets_percentages_as_it_learned_them(saved_again, run, tmp_path):
    model, rows = RELEASE / "models/auto.noisyml", pd.read_csv(DATA, dtype=str)
    if saved_again:
        save(load(model), model := tmp_path / "again")
    rows.assign(size=rows["size"] + "%").to_csv(tmp_path / "percent.csv", index=False)
    run("predict", model, DATA, "--out", tmp_path / "of_numbers.csv")
    run("predict", model, tmp_path / "percent.csv", "--out", tmp_path / "of_percent.csv")
    tables = (pd.read_csv(tmp_path / name) for name in ("of_numbers.csv", "of_percent.csv"))
    pd.testing.assert_frame_equal(*tables, atol=1e-4)


def test_an_estimate_without_labels_says_what_needs_a_new_one():
    estimate = load(RELEASE / "models/auto.noisyml")[-1].estimate_
    assert "needs a new estimate" in estimate.summary()
    for name in ("errors", "posterior"):
        with pytest.raises(ValueError, match=f"{name} needs a new estimate"):
            getattr(estimate, name)
