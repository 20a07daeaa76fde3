"""Find a pretrained encoder's folder, and refuse one that holds more than settings and plain weights.

The libraries are told not to run a model's code, but some of their loaders still unpickle a ``.bin`` file or
call what a setting names. So every folder is checked here before any of them sees it.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from noisyml._base import progress

_DATA_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".safetensors")  # settings, vocabularies and weights
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
_PICKLES = {"pytorch_model.bin": "model.safetensors", "adapter_model.bin": "adapter_model.safetensors"}
_MAX_SETTINGS_BYTES = 2**20  # a larger JSON file is a vocabulary, unless it lists the weights' files
_OWN_MODULES = "sentence_transformers."


@dataclass(frozen=True)
class ModelFolder:
    """A checked folder, with a checksum of its ``weights`` and one of all its ``contents``."""

    path: Path
    weights: str
    contents: str


@contextmanager
def loading(name: str, wanted: str) -> Iterator[None]:
    """Turn a failure to load the encoder ``name`` into an error that says what is ``wanted``."""
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise ValueError(
            f"The encoder {name!r} could not be loaded. Give the name or folder of {wanted} with safetensors "
            f"weights, and check the connection. {cause}"
        ) from error


def open_model(name: str, default_owner: str | None = None) -> ModelFolder:
    """The folder ``name``, or the download of that model of the Hugging Face Hub."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        if folder.is_absolute() or name.startswith("."):
            raise ValueError("There is no such folder.")
        folder = _download(name, default_owner)
    files = sorted(Path(root, file) for root, _, files in os.walk(folder, followlinks=True) for file in files)
    stamps = tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file())
    return _checked(folder.absolute(), tuple((file.absolute(), *stamp) for file, *stamp in stamps))


@lru_cache
def _download(name: str, default_owner: str | None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class NoBar(tqdm):
        """The library would draw a bar on every run, also when it has the files."""

        def __init__(self, *args: object, **options: object) -> None:
            super().__init__(*args, **options | {"disable": True})

    wanted = [f"*{suffix}" for suffix in _DATA_SUFFIXES]
    full_name = name if "/" in name or default_owner is None else f"{default_owner}/{name}"
    try:
        with progress.task("Fetching the encoder"):
            return Path(
                snapshot_download(
                    full_name, allow_patterns=wanted, ignore_patterns=_OTHER_RUNTIMES, tqdm_class=NoBar
                )
            )
    except OSError:
        if full_name == name:
            raise
        return _download(name, None)


@lru_cache
def _checked(folder: Path, stamps: tuple[tuple[Path, int, int], ...]) -> ModelFolder:
    """``stamps`` has each file's size and time of change, so that a changed folder is checked again."""
    weights, contents = hashlib.sha256(), hashlib.sha256()
    for file, size, _ in stamps:
        name = file.relative_to(folder).as_posix()
        if file.name in _PICKLES and not file.with_name(_PICKLES[file.name]).is_file():
            raise ValueError(f"{name} is a pickle, which could run code. Convert it to safetensors.")
        if file.suffix == ".json" and (
            size < _MAX_SETTINGS_BYTES or "config" in name or "index" in name or "modules" in name
        ):
            for key, value in _settings(_read_json(file)):
                if not _is_plain(file.name, key, value):
                    raise ValueError(
                        f"{name} sets {key} to {value!r}. A model's code and pickles are never loaded."
                    )
        if file.suffix in _DATA_SUFFIXES:
            with file.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256").digest()
            contents.update(os.fsencode(name) + digest)
            weights.update(digest if file.suffix == ".safetensors" else b"")
    if not any(file.suffix == ".safetensors" for file, _, _ in stamps):
        raise ValueError("It has no .safetensors file.")
    return ModelFolder(folder, weights.hexdigest()[:32], contents.hexdigest()[:32])


def _read_json(file: Path) -> object:
    try:
        return json.loads(file.read_bytes())
    except json.JSONDecodeError:  # such as a log of training, from which no library can take settings
        return None


def _settings(document: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Every text in a JSON document, with the name of the setting that holds it."""
    if isinstance(document, str):
        yield key, document
    elif isinstance(document, list):
        for item in document:
            yield from _settings(item, key)
    elif isinstance(document, dict):
        for name, item in document.items():
            yield from _settings(item, key if key in ("weight_map", "types") else name)
            if key == "types":  # a router's modules, by their folders
                yield "path", name


def _is_plain(file_name: str, key: str, value: str) -> bool:
    """Whether a setting leads only to the libraries' own layers, and to safetensors inside the folder."""
    is_inside = not Path(value).is_absolute() and ".." not in Path(value).parts
    lists_modules = file_name in ("modules.json", "router_config.json")
    if key == "types" or (key == "type" and lists_modules):
        return value.startswith(_OWN_MODULES) and value.rpartition(".")[2][:1].isupper()
    if key == "path" and (lists_modules or file_name == "config.json"):
        return is_inside
    if key in ("weight_map", "transformers_weights"):
        return is_inside and value.endswith((".safetensors", ".safetensors.index.json"))
    if key in ("activation_function", "activation_fn") and "." in value:
        return value.startswith("torch.nn.") and value.rpartition(".")[2][:1].isupper()
    if key.endswith("_implementation"):  # a name with a slash is a kernel to download and run
        return "/" not in value
    return True
