"""Read one sheet of an Excel workbook.

openpyxl's quick reader leaves strict workbooks, escaped characters and merged cells to this module.
"""

import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import find_names, name_some, quote
from noisyml.readers import limits
from noisyml.readers.files import open_zip
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Header, Range, Record, Table, first_rows, is_blank

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# Strict OOXML differs from the usual kind in its namespaces.
_STRICT, _USUAL = b"http://purl.oclc.org/ooxml/", b"http://schemas.openxmlformats.org/"
_NAMESPACES = {
    b"spreadsheetml/main": b"spreadsheetml/2006/main",
    b"officeDocument/relationships": b"officeDocument/2006/relationships",
    b"drawingml/main": b"drawingml/2006/main",
}
_ESCAPED_UNDERSCORE = b"_x005F_"
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_xlsx(path: Path, options: ReadOptions) -> Table:
    """Read the named sheet, or else the only one that has the expected columns."""
    with open_zip(path, "xlsx") as archive:
        try:
            content = _readable_copy(archive, path)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not read
                title, part, records = _read_sheet(content, options)
                xml = archive.read(part)
                if re.search(rb"(</(\w+:)?f>|<(\w+:)?f [^<>]*/>)\s*<(\w+:)?(v\s*/>|v></|/(\w+:)?c>)", xml):
                    _check_formulas(content, title)
            merged = _merged_ranges(xml)
        except (ValueError, MemoryError):
            raise
        except Exception as error:  # openpyxl lets through whatever its parsers raise
            raise ValueError(f"The workbook is damaged ({error}). Save it again as xlsx.") from None
    records = _fill_down(records, merged) if merged else records
    if options.header:
        sample = list(first_rows(records, options.header_line))
        header = Header.find(sample, options.expected, options.header_line)
    else:
        header = Header.numbered(records)
    rows = list(header.rows_below(records, path))
    if merged := [each for each in merged if each[2] > header.line]:
        rows = _fill_across(rows, merged, header, path)
    width = max(len(cells) for _, cells in [header, *rows])
    limits.check_table(len(rows), width)
    frame = pd.DataFrame([[*cells, *[None] * (width - len(cells))] for _, cells in rows], dtype=object)
    names = header.columns([not frame[at].map(is_blank).all() for at in range(width)])
    return Table(
        frame[list(names)].rename(columns=names),
        np.array([line for line, _ in rows], dtype=np.int64),
        path,
        "xlsx",
        sheet=title,
        header_line=header.line or None,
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
        cells = [_unescape(cell) if isinstance(cell, str) else cell for cell in row]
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
    header = Header.find(sample, expect, None)
    return header.count_of(expect), len(sample) > 1 and sum(not is_blank(name) for name in header.names) > 1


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


def _readable_copy(archive: zipfile.ZipFile, path: Path) -> bytes:
    """The workbook's bytes, rewritten where openpyxl would find no sheets or lose an escape."""
    names = archive.namelist()
    signs = {"xl/workbook.xml": _STRICT, "xl/sharedStrings.xml": _ESCAPED_UNDERSCORE}
    if not any(name in names and sign in archive.read(name) for name, sign in signs.items()):
        return path.read_bytes()
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in names:
            # openpyxl undoes this escape early, which would turn the text after it into another escape.
            content = archive.read(name).replace(_ESCAPED_UNDERSCORE, _ESCAPED_UNDERSCORE.lower())
            for strict, usual in _NAMESPACES.items():
                content = content.replace(b'="' + _STRICT + strict, b'="' + _USUAL + usual)
            copy.writestr(name, content)
    return buffer.getvalue()


def _unescape(text: str) -> str:
    """``_x000A_`` and its like as the characters that they stand for."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _merged_ranges(sheet_xml: bytes) -> list[Range]:
    """The ranges that a sheet shows as one cell."""
    from openpyxl.utils import range_boundaries

    bounds = (range_boundaries(reference.decode()) for reference in _MERGED.findall(sheet_xml))
    return [(top, left, bottom, right) for left, top, right, bottom in bounds]


def _fill_down(records: Sequence[Record], ranges: Sequence[Range]) -> list[Record]:
    """Give a merged cell's value to each row that it spans, unless the row has nothing of its own."""
    rows = {line: list(cells) for line, cells in records}
    has_content = {line for line, cells in records if not all(map(is_blank, cells))}
    for top, left, bottom, _ in ranges:
        if len(rows.get(top, ())) >= left:
            for line in range(top + 1, min(bottom, records[-1][0]) + 1):
                if line in has_content:
                    _put(rows[line], left, rows[top][left - 1])
    return list(rows.items())


def _fill_across(rows: Sequence[Record], ranges: Sequence[Range], header: Header, path: Path) -> list[Record]:
    """Give a number or a yes or no to each column that it spans. A row of one merged cell is a heading."""
    cells_at, headings, left_empty = {line: list(cells) for line, cells in rows}, [], []
    first = next(at for at, name in enumerate(header.names, start=1) if not is_blank(name))
    for top, left, bottom, right in ranges:
        right = min(right, len(header.names))
        for line in range(top, min(bottom, rows[-1][0]) + 1) if right > left else ():
            cells = cells_at.get(line, [])
            if len(cells) < left or is_blank(value := cells[left - 1]):
                continue
            if left <= first and right == len(header.names):
                headings.append(line)
                del cells_at[line]
            elif not isinstance(value, str) or cell_value(value) in (0, 1) or value.strip() in ("x", "X"):
                for column in range(left + 1, right + 1):
                    _put(cells, column, value)
            else:
                left_empty.append(line)
    if headings:
        note(
            f"{path.name}: row {name_some(headings)} is one merged cell, such as a heading, and was skipped."
        )
    if left_empty:
        note(
            f"{path.name}: in row {name_some(left_empty)}, text is merged across columns. It counts for the "
            "first, and the others are read as empty. If that is wrong, unmerge the cells."
        )
    if not cells_at:
        raise ValueError("Every row is one merged cell. Unmerge them, and give each column its own cell.")
    return list(cells_at.items())


def _put(cells: list[object], column: int, value: object) -> None:
    cells.extend([None] * (column - len(cells)))
    cells[column - 1] = value
