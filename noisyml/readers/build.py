"""A table becomes a data set: the shared steps, then a role for each column, then each column's cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, refusal
from noisyml.readers.columns import Roles
from noisyml.readers.dataset import Dataset, joined_texts
from noisyml.readers.doubts.header import doubting_header
from noisyml.readers.doubts.rows import warn_of_answer_column, warn_of_skipped_rows, warn_of_split_rows
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import Origin
from noisyml.readers.roles.assign import assign_roles, with_index_as_id
from noisyml.readers.roles.feature_columns import read_feature
from noisyml.readers.roles.ids import group_lines, merge_labels, one_line_per_row, read_groups, read_votes
from noisyml.readers.roles.label_columns import read_labels
from noisyml.readers.roles.opinion_columns import read_opinions
from noisyml.readers.roles.slice_columns import read_slicing
from noisyml.readers.steps import apply_steps
from noisyml.readers.table import Table


def to_dataset(table: Table, options: ReadOptions) -> Dataset:
    """Interpret a table, or one batch of a larger one: with ``tags``, every batch gets the same columns."""
    with doubting_header(table):
        shaped, implied = apply_steps(table, options)
        roles = assign_roles(list(shaped.frame), implied, (*shaped.index_columns, *shaped.not_features))
    return build_dataset(shaped, roles, implied, len(table.frame))


def build_dataset(table: Table, roles: Roles, options: ReadOptions, n_records: int | None = None) -> Dataset:
    """Read each column for its part. ``n_records`` is the size of the table before any rows were left out."""
    joins_lines = options.merge_rows or roles.annotator is not None
    roles = with_index_as_id(roles, table, joins_lines)
    if joins_lines and roles.id is None:
        needed = ": the column that is equal on all lines of a row. That may also be the column of the text."
        raise refusal(
            Option("merge_rows" if options.merge_rows else "annotator"), " needs ", Option("id"), needed
        )
    grouping = group_lines(table, roles.id, joins_lines)
    labels, style = read_labels(table, roles.labels, options)
    labels = record_labels = replace(labels, index=None)
    votes = vote_lines = None
    if roles.annotator is not None and roles.labels:
        votes, vote_lines = read_votes(table, grouping, labels, roles.annotator, options.merge_rows)
        labels = votes.majority()
    elif joins_lines:
        labels = merge_labels(labels, grouping.rows)
    labels = replace(labels, index=grouping.ids)
    rows = one_line_per_row(
        table, grouping, [*roles.features, *roles.opinions, *filter(None, [roles.fold_by])]
    )
    features = {name: read_feature(rows, name, roles) for name in roles.features}
    columns = {name: column for feature in features.values() for name, column in feature.columns.items()}
    if all(column.dtype.kind == "f" for column in columns.values()):
        X = np.column_stack(list(columns.values())) if columns else np.empty((labels.shape[0], 0))
    else:
        X = pd.DataFrame(columns).set_axis(labels.row_ids)
    if roles.labels:
        warn_of_skipped_rows(table, roles, record_labels)
        if options.merge_rows:
            warn_of_answer_column(table, roles, grouping.rows)
        elif roles.annotator is None:
            warn_of_split_rows(table, roles, record_labels)
    keys = {roles.fold_by: "folds", roles.annotator: "annotator", roles.id: "id"}
    return Dataset(
        X,
        labels,
        feature_names=list(columns),
        text_columns=roles.text,
        texts=joined_texts([columns[name] for name in roles.text]) if roles.text else None,
        row_groups=None if roles.fold_by is None else read_groups(rows, roles.fold_by),
        label_columns=roles.labels,
        votes=votes,
        opinions=read_opinions(rows, roles.opinions, labels, options) if roles.labels else {},
        by={name: read_slicing(table, name, grouping, vote_lines, roles) for name in roles.by},
        image_column=roles.image,
        column_kinds={name: "filter" if name in table.filters else "unused" for name in table.frame}
        | dict.fromkeys(roles.by, "slices")
        | dict.fromkeys(roles.labels, "labels")
        | dict.fromkeys(roles.opinions, "opinions")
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
