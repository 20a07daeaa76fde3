import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest

from noisyml import IFN, NCOC, STSN, NoisyClassifier, estimate_noise, find_label_errors, write_report
from noisyml.diagnostics import prediction_changes, sensitivity
from noisyml.losses import MatrixLoss
from noisyml.report import plot_prediction_changes, plot_sensitivity
from tests.diagnostics.simulated import make_audit

TAGS = ("<script>x</script>", "$5 to $\\frac", "कुत्ता", "狐狸\x07")


class Page(HTMLParser):
    """The text of each section, the elements and their attributes, and the text in the plots."""

    def __init__(self, path):
        super().__init__()
        self.text, self.elements, self.section = {}, [], None
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = {name: " ".join(text.split()) for name, text in self.text.items()}
        sources = [attributes["src"] for tag, attributes in self.elements if tag == "img"]
        plots = (
            ElementTree.fromstring(base64.b64decode(source.split(",")[1]))
            for source in sources
            if "svg" in source[:20]
        )
        self.plots = [[text.strip() for text in plot.itertext()] for plot in plots]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "section" or dict(attributes).get("id") == "method":
            self.section = dict(attributes).get("id", "verdict")

    def handle_data(self, data):
        self.text[self.section] = self.text.get(self.section, "") + data


@pytest.fixture(scope="module")
def audit():
    return make_audit(TAGS, n_verified=200)


@pytest.fixture(scope="module")
def page(audit, tmp_path_factory):
    texts = [f"<img src=x onerror=y> {{{{ {row} }}}}" for row in range(2000)]
    ids = pd.Series([f"<i>{row}</i>" for row in range(2000)])
    path = tmp_path_factory.mktemp("report") / "new" / "report.html"
    return Page(write_report(audit.estimate, audit.Y, path, texts=texts, ids=ids, X=audit.X))


def test_sections_show_the_results_in_order(page, audit):
    assert list(page.text)[1:] == ["verdict", "errors", "rates", "method", "anchors", "sensitivity", "checks"]
    for rate in audit.estimate.rates.itertuples():
        assert (
            f"{rate.estimate:.1%} {100 * rate.lower:.1f}–{rate.upper:.1%} {rate.evidence}"
            in page.text["rates"]
        )
    assert sum(tag == "figure" for tag, _ in page.elements) == 8
    assert f"{sensitivity('ncplug', audit.estimate)['sharp_total'][0]:.3g}" in page.text["sensitivity"]
    assert "200 verified rows" in page.text["checks"]
    errors = find_label_errors(None, audit.Y, estimate=audit.estimate)
    assert f"{len(errors):,} are flagged" in page.text["errors"]
    unchecked, confirmed = page.text["errors"].split("more that the verified rows confirm")
    for cell, text in ((errors.query("row >= 200").iloc[0], unchecked), (errors.iloc[0], confirmed)):
        assert f"<i>{cell.row}</i> {cell.fix} {cell.tag}" in text


def test_verdict_counts_the_wrong_labels(page, audit):
    stated = int(re.match(r"About ([\d,]+) of the 8,000 labels", page.text["verdict"])[1].replace(",", ""))
    assert stated == pytest.approx((audit.Y.to_numpy() != audit.true).sum(), rel=0.1)
    assert all(
        sentence in page.text["verdict"] for sentence in re.split(r"(?<=\.) ", audit.estimate.headline())
    )


def test_users_text_stays_text_and_nothing_is_fetched(page):
    assert not {"script", "i", "link", "a", "iframe"} & {tag for tag, _ in page.elements}
    assert all(attributes.get("src", "data:").startswith("data:") for _, attributes in page.elements)
    assert "url(" not in page.text[None]
    assert "<img src=x onerror=y> {{ " in page.text["errors"]
    assert all(tag in page.text["rates"] for tag in TAGS)
    assert all(tag in page.text["sensitivity"] for tag in TAGS)


@pytest.mark.parametrize("model", ["stsn", "auto", "group", "ccn"])
def test_groups_show_their_confusions(audit, model, tmp_path):
    true = pd.DataFrame(np.eye(3, dtype=int)[audit.X[:, :3].argmax(axis=1)], columns=["cat", "dog", "fox"])
    groups = [list(true.columns)]
    Y = STSN(groups, 0.2).corrupt(true, random_state=0)
    estimate = estimate_noise(
        audit.X, Y, model=model, tag_groups=None if model == "ccn" else groups, random_state=0
    )
    page = Page(write_report(estimate, Y, tmp_path / "report.html"))
    assert f"{estimate.noise.blocks[0].matrix[1, 2]:.1%}" in page.text["confusions"]
    assert ("swap cat → dog" in page.text["errors"]) == (model != "ccn")
    assert "could not run" in page.text["method"]


def test_a_classifier_adds_its_bound_and_its_changing_predictions(audit, tmp_path):
    def sensitivity_text(classifier):
        classifier.fit(audit.X, audit.Y)
        path = write_report(
            audit.estimate, audit.Y, tmp_path / "report.html", classifier=classifier, X=audit.X
        )
        return Page(path).text["sensitivity"]

    classifier = NoisyClassifier(noise=audit.estimate.noise, random_state=0)
    text = sensitivity_text(classifier)
    table = prediction_changes(classifier, audit.X, estimate=audit.estimate)
    assert f"{table['changed_cells'][0]:.1%} of the classifier's" in text
    assert ("a guide" in text) == (classifier.learner_ == "forward")
    assert len(plot_prediction_changes(table).axes[0].patches) == 4
    custom = MatrixLoss(IFN([0] * 4, 0).label_space(), 1 - np.eye(16))
    assert "for NCOC" in sensitivity_text(NCOC(loss=custom, noise=audit.estimate.noise, random_state=0))


def test_without_probabilities_the_report_says_what_it_lacks(audit, tmp_path):
    estimate = estimate_noise(None, audit.Y, method="verified", Y_verified=audit.estimate.verified)
    page = Page(write_report(estimate, audit.Y, tmp_path / "report.html"))
    assert "cannot tell which labels are wrong" in page.text["errors"]
    assert "pass X" in page.text["checks"]


def test_many_tags_are_folded_away_but_all_there(tmp_path):
    audit = make_audit([f"tag{number}." for number in range(40)], n_rows=300)
    page = Page(write_report(audit.estimate, audit.Y, tmp_path / "report.html"))
    assert all(tag in page.text["rates"] for tag in audit.Y)
    assert "28 more tags" in page.text["rates"]


@pytest.mark.filterwarnings("ignore:20 tags")
def test_of_very_many_tags_the_commonest_are_listed_and_the_rest_counted(tmp_path):
    rng, tags = np.random.default_rng(0), [f"tag{number}." for number in range(520)]
    Y = pd.DataFrame(rng.random((60, 520)) < np.where(np.arange(520) < 20, 0, 0.5), columns=tags)
    estimate = estimate_noise(None, Y, proba=np.full(Y.shape, 0.5), false_positive=0, false_negative=0)
    text = Page(write_report(estimate, Y, tmp_path / "report.html")).text["rates"]
    assert [tag for tag in tags if tag not in text] == tags[:20]
    assert "20 more tags or groups, with fewer errors found, are left out" in text


def test_a_failure_leaves_the_earlier_report(audit, tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="texts has 1 rows"):
        write_report(audit.estimate, audit.Y, path, texts=["one"])

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_report(audit.estimate, audit.Y, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_the_report_repeats_and_leaves_matplotlib_alone(audit, tmp_path):
    first = write_report(audit.estimate, audit.Y, tmp_path / "first.html").read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        before = matplotlib.rcParams.copy()
        assert write_report(audit.estimate, audit.Y, tmp_path / "second.html").read_bytes() == first
        assert dict.items(matplotlib.rcParams) == dict.items(before)


@pytest.mark.parametrize(
    ("options", "n_panels"),
    [
        ({}, 2),
        ({"rate_errors": 0.5}, 1),
        ({"rate_errors": 0, "surrogate_regrets": [0, 0.1], "per_target": False}, 1),
    ],
)
def test_sensitivity_plot_has_the_panels_that_its_table_supports(options, n_panels, tmp_path):
    table = sensitivity("ncplug", IFN({"$a$": 0.1, "b": 0.2}, 0.3), **options)
    assert len(plot_sensitivity(table, tmp_path / "plot.png").axes) == n_panels
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="must end in"):
        plot_sensitivity(table, tmp_path / "plot.txt")
    with pytest.raises(ValueError, match="result of"):
        plot_sensitivity(table[["target"]])


def test_names_stay_text_in_a_plot_of_the_report(audit, tmp_path):
    classifier = NoisyClassifier(cpe="linear", random_state=0).fit(audit.X, audit.Y)
    page = Page(write_report(audit.estimate, audit.Y, tmp_path / "r.html", classifier=classifier, X=audit.X))
    assert {*TAGS[:3], "狐狸"} <= set(page.plots[-1])
