import bz2
import csv
import gzip
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisyml import read_dataset
from noisyml.readers.build import to_dataset
from noisyml.readers.formats.arrow import table_from_arrow
from noisyml.readers.options import ReadOptions
from noisyml.readers.read import read_table

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CSV = "id,text,price,a,b\n007,café,1.5,1,0\n008,NA,1234.25,0,1\n009,x y,-3,0,0\n"
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")
ROWS = [["007", "café", 1.5, 1, 0], ["008", "NA", 1234.25, 0, 1], ["009", "x y", -3, 0, 0]]
FRAME = pd.DataFrame(ROWS, columns=["id", "text", "price", "a", "b"])
OPTIONS = {"labels": "a,b", "text": "text", "id": "id", "features": "price"}


def assert_clean(path, **options):
    data = read_dataset(path, **OPTIONS | options)
    assert data.Y.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert [tag.lower() for tag in data.tags] == ["a", "b"]
    assert list(data.ids) == list(data.X.index) == ["007", "008", "009"]
    assert data.texts == ["café", "NA", "x y"]
    assert data.X.iloc[:, 1].tolist() == [1.5, 1234.25, -3]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAVED = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234", "1.234"),
    "thousands commas": CSV.replace("1234.25", '"1,234.25"').replace("-", "−"),
    "units": CSV.replace("1.5", "1.5 kg").replace(".25", ".25 kg").replace("-3", "-3 kg"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")},
    "big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "titles": "Tagged, by hand\nExported;today\n\n" + CSV,
    "padded title": "Report,,,,\n,,,,\n" + CSV,
    "empty rows": CSV.replace("\n008", "\n\n  \n,,,,\n008") + ",,,,\n\n",
    "empty column": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace(",", ", ").replace("x y", '"x y"'),
    "header spelling": CSV.replace("id,text,price,a,b", " ID ,Text,PRICE ,A,B"),
    "joined files": CSV.replace("008", "id,text,price,a,b\n008"),
    "words": CSV.replace(",1,0", ",yes,No").replace(",0,1", ",FALSE,TRUE"),
    "ticks": CSV.replace(",1,0", ",x,").replace(",0,1", ",,X").replace(",0,0", ",,"),
}


@pytest.mark.parametrize("name", SAVED)
def test_csv_as_people_save_it(write, name):
    assert_clean(write(SAVED[name]))


def test_other_formats_read_as_csv_does(tmp_path, write):
    FRAME.to_parquet(tmp_path / "data.parquet")
    assert_clean(tmp_path / "data.parquet")
    assert_clean(write(FRAME.to_json(orient="records", lines=True), "data.JSONL"))
    assert_clean(write(FRAME.to_json(orient="records", indent=2), "data.json"))
    shifted = [["Report"], [], *([None, *row] for row in [list(FRAME), *ROWS])]
    assert_clean(workbook(tmp_path / "data.xlsx", notes=[["by", "me"], ["on", "Monday"]], data=shifted))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cp1252", "not Unicode and was read as windows-1252.*encoding="),
        ("padded title", "line 1 above"),
        ("empty rows", "line 3, 4, 5 is empty"),
        ("joined files", "line 3 repeats"),
    ],
)
def test_no_decision_goes_without_a_word(write, name, message):
    with pytest.warns(UserWarning, match=message):
        read_dataset(write(SAVED[name]), **OPTIONS)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "data.csv: The file is empty"),
        ("id,text,price,a,b\n", {}, "no rows"),
        (CSV.replace("x y", "x, y"), {}, "Line 4 has 6 cells.*quotation marks"),
        (CSV[:-5], {}, "Line 4 has 3 cells"),
        (CSV.replace("NA", '"NA'), {}, "line 3.*not closed"),
        (CSV.replace("0,1\n", "0,2\n"), {}, "'b' holds '2' at line 3"),
        (CSV.replace("009", "007"), {}, "both line 2 and line 4"),
        (CSV.replace("009", ""), {}, "empty at line 4"),
        (CSV.replace("-3", "inf"), {}, "line 4, which is not a finite"),
        (CSV + "010,z,lots,0,0\n", {}, "'lots' at line 5.*categories="),
        (CSV.replace("price", "a"), {}, "More than one column is named 'a'"),
        (CSV.encode() + b"010,\xff,1,0,0\n", {"encoding": "utf-8"}, "Line 5 is not valid utf-8.*encoding="),
        (CSV.encode("utf-16-le"), {}, "without a byte order mark.*encoding= to 'utf-16-le'"),
        (CSV.encode("utf-16-be"), {}, "without a byte order mark.*encoding="),
        (SAVED["gzip"][:-9], {}, "cut off"),
        (b"\xd0\xcf\x11\xe0 an old workbook", {}, "not a text file"),
        (CSV, {"text": "txet"}, r"text=.*Did you mean 'text'"),
        (CSV, {"labels": None}, "labels="),
        (CSV, {"features": "a"}, "already has another part"),
        (CSV, {"sheet": "one"}, "does not apply"),
        (CSV, {"encoding": "klingon"}, "no text encoding"),
        (CSV, {"delimiter": ";;"}, "one character"),
        (CSV, {"header_line": 40}, "header_line="),
    ],
    # Bytes stay out of the names: gzip stamps the time into them, and every worker must see the same names.
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_refusals_name_the_line_and_the_remedy(write, content, options, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(write(content), **OPTIONS | options)


@pytest.mark.parametrize(
    ("content", "flag", "options", "X", "Y"),
    [
        ("x;a;b\n1.234;1;0\n2.500;0;1\n", "decimal=", {"decimal": ","}, [1234, 2500], [[1, 0], [0, 1]]),
        ('x,a,b\n"1,234",1,0\n7,0,1\n', "decimal=", {"decimal": "."}, [1234, 7], [[1, 0], [0, 1]]),
        ("x,a,b\n1,1,\n2,,1\n", "blank=", {"blank": "absent"}, [1, 2], [[1, 0], [0, 1]]),
        (
            'x,tags\n1,a;b\n2,"c,d"\n',
            "tag_separator=",
            {"tag_separator": ";"},
            [1, 2],
            [[1, 1, 0], [0, 0, 1]],
        ),
    ],
)
def test_what_is_ambiguous_needs_its_option(write, content, flag, options, X, Y):
    labels = None if "tags" in content else "a,b"
    with pytest.raises(ValueError, match=f"(?s)line 2.*{flag}"):
        read_dataset(write(content), labels=labels)
    data = read_dataset(write(content), labels=labels, **options)
    assert (data.X.ravel().tolist(), data.Y.tolist()) == (X, Y)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("n_rows", [0, 1, 2, 20_000])
@pytest.mark.parametrize("last", ["café", "cafés", "5 €", "charset=utf-16 ñ"])
def test_one_accent_far_down_or_in_a_short_file(write, encoding, n_rows, last):
    path = write(("text,labels\n" + "plain,a\n" * n_rows + f"{last},b\n").encode(encoding))
    assert read_table(path).frame["text"].iloc[-1] == last


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-16", "utf-8-sig", "cp1251", "shift_jis"])
def test_a_stated_encoding(write, read_quietly, encoding):
    path = write("text,labels\nпривет,a\n".encode(encoding))
    assert read_quietly(path, text="text", encoding=encoding).texts == ["привет"]


def test_bytes_that_windows_1252_lacks(write):
    texts = ["今日は、天気がとても良いです。", "明日は雨が降るでしょう。"] * 10
    path = write("".join(f"{text},a\n" for text in texts).encode("shift_jis"))
    with pytest.warns(UserWarning, match="not Unicode and was read as .*encoding="):
        assert read_dataset(path, header=False, text=0, labels=1).texts == texts


def test_the_header_is_found_without_being_named(write):
    table = read_table(write("Report\nby,me\n\n" + CSV.replace("x y", '"x\ny"') + "010,z,1,0,0\n"))
    assert (list(table.frame), table.header_line, table.lines.tolist()) == (list(FRAME), 4, [5, 6, 7, 9])


def test_a_table_says_how_it_was_written(write):
    table = read_table(write(SEMICOLONS.replace("\n", "\r\n").encode("utf-8-sig")))
    assert (table.delimiter, table.decimal, table.newline) == (";", ",", "\r\n")
    assert table.frame.iloc[1].tolist() == ["008", "NA", "1234,25", "0", "1"]


def test_tag_separators_do_not_pass_for_delimiters(write):
    assert read_dataset(write("x,labels\n1,a;b;c\n2,b;c;d\n3,a;c;d\n")).tags == list("abcd")
    data = read_dataset(write("x;labels\n1.5;1,2\n2.5;2,3\n"))
    assert (data.tags, data.X.tolist()) == (["1", "2", "3"], [[1.5], [2.5]])


def test_quotation_marks_in_plain_tsv_swallow_no_rows(write):
    data = read_dataset(write('text\tlabels\n"Well\ta\nso\tb\nbe it"\ta\n', "data.tsv"), text="text")
    assert data.texts == ['"Well', "so", 'be it"']


def test_one_column_without_labels(write):
    data = read_dataset(write('text\n"one, two"\nthree; four\n'), labels=(), text="text")
    assert (data.texts, data.Y.shape) == (["one, two", "three; four"], (2, 0))


def test_column_rules(write):
    path = write("text,n,user,t_a,t_a_gold,t_b\nhi,1,u,1,1,0\nho,,v,0,1,\nhu,3,U ,0,0,1\n")
    assert read_dataset(path, labels="t_a,t_b", text="text").feature_names == ["text"]
    assert read_dataset(path, labels="t_a,t_b").feature_names == ["text", "n", "user", "t_a_gold"]
    data = read_dataset(path, labels="t_*", ignore=["text", "*gold"], fold_by="user")
    assert (data.tags, data.row_groups.tolist(), list(data.ids)) == (["t_a", "t_b"], [0, 1, 0], [0, 1, 2])
    np.testing.assert_array_equal(data.X, [[1], [np.nan], [3]])
    np.testing.assert_array_equal(data.Y, [[1, 0], [0, np.nan], [0, 1]])
    assert read_dataset(path, labels="t_a", features="n", categories="n").X["n"].dtype == "category"


def test_a_saved_index_is_no_feature(write):
    frame = pd.DataFrame({"x": [5, 6], "labels": ["a", "b"]})
    assert read_dataset(write(frame.to_csv())).feature_names == ["x"]


def test_sheets(tmp_path):
    rows = [list(FRAME), *ROWS]
    path = workbook(tmp_path / "two.xlsx", train=rows, test=rows)
    with pytest.raises(ValueError, match=r"'train', 'test'.*sheet="):
        read_dataset(path, **OPTIONS)
    assert_clean(path, sheet="Test")
    with pytest.raises(ValueError, match="D5 holds the formula"):
        read_dataset(workbook(tmp_path / "formula.xlsx", data=[*rows, ["010", "z", 1, "=1-1", 0]]), **OPTIONS)


@pytest.mark.parametrize("name", ["data.xlsx", "data.parquet", "data.npz"])
def test_a_file_that_is_not_what_its_name_says(write, name):
    with pytest.raises(ValueError, match=f"{name}: .*Export it again"):
        read_dataset(write(CSV, name))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"x": 1, "labels": ["a"', "line 2 is not valid JSON"),
        ("[1]", "Line 2 holds"),
        ('{"x": {"y": 1}}', "'x' holds"),
    ],
)
def test_faulty_json(write, line, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(write('{"x": 1, "labels": ["a"]}\n' + line, "data.jsonl"))


def test_parquet_batches_add_up_to_the_whole(tmp_path):
    path, vectors = tmp_path / "data.parquet", np.arange(8, dtype=np.float32).reshape(4, 2)
    pd.DataFrame({"v": list(vectors), "labels": [["a"], [], ["b", "a"], None]}).to_parquet(path)
    whole = read_dataset(tmp_path)
    np.testing.assert_array_equal(whole.X, vectors)
    for at, batch in enumerate(pq.ParquetFile(path).iter_batches(1)):
        part = to_dataset(
            table_from_arrow(batch, path, at), ReadOptions(tags=whole.tags, features=whole.feature_names)
        )
        assert (part.X.tolist(), part.Y.tolist(), list(part.ids)) == (
            [vectors[at].tolist()],
            [whole.Y[at].tolist()],
            [at],
        )
    pd.DataFrame({"other": [1]}).to_parquet(tmp_path / "more.parquet")
    with pytest.raises(ValueError, match="other columns"):
        read_dataset(tmp_path)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


TEXTS = st.lists(
    st.text(st.sampled_from("ab ,;|\t\"'\n\r\\é語[{") | st.characters(codec="utf-8"), max_size=12),
    min_size=1,
    max_size=6,
)


@given(TEXTS, st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-16"]))
def test_csv_keeps_every_text(scratch, texts, delimiter, encoding):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([("text", "labels"), *((text, "a") for text in texts)])
    (scratch / "data.csv").write_bytes(buffer.getvalue().encode(encoding))
    assert read_dataset(scratch / "data.csv", text="text").texts == texts


@given(TEXTS, st.booleans())
def test_json_keeps_every_text(scratch, texts, escaped):
    lines = [json.dumps({"text": text, "labels": ["a"]}, ensure_ascii=escaped) for text in texts]
    (scratch / "data.jsonl").write_bytes("\n".join(lines).encode())
    assert read_dataset(scratch / "data.jsonl", text="text").texts == texts


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_numbers_in_any_convention(scratch, cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    (scratch / "data.csv").write_text("x;labels\n" + "".join(f"{cell};a\n" for cell in cells))
    assert read_dataset(scratch / "data.csv").X.ravel().tolist() == [amount / 100 for amount in cents]


def test_real_texts(data_dir):
    path = data_dir / "brighter_deu.csv.gz"
    data = read_dataset(path, text="text", labels="anger,disgust,fear,joy,sadness,surprise")
    expected = pd.read_csv(path, keep_default_na=False)
    assert (data.feature_names, data.texts) == (["text"], expected["text"].tolist())
    np.testing.assert_array_equal(data.Y, expected[data.tags])
