"""Interpret a table's columns as features, labels and ids."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml.labels import Labels, Tag
from noisyml.labels.matrix import is_missing
from noisyml.labels.names import name_key, quote
from noisyml.readers.columns import Names, Roles, assign_roles
from noisyml.readers.files import naming, note, option
from noisyml.readers.label_columns import read_labels
from noisyml.readers.numbers import read_numbers
from noisyml.readers.table import Table

RawFeatures: TypeAlias = np.ndarray | sparse.csr_matrix | pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What :func:`read_dataset` found in a file.

    Attributes
    ----------
    X : ndarray, sparse matrix or DataFrame
        Rows × features. A matrix where all features are numbers, with NaN for a gap. Otherwise a DataFrame
        of numbers, categories and texts, indexed by :attr:`ids`, for a ``Featurizer``.
    labels : Labels
        The labels with their tag names and row ids. Without label columns, it has no tags.
    feature_names : list of str
        The names of the columns of X.
    text_columns : list of str
        Those among them that were named as text.
    texts : list of str or None
        Each row's text columns, joined by a line break; None without text columns.
    row_groups : ndarray or None
        The group of each row, where rows must share a fold.
    label_columns : list of str
        The columns that the labels came from.
    is_test : ndarray of bool or None
        The publisher's split, where an ``.npz`` file has one.
    Y_noisy : ndarray or None
        The observed labels, where an ``.npz`` file has them beside the reference labels.
    """

    X: RawFeatures
    labels: Labels
    feature_names: list[str]
    text_columns: list[str] = field(default_factory=list)
    texts: list[str] | None = None
    row_groups: NDArray[np.intp] | None = None
    label_columns: list[str] = field(default_factory=list)
    is_test: NDArray[np.bool_] | None = None
    Y_noisy: np.ndarray | None = None

    @cached_property
    def Y(self) -> np.ndarray:
        """Rows × tags of 0 and 1; floats with NaN if any cell is unknown."""
        return plain_matrix(self.labels)

    @property
    def tags(self) -> list[Tag]:
        """The names of the columns of Y."""
        return list(self.labels.tags)

    @property
    def ids(self) -> pd.Index:
        """Each row's id; without an id column, its position counted from 0."""
        return self.labels.row_ids

    def __repr__(self) -> str:
        return f"Dataset({self.X.shape[0]:,} rows, {self.X.shape[1]:,} features, {len(self.tags):,} tags)"


def plain_matrix(labels: Labels) -> np.ndarray:
    """Labels as integers, or as floats with NaN if any cell is unknown."""
    return labels.values if labels.complete else labels.to_array()


def to_dataset(
    table: Table,
    *,
    tags: Sequence[Tag] | None = None,
    tag_separator: str | None = None,
    blank: str | None = None,
    **columns: Names | None,
) -> Dataset:
    """Interpret a table, or one batch of a larger one. The options are those of :func:`read_dataset`.

    ``labels=()`` reads no labels, and ``features=()`` no features. With ``tags``, every batch gets the
    same columns.
    """
    with naming(table.path):
        roles = assign_roles(list(table.frame.columns), **columns)  # type: ignore[arg-type]
        if not roles.features and columns.get("features") is None:
            raise ValueError(
                f"No column is left to learn from. Check {option('labels')} and {option('ignore')}."
            )
        return build_dataset(table, roles, tags, tag_separator, blank)


def build_dataset(
    table: Table, roles: Roles, tags: Sequence[Tag] | None, tag_separator: str | None, blank: str | None
) -> Dataset:
    """Read each column for its part."""
    ids = _read_ids(table, roles.id)
    labels = replace(read_labels(table, roles.labels, tags, tag_separator, blank), index=ids)
    columns: dict[str, pd.Series | np.ndarray] = {}
    for name in roles.features:
        columns |= _read_feature(table, name, roles)
    if all(column.dtype.kind == "f" for column in columns.values()):
        X = np.column_stack(list(columns.values())) if columns else np.empty((labels.shape[0], 0))
    else:
        X = pd.DataFrame(columns).set_axis(labels.row_ids)
    return Dataset(
        X,
        labels,
        feature_names=list(columns),
        text_columns=roles.text,
        texts=joined_texts([columns[name] for name in roles.text]) if roles.text else None,
        row_groups=None if roles.fold_by is None else _read_groups(table.frame[roles.fold_by]),
        label_columns=roles.labels,
    )


def cell_text(cell: object) -> str:
    """A cell as text: "" if it is empty, and the items of a list joined by spaces."""
    if isinstance(cell, list | tuple | np.ndarray):
        return " ".join(map(cell_text, cell))
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if is_missing(cell) or cell is pd.NaT else str(cell)


def joined_texts(columns: Iterable[Iterable[object]]) -> list[str]:
    """For each row, its cells in these columns with a line break between them."""
    return ["\n".join(filter(None, map(cell_text, cells))) for cells in zip(*columns, strict=True)]


def _texts(column: pd.Series) -> pd.Series:
    return pd.Series([cell_text(cell) for cell in column.tolist()], dtype=object)


def _read_ids(table: Table, name: str | None) -> pd.Index | None:
    if name is None:
        starts_later = table.format == "parquet" and len(table.lines) and table.lines[0] > 0
        return pd.RangeIndex(table.lines[0], table.lines[-1] + 1) if starts_later else None
    cells = table.frame[name].tolist()
    if not all(type(cell) is int for cell in cells):
        cells = [cell_text(cell).strip() for cell in cells]
    ids = pd.Index(cells, name=name)
    remedy = f"Give every row its own id, or leave out {option('id')}"
    if "" in cells:
        raise ValueError(f"The id column {quote(name)} is empty at {table.where(cells.index(''))}. {remedy}.")
    if not ids.is_unique:
        again = int(ids.duplicated().argmax())
        raise ValueError(
            f"The id {quote(cells[again])} stands at both {table.where(cells.index(cells[again]))} and "
            f"{table.where(again)}. {remedy}; {option('fold_by')} is for rows that belong together."
        )
    return ids


def _read_groups(column: pd.Series) -> NDArray[np.intp]:
    """Number the groups; a row with an empty cell is a group of its own."""
    keys = [name_key(text) or row for row, text in enumerate(_texts(column))]
    return pd.factorize(np.array(keys, dtype=object))[0]


def _read_feature(table: Table, name: str, roles: Roles) -> dict[str, pd.Series | np.ndarray]:
    """The columns of X that one column of the table gives."""
    column = table.frame[name]
    if name in roles.text:
        return {name: _texts(column)}
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "M":
        return {name: column}
    if name in roles.categories:
        return {name: _texts(column).str.strip().astype("category")}
    if column.dtype == object and any(isinstance(cell, list | dict | np.ndarray) for cell in column):
        return _read_vectors(table, name)
    numbers = read_numbers(column, table.where, table.decimal)
    if numbers is None:
        return {name: _texts(column).str.strip()}
    if name_key(name) == "id":
        note(f"The column {quote(name)} is used as a feature. If it names the rows, set {option('id')}.")
    return {name: numbers}


def _read_vectors(table: Table, name: str) -> dict[str, pd.Series | np.ndarray]:
    """A column of equally long lists of numbers, such as embeddings, as ``name[0]``, ``name[1]``, ..."""
    vectors: list[np.ndarray] = []
    for row, cell in enumerate(table.frame[name]):
        flat = isinstance(cell, np.ndarray) or (
            isinstance(cell, list) and not any(isinstance(x, list) for x in cell)
        )
        vector = np.asarray(cell if flat else None)
        if vector.dtype.kind not in "biuf" or (vectors and vector.shape != vectors[0].shape):
            raise ValueError(
                f"Column {quote(name)} holds {quote(cell)} at {table.where(row)}. Lists can be features "
                f"only if all hold equally many numbers. Name the column in {option('text')} or "
                f"{option('ignore')}."
            )
        vectors.append(vector)
    matrix = np.stack(vectors)
    matrix = matrix.astype(np.result_type(matrix, np.float32), copy=False)
    return {f"{name}[{at}]": matrix[:, at] for at in range(matrix.shape[1])}
