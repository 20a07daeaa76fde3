"""Tables that people open in a spreadsheet: no text runs as a formula, and they read back unchanged."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from noisyml._base.types import PathLike
from noisyml.labels import Tag
from noisyml.labels.names import find_names, name_key
from noisyml.readers.formats.frames import Frame
from noisyml.readers.read import read_table
from noisyml.readers.table import Table

# Apostrophes already in front count too, so that taking one away always restores the text.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x00-\x1f\ufeff]*[-=+@＝＋－＠])")
_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".jsonl", ".parquet")


def escape(cell: object) -> object:
    """An apostrophe in front of text that a spreadsheet would take for a formula."""
    return "'" + cell if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescape(cell: object) -> object:
    """The inverse of :func:`escape`."""
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell


def _each_text(frame: pd.DataFrame, change: Callable[[object], object]) -> pd.DataFrame:
    def changed(cells: list[object]) -> list[object]:
        return [change(cell) if isinstance(cell, str) and cell else cell for cell in cells]

    columns = {
        change(name): column
        if column.dtype.kind in "biuf"
        else pd.Series(changed(column.tolist()), index=frame.index, dtype=object)
        for name, column in frame.items()
    }
    return pd.DataFrame(columns)


def table_suffix(path: Path) -> str:
    """The kind of table that the name asks for; CSV for a name without an extension."""
    suffix = next((suffix for suffix in _SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None and path.suffix:
        raise ValueError(f"The name {path.name!r} must end in one of {', '.join(_SUFFIXES)}.")
    return suffix or ".csv"


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, TSV, JSON Lines or Parquet. Text beyond ASCII gets the byte order mark that Excel needs.

    Parameters
    ----------
    frame : DataFrame
        The table. Its index is not written.
    path : str or path
        Where to write it. The extension names the format.
    """
    path = Path(path).expanduser()
    suffix = table_suffix(path)
    if suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        safe = _each_text(frame, escape)
        texts = [safe.columns, *(column for _, column in safe.items() if column.dtype.kind not in "biuf")]
        is_ascii = all("".join(map(str, cells.tolist())).isascii() for cells in texts)
        safe.to_csv(
            path,
            sep="\t" if "tsv" in suffix else ",",
            index=False,
            lineterminator="\r\n",  # so that a cell with either kind of line break is quoted
            encoding="utf-8" if is_ascii else "utf-8-sig",
            errors="replace",
        )


def read_sheet(path: PathLike | Frame, expect: Sequence[str]) -> Table:
    """Read back a table of ours, however it was saved since."""
    table = read_table(path, expect=expect)
    return replace(table, frame=_each_text(table.frame, unescape))


def letters(text: str) -> str:
    """What is left of a text without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name_key(text))


def column_named(table: Table, *names: object) -> str | None:
    """The first of the names that the table has, as the table spells it: ``True Tags?`` is true_tags."""
    columns = list(table.frame.columns)
    wanted = [str(name) for name in names if name is not None]
    found = find_names(wanted, columns) + find_names(map(letters, wanted), list(map(letters, columns)))
    return next((columns[at] for at in found if at is not None), None)


def tag_headers(tags: Sequence[Tag], reserved: Sequence[str]) -> list[str]:
    """A column name for each tag: its own, or ``tag: NAME`` where another column has that."""
    taken = set(map(name_key, reserved))
    return [f"tag: {tag}" if name_key(tag) in taken else str(tag) for tag in tags]
