"""Read one sheet of an Excel workbook."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, refusal
from noisyml.labels.names import find_names, name_some, quote
from noisyml.readers import limits
from noisyml.readers.files import open_zip
from noisyml.readers.formats import workbook
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import (
    Record,
    Table,
    count_expected,
    find_header,
    first_rows,
    is_blank,
    name_columns,
    numbered_header,
    rows_below,
)

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet


def read_xlsx(path: Path, options: ReadOptions) -> Table:
    """Read the named sheet, or else the only one that has the expected columns."""
    with open_zip(path, "xlsx") as archive:
        try:
            content = workbook.readable_copy(archive, path)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
                title, part, records = _read_sheet(content, options)
                xml = archive.read(part)
                if re.search(rb"(</(\w+:)?f>|<(\w+:)?f [^<>]*/>)\s*<(\w+:)?(v\s*/>|v></|/(\w+:)?c>)", xml):
                    _check_formulas(content, title)
            merged = workbook.merged_ranges(xml)
        except (ValueError, MemoryError):
            raise
        except Exception as error:  # openpyxl lets through whatever its parsers raise
            raise ValueError(f"The workbook is damaged ({error}). Save it again as xlsx.") from None
    records = workbook.fill_down(records, merged) if merged else records
    sample = list(first_rows(records, options.header_line))
    header = (
        find_header(sample, options.expected, options.header_line)
        if options.header
        else numbered_header(records)
    )
    rows = list(rows_below(records, header, path))
    merged = [each for each in merged if each[2] > header[0]]
    rows = workbook.fill_across(rows, merged, header, path) if merged else rows
    width = max(len(cells) for _, cells in [header, *rows])
    limits.check_table(len(rows), width)
    frame = pd.DataFrame([[*cells, *[None] * (width - len(cells))] for _, cells in rows], dtype=object)
    names = name_columns(header[1], [not frame[at].map(is_blank).all() for at in range(width)])
    return Table(
        frame[list(names)].rename(columns=names),
        np.array([line for line, _ in rows], dtype=np.int64),
        path,
        "xlsx",
        sheet=title,
        header_line=header[0] or None,
        positions=tuple(names),
        merged=tuple(merged),
    )


def _open(content: bytes, *, formulas: bool = False) -> "closing[Workbook]":
    from openpyxl import load_workbook

    book = load_workbook(BytesIO(content), read_only=True, data_only=not formulas, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # the declared size is often wrong
    return closing(book)


def _records(sheet: "ReadOnlyWorksheet") -> Iterator[Record]:
    n_cells = 0
    for line, row in enumerate(sheet.iter_rows(values_only=True), start=1):
        n_cells += len(row)
        limits.ROWS.check(line)
        limits.CELLS.check(n_cells)
        cells = [workbook.unescape(cell) if isinstance(cell, str) else cell for cell in row]
        while cells and cells[-1] is None:
            cells.pop()
        yield line, cells


def _read_sheet(content: bytes, options: ReadOptions) -> tuple[str, str, list[Record]]:
    """The sheet's title, its file inside the workbook, and its rows."""
    sheet, expect = options.sheet, options.expected if options.header else []
    with _open(content) as book:
        titles = [each.title for each in book.worksheets]
        if sheet is not None:
            (position,) = find_names([sheet], titles)
            if position is None:
                raise refusal(
                    Option("sheet"), f" is {quote(sheet)}, but the sheets are {name_some(titles, 15)}."
                )
            titles = [titles[position]]
        samples = {title: list(first_rows(_records(book[title]), options.header_line)) for title in titles}
        scores = {title: _score(sample, expect) for title, sample in samples.items() if sample}
        best = [title for title, score in scores.items() if score == max(scores.values())]
        if not best:
            raise ValueError(f"There is no data in the sheet {name_some(titles)}. Export the data again.")
        if len(best) > 1:
            raise refusal(
                f"The data could be in any of the sheets {name_some(best)}. Set ", Option("sheet"), "."
            )
        return best[0], book[best[0]]._worksheet_path, list(_records(book[best[0]]))


def _score(sample: list[Record], expect: Sequence[str]) -> tuple[int, bool]:
    """How many expected columns a sheet has, and whether it is a table at all."""
    names = find_header(sample, expect, None)[1]
    return count_expected(names, expect), len(sample) > 1 and sum(not is_blank(name) for name in names) > 1


def _check_formulas(content: bytes, title: str) -> None:
    """Refuse formulas without a stored result, which would read as empty cells."""
    with _open(content) as results, _open(content, formulas=True) as formulas:
        for result_row, formula_row in zip(results[title].rows, formulas[title].rows, strict=True):
            for result, formula in zip(result_row, formula_row, strict=True):
                if formula.data_type == "f" and result.value is None and result.data_type == "n":
                    raise ValueError(
                        f"Cell {formula.coordinate} holds the formula {quote(formula.value)} without its "
                        "result. Open the workbook in a spreadsheet program and save it, or store the cell "
                        "as text."
                    )
