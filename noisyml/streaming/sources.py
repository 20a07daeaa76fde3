"""A job's data: held in memory, or streamed from Parquet. Labels and ids are always held for all rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from noisyml.cpe.data.inputs import WithInputs
from noisyml.features.featurizer import Featurizer
from noisyml.labels.core import no_labels
from noisyml.readers.build import build_dataset
from noisyml.readers.columns import Roles, split_names
from noisyml.readers.dataset import Dataset, RawFeatures, joined_texts, with_options
from noisyml.readers.files import find_format, naming
from noisyml.readers.folders import FILE, SPLIT, TEST, TRAIN, folder_splits
from noisyml.readers.formats.arrow import table_from_arrow
from noisyml.readers.formats.parquet import open_parquet, reading_parquet
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle, Origin
from noisyml.readers.read import ARRAY_FORMATS, check_options, read_with_table
from noisyml.readers.roles.assign import assign_roles
from noisyml.readers.table import Table
from noisyml.streaming.processes import ParquetShares, Team
from noisyml.streaming.spill import SpilledRows, SpilledTexts

STREAMED_FROM = 256 * 2**20  # the size from which a single Parquet file is streamed like a folder
SAMPLE_ROWS, SAMPLE_BYTES = 50_000, 32 * 2**20  # the most that a Featurizer is fitted on, when streaming
_JOINING = (
    "where",
    "merge_rows",
    "annotator",
    "votes",
    "answer",
)  # with these, a row is no longer a row of the files


class Source(ABC):
    """``dataset`` has the labels, ids and row groups."""

    dataset: Dataset
    table: Table | None = None  # the file's cells, if they were read whole and asked for
    is_streamed = False

    def __init__(self, format: str, team: Team) -> None:
        self.format, self.team = format, team

    @property
    @abstractmethod
    def sample(self) -> Dataset:
        """Raw features to fit a Featurizer on: the same rows however many processes there are."""

    @abstractmethod
    def features(self, featurizer: Featurizer | None) -> RawFeatures | SpilledRows | WithInputs:
        """The X for an estimator."""

    @abstractmethod
    def texts(self, columns: Sequence[str]) -> list[str] | SpilledTexts | None:
        """For each row by its position, these columns joined by a line break; None without columns."""

    def fit_featurizer(
        self, encoder: str | None, image_encoder: str | None, image_folder: Path | None, fine_tune: bool
    ) -> Featurizer:
        """A Featurizer fitted on :attr:`sample`. Relative paths of pictures start from ``image_folder``."""
        texts, image = self.sample.text_columns or None, self.sample.image_column
        decimal = None if self.dataset.origin is None else self.dataset.origin.options.get("decimal")
        featurizer = Featurizer(
            texts,
            encoder,
            image,
            image_encoder,
            image_folder if image else None,
            decimal,
            fine_tune,
            self.team.device,
        )
        self._fit(featurizer)
        return featurizer

    def _fit(self, featurizer: Featurizer) -> None:
        featurizer.fit(raw_features(self.sample))


def open_source(
    data: Path | pa.Table, options: Mapping[str, Any], team: Team, keeps_table: bool = False
) -> Source:
    """Open the data with the ``options`` of ``read_dataset``."""
    if not isinstance(data, Path):
        return _InMemory(data, options, "frame", team)
    with naming(data):
        format = find_format(data, options.get("format"))
    streams = format == "parquet" and (data.is_dir() or team.size > 1 or data.stat().st_size > STREAMED_FROM)
    split = next((name for name in (TRAIN, TEST) if options.get("where") == {SPLIT: name}), None)
    split = split if streams and split in folder_splits(data, format) else None
    streams &= not any(options.get(name) for name in _JOINING if not (split and name == "where"))
    if streams and _needs_whole_table(data, options):
        streams = False
    source = (
        _Streamed(data, options, format, team, split) if streams else _InMemory(data, options, format, team)
    )
    if not keeps_table or format == "parquet":  # Parquet is quick to read again, a batch at a time
        source.table = None
    return source


def _needs_whole_table(data: Path, options: Mapping[str, Any]) -> bool:
    """Whether it holds pictures, or a column is named that only the reader of a whole folder makes."""
    with naming(data), reading_parquet():
        schema = open_parquet(data).schema
    named = {name for option in ("by", "fold_by", "features") for name in split_names(options.get(option))}
    has_pictures = any(pa.types.is_struct(f.type) and f.type.get_field_index("bytes") >= 0 for f in schema)
    return bool(named & {FILE, SPLIT} - {*schema.names}) or (
        has_pictures and bool(options.get("image") or not options.get("text"))
    )


def raw_features(dataset: Dataset) -> RawFeatures:
    """What a Featurizer is fitted on: columns by name, unless the format has no names for them."""
    has_names = dataset.origin is None or dataset.origin.format not in ARRAY_FORMATS
    return named_columns(dataset) if has_names else dataset.X


def named_columns(dataset: Dataset) -> RawFeatures:
    """The raw features, with their names where they are dense."""
    if isinstance(dataset.X, np.ndarray):
        return pd.DataFrame(dataset.X, index=dataset.ids, columns=dataset.feature_names, copy=False)
    return dataset.X


def _transform(dataset: Dataset, featurizer: Featurizer | None, is_batch: bool = False) -> RawFeatures:
    """One batch of a sorted file looks unlike the whole, so it is not checked for changed columns."""
    if featurizer is None:
        return dataset.X
    if featurizer.named_ and isinstance(dataset.X, sparse.csr_matrix):
        dataset = replace(dataset, X=dataset.X.toarray())
    return (featurizer.transform_batch if is_batch else featurizer.transform)(named_columns(dataset))


class _InMemory(Source):
    def __init__(self, data: Path | pa.Table, options: Mapping[str, Any], format: str, team: Team):
        super().__init__(format, team)
        self.dataset, self.table = read_with_table(data, **options)
        team.require_same([self.dataset.X.shape, self.dataset.tags])
        self._deferred: dict[Featurizer | None, Callable[[], RawFeatures]] = {}

    def _fit(self, featurizer: Featurizer) -> None:
        self._deferred[featurizer] = featurizer.fit_deferred(raw_features(self.dataset))

    @property
    def sample(self) -> Dataset:
        return self.dataset

    def features(self, featurizer: Featurizer | None) -> RawFeatures | SpilledRows | WithInputs:
        X = self._deferred.pop(featurizer, partial(_transform, self.dataset, featurizer))()
        if self.team.size == 1:
            return X
        start, stop = (X.shape[0] * (self.team.rank + step) // self.team.size for step in (0, 1))
        matrix = X.features if isinstance(X, WithInputs) else X
        share = SpilledRows([(start, matrix[start:stop])], X.shape[0], self.team)
        return replace(X, features=share) if isinstance(X, WithInputs) else share

    def texts(self, columns: Sequence[str]) -> list[str] | None:
        return joined_texts([self.dataset.X[name] for name in columns]) if columns else None


class _Streamed(Source):
    is_streamed = True

    def __init__(self, path: Path, options: Mapping[str, Any], format: str, team: Team, split: str | None):
        super().__init__(format, team)
        self._shares, self._decimal = ParquetShares(path, team, split), options.get("decimal") or "."
        with naming(path):
            check_options(format, **options)
            roles = assign_roles(self._shares.columns, ReadOptions(**options), self._shares.index_columns)
        self._roles = replace(roles, labels=[], id=None, fold_by=None, opinions=[], by=[], verified=None)
        dataset = self._read_labels(replace(roles, features=[], text=[], image=None), options)
        kinds = dict.fromkeys(self._shares.columns, "unused") | dict(dataset.column_kinds)
        self.dataset = with_options(
            replace(dataset, text_columns=roles.text, image_column=roles.image, column_kinds=kinds), options
        )

    def _read_labels(self, roles: Roles, options: Mapping[str, Any]) -> Dataset:
        shares = self._shares
        wanted = [
            *roles.labels,
            *roles.opinions,
            *roles.by,
            roles.verified,
            roles.id,
            roles.fold_by,
            *shares.index_columns,
        ]
        if not (names := [name for name in dict.fromkeys(wanted) if name]):
            labels = no_labels(shares.n_rows)
            origin = Origin.of_all_rows(shares.path, self.format, labels, LabelStyle())
            return Dataset(np.empty((shares.n_rows, 0)), labels, [], origin=origin)
        table = table_from_arrow(shares.gather(names), shares.path)
        with naming(shares.path):
            return build_dataset(table, roles, ReadOptions(**options))

    @cached_property
    def sample(self) -> Dataset:
        n_rows = self._shares.n_rows
        size = min(n_rows, SAMPLE_ROWS, max(SAMPLE_BYTES // self._shares.row_bytes, 1000))
        rows = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
        rows[0] = 0  # a table that starts later is taken for a batch of consecutive rows
        return self._interpret(self._shares.gather(self._roles.features, rows), rows, self._roles)

    def features(self, featurizer: Featurizer | None) -> SpilledRows | WithInputs:
        roles = self._roles
        if featurizer is not None and featurizer.named_:  # no batch may judge a column's kind anew
            roles = replace(roles, text=featurizer.text_columns_, categories=list(featurizer.categories_))
        batches = (
            (first, self._interpret(batch, first + np.arange(len(batch)), roles))
            for first, batch in self._shares.batches(roles.features)
        )
        parts = ((first, _transform(batch, featurizer, is_batch=True)) for first, batch in batches)
        rows = SpilledRows(parts, self._shares.n_rows, self.team)
        if featurizer is None or not featurizer.fine_tune:
            return rows
        pictures = self.texts([roles.image] if roles.image else [])
        return featurizer.with_inputs(rows, self.texts(featurizer.text_columns_), pictures)

    def texts(self, columns: Sequence[str]) -> SpilledTexts | None:
        return SpilledTexts(self._each_text(columns)) if columns else None

    def _each_text(self, columns: Sequence[str]) -> Iterator[str]:
        for _, batch in self._shares.batches(columns, every_share=True):
            yield from joined_texts([column.to_pylist() for column in batch.columns])

    def _interpret(self, batch: pa.Table, rows: np.ndarray, roles: Roles) -> Dataset:
        table = replace(table_from_arrow(batch, self._shares.path), lines=rows, decimal=self._decimal)
        with naming(table.path):
            return build_dataset(table, roles, ReadOptions())
