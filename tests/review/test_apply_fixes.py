import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXES = "row,tag,given,suggested\n0,a,1,0\n0,b,0,1\n2,c,0,1\n"
NUMBERED = FIXES.replace(",a,", ",0,").replace(",b,", ",1,").replace(",c,", ",2,")
ARFF = (
    "@relation 'r: -C 3'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute c {0,1}\n"
    "@attribute x real\n@data\n"
)


@pytest.fixture
def fix(fix):
    return lambda name, content=None, fixes=FIXES, **options: fix(name, content, fixes, **options)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        (
            "d.csv",
            'x,tags\r\n"1.50",a;c\r\n"two\nlines",b\r\n007,',
            'x,tags\r\n"1.50",c;b\r\n"two\nlines",b\r\n007,c',
        ),
        (
            "d.csv",
            'My title\n\nx,tags\n=1,"A, c"\n\n2,b\n3,\n',
            'My title\n\nx,tags\n=1,"c, b"\n\n2,b\n3,c\n',
        ),
        (
            "d.csv",
            "tags,x\n\"['a', 'c']\",1\n['b'],2\n[],3\n",
            "tags,x\n\"['c', 'b']\",1\n['b'],2\n['c'],3\n",
        ),
        ("d.tsv", 'x\ttags\n"so\ta|c\n5" x\tb\ny\t\n', 'x\ttags\n"so\tc|b\n5" x\tb\ny\tc\n'),
        (
            "d.csv",
            "x;a;b;c\n1,5;yes;no;yes\n2;no;yes;?\n3;no;no;no\n",
            "x;a;b;c\n1,5;no;yes;yes\n2;no;yes;?\n3;no;no;yes\n",
        ),
        ("d.csv", "x,a,b,c\n1,x,,x\n2,,x,\n3,,,\n", "x,a,b,c\n1,,x,x\n2,,x,\n3,,,x\n"),
        (
            "d.csv",
            "x, a, b, c\n1, 1, 0, 1\n2, 0, 1, 0\n3, 0, 0, 0\n",
            "x, a, b, c\n1, 0, 1, 1\n2, 0, 1, 0\n3, 0, 0, 1\n",
        ),
        (
            "d.jsonl",
            '{"x":1.50,"tags":["a","c"]}\n{"tags": ["b"], "y": {"tags": 1}}\n\n{"x": "é"}\n',
            '{"x":1.50,"tags":["c","b"]}\n{"tags": ["b"], "y": {"tags": 1}}\n\n{"x": "é", "tags": ["c"]}\n',
        ),
        (
            "d.json",
            '[{"a": true, "b": false, "c": true}, {"a": false}, {"b": false, "c": false}]',
            '[{"a": false, "b": true, "c": true}, {"a": false}, {"b": false, "c": true}]',
        ),
        (
            "d.arff",
            ARFF + "1,0,1,0.50 % note\n0,1,0,?\n{3 2}\n",
            ARFF + "0,1,1,0.50 % note\n0,1,0,?\n{2 1,3 2}\n",
        ),
    ],
)
def test_only_the_fixed_cells_change(fix, name, before, after):
    assert fix(name, before).read_bytes() == after.encode()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("d.svm", "0,2 1:0.50\n1 2:1\n 1:3 # note\n", "1,2 1:0.50\n1 2:1\n2 1:3 # note\n"),
        (
            "d.jsonl",
            '{"tags": [0, 2]}\n{"tags": [1]}\n{"tags": []}',
            '{"tags": [2, 1]}\n{"tags": [1]}\n{"tags": [2]}',
        ),
        (
            "d.csv",
            'x,tags\n1,"[1, 0, 1]"\n2,"[0, 1, 0]"\n3,"[0, 0, 0]"\n',
            'x,tags\n1,"[0, 1, 1]"\n2,"[0, 1, 0]"\n3,"[0, 0, 1]"\n',
        ),
    ],
)
def test_numbered_tags(fix, name, before, after):
    assert fix(name, before, NUMBERED).read_text() == after


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        ("", "utf-8"),
        ("", "cp1252"),
        *(("\ufeff", f"utf-{bits}") for bits in ("8", "16-le", "16-be", "32-be")),
    ],
)
def test_the_encoding_and_packing_stay(fix, mark, encoding):
    before, after = (
        f"{mark}x,tags\né,{first}\n2,b\n3,{last}\n".encode(encoding)
        for first, last in (("a;c", ""), ("c;b", "c"))
    )
    assert gzip.decompress(fix("d.csv.gz", gzip.compress(before)).read_bytes()) == after


def test_a_workbook_keeps_its_styles_and_other_sheets(fix, tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "Read me"
    for row in [["Title"], ["x", "tags", "y"], [1, "a;c", 1], [2, "b", 2], [3, None, 3]]:
        (book["Data"] if "Data" in book else book.create_sheet("Data")).append(row)
    book["Data"]["B3"].font = openpyxl.styles.Font(bold=True)
    book.save(tmp_path / "d.xlsx")
    fixed = openpyxl.load_workbook(fix("d.xlsx"))
    assert list(fixed["Data"].values)[2:] == [(1, "c;b", 1), (2, "b", 2), (3, "c", 3)]
    assert fixed["Data"]["B3"].font.bold
    assert fixed["Sheet"]["A1"].value == "Read me"


def test_parquet_and_npz_keep_their_types(fix, tmp_path):
    frame = pd.DataFrame({"x": np.float32([1, 2, 3]), "tags": [["a", "c"], ["b"], []]}, index=[7, 8, 9])
    frame.to_parquet(tmp_path / "d.parquet")
    fixed = pd.read_parquet(fix("d.parquet"))
    assert fixed["x"].equals(frame["x"])
    assert list(map(list, fixed["tags"])) == [["c", "b"], ["b"], ["c"]]
    np.savez(tmp_path / "d.npz", X=np.eye(3), Y=np.array([[1, 0, 1], [0, 1, 0], [0, 0, 0]], bool), extra=[5])
    with np.load(fix("d.npz", fixes=NUMBERED)) as arrays:
        assert arrays["Y"].tolist() == [[False, True, True], [False, True, False], [False, False, True]]
        assert arrays["extra"] == [5]


DATA = "name,review,tags\n007,good one,a\n008,bad one,a\n009,no words,a\n010,other,b\n"


@pytest.mark.parametrize(
    ("marks", "fixed"),
    [(",,", [0, 1, 2]), ("yes,,", [0]), (",no,", [0, 2]), ("No,TRUE,", [1]), ("0,0,0", []), ("", [])],
)
def test_which_lines_are_accepted(fix, marks, fixed):
    lines = [f"{row},b,0,1,{mark}\n" for row, mark in enumerate(marks.split(",")) if marks]
    tags = pd.read_csv(fix("d.csv", DATA, "row,tag,given,suggested,accept\n" + "".join(lines)))["tags"]
    assert np.flatnonzero(tags == "a;b").tolist() == fixed


def test_ids_find_rows_that_have_moved_or_lost_their_zeros(fix):
    assert (
        "009,no words,a;b" in fix("d.csv", DATA, "row,id,tag,suggested\n0,009,b,1\n", id="name").read_text()
    )
    assert "009,no words,a;b" in fix("d.csv", DATA, "row,id,tag,suggested\n2,9,b,1\n").read_text()


@pytest.mark.parametrize(
    ("fixes", "cause"),
    [
        ("row,tag,given,suggested\n0,a,0,1\n", "in the data it is 1"),
        ("row,tag,given,suggested\n4,a,0,1\n", "rows are 0 to 3"),
        ("row,tag,given,suggested\n0,z,0,1\n", "not among the data's tags"),
        ("row,id,tag,suggested\n0,008,b,1\n", "lacks the id"),
        ("row,text,tag,suggested\n0,bad one,b,1\n", "lacks the text"),
        ("row,tag,suggested,row_tags\n0,b,1,\n", "no longer has the tags"),
        ("row,tag,suggested\n0,b,1\n0,b,0\n", "disagree"),
        ("row,tag,suggested,accept,keep\n0,b,1,,no\n", "looks like verdicts"),
        ("row,tag,suggested,accept\n0,b,1,maybe\n", "line 2"),
    ],
)
def test_stale_and_unclear_fixes_are_refused(fix, tmp_path, fixes, cause):
    with pytest.raises(ValueError, match=cause):
        fix("d.csv", DATA, fixes)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.csv", "fixes.csv"]


SORTED = "id,x,tags\n2,1,a\n3,1,b\n0,1,a\n"


def test_an_id_that_looks_like_a_position_still_wins(fix):
    fixed = fix("d.csv", SORTED, "row,id,tag,given,suggested,row_tags\n0,0,b,0,1,a\n", id="id")
    assert fixed.read_text() == SORTED.replace("0,1,a", "0,1,a;b")


@pytest.mark.parametrize(
    ("line", "cause"), [("1,1,a,1,b", "lacks the id '1'"), ("2,2,a,1,b", "no longer has the tags")]
)
def test_a_position_does_not_stand_in_for_an_id_that_is_gone_or_differs(fix, line, cause):
    with pytest.raises(ValueError, match=cause):
        fix("d.csv", SORTED, f"row,id,tag,suggested,row_tags\n{line}\n", id="id")


def test_an_audit_without_ids_still_fits_data_with_other_ids(fix):
    assert "009,no words,a;b" in fix("d.csv", DATA, "row,id,tag,suggested\n2,2,b,1\n", id="name").read_text()
