"""Pick the rows to use by the value of a column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import name_some, quote
from noisyml.readers.cells.values import cell_text, distinct_cells, keyed_cells, value_key, value_keys
from noisyml.readers.columns import select_one
from noisyml.readers.folders import FILE
from noisyml.readers.options import ReadOptions, Where
from noisyml.readers.table import Table

_BOOLEANS = ({"true", "1"}, {"false", "0"})  # formats differ in how they write these


@dataclass(frozen=True)
class Condition:
    """A column must hold one of some values, or else none of them."""

    column: str
    keys: frozenset[str]
    is_negated: bool

    @property
    def leaves_one_value(self) -> bool:
        """Whether the rows that meet it are all alike in the column, which is then no feature."""
        return not self.is_negated and len(self.keys) == 1


def parse_where(where: Where | None, columns: Sequence[str]) -> list[Condition]:
    """The conditions, all of which must hold. Several values for one column are alternatives."""
    if isinstance(where, Mapping):
        stated = [(str(name), False, value_keys(values)) for name, values in where.items()]
    else:
        stated = [_parse(text, columns) for text in ([where] if isinstance(where, str) else where or ())]
    joined: dict[tuple[str, bool], frozenset[str]] = {}
    for name, is_negated, keys in stated:
        subject = select_one(name, columns, "where") or name, is_negated
        joined[subject] = joined.get(subject, frozenset()) | keys
    return [Condition(column, keys, is_negated) for (column, is_negated), keys in joined.items()]


def _parse(text: str, columns: Sequence[str]) -> tuple[str, bool, frozenset[str]]:
    start = max((len(column) for column in columns if "=" in column and text.startswith(column)), default=0)
    head, sign, value = text[start:].partition("=")
    name = text[:start] + head
    if not sign or not name.removesuffix("!").strip():
        raise refusal(Option("where"), f" is {quote(text)}. Write it as COLUMN=VALUE or COLUMN!=VALUE.")
    value = value.removeprefix("=").strip()
    unquoted = value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
    return name.removesuffix("!").strip(), name.endswith("!"), value_keys(unquoted)


def select_rows(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """The rows that meet every condition."""
    conditions = parse_where(options.where, list(table.frame))
    keep = np.ones(len(table.frame), dtype=bool)
    for condition in conditions:
        column = table.frame[condition.column]
        codes, keys = keyed_cells(column)
        numbers = {
            str(at)
            for at, name in enumerate(table.class_names.get(condition.column, ()))
            if value_key(name) in condition.keys
        }
        wanted = numbers or condition.keys.union(*(words for words in _BOOLEANS if words & condition.keys))
        is_file = condition.column == FILE and FILE in table.added_columns  # its extension may be left out
        fits = np.array([key in wanted or (is_file and key.rpartition(".")[0] in wanted) for key in keys])[
            codes
        ]
        keep &= fits != condition.is_negated
        if not (fits.any() and keep.any()):
            held = name_some(map(cell_text, distinct_cells(column)[1]), 10)
            problem = f"{name_some(sorted(condition.keys))} in {quote(condition.column)}, which holds {held}"
            if not keep.any():
                raise refusal(Option("where"), f" leaves no rows. It looks for {problem}.")
            note(f"{table.path.name}: ", Option("where"), f" finds no {problem}.")
    constant = [each.column for each in conditions if each.leaves_one_value]
    table = replace(
        table,
        filters=tuple(each.column for each in conditions),
        not_features=(*table.not_features, *constant),
    )
    return table if keep.all() else table.take(keep), options
