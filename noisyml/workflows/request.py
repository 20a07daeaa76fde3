"""What a job is asked to read and to assume, as its keywords say and as an audit's file remembers."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from noisyml._base.messages import Option, errors_starting_with, note, refusal
from noisyml.estimation.options import CLASSES, MODELS
from noisyml.features.pictures import picture_folder
from noisyml.labels.names import quote
from noisyml.readers.files import find_format, format_suffix, naming
from noisyml.readers.folders import SPLIT, folder_splits
from noisyml.readers.formats.frames import as_arrow, is_path
from noisyml.readers.signatures import SUFFIXES
from noisyml.workflows.options import RANDOM, READING, files_among, path, settings_of

NO_NOISE = "none"
NOISE_NAMES = (*MODELS, CLASSES, NO_NOISE)
# The estimators' arguments, each with its keyword.
_LEARNING = {"tag_groups": "groups"} | {
    name: name for name in ("cpe", "loss", "on_conflict", "false_positive", "false_negative", "shared_rates")
}


@dataclass(frozen=True)
class Request:
    """A job's inputs: ``reading`` has options for ``read_dataset``, ``learning`` for an estimator."""

    data: Path | pa.Table
    reading: Mapping[str, Any] = field(default_factory=dict)
    learning: Mapping[str, Any] = field(default_factory=dict)
    noise: Any = None  # one of NOISE_NAMES, or known rates as a Path or a frame
    encoder: str | None = None
    proba: Any = None  # a Path, a frame or an array
    verified: Path | pa.Table | None = None
    verified_sampling: str = RANDOM
    device: str = "auto"
    seed: int = 0
    image_encoder: str | None = None
    min_probability: float = 0.5  # this and the next two say what an audit lists
    check_rows: int | None = None
    check: str = RANDOM
    fail_above: float | None = None
    pictures: Path | None = None  # where a frame's relative paths of pictures start

    @classmethod
    def from_keywords(cls, data: object, keywords: Mapping[str, Any]) -> "Request":
        """The request among these parsed keywords or flags. It keeps frames as they are now."""
        given = {name: _whole(value) for name, value in keywords.items() if value is not None}
        given["data"] = _whole(path(data)) if is_path(data) else as_arrow(data)
        for name in ("verified", "noise"):
            if not is_path(given.get(name, "")):
                given[name] = _table(given[name], name)
        if not is_path(data) and "image" in given:
            given["pictures"] = Path.cwd()
        if isinstance(given.get("noise"), str):
            given["noise"] = _name_or_file(given["noise"])
        reading, verified = reading_options(keywords), given.get("verified")
        if isinstance(verified, Path) and not verified.exists() and _may_be_a_column(verified):
            reading["verified"] = os.fspath(given.pop("verified"))
        given["learning"] = {name: given[keyword] for name, keyword in _LEARNING.items() if keyword in given}
        return cls.from_options(given["data"], given | {"reading": reading})

    @classmethod
    def from_options(cls, data: Path | pa.Table, options: Mapping[str, Any]) -> "Request":
        """The request among the options of an audit file."""
        return cls(data, **{one.name: options[one.name] for one in fields(cls)[1:] if one.name in options})

    def of_split(self, split: str) -> "Request":
        """For only this part of a folder that has several, unless ``where`` picks one."""
        where = self.reading.get("where")
        if not isinstance(self.data, Path) or not self.data.is_dir() or SPLIT in str(where).lower():
            return self
        with naming(self.data):
            if split not in folder_splits(self.data, find_format(self.data, self.reading.get("format"))):
                return self
        note(
            f"{self.data.name} has several parts, of which {split!r} is used. For another, set ",
            Option("where"),
            " to split=NAME.",
        )
        if where is None or isinstance(where, Mapping):
            return replace(self, reading={**self.reading, "where": {**(where or {}), SPLIT: split}})
        conditions = [*([where] if isinstance(where, str) else where), f"{SPLIT}={split}"]
        return replace(self, reading={**self.reading, "where": conditions})

    @property
    def noise_name(self) -> str | None:
        return self.noise.lower() if isinstance(self.noise, str) else None

    @property
    def rates(self) -> Any:
        """The known rates, if ``noise`` is no name."""
        return None if isinstance(self.noise, str) else self.noise

    @property
    def fine_tunes(self) -> bool:
        return self.learning.get("cpe") == "fine-tune"

    @property
    def picture_folder(self) -> Path | None:
        """Where relative paths of pictures start."""
        return self.pictures or (picture_folder(self.data) if isinstance(self.data, Path) else None)

    @property
    def files(self) -> list[Path]:
        """Every file that is read."""
        return files_among([self.data, self.noise, self.proba, self.verified, self.reading.get("labels")])


def reading_options(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of ``read_dataset`` that these keywords set."""
    options = {name: keywords[name] for name in settings_of(READING) if keywords.get(name) is not None}
    return options | {"header": False} if options.pop("no_header", False) else options


def _may_be_a_column(missing: Path) -> bool:
    return len(missing.parts) == 1 and format_suffix(missing) not in SUFFIXES


def first_option(arguments: Iterable[str]) -> Option:
    """The option behind the first of these arguments of an estimator."""
    name = next(iter(arguments))
    return Option(_LEARNING.get(name, name))


def _whole(value: Any) -> Any:
    """A file's full path, since a result may be saved after the current folder has changed."""
    return value.absolute() if isinstance(value, Path) and value.exists() else value


def _table(frame: object, keyword: str) -> pa.Table:
    try:
        with naming_frame(frame, keyword):
            return as_arrow(frame)
    except TypeError:
        raise refusal(Option(keyword), f" takes a path or a frame, not {type(frame).__name__}.") from None


def naming_frame(given: object, keyword: str) -> AbstractContextManager[None]:
    """An error names its file, but of several frames it must say which one is meant."""
    return nullcontext() if is_path(given) else errors_starting_with(Option(keyword), ": ")


def _name_or_file(noise: str) -> str | Path:
    if noise.lower() in NOISE_NAMES:
        return noise
    if not os.path.isfile(os.path.expanduser(noise)):
        choices = f"{', '.join(NOISE_NAMES[:-1])} and {NO_NOISE}"
        raise refusal(
            Option("noise"),
            f" is {quote(noise, 200)}, which is neither a file of rates nor one of {choices}.",
        )
    return Path(noise).expanduser().absolute()
