"""The most that the readers accept: past a limit comes a refusal, before memory runs out."""

from typing import NamedTuple

from noisyml.labels.core import MAX_LABEL_CELLS


class Limit(NamedTuple):
    """The largest accepted amount of something."""

    most: int
    unit: str

    def check(self, amount: int, subject: str = "The file") -> None:
        """Refuse an amount past the limit."""
        if amount > self.most:
            raise ValueError(
                f"{subject} goes past the limit of {self.most:,} {self.unit}. Check that the file is intact; "
                "if it is, split it or keep only the part that you need."
            )


UNPACKED_BYTES = Limit(4 * 2**30, "bytes, unpacked")
COMPRESSION = Limit(500, "unpacked bytes per packed byte")
COMPRESSION_APPLIES_FROM = 128 * 2**20
LINE_BYTES = Limit(16 * 2**20, "bytes in a line")
XML_BYTES = Limit(64 * 2**20, "bytes of XML")
ROWS = Limit(50_000_000, "rows")
COLUMNS = Limit(100_000, "columns")
CELLS = Limit(MAX_LABEL_CELLS // 2, "cells")
SPARSE_FEATURES = Limit(10_000_000, "features")
TAGS = Limit(1_000_000, "tags")
NESTING = Limit(32, "levels of nesting")


def check_table(n_rows: int, n_columns: int) -> None:
    """Refuse a dense table that is too large."""
    ROWS.check(n_rows)
    COLUMNS.check(n_columns)
    CELLS.check(n_rows * n_columns)


def check_matrix(n_rows: int, n_columns: int) -> None:
    """Refuse a matrix, which may be sparse, that is too large."""
    ROWS.check(n_rows)
    SPARSE_FEATURES.check(n_columns)


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse content that unpacks to too much."""
    UNPACKED_BYTES.check(unpacked)
    check_compression(unpacked, packed)


def check_compression(unpacked: int, packed: int) -> None:
    """The same for content that is streamed, and so may be of any size."""
    if unpacked > COMPRESSION_APPLIES_FROM:
        COMPRESSION.check(unpacked // max(packed, 1))
