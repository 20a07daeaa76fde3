"""What ``audit`` says and writes for copies, votes, classes and pictures."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from noisyml.diagnostics import suspects
from noisyml.estimation.tags import estimate as estimate_module
from noisyml.storage import load_audit
from noisyml.workflows.reopen import Reopened

RELEASED_KEYS = (
    "rows tags label_columns feature_columns verified_rows noise rates notes label_errors rows_to_check files"
)
RELEASED_RATES = ["target", "parameter", "estimate", "lower", "upper", "evidence", "n_anchors"]
CLASSES = np.array(["cat", "dog", "fox"])


def test_it_leads_with_the_range_and_draws_the_rows_that_it_asks_for(run, pets, sheet, monkeypatch):
    pets.numbers()[:500].to_csv("pets.csv", index=False)
    calls, compute = [], estimate_module.posterior_by_rates
    for module in (estimate_module, suspects):
        monkeypatch.setattr(module, "posterior_by_rates", lambda *given: calls.append(1) or compute(*given))
    text = " ".join(run("audit pets.csv --labels cat,dog,fish --out a").out.split())
    assert len(calls) == 1
    lower, upper = int(re.match(r"At least (\d+) of the 1,500 labels", text)[1]), 1500
    assert 0 < lower <= (pets.given != pets.true)[:500].sum()
    assert "there is no upper end" in text
    n_needed = int(re.search(r"Checking about (\d+) random rows", text)[1])
    assert n_needed <= len(sheet("a/to_check.csv"))
    assert list(sheet("a/rates.csv"))[:7] == RELEASED_RATES
    assert "at most:" in text
    assert "--noise classes" not in text

    result = run("audit pets.csv --labels cat,dog,fish --out a --check-rows 5 --json").json
    assert set(RELEASED_KEYS.split()) < set(result)
    assert result["errors"] == {
        "estimate": None,
        "lower": pytest.approx(lower, abs=1),
        "upper": pytest.approx(upper, abs=1),
    }
    assert (result["rows_needed"], result["rows_to_check"]) == (n_needed, 5)
    assert 0 <= result["cost"]["likely"] <= result["cost"]["at_most"]


def test_copies_share_a_fold_and_those_that_differ_are_listed(run, pets, sheet):
    rng, frame = np.random.default_rng(0), pets.texts()[:200].drop(columns="name")
    frame["review"] += [" " + " ".join(f"u{k}" for k in rng.integers(9999, size=5)) for _ in range(200)]
    twice = pd.concat([frame, frame], ignore_index=True)
    twice.loc[[7, 207], "tags"] = ["cat;dog", "dog"]
    twice.to_csv("twice.csv", index=False)
    audited = run("audit twice.csv --text review --out a --json")
    assert "Copies or near-copies of other rows: 200." in audited.err
    assert min(rate["estimate"] for rate in audited.json["rates"][1::2]) > 0.1
    lines = sheet("a/copies.csv")[["row", "differing", "given"]].to_numpy().tolist()
    assert lines == [["7", "cat", "cat"], ["207", "cat", ""]]
    assert 'id="copies"' in Path("a/report.html").read_text(encoding="utf-8")

    frame.to_csv("twice.csv", index=False)
    assert run("audit twice.csv --text review --out a --json").json["differing_copies"] == 0
    assert not Path("a/copies.csv").exists()


def test_votes_need_no_features(run, pets, sheet):
    rng, rows, who = np.random.default_rng(0), np.arange(600) // 3, np.arange(600) % 4
    true = pets.true[rows]
    votes = np.where(rng.random(true.shape) < np.where(who == 0, 0.5, 0.08)[:, None], 1 - true, true)
    names = np.array(["=guess()\x1b[31m", "b", "c", "d"])[who]
    pd.DataFrame({"item": rows, "who": names, "tags": pets.as_lists(votes)}).to_csv("v.csv", index=False)
    audited = run("audit v.csv --id item --annotator who --out a")
    assert "No better than chance: =guess()\\x1b[31m." in audited.out
    assert "\x1b" not in audited.out + audited.err
    annotators, consensus = sheet("a/annotators.csv"), pd.read_csv("a/consensus.csv")
    assert annotators["error_rate"].astype(float).idxmax() == 0
    assert not annotators["annotator"][0].startswith("=")
    assert (consensus[["cat", "dog", "fish"]] != pets.true[:200]).mean(axis=None) < (votes != true).mean() / 2
    assert load_audit("a").estimate.annotators["annotator"].tolist() == list(dict.fromkeys(names))
    assert "A file of rates" in run("audit v.csv --id item --annotator who --noise a/rates.csv --out b").error


def test_classes_are_recognised_and_audited(run, sheet):
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=450)
    given = true + ((true == 0) & (rng.random(450) < 0.3))
    frame = pd.DataFrame(6 * np.eye(3)[true] + rng.normal(size=(450, 3)), columns=list("xyz"))
    frame.assign(tags=CLASSES[given]).to_csv("d.csv", index=False)
    assert run("audit d.csv --noise ifn --out a").status == 0
    assert "tag" in sheet("a/label_errors.csv")
    frame.assign(tags=np.where(np.arange(450) < 9, "", CLASSES[given])).to_csv("blank.csv", index=False)
    assert "pass --noise classes" in " ".join(run("audit blank.csv --out c").out.split())
    assert "tag" in sheet("c/label_errors.csv")

    result = run("audit d.csv --out b --json").json
    assert (result["noise"], result["recognised_classes"]) == ("classes", True)
    assert [result["mix_ups"][0][side] for side in ("true", "given")] == ["cat", "dog"]
    assert run("fix d.csv --fixes b/label_errors.csv --out fixed.csv").status == 0
    assert (sheet("fixed.csv")["tags"] != CLASSES[true]).sum() < (given != true).sum() / 4

    answers = sheet("b/to_check.csv")[:200]
    answers.assign(true_tags=CLASSES[true[answers["row"].astype(int)]]).to_csv("answers.csv", index=False)
    headline = Reopened(Path("b")).update(Path("answers.csv")).estimate.headline()
    assert f"measured on {len(answers)} verified rows" in headline
    assert load_audit("b").estimate.is_measured


def test_a_folder_of_pictures_is_audited_as_classes_with_thumbnails(run, sheet):
    for name, shade in (("dark", 20), ("light", 230)):
        Path("pictures", name).mkdir(parents=True)
        for number in range(60):
            Image.new("L", (8, 8), 250 - shade if number < 9 else shade).save(
                f"pictures/{name}/{number:02}.png"
            )
    is_light = np.concatenate([np.arange(60) < 9, np.arange(60) >= 9])
    np.save("proba.npy", np.where(is_light[:, None], [0.15, 0.85], [0.85, 0.15]))
    assert run("audit pictures --proba proba.npy --out a --json").json["noise"] == "classes"
    assert {name[-6:-4] for name in sheet("a/label_errors.csv")["id"]} == {f"{n:02}" for n in range(9)}
    assert "data:image/jpeg" in Path("a/report.html").read_text(encoding="utf-8")


def test_a_planned_sheet_finds_more_errors_and_still_measures(run, pets, sheet):
    pets.numbers().to_csv("pets.csv", index=False)
    audit, n_wrong = "audit pets.csv --labels cat,dog,fish --check-rows 150 --json --out a", {}
    for check in ("random", "planned"):
        assert run(audit, "--check", check).json["check"] == check
        rows = (lines := sheet("a/to_check.csv"))["row"].astype(int)
        n_wrong[check] = (pets.given != pets.true)[rows].sum()
    assert n_wrong["planned"] > 1.3 * n_wrong["random"]
    lines[["cat", "dog", "fish"]] = pets.true[rows]
    lines.to_csv("a/to_check.csv", index=False)
    second = run(audit, "--verified a/to_check.csv").json
    assert second["errors"]["lower"] < (pets.given != pets.true).sum() < second["errors"]["upper"]
    assert (second["check"], len(sheet("a/to_check_2.csv"))) == ("planned", 300)


def test_a_table_of_rates_that_is_cut_starts_with_the_noisy_tags(run):
    rng = np.random.default_rng(0)
    true = rng.random((600, 40)) < 0.5
    given = true & ~((np.arange(40) == 39) & (rng.random(true.shape) < 0.4))
    features = pd.DataFrame(true + rng.normal(0, 0.1, true.shape)).add_prefix("x")
    features.assign(tags=[";".join(f"tag{at:02}" for at in np.flatnonzero(row)) for row in given]).to_csv(
        "many.csv", index=False
    )
    lines = run("audit many.csv --labels tags --out audit").out.splitlines()
    assert next(line for line in lines if "false_positive" in line).split()[0] == "tag39"
    assert "... and 20 more (--json has all)" in lines
