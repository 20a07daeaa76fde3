"""The column ``key`` of a sheet: one word that says which row and tag a line was written for.

It starts with a letter, so no spreadsheet takes it for a number or a date. Its parts are joined by hyphens,
and each is a letter and a hexadecimal number: ``k7fd7367b-rd7-c91f0-d3c5e0a9b71d24f68-t5b1e07c2``.
"""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from noisyml.labels import Labels
from noisyml.labels.names import name_key, quote
from noisyml.readers.content import RowContent
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.table import Table
from noisyml.review.sheets.columns import texts_under
from noisyml.review.sheets.rows import tags_on

_LETTERS = "krcdnetwsp"  # one for each field of Key, in order
_START = re.compile(r"k[0-9a-f]{8}(-|$)")
_WHOLE = re.compile(rf"k[0-9a-f]{{8}}(-[{_LETTERS[1:]}][0-9a-f]{{1,16}})*")


@dataclass(frozen=True)
class Key:
    """What a line's key says. A part is None where the key lacks it; the first release wrote only one."""

    labels: int  # the checksum of the row's number and its given labels, which it does not reveal
    row: int | None = None  # the row's position when the sheet was written
    columns: int | None = None  # the checksum of the names of the columns that the digest covers
    digest: int | None = None  # that of all of the row but its labels
    copies: int | None = None  # how many rows were the same apart from their labels, if several
    spelling: int | None = None  # the checksum of the row as written, if others differ from it only in that
    tag: int | None = None  # the checksum of the name under tag, or of the suggested class
    other_tag: int | None = None  # that of the name under swap_with, or of the given class
    sheet: int | None = None  # that of all the sheet's suggestions, which shows whether any was edited
    population: int | None = None  # on a sheet of rows to check: how many rows they were drawn from

    def __str__(self) -> str:
        pairs = zip(_LETTERS, vars(self).values(), strict=True)
        parts = [f"{letter}{value:x}" for letter, value in pairs if value is not None]
        return "-".join([f"k{self.labels:08x}", *parts[1:]])


def checksum(texts: Iterable[object]) -> int:
    """A CRC-32 of a list of texts."""
    return zlib.crc32("\0".join(map(str, texts)).encode(errors="replace"))


def columns_part(columns: Iterable[str], is_merged: bool) -> int:
    """``Key.columns`` for a digest that covers these columns."""
    return checksum([is_merged, *sorted(columns)])


def labels_part(labels: Labels, row: int, number: int) -> int:
    """``Key.labels`` for a row that had the position ``number``."""
    content = repr([int(number), *sorted(map(name_key, tags_on(labels, row)))])
    return zlib.crc32(content.encode(errors="replace"))


def frame_checksum(frame: pd.DataFrame) -> int:
    """``Key.sheet`` for a sheet with these cells beside its keys. Sorting the lines leaves it as it is."""
    return int(RowContent.of(frame).digests.sum()) % 2**32


def is_as_written(table: Table) -> bool:
    """Whether a sheet's keys prove that it has just the lines and cells that it was written with."""
    cells = table.frame.drop(columns=column_named(table, "key") or [])
    return {key and key.sheet for key in read_keys(table)} == {frame_checksum(cells)}


def row_keys(labels: Labels, content: RowContent | None, rows: Sequence[int]) -> list[Key]:
    """A key for each of these rows. Without the rows' ``content``, it holds no digest."""
    keys = {row: Key(labels_part(labels, row, row), row) for row in set(rows)}
    if content is None or not keys:
        return [keys[row] for row in rows]
    digests = {row: int(content.digests[row]) for row in keys}
    columns = columns_part(content.columns, content.is_merged)
    alike = rows_by_digest(content, digests.values())
    spellings = spelling_parts(content, [row for same in alike.values() if len(same) > 1 for row in same])
    counts = {digest: Counter(map(spellings.get, same)) for digest, same in alike.items()}
    for row, digest in digests.items():
        copies = counts[digest][spellings.get(row)]
        keys[row] = replace(
            keys[row],
            columns=columns,
            digest=digest,
            copies=copies if copies > 1 else None,
            spelling=spellings[row] if len(counts[digest]) > 1 else None,
        )
    return [keys[row] for row in rows]


def sample_keys(labels: Labels, content: RowContent | None, rows: Sequence[int]) -> list[str]:
    """``row_keys`` as a sheet of rows to check has them."""
    return [str(replace(key, population=labels.shape[0])) for key in row_keys(labels, content, rows)]


def rows_by_digest(content: RowContent, digests: Iterable[int]) -> dict[int, list[int]]:
    """The rows that have each of these digests."""
    found: dict[int, list[int]] = {digest: [] for digest in digests}
    wanted = np.array(list(found), dtype=np.uint64)
    for row in np.flatnonzero(np.isin(content.digests, wanted, kind="sort")).tolist():
        found[int(content.digests[row])].append(row)
    return found


def spelling_parts(content: RowContent, rows: Iterable[int]) -> dict[int, int]:
    """``Key.spelling`` for each of these rows."""
    return {row: checksum(cells) for row, cells in content.cells(rows).items()}


def read_keys(table: Table) -> list[Key | None]:
    """Each line's key; None where the cell is empty, or the column is someone else's."""
    names = dict(zip(_LETTERS, (field.name for field in fields(Key)), strict=True))
    keys: list[Key | None] = []
    for at, cell in enumerate(map(str.lower, texts_under(table, "key"))):
        if _WHOLE.fullmatch(cell):
            keys.append(Key(**{names[part[0]]: int(part[1:], 16) for part in cell.split("-")}))
        elif _START.match(cell):
            raise ValueError(
                f"The key {quote(cell)} at {table.where(at)} is damaged. Restore it, or clear it."
            )
        else:
            keys.append(None)
    return keys
