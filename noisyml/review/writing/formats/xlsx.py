"""Change single cells of a workbook, and leave every other byte of the sheet's XML as it is.

Saving through openpyxl would drop charts and the results of formulas, and a tree of the XML takes several
times the memory that reading does. So one pass finds where the cells stand, and new ones are spliced in.
"""

import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat
from xml.sax.saxutils import escape

from defusedxml import ElementTree

from noisyml._base.messages import note
from noisyml.labels.matrix import is_missing
from noisyml.readers.cells.values import cell_text
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Edits
from noisyml.review.writing.splicing import copy_archive, spliced

_Span = tuple[int, int, bytes]
_TAG = re.compile(rb"""<(/?)([\w.-]+:)?([\w.-]+)((?:[^>"']|"[^"]*"|'[^']*')*?)(/?)>""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_VALUE_ATTRIBUTES = re.compile(rb"""\s(?:r|t|cm|vm)\s*=\s*(?:"[^"]*"|'[^']*')""")
# The elements of a workbook that follow its calcPr.
_AFTER_CALCULATION = re.compile(
    rb"<(?:\w+:)?(?:oleSize|customWorkbookViews|pivotCaches|smartTagPr|smartTagTypes|webPublishing|"
    rb"fileRecoveryPr|webPublishObjects|extLst)\b|</(?:\w+:)?workbook>"
)


@dataclass
class _Row:
    start: int
    stop: int = 0
    cells: dict[int, tuple[int, int]] = field(default_factory=dict)  # by their columns, counted from 1


class _Sheet:
    """Where some rows and all merged ranges stand in the XML. One without its r follows the last."""

    def __init__(self, xml: bytes, wanted: set[int]) -> None:
        self.xml, self.wanted, self.last_row, self.end_of_rows = xml, wanted, 0, 0
        self.rows: dict[int, _Row] = {}
        self.merged: dict[tuple[int, ...], tuple[int, int]] = {}
        self.all_merged = (0, 0)
        self._column = 0
        self._starts: dict[str, int] = {}
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.Parse(xml, True)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        name, at = name.rpartition(":")[2], self._parser.CurrentByteIndex
        if name == "row" and not self.end_of_rows:
            self.last_row, self._column = int(float(attributes.get("r", self.last_row + 1))), 0
            if self.last_row in self.wanted:
                self.rows[self.last_row] = _Row(at)
        elif name == "c" and self.last_row in self.wanted:
            from openpyxl.utils import column_index_from_string

            letters = attributes.get("r", "").rstrip("0123456789")
            self._column = column_index_from_string(letters) if letters else self._column + 1
        elif name == "mergeCell":
            from openpyxl.utils import range_boundaries

            self._range = range_boundaries(attributes["ref"])
        self._starts[name] = at

    def _end(self, name: str) -> None:
        name = name.rpartition(":")[2]
        if name == "sheetData":
            self.end_of_rows = self._parser.CurrentByteIndex
        elif name == "mergeCell":
            self.merged[self._range] = self._span(name)
        elif name == "mergeCells":
            self.all_merged = self._span(name)
        elif self.last_row in self.wanted and not self.end_of_rows:
            if name == "c":
                self.rows[self.last_row].cells[self._column] = self._span(name)
            elif name == "row":
                self.rows[self.last_row].stop = self._span(name)[1]

    def _span(self, name: str) -> tuple[int, int]:
        opening = _tag(self.xml, self._starts[name])
        closing = opening if opening[5] else _tag(self.xml, self._parser.CurrentByteIndex)
        return opening.start(), closing.end()


def _cell_name(line: int, column: int) -> str:
    from openpyxl.utils import get_column_letter

    return f"{get_column_letter(column)}{line}"


def _tag(xml: bytes, position: int) -> re.Match[bytes]:
    if (match := _TAG.match(xml, position)) is None:
        raise ValueError("The workbook's XML is not UTF-8. Save it again as xlsx.")
    return match


def write_workbook(table: Table, edits: Edits, path: Path) -> None:
    """Rows are neither deleted nor inserted, which would shift what formulas refer to: new ones go last."""
    columns = {name: at + 1 for name, at in zip(table.frame.columns, table.positions, strict=True)}
    values = {
        (int(table.lines[record]), columns[name]): cell
        for record, cells in edits.cells.items()
        for name, cell in cells.items()
    }
    split = _fill_merged(table, values)
    with zipfile.ZipFile(table.path) as archive:
        book_part, sheet_part = _parts(archive, table.sheet)
        wanted = {line for line, _ in values} | {int(table.lines[record]) for record in edits.copies}
        sheet = _Sheet(archive.read(sheet_part), wanted)
        spans = [*_cell_spans(sheet, values), *_unmerging(sheet, split)]
        spans += _new_rows(sheet, table, edits, columns)
        _refuse_array_formulas(sheet.xml, values)
        parts = {sheet_part: spliced(sheet.xml, spans)}
        parts |= _longer_tables(archive, sheet_part, sheet.last_row, len(edits.new_records))
        others = (name for name in archive.namelist() if name.endswith(".xml") and "sheets/" in name)
        if spans and any(_FORMULA.search(parts.get(name) or archive.read(name)) for name in others):
            parts[book_part] = _recalculating(archive.read(book_part))
            note(
                f"{table.path.name} has formulas. They keep their old results until a spreadsheet program "
                "opens the copy, which then recalculates them."
            )
        copy_archive(archive, parts, path)


def _refuse_array_formulas(xml: bytes, cells: Iterable[tuple[int, int]]) -> None:
    """Such a formula stands only in the first cell of its range."""
    from openpyxl.utils import range_boundaries

    for formula in re.findall(rb"""<(?:\w+:)?f\s[^>]*\bt=["'](?:array|dataTable)["'][^>]*>""", xml):
        if span := re.search(rb"""\bref=["']([\w:$]+)""", formula):
            left, top, right, bottom = range_boundaries(span[1].decode())
            for line, column in cells:
                if top <= line <= bottom and left <= column <= right:
                    raise ValueError(
                        f"Cell {_cell_name(line, column)} is a formula. Paste the labels as values first."
                    )


def _longer_tables(archive: zipfile.ZipFile, sheet_part: str, last_row: int, n_new: int) -> dict[str, bytes]:
    """The sheet's Excel Tables that end at its last row, with the new rows inside."""
    folder, name = posixpath.split(sheet_part)
    if not n_new or posixpath.join(folder, "_rels", f"{name}.rels") not in archive.namelist():
        return {}
    end = re.compile(rb"""(\bref=["'][A-Z]+\d+:[A-Z]+)%d(?=["'])""" % last_row)
    tables = (path for link, path in _targets(archive, sheet_part) if link["Type"].endswith("/table"))
    return {path: end.sub(rb"\g<1>%d" % (last_row + n_new), archive.read(path)) for path in tables}


def _targets(archive: zipfile.ZipFile, owner: str) -> list[tuple[dict[str, str], str]]:
    """The links of a part, each with the name of the part that it leads to."""
    folder, name = posixpath.split(owner)
    links = ElementTree.fromstring(archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
    paths = [posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/") for link in links]
    return [(link.attrib, path) for link, path in zip(links, paths, strict=True)]


def _setting(xml: bytes, position: int, name: str, value: str | None) -> _Span:
    """Give the element at this position an attribute, or take it away."""
    opening = _tag(xml, position)
    others = re.sub(rb"""\s%b\s*=\s*["']\w*["']""" % name.encode(), b"", opening[4])
    return *opening.span(4), (b"" if value is None else f' {name}="{value}"'.encode()) + others


def _parts(archive: zipfile.ZipFile, title: str | None) -> tuple[str, str]:
    """The names of the workbook's XML, and of the sheet's."""
    book = next(path for link, path in _targets(archive, "") if link["Type"].endswith("/officeDocument"))
    sheets = ElementTree.fromstring(archive.read(book)).iterfind("{*}sheets/{*}sheet")
    own = next(sheet.attrib for sheet in sheets if sheet.get("name") == title)
    key = next(value for name, value in own.items() if name.endswith("}id"))
    return book, next(path for link, path in _targets(archive, book) if link["Id"] == key)


def _fill_merged(table: Table, values: dict[tuple[int, int], object]) -> list[tuple[int, ...]]:
    """A merged range has one value. To change a cell of it, each gets its own; return those ranges."""
    records = {int(line): record for record, line in enumerate(table.lines)} if table.merged else {}
    split: list[tuple[int, ...]] = []
    for top, left, bottom, right in table.merged:
        if inside := [(y, x) for y, x in values if top <= y <= bottom and left <= x <= right]:
            old = table.frame.iloc[records[inside[0][0]], table.positions.index(inside[0][1] - 1)]
            cells = [(y, x) for y in range(top, bottom + 1) for x in range(left, right + 1)]
            values |= {cell: old for cell in cells if cell not in values and cell[0] in records}
            split.append((left, top, right, bottom))
    if split:
        note(f"{table.path.name}: merged label cells with a fix are split up, and each keeps its own value.")
    return split


def _unmerging(sheet: _Sheet, split: list[tuple[int, ...]]) -> Iterator[_Span]:
    if split and len(split) == len(sheet.merged):  # the list must not be empty
        yield *sheet.all_merged, b""
    elif split:
        yield _setting(sheet.xml, sheet.all_merged[0], "count", None)
        yield from ((*sheet.merged[bounds], b"") for bounds in split)


def _cell_spans(sheet: _Sheet, values: Mapping[tuple[int, int], object]) -> Iterator[_Span]:
    for (line, column), value in sorted(values.items(), key=lambda item: item[0]):
        if (row := sheet.rows.get(line)) is None or not row.cells:
            raise ValueError(f"Row {line} has only merged cells. Unmerge them, and fill them in.")
        prefix = _tag(sheet.xml, row.start)[2] or b""
        before = [stop for other, (_, stop) in row.cells.items() if other < column]
        place = max(before, default=min(row.cells.values())[0])
        start, stop = row.cells.get(column, (place, place))
        yield start, stop, _cell(sheet.xml[start:stop], prefix, _cell_name(line, column), value)


def _cell(old: bytes, prefix: bytes, name: str, value: object) -> bytes:
    """A cell with the style of the old one, if there was one."""
    if _FORMULA.search(old):
        raise ValueError(f"Cell {name} is a formula. Paste the labels as values first.")
    p, kept = prefix.decode(), _VALUE_ATTRIBUTES.sub(b"", _tag(old, 0)[4]).decode().rstrip() if old else ""
    if is_missing(value) or value == "":
        return f'<{p}c r="{name}"{kept}/>'.encode()
    if isinstance(value, str):
        text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)|[\x00-\x08\x0b-\x1f]", lambda m: f"_x{ord(m[0]):04X}_", value)
        kind, content = "inlineStr", f'<{p}is><{p}t xml:space="preserve">{escape(text)}</{p}t></{p}is>'
    elif isinstance(value, bool):
        kind, content = "b", f"<{p}v>{value:d}</{p}v>"
    else:
        kind, content = "n", f"<{p}v>{cell_text(value)}</{p}v>"
    return f'<{p}c r="{name}"{kept} t="{kind}">{content}</{p}c>'.encode()


def _new_rows(sheet: _Sheet, table: Table, edits: Edits, columns: Mapping[str, int]) -> Iterator[_Span]:
    copies = edits.new_records
    for line, (record, cells) in enumerate(copies, start=sheet.last_row + 1):
        row = sheet.rows[int(table.lines[record])]
        prefix, pieces = _tag(sheet.xml, row.start)[2] or b"", []
        for name, column in columns.items():
            start, stop = row.cells.get(column, (0, 0))
            old, place = sheet.xml[start:stop], _cell_name(line, column)
            value = cells.get(name, table.frame[name].iloc[record])
            if isinstance(value, str | int | float) or value is None:  # a formula leaves its result
                pieces.append(_cell(b"" if _FORMULA.search(old) else old, prefix, place, value))
            elif old:  # a date keeps its number and its style
                pieces.append(spliced(old, [_setting(old, 0, "r", place)]))
        new = b'<%brow r="%d">%b</%brow>' % (prefix, line, b"".join(pieces), prefix)
        yield sheet.end_of_rows, sheet.end_of_rows, new
    if copies and (size := re.search(rb'<(?:\w+:)?dimension ref="\w+:[A-Z]+(\d+)"', sheet.xml)):
        yield *size.span(1), b"%d" % (sheet.last_row + len(copies))


def _recalculating(book: bytes) -> bytes:
    """The workbook's XML, marked so that all formulas are calculated when it is opened."""
    if found := re.search(rb"<(?:\w+:)?calcPr\b", book):
        return spliced(book, [_setting(book, found.start(), "fullCalcOnLoad", "1")])
    following, root = _AFTER_CALCULATION.search(book), re.search(rb"<(\w+:|)workbook\b", book)
    assert following is not None
    assert root is not None
    return book[: following.start()] + b'<%bcalcPr fullCalcOnLoad="1"/>' % root[1] + book[following.start() :]
