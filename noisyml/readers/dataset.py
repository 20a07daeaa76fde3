"""What is read from a file: features, labels and ids."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml.labels import Labels, Tag, Votes
from noisyml.readers.cells.values import cell_text
from noisyml.readers.content import RowContent
from noisyml.readers.origin import Origin

RawFeatures: TypeAlias = np.ndarray | sparse.csr_matrix | pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What :func:`read_dataset` found in a file.

    Attributes
    ----------
    X : ndarray, sparse matrix or DataFrame
        Rows × features. A matrix where all features are numbers, with NaN for a gap. Otherwise a DataFrame
        of numbers, dates, categories and texts, indexed by :attr:`ids`, for a ``Featurizer``.
    labels : Labels
        The labels with their tag names and row ids. Without label columns, it has no tags.
    feature_names : list of str
        The names of the columns of X.
    text_columns : list of str
        Those among them that were named as text.
    texts : list of str or None
        Each row's text columns, joined by a line break; None without text columns.
    row_groups : ndarray or None
        The group of each row, where rows must share a fold.
    label_columns : list of str
        The columns that the labels came from.
    is_test : ndarray of bool or None
        The publisher's split, where an ``.npz`` or ``.mat`` file has one.
    Y_noisy : ndarray or None
        The observed labels, where an ``.npz`` or ``.mat`` file has them beside the reference labels.
    votes : Votes or None
        Each annotator's labels, where the file has one line per vote. :attr:`labels` is then their majority.
    image_column : str or None
        The column of X that holds the paths of pictures.
    column_kinds : mapping
        What each column of the file was taken for: "labels", "opinions", "slices", "id", "annotator",
        "folds", "filter", "text", "pictures", "numbers", "vectors", "dates", "categories", "words" (text or
        categories, as a ``Featurizer`` decides) or "unused". Empty for formats without named columns.
    origin : Origin or None
        The lines of the file that each row came from, and how its labels are written there.
    content : RowContent or None
        All of each row but its labels, by which a sheet names it. ``noisyml.review.with_content`` adds it.
    opinions : mapping
        Each other source's answers by its name, as ``opinions=`` of an estimate or a learner takes them.
    by : mapping
        Each column to slice by, as ``slice_errors`` takes them.
    verified : Labels or None
        The true labels that the file holds for some rows, as ``Y_verified=`` takes them.
    has_selected_answers : bool
        Whether those rows are known to be no random sample, as Label Studio's ground truth is.
    """

    X: RawFeatures
    labels: Labels
    feature_names: list[str]
    text_columns: list[str] = field(default_factory=list)
    texts: list[str] | None = None
    row_groups: NDArray[np.intp] | None = None
    label_columns: list[str] = field(default_factory=list)
    is_test: NDArray[np.bool_] | None = None
    Y_noisy: np.ndarray | None = None
    votes: Votes | None = None
    image_column: str | None = None
    column_kinds: Mapping[str, str] = field(default_factory=dict)
    origin: Origin | None = None
    content: RowContent | None = None
    opinions: Mapping[str, object] = field(default_factory=dict)
    by: Mapping[Hashable, pd.Series] = field(default_factory=dict)
    verified: Labels | None = None
    has_selected_answers: bool = False

    @cached_property
    def Y(self) -> np.ndarray:
        """Rows × tags of 0 and 1; floats with NaN if any cell is unknown."""
        return plain_matrix(self.labels)

    @property
    def tags(self) -> list[Tag]:
        """The names of the columns of Y."""
        return list(self.labels.tags)

    @property
    def ids(self) -> pd.Index:
        """Each row's id; without an id column, its position counted from 0."""
        return self.labels.row_ids

    @property
    def is_picture_folder(self) -> bool:
        """Whether the rows are the pictures of a folder, whose subfolders are the classes."""
        return self.origin is not None and self.origin.format == "pictures"

    def __repr__(self) -> str:
        return f"Dataset({self.X.shape[0]:,} rows, {self.X.shape[1]:,} features, {len(self.tags):,} tags)"


def with_options(dataset: Dataset, options: Mapping[str, object]) -> Dataset:
    """The data set, with the options that it was read with in its origin."""
    return replace(dataset, origin=dataset.origin and replace(dataset.origin, options=dict(options)))


def plain_matrix(labels: Labels) -> np.ndarray:
    """Labels as integers, or as floats with NaN if any cell is unknown."""
    return labels.values if labels.complete else labels.to_array()


def joined_texts(columns: Iterable[Iterable[object]]) -> list[str]:
    """For each row, its cells in these columns with a line break between them."""
    return ["\n".join(filter(None, map(cell_text, cells))) for cells in zip(*columns, strict=True)]
