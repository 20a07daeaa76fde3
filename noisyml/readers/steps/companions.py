"""Columns that explain others: the names beside numbered classes, and pictures in the cells."""

from collections.abc import Mapping
from dataclasses import replace

from noisyml.readers.cells.pictures import is_stored_picture
from noisyml.readers.cells.values import cell_text
from noisyml.readers.columns import split_names
from noisyml.readers.options import ReadOptions
from noisyml.readers.table import SAMPLE_ROWS, Table

METADATA = "-metadata"  # SageMaker Ground Truth keeps what it knows of the column "job" in "job-metadata"
MOST_CLASSES = 100_000


def with_class_names(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """A manifest numbers its classes, and names them beside each label."""
    for name in (name for name in table.frame.columns if f"{name}{METADATA}" in table.frame):
        names: dict[str, str] = {}
        for cell, about in zip(table.frame[name], table.frame[f"{name}{METADATA}"], strict=True):
            if isinstance(about, Mapping) and isinstance(about.get("class-map"), Mapping):
                names |= about["class-map"]
            elif isinstance(about, Mapping) and "class-name" in about:
                names[cell_text(cell)] = about["class-name"]
        table = replace(table, not_features=(*table.not_features, f"{name}{METADATA}"))
        if names and all(key.isdecimal() and int(key) < MOST_CLASSES for key in names):
            classes = tuple(str(names.get(str(at), at)) for at in range(max(map(int, names)) + 1))
            table = replace(table, class_names={**table.class_names, name: classes})
    return table, options


def with_stored_pictures(table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """A lone column of pictures, as Hugging Face stores them, is what to learn from."""
    if table.format in ("csv", "xlsx") or (options.image, options.text, options.features) != (None,) * 3:
        return table, options
    head = table.frame.head(SAMPLE_ROWS)
    found = [
        name for name, cells in head.items() if cells.dtype == object and any(map(is_stored_picture, cells))
    ]
    is_open = len(found) == 1 and found[0] not in split_names(options.ignore)
    return table, replace(options, image=found[0]) if is_open else options
