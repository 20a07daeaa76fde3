"""A pretrained encoder: its folder, which may hold only settings and plain weights, and its network.

The libraries are told not to run a model's code, but some of their loaders still unpickle a ``.bin`` file or
call what a setting names. So every folder is checked here before any of them sees it.
"""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from noisyml._base import progress
from noisyml.labels.names import name_some

_DATA_SUFFIXES = (".json", ".txt", ".model", ".jinja", ".safetensors")  # settings, vocabularies and weights
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
_PICKLES = {"pytorch_model.bin": "model.safetensors", "adapter_model.bin": "adapter_model.safetensors"}
_MAX_SETTINGS_BYTES = 2**20  # a larger JSON file is a vocabulary, unless it lists the weights' files
_OWN_MODULES = "sentence_transformers."

Stamps = list[tuple[Path, int, int]]  # each file, with its size and time of change


class Encoder(ABC):
    """The folder ``name``, or the download of that model of the Hugging Face Hub, once it has been checked.

    ``weights`` is a checksum of its weights, and ``contents`` one of all its files. The network is loaded
    only when an input is not in the cache, and stays for as long as this object.
    """

    wanted: ClassVar[str]  # what kind of model it must be, for messages
    default_owner: ClassVar[str | None] = None

    def __init__(self, name: str, device: str = "auto") -> None:
        self.device = device
        self.name, folder = name, Path(name).expanduser()
        with self._loading():
            if not folder.is_dir() and (folder.is_absolute() or name.startswith(".")):
                raise ValueError("There is no such folder.")
            self.path = (folder if folder.is_dir() else _download(name, self.default_owner)).absolute()
            self._stamps = _stamps(self.path)
            self.weights, self.contents = _checksums(self.path, self._stamps)

    def has_changed(self) -> bool:
        """Whether the name now leads to other files than those that were checked."""
        folder = Path(self.name).expanduser().absolute()
        return _stamps(folder if folder.is_dir() else self.path) != self._stamps

    @cached_property
    def network(self) -> Any:
        """Loaded without the library's progress bar, and its report of the heads that stay unused."""
        from transformers.utils import logging

        verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            with self._loading():
                return self._load()
        finally:
            logging.set_verbosity(verbosity)
            if has_bars:
                logging.enable_progress_bar()

    @abstractmethod
    def _load(self) -> Any: ...

    @staticmethod
    def _load_whole(kind: Any, path: object) -> Any:
        """A network of transformers, which would fill missing weights with random numbers."""
        network, report = kind.from_pretrained(
            path, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        if lacking := sorted(name for name in report["missing_keys"] if "pooler" not in name):
            raise ValueError(f"It lacks the weights {name_some(lacking, 3)}.")
        return network

    @contextmanager
    def _loading(self) -> Iterator[None]:
        from safetensors import SafetensorError

        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            cause = (str(error).strip() or repr(error)).splitlines()[0]
            raise ValueError(
                f"The encoder {self.name!r} could not be loaded. Give the name or folder of {self.wanted} "
                f"with safetensors weights, and check the connection. {cause}"
            ) from error


def _stamps(folder: Path) -> Stamps:
    files = sorted(Path(root, file) for root, _, files in os.walk(folder, followlinks=True) for file in files)
    return [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]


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


def _checksums(folder: Path, stamps: Stamps) -> tuple[str, str]:
    """Of the weights and of all contents, unless a file could make a library run code."""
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
    return weights.hexdigest()[:32], contents.hexdigest()[:32]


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
