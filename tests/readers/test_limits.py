import gzip
import io
import zipfile

import pandas as pd
import pytest
from numpy.lib import format as npy

from noisyml.readers import limits, read_dataset


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.txt", "1 99999999999 3\n0 1:1\n", "10,000,000 features"),
        ("data.txt", "1 3 99999999999\n0 1:1\n", "1,000,000 tags"),
        ("data.txt", "1000000 3 100000\n0 1:1\n", "GB of memory"),
        ("data.txt", "0 2000000000:1\n", "10,000,000 features"),
        ("data.jsonl", '{"x": ' + "[" * 40 + "]" * 40 + "}", "Line 1.*nesting"),
        ("data.jsonl", '{"x": ' + "[" * 100_000, "Line 1.*nesting"),
        ("data.csv", "labels" + ",x" * 100_001 + "\na,1\n", "100,000 columns"),
    ],
    ids=lambda value: value[:20],
)
def test_declared_sizes_and_nesting(write, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(write(content, name))


def test_a_line_without_end(write):
    packed = gzip.compress(b"x,labels\n" + b"a" * (limits.LINE_BYTES.most + 2**21), compresslevel=1)
    with pytest.raises(ValueError, match=r"Line 2.*bytes in a line"):
        read_dataset(write(packed, "data.csv.gz"))


@pytest.mark.parametrize("name", ["data.csv.gz", "data.xlsx", "data.npz"])
def test_content_that_unpacks_to_too_much(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "COMPRESSION_APPLIES_FROM", 2**20)
    content = b"0,0\n" * 2**19
    if name.endswith("gz"):
        (tmp_path / name).write_bytes(gzip.compress(content))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("X.npy", content)
    with pytest.raises(ValueError, match="per packed byte"):
        read_dataset(tmp_path / name)


def test_an_array_that_declares_more_than_it_holds(tmp_path):
    header = io.BytesIO()
    npy.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with zipfile.ZipFile(tmp_path / "data.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    with pytest.raises(ValueError, match="declares the shape"):
        read_dataset(tmp_path / "data.npz")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "json", "xlsx"])
def test_too_many_cells(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "CELLS", limits.Limit(10, "cells"))
    frame, path = pd.DataFrame({"x": range(6), "labels": "a"}), tmp_path / f"data.{suffix}"
    options = {"orient": "records"} if suffix == "json" else {}
    getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path, **options)
    with pytest.raises(ValueError, match="limit of 10 cells"):
        read_dataset(path)
