"""Read data sets of bare matrices: all in one file of ``numpy.savez``, or one matrix per file.

Such a matrix may be in Matrix Market's format, a ``.npy`` file, a sparse matrix saved by SciPy, or the sparse
text of the extreme-classification repository, whose first line gives the numbers of rows and columns.
"""

import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, TypeAlias

import numpy as np
from numpy.lib import format as npy
from scipy import io, sparse

from noisyml._base.messages import Option, refusal
from noisyml.labels import Labels, as_labels, check_rows
from noisyml.labels.core import no_labels
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.columns import split_names
from noisyml.readers.dataset import Dataset, plain_matrix
from noisyml.readers.files import naming, open_zip, read_text, reading
from noisyml.readers.formats.libsvm import columns_in_use, parse_features
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle, Origin
from noisyml.readers.roles.assign import assign_roles

_CSR = ("X_data", "X_indices", "X_indptr", "X_shape")
Arrays = dict[str, np.ndarray]
_SCIPY_KEYS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords"}
Matrix: TypeAlias = np.ndarray | sparse.spmatrix | sparse.sparray


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    """Read X (or its CSR parts), Y, and any tags, is_test and Y_noisy. ``labels`` may name another Y."""
    key = label_array(options, "Y") or ""
    arrays = _load_arrays(path, {"X", *_CSR, "Y", "tags", "is_test", "Y_noisy", "images", "digits", key})
    if "images" in arrays and "digits" in arrays:
        images, digits = arrays["images"], arrays["digits"]
        arrays |= {"X": images.reshape(len(images), -1), "Y": digits[:, None] == np.arange(10)}
    if "X" not in arrays:
        if not arrays.keys() >= set(_CSR):
            raise ValueError(f"There are no features. Save them as 'X', or as {name_some(_CSR)}.")
        arrays["X"] = _sparse_matrix({name[2:]: arrays[name] for name in _CSR} | {"format": np.array("csr")})
    if key and key not in arrays:
        remedy = "Save the labels as 'Y', or name theirs in "
        raise refusal(f"There is no array {quote(key)}. ", remedy, Option("labels"), ".")
    tags = arrays["tags"].astype(str).ravel().tolist() if "tags" in arrays else None
    X, Y, is_test, Y_noisy = arrays["X"], *map(arrays.get, (key, "is_test", "Y_noisy"))
    return dataset_from_arrays(path, options, X, Y, key, tags, is_test, Y_noisy)


def _load_arrays(path: Path, keys: set[str]) -> Arrays:
    """Those of the named arrays that the file has."""
    arrays = {}
    try:
        with open_zip(path, "npz") as archive:
            for member in archive.infolist():
                if (key := member.filename.removesuffix(".npy")) in keys:
                    with archive.open(member) as file:
                        arrays[key] = _load_npy(file, member.filename, member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, TokenError, RuntimeError) as error:
        raise ValueError(f"The file is damaged ({error}). Copy or save it again.") from None
    return arrays


def _load_npy(file: IO[bytes], name: str, n_bytes: int) -> np.ndarray:
    """One array, unless it needs pickle or declares more than its file holds."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ValueError(
            f"{name} holds Python objects, which only pickle could load. Save numbers as numeric arrays, and "
            "names with dtype=str."
        )
    if prod(shape) * max(dtype.itemsize, 1) > n_bytes:
        raise ValueError(f"{name} declares the shape {shape}, but is cut off. Save it again.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _sparse_matrix(arrays: Arrays) -> Matrix:
    """The matrix whose parts these are, under the names that ``scipy.sparse.save_npz`` gives them."""
    try:
        kind, shape = arrays["format"].astype(str).item(), tuple(arrays["shape"].tolist())
        limits.check_matrix(*shape)
        data = arrays["data"].astype(np.result_type(arrays["data"], np.float32), copy=False)
        if kind == "coo":
            coords = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
            return sparse.coo_matrix((data, tuple(coords)), shape=shape)
        build = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix}[kind]
        matrix = build((data, arrays["indices"], arrays["indptr"]), shape=shape)
        matrix.check_format(full_check=True)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"The arrays form no CSR, CSC or COO matrix ({error}). Save them again.") from None
    return matrix


def read_matrices(path: Path, options: ReadOptions) -> Dataset:
    """Read the features from ``path``, and the labels from the file that ``labels`` names."""
    if (labels := options.labels) is None:
        remedy = "If that is the features, name the file of labels in "
        raise refusal("This file holds one matrix. ", remedy, Option("labels"), ".")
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
            return _load_npy(file, "The file", path.stat().st_size)
    if start.startswith(b"PK"):
        return _sparse_matrix(_load_arrays(path, _SCIPY_KEYS))
    text = read_text(path)
    if next(text.lines()).startswith("%%MatrixMarket"):
        return _from_matrix_market("\n".join([*map(str.rstrip, text.lines()), ""]).encode())
    return _from_sparse_text([line.strip() for line in text.lines()])


def _from_matrix_market(content: bytes) -> Matrix:
    with reading("a Matrix Market file", ValueError, OverflowError, RuntimeError):
        n_rows, n_columns, n_entries, *_ = io.mminfo(BytesIO(content))
        limits.check_matrix(n_rows, n_columns)
        if n_entries > 2 * len(content):
            raise ValueError(f"it declares {n_entries:,} entries")
        return io.mmread(BytesIO(content))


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


def label_array(options: ReadOptions, default: str | None) -> str | None:
    """The name of the array that holds the labels; "" if none are wanted."""
    labels = options.labels
    return default if labels is None else labels if isinstance(labels, str) else next(iter(labels), "")


def dataset_from_arrays(
    path: Path,
    options: ReadOptions,
    X: Matrix,
    Y: Matrix | None,
    name: str,
    own_tags: Sequence[str] | None = None,
    is_test: np.ndarray | None = None,
    Y_noisy: Matrix | None = None,
) -> Dataset:
    """Check the matrices. Features are named x0, x1, ...; Y is ``name``, with the columns ``own_tags``."""
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X has the shape {X.shape} and the type {X.dtype}. Save numbers, as rows × features."
        )
    limits.check_matrix(*X.shape)
    X = sparse.csr_matrix(X) if sparse.issparse(X) else X
    X = X.astype(np.result_type(X.dtype, np.float32), copy=False)
    in_use = columns_in_use(X)
    if in_use is not None:  # a model names its own, which need not be in use here
        in_use = sorted(
            {*in_use, *(int(n[1:]) for n in split_names(options.features) if re.fullmatch(r"x\d+", n))}
        )
    names = [
        f"x{column}" for column in (range(X.shape[1]) if in_use is None else in_use) if column < X.shape[1]
    ]
    if options.features is not None or options.ignore is not None:
        names = assign_roles(names, replace(options, labels=())).features
    if len(names) < X.shape[1] or options.features is not None:
        X = X[:, [int(each[1:]) for each in names]]
    if is_test is not None and is_test.shape != (X.shape[0],):
        raise ValueError(
            f"is_test has the shape {is_test.shape}. Give one value for each of the {X.shape[0]} rows."
        )

    def checked(matrix: Matrix, name: str) -> tuple[Labels, LabelStyle]:
        if (classes := _as_classes(matrix, own_tags)) is not None:
            check_rows(X, labels := as_labels(classes, tags=options.tags, form="lists", name=name))
            return labels, LabelStyle("lists")
        unsigned = _unsigned(matrix)
        labels = as_labels(as_labels(unsigned, tags=own_tags, name=name), tags=options.tags, name=name)
        check_rows(X, labels)
        return labels, LabelStyle("columns", is_signed=unsigned is not matrix)

    labels, style = (no_labels(X.shape[0]), LabelStyle()) if Y is None else checked(Y, name)
    return Dataset(
        X,
        labels,
        names,
        label_columns=[] if Y is None else [name],
        is_test=None if is_test is None else is_test.astype(bool),
        Y_noisy=None if Y is None or Y_noisy is None else plain_matrix(checked(Y_noisy, "Y_noisy")[0]),
        origin=Origin.of_all_rows(path, str(options.format), labels, style),
    )


def _as_classes(Y: Matrix, names: Sequence[str] | None) -> list[list[str]] | None:
    """Each row's class, if Y is one column of whole numbers that are no tag's on and off."""
    if not isinstance(Y, np.ndarray) or Y.shape[1:] != (1,) or Y.dtype.kind not in "iuf":
        return None
    numbers = np.unique(Y)
    if not (np.isfinite(numbers).all() and (numbers % 1 == 0).all() and numbers.max() > 1):
        return None
    has_names = names is not None and len(names) == len(numbers)
    named = dict(
        zip(numbers.tolist(), names if names and has_names else map("{:.0f}".format, numbers), strict=True)
    )
    return [[named[number]] for number in Y[:, 0].tolist()]


def _unsigned(Y: Matrix) -> Matrix:
    """Labels that are -1 and +1 alone as 0 and 1; any others as they are."""
    if Y.dtype.kind not in "if" or (not isinstance(Y, np.ndarray) and Y.nnz < Y.shape[0] * Y.shape[1]):
        return Y
    values = Y if isinstance(Y, np.ndarray) else Y.toarray()
    return np.where(values == -1, 0, values) if (values == -1).any() and not (values == 0).any() else Y
