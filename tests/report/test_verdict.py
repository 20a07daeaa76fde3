"""What the report claims: a range for all errors, and nothing that only holds for slips."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from noisyml import estimate_noise, write_report
from noisyml.data.crowd import make_votes
from noisyml.labels import Votes
from noisyml.report import consensus_table, copies_table
from noisyml.review import plan_review
from tests.report.test_report import Page

N_ROWS = 1500


@pytest.fixture
def report(tmp_path):
    return lambda estimate, Y, **options: Page(write_report(estimate, Y, tmp_path / "report.html", **options))


@pytest.fixture(scope="module")
def close_calls():
    """Labels that are only ever wrong near the boundary, with their exact probabilities and the truth."""
    rng = np.random.default_rng(0)
    margin = rng.normal(size=(N_ROWS, 2))
    proba = 1 / (1 + np.exp(-3 * margin))
    given, true = (
        pd.DataFrame(cells, columns=["a", "b"]) for cells in (rng.random(proba.shape) < proba, margin > 0)
    )
    return given.astype(int), proba, true.astype(int)


def test_close_calls_get_a_range_that_the_slips_do_not_cover(report, close_calls):
    given, proba, true = close_calls
    estimate = estimate_noise(None, given, proba=proba)
    text, n_wrong = report(estimate, given).text, (given != true).sum(axis=None).sum()
    assert estimate.rates["estimate"].max() < 0.03 < 0.1 < n_wrong / given.size
    assert text["verdict"].startswith("The data alone prove none of the 3,000 labels wrong")
    assert "little noise" not in text["verdict"]
    assert "there is no upper end" in text["verdict"]
    assert f"Checking about {estimate.rows_to_check:,} random rows" in text["verdict"]
    for rate in estimate.rates.itertuples():
        assert f"{rate.estimate:.1%} {100 * rate.lower:.1f}–{rate.upper:.1%}" in text["rates"]


def test_verified_rows_that_contradict_the_anchors_are_shown_beside_them(report, close_calls):
    given, proba, true = close_calls
    estimate = estimate_noise(None, given, proba=proba, Y_verified=true[:600])
    text = report(estimate, given).text
    lower, upper = estimate.entries[0].unverified.interval(0.95)
    assert f"{100 * lower:.1f}–{upper:.1%}" in text["method"].split("contradict the anchors")[1]
    assert "All errors" not in text["rates"]


def test_a_plan_sets_off_no_check(report, close_calls):
    given, proba, true = close_calls
    plan = plan_review(estimate_noise(None, given, proba=proba), given, 300, random_state=0)
    estimate = estimate_noise(
        None, given, proba=proba, Y_verified=true.iloc[plan.rows], verified_sampling=plan
    )
    assert "not run Feature dependence" in report(estimate, given).text["checks"]
    assert (
        "warning Feature dependence"
        in report(replace(estimate, verified_sampling="random"), given).text["checks"]
    )


@pytest.mark.parametrize("is_sharp", [True, False])
def test_clean_labels_are_not_called_clean_for_what_the_features_show(report, is_sharp):
    rng = np.random.default_rng(1)
    given = rng.integers(2, size=(N_ROWS, 2))
    proba = 0.01 + 0.97 * given * is_sharp + (0.01 if is_sharp else 0.9) * rng.random(given.shape)
    estimate = estimate_noise(None, given, proba=proba)
    text = report(estimate, given).text
    assert not estimate.looks_clean
    assert "little noise" not in text["verdict"]
    assert ("cannot tell" in text["rates"]) == (not is_sharp)


def test_mix_ups_are_named_and_listed_as_swaps(report):
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=N_ROWS)
    given = pd.get_dummies(
        np.array(["cat", "<dog>", "fox"])[true + ((true == 0) & (rng.random(N_ROWS) < 0.25))]
    )
    estimate = estimate_noise(6 * np.eye(3)[true] + rng.normal(size=(N_ROWS, 3)), given, random_state=0)
    text = report(estimate, given).text
    assert "“cat” is given as “<dog>”" in text["verdict"]
    assert f"cat → <dog> {estimate.mix_ups['rate'][0]:.1%}" in text["mix-ups"]
    assert "swap <dog> → cat" in text["errors"]


def test_copies_that_differ_and_pictures_are_shown(report, close_calls):
    given, proba, _ = close_calls
    estimate, copies, asked = estimate_noise(None, given, proba=proba), np.arange(N_ROWS), []
    copies[1:40:2] -= 1
    differs = (given[:40:2].to_numpy() != given[1:40:2].to_numpy()).any(axis=1)
    page = report(
        estimate, given, copies=copies, thumbnail=lambda row: asked.append(row) or "data:image/jpeg;base64,"
    )
    assert f"{2 * differs.sum()} rows, in {differs.sum()} groups" in page.text["copies"]
    assert copies_table(copies, estimate.labels)["row"].tolist() == np.flatnonzero(differs.repeat(2)).tolist()
    n_pictures = sum(attributes.get("class") == "thumbnail" for _, attributes in page.elements)
    assert len(set(asked)) == len(asked) <= n_pictures == 100 + 2 * differs.sum()
    assert "copies" not in report(estimate, given, copies=np.arange(N_ROWS)).text


def test_votes_get_a_section_and_no_check_that_assumes_one_label(report):
    *_, votes = make_votes(400, 3, n_annotators=8, random_state=0)
    cells = pd.DataFrame(votes.Y.values * (votes.annotator_codes != 0)[:, None], columns=["row", "b", "c"])
    votes = Votes(votes.rows, [f"<i>{code}</i>" for code in votes.annotator_codes], cells, n_rows=401)
    estimate = estimate_noise(None, votes)
    page = report(estimate, votes)
    assert list(page.text)[1:] == ["verdict", "errors", "rates", "annotators", "method"]
    assert "Missed <i>0</i> same answer" in page.text["annotators"]
    assert "i" not in {tag for tag, _ in page.elements}
    assert f"b {estimate.votes.tags['agreement'][1]:.2f}" in page.text["annotators"]
    with pytest.raises(ValueError, match="one label per row"):
        report(replace(estimate, votes=None), votes)

    table = consensus_table(estimate, votes)
    assert table.columns.is_unique
    assert table["n_votes"].tolist() == [3] * 400 + [0]
    assert table["b"].isna().tolist() == [False] * 400 + [True]
    assert table.sort_values("vote_next")["row"].tolist() == estimate.votes.rows_to_vote_on.tolist()
    assert np.allclose(table["c_probability"], estimate.posterior[:, 2], atol=1e-6)
    assert table["b"][:400].tolist() == (estimate.posterior[:400, 1] > 0.5).tolist()
