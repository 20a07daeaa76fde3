"""Decide which columns are labels, texts, features and ids."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from noisyml._base.messages import Message, Option, note, refusal
from noisyml.labels.names import name_key, name_some
from noisyml.readers.cells.values import cell_text
from noisyml.readers.columns import LABEL_COLUMNS, MissingColumnError, Roles, select_columns, select_one
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")


def assign_roles(columns: Sequence[str], options: ReadOptions, not_features: Collection[str] = ()) -> Roles:
    """Apply the options that name columns.

    The features default to the ``text`` and ``image`` columns, or else to all that have no other part and
    are not among ``not_features``.
    """
    voter, image, id_column, fold_by = (
        select_one(getattr(options, name), columns, name) for name in ("annotator", "image", "id", "fold_by")
    )
    keys = {column for column in (id_column, fold_by, voter) if column is not None}
    answer, verified = (select_one(getattr(options, name), columns, name) for name in ("answer", "verified"))
    ignored = {*select_columns(options.ignore, columns, "ignore"), *filter(None, (answer, verified))}
    texts = [name for name in select_columns(options.text, columns, "text", ignored) if name != image]
    features = texts + ([] if image is None else [image])
    named = _default_labels(columns) if options.labels is None else options.labels
    labels = select_columns(named, columns, "labels", {*ignored, *features, *keys})
    opinions = select_columns(options.opinions, columns, "opinions", {*ignored, *features, *keys, *labels})
    ignored |= set(opinions)
    by = select_columns(options.by, columns, "by", labels)
    if options.features is not None:
        features += select_columns(options.features, columns, "features", {*ignored, *labels})
    elif not features:
        taken = {*ignored, *labels, *keys, *by, *not_features}
        features = _without_saved_index([name for name in columns if name not in taken])
        if not features and voter is None:
            raise refusal(
                "No column is left to learn from. Check ", Option("labels"), " and ", Option("ignore"), "."
            )
    categories = select_columns(options.categories, columns, "categories")
    return Roles(
        labels,
        texts,
        list(dict.fromkeys(features)),
        categories,
        id_column,
        fold_by,
        voter,
        image,
        opinions,
        by,
        answer,
        verified,
    )


def with_index_as_id(roles: Roles, table: Table, may_repeat: bool) -> Roles:
    """Without an id column, a DataFrame's stored index names the rows, if it can."""
    if roles.id is not None or len(table.index_columns) != 1:
        return roles
    (name,) = table.index_columns
    ids = [cell_text(cell).strip() for cell in table.frame[name].tolist()]
    is_id = name not in roles.labels and all(ids) and (may_repeat or len(set(ids)) == len(ids))
    return replace(roles, id=name) if is_id else roles


def _default_labels(columns: Sequence[str]) -> list[str]:
    found = [column for column in columns if name_key(column) in LABEL_COLUMNS]
    if len(found) != 1:
        forms = ": one column of tag lists, or several columns of 0 and 1."
        cause = Message("Say which columns hold the labels with ", Option("labels"), forms)
        raise MissingColumnError.among(cause, columns)
    return found


def _without_saved_index(columns: list[str]) -> list[str]:
    if ids := [name for name in columns if _SAVED_INDEX.fullmatch(name)]:
        taken = f"The unnamed column {name_some(ids)} is taken for row numbers."
        note(taken, " To use it, name it in ", Option("features"), ".")
    return [name for name in columns if name not in ids]
