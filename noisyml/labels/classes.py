"""Labels with one class per row, however they are written."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Complex, Real
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from noisyml._base.messages import VERIFIED, Message, Option, Phrase, refusal
from noisyml._base.state import Storable
from noisyml.labels.checks import check_rows
from noisyml.labels.convert import LabelsLike, as_labels, unwrap, verified_rows
from noisyml.labels.core import Labels, check_size, describe_row, subject
from noisyml.labels.names import find_names, name_some, plain, quote
from noisyml.labels.proba import ROUNDING, as_numbers
from noisyml.labels.votes import Votes

# One class per row, with None or NaN where it is unknown; a one-hot matrix; or several annotators' votes.
ClassesLike: TypeAlias = ArrayLike | LabelsLike | Votes
Codes: TypeAlias = NDArray[np.int64]  # positions among the classes
UNKNOWN = -1  # the code of a row without a class
_ROWS_WITH_CLASS = 0.9  # with more rows that have no tag, "no tag" is an answer and not a gap


@dataclass(frozen=True, eq=False)
class ClassLabels(Storable):
    """Checked classes, as votes: a plain label is its row's only vote. Build one with :func:`as_classes`."""

    classes: NDArray[np.generic]  # in the type that they came with
    rows: Codes  # each vote's row; a row whose class is unknown has no vote
    votes: Codes  # each vote's position in ``classes``
    n_rows: int
    index: pd.Index | None = None  # the rows' names
    annotators: Codes | None = None  # each vote's position in ``annotator_ids``; None for plain labels
    annotator_ids: NDArray[np.generic] | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and classes."""
        return self.n_rows, len(self.classes)

    @property
    def row_ids(self) -> pd.Index:
        """The row names, or the positions where rows have none."""
        return pd.RangeIndex(self.n_rows) if self.index is None else self.index

    @cached_property
    def n_votes(self) -> Codes:
        """The number of votes on each row."""
        return np.bincount(self.rows, minlength=self.n_rows)

    @cached_property
    def shares(self) -> sparse.csr_array:
        """Rows × classes: the share of the row's votes."""
        return sparse.csr_array((1 / self.n_votes[self.rows], (self.rows, self.votes)), self.shape)

    @cached_property
    def given(self) -> Codes:
        """Each row's class with most votes, or ``UNKNOWN``. Of tied classes, the one voted for first."""
        given = np.full(self.n_rows, UNKNOWN)
        pairs = np.unique(self.rows * len(self.classes) + self.votes, return_inverse=True, return_counts=True)
        order = np.argsort(-pairs[2][pairs[1]], kind="stable")
        rows, first = np.unique(self.rows[order], return_index=True)
        given[rows] = self.votes[order[first]]
        return given

    def to_labels(self) -> Labels:
        """The given classes as a one-hot matrix."""
        return self.one_hot(self.given)

    def one_hot(self, codes: Codes) -> Labels:
        """One of these classes for each row as a matrix, whose tags are the classes."""
        values = (codes[:, None] == np.arange(len(self.classes))).view(np.uint8)
        known = np.broadcast_to((codes != UNKNOWN)[:, None], self.shape)
        return Labels(values, known, tuple(self.classes.tolist()), self.index)

    def with_classes(self, classes: NDArray[np.generic], name: str = "y") -> "ClassLabels":
        """The same labels, numbered by ``classes``, which must hold each class that has a vote."""
        positions = find_classes(self.classes, classes)
        if len(lacking := np.unique(self.votes[positions[self.votes] == UNKNOWN])):
            raise refusal(
                subject(name),
                f" has the class {name_some(self.classes[lacking])}, which is not among "
                f"{name_some(classes, 10)}.",
            )
        return replace(self, classes=classes, votes=positions[self.votes])


def codes_of(one_hot: Labels) -> Codes:
    """Each row's class in a one-hot matrix, or ``UNKNOWN``."""
    return np.where(one_hot.values.any(axis=1), one_hot.values.argmax(axis=1), UNKNOWN)


def as_classes(y: ClassesLike, name: str = "y") -> ClassLabels:
    """Check labels that give each row one class. The classes are sorted, or in a matrix's order of columns.

    ``y`` holds classes of any one type, where None, NaN and "" are unknown. Or it is ``Votes``, or any form
    that :func:`as_labels` reads, with at most one tag on in a row or vote; with none on, the class is
    unknown. Messages call it ``name``.

    >>> labels = as_classes(["dog", "cat", None, "dog"])
    >>> labels.classes.tolist(), labels.given.tolist()
    (['cat', 'dog'], [1, 0, -1, 1])
    """
    if isinstance(y, ClassLabels):
        return y
    if isinstance(y, Votes):
        by_vote = _from_one_hot(y.Y, "Votes", "vote")
        rows, annotators = y.rows[by_vote.rows], y.annotator_codes[by_vote.rows]
        return ClassLabels(
            by_vote.classes, rows, by_vote.votes, y.n_rows, y.index, annotators, y.annotator_ids
        )
    y = unwrap(y)
    column = _single_column(y)
    if column is None:
        return _from_one_hot(as_labels(y, name=name), name)
    labels = _from_column(column, y.index if isinstance(y, pd.Series | pd.DataFrame) else None, name)
    check_size(*labels.shape, name)
    return labels


def _single_column(y: ClassesLike) -> NDArray[np.generic] | None:
    """``y`` as one value per row, or None if it is a matrix or lists of tags."""
    if y is None or isinstance(y, Labels | Mapping | str) or sparse.issparse(y):
        return None
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), np.array(None), y.data.astype(object))
    if isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.to_numpy(dtype=object)  # nullable integers would become floats
    if not (hasattr(y, "__array__") or np.iterable(y)):
        return None
    values = np.asarray(y) if hasattr(y, "__array__") else np.fromiter(y, dtype=object)
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim != 1 or (values.dtype == object and any(map(pd.api.types.is_list_like, values))):
        return None
    return values


def _from_column(values: NDArray[np.generic], index: pd.Index | None, name: str) -> ClassLabels:
    if len(values) == 0:
        raise refusal(subject(name), " has no rows: at least one sample is required.")
    codes, distinct = pd.factorize(values)
    written = [plain(value) for value in distinct]
    for code, value in enumerate(written):
        if isinstance(value, Complex) and not (isinstance(value, Real) and float(value).is_integer()):
            kind = "continuous" if isinstance(value, Real) else "Complex data not supported"
            raise ValueError(
                f"Unknown label type: {kind}. {name} holds {quote(value)} at "
                f"{describe_row(int(np.argmax(codes == code)), index)}, but a class is a name or an integer."
            )
    named = np.flatnonzero([not (isinstance(value, str) and not value.strip()) for value in written])
    classes = _sorted(np.asarray(distinct, dtype=values.dtype)[named], name)
    positions = pd.Index(classes, dtype=object).get_indexer(pd.Index(distinct, dtype=object))
    given = np.append(positions, UNKNOWN)[codes]
    rows = np.flatnonzero(given != UNKNOWN)
    return ClassLabels(classes, rows, given[rows], len(values), index)


def _sorted(classes: NDArray[np.generic], name: str) -> NDArray[np.generic]:
    """Sorted classes. Numbers that are held as objects, beside None, get their own type back."""
    try:
        classes = np.sort(classes)
    except TypeError:
        examples = {type(plain(value)): value for value in classes}.values()
        raise ValueError(
            f"{name} mixes types of classes, such as {name_some(examples)}. Use only text, or only numbers."
        ) from None
    are_numbers = classes.dtype == object and all(isinstance(plain(value), Real) for value in classes)
    return np.array(classes.tolist()) if are_numbers else classes


def _from_one_hot(labels: Labels, name: str, unit: str = "row") -> ClassLabels:
    n_on = labels.values.sum(axis=1, dtype=np.int64)
    if len(several := np.flatnonzero(n_on > 1)):
        first = int(several[0])
        where = describe_row(first, labels.index) if unit == "row" else f"{unit} {first}"
        raise refusal(
            subject(name),
            f" needs one class per {unit}, but {where} has "
            f"{name_some(labels.tags[column] for column in np.flatnonzero(labels.values[first]))} "
            f"({unit}s with several: {len(several):,}). Keep one, or ",
            Phrase("treat the data as multi-label", Message("leave out ", Option("noise", "classes"))),
            ".",
        )
    rows = np.flatnonzero(n_on)
    classes = np.array(labels.tags, dtype=None if all(type(tag) is int for tag in labels.tags) else object)
    return ClassLabels(classes, rows, labels.values.argmax(axis=1)[rows], labels.shape[0], labels.index)


def has_one_class_per_row(labels: Labels) -> bool:
    """Whether the tags look like classes: no row has two, and nearly every row that is known has one."""
    n_on = labels.values.sum(axis=1, dtype=np.int64)[labels.known.any(axis=1)]
    return bool(labels.shape[1] > 1 and len(n_on) and n_on.max() == 1 and n_on.mean() >= _ROWS_WITH_CLASS)


def find_classes(wanted: ArrayLike | pd.Index, among: ArrayLike | pd.Index) -> Codes:
    """The position of each wanted class, or ``UNKNOWN``: an equal value, or else the same name as text."""
    found = find_names(np.asarray(wanted).tolist(), np.asarray(among).tolist())
    return np.array([UNKNOWN if at is None else at for at in found], dtype=np.int64)


def with_verified_classes(labels: ClassLabels, Y_verified: ClassesLike | None) -> tuple[ClassLabels, Codes]:
    """The labels, with any class that only a verified row has; and each row's verified class or ``UNKNOWN``.

    A Series or DataFrame may hold only the checked rows, which are then placed by their index.
    """
    verified = np.full(labels.n_rows, UNKNOWN)
    if Y_verified is None:
        return labels, verified
    checked = as_classes(Y_verified, "Y_verified")
    is_unnamed_matrix = len(getattr(Y_verified, "shape", ())) == 2 and np.array_equal(
        checked.classes, np.arange(len(labels.classes))
    )
    if is_unnamed_matrix and not np.array_equal(np.sort(labels.classes), checked.classes):
        checked = replace(checked, classes=labels.classes)
    used = checked.classes[np.unique(checked.votes)]
    if len(new := used[find_classes(used, labels.classes) == UNKNOWN]):
        if len(new) == len(used) or isinstance(new[0], str) != isinstance(labels.classes[0], str):
            raise refusal(
                VERIFIED,
                f" has the class {name_some(new)}, but the classes are "
                f"{name_some(labels.classes, 10)}. Write them alike, with None or NaN where nobody checked.",
            )
        if plain(new[0]) == UNKNOWN:
            raise refusal(VERIFIED, " holds -1, which is no class. Write None or NaN where nobody checked.")
        new = new.astype(labels.classes.dtype) if labels.classes.dtype.kind in "if" else new
        labels = labels.with_classes(np.sort(np.concatenate([labels.classes, new])))
    given = checked.with_classes(labels.classes, "Y_verified").given
    verified[verified_rows(checked.n_rows, checked.index, labels.to_labels())] = given
    return labels, verified


def with_class_proba(labels: ClassLabels, proba: ArrayLike) -> tuple[ClassLabels, NDArray[np.float32]]:
    """The labels, with any class that only ``proba`` has; and P(given class | x), each row summing to 1.

    The columns are the labels' classes in their order, or named in a DataFrame. Classes that are whole
    numbers may also be the columns' positions.
    """
    proba = unwrap(proba)
    matrix = as_numbers(proba)
    if matrix.ndim != 2:
        raise ValueError(f"proba has the shape {matrix.shape}. Give a matrix of rows × classes.")
    check_rows(proba if isinstance(proba, pd.DataFrame) else matrix, labels.to_labels(), "proba")
    positions = np.arange(matrix.shape[1])
    if isinstance(proba, pd.DataFrame) and not np.array_equal(proba.columns, positions):
        order = find_classes(labels.classes, proba.columns)
        if (order == UNKNOWN).any():
            raise ValueError(
                f"proba has no column for the class {name_some(labels.classes[order == UNKNOWN])}."
            )
        if len(order) < len(positions):
            labels, order = labels.with_classes(proba.columns.to_numpy()), positions
        matrix = matrix[:, order]
    elif matrix.shape[1] != len(labels.classes):
        if not set(labels.classes.tolist()) <= set(positions.tolist()):
            raise ValueError(
                f"proba has {matrix.shape[1]} columns, but y has {len(labels.classes)} classes. Give one "
                "column per class in sorted order, or a DataFrame whose columns name them."
            )
        labels = labels.with_classes(positions)
    is_valid = ((matrix >= -ROUNDING) & (matrix <= 1 + ROUNDING)).all(axis=1) & (matrix > 0).any(axis=1)
    if not is_valid.all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"proba ranges from {matrix[row].min():.6g} to {matrix[row].max():.6g} at "
            f"{describe_row(row, labels.index)}, but probabilities lie between 0 and 1 and sum to 1. Pass "
            "the output of predict_proba, or apply a softmax to logits."
        )
    np.clip(matrix, 0, 1, out=matrix)
    return labels, matrix / matrix.sum(axis=1, keepdims=True)
