"""Read CSV and TSV files, keeping every cell as text and the line on which each row starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from noisyml._base.messages import Option, note, refusal
from noisyml.labels.names import name_some, quote
from noisyml.readers import limits
from noisyml.readers.files import TextFile, format_suffix, read_text
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import Header, Record, Table, first_rows, is_blank

_DELIMITERS = (",", ";", "\t", "|")
_FEWEST_SHORT_LINES = 5
_BLOCK_CELLS = 500_000  # how many cells are held as Python's strings at a time


@dataclass(frozen=True)
class _Dialect:
    delimiter: str
    quoted: bool = True
    padded: bool = False  # a space follows each delimiter

    def records(self, text: TextFile, strict: bool = True) -> Iterator[Record]:
        reader = csv.reader(
            text.lines(),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )
        line = 1
        try:
            for cells in reader:
                if line > 1 or not _stated_delimiter(self.delimiter.join(cells)):
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f"The row on line {line} cannot be read ({error}). Look there for a quotation mark that is "
                'not closed; one inside a quoted cell must be doubled ("").'
            ) from None

    def sample(self, text: TextFile, header_line: int | None) -> list[Record]:
        sample: list[Record] = []
        with suppress(ValueError):  # reading the whole file will report it, if this is the dialect
            sample.extend(first_rows(self.records(text, strict=False), header_line))
        return sample

    def widths(self, text: TextFile, first_line: int) -> Counter[int]:
        return Counter(len(cells) for line, cells in self.records(text) if line >= first_line and cells)


def read_delimited(path: Path, options: ReadOptions) -> Table:
    """Read a table whose cells are separated by commas, semicolons, tabs or bars."""
    text = read_text(path, options.encoding)
    first_line = next(text.lines())
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES.most))
    dialect, header = _find_dialect(text, options, prefers_tabs=format_suffix(path) == ".tsv")
    if not options.header:
        header = Header.numbered(dialect.sample(text, None)[:1])
    rows = header.rows_below(dialect.records(text), path)
    n_written = _written_cells(dialect.sample(text, header.line), header, options.expected, path)
    columns, lines = _read_columns(rows, header, dialect, n_written)
    names = header.columns(list(map(_has_content, columns)))
    return Table(
        pd.DataFrame({name: pd.arrays.ArrowStringArray(columns[at]) for at, name in names.items()}),
        np.array(lines, dtype=np.int64),
        path,
        "csv",
        delimiter=dialect.delimiter,
        newline=first_line[len(first_line.rstrip("\r\n")) :] or "\n",
        header_line=header.line or None,
        positions=tuple(names),
    )


def _written_cells(sample: Sequence[Record], header: Header, expected: Sequence[str], path: Path) -> int:
    """How many cells a line needs. Some tools leave out the last ones, for a person to fill in."""
    widths = Counter(len(cells) for line, cells in sample if line > header.line)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    lacking = Header(0, header.names[width:])
    if count < max(_FEWEST_SHORT_LINES, widths.total() / 2) or width < 2 or lacking.count_of(expected):
        return len(header.names)
    if not all(map(is_blank, lacking.names)):
        note(
            f"{path.name}: the lines end before the last columns, {name_some(lacking.names)}, which count as "
            "empty."
        )
    return width


def _stated_delimiter(first_line: str) -> str | None:
    """The delimiter in a first line such as ``sep=;``, which Excel understands."""
    match = re.fullmatch(r'"?sep=(.)"?[,;\s]*', first_line)
    return match[1] if match else None


def _has_content(cells: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(cells), "")).as_py())


def _find_dialect(text: TextFile, options: ReadOptions, prefers_tabs: bool) -> tuple[_Dialect, Header]:
    """The dialect under which the expected names appear and most rows are as wide as the header."""
    expect, header_line = options.expected if options.header else [], options.header_line
    delimiter = options.delimiter or _stated_delimiter(next(text.lines()))
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise refusal(
            Option("delimiter"), f" must be one character, such as ';', or 'tab'; not {quote(delimiter)}."
        )
    scores, headers = {}, {}
    for mark in delimiter or _DELIMITERS:
        sample = _Dialect(mark).sample(text, header_line)
        if sample:
            headers[mark] = header = Header.find(sample, expect, header_line)
            width = len(header.names)
            share = sum(len(cells) == width for _, cells in sample) / len(sample)
            splits = width > 1 and (header == sample[0] or share > 0.5)
            is_preferred = splits and prefers_tabs and mark == "\t"
            scores[mark] = header.count_of(expect), splits, share, is_preferred, width
    if not scores:
        raise refusal("No column names were found. Check the file and ", Option("header_line"), ".")
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    header = headers[best[0]]
    if len(best) > 1 and len(header.names) > 1:
        doubt = f"The cells of line {header.line} could be separated by any of {name_some(best)}."
        raise refusal(doubt, " Set ", Option("delimiter"), ".")
    dialect = _refine(_Dialect(best[0]), header, text)
    return dialect, Header(*dialect.sample(text, header.line)[0])


def _refine(dialect: _Dialect, header: Header, text: TextFile) -> _Dialect:
    """Notice spaces after the delimiters, and tab-separated text whose quotation marks are only text."""
    if len(header.names) > 1 and all(str(name).startswith(" ") for name in header.names[1:]):
        return replace(dialect, padded=True)
    if dialect.delimiter != "\t" or b'"' not in text.data:
        return dialect
    bare = replace(dialect, quoted=False)
    if len(widths := bare.widths(text, header.line)) > 1:
        return dialect
    with suppress(ValueError):
        if widths == dialect.widths(text, header.line):
            return dialect
    return bare


def _read_columns(
    rows: Iterator[Record], header: Header, dialect: _Dialect, n_written: int
) -> tuple[list[pa.ChunkedArray], list[int]]:
    """Turn rows into columns a block at a time, since Python's strings take ten times the memory."""
    width = len(header.names)
    limits.COLUMNS.check(width)
    blocks, lines = [], []
    while block := list(islice(rows, max(_BLOCK_CELLS // width, 100))):
        lines += [line for line, _ in block]
        limits.check_table(len(lines), width)
        block = [
            (line, [*row, *[""] * (width - n_written)] if len(row) == n_written < width else row)
            for line, row in block
        ]
        cells = [row if len(row) == width else _fit(line, row, header, dialect) for line, row in block]
        blocks.append([pa.array(column, pa.large_string()) for column in zip(*cells, strict=True)])
    return [pa.chunked_array(chunks) for chunks in zip(*blocks, strict=True)], lines


def _fit(line: int, cells: Sequence[object], header: Header, dialect: _Dialect) -> Sequence[object]:
    """Add or drop empty cells at the end of a row, where that loses nothing."""
    names = header.names
    if all(map(is_blank, [*cells[len(names) :], *names[len(cells) :]])):
        return [*cells, *[""] * len(names)][: len(names)]
    remedy = (
        f"Put quotation marks around cells that contain {dialect.delimiter!r}"
        if len(cells) > len(names)
        else "Complete the row or delete it"
    )
    model = f"the header on line {header.line}" if header.line else "the first row"
    raise refusal(
        f"Line {line} has {len(cells)} cells, but {model} has {len(names)}. {remedy}; or set ",
        Option("delimiter"),
        " or ",
        Option("header_line"),
        ".",
    )
