"""Writing several files as one, and keeping two programs out of one folder.

The files are drafted in a hidden folder. Once all are there, a journal says where they go, and they are
renamed. If the writer is killed before that, the next one clears the drafts away; if after, it finishes the
renames.
"""

import hashlib
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from noisyml._base.files import (
    DRAFT_PREFIX,
    check_output,
    existing_folder,
    numbered_names,
    protected_inputs,
    real_path,
    write_whole,
)
from noisyml._base.messages import note, printable

if TYPE_CHECKING:
    from filelock import BaseFileLock

REVIEW_LOCK, REVIEWER = ".review.lock", ".review.txt"
STALE_SECONDS = 60  # no single file takes longer to write
_LOCK, _JOURNAL, _DRAFTS, _EARLIER = "lock", "journal.json", "drafts", "earlier"


def _lock(path: Path) -> "BaseFileLock":
    """The system frees it when its holder is killed."""
    from filelock import FileLock  # slow to import, and --help does without

    return FileLock(path, thread_local=False)


def _is_held(path: Path) -> bool:
    with suppress(TimeoutError), _lock(path).acquire(timeout=0):
        return False
    return True


def _turn(folder: Path) -> "BaseFileLock":
    """Its file is among the temporary ones, and is each user's own, since another's could not be opened."""
    name = hashlib.sha256(os.fsencode(f"{os.path.expanduser('~')}:{real_path(folder)}")).hexdigest()[:32]
    return _lock(Path(tempfile.gettempdir(), f"noisyml-{name}.lock"))


@contextmanager
def all_or_none(
    folder: Path, *, backed_up: Collection[str] = (), outdated: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty folder, whose entries move into ``folder`` if the block ends without an error.

    A second writer of the folder waits until the block has ended. ``backed_up`` names the entries that may
    replace an input, because the caller keeps a copy of it. ``outdated`` files go, unless they are inputs.
    """
    folder, home = folder.expanduser(), existing_folder(real_path(folder))
    # Not a temporary folder: on Windows, its files would keep rights for their owner alone.
    scratch = home / f"{DRAFT_PREFIX}{uuid.uuid4().hex}"
    with _turn(folder):
        finish_interrupted(folder)
        try:
            (scratch / _DRAFTS).mkdir(parents=True)
            with _lock(scratch / _LOCK):
                yield scratch / _DRAFTS
                _commit(scratch, folder, backed_up, outdated)
        except OSError as error:
            raise _naming_the_output(error, scratch, folder) from None
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _naming_the_output(error: OSError, scratch: Path, folder: Path) -> OSError:
    if error.filename is None and error.errno is not None:  # as on a full disk: the last draft has failed
        drafts = sorted((scratch / _DRAFTS).glob("*"), key=lambda draft: draft.stat().st_mtime_ns)
        name = drafts[-1].name if drafts else ""
    elif isinstance(error.filename, str | Path) and scratch in Path(error.filename).parents:
        name = "/".join(Path(error.filename).relative_to(scratch).parts[1:])
    else:
        return error
    return OSError(error.errno, os.strerror(error.errno or 0), str(folder / name))


def _stamp(path: Path) -> list[int] | None:
    return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else None


def _commit(scratch: Path, folder: Path, backed_up: Collection[str], outdated: Collection[str]) -> None:
    drafts, earlier = scratch / _DRAFTS, scratch / _EARLIER
    # New names come first, since one may be the copy of a user's file that another replaces.
    names = sorted((draft.name for draft in drafts.iterdir()), key=lambda n: ((folder / n).exists(), n))
    for name in names:
        check_output(
            folder / name, () if name in backed_up else protected_inputs(), folder=(drafts / name).is_dir()
        )
    removed = []
    for name in (name for name in outdated if name not in names and (folder / name).is_file()):
        with suppress(ValueError):
            check_output(folder / name, protected_inputs())
            removed.append(name)
    folder.mkdir(parents=True, exist_ok=True)
    earlier.mkdir()
    for name in (name for name in names if (folder / name).exists()):
        shutil.copy2(folder / name, earlier / name)
        shutil.copymode(folder / name, drafts / name)
    place, stamps = (
        os.path.relpath(real_path(folder), scratch.parent),
        {n: _stamp(folder / n) for n in names + removed},
    )
    (scratch / "next").write_text(json.dumps({"folder": place, "stamps": stamps, "removed": removed}))
    (scratch / "next").rename(scratch / _JOURNAL)
    try:
        for name in names:
            (drafts / name).replace(folder / name)
        for name in removed:
            (folder / name).replace(earlier / name)
    except BaseException:
        for name in reversed(names + removed):
            if name in names and not (drafts / name).exists():
                (folder / name).replace(drafts / name)
            if (earlier / name).exists() and not (folder / name).exists():
                (earlier / name).replace(folder / name)
        raise


def finish_interrupted(folder: Path) -> None:
    """Finish or clear away what killed writers have left in the folder, or where it was to be made."""
    folder = real_path(folder)
    for home in {existing_folder(folder), existing_folder(folder.parent)}:
        for left in home.glob(f"{DRAFT_PREFIX}*"):
            with suppress(OSError):  # such as another user's
                if left.is_file() and time.time() - left.stat().st_mtime > STALE_SECONDS:
                    left.unlink()
                elif (left / _LOCK).exists() and not _is_held(left / _LOCK):
                    _finish(left)


def _finish(scratch: Path) -> None:
    if (scratch / _JOURNAL).exists():
        journal = json.loads((scratch / _JOURNAL).read_text())
        folder = scratch.parent / journal["folder"]
        if scratch.parent not in (real_path(folder), *real_path(folder).parents):
            return
        for name, stamp in journal["stamps"].items():
            draft, place = scratch / _DRAFTS / Path(name).name, folder / Path(name).name
            if (draft.exists() or name in journal["removed"]) and _stamp(place) not in (None, stamp):
                *_, free = numbered_names(place.with_stem(f"{place.stem}_edited"))
                place.rename(free)
                note(
                    f"{printable(place.name)} was edited after an interrupted write, and is kept as "
                    f"{printable(free.name)}."
                )
            if draft.exists():
                draft.replace(place)
            elif name in journal["removed"]:
                place.unlink(missing_ok=True)
    shutil.rmtree(scratch)


def refuse_during_review(folder: Path) -> None:
    """Raise a ValueError that names the review of this folder, if one is running."""
    if (folder / REVIEW_LOCK).exists() and _is_held(folder / REVIEW_LOCK):
        raise _in_review(folder)


def _in_review(folder: Path) -> ValueError:
    who = (folder / REVIEWER).read_text(errors="replace") if (folder / REVIEWER).exists() else "just started"
    return ValueError(
        f"'noisyml review' is running on {folder} ({printable(who[:200])}). Use that one, or stop it."
    )


@contextmanager
def in_review(folder: Path) -> Iterator[None]:
    """Keep other reviews and audits out of the folder. Its lock is in there, so that other users see it."""
    lock = _lock(folder / REVIEW_LOCK)
    with _turn(folder):
        try:
            lock.acquire(timeout=0)
        except TimeoutError:
            raise _in_review(folder) from None
    try:
        name_reviewer(folder, "")
        yield
    finally:
        (folder / REVIEWER).unlink(missing_ok=True)
        lock.release()
        with _turn(folder), suppress(OSError):
            if not _is_held(folder / REVIEW_LOCK):
                (folder / REVIEW_LOCK).unlink()


def name_reviewer(folder: Path, where: str) -> None:
    write_whole(
        folder / REVIEWER, f"process {os.getpid()}{where}, since {time.strftime('%Y-%m-%d %H:%M')}".encode()
    )
