"""Find columns that merely repeat the labels."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Option, note
from noisyml.labels import Labels, Tag
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import find_names, name_key, name_some
from noisyml.readers.cells.values import cell_text, distinct_cells
from noisyml.readers.dataset import Dataset
from noisyml.readers.table import Table

_ROWS_EACH_WAY = 3  # a tag is on and off on at least this many rows, or a match could be chance
_ROWS_TO_TELL = 20  # in a shorter file any match could be, unless the names match too
_MANY_FEATURES = 200  # among more features than this, one may truly mark a tag, as a motif marks a protein
_NEARLY_ALL = 0.8  # but not for this share of the tags
_GLANCE_ROWS = 256  # this many rows rule out most columns


def warn_of_copies(dataset: Dataset, file_name: str, are_named: bool) -> None:
    """Warn of features that give the labels away. Among those that the user named, one may be that good."""
    labels, names = dataset.labels, dataset.feature_names
    if not labels.tags:
        return
    copies = _copying_columns(_dense_columns(dataset), labels)
    copied = {tag for tags in copies.values() for tag in tags}
    if (are_named or len(names) > _MANY_FEATURES) and len(copied) < _NEARLY_ALL * len(labels.tags):
        copies = {name: tags for name, tags in copies.items() if _share_a_name(name, tags)}
    if copies:
        note(
            f"{file_name}: the features {name_some(copies, 10)} copy the labels, so no label can look "
            "wrong. Name them in ",
            Option("ignore"),
            ".",
        )


def label_copies(table: Table, dataset: Dataset) -> list[str]:
    """The columns of a whole table that repeat the labels of the data set read from it."""
    if dataset.origin is None:
        return []
    frame = table.frame.iloc[dataset.origin.records]
    others = ((str(name), column) for name, column in frame.items() if name not in dataset.label_columns)
    return list(_copying_columns(others, dataset.origin.record_labels))


def _dense_columns(dataset: Dataset) -> Iterator[tuple[str, pd.Series]]:
    """The features that could be copies."""
    X, names = dataset.X, dataset.feature_names
    if isinstance(X, pd.DataFrame):
        yield from ((name, X[name]) for name in names if name != dataset.image_column)
        return
    if not isinstance(X, np.ndarray):
        counts = dataset.labels.values.sum(axis=0)
        X = X.tocsc()
        for at in np.flatnonzero(np.isin(np.diff(X.indptr), counts[counts >= _ROWS_EACH_WAY])):
            rows = X.indices[X.indptr[at] : X.indptr[at + 1]]
            if dataset.labels.values[rows[:_GLANCE_ROWS]].all(axis=0).any():
                yield names[at], pd.Series(X[:, [at]].toarray().ravel())
        return
    glance = X[:_GLANCE_ROWS]
    is_binary = ((glance == 0) | (np.abs(glance) == 1) | np.isnan(glance)).all(axis=0)
    is_coded = (glance % 1 == 0).all(axis=0) & (len(names) <= _MANY_FEATURES)
    yield from ((names[at], pd.Series(X[:, at])) for at in np.flatnonzero(is_binary | is_coded))


def _copying_columns(columns: Iterator[tuple[str, pd.Series]], labels: Labels) -> dict[str, Sequence[Tag]]:
    """For each column that equals a tag or its opposite, or that spells out each row's tags: those tags."""
    n_rows, counts = labels.shape[0], labels.values.sum(axis=0)
    patterns: dict[bytes, list[Tag]] = {}
    for at in np.flatnonzero((counts > 0) & (counts < n_rows)):
        patterns.setdefault(_pattern(labels.values[:, at] == 1), []).append(labels.tags[at])
    label_sets: NDArray[np.intp] | None = None
    copies: dict[str, Sequence[Tag]] = {}
    for name, column in columns:
        glance = column.iloc[:_GLANCE_ROWS]
        if len(glance) == _GLANCE_ROWS and len(distinct_cells(glance)[1]) == _GLANCE_ROWS:
            continue
        codes, cells = distinct_cells(column)
        is_on = np.array([cell_value(cell) == 1 for cell in cells])[codes] if len(cells) == 3 else codes == 0
        if len(cells) <= 3 and (tags := patterns.get(_pattern(is_on))):
            is_proof = n_rows >= _ROWS_TO_TELL and _ROWS_EACH_WAY <= is_on.sum() <= n_rows - _ROWS_EACH_WAY
            if is_proof or _share_a_name(name, tags):
                copies[name] = tags
        elif 2 < len(cells) <= n_rows / 2 and n_rows >= _ROWS_TO_TELL:
            if label_sets is None:
                label_sets = pd.factorize(
                    np.array([row.tobytes() for row in np.packbits(labels.values, axis=1)], dtype=object)
                )[0]
            if _spells_out(codes, len(cells), label_sets) or _names_own_tag(codes, cells, labels):
                copies[name] = labels.tags
    return copies


def _pattern(is_on: NDArray[np.bool_]) -> bytes:
    """The same for a column and for its opposite."""
    return np.packbits(is_on ^ is_on[0]).tobytes()


def _share_a_name(column: str, tags: Sequence[Tag]) -> bool:
    return any(len(key := name_key(tag)) > 2 and key in name_key(column) for tag in tags)


def _names_own_tag(codes: NDArray[np.intp], cells: Sequence[object], labels: Labels) -> bool:
    """Whether each cell that is not empty names one of its row's tags, as a column for the main tag does."""
    if len(cells) > len(labels.tags) + 1 or not any(isinstance(cell, str) for cell in cells):
        return False
    texts = [cell_text(cell).strip() for cell in cells]
    found = [at if text else -1 for text, at in zip(texts, find_names(texts, labels.tags), strict=True)]
    if None in found:
        return False
    columns = np.array(found)[codes]
    rows = np.flatnonzero(columns >= 0)
    return len(rows) >= _ROWS_TO_TELL and bool(labels.values[rows, columns[rows]].all())


def _spells_out(codes: NDArray[np.intp], n_values: int, label_sets: NDArray[np.intp]) -> bool:
    """Whether each value stands for one set of tags, and a set has at most a few spellings."""
    n_sets = int(label_sets.max()) + 1
    return 1 < n_sets <= n_values <= 2 * n_sets and len(np.unique(codes * n_sets + label_sets)) == n_values
