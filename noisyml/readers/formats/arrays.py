"""What the formats of bare matrices share: a matrix of features and one of labels become a data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse

from noisyml.labels import Labels, Tag, as_labels, check_rows
from noisyml.readers import limits
from noisyml.readers.dataset import Dataset, plain_matrix
from noisyml.readers.origin import LabelStyle, Origin
from noisyml.readers.roles.columns import Names, assign_roles
from noisyml.readers.roles.copies import warn_of_copies
from noisyml.readers.roles.label_columns import no_labels

Matrix: TypeAlias = np.ndarray | sparse.spmatrix | sparse.sparray


def dataset_from_arrays(
    path: Path,
    format: str,
    X: Matrix,
    Y: Matrix | None,
    name: str,
    own_tags: Sequence[str] | None = None,
    *,
    tags: Sequence[Tag] | None,
    features: Names | None,
    ignore: Names | None,
    is_test: np.ndarray | None = None,
    Y_noisy: Matrix | None = None,
) -> Dataset:
    """Check the matrices. In the file, Y is called ``name`` and its columns ``own_tags``."""
    X = _checked_features(X)
    names = [f"x{column}" for column in range(X.shape[1])]
    if features is not None or ignore is not None:
        names = assign_roles(names, labels=(), features=features, ignore=ignore).features
        X = X[:, [int(each[1:]) for each in names]]
    if is_test is not None and is_test.shape != (X.shape[0],):
        raise ValueError(
            f"is_test has the shape {is_test.shape}. Give one value for each of the {X.shape[0]} rows."
        )

    def checked(matrix: Matrix, name: str) -> Labels:
        labels = as_labels(as_labels(_unsigned(matrix), tags=own_tags, name=name), tags=tags, name=name)
        check_rows(X, labels)
        return labels

    labels = no_labels(X.shape[0]) if Y is None else checked(Y, name)
    style = LabelStyle() if Y is None else LabelStyle("columns", is_signed=_is_signed(Y))
    dataset = Dataset(
        X,
        labels,
        names,
        label_columns=[] if Y is None else [name],
        is_test=None if is_test is None else is_test.astype(bool),
        Y_noisy=None if Y is None or Y_noisy is None else plain_matrix(checked(Y_noisy, "Y_noisy")),
        origin=Origin.of_all_rows(path, format, labels, style),
    )
    warn_of_copies(dataset, path.name)
    return dataset


def _checked_features(X: Matrix) -> np.ndarray | sparse.csr_matrix:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X has the shape {X.shape} and the type {X.dtype}. Save numbers, as rows × features."
        )
    limits.ROWS.check(X.shape[0])
    limits.SPARSE_FEATURES.check(X.shape[1])
    X = sparse.csr_matrix(X) if sparse.issparse(X) else X
    return X.astype(np.result_type(X.dtype, np.float32), copy=False)


def _is_signed(Y: Matrix) -> bool:
    """Whether the labels are -1 and +1 alone."""
    if Y.dtype.kind not in "if" or (not isinstance(Y, np.ndarray) and Y.nnz < Y.shape[0] * Y.shape[1]):
        return False
    values = Y if isinstance(Y, np.ndarray) else Y.toarray()
    return bool((values == -1).any() and not (values == 0).any())


def _unsigned(Y: Matrix) -> Matrix:
    if not _is_signed(Y):
        return Y
    values = Y if isinstance(Y, np.ndarray) else Y.toarray()
    return np.where(values == -1, 0, values)
