"""Labels written row by row, as lists of tag names or indices."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml.labels.core import Labels, all_known, check_size, describe_row
from noisyml.labels.matrix import cell_values, from_array, is_missing
from noisyml.labels.names import (
    Tag,
    find_names,
    name_key,
    name_some,
    plain,
    quote,
    undecorated,
    visible,
    whole_number,
)
from noisyml.labels.text import find_separator, split_cell

_MAX_INDEX = 10_000_000  # a larger number in a list of tags is an id, not a column
_ANSWER_FAMILIES = (
    {"yes", "no", "y", "n", "true", "false"},
    {"true", "false", "t", "f"},
    {"ja", "nein", "wahr", "falsch"},
    {"oui", "non", "vrai", "faux"},
    {"sí", "no"},
)


@dataclass(frozen=True)
class FlatRows:
    """Rows of any length, flattened: ``items[i]`` stands in row ``owners[i]``."""

    items: NDArray[np.object_]
    owners: NDArray[np.intp]
    lengths: NDArray[np.intp]
    missing: NDArray[np.bool_]  # rows that were None or NaN
    ordered: bool  # no row was a set
    name: str
    index: pd.Index | None
    separator: str | None  # what the cells of text were split at

    def where(self, is_meant: NDArray[np.bool_]) -> str:
        """The row of the first of these items, for a message."""
        return describe_row(int(self.owners[is_meant.argmax()]), self.index)

    def without(self, is_dropped: NDArray[np.bool_]) -> "FlatRows":
        """With None, which lists skip, in place of these items."""
        return replace(self, items=np.where(is_dropped, np.array(None), self.items))


def split_rows(cells: Sequence[object], separator: str | None, name: str, index: pd.Index | None) -> FlatRows:
    """Flatten rows that are each a collection, a cell of text, or missing."""
    texts = {cell for cell in cells if isinstance(cell, str)}
    if texts and separator is None:
        separator = find_separator(cells, name, index)
    split = {text: split_cell(text, separator) for text in texts}
    rows = [split[cell] if isinstance(cell, str) else _items(cell, bool(texts)) for cell in cells]
    lengths = np.fromiter(map(len, rows), dtype=np.intp, count=len(rows))
    return FlatRows(
        items=np.fromiter(chain.from_iterable(rows), dtype=object, count=lengths.sum()),
        owners=np.repeat(np.arange(len(rows)), lengths),
        lengths=lengths,
        missing=np.fromiter(map(is_missing, cells), dtype=bool, count=len(rows)),
        ordered=not any(isinstance(cell, set | frozenset) for cell in cells),
        name=name,
        index=index,
        separator=separator,
    )


def _items(cell: object, as_text: bool) -> Sequence[object]:
    if is_missing(cell):
        return ()
    if isinstance(cell, list | tuple):
        return cell
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, Iterable) and not isinstance(cell, bytes | Mapping):
        return list(cell)
    return [str(cell) if as_text and isinstance(cell, Real) else cell]


def are_answers(words: Iterable[str]) -> bool:
    """Whether words for 0 and 1 belong together, as "ja" and "nein" do; "ja" and "no" name languages."""
    keys = {key for word in words if (key := word.strip().casefold()).isalpha()}
    return any(keys <= family for family in _ANSWER_FAMILIES)


def is_matrix(rows: FlatRows, n_tags: int | None) -> bool:
    """Whether the rows are those of a 0/1 matrix, even a faulty one, and not lists of tags."""
    if not rows.ordered or rows.items.size == 0:
        return False
    widths = np.unique(rows.lengths[~rows.missing])
    numbers = cell_values(rows.items)
    written = (numbers == 0) | (numbers == 1)
    if not are_answers({item for item in rows.items[written] if isinstance(item, str)}):
        return False
    binary = written | np.isnan(numbers)
    if len(widths) == 1 and binary.all():
        return not rows.missing.any() or (widths[0] > 1 if n_tags is None else widths[0] == n_tags)
    if len(widths) > 1 and not binary.all():
        return False
    # A list of tags has no cause to hold 0 or 1 twice.
    return repeats_an_item(rows.owners[written], rows.items[written])


def repeats_an_item(owners: NDArray[np.intp], items: np.ndarray) -> bool:
    """Whether any row holds the same item twice."""
    return bool(pd.DataFrame({"row": owners, "item": items}).duplicated().any())


def matrix_from_rows(rows: FlatRows) -> Labels:
    """Read the rows as a 0/1 matrix, in which a missing row is unknown."""
    width = int(np.bincount(rows.lengths[~rows.missing], minlength=1).argmax())
    odd = np.flatnonzero((rows.lengths != width) & ~rows.missing)
    if odd.size:
        raise ValueError(
            f"{rows.name} looks like a 0/1 matrix of {width} columns, but {describe_row(odd[0], rows.index)} "
            f"has {rows.lengths[odd[0]]} values. Complete it, or use as_labels(form='lists') for lists of "
            "tags."
        )
    cells = np.full((len(rows.lengths), width), None, dtype=object)
    cells[~rows.missing] = rows.items.reshape(int((~rows.missing).sum()), width)
    return from_array(cells, rows.name, rows.index)


def lists_from_rows(rows: FlatRows, tags: tuple[Tag, ...] | None, n_tags: int | None) -> Labels:
    """Read the rows as lists of names or of indices, in which a missing row has no tags."""
    codes, distinct = _distinct(rows)
    names = [item for item in distinct if isinstance(item, str)]
    if len(names) == len(distinct) and not _are_indices(names, tags, n_tags):
        tags = _vocabulary(names, codes, rows.name) if tags is None else tags
        columns = _name_columns(names, codes, tags, rows)
    else:
        columns = _indices(distinct, codes, rows)
        as_names = [at for at in find_names(columns, tags or ()) if at is not None]
        if len(as_names) == len(columns):  # the tags are themselves named by these numbers
            columns = as_names
        size = _count_columns(columns, codes, n_tags, rows)
        tags = tuple(range(size)) if tags is None else tags
    check_size(len(rows.lengths), len(tags), rows.name)
    values = np.zeros((len(rows.lengths), len(tags)), dtype=np.uint8)
    written = codes >= 0
    values[rows.owners[written], np.array(columns, dtype=np.intp)[codes[written]]] = 1
    return Labels(values, all_known(values.shape), tags, rows.index)


def _distinct(rows: FlatRows) -> tuple[NDArray[np.intp], list[Tag]]:
    """The distinct items and each item's number among them; -1 for the padding None, NaN or ''."""
    for item, row in zip(rows.items, rows.owners.tolist(), strict=True):
        if not (isinstance(item, str | int | Real) or is_missing(item)):
            raise ValueError(
                f"{rows.name} holds {quote(item)} at {describe_row(row, rows.index)}, which is neither a "
                "tag name nor an index. Give one flat list of tags per row."
            )
    items = [None if isinstance(item, str) and not item.strip() else item for item in rows.items]
    codes, found = pd.factorize(np.array(items, dtype=object))
    distinct = [plain(item) for item in found]
    whole = [whole_number(item) if isinstance(item, str) else None for item in distinct]
    if all(whole):  # 2 and 2.0 are one tag; but beside 2.1 they could be versions
        renumbered, found = pd.factorize(np.array(whole, dtype=object))
        codes, distinct = np.append(renumbered, -1)[codes], list(found)
    return codes, distinct


def _are_indices(names: list[str], tags: tuple[Tag, ...] | None, n_tags: int | None) -> bool:
    """Numbers written as text are names, unless the tags are known and only indices fit them."""
    if n_tags is None or not all(map(_is_digits, names)):
        return False
    if tags is None:
        return len(names) != n_tags
    return not any(isinstance(tag, str) and _is_digits(tag) for tag in tags)


def _is_digits(name: str) -> bool:
    return name.isascii() and name.isdecimal() and len(name) < 19


def _vocabulary(names: list[str], codes: NDArray[np.intp], name: str) -> tuple[Tag, ...]:
    """The sorted tag names; of spellings with the same :func:`name_key`, the most frequent."""
    spellings: dict[str, Counter[str]] = {}
    for text, count in zip(names, np.bincount(codes[codes >= 0]), strict=True):
        spelling = " ".join(unicodedata.normalize("NFC", text).split())
        spellings.setdefault(name_key(undecorated(visible(text))), Counter())[spelling] += int(count)
    if merged := [" = ".join(counts) for counts in spellings.values() if len(counts) > 1]:
        note(f"In {name}, these spellings count as one tag: {name_some(merged, width=200)}.")
    tags = [
        max(counts, key=lambda text: (undecorated(text) == text, counts[text], text == key))
        for key, counts in spellings.items()
    ]
    return tuple(sorted(tags, key=int) if all(map(_is_digits, tags)) else sorted(tags))


def _name_columns(
    names: list[str], codes: NDArray[np.intp], tags: tuple[Tag, ...], rows: FlatRows
) -> list[int]:
    columns = find_names(names, tags)
    if unmatched := [code for code, column in enumerate(columns) if column is None]:
        raise ValueError(
            f"{rows.name} has the unknown tag {name_some(names[code] for code in unmatched)}, first at "
            f"{rows.where(codes == unmatched[0])}. Use only the tags {name_some(tags, 10)}."
        )
    return [column for column in columns if column is not None]


def _indices(items: list[Tag], codes: NDArray[np.intp], rows: FlatRows) -> list[int]:
    for code, item in enumerate(items):
        if not (_is_digits(item) if isinstance(item, str) else item >= 0 and item % 1 == 0):
            raise ValueError(
                f"{rows.name} holds {quote(item)} at {rows.where(codes == code)}. Write every row as tag "
                "names, or every row as indices counted from 0, or all as a matrix of 0 and 1."
            )
    return [int(item) for item in items]


def _count_columns(columns: list[int], codes: NDArray[np.intp], n_tags: int | None, rows: FlatRows) -> int:
    largest = max(columns, default=-1)
    if largest < (_MAX_INDEX if n_tags is None else n_tags):
        return largest + 1 if n_tags is None else n_tags
    found = f"{rows.name} has the tag index {largest} at {rows.where(codes == columns.index(largest))}"
    if n_tags is None:
        raise ValueError(f"{found}, too large for a column number. If it is a name, write it as text.")
    raise ValueError(
        f"{found}, which exceeds the {n_tags} columns (0 to {n_tags - 1}). Count indices from 0; if yours "
        "start at 1, subtract 1."
    )
