"""What a column's cells hold, told the same way for a file and for a ``Featurizer``."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, refusal
from noisyml.labels.names import quote
from noisyml.labels.text import bracketed_list
from noisyml.readers.cells.dates import read_dates
from noisyml.readers.cells.numbers import MOSTLY_NUMBERS, is_gap, read_numbers
from noisyml.readers.cells.pictures import is_stored_picture
from noisyml.readers.cells.values import SAMPLE_CELLS, cell_text, distinct_cells

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan"
_PRINTED_NUMBERS = re.compile(r"\s*(?:(?:np\.)?array\(|tensor\()?[\[({]+\s*(?:np\.\w+\()?[-+.]*(?:\d|nan)")
# Without brackets, three numbers are needed: two could be one number with a decimal comma.
_BARE_NUMBERS = re.compile(rf"(?>{_NUMBER})(?:[\s,;|]++(?>{_NUMBER})){{2,}}+")
_ONE_ROW = re.compile(r"\[\[([^\[\]]+)\]\]|\((.+)\)", re.DOTALL)  # a matrix of one row, or a tuple

Columns = dict[str, pd.Series | np.ndarray]


def read_typed(column: pd.Series, where: Callable[[int], str], decimal: str | None) -> tuple[str, Columns]:
    """A column's kind, "vectors", "dates", "numbers" or else "words", and its typed columns; words have none.

    ``where`` describes the row at a position, for messages.
    """
    if column.dtype == object and any(isinstance(cell, list | tuple | dict | np.ndarray) for cell in column):
        return "vectors", _read_vectors(column, column.tolist(), where)
    if (dates := read_dates(column, where)) is not None:
        return "dates", {str(column.name): dates}
    if (numbers := read_numbers(column, where, decimal)) is not None:
        return "numbers", {str(column.name): numbers}
    if _holds_printed_vectors(column):
        return "vectors", _read_vectors(column, [_parse_vector(cell) for cell in column.tolist()], where)
    return "words", {}


def _holds_printed_vectors(column: pd.Series) -> bool:
    cells = [cell_text(cell).strip() for cell in distinct_cells(column)[1][:SAMPLE_CELLS] if not is_gap(cell)]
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


def _read_vectors(column: pd.Series, cells: list[object], where: Callable[[int], str]) -> Columns:
    """A column of equally long lists of numbers, such as embeddings, as ``name[0]``, ``name[1]``, ..."""
    vectors: dict[int, np.ndarray] = {}
    for row, cell in enumerate(cells):
        if is_gap(cell):
            continue
        is_flat = isinstance(cell, list | tuple) and not any(isinstance(item, list | tuple) for item in cell)
        vector = np.asarray(cell if is_flat or isinstance(cell, np.ndarray) else None)
        first = next(iter(vectors.values()), vector)
        if vector.dtype.kind not in "biuf" or vector.shape != (first.size,) or np.isinf(vector).any():
            written = column.iloc[row]
            is_cut = isinstance(written, str) and "..." in written
            if is_stored_picture(written):
                raise refusal(
                    f"Column {quote(column.name)} holds pictures. Name it in ",
                    Option("image"),
                    " or ",
                    Option("ignore"),
                    ".",
                )
            raise refusal(
                f"Column {quote(column.name)} holds {quote(written)} at {where(row)}. ",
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
    return {f"{column.name}[{at}]": matrix[:, at] for at in range(matrix.shape[1])}
