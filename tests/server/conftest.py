import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from noisyml import audit, estimate_noise, read_dataset
from noisyml.server.app import create_app
from noisyml.server.session import Review
from noisyml.storage import Audit, data_checksum, save_audit

MARKUP_TAG = "<img src=x onerror=window.hacked=1>"
MARKUP_TEXT = '=1+1 </div><script>window.hacked=1</script> <b>bold</b> &amp; {{ 7 * 7 }} "שלום",\nעולם'
TAGS = [MARKUP_TAG, "cat", "dog"]
TOKEN, ORIGIN = "secret", "http://127.0.0.1:8000"


@dataclass
class Task:
    """An audited file, and its labels."""

    folder: Path
    data: Path
    true: np.ndarray
    given: np.ndarray

    def sheet(self):
        return pd.read_csv(self.folder / "review.csv", dtype=str, keep_default_na=False)


def make_task(home, true, given, proba, tags, columns, noise=None, **reading):
    """Audit rows with these labels, from given probabilities."""
    lists = [";".join(np.array(tags)[row == 1]) or ";" for row in given]
    pd.DataFrame({**columns, "tags": lists}).to_csv(home / "data.csv", index=False)
    pd.DataFrame(proba, columns=tags).to_csv(home / "proba.csv", index=False)
    audit(home / "data.csv", noise=noise, proba=home / "proba.csv", check_rows=0, **reading).save(
        home / "audit"
    )
    return Task(home / "audit", home / "data.csv", true, given)


@pytest.fixture(scope="session")
def audited():
    return make_task


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    rng = np.random.default_rng(0)
    chance = rng.beta(0.15, 0.25, (400, 3))
    true = (rng.random(chance.shape) < chance).astype(int)
    given = np.where(rng.random(true.shape) < 0.15, 1 - true, true)
    columns = {"text": [f"{MARKUP_TEXT} {row}" for row in range(len(true))], "copy": given[:, 1]}
    home = tmp_path_factory.mktemp("original")
    return make_task(home, true, given, 0.15 + 0.7 * chance, TAGS, columns, text="text")


@pytest.fixture
def task(original, tmp_path):
    """A copy of the audit and its data, for one test."""
    home = shutil.copytree(original.data.parent, tmp_path / "task")
    return Task(home / "audit", home / "data.csv", original.true, original.given)


class Tab:
    """What the page does, without a browser or a socket."""

    def __init__(self, task, cleanup):
        self.task, self.review = task, Review(task.folder, cleanup)
        self.client = create_app(self.review, TOKEN).test_client()

    def progress(self):
        """Once the model has learned from all answers."""
        self.review.learn()
        return self.get("progress").json

    def get(self, address):
        return self.client.get(f"{ORIGIN}/{TOKEN}/{address}")

    def post(self, address, **body):
        return self.client.post(f"{ORIGIN}/{TOKEN}/{address}", json=body, headers={"Origin": ORIGIN})

    def row(self, mode="measure"):
        return self.get(mode).json["view"]["card"]["row"]

    def send(self, row, on, unsure=(), replaces=None, mode="measure"):
        return self.post(f"{mode}/{row}", answer={"on": on, "unsure": list(unsure)}, replaces=replaces)

    def check(self, n_rows, mode="measure", unsure=()):
        """Give the next rows their true tags, except at the places ``unsure``. Return the rows."""
        rows = []
        for place in range(n_rows):
            rows.append(self.row(mode))
            true = self.task.true[rows[-1]]
            answer = ([], range(len(true))) if place in unsure else (np.flatnonzero(true).tolist(), [])
            reply = self.send(rows[-1], *answer, mode=mode)
            assert reply.status_code == 200, reply.json
        return rows


@pytest.fixture
def open_tab():
    """Stop any review and start one anew. ``open_tab.stop()`` only stops it."""
    with ExitStack() as cleanup:

        def open_tab(task):
            cleanup.close()
            return Tab(task, cleanup)

        open_tab.stop = cleanup.close
        yield open_tab


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("NOISYML_NEEDS_BROWSER") else pytest.skip)(
            "The review page is not tested in a browser: chromium is not installed."
        )
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def start():
    """Run ``noisyml review`` on a free port; return the process and the address that it prints."""
    processes = []

    def start(folder):
        command = [sys.executable, "-m", "noisyml", "review", str(folder)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], processes[-1].stdout.readline().split()[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def many_tags(tmp_path):
    """An audit of long Arabic texts with 500 tags. Its rates are given, since estimating them takes long."""
    tags, given = [f"thème {tag:03}" for tag in range(500)], np.tile(np.eye(50, dtype=int), (1, 10))
    lists = [";".join(np.array(tags)[row == 1]) for row in given]
    texts = [f"هذا نص طويل رقم {row}. " * 400 + "x" * 300 for row in range(len(given))]
    data = tmp_path / "data.csv"
    pd.DataFrame({"text": texts, "tags": lists}).to_csv(data, index=False)
    labels = read_dataset(data, text="text").labels
    with pytest.warns(UserWarning, match="rare tags"):
        estimate = estimate_noise(
            None, labels, proba=0.1 + 0.5 * given, false_positive=0.01, false_negative=0.2
        )
    save_audit(Audit(estimate, data, data_checksum(data), {"reading": {"text": "text"}}), tmp_path)
    return Task(tmp_path, data, given, given)
