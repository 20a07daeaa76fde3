"""Write accepted fixes, or a reviewer's answers, into a copy of the data."""

from pathlib import Path
from typing import TypedDict

from noisyml._base.files import all_or_none, check_output, real_path
from noisyml._base.messages import note
from noisyml._base.types import PathLike
from noisyml.labels import Labels
from noisyml.readers.files import find_format, format_suffix, naming
from noisyml.readers.spreadsheet import column_named
from noisyml.readers.summary import announce
from noisyml.readers.table import Table
from noisyml.review.data_file import DataFile, Options, data_rows, quietly
from noisyml.review.sheets.accepted import accepted_lines, read_fix_sheet, read_fixes
from noisyml.review.sheets.answers import RESERVED, read_answer_sheet
from noisyml.review.sheets.remembered import open_as_audited
from noisyml.review.sheets.rows import Fix
from noisyml.review.writing.copy import refuse_unwritable, write_copy, write_unchanged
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
        format = find_format(data, given.get("format"))  # type: ignore[arg-type]
        refuse_unwritable(format)
    _check_destination(data, fixes, out)
    with all_or_none(out.parent) as drafts:
        expected = _write_draft(data, format, given, fixes, drafts / out.name)
        if expected is None:
            return {"rows_changed": 0, "tags_added": 0, "tags_removed": 0}
        with naming(data), quietly():
            expected.check(drafts / out.name)
    changes, before = expected.fixes, expected.labels.values
    return {
        "rows_changed": len({fix.row for fix in changes}),
        "tags_added": sum(fix.value for fix in changes),
        "tags_removed": sum(int(before[fix.row, fix.column]) for fix in changes),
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
    sheet = read_fix_sheet(fixes, RESERVED)
    has_answers = sheet is not None and _has_answers(sheet, options)
    with naming(fixes):
        lines = sheet if sheet is None or has_answers else accepted_lines(sheet)
    if sheet is not None and lines is not None and not lines.frame.empty:
        file = open_as_audited(data, format, options, sheet)
        announce(file.dataset)
        with naming(data):
            refuse_unwritable(format, file.dataset)
        with naming(fixes):
            wanted, labels = _read_answers(lines, file) if has_answers else _read_list(lines, file)
        changes = [
            fix
            for fix in wanted
            if labels.values[fix.row, fix.column] != fix.value or not labels.known[fix.row, fix.column]
        ]
        if changes:
            with naming(data):
                return ExpectedCopy.of(file, labels, changes, write_copy(file, labels, changes, draft))
    with naming(data):
        write_unchanged(data, format, options, draft)
    return None


def _has_answers(sheet: Table, options: Options) -> bool:
    """Whether the sheet has one line per checked row, and not one per suggested fix."""
    if column_named(sheet, "true_tags") is not None:
        return True
    names_rows = column_named(sheet, "row", "id", "key", "text", options.get("id"), options.get("text"))
    return names_rows is not None and column_named(sheet, "suggested", "tag", "accept") is None


def _read_list(lines: Table, file: DataFile) -> tuple[list[Fix], Labels]:
    style = file.origin.style
    has_open_lists = style.form == "lists" and style.class_names is None and not style.is_signed
    return read_fixes(lines, data_rows(file.dataset, table=file.table), may_add_tags=has_open_lists)


def _read_answers(sheet: Table, file: DataFile) -> tuple[list[Fix], Labels]:
    dataset = file.dataset
    answers = read_answer_sheet(
        sheet, dataset, data_rows(dataset, dataset.texts, file.table), may_be_fixed=False
    )
    overrules = (answers.values + dataset.labels.values[answers.rows] == 1).any(axis=1)
    if n_overruled := int((answers.changed & overrules).sum()):
        note(
            f"{sheet.path.name}: the labels of {n_overruled:,} rows were changed after they were drawn, and "
            "differ from the answers. The answers replace them."
        )
    return answers.as_fixes(len(dataset.ids)), dataset.labels
