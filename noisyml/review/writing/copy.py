"""Write a copy of a data file with other labels, each format in its own way."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels import name_some
from noisyml.readers.cells.values import cell_text, value_keys
from noisyml.readers.dataset import Dataset
from noisyml.readers.doubts.copies import label_copies
from noisyml.readers.files import read_text
from noisyml.readers.formats.arff import parse_arff
from noisyml.review.data_file import DataFile, Options
from noisyml.review.writing.cells import LabelCells
from noisyml.review.writing.edits import Edits, Fixes, plan_edits, with_more_tags
from noisyml.review.writing.formats.arff import arff_spans, attribute_frame
from noisyml.review.writing.formats.arrow import write_arrow
from noisyml.review.writing.formats.delimited import delimited_spans
from noisyml.review.writing.formats.fasttext import fasttext_spans
from noisyml.review.writing.formats.jsonl import json_spans
from noisyml.review.writing.formats.label_studio import label_studio_spans
from noisyml.review.writing.formats.libsvm import libsvm_spans
from noisyml.review.writing.formats.npz import write_npz
from noisyml.review.writing.formats.parquet import write_parquet
from noisyml.review.writing.formats.xlsx import write_workbook
from noisyml.review.writing.text import write_text

_BINARY = ("xlsx", "parquet", "arrow", "npz")
_TEXT = ("csv", "jsonl", "fasttext", "arff", "libsvm")


def refuse_unwritable(format: str, dataset: Dataset | None = None) -> None:
    """Refuse data that no fix can be written into, with the cause and what to do."""
    if format == "pictures":
        raise ValueError(
            "The labels are the pictures' folders, and no picture is ever moved. Move them yourself, or list "
            "their paths and classes in a table and audit that."
        )
    if format not in (*_BINARY, *_TEXT):
        raise ValueError(
            f"The format {format!r} is read, but not written. Save the data as npz, and fix that."
        )
    if dataset is not None and dataset.votes is not None:
        raise ValueError(
            "The labels are several annotators' votes, and a fix does not say whose to change. Use the "
            "consensus.csv of the audit as the labels, and correct that."
        )


def write_unchanged(source: Path, format: str, options: Options, path: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, path, copy_function=shutil.copyfile)
    elif format in _BINARY:
        shutil.copyfile(source, path)
    else:
        write_text(read_text(source, options.get("encoding")), [], path)


def write_copy(file: DataFile, fixes: Fixes, path: Path) -> Edits:
    """The data set may have more tags than the file. Return what was done to its records."""
    dataset, table, edits = file.dataset, file.table, Edits()
    if file.format == "npz":
        write_npz(file.path, dataset.label_columns[0], dataset.labels, fixes, path)
        return edits
    if table is not None:
        edits = _plan(file, table.frame, fixes)
        if copies := label_copies(table, dataset):
            note(
                f"{file.path.name}: the columns {name_some(copies, 10)} copy the labels. They are not "
                "changed, so these copies go stale: make them anew, or delete them."
            )
    if file.format == "parquet":
        write_parquet(file.path, edits, path)
    elif file.format == "arrow":
        write_arrow(file.path, edits, path)
    elif table is not None and file.format == "xlsx":
        write_workbook(table, edits, path)
    else:
        text = read_text(file.path, file.options.get("encoding"))
        if table is not None:
            spans = _TABLE_SPANS[table.format](text, table, edits)
        elif file.format == "libsvm":
            spans = libsvm_spans(text, file.origin, dataset.tags, fixes)
        else:
            arff = parse_arff(text)
            names = [each.name for each in arff.attributes] if file.is_merged else dataset.label_columns
            edits = _plan(file, attribute_frame(arff, names), fixes)
            spans = arff_spans(text, arff, edits)
        write_text(text, spans, path)
    return edits


_TABLE_SPANS = {
    "csv": delimited_spans,
    "fasttext": fasttext_spans,
    "jsonl": json_spans,
    "label-studio": label_studio_spans,
}


def _plan(file: DataFile, frame: pd.DataFrame, fixes: Fixes) -> Edits:
    origin, names = file.origin, file.dataset.label_columns
    own = with_more_tags(origin.record_labels, file.dataset.tags[origin.record_labels.shape[1] :])
    cells = LabelCells(
        frame[names].iloc[origin.records],
        own,
        origin.style,
        value_keys(file.options.get("unknown")),
        is_text=file.format in ("csv", "arff"),
    )
    edits = plan_edits(fixes, cells, origin, frame.drop(columns=names) if file.is_merged else None)
    if file.format == "xlsx":  # a deleted row would shift what formulas refer to, so it only loses its tag
        for record in edits.deleted:
            at = int(np.searchsorted(origin.records, record))
            edits.cells[record] = cells.edit(at, dict.fromkeys(np.flatnonzero(own.values[at]).tolist(), 0))
        edits.deleted.clear()
    if file.format in ("csv", "xlsx") and origin.style.form == "lists":
        _keep_empty_rows(edits, frame, names[0], (origin.style.separator or ";").strip() or "[]")
    return edits


def _keep_empty_rows(edits: Edits, frame: pd.DataFrame, name: str, empty_list: str) -> None:
    """A line with nothing in it is no row. So a row that loses its only cell gets a visible empty list."""
    emptied = [record for record, cells in edits.cells.items() if not cell_text(cells[name]).strip()]
    others = frame.drop(columns=name).iloc[emptied].to_numpy(dtype=object)
    if blank := [at for at, cells in zip(emptied, others, strict=True) if not cell_text(cells).strip()]:
        edits.cells |= {record: {name: empty_list} for record in blank}
        note(
            f"{len(blank):,} rows would be left empty, and be skipped. They hold {empty_list!r} for no tags."
        )
