import errno
import io
import os
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import noisyml
from noisyml import read_dataset
from noisyml.review import read_verified
from noisyml.storage import load_audit
from noisyml.workflows.evaluate import evaluate_file
from noisyml.workflows.fit import fit_and_describe
from noisyml.workflows.options import FIT, parse_keywords

NONE = {"on": [], "unsure": []}


def audit_again(task, data, verified, **settings):
    proba = task.data.with_name("proba.csv")
    return noisyml.audit(
        data, text="text", proba=proba, verified=verified, out=task.folder, **settings
    ).describe()


def test_measuring_sends_no_label_until_the_row_is_answered(task, open_tab):
    tab = open_tab(task)
    view = tab.get("measure").json["view"]
    row = view["card"]["row"]
    assert (view["hints"], view["answer"], view["card"]["fields"]) == (None, None, [])
    assert tab.send(row, [], range(3)).json["hints"] is None
    assert tab.post(f"measure/{tab.row()}", answer=None, replaces=None).json["hints"] is None
    reply = tab.send(row, [1], replaces={"on": [], "unsure": [0, 1, 2]}).json
    assert reply["hints"]["given"]["on"] == np.flatnonzero(task.given[row]).tolist()
    assert reply["view"]["hints"] is None


def test_the_sheet_measures_and_suspects_do_not(task, open_tab):
    tab = open_tab(task)
    rows = tab.check(40, unsure=[5])
    early = tab.progress()
    rows += tab.check(100)
    late = tab.progress()
    n_wrong = (task.true != task.given).sum()
    assert late["errors"][1] < n_wrong < late["errors"][2]
    assert np.ptp(late["errors"]) < 0.7 * np.ptp(early["errors"])
    assert (late["n_measured"], late["n_unsure"], early["buys_little"]) == (139, 1, False)

    suspects = tab.check(15, "suspects")
    after = tab.progress()
    assert not {*suspects} & {*rows}
    assert (after["n_measured"], after["n_suspects"]) == (139, 15)
    assert after["n_wrong_labels"] == (task.true != task.given)[rows[:5] + rows[6:] + suspects].sum()
    sheet = task.sheet()
    assert sheet["text"].str.startswith("'=1+1").all()
    assert sheet["row"].astype(int).tolist() == rows + suspects
    assert (sheet["inclusion_probability"] == "").tolist()[100:] == [False] * 40 + [True] * 15
    plan = read_verified(task.folder / "review.csv", read_dataset(task.data, text="text")).sampling
    assert (plan.earlier_rows.tolist(), plan.rows.tolist()) == (sorted(rows[:100]), rows[100:])
    stated = sheet["inclusion_probability"][100:140].astype(float)
    assert stated.tolist() == pytest.approx(plan.inclusion(40), 1e-5)


def test_unsure_rows_widen_the_interval(task, open_tab):
    widths = []
    for unsure in ((), range(1, 80, 3)):
        (task.folder / "review.csv").unlink(missing_ok=True)
        tab = open_tab(task)
        tab.check(80, unsure=unsure)
        widths.append(np.ptp(tab.progress()["errors"]))
    assert widths[1] > 1.2 * widths[0]


def test_it_resumes_at_the_same_row_also_after_the_report_was_updated(task, open_tab):
    tab = open_tab(task)
    assert "No row has an answer" in tab.post("report").json["error"]
    tab.check(3, "suspects")
    tab.check(60, unsure=[59])
    assert "Updated" in tab.post("report").json["message"]
    assert load_audit(task.folder).estimate.verified.known.all(axis=1).sum() >= 59
    with warnings.catch_warnings(action="error"):
        again = open_tab(task)
    assert again.get("measure").json == tab.get("measure").json
    assert again.progress()["n_measured"] == 59


def test_a_fixed_file_goes_on_in_a_second_round(task, open_tab):
    tab = open_tab(task)
    rows = tab.check(120)
    assert "Updated" in tab.post("report").json["message"]
    before = load_audit(task.folder).estimate.errors.estimate
    for name in ("corrected_data.csv", "corrected_2_data.csv"):
        message = tab.post("corrected").json["message"]
        assert (name in message, "copies go stale" in message) == (True, True)
    fixed, expected = task.folder / "corrected_data.csv", task.given.copy()
    expected[rows] = task.true[rows]
    assert np.array_equal(read_dataset(fixed, text="text").Y, expected)

    fixed.replace(task.data)
    assert "has changed since it was audited" in tab.post("report").json["error"]
    with pytest.raises(ValueError, match="it keeps your answers"):
        open_tab(task)
    open_tab.stop()
    after = audit_again(task, task.data, None, check_rows=0)
    assert after["review"].endswith("review.csv")
    n_fixed = (expected != task.given).sum()
    assert after["errors"]["estimate"] == pytest.approx(before - n_fixed, abs=1)
    assert not {*pd.read_csv(task.folder / "label_errors.csv")["row"]} & {*rows}

    with pytest.warns(UserWarning, match="kept as review_earlier.csv"):
        tab = open_tab(task)
    assert not {*tab.check(30)} & {*rows}
    progress = tab.progress()
    assert progress["errors"][1] < (expected != task.true).sum() < progress["errors"][2]
    assert len(task.sheet()) == 150


def test_fit_and_evaluate_measure_a_fixed_file_as_they_do_the_original(task, open_tab, tmp_path):
    tab = open_tab(task)
    tab.check(100)
    tab.post("corrected")
    sheet, proba, model = task.folder / "review.csv", task.data.with_name("proba.csv"), tmp_path / "m.noisyml"
    fits, scores = [], []
    options = parse_keywords({"features": "copy", "proba": proba, "verified": sheet}, FIT)
    for data in (task.data, task.folder / "corrected_data.csv"):
        fits.append(fit_and_describe(data, model, options)[1])
        with pytest.warns(UserWarning, match="these very rows"):
            scores.append(evaluate_file(model, data, False, {"verified": sheet})["scores"])
    assert fits[0]["rates"].equals(fits[1]["rates"])
    assert fits[0]["headline"] != fits[1]["headline"]
    assert scores[0].equals(scores[1])


def test_it_builds_on_the_answers_that_the_audit_was_given(task, open_tab, tmp_path):
    rows = np.arange(0, 400, 8)
    tags = read_dataset(task.data, text="text").tags
    pd.DataFrame(task.true[rows], columns=tags).assign(row=rows).to_csv(tmp_path / "own.csv", index=False)
    audit_again(task, task.data, tmp_path / "own.csv", check_rows=0)
    tab = open_tab(task)
    assert not {*tab.check(10)} & {*rows}
    view, tab = tab.get("measure").json, open_tab(task)
    assert tab.get("measure").json == view
    assert tab.progress()["n_measured"] == 60
    assert set(task.sheet()["inclusion_probability"][:50]) == {"0.125"}


def test_a_second_tab_overwrites_nothing(task, open_tab):
    one = other = open_tab(task)
    row = other.row()
    assert one.send(row, [1]).status_code == one.send(row, [1]).status_code == 200
    clash = other.send(row, [2])
    assert (clash.status_code, clash.json["view"]["answer"]["on"]) == (409, [1])
    assert other.send(row, [2], replaces=clash.json["view"]["answer"]).status_code == 200
    second = other.check(1)[0]
    assert one.send(next(r for r in range(9) if r not in (row, second, one.row())), []).status_code == 409
    assert task.sheet()["dog"][0] == "1"

    one.post(f"measure/{row}", answer=None, replaces={"on": [2], "unsure": []})
    assert task.sheet()["true_tags"].tolist() == ["unsure", ""]


def test_a_failed_save_is_reported_and_changes_nothing(task, open_tab, monkeypatch):
    tab = open_tab(task)
    tab.check(2)
    row, before = tab.row(), (task.folder / "review.csv").read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        reply = tab.send(row, [0])
    assert (reply.status_code, tab.row()) == (500, row)
    assert "No space left" in reply.json["error"]
    assert (task.folder / "review.csv").read_bytes() == before
    assert tab.send(row, [0]).status_code == 200


def test_a_sheet_that_was_sorted_and_annotated_resumes_and_is_kept(task, open_tab):
    tab = open_tab(task)
    tab.check(12)
    view, before = tab.get("measure?place=4").json, task.sheet()
    before.sort_values("key").assign(notes="mine").to_csv(task.folder / "review.csv", sep=";", index=False)
    with pytest.warns(UserWarning, match="review_earlier.csv"):
        assert tab.get("measure?place=4").json == view
    assert task.sheet().equals(before)
    assert "mine" in (task.folder / "review_earlier.csv").read_text(encoding="utf-8")


def test_requests_need_the_token_the_host_and_the_origin(task, open_tab):
    tab = open_tab(task)
    client, home, answer = tab.client, "http://127.0.0.1:8000", {"answer": NONE, "replaces": None}
    assert "default-src 'none'" in tab.get("").headers["Content-Security-Policy"]
    for path in ("/", "/about", "/secre/about", "/sécret/about", "/static/review.js"):
        assert client.get(home + path).status_code == 403
    assert client.get(f"{home}/secret/about", headers={"Host": "other.test:8000"}).status_code == 403
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:8001"}):
        assert (
            client.post(f"{home}/secret/measure/{tab.row()}", json=answer, headers=headers).status_code == 403
        )
    for path in ("static/../app.py", "static/%2e%2e/app.py", "rates.csv", "pictures/0", "pictures/999"):
        assert tab.get(path).status_code == 404
    for bad in ([3], [-1], [True], "cat", None):
        assert tab.send(tab.row(), bad).status_code == 400
    assert not (task.folder / "review.csv").exists()


def test_pictures_with_one_class_each(audited, open_tab, tmp_path):
    rng, classes = np.random.default_rng(0), ["ant", "bee", "cow"]
    true = rng.integers(3, size=150)
    given = np.where(rng.random(150) < 0.2, (true + 1) % 3, true)
    paths = [f"{classes[label]}-{row}.png" for row, label in enumerate(given)]
    for row, path in enumerate(paths):
        Image.new("L", (8, 4), row).save(tmp_path / path)
    (tmp_path / paths[7]).write_text("no picture")
    hot = np.eye(3, dtype=int)
    proba = 0.01 + 0.77 * hot[true] + 0.2 * hot[(true + 1) % 3]
    task = audited(tmp_path, hot[true], hot[given], proba, classes, {"path": paths}, "classes", image="path")
    tab = open_tab(task)
    assert not any(name in tab.get("measure").text for name in (".png", *classes))
    assert Image.open(io.BytesIO(tab.get("pictures/100").data)).getpixel((0, 0)) == (100, 100, 100)
    assert (tab.get("pictures/7").status_code, paths[7] in tab.get("pictures/7").text) == (404, False)
    assert tab.send(tab.row(), []).status_code == tab.send(tab.row(), [0, 1]).status_code == 400

    rows = tab.check(30, unsure=[3])  # many more would leave no suspect
    suspects = tab.check(3, "suspects")
    progress = tab.progress()
    assert progress["n_wrong_labels"] == (true != given)[rows[:3] + rows[4:] + suspects].sum()
    assert progress["errors"][1] <= (true != given).sum() <= progress["errors"][2]
    assert "Updated" in tab.post("report").json.get("message", "")
    before = load_audit(task.folder).estimate
    assert before.is_measured
    assert str(tmp_path / "corrected_data.csv") in tab.post("corrected").json["message"]
    assert open_tab(task).progress()["n_measured"] == 29

    open_tab.stop()
    files = {"proba": tmp_path / "proba.csv", "verified": task.folder / "review.csv", "out": task.folder}
    noisyml.audit(tmp_path / "corrected_data.csv", image="path", noise="classes", check_rows=0, **files)
    remaining = np.maximum(np.array(before.errors) - progress["n_wrong_labels"], 0)
    assert load_audit(task.folder).estimate.errors == pytest.approx(remaining, abs=0.5)
    with pytest.warns(UserWarning, match="written anew"):
        assert not {*open_tab(task).check(5)} & {*rows}


def test_votes_are_counted_as_in_the_report_and_give_a_table_of_labels(task, open_tab, tmp_path):
    rng, true = np.random.default_rng(0), task.true[:200]
    votes = [np.where(rng.random(true.shape) < 0.2, 1 - true, true) for _ in range(3)]
    lines = [
        pd.DataFrame(one, columns=["a", "b", "c"]).assign(item=range(200), who=f"w{who}", size=range(200))
        for who, one in enumerate(votes)
    ]
    pd.concat(lines).to_csv(task.data, index=False)
    noisyml.audit(task.data, labels="a,b,c", id="item", annotator="who", out=task.folder)
    tab = open_tab(task)
    assert tab.get("measure").json["view"]["card"]["fields"] == [["size", str(tab.row())]]
    rows = tab.check(80)
    progress, wrong = tab.progress(), sum(one != true for one in votes)
    assert (
        progress["n_wrong_labels"]
        == wrong[rows].sum()
        < progress["errors"][1]
        < wrong.sum()
        < progress["errors"][2]
    )
    assert "Updated" in tab.post("report").json.get("message", "")
    assert list(load_audit(task.folder).estimate.errors) == progress["errors"]
    assert "corrected_labels.csv" in tab.post("corrected").json["message"]
    table = pd.read_csv(task.folder / "corrected_labels.csv", keep_default_na=False)
    labels = table["tags"].str.get_dummies(";")[["a", "b", "c"]].to_numpy()
    assert np.array_equal(labels[rows], true[rows])
    assert np.flatnonzero(table["source"] == "verified").tolist() == sorted(rows)
    assert (labels != true).sum() < ((sum(votes) > 1) != true).sum()
