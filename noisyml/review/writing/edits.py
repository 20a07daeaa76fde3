"""Turn fixes into edits of the file's records. A row may take one record for each of its tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from noisyml.labels import Labels, Tag
from noisyml.readers.content import whole_text
from noisyml.readers.origin import Origin
from noisyml.review.writing.cells import Changes, LabelCells

Cells = dict[str, object]
"""New cells, by their columns' names."""
Fixes = Mapping[int, Changes]
"""The labels that change, by their rows."""


def with_more_tags(labels: Labels, tags: Sequence[Tag]) -> Labels:
    """Labels with further tags that no row has. They are known to be off in rows that are known in full."""
    if not tags:
        return labels
    more = ((0, 0), (0, len(tags)))
    values, known = np.pad(labels.values, more), np.pad(labels.known, more, mode="minimum")
    return replace(labels, values=values, known=known, tags=(*labels.tags, *tags))


@dataclass
class Edits:
    """What changes in a table. Each key is the position of a record among all of the file's."""

    cells: dict[int, Cells] = field(default_factory=dict)
    copies: dict[int, list[Cells]] = field(default_factory=dict)  # new records, copied from this one
    deleted: set[int] = field(default_factory=set)

    @property
    def records(self) -> list[int]:
        """Those that are touched, in order."""
        return sorted({*self.cells, *self.copies, *self.deleted})

    def versions(self, record: int) -> list[Cells]:
        """The records that stand in this one's place, each by the cells in which it differs."""
        own = [] if record in self.deleted else [self.cells.get(record, {})]
        return own + self.copies.get(record, [])


def plan_edits(fixes: Fixes, cells: LabelCells, origin: Origin, others: pd.DataFrame | None) -> Edits:
    """``others`` has the file's other columns where rows are merged from its records, and is else None."""
    edits, labels = Edits(), cells.labels
    has_line_per_tag = others is not None and labels.values.sum(axis=1).max() <= 1
    for row, changes in fixes.items():
        records = origin.records_of(row).tolist()
        entries = np.searchsorted(origin.records, records).tolist()
        if others is None:
            edits.cells[records[0]] = cells.edit(entries[0], changes)
            continue
        added = [tag for tag, value in changes.items() if value]
        own = {
            at: {tag: 0 for tag, value in changes.items() if not value and labels.values[at, tag]}
            for at in entries
        }
        own[entries[0]] |= {
            tag: 0 for tag, on in changes.items() if not (on or labels.known[entries, tag].any())
        }
        if has_line_per_tag:
            free = [at for at in entries if labels.values[at].sum() == len(own[at].keys() & _on(cells, at))]
            for at, tag in zip(free, added, strict=False):
                own[at][tag] = 1
            last = dict.fromkeys(_on(cells, entries[-1]), 0)
            if new := [cells.edit(entries[-1], last | {tag: 1}) for tag in added[len(free) :]]:
                edits.copies[records[-1]] = new
            emptied = [records[entries.index(at)] for at in free[len(added) :] if own[at]]
            edits.deleted |= _dispensable(emptied, records, others)
        else:
            own[entries[0]] |= dict.fromkeys(added, 1)
        for at, record in zip(entries, records, strict=True):
            if own[at] and record not in edits.deleted:
                edits.cells[record] = cells.edit(at, own[at])
    return edits


def _on(cells: LabelCells, at: int) -> set[int]:
    return set(np.flatnonzero(cells.labels.values[at]).tolist())


def _dispensable(emptied: list[int], records: list[int], others: pd.DataFrame) -> set[int]:
    """The records without a tag that can go, since another of the row holds all of their other cells."""
    texts = {record: list(map(whole_text, others.iloc[record].tolist())) for record in records}
    gone: set[int] = set()
    for record in reversed(emptied):
        left = [texts[other] for other in records if other != record and other not in gone]
        if any(
            all(cell in ("", kept) for cell, kept in zip(texts[record], own, strict=True)) for own in left
        ):
            gone.add(record)
    return gone
