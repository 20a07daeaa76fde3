"""The one matcher. A line finds its row by the first of these that it has: key, id, position, text."""

from dataclasses import replace

from noisyml._base.messages import Message, Option, refusal
from noisyml._base.types import Texts
from noisyml.labels import Labels
from noisyml.labels.names import quote
from noisyml.readers.dataset import Dataset
from noisyml.review.matching.by_id import ById
from noisyml.review.matching.by_key import rows_by_key
from noisyml.review.matching.data_rows import DataRows, Rows
from noisyml.review.sheets.line import STALE, Change, Holds, Line, Sheet
from noisyml.review.sheets.rewriting import unclear_name
from noisyml.review.sheets.rows import ON, UNKNOWN, States, states_of


def match(
    sheet: Sheet, dataset: Dataset, texts: Texts | None = None, *, may_be_fixed: bool = False
) -> list[Line]:
    """The sheet's lines, each with its ``row`` and its whole ``answer``.

    Labels only decide between rows that nothing else tells apart. If the data ``may_be_fixed`` since the
    sheet was written, a row may also have the labels that its line asks for.
    """
    data = DataRows(sheet, dataset, texts, may_be_fixed)
    rows = _find_rows(data)
    swaps: dict[tuple[int, int], int] = {}
    return [
        replace(
            line,
            row=rows[line],
            answer=_with_changes(line, rows[line], data, swaps) if line.changes else line.answer,
            is_relabelled=data.has_keyed_labels(line, rows[line]) is False,
        )
        for line in sheet.lines
    ]


def _find_rows(data: DataRows) -> Rows:
    lines = data.sheet.lines
    rows, may_have_moved = rows_by_key(data)
    if others := [line for line in lines if line not in rows]:
        rows |= ById(data, may_have_moved).find(others)
    others = [line for line in lines if line not in rows]
    if not may_have_moved:
        rows |= _by_position([line for line in others if line.position is not None], data)
    return rows | {line: _by_text(line, data, may_have_moved) for line in others if line not in rows}


def _by_position(lines: list[Line], data: DataRows) -> Rows:
    """The text and the labels must confirm a position. A text that no other row has confirms it alone."""
    rows = {line: data.position(line) for line in lines}
    data.load(row for line, row in rows.items() if line.text)
    for line, row in rows.items():
        is_sure = not data.fits_labels(line, row) and data.rows_with(line.text) == [row]
        data.confirm(line, row, is_sure=is_sure)
    return rows


def _by_text(line: Line, data: DataRows, may_have_moved: bool) -> int:
    if len(rows := data.rows_with(line.text)) == 1:
        return rows[0]
    cause, other_way = "Nothing", "in a column 'row' (the position, counted from 0)"
    if may_have_moved:
        cause, other_way = "The rows may have moved, and nothing", "audit again"
    remedy = Message("Name the rows in the column that ", Option("id"), f" names, or {other_way}.")
    if not line.text:
        raise refusal(f"{cause} says which rows of the data these are; see {line.where}. ", remedy)
    raise refusal(
        f"The text {quote(line.text)} of {line.where} stands in {len(rows)} rows of the data. ", remedy
    )


def _with_changes(line: Line, row: int, data: DataRows, swaps: dict[tuple[int, int], int]) -> States:
    """``swaps`` collects, for each row and each tag that it loses, the tag that takes its place."""
    labels, is_class = data.labels, data.sheet.holds is Holds.CLASS_FIXES
    if is_class and labels.values[row].sum() > 1:
        raise ValueError(
            f"Row {row} has several tags, so {line.where} cannot replace its class. Add a column 'tag', with "
            "1 or 0 under 'suggested'."
        )
    # An empty cell under a tag holds 0, since the audit may have read it as absent.
    now = states_of(data.classes, row) if is_class else labels.values[row]
    tags, answer = [_meant_tag(change, now, labels, line, row) for change in line.changes], line.answer.copy()
    for tag, change in zip(tags, line.changes, strict=True):
        answer[tag] = change.value
    if len(tags) > 1 and not is_class:
        added, removed = tags if line.changes[0].value == ON else tags[::-1]
        if added == removed:
            raise ValueError(f"At {line.where}, a tag is swapped with itself. Clear 'swap_with'.")
        if swaps.setdefault((row, removed), added) != added:
            raise ValueError(f"Two lines swap one tag of row {row}; see {line.where}. Keep one.")
    return answer


def _meant_tag(change: Change, now: States, labels: Labels, line: Line, row: int) -> int:
    """Of several tags that a name fits, only those count that the row is said to have, or to lack."""
    tags = change.tags
    if len(tags) > 1 and change.given != UNKNOWN:
        tags = [tag for tag in tags if now[tag] == change.given]
    if len(tags) != 1:
        raise unclear_name(change.name, change.tags, labels.tags, line.where)
    if change.given not in (UNKNOWN, state := now[tags[0]]):
        raise ValueError(
            f"At {line.where}, {quote(labels.tags[tags[0]])} of row {row} is given as {change.given}, but in "
            f"the data it is {'unknown' if state == UNKNOWN else state}. {STALE}"
        )
    return tags[0]
