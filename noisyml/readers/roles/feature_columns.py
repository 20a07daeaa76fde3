"""Read one column of a table as features: numbers, vectors, dates, categories or words."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.kinds import Columns, read_typed
from noisyml.readers.cells.numbers import find_quantity, has_percent_signs
from noisyml.readers.cells.pictures import as_path
from noisyml.readers.cells.values import SAMPLE_CELLS, cell_text, distinct_cells, error_rows
from noisyml.readers.columns import Roles
from noisyml.readers.table import Table


class Feature(NamedTuple):
    """What one column of a table was taken for, and the columns of X that it gives."""

    kind: str
    columns: Columns
    is_percent: bool = False


def read_feature(table: Table, name: str, roles: Roles) -> Feature:
    """Read a column as the options say, or else as its cells show."""
    column = table.frame[name]
    if name == roles.image:
        paths = pd.Series(list(map(as_path, column.tolist())), dtype=object)
        return Feature("pictures", {name: _words(replace(table, frame=pd.DataFrame({name: paths})), name)})
    if name in roles.text:
        return Feature("text", {name: _words(table, name, is_text=True)})
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Feature("categories", {name: column})
    if column.dtype.kind == "M":
        return Feature("dates", {name: column})
    if name in roles.categories or (name in table.class_names and column.dtype.kind in "iu"):
        return Feature("categories", {name: _words(table, name).str.strip().astype("category")})
    kind, columns = read_typed(column, lambda row: table.place(row, name), table.decimal)
    if kind == "numbers" and name_key(name) == "id":
        note(f"The column {quote(name)} is used as a feature. If it names the rows, set ", Option("id"), ".")
    if kind != "words":
        return Feature(kind, columns, kind == "numbers" and has_percent_signs(column))
    if (quantity := find_quantity(distinct_cells(column)[1][:SAMPLE_CELLS])) is not None:
        note(
            f"{table.path.name}: {quote(name)} holds cells such as {quote(quantity)}, which are read as "
            "words. Write them as plain numbers in one unit, or name the column in ",
            Option("categories"),
            ".",
        )
    return Feature("words", {name: _words(table, name).str.strip()})


def _words(table: Table, name: str, is_text: bool = False) -> pd.Series:
    """Each cell as text. A spreadsheet's error has replaced what the cell held, so it counts as empty."""
    cells = table.frame[name].tolist()
    for row, cell in enumerate(cells):
        if isinstance(cell, bytes) or (isinstance(cell, dict) and isinstance(cell.get("bytes"), bytes)):
            raise refusal(
                f"Column {quote(name)} holds bytes that are no UTF-8 text at {table.where(row)}. Name it in ",
                Option("ignore"),
                ".",
            )
    if errors := error_rows(cells, is_text):
        note(
            f"{table.path.name}: a spreadsheet's errors in {quote(name)} ({len(errors):,}, first "
            f"{quote(cells[errors[0]])} in {table.cell(errors[0], name)}) count as empty cells."
        )
        for row in errors:
            cells[row] = None
    return pd.Series([cell_text(cell) for cell in cells], dtype=object)
