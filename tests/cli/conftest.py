import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from noisyml.cli import main

TAGS = ["cat", "dog", "fish"]


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def error(self):
        """The one message of a refusal."""
        errors = [line for line in self.err.splitlines() if line.startswith("error: ")]
        assert (self.status, self.out, len(errors)) == (2, "", 1), self.err
        assert self.err.endswith(errors[0] + "\n")
        return errors[0]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        arguments = [part for word in words for part in (word.split() if type(word) is str else word)]
        return Outcome(main(list(map(str, arguments))), *capsys.readouterr())

    return run


@dataclass
class Pets:
    """Rows whose texts and numbers show the true tags, and given tags with 10% invented and 25% missed."""

    true: np.ndarray
    given: np.ndarray
    frame: pd.DataFrame

    def as_lists(self, labels):
        return [";".join(np.array(TAGS)[row > 0]) for row in labels]

    def texts(self, labels=None):
        labels = self.given if labels is None else labels
        return self.frame[["name", "review"]].assign(tags=self.as_lists(labels))

    def numbers(self, labels=None):
        columns = dict(zip(TAGS, (self.given if labels is None else labels).T, strict=True))
        return self.frame[["x0", "x1", "x2"]].assign(**columns)


@pytest.fixture(scope="session")
def pets():
    rng, n_rows = np.random.default_rng(0), 900
    true = (rng.random((n_rows, 3)) < 0.4).astype(int)
    given = np.where(rng.random(true.shape) < np.where(true, 0.25, 0.1), 1 - true, true)
    words = np.array(["purrs", "barks", "swims"])
    reviews = [" ".join([*words[row > 0], *(f"w{k}" for k in rng.integers(40, size=4))]) for row in true]
    frame = pd.DataFrame((5 * true + rng.normal(size=true.shape)).round(3), columns=["x0", "x1", "x2"])
    return Pets(true, given, frame.assign(name=[f"{row + 7:04}" for row in range(n_rows)], review=reviews))


@pytest.fixture
def sheet():
    """Read a CSV file with every cell as text."""
    return lambda path: pd.read_csv(path, dtype=str, keep_default_na=False)
