"""Write accepted fixes into a copy of the data."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pyarrow as pa

from noisyml._files import all_or_none, check_output, real_path
from noisyml._types import PathLike
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import find_names
from noisyml.readers.columns import LABEL_COLUMNS, split_names
from noisyml.readers.dataset import Dataset, cell_text, to_dataset
from noisyml.readers.files import find_format, format_suffix, naming, option, read_text
from noisyml.readers.read import TABLE_FORMATS, read_dataset, read_table
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.table import Table
from noisyml.review import binary_edits, text_edits
from noisyml.review.cells import Edits, list_edits, matrix_edits
from noisyml.review.fixes import BETWEEN_TAGS, Fix, accepted_lines, read_fix_sheet, read_fixes
from noisyml.review.rows import DataRows, column_texts
from noisyml.review.side_files import holds_lists, with_tags

_LAYOUT = ("format", "sheet", "header_line", "delimiter", "decimal", "encoding")


class FixCounts(TypedDict):
    rows_changed: int
    tags_added: int
    tags_removed: int


def apply_fixes(
    data: PathLike, fixes: PathLike, out: PathLike, options: Mapping[str, Any] | None = None
) -> FixCounts:
    """Copy a data file with the accepted fixes written in, as ``noisyml fix`` does.

    Parameters
    ----------
    data : path
        The file that was audited. It is left as it is.
    fixes : path
        A label_errors.csv. All lines count but those marked no; if any is marked yes, only those.
    out : path
        The copy to write, in the format of ``data``.
    options : mapping, default=None
        Options of ``read_dataset``. With ``id``, the rows may have moved since the audit.

    Returns
    -------
    dict
        The counts rows_changed, tags_added and tags_removed.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     data, fixes, out = (Path(folder, name) for name in ("data.csv", "fixes.csv", "fixed.csv"))
    ...     _ = data.write_text("x,tags\\n1,cat\\n2,dog\\n")
    ...     _ = fixes.write_text("row,tag,suggested\\n0,dog,1\\n")
    ...     apply_fixes(data, fixes, out)
    {'rows_changed': 1, 'tags_added': 1, 'tags_removed': 0}
    """
    data, fixes, out = (Path(path).expanduser() for path in (data, fixes, out))
    _check_destination(data, fixes, out)
    sheet = read_fix_sheet(fixes)
    with naming(fixes):
        accepted = None if sheet is None else accepted_lines(sheet)
    file = _DataFile.open(data, options or {}, sheet)
    changes: list[Fix] = []
    if accepted is not None and not accepted.frame.empty:
        labels = file.dataset.labels
        with naming(fixes):
            wanted = read_fixes(accepted, labels, file.rows)
        changes = [
            f
            for f in wanted
            if labels.values[f.row, f.column] != f.value or not labels.known[f.row, f.column]
        ]
    with all_or_none(out.parent) as drafts, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # reading the file again repeats its notes
        with naming(data):
            file.write(changes, drafts / out.name)
        if changes:
            file.check_copy(changes, drafts / out.name)
    added = sum(fix.value for fix in changes)
    return {
        "rows_changed": len({f.row for f in changes}),
        "tags_added": added,
        "tags_removed": len(changes) - added,
    }


def _check_destination(data: Path, fixes: Path, out: Path) -> None:
    data.stat()
    check_output(out, [data, fixes], folder=data.is_dir())
    if data.is_dir() and real_path(out).exists():
        raise ValueError(
            f"{out} exists. A folder of Parquet files is copied to a new folder; give another name."
        )
    own, new = format_suffix(data), format_suffix(out)
    if data.is_file() and new not in ("", own):
        raise ValueError(f"The fixed file keeps the format of {data.name}, so its name cannot end in {new}.")


@dataclass(frozen=True)
class _DataFile:
    """The data, read for its labels alone. ``table`` is None for ARFF, LIBSVM and npz."""

    path: Path
    format: str
    options: dict[str, Any]
    table: Table | None

    @classmethod
    def open(cls, path: Path, options: Mapping[str, Any], sheet: Table | None) -> "_DataFile":
        with naming(path):
            format = find_format(path, options.get("format"))
        kept = {
            name: options[name]
            for name in (*_LAYOUT, "labels", "id", "tag_separator", "blank")
            if name in options
        }
        stated, tags = ([] if sheet is None else _distinct(sheet, name) for name in ("column", "tag"))
        if stated and format != "arff":
            kept.setdefault("labels", stated[0])
        if format not in TABLE_FORMATS:
            return cls(path, format, kept, None)
        expect = [
            *split_names(kept.get("labels") or [*LABEL_COLUMNS, *tags[:20]]),
            *split_names(kept.get("id")),
        ]
        table = read_table(path, expect=expect, **{name: kept.get(name) for name in _LAYOUT})
        if "labels" not in kept and tags and sheet is not None:
            tags += _distinct(sheet, "swap_with")
            listed = [tag for cell in _distinct(sheet, "row_tags") for tag in cell.split(BETWEEN_TAGS)]
            if None not in find_names(tags, list(table.frame.columns)):
                kept["labels"] = list(
                    dict.fromkeys(filter(None, (column_named(table, t) for t in tags + listed)))
                )
                kept.setdefault("blank", _meaning_of_blank(table, kept["labels"]))
        return cls(path, format, kept, table)

    @cached_property
    def dataset(self) -> Dataset:
        if self.table is None:
            return read_dataset(self.path, **self.options)
        return to_dataset(
            self.table, features=(), **{k: v for k, v in self.options.items() if k not in _LAYOUT}
        )

    @property
    def rows(self) -> DataRows:
        """An id or a text may stand in any column, so that the audit's options need not be repeated."""
        rows, table = DataRows.of(self.dataset.labels, None), self.table
        if table is None:
            return rows
        return replace(
            rows, cells=lambda row: list(map(cell_text, table.frame.iloc[row])), shows=("id", "text")
        )

    def write(self, fixes: Sequence[Fix], path: Path) -> None:
        if self.format == "npz":
            binary_edits.write_npz(self.path, self.dataset.label_columns[0], fixes, path)
        elif self.format == "parquet":
            try:
                binary_edits.write_parquet(self.path, self._edits(fixes), path)
            except pa.ArrowException as error:
                raise ValueError(f"The fixes do not fit the type of the label column ({error}).") from None
        elif self.format == "xlsx" and self.table is not None:
            binary_edits.write_workbook(self.table, self._edits(fixes), path)
        else:
            text = read_text(self.path, self.options.get("encoding"))
            if self.table is None and self.format == "arff":
                spans = text_edits.arff_spans(text, self.dataset, fixes)
            elif self.table is None:
                spans = text_edits.libsvm_spans(text, self.path, self.dataset, fixes)
            elif self.format == "jsonl":
                spans = text_edits.json_spans(text, self._edits(fixes))
            else:
                spans = text_edits.delimited_spans(text, self.table, self._edits(fixes))
            text_edits.write_text(text, list(spans), path)

    def _edits(self, fixes: Sequence[Fix]) -> Edits:
        if not fixes or self.table is None:
            return {}
        labels, columns = self.dataset.labels, self.dataset.label_columns
        if holds_lists(self.dataset):
            return list_edits(self.table, labels, columns[0], fixes, self.options.get("tag_separator"))
        return matrix_edits(self.table, labels, columns, fixes)

    def check_copy(self, fixes: Sequence[Fix], path: Path) -> None:
        """Read the copy, and refuse it unless exactly the fixed cells differ."""
        expected = self.dataset.labels.to_array()
        for fix in fixes:
            expected[fix.row, fix.column] = fix.value
        options = self.options | {"format": self.format}
        if self.format != "libsvm":
            options["labels"] = self.dataset.label_columns
        copy = with_tags(_DataFile.open(path, options, None).dataset.labels, self.dataset.tags)
        if not np.array_equal(copy.to_array(), expected, equal_nan=True):
            raise ValueError(
                f"{self.path.name} writes its labels in a way that these fixes cannot be put into. Check "
                f"{option('tag_separator')} and {option('blank')}, or use one column of 0 and 1 for each tag."
            )


def _distinct(sheet: Table, name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, column_texts(sheet, column_named(sheet, name)))))


def _meaning_of_blank(table: Table, columns: list[str]) -> str:
    """Where no 0 is written, a removed tag leaves an empty cell, whichever the audit took that to mean."""
    has_zero = any(cell_value(cell) == 0 for name in columns for cell in table.frame[name].unique().tolist())
    return "unknown" if has_zero else "absent"
