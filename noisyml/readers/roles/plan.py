"""Settle which rows of a table are used, and each column's part: by the options, or else by the format."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from noisyml._base.messages import Option, refusal
from noisyml.readers.cells.values import cell_text
from noisyml.readers.doubts.header import doubting_header
from noisyml.readers.formats import label_studio
from noisyml.readers.roles.columns import LABEL_COLUMNS, Names, Roles, assign_roles, split_names
from noisyml.readers.roles.selection import Where, parse_where, select_rows
from noisyml.readers.table import Table

Columns = Mapping[str, Names | None]
"""The options of ``read_dataset`` that name columns."""


@dataclass(frozen=True)
class Plan:
    """The rows to use, the columns' parts, and the columns that picked the rows."""

    table: Table
    roles: Roles
    filters: list[str]


def plan_reading(table: Table, where: Where | None, merge_rows: bool, columns: Columns) -> Plan:
    """Apply the options to a table."""
    names = list(table.frame.columns)
    given = {name: value for name, value in columns.items() if value is not None}
    wants_labels = "labels" not in given or bool(split_names(given["labels"]))
    with doubting_header(table):
        conditions = parse_where(where, names)
        filters = [condition.column for condition in conditions]
        not_features = [*(each.column for each in conditions if each.leaves_one_value), *table.index_columns]
        table = select_rows(table, conditions)
        if table.format == "fasttext" and "features" not in given:
            given.setdefault("text", "text")
        if label_studio.is_export(table):
            table = label_studio.without_open_tasks(table) if wants_labels else table
            given = _label_studio_defaults(table) | given
            not_features += [*label_studio.BOOKKEEPING, *label_studio.choice_columns(table)]
        roles = assign_roles(names, not_features=not_features, **given)  # type: ignore[arg-type]
    roles = with_index_as_id(roles, table, merge_rows)
    check_id(roles, merge_rows)
    if not roles.features and "features" not in given and roles.annotator is None:
        raise refusal(
            "No column is left to learn from. Check ", Option("labels"), " and ", Option("ignore"), "."
        )
    return Plan(table, roles, filters)


def check_id(roles: Roles, merge_rows: bool) -> None:
    """Refuse to join lines into rows without a column that says which belong together."""
    if roles.id is None and (merge_rows or roles.annotator is not None):
        raise refusal(
            Option("merge_rows" if merge_rows else "annotator"),
            " needs ",
            Option("id"),
            ": the column that is equal on all lines of a row. That may also be the column of the text.",
        )


def _label_studio_defaults(table: Table) -> dict[str, Names]:
    """The labels are the only control's choices, and several annotations of a task are votes on it."""
    names, defaults = list(table.frame.columns), {}
    if len(controls := label_studio.choice_columns(table)) == 1 and not set(names) & set(LABEL_COLUMNS):
        defaults["labels"] = controls[0]
    if label_studio.repeats_tasks(table):
        defaults |= {"id": label_studio.TASK, "annotator": label_studio.ANNOTATOR}
    return dict(defaults)


def with_index_as_id(roles: Roles, table: Table, may_repeat: bool = False) -> Roles:
    """Without an id column, a DataFrame's stored index names the rows, if it can."""
    if roles.id is not None or len(table.index_columns) != 1:
        return roles
    (name,) = table.index_columns
    ids = [cell_text(cell).strip() for cell in table.frame[name].tolist()]
    may_repeat |= roles.annotator is not None
    is_id = name not in roles.labels and all(ids) and (may_repeat or len(set(ids)) == len(ids))
    return replace(roles, id=name) if is_id else roles
