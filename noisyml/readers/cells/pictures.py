"""Pictures that a table holds in its cells. They are unpacked into the cache, and then go by their paths."""

import hashlib
from collections.abc import Mapping

from noisyml._base.files import cache_folder, write_whole


def is_stored_picture(cell: object) -> bool:
    """Hugging Face stores a picture, and also a sound, as its bytes and its path."""
    is_stored = isinstance(cell, Mapping) and cell.keys() == {"bytes", "path"}
    content = cell["bytes"] if isinstance(cell, Mapping) and is_stored else None
    return isinstance(content, bytes) and not (
        content.startswith((b"fLaC", b"OggS", b"ID3")) or b"WAVE" in content[:12]
    )


def as_path(cell: object) -> object:
    """The path of a picture that is stored in the cell. Any other cell stays as it is."""
    content = cell.get("bytes") if isinstance(cell, Mapping) else cell
    if not isinstance(content, bytes):
        return cell.get("path") if isinstance(cell, Mapping) else cell
    path = cache_folder() / "pictures" / hashlib.sha256(content).hexdigest()
    if not (path.is_file() and path.stat().st_size == len(content)):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(path, content, syncs=False)
    return str(path.absolute())
