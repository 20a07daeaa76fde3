"""A fixed workbook, Parquet or Arrow file keeps all that it had."""

import json
import re
import tracemalloc
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from noisyml import read_dataset
from noisyml.readers.formats import parquet
from noisyml.review import data_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ADD_B = "row,tag,given,suggested\n0,b,0,1\n"
SHEET = "xl/worksheets/sheet1.xml"


def save_workbook(path, rows, change=str, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    parts = read_parts(path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, xml in parts.items():
            archive.writestr(name, change(xml) if name in (SHEET, "xl/workbook.xml") else xml)


def read_parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def values(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


@pytest.mark.parametrize("calculation", ["", '<calcPr calcId="1" fullCalcOnLoad="0"/>'])
def test_formulas_are_recalculated_on_opening(fix, tmp_path, calculation):
    def change(xml):
        return re.sub(r"<calcPr[^>]*>", calculation, re.sub(r"</f><v ?/>|</f><v></v>", "</f><v>1</v>", xml))

    save_workbook(tmp_path / "d.xlsx", [["a", "b", "n"], [1, 0, "=A2+B2"], [0, 1, "=A3+B3"]], change)
    with pytest.warns(UserWarning, match="recalculates"):
        fixed = fix("d.xlsx", None, ADD_B, labels="a,b")
    assert values(fixed)[1] == [1, 1, "=A2+B2"]
    assert re.findall(r'fullCalcOnLoad="(.)"', read_parts(fixed)["xl/workbook.xml"]) == ["1"]
    with pytest.raises(ValueError, match="C2 is a formula"):
        fix("d.xlsx", None, "row,tag,suggested\n0,n,0\n", labels="a,n")


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda xml: re.sub(r'(<c|<row) r="\w+"', r"\1", xml),
        lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
        lambda xml: xml.replace("><c ", ">\n  <c ").replace('"', "'"),
    ],
)
def test_cells_are_found_however_the_xml_is_written(fix, tmp_path, change):
    rows = [["x", "tags"], ["é", "a"], ["r", "b;<c> & _x0041_d"], ["s"]]
    save_workbook(tmp_path / "d.xlsx", rows, change)
    tag = read_dataset(tmp_path / "d.xlsx").tags[0]
    fixed = fix("d.xlsx", None, f"{ADD_B}2,{tag},0,1\n")
    assert read_dataset(fixed).Y.tolist() == [[0, 1, 1], [1, 0, 1], [1, 0, 0]]
    before, after = read_parts(tmp_path / "d.xlsx"), read_parts(fixed)
    assert [name for name in before if before[name] != after[name]] == [SHEET]


@pytest.mark.parametrize("others", [[], ["A2:A3"]])
def test_a_merged_cell_is_split_so_that_one_row_changes(fix, tmp_path, others):
    rows = [["x", "y", "tags"], [1, 1, "a"], [None if others else 1, 2], [3, 3], [4, 4, "b"]]
    save_workbook(tmp_path / "d.xlsx", rows, merged=["C2:C4", *others])
    fixed = fix("d.xlsx", None, ADD_B.replace("\n0", "\n1"))
    assert [row[2] for row in values(fixed)[1:]] == ["a", "a;b", "a", "b"]
    assert list(map(str, openpyxl.load_workbook(fixed).active.merged_cells)) == others


def test_a_workbook_takes_about_the_memory_of_reading_it(fix, tmp_path):
    rows = [[at % 2, 1 - at % 2, *range(at, at + 10)] for at in range(1, 200)]
    save_workbook(tmp_path / "d.xlsx", [["a", "b", *"cdefghijkl"], *rows])
    peaks = []
    fix("d.xlsx", None, ADD_B, labels="a,b")  # imports and caches
    for work in (
        lambda: read_dataset(tmp_path / "d.xlsx", labels="a,b"),
        lambda: fix("d.xlsx", None, ADD_B, labels="a,b"),
    ):
        tracemalloc.start()
        work()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


def test_spark_dates_stay(fix, tmp_path):
    table = pa.table(
        {
            "until": pa.array([datetime(9999, 12, 31), datetime(1, 1, 1), None], pa.timestamp("us")),
            "at": pa.array([1, 2, 1_700_000_000_123_456_789], pa.timestamp("ns")),
            "tags": ["a", "b", "a"],
        }
    )
    pq.write_table(table, tmp_path / "d.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    fixed = fix("d.parquet", None, ADD_B)
    assert pq.read_table(fixed, coerce_int96_timestamp_unit="us")["until"].equals(table["until"])
    assert pq.read_table(fixed)["at"].equals(table["at"])
    assert pq.read_metadata(fixed).schema.column(0).physical_type == "INT96"


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"a": [True, False], "b": pa.array([0, 0], pa.int8())}, [1, 0]),
        ({"a": [1, 0], "b": [False, False]}, [True, False]),
        ({"a": [1, 0], "b": pa.array([None, 0.0], pa.float32())}, [1.0, 0.0]),
        ({"tags": pa.DictionaryArray.from_arrays([1, 2], ["z", "a", "b"], ordered=True)}, ["a;b", "b"]),
        ({"tags": pa.array([["a"], ["b"]], pa.large_list(pa.string()))}, [["a", "b"], ["b"]]),
        ({"tags": [{"a": 1, "b": 0}, {"a": 0, "b": 1}]}, [{"a": 1, "b": 1}, {"a": 0, "b": 1}]),
    ],
)
def test_columns_keep_their_types(fix, tmp_path, suffix, columns, expected):
    write, read = (
        (pq.write_table, pq.read_table)
        if suffix == "parquet"
        else (pa.feather.write_feather, pa.feather.read_table)
    )
    write(pa.table({"x": [b"\xff", b""], **columns}, metadata={"mine": "kept"}), tmp_path / f"d.{suffix}")
    fixed = read(fix(f"d.{suffix}", None, ADD_B, **({} if "tags" in columns else {"labels": "a,b"})))
    assert fixed.schema.equals(read(tmp_path / f"d.{suffix}").schema, check_metadata=True)
    assert fixed.column(-1).to_pylist() == expected


@pytest.mark.parametrize(
    ("cells", "fixes", "expected"),
    [
        ([[0], [1, 2], []], ADD_B, [[0, 1], [1, 2], []]),
        ([0, 1, 2], "row,given,suggested\n0,a,c\n", [2, 1, 2]),
    ],
)
def test_classes_of_hugging_face_stay_numbers(fix, tmp_path, cells, fixes, expected):
    names = {"_type": "ClassLabel", "names": ["a", "b", "c"]}
    feature = {"feature": names, "_type": "Sequence"} if isinstance(cells[0], list) else names
    metadata = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    pq.write_table(pa.table({"x": [1, 2, 3], "labels": cells}, metadata=metadata), tmp_path / "d.parquet")
    fixed = fix("d.parquet", None, fixes)
    assert pq.read_table(fixed)["labels"].to_pylist() == expected
    assert read_dataset(fixed).tags == ["a", "b", "c"]
    if not isinstance(cells[0], list):
        with pytest.raises(ValueError, match="type int64, which cannot hold"):
            fix("d.parquet", None, ADD_B)


def test_labels_that_are_folders_are_refused(fix, tmp_path):
    pd.DataFrame({"x": [1, 2], "tags": ["a", "b"]}).to_parquet(tmp_path / "parts", partition_cols=["tags"])
    with pytest.raises(ValueError, match="names of the folders"):
        fix("parts", None, ADD_B)


@pytest.mark.parametrize("name", ["d.npz", "d.svm", "d.arff"])
def test_keys_find_moved_rows_of_matrices(fix, audited, tmp_path, name):
    def save(order):
        X, Y = np.array([[1.5, 0], [0, 1.5], [2, 2]])[order], np.array([[1, 0], [1, 0], [0, 1]])[order]
        features = [" ".join(f"{at + 2}:{x}" for at, x in enumerate(row) if x) for row in X]
        if name == "d.npz":
            np.savez(tmp_path / name, X=X, Y=2 * Y - 1)
        elif name == "d.svm":
            (tmp_path / name).write_text(
                "".join(f"{y.argmax()} {x}\n" for x, y in zip(features, Y, strict=True))
            )
        else:
            header = (
                "@relation 'r: -C 2'\n" + "".join(f"@attribute {n} numeric\n" for n in "abxy") + "@data\n"
            )
            rows = (
                f"{{{y.argmax()} 1,{x.replace(' ', ',').replace(':', ' ')}}}\n"
                for x, y in zip(features, Y, strict=True)
            )
            (tmp_path / name).write_text(header + "".join(rows))

    save([0, 1, 2])
    audited(name, None, [(0, read_dataset(tmp_path / name).tags[1])])
    save([1, 0, 2])
    assert read_dataset(fix(name)).Y.tolist() == [[1, 0], [1, 1], [0, 1]]


def test_the_rows_of_a_large_row_group_are_named_a_batch_at_a_time(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(size=20_000 * 200)
    columns = {"tags": ["a", "b"] * 10_000, "embedding": pa.FixedSizeListArray.from_arrays(values, 200)}
    pq.write_table(pa.table(columns), tmp_path / "d.parquet")
    content = data_file.with_content(read_dataset(tmp_path / "d.parquet", labels="tags", features=())).content
    before, held, convert = pa.total_allocated_bytes(), [], data_file.table_from_arrow
    monkeypatch.setattr(parquet, "BATCH_BYTES", 2**20)
    monkeypatch.setattr(
        data_file, "table_from_arrow", lambda *args: held.append(pa.total_allocated_bytes()) or convert(*args)
    )
    assert len(set(content.digests)) == 20_000
    assert max(held) - before < values.nbytes / 3


def test_a_rows_digest_does_not_depend_on_its_batch(tmp_path, monkeypatch):
    names = [b"caf\xe9", *(b"name %d" % row for row in range(199))]
    pq.write_table(pa.table({"tags": ["a", "b"] * 100, "name": names}), tmp_path / "d.parquet")
    digests = []
    for n_rows in (64, 200):
        monkeypatch.setattr(parquet, "BATCH_ROWS", n_rows)
        dataset = read_dataset(tmp_path / "d.parquet", labels="tags", features=())
        digests.append(data_file.with_content(dataset).content.digests)
    np.testing.assert_array_equal(*digests)
