"""Read a folder with one subfolder of pictures per class. No picture is opened."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from noisyml._base.messages import note
from noisyml.labels import Labels, Tag, as_labels
from noisyml.labels.core import no_labels
from noisyml.labels.names import name_key, name_some
from noisyml.readers.columns import select_columns
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import files_below
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle, Origin
from noisyml.readers.signatures import PICTURE_SUFFIXES

PATH = "path"
_SPLITS = re.compile(r"train(ing)?|test(ing)?|val(id|idation)?|dev|eval")


def read_pictures(folder: Path, options: ReadOptions) -> Dataset:
    """One row per picture, in the order of the paths. Pictures further down count for the top subfolder."""
    for name in ("features", "image", "id"):  # each can only name the one column
        select_columns(getattr(options, name), [PATH], name)
    with_labels = options.labels is None
    files = [PurePosixPath(file.relative_to(folder).as_posix()) for file in files_below(folder)]
    pictures = [
        file
        for file in files
        if file.suffix.lower() in PICTURE_SUFFIXES and (len(file.parts) > 1 or not with_labels)
    ]
    if not pictures:
        raise ValueError(
            "No subfolder holds a picture. Put the pictures of each class into a folder of its name."
        )
    if strays := sorted(set(files) - set(pictures)):
        note(
            f"{folder.name}: files that are no pictures, or in no class's folder, were skipped: "
            f"{name_some(map(str, strays))}."
        )
    ids = pd.Index([str(picture) for picture in pictures], name=PATH, dtype=object)
    labels = _classes(folder, pictures, options.tags) if with_labels else no_labels(len(ids))
    labels = replace(labels, index=ids)
    return Dataset(
        pd.DataFrame({PATH: pd.Series(ids.to_numpy(), index=ids, dtype=object)}),
        labels,
        [PATH],
        image_column=PATH,
        column_kinds={PATH: "pictures"},
        origin=Origin.of_all_rows(folder, "pictures", labels, LabelStyle("lists" if with_labels else "none")),
    )


def _classes(folder: Path, pictures: Sequence[PurePosixPath], tags: Sequence[Tag] | None) -> Labels:
    names = Counter(picture.parts[0] for picture in pictures)
    is_nested = [len(picture.parts) > 2 for picture in pictures]
    splits = [name for name in names if _SPLITS.fullmatch(name_key(name))]
    # "train" alone may be a vehicle.
    if any(is_nested) and (len(names) == 1 or len(splits) > 1):
        inner = folder / (splits or list(names))[0]
        raise ValueError(
            f"The classes seem to be one level down, inside {name_some(names)}. Name a folder whose "
            f"subfolders are the classes, such as {inner}."
        )
    if any(is_nested):
        first = pictures[is_nested.index(True)]
        note(f"{folder.name}: pictures further down, such as {str(first)!r}, count for their top folder.")
    return as_labels([[picture.parts[0]] for picture in pictures], tags=tags, form="lists", name="the folder")
