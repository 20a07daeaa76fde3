"""The page in Chromium, against a ``noisyml review`` that each test starts."""

import socket
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from noisyml import audit, read_dataset
from noisyml.storage import load_audit

expect.set_options(timeout=60_000)
DOUBLE_PRESS = 400  # milliseconds, after which a second Enter is meant for the next row


@pytest.fixture
def open_page(browser):
    """Open an address in a new tab. No script may fail, and nothing may be asked of another server."""
    context, failures, asked, opened = browser.new_context(), [], [], set()
    context.on("weberror", lambda error: failures.append(error.error))
    context.on("request", lambda request: asked.append(urlsplit(request.url).netloc))

    def open_page(url):
        page = context.new_page()
        opened.add(urlsplit(url).netloc)
        page.goto(url)
        expect(page.locator("#place")).not_to_be_empty()
        return page

    yield open_page
    context.close()
    assert (failures, set(asked)) == ([], opened)


def row_of(page):
    return int(page.locator("#card").get_attribute("data-row"))


def press(page, *keys):
    if keys[0] in ("Enter", "?"):
        page.wait_for_timeout(DOUBLE_PRESS)
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body:not([aria-busy])")


def answer(page, true):
    row = row_of(page)
    press(page, *(str(tag + 1) for tag in np.flatnonzero(true[row])), "Enter")
    assert row_of(page) != row
    return row


def pressed(page):
    return page.locator('#tags [aria-pressed="true"] bdi').all_inner_texts()


def test_a_whole_review_with_markup_and_a_restart_in_the_middle(task, start, open_page):
    dataset = read_dataset(task.data, text="text")
    server, url = start(task.folder)
    page = open_page(url)
    first = row_of(page)
    assert page.locator("#text").text_content() == dataset.texts[first]
    assert page.locator("#tags bdi").all_inner_texts() == dataset.tags
    assert (pressed(page), page.locator("#hints").is_visible()) == ([], False)

    press(
        page,
        "2",
        "3",
        "Enter",
    )
    press(page, "Control+z")
    assert (row_of(page), pressed(page)) == (first, ["cat", "dog"])
    assert not (task.folder / "review.csv").exists()
    press(page, "2", "3")
    rows = [answer(page, task.true) for _ in range(10)]
    press(page, "?")
    press(page, "ArrowLeft")
    expect(page.locator("#mode-note")).to_contain_text("unsure")
    press(page, "ArrowLeft")
    assert (row_of(page), pressed(page)) == (
        rows[-1],
        np.array(dataset.tags)[task.true[rows[-1]] == 1].tolist(),
    )
    press(page, "End")

    other, row = open_page(url), row_of(page)
    rows.append(answer(other, task.true))
    press(page, *(str(tag + 1) for tag in np.flatnonzero(1 - task.true[row])), "Enter")
    expect(page.locator("#problem")).to_contain_text("Another tab has answered this row")
    page.reload()
    expect(page.locator("#place")).to_have_text("No. 13")

    row = row_of(page)
    server.kill()
    server.wait()
    with socket.socket() as holder:  # the page's next request must reach no one else's server
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", urlsplit(url).port))
        press(page, "2", "Enter")
        expect(page.locator("#problem")).to_contain_text("Not saved")
        assert (row_of(page), pressed(page)) == (row, ["cat"])
        page.close()
        other.close()

    page = open_page(start(task.folder)[1])
    assert row_of(page) == row
    rows += [answer(page, task.true) for _ in range(14)]
    expect(page.locator("#n-measured")).to_have_text("25")
    expect(page.locator("#n-found")).to_have_text(str((task.true != task.given)[rows].sum()))
    expect(page.locator("#rates tbody tr")).to_have_count(3)
    expected = task.given.copy()
    expected[rows] = task.true[rows]

    page.click("#suspects")
    expect(page.locator("#hints")).to_be_visible()
    row = row_of(page)
    assert pressed(page) == np.array(dataset.tags)[task.given[row] == 1].tolist()
    press(page, "+")
    expected[row] = np.isin(dataset.tags, pressed(page))
    assert (expected[row] != task.given[row]).any()
    press(page, "Enter")

    page.click("#report")
    expect(page.locator("#outcome")).to_contain_text("Updated")
    with page.expect_popup() as opened:
        page.click("#outcome a")
    expect(opened.value.locator("h1")).to_contain_text("data.csv")
    assert load_audit(task.folder).estimate.verified.known.any(axis=1).sum() == 26
    page.click("#corrected")
    expect(page.locator("#outcome")).to_contain_text("Wrote")
    assert np.array_equal(read_dataset(task.folder / "corrected_data.csv", text="text").Y, expected)
    assert page.evaluate("window.hacked") is None
    assert page.locator("body script, #text :not(div), img:not(#picture)").count() == 0


def test_500_tags_and_a_long_text_from_right_to_left_in_a_narrow_window(many_tags, start, open_page):
    page = open_page(start(many_tags.folder)[1])
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("getComputedStyle(document.getElementById('text')).direction") == "rtl"
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#submit")).to_be_in_viewport(ratio=1)

    page.keyboard.type("theme 417")  # without the accent of its name
    expect(page.locator("#tags .chip:visible")).to_have_count(1)
    press(page, "Enter")
    page.keyboard.type("/02")
    press(page, "ArrowDown", "Shift+Enter")
    assert page.locator("#chosen bdi").all_inner_texts() == ["thème 020", "thème 417"]
    press(page, "Enter")
    line = many_tags.sheet().iloc[0]
    assert (line["thème 417"], line["thème 020"], (line == "0").sum() >= 498) == ("1", "", True)


def test_no_key_loses_an_answer_or_gives_one_unseen(task, start, open_page):
    page = open_page(start(task.folder)[1] + "#measure")
    press(page, "2", "Enter")
    page.keyboard.press("Enter")  # the next row is in view already
    press(page, "3")
    page.dblclick("#submit", delay=60)
    press(page, "Shift")
    assert task.sheet()[["cat", "dog"]].to_numpy().tolist() == [["1", "0"], ["0", "1"]]

    press(page, "2", "ArrowLeft")
    press(page, "2")
    expect(page.locator("#saved")).to_contain_text("not saved yet")
    press(page, "ArrowRight")
    assert (task.sheet()["cat"].tolist(), pressed(page)) == (
        ["1", "1"],
        ["cat"],
    )  # with the draft of this row

    page.locator("#tags .chip").nth(1).focus()
    press(page, "Tab", "Space", "Enter")
    assert task.sheet().iloc[2][["cat", "dog"]].tolist() == ["1", "1"]
    page.focus("#measure")
    press(page, "Tab", "Space")
    row, before = row_of(page), pressed(page)
    press(page, "3", "Enter")
    assert task.sheet().iloc[3][["row", "dog"]].tolist() == [str(row), "0" if "dog" in before else "1"]


def made_classes(names):
    rng = np.random.default_rng(0)
    true = np.arange(20 * len(names)) % len(names)
    given = np.where(rng.random(len(true)) < 0.15, (true + 1) % len(names), true)
    table = pd.DataFrame({"id": [f"r{row}" for row in range(len(true))], "label": np.array(names)[given]})
    return table.assign(text=[f"word{own} " * 3 + str(row) for row, own in enumerate(true)]), true


def test_classes_are_typed_by_their_exact_names_up_to_the_corrected_data(tmp_path, start, open_page):
    names = [*map(str, range(12)), "2024", "कल", "काल", "कुल", "food, drink"]
    table, _ = made_classes(names)
    table["text"] = "BBC: هذا نص طويل جدا عن الموضوع " + table["text"]
    table.to_csv(tmp_path / "data.csv", index=False)
    audit(tmp_path / "data.csv", text="text", id="id", noise="classes", cpe="linear", out=tmp_path / "audit")
    page, rows = open_page(start(tmp_path / "audit")[1]), []
    assert page.evaluate("getComputedStyle(document.querySelector('#text div')).direction") == "rtl"
    typed = ["7", "1", "2024", "काल", "food, drink"]
    for name in typed:
        rows.append(row_of(page))
        page.keyboard.type("/" * (name == "काल") + name)
        if name != "7":  # that one is a key, since no other class starts with it
            press(page, "Enter")
        assert pressed(page) == [name]
        press(page, "Enter")
    page.click("#corrected")
    expect(page.locator("#outcome")).to_contain_text("Wrote")
    assert pd.read_csv(tmp_path / "audit" / "corrected_data.csv", dtype=str)["label"][rows].tolist() == typed


@pytest.mark.parametrize("kind", ["votes for classes", "votes for tags", "pictures"])
def test_votes_and_pictures_lead_to_a_report_and_a_table(kind, tmp_path, start, open_page):
    names = ["ant", "bee", "cow"]
    (table, true), data = made_classes(names), tmp_path / "data.csv"
    if kind == "pictures":
        for row, name in enumerate(table["label"]):
            (data := tmp_path / "pictures").joinpath(name).mkdir(parents=True, exist_ok=True)
            Image.new("L", (8, 8), row).save(data / name / f"{row:02}.png")
        true = true[[int(name[-6:-4]) for name in read_dataset(data).ids]]
        options = {"proba": 0.1 + 0.7 * np.eye(3)[true]}
    else:
        second = table.assign(label=np.array(names)[true])
        pd.concat([table.assign(who="a"), second.assign(who="b")]).to_csv(data, index=False)
        options = {"text": "text", "id": "id", "annotator": "who", "noise": "ifn" if "tags" in kind else None}
    audit(data, cpe="linear", out=tmp_path / "audit", **options)
    page = open_page(start(tmp_path / "audit")[1])
    rows = [answer(page, np.eye(3)[true]) for _ in range(25)]
    expect(page.locator("#errors")).to_contain_text("between")
    page.click("#report")
    expect(page.locator("#outcome a")).to_be_visible()
    page.click("#corrected")
    expect(page.locator("#outcome")).to_contain_text("corrected_labels.csv")
    written = pd.read_csv(tmp_path / "audit" / "corrected_labels.csv")["tags" if "tags" in kind else "class"]
    assert written[rows].tolist() == np.array(names)[true[rows]].tolist()
