"""Turn fixes into edits of the file's records. A row may take one record for each of its tags."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from noisyml._base.messages import note
from noisyml.labels import Labels, Tag
from noisyml.readers.cells.values import cell_text, distinct_cells, value_keys
from noisyml.readers.columns import select_one
from noisyml.readers.content import whole_text
from noisyml.readers.roles.meanings import verdict_of
from noisyml.review.data_file import DataFile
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

    @property
    def new_records(self) -> list[tuple[int, Cells]]:
        """In order, each with the record that it is copied from."""
        return [(record, cells) for record, own in sorted(self.copies.items()) for cells in own]

    def versions(self, record: int) -> list[Cells]:
        """The records that stand in this one's place, each by the cells in which it differs."""
        own = [] if record in self.deleted else [self.cells.get(record, {})]
        return own + self.copies.get(record, [])


def plan_edits(file: DataFile, frame: pd.DataFrame, fixes: Fixes) -> Edits:
    """``frame`` has the file's label columns, and its others where rows are merged or may end up empty."""
    origin, names, edits = file.origin, file.dataset.label_columns, Edits()
    if file.options.get("answer"):
        return _answer_edits(file, frame, fixes)
    labels = with_more_tags(origin.record_labels, file.dataset.tags[origin.record_labels.shape[1] :])
    unknown, is_text = value_keys(file.options.get("unknown")), file.format in ("csv", "arff")
    cells = LabelCells(frame[names].iloc[origin.records], labels, origin.style, unknown, is_text)
    has_line_per_tag = file.is_merged and labels.values.sum(axis=1).max() <= 1
    for row, changes in fixes.items():
        records = origin.records_of(row).tolist()
        entries = np.searchsorted(origin.records, records).tolist()
        if not file.is_merged:
            edits.cells[records[0]] = cells.edit(entries[0], changes)
            continue
        added, removed = ([tag for tag in changes if changes[tag] == value] for value in (1, 0))
        own = {at: {tag: 0 for tag in removed if labels.values[at, tag]} for at in entries}
        free = [at for at in entries if labels.values[at].sum() == len(own[at])]  # they keep no tag
        own[entries[0]] |= {tag: 0 for tag in removed if not labels.known[entries, tag].any()}
        if has_line_per_tag:
            for at, tag in zip(free, added, strict=False):
                own[at][tag] = 1
            last = dict.fromkeys(np.flatnonzero(labels.values[entries[-1]]).tolist(), 0)
            if new := [cells.edit(entries[-1], last | {tag: 1}) for tag in added[len(free) :]]:
                edits.copies[records[-1]] = new
            emptied = [records[entries.index(at)] for at in free[len(added) :] if own[at]]
            if emptied and file.format != "xlsx":  # where a deleted row would shift what formulas refer to
                edits.deleted |= _dispensable(emptied, frame.iloc[records].drop(columns=names))
        else:
            own[entries[0]] |= dict.fromkeys(added, 1)
        for at, record in zip(entries, records, strict=True):
            if own[at] and record not in edits.deleted:
                edits.cells[record] = cells.edit(at, own[at])
    if file.format in ("csv", "xlsx") and origin.style.form == "lists":
        _keep_empty_rows(edits, frame, names[0], (origin.style.separator or ";").strip() or "[]")
    return edits


def _answer_edits(file: DataFile, frame: pd.DataFrame, fixes: Fixes) -> Edits:
    """The line that speaks of a tag gets the other answer. A tag without one gets a copy of a line."""
    origin, edits, lines = file.origin, Edits(), file.origin.record_labels
    name, answer = (
        file.dataset.label_columns[0],
        str(select_one(file.options["answer"], list(frame), "answer")),
    )
    marks = {verdict_of(cell): cell for cell in distinct_cells(frame[answer])[1]}
    for row, changes in fixes.items():
        records = origin.records_of(row)
        known = lines.known[np.searchsorted(origin.records, records)]
        for tag, value in changes.items():
            mark: Cells = {answer: marks.get(value, "yes" if value else "no")}
            own = records[known[:, tag]].tolist() if tag < lines.shape[1] else []
            edits.cells |= dict.fromkeys(own, mark)
            if not own:
                edits.copies.setdefault(int(records[-1]), []).append(
                    mark | {name: str(file.dataset.tags[tag])}
                )
    return edits


def _dispensable(emptied: list[int], others: pd.DataFrame) -> set[int]:
    """The records without a tag that can go, since another of the row holds all of their other cells."""
    left = {record: list(map(whole_text, cells)) for record, *cells in others.itertuples(name=None)}
    for record in reversed(emptied):
        pairs = (zip(left[record], cells, strict=True) for other, cells in left.items() if other != record)
        if any(all(cell in ("", kept) for cell, kept in pair) for pair in pairs):
            del left[record]
    return set(emptied) - set(left)


def _keep_empty_rows(edits: Edits, frame: pd.DataFrame, name: str, no_tags: str) -> None:
    """A line with nothing in it is no row. So a row that loses its only cell gets a visible empty list."""
    emptied = [record for record, cells in edits.cells.items() if not cell_text(cells[name]).strip()]
    rest = frame.iloc[emptied].drop(columns=name).to_numpy(dtype=object)
    if blank := [at for at, cells in zip(emptied, rest, strict=True) if not cell_text(cells).strip()]:
        edits.cells |= {record: {name: no_tags} for record in blank}
        note(f"{len(blank):,} rows would be left empty, and be skipped. They hold {no_tags!r} for no tags.")
