"""Read arrays saved by ``numpy.savez``: X (or its CSR parts), Y, and optionally tags, is_test and Y_noisy."""

import zipfile
import zlib
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from noisyml._base.messages import Option, refusal
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import open_zip
from noisyml.readers.formats.arrays import Matrix, dataset_from_arrays, label_array
from noisyml.readers.options import ReadOptions

_CSR = ("X_data", "X_indices", "X_indptr", "X_shape")
Arrays = dict[str, np.ndarray]


def read_npz(path: Path, options: ReadOptions) -> Dataset:
    """Read the arrays; ``labels`` names the one to use as Y. Features are named x0, x1, ..."""
    key = label_array(options, "Y") or ""
    arrays = load_arrays(path, {"X", *_CSR, "Y", "tags", "is_test", "Y_noisy", "images", "digits", key})
    if "images" in arrays and "digits" in arrays:
        images, digits = arrays["images"], arrays["digits"]
        arrays |= {"X": images.reshape(len(images), -1), "Y": digits[:, None] == np.arange(10)}
    if "X" not in arrays:
        if not arrays.keys() >= set(_CSR):
            raise ValueError(f"There are no features. Save them as 'X', or as {name_some(_CSR)}.")
        arrays["X"] = sparse_matrix({name[2:]: arrays[name] for name in _CSR} | {"format": np.array("csr")})
    if key and key not in arrays:
        raise refusal(
            f"There is no array {quote(key)}. Save the labels as 'Y', or name theirs in ",
            Option("labels"),
            ".",
        )
    tags = arrays["tags"].astype(str).ravel().tolist() if "tags" in arrays else None
    X, Y, is_test, Y_noisy = arrays["X"], *map(arrays.get, (key, "is_test", "Y_noisy"))
    return dataset_from_arrays(path, options, X, Y, key, tags, is_test, Y_noisy)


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


def sparse_matrix(arrays: Arrays) -> Matrix:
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
