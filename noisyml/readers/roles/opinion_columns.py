"""Read the columns that hold other sources' tags, classes or scores."""

import json
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, refusal
from noisyml.labels import Labels
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import Tag, name_key, quote
from noisyml.readers.cells.kinds import read_typed
from noisyml.readers.cells.values import distinct_cells, is_error, value_key
from noisyml.readers.options import ReadOptions
from noisyml.readers.roles.tag_lists import read_lists
from noisyml.readers.table import Table, is_blank

_JOINT = r"[\W_]+"  # what stands between a source's name and a tag's, in the name of a column


def read_opinions(
    table: Table, columns: list[str], labels: Labels, options: ReadOptions
) -> dict[str, object]:
    """Each source's answers, as ``opinions=`` takes them. The columns llm_cat and llm_dog are one."""
    opinions: dict[str, object] = {}
    by_tag: dict[str, dict[Tag, np.ndarray]] = {}
    for name in columns:
        codes, cells = distinct_cells(table.frame[name])
        is_gap = np.array([is_error(cell) or value_key(cell) in options.unknown_keys for cell in cells])
        cells = [None if gap or is_blank(cell) else cell for cell, gap in zip(cells, is_gap, strict=True)]
        source, tag = _source_and_tag(name, labels.tags)
        if (by_name := _scores_by_name(cells)) is not None:
            opinions[name] = by_name.iloc[codes].reset_index(drop=True)
        elif (scores := _scores(table, name, codes, cells, tag is not None or labels.shape[1] == 1)) is None:
            unknown = [*options.unknown_keys, *filter(is_error, distinct_cells(table.frame[name])[1])]
            own = replace(options, tags=None, unknown=[str(each) for each in unknown])
            opinions[name] = replace(read_lists(table, name, own)[0], index=None)
        elif tag is None:
            opinions[name] = scores
        else:
            by_tag.setdefault(source, {})[tag] = scores
    return opinions | {source: pd.DataFrame(scores) for source, scores in by_tag.items()}


def _source_and_tag(name: str, tags: tuple[Tag, ...]) -> tuple[str, Tag | None]:
    for tag in sorted(tags, key=lambda tag: -len(str(tag))) if len(tags) > 1 else ():
        own = re.escape(name_key(tag))
        if match := re.fullmatch(f"(.+?){_JOINT}{own}\\W*|{own}{_JOINT}(.+)", name_key(name)):
            return match[1] or match[2], tag
    return name, None


def _scores_by_name(cells: list[object]) -> pd.DataFrame | None:
    """If each cell is an object such as {"cat": 0.9}."""
    with suppress(ValueError, TypeError):
        parsed = [json.loads(cell) if isinstance(cell, str) else cell or {} for cell in cells]
        if any(parsed) and all(isinstance(cell, dict) for cell in parsed):
            return pd.DataFrame(parsed, dtype=float)
    return None


def _scores(
    table: Table, name: str, codes: np.ndarray, cells: list[object], is_of_a_tag: bool
) -> np.ndarray | None:
    """If the cells are scores; or, in a column that ``is_of_a_tag``, also yes and no. Otherwise None."""
    answers = [cell for cell in cells if cell is not None]
    is_plain = not any(isinstance(cell, list | np.ndarray) for cell in answers)
    if is_of_a_tag and is_plain and all(cell_value(cell) in (0, 1) for cell in answers):
        return np.array([np.nan if cell is None else cell_value(cell) for cell in cells])[codes]
    column = pd.Series([cells[code] for code in codes], dtype=object, name=name)
    kind, parts = read_typed(column, lambda row: table.place(row, name), table.decimal)
    if kind not in ("numbers", "vectors"):
        return None
    numbers = np.column_stack(list(parts.values()))
    if not is_of_a_tag and not (numbers % 1 > 0).any():  # classes or tags that go by numbers
        return None
    if kind == "vectors":
        raise refusal(
            f"The column {quote(name)} of ",
            Option("opinions"),
            ' holds lists of scores, which do not say their tags. Write them as {"cat": 0.9, "dog": 0.1}, or '
            "in a column for each tag, such as llm_cat and llm_dog.",
        )
    return numbers[:, 0]
