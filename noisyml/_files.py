"""Writing files safely: whole or not at all, and never over an input. Every package may use this."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def check_output(path: Path, inputs: Iterable[Path | None] = (), *, folder: bool = False) -> None:
    """Refuse, before any long work, a place that cannot be written or that holds an input."""
    for source in inputs:
        if source is None or not source.exists():
            continue
        if path.exists() and path.samefile(source):
            raise ValueError(f"{path} is also an input, which is never overwritten. Write to another place.")
        if source.resolve() in path.resolve().parents:
            raise ValueError(f"{path} is inside the data folder {source}. Write to another place.")
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise ValueError(f"{path} exists, but is not a {'folder' if folder else 'file'}. Give another name.")
    home = _existing_folder(path if folder else path.parent)
    if not (home.is_dir() and os.access(home, os.W_OK | os.X_OK)):
        raise ValueError(f"{path} cannot be written: {home} is not a folder that you can write to.")


def _existing_folder(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


@contextmanager
def all_or_none(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose entries move into ``folder`` if the block ends without an error."""
    with tempfile.TemporaryDirectory(prefix=".noisyml-", dir=_existing_folder(folder)) as scratch:
        drafts, earlier = Path(scratch, "drafts"), Path(scratch, "earlier")
        drafts.mkdir()
        earlier.mkdir()
        yield drafts
        names = sorted(entry.name for entry in drafts.iterdir())
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            if (folder / name).exists():
                check_output(folder / name)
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


def numbered_names(path: Path) -> Iterator[Path]:
    """``name.csv``, ``name_2.csv``, ``name_3.csv``, ..., up to the first that does not exist."""
    candidate, number = path, 1
    yield candidate
    while candidate.exists():
        number += 1
        candidate = path.with_stem(f"{path.stem}_{number}")
        yield candidate


def write_whole(path: Any, content: bytes) -> Path:
    """Write beside ``path`` and rename, so that a failure leaves an earlier file as it was."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return path
