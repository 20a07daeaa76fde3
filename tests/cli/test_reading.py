"""Every command reads data the same way, and says what it read."""

import numpy as np
import pytest
from scipy import io

FIT = "--method uncorrected --out model"


@pytest.fixture
def table(pets):
    return pets.frame[["x0", "x1", "x2"]].assign(tags=pets.as_lists(pets.true)).head(200)


def hamming(outcome):
    return outcome.json["scores"][0]["estimate"]


def test_what_was_read_goes_to_standard_error(run, table):
    table.assign(**{"kind\x1b[2J": ["u", "v"] * 100, "same": 1}).to_csv("pets.csv", index=False)
    counts = f"3 tags: 'cat' {table['tags'].str.contains('cat').sum()}, 'dog'"
    for command in (
        f"fit pets.csv {FIT}",
        "evaluate model pets.csv --clean",
        "predict model pets.csv --out p.csv",
    ):
        outcome = run(command, "--json")
        assert outcome.json["rows"] == 200
        assert outcome.err.count("Read 'pets.csv' as csv: 200 rows") == 1
        assert "  numbers: 'x0', 'x1', 'x2'\n  categories: 'kind\\x1b[2J'\n  not used: " in outcome.err
        assert (counts in outcome.err) == (not command.startswith("predict"))


def test_the_flags_reach_the_reader_and_the_model_remembers_its_words(run, table):
    lines = table.assign(tags=table["tags"].str.split(";"), use="yes").explode("tags").replace("", "none")
    lines.loc[0, "use"], lines.loc[1, "tags"] = "no", "-1"
    lines.to_csv("long.csv", header=False)
    flags = "--no-header --id 0 --labels 4 --merge-rows --where 5=yes"
    fitted = run("fit long.csv", flags, "--no-tags none --unknown -1 --json", FIT)
    assert (fitted.json["rows"], fitted.json["tags"]) == (199, ["cat", "dog", "fish"])
    evaluated = run("evaluate model long.csv --clean --json", flags)
    assert hamming(evaluated) < 0.03
    assert "3 unknown labels" in evaluated.err
    assert "set --no-header;" in run("fit long.csv --labels 4", FIT).error


def test_a_second_file_in_another_format(run, table):
    table = table.assign(x0=(table["x0"] / 10).round(2), x1=table["x1"] > 2.5)
    table.to_parquet("typed.parquet")
    table.assign(x0=table["x0"].map("{:.0%}".format)).to_csv("written.csv", index=False)
    for first, second in (("typed.parquet", "written.csv"), ("written.csv", "typed.parquet")):
        run("fit", first, FIT)
        assert hamming(run("evaluate model --clean --json", second)) < 0.03


def test_numbered_tags_show_how_they_are_matched(run, pets, table):
    table.to_csv("pets.csv", index=False)
    run("fit pets.csv", FIT)
    numbered = table.assign(tags=[np.flatnonzero(row).tolist() for row in pets.true[:200]])
    numbered.to_json("numbered.jsonl", orient="records", lines=True)
    assert (
        "by position: 0 = 'cat', 1 = 'dog', 2 = 'fish'." in run("evaluate model numbered.jsonl --clean").err
    )
    assert "by position" not in run("evaluate model pets.csv --clean").err


def test_matlab_and_matrix_files(run, pets, table):
    X, Y = table[["x0", "x1", "x2"]].to_numpy(), pets.true[:200]
    io.savemat("pets.mat", {"data": X, "target": 2 * Y.T - 1})
    np.save("X.npy", X)
    io.mmwrite("Y.mtx", Y)
    for first, second in (("pets.mat", "X.npy --labels Y.mtx"), ("X.npy --labels Y.mtx", "pets.mat")):
        run("fit", first, FIT)
        assert hamming(run("evaluate model --clean --json", second)) < 0.03


def test_compare_reads_as_the_others_do(run, pets, table):
    one = table.assign(tags=np.where(pets.true[:200, 0], "Cat", np.where(pets.true[:200, 1], "Dog", "")))
    one.to_csv("one.csv", index=False)
    one.assign(tags=one["tags"].str.upper()).to_csv("two.csv", index=False)
    outcome = run("compare one.csv two.csv --methods uncorrected --folds 2 --groups cat,dog --json")
    assert {line["dataset"] for line in outcome.json["summary"]} == {"one", "two"}
    assert "Read 'two.csv' as csv" in outcome.err
