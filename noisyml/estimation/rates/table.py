"""Rates as the rows of a table, and the noise model that such a table stands for."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.estimation.rates.rate import NOT_ONLY_SLIPS, SINGULAR_MARGIN, Rate
from noisyml.labels import Tag, name_some
from noisyml.noise import CCN, IFN, STSN, Block, GroupNoise, NoiseModel
from noisyml.noise.base import names_of
from noisyml.noise.groups import switch_matrix

FLIP_CELLS = {"false_positive": (0, 1), "false_negative": (1, 0)}  # each rate's (true, given) state
ARROW = " -> "  # between the true and the given state, in the name of a free matrix's entry
NO_TAG = "(none)"  # the state of a group with no tag on
WHOLE_SETS = "all"  # the target of a CCN's entries, whose states are written {a,b}


def _join(tags: Sequence[Tag]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(tags)
    return text.getvalue().removesuffix("\r\n")


def _split(text: str) -> list[str]:
    return next(csv.reader([text]), [])


def target_name(tags: Sequence[Tag]) -> Tag:
    """A tag's own name, or a group's tags joined by commas."""
    return tags[0] if len(tags) == 1 else _join(tags)


def state_names(block: Block, tags: Sequence[Tag], whole_sets: bool) -> list[str]:
    """The names of a block's states: "(none)" and each tag, or with ``whole_sets`` sets such as {a,b}."""
    own = [tags[column] for column in block.columns]
    if not whole_sets:
        return [NO_TAG, *map(str, own)]
    return ["{" + _join([own[at] for at in np.flatnonzero(state)]) + "}" for state in block.states]


def _layout(
    frame: pd.DataFrame,
) -> tuple[list[list[Tag]], list[tuple[int, tuple[int, int] | None]], list[str]]:
    """Each block's tags, each row's (block, cell), and the states' names if the table is a CCN's."""
    if missing := [column for column in ("target", "parameter") if column not in frame]:
        raise ValueError(f"A table of rates needs the columns {name_some(missing)}.")
    if len(frame) == 0:
        raise ValueError("The table of rates has no rows.")
    if frame.duplicated(["target", "parameter"]).any():
        twice = frame[frame.duplicated(["target", "parameter"])].iloc[0]
        raise ValueError(f"The table of rates gives {twice['parameter']} of {twice['target']!r} twice.")
    blocks: dict[tuple[Tag, ...], int] = {}
    cells: list[tuple[int, tuple[int, int] | None]] = []
    sets: list[str] = []
    for target, parameter in zip(frame["target"], frame["parameter"].astype(str), strict=True):
        tags = (target,) if parameter in FLIP_CELLS or not isinstance(target, str) else tuple(_split(target))
        cell = FLIP_CELLS.get(parameter)
        if target == WHOLE_SETS and parameter.startswith("{") and "}" + ARROW + "{" in parameter:
            pair = parameter[1:-1].split("}" + ARROW + "{", 1)
            sets += [name for name in pair if name not in sets]
            cell = sets.index(pair[0]), sets.index(pair[1])
        elif cell is None and parameter != "sigma":
            cell = _matrix_cell(parameter, [NO_TAG, *map(str, tags)], target)
        cells.append((blocks.setdefault(tags, len(blocks)), cell))
    return [list(tags) for tags in blocks], cells, sets


def _matrix_cell(parameter: str, states: list[str], target: Tag) -> tuple[int, int]:
    for true, name in enumerate(states):
        given = parameter.removeprefix(name + ARROW)
        if given != parameter and given in states and given != name:
            return true, states.index(given)
    raise ValueError(
        f"The parameter {parameter!r} of {target!r} is not false_positive, false_negative, sigma, "
        "or 'a -> b' for two states of the group."
    )


def rate_cells(frame: pd.DataFrame) -> list[tuple[int, tuple[int, int] | None]]:
    """For each row of a rates table: its block, and its (true, given) cell there, or None for σ."""
    return _layout(frame)[1]


def noise_from_rates(
    frame: pd.DataFrame, column: str = "estimate", tags: Sequence[Tag] | None = None
) -> NoiseModel:
    """Build the noise model that a table of rates describes.

    Parameters
    ----------
    frame : pandas.DataFrame
        A table like ``NoiseEstimate.rates``, with the columns target, parameter and ``column``.
    column : str, default="estimate"
        The column that holds the rates, such as "upper" for the upper bounds.
    tags : sequence of str or int, or None, default=None
        The labels' tags, in the order of their columns. None takes the table's order, or the numeric order
        if the tags are column numbers.

    Returns
    -------
    NoiseModel
        The simplest of ``IFN``, ``STSN``, ``GroupNoise`` and ``CCN`` that holds the table's parameters.
        Rates whose evidence is "verified" or "votes" are not among its ``slips``.

    Examples
    --------
    >>> import pandas as pd
    >>> from noisyml.estimation import noise_from_rates
    >>> rates = pd.DataFrame(
    ...     {"target": "spam", "parameter": ["false_positive", "false_negative"], "estimate": [0.05, 0.3]}
    ... )
    >>> noise_from_rates(rates).false_negative.tolist()
    [0.3]
    """
    noise = _noise_from_rates(frame, column, tags)
    if "evidence" not in frame or not (is_measured := frame["evidence"].isin(NOT_ONLY_SLIPS)).any():
        return noise
    return noise.with_slips(
        _noise_from_rates(frame.assign(slips=frame[column].mask(is_measured, 0)), "slips", tags)
    )


def _noise_from_rates(frame: pd.DataFrame, column: str, tags: Sequence[Tag] | None) -> NoiseModel:
    groups, cells, sets = _layout(frame)
    if column not in frame:
        raise ValueError(f"A table of rates needs the column {column!r}.")
    values = pd.to_numeric(frame[column], errors="coerce").to_numpy(dtype=np.float64)
    if len(bad := np.flatnonzero(~((values >= 0) & (values <= 1)))):
        row = frame.iloc[bad[0]]
        raise ValueError(f"{row['parameter']} of {row['target']!r} must be in [0, 1], not {row[column]!r}.")
    if sets:
        groups = [[*_split(name)] for name in sets]
    listed = list(dict.fromkeys(tag for group in groups for tag in group))
    if tags is None:
        numbered = {str(tag) for tag in listed} == {str(number) for number in range(len(listed))}
        tags = range(len(listed)) if numbered else [str(tag) for tag in listed]
    position = {str(tag): index for index, tag in enumerate(tags)}
    if unknown_tags := [tag for tag in listed if str(tag) not in position]:
        raise ValueError(f"The table of rates has the tags {name_some(unknown_tags)}, which the labels lack.")
    columns = [[position[str(tag)] for tag in group] for group in groups]
    if sets:
        label_sets = np.array([np.isin(np.arange(len(tags)), group) for group in columns], dtype=np.uint8)
        return build_noise(
            [Block(tuple(range(len(tags))), label_sets, np.eye(len(sets)))], cells, values, tags, "ccn"
        )
    if absent := [tag for tag in tags if str(tag) not in set(map(str, listed))]:
        raise ValueError(f"The table of rates has no row for the tags {name_some(absent)}.")
    for block, group in enumerate(groups):
        own = [cell for index, cell in cells if index == block]
        if len(own) != (1 if None in own else len(group) * (len(group) + 1)):
            raise ValueError(
                f"The rates of {target_name(group)!r} are incomplete, or mix sigma with other rates."
            )
    return build_noise([Block.of_group(group) for group in columns], cells, values, tags)


def build_noise(
    layout: Sequence[Block],
    cells: Sequence[tuple[int, tuple[int, int] | None]],
    values: Sequence[float] | NDArray[np.float64],
    tags: Sequence[Tag],
    model: str = "auto",
) -> NoiseModel:
    """The ``model``, or else the simplest one, with these ``values`` in these (block, cell) places."""
    matrices = [np.zeros_like(block.matrix) for block in layout]
    for (block, cell), value in zip(cells, values, strict=True):
        if cell is None:
            matrices[block] = switch_matrix(len(layout[block].columns), value)
        else:
            matrices[block][cell] = value
    for matrix in matrices:
        np.fill_diagonal(matrix, 0)
        np.fill_diagonal(matrix, 1 - matrix.sum(axis=1))
    names, groups = names_of(tags), [block.columns for block in layout]
    if model == "ccn":
        return CCN(layout[0].states, matrices[0], tags=names)
    if all(cell is None for _, cell in cells):
        return STSN(groups, values, tags=names)
    if model != "group" and len(groups) == len(tags):
        by_column = np.array(matrices)[np.argsort([group[0] for group in groups])]
        return IFN(by_column[:, 0, 1], by_column[:, 1, 0], tags=names)
    return GroupNoise(groups, matrices, tags=names)


def invertible(pair: Sequence[Rate]) -> list[Rate]:
    """Shrink a tag's estimated rates if a + b comes too close to 1, where noise cannot be undone."""
    free = sum(rate.estimate for rate in pair if rate.evidence != "fixed")
    excess = sum(rate.estimate for rate in pair) - (1 - SINGULAR_MARGIN)
    if excess <= 0:
        return list(pair)
    return [
        r if r.evidence == "fixed" else replace(r, estimate=r.estimate * (1 - excess / free)) for r in pair
    ]
