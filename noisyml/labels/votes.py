"""Several annotators' labels for the same rows."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from types import EllipsisType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike, NDArray
from scipy import sparse

from noisyml._base.docstrings import shares_parameters
from noisyml.labels.convert import LabelsLike, as_labels, unwrap
from noisyml.labels.core import Labels, check_size, describe_row
from noisyml.labels.names import Tag, name_some, plain, quote

_SPARSEST = 100  # rows per vote; larger numbers are ids, and no positions
VOTE = "vote"  # the name of the index of a Series that has a value for each vote, and not for each row


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Votes:
    """Labels with one entry per vote: which row it is on, who gave it, and what they said.

    A row may have any number of votes, also none. Length, shape and indexing go by rows, as a label
    matrix's do, so scikit-learn splits a ``Votes`` along with X and a row's votes stay together.

    Parameters
    ----------
    rows : array-like of int
        For each vote, its row's position in X.
    annotators : iterable of hashable
        For each vote, who gave it: names, numbers, tuples or a mix of them.
    Y : labels in any form that :func:`as_labels` reads
        For each vote, the labels. NaN is a tag that the annotator skipped. A vector of whole numbers is one
        class per vote.
    n_rows : int, default=None
        The number of rows. By default the last row is the last one with a vote.
    index : array-like, default=None
        The rows' names. ``rows`` holds positions even so; :meth:`from_frame` looks names up.

    Attributes
    ----------
    rows, annotators : ndarray
        As given, one entry per vote.
    Y : Labels
        Votes × tags.

    Examples
    --------
    >>> votes = Votes([0, 0, 0, 2], ["ann", "bo", "cy", "ann"], ["cat", "cat;dog", "", "dog"])
    >>> votes
    Votes(4 votes by 3 annotators on 3 rows × 2 tags)
    >>> votes.majority().to_frame()
       cat  dog
    0  1.0  0.0
    1  NaN  NaN
    2  0.0  1.0
    """

    rows: NDArray[np.intp]
    annotators: NDArray[Any]
    Y: Labels
    n_rows: int
    index: pd.Index | None

    def __init__(
        self,
        rows: ArrayLike,
        annotators: Iterable[Hashable],
        Y: LabelsLike,
        n_rows: int | None = None,
        *,
        index: ArrayLike | None = None,
    ) -> None:
        labels = _labels(Y)
        positions, ids = _positions(rows), _ids(annotators, "annotators")
        if not len(positions) == len(ids) == labels.shape[0]:
            raise ValueError(
                f"rows, annotators and Y need one entry per vote, but have {len(positions):,}, {len(ids):,} "
                f"and {labels.shape[0]:,}."
            )
        names = None if index is None else pd.Index(index)
        n_rows = _count_rows(positions, n_rows, names)
        check_size(n_rows, labels.shape[1], "Votes")
        vars(self).update(
            rows=positions, annotators=ids, Y=replace(labels, index=None), n_rows=n_rows, index=names
        )
        self._refuse_repeats()

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        row: Hashable,
        annotator: Hashable,
        labels: Hashable | Sequence[Hashable],
        n_rows: int | None = None,
        index: ArrayLike | None = None,
    ) -> "Votes":
        """Votes from a table with one line per vote.

        Parameters
        ----------
        frame : DataFrame
            The table.
        row : column name
            Which row a vote is on. With ``index``, these are names to look up there. Without it, whole
            numbers are positions in X unless they are far too large, and other ids name the rows in the order
            in which they first appear.
        annotator : column name
            Who gave the vote.
        labels : column name, or list of column names
            One column that lists each vote's tags or numbers its class, or one column of 0, 1 and NaN per
            tag.
        n_rows : int, default=None
            The number of rows, if the last ones have no vote.
        index : array-like, default=None
            The names of X's rows in their order, such as ``X.index``.

        Examples
        --------
        >>> table = pd.DataFrame({"id": ["b", "a", "b"], "who": [7, 7, 8], "tags": ["cat", "dog", "cat"]})
        >>> Votes.from_frame(table, row="id", annotator="who", labels="tags", index=["a", "b"]).rows.tolist()
        [1, 0, 1]
        """
        frame = unwrap(frame)
        if not isinstance(frame, pd.DataFrame):
            raise ValueError(f"frame must be a DataFrame with one line per vote, not {quote(frame)}.")
        columns = list(labels) if pd.api.types.is_list_like(labels) else [labels]  # type: ignore[arg-type]
        if absent := [name for name in (row, annotator, *columns) if name not in frame.columns]:
            raise ValueError(
                f"The table has no column {name_some(absent)}. It has {name_some(frame.columns, 10)}."
            )
        rows, names = _ids(frame[row], f"The column {quote(row)}"), None
        are_numbers = pd.api.types.infer_dtype(rows) in ("integer", "floating")
        if (
            index is not None
            or not are_numbers
            or (n_rows is None and max(rows) > max(_SPARSEST * len(rows), 10**6))
        ):
            names = pd.Index(pd.unique(rows) if index is None else index)
            rows = _look_up(rows, names)
        given = frame[columns]
        if len(columns) == 1 and given.dtypes.iloc[0].kind in "iu" and given.iloc[:, 0].max() > 1:
            given = given.iloc[:, 0]  # numbered classes
        return cls(rows, frame[annotator], given, n_rows, index=names)

    @property
    def tags(self) -> tuple[Tag, ...]:
        """The name of each tag, or 0, 1, 2, ... where tags have no names."""
        return self.Y.tags

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and tags."""
        return self.n_rows, len(self.tags)

    @property
    def annotator_ids(self) -> NDArray[Any]:
        """Each annotator once, in the order of their first votes."""
        return self._factorized[1]

    @property
    def annotator_codes(self) -> NDArray[np.intp]:
        """For each vote, its annotator's position in :attr:`annotator_ids`."""
        return self._factorized[0]

    def counts(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """How many votes give each cell its tag, and how many answer it at all: two arrays of rows × tags."""
        return self._by_row @ self.Y.values, self._by_row @ self.Y.known

    def majority(self) -> Labels:
        """The tags that more than half of a cell's votes give: a tie is off, and no vote is unknown."""
        ones, answers = self.counts()
        return Labels((2 * ones > answers).view(np.uint8), answers > 0, self.tags, self.index)

    def candidates(self) -> Labels:
        """The tags that any of a row's votes gives, for the learners from candidate sets."""
        ones, answers = self.counts()
        return Labels((ones > 0).view(np.uint8), answers > 0, self.tags, self.index)

    @shares_parameters(Labels.take.__doc__)
    def take(self, rows: ArrayLike | slice) -> "Votes":
        """Some of the rows, numbered from 0 again, each with all its votes."""
        picked = np.atleast_1d(np.arange(self.n_rows)[rows])  # type: ignore[index]
        new_rows, kept = self._by_row[picked].tocoo().coords
        index = None if self.index is None else self.index[picked]
        return Votes(new_rows, self.annotators[kept], self.Y.take(kept), len(picked), index=index)

    def __getitem__(self, rows: ArrayLike | slice | tuple[ArrayLike | slice, EllipsisType]) -> "Votes":
        if not isinstance(rows, tuple):
            return self.take(rows)
        if len(rows) != 2 or rows[1] is not Ellipsis:  # scikit-learn writes Y[rows, ...]
            raise TypeError("Votes are indexed by rows alone, as in votes[[0, 2]] or votes[:100].")
        return self.take(rows[0])

    def __len__(self) -> int:
        return self.n_rows

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """The majority, for code that knows only matrices, such as scikit-learn's splitters and metrics."""
        majority = self.majority()
        # scikit-learn refuses to choose a splitter for floats with NaN, but not for objects.
        return np.asarray(majority.values if majority.complete else majority.to_array().astype(object), dtype)

    def __repr__(self) -> str:
        return (
            f"Votes({len(self.rows):,} votes by {len(self.annotator_ids):,} annotators on {self.n_rows:,} "
            f"rows × {len(self.tags):,} tags)"
        )

    @cached_property
    def _factorized(self) -> tuple[NDArray[np.intp], NDArray[Any]]:
        return pd.factorize(self.annotators)

    @cached_property
    def _by_row(self) -> sparse.csr_array:
        """Rows × votes: 1 where the vote is on the row."""
        size = len(self.rows)
        return sparse.csr_array((np.ones(size, np.int32), (self.rows, np.arange(size))), (self.n_rows, size))

    def _refuse_repeats(self) -> None:
        pairs = self.rows * len(self.annotator_ids) + self.annotator_codes
        repeats = np.flatnonzero(pd.Index(pairs).duplicated())
        if repeats.size:
            first, second = np.flatnonzero(pairs == pairs[repeats[0]])[:2]
            others = f" {repeats.size - 1:,} more votes repeat a pair." if repeats.size > 1 else ""
            raise ValueError(
                f"Annotator {quote(self.annotators[first])} votes more than once on "
                f"{describe_row(self.rows[first], self.index)}: votes {first} and {second}, counted from 0."
                f"{others} Keep one vote per row and annotator."
            )


def _labels(Y: LabelsLike) -> Labels:
    if isinstance(Y, Labels):
        return Y
    values = unwrap(Y)
    is_vector = isinstance(values, list | tuple) or getattr(values, "ndim", None) == 1
    if is_vector and not sparse.issparse(values) and pd.api.types.infer_dtype(values, False) == "integer":
        return as_labels([[plain(number)] for number in values], form="lists")
    return as_labels(values)


def _ids(values: Any, name: str) -> NDArray[Any]:
    """One hashable id per vote, each of the type that it came with."""
    values = unwrap(values)
    if isinstance(values, str | bytes | set) or not np.iterable(values) or getattr(values, "ndim", 1) != 1:
        raise ValueError(f"{name} must be a list with one entry per vote, not {quote(values)}.")
    is_numeric = hasattr(values, "dtype") and values.dtype.kind in "iuf"
    ids = np.array(values) if is_numeric else np.fromiter(map(plain, values), dtype=object)
    try:
        missing = np.flatnonzero(pd.factorize(ids)[0] < 0)
    except TypeError as error:
        raise ValueError(f"{name} holds something that is no id ({error}). Use tuples for lists.") from None
    if missing.size:
        raise ValueError(f"{name} has no value for vote {missing[0]}, counted from 0. Fill it in or drop it.")
    return ids


def _positions(rows: ArrayLike) -> NDArray[np.intp]:
    ids = _ids(rows, "rows")
    are_numbers = pd.api.types.infer_dtype(ids) in ("integer", "floating", "mixed-integer-float", "empty")
    numbers = ids.astype(np.float64) if are_numbers else np.full(len(ids), np.nan)
    wrong = ~np.isfinite(numbers) | (numbers < 0) | (numbers != np.floor(numbers))
    if wrong.any():
        raise ValueError(
            f"rows must hold positions in X (0, 1, 2, ...), not {name_some(pd.unique(ids[wrong]))}. For rows "
            "that have names, use Votes.from_frame(..., index=X.index)."
        )
    return numbers.astype(np.intp)


def _count_rows(positions: NDArray[np.intp], n_rows: int | None, index: pd.Index | None) -> int:
    needed = int(positions.max(initial=-1)) + 1
    if n_rows is None:
        n_rows = needed if index is None else len(index)
    if not isinstance(n_rows, Integral) or n_rows < 0:
        raise ValueError(f"n_rows must be a whole number of rows, not {quote(n_rows)}.")
    if index is not None and len(index) != n_rows:
        raise ValueError(f"n_rows is {n_rows:,}, but {len(index):,} rows have names. Name them all in index.")
    if needed > n_rows:
        raise ValueError(f"A vote is on row {needed - 1}, but there are {n_rows:,} rows, counted from 0.")
    return int(n_rows)


def _look_up(ids: NDArray[Any], index: pd.Index) -> NDArray[np.intp]:
    if not index.is_unique:
        raise ValueError(
            f"index repeats {name_some(index[index.duplicated()].unique())}. Give every row its own name."
        )
    positions = index.get_indexer(ids)
    if (positions < 0).any():
        raise ValueError(f"Votes are on {name_some(pd.unique(ids[positions < 0]))}, which index lacks.")
    return positions
