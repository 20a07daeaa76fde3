"""The cells of a list of fixes: which lines a person accepted, and the labels that each of those sets."""

from collections.abc import Iterator

import numpy as np

from noisyml._base.messages import note
from noisyml.labels import Labels, name_some
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, quote
from noisyml.readers.spreadsheet import column_named, letters
from noisyml.readers.table import Table
from noisyml.review.sheets.columns import FIX_COLUMNS, READ_WITH, column_texts, read_marks, texts_under
from noisyml.review.sheets.keys import is_as_written, read_keys
from noisyml.review.sheets.line import STALE, Change
from noisyml.review.sheets.rewriting import TagNames
from noisyml.review.sheets.rows import OFF, ON, UNKNOWN

_YES, _NO = ("accept", "accepted", "ok", "✓", "✔"), ("reject", "rejected", "✗", "✘")
_VERDICTS = dict.fromkeys(_YES, ON) | dict.fromkeys(_NO, OFF)
NamedTag = tuple[str, list[int]]
"""A name as it is written, and the tags that it can mean."""


def accepted_lines(table: Table) -> Table:
    """All lines, less those marked no; but if any is marked yes, only those."""
    name = column_named(table, "accept", "accepted")
    if not any(column_texts(table, name)):
        _refuse_other_verdicts(table)
        return table
    verdicts = read_marks(table, name, _VERDICTS, "Write yes or no, or leave it empty.")
    keep = verdicts == ON if ON in verdicts else verdicts != OFF
    if n_open := np.count_nonzero((verdicts == UNKNOWN) & ~keep):
        note(f"{table.path.name}: some lines are marked yes, so the {n_open:,} unmarked ones are left out.")
    return table.take(keep)


def _refuse_other_verdicts(table: Table) -> None:
    """Verdicts in a column of the reviewer's own must not be passed over, which would accept every line."""
    ours = set(map(letters, (*FIX_COLUMNS, "swapped_with", READ_WITH, "key")))
    for name in (name for name in table.frame.columns if letters(name) not in ours):
        marks = set(map(name_key, column_texts(table, name))) - {""}
        are_marks = all(mark in (*_VERDICTS, "x") or cell_value(mark) in (0, 1) for mark in marks)
        if marks and are_marks and not is_as_written(table):
            raise ValueError(
                f"The column {quote(name)} looks like verdicts. Put them under 'accept' as yes or no, or "
                "delete the column."
            )


def tag_changes(table: Table, labels: Labels) -> Iterator[tuple[Change, ...]]:
    """Each line sets one label, or swaps two."""
    tags, partners = _named_tags(table, labels, "tag", "swap_with")
    givens, values = (_marks(table, name, "Write 1 or 0.") for name in ("given", "suggested"))
    for at, (tag, partner, given, value) in enumerate(zip(tags, partners, givens, values, strict=True)):
        if tag is None or value == UNKNOWN:
            raise ValueError(f"The tag or its suggested value is empty at {table.where(at)}. Fill it in.")
        swap = [] if partner is None or value == given else [Change(*partner, value, 1 - value)]
        yield Change(*tag, given, value), *swap


def class_changes(table: Table, labels: Labels) -> Iterator[tuple[Change, ...]]:
    """Each line replaces a row's one class. Two classes that are written as 0 and 1 read as one tag."""
    changes: list[list[Change]] = []
    if labels.shape[1] == 1:
        olds, news = (_marks(table, name, STALE) for name in ("given", "suggested"))
        for given, value in zip(olds, news, strict=True):
            changes.append([] if value == UNKNOWN else [Change("", [0], given, value)])
    else:
        suggested, givens = _named_tags(table, labels, "suggested", "given")
        for new, old in zip(suggested, givens, strict=True):
            taken_off = [] if old is None else [Change(*old, ON, OFF)]
            changes.append([] if new is None else [*taken_off, Change(*new, UNKNOWN, ON)])
    if [] in changes:
        raise ValueError(f"The suggested class is empty at {table.where(changes.index([]))}. Fill it in.")
    return map(tuple, changes)


def _marks(table: Table, name: str, remedy: str) -> list[int]:
    return np.asarray(read_marks(table, column_named(table, name), {}, remedy)).tolist()


def _named_tags(table: Table, labels: Labels, first: str, second: str) -> list[list[NamedTag | None]]:
    """Two columns of tags' names, whose checksums each line's key has."""
    texts, keys = [texts_under(table, first), texts_under(table, second)], read_keys(table)
    checksums = [key.tag if key else None for key in keys], [key.other_tag if key else None for key in keys]
    names = TagNames(labels.tags, [*texts[0], *texts[1]])

    def named(at: int, text: str, checksum: int | None) -> NamedTag:
        if not (found := names.keyed(text, checksum)):
            raise ValueError(
                f"The tag {quote(text)} at {table.where(at)} is not among the data's tags "
                f"{name_some(labels.tags, 10)}. {STALE}"
            )
        return text, found

    return [
        [named(at, text, own[at]) if text else None for at, text in enumerate(column)]
        for column, own in zip(texts, checksums, strict=True)
    ]
