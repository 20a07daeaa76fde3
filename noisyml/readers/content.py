"""All of each row but its labels, and a 64-bit digest of that.

The digest is a sum over the row's cells, each hashed with its column's name. It is the same after the rows or
columns are sorted, and after the file is saved again with its numbers or spaces written in another way.
Sheets hold these digests, so the arithmetic must never change.
"""

import unicodedata
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pandas.util import hash_array
from scipy import sparse

from noisyml._base.threads import MOST_THREADS, map_in_threads
from noisyml.readers.cells.values import cell_text

Digests = NDArray[np.uint64]

_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d{1,3})?$"
_GAPS = pa.array(["", "na", "n/a", "nan", "null", "none"])  # what pandas reads as missing and saves as empty
_FRACTION_DIGITS = 6  # the fewest digits that a spreadsheet saves of a number that is not whole
_TINY = 1e-300  # a smaller number cannot be scaled up to that many digits
_WHOLE = hash_array(hash_array(np.array([0.5])))[0]  # stands for the scale of a number that is not rounded


class RowContent:
    """The cells of a data file outside its label columns. ``columns`` names what the digests cover.

    ``batches`` yields the table's rows in order; ``rows`` picks the data's among them, if not all.
    """

    is_merged = False  # whether a row can take several lines of the file

    def __init__(
        self,
        batches: Callable[[], Iterable[pd.DataFrame]],
        columns: Sequence[str],
        rows: NDArray[np.intp] | None = None,
    ) -> None:
        self._batches, self.columns, self._rows = batches, sorted(columns), rows

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "RowContent":
        return cls(lambda: [frame], list(frame.columns))

    @cached_property
    def digests(self) -> Digests:
        parts = []
        for batch in self._batches():
            columns = [batch[name] for name in self.columns]
            shares = [columns[first::MOST_THREADS] for first in range(min(len(columns), MOST_THREADS))]
            parts.append(sum(map_in_threads(_hash_rows, shares), np.zeros(len(batch), dtype=np.uint64)))
        return np.concatenate(parts) if self._rows is None else np.concatenate(parts)[self._rows]

    def cells(self, rows: Iterable[int]) -> dict[int, list[str]]:
        """These rows' cells as they are written."""
        wanted = np.array(sorted(set(rows)), dtype=np.intp)
        places, first, cells = wanted if self._rows is None else self._rows[wanted], 0, {}
        for batch in self._batches() if wanted.size else ():
            inside = (places >= first) & (places < first + len(batch))
            part = batch.iloc[places[inside] - first]
            columns = [list(map(whole_text, part[name].tolist())) for name in self.columns]
            for at, row in enumerate(wanted[inside].tolist()):
                cells[row] = [column[at] for column in columns]
            first += len(batch)
        return cells

    def column(self, name: str) -> list[str]:
        """One of the ``columns``, as it is written."""
        cells = [whole_text(cell).strip() for batch in self._batches() for cell in batch[name].tolist()]
        return cells if self._rows is None else [cells[row] for row in self._rows]


class SparseContent(RowContent):
    """Sparse numbers, beside other columns. Which of the first there are depends on the rows, so ``columns``
    names only the others."""

    def __init__(self, X: sparse.csr_matrix, names: Sequence[str], others: RowContent) -> None:
        super().__init__(others._batches, others.columns, others._rows)
        self._X, self._names = X, names

    @cached_property
    def digests(self) -> Digests:
        X = self._X
        cells = _with_names(_hash_numbers(X.data.astype(np.float64)), _hash_texts(self._names)[X.indices])
        sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells * (X.data != 0), dtype=np.uint64)])
        return np.diff(sums[X.indptr]) + super().digests

    def cells(self, rows: Iterable[int]) -> dict[int, list[str]]:
        X, cells = self._X, super().cells(rows)
        for row, own in cells.items():
            span = range(X.indptr[row], X.indptr[row + 1])
            own += sorted(f"{self._names[X.indices[at]]}:{X.data[at]}" for at in span if X.data[at])
        return cells


def plain_spaces(text: str) -> str:
    """The text with one space for each run of spaces and line breaks, and its accents composed."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def whole_text(cell: object) -> str:
    """A cell as text that leaves nothing out. Binary data and arrays of numbers give their checksum."""
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
        return f"#{zlib.crc32(cell.astype(np.float64).tobytes()):x}"
    if isinstance(cell, bytes):
        try:  # as the readers do where all of a batch is text; a cell must not depend on its batch
            return cell.decode()
        except UnicodeDecodeError:
            return f"#{zlib.crc32(cell):x}"
    if isinstance(cell, Mapping):
        return " ".join(sorted(f"{key}:{whole_text(value)}" for key, value in cell.items()))
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(whole_text, cell))
    return cell_text(cell).encode(errors="replace").decode()


def _with_names(cells: Digests, names: Digests) -> Digests:
    """An empty cell has the hash 0, and keeps it."""
    return hash_array(cells ^ names) * (cells != 0)


def _hash_rows(columns: Sequence[pd.Series]) -> Digests:
    hashes = (_with_names(_hash_column(column), _hash_texts([column.name])) for column in columns)
    return sum(hashes, np.zeros(len(columns[0]), dtype=np.uint64))


def _hash_texts(texts: Iterable[str]) -> Digests:
    return hash_array(np.array(list(map(whole_text, texts)), dtype=object), categorize=False)


def _hash_numbers(numbers: NDArray[np.float64]) -> Digests:
    """Whole numbers count in full, since they may be ids. Others count by their first digits."""
    digits, shifts = numbers + 0.0, np.full(len(numbers), _WHOLE)
    parts = np.flatnonzero(np.isfinite(numbers) & (numbers != np.floor(numbers)) & (abs(numbers) > _TINY))
    shift = _FRACTION_DIGITS - 1 - np.floor(np.log10(np.abs(numbers[parts]))) + 0.0
    # The small addend keeps a number that ends in 5 from rounding either way with its last bit.
    digits[parts] = np.floor(np.abs(numbers[parts]) * 10.0**shift + 0.5 + 1e-6) * np.sign(numbers[parts])
    shifts[parts] = hash_array(hash_array(shift))
    return (hash_array(digits) ^ shifts) * ~np.isnan(numbers)


def _hash_column(column: pd.Series) -> Digests:
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return _hash_numbers(np.where(np.isinf(numbers), np.nan, numbers))
    is_text = isinstance(column.dtype, pd.StringDtype) and column.dtype.storage != "python"
    cells = pa.array(column if is_text else list(map(whole_text, column.tolist())), pa.large_string())
    cells = pc.utf8_trim_whitespace(pc.fill_null(cells, ""))
    lower = pc.ascii_lower(cells)
    is_number = np.asarray(pc.match_substring_regex(lower, _NUMBER))
    is_other = ~is_number & ~np.asarray(pc.is_in(lower, _GAPS))
    hashes = np.zeros(len(column), dtype=np.uint64)
    written = pc.utf8_ltrim(pc.replace_substring(lower.filter(pa.array(is_number)), ",", "."), "+")
    hashes[is_number] = _hash_numbers(np.asarray(pc.cast(written, pa.float64())))
    texts = pc.if_else(pc.is_in(lower, pa.array(["true", "false"])), lower, cells).filter(pa.array(is_other))
    hashes[is_other] = _hash_texts(map(plain_spaces, texts.to_pylist()))
    return hashes


def exact_hashes(column: pd.Series) -> Digests:
    """A hash of each cell that any change alters."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        return hash_array(column.to_numpy())
    return _hash_texts(column.tolist())
