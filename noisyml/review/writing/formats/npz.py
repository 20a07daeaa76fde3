"""Change single cells of the labels' array in an npz file, and keep its type."""

import zipfile
from io import BytesIO
from pathlib import Path

import numpy as np

from noisyml.labels import Labels
from noisyml.labels.names import quote
from noisyml.review.writing.edits import Fixes
from noisyml.review.writing.splicing import copy_archive


def write_npz(source: Path, key: str, labels: Labels, fixes: Fixes, path: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        if f"{key}.npy" not in archive.namelist():
            raise ValueError(
                f"There is no array {quote(key)} to write the fixes into. Save the labels as one."
            )
        Y, content = np.load(BytesIO(archive.read(f"{key}.npy")), allow_pickle=False), BytesIO()
        # Each value is copied from a cell that has it, since off may be -1, and a class a name.
        if Y.size == labels.values.size:
            cells = Y.reshape(labels.shape) if Y.ndim == 1 else Y
            marks = [[*cells[labels.known & (labels.values == value)][:1], value][0] for value in (0, 1)]
            for row, changes in fixes.items():
                cells[row, list(changes)] = [marks[value] for value in changes.values()]
        else:
            pairs = zip(labels.tags, labels.values.T, strict=True)
            names = [Y[is_on.argmax()].copy() if is_on.any() else tag for tag, is_on in pairs]
            for row, changes in fixes.items():
                for tag in filter(changes.get, changes):
                    Y[row] = names[tag]
        np.save(content, Y)
        copy_archive(archive, {f"{key}.npy": content.getvalue()}, path)
