"""A folder of tables of one shape is one table. It gains a column for each row's file, and for its split."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels.names import name_key, name_some
from noisyml.readers import limits
from noisyml.readers.files import files_below, format_suffix, naming
from noisyml.readers.options import ReadOptions
from noisyml.readers.signatures import SUFFIXES
from noisyml.readers.table import Table

FILE, SPLIT = "file", "split"
TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SPLITS = {TRAIN: "train|training", VALIDATION: "val|valid|validation|dev|eval", TEST: "test|testing"}


def split_of(name: str) -> str | None:
    """The part that a file's path within its folder names, as test-00000.parquet or train/a.csv do."""
    for step in name.lower().split("/"):
        words = re.findall("[a-z]+", step)
        found = [
            split for split, names in _SPLITS.items() if any(re.fullmatch(names, word) for word in words)
        ]
        if len(found) == 1:
            return found[0]
    return None


def splits_of(names: Sequence[str]) -> list[str | None] | None:
    """Each file's part; None unless there is a training part and another."""
    splits = list(map(split_of, names))
    return splits if TRAIN in splits and {VALIDATION, TEST} & set(splits) else None


def data_files(folder: Path, format: str) -> list[Path]:
    """Those of this format. Hugging Face keeps the results of its filters beside the Arrow files."""
    files = (file for file in files_below(folder) if SUFFIXES.get(format_suffix(file)) == format)
    return [file for file in files if not (format == "arrow" and file.name.startswith("cache-"))]


def folder_splits(path: Path, format: str) -> set[str | None]:
    names = [file.relative_to(path).as_posix() for file in data_files(path, format)] if path.is_dir() else []
    return set(splits_of(names) or ())


def with_file_columns(table: Table, names: Sequence[str], sizes: Sequence[int]) -> Table:
    """For a table that is these files' rows in turn. A column of its own with such a name stays."""
    made = {FILE: names, SPLIT: splits_of(names)}
    own = set(map(name_key, table.frame.columns))
    made = {name: values for name, values in made.items() if values is not None and name not in own}
    cells = {name: np.repeat(np.array(values, dtype=object), sizes) for name, values in made.items()}
    return replace(table, frame=table.frame.assign(**cells), added_columns=(*table.added_columns, *made))


def read_folder(folder: Path, options: ReadOptions, read: Callable[[Path, ReadOptions], Table]) -> Table:
    """Its files in the order of their names."""
    files, tables = data_files(folder, str(options.format)), list[Table]()
    if not files:
        raise ValueError(f"The folder holds no {options.format} file. Name the data's file or folder.")
    names = [file.relative_to(folder).as_posix() for file in files]
    limits.UNPACKED_BYTES.check(sum(file.stat().st_size for file in files), "The folder")
    if options.format == "arrow" and len({file.parent for file in files}) > 1 and not splits_of(names):
        raise ValueError(f"The folder holds several data sets. Name one of them, such as {files[0].parent}.")
    if options.format != "arrow" and (others := sorted({*files_below(folder)} - {*files})):
        note(
            f"{folder.name}: files of other formats were skipped: {name_some(file.name for file in others)}."
        )
    for file in files:
        with naming(file):
            tables.append(read(file, options))
        limits.check_table(sum(len(table.frame) for table in tables), tables[0].frame.shape[1])
    first, sizes = tables[0], [len(table.frame) for table in tables]
    frames = [
        _with_columns_of(first, table, names[0], name) for table, name in zip(tables, names, strict=True)
    ]
    added = tuple(dict.fromkeys(name for table in tables for name in table.added_columns))
    whole = replace(
        first, frame=pd.concat(frames, ignore_index=True), path=folder, added_columns=added, merged=()
    )
    if options.format == "arrow":
        return with_file_columns(replace(whole, lines=np.arange(sum(sizes))), names, sizes)
    lines, of_rows = (
        np.concatenate([table.lines for table in tables]),
        np.repeat(np.array(names, object), sizes),
    )
    return with_file_columns(replace(whole, lines=lines, files=of_rows), names, sizes)


def _with_columns_of(first: Table, table: Table, first_name: str, name: str) -> pd.DataFrame:
    """Its frame, with the first table's spelling of each name. JSON may leave out a key that has no value."""
    spelled = {name_key(column): column for column in first.frame.columns}
    frame = table.frame.rename(columns=lambda column: spelled.get(name_key(column), column))
    own, others = set(frame.columns), set(first.frame.columns)
    is_sparse = table.format in ("jsonl", "label-studio") and (own <= others or others <= own)
    if (own != others and not is_sparse) or table.class_names != first.class_names:
        differing = f"columns ({name_some(sorted(own ^ others))})" if own != others else "names of classes"
        raise ValueError(
            f"{name} has other {differing} than {first_name}. Keep only the files of one data set."
        )
    return frame
