"""Read a fixed copy back, and refuse it unless it differs from the data in the fixed cells alone."""

from collections import defaultdict
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml._base.messages import Message, Option, message_of, refusal
from noisyml.labels import Labels
from noisyml.labels.core import with_tags
from noisyml.labels.names import find_names, name_some, quote
from noisyml.readers.content import Digests, exact_hashes
from noisyml.readers.table import Table
from noisyml.review.data_file import DataFile, with_content
from noisyml.review.writing.edits import Edits, Fixes


class ExpectedCopy:
    """What reading the copy must give. It keeps hashes, which take less memory than the data's table."""

    def __init__(self, file: DataFile, fixes: Fixes, edits: Edits) -> None:
        self.labels, self.fixes = file.dataset.labels, fixes
        self._format, self._options = file.format, dict(file.options)
        if file.dataset.label_columns:
            self._options["labels"] = file.dataset.label_columns
        self._digests = _digests(file) if file.table is None and not file.is_merged else None
        self._hashes: dict[str, Digests] = {}  # of each cell of a table
        self._edited: dict[str, list[int]] = defaultdict(list)  # in each column, the records with a new cell
        if file.table is not None:
            self._expect_cells(file.table, edits)

    def check(self, path: Path) -> None:
        try:
            copy = DataFile.open(path, self._format, self._options)
        except ValueError as error:
            said = "With the fixes, the file could no longer be read in the same way. "
            raise refusal(said, message_of(error)) from None
        if copy.table is not None:
            self._check_cells(copy.table)
        _check_labels(self.labels, self.fixes, copy.dataset.labels)
        if self._digests is not None and not np.array_equal(_digests(copy), self._digests):
            raise ValueError("Writing the fixes would also change features. Save the data in another format.")

    def _expect_cells(self, table: Table, edits: Edits) -> None:
        kept = (record for record in range(len(table.frame)) if record not in edits.deleted)
        sources = [(record, edits.cells.get(record, {})) for record in kept] + edits.new_records
        if table.format != "xlsx":  # where new rows go last
            sources.sort(key=lambda source: source[0])
        for at, (_, cells) in enumerate(sources):
            for name in cells:
                self._edited[name].append(at)
        order = [record for record, _ in sources]
        self._hashes = {str(name): exact_hashes(column)[order] for name, column in table.frame.items()}

    def _check_cells(self, copy: Table) -> None:
        n_records = len(next(iter(self._hashes.values())))
        if set(copy.frame.columns) != set(self._hashes) or len(copy.frame) != n_records:
            raise ValueError(
                "With the fixes, the file would read as other rows or columns: a row without any other cell "
                "may have lost its last tag. Add a column of ids."
            )
        for name, hashes in self._hashes.items():
            differs = exact_hashes(copy.frame[name]) != hashes
            differs[self._edited[name]] = False
            if differs.any():
                raise ValueError(
                    f"Writing the fixes would also change {copy.cell(int(differs.argmax()), name)}. Save the "
                    "data in another format, and fix that."
                )


def _digests(file: DataFile) -> Digests:
    content = with_content(file.dataset).content
    assert content is not None
    return content.digests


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
        new = name_some(compress(copy.tags, is_new))
        surplus = f"the tag {new}" if new else "other rows"
        raise refusal(f"With the fixes, the file would have {surplus}. ", remedy)
    found = with_tags(copy, labels.tags).to_array()
    lost = [at for at, column in enumerate(find_names(labels.tags, copy.tags)) if column is None]
    found[:, lost] = np.where(np.isnan(expected[:, lost]), np.nan, 0)  # a list forgets a tag that no row has
    if labels.index is not None and copy.index is not None:
        found = found[pd.Index(copy.index).get_indexer(labels.index)]
    if (wrong := (found != expected) & ~(np.isnan(found) & np.isnan(expected))).any():
        row, tag = cell = tuple(np.argwhere(wrong)[0])
        now, wanted = ("unknown" if np.isnan(x) else f"{x:.0f}" for x in (found[cell], expected[cell]))
        raise refusal(
            "The file writes its labels in a way that these fixes cannot be put into: "
            f"{quote(labels.tags[tag])} of row {row} would be {now}, not {wanted}. ",
            remedy,
        )
