"""Parquet and Arrow read as pyarrow, pandas and Hugging Face mean them, whole or streamed."""

import json
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisyml.readers import read_dataset
from noisyml.streaming.processes import join_team
from noisyml.streaming.sources import open_source

NAMES = {"names": ["zebra", "ant", "moth"], "_type": "ClassLabel"}


@pytest.fixture
def save(tmp_path):
    def save(name="data/0.parquet", metadata=None, **columns):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table = pa.table(columns)
        if metadata is not None:
            table = table.replace_schema_metadata(
                {"huggingface": json.dumps({"info": {"features": metadata}})}
            )
        pq.write_table(table, path, use_deprecated_int96_timestamps=True)
        return path

    return save


@pytest.fixture(params=["whole", "streamed"])
def read(request):
    """A folder's labels and raw features."""

    def read(folder, **options):
        if request.param == "whole":
            data = read_dataset(folder, **options)
            return data, data.X
        with join_team("cpu") as team:
            source = open_source(folder, options, team)
            return source.dataset, source.sample.X

    return read


@pytest.mark.parametrize(
    "declared", [{"feature": NAMES, "_type": "Sequence"}, {"feature": NAMES, "_type": "List"}, [NAMES]]
)
def test_class_names_of_lists(save, read, declared):
    data, _ = read(save(x=[1.5, 2.5], labels=[[0, 1], [1, 0]], metadata={"labels": declared}).parent)
    assert (data.tags, data.Y.tolist()) == (NAMES["names"], [[1, 1, 0], [1, 1, 0]])


def test_class_names_of_single_classes_and_vectors(save, read_quietly):
    data = read_quietly(save(x=[1, 2, 3], label=[1, 0, -1], metadata={"label": NAMES}))
    np.testing.assert_array_equal(data.Y, [[0, 1, 0], [1, 0, 0], [np.nan] * 3])
    data = read_quietly(save(x=[1, 2], labels=[[0, 0, 1], [1, 1, 0]], metadata={"labels": [NAMES]}))
    assert (data.tags, data.Y.tolist()) == (NAMES["names"], [[0, 0, 1], [1, 1, 0]])
    assert read_quietly(
        save(x=[1, 2], labels=[[2], [0]], metadata={"labels": [NAMES]}), no_tags="moth"
    ).tags == [
        "zebra",
        "ant",
    ]
    with pytest.raises(ValueError, match=r"3 at row 1.*only the 3 classes"):
        read_dataset(save(x=[1, 2], labels=[[2], [3]], metadata={"labels": [NAMES]}))


def test_class_names_in_other_columns(save, read_quietly):
    path = save(x=[1, 2, 3], kind=[0, 2, 2], tags=["a", "b", "a"], metadata={"kind": NAMES})
    assert read_quietly(path).X["kind"].dtype == "category"
    assert read_quietly(path, where="kind=moth").X.tolist() == [[2], [3]]


def test_folders_above_the_data_say_nothing(save, read):
    path = save("tags=noisy/data/0.parquet", x=[1.5], tags=["a"])
    assert read_dataset(path).tags == read(path.parent)[0].tags == ["a"]
    with pytest.warns(UserWarning, match="'tags' is read from the files"):
        assert read(path.parents[2])[0].tags == ["a"]


def test_partitions_are_columns(save, read):
    save("data/year=2020/shop=007/0.parquet", tags=["a"])
    data, X = read(save("data/year=2021/shop=a%20b/0.parquet", tags=["b"]).parents[2])
    assert (data.tags, X.to_numpy().tolist()) == (["a", "b"], [[2020, "007"], [2021, "a b"]])


def test_files_with_compatible_types(save, read):
    save(x=pa.array([1], pa.int8()), y=[None], kind=pa.array(["u"]).dictionary_encode(), tags=[[]])
    last = save("data/1.parquet", y=[2], x=[300.5], kind=pa.array(["v"], pa.large_string()), tags=[["a"]])
    data, X = read(last.parent)
    assert (data.Y.tolist(), X["x"].tolist(), X["kind"].tolist()) == ([[0], [1]], [1, 300.5], ["u", "v"])
    np.testing.assert_array_equal(X["y"], [np.nan, 2])


def test_files_with_clashing_types(save, read):
    save(x=[True], tags=["a"])
    with pytest.raises(ValueError, match=r"'x' holds int64 in 1.parquet, but bool in 0.parquet"):
        read(save("data/1.parquet", x=[7], tags=["a"]).parent)


def test_dates_past_2262(save, read):
    days = [datetime(9999, 12, 31), datetime(1500, 1, 1)]
    assert read(save(until=days, tags=["a", "b"]).parent)[1]["until"].tolist() == days


def test_text_stored_as_bytes(save, read):
    path = save(id=[b"k1", b"k2"], text=["café".encode(), b"b"], tags=[[b"a"], [b"b"]], raw=[b"\xff", b""])
    data, X = read(path.parent, text="text", id="id")
    assert (data.tags, list(data.ids), X["text"].tolist()) == (["a", "b"], ["k1", "k2"], ["café", "b"])
    with pytest.raises(ValueError, match=r"'raw' holds bytes.*ignore="):
        read(path.parent)


def test_labels_as_a_map(save, read_quietly):
    cells = pa.array([[("a", 1), ("b", 0)], [("a", 0), ("b", 1)]], pa.map_(pa.string(), pa.int8()))
    assert read_quietly(save(x=[1, 2], labels=cells)).Y.tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "index", [pd.Index(["k", "l", "m"]), pd.Index([7, 3, 9], name="doc"), pd.RangeIndex(10, 13, name="doc")]
)
def test_a_stored_index_names_the_rows(tmp_path, read, index):
    pd.DataFrame({"x": [1.5, 2.5, 3.5], "tags": list("aba")}, index=index).to_parquet(tmp_path / "0.parquet")
    for options in ({}, {"id": index.name}):
        data, X = read(tmp_path, **options)
        assert (list(data.ids), X.tolist()) == (list(index), [[1.5], [2.5], [3.5]])


def test_an_index_that_repeats_is_neither_id_nor_feature(tmp_path, read):
    pd.DataFrame({"x": [1.5, 2.5], "tags": "a"}, index=pd.Index([4, 4], name="n")).to_parquet(
        tmp_path / "0.parquet"
    )
    data, X = read(tmp_path)
    assert (list(data.ids), X.tolist()) == ([0, 1], [[1.5], [2.5]])


def test_feather_and_saved_hugging_face_folders(save, tmp_path, write, read_quietly):
    table = pq.read_table(save(x=[1.5, 2.5], labels=[[2], [0, 1]], metadata={"labels": [NAMES]}))
    (tmp_path / "set").mkdir()
    write("{}", "set/state.json")
    for name, new in (("set/data-0.arrow", pa.ipc.new_stream), ("data.feather", pa.ipc.new_file)):
        with new(tmp_path / name, table.schema) as writer:
            writer.write_table(table)
    for name in ("set", "set/data-0.arrow", "data.feather"):
        data = read_quietly(tmp_path / name)
        assert (data.tags, data.Y.tolist()) == (NAMES["names"], [[0, 0, 1], [1, 1, 0]])
    with pytest.raises(ValueError, match="cannot be read as Feather"):
        read_dataset(write((tmp_path / "data.feather").read_bytes()[:-20], "cut.feather"))


@pytest.mark.parametrize("spelling", ["data", "./data/", "data/../data", "../{}/data"])
def test_a_folder_however_it_is_spelled(save, read_quietly, tmp_path, monkeypatch, spelling):
    save("data/year=2020/0.parquet", tags=["a"])
    monkeypatch.chdir(tmp_path)
    assert read_quietly(spelling.format(tmp_path.name)).X.tolist() == [[2020]]
    monkeypatch.chdir(tmp_path / "data")
    assert read_quietly(".").X.tolist() == [[2020]]
