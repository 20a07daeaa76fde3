"""Change single cells of a CSV or TSV file, and keep its quoting."""

import re
from collections.abc import Iterator

from noisyml.readers.cells.values import cell_text
from noisyml.readers.table import Table
from noisyml.review.writing.edits import Cells, Edits
from noisyml.review.writing.splicing import Span, Text, spliced


def delimited_spans(text: Text, table: Table, edits: Edits) -> Iterator[Span]:
    records = edits.records
    for record, old in zip(records, table.frame.iloc[records].to_numpy(dtype=object).tolist(), strict=True):
        start = text.starts[table.lines[record]]
        fields = _fields(text.content, start, table, old)
        line = text.content[start : start + fields[-1][1]]
        versions = [spliced(line, _edited(line, fields, table, cells)) for cells in edits.versions(record)]
        yield text.replacing(table.lines[record], line, versions, table.newline)


def _fields(content: str, start: int, table: Table, cells: list[str]) -> list[tuple[int, int, bool]]:
    """Where each cell starts and ends, counted from the start of its record, and whether it is quoted."""
    mark = table.delimiter or ","
    bare = rf"[^{re.escape(mark)}\r\n]*"
    quoted, unquoted = re.compile(rf' *"(?:[^"]|"")*+"{bare}'), re.compile(bare)
    old, position = dict(zip(table.positions, cells, strict=True)), start
    fields: list[tuple[int, int, bool]] = []
    while True:
        field = unquoted.match(content, position)
        assert field is not None
        # A quotation mark that is still in the cell as it was read is part of its text.
        read = old.get(len(fields), "")
        is_quoted = field[0].lstrip(" ").startswith('"') and field[0].strip() != read.strip()
        if is_quoted and (whole := quoted.match(content, position)):
            field = whole
        fields.append((position - start, field.end() - start, is_quoted))
        if not content.startswith(mark, field.end()):
            return fields
        position = field.end() + 1


def _edited(line: str, fields: list[tuple[int, int, bool]], table: Table, cells: Cells) -> Iterator[Span]:
    mark, columns = table.delimiter or ",", list(table.frame.columns)
    new = {table.positions[columns.index(name)]: cell_text(cell) for name, cell in cells.items()}
    n_fields = len(fields)
    for at, cell in sorted(new.items()):
        start, stop, is_quoted = fields[at] if at < len(fields) else (len(line), len(line), False)
        if is_quoted or re.search(rf'[{re.escape(mark)}"\r\n]', cell):
            cell = '"' + cell.replace('"', '""') + '"'
        lacking, n_fields = max(at + 1 - n_fields, 0), max(at + 1, n_fields)  # a line may end early
        indent = len(line[start:stop]) - len(line[start:stop].lstrip(" "))
        yield start + indent, stop, mark * lacking + cell.lstrip(" ")
