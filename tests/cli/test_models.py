"""fit, predict and evaluate with verified rows, votes and classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score

import noisyml
from noisyml.data import make_close_calls
from noisyml.evaluation import corrected_score

TAGS = ["cat", "dog", "fish"]


def by_metric(result):
    return pd.DataFrame(result["scores"]).set_index("metric")


def fill_in(sheet, path, true, tags):
    answers = sheet(path)
    answers[tags] = true[answers["row"].astype(int)]
    answers.to_csv("checked.csv", index=False)


@pytest.mark.parametrize("check", ["random", "planned"])
def test_verified_rows_measure_the_scores_of_a_model_without_rates(run, pets, sheet, check):
    pets.texts().to_csv("pets.csv", index=False)
    assert run("fit pets.csv --text review --id name --noise none --out model").status == 0
    assert (
        run("audit pets.csv --text review --id name --check-rows 300 --out audit --check", check).status == 0
    )
    fill_in(sheet, "audit/to_check.csv", pets.true, TAGS)
    predicted = noisyml.load("model").predict(pets.texts())
    result = run("evaluate model pets.csv --verified checked.csv --json").json
    assert (result["verified_rows"], result["corrected"]) == (300, True)
    macro, true = by_metric(result).loc["macro_f1"], f1_score(pets.true, predicted, average="macro")
    assert macro["on_given_labels"] < macro["lower"] <= true <= macro["upper"]
    precision = [tag["precision"] for tag in result["per_tag"]]
    assert precision == pytest.approx(precision_score(pets.true, predicted, average=None), abs=0.05)
    assert "measured on 300 verified" in run("evaluate model pets.csv --verified checked.csv").out
    selected = run("evaluate model pets.csv --verified checked.csv --verified-sampling selected --json")
    assert selected.json["verified_rows"] == 0
    assert "measure no score" in selected.err


def test_close_calls_are_not_corrected_as_slips(run):
    task = make_close_calls(2400, 0, blur=0.7, reluctance=0.0)
    train, test = slice(1200), slice(1200, None)
    verified = np.where(np.arange(1200)[:, None] < 400, task.Y_true[train], np.nan)
    model = noisyml.NoisyClassifier(random_state=0).fit(task.X[train], task.Y[train], verified)
    noisyml.save(model, "model")
    np.savez("test.npz", X=task.X[test], Y=task.Y[test])
    predicted = model.predict(task.X[test])
    true = (predicted != task.Y_true[test]).mean()
    as_slips = noisyml.IFN(model.noise_.false_positive, model.noise_.false_negative)
    overshot = corrected_score(task.Y[test], predicted, as_slips)
    with pytest.warns(UserWarning, match="no rate can undo"):
        ours = corrected_score(task.Y[test], predicted, model.noise_)
    result = run("evaluate model test.npz --noise auto --json").json
    assert overshot.conf_int()[1] < true < by_metric(result).loc["hamming_loss", "upper"]
    assert ours == pytest.approx(by_metric(result).loc["hamming_loss", "estimate"])
    assert "close calls" in result["notes"][0]
    assert "close calls" in " ".join(run("evaluate model test.npz --noise auto").out.split())


def test_an_impossible_score_is_left_out(run, pets):
    pets.numbers(pets.true).to_csv("pets.csv", index=False)
    assert run("fit pets.csv --labels cat,dog,fish --noise none --out model").status == 0
    rates = [(tag, f"false_{kind}", 0.3) for tag in TAGS for kind in ("positive", "negative")]
    pd.DataFrame(rates, columns=["target", "parameter", "estimate"]).to_csv("rates.csv", index=False)
    outcome = run("evaluate model pets.csv --noise rates.csv --json")
    assert [score["estimate"] for score in outcome.json["scores"]] == [None] * 4
    assert {tag["recall"] for tag in outcome.json["per_tag"]} == {None}
    assert "left out" in outcome.err


def test_a_model_of_votes_predicts_without_annotators(run, pets):
    noise = noisyml.IFN(0.1, 0.2)
    votes = [pets.texts(noise.corrupt(pets.true, k)).assign(who=f"person {k}")[:400] for k in range(3)]
    pd.concat(votes).to_csv("votes.csv", index=False)
    fitted = run("fit votes.csv --text review --id name --annotator who --out model")
    estimate = noisyml.load("model")[-1].estimate_
    assert estimate.annotators is None
    assert " ".join(fitted.out.split()).startswith(estimate.headline()[:40])
    assert "Aimed at: hamming" in fitted.out
    assert "macro_f1" in fitted.out
    pets.texts()[["review"]].to_csv("new.csv", index=False)
    assert run("predict model new.csv --out tags.csv").status == 0
    assert (pd.read_csv("tags.csv")[TAGS] != pets.true).mean(axis=None) < 0.02
    result = run("evaluate model votes.csv --annotator who --json").json
    assert (result["rows"], result["corrected"]) == (400, False)
    assert "majority" in result["notes"][-1]
    assert (
        "majority" in run("fit votes.csv --text review --id name --annotator who --method natal --out m").err
    )


def test_fit_and_evaluate_for_macro_f1(run, pets):
    pets.numbers().to_csv("pets.csv", index=False)
    command = "fit pets.csv --labels cat,dog,fish --loss macro_f1 --out model"
    assert "Only NoisyClassifier" in run(command, "--method ncplug").error
    assert run(command, "--json").json["loss"] == "macro_f1"
    true = f1_score(pets.true, noisyml.load("model").predict(pets.numbers()), average="macro")
    macro = by_metric(run("evaluate model pets.csv --noise auto --json").json).loc["macro_f1"]
    assert macro["on_given_labels"] < macro["lower"] <= true <= macro["upper"]


def test_one_class_per_row(run, sheet):
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=900)
    given = (true + (rng.random(900) < 0.25)) % 3
    frame = pd.DataFrame(4 * np.eye(3)[true] + rng.normal(size=(900, 3)), columns=["a", "b", "c"])
    frame.assign(labels=np.array(TAGS)[given]).to_csv("pets.csv", index=False)
    assert "--loss does not apply" in run("fit pets.csv --noise classes --loss f1 --out model").error
    assert run("fit pets.csv --noise classes --out model --json").json["loss"] == "accuracy"
    assert run("predict model pets.csv --out tags.csv").status == 0
    accuracy = (sheet("tags.csv")["tags"] == np.array(TAGS)[true]).mean()
    assert accuracy > 0.97
    corrected = by_metric(run("evaluate model pets.csv --noise auto --json").json).loc["accuracy"]
    assert corrected["on_given_labels"] < 0.8
    assert corrected["estimate"] == pytest.approx(accuracy, abs=0.05)
    assert run("audit pets.csv --check-rows 200 --out audit").status == 0
    fill_in(sheet, "audit/to_check.csv", np.eye(3, dtype=int)[true], TAGS)
    measured = by_metric(run("evaluate model pets.csv --verified checked.csv --json").json).loc["accuracy"]
    assert 0.9 < measured["lower"] <= accuracy <= measured["upper"]
    assert (
        run("fit pets.csv --noise classes --verified checked.csv --out model --json").json["verified_rows"]
        == 200
    )


def test_copies_share_a_fold(run, pets):
    """In other folds, a copy would predict its original's error, and the noise would seem small."""
    texts = pets.texts()[:400].assign(review=lambda frame: frame["review"] + " n" + frame["name"])
    pd.concat([texts, texts.assign(review=texts["review"] + " !")]).to_csv("twice.csv", index=False)
    fitted = run("fit twice.csv --text review --out model --json")
    assert "shares a fold" in fitted.err
    assert np.mean([rate["estimate"] for rate in fitted.json["rates"][1::2]]) > 0.18
