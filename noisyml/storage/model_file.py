"""Saved models: one safetensors file, whose header holds versioned JSON. Nothing is pickled."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from noisyml._files import write_whole
from noisyml._version import __version__

FORMAT_VERSION = 2  # docs/model-file.md says what each version adds
MAX_HEADER_DOCUMENT = 2**23  # a longer document becomes a tensor: safetensors allows a header of 100 MB


def save(model: Any, path: str | PathLike[str], *, metadata: dict[str, Any] | None = None) -> None:
    """Write a fitted estimator, or a Pipeline of a Featurizer and one, to ``path``: whole or not at all.

    ``metadata`` is any JSON to keep with it. An object that only pickle could restore is refused.

    Parameters
    ----------
    model : estimator or Pipeline
        Fitted. Classes of your own in it must declare their state: see ``Storable``.
    path : str or path-like
        The model file.
    metadata : dict, default=None
        JSON to keep with the model.
    """
    from noisyml.storage.serialization import Encoder  # loads torch, which reading data does not need

    encoder = Encoder()
    document = json.dumps({"model": encoder.model(model), "metadata": metadata or {}}, allow_nan=False)
    header = {
        "format": "noisyml",
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
        "crc32": _checksum(document, encoder.arrays),
    }
    if len(document) <= MAX_HEADER_DOCUMENT:
        header["document"] = document
    else:
        encoder.arrays["document"] = np.frombuffer(document.encode(), dtype=np.uint8)
    write_whole(path, safetensors.numpy.save(encoder.arrays, header))


def load(path: str | PathLike[str], module: Any = None) -> Any:
    """The model that ``save`` wrote. It predicts on the CPU if it was set to a GPU that is not here.

    A model that was trained with your own network needs ``module``: a network of the same architecture,
    or the function that built it. A copy of it receives the saved weights.

    Parameters
    ----------
    path : str or path-like
        The model file.
    module : torch.nn.Module or callable, default=None
        Your own network, or its builder.

    Returns
    -------
    estimator or Pipeline
        The model. Classes of your own in it must be defined already: a file never causes their import.
    """
    from noisyml.storage.serialization import Decoder

    with _opened(path) as (file, header):
        document = _document(file, header)
        arrays = {name: file.get_tensor(name) for name in list(file.keys()) if name != "document"}
        if header["crc32"] != _checksum(document, arrays):
            raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
        return Decoder(arrays, module).value(json.loads(document)["model"])


def read_metadata(path: str | PathLike[str]) -> dict[str, Any]:
    """The ``metadata`` that was passed to ``save``."""
    with _opened(path) as (file, header):
        return json.loads(_document(file, header))["metadata"]


def _document(file: safetensors.safe_open, header: dict[str, str]) -> str:
    if "document" in header:
        return header["document"]
    return file.get_tensor("document").tobytes().decode(errors="replace")


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[tuple[Any, dict[str, str]]]:
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder, not a saved model.")
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != "noisyml":
                raise ValueError(f"{path} is a safetensors file, but not a noisyml model.")
            if int(header["format_version"]) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {header['format_version']}, from a newer noisyml; this one "
                    f"reads up to version {FORMAT_VERSION}. Upgrade noisyml."
                )
            yield file, header
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is not a noisyml model, or is cut off or damaged ({error}).") from None
    except (KeyError, TypeError, AttributeError, RecursionError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged: its description cannot be read ({error!r}).") from error


def _checksum(document: str, arrays: dict[str, Any]) -> str:
    checksum = zlib.crc32(document.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8), checksum)
    return str(checksum)
