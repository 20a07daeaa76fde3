"""Write label_errors.csv, the list of suggested fixes, and tell whether someone has worked on one."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from noisyml._base.types import PathLike
from noisyml.labels import Labels
from noisyml.readers.dataset import Dataset
from noisyml.review.data_file import labels_and_content
from noisyml.review.sheets.columns import FIX_COLUMNS, READ_WITH
from noisyml.review.sheets.keys import checksum, frame_checksum, is_as_written, row_keys
from noisyml.review.sheets.reader import open_fixes
from noisyml.review.sheets.remembered import reading_cell
from noisyml.review.sheets.rows import BETWEEN_TAGS, Texts, describe_rows, tags_on


def fixes_table(
    errors: pd.DataFrame,
    data: Dataset | Labels,
    texts: Texts | None = None,
    label_columns: list[str] | None = None,
) -> pd.DataFrame:
    """Lay out the table of ``find_label_errors`` as a person reviews it.

    A swap within a group stands once, so that deleting its line rejects it.

    Parameters
    ----------
    errors : DataFrame
        The result of ``find_label_errors`` for labels without an index, so that its rows are positions.
        Without a column tag, it suggests one class per row. Further columns are kept.
    data : Dataset or Labels
        The audited data. Only a ``Dataset`` from ``read_dataset`` gives keys that find a row which has moved.
    texts : sequence of str, default=None
        Each row's text, to show to the reviewer.
    label_columns : list of str, default=None
        The data's label columns; by default those of the ``Dataset``. A single one is recorded, so that
        ``apply_fixes`` finds it again.

    Returns
    -------
    DataFrame
        The lines of label_errors.csv, with an empty column accept. Save it with ``write_table``.

    Examples
    --------
    >>> from noisyml.labels import as_labels
    >>> errors = pd.DataFrame({"row": [1], "given": ["dog"], "suggested": ["cat"], "probability": [0.9]})
    >>> list(fixes_table(errors, as_labels([["cat"], ["dog"]])))
    ['row', 'id', 'given', 'suggested', 'probability', 'accept', 'key']
    """
    (labels, content), lists_cells = labels_and_content(data), "tag" in errors
    errors = (_each_swap_once(errors) if "swap_with" in errors else errors).reset_index(drop=True)
    rows = errors["row"].to_numpy(dtype=np.intp)
    about = describe_rows(labels, texts, rows)
    table = errors.assign(id=about["id"], probability=errors["probability"].round(6), accept="")
    if texts is not None:
        table["text"] = about["text"]
    if lists_cells:
        table["row_tags"] = [BETWEEN_TAGS.join(tags_on(labels, row)) for row in rows]
    if label_columns is None and isinstance(data, Dataset):
        label_columns = data.label_columns
    if label_columns is not None and len(label_columns) == 1:
        table["column"] = label_columns[0]
    ours = [name for name in FIX_COLUMNS if name in table]
    table = table[ours + [name for name in table if name not in ours]]
    if isinstance(data, Dataset):
        table = table.assign(**{READ_WITH: reading_cell(data)})
    names = ("tag", "swap_with") if lists_cells else ("suggested", "given")
    tags, others = (_checksums(errors, name) for name in names)
    keys = zip(row_keys(labels, content, rows.tolist()), tags, others, strict=True)
    whole = frame_checksum(table)
    return table.assign(key=[str(replace(key, tag=a, other_tag=b, sheet=whole)) for key, a, b in keys])


def _each_swap_once(errors: pd.DataFrame) -> pd.DataFrame:
    pairs = [frozenset(map(str, pair)) for pair in zip(errors["tag"], errors["swap_with"], strict=True)]
    return errors[~errors[["row"]].assign(pair=pairs).duplicated().to_numpy()]


def _checksums(errors: pd.DataFrame, name: str) -> list[int | None]:
    cells = errors[name].tolist() if name in errors else [None] * len(errors)
    return [None if pd.isna(cell) or cell == "" else checksum([cell]) for cell in cells]


def is_reviewed(path: PathLike) -> bool:
    """Tell whether a label_errors.csv may hold someone's work: a verdict, an edit or a deleted line.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    bool
        False only if its keys prove that it says what it said when it was written, or if it has no lines.
    """
    try:
        table = open_fixes(Path(path).expanduser())
        return table is not None and not is_as_written(table)
    except ValueError:
        return True
