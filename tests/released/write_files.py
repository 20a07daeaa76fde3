"""Write, with the installed release, the files that every later one must open.

Run it once per release, at that commit: ``python -m tests.released.write_files tests/released/COMMIT``.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml import load, read_dataset
from noisyml.cli import main
from noisyml.comparison import METHODS

TAGS = ["cat", "dog", "wet"]
READING = ["--id", "id", "--labels", "tags", "--text", "text", "--features", "size,place"]


def run(*arguments):
    assert main([str(argument) for argument in arguments]) == 0, arguments


def pets(n_rows=240):
    """A table whose tags are partly wrong, and the true tags."""
    rng = np.random.default_rng(0)
    is_dog, is_wet = rng.random((2, n_rows)) < 0.5
    given_dog = is_dog ^ (rng.random(n_rows) < 0.15)
    given_wet = is_wet ^ (rng.random(n_rows) < 0.15)
    table = pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(n_rows)],
            "text": np.where(is_dog, "it barks", "it purrs"),
            "size": (is_dog + rng.normal(scale=0.3, size=n_rows)).round(3),
            "place": np.where(is_wet, "pond", "sofa"),
            "tags": [
                TAGS[int(dog)] + ";wet" * int(wet) for dog, wet in zip(given_dog, given_wet, strict=True)
            ],
        }
    )
    return table, pd.DataFrame(np.column_stack([~is_dog, is_dog, is_wet]).astype(int), columns=TAGS)


def write_audits(folder, truth):
    """An audit, its sheet with the first 60 rows answered, and what the release made of both."""
    data = folder / "pets.csv"
    run("audit", data, *READING, "--out", folder / "audit")
    sheet = pd.read_csv(folder / "audit/to_check.csv", dtype=str, keep_default_na=False)
    sheet.loc[:59, TAGS] = truth.iloc[sheet["row"][:60].astype(int)].astype(str).to_numpy()
    sheet.to_csv(folder / "answered.csv", index=False)
    run("audit", data, *READING, "--groups", "cat,dog", "--out", folder / "grouped")
    run("fix", data, *READING, "--fixes", folder / "audit/label_errors.csv", "--out", folder / "fixed.csv")
    for page in folder.glob("*/report.html"):
        page.unlink()


def write_models(folder):
    data, expected = folder / "pets.csv", {}
    rows = read_dataset(data, id="id", labels="tags", text="text", features=["size", "place"]).X[:6]
    for method in METHODS:
        path = folder / "models" / f"{method}.noisyml"
        run("fit", data, *READING, "--method", method, "--verified", folder / "answered.csv", "--out", path)
        model = load(path)
        estimate = getattr(model[-1], "estimate_", None)
        expected[path.name] = {
            "tags": model.predict(rows).tolist(),
            "scores": model.decision_function(rows).round(7).tolist(),
            "rates": None if estimate is None else estimate.rates.round(7).to_dict("list"),
        }
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in expected.items())
    (folder / "models/expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    table, truth = pets()
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "pets.csv", index=False)
    write_audits(folder, truth)
    write_models(folder)
