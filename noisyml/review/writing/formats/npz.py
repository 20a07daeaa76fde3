"""Change single cells of the labels' array in an npz file, and keep its type."""

import zipfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from noisyml.labels import Labels
from noisyml.labels.names import quote
from noisyml.review.writing.archive import copy_archive
from noisyml.review.writing.edits import Fix


def write_npz(source: Path, key: str, labels: Labels, fixes: Sequence[Fix], path: Path) -> None:
    with zipfile.ZipFile(source) as archive:
        if f"{key}.npy" not in archive.namelist():
            raise ValueError(
                f"There is no array {quote(key)} to write the fixes into. Save the labels as one."
            )
        Y, content = np.load(BytesIO(archive.read(f"{key}.npy")), allow_pickle=False), BytesIO()
        before = Y.copy()
        for fix in fixes:
            # Each value is copied from a cell that has it, since off may be -1, and a class a name.
            same = labels.known & (labels.values == fix.value)
            if Y.size == labels.values.size:
                cells = Y.reshape(labels.shape) if Y.ndim == 1 else Y
                cells[fix.row, fix.column] = (
                    before.reshape(labels.shape)[same][:1].item() if same.any() else fix.value
                )
            elif fix.value:
                own = same[:, fix.column]
                Y[fix.row] = before[own.argmax()] if own.any() else labels.tags[fix.column]
        np.save(content, Y)
        copy_archive(archive, {f"{key}.npy": content.getvalue()}, path)
