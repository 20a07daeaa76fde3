"""Read MATLAB files, in which the multi-label and partial multi-label benchmark sets are published."""

import struct
import warnings
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from math import prod
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy import io, sparse

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import reading
from noisyml.readers.formats.arrays import Matrix, dataset_from_arrays, label_array
from noisyml.readers.options import ReadOptions
from noisyml.readers.signatures import refuse_by_start

_FEATURES = ("data", "x", "features", "feature", "fea", "instances")
_TRUE_LABELS = ("target", "targets", "y", "labels", "label", "true_labels", "truth", "gnd")
_CANDIDATES = (
    *("partial_labels", "partial_target", "partial_targets", "candidate_labels", "candidates", "plabels"),
    *("p_target", "noisy_labels", "y_noisy"),
)
_TAG_NAMES = ("tags", "label_names", "labelnames", "class_names", "class_name", "classnames")
_SPLITS = (("train_{}", "test_{}"), ("{}_train", "{}_test"), ("train{}", "test{}"), ("{}train", "{}test"))
_COMPRESSED = 15  # the type of an element that zlib has packed
_ERRORS = (io.matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error)
_reading = partial(reading, "a MATLAB file", *_ERRORS, remedy="Save it in MATLAB with the option -v7")

Variables = Mapping[str, Matrix]


def read_mat(path: Path, options: ReadOptions) -> Dataset:
    """Read the features, the labels and any candidate labels. A training part comes before a test part."""
    variables = _load(path)
    shapes = (f"{name} {' × '.join(map(str, value.shape))}" for name, value in variables.items())
    found = f"there are {name_some(shapes, 12) or 'none'}."
    _, X_parts = _find(variables, _FEATURES)
    if not X_parts:
        raise ValueError(f"No variable holds the features. Name them 'data' or 'X'; {found}")
    key = label_array(options, None)
    noisy_name, noisy = _find(variables, _CANDIDATES)
    name, Y_parts = _find(variables, _TRUE_LABELS if key is None else [key.lower()])
    if key is None and not Y_parts:
        name, Y_parts = noisy_name, noisy
    if key != "" and len(Y_parts) != len(X_parts):
        named = f" under the name {quote(key)}" if key else ""
        raise refusal(f"No variable holds the labels{named}. Name theirs in ", Option("labels"), f"; {found}")
    if Y_parts and all(_has_a_row_per_feature(X, Y) for X, Y in zip(X_parts, Y_parts, strict=True)):
        X_parts = [X.T for X in X_parts]
    has_noisy = bool(Y_parts) and len(noisy) == len(X_parts) and noisy_name != name
    if has_noisy and key is None:
        note(
            f"{path.name}: the labels are the reference in {quote(name)}, and compare trains on the "
            f"candidates in {quote(noisy_name)}. To audit or fit those, name them in ",
            Option("labels"),
            ".",
        )
    sizes = [X.shape[0] for X in X_parts]
    X, Y = _stack(X_parts), _stack_labels(Y_parts, sizes, name) if Y_parts else None
    is_test = np.repeat([False, True], sizes) if len(sizes) == 2 else None
    Y_noisy = _stack_labels(noisy, sizes, noisy_name) if has_noisy else None
    return dataset_from_arrays(path, options, X, Y, name, _tag_names(variables), is_test, Y_noisy)


def _has_a_row_per_feature(X: Matrix, Y: Matrix) -> bool:
    """If both ways fit, the longer side is that of the examples."""
    return X.shape[0] not in Y.shape or (X.shape == Y.shape and X.shape[0] < X.shape[1])


def _unpacked_bytes(file: BinaryIO) -> int:
    """What the variables of a file of version 5 declare. One of version 4 is not packed."""
    file.seek(126)
    order, total = {b"IM": "<", b"MI": ">"}.get(file.read(2)), 0
    while order and len(tag := file.read(8)) == 8:
        kind, size = struct.unpack(f"{order}II", tag)
        start = file.read(min(size, 1024))
        inner = zlib.decompressobj().decompress(start, 8) if kind == _COMPRESSED else tag
        total += struct.unpack(f"{order}II", inner.ljust(8, b"\0"))[1]
        file.seek(size - len(start), 1)
    return total if order else file.seek(0, 2)


def _load(path: Path) -> dict[str, Matrix]:
    """The matrices, and the names of the tags. Objects and function handles are not loaded."""
    limits.UNPACKED_BYTES.check(path.stat().st_size)
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=io.matlab.MatReadWarning):
        refuse_by_start(file.read(32))
        with _reading():
            declared, n_bytes = io.whosmat(file), _unpacked_bytes(file)
        limits.UNPACKED_BYTES.check(n_bytes)
        others = ("cell", "char", "struct", "object", "function", "opaque", "unknown")
        wanted = [entry for entry in declared if entry[2] not in others or entry[0].lower() in _TAG_NAMES]
        for name, shape, kind in wanted:
            limits.ROWS.check(max(shape, default=0), name)
            # A sparse matrix of true and false is declared as any logical one is.
            is_sparse = kind == "sparse" or (kind == "logical" and prod(shape) > n_bytes)
            limits.CELLS.check(0 if is_sparse else prod(shape), name)
        with _reading():
            loaded = io.loadmat(file, variable_names=[name for name, *_ in wanted]) if wanted else {}
    return {name: loaded[name] for name, *_ in wanted if name in loaded}


def _find(variables: Variables, names: Sequence[str]) -> tuple[str, list[Matrix]]:
    """The first of the names that the file has, whole or as a training and a test part."""
    spelled = {name.lower(): name for name, value in variables.items() if value.dtype.kind in "biuf"}
    for name in names:
        for keys in ([name], *([pattern.format(name) for pattern in split] for split in _SPLITS)):
            if all(key in spelled for key in keys):
                return spelled[keys[0]] if len(keys) == 1 else name, [variables[spelled[key]] for key in keys]
    return "", []


def _stack(parts: Sequence[Matrix]) -> Matrix:
    if len({part.shape[1:] for part in parts}) > 1:
        raise ValueError("The training and test parts have different numbers of columns. Save them again.")
    if len(parts) == 1:
        return parts[0]
    is_sparse = any(map(sparse.issparse, parts))
    return sparse.vstack(list(map(sparse.csr_matrix, parts))) if is_sparse else np.vstack(parts)


def _stack_labels(parts: Sequence[Matrix], sizes: Sequence[int], name: str) -> Matrix:
    """The labels as rows × tags. Most sets keep them as tags × rows."""
    fits = [all(part.shape[axis] == size for part, size in zip(parts, sizes, strict=True)) for axis in (0, 1)]
    if all(fits):
        raise ValueError(
            f"{quote(name)} is square, so either its rows or its columns could be the tags. Save the data "
            "with numpy.savez as X and Y, with one row for each example."
        )
    if not any(fits):
        raise ValueError(
            f"{quote(name)} has the shape {parts[0].shape}, but the features have {sizes[0]:,} rows."
        )
    return _stack(parts if fits[0] else [part.T for part in parts])


def _tag_names(variables: Variables) -> list[str] | None:
    for name, value in variables.items():
        if name.lower() in _TAG_NAMES and value.dtype.kind in "OU":
            return ["".join(map(str, np.ravel(cell))).strip() for cell in np.ravel(value)]
    return None
