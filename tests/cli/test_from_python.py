"""noisyml.audit and noisyml.fit do what the commands do, on a frame as on a file."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import noisyml
from noisyml.cli.parser import build_parser
from noisyml.storage import load_audit
from noisyml.workflows.reopen import Reopened

TAGS = ["cat", "dog", "fish"]
N_ROWS = 400


def contents(folder):
    """But for the report's names of the data and of the folder."""
    names = re.compile(rb"<title>.*</title>|<h1>.*</h1>|noisyml review \w+")
    return {path.name: names.sub(b"", path.read_bytes()) for path in Path(folder).iterdir()}


def hugging_face(frame):
    import datasets

    return datasets.Dataset.from_pandas(frame)


@pytest.fixture
def texts(run, pets):
    return pets.texts()[:N_ROWS].copy()


@pytest.fixture
def own(pets):
    """Probabilities of the given labels, with which an audit fits nothing."""
    return pd.DataFrame(0.1 + 0.65 * pets.true[:N_ROWS], columns=TAGS)


@pytest.mark.parametrize("job", ["audit", "fit"])
def test_the_keywords_are_the_flags_with_the_same_defaults(job):
    parser, function = build_parser(), getattr(noisyml, job)
    flags = vars(parser.parse_args([job, "data.csv", "--out", "out"]))
    keywords = {name: one.default for name, one in inspect.signature(function).parameters.items()}
    assert keywords.keys() == flags.keys() - {"command", "json"}
    help = parser._subparsers._group_actions[0].choices[job].format_help()
    for name in keywords.keys() - {"data", "out"}:
        assert (keywords[name] or None) == (flags[name] or None)
        assert f"--{name.replace('_', '-')} " in help
        assert f"\n{name} : " in function.__doc__
    assert "--" not in function.__doc__.replace("---", "").replace("\n-\n", "").replace("\n--\n", "")


def test_the_names_stay_functions_and_load_late():
    code = (
        "import sys, noisyml, inspect; assert 'pandas' not in sys.modules\n"
        "import noisyml.workflows.audit, noisyml.workflows.fit\n"
        "from noisyml import audit\n"
        "assert all(map(inspect.isfunction, (audit, noisyml.audit, noisyml.fit)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(noisyml.__file__).parents[1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"lables": "tags"}, TypeError, "no keyword 'lables'. Did you mean 'labels'"),
        ({"tag_groups": [TAGS]}, TypeError, "Did you mean 'groups'"),
        ({"groups": TAGS}, ValueError, r"groups=: write the groups as \[\['a', 'b'\]"),
        ({"min_probability": 50}, ValueError, "min_probability=: 50 is not between 0 and 1"),
        ({"check": "all"}, ValueError, "check=: 'all' is not one of random, planned"),
        ({"shared_rates": "no"}, ValueError, "neither True nor False"),
        ({"noise": "none"}, ValueError, "noise= cannot be 'none'"),
        ({"text": "body"}, ValueError, "text= names 'body'"),
        ({"noise": "classes", "groups": "cat,dog"}, ValueError, "groups= .* with noise='classes'"),
        ({"noise": "stsn"}, ValueError, r"(?<!tag_)groups="),
        ({"verified": [1, 2]}, ValueError, "verified= takes a path or a frame, not list"),
        ({"verified": pd.DataFrame({"cat": [1]})}, ValueError, "^verified=: .*which rows"),
    ],
)
def test_a_bad_keyword_is_named_as_a_keyword(texts, own, options, error, message):
    with pytest.raises(error, match=message):
        noisyml.audit(texts, proba=own, **options)


def test_a_saved_audit_is_the_command_s_byte_for_byte(run, texts, capsys):
    texts.to_csv("pets.csv", index=False)
    printed = run(
        "audit pets.csv --id name --false-positive cat=10% --check planned --out command --json"
    ).json
    found = noisyml.audit("pets.csv", id="name", false_positive={"cat": 0.1}, check="planned")
    assert {path.name for path in Path().iterdir()} == {"pets.csv", "command"}
    found.save("python")
    assert capsys.readouterr() == ("", "")
    assert contents("python") == contents("command")
    assert (found.files, len(found.suspects)) == (printed["files"], printed["label_errors"])
    Path("pets.csv").write_text("edited")
    with pytest.raises(ValueError, match="has changed since it was audited"):
        found.save("python")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table, hugging_face])
def test_a_frame_gives_the_audit_of_its_file(texts, own, pets, convert):
    texts.to_csv("pets.csv", index=False)
    own.to_csv("proba.csv", index=False)
    noisyml.audit("pets.csv", id="name", text="review", proba="proba.csv", out="file")
    found = noisyml.audit(convert(texts), id="name", text=["review"], proba=convert(own), out="frame")
    for name in ("rates.csv", "label_errors.csv", "to_check.csv", "report.html"):
        assert contents("frame")[name] == contents("file")[name], name
    rows, columns = found.suspects["row"], found.suspects["tag"].map(TAGS.index)
    assert len(rows) > 100
    assert (pets.true != pets.given)[rows, columns].mean() > 0.95
    assert found.suspects[["id", "text"]].to_numpy().tolist() == texts.iloc[rows, :2].to_numpy().tolist()


def test_a_frame_is_saved_as_it_was_audited_and_over_no_other_file(run, texts, own, pets):
    texts = texts.assign(size=np.arange(N_ROWS, dtype=float)).set_index("name")
    audited = texts.copy()
    found = noisyml.audit(texts, text="review", proba=own.to_numpy())
    texts.loc[:, "size"], texts.loc[:, "tags"] = 0.0, "cat"
    Path("audit").mkdir()
    Path("audit/data.parquet").write_text("mine")
    for _ in range(2):
        found.save("audit")
        assert [name for name in found.files if "data" in name] == ["data_2.parquet"]
    assert Path("audit/data.parquet").read_text() == "mine"
    pd.testing.assert_frame_equal(pd.read_parquet("audit/data_2.parquet"), audited)
    assert run("bounds audit --json").json["cost"]["summary"] == found.describe()["cost"]["summary"]
    fixed = run("fix audit/data_2.parquet --fixes audit/label_errors.csv --out fixed.parquet --json").json
    assert fixed["tags_added"] + fixed["tags_removed"] == len(found.suspects)
    assert (pets.true[:N_ROWS] != noisyml.read_dataset("fixed.parquet").Y).mean() < 0.01


@pytest.mark.filterwarnings("error:.*is no tag of the data")  # as of the shuffled sheet's index
def test_answers_in_a_frame_measure_the_errors_and_stay_with_the_audit(run, texts, own, pets):
    sheet = noisyml.audit(texts, text="review", proba=own, check_rows=200).to_check
    sheet.loc[:149, TAGS] = pets.true[sheet["row"][:150]]
    found = noisyml.audit(texts, text="review", proba=own, verified=sheet.sample(frac=1, random_state=0))
    assert (
        found.estimate.errors.lower < (pets.true != pets.given)[:N_ROWS].sum() < found.estimate.errors.upper
    )
    assert found.describe()["verified_rows"] == 150
    found.save("audit")
    kept = load_audit("audit").options["verified"]
    assert Reopened(Path("audit")).update(kept).estimate.errors == pytest.approx(found.estimate.errors)
    sheet.to_csv("audit/to_check.csv", index=False)
    own.to_csv("proba.csv", index=False)
    files = "audit/data.parquet --proba proba.csv --verified audit/to_check.csv --out audit"
    assert run("audit", files, "--text review --json").json["headline"] == found.estimate.headline()


def test_known_rates_may_be_a_frame(texts, own):
    rates = noisyml.audit(texts, proba=own).estimate.rates.assign(estimate=0.2, lower=0.2, upper=0.2)
    noisyml.audit(texts, proba=own, noise=rates, out="audit")
    assert set(Reopened(Path("audit")).update(None).estimate.rates["estimate"]) == {0.2}
    assert noisyml.fit(texts, text="review", noise=rates)[-1].noise_.false_negative == pytest.approx(0.2)


def test_no_input_is_written_over(texts, own):
    Path("audit").mkdir()
    texts.to_csv("audit/to_check.csv", index=False)
    own.to_csv("audit/rates.csv", index=False)
    before = contents("audit")
    with pytest.raises(ValueError, match="is also an input"):
        noisyml.audit("audit/to_check.csv", proba="audit/rates.csv").save("audit")
    with pytest.raises(ValueError, match="is also an input"):
        noisyml.fit("audit/to_check.csv", out="audit/to_check.csv")
    assert contents("audit") == before
    np.save("X.npy", own)
    np.save("Y.npy", own > 0.5)
    with pytest.raises(ValueError, match="is also an input"):
        noisyml.fit("X.npy", labels="Y.npy", out="Y.npy")


def test_it_shows_the_verdict_the_rates_and_the_suspects_as_text(texts, own):
    markup = "<script>1</script>\x1b[2J"
    texts = texts.assign(review=markup + texts["review"], tags=texts["tags"].str.replace("cat", "<i>cat"))
    found = noisyml.audit(texts, id="name", text="review", proba=own.rename(columns={"cat": "<i>cat"}))
    page, plain = found._repr_html_(), repr(found)
    assert not any(part in page for part in ("<script", "<i>", "\x1b"))
    assert "\x1b" not in plain
    assert page.count("&lt;script&gt;") == plain.count("<script>") == 10
    for shown in (page, plain):
        assert found.estimate.headline()[:30] in shown
        assert f"{found.estimate.rates['estimate'][0]:.3f}" in shown
        assert found.suspects["id"][0] in shown
        assert "Y_verified" not in shown


@pytest.fixture(scope="module")
def raw(pets):
    """Columns of every kind, written as an export has them."""
    frame, rng = pets.frame[:N_ROWS], np.random.default_rng(0)
    days = pd.Timestamp("2020-01-13") + pd.to_timedelta((30 * frame["x1"]).round() + 100, "D")
    return pets.texts()[:N_ROWS].assign(
        share=(frame["x0"] / 10).map("{:.1%}".format),
        price=(1000 * frame["x2"]).map("{:,.2f}".format).mask(rng.random(N_ROWS) < 0.05, "n/a"),
        day=days.dt.strftime("%d/%m/%Y"),
        time=days,
        zip=rng.choice([10115, 80331, 1067], N_ROWS),
        colour=rng.choice([" red", "Red ", "blue", "#N/A"], N_ROWS),
        vector=frame[["x0", "x1"]].to_numpy().tolist(),
        printed=[str(pair) for pair in frame[["x1", "x2"]].to_numpy().tolist()],
        spare=rng.random(N_ROWS),
    )


@pytest.mark.filterwarnings("ignore:.*spreadsheet's errors")
@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_a_model_predicts_on_a_raw_frame_as_the_command_does(run, raw, pets, convert, capsys):
    raw.to_parquet("pets.parquet")
    model = noisyml.fit(convert(raw), id="name", ignore=["spare"], categories="zip", no_tags=["none"])
    assert (capsys.readouterr(), [path.name for path in Path().iterdir()]) == (("", ""), ["pets.parquet"])
    assert set(model[0].used_columns) >= {"review", "share", "price", "day", "time", "zip", "colour"}
    noisyml.save(model, "python")
    assert (
        run("fit pets.parquet --id name --ignore spare --categories zip --no-tags none --out command").status
        == 0
    )
    assert Path("python").read_bytes() == Path("command").read_bytes()
    assert run("predict python pets.parquet --out predicted.parquet").status == 0
    predicted = pd.read_parquet("predicted.parquet")
    assert predicted["id"].tolist() == raw["name"].tolist()
    assert np.array_equal(model.predict(convert(raw)), predicted[TAGS])
    assert model.predict_proba(convert(raw)) == pytest.approx(
        predicted.filter(like="_prob").to_numpy(), abs=1e-6
    )
    assert (predicted[TAGS] != pets.true[:N_ROWS]).to_numpy().mean() < 0.05
    assert "these very rows" in run("evaluate python pets.parquet").err


def test_a_frame_s_columns_may_be_numbered(pets):
    frame = pets.numbers()[:N_ROWS].set_axis(range(6), axis=1)
    assert (noisyml.fit(frame, labels=[3, 4, 5]).predict(frame) != pets.true[:N_ROWS]).mean() < 0.05


def test_a_model_remembers_the_decimal_mark(run, pets):
    numbers = pets.numbers()[:N_ROWS]
    numbers = numbers.assign(x0=(1000 * numbers["x0"]).round() + 5000)
    written = numbers.assign(x0=numbers["x0"].map("{:,.0f}".format).str.replace(",", "."))  # as 5.250
    model = noisyml.fit(written, labels=TAGS, decimal=",")
    assert np.array_equal(model.predict_proba(written), model.predict_proba(numbers))
    assert (model.predict(written) != pets.true[:N_ROWS]).mean() < 0.05


@pytest.mark.parametrize("classes", [[1, 2], [10, 2], ["10", "2"]])
def test_classes_are_predicted_as_the_frame_holds_them(run, pets, classes):
    frame = pets.frame[["x0"]][:N_ROWS].assign(y=np.array(classes)[pets.true[:N_ROWS, 0]])
    model = noisyml.fit(frame, labels="y", noise="classes", out="model")
    assert (model.predict(frame) == frame["y"]).mean() > 0.95
    frame.to_csv("pets.csv", index=False)
    scored = run("evaluate model pets.csv --clean --json")
    assert min(tag["f1"] for tag in scored.json["per_tag"]) > 0.95
    assert "these very rows" in scored.err
    assert run("predict model pets.csv --out predicted.csv").status == 0


@pytest.mark.parametrize("job", ["audit", "fit"])
def test_a_column_of_0_and_1_is_one_tag_and_not_one_class(pets, job):
    with pytest.raises(ValueError, match=r"'cat' says yes or no, .* Leave out noise='classes'"):
        getattr(noisyml, job)(pets.numbers()[["x0", "cat"]], labels="cat", noise="classes")
