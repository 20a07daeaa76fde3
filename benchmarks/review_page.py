"""The review page in Chromium: the time from a key press until the next row is drawn, on a large audit."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from benchmarks import common
from noisyml import estimate_noise, read_dataset
from noisyml.storage import Audit, data_checksum, save_audit

FALSE_POSITIVE, FALSE_NEGATIVE = 0.01, 0.25
WORDS_PER_ROW = 60
# Milliseconds before each answer. A quicker one counts as a double press. The model is fitted meanwhile.
PAUSES = (400, 900)
# The clock starts at the key's own time stamp, and stops after the frame that shows the next row.
STOPWATCH = """() => {
    let pressed;
    window.times = [];
    addEventListener("keydown", (event) => { pressed = event.timeStamp; }, true);
    const stop = () => times.push(performance.now() - pressed);
    new MutationObserver(() => requestAnimationFrame(() => setTimeout(stop)))
        .observe(document.getElementById("card"), { attributeFilter: ["data-row"] });
}"""


def build_audit(folder, n_rows, n_tags, rng):
    """Write texts with noisy tags, and an audit from given probabilities and rates. Return the true tags."""
    chance = rng.beta(0.1, 0.1 * n_tags / 2, (n_rows, n_tags))
    true = rng.random(chance.shape) < chance
    given = true ^ (rng.random(true.shape) < np.where(true, FALSE_NEGATIVE, FALSE_POSITIVE))
    tags, words = np.array([f"tag{tag:03}" for tag in range(n_tags)]), [f"word{n}" for n in range(5000)]
    texts = [
        " ".join(map(words.__getitem__, row)) for row in rng.integers(5000, size=(n_rows, WORDS_PER_ROW))
    ]
    data = folder / "data.csv"
    pd.DataFrame({"text": texts, "tags": [";".join(tags[row]) or ";" for row in given]}).to_csv(
        data, index=False
    )
    estimate = estimate_noise(
        None,
        read_dataset(data, text="text").labels,
        proba=FALSE_POSITIVE + (1 - FALSE_POSITIVE - FALSE_NEGATIVE) * chance,
        false_positive=FALSE_POSITIVE,
        false_negative=FALSE_NEGATIVE,
    )
    save_audit(Audit(estimate, data, data_checksum(data), {"reading": {"text": "text"}}), folder)
    return true


def answer_earlier_rows(page, url, true, n_rows):
    """Each save writes the whole sheet, so the time is measured late in a review."""
    origin = {"Origin": f"http://{urlsplit(url).netloc}", "Content-Type": "application/json"}
    reply = page.request.get(f"{url}measure").json()
    for _ in range(n_rows):
        row = reply["view"]["card"]["row"]
        body = {"answer": {"on": np.flatnonzero(true[row]).tolist(), "unsure": []}, "replaces": None}
        reply = page.request.post(f"{url}measure/{row}", data=json.dumps(body), headers=origin).json()


def time_presses(url, true, arguments, rng):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        answer_earlier_rows(page, url, true, arguments.answered)
        page.goto(url)
        page.wait_for_selector("#card[data-row]")
        page.evaluate(STOPWATCH)
        for n_pressed in range(arguments.presses):
            page.wait_for_timeout(float(rng.uniform(*PAUSES)))
            page.keyboard.press("Enter")
            page.wait_for_function("count => times.length > count", arg=n_pressed, polling=100)
        return np.array(page.evaluate("times"))


def main(argv=None):
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--rows", type=int, default=50_000, help="the rows of the audit")
    parser.add_argument("--tags", type=int, nargs="+", default=[20, 500], help="each number is an audit")
    parser.add_argument("--answered", type=int, default=500, help="rows that are answered before the timing")
    parser.add_argument("--presses", type=int, default=100, help="how many answers to time")
    arguments = parser.parse_args(argv)
    if arguments.quick:
        vars(arguments).update(rows=500, tags=[5], answered=25, presses=3)
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = []
    for n_tags in arguments.tags:
        with tempfile.TemporaryDirectory(dir=arguments.out) as folder:  # on a disk, as /tmp may not be
            rng = np.random.default_rng(0)
            true = build_audit(Path(folder), arguments.rows, n_tags, rng)
            command = [sys.executable, "-m", "noisyml", "review", folder]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    times = time_presses(server.stdout.readline().split()[-1], true, arguments, rng)
                finally:
                    server.terminate()
        figures = dict(zip(("median", "95%", "slowest"), np.percentile(times, [50, 95, 100]), strict=True))
        results.append({"rows": arguments.rows, "tags": n_tags, **figures})
    common.show("Milliseconds from a key press to the next row", pd.DataFrame(results), digits=0)


if __name__ == "__main__":
    main()
