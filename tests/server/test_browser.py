"""The page in Chromium, against a ``noisyml review`` that each test starts."""

import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from noisyml import read_dataset
from noisyml.storage import load_audit

expect.set_options(timeout=60_000)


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
    assert load_audit(task.folder).estimate.verified.known.any(axis=1).sum() == 26
    page.click("#corrected")
    expect(page.locator("#outcome")).to_contain_text("Wrote")
    assert np.array_equal(read_dataset(task.folder / "corrected_data.csv", text="text").Y, expected)
    assert page.evaluate("window.hacked") is None
    assert page.locator("body script, #text *, img:not(#picture)").count() == 0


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
