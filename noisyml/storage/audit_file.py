"""The audit file: an estimate, with the data and the options that it was made from. Nothing is pickled."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from noisyml._base.files import real_path
from noisyml._base.folders import finish_interrupted
from noisyml._base.types import PathLike
from noisyml.storage.container import AUDIT, open_file, write_file

if TYPE_CHECKING:
    from noisyml.estimation import Estimate

AUDIT_FILE = "audit.noisyml"  # its name in an audit's folder


@dataclass(frozen=True, eq=False)
class Audit:
    """What an audit found, and all that is needed to read its data again.

    Attributes
    ----------
    estimate : Estimate
        The estimate, with its labels and out-of-fold probabilities.
    data_path : Path
        The data file or folder.
    checksum : str
        The data's ``data_checksum`` when it was audited.
    options : mapping
        The audit's options. ``options["reading"]`` holds the arguments of ``read_dataset``.
    copies : ndarray of shape (n_rows,) or None, default=None
        A number per row that copies of each other share. None if there are no copies.
    """

    estimate: "Estimate"
    data_path: Path
    checksum: str
    options: Mapping[str, Any] = field(default_factory=dict)
    copies: NDArray[np.int64] | None = None

    def data_has_changed(self) -> bool:
        """Whether the data now differs from ``checksum``. Data that is gone raises a FileNotFoundError."""
        if not self.data_path.exists():
            raise FileNotFoundError(
                f"The audited data is no longer at {self.data_path}. Put it back, or audit it again."
            )
        return data_checksum(self.data_path) != self.checksum


def data_checksum(path: PathLike) -> str:
    """The SHA-256 of a file, or of the names and contents of a folder's files that are not hidden.

    Parameters
    ----------
    path : str or path-like
        The data.

    Returns
    -------
    str
        64 hexadecimal digits.
    """
    from noisyml.readers.files import files_below

    path = Path(path).expanduser()
    if not path.is_dir():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    files = [[f.relative_to(path).as_posix(), data_checksum(f)] for f in files_below(path) if f.is_file()]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()


def save_audit(audit: Audit, path: PathLike, *, home: PathLike | None = None) -> None:
    """Write an audit file, whole or not at all.

    The data's path, and each ``Path`` among the options, is kept both in full and as seen from the file.

    Parameters
    ----------
    audit : Audit
        What to keep.
    path : str or path-like
        The file, or an existing folder to write audit.noisyml into.
    home : str or path-like, default=None
        The folder that the file will be moved to, if it is written elsewhere first.
    """
    from noisyml.storage.encoding import Encoder  # loads torch

    path, encoder = _file_at(path), Encoder()
    start = real_path(path.parent if home is None else Path(home))
    content = {
        "estimate": encoder.value(audit.estimate),
        "data": _as_place(Path(audit.data_path), start),
        "checksum": audit.checksum,
        "options": encoder.value(_with_places(audit.options, start)),
        "copies": encoder.value(audit.copies),
    }
    write_file(path, AUDIT, content, encoder.arrays)


def load_audit(path: PathLike) -> Audit:
    """Read what ``noisyml audit`` or ``save_audit`` wrote. The data itself need not be there.

    The data is looked for where it lay as seen from the audit, so that both can move together, and at its
    full path, so that the audit can move alone.

    Parameters
    ----------
    path : str or path-like
        An audit's folder, or its file audit.noisyml.

    Returns
    -------
    Audit
        The estimate, the data's path and checksum, and the options.

    Examples
    --------
    >>> import tempfile
    >>> from noisyml import estimate_noise
    >>> given, true = [[1], [0], [0]] * 20, [[1], [1], [0]] * 20
    >>> estimate = estimate_noise(None, given, Y_verified=true, method="verified")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     data = Path(folder, "spam.csv")
    ...     _ = data.write_text("spam")
    ...     save_audit(Audit(estimate, data, data_checksum(data)), folder)
    ...     audit = load_audit(folder)
    ...     audit.data_path.name, audit.data_has_changed(), audit.estimate.n_rows
    ('spam.csv', False, 60)
    """
    from noisyml.storage.decoding import Decoder  # loads scikit-learn
    from noisyml.storage.migrations import audit_version

    if Path(path).expanduser().is_dir():
        finish_interrupted(Path(path))
    file = _file_at(path)
    if Path(path).expanduser().is_dir() and not file.exists():
        raise FileNotFoundError(
            f"{path} holds no {AUDIT_FILE}. Run 'noisyml audit' with this folder as --out to write it."
        )
    start = real_path(file).parent
    with open_file(file, AUDIT) as (stored, arrays, version):
        decoder = Decoder(arrays, audit_version(version))
        found = _find(stored["data"], start)
        if len(found) > 1:  # another file may have the same name
            found.sort(key=lambda place: data_checksum(place) != stored["checksum"])
        options = _with_paths(decoder.value(stored["options"]), start)
        estimate, copies = decoder.value(stored["estimate"]), decoder.value(stored["copies"])
        return Audit(estimate, found[0], stored["checksum"], options, copies)


def _file_at(path: PathLike) -> Path:
    path = Path(path).expanduser()
    return path / AUDIT_FILE if path.is_dir() else path


def _as_place(path: Path, start: Path) -> dict[str, object]:
    """A link to a file stays a link, since the pictures that it names are looked for beside it."""
    full = real_path(path) if path.expanduser().is_dir() else real_path(path.parent) / path.name
    relative = os.path.relpath(full, start) if full.drive == start.drive else full
    return {"places": [Path(relative).as_posix(), str(full)]}


def _find(place: Mapping[str, list[str]], start: Path) -> list[Path]:
    """Those of the places that exist, or else the full path."""
    paths = list(dict.fromkeys(Path(os.path.normpath(start / name)) for name in place["places"]))
    return [path for path in paths if path.exists()] or paths[-1:]


def _with_places(value: object, start: Path) -> object:
    if isinstance(value, Mapping):
        return {name: _with_places(item, start) for name, item in value.items()}
    return _as_place(value, start) if isinstance(value, Path) else value


def _with_paths(value: Any, start: Path) -> Any:
    if not isinstance(value, dict):
        return value
    if list(value) == ["places"] and isinstance(value["places"], list):
        return _find(value, start)[0]
    return {name: _with_paths(item, start) for name, item in value.items()}
