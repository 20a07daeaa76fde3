"""Keep what an encoder has computed, so that no text or picture is encoded twice.

Each encoder has one SQLite file, which maps the checksum of an input to its vector. SQLite's transactions
keep the file whole when two processes write, or one is killed. SQLite does not notice a changed byte, so each
vector is stored with a CRC, and is encoded again if that fails.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from noisyml._base import progress
from noisyml._base.files import cache_folder
from noisyml._base.messages import note

Vectors = NDArray[np.float32]
RECIPE = 2  # part of an encoder's key: raise it with any change to how an input becomes a vector
_LOCK_SECONDS = 60  # how long to wait while another process writes
_CREATE = "CREATE TABLE IF NOT EXISTS checked_vectors (checksum BLOB PRIMARY KEY, vector BLOB, crc INTEGER)"
_SELECT = "SELECT checksum, CAST(vector AS BLOB), crc FROM checked_vectors WHERE checksum = ?"


def cached_vectors(
    encoder_key: str,
    checksums: Sequence[bytes],
    encode: Callable[[list[int]], Vectors],
    batch_size: int,
    description: str,
) -> Vectors:
    """A vector for each checksum. ``encode`` is called, batch by batch, with the positions of new ones."""
    with closing(_Store(cache_folder() / f"{encoder_key}.sqlite")) as store:
        position_of = dict(zip(checksums, range(len(checksums)), strict=True))
        vectors = store.read(list(position_of))
        new = [checksum for checksum in position_of if checksum not in vectors]
        starts = range(0, len(new), batch_size)
        if new:
            with progress.task(description, len(starts)) as advance:
                for start in starts:
                    batch = new[start : start + batch_size]
                    encoded = dict(zip(batch, encode([position_of[key] for key in batch]), strict=True))
                    store.write(encoded)
                    vectors |= encoded
                    advance()
    return np.stack([vectors[checksum] for checksum in checksums])


class _Store:
    """One encoder's file. If it cannot be used, the work goes on without it, after one warning."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection: sqlite3.Connection | None = None
        with self._or_without():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.connection = sqlite3.connect(path, timeout=_LOCK_SECONDS)
            self.connection.execute(_CREATE)

    def read(self, checksums: Sequence[bytes]) -> dict[bytes, Vectors]:
        if self.connection is not None:
            with self._or_without():
                rows = (row for checksum in checksums for row in self.connection.execute(_SELECT, [checksum]))
                return {
                    checksum: np.frombuffer(vector, dtype="<f4")
                    for checksum, vector, crc in rows
                    if vector and crc == zlib.crc32(checksum + vector)
                }
        return {}

    def write(self, vectors: dict[bytes, Vectors]) -> None:
        if self.connection is not None:
            packed = {checksum: vector.astype("<f4").tobytes() for checksum, vector in vectors.items()}
            rows = [(checksum, vector, zlib.crc32(checksum + vector)) for checksum, vector in packed.items()]
            with self._or_without(), self.connection:
                self.connection.executemany("INSERT OR REPLACE INTO checked_vectors VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        if self.connection is not None:
            self.connection.close()
        self.connection = None

    @contextmanager
    def _or_without(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            note(
                f"The cache {self.path} cannot be used ({error}), so the next run will encode everything "
                "again. Delete that file, or set NOISYML_CACHE to another folder."
            )
            self.close()
