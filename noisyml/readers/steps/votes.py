"""Votes in other shapes become one line per vote: from a column per annotator, or from parallel lists."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Message, Option, note, refusal
from noisyml.labels.matrix import cell_value, is_missing
from noisyml.labels.names import name_some, quote
from noisyml.labels.text import bracketed_list, parse_literal
from noisyml.readers.cells.values import cell_text, distinct_cells, value_key
from noisyml.readers.columns import LABEL_COLUMNS, MissingColumnError, matching, select_columns, split_names
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Table, is_blank

ANNOTATOR, LABEL = "annotator", "label"  # the names of the columns that are made
_NOT_SUBMITTED = ("discarded", "draft", "skipped", "cancelled")
Grid = dict[str, dict[str, str]]  # the column of each annotator and tag


def from_vote_columns(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """``votes`` names a column per annotator, or per annotator and tag."""
    if options.votes is None:
        return table, options
    wants_labels = options.labels is None or bool(split_names(options.labels))
    for other in ("labels",) * wants_labels + ("annotator", "answer"):
        if getattr(options, other) is not None:
            raise refusal(
                Option("votes"), " names the labels and who gave them. Leave out ", Option(other), "."
            )
    grid = _grid(table, options)
    sources = [column for own in grid.values() for column in own.values()]
    rest = replace(table, frame=table.frame.drop(columns=sources), positions=())
    if not wants_labels:
        return rest, replace(options, votes=None)
    tags = list(dict.fromkeys(tag for own in grid.values() for tag in own))
    cells = np.full((len(table.frame), len(grid), len(tags)), None, dtype=object)
    for at, own in enumerate(grid.values()):
        for tag, column in own.items():
            cells[:, at, tags.index(tag)] = _answers(table, column, options)
    is_vote = ~pd.isna(cells).all(axis=2)
    if not is_vote.any():
        raise ValueError(f"The columns {name_some(sources)} hold no vote. Export the data again.")
    rows, voters = np.nonzero(is_vote | ((np.arange(len(grid)) == 0) & ~is_vote.any(axis=1, keepdims=True)))
    names = [rest.free_name(LABEL)] if tags == [""] else tags
    if clashing := [name for name in names if name in rest.frame]:
        raise ValueError(f"The tag {name_some(clashing)} is also the name of another column. Rename that.")
    made = {name: pd.Series(cells[rows, voters, at], dtype=object) for at, name in enumerate(names)}
    made[voter := rest.free_name(ANNOTATOR)] = pd.Series(
        np.array(list(grid), dtype=object)[voters], dtype=object
    )
    _warn_of_abstentions(table, cells, tags == [""])
    blank = "unknown" if options.blank is None and tags != [""] else options.blank
    long = _with_lines(rest, rows, made, sources, ~is_vote[rows, voters])
    return long, replace(options, labels=names, annotator=voter, votes=None, blank=blank)


def _with_lines(
    table: Table,
    rows: NDArray[np.intp],
    made: dict[str, pd.Series],
    sources: Sequence[str],
    is_no_vote: NDArray[np.bool_],
) -> Table:
    long = table.take(rows)
    return replace(long, frame=long.frame.assign(**made), vote_columns=tuple(sources), is_no_vote=is_no_vote)


def _answers(table: Table, name: str, options: ReadOptions) -> NDArray[np.object_]:
    """A column's cells, with None where it is silent."""
    codes, cells = distinct_cells(table.frame[name])
    classes = dict(enumerate(table.class_names.get(name, ())))

    def answer(cell: object) -> object:
        if isinstance(cell, list | dict | np.ndarray):
            return cell
        if is_blank(cell) or is_missing(cell) or value_key(cell) in options.unknown_keys:
            return None
        return classes.get(cell) if classes else cell  # type: ignore[call-overload]

    return np.fromiter(map(answer, cells), dtype=object, count=len(cells))[codes]


def _warn_of_abstentions(table: Table, cells: NDArray[np.object_], is_one_column: bool) -> None:
    keys = set(map(value_key, distinct_cells(cells.ravel())[1])) - {""}
    if is_one_column and "-1" in keys and all(key.isdecimal() for key in keys - {"-1"}) and "0" in keys:
        remedy = ". If it means that a source abstains, name it in "
        note(f"{table.path.name}: -1 is read as a class", remedy, Option("unknown"), ".")


def _grid(table: Table, options: ReadOptions) -> Grid:
    columns = list(table.frame.columns)
    others = (
        options.text,
        options.id,
        options.image,
        options.ignore,
        options.by,
        options.opinions,
        options.verified,
    )
    taken = {column for names in others for name in split_names(names) for column in matching(name, columns)}
    patterns = [name for name in split_names(options.votes) if "{" in name and name not in columns]
    if not patterns:
        return {name: {"": name} for name in select_columns(options.votes, columns, "votes", taken)}
    pattern = patterns[0]
    fields = sorted(re.findall(r"\{(.*?)\}", pattern))
    if len(split_names(options.votes)) > 1 or fields not in (["annotator"], ["annotator", "tag"]):
        raise refusal(Option("votes"), " takes columns, or one pattern such as '{tag}_{annotator}'.")
    free = [name for name in columns if name not in taken]
    answering = [name for name in free if "tag" not in fields or _holds_answers(table, name, options)]
    if not (grid := grid_of(pattern, answering)):
        kind = " of 0 and 1" * ("tag" in fields)
        raise MissingColumnError.among(
            Message(Option("votes"), f" is {quote(pattern)}, which no columns{kind} fit."), columns
        )
    tags = {tag for own in grid.values() for tag in own}
    for voter, own in grid_of(pattern, free).items():  # a column that fills a gap belongs, whatever it holds
        if voter in grid:
            grid[voter] = {tag: name for tag, name in own.items() if tag in tags} | grid[voter]
    return grid


def _holds_answers(table: Table, name: str, options: ReadOptions) -> bool:
    """Mostly, since a stray value is for the reader of labels to name."""
    column = table.frame[name].iloc[:: 1 + len(table.frame) // 500].tolist()
    filled = [
        cell for cell in column if cell_text(cell).strip() and value_key(cell) not in options.unknown_keys
    ]
    is_number = pd.to_numeric(pd.Series(list(map(cell_text, filled))), errors="coerce").isin((-1, 0, 1))
    is_word = [cell_value(cell_text(cell)) in (0, 1) or value_key(cell) == "x" for cell in filled]
    return bool(2 * np.logical_or(is_number, is_word).sum() >= len(filled))


def grid_of(pattern: str, columns: Sequence[str]) -> Grid:
    """A name may hold the mark between the two, so each is cut where both parts recur most."""

    def readings(name: str) -> list[tuple[str, str]]:
        found = []
        for length in range(1, len(name) + 1):
            parts = re.split(r"\{(\w+)\}", pattern)
            groups = {1: f"(?P<{parts[1]}>.{{{length}}})", 3: f"(?P<{''.join(parts[3:4])}>.+)"}
            regex = "".join(
                groups.get(at) or re.escape(part).replace(r"\*", ".*") for at, part in enumerate(parts)
            )
            if match := re.fullmatch(regex, name, re.IGNORECASE):
                found.append((match["annotator"], match.groupdict().get("tag", "")))
        return found

    options = {name: found for name in columns if (found := readings(name))}
    voters, tags = (Counter(pair[side] for found in options.values() for pair in found) for side in (0, 1))
    grid: Grid = {}
    for name, found in options.items():
        voter, tag = max(found, key=lambda pair: (voters[pair[0]] * tags[pair[1]], len(pair[1])))
        if not tag or tags[tag] > 1 or voters[voter] > 1:  # a lone one, such as is_spam, is something else
            grid.setdefault(voter, {})[tag] = name
    return grid


def as_list(cell: object) -> list[object] | None:
    """A list, also one that is printed; None for anything else."""
    if isinstance(cell, list | np.ndarray):
        return list(cell)
    if not (isinstance(cell, str) and cell.lstrip().startswith("[")):
        return None
    parsed = parse_literal(cell.strip()) if "," in cell else None
    return parsed if isinstance(parsed, list) else bracketed_list(cell)  # type: ignore[return-value]


def list_lengths(column: pd.Series) -> NDArray[np.intp] | None:
    """0 for an empty cell; None unless all other cells are lists."""
    filled = (cell for cell in column if not (is_blank(cell) or is_missing(cell)))
    if as_list(next(filled, None)) is None:
        return None
    lists = [[] if is_blank(cell) or is_missing(cell) else as_list(cell) for cell in column.tolist()]
    return None if None in lists else np.array([len(own or ()) for own in lists])


def from_parallel_lists(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """``annotator`` lists a row's voters, and each label column their answers in the same order."""
    columns = list(table.frame.columns)
    voters = [name for wanted in split_names(options.annotator)[:1] for name in matching(wanted, columns)]
    if len(voters) != 1 or (lengths := list_lengths(table.frame[voters[0]])) is None:
        return table, options
    named = LABEL_COLUMNS if options.labels is None else split_names(options.labels)
    labels = [name for wanted in named for name in matching(wanted, columns) if name != voters[0]]
    for name in labels:
        own = list_lengths(table.frame[name])
        if own is None or (own != lengths).any():
            where = "" if own is None else f" at {table.where(int((own != lengths).argmax()))}"
            raise ValueError(
                f"{quote(voters[0])} lists annotators, but {quote(name)} has not one answer for each{where}."
            )
    mentioned = str([options.where, options.by])
    beside = [name for name in columns if name.startswith(tuple(labels)) or name in mentioned]
    beside = [name for name in beside if np.array_equal(list_lengths(table.frame[name]), lengths)]  # type: ignore[arg-type]
    sources = list(dict.fromkeys([*labels, *voters, *beside]))
    made = {
        name: pd.Series(
            [item for cell in table.frame[name].tolist() for item in as_list(cell) or [None]], dtype=object
        )
        for name in sources
    }
    is_no_vote = np.repeat(lengths == 0, lengths.clip(1))
    if labels:
        is_no_vote |= np.all([made[name].isna() for name in labels], axis=0)
    for name in (name for name in beside if name.endswith("status")):
        is_no_vote |= made[name].isin(_NOT_SUBMITTED).to_numpy()
    long = _with_lines(table, np.repeat(np.arange(len(lengths)), lengths.clip(1)), made, labels, is_no_vote)
    return replace(long, not_features=(*long.not_features, *sources)), options
