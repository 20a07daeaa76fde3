"""Change single cells of a workbook, of Parquet files or of an npz file."""

import posixpath
import shutil
import zipfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from defusedxml import minidom
from openpyxl.utils import column_index_from_string, get_column_letter

from noisyml.labels.matrix import is_missing
from noisyml.readers.formats.parquet import open_parquet
from noisyml.readers.table import Table
from noisyml.review.cells import Edits
from noisyml.review.fixes import Fix

_RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _copy_archive(archive: zipfile.ZipFile, name: str, content: bytes, path: Path) -> None:
    with zipfile.ZipFile(path, "w") as copy:
        for member in archive.infolist():
            copy.writestr(member, content if member.filename == name else archive.read(member))


def write_npz(source: Path, key: str, fixes: Sequence[Fix], path: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        Y, content = np.load(BytesIO(archive.read(f"{key}.npy")), allow_pickle=False), BytesIO()
        for fix in fixes:
            Y[fix.row, fix.column] = fix.value
        np.save(content, Y)
        _copy_archive(archive, f"{key}.npy", content.getvalue(), path)


def write_workbook(table: Table, edits: Edits, path: Path) -> None:
    """Edit the sheet's XML: saving through openpyxl would drop charts and the results of formulas."""
    columns = list(table.frame.columns)
    with zipfile.ZipFile(table.path) as archive:
        name = _sheet_part(archive, table.sheet)
        sheet = minidom.parseString(archive.read(name))
        rows = {row.getAttribute("r"): row for row in sheet.getElementsByTagNameNS("*", "row")}
        for at, cells in edits.items():
            for column, value in cells.items():
                position = table.positions[columns.index(column)] + 1
                _set_value(_cell(rows[str(table.lines[at])], position), value)
        _copy_archive(archive, name, sheet.toxml("utf-8"), path)


def _sheet_part(archive: zipfile.ZipFile, title: str | None) -> str:
    sheets = minidom.parseString(archive.read("xl/workbook.xml")).getElementsByTagNameNS("*", "sheet")
    key = next(s.getAttributeNS(_RELATIONSHIPS, "id") for s in sheets if s.getAttribute("name") == title)
    links = minidom.parseString(archive.read("xl/_rels/workbook.xml.rels")).getElementsByTagName(
        "Relationship"
    )
    target = next(link.getAttribute("Target") for link in links if link.getAttribute("Id") == key)
    return posixpath.normpath(posixpath.join("xl", target)).lstrip("/")


def _add(parent: Any, name: str, before: Any = None) -> Any:
    qualified = f"{parent.prefix}:{name}" if parent.prefix else name
    return parent.insertBefore(parent.ownerDocument.createElementNS(parent.namespaceURI, qualified), before)


def _cell(row: Any, position: int) -> Any:
    """The cell in a column, counted from 1. An empty one has to be made."""
    following = None
    for cell in reversed(row.getElementsByTagNameNS("*", "c")):
        column = column_index_from_string(cell.getAttribute("r").rstrip("0123456789"))
        if column == position:
            return cell
        following = cell if column > position else following
    cell = _add(row, "c", following)
    cell.setAttribute("r", get_column_letter(position) + row.getAttribute("r"))
    return cell


def _set_value(cell: Any, value: Any) -> None:
    if cell.getElementsByTagNameNS("*", "f"):
        raise ValueError(f"Cell {cell.getAttribute('r')} is a formula. Paste the labels as values first.")
    for child in list(cell.childNodes):
        cell.removeChild(child)
    is_text = isinstance(value, str)
    cell.setAttribute("t", "b" if isinstance(value, bool) else "inlineStr" if is_text and value else "n")
    if not is_missing(value) and value != "":
        holder = _add(_add(cell, "is"), "t") if is_text else _add(cell, "v")
        holder.appendChild(cell.ownerDocument.createTextNode(value if is_text else f"{value:g}"))


def write_parquet(source: Path, edits: Edits, path: Path) -> None:
    """A folder is copied with its layout, and only the files with a fix are written anew."""
    if source.is_dir():
        shutil.copytree(source, path, copy_function=shutil.copyfile)
    else:
        shutil.copyfile(source, path)
    first = 0
    for fragment in open_parquet(source).get_fragments():
        n_rows = fragment.metadata.num_rows
        if own := {row - first: cells for row, cells in edits.items() if first <= row < first + n_rows}:
            _rewrite_parquet(Path(fragment.path), own, path / Path(fragment.path).relative_to(source))
        first += n_rows


def _rewrite_parquet(source: Path, edits: Edits, path: Path) -> None:
    with pq.ParquetFile(source) as file:
        table, group = file.read(), file.metadata.row_group(0)
    for at, field in enumerate(table.schema):
        if own := {
            row: cells[field.name.strip()] for row, cells in edits.items() if field.name.strip() in cells
        }:
            values = [own.get(row, value) for row, value in enumerate(table.column(at).to_pylist())]
            table = table.set_column(at, field, pa.array(values, field.type))
    compression = group.column(0).compression.replace("UNCOMPRESSED", "NONE")
    pq.write_table(table, path, row_group_size=max(group.num_rows, 1), compression=compression)
