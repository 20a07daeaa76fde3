"""A table becomes a data set: the shared steps, then a role for each column, then each column's cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, refusal
from noisyml.labels.core import no_labels
from noisyml.readers.cells.values import distinct_cells
from noisyml.readers.columns import Roles
from noisyml.readers.dataset import Dataset, joined_texts
from noisyml.readers.doubts.header import doubting_header
from noisyml.readers.doubts.rows import (
    warn_of_answer_column,
    warn_of_line_of_units,
    warn_of_skipped_rows,
    warn_of_split_rows,
)
from noisyml.readers.doubts.votes import warn_of_parallel_lists
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import Origin
from noisyml.readers.roles.assign import assign_roles, with_index_as_id
from noisyml.readers.roles.feature_columns import read_feature
from noisyml.readers.roles.ids import group_lines, merge_labels, one_line_per_row, read_groups, read_votes
from noisyml.readers.roles.label_columns import read_labels
from noisyml.readers.roles.meanings import as_answered, read_true_labels, without_contradictions
from noisyml.readers.roles.opinion_columns import read_opinions
from noisyml.readers.roles.slice_columns import read_slicing
from noisyml.readers.steps import apply_steps
from noisyml.readers.table import Table


def to_dataset(table: Table, options: ReadOptions) -> Dataset:
    """Interpret a table, or one batch of a larger one: with ``tags``, every batch gets the same columns."""
    with doubting_header(table):
        shaped, implied = apply_steps(table, options)
        roles = assign_roles(
            list(shaped.frame), implied, (*shaped.index_columns, *shaped.not_features, *shaped.added_columns)
        )
    warn_of_line_of_units(shaped)
    return build_dataset(shaped, roles, implied, len(table.frame))


def build_dataset(table: Table, roles: Roles, options: ReadOptions, n_records: int | None = None) -> Dataset:
    """Read each column for its part. ``n_records`` is the size of the table before any rows were left out."""
    merges = options.merge_rows or (roles.answer is not None and roles.id is not None)
    joins_lines = merges or roles.annotator is not None
    roles = with_index_as_id(roles, table, joins_lines)
    if joins_lines and roles.id is None and table.is_no_vote is None:
        needed = ": the column that is equal on all lines of a row. That may also be the column of the text."
        raise refusal(
            Option("merge_rows" if options.merge_rows else "annotator"), " needs ", Option("id"), needed
        )
    grouping = group_lines(table, roles.id, joins_lines)
    # A row without any vote has a line too, which holds no labels.
    said = np.arange(len(table.frame)) if table.is_no_vote is None else np.flatnonzero(~table.is_no_vote)
    lines = table if table.is_no_vote is None else table.take(said)
    labels, style = read_labels(lines, roles.labels, options)
    if roles.answer is not None and roles.labels:
        voters = [] if roles.annotator is None else [distinct_cells(lines.frame[roles.annotator])[0]]
        pairs = np.unique([grouping.rows[said], *voters], axis=1, return_inverse=True)[1].ravel()
        labels = without_contradictions(lines, as_answered(lines, roles.answer, labels, options), pairs)
    labels = record_labels = replace(labels, index=None)
    votes = vote_lines = None
    if roles.annotator is not None and roles.labels:
        of_lines, n_rows = grouping._replace(rows=grouping.rows[said]), int(grouping.rows.max()) + 1
        votes, firsts = read_votes(lines, of_lines, n_rows, labels, roles.annotator, merges)
        labels, vote_lines = votes.majority(), said[firsts]
    elif joins_lines:
        labels = (
            merge_labels(labels, grouping.rows[said]) if roles.labels else no_labels(grouping.rows.max() + 1)
        )
    labels = replace(labels, index=grouping.ids)
    rows = one_line_per_row(
        table, grouping, [*roles.features, *roles.opinions, *filter(None, [roles.fold_by, roles.verified])]
    )
    features = {name: read_feature(rows, name, roles) for name in roles.features}
    columns = {name: column for feature in features.values() for name, column in feature.columns.items()}
    if all(column.dtype.kind == "f" for column in columns.values()):
        X = np.column_stack(list(columns.values())) if columns else np.empty((labels.shape[0], 0))
    else:
        X = pd.DataFrame(columns).set_axis(labels.row_ids)
    if roles.labels and roles.answer is None:
        warn_of_skipped_rows(lines, roles, record_labels)
        warn_of_answer_column(
            lines, roles, record_labels, grouping.rows[said] if options.merge_rows else None
        )
        if not joins_lines:
            warn_of_split_rows(table, roles, record_labels)
            warn_of_parallel_lists(table, roles.labels)
    is_verified = roles.verified is not None and bool(roles.labels)
    keys = {
        roles.answer: "answers",
        roles.verified: "verified",
        roles.fold_by: "folds",
        roles.annotator: "annotator",
        roles.id: "id",
    }
    own_columns = [name for name in table.frame if not (table.vote_columns and name in roles.labels)]
    return Dataset(
        X,
        labels,
        feature_names=list(columns),
        text_columns=roles.text,
        texts=joined_texts([columns[name] for name in roles.text]) if roles.text else None,
        row_groups=None if roles.fold_by is None else read_groups(rows, roles.fold_by),
        label_columns=[*table.vote_columns] or roles.labels,
        verified=read_true_labels(rows, str(roles.verified), labels, options) if is_verified else None,
        has_selected_answers=table.has_selected_answers,
        votes=votes,
        opinions=read_opinions(rows, roles.opinions, labels, options) if roles.labels else {},
        by={name: read_slicing(table, name, grouping, vote_lines, roles) for name in roles.by},
        image_column=roles.image,
        column_kinds={name: "filter" if name in table.filters else "unused" for name in own_columns}
        | dict.fromkeys(roles.by, "slices")
        | dict.fromkeys(table.vote_columns or roles.labels, "labels")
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
