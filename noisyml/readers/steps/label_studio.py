"""Label Studio's exports: the full JSON with its nested annotations, and the flat CSV and JSON-MIN."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels.matrix import is_missing
from noisyml.labels.names import quote
from noisyml.readers.cells.values import cell_text
from noisyml.readers.columns import LABEL_COLUMNS, split_names
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table

TASK, ANNOTATOR = "id", "annotator"
GROUND_TRUTH, IS_TRUE = "ground_truth", "annotation.ground_truth"
_OWN_COLUMNS = (
    "annotation_id lead_time created_at updated_at agreement history reviews comments comment_count state"
)
_MORE_OWN_COLUMNS = (
    "last_action was_cancelled drafts predictions predictions_results predictions_score inner_id"
)
BOOKKEEPING = (TASK, ANNOTATOR, GROUND_TRUTH, *_OWN_COLUMNS.split(), *_MORE_OWN_COLUMNS.split())
_OF_A_REGION = {"start", "end", "x", "points", "startOffset", "rle", "ranges", "sequence"}  # keys of a value
_PER_REGION = {"per_region": True}  # the cell of a control whose choices are those of regions
LEVELS = " > "  # joins the levels of a taxonomy into one tag

Row = dict[str, object]


def is_task(record: object) -> TypeGuard[dict]:
    """Whether a JSON value is a task of the full export."""
    return (
        isinstance(record, dict)
        and isinstance(record.get("data"), dict)
        and isinstance(record.get("annotations", record.get("completions")), list)
    )


def control_names(tasks: Iterable[object]) -> set[str]:
    """Those under which any annotation has choices."""
    names: set[str] = set()
    for task in filter(is_task, tasks):
        for annotation in task.get("annotations", task.get("completions", [])):
            with suppress(AttributeError, KeyError, TypeError):  # named where its row is made
                names.update(_answers(annotation.get("result") or []))
    return names


def annotation_rows(task: object, position: int, line: int, controls: set[str]) -> Iterator[tuple[int, Row]]:
    """Each annotation that was not cancelled, by its position, as a flat row; -1 for a task without any."""
    if not is_task(task):
        raise ValueError(f"The task on line {line} lacks 'data' or 'annotations'. Export the project again.")
    # The task's own data may have a column of the same name as ours, or as one of the answers.
    data = {
        f"data.{key}" if key in (TASK, ANNOTATOR, *controls) else key: cell
        for key, cell in task["data"].items()
    }
    common: Row = {TASK: task.get("id", position), ANNOTATOR: None} | data
    is_answered = False
    for at, annotation in enumerate(task.get("annotations", task.get("completions", []))):
        try:
            if annotation.get("was_cancelled") or annotation.get("skipped"):
                continue
            who = annotation.get("completed_by", at)
            who = who.get("email") or who.get("id") if isinstance(who, dict) else who
            answers = _answers(annotation.get("result") or [])
            answers |= {IS_TRUE: True} if annotation.get(GROUND_TRUTH) is True else {}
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
    of_regions: Row = {}
    for result in results:
        names = chosen_names(result.get("value"))
        if names is not None and _OF_A_REGION & result["value"].keys():
            of_regions[result["from_name"]] = _PER_REGION
        elif names is not None:
            choices.setdefault(result["from_name"], []).extend(names)
    return of_regions | {control: {"choices": names} for control, names in choices.items()}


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
        table = table if options.merge_rows else _without_earlier_annotations(table)
    controls = _choice_columns(table)
    of_regions = [name for name, column in table.frame.items() if any(cell is _PER_REGION for cell in column)]
    implied: dict[str, Any] = {}
    if len(controls) == 1 and not set(table.frame) & set(LABEL_COLUMNS):
        implied["labels"] = controls[0]
    labels = split_names(
        options.labels if options.labels is not None else implied.get("labels", LABEL_COLUMNS)
    )
    if of_regions and (set(labels) & set(of_regions) or (options.labels is None and not controls)):
        raise ValueError(
            f"The choices of {quote(of_regions[0])} are those of regions, such as spans of a text, and not "
            "of whole tasks. noisyml needs labels of whole rows: export each region as a row of its own."
        )
    if table.frame[TASK].map(cell_text).duplicated().any():
        implied |= {"id": TASK, "annotator": ANNOTATOR}
    labels = [name for name in labels if name in table.frame]
    if IS_TRUE in table.frame and len(labels) == 1 and options.verified is None:
        pairs = zip(table.frame[IS_TRUE], table.frame[labels[0]], strict=True)
        cells = [(chosen_names(cell) or []) if is_true is True else None for is_true, cell in pairs]
        frame = table.frame.assign(**{IS_TRUE: pd.Series(cells, dtype=object)})
        table, implied["verified"] = replace(table, frame=frame, has_selected_answers=True), IS_TRUE
    table = replace(table, not_features=(*table.not_features, *BOOKKEEPING, *controls, *of_regions))
    return table, ReadOptions(**implied | options.stated)


def _without_earlier_annotations(table: Table) -> Table:
    """Of those that one person gave to one task."""
    keys = table.frame[[TASK, ANNOTATOR]].map(cell_text)
    if "updated_at" in table.frame and table.format != "label-studio":
        keys = keys.iloc[np.argsort(table.frame["updated_at"].map(cell_text).to_numpy(), kind="stable")]
    is_earlier = keys.duplicated(keep="last").sort_index().to_numpy()
    if is_earlier.any():
        note(
            f"{table.path.name}: where someone annotated a task twice ({is_earlier.sum():,} in all, first at "
            f"{table.where(int(is_earlier.argmax()))}), the later annotation counts."
        )
    return table.take(~is_earlier) if is_earlier.any() else table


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
