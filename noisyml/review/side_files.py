"""Read the numbers that come with the data: a user's own probabilities, and a table of noise rates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.messages import note
from noisyml._base.types import PathLike
from noisyml.estimation import noise_from_rates
from noisyml.estimation.rates.table import ARROW
from noisyml.labels import Labels, Tag, labels_with_proba, name_some
from noisyml.labels.core import with_tags
from noisyml.labels.names import find_names, name_key, quote
from noisyml.readers.cells.numbers import read_numbers
from noisyml.readers.dataset import Dataset
from noisyml.readers.files import naming
from noisyml.readers.formats.frames import FRAME_NAME, Frame, is_path
from noisyml.readers.spreadsheet import column_named, read_sheet
from noisyml.readers.table import Table
from noisyml.review.data_file import with_content
from noisyml.review.matching.match import match
from noisyml.review.sheets.columns import column_texts, has_column, texts_under
from noisyml.review.sheets.line import Holds
from noisyml.review.sheets.reader import read_lines
from noisyml.review.sheets.rewriting import TagNames
from noisyml.review.sheets.rows import Positions

_RATE_COLUMNS = ("target", "parameter", "estimate")


def holds_lists(dataset: Dataset) -> bool:
    """Whether the labels were written as lists, which say nothing of a tag that no row has."""
    return len(dataset.label_columns) <= 1 and dataset.label_columns != dataset.tags


def read_proba(path: PathLike | Frame, dataset: Dataset) -> tuple[Dataset, NDArray[np.float32]]:
    """Read your own out-of-sample probabilities of the given labels.

    Parameters
    ----------
    path : path, frame or ndarray
        A table with a column per tag; or an array, or its ``.npy`` file.
    dataset : Dataset
        The data that the file is about, from ``read_dataset``.

    Returns
    -------
    dataset : Dataset
        The data, with any tags added that only the probabilities name.
    proba : ndarray of shape (n_rows, n_tags)
        P(given = 1 | x), in the order of the data.
    """
    source, labels = path, dataset.labels
    path = Path(source).expanduser() if is_path(source) else FRAME_NAME
    proba: NDArray[np.float32] | pd.DataFrame
    if isinstance(source, np.ndarray | list):
        path, proba = Path("the probabilities"), np.atleast_1d(np.asarray(source, dtype=np.float32))
    else:
        proba = _read_array(path) if path.suffix.lower() == ".npy" else _read_frame(source, dataset)
    with naming(path):
        if isinstance(proba, pd.DataFrame):
            found = find_names(proba.columns, labels.tags)
            if unused := [name for name, at in zip(proba.columns, found, strict=True) if at is None]:
                note(f"{path.name}: no row has the tag {name_some(unused)}. It counts as never present.")
                labels = with_tags(labels, [*labels.tags, *unused])
            proba = proba.to_numpy()
        elif holds_lists(dataset):
            labels = _for_array(labels, proba.shape[0 if proba.ndim == 3 else -1], path)
        labels, proba = labels_with_proba(labels, proba)
    return replace(dataset, labels=labels), proba


def _read_array(path: Path) -> NDArray[np.float32]:
    try:
        return np.atleast_1d(np.array(np.lib.format.open_memmap(path, mode="r"), dtype=np.float32))
    except (ValueError, TypeError, EOFError) as error:
        raise ValueError(
            f"{path.name} is not an array of numbers ({error}). Save it with numpy.save."
        ) from None


def _for_array(labels: Labels, width: int, path: Path) -> Labels:
    """An array has no names: numbered tags are its columns, and other tags are in the order of the labels."""
    if not all(str(tag).isdecimal() for tag in labels.tags):
        note(f"{path.name}: the columns are taken to be, in order, the tags {name_some(labels.tags, 10)}.")
        return labels
    if (largest := max(map(int, labels.tags))) >= width:
        raise ValueError(
            f"The labels have the tag index {largest}, which exceeds the {width} columns. Count indices from "
            "0."
        )
    return with_tags(labels, [type(labels.tags[0])(number) for number in range(width)])


def _read_frame(source: PathLike | Frame, dataset: Dataset) -> pd.DataFrame:
    """The tags' columns in the order of the labels, then any others; the rows in the order of the data."""
    labels, tags = dataset.labels, list(map(str, dataset.tags))
    table = read_sheet(source, tags[:20])
    with naming(table.path):
        columns = list(table.frame.columns)
        found = _tag_columns(tags, columns)
        if lacking := [tag for tag, at in zip(tags, found, strict=True) if at is None]:
            raise ValueError(
                f"There is no column for the tag {name_some(lacking)}; the columns are "
                f"{name_some(columns, 10)}. Give a header line with the tags' names, or a .npy file."
            )
        if len(table.frame) != labels.shape[0]:
            raise ValueError(f"There are {len(table.frame):,} rows, but the data has {labels.shape[0]:,}.")
        names = [columns[at] for at in found if at is not None]
        keys = replace(table, frame=table.frame.drop(columns=names))
        about_rows = ("row", "id", labels.row_ids.name, "Unnamed: 0", "text")
        not_tags = [column_named(keys, name) for name in about_rows]
        if holds_lists(dataset):
            names += [name for name in keys.frame.columns if name not in not_tags and _is_proba(keys, name)]
        proba = pd.DataFrame({name: _shares(table, name) for name in names})
        rows = _rows(replace(table, frame=table.frame.drop(columns=names)), dataset)
        if (again := pd.Index(rows).duplicated()).any():
            raise ValueError(f"The row of {table.where(int(again.argmax()))} stands twice. Give each once.")
    return proba.iloc[np.argsort(rows)]


def _tag_columns(tags: list[str], columns: list[str]) -> list[int | None]:
    """Each tag's column: by its name, or else by what a spreadsheet made of that."""
    found, names = find_names(tags, columns), TagNames(tags, columns)
    for at, column in enumerate(columns if None in found else ()):
        if at not in found and len(own := names.fitting(column)) == 1 and found[own[0]] is None:
            found[own[0]] = at
    return found


def _rows(keys: Table, dataset: Dataset) -> Positions:
    """The row of each line, by the columns that hold no probabilities, or else by its place."""
    index = dataset.labels.index
    named = None if index is None else column_named(keys, index.name, "id")
    if index is not None and named is not None:
        if (rows := _reordering(keys, named, list(map(str, index)))) is not None:
            return rows
    elif not has_column(keys, "row"):
        # Any column that the data has too, with a value of its own in each row, is as good as an id.
        dataset = with_content(dataset) if len(keys.frame.columns) else dataset
        content = dataset.content
        for name in (name for name in keys.frame.columns if content is not None and name in content.columns):
            assert content is not None
            cells, own, is_id = column_texts(keys, name), content.column(name), name_key(name) == "id"
            counts_lines = cells[1:] in ([str(at + step) for at in range(1, len(cells))] for step in (0, 1))
            if (is_id or not counts_lines) and (rows := _reordering(keys, name, own)) is not None:
                return rows
            named = name if is_id and len(set(own)) == len(own) else named
        if named is None:
            return np.arange(len(keys.frame))
    kept = {column_named(keys, name) for name in ("row", "id", "key", None if index is None else index.name)}
    table = replace(keys, frame=keys.frame[[name for name in keys.frame if name in kept]])
    return np.array([line.row for line in match(read_lines(table, Holds.ROWS, dataset), dataset)])


def _reordering(keys: Table, name: str, ids: list[str]) -> Positions | None:
    """Each cell's position among the ids, if the column has just these, each once. It spares a search."""
    cells = column_texts(keys, name)
    if len(set(ids)) < len(ids) or set(cells) != set(ids):
        return None
    rows = pd.Index(ids, dtype=object).get_indexer(pd.Index(cells, dtype=object))
    if (rows != np.arange(len(rows))).any():
        note(f"{keys.path.name}: the lines are in another order, and are matched by {quote(name)}.")
    return rows


def _is_proba(table: Table, name: str) -> bool:
    try:
        return bool((_shares(table, name) % 1).any())
    except ValueError:
        return False


def read_rates(path: PathLike | Frame, tags: Sequence[Tag] | None = None) -> pd.DataFrame:
    """Read a rates.csv, and check that it is a noise model.

    Parameters
    ----------
    path : path or frame
        A table with the columns target, parameter and estimate, and optionally lower and upper.
    tags : sequence, default=None
        The tags that the rates must cover. Their spelling is used.

    Returns
    -------
    DataFrame
        A table like ``estimate.rates``, for ``noise_from_rates`` or ``sensitivity``.
    """
    table = read_sheet(path, _RATE_COLUMNS)
    with naming(table.path):
        if lacking := [name for name in _RATE_COLUMNS if column_named(table, name) is None]:
            raise ValueError(
                f"The column {name_some(lacking)} is missing. Give the rates.csv of an audit, or a table "
                f"with the columns {name_some(_RATE_COLUMNS)}."
            )
        targets, parameters = (texts_under(table, name) for name in _RATE_COLUMNS[:2])
        if "" in targets:
            where = table.where(targets.index(""))
            raise ValueError(f"The target is empty at {where}. Name its tag or group.")
        spellings = {name_key(name): name for name in reversed(targets)}
        targets = [name if tags and name in tags else spellings[name_key(name)] for name in targets]
        if tags is not None:
            found = zip(targets, find_names(targets, tags), strict=True)
            targets = [name if at is None else str(tags[at]) for name, at in found]
        parameters = [name if ARROW in name else re.sub("[ -]", "_", name_key(name)) for name in parameters]
        rates = pd.DataFrame({"target": targets, "parameter": parameters}, dtype=object)
        for wanted in ("estimate", "lower", "upper"):
            name = column_named(table, wanted)
            if name is not None and (wanted == "estimate" or any(column_texts(table, name))):
                rates[wanted] = _shares(table, name)
        if column_named(table, "evidence") is not None:  # it says which rates are not only of slips
            rates["evidence"] = list(map(name_key, texts_under(table, "evidence")))
        noise_from_rates(rates, tags=tags)
    return rates


def _shares(table: Table, name: str) -> NDArray[np.float64]:
    """A column of numbers from 0 to 1, or of percentages. A comma in such a number is a decimal mark."""
    column = table.frame[name]
    is_percent = np.zeros(len(column), dtype=bool)
    if column.dtype.kind not in "biuf":
        texts = pd.Series(column_texts(table, name), name=name, dtype="string")
        is_percent = texts.str.endswith("%").to_numpy(dtype=bool)
        column = texts.str.removesuffix("%").str.replace(",", ".")
    shares = np.asarray(read_numbers(column, table.where, ".", required=True)) / np.where(is_percent, 100, 1)
    if (wrong := ~((shares >= -1e-6) & (shares <= 1 + 1e-6))).any():
        at = int(wrong.argmax())
        is_empty = np.isnan(shares[at])
        span = "" if is_empty else f", and ranges from {np.nanmin(shares):g} to {np.nanmax(shares):g}"
        raise ValueError(
            f"Column {quote(name)} holds {quote(table.frame[name].iloc[at])} at {table.where(at)}{span}. "
            "Give a probability from 0 to 1 in every line."
        )
    return shares.clip(0, 1)
