"""Read data sets that keep one matrix per file: the features in one, and the labels in another.

A matrix may be in Matrix Market's format, a ``.npy`` file, a sparse matrix saved by SciPy, or the sparse text
of the extreme-classification repository, whose first line gives the numbers of rows and columns.
"""

import re
from io import BytesIO
from pathlib import Path

from scipy import io

from noisyml._base.messages import Option, refusal
from noisyml.readers import limits
from noisyml.readers.columns import split_names
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming, read_text
from noisyml.readers.formats.arrays import Matrix, dataset_from_arrays
from noisyml.readers.formats.libsvm import parse_features
from noisyml.readers.formats.npz import load_arrays, load_npy, sparse_matrix
from noisyml.readers.options import ReadOptions

_SCIPY_KEYS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords"}


def read_matrices(path: Path, options: ReadOptions) -> Dataset:
    """Read the features from ``path``, and the labels from the file that ``labels`` names."""
    if (labels := options.labels) is None:
        raise refusal(
            "This file holds one matrix. If that is the features, name the file of labels in ",
            Option("labels"),
            ".",
        )
    names = [str(labels)] if isinstance(labels, str | Path) else split_names(labels)
    X, Y, source = _read_matrix(path), None, Path(*names[:1]).expanduser()
    if names:
        with naming(source):
            Y = _read_matrix(source)
    return dataset_from_arrays(path, options, X, Y, source.name)


def _read_matrix(path: Path) -> Matrix:
    with path.open("rb") as file:
        start = file.read(6)
        if start == b"\x93NUMPY":
            file.seek(0)
            return load_npy(file, "The file", path.stat().st_size)
    if start.startswith(b"PK"):
        return sparse_matrix(load_arrays(path, _SCIPY_KEYS))
    text = read_text(path)
    if next(text.lines()).startswith("%%MatrixMarket"):
        return _from_matrix_market("\n".join([*map(str.rstrip, text.lines()), ""]).encode())
    return _from_sparse_text([line.strip() for line in text.lines()])


def _from_matrix_market(content: bytes) -> Matrix:
    try:
        n_rows, n_columns, n_entries, *_ = io.mminfo(BytesIO(content))
        limits.check_matrix(n_rows, n_columns)
        if n_entries > 2 * len(content):
            raise ValueError(f"it declares {n_entries:,} entries")
        return io.mmread(BytesIO(content))
    except (ValueError, OverflowError, RuntimeError) as error:
        raise ValueError(f"This cannot be read as a Matrix Market file ({error}). Export it again.") from None


def _from_sparse_text(lines: list[str]) -> Matrix:
    if not (header := re.fullmatch(r"(\d{1,18})\s+(\d{1,18})", lines[0])):
        raise ValueError(
            "This is no matrix. Give a Matrix Market file, a .npy file, a sparse .npz file, or lines of "
            "INDEX:NUMBER below a line with the numbers of rows and columns."
        )
    n_rows, n_columns = map(int, header.groups())
    limits.check_matrix(n_rows, n_columns)
    if len(lines) - 1 < n_rows or any(lines[n_rows + 1 :]) or not n_rows:
        raise ValueError(
            f"Line 1 declares {n_rows:,} rows, but the file has {len(lines) - 1:,}. Copy the file again."
        )
    matrix = parse_features(dict(enumerate(lines[1 : n_rows + 1], start=2)))
    if matrix.shape[1] > max(n_columns, 1):
        raise ValueError(
            f"The index {matrix.shape[1] - 1} exceeds the {n_columns} columns that line 1 declares."
        )
    matrix.resize(n_rows, n_columns)
    return matrix
