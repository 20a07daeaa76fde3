"""What the model file and the audit file share: safetensors, whose header holds versioned JSON."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from noisyml._base.files import write_whole
from noisyml._base.types import PathLike
from noisyml._version import __version__

FORMAT_VERSION = 3  # of both kinds of file; docs/model-file.md says what each version changed
MAX_HEADER_DOCUMENT = 2**23  # a longer document becomes a tensor: safetensors allows a header of 100 MB
_WORD = 8  # bytes of the header's length, which opens a file; the arrays are aligned to as many
MODEL, AUDIT = "noisyml", "noisyml-audit"
NOUNS = {MODEL: "model", AUDIT: "audit"}  # what a message calls each format


def write_file(
    path: PathLike, format: str, content: Mapping[str, object], arrays: dict[str, np.ndarray]
) -> None:
    """Write the JSON ``content`` and the arrays that it names, whole or not at all."""
    document = json.dumps(content, allow_nan=False)
    header = {
        "format": format,
        "format_version": str(FORMAT_VERSION),
        "written_by": __version__,
        "crc32": _checksum(document, arrays),
    }
    if len(document) <= MAX_HEADER_DOCUMENT:
        header["document"] = document
    else:
        arrays = arrays | {"document": np.frombuffer(document.encode(), dtype=np.uint8)}
    write_whole(path, _with_sorted_header(safetensors.numpy.save(arrays, header)))


@contextmanager
def open_file(path: PathLike, format: str) -> Iterator[tuple[Any, dict[str, np.ndarray], int]]:
    """A file's checked JSON, arrays and format version. A failure within the block is reported as damage."""
    noun = NOUNS[format]
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder, not a saved {noun}.")
    if not Path(path).exists():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            if (found := header.get("format", "")) != format:
                what = f"a saved {NOUNS[found]}" if found in NOUNS else "a safetensors file"
                raise ValueError(f"{path} is {what}, but not a noisyml {noun}.")
            if int(header["format_version"]) > FORMAT_VERSION:
                raise ValueError(
                    f"{path} has format version {header['format_version']}, from a newer noisyml; this "
                    f"one reads up to version {FORMAT_VERSION}. Upgrade noisyml."
                )
            arrays = {name: file.get_tensor(name) for name in list(file.keys())}
        document = header.get("document") or arrays.pop("document").tobytes().decode(errors="replace")
        if header["crc32"] != _checksum(document, arrays):
            raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
        yield json.loads(document), arrays, int(header["format_version"])
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is not a noisyml {noun}, or is cut off or damaged ({error}).") from None
    except (KeyError, TypeError, AttributeError, RecursionError, json.JSONDecodeError) as error:
        raise ValueError(f"{path} is damaged: its description cannot be read ({error!r}).") from error


def _with_sorted_header(file: bytes) -> bytes:
    """safetensors writes the header's entries in a random order, and a command must repeat byte for byte."""
    end = _WORD + int.from_bytes(file[:_WORD], "little")
    header = json.dumps(json.loads(file[_WORD:end]), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % _WORD)
    return b"".join([len(header).to_bytes(_WORD, "little"), header, memoryview(file)[end:]])


def _checksum(document: str, arrays: Mapping[str, np.ndarray]) -> str:
    checksum = zlib.crc32(document.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).view(np.uint8).data, checksum)
    return str(checksum)
