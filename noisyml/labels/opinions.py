"""Other sources' labels or scores for the same rows, such as those of an LLM, rules or an older model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from noisyml._base.messages import note
from noisyml.labels.checks import check_rows
from noisyml.labels.convert import as_labels, unwrap
from noisyml.labels.core import Labels, describe_row
from noisyml.labels.matrix import is_missing
from noisyml.labels.names import are_names, find_names, name_some, plain, quote
from noisyml.labels.proba import ROUNDING

# One entry or column for each source: its tags, classes or scores.
OpinionsLike: TypeAlias = Sequence[Any] | Mapping[Any, Any] | pd.DataFrame
Scores: TypeAlias = NDArray[np.float32]  # rows × tags, with NaN for a gap


@dataclass(frozen=True, eq=False)
class Opinion:
    """Rows × tags ``values`` from 0 to 1, which are 0 where they are not ``known``."""

    name: str
    values: NDArray[np.float32]
    known: NDArray[np.bool_]

    def as_labels(self, like: Labels, is_one_class: bool) -> Labels:
        """What it would answer if it had to choose."""
        is_on = self.values > 0.5
        if is_one_class:
            is_on = self.known & (self.values.argmax(axis=1)[:, None] == np.arange(like.shape[1]))
        return Labels(is_on.view(np.uint8), self.known, like.tags, like.index)


def as_opinions(opinions: OpinionsLike | None, labels: Labels, is_one_class: bool) -> tuple[Opinion, ...]:
    """Check each source's answers, and lay them out as the ``labels`` are."""
    opinions = unwrap(opinions)
    if opinions is None:
        return ()
    if isinstance(opinions, Mapping | pd.DataFrame):
        named = [(str(name), each) for name, each in opinions.items()]
    elif isinstance(opinions, list | tuple) and all(hasattr(each, "__len__") for each in opinions):
        named = [(_name_of(each, at), each) for at, each in enumerate(opinions)]
    else:
        raise ValueError("opinions must have an entry for each source. For one source, pass [its_labels].")
    return tuple(_as_opinion(name, unwrap(each), labels, is_one_class) for name, each in named)


def _name_of(source: object, at: int) -> str:
    return str(source.name) if isinstance(source, pd.Series) and source.name else f"opinion {at + 1}"


def _as_opinion(name: str, source: Any, labels: Labels, is_one_class: bool) -> Opinion:
    title = f"The opinion {quote(name)}"
    if isinstance(source, str) or (source.shape[0] if hasattr(source, "shape") else len(source)) != len(
        labels.values
    ):
        raise ValueError(
            f"{title} needs an answer or a gap for each of the {labels.shape[0]:,} rows. opinions has an "
            "entry for each source, so for one source pass [its_labels]."
        )
    if isinstance(source, pd.Series | pd.DataFrame):
        check_rows(source, labels, title)
    scores = _scores(source, labels, is_one_class, title)
    if (is_wild := (scores < -ROUNDING) | (scores > 1 + ROUNDING)).any():
        row = int(is_wild.any(axis=1).argmax())
        raise ValueError(
            f"{title} has the score {scores[is_wild][0]:.6g} at {describe_row(row, labels.index)}. Scores "
            "lie between 0 and 1: rescale them, or apply a sigmoid to logits."
        )
    known, values = ~np.isnan(scores), np.nan_to_num(scores).clip(0, 1)
    if is_one_class:  # a row without a class is a gap, and the classes without a score share what is left
        rest = (1 - values.sum(axis=1, keepdims=True)).clip(0) / np.maximum((~known).sum(axis=1), 1)[:, None]
        values = np.where(known, values, rest * known.any(axis=1, keepdims=True)).astype(np.float32)
        total = values.sum(axis=1, keepdims=True)
        known, values = np.broadcast_to(total > 0, labels.shape), values / np.maximum(total, 1e-30)
    if not known.any():
        raise ValueError(f"{title} has no answer in any row. Leave it out.")
    return Opinion(name, values, known)


def _scores(source: Any, labels: Labels, is_one_class: bool, title: str) -> Scores:
    if isinstance(source, Labels):
        return _by_name(source.to_array(), source.tags, labels, title, unnamed=0.0)
    if (
        isinstance(source, pd.DataFrame)
        and source.shape[1] == 1
        and find_names(source, labels.tags) == [None]
    ):
        source = source.iloc[:, 0]
    if isinstance(source, pd.DataFrame) and are_names(list(source.columns)):
        return _by_name(_numbers(source, title), list(source.columns), labels, title, unnamed=np.nan)
    source = source.toarray() if sparse.issparse(source) else source
    if getattr(source, "ndim", 1) == 2 and source.shape[1] > 1:
        return _in_order(_numbers(source, title), labels, title)
    cells = [plain(cell) for cell in (np.ravel(source) if hasattr(source, "ndim") else source)]
    answers = [cell for cell in cells if not is_missing(cell)]
    if answers and all(isinstance(cell, Mapping) for cell in answers):
        frame = pd.DataFrame([{} if is_missing(cell) else cell for cell in cells])
        return _by_name(_numbers(frame, title), list(frame.columns), labels, title, unnamed=np.nan)
    if all(isinstance(cell, Real) for cell in answers):
        numbers = _numbers(pd.DataFrame(cells), title)
        if labels.shape[1] == 1 or (numbers % 1 > 0).any():
            return _one_score(numbers, labels, is_one_class, title)
    elif all(_is_line_of_scores(cell, labels.shape[1]) for cell in answers):
        gap = [np.nan] * labels.shape[1]
        return np.array([gap if is_missing(cell) else cell for cell in cells], dtype=np.float32)
    return _from_names(cells, labels, is_one_class, title)


def _is_line_of_scores(cell: Any, n_tags: int) -> bool:
    is_line = isinstance(cell, list | tuple | np.ndarray) and len(cell) == n_tags
    return is_line and all(isinstance(each, Real) and not each > 1 for each in cell)  # type: ignore[operator]


def _numbers(matrix: Any, title: str) -> Scores:
    try:
        return pd.DataFrame(matrix).to_numpy(np.float32, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError(f"{title} has a column for each tag, so its cells must be numbers.") from None


def _in_order(scores: Scores, labels: Labels, title: str) -> Scores:
    if scores.shape != labels.shape:
        raise ValueError(
            f"{title} has {scores.shape[1]} columns. Give it one for each of {name_some(labels.tags)}."
        )
    return scores


def _one_score(scores: Scores, labels: Labels, is_one_class: bool, title: str) -> Scores:
    """Of a lone tag, or of whichever of two classes it rises with."""
    if labels.shape[1] == 1:
        return scores
    if not is_one_class or labels.shape[1] > 2:
        raise ValueError(
            f"{title} has one score for each row, but does not say for which of {name_some(labels.tags)}. "
            "Put the tag in the name of its column."
        )
    rises = np.nansum((scores[:, 0] - np.nanmean(scores)) * (labels.values[:, 1] - 1.0 * labels.values[:, 0]))
    return np.hstack([1 - scores, scores] if rises >= 0 else [scores, 1 - scores])


def _from_names(cells: list[Any], labels: Labels, is_one_class: bool, title: str) -> Scores:
    """A class's name is taken whole, whatever marks it holds."""
    is_gap = np.array([is_missing(cell) for cell in cells])
    cells = [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
    is_text = not is_one_class and any(isinstance(cell, str) for cell in cells)
    lists = [
        ("" if is_text else []) if gap or (isinstance(cell, str) and not cell.strip())
        else cell if is_text or pd.api.types.is_list_like(cell) else [cell]
        for cell, gap in zip(cells, is_gap, strict=True)
    ]  # fmt: skip
    scores = np.zeros(labels.shape, dtype=np.float32)
    if any(map(len, lists)):
        own = as_labels(lists, form="lists", name=title)
        used = np.asarray(own.values.any(axis=0))
        names = [tag for tag, is_used in zip(own.tags, used, strict=True) if is_used]
        scores = _by_name(own.to_array()[:, used], names, labels, title, unnamed=0.0)
    scores[is_gap] = np.nan
    return scores


def _by_name(values: Any, names: Sequence[Any], labels: Labels, title: str, unnamed: float) -> Scores:
    """The tags that it does not name get the score ``unnamed``, except in the rows where it is silent."""
    columns, values = find_names(names, labels.tags), np.asarray(values, dtype=np.float32)
    if not are_names(labels.tags) and None in columns and len(names) == labels.shape[1] == 1:
        columns = [0]
    is_foreign = np.array([column is None for column in columns], dtype=bool)
    if is_foreign.any():
        foreign = name_some(name for name, column in zip(names, columns, strict=True) if column is None)
        if 2 * np.nansum(values[:, is_foreign]) >= np.nansum(values):
            raise ValueError(
                f"{title} answers {foreign}, but the labels have {name_some(labels.tags, 10)}. Spell them "
                "alike."
            )
        note(f"{title} answers {foreign}, which no label has. Those answers are left out.")
    scores = np.full(labels.shape, np.nan, dtype=np.float32)
    scores[~np.isnan(values).all(axis=1)] = unnamed
    for column, own in zip(columns, values.T, strict=True):
        if column is not None:
            scores[:, column] = np.maximum(own, np.nan_to_num(scores[:, column]))  # two spellings may meet
    return scores
