"""The file behind a data set, opened again for its raw cells."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from noisyml.readers.build import to_dataset
from noisyml.readers.columns import LABEL_COLUMNS, split_names
from noisyml.readers.content import RowContent, SparseContent, whole_text
from noisyml.readers.dataset import Dataset, with_options
from noisyml.readers.files import naming, read_text
from noisyml.readers.formats.arff import Arff, parse_arff
from noisyml.readers.formats.arrow import table_from_arrow
from noisyml.readers.formats.parquet import ParquetRows, open_parquet, reading_parquet
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import Origin
from noisyml.readers.read import LAYOUT_OPTIONS, TABLE_FORMATS, check_options, read_dataset, read_table
from noisyml.readers.table import Table

Options = Mapping[str, Any]
"""Keyword arguments of ``read_dataset``."""

_ABOUT_FEATURES = ("features", "ignore", "categories", "fold_by", "image", "opinions", "by", "verified")


@dataclass(frozen=True)
class DataFile:
    """A file that is read for its labels. ``table`` has all its cells, in the formats that are tables."""

    path: Path
    format: str
    options: Options
    table: Table | None
    dataset: Dataset

    @classmethod
    def open(cls, path: Path, format: str, options: Options, table: Table | None = None) -> "DataFile":
        """``table`` is the file's, if it was read already."""
        options = {name: value for name, value in options.items() if name not in _ABOUT_FEATURES}
        with naming(path):
            check_options(format, **options)
        if format not in TABLE_FORMATS:
            unread: Options = {"features": ()} if format == "arff" else {}
            dataset = read_dataset(path, **{**options, **unread, "format": format})
            return cls(path, format, options, None, dataset)
        table = open_table(path, {**options, "format": format}) if table is None else table
        own = {name: value for name, value in options.items() if name not in LAYOUT_OPTIONS}
        with naming(path):
            dataset = to_dataset(table, ReadOptions(features=(), **own))
        return cls(path, format, options, table, with_options(dataset, options))

    @property
    def origin(self) -> Origin:
        assert self.dataset.origin is not None
        return self.dataset.origin

    @property
    def is_merged(self) -> bool:
        return bool(self.options.get("merge_rows") or self.options.get("answer"))


def with_content(dataset: Dataset, table: Table | None = None) -> Dataset:
    """Let a data set keep its rows' cells, so that several sheets need its file only once.

    Parameters
    ----------
    dataset : Dataset
        From ``read_dataset``.
    table : Table, default=None
        Its file's cells, if they are at hand. Otherwise the file is read again.

    Returns
    -------
    Dataset
        With ``content``, unless it has no ``origin``.
    """
    if dataset.content is not None or (origin := dataset.origin) is None:
        return dataset
    with quietly():
        return replace(dataset, content=_content(dataset, origin, table or origin.table))


@contextmanager
def quietly() -> Iterator[None]:
    """Reading a file again would repeat its notes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def open_table(path: Path, options: Options, expect: Sequence[str] = LABEL_COLUMNS) -> Table:
    """All of a table's cells. ``expect`` helps to find its header where no labels are named."""
    named = [split_names(options.get(name)) for name in ("labels", "text", "id")]
    named[0] = named[0] or (ReadOptions(votes=options["votes"]).expected if options.get("votes") else [])
    layout = {name: options[name] for name in LAYOUT_OPTIONS if name in options}
    return read_table(path, expect=[*(named[0] or expect), *named[1], *named[2]], **layout)


def _content(dataset: Dataset, origin: Origin, table: Table | None) -> RowContent:
    path, options, labels = origin.path, origin.options, set(dataset.label_columns)
    is_merged = bool(options.get("merge_rows") or options.get("answer")) or dataset.votes is not None
    if origin.format == "pictures":  # the folder is the label
        return RowContent.of(pd.DataFrame({"name": [PurePosixPath(name).name for name in dataset.ids]}))
    if origin.format == "arff":
        return _arff_content(dataset, origin)
    if origin.format not in (*TABLE_FORMATS, "label-studio", "frame"):
        return _matrix_content(dataset, origin)
    if origin.format == "parquet" and not is_merged:
        with naming(path), reading_parquet():
            names = table_from_arrow(open_parquet(path).schema.empty_table(), path).frame.columns
        columns = [name for name in names if name not in labels]
        return RowContent(lambda: _parquet_batches(path), columns, origin.records)
    table = open_table(path, options) if table is None else table
    frame = table.frame.drop(columns=list(table.added_columns))
    if len(frame) != origin.n_records:
        raise ValueError(f"{path.name} has changed since it was read. Run the command again.")
    frame = frame[[name for name in frame.columns if name not in labels]]
    if is_merged:
        return _merged_content(frame, origin)
    return RowContent(lambda: [frame], list(frame.columns), origin.records)


def _parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    rows = ParquetRows(path)
    for _, batch in rows.read(rows.groups, rows.columns):
        yield table_from_arrow(batch, path).frame


def _merged_content(frame: pd.DataFrame, origin: Origin) -> RowContent:
    """The columns that describe a row: those in which the lines of each row agree, where they are filled."""
    cells = {
        name: [whole_text(cell).strip() or None for cell in column.iloc[origin.records].tolist()]
        for name, column in frame.items()
    }
    rows = pd.DataFrame(cells, dtype=object).groupby(origin.rows)
    content = RowContent.of(rows.first().loc[:, (rows.nunique() <= 1).all()].reset_index(drop=True))
    content.is_merged = True
    return content


def _arff_content(dataset: Dataset, origin: Origin) -> RowContent:
    arff = parse_arff(read_text(origin.path, origin.options.get("encoding")))
    labels, records = set(dataset.label_columns), origin.first_records
    others = {at: each for at, each in enumerate(arff.attributes) if each.name not in labels}
    numbers = [at for at, each in others.items() if arff.has_sparse_rows and each.is_number]
    names = [others.pop(at).name for at in numbers]
    table = RowContent.of(attribute_frame(arff, {each.name for each in others.values()}, records))
    return SparseContent(arff.stored[records][:, numbers].tocsr(), names, table) if numbers else table


def attribute_frame(arff: Arff, names: set[str], records: np.ndarray | slice = slice(None)) -> pd.DataFrame:
    """These attributes' cells."""
    stored = arff.stored[records].tocsc()
    own = {at: each for at, each in enumerate(arff.attributes) if each.name in names}
    cells = {each.name: each.decode(stored[:, at].toarray().ravel()) for at, each in own.items()}
    return pd.DataFrame(cells, index=range(stored.shape[0]))


def _matrix_content(dataset: Dataset, origin: Origin) -> RowContent:
    options = {name: value for name, value in origin.options.items() if name not in ("features", "ignore")}
    if len(options) < len(origin.options):
        dataset = read_dataset(origin.path, **options)
    if sparse.issparse(dataset.X):
        nothing = RowContent.of(pd.DataFrame(index=range(dataset.X.shape[0])))
        return SparseContent(sparse.csr_matrix(dataset.X), dataset.feature_names, nothing)
    return RowContent.of(pd.DataFrame(np.asarray(dataset.X), columns=dataset.feature_names, copy=False))
