"""Read arrays saved by ``numpy.savez``: X (or its CSR parts), Y, and optionally tags, is_test and Y_noisy."""

import zipfile
import zlib
from collections.abc import Sequence
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from noisyml._base.messages import Option, refusal
from noisyml.labels import Tag
from noisyml.labels.names import name_some, quote
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import open_zip
from noisyml.readers.formats.arrays import dataset_from_arrays
from noisyml.readers.roles.columns import Names

_CSR = ("X_data", "X_indices", "X_indptr", "X_shape")
Arrays = dict[str, np.ndarray]


def read_npz(
    path: Path, labels: Names | None, tags: Sequence[Tag] | None, features: Names | None, ignore: Names | None
) -> Dataset:
    """Read the arrays; ``labels`` names the one to use as Y. Features are named x0, x1, ..."""
    key = labels if isinstance(labels, str) else "Y" if labels is None else next(iter(labels), None)
    arrays = load_arrays(
        path, {"X", *_CSR, "Y", "tags", "is_test", "Y_noisy", "images", "digits", key or "Y"}
    )
    if "images" in arrays and "digits" in arrays:
        images, digits = arrays["images"], arrays["digits"]
        arrays |= {"X": images.reshape(len(images), -1), "Y": digits[:, None] == np.arange(10)}
    X = _features(arrays)
    if key is not None and key not in arrays:
        raise refusal(
            f"There is no array {quote(key)}. Save the labels as 'Y', or name theirs in ",
            Option("labels"),
            ".",
        )
    return dataset_from_arrays(
        path,
        "npz",
        X,
        None if key is None else arrays[key],
        key or "",
        arrays["tags"].astype(str).ravel().tolist() if "tags" in arrays else None,
        tags=tags,
        features=features,
        ignore=ignore,
        is_test=arrays.get("is_test"),
        Y_noisy=arrays.get("Y_noisy"),
    )


def load_arrays(path: Path, keys: set[str]) -> Arrays:
    """Those of the named arrays that the file has."""
    with open_zip(path, "npz") as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        try:
            return {key: _load_array(archive, member) for key, member in members.items() if key in keys}
        except (zipfile.BadZipFile, zlib.error, EOFError, TokenError, RuntimeError) as error:
            raise ValueError(f"The file is damaged ({error}). Copy or save it again.") from None


def _load_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        return load_npy(file, member.filename, member.file_size)


def load_npy(file: IO[bytes], name: str, n_bytes: int) -> np.ndarray:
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
    return X
