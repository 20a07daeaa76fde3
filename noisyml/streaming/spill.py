"""Features and texts kept in a temporary file. Plain reads bring them back, since a memory map would grow."""

import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import IO

import numpy as np
from scipy import sparse

from noisyml.cpe.data.features import Matrix, RowSource
from noisyml.streaming.processes import Team


def _file_of(owner: object) -> IO[bytes]:
    """A temporary file that lasts as long as its owner."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    weakref.finalize(owner, file.close)
    return file


class SpilledRows(RowSource):
    """This process's ``parts``, each as (number of its first row, matrix), out of ``n_rows`` in all."""

    def __init__(self, parts: Iterable[tuple[int, Matrix]], n_rows: int, team: Team) -> None:
        self._file = file = _file_of(self)
        self._places, width = [], 0
        for first, part in parts:
            self._places.append((first, file.tell(), sparse.issparse(part), part.shape))
            arrays = (part,) if isinstance(part, np.ndarray) else (part.data, part.indices, part.indptr)
            for values in arrays:
                np.save(file, np.ascontiguousarray(values), allow_pickle=False)
            width = part.shape[1]
        self.shape = n_rows, max(map(int, team.gather(b"%d" % width)))  # a process may have no rows
        self.distributed = team.size > 1

    def chunks(self) -> Iterator[tuple[int, Matrix]]:
        for first, offset, is_sparse, shape in self._places:
            self._file.seek(offset)
            arrays = tuple(np.lib.format.read_array(self._file) for _ in range(3 if is_sparse else 1))
            yield first, sparse.csr_matrix(arrays, shape=shape) if is_sparse else arrays[0]


class SpilledTexts:
    """A text for each row, read when any thread asks for it."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._file, self._ends, self._lock = _file_of(self), array("q", [0]), Lock()
        for text in texts:
            self._ends.append(self._ends[-1] + self._file.write(text.encode(errors="replace")))
        self.shape = (len(self._ends) - 1,)

    def __getitem__(self, row: int) -> str:
        with self._lock:
            self._file.seek(self._ends[row])
            return self._file.read(self._ends[row + 1] - self._ends[row]).decode()

    def __len__(self) -> int:
        return self.shape[0]
