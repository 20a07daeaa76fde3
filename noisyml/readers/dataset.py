"""Interpret a table's columns as features, labels and ids."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.messages import Option, refusal
from noisyml.labels import Labels, Tag
from noisyml.labels.names import name_key, quote
from noisyml.labels.votes import Votes
from noisyml.readers.cells.values import Values, is_error
from noisyml.readers.cells.values import cell_text as cell_text
from noisyml.readers.content import RowContent
from noisyml.readers.doubts import rows as row_doubts
from noisyml.readers.files import naming
from noisyml.readers.merging import group_lines, merge_labels, one_line_per_row, read_votes
from noisyml.readers.origin import Origin
from noisyml.readers.roles.columns import Names, Roles
from noisyml.readers.roles.copies import warn_of_copies
from noisyml.readers.roles.feature_columns import read_feature
from noisyml.readers.roles.label_columns import read_labels
from noisyml.readers.roles.label_options import LabelOptions
from noisyml.readers.roles.plan import plan_reading
from noisyml.readers.roles.selection import Where
from noisyml.readers.table import Table

RawFeatures: TypeAlias = np.ndarray | sparse.csr_matrix | pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What :func:`read_dataset` found in a file.

    Attributes
    ----------
    X : ndarray, sparse matrix or DataFrame
        Rows × features. A matrix where all features are numbers, with NaN for a gap. Otherwise a DataFrame
        of numbers, dates, categories and texts, indexed by :attr:`ids`, for a ``Featurizer``.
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
        The publisher's split, where an ``.npz`` or ``.mat`` file has one.
    Y_noisy : ndarray or None
        The observed labels, where an ``.npz`` or ``.mat`` file has them beside the reference labels.
    votes : Votes or None
        Each annotator's labels, where the file has one line per vote. :attr:`labels` is then their majority.
    image_column : str or None
        The column of X that holds the paths of pictures.
    column_kinds : mapping
        What each column of the file was taken for: "labels", "id", "annotator", "folds", "filter", "text",
        "pictures", "numbers", "vectors", "dates", "categories", "words" (text or categories, as a
        ``Featurizer`` decides) or "unused". Empty for formats without named columns.
    origin : Origin or None
        The lines of the file that each row came from, and how its labels are written there.
    content : RowContent or None
        All of each row but its labels, by which a sheet names it. ``noisyml.review.with_content`` adds it.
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
    votes: Votes | None = None
    image_column: str | None = None
    column_kinds: Mapping[str, str] = field(default_factory=dict)
    origin: Origin | None = None
    content: RowContent | None = None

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

    @property
    def is_picture_folder(self) -> bool:
        """Whether the rows are the pictures of a folder, whose subfolders are the classes."""
        return self.origin is not None and self.origin.format == "pictures"

    def __repr__(self) -> str:
        return f"Dataset({self.X.shape[0]:,} rows, {self.X.shape[1]:,} features, {len(self.tags):,} tags)"


def with_options(dataset: Dataset, options: Mapping[str, object]) -> Dataset:
    """The data set, with the options that it was read with in its origin."""
    return replace(dataset, origin=dataset.origin and replace(dataset.origin, options=dict(options)))


def in_percent(dataset: Dataset) -> Dataset:
    """The data set with ``45%`` as 45 and not 0.45, as models from before that rule expect it."""
    names = [] if dataset.origin is None else list(dataset.origin.percent_columns)
    if not names:
        return dataset
    X = dataset.X.copy()
    if isinstance(X, pd.DataFrame):
        X[names] *= 100
    else:
        X[:, [dataset.feature_names.index(name) for name in names]] *= 100
    return replace(dataset, X=X)


def plain_matrix(labels: Labels) -> np.ndarray:
    """Labels as integers, or as floats with NaN if any cell is unknown."""
    return labels.values if labels.complete else labels.to_array()


def to_dataset(
    table: Table,
    *,
    tags: Sequence[Tag] | None = None,
    tag_separator: str | None = None,
    blank: str | None = None,
    no_tags: Values | None = None,
    unknown: Values | None = None,
    where: Where | None = None,
    merge_rows: bool = False,
    **columns: Names | None,
) -> Dataset:
    """Interpret a table, or one batch of a larger one. The options are those of :func:`read_dataset`.

    ``labels=()`` reads no labels, and ``features=()`` no features. With ``tags``, every batch gets the
    same columns.
    """
    with naming(table.path):
        options = LabelOptions(tags, tag_separator, blank, no_tags, unknown)
        plan = plan_reading(table, where, merge_rows, columns)
        dataset = build_dataset(plan.table, plan.roles, options, merge_rows, len(table.frame))
    warn_of_copies(dataset, table.path.name, are_named=columns.get("features") is not None)
    kinds = {name: "filter" if name in plan.filters else "unused" for name in table.frame.columns}
    return replace(dataset, column_kinds=kinds | dict(dataset.column_kinds))


def build_dataset(
    table: Table, roles: Roles, options: LabelOptions, merge_rows: bool = False, n_records: int | None = None
) -> Dataset:
    """Read each column for its part. ``n_records`` is the size of the table before any rows were left out."""
    grouping = group_lines(table, roles.id, may_repeat=merge_rows or roles.annotator is not None)
    labels, style = read_labels(table, roles.labels, options)
    labels = record_labels = replace(labels, index=None)
    votes = None
    if roles.annotator is not None and roles.labels:
        votes = read_votes(table, grouping, labels, roles.annotator, merge_rows)
        labels = votes.majority()
    elif merge_rows or roles.annotator is not None:
        labels = merge_labels(labels, grouping.rows)
    labels = replace(labels, index=grouping.ids)
    rows = one_line_per_row(table, grouping, [*roles.features, *filter(None, [roles.fold_by])])
    features = {name: read_feature(rows, name, roles) for name in roles.features}
    columns = {name: column for feature in features.values() for name, column in feature.columns.items()}
    if all(column.dtype.kind == "f" for column in columns.values()):
        X = np.column_stack(list(columns.values())) if columns else np.empty((labels.shape[0], 0))
    else:
        X = pd.DataFrame(columns).set_axis(labels.row_ids)
    if roles.labels:
        _warn_of_rows(table, roles, record_labels, grouping.rows if merge_rows else None)
    keys = {roles.fold_by: "folds", roles.annotator: "annotator", roles.id: "id"}
    return Dataset(
        X,
        labels,
        feature_names=list(columns),
        text_columns=roles.text,
        texts=joined_texts([columns[name] for name in roles.text]) if roles.text else None,
        row_groups=None if roles.fold_by is None else _read_groups(rows, roles.fold_by),
        label_columns=roles.labels,
        votes=votes,
        image_column=roles.image,
        column_kinds=dict.fromkeys(roles.labels, "labels")
        | {name: kind for name, kind in keys.items() if name is not None}
        | {name: feature.kind for name, feature in features.items()},
        origin=Origin(
            table.path,
            table.format,
            n_records or len(table.frame),
            np.arange(len(table.frame)) if table.records is None else table.records,
            table.lines,
            grouping.rows,
            record_labels,
            style,
            tuple(name for name, feature in features.items() if feature.is_percent),
        ),
    )


def _warn_of_rows(table: Table, roles: Roles, labels: Labels, merged: NDArray[np.intp] | None) -> None:
    row_doubts.warn_of_skipped_rows(table, roles, labels)
    if merged is not None:
        row_doubts.warn_of_answer_column(table, roles, merged)
    elif roles.annotator is None:
        row_doubts.warn_of_split_rows(table, roles, labels)


def joined_texts(columns: Iterable[Iterable[object]]) -> list[str]:
    """For each row, its cells in these columns with a line break between them."""
    return ["\n".join(filter(None, map(cell_text, cells))) for cells in zip(*columns, strict=True)]


def _read_groups(table: Table, name: str) -> NDArray[np.intp]:
    """Number the groups; a row with an empty cell is a group of its own."""
    texts = [cell_text(cell) for cell in table.frame[name].tolist()]
    for row, text in enumerate(texts):
        if is_error(text):
            raise refusal(
                "The column of ",
                Option("fold_by"),
                f" holds the error {quote(text)} in {table.cell(row, name)}. Correct it, or leave the cell "
                "empty.",
            )
    return pd.factorize(np.array([name_key(text) or row for row, text in enumerate(texts)], dtype=object))[0]
