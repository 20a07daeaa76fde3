"""Data in memory reads as a Parquet file of it does."""

from datetime import datetime

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from noisyml.readers import describe_dataset, read_dataset
from noisyml.readers.formats.frames import as_arrow
from noisyml.readers.read import read_table

CELLS = {
    "x": [1.5, None, 3.5],
    "count": [1, 2, None],
    "kind": ["u", None, "v"],
    "day": [datetime(2024, 1, 31), None, datetime(2024, 2, 1)],
    "vector": [[1.0, 2.0], None, [5.0, 6.0]],
    "tags": [["a", "b"], [], ["b"]],
}
POLARS_TYPES = {"kind": pl.Categorical, "vector": pl.Array(pl.Float64, 2), "tags": pl.List(pl.Categorical)}
FRAMES = {
    "pandas": (lambda: pd.DataFrame(CELLS).astype({"kind": "category"}), pd.DataFrame.to_parquet),
    "polars": (lambda: pl.DataFrame(CELLS, schema_overrides=POLARS_TYPES), pl.DataFrame.write_parquet),
    "arrow": (lambda: pa.table(CELLS), pq.write_table),
    "hugging face": (lambda: datasets.Dataset.from_dict(CELLS), datasets.Dataset.to_parquet),
}


def assert_same(one, other):
    pd.testing.assert_frame_equal(pd.DataFrame(one.X), pd.DataFrame(other.X))
    np.testing.assert_array_equal(one.Y, other.Y)
    assert (one.tags, list(one.ids), one.column_kinds) == (other.tags, list(other.ids), other.column_kinds)


@pytest.fixture
def read(tmp_path, read_quietly):
    """Read a frame, which must give what its saved table gives."""

    def read(frame, **options):
        data = read_quietly(frame, **options)
        pq.write_table(as_arrow(frame), tmp_path / "saved.parquet")
        assert_same(data, read_quietly(tmp_path / "saved.parquet", **options))
        return data

    return read


@pytest.mark.parametrize("library", FRAMES)
def test_a_frame_reads_as_its_own_parquet_file(library, read, tmp_path):
    make, save = FRAMES[library]
    save(make(), tmp_path / "own.parquet")
    data = read(make())
    assert_same(data, read_dataset(tmp_path / "own.parquet"))
    assert data.Y.tolist() == [[1, 1], [0, 0], [0, 1]]
    assert data.feature_names == ["x", "count", "kind", "day", "vector[0]", "vector[1]"]
    assert describe_dataset(data).startswith("Read 3 rows, 1 without tags")


def test_mixed_cells_and_the_frame_stays_as_it_was(read):
    frame = pd.DataFrame(
        {
            "x": [1, "2.5", None, 4.0],
            7: pd.arrays.SparseArray([0.0, 1.5, 0.0, 2.5]),
            "tags": [["a", 1], "a; é", frozenset("é"), ()],
        },
        index=["k", 2, "m", "n"],
    )
    frame.attrs["source"] = object
    before = frame.copy(deep=True)
    data = read(frame)
    np.testing.assert_array_equal(data.X, [[1, 0], [2.5, 1.5], [np.nan, 0], [4, 2.5]])
    assert (data.tags, data.Y.tolist()) == (["1", "a", "é"], [[1, 1, 0], [0, 1, 1], [0, 0, 1], [0, 0, 0]])
    assert (list(data.ids), data.feature_names) == (["k", "2", "m", "n"], ["x", "7"])
    pd.testing.assert_frame_equal(frame, before)


def test_categories_of_numbers_must_be_named(read):
    frame = pd.DataFrame({"zip": pd.Categorical([10, 20]), "tags": ["a", "b"]})
    assert read(frame).column_kinds["zip"] == "numbers"
    assert read(frame, categories="zip").column_kinds["zip"] == "categories"


def test_columns_named_by_numbers():
    data = read_dataset(pd.DataFrame([[0.5, 1, 0], [1.5, 0, 1]]), labels=[1, 2], features=0)
    assert (data.tags, data.X.tolist()) == (["1", "2"], [[0.5], [1.5]])


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(2), pd.RangeIndex(10, 12), pd.Index([7, 3]), pd.Index(["k", "l"], name="x")]
)
def test_the_index_names_the_rows(read, index):
    data = read(pd.DataFrame({"x": [1.5, 2.5], "tags": ["a", "b"]}, index=index))
    assert (list(data.ids), data.X.tolist()) == (list(index), [[1.5], [2.5]])


def test_the_levels_of_an_index_are_columns_but_no_features(read):
    frame = pd.DataFrame({"doc": ["k", "k"], "who": ["p", "q"], "x": [1.5, 1.5], "tags": ["a", "b"]})
    data = read(frame.set_index(["doc", "who"]), id="doc", annotator="who")
    assert (list(data.ids), data.feature_names, len(data.votes.rows)) == (["k"], ["x"], 2)


def test_a_hugging_face_dataset_keeps_its_selection_and_class_names(read):
    whole = datasets.Dataset.from_dict({"x": [0.5, 1.5, 2.5, 3.5], "label": [0, 1, 1, 0]})
    whole = whole.cast_column("label", datasets.ClassLabel(names=["zebra", "ant"]))
    part = whole.filter(lambda row: row["x"] > 1).select([2, 0]).with_format("numpy")
    data = read(part)
    assert (data.X.tolist(), data.tags, data.Y.tolist()) == (
        [[3.5], [1.5]],
        ["zebra", "ant"],
        [[1, 0], [0, 1]],
    )
    assert part.format["type"] == "numpy"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pl.LazyFrame({"x": [1]}), r"LazyFrame holds no rows yet.*collect\(\)"),
        (lambda: datasets.DatasetDict(dev=datasets.Dataset.from_dict(CELLS)), r"such as data\['dev'\]"),
        (lambda: datasets.Dataset.from_dict(CELLS).to_iterable_dataset(), "without streaming=True"),
        (lambda: pd.DataFrame([[1, 2]], columns=[1, "1"]), "More than one column is named '1'"),
        (lambda: pa.table([[1], [2]], names=["x", "x"]), "More than one column is named 'x'"),
        (lambda: pd.DataFrame({"tags": []}), "the frame: There are no rows"),
        (lambda: pd.DataFrame({"x": [1, 2], "a": [0, 1], "b": [1, 7]}), "'b' holds 7 at row 1"),
    ],
)
def test_what_cannot_be_read(make, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(make(), labels="a,b")


@pytest.mark.parametrize("data", [np.eye(2), [{"x": 1}], pd.Series([1]), pl.Series([1]), None])
def test_what_is_no_frame(data):
    with pytest.raises(TypeError, match="must be a path, a pandas or polars frame"):
        read_dataset(data)


def test_raw_cells_and_options_of_files():
    frame = pd.DataFrame({"x": [1], "tags": ["a"]})
    assert read_table(frame).frame.to_dict("list") == {"x": [1], "tags": ["a"]}
    with pytest.raises(ValueError, match="does not apply to a frame"):
        read_dataset(frame, sheet="one")
