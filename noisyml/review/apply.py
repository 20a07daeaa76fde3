"""Write accepted fixes, or a reviewer's answers, into a copy of the data."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import numpy as np

from noisyml._base.files import check_output, real_path
from noisyml._base.folders import all_or_none
from noisyml._base.messages import note
from noisyml._base.types import PathLike
from noisyml.labels import Labels
from noisyml.labels.names import name_key
from noisyml.labels.paths import ancestors
from noisyml.readers.files import find_format, format_suffix, naming
from noisyml.readers.summary import announce
from noisyml.readers.table import Table
from noisyml.review.data_file import DataFile, Options, quietly, with_content
from noisyml.review.matching.match import match
from noisyml.review.sheets.columns import texts_under
from noisyml.review.sheets.keys import checksum, read_keys
from noisyml.review.sheets.line import Holds, Line, answers_by_row
from noisyml.review.sheets.reader import open_fixes, read_lines, what_it_holds
from noisyml.review.sheets.remembered import open_as_audited
from noisyml.review.sheets.rows import OFF, ON, UNKNOWN, contradictions, states_of
from noisyml.review.writing.copy import refuse_unwritable, write_copy, write_unchanged
from noisyml.review.writing.edits import Fixes, with_more_tags
from noisyml.review.writing.proof import ExpectedCopy


class FixCounts(TypedDict):
    rows_changed: int
    tags_added: int
    tags_removed: int


def apply_fixes(data: PathLike, fixes: PathLike, out: PathLike, options: Options | None = None) -> FixCounts:
    """Copy a data file with the accepted fixes written in, as ``noisyml fix`` does.

    The copy is read back, and kept only if it differs from the data in the fixed cells alone.

    Parameters
    ----------
    data : str or path
        The file that was audited. It is left as it is. Its rows may have moved since.
    fixes : str or path
        A label_errors.csv: all lines count but those marked no; if any is marked yes, only those. Or a sheet
        of checked rows, such as a filled-in to_check.csv: each answered cell is set.
    out : str or path
        The copy to write, in the format of ``data``.
    options : mapping, default=None
        Options of ``read_dataset``. They replace those that a label_errors.csv remembers.

    Returns
    -------
    dict
        The counts rows_changed, tags_added and tags_removed.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     data, fixes, out = (Path(folder, name) for name in ("data.csv", "fixes.csv", "fixed.csv"))
    ...     _ = data.write_text("x,tags\\n1,cat\\n2,dog\\n")
    ...     _ = fixes.write_text("row,tag,suggested\\n0,dog,1\\n")
    ...     apply_fixes(data, fixes, out)
    {'rows_changed': 1, 'tags_added': 1, 'tags_removed': 0}
    """
    data, fixes, out = (Path(path).expanduser() for path in (data, fixes, out))
    given = {name: value for name, value in (options or {}).items() if value is not None}
    data.stat()
    with naming(data):
        format = find_format(data, given.get("format"))
        refuse_unwritable(format)
    _check_destination(data, fixes, out)
    with all_or_none(out.parent) as drafts:
        expected = _write_draft(data, format, given, fixes, drafts / out.name)
        if expected is None:
            return {"rows_changed": 0, "tags_added": 0, "tags_removed": 0}
        with naming(data), quietly():
            expected.check(drafts / out.name)
    by_row, before = expected.fixes, expected.labels.values
    return {
        "rows_changed": len(by_row),
        "tags_added": sum(sum(changes.values()) for changes in by_row.values()),
        "tags_removed": sum(int(before[row, tag]) for row, changes in by_row.items() for tag in changes),
    }


def _check_destination(data: Path, fixes: Path, out: Path) -> None:
    check_output(out, [data, fixes], folder=data.is_dir())
    if data.is_dir() and real_path(out).exists():
        raise ValueError(
            f"{out} exists. A folder of Parquet files is copied to a new folder; give another name."
        )
    own, new = format_suffix(data), format_suffix(out)
    if data.is_file() and new not in ("", own):
        raise ValueError(f"The fixed file keeps the format of {data.name}, so its name cannot end in {new}.")


def _write_draft(data: Path, format: str, options: Options, fixes: Path, draft: Path) -> ExpectedCopy | None:
    """None if nothing changes. The data's table is freed on return, before the copy's is read."""
    if (table := open_fixes(fixes)) is not None:
        row_columns = [options.get("id"), options.get("text")]
        with naming(fixes):
            holds = what_it_holds(table, expects_fixes=True, row_columns=row_columns)
        file = open_as_audited(data, format, options, table)
        announce(file.dataset)
        with naming(data):
            refuse_unwritable(format, file.dataset)
            dataset = with_content(file.dataset, file.table)
        with naming(fixes):
            file = replace(file, dataset=replace(dataset, labels=_with_audited_tags(table, file)))
            lines = match(read_lines(table, holds, file.dataset), file.dataset, dataset.texts)
            changes = _fixes(lines, file.dataset.labels, file.origin.style.tag_path)
        if holds is Holds.ANSWERS:
            _note_overruled(lines, file.dataset.labels, fixes.name)
        if changes:
            with naming(data):
                return ExpectedCopy(file, changes, write_copy(file, changes, draft))
    with naming(data):
        write_unchanged(data, format, options, draft)
    return None


def _with_audited_tags(table: Table, file: DataFile) -> Labels:
    """Lists say nothing of a tag that no row has, which an audit knows from the user's probabilities."""
    labels, style = file.dataset.labels, file.origin.style
    if style.form != "lists" or style.class_names is not None or style.is_signed:
        return labels
    pairs = zip(texts_under(table, "tag", "suggested"), read_keys(table), strict=True)
    audited = dict.fromkeys(name for name, key in pairs if key and key.tag == checksum([name]))
    have = set(map(name_key, labels.tags))
    return with_more_tags(labels, [name for name in audited if name_key(name) not in have])


def _fixes(lines: list[Line], labels: Labels, tag_path: str | None) -> Fixes:
    """The answered cells that the data does not have yet. A path brings its start, and goes with it."""
    fixes, above = {}, [] if tag_path is None else ancestors(labels.tags, tag_path)
    for row, answer in sorted(answers_by_row(lines).items()):
        for tag in (tag for tag, starts in enumerate(above) if starts and answer[tag] == ON):
            answer[above[tag]] = ON
        answer[[tag for tag, starts in enumerate(above) if OFF in answer[starts]]] = OFF
        if tags := np.flatnonzero((answer != UNKNOWN) & (answer != states_of(labels, row))).tolist():
            fixes[row] = {tag: int(answer[tag]) for tag in tags}
    return fixes


def _note_overruled(lines: list[Line], labels: Labels, name: str) -> None:
    relabelled = [line for line in lines if line.is_relabelled]
    if count := sum(bool(contradictions(line.answer, labels.values[line.row]).any()) for line in relabelled):
        note(
            f"{name}: the labels of {count:,} rows were changed after they were drawn, and differ from the "
            "answers. The answers replace them."
        )
