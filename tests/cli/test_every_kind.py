"""Tags, classes and votes take the same way: audit, review, update, fix, fit, save and evaluate."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import noisyml
from noisyml.storage import load_audit
from tests.server.conftest import Tab, Task

NAMES = np.array(["ant", "bee", "cow"])
N_ROWS, N_CHECKED, N_VOTERS = 400, 60, 3


@dataclass
class Kind:
    is_one_class: bool
    has_votes: bool

    def true_labels(self, rng):
        if self.is_one_class:
            return np.eye(3, dtype=int)[rng.integers(3, size=N_ROWS)]
        return (rng.random((N_ROWS, 3)) < 0.4).astype(int)

    def corrupt(self, true, rng):
        if self.is_one_class:
            return np.where(rng.random((N_ROWS, 1)) < 0.2, np.roll(true, 1, axis=1), true)
        return np.where(rng.random(true.shape) < 0.15, 1 - true, true)

    def n_wrong(self, given, true):
        return int(((given != true).any(axis=1) if self.is_one_class else given != true).sum())


def table(true, rng):
    features = pd.DataFrame((5 * true + rng.normal(size=true.shape)).round(4), columns=["x", "y", "z"])
    return features.assign(name=[f"n{N_ROWS - row}" for row in range(N_ROWS)])


def with_labels(rows, labels):
    return rows.assign(tags=[";".join(NAMES[row == 1]) or "none" for row in labels])


def review(folder, true, n_rows):
    """Answer rows on the page and update the report. Returns the rows, and the number of wrong labels."""
    with ExitStack() as cleanup:
        tab = Tab(Task(Path(folder), None, true, None), cleanup)
        rows = tab.check(n_rows)
        assert "Updated" in (reply := tab.post("report").json).get("message", ""), reply
        return rows, tab.progress()["errors"]


@pytest.mark.parametrize("has_ids", [False, True], ids=["numbered", "ids"])
@pytest.mark.parametrize("has_votes", [False, True], ids=["single", "votes"])
@pytest.mark.parametrize("is_one_class", [False, True], ids=["tags", "classes"])
def test_the_whole_way(run, is_one_class, has_votes, has_ids):
    kind, rng = Kind(is_one_class, has_votes), np.random.default_rng(0)
    true = kind.true_labels(rng)
    rows, given = table(true, rng), [kind.corrupt(true, rng) for _ in range(N_VOTERS if has_votes else 1)]
    majority = (2 * sum(given) > len(given)).astype(int)
    data = pd.concat([with_labels(rows, one).assign(who=f"w{at}") for at, one in enumerate(given)])
    options = {"features": "x,y,z", "no_tags": "none", "noise": "classes" if is_one_class else None}
    if has_ids:
        options["id"] = "name"
    if has_votes:
        options["annotator"] = "who"
    # Without an id column, it is the frame's index that says which votes are on one row.
    data = data if has_votes and not has_ids else data.reset_index(drop=True)
    n_wrong = kind.n_wrong(majority, true)
    n_counted = (
        n_wrong if is_one_class else sum(kind.n_wrong(one, true) for one in given)
    )  # of tags, each vote

    audit = noisyml.audit(data, **options)
    assert audit.estimate.errors.lower <= n_counted <= audit.estimate.errors.upper
    assert (audit.estimate.annotators is not None) == has_votes
    suspects = audit.suspects
    assert 0.7 * n_wrong < len(suspects) < 1.1 * n_wrong
    assert (majority != true).any(axis=1)[suspects["row"]].mean() > 0.9
    assert suspects["id"].tolist() == (rows["name"][suspects["row"]] if has_ids else suspects["row"]).tolist()
    assert audit.estimate.headline()[:20] in audit._repr_html_()

    audit.save("audit")
    report = Path("audit/report.html").read_bytes()
    checked, (_, lower, upper) = review("audit", true, N_CHECKED)
    assert lower <= n_counted <= upper
    updated = load_audit("audit").estimate
    assert np.array_equal(updated.verified.values[checked], true[checked])
    assert updated.posterior[checked] == pytest.approx(true[checked], abs=1e-3)
    assert updated.errors.lower <= n_counted <= updated.errors.upper
    assert Path("audit/report.html").read_bytes() != report

    fixing = run("fix audit/data.parquet --fixes audit/label_errors.csv --out fixed.parquet --json")
    if has_votes:  # what each annotator said stays
        assert "consensus.csv" in fixing.error
        assert kind.n_wrong(consensus_labels("audit/consensus.csv"), true) < n_wrong / 4
    else:
        assert fixing.json["rows_changed"] == pytest.approx((majority != true).any(axis=1).sum(), rel=0.1)
        fixed = noisyml.read_dataset("fixed.parquet", features=(), no_tags="none").Y
        assert kind.n_wrong(fixed, true) < n_wrong / 8

    model = noisyml.fit(data, verified="audit/review.csv", **options)
    noisyml.save(model, "model")
    new_true = kind.true_labels(rng)
    new = with_labels(table(new_true, rng), new_true)
    predicted = noisyml.load("model").predict(new)
    assert np.array_equal(predicted, model.predict(new))
    predicted = predicted[:, None] == NAMES if is_one_class else predicted
    error = kind.n_wrong(predicted, new_true) / (N_ROWS if is_one_class else new_true.size)
    assert error < 0.03
    new.to_csv("new.csv", index=False)
    first_score = run("evaluate model new.csv --clean --json").json["scores"][0]["estimate"]
    assert first_score == pytest.approx(1 - error if is_one_class else error)


def consensus_labels(path):
    likeliest = pd.read_csv(path, keep_default_na=False).filter(regex="^(tags|class)$").iloc[:, 0]
    return np.array([[name in cell for name in NAMES] for cell in likeliest])


def test_the_whole_way_with_pictures(run, monkeypatch):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    transformers.Dinov2Model(transformers.Dinov2Config(**sizes, patch_size=8)).save_pretrained("tiny")
    rng, n_rows = np.random.default_rng(0), 300
    classes = np.arange(n_rows) % 3
    given = np.where(np.arange(n_rows) % 5 == 0, (classes + 1) % 3, classes)
    for row in range(n_rows):
        Path("pictures", NAMES[given[row]]).mkdir(parents=True, exist_ok=True)
        pixels = 200 * np.eye(3)[classes[row]] + rng.integers(50, size=(16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(f"pictures/{NAMES[given[row]]}/{row:03}.png")
    names = noisyml.read_dataset("pictures").ids
    order = [int(Path(name).stem) for name in names]
    true, is_wrong = np.eye(3, dtype=int)[classes[order]], (given != classes)[order]

    audit = noisyml.audit("pictures", image_encoder="tiny", out="audit")
    assert is_wrong[audit.suspects["row"]].all()
    assert len(audit.suspects) > 0.8 * is_wrong.sum()
    assert audit._repr_html_().count("<img ") == 10
    checked, (_, lower, upper) = review("audit", true, 40)
    assert lower <= is_wrong.sum() <= upper
    assert np.array_equal(load_audit("audit").estimate.verified.values[checked], true[checked])

    assert "Move" in run("fix pictures --fixes audit/label_errors.csv --out fixed").error
    model = noisyml.fit("pictures", image_encoder="tiny", verified="audit/review.csv", out="model")
    accuracy = run("evaluate model pictures --clean --json").json["scores"][0]["estimate"]
    assert accuracy == pytest.approx(1 - is_wrong.mean())
    assert model.predict(pd.DataFrame({"path": names})).tolist() == NAMES[classes[order]].tolist()

    # A frame's paths start from the current folder, wherever the audit is saved and reviewed.
    frame = pd.DataFrame({"file": "pictures/" + names, "tags": NAMES[given[order]]})
    audit = noisyml.audit(frame, image="file", image_encoder="tiny", noise="classes")
    monkeypatch.chdir("audit")
    audit.save("of_frame")
    with ExitStack() as cleanup:
        assert (
            Tab(Task(Path("of_frame"), None, true, None), cleanup).get("pictures/0").mimetype == "image/jpeg"
        )
