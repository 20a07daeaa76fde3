"""A review that learns from its answers, agrees with the audit, and has its folder to itself."""

import warnings
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

import noisyml
from noisyml.cli import main
from noisyml.data import make_tickets
from noisyml.review import read_verified
from noisyml.server.session import Review
from noisyml.storage import load_audit
from tests.server.conftest import Task

TICKETS = {"text": "text", "labels": "topic", "id": "id", "cpe": "linear"}


@pytest.fixture
def tickets(tmp_path):
    table = make_tickets(1200, random_state=0)
    table[["id", "text", "topic"]].to_csv(tmp_path / "data.csv", index=False)
    noisyml.audit(tmp_path / "data.csv", out=tmp_path / "audit", **TICKETS)
    true, given = (pd.get_dummies(table[name]).to_numpy(int) for name in ("true_topic", "topic"))
    return Task(tmp_path / "audit", tmp_path / "data.csv", true, given)


def test_suspects_and_the_next_round_follow_the_answers_and_all_figures_agree(tickets, open_tab):
    tab, is_wrong = open_tab(tickets), (tickets.true != tickets.given).any(axis=1)
    assert tab.get("suspects").json["view"]["n_left"] < 0.2 * is_wrong.sum()  # the errors are consistent
    first = tab.check(49)
    tab.progress()
    later = tab.check(61)
    assert is_wrong[later[1:]].mean() > 1.4 * max(is_wrong[first].mean(), is_wrong.mean())
    assert tab.get("measure?place=3").json["view"]["card"]["row"] == first[3]
    tab.progress()
    assert tab.get("suspects").json["view"]["n_left"] > 0.5 * is_wrong.sum()
    assert is_wrong[tab.check(20, "suspects")].mean() > 0.85

    on_the_page = tab.progress()
    assert on_the_page["errors"][1] < is_wrong.sum() < on_the_page["errors"][2]
    tab.post("report")
    assert "Wrong labels in" in tab.get("report.html").text
    in_the_report = load_audit(tickets.folder).estimate
    with warnings.catch_warnings(action="error"):
        assert open_tab(tickets).progress() == on_the_page
    open_tab.stop()
    anew = noisyml.audit(tickets.data, verified=tickets.folder / "review.csv", **TICKETS).estimate
    shown = pd.DataFrame(
        {line["name"]: line["given_as_other"] for line in on_the_page["rates"]}
    ).T.sort_index()
    for estimate in (in_the_report, anew):
        assert on_the_page["errors"] == pytest.approx(list(estimate.errors), abs=0.5)
        np.testing.assert_allclose(shown, estimate.rates[["estimate", "lower", "upper"]], atol=0.002)


def test_the_newest_answer_to_a_row_counts(task, open_tab):
    tab = open_tab(task)
    row = tab.row()
    assert tab.send(row, [0], mode="suspects").status_code == tab.send(row, [1]).status_code == 200
    shown = tab.get("suspects?place=0").json["view"]["answer"]
    assert shown["on"] == [1]
    assert tab.send(row, [2], replaces=shown, mode="suspects").status_code == 200
    verified = read_verified(task.folder / "review.csv", noisyml.read_dataset(task.data, text="text"))
    assert verified.cells.values[row].tolist() == [0, 0, 1]


def test_a_second_review_or_an_audit_is_refused_and_the_first_is_named(task, open_tab, capsys):
    tab, before = open_tab(task), sorted(path.name for path in task.folder.glob("[!.]*"))
    with ExitStack() as cleanup, pytest.raises(ValueError, match=r"is running on .*process \d+"):
        Review(task.folder, cleanup)
    command = ["audit", str(task.data), "--text", "text", "--out", str(task.folder), "--check-rows", "0"]
    assert main(command) == 2
    assert "'noisyml review' is running" in capsys.readouterr().err
    tab.check(12)
    open_tab.stop()
    assert main(command) == 0
    assert "review.csv were used" in capsys.readouterr().out
    assert load_audit(task.folder).estimate.n_sampled_rows == 12
    assert sorted(path.name for path in task.folder.iterdir()) == sorted([*before, "review.csv"])


@pytest.mark.parametrize("place", [0, 30, 70, 200, -30, -200])
def test_a_damaged_plan_costs_only_a_new_round(task, open_tab, place):
    rows, file = open_tab(task).check(3), task.folder / "review-plan.npz"
    content = bytearray(file.read_bytes())
    content[place : place + 12] = b"\xff" * 12
    file.write_bytes(content)
    with warnings.catch_warnings(action="ignore"):
        tab = open_tab(task)
    assert not {*tab.check(2)} & {*rows}
    assert len(task.sheet()) == 5


def test_an_old_tab_gets_a_page(task, open_tab):
    reply = open_tab(task).client.get("http://127.0.0.1:8000/old/", headers={"Accept": "text/html,*/*;q=0.8"})
    assert (reply.status_code, reply.mimetype, "new address" in reply.text) == (403, "text/html", True)
