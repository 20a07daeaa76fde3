"""Each way of writing labels gets its fixes in that way, and the copy is proved before it is kept."""

import json

import pandas as pd
import pytest

from noisyml import read_dataset
from noisyml.review import apply_fixes, check_sheet, fixes_table, write_table
from noisyml.review.writing import copy

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CHOICES = '"{""choices"": [""a"", ""b""]}"'
ARFF = "@relation 'r: -C 2'\n@attribute a {0,1}\n@attribute b {no,yes}\n@attribute s string\n@data\n"
CLASSES = "@relation r\n@attribute x real\n@attribute kind {a,b,'c d'}\n@data\n"


def lines(*fixes):
    """From "0+a" and "1-b"."""
    return "row,tag,suggested\n" + "".join(f"{fix[0]},{fix[2:]},{int(fix[1] == '+')}\n" for fix in fixes)


@pytest.mark.parametrize(
    ("name", "options", "before", "fixes", "after"),
    [
        ("d.csv", {"tag_separator": "<br>"}, "x,tags\n1,a<br>b\n2,b\n", "0-a 1+a", "x,tags\n1,b\n2,b<br>a\n"),
        (
            "d.csv",
            {"tag_separator": " and "},
            "x,tags\n1,a and b\n2,b\n",
            "0-a 1+a",
            "x,tags\n1,b\n2,b and a\n",
        ),
        (
            "d.csv",
            {"tag_separator": " + "},
            "x,tags\n1,a + C++\n2,C++\n",
            "0-a 1+a",
            "x,tags\n1,C++\n2,C++ + a\n",
        ),
        (
            "d.csv",
            {"no_tags": "no finding"},
            "x,tags\n1,No Finding\n2,a|b\n3,b\n",
            "0+a 2-b",
            "x,tags\n1,a\n2,a|b\n3,No Finding\n",
        ),
        (
            "d.jsonl",
            {"no_tags": "none"},
            '{"tags": ["none"]}\n{"tags": ["a"]}\n',
            "0+a 1-a",
            '{"tags": ["a"]}\n{"tags": ["none"]}\n',
        ),
        (
            "d.csv",
            {"labels": "a,b,none", "no_tags": "none"},
            "x,a,b,none\n1,0,0,1\n2,1,0,0\n3,1,1,0\n",
            "0+a 1-a 2-a",
            "x,a,b,none\n1,1,0,0\n2,0,0,1\n3,0,1,0\n",
        ),
        (
            "d.csv",
            {"labels": "a,b", "unknown": "-1", "blank": "absent"},
            "x,a,b\n1,-1.0,1.0\n2,1.0,-1.0\n3,,\n",
            "0+a 0-b",
            "x,a,b\n1,1.0,\n2,1.0,-1.0\n3,,\n",
        ),
        ("d.csv", {"unknown": "?"}, "x,tags\n1,?\n2,a;b\n", "0+a 0-b", "x,tags\n1,a\n2,a;b\n"),
        ("d.csv", {}, "x,a,b\n1,+1,-1\n2,+1,+1\n", "0-a 0+b", "x,a,b\n1,-1,+1\n2,+1,+1\n"),
        ("d.csv", {}, "x,a,b\n1,No,0\n2,No,1\n", "0+a 0+b", "x,a,b\n1,Yes,1\n2,No,1\n"),
        (
            "d.csv",
            {"where": "ok=y"},
            "ok,tags\nn,a\ny,a\ny,b\n",
            "0+b",
            "ok,tags\nn,a\ny,a;b\ny,b\n",
        ),
        ("d.tsv", {"header": False, "labels": "1"}, "p\t0,2\nq\t1\n", "0+1", "p\t0,2,1\nq\t1\n"),
        ("d.csv", {}, "x,tags\n1,a，b\n2,c\n", "1+a 0-a", "x,tags\n1,b\n2,c，a\n"),
        ("d.csv", {}, "x,tags\n1,|a|b|\n2,\n", "1+a 0-a", "x,tags\n1,|b|\n2,|a|\n"),
        (
            "d.csv",
            {"tag_separator": "><"},
            "x,tags\n1,<a><b>\n2,<b>\n",
            "1+a",
            "x,tags\n1,<a><b>\n2,<b><a>\n",
        ),
        ("d.csv", {}, "x,tags\n1,['a' 'b']\n2,[]\n", "1+a 1+b 0-a", "x,tags\n1,['b']\n2,['a' 'b']\n"),
        ("d.tsv", {}, "x\ttags\n1\t('a', 'b')\n2\t()\n", "0-a", "x\ttags\n1\t('b',)\n2\t()\n"),
        (
            "d.tsv",
            {},
            "x\ttags\n1\t[np.float64(1.0), np.float64(0.0)]\n2\t[np.float64(0.0), np.float64(0.0)]\n",
            "1+1",
            "x\ttags\n1\t[np.float64(1.0), np.float64(0.0)]\n2\t[np.float64(0.0), np.float64(1.0)]\n",
        ),
        ("d.csv", {}, "x,tags\n1,[1. 0. 0.]\n2,[0. 0. 1.]\n", "0+1", "x,tags\n1,[1. 1. 0.]\n2,[0. 0. 1.]\n"),
        ("d.tsv", {}, "x\ttags\n1\t{'a': 1, 'b': 0}\n", "0+b", "x\ttags\n1\t{'a': 1, 'b': 1}\n"),
        (
            "d.jsonl",
            {},
            '{"x": 1, "tags": {"a": true, "b": false}}\n',
            "0+b",
            '{"x": 1, "tags": {"a": true, "b": true}}\n',
        ),
        (
            "d.txt",
            {},
            "__label__a __label__b one,  two\r\nno tags\r\nlast __label__b\r\n__label__a x",
            "0-a 1+b 2-b 3+b",
            "__label__b one,  two\r\n__label__b no tags\r\nlast\r\n__label__a __label__b x",
        ),
        (
            "d.csv",
            {"labels": "topic"},
            f"id,annotator,topic\n1,1,{CHOICES}\n2,1,a\n3,1,\n4,1,b\n",
            "0-a 1+b 2+a 3-b",
            f'id,annotator,topic\n1,1,"b"\n2,1,{CHOICES}\n3,1,a\n4,1,\n',
        ),
        (
            "d.json",
            {"labels": "topic"},
            '[{"id": 1, "annotator": 1, "topic": {"choices": ["a", "b"]}}, {"id": 2, "annotator": 1}]',
            "0-a 1+a",
            '[{"id": 1, "annotator": 1, "topic": "b"}, {"id": 2, "annotator": 1, "topic": "a"}]',
        ),
        (
            "d.arff",
            {},
            ARFF + "{0 1,2 'x, 1 y'} % see {note}\n{}\n1,no,two words\n{1 yes}\n",
            "0+b 1+a 1+b 2+b 3-b",
            ARFF + "{0 1,1 yes,2 'x, 1 y'} % see {note}\n{0 1,1 yes}\n1,yes,two words\n{1 no}\n",
        ),
        ("d.csv", {}, "x,tags\n1,0101\n2,1000\n", "1+2", "x,tags\n1,0101\n2,1010\n"),
        ("d.csv", {}, "x,tags\n1,1.1;1.10\n2,1.1\n", "0-1.10", "x,tags\n1,1.1\n2,1.1\n"),
        ("d.svm", {}, "+1 1:2\n-1 1:3\n", "0-1 1+1", "-1 1:2\n+1 1:3\n"),
        ("d.svm", {}, "2.0,3 1:2\n2 1:3\n", "0-2", "3 1:2\n2 1:3\n"),
        ("d.csv", {}, "tags,text\na,x y\nb,\nb,z\n", "1+a", "tags,text\na,x y\nb;a,\nb,z\n"),
    ],
)
def test_fixes_are_written_in_the_shape_of_the_file(fix, name, options, before, fixes, after):
    assert fix(name, before, lines(*fixes.split()), **options).read_bytes().decode() == after


def test_a_row_that_loses_its_only_cell_stays_a_row(fix):
    fixed = fix("d.csv", "tags,text\na,x y\nb,\nb,z\n", lines("1-b"))
    assert read_dataset(fixed, text="text").Y.tolist() == [[1, 0], [0, 0], [0, 1]]


def test_a_list_remembers_the_options_of_its_audit(fix, audited):
    data = "ok,x,found\nn,0,a\ny,1,No Finding\ny,2,a b\n"
    options = {"labels": "found", "no_tags": "No Finding", "where": "ok=y", "tag_separator": "space"}
    assert fix("d.csv", data, audited("d.csv", data, [(0, "a")], **options)).read_text() == data.replace(
        "No Finding", "a"
    )
    data = "x,tag_a,tag_b,tag_c\n1,0,0,0\n2,0,0,1\n"
    sheet = audited("d.csv", data, [(0, "tag_a")], labels="tag_*")
    assert fix("d.csv", "x,tag_a,tag_b,tag_c\n2,0,0,1\n1,0,0,0\n", sheet).read_text().endswith("1,1,0,0\n")


LONG = [(1, "one", "a"), (1, "one", "b"), (2, "two", "a"), (3, "three", "b"), (4, "four", "a"), (4, "", "b")]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "json", "parquet", "feather", "xlsx"])
def test_one_line_per_tag(fix, audited, tmp_path, suffix):
    frame, path = pd.DataFrame(LONG, columns=["doc", "text", "label"]), tmp_path / f"d.{suffix}"
    if suffix.startswith("json"):
        frame.to_json(path, orient="records", lines=suffix == "jsonl")
    else:
        save = getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")
        save(path, **({} if suffix == "feather" else {"index": False}))
    options = {"id": "doc", "text": "text", "merge_rows": True}
    audited(path.name, None, [(0, "a"), (1, "b"), (2, "b"), (3, "a")], **options)
    fixed = fix(path.name)
    assert read_dataset(fixed, **options).Y.tolist() == [[0, 1], [1, 1], [0, 0], [0, 1]]
    if suffix == "csv":  # the only line with the text "four" stays
        assert fixed.read_text() == "doc,text,label\n1,one,b\n2,two,a\n2,two,b\n3,three,\n4,four,\n4,,b\n"
    if suffix == "json":
        assert len(json.loads(fixed.read_text())) == 6


def task(number, *annotations):
    def result(names):
        return [
            {"id": "r", "from_name": "topic", "to_name": "t", "type": "choices", "value": {"choices": names}}
        ]

    done = [
        {"completed_by": at, "result": result(names) if names else []} for at, names in enumerate(annotations)
    ]
    return {"id": number, "data": {"text": f"text {number}"}, "annotations": done}


@pytest.mark.parametrize("indent", [None, 2])
def test_the_full_export_of_label_studio(fix, indent):
    before = [task(1, ["a", "b"]), task(2), task(3, []), task(4, ["b"])]
    fixed = fix("d.json", json.dumps(before, indent=indent), lines("0-a", "1+a", "2+a"))
    after = [task(1, ["b"]), task(2), task(3, ["a"]), task(4, ["b", "a"])]
    del after[2]["annotations"][0]["result"][0]["id"]
    assert json.loads(fixed.read_text()) == after


@pytest.mark.parametrize(
    ("name", "data", "options", "cause"),
    [
        ("d.json", json.dumps([task(1, ["a"], ["b"])]), {}, "votes.*consensus.csv"),
        ("d.csv", "id,who,tags\n1,p,a\n1,q,b\n", {"id": "id", "annotator": "who"}, "votes.*consensus.csv"),
        ("d.csv", "x,tags\n1,?\n2,a;b\n", {"unknown": "?"}, "would be unknown, not 0"),
        ("d.mat", "", {}, "read, but not written"),
    ],
)
def test_what_cannot_be_written_is_refused(fix, tmp_path, name, data, options, cause):
    with pytest.raises(ValueError, match=cause):
        fix(name, data, lines("0-a"), **options)
    assert not (tmp_path / f"new-{name}").exists()


@pytest.mark.parametrize(
    ("name", "data", "stray"),
    [
        ("d.csv", "x,tags\n1.50,0\n2,1\n", "1.50"),
        ("d.csv", "x,tags\n1,0;1\n2,1;0\n", "1;0"),
        ("d.svm", "0 1:1.50\n1 1:2\n", "1.50"),
    ],
)
def test_a_writer_that_changes_another_cell_is_caught(fix, monkeypatch, tmp_path, name, data, stray):
    write = copy.write_text

    def careless(text, spans, path):
        write(text, spans, path)
        path.write_text(path.read_text().replace(stray, stray[::-1]))

    monkeypatch.setattr(copy, "write_text", careless)
    with pytest.raises(ValueError, match="would also change"):
        fix(name, data, lines("0-0", "0+1"), **({"tag_separator": ";"} if name == "d.csv" else {}))
    assert not (tmp_path / f"new-{name}").exists()


def test_copies_of_the_labels_go_stale(fix):
    data = "text,is_first,labels\n" + "".join(f'w{at},{at % 2},"[{at % 2}, 0, 1]"\n' for at in range(30))
    with pytest.warns(UserWarning, match="'is_first' copy the labels.*stale"):
        fix("d.csv", data, lines("0+0"), text="text")


@pytest.mark.parametrize(
    ("name", "options", "before", "line", "after"),
    [
        ("d.csv", {}, "x,label\n1,a\n2,b\n3,c\n", "0,a,c", "x,label\n1,c\n2,b\n3,c\n"),
        ("d.csv", {}, "x,label\n1,0\n2,1\n3,2\n", "0,0,2", "x,label\n1,2\n2,1\n3,2\n"),
        ("d.csv", {}, "x,label\n1,0\n2,1\n", "0,0,1", "x,label\n1,1\n2,1\n"),
        ("d.csv", {}, "x,label\n1,yes\n2,no\n", "0,1,0", "x,label\n1,no\n2,no\n"),
        ("d.csv", {}, "x,a,b\n1,1,0\n2,0,1\n", "0,a,b", "x,a,b\n1,0,1\n2,0,1\n"),
        (
            "d.jsonl",
            {},
            '{"label": 3}\n{"label": 5}\n',
            "0,3,5",
            '{"label": 5}\n{"label": 5}\n',
        ),
        ("d.jsonl", {}, '{"label": ["a"]}\n{"label": ["b"]}', "1,b,a", '{"label": ["a"]}\n{"label": ["a"]}'),
        ("d.txt", {}, "__label__a x\n__label__b y\n", "0,a,b", "__label__b x\n__label__b y\n"),
        ("d.svm", {}, "1 1:2\n2 1:3\n3 1:1\n", "0,1,3", "3 1:2\n2 1:3\n3 1:1\n"),
        ("d.arff", {"labels": "kind"}, CLASSES + "1,a\n2,'c d'\n", "0,a,c d", CLASSES + "1,'c d'\n2,'c d'\n"),
    ],
)
def test_a_class_is_replaced(fix, name, options, before, line, after):
    assert fix(name, before, f"row,given,suggested\n{line}\n", **options).read_text() == after


def test_a_list_of_classes_finds_its_rows_and_classes(fix, tmp_path):
    (tmp_path / "d.csv").write_text("x,kind\n1,1.1\n2,1.10\n3,2\n")
    errors = pd.DataFrame({"row": [2], "given": "2", "suggested": "1.10", "probability": 0.9})
    sheet = fixes_table(errors, read_dataset(tmp_path / "d.csv", labels="kind"))
    assert list(sheet) == [
        "row",
        "id",
        "given",
        "suggested",
        "probability",
        "accept",
        "column",
        "read_with",
        "key",
    ]
    write_table(sheet.assign(suggested=1.1), tmp_path / "fixes.csv")
    assert fix("d.csv", "x,kind\n3,2\n1,1.1\n2,1.10\n").read_text() == "x,kind\n3,1.10\n1,1.1\n2,1.10\n"
    with pytest.raises(ValueError, match="several tags"):
        fix("d.csv", "x,kind\n3,2;1.1\n1,1.1\n2,1.10\n")
    with pytest.raises(ValueError, match="is given as 1, but in the data it is 0"):
        fix("d.csv", "x,kind\n3,1.1\n1,2\n2,1.10\n")


@pytest.mark.parametrize(
    ("before", "options", "after"),
    [
        ("x,topic\n1,a\n2,a;b\n3,b\n4,b\n", {"labels": "topic"}, "x,topic\n1,b\n2,a\n3,\n4,b\n"),
        ("x,a,b\n1,1,0\n2,1,1\n3,?,1\n4,0,1\n", {"labels": "a,b"}, "x,a,b\n1,0,1\n2,1,0\n3,0,0\n4,0,1\n"),
    ],
)
def test_checked_rows_get_their_answers(tmp_path, before, options, after):
    data, path, out = (tmp_path / name for name in ("d.csv", "to_check.csv", "fixed.csv"))
    data.write_text(before)
    sheet = check_sheet(read_dataset(data, **options), None, 4)[0].sort_values("row")
    write_table(sheet.assign(true_tags=["b", "", "none", ""], b=["", "0", "", ""]), path)
    assert apply_fixes(data, path, out) == {"rows_changed": 3, "tags_added": 1, "tags_removed": 3}
    assert out.read_text() == after
    assert apply_fixes(out, path, tmp_path / "again.csv")["rows_changed"] == 0
    write_table(sheet, path)
    with pytest.raises(ValueError, match="Nothing is checked"):
        apply_fixes(data, path, out)
