"""The exports of labelling tools, folders of pictures, and formats that are not read."""

import gzip
import json
import pickle

import pandas as pd
import pytest

from noisyml.readers import read_dataset
from noisyml.readers.read import read_table

Y = [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
FASTTEXT = '__label__a __label__c one, "two"\nthree __label__b\nfour; five\n'


@pytest.mark.parametrize("name", ["data.txt", "data.train", "data.csv", "data"])
def test_fasttext(write, read_quietly, name):
    data = read_quietly(write(FASTTEXT, name))
    assert (data.tags, data.Y.tolist(), data.texts) == (list("abc"), Y, ['one, "two"', "three", "four; five"])


@pytest.mark.parametrize(
    "content",
    [
        "no tags here\n__label__1\tone\n__label__0\ttwo\n",
        gzip.compress(b"zero\none __label__1\r\ntwo __label__0\r\n"),
    ],
    ids=["tabs", "packed"],
)
def test_fasttext_that_starts_without_a_label(write, read_quietly, content):
    data = read_quietly(write(content, "data.txt"))
    assert (data.tags, data.Y.tolist()) == (["0", "1"], [[0, 0], [0, 1], [1, 0]])


def test_fasttext_with_a_stray_prefix(write):
    with pytest.raises(ValueError, match="Line 2 has a __label__ without"):
        read_dataset(write("__label__a one\n__label__a__label__b two\n", "data.txt"))


def annotation(who, *choices, **more):
    value = {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": list(choices)}}
    return {"completed_by": who, "result": [value] if choices else [], **more}


def task(number, *annotations):
    return {
        "id": number,
        "data": {"text": f"text {number}"},
        "annotations": list(annotations),
        "predictions": [],
    }


def test_label_studio_full_export(write):
    tasks = [
        task(5, annotation(1, "a", "c, d")),
        task(6, annotation(1, was_cancelled=True), annotation({"id": 2, "email": "bo@example.org"}, "b")),
        task(7),
        task(8, annotation(1)),
    ]
    path = write(json.dumps(tasks, indent=1), "export.json")
    with pytest.warns(UserWarning, match=r"not yet annotated \(1,"):
        data = read_dataset(path)
    assert (data.tags, data.Y.tolist(), data.votes) == (["a", "b", "c, d"], Y, None)
    assert data.X["text"].tolist() == ["text 5", "text 6", "text 8"]
    assert read_table(path).annotations == ((0, 0), (1, 1), (2, -1), (3, 0))
    assert read_dataset(path, labels=(), text="text").texts == [f"text {number}" for number in (5, 6, 7, 8)]


@pytest.mark.parametrize("form", ["full", "min", "csv"])
def test_several_annotations_are_votes(write, read_quietly, form):
    votes = [(5, 1, ["a", "b, c"]), (5, 2, ["a"]), (5, 3, []), (6, 1, ["b, c"])]
    flat = [
        {"id": id, "annotator": who, "annotation_id": at, "lead_time": at + 0.5, "text": f"text {id}"}
        | ({"topic": {"choices": names} if len(names) > 1 else names[0]} if names else {})
        for at, (id, who, names) in enumerate(votes)
    ]
    if form == "csv":
        frame = pd.DataFrame(flat).map(lambda cell: json.dumps(cell) if isinstance(cell, dict) else cell)
        path = write(frame.to_csv(index=False))
    else:
        full = [
            task(id, *(annotation(who, *names) for own, who, names in votes if own == id)) for id in (5, 6)
        ]
        path = write(json.dumps(full if form == "full" else flat), "export.json")
    for options in ({}, {"text": "text", "labels": "topic", "id": "id"}):
        data = read_quietly(path, **options)
        assert (data.tags, data.Y.tolist(), data.feature_names) == (["a", "b, c"], [[1, 0], [0, 1]], ["text"])
        assert data.votes.Y.values.tolist() == [[1, 1], [1, 0], [0, 0], [0, 1]]


def test_label_studio_taxonomies_and_regions(columns, read_quietly):
    cell = json.dumps([{"taxonomy": [["Animal", "Cat"], ["Plant"]]}])
    assert read_quietly(columns(labels=[cell, ""])).tags == ["Animal > Cat", "Plant"]
    with pytest.raises(ValueError, match="line 2"):
        read_dataset(columns(labels=[json.dumps([{"start": 0, "end": 3, "labels": ["PER"]}])]))


@pytest.fixture
def folder(tmp_path):
    def folder(*names):
        for name in names:
            (tmp_path / "pets" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "pets" / name).write_bytes(b"never opened")
        return tmp_path / "pets"

    return folder


def test_a_folder_per_class(folder, read_quietly):
    path = folder(
        "no/2.PNG", "no/10.png", "cat, big/a.jpg", "yes/.hidden.png", "yes/Thumbs.db", "yes/ b.webp"
    )
    data = read_quietly(path)
    assert (
        list(data.ids)
        == data.X["path"].tolist()
        == ["cat, big/a.jpg", "no/10.png", "no/2.PNG", "yes/ b.webp"]
    )
    assert (data.tags, data.Y.argmax(axis=1).tolist()) == (["cat, big", "no", "yes"], [0, 1, 1, 2])
    assert (data.is_picture_folder, data.image_column) == (True, "path")


def test_stray_files_numbered_classes_and_links(folder):
    path = folder("10/a.png", "9/b.png", "9/notes.txt", "cover.png")
    (path / "9" / "loop").symlink_to(path)
    with pytest.warns(UserWarning, match="skipped: '9/notes.txt', 'cover.png'"):
        data = read_dataset(path)
    assert (data.tags, data.Y.tolist()) == (["9", "10"], [[0, 1], [1, 0]])


def test_folders_that_are_no_classes(folder, read_quietly):
    path = folder("train/cat/a.png", "train/dog/b.png", "test/cat/c.png")
    with pytest.raises(ValueError, match="one level down"):
        read_dataset(path)
    with pytest.raises(ValueError, match="No subfolder holds a picture"):
        read_dataset(path / "test" / "cat")
    assert list(read_quietly(path / "test" / "cat", labels=()).ids) == ["c.png"]


def test_a_column_of_pictures(columns, read_quietly):
    data = read_quietly(columns(file=["001", "002"], tags=["a", "b"]), image="file")
    assert (data.X["file"].tolist(), data.feature_names, data.is_picture_folder) == (
        ["001", "002"],
        ["file"],
        False,
    )


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("data.xls", b"\xd0\xcf\x11\xe0", "xls"),
        ("data.xlsx", b"\xd0\xcf\x11\xe0", "password"),
        ("data.ods", b"PK\x03\x04", "OpenDocument"),
        ("data.zip", b"PK\x03\x04", "zip archive"),
        ("data.pkl", pickle.dumps([1], protocol=0), "pickle"),
        ("data.bin", pickle.dumps([1]), "pickle"),
        ("data.h5", b"\x89HDF\r\n", "HDF5"),
        ("data.mat", b"MATLAB 7.3 MAT-file", "MATLAB 7.3"),
        ("data.db", b"SQLite format 3\0", "SQLite"),
        ("data.rds", gzip.compress(b"X\n", mtime=0), "R data"),
        ("data.xml", b"<rows><row/></rows>", "XML"),
        ("data.csv", b"<!DOCTYPE html><html>", "HTML"),
        ("data.parquet", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("data.conll", b"EU B-ORG\n", "CoNLL"),
        ("data.json", b'{"images": [], "annotations": [], "categories": []}', "COCO"),
        ("data.json", b'{"text": {"0": "hi"}, "tags": {"0": "a"}}', "object of columns"),
        ("data.json", b'{"text": ["hi", "ho"], "tags": ["a", "b"]}', "object of columns"),
        ("data.json", b'{"version": 1, "rows": [{"tags": "a"}]}', "inside 'rows'"),
        ("data.txt", b"Some prose, with commas.\nMore of it\nand, here, more\n", "no format that noisyml"),
        ("data.txt", b"1,2 |f a:1 b:2\n3 |f c:1\n1,3,4 |f a:2\n", "Vowpal"),
        ("data.dat", b"\x00\x01\x02\x81\xfe" * 9, "no format that noisyml"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_format_that_is_not_read_is_named(write, name, content, named):
    with pytest.raises(ValueError, match=named) as caught:
        read_dataset(write(content, name))
    assert not any(advice in str(caught.value) for advice in ("delimiter=", "header", "quotation", "labels="))


def test_the_content_outranks_a_misleading_name(write, tmp_path, read_quietly):
    pd.DataFrame({"x": [1.5], "tags": ["a"]}).to_excel(tmp_path / "book.xlsx", index=False)
    for content, name in (
        ((tmp_path / "book.xlsx").read_bytes(), "book.xls"),
        ("x\ttags\n1.5\ta\n", "report.xls"),
        ('{"x": 1.5, "tags": ["a"]}\n', "rows.csv"),
    ):
        data = read_quietly(write(content, name))
        assert (data.X.tolist(), data.tags) == ([[1.5]], ["a"])


def test_a_lone_carriage_return_ends_no_line_of_fasttext(write, read_quietly):
    data = read_quietly(write(b"__label__a one\rtwo\n__label__b three\n", "data.txt"))
    assert data.texts == ["one two", "three"]


def test_an_empty_annotation_does_not_take_the_imported_value(write):
    tasks = [task(1, annotation(1, "a")), task(2, annotation(1))]
    for each in tasks:
        each["data"]["topic"] = "a"
    assert read_dataset(write(json.dumps(tasks), "export.json"), text="text").Y.tolist() == [[1], [0]]


def test_label_studios_own_columns_are_no_features(write):
    own = {"annotator": 1, "annotation_id": range(4), "lead_time": 2.5, "history": ["[a]", "[b]"] * 2}
    frame = pd.DataFrame({"id": range(4), "size": [1.5, 2, 3, 4], "topic": list("abab"), **own})
    assert read_dataset(write(frame.to_csv(index=False)), labels="topic").feature_names == ["size"]


def test_a_ground_truth_annotation_is_a_verified_row(write):
    others = annotation(1, "a"), annotation(2, "a")
    tasks = [task(1, *others, annotation(3, "b", ground_truth=True)), task(2, *others)]
    verified = read_dataset(write(json.dumps(tasks), "export.json")).verified
    assert (verified.known.any(axis=1).tolist(), verified.values[0].tolist()) == ([True, False], [0, 1])


def test_of_two_annotations_by_one_person_the_later_counts(write):
    tasks = [task(1, annotation(1, "a"), annotation(1, "b")), task(2, annotation(1, "a"))]
    with pytest.warns(UserWarning, match="the later annotation counts"):
        assert read_dataset(write(json.dumps(tasks), "export.json")).Y.tolist() == [[0, 1], [1, 0]]


def test_the_choices_of_a_region_are_not_the_rows(write):
    of_region = annotation(1, "a")
    of_region["result"][0]["value"] |= {"start": 0, "end": 3}
    with pytest.raises(ValueError, match="region"):
        read_dataset(write(json.dumps([task(1, of_region)]), "export.json"))
