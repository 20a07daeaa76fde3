"""Writing files safely: whole or not at all, and never over an input. Every package may use this.

``check_output`` is the one guard. Both writers, ``write_whole`` and ``folders.all_or_none``, pass each file
through it, with the inputs that ``protecting`` names. A command also calls it first, to fail before any long
work.
"""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it loads NumPy, which --help does without
    from noisyml._base.types import PathLike

_PROTECTED: ContextVar[tuple[Path, ...]] = ContextVar("protected_inputs", default=())
_WRITE_BITS = 0o222
DRAFT_PREFIX = ".noisyml-"


@contextmanager
def protecting(inputs: Iterable[Path]) -> Iterator[None]:
    """Within the block, no writer replaces one of these files, or writes into one of these folders."""
    token = _PROTECTED.set((*_PROTECTED.get(), *inputs))
    try:
        yield
    finally:
        _PROTECTED.reset(token)


def protected_inputs() -> tuple[Path, ...]:
    return _PROTECTED.get()


def check_output(path: Path, inputs: Iterable[Path | None] = (), *, folder: bool = False) -> None:
    """Refuse a place that cannot be written or that holds an input, however its path is spelled."""
    target, parent = real_path(path), real_path(path.parent)
    for source in (part for given in inputs if given is not None for part in _parts(given.expanduser())):
        if target.exists() and target.samefile(source):
            raise ValueError(f"{path} is also an input, which is never overwritten. Write to another place.")
        if real_path(source) in (*target.parents, *(parent / path.name).parents) and source.is_dir():
            raise ValueError(f"{path} is inside the data folder {source}. Write to another place.")
    if target.exists() and not (target.is_dir() if folder else target.is_file()):
        raise ValueError(f"{path} exists, but is not a {'folder' if folder else 'file'}. Give another name.")
    # Renaming would replace a read-only file, and os.access alone allows root everything.
    if target.is_file() and not (os.access(target, os.W_OK) and target.stat().st_mode & _WRITE_BITS):
        raise ValueError(f"{path} is read-only. Make it writable, or write to another place.")
    if target.is_file():
        try:
            target.open("r+b").close()
        except PermissionError:  # Windows lets nobody write a sheet that Excel has open
            raise ValueError(f"{path} is open in another program. Close it, and try again.") from None
    home = existing_folder(target if folder else parent)
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise ValueError(f"{path} cannot be written: {home} is not a folder that you can write to.")


def real_path(path: Path) -> Path:
    """Where a path leads once its missing folders are made: without ``~``, ``..`` and symbolic links."""
    return Path(os.path.realpath(path.expanduser()))


def _parts(source: Path) -> list[Path]:
    """All that belongs to an input: a folder's contents, or a file and the XML that can name its labels."""
    if source.is_dir():
        others = list(source.rglob("*"))
    else:
        others = [xml for xml in source.parent.glob("*.[xX][mM][lL]") if source.name.startswith(xml.stem)]
    return [part for part in (source, *others) if part.exists()]


def existing_folder(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


def numbered_names(path: Path) -> Iterator[Path]:
    """``name.csv``, ``name_2.csv``, ``name_3.csv``, ..., up to the first that does not exist."""
    candidate, number = path, 1
    yield candidate
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}_{number}")
        yield candidate


def write_whole(path: "PathLike", content: bytes, *, syncs: bool = True) -> Path:
    """Write beside ``path`` and rename, so that no failure, kill or power cut leaves half a file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    check_output(path, _PROTECTED.get())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            if syncs:  # a cache need not outlast a power cut
                os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
    if not syncs:
        return path
    with suppress(OSError):  # the new name is safe only once its folder is, which not every system can sync
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return path


def cache_folder() -> Path:
    """The folder of encoded texts and pictures. It can be deleted at any time.

    Returns
    -------
    Path
        ``$NOISYML_CACHE``, or else ``noisyml`` in ``$XDG_CACHE_HOME`` or in ``~/.cache``.
    """
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "noisyml")
    return Path(os.environ.get("NOISYML_CACHE") or default).expanduser()
