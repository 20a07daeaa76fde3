"""What openpyxl's quick reader leaves undone: strict workbooks, escaped characters and merged cells."""

import re
import zipfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from noisyml._base.messages import note
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_some
from noisyml.readers.table import Range, Record, is_blank

# Strict OOXML differs from the usual kind in its namespaces.
_STRICT = b"http://purl.oclc.org/ooxml/"
_NAMESPACES = {
    b"spreadsheetml/main": b"spreadsheetml/2006/main",
    b"officeDocument/relationships": b"officeDocument/2006/relationships",
    b"drawingml/main": b"drawingml/2006/main",
}
_ESCAPED_UNDERSCORE = b"_x005F_"
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def readable_copy(archive: zipfile.ZipFile, path: Path) -> bytes:
    """The workbook's bytes, rewritten where openpyxl would find no sheets or lose an escape."""
    names = archive.namelist()
    is_strict = "xl/workbook.xml" in names and _STRICT in archive.read("xl/workbook.xml")
    has_escapes = "xl/sharedStrings.xml" in names and _ESCAPED_UNDERSCORE in archive.read(
        "xl/sharedStrings.xml"
    )
    if not (is_strict or has_escapes):
        return path.read_bytes()
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in names:
            # openpyxl undoes this escape early, which would turn the text after it into another escape.
            content = archive.read(name).replace(_ESCAPED_UNDERSCORE, _ESCAPED_UNDERSCORE.lower())
            for strict, usual in _NAMESPACES.items():
                content = content.replace(
                    b'="' + _STRICT + strict, b'="http://schemas.openxmlformats.org/' + usual
                )
            copy.writestr(name, content)
    return buffer.getvalue()


def unescape(text: str) -> str:
    """``_x000A_`` and its like as the characters that they stand for."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def merged_ranges(sheet_xml: bytes) -> list[Range]:
    """The ranges that a sheet shows as one cell."""
    from openpyxl.utils import range_boundaries

    bounds = (range_boundaries(reference.decode()) for reference in _MERGED.findall(sheet_xml))
    return [(top, left, bottom, right) for left, top, right, bottom in bounds]


def fill_down(records: Sequence[Record], ranges: Sequence[Range]) -> list[Record]:
    """Give a merged cell's value to each row that it spans, unless the row has nothing of its own."""
    rows = {line: list(cells) for line, cells in records}
    has_content = {line for line, cells in records if not all(map(is_blank, cells))}
    for top, left, bottom, _ in ranges:
        if len(rows.get(top, ())) >= left:
            for line in range(top + 1, min(bottom, records[-1][0]) + 1):
                if line in has_content:
                    _put(rows[line], left, rows[top][left - 1])
    return list(rows.items())


def fill_across(rows: Sequence[Record], ranges: Sequence[Range], header: Record, path: Path) -> list[Record]:
    """Give a number or a yes or no to each column that it spans. A row of one merged cell is a heading."""
    cells_at, headings, left_empty = {line: list(cells) for line, cells in rows}, [], []
    first = next(at for at, name in enumerate(header[1], start=1) if not is_blank(name))
    for top, left, bottom, right in ranges:
        right = min(right, len(header[1]))
        for line in range(top, min(bottom, rows[-1][0]) + 1) if right > left else ():
            cells = cells_at.get(line, [])
            if len(cells) < left or is_blank(value := cells[left - 1]):
                continue
            if left <= first and right == len(header[1]):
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
