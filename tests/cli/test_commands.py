import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import noisyml
from noisyml.cli import main
from noisyml.cli.commands import COMMANDS
from noisyml.cli.parser import build_parser
from noisyml.comparison import METHODS
from noisyml.diagnostics import sensitivity
from noisyml.storage import load_audit
from noisyml.workflows.options import METHOD_NAMES
from noisyml.workflows.reopen import reopen

TAGS = ["cat", "dog", "fish"]
LABELS = "--labels cat,dog,fish"


@pytest.fixture
def numbers(run, pets):
    pets.numbers().to_csv("pets.csv", index=False)


def test_help_loads_no_large_library():
    code = (
        "import sys, contextlib; from noisyml.cli import main\n"
        "with contextlib.suppress(SystemExit): main(['--help'])\n"
        "assert not {'numpy', 'pandas', 'torch', 'rich'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(noisyml.__file__).parents[1], capture_output=True
    )
    assert (done.returncode, b"audit" in done.stdout) == (0, True)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example_that_parses(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    example = capsys.readouterr().out.split("Example:\n")[1].splitlines()[0]
    assert build_parser().parse_args(example.split()[1:]).command == command


def test_help_lists_every_method():
    assert METHOD_NAMES.split(", ") == list(METHODS)


def test_demo(run):
    result = run("demo --json").json
    assert np.mean([abs(rate["true"] - rate["estimate"]) for rate in result["rates"]]) < 0.04
    uncorrected, corrected, _ = result["scores"]
    assert corrected["f1"] > uncorrected["f1"]
    assert "data:image/jpeg" in Path("noisyml-demo/report.html").read_text(encoding="utf-8")
    inputs = reopen(audit := load_audit("noisyml-demo"))  # as the review page does
    assert inputs.picture(result["rows"] - 1).is_file()
    assert inputs.dataset.tags == list(audit.estimate.tags)
    assert np.array_equal(inputs.dataset.Y, audit.estimate.labels.values)


def test_predict_matches_columns_by_name_and_evaluate_corrects(run, pets, sheet):
    frame = pets.numbers().assign(name=pets.frame["name"])
    frame.to_csv("pets.csv", index=False)
    assert "Feature columns: x0, x1, x2" in run("fit pets.csv --id name --out model", LABELS).out
    frame[["x2", "name", "x0", "x1"]].assign(more="a").rename(columns=str.upper).to_excel(
        "new.xlsx", index=False
    )
    assert run("predict model new.xlsx --out tags.csv --json").json["rows"] == len(frame)
    predicted = sheet("tags.csv")
    assert predicted["id"].tolist() == frame["name"].tolist()
    assert predicted["tags"].tolist() == pets.as_lists(noisyml.load("model").predict(frame))
    frame.drop(columns="x1").to_csv("short.csv", index=False)
    assert "The model needs the column 'x1'" in run("predict model short.csv --out tags.csv").error

    true_loss = (predicted[TAGS].astype(int) != pets.true).mean(axis=None)
    assert run("evaluate model pets.csv").out.startswith("Agreement with the given labels")
    evaluated = run("evaluate model pets.csv --noise auto --json")
    assert "fitted on these very rows" in evaluated.err
    noisy = evaluated.json["scores"][0]
    assert noisy["on_given_labels"] > 0.14
    assert noisy["estimate"] == pytest.approx(true_loss, abs=0.04)
    pets.numbers(pets.true).rename(columns={tag: f"{tag}_true" for tag in TAGS}).to_csv(
        "clean.csv", index=False
    )
    clean = run("evaluate model clean.csv --labels *_true --clean --json").json
    assert clean["scores"][0]["estimate"] == pytest.approx(true_loss)


@pytest.mark.parametrize("name", ["pets.npz", "pets.svm", "pets.jsonl", "pets.parquet"])
def test_fit_predict_and_evaluate_in_other_formats(run, pets, name):
    X = pets.frame[["x0", "x1", "x2"]].to_numpy()
    np.savez("pets.npz", X=X, Y=pets.given)
    dump_svmlight_file(X, sparse.csr_matrix(pets.given), "pets.svm", multilabel=True)
    lists = pd.DataFrame(
        {"embedding": X.tolist(), "labels": [np.flatnonzero(y).tolist() for y in pets.given]}
    )
    lists.to_json("pets.jsonl", orient="records", lines=True)
    lists.to_parquet("pets.parquet")
    assert run("fit --out model --loss f1", name).status == 0
    assert run("predict model", name, "--out tags.parquet").status == 0
    assert (pd.read_parquet("tags.parquet")[["0", "1", "2"]].to_numpy() != pets.true).mean() < 0.25
    assert run("evaluate model --json", name).json["scores"][1]["estimate"] > 0.7


def test_a_model_saved_from_python(run, pets, numbers):
    X = pets.frame[["x0", "x1", "x2"]]
    noisyml.save(noisyml.NCPLUG(random_state=0).fit(X, pets.numbers()[TAGS]), "model")
    assert run("predict model pets.csv --out tags.csv").status == 0
    assert (pd.read_csv("tags.csv")[TAGS] == noisyml.load("model").predict(X)).all(axis=None)


def test_a_model_without_rates_asks_how_to_evaluate(run, numbers):
    assert run("fit pets.csv --method natal --out model", LABELS).status == 0
    assert "--clean" in run("evaluate model pets.csv --noise auto").error


def test_known_rates_stay_exact_and_json_repeats(run, numbers):
    command = "audit pets.csv --false-positive 0 --false-negative dog=30% --json", LABELS
    first = run(*command, "--out a")
    assert [rate["estimate"] for rate in first.json["rates"] if rate["evidence"] == "fixed"] == [0, 0, 0.3, 0]
    assert run(*command, "--out b").out == first.out


def test_own_probabilities_need_no_features(run, pets):
    pd.DataFrame({"tags": pets.as_lists(pets.given)}).assign(n=1).to_csv("pets.csv", index=False)
    proba = pd.DataFrame(0.1 + 0.65 * pets.true + pets.frame[["x0"]].to_numpy() / 1000, columns=TAGS)
    proba[TAGS[::-1]].to_csv("proba.csv", sep=";", decimal=",", index=False)
    expected = noisyml.estimate_noise(None, pets.given, proba=proba.to_numpy()).rates["estimate"]
    rates = run("audit pets.csv --proba proba.csv --out a --json").json["rates"]
    assert [rate["estimate"] for rate in rates] == pytest.approx(expected.tolist())


def test_rare_constant_and_unknown_labels(run, pets):
    frame = pets.numbers().astype({"cat": object}).assign(never=0, always=1)
    frame.loc[::3, "cat"] = None
    rare = pd.DataFrame({f"rare{k}": (frame.index // 2 == k).astype(int) for k in range(20)})
    pd.concat([frame, rare], axis=1).to_csv("pets.csv", index=False)
    audited = run("audit pets.csv --labels cat,never,always,rare* --features x* --out a --json")
    assert audited.err.count("20 tags have fewer than") == 1
    errors = pd.read_csv("a/label_errors.csv")
    assert (errors["row"][errors["tag"] == "cat"] % 3 != 0).all()
    assert set(errors["fix"]) == {"add", "remove"}
    assert pd.read_csv("a/rates.csv").query("target == 'never'")["evidence"].tolist()[1] == "none"


def test_bounds(run):
    Path("rates.csv").write_text("target,parameter,estimate\na,false_positive,0.1\na,false_negative,0.3\n")
    result = run("bounds rates.csv --rate-error 0.01 0.5 --surrogate-regret 0 0.1 --plot b.svg --json").json
    expected = sensitivity(
        "ncplug", noisyml.IFN([0.1], [0.3]), rate_errors=[0.01], surrogate_regrets=[0, 0.1]
    )
    assert [row["total"] for row in result["bounds"][:2]] == pytest.approx(expected["total"][:2].tolist())
    assert result["bounds"][2]["vacuous"]
    assert Path("b.svg").is_file()
    assert "sharp_total" in run("bounds rates.csv --loss f1").out


def test_compare(run, pets):
    pets.numbers(pets.true).to_csv("pets.csv", index=False)
    command = (
        "compare pets.csv --methods auto,uncorrected --false-negative 0.6 --folds 2 --keep folds",
        LABELS,
    )
    result = run(*command, "--json")
    losses = {row["method"]: row["mean"] for row in result.json["summary"] if row["metric"] == "hamming_loss"}
    assert losses["auto"] < losses["uncorrected"] / 2
    assert "seconds" not in result.out
    assert "Wilcoxon" in run(*command, "--out tables").out
    assert len(list(Path("tables").iterdir())) == 5


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("audit nothing.csv --out a", "nothing.csv: No such file"),
        ("audit pets.csv --out a", "with --labels"),
        ("audit pets.csv --labels cat,dgo --out a", "Did you mean 'dog'"),
        ("audit pets.csv --labels cat,x0 --out a", "line 2"),
        (f"audit pets.csv {LABELS} --out a --groups cat,dog --noise stsn", "--on-conflict unknown"),
        (f"audit pets.csv {LABELS} --out a --groups cat,cow", "--groups names the unknown tag 'cow'"),
        (f"audit pets.csv {LABELS} --out a --noise inf", "neither a file"),
        (f"audit pets.csv {LABELS} --out a --verified pets.csv --text x0 --id x1", "id"),
        (f"audit pets.csv {LABELS} --out a --proba pets.csv --device tpu", "device"),
        (f"audit pets.csv {LABELS} --out pets.csv", "also an input"),
        (f"audit pets.csv {LABELS} --out a/rates.csv", "not a folder"),
        (f"audit pets.csv {LABELS} --out a --false-positive 10", "between 0 and 1"),
        (f"fit pets.csv {LABELS} --out a", "not a file"),
        (f"fit pets.csv {LABELS} --out a/rates.csv --method best", "Choose from"),
        (f"fit pets.csv {LABELS} --out a/rates.csv --method natal --loss f1", "no option"),
        ("predict pets.csv pets.csv --out a/rates.csv", "not a noisyml model"),
        ("fix pets.csv --fixes pets.csv --out a/rates.csv", "'suggested' is missing"),
        ("bounds pets.csv", "'target'"),
        ("audit pets.csv", "--out"),
        ("audits", "invalid choice"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run, numbers, command, cause):
    Path("a").mkdir()
    Path("a/rates.csv").write_text("earlier")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert cause in run(command).error
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before
