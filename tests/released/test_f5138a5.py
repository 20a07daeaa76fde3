"""What users saved with f5138a5 still opens, whole, and gives the figures that it gave then.

``write_files.py`` wrote the files and ``expected.json``, with that release. They are never rewritten.
"""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from noisyml import load, read_dataset, save
from noisyml.server.session import Review
from noisyml.storage import load_audit, save_audit
from tests.released.write_files import (
    KINDS,
    N_ANSWERED,
    N_PETS,
    as_json,
    estimate_figures,
    model_figures,
    numbers,
    reading,
    reading_flags,
    review_figures,
    run,
    sheet_figures,
)

RELEASE = Path(__file__).parent / "f5138a5"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
AUDITS = [name for name in EXPECTED if name.endswith("/audit.noisyml")]
MODELS = [name for name in EXPECTED if name.endswith(".noisyml") and name not in AUDITS]
SHEETS = [name for name in EXPECTED if name.endswith(".csv")]
UPPER_END, LOWER_END = re.compile(r"upper|errors\[2\]|^bounds"), re.compile(r"lower|errors\[1\]")

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_holds(found, expected, place="figures"):
    """Every recorded figure is there, and as it was. A later version may add others.

    The release's ranges claimed too much, so those may only have grown.
    """
    if isinstance(expected, dict):
        assert isinstance(found, dict), place
        assert expected.keys() <= found.keys(), place
        if "confirmed" in found:  # a mix-up's lower end is at least the share that verified rows show
            least = np.maximum(expected["lower"], np.divide(found["confirmed"], N_PETS))
            expected = expected | {"lower": least.tolist()}
        for name, item in expected.items():
            assert_holds(found[name], item, f"{place}.{name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for at, (item, recorded) in enumerate(zip(found, expected, strict=True)):
            assert_holds(item, recorded, f"{place}[{at}]")
    elif isinstance(expected, float) and UPPER_END.search(place):
        assert found >= expected * (1 - 1e-5) - 2e-5, place
    elif isinstance(expected, float) and LOWER_END.search(place):
        assert found <= expected * (1 + 1e-5) + 2e-5, place
    else:
        wanted = pytest.approx(expected, abs=2e-5, rel=1e-5) if isinstance(expected, float) else expected
        assert found == wanted, place


def without(name, *keys):
    return less_withdrawn({key: figure for key, figure in EXPECTED[name].items() if key not in keys}, name)


def less_withdrawn(figures, name):
    """Of votes on classes, the count now needs verified rows, and those now measure each annotator."""
    if not name.startswith("class-votes"):
        return figures
    if "estimate" in figures:
        return figures | {"estimate": less_withdrawn(figures["estimate"], name)}
    if "verified" in name:
        return figures | {"annotators": {key: figures["annotators"][key] for key in ("annotator", "n_rows")}}
    return figures | {"errors": [None, *figures["errors"][1:]]}


def kind_and_data(name):
    kind = name.partition("/")[0]
    return kind, RELEASE / KINDS[kind][0]


def rows_for(name):
    if name.startswith("python/"):
        return numbers(RELEASE)
    kind, data = kind_and_data(name)
    return read_dataset(data, **reading(kind)).X


@pytest.fixture
def copy(tmp_path):
    """The files in a folder that may be written into."""
    return shutil.copytree(RELEASE, tmp_path / "pets")


def test_every_saved_file_is_checked():
    assert {*AUDITS, *MODELS} == {path.relative_to(RELEASE).as_posix() for path in RELEASE.rglob("*.noisyml")}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_predicts_as_it_did_and_keeps_its_estimate_also_when_saved_anew(name, tmp_path):
    rows = rows_for(name)
    assert_holds(model_figures(RELEASE / name, rows), without(name, "evaluate"))
    save(load(RELEASE / name), tmp_path / "again", rows=True)
    assert_holds(model_figures(tmp_path / "again", rows), without(name, "evaluate"))


@pytest.mark.parametrize("name", AUDITS)
def test_an_audit_keeps_its_figures_also_when_saved_anew(name, tmp_path):
    audit = load_audit(RELEASE / name)
    assert audit.data_path.is_relative_to(RELEASE.resolve())
    assert not audit.data_has_changed()
    assert_holds(estimate_figures(audit.estimate), without(name, "bounds"))
    assert f"{audit.estimate.n_rows} rows" in audit.estimate.summary()
    save_audit(audit, tmp_path)
    assert_holds(estimate_figures(load_audit(tmp_path).estimate), without(name, "bounds"))


@pytest.mark.parametrize("name", [name for name in AUDITS if "bounds" in EXPECTED[name]])
def test_the_bounds_of_an_audit_are_as_they_were(name):
    bounds = run("bounds", (RELEASE / name).parent)["bounds"]
    assert_holds(as_json([line["total"] for line in bounds]), EXPECTED[name]["bounds"], "bounds")


@pytest.mark.parametrize("name", SHEETS)
def test_a_sheet_reads_and_fixes_as_it_did(name):
    kind, data = kind_and_data(name)
    sheet = RELEASE / name
    if sheet.name == "fixed.csv":  # the data that was fixed, with the sheet that fixed it
        sheet, data = RELEASE / kind / "reviewed/review.csv", sheet
    figures = sheet_figures(sheet, data, kind)
    assert figures["answers"] == EXPECTED[name]["answers"] != {}
    assert_holds(figures, EXPECTED[name])


@pytest.mark.parametrize("kind", KINDS)
def test_a_review_resumes_where_it_stopped_and_takes_more_answers(kind, copy):
    """The release's page had figures of its own. They are now the audit's, which counts every wrong vote."""
    folder, expected = copy / kind / "reviewed", EXPECTED[f"{kind}/reviewed"]
    figures = review_figures(folder)
    counts = ("n_measured", "n_suspects", "n_unsure", *["n_wrong_rows"] * ("votes" not in kind))
    assert_holds(figures, expected | {"progress": {name: expected["progress"][name] for name in counts}})
    _, lower, upper = figures["progress"]["errors"]
    assert lower <= EXPECTED[f"{kind}/verified/audit.noisyml"]["errors"][0] <= upper
    with ExitStack() as cleanup:
        Review(folder, cleanup).answer("measure", expected["next_row"], {"on": [0], "unsure": []}, None)
    assert review_figures(folder, learns=False)["done"]["measure"] == N_ANSWERED + 1


@pytest.mark.parametrize("kind", KINDS)
def test_an_answered_sheet_still_measures_the_errors(kind, tmp_path):
    _, data = kind_and_data(kind)
    options = [*reading_flags(kind), *KINDS[kind][1], "--verified", RELEASE / kind / "answered.csv"]
    assert run("audit", data, *options, "--out", tmp_path)["verified_rows"] == N_ANSWERED - 1
    _, lower, upper = EXPECTED[f"{kind}/verified/audit.noisyml"]["errors"]
    errors = load_audit(tmp_path).estimate.errors
    assert lower < errors.estimate < upper
    assert errors.upper - errors.lower < 1.25 * (upper - lower)


@pytest.mark.parametrize("name", [name for name in MODELS if "evaluate" in EXPECTED[name]])
def test_the_commands_predict_and_score_with_a_model_as_they_did(name, tmp_path):
    (kind, data), expected = kind_and_data(name), EXPECTED[name]
    tags, rows = expected["estimate"]["tags"], tmp_path / "rows.csv"
    pd.read_csv(data, dtype=str)[: len(expected["predict"])].drop(columns="tags").to_csv(rows, index=False)
    run("predict", RELEASE / name, rows, "--out", tmp_path / "predicted.csv")
    predicted = pd.read_csv(tmp_path / "predicted.csv")[tags]
    is_classes = isinstance(expected["predict"][0], str)
    assert (predicted.idxmax(axis=1) if is_classes else predicted).to_numpy().tolist() == expected["predict"]

    verified = ["--verified", RELEASE / kind / "answered.csv"] * name.endswith("verified.noisyml")
    scores = run("evaluate", RELEASE / name, data, *reading_flags(kind), *(verified or ["--noise", "auto"]))[
        "scores"
    ]
    assert_holds(as_json(scores), expected["evaluate"])
