import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import noisyml
from noisyml import estimate_noise
from noisyml.diagnostics import check_assumptions
from noisyml.labels import Votes
from noisyml.report import consensus_table, plot_confusion, write_report
from noisyml.review import apply_fixes
from tests.class_noise import corrupt, make_classes, only, pairs
from tests.report.test_report import Page

estimate_classes = partial(estimate_noise, model="classes")
NAMES = np.array(["<script>", "$x$ & co", "猫"])


def audit(path, out, **reading):
    return len(noisyml.audit(path, noise="classes", out=out, **reading).suspects)


def test_the_page_names_the_mix_ups_and_suspects_as_text(tmp_path):
    X, true = make_classes(600, 3, distance=4)
    given, asked = corrupt(true, pairs(3, 0.2)), []
    verified = pd.Series(NAMES[true[:60]])
    estimate = estimate_classes(
        None, NAMES[given], proba=pd.DataFrame(softmax(X, axis=1), columns=NAMES), Y_verified=verified
    )

    def thumbnail(row):
        asked.append(row)
        return "data:image/png;base64,AAAA"

    texts = [f"<b>row {row}</b>" for row in range(600)]
    path = write_report(estimate, NAMES[given], tmp_path / "r.html", texts=texts, thumbnail=thumbnail)
    page, text = path.read_text("utf-8"), Page(path).text
    assert "<script" not in page
    assert "<bdi>&lt;script&gt;</bdi> → <bdi>$x$ &amp; co</bdi>" in page
    assert list(text)[1:] == ["verdict", "errors", "rates", "mix-ups", "method", "sensitivity"]
    assert text["verdict"].startswith(estimate.headline().split(". ")[0])
    for rate in estimate.rates.itertuples():
        assert f"{rate.estimate:.1%} {100 * rate.lower:.1f}–{rate.upper:.1%} {rate.evidence}" in text["rates"]
    errors = noisyml.find_label_errors(None, NAMES[given], estimate=estimate)
    assert f"{len(errors)} are flagged" in text["errors"]
    first = errors.query("row >= 60").iloc[0]
    assert f"Text {first.row} swap {first.given} → {first.suggested}" in text["errors"]
    assert f"confirm {(given != true)[:60].sum()} of the flagged" in page
    assert re.findall(r"&lt;b&gt;row (\d+)", page) == list(map(str, asked))
    assert page.count('class="thumbnail"') == len(asked)
    assert (given != true)[asked].mean() > 0.9


def test_where_the_data_cannot_tell_the_plot_is_not_called_the_truth(tmp_path):
    X, true = make_classes(500, 3, distance=0.5)
    estimate = estimate_classes(None, true, proba=softmax(X / 2, axis=1), Y_verified=only(true, [0]))
    assert plot_confusion(estimate).axes[0].get_ylabel() == "predicted class"
    assert "may be its own mistakes" in write_report(estimate, true, tmp_path / "r.html").read_text("utf-8")


def test_votes_on_classes_get_the_annotators_and_the_copies(tmp_path):
    true = make_classes(200, 3)[1]
    given = [corrupt(true, pairs(3, rate), seed) for seed, rate in enumerate([0.02, 0.1, 0.45])]
    names = np.repeat(["good", "fair", "poor"], 200)
    votes = Votes(np.tile(np.arange(200), 3), names, pd.get_dummies(NAMES[np.concatenate(given)]))
    estimate, copies = estimate_classes(None, votes), np.arange(200)
    copies[[np.argmax(true == 0), np.argmax(true == 2)]] = 999
    page = Page(write_report(estimate, votes, tmp_path / "r.html", copies=copies))
    assert list(page.text)[1:] == ["verdict", "errors", "rates", "annotators", "mix-ups", "copies", "method"]
    assert re.findall("good|fair|poor", page.text["annotators"]) == ["poor", "fair", "good"]
    assert {"good", "fair", "poor"} <= set(page.plots[0])
    assert "2 rows, in 1 group," in page.text["copies"]
    assert (consensus_table(estimate, votes)["class"] == NAMES[true]).mean() > 0.9


@pytest.mark.filterwarnings("ignore:.*fewer than")
def test_the_page_names_a_class_that_is_too_rare_to_judge(tmp_path):
    X, true = make_classes(300, 3, distance=4)
    y = np.where(np.arange(300) < 2, "rare", NAMES[true])
    path = write_report(estimate_classes(X, y, random_state=0), y, tmp_path / "r.html")
    assert "Too few rows have the class 'rare'" in Page(path).text["rates"]


def test_the_checks_refuse_classes():
    X, true = make_classes(100, 3, distance=4)
    with pytest.raises(ValueError, match="one class per row"):
        check_assumptions(estimate_classes(None, true, proba=softmax(X, axis=1)), true)


def test_an_answer_may_name_a_new_class():
    proba, y = [[0.999, 0.001]] * 50 + [[0.001, 0.999]] * 50, ["cat"] * 51 + ["dog"] * 49
    estimate, answers = estimate_classes(None, y, proba=proba), pd.Series({3: "ant", 4: "cat"})
    errors = noisyml.find_label_errors(None, y, estimate=estimate, Y_verified=answers)
    assert errors.drop(columns="probability").values.tolist() == [[3, "cat", "ant"], [50, "cat", "dog"]]


def test_of_many_classes_the_plot_shows_those_that_are_mixed_up():
    X, true = make_classes(1500, 50, distance=7)
    given = np.where((true == 47) & (np.arange(1500) % 3 == 0), 38, true)
    verified = only(true, slice(750))
    axes = plot_confusion(estimate_classes(None, given, proba=softmax(X, axis=1), Y_verified=verified)).axes[
        0
    ]
    names = [name.get_text() for name in axes.get_yticklabels()]
    assert (len(names), names[:2]) == (30, ["47", "38"])


def test_an_audit_s_list_mends_the_file(tmp_path):
    X, true = make_classes(600, 3, distance=4)
    given = NAMES[corrupt(true, pairs(3, 0.2))]
    table = pd.DataFrame(X, columns=list("uvw")).assign(name=[f"n{row}" for row in range(600)], kind=given)
    table.to_csv(tmp_path / "data.csv", index=False)
    n_errors = audit(tmp_path / "data.csv", tmp_path, labels=["kind"], id="name")
    assert n_errors == pytest.approx((given != NAMES[true]).sum(), rel=0.1)
    assert pd.read_csv(tmp_path / "mix_ups.csv")["estimate"][:3].between(0.12, 0.3).all()
    apply_fixes(tmp_path / "data.csv", tmp_path / "label_errors.csv", tmp_path / "fixed.csv")
    assert (pd.read_csv(tmp_path / "fixed.csv")["kind"] != NAMES[true]).sum() < 0.1 * n_errors


def test_an_audit_of_votes_needs_no_features(tmp_path):
    true = make_classes(200, 3)[1]
    votes = [
        pd.DataFrame({"id": np.arange(200), "who": who, "kind": NAMES[corrupt(true, pairs(3, rate), seed)]})
        for seed, (who, rate) in enumerate({"good": 0.02, "fair": 0.1, "poor": 0.45}.items())
    ]
    pd.concat(votes).to_csv(tmp_path / "votes.csv", index=False)
    audit(tmp_path / "votes.csv", tmp_path, labels=["kind"], id="id", annotator="who")
    annotators = pd.read_csv(tmp_path / "annotators.csv").sort_values("error_rate")
    assert annotators["annotator"].tolist() == ["good", "fair", "poor"]
