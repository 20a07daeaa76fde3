"""Read a column that the errors are to be sliced by."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels.votes import VOTE
from noisyml.readers.cells.kinds import read_typed
from noisyml.readers.cells.values import cell_text, distinct_cells
from noisyml.readers.columns import Roles
from noisyml.readers.roles.ids import Grouping, one_line_per_row
from noisyml.readers.table import Table


def read_slicing(
    table: Table, name: str, grouping: Grouping, vote_lines: NDArray[np.intp] | None, roles: Roles
) -> pd.Series:
    """Dates, numbers or text for each row; or for each vote, if a row's votes differ in it."""
    if table.is_no_vote is not None and vote_lines is not None:  # some columns were one list for each row
        codes = distinct_cells(table.frame[name])[0]
        if len(np.unique([grouping.rows, codes], axis=1).T) > grouping.rows.max() + 1:
            return _of_votes(table, name, vote_lines, roles)
    try:
        return _typed(one_line_per_row(table, grouping, [name]), name, roles)
    except ValueError:
        if vote_lines is None:
            raise
    return _of_votes(table, name, vote_lines, roles)


def _of_votes(table: Table, name: str, vote_lines: NDArray[np.intp], roles: Roles) -> pd.Series:
    return _typed(table, name, roles).iloc[vote_lines].reset_index(drop=True).rename_axis(VOTE)


def _typed(table: Table, name: str, roles: Roles) -> pd.Series:
    column = table.frame[name]
    texts = pd.Series([cell_text(cell).strip() for cell in column.tolist()], dtype=object)
    if name in (*roles.categories, roles.annotator) or isinstance(column.dtype, pd.CategoricalDtype):
        return texts
    if column.dtype.kind in "iu" and name in table.class_names:
        return column.map(dict(enumerate(table.class_names[name])))
    try:
        kind, typed = read_typed(column, lambda row: table.place(row, name), table.decimal)
    except ValueError:  # names such as 1.2 and 1.2b, of which some look like numbers
        return texts
    values = pd.Series(typed[name]) if kind in ("dates", "numbers") and column.dtype.kind != "b" else texts
    # The releases 1.1 and 1.10 are equal as numbers.
    return texts if kind == "numbers" and values.nunique() < texts[values.notna()].nunique() else values
