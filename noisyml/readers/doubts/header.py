"""Tell when the row that was taken for the column names is a row of data."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from noisyml._base.messages import Message, message_of, note, refusal
from noisyml.labels.names import name_key
from noisyml.readers.cells.values import cell_text
from noisyml.readers.columns import LABEL_COLUMNS, MissingColumnError
from noisyml.readers.options import NO_HEADER
from noisyml.readers.table import SAMPLE_ROWS, Table

_WORDS_OF_A_SENTENCE = 6  # a name this long, above cells as long, is one of those cells
_MOST_COLUMNS = 50  # how many columns are looked at


def _is_like_its_cells(name: str, column: pd.Series) -> bool:
    texts = [text for cell in column.iloc[:SAMPLE_ROWS].tolist() if (text := cell_text(cell).strip())]
    if {name_key(name)} < set(map(name_key, texts)):  # a name alone in its column is a survey's tick
        return True
    numbers = pd.to_numeric(pd.Series([name, *texts], dtype=object), errors="coerce")
    if "." in name and numbers.notna().all() and len(texts) > 1:
        if numbers[0] % 1 and not (numbers[1:] % 1).any():  # such as the 0 and 1 of a tag named 1.2
            return False
        low, high = numbers[1:].min(), numbers[1:].max()
        return bool(2 * low - high <= numbers[0] <= 2 * high - low)
    is_long = [len(text.split()) >= _WORDS_OF_A_SENTENCE for text in (name, *texts)]
    return is_long[0] and 2 * sum(is_long) > len(is_long) and not name.endswith(("?", ":"))


def _votes_for_data(table: Table) -> list[bool]:
    """For each column, whether its name could be one of its cells."""
    if table.header_line is None:
        return []
    columns = list(table.frame.items())[:_MOST_COLUMNS]
    numbers = [int(name) for name, _ in columns if re.fullmatch(r"[0-9]{1,9}", str(name))]
    is_numbered = len(numbers) > 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return [
        not (is_numbered and str(name).isdecimal()) and _is_like_its_cells(str(name), column)
        for name, column in columns
    ]


@contextmanager
def doubting_header(table: Table) -> Iterator[None]:
    """Where a column is not found and the names look like data, say so instead of listing them."""
    remedy = Message(
        "If the file has no column names, set ", NO_HEADER, "; the columns are then named 0, 1, 2, ..."
    )
    try:
        yield
    except MissingColumnError as error:
        if table.header_line is None:
            raise
        if any(_votes_for_data(table)):
            raise refusal(error.cause, f" Line {table.header_line} looks like data. ", remedy) from None
        raise refusal(message_of(error), " If these are data, set ", NO_HEADER, ".") from None
    _warn_of_header_as_row(table)
    votes = _votes_for_data(table)
    if votes and 2 * sum(votes) > len(votes):
        note(
            f"{table.path.name}: line {table.header_line} is read as the column names, but looks like data. ",
            remedy,
        )


def _warn_of_header_as_row(table: Table) -> None:
    """The reverse: the file is said to have no column names, but starts with them, or with a title."""
    if table.header_line is not None or table.format not in ("csv", "xlsx") or len(table.frame) < 2:
        return
    first = [key for cell in table.frame.iloc[0].tolist() if (key := name_key(cell_text(cell)))]
    is_title = len(first) == 1 < table.frame.shape[1] and table.lines[1] > table.lines[0] + 1
    if is_title or set(first) & {*LABEL_COLUMNS, "text", "id"}:
        note(
            f"{table.path.name}: {table.where(0)} looks like a title or column names, but is read as data "
            "because of ",
            NO_HEADER,
            ".",
        )
