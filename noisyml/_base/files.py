"""Writing files safely: whole or not at all, and never over an input. Every package may use this.

``check_output`` is the one guard. Both writers, ``all_or_none`` and ``write_whole``, pass each file through
it, with the inputs that ``protecting`` names. A command also calls it first, to fail before any long work.
"""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it loads NumPy, which --help does without
    from noisyml._base.types import PathLike

_PROTECTED: ContextVar[tuple[Path, ...]] = ContextVar("protected_inputs", default=())
_WRITE_BITS = 0o222


@contextmanager
def protecting(inputs: Iterable[Path]) -> Iterator[None]:
    """Within the block, no writer replaces one of these files, or writes into one of these folders."""
    token = _PROTECTED.set((*_PROTECTED.get(), *inputs))
    try:
        yield
    finally:
        _PROTECTED.reset(token)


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
    home = _existing_folder(target if folder else parent)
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


def _existing_folder(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


@contextmanager
def all_or_none(folder: Path, *, backed_up: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose entries move into ``folder`` if the block ends without an error.

    A second writer of the folder waits until the block has ended.
    ``backed_up`` names the entries that may replace an input, because the caller keeps a copy of it.
    """
    folder, home = folder.expanduser(), _existing_folder(real_path(folder))
    with _lock(folder), tempfile.TemporaryDirectory(prefix=".noisyml-", dir=home) as scratch:
        drafts, earlier = Path(scratch, "drafts"), Path(scratch, "earlier")
        drafts.mkdir()
        earlier.mkdir()
        yield drafts
        names = sorted(entry.name for entry in drafts.iterdir())
        for name in names:
            inputs = () if name in backed_up else _PROTECTED.get()
            check_output(folder / name, inputs, folder=(drafts / name).is_dir())
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            if (folder / name).exists():
                shutil.copy2(folder / name, earlier / name)
                shutil.copymode(folder / name, drafts / name)
        try:
            for name in names:
                (drafts / name).replace(folder / name)
        except BaseException:
            for name in (name for name in names if not (drafts / name).exists()):
                (folder / name).replace(drafts / name)
                if (earlier / name).exists():
                    (earlier / name).replace(folder / name)
            raise


def _lock(folder: Path) -> AbstractContextManager[object]:
    """Its file is among the temporary ones, and is each user's own, since another's could not be opened."""
    from filelock import FileLock  # slow to import, and --help does without

    name = hashlib.sha256(os.fsencode(f"{os.path.expanduser('~')}:{real_path(folder)}")).hexdigest()[:32]
    return FileLock(Path(tempfile.gettempdir(), f"noisyml-{name}.lock"))


def numbered_names(path: Path) -> Iterator[Path]:
    """``name.csv``, ``name_2.csv``, ``name_3.csv``, ..., up to the first that does not exist."""
    candidate, number = path, 1
    yield candidate
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}_{number}")
        yield candidate


def write_whole(path: "PathLike", content: bytes) -> Path:
    """Write beside ``path`` and rename, so that no failure, kill or power cut leaves half a file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    check_output(path, _PROTECTED.get())
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # there, the new name is safe only once its folder is
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return path
