"""Writing a file whole or not at all. Every package may use this."""

import uuid
from pathlib import Path
from typing import Any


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
