"""Label Studio's exports: the full JSON with its nested annotations, and the flat CSV and JSON-MIN."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np

from noisyml._base.messages import note
from noisyml.labels.matrix import is_missing
from noisyml.labels.names import quote
from noisyml.readers.cells.values import cell_text
from noisyml.readers.columns import LABEL_COLUMNS, split_names
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

TASK, ANNOTATOR = "id", "annotator"
BOOKKEEPING = (TASK, ANNOTATOR, "annotation_id", "lead_time", "created_at", "updated_at", "agreement")
LEVELS = " > "  # joins the levels of a taxonomy into one tag

Row = dict[str, object]


def is_task(record: object) -> TypeGuard[dict]:
    """Whether a JSON value is a task of the full export."""
    return (
        isinstance(record, dict)
        and isinstance(record.get("data"), dict)
        and isinstance(record.get("annotations", record.get("completions")), list)
    )


def annotation_rows(task: object, position: int, line: int) -> Iterator[tuple[int, Row]]:
    """Each annotation that was not cancelled, by its position, as a flat row; -1 for a task without any."""
    if not is_task(task):
        raise ValueError(f"The task on line {line} lacks 'data' or 'annotations'. Export the project again.")
    # The task's own data may have a column of the same name as ours, or as one of the answers.
    data = {f"data.{key}" if key in (TASK, ANNOTATOR) else key: cell for key, cell in task["data"].items()}
    common: Row = {TASK: task.get("id", position), ANNOTATOR: None} | data
    is_answered = False
    for at, annotation in enumerate(task.get("annotations", task.get("completions", []))):
        try:
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                continue
            who = annotation.get("completed_by", at)
            who = who.get("email") or who.get("id") if isinstance(who, dict) else who
            answers = _answers(annotation.get("result") or [])
        except (AttributeError, KeyError, TypeError):
            raise ValueError(
                f"The task on line {line} has an annotation that is not Label Studio's: {quote(annotation)}."
            ) from None
        is_answered = True
        yield at, common | {ANNOTATOR: at if who is None else who} | answers
    if not is_answered:
        yield -1, common


def _answers(results: Iterable[dict]) -> Row:
    """The choices under each control's name. Results of other kinds, such as regions, are no row's tags."""
    choices: dict[str, list[str]] = {}
    for result in results:
        names = chosen_names(result.get("value"))
        if names is not None:
            choices.setdefault(result["from_name"], []).extend(names)
    return {control: {"choices": names} for control, names in choices.items()}


def chosen_names(cell: object) -> list[str] | None:
    """The names in a value of a Choices or Taxonomy control; None for anything else."""
    if isinstance(cell, str) and cell.lstrip().startswith('[{"taxonomy"'):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if not isinstance(cell, Mapping):
        return None
    names = cell.get("choices", cell.get("taxonomy"))
    if not isinstance(names, list | np.ndarray):
        return None
    return [LEVELS.join(map(str, name)) if isinstance(name, list) else cell_text(name) for name in names]


def _has_choices(cell: object) -> bool:
    return (
        cell.lstrip().startswith(('{"choices"', '[{"taxonomy"'))
        if isinstance(cell, str)
        else chosen_names(cell) is not None
    )


def _choice_columns(table: Table) -> list[str]:
    """The columns that hold the answers to a Choices or Taxonomy control."""
    return [name for name, column in table.frame.items() if any(map(_has_choices, column))]


def _is_export(table: Table) -> bool:
    """Whether a table is one of Label Studio's, with one row per annotation."""
    if table.format == "label-studio":
        return True
    columns = set(table.frame.columns)
    return {TASK, ANNOTATOR} <= columns and (
        {"annotation_id", "lead_time"} <= columns or bool(_choice_columns(table))
    )


def choices_as_lists(cells: Sequence[object], table: Table, separator: str | None) -> list[object] | None:
    """Each cell as a list of names, if the column is Label Studio's, where a single choice stands bare."""
    lists = [chosen_names(cell) for cell in cells]
    if all(names is None for names in lists):
        has_own_lists = any(isinstance(cell, list) or cell_text(cell).startswith("[") for cell in cells)
        if separator is not None or has_own_lists or not _is_export(table):
            return None
    bare = ([cell] if isinstance(cell, str) else None if is_missing(cell) else cell for cell in cells)
    return [cell if names is None else names for cell, names in zip(bare, lists, strict=True)]


def as_annotations(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """In an export, the labels are the only control's choices, and a task's annotations are votes on it."""
    if not _is_export(table):
        return table, options
    if options.labels is None or split_names(options.labels):
        table = _without_open_tasks(table)
    controls = _choice_columns(table)
    implied: dict[str, Any] = {}
    if len(controls) == 1 and not set(table.frame) & set(LABEL_COLUMNS):
        implied["labels"] = controls[0]
    if table.frame[TASK].map(cell_text).duplicated().any():
        implied |= {"id": TASK, "annotator": ANNOTATOR}
    table = replace(table, not_features=(*table.not_features, *BOOKKEEPING, *controls))
    return table, ReadOptions(**implied | options.stated)


def _without_open_tasks(table: Table) -> Table:
    is_open = np.array([not cell_text(cell).strip() for cell in table.frame[ANNOTATOR].tolist()])
    if is_open.all():
        raise ValueError("No task of this Label Studio export is annotated. Export the project again.")
    if is_open.any():
        note(
            f"{table.path.name}: tasks that were skipped or are not yet annotated ({is_open.sum():,}, first "
            f"at {table.where(int(is_open.argmax()))}) are left out."
        )
    return table.take(~is_open) if is_open.any() else table
