"""Read arrays saved by ``numpy.savez``: X (or its CSR parts), Y, and optionally tags, is_test and Y_noisy."""

import zipfile
import zlib
from collections.abc import Sequence
from math import prod
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from noisyml.labels import Labels, Tag, as_labels, check_rows
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.columns import Names, assign_roles
from noisyml.readers.dataset import Dataset, plain_matrix
from noisyml.readers.files import open_zip, option
from noisyml.readers.label_columns import no_labels

_CSR = ("X_data", "X_indices", "X_indptr", "X_shape")
Arrays = dict[str, np.ndarray]


def read_npz(
    path: Path, labels: Names | None, tags: Sequence[Tag] | None, features: Names | None, ignore: Names | None
) -> Dataset:
    """Read the arrays; ``labels`` names the one to use as Y. Features are named x0, x1, ..."""
    key = labels if isinstance(labels, str) else "Y" if labels is None else next(iter(labels), None)
    arrays = _load(path, {"X", *_CSR, "Y", "tags", "is_test", "Y_noisy", "images", "digits", key or "Y"})
    if "images" in arrays and "digits" in arrays:
        images, digits = arrays["images"], arrays["digits"]
        arrays |= {"X": images.reshape(len(images), -1), "Y": digits[:, None] == np.arange(10)}
    X = _features(arrays)
    names = [f"x{column}" for column in range(X.shape[1])]
    if features is not None or ignore is not None:
        names = assign_roles(names, labels=(), features=features, ignore=ignore).features
        X = X[:, [int(name[1:]) for name in names]]
    is_test = arrays.get("is_test")
    if is_test is not None and is_test.shape != (X.shape[0],):
        raise ValueError(
            f"is_test has the shape {is_test.shape}. Give one value for each of the {X.shape[0]} rows."
        )
    return Dataset(
        X,
        no_labels(X.shape[0]) if key is None else _labels(arrays, key, tags, X),
        names,
        label_columns=[] if key is None else [key],
        is_test=None if is_test is None else is_test.astype(bool),
        Y_noisy=plain_matrix(_labels(arrays, "Y_noisy", tags, X)) if key and "Y_noisy" in arrays else None,
    )


def _load(path: Path, keys: set[str]) -> Arrays:
    with open_zip(path, "npz") as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        try:
            return {key: _load_array(archive, member) for key, member in members.items() if key in keys}
        except (zipfile.BadZipFile, zlib.error, EOFError, TokenError, RuntimeError) as error:
            raise ValueError(f"The file is damaged ({error}). Copy or save it again.") from None


def _load_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise ValueError(
                f"{member.filename} holds Python objects, which only pickle could load. Save numbers as "
                "numeric arrays, and names with dtype=str."
            )
        if prod(shape) * max(dtype.itemsize, 1) > member.file_size:
            raise ValueError(f"{member.filename} declares the shape {shape}, but is cut off. Save it again.")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _features(arrays: Arrays) -> np.ndarray | sparse.csr_matrix:
    if "X" in arrays:
        X = arrays["X"]
    elif all(key in arrays for key in _CSR):
        data, indices, indptr, shape = (arrays[key] for key in _CSR)
        try:
            X = sparse.csr_matrix(
                (data.astype(np.result_type(data, np.float32)), indices, indptr), shape=tuple(shape)
            )
            X.check_format(full_check=True)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name_some(_CSR)} do not form a CSR matrix ({error}). Save them again."
            ) from None
    else:
        raise ValueError(f"There are no features. Save them as 'X', or as {name_some(_CSR)}.")
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X has the shape {X.shape} and the type {X.dtype}. Save numbers, as rows × features."
        )
    limits.ROWS.check(X.shape[0])
    limits.SPARSE_FEATURES.check(X.shape[1])
    return X.astype(np.result_type(X.dtype, np.float32), copy=False)


def _labels(
    arrays: Arrays, key: str, tags: Sequence[Tag] | None, X: np.ndarray | sparse.csr_matrix
) -> Labels:
    if key not in arrays:
        raise ValueError(
            f"There is no array {quote(key)}. Save the labels as 'Y', or name theirs in {option('labels')}."
        )
    names = arrays["tags"].astype(str).ravel().tolist() if "tags" in arrays else None
    labels = as_labels(as_labels(arrays[key], tags=names, name=key), tags=tags, name=key)
    check_rows(X, labels)
    return labels
