"""Read a fixed copy back, and refuse it unless it differs from the data in the fixed cells alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml._base.messages import Message, Option, message_of, refusal
from noisyml.labels import Labels
from noisyml.labels.core import with_tags
from noisyml.labels.names import find_names, name_some, quote
from noisyml.readers.content import Digests, exact_hashes
from noisyml.readers.table import Table
from noisyml.review.data_file import DataFile, Options, with_content
from noisyml.review.writing.edits import Edits, Fixes


@dataclass(frozen=True)
class ExpectedCopy:
    """What reading the copy must give. ``cells`` is for a table, and ``digests`` for the other formats."""

    format: str
    options: Options
    labels: Labels
    fixes: Fixes
    cells: "_ExpectedCells | None"
    digests: Digests | None

    @classmethod
    def of(cls, file: DataFile, fixes: Fixes, edits: Edits) -> "ExpectedCopy":
        options, labels = dict(file.options), file.dataset.labels
        if file.dataset.label_columns:
            options["labels"] = file.dataset.label_columns
        if file.table is None:
            return cls(file.format, options, labels, fixes, None, None if file.is_merged else _digests(file))
        return cls(file.format, options, labels, fixes, _ExpectedCells.of(file.table, edits), None)

    def check(self, path: Path) -> None:
        try:
            copy = DataFile.open(path, self.format, self.options)
        except ValueError as error:
            said = "With the fixes, the file could no longer be read in the same way. "
            raise refusal(said, message_of(error)) from None
        if self.cells is not None and copy.table is not None:
            self.cells.check(copy.table)
        _check_labels(self.labels, self.fixes, copy.dataset.labels)
        if self.digests is not None and not np.array_equal(_digests(copy), self.digests):
            raise ValueError("Writing the fixes would also change features. Save the data in another format.")


def _digests(file: DataFile) -> Digests:
    content = with_content(file.dataset).content
    assert content is not None
    return content.digests


@dataclass(frozen=True)
class _ExpectedCells:
    """A hash of each cell that the copy must have. It takes less memory than the table, which can go."""

    hashes: dict[str, Digests]
    edited: dict[str, list[int]]  # in each column, the copy's records with a new cell

    @classmethod
    def of(cls, table: Table, edits: Edits) -> "_ExpectedCells":
        sources = [(record, edits.cells.get(record, {})) for record in range(len(table.frame))]
        copies = [(record, cells) for record, own in sorted(edits.copies.items()) for cells in own]
        sources = [source for source in sources + copies if source[0] not in edits.deleted]
        if table.format != "xlsx":  # where new rows go last
            sources.sort(key=lambda source: source[0])
        edited: dict[str, list[int]] = {}
        for at, (_, cells) in enumerate(sources):
            for name in cells:
                edited.setdefault(name, []).append(at)
        order = [record for record, _ in sources]
        return cls({str(name): exact_hashes(column)[order] for name, column in table.frame.items()}, edited)

    def check(self, copy: Table) -> None:
        n_records = len(next(iter(self.hashes.values())))
        if set(copy.frame.columns) != set(self.hashes) or len(copy.frame) != n_records:
            raise ValueError(
                "With the fixes, the file would read as other rows or columns: a row without any other cell "
                "may have lost its last tag. Add a column of ids."
            )
        for name, hashes in self.hashes.items():
            differs = exact_hashes(copy.frame[name]) != hashes
            differs[self.edited.get(name, [])] = False
            if differs.any():
                raise ValueError(
                    f"Writing the fixes would also change {copy.cell(int(differs.argmax()), name)}. Save the "
                    "data in another format, and fix that."
                )


def _check_labels(labels: Labels, fixes: Fixes, copy: Labels) -> None:
    """Refuse labels that are not the old ones with the fixes. Rows with ids may be in another order."""
    expected = labels.to_array()
    for row, changes in fixes.items():
        expected[row, list(changes)] = list(changes.values())
    remedy = Message(
        *("Check ", Option("tag_separator"), ", ", Option("blank"), " and ", Option("unknown")),
        ", or use one column of 0 and 1 for each tag.",
    )
    is_new = np.array([at is None for at in find_names(copy.tags, labels.tags)], dtype=bool)
    if copy.shape[0] != labels.shape[0] or copy.values[:, is_new].any():
        new = name_some(tag for tag, is_odd in zip(copy.tags, is_new, strict=True) if is_odd)
        raise refusal(
            f"With the fixes, the file would have {f'the tag {new}' if new else 'other rows'}. ", remedy
        )
    found = with_tags(copy, labels.tags).to_array()
    lost = [at for at, column in enumerate(find_names(labels.tags, copy.tags)) if column is None]
    found[:, lost] = np.where(np.isnan(expected[:, lost]), np.nan, 0)  # a list forgets a tag that no row has
    if labels.index is not None and copy.index is not None:
        found = found[pd.Index(copy.index).get_indexer(labels.index)]
    if (wrong := (found != expected) & ~(np.isnan(found) & np.isnan(expected))).any():
        row, tag = np.argwhere(wrong)[0]
        now, wanted = (
            "unknown" if np.isnan(x) else f"{x:.0f}" for x in (found[row, tag], expected[row, tag])
        )
        raise refusal(
            "The file writes its labels in a way that these fixes cannot be put into: "
            f"{quote(labels.tags[tag])} of row {row} would be {now}, not {wanted}. ",
            remedy,
        )
