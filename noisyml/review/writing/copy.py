"""Write a copy of a data file with other labels, each format in its own way."""

import shutil
from pathlib import Path

from noisyml._base.messages import note
from noisyml.labels import name_some
from noisyml.readers.dataset import Dataset
from noisyml.readers.doubts.copies import label_copies
from noisyml.readers.files import read_text
from noisyml.readers.folders import folder_splits
from noisyml.readers.formats.arff import parse_arff
from noisyml.readers.formats.fasttext import as_fasttext
from noisyml.review.data_file import DataFile, Options, attribute_frame
from noisyml.review.writing.edits import Edits, Fixes, plan_edits
from noisyml.review.writing.formats.arff import arff_spans
from noisyml.review.writing.formats.arrow import write_arrow, write_parquet
from noisyml.review.writing.formats.delimited import delimited_spans
from noisyml.review.writing.formats.jsonl import json_spans, label_studio_spans
from noisyml.review.writing.formats.label_lines import fasttext_spans, libsvm_spans
from noisyml.review.writing.formats.npz import write_npz
from noisyml.review.writing.formats.xlsx import write_workbook
from noisyml.review.writing.splicing import Text, write_text

_BINARY_TABLES = {"xlsx": write_workbook, "parquet": write_parquet, "arrow": write_arrow}
_TABLE_SPANS = {
    "csv": delimited_spans,
    "fasttext": fasttext_spans,
    "jsonl": json_spans,
    "label-studio": label_studio_spans,
}
_BINARY, _TEXT = (*_BINARY_TABLES, "npz"), (*_TABLE_SPANS, "arff", "libsvm")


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
    origin = None if dataset is None else dataset.origin
    is_folder = origin is not None and origin.path.is_dir() and format != "parquet"
    if origin is not None and is_folder and (format != "arrow" or folder_splits(origin.path, format)):
        raise ValueError(
            "A folder of such files is read, but not written. Join them into one file, and fix that."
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
        write_text(Text(read_text(source, options.get("encoding"))), [], path)


def write_copy(file: DataFile, fixes: Fixes, path: Path) -> Edits:
    """The data set may have more tags than the file. Return what was done to its records."""
    dataset, table = file.dataset, file.table
    if file.format == "npz":
        write_npz(file.path, dataset.label_columns[0], dataset.labels, fixes, path)
        return Edits()
    edits = Edits() if table is None else plan_edits(file, table.frame, fixes)
    if table is not None and (copies := label_copies(table, dataset)):
        note(
            f"{file.path.name}: the columns {name_some(copies, 10)} copy the labels. They are not changed, "
            "so these copies go stale: make them anew, or delete them."
        )
    if table is not None and table.format in _BINARY_TABLES:
        _BINARY_TABLES[table.format](table, edits, path)
        return edits
    content = read_text(file.path, file.options.get("encoding"))
    text = Text(as_fasttext(content) if file.format == "fasttext" else content)
    if table is not None:
        spans = _TABLE_SPANS[table.format](text, table, edits)
    elif file.format == "libsvm":
        spans = libsvm_spans(text, file.origin, dataset.tags, fixes)
    else:
        arff = parse_arff(text.file)
        names = [each.name for each in arff.attributes] if file.is_merged else dataset.label_columns
        edits = plan_edits(file, attribute_frame(arff, set(names)), fixes)
        spans = arff_spans(text, arff, edits)
    write_text(text, spans, path)
    return edits
