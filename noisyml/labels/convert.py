"""Recognise the form in which labels are written, and line them up with known tags and rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from noisyml._base.messages import VERIFIED, refusal
from noisyml.labels.core import Labels, all_known, subject
from noisyml.labels.lists import is_matrix, lists_from_rows, matrix_from_rows, split_rows
from noisyml.labels.matrix import cell_values, from_array, from_frame, from_sparse, is_missing
from noisyml.labels.names import Tag, are_names, as_tags, find_names, name_some, quote, repeated

# A matrix of 0, 1 and NaN, or one entry per row: its tags as a list, or as text such as "a;c".
LabelsLike: TypeAlias = Labels | ArrayLike | sparse.sparray | sparse.spmatrix | Iterable[Iterable[Tag] | None]
_Container: TypeAlias = (
    sparse.sparray | sparse.spmatrix | np.ndarray | pd.DataFrame | pd.Series | list[object]
)


def as_labels(
    Y: LabelsLike,
    *,
    tags: Iterable[Tag] | None = None,
    n_tags: int | None = None,
    separator: str | None = None,
    form: str = "auto",
    name: str = "Y",
) -> Labels:
    """Check labels written in any usual form.

    Parameters
    ----------
    Y : array-like, sparse matrix, DataFrame, tensor or list
        A 0/1 matrix in which NaN is an unknown cell, or one entry per row: a list of tag names, a list of
        indices, or text such as ``"a;c"``.
    tags : list of str or int, default=None
        The tags of the result. Named labels are matched to them by name, others by position.
    n_tags : int, default=None
        The number of tags, for lists of indices that may not reach the last one.
    separator : str, default=None
        What separates tags in text. By default ``;``, ``,`` or ``|``, whichever occurs.
    form : {"auto", "matrix", "lists"}, default="auto"
        Settles input that fits both forms, such as ``[[0, 1], [1, 0]]``. Under "auto" the matrix wins.
    name : str, default="Y"
        What messages call the labels.

    Returns
    -------
    Labels
        The 0/1 matrix with its tag names, accepted wherever ``Y`` is.

    Examples
    --------
    >>> labels = as_labels(["a;c", "b", ""])
    >>> labels.tags
    ('a', 'b', 'c')
    >>> labels.values.tolist()
    [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    """
    if form not in ("auto", "matrix", "lists"):
        raise ValueError(f"form must be 'auto', 'matrix' or 'lists', not {quote(form)}.")
    wanted = None if tags is None else as_tags(tags, "tags")
    n_tags = n_tags if wanted is None else len(wanted)
    labels = _read_any_form(Y, wanted, n_tags, separator, form, name)
    if labels.shape[0] == 0:
        raise refusal(subject(name), " has no rows: at least one sample is required.")
    if labels.shape[1] == 0:
        raise refusal(subject(name), " has no tags: every row is empty. Check that these are the labels.")
    if wanted is not None:
        return _with_tags(labels, wanted, name)
    if n_tags is not None:
        _check_width(labels, n_tags, name)
    return labels


def as_verified(Y_verified: LabelsLike, given: Labels) -> Labels:
    """Checked labels, in the shape of the given ones; cells that nobody checked are unknown.

    A DataFrame or Series may hold only some of the rows or tags, which are then placed by name. In lists
    of tags, a row that is None or NaN was not checked.
    """
    name = "Y_verified"
    checked = _read_any_form(
        Y_verified, given.tags, given.shape[1], None, "auto", name, missing_is_unknown=True
    )
    rows, columns = verified_rows(checked.shape[0], checked.index, given), _verified_columns(checked, given)
    values, known = np.zeros(given.shape, dtype=np.uint8), np.zeros(given.shape, dtype=bool)
    touched = np.flatnonzero(checked.known.any(axis=1))
    cells = np.ix_(rows[touched], np.array(columns, dtype=np.intp))
    values[cells], known[cells] = checked.values[touched], checked.known[touched]
    return Labels(values, known, given.tags, given.index)


def unwrap(data: Any) -> Any:
    """Tensors as arrays, and Arrow or Polars tables as pandas; anything else unchanged."""
    if hasattr(data, "detach") and hasattr(data, "to_dense"):
        tensor = data.detach().cpu().to_dense()
        return (tensor.float() if str(tensor.dtype).endswith("bfloat16") else tensor).numpy()
    if not isinstance(data, pd.DataFrame | pd.Series) and hasattr(data, "to_pandas"):
        return data.to_pandas()
    return data


def _read_any_form(
    Y: object,
    tags: tuple[Tag, ...] | None,
    n_tags: int | None,
    separator: str | None,
    form: str,
    name: str,
    missing_is_unknown: bool = False,
) -> Labels:
    if isinstance(Y, Labels):
        return Y
    Y = _container(Y, name)
    if isinstance(Y, sparse.sparray | sparse.spmatrix):
        return from_sparse(Y, name)
    if isinstance(Y, pd.DataFrame) and form != "lists" and (form == "matrix" or not _holds_lists(Y)):
        return from_frame(Y, name)
    if isinstance(Y, np.ndarray) and Y.ndim == 2 and form != "lists" and Y.dtype.kind not in "OU":
        return from_array(Y, name)
    index = Y.index if isinstance(Y, pd.DataFrame | pd.Series) else None
    cells = _cells(Y, form, name)
    if any(isinstance(cell, Mapping) for cell in cells):
        return from_frame(_records(cells, index, name), name)
    rows = split_rows(cells, separator, name, index)
    if form == "matrix" or (form == "auto" and is_matrix(rows, n_tags)):
        return matrix_from_rows(rows)
    labels = lists_from_rows(rows, tags, n_tags)
    if missing_is_unknown:
        return replace(labels, known=np.repeat(~rows.missing[:, None], labels.shape[1], axis=1))
    return labels


def _container(labels: object, name: str) -> _Container:
    """Y as a sparse matrix, an array, a pandas object or a list."""
    if labels is None:
        raise ValueError(f"{name} is missing: this call requires y to be passed, but the target y is None.")
    Y = unwrap(labels)
    if isinstance(Y, Mapping):
        return pd.DataFrame(dict(Y))
    if sparse.issparse(Y):
        Y = Y if Y.ndim == 2 else Y.toarray()
    elif hasattr(Y, "__array__") and not isinstance(Y, np.ndarray | pd.DataFrame | pd.Series):
        Y = np.asarray(Y)
    if getattr(Y, "ndim", 1) not in (1, 2):
        raise ValueError(f"{name} has the shape {Y.shape}. Give a matrix of rows × tags.")
    if hasattr(Y, "ndim"):
        return Y
    if isinstance(Y, str | bytes | set | frozenset) or not isinstance(Y, Iterable):
        raise ValueError(f"{name} is {quote(Y)}. Give a 0/1 matrix, or a list with the tags of each row.")
    return list(Y)


def _holds_lists(frame: pd.DataFrame) -> bool:
    """Whether a DataFrame is a single column of tag lists."""
    if frame.shape[1] != 1 or pd.api.types.is_numeric_dtype(frame.dtypes.iloc[0]):
        return False
    numbers = cell_values(frame.to_numpy())
    return np.isinf(numbers).sum() > np.isfinite(numbers).sum()


def _cells(Y: _Container, form: str, name: str) -> list[object]:
    """One Python object per row."""
    if isinstance(Y, pd.DataFrame):
        Y = Y.iloc[:, 0] if Y.shape[1] == 1 else Y.to_numpy()
    cells = Y if isinstance(Y, list) else Y.tolist()
    written = [cell for cell in cells if not is_missing(cell)]
    if form == "auto" and written and all(isinstance(cell, Real | np.bool_) for cell in written):
        raise ValueError(
            f"{name} is a 1-D vector of numbers, but multi-label data needs a 2-D matrix of rows × tags. For "
            "a single 0/1 tag pass y.reshape(-1, 1); for one class per row use NoisyMulticlassClassifier, or "
            "estimate_noise with model='classes'."
        )
    return cells


def _records(cells: list[object], index: pd.Index | None, name: str) -> pd.DataFrame:
    if not all(isinstance(cell, Mapping) or is_missing(cell) for cell in cells):
        raise ValueError(f"Only some rows of {name} are dictionaries. Write every row the same way.")
    return pd.DataFrame([dict(cell) if isinstance(cell, Mapping) else {} for cell in cells], index=index)


def _check_width(labels: Labels, n_tags: int, name: str) -> None:
    if labels.shape[1] != n_tags:
        found = f" ({name_some(labels.tags)})" if labels.named else ""
        raise refusal(
            subject(name),
            f" has {labels.shape[1]} tags{found}, but {n_tags} are expected. Give one column per tag; "
            "for lists of tags, say which is which with as_labels(Y, tags=..., form='lists').",
        )


def match_columns(names: Sequence[Tag], tags: Sequence[Tag], name: str, *, complete: bool) -> list[int]:
    """The position among the tags of each named column."""
    found = find_names(names, tags)
    if unmatched := [column for column, at in zip(names, found, strict=True) if at is None]:
        raise refusal(
            subject(name),
            f" has the column {name_some(unmatched)}, which is not among the tags "
            f"{name_some(tags, 10)}. Rename or drop it.",
        )
    positions = [at for at in found if at is not None]
    if twice := repeated(tags[at] for at in positions):
        raise ValueError(f"{name} has more than one column for {name_some(twice)}. Keep one.")
    if complete and (lacking := sorted(set(range(len(tags))) - set(positions))):
        raise ValueError(f"{name} has no column for the tag {name_some(tags[at] for at in lacking)}. Add it.")
    return positions


def _with_tags(labels: Labels, tags: tuple[Tag, ...], name: str) -> Labels:
    if labels.tags == tags:
        return labels
    if not (labels.named and (are_names(tags) or set(labels.tags) == set(tags))):
        _check_width(labels, len(tags), name)
        return replace(labels, tags=tags)
    order = np.argsort(match_columns(labels.tags, tags, name, complete=True))
    known = all_known(labels.shape) if labels.complete else labels.known.take(order, axis=1)
    return Labels(labels.values.take(order, axis=1), known, tags, labels.index)


def _verified_columns(checked: Labels, given: Labels) -> Sequence[int]:
    if checked.named and (given.named or set(checked.tags) <= set(given.tags)):
        return match_columns(checked.tags, given.tags, "Y_verified", complete=False)
    _check_width(checked, given.shape[1], "Y_verified")
    return range(given.shape[1])


def verified_rows(n_checked: int, index: pd.Index | None, given: Labels) -> np.ndarray:
    """The position among the given rows of each verified one: its own, or else by the name in its index."""
    n_rows = given.shape[0]
    if n_checked == n_rows and (index is None or given.index is None or index.equals(given.index)):
        return np.arange(n_rows)
    if index is None:
        raise refusal(
            VERIFIED,
            f" has {n_checked:,} rows, but Y has {n_rows:,}. Give it Y's shape, with None or NaN where "
            "nobody checked, or a DataFrame or Series whose index names the checked rows.",
        )
    for name, ids in (("Y", given.row_ids), ("Y_verified", index)):
        if not ids.is_unique:
            raise ValueError(
                f"The index of {name} repeats {name_some(ids[ids.duplicated()].unique())}, so the verified "
                "rows cannot be placed. Give every row its own name."
            )
    rows = given.row_ids.get_indexer(index)
    if lacking := name_some(index[rows < 0]):
        raise ValueError(f"The index of Y_verified holds {lacking}, which Y lacks. Use Y's index.")
    return rows
