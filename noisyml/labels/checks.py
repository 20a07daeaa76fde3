"""Check the arguments that go with labels: features, groups of tags and row weights."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml._base.messages import TAG_GROUPS, refusal
from noisyml.labels.convert import unwrap
from noisyml.labels.core import Labels
from noisyml.labels.names import Tag, are_names, name_finder, name_some, plain, quote, repeated

_FEW_POSITIVES = 5  # a tag on fewer rows than this is reported as rare


def check_rows(X: object, labels: Labels, name: str = "X") -> None:
    """Check that X has one row per row of the labels, and the same index where both have one."""
    try:
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X if isinstance(X, Sized) else np.asarray(X))
    except (TypeError, IndexError):
        raise ValueError(f"{name} is {quote(X)}. Give it one row for each row of Y.") from None
    if n_rows != labels.shape[0]:
        raise ValueError(
            f"{name} has {n_rows} rows, but Y has {labels.shape[0]}: inconsistent numbers of samples. Give "
            "both the same rows."
        )
    if labels.index is None or not isinstance(X, pd.DataFrame | pd.Series) or X.index.equals(labels.index):
        return
    for row, (ours, theirs) in enumerate(zip(X.index, labels.index, strict=True)):
        if ours != theirs:
            raise ValueError(
                f"The indexes of {name} and Y disagree: at position {row}, {name} has {quote(ours)} and Y "
                f"has {quote(theirs)}. Align them with {name}.loc[Y.index], or pass arrays to match by "
                "position."
            )


def resolve_groups(
    tag_groups: Iterable[Iterable[Tag]] | None, tags: Sequence[Tag], *, complete: bool
) -> tuple[tuple[int, ...], ...]:
    """Groups of tag names or indices as a partition of the columns, in the order given.

    A tag in no group is an error if ``complete``, and otherwise a group of one at the end.
    """
    if isinstance(tag_groups, Mapping):
        tag_groups = tag_groups.values()
    written = () if tag_groups is None else _members(tag_groups)
    find = name_finder(tags)
    groups = tuple(_columns(_members(group), tags, number, find) for number, group in enumerate(written))
    used = [column for group in groups for column in group]
    if twice := repeated(tags[column] for column in used):
        raise refusal(TAG_GROUPS, f" lists {name_some(twice)} more than once. Groups must not overlap.")
    missed = sorted(set(range(len(tags))) - set(used))
    if missed and complete:
        raise refusal(
            TAG_GROUPS,
            f" leaves out {name_some(tags[column] for column in missed)}. Put every tag in a "
            "group; a group may hold a single tag.",
        )
    return groups + tuple((column,) for column in missed)


def _members(group: object) -> list[Any]:
    if isinstance(group, str) or not isinstance(group, Iterable):
        raise refusal(
            TAG_GROUPS,
            f" must be a list of lists, such as [['a', 'b'], ['c']], but {quote(group)} is no list.",
        )
    members = [plain(member) for member in group]
    return sorted(members, key=lambda m: (str(type(m)), m)) if isinstance(group, set | frozenset) else members


def _columns(
    members: list[Tag], tags: Sequence[Tag], number: int, find: Callable[[Tag], int | None]
) -> tuple[int, ...]:
    if not members:
        raise refusal(f"Group {number} of ", TAG_GROUPS, " is empty. Remove it.")
    if odd := [member for member in members if type(member) not in (str, int)]:
        raise refusal(TAG_GROUPS, f" holds {name_some(odd)}. Give tags by name or by column number.")
    if all(isinstance(member, int) for member in members) and not any(isinstance(tag, int) for tag in tags):
        found: list[int | None] = [None] * len(members)
    else:
        found = list(map(find, members))
    return tuple(
        _index(member, tags) if at is None else at for member, at in zip(members, found, strict=True)
    )


def _index(member: Tag, tags: Sequence[Tag]) -> int:
    if isinstance(member, str):
        remedy = f"The tags are {name_some(tags, 10)}." if are_names(tags) else "Y has no names: use indices."
        raise refusal(TAG_GROUPS, f" names the unknown tag {quote(member)}. {remedy}")
    if not 0 <= member < len(tags):
        raise refusal(TAG_GROUPS, f" has the index {member}, out of range: use 0 to {len(tags) - 1}.")
    return member


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> NDArray[np.float64] | None:
    """A new vector of one finite, non-negative weight per row; None stays None."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(unwrap(sample_weight), dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold one number per row: {error}") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has the shape {weights.shape}. Give one weight per row: ({n_rows},)."
        )
    wrong = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if wrong.size:
        raise ValueError(
            f"sample_weight is {weights[wrong[0]]} at row {wrong[0]}. Weights must be finite and not "
            "negative."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give at least one row a positive weight.")
    return weights


def warn_rare_tags(labels: Labels) -> None:
    """Warn once about all the tags that occur, but on too few rows to learn from."""
    positives = labels.values.sum(axis=0, dtype=np.int64)
    rare = [tag for tag, count in zip(labels.tags, positives, strict=True) if 0 < count < _FEW_POSITIVES]
    if rare:
        warnings.warn(
            f"{len(rare)} {'tag has' if len(rare) == 1 else 'tags have'} fewer than {_FEW_POSITIVES} "
            f"positive rows: {name_some(rare)}. Estimates and predictions for such rare tags are uncertain.",
            stacklevel=3,
        )
