"""Labels from a machine, through the commands: opinions, checked rows, and data that grows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import noisyml
from noisyml.data import make_tickets
from noisyml.storage import load_audit
from noisyml.workflows.reopen import Reopened

TICKETS = make_tickets(900, 0)
READING = "--text text --labels topic --id id --cpe linear"


def answer(sheet, path, true, n_lines):
    lines = sheet(path)
    lines["true_tags"] = lines["true_tags"].mask(
        (lines["true_tags"] == "") & (np.arange(len(lines)) < n_lines), true[lines["row"].astype(int)]
    )
    lines.to_csv("answers.csv", index=False)


def test_opinions_are_reported_and_are_no_features(run, sheet):
    TICKETS.drop(columns="true_topic").rename(columns={"second": "<i>llm"}).to_csv("t.csv", index=False)
    audited = run(
        "audit t.csv --labels topic --id id --cpe linear --opinions <i>llm --check-rows 100 --out a"
    )
    assert "opinions: '<i>llm'" in audited.err
    assert "Feature columns: text\n" in audited.out
    assert "Opinions, of which" in audited.out
    assert "<bdi>&lt;i&gt;llm</bdi>" in Path("a/report.html").read_text("utf-8")

    answer(sheet, "a/to_check.csv", TICKETS["true_topic"].to_numpy(), 100)
    updated = Reopened(Path("a")).update(Path("answers.csv"))
    (line,) = updated.estimate.opinions.itertuples()
    assert line.error_rate_lower < (TICKETS["second"] != TICKETS["true_topic"]).mean() < line.error_rate_upper
    assert len(updated.suspects) == pytest.approx((TICKETS["topic"] != TICKETS["true_topic"]).sum(), rel=0.05)

    model = noisyml.fit(
        "t.csv", labels="topic", id="id", opinions="<i>llm", verified="answers.csv", cpe="linear"
    )
    new = make_tickets(500, 1)
    assert (model.predict(new[["text"]]) == new["true_topic"]).mean() > 0.95
    assert "Leave out one" in run("fit t.csv --labels topic --opinions <i>llm --noise none --out m").error


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_each_way_of_writing_an_opinion_reads_alike(suffix, tmp_path):
    scores = [{"cat": 0.75, "dog": 0.25}, {"cat": 0.0, "dog": 1.0}, None, {"cat": 0.5, "dog": 0.5}]
    frame = pd.DataFrame(
        {
            "x": [1, 2, 3, 4],
            "tags": ["cat", "dog", "cat;dog", ""],
            "lists": ["Dog", "", "?", "dog;cat"],
            "objects": [each and json.dumps(each) for each in scores],
            "llm_cat": [0.75, 0, None, 0.5],
            "llm_dog": ["25%", "100%", "?", "50%"],
            "rule: dog": ["yes", "no", "", "yes"],
        }
    )
    path = tmp_path / f"data.{suffix}"
    writers = {"csv": frame.to_csv, "parquet": frame.to_parquet, "xlsx": frame.to_excel}
    writers.get(suffix, lambda path, index: frame.to_json(path, orient="records", lines=True))(
        path, index=False
    )
    data = noisyml.read_dataset(path, opinions="lists,objects,llm_*,rule*", unknown="?")
    read = noisyml.labels.opinions.as_opinions(data.opinions, data.labels, False)
    found = {each.name: np.where(each.known, each.values, -1).tolist() for each in read}
    assert data.feature_names == ["x"]
    assert found["lists"] == [[0, 1], [0, 0], [-1, -1], [1, 1]]
    assert found["objects"] == found["llm"] == [[0.75, 0.25], [0, 1], [-1, -1], [0.5, 0.5]]
    assert found["rule"] == [[-1, 1], [-1, 0], [-1, -1], [-1, 1]]


@pytest.mark.parametrize("check", ["random", "planned"])
def test_last_weeks_sample_says_nothing_of_a_new_batch(run, sheet, check):
    true = TICKETS["true_topic"].to_numpy()
    rng = np.random.default_rng(0)
    is_wrong = rng.random(900) < np.where(np.arange(900) < 600, 0.02, 0.66)
    data = TICKETS[["id", "text"]].assign(
        topic=np.where(is_wrong, np.where(true == "billing", "returns", "billing"), true)
    )
    data[:600].to_csv("t.csv", index=False)
    assert run("audit t.csv", READING, f"--check {check} --check-rows 100 --out a").status == 0
    answer(sheet, "a/to_check.csv", true, 100)

    data.to_csv("t.csv", index=False)
    grown = run("audit t.csv", READING, "--verified answers.csv --check-rows 60 --out b --json").json
    assert grown["uncovered_rows"] == 300
    assert grown["errors"]["upper"] >= 300 > is_wrong.sum()
    assert "say nothing of the 300 rows that were added" in grown["headline"]
    lines = sheet("b/to_check.csv")
    assert (lines["row"][lines["true_tags"] == ""].astype(int) >= 600).sum() == 60 == len(lines) - 100

    answer(sheet, "b/to_check.csv", true, 160)
    assert run("audit t.csv", READING, "--verified answers.csv --out c --json").json["uncovered_rows"] == 0
    _, lower, upper = load_audit("c").estimate.errors
    assert lower <= is_wrong.sum() <= upper < 1.5 * is_wrong.sum()

    third = make_tickets(200, 1).assign(id=np.arange(900, 1100), topic="billing")
    pd.concat([data, third[list(data)]]).to_csv("t.csv", index=False)
    grown = run("audit t.csv", READING, "--verified answers.csv --check-rows 40 --out d --json").json
    assert (grown["uncovered_rows"], grown["errors"]["estimate"]) == (200, None)
    assert (sheet("d/to_check.csv")["row"].astype(int) >= 900).sum() == 40


def test_the_first_rows_of_a_careful_labeller_measure_nothing(run, data_dir):
    folder = data_dir.parent / "inputs" / "claims"
    result = run(
        "audit", [folder / "timed.csv", "--verified", folder / "timed-first-rows.csv"], "--out a --json"
    ).json
    assert result["errors"]["lower"] <= 773 <= result["errors"]["upper"]
    assert "no random sample" in result["headline"]


def test_evaluate_warns_if_most_rows_were_trained_on(run, pets):
    for name, rows in {"train": slice(600), "mixed": slice(100, 700), "test": slice(600, None)}.items():
        pets.numbers()[rows].to_csv(f"{name}.csv", index=False)
    assert run("fit train.csv --labels cat,dog,fish --cpe linear --out model").status == 0
    share = int(run("evaluate model mixed.csv").err.split("fitted on about ")[1].split("%")[0])
    assert share == pytest.approx(83, abs=6)
    assert "fitted on" not in run("evaluate model test.csv").err
