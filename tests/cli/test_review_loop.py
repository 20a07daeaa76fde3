from pathlib import Path

import numpy as np
import pandas as pd
import pytest

TAGS = ["cat", "dog", "fish"]
READ = "--text review --labels tags --id name"


def widths(result):
    return np.array([rate["upper"] - rate["lower"] for rate in result["rates"]])


def evidence(result):
    return {rate["evidence"] for rate in result["rates"]}


def test_audit_check_audit_fix_fit(run, pets, sheet):
    pets.texts().to_csv("pets.csv", index=False)
    first = run("audit pets.csv --out audit --json", READ).json
    assert first["files"] == ["audit.noisyml", "label_errors.csv", "rates.csv", "report.html", "to_check.csv"]
    assert [rate["estimate"] for rate in first["rates"]] == pytest.approx([0.1, 0.25] * 3, abs=0.08)

    sample = sheet("audit/to_check.csv")
    assert list(sample) == ["row", "id", "text", "true_tags", *TAGS, "key"]
    assert (sample[["true_tags", *TAGS]] == "").all(axis=None)
    sample[TAGS] = pets.true[sample["row"].astype(int)]
    sample.assign(id=sample["id"].astype(int)).to_csv("audit/to_check.csv", sep=";", index=False)
    answers = Path("audit/to_check.csv").read_bytes()
    second = run("audit pets.csv --out audit --verified audit/to_check.csv --json", READ).json
    assert evidence(second) == {"verified"}
    assert (widths(second) < widths(first)).all()
    assert Path("audit/to_check.csv").read_bytes() == answers

    fixed = run("fix pets.csv --fixes audit/label_errors.csv --out fixed.csv --json").json
    assert fixed["tags_added"] + fixed["tags_removed"] == second["label_errors"]
    assert (sheet("fixed.csv")["tags"].str.get_dummies(";")[TAGS] != pets.true).mean(axis=None) < 0.02
    assert (pets.given != pets.true).mean() > 0.1  # so a copy without fixes would fail
    assert "Audit again" in run("fix fixed.csv --fixes audit/label_errors.csv --out again.csv").error

    # The checked rows are now cleaner than a random sample would be.
    fitted = run("fit fixed.csv --out model --verified audit/to_check.csv --json", READ)
    assert "set no rate" in fitted.err
    assert "verified" not in evidence(fitted.json)


def test_suspected_errors_never_set_a_rate_and_verdicts_are_kept(run, pets, sheet):
    pets.numbers().to_csv("pets.csv", index=False)
    first = run("audit pets.csv --labels cat,dog,fish --out audit --json").json
    sheet("audit/label_errors.csv").assign(accept="yes").to_csv("audit/label_errors.csv", index=False)
    verdicts = Path("audit/label_errors.csv").read_bytes()
    second = run("audit pets.csv --labels cat,dog,fish --out audit --verified audit/label_errors.csv --json")
    before, after = (pd.DataFrame(found["rates"]) for found in (first, second.json))
    assert (after.pop("overall_lower") >= before.pop("overall_lower")).all()  # the confirmed errors count
    pd.testing.assert_frame_equal(after, before)
    assert Path("audit/label_errors_reviewed.csv").read_bytes() == verdicts


def test_the_sample_ignores_the_model_and_answers_carry_over(run, pets, sheet):
    pets.numbers().to_csv("pets.csv", index=False)
    audit = "audit pets.csv --labels cat,dog,fish --check-rows 30 --json"
    run(audit, "--out a")
    run(audit, "--out b --features x0")
    assert Path("a/to_check.csv").read_bytes() == Path("b/to_check.csv").read_bytes()

    sample = sheet("a/to_check.csv")
    sample.loc[:9, "true_tags"] = [
        tags or "none" for tags in pets.as_lists(pets.true[sample["row"][:10].astype(int)])
    ]
    sample.to_csv("a/to_check.csv", index=False)
    assert run(audit, "--out a --verified a/to_check.csv").json["verified_rows"] == 10
    assert sheet("a/to_check.csv").equals(sample)
    longer = sheet("a/to_check_2.csv")
    assert len(longer) == longer["row"].nunique() == 40
    assert (longer[TAGS][:10].astype(int) == pets.true[longer["row"][:10].astype(int)]).all(axis=None)


def test_users_text_stays_text_and_comes_back(run, pets, sheet):
    tags = ["=cat()", "[bold]dog\x1b[31m", "text"]
    frame = pets.numbers().rename(columns=dict(zip(TAGS, tags, strict=True)))
    frame.assign(note="@SUM(1) " + pets.frame["review"], name="+" + pets.frame["name"] + "a").to_csv(
        "p.csv", index=False
    )
    read = ["--labels", ",".join(tags)], "--text note --id name"
    audited = run("audit p.csv --out a", *read)
    assert "[bold]dog\\x1b[31m" in audited.out
    assert "\x1b" not in audited.out + audited.err
    assert run("fit p.csv --out model --noise a/rates.csv", *read).status == 0
    assert run("predict model p.csv --out a/predicted.csv").status == 0
    for path in Path("a").glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    assert run("fix p.csv --fixes a/label_errors.csv --out fixed.csv").status == 0
    assert (sheet("fixed.csv")[tags].astype(int) != pets.true).mean(axis=None) < 0.05


def test_a_swap_is_listed_once_and_changes_both_tags(run, sheet):
    rng = np.random.default_rng(0)
    true = rng.integers(2, size=600)
    given = np.where(rng.random(600) < 0.2, 1 - true, true)
    pd.DataFrame({"x": 8 * true + rng.normal(size=600), "tags": np.array(["a", "b"])[given]}).to_csv(
        "d.csv", index=False
    )
    rates = run("audit d.csv --groups A,b --out a --json").json["rates"]
    assert [(rate["target"], rate["parameter"]) for rate in rates] == [("a,b", "sigma")]
    assert sheet("a/label_errors.csv")["row"].is_unique
    run("fix d.csv --fixes a/label_errors.csv --out fixed.csv")
    assert (sheet("fixed.csv")["tags"] == np.array(["a", "b"])[true]).mean() > 0.97
    known = run("audit d.csv --noise a/rates.csv --out b --json").json["rates"]
    assert (known[0]["estimate"], known[0]["evidence"]) == (pytest.approx(rates[0]["estimate"]), "fixed")
