"""Read one column of a table as features: numbers, vectors, dates, categories or words."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import name_key, quote
from noisyml.labels.text import bracketed_list
from noisyml.readers.cells.dates import read_dates
from noisyml.readers.cells.numbers import (
    MOSTLY_NUMBERS,
    find_quantity,
    has_percent_signs,
    is_gap,
    read_numbers,
)
from noisyml.readers.cells.values import cell_text, distinct_cells, is_error
from noisyml.readers.roles.columns import Roles
from noisyml.readers.table import Table

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan"
_PRINTED_NUMBERS = re.compile(r"\s*(?:(?:np\.)?array\(|tensor\()?[\[({]+\s*(?:np\.\w+\()?[-+.]*(?:\d|nan)")
# Without brackets, three numbers are needed: two could be one number with a decimal comma.
_BARE_NUMBERS = re.compile(rf"(?>{_NUMBER})(?:[\s,;|]++(?>{_NUMBER})){{2,}}+")
_ONE_ROW = re.compile(r"\[\[([^\[\]]+)\]\]|\((.+)\)", re.DOTALL)  # a matrix of one row, or a tuple
_ERRORS_IN_TEXT = 1e-4  # in a column that was named as text, rarer errors than this stay as they are
_SAMPLE_CELLS = 200  # how many cells show whether a column of text holds printed lists


class Feature(NamedTuple):
    """What one column of a table was taken for, and the columns of X that it gives."""

    kind: str
    columns: dict[str, pd.Series | np.ndarray]
    is_percent: bool = False


def read_feature(table: Table, name: str, roles: Roles) -> Feature:
    """Read a column as the options say, or else as its cells show."""
    column = table.frame[name]
    if name == roles.image:
        return Feature("pictures", {name: _words(table, name)})
    if name in roles.text:
        return Feature("text", {name: _words(table, name, _ERRORS_IN_TEXT)})
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Feature("categories", {name: column})
    if column.dtype.kind == "M":
        return Feature("dates", {name: column})
    if name in roles.categories or (name in table.class_names and column.dtype.kind in "iu"):
        return Feature("categories", {name: _words(table, name).str.strip().astype("category")})
    if column.dtype == object and any(isinstance(cell, list | dict | np.ndarray) for cell in column):
        return _read_vectors(table, name, column.tolist())
    if (dates := read_dates(column, lambda row: _place(table, row, name))) is not None:
        return Feature("dates", {name: dates})
    numbers = read_numbers(column, lambda row: _place(table, row, name), table.decimal)
    if numbers is not None:
        if name_key(name) == "id":
            note(
                f"The column {quote(name)} is used as a feature. If it names the rows, set ",
                Option("id"),
                ".",
            )
        return Feature("numbers", {name: numbers}, has_percent_signs(column))
    if _holds_printed_vectors(column):
        return _read_vectors(table, name, [_parse_vector(cell) for cell in column.tolist()])
    if (quantity := find_quantity(distinct_cells(column)[1][:_SAMPLE_CELLS])) is not None:
        note(
            f"{table.path.name}: {quote(name)} holds cells such as {quote(quantity)}, which are read as "
            "words. Write them as plain numbers in one unit, or name the column in ",
            Option("categories"),
            ".",
        )
    return Feature("words", {name: _words(table, name).str.strip()})


def _place(table: Table, row: int, name: str) -> str:
    return table.cell(row, name) if table.format == "xlsx" else table.where(row)


def _words(table: Table, name: str, tolerated_share: float = 0.0) -> pd.Series:
    """Each cell as text. A spreadsheet's error has replaced what the cell held, so it counts as empty."""
    cells = table.frame[name].tolist()
    for row, cell in enumerate(cells):
        if isinstance(cell, bytes) or (isinstance(cell, dict) and isinstance(cell.get("bytes"), bytes)):
            raise refusal(
                f"Column {quote(name)} holds bytes that are no UTF-8 text at {table.where(row)}. Name it in ",
                Option("ignore"),
                ".",
            )
    errors = [row for row, cell in enumerate(cells) if is_error(cell)]
    if len(errors) > tolerated_share * len(cells):
        note(
            f"{table.path.name}: a spreadsheet's errors in {quote(name)} ({len(errors):,}, first "
            f"{quote(cells[errors[0]])} in {table.cell(errors[0], name)}) count as empty cells."
        )
        for row in errors:
            cells[row] = None
    return pd.Series([cell_text(cell) for cell in cells], dtype=object)


def _holds_printed_vectors(column: pd.Series) -> bool:
    cells = [
        cell_text(cell).strip() for cell in distinct_cells(column)[1][:_SAMPLE_CELLS] if not is_gap(cell)
    ]
    bracketed = [c for c in cells if _PRINTED_NUMBERS.match(c) and not re.search(r"[^\W\d_]{2}", _bare(c))]
    bare = [cell for cell in cells if _BARE_NUMBERS.fullmatch(cell)]
    lengths = {len(re.split(r"[\s,;|]+", cell)) for cell in bare}
    # A few whole numbers, or any with leading zeros, may be a phone number.
    are_counts = max(lengths, default=0) > 3 and not any(re.search(r"(^|[\s,;|])0\d", cell) for cell in bare)
    is_measured = len(lengths) == 1 and (are_counts or any("." in cell for cell in bare))
    return max(len(bracketed), len(bare) * is_measured) >= MOSTLY_NUMBERS * len(cells) > 0


def _bare(cell: str) -> str:
    """A printed list without the words that printing adds."""
    return re.sub(r"np\.\w+|array|tensor|nan|inf|\w+=[\w.':<>]+", "", cell)


def _parse_vector(cell: object) -> np.ndarray | str:
    """The numbers printed in a cell; or else its text, for the message that refuses it."""
    text = cell_text(cell).strip()
    if match := _ONE_ROW.fullmatch(text):
        text = f"[{match[1] or match[2]}]"
    items = re.split(r"[\s,;|]+", text) if _BARE_NUMBERS.fullmatch(text) else bracketed_list(text)
    try:
        return text if items is None else np.array(items, dtype=np.float64)
    except ValueError:
        return text


def _read_vectors(table: Table, name: str, cells: list[object]) -> Feature:
    """A column of equally long lists of numbers, such as embeddings, as ``name[0]``, ``name[1]``, ..."""
    vectors: dict[int, np.ndarray] = {}
    for row, cell in enumerate(cells):
        if is_gap(cell):
            continue
        is_flat = isinstance(cell, list) and not any(isinstance(item, list) for item in cell)
        vector = np.asarray(cell if is_flat or isinstance(cell, np.ndarray) else None)
        first = next(iter(vectors.values()), vector)
        if vector.dtype.kind not in "biuf" or vector.shape != first.shape or np.isinf(vector).any():
            written = table.frame[name].iloc[row]
            is_cut = isinstance(written, str) and "..." in written
            raise refusal(
                f"Column {quote(name)} holds {quote(written)} at {table.where(row)}. ",
                "The list was cut short when it was printed; export it in full. " * is_cut,
                "Lists can be features only if all hold equally many numbers. Name the column in ",
                Option("text"),
                " or ",
                Option("ignore"),
                ".",
            )
        vectors[row] = vector
    matrix = np.stack(list(vectors.values()))
    matrix = matrix.astype(np.result_type(matrix, np.float32), copy=False)
    if len(vectors) < len(cells):
        matrix, filled = np.full((len(cells), matrix.shape[1]), np.nan, dtype=matrix.dtype), matrix
        matrix[list(vectors)] = filled
    return Feature("vectors", {f"{name}[{at}]": matrix[:, at] for at in range(matrix.shape[1])})
