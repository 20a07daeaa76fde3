"""Warnings about rows that cannot be what was meant: skipped ones, or one line per tag or vote."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import Message, Option, note
from noisyml.labels import Labels
from noisyml.labels.matrix import cell_value
from noisyml.labels.names import name_key, quote
from noisyml.readers.cells.values import cell_text, distinct_cells, value_key
from noisyml.readers.cells.verdicts import VERDICTS, verdict_of
from noisyml.readers.columns import Roles
from noisyml.readers.doubts.labels import is_no_chance
from noisyml.readers.table import Table

_SKIPPED = re.compile(
    r"ignored?|skip(ped)?|reject(ed)?|cancell?ed|discarded|pending|to ?do|draft|"
    r"(un|not[ _]?)(labell?ed|annotated|reviewed|checked)"
)
_ANNOTATORS = re.compile(r"(?<![a-z])(annotator|rater|worker|labell?er|coder|reviewer|judge|completed_by)")
_KEYS = re.compile(r"(^|[\W_])(id|key|text|doc|document|item|image|file|filename|path|name|url)$")
_MOST_FEATURES = 4  # later features are looked at only if they have few values, or are named like a key
_MOST_COLUMNS = 200  # and in a wider table than this, not at all
_NEARLY_ALL = 0.9  # of the rows that a word calls skipped, this share without tags shows that it means it
_MOST_STATES = 12  # a column with more values than this is no status, though its empty cells may be one
_GLANCE = 200  # how many of the distinct cells of a column show what it holds
_SHARE_OF_EXTRA_LINES = 0.02  # fewer repeated lines than this are duplicates, and not the file's layout
_SHARE_IN_SHORT_FILES = 0.2  # a handful of repeated lines tells only if it is this much of the file
_EXPECTED_REPEATS = 8  # lines that share a value should by chance repeat a tag this often, for none to tell


def _candidates(table: Table, roles: Roles) -> Iterator[tuple[str, pd.Series]]:
    """The columns that could hold a status or a key."""
    features = set(roles.features[_MOST_FEATURES:]) - set(roles.text)
    others = [name for name in table.frame.columns if name not in roles.labels]
    for name in others if len(others) <= _MOST_COLUMNS else [each for each in others if each not in features]:
        column = table.frame[name]
        glance = column.iloc[:_GLANCE]
        if any(isinstance(cell, list | dict | np.ndarray) for cell in glance.tolist()):
            continue
        if name not in features or glance.nunique() <= _MOST_STATES or _KEYS.search(name_key(name)):
            yield name, column


def warn_of_skipped_rows(table: Table, roles: Roles, labels: Labels) -> None:
    """Warn where one value of a column marks rows that all lack tags, or the file ends in such rows."""
    is_empty = np.asarray(~labels.values.any(axis=1) & labels.known.any(axis=1))
    if not is_empty.any() or is_empty.all():
        return
    tags = set(map(name_key, labels.tags))
    for name, column in _candidates(table, roles):
        if name in roles.text or name == roles.id or name_key(name) in tags:
            continue
        codes, cells = distinct_cells(column)
        if (code := _marking_value(name, codes, cells, is_empty, tags, name in roles.features)) is not None:
            texts = [cell_text(cell).strip() for cell in cells]
            note(
                f"{table.path.name}: of the {(codes == code).sum():,} rows where {quote(name)} is "
                f"{quote(texts[code])}, {is_empty[codes == code].sum():,} have no tags. If they were "
                "skipped, they now count as missed tags; leave them out by setting ",
                Option("where"),
                f" to {quote(_condition(name, texts, code), 200)}.",
            )
            return
    _warn_of_unfinished_end(table, labels, is_empty)


def _marking_value(
    name: str,
    codes: NDArray[np.intp],
    cells: Sequence[object],
    is_empty: NDArray[np.bool_],
    tags: set[str],
    is_feature: bool,
) -> int | None:
    """The value whose rows all lack tags, if it says "skipped" or chance cannot explain that."""
    sizes, n_empty = np.bincount(codes), np.bincount(codes, is_empty)
    keys = [name_key(cell_text(cell)) for cell in cells[:_GLANCE]]
    if (tags - {"0", "1"}) & set(keys):
        return None  # the column is another set of labels
    is_flag = all(not key or cell_value(key) in (0, 1) for key in keys)
    is_measured = is_feature and all(re.fullmatch(r"[-+.,\de]*", key) for key in keys)
    is_common = sizes > (len(cells) > _MOST_STATES)
    for code in np.flatnonzero((n_empty >= _NEARLY_ALL * sizes) & is_common).tolist():
        key = name_key(cell_text(cells[code]))
        says_skipped = _SKIPPED.fullmatch(key) or (
            is_flag and cell_value(key) == 1 and _SKIPPED.search(name_key(name))
        )
        if says_skipped and (sizes[code] > 1 or not is_feature):
            return code
        # A value on exactly the rows without tags, beside several others, is a count or a code of the tags.
        is_derived = bool(key) and len(cells) > 2 and sizes[code] == is_empty.sum()
        is_status = not (is_measured or is_derived) and (len(cells) <= _MOST_STATES or not key)
        if (
            is_status
            and n_empty[code] == sizes[code]
            and is_no_chance(sizes[code], int(is_empty.sum()), len(codes))
        ):
            return code
    return None


def _condition(name: str, texts: Sequence[str], code: int) -> str:
    return f"{name}={texts[1 - code]}" if len(texts) == 2 else f"{name}!={texts[code]}"


def _warn_of_unfinished_end(table: Table, labels: Labels, is_empty: NDArray[np.bool_]) -> None:
    start = int(np.flatnonzero(~is_empty)[-1]) + 1
    head = labels.values[:start]
    # In a file that is sorted by its labels, most rows have the tags of the row before.
    is_sorted = 2 * (head[1:] == head[:-1]).all(axis=1).sum() >= start - 1
    if not is_sorted and is_no_chance(len(is_empty) - start, int(is_empty.sum()), len(is_empty)):
        note(
            f"{table.path.name}: the last {len(is_empty) - start:,} rows, from {table.where(start)} on, "
            "have no tags. If nobody has labelled them yet, delete them or leave them out with ",
            Option("where"),
            ".",
        )


def warn_of_split_rows(table: Table, roles: Roles, labels: Labels) -> None:
    """Warn where the same row seems to stand on several lines: one for each tag, or for each annotator."""
    n_lines, sizes = labels.shape[0], labels.values.sum(axis=1)
    voter = next((name for name in table.frame.columns if _ANNOTATORS.search(name_key(name))), None)
    voter = None if voter in (*roles.labels, *roles.text) else voter
    is_one_per_line = sizes.max() == 1 and labels.shape[1] > 1
    if voter is None and not is_one_per_line:
        return
    tags = np.where(sizes > 0, labels.values.argmax(axis=1), -1)
    for name, column in _candidates(table, roles):
        keys, cells = distinct_cells(column)
        n_extra = n_lines - len(cells)
        if name == voter or n_extra < max(2, _SHARE_OF_EXTRA_LINES * n_lines) or len(cells) < 2:
            continue
        is_key = name in roles.text or _is_row_id(table, roles, name, keys)
        is_key &= n_extra >= min(_EXPECTED_REPEATS, _SHARE_IN_SHORT_FILES * n_lines)
        if voter is not None and _never_repeats(keys, distinct_cells(table.frame[voter])[0], is_key):
            remedy = Message("one line per vote, set ", Option("annotator"), f" to {quote(voter)}")
        elif is_one_per_line and _never_repeats(keys, tags, is_key):
            remedy = Message("one line per tag, set ", Option("merge_rows", True))
            if (answer := _answer_column(table, roles, keys)) is not None:
                remedy = Message("a yes or no for each tag, set ", Option("answer"), f" to {quote(answer)}")
        else:
            continue
        note(
            f"{table.path.name}: its {n_lines:,} lines hold only {len(cells):,} values of {quote(name)}, "
            f"and each line is read as a row of its own. If the file has ",
            remedy,
            ", and ",
            Option("id"),
            f" to {quote(name)}.",
        )
        return


def _is_row_id(table: Table, roles: Roles, name: str, keys: NDArray[np.intp]) -> bool:
    """Whether a column is named like a key, and lines that share it have the same features."""
    if not _KEYS.search(name_key(name)):
        return False
    others = [other for other in roles.features[:_MOST_COLUMNS] if not _ANNOTATORS.search(name_key(other))]
    firsts = np.unique(keys, return_index=True)[1][keys]
    return all(
        (codes == codes[firsts]).all() for codes, _ in (distinct_cells(table.frame[each]) for each in others)
    )


def _never_repeats(keys: NDArray[np.intp], values: NDArray[np.intp], is_key: bool) -> bool:
    """Whether lines with one key have different values, far more often than chance would have it."""
    pairs = pd.DataFrame({"key": keys, "value": values})
    n_repeats, n_extra = int(pairs.duplicated().sum()), len(keys) - len(np.unique(keys))
    shuffled = pairs.assign(value=np.random.default_rng(0).permutation(values))
    expected = int(shuffled.duplicated().sum())
    if is_key:  # true duplicates mostly repeat their tag
        return 10 * n_repeats <= n_extra
    return expected >= _EXPECTED_REPEATS and 10 * n_repeats <= expected


def _answer_column(table: Table, roles: Roles, rows: NDArray[np.intp] | None) -> str | None:
    """One that accepts or rejects; or that says yes and no, and differs between the lines of ``rows``."""
    for name, column in _candidates(table, roles):
        codes, cells = distinct_cells(column)
        verdicts = np.array(list(map(verdict_of, cells[:_MOST_STATES])))
        if len(cells) < _MOST_STATES and set(verdicts[~np.isnan(verdicts)]) == {0, 1}:
            says_so = any(value_key(cell) in VERDICTS for cell in cells) and name_key(name) == "answer"
            if says_so or (rows is not None and len(np.unique(rows * len(cells) + codes)) > rows.max() + 1):
                return name
    return None


def warn_of_answer_column(table: Table, roles: Roles, labels: Labels, rows: NDArray[np.intp] | None) -> None:
    """Warn where each line names a tag, and another column says whether the row has it."""
    names_one_tag = labels.shape[1] > 1 and (labels.values.sum(axis=1) == 1).all()
    if (names_one_tag or rows is not None) and (name := _answer_column(table, roles, rows)) is not None:
        note(
            f"{table.path.name}: every line gives its row a tag, whatever {quote(name)} says. If that "
            "column tells whether the tag applies, pass ",
            Option("answer", name),
            ".",
        )


def warn_of_line_of_units(table: Table) -> None:
    """Warn where the first row only describes the columns, in brackets that no later row has."""
    if table.header_line is None or len(table.frame) < 3 or table.frame.shape[1] > _MOST_COLUMNS:
        return
    first, *others = table.frame.head(_GLANCE).map(lambda cell: cell_text(cell).strip()).to_numpy()
    filled = np.flatnonzero(first != "")
    is_bracketed = np.vectorize(lambda text: re.fullmatch(r"\(.+\)|\[.+\]", text) is not None)
    if (
        len(filled)
        and is_bracketed(first[filled]).all()
        and not is_bracketed(np.array(others)[:, filled]).any()
    ):
        note(
            f"{table.path.name}: {table.where(0)} is read as a row, but looks like a line of units or "
            "remarks. If it is, delete it, or pass ",
            Option("where", f"{table.frame.columns[filled[0]]}!={first[filled[0]]}"),
            ".",
        )
