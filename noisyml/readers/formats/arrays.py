"""What the formats of bare matrices share: a matrix of features and one of labels become a data set."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy import sparse

from noisyml.labels import Labels, as_labels, check_rows
from noisyml.labels.core import no_labels
from noisyml.readers import limits
from noisyml.readers.dataset import Dataset, plain_matrix
from noisyml.readers.options import ReadOptions
from noisyml.readers.origin import LabelStyle, Origin
from noisyml.readers.roles.assign import assign_roles

Matrix: TypeAlias = np.ndarray | sparse.spmatrix | sparse.sparray


def label_array(options: ReadOptions, default: str | None) -> str | None:
    """The name of the array that holds the labels; "" if none are wanted."""
    labels = options.labels
    return default if labels is None else labels if isinstance(labels, str) else next(iter(labels), "")


def dataset_from_arrays(
    path: Path,
    options: ReadOptions,
    X: Matrix,
    Y: Matrix | None,
    name: str,
    own_tags: Sequence[str] | None = None,
    is_test: np.ndarray | None = None,
    Y_noisy: Matrix | None = None,
) -> Dataset:
    """Check the matrices. In the file, Y is called ``name`` and its columns ``own_tags``."""
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X has the shape {X.shape} and the type {X.dtype}. Save numbers, as rows × features."
        )
    limits.check_matrix(*X.shape)
    X = sparse.csr_matrix(X) if sparse.issparse(X) else X
    X = X.astype(np.result_type(X.dtype, np.float32), copy=False)
    names = [f"x{column}" for column in range(X.shape[1])]
    if options.features is not None or options.ignore is not None:
        names = assign_roles(names, replace(options, labels=())).features
        X = X[:, [int(each[1:]) for each in names]]
    if is_test is not None and is_test.shape != (X.shape[0],):
        raise ValueError(
            f"is_test has the shape {is_test.shape}. Give one value for each of the {X.shape[0]} rows."
        )

    def checked(matrix: Matrix, name: str) -> tuple[Labels, LabelStyle]:
        unsigned = _unsigned(matrix)
        labels = as_labels(as_labels(unsigned, tags=own_tags, name=name), tags=options.tags, name=name)
        check_rows(X, labels)
        return labels, LabelStyle("columns", is_signed=unsigned is not matrix)

    labels, style = (no_labels(X.shape[0]), LabelStyle()) if Y is None else checked(Y, name)
    return Dataset(
        X,
        labels,
        names,
        label_columns=[] if Y is None else [name],
        is_test=None if is_test is None else is_test.astype(bool),
        Y_noisy=None if Y is None or Y_noisy is None else plain_matrix(checked(Y_noisy, "Y_noisy")[0]),
        origin=Origin.of_all_rows(path, str(options.format), labels, style),
    )


def _unsigned(Y: Matrix) -> Matrix:
    """Labels that are -1 and +1 alone as 0 and 1; any others as they are."""
    if Y.dtype.kind not in "if" or (not isinstance(Y, np.ndarray) and Y.nnz < Y.shape[0] * Y.shape[1]):
        return Y
    values = Y if isinstance(Y, np.ndarray) else Y.toarray()
    return np.where(values == -1, 0, values) if (values == -1).any() and not (values == 0).any() else Y
