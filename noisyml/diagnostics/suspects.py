"""From a posterior to the labels that are probably wrong, each with its fix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from noisyml._base.types import Array
from noisyml.estimation import Estimate, NoiseEstimate
from noisyml.estimation.rates.mix_ups import MixUp
from noisyml.estimation.sources.combine import with_answers
from noisyml.estimation.tags.estimate import posterior_by_rates
from noisyml.labels import Labels
from noisyml.losses.base import row_chunks

FIXES = ("add", "remove", "swap")
_CELL = np.dtype([("row", "i8"), ("column", "i4"), ("partner", "i4"), ("probability", "f8")])


@dataclass(frozen=True)
class Suspects:
    """The ``labels``, beside each cell's P(``true`` = 1). ``verified`` cells decide their own.

    Errors within one of the ``groups`` or ``mix_ups`` are swaps. With one class per row, a label is the cell
    of the given class.
    """

    labels: Labels
    true: Array
    verified: Labels | None = None
    groups: Sequence[Sequence[int]] = ()
    mix_ups: Sequence[MixUp] = ()
    is_one_class: bool = False

    @classmethod
    def of(
        cls, estimate: Estimate, labels: Labels, proba: Array | None = None, verified: Labels | None = None
    ) -> Self:
        """By all that the estimate knows. For other tags or ``proba`` than its own, its rates judge anew."""
        proba, verified = estimate.proba if proba is None else proba, verified or estimate.verified
        own = estimate.labels
        is_own = proba is estimate.proba and own is not None and _are_same(labels, own)
        if isinstance(estimate, NoiseEstimate) and estimate.votes is None and not is_own:
            true = posterior_by_rates(estimate, labels, proba, verified)
        else:
            true = estimate.posterior
        return cls(
            labels,
            true,
            verified,
            estimate.exclusive_groups,
            estimate.swaps,
            estimate.is_one_class,
        )

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """Yield a slice of rows, and P(the given value is wrong) for their cells; NaN for unknown cells."""
        for rows in row_chunks(self.labels.shape[0], 16 * self.labels.shape[1]):
            answers = self.verified and self.verified.take(rows)
            true = with_answers(self.true[rows].astype(np.float64), answers)
            yield rows, np.where(self.labels.known[rows], np.abs(self.labels.values[rows] - true), np.nan)

    def doubts(self) -> Array:
        """For each row, the chance that its most doubtful label is wrong."""
        return np.concatenate([np.nan_to_num(wrong).max(axis=1) for _, wrong in self.chunks()], dtype="f4")

    def likeliest_tags(self) -> sparse.csr_array:
        """Rows × tags: those that a row probably has. Of classes that is the likeliest, however unlikely."""
        is_on = (self.true > 0.5) | self.is_one_class
        for group in map(list, self.groups):
            is_on[:, group] &= np.arange(len(group)) == self.true[:, group].argmax(axis=1)[:, None]
        return sparse.csr_array(is_on)

    def cells(self, min_probability: float, limit: int | None = None, among: Array | None = None) -> Array:
        """The ``limit`` likeliest errors in the mask ``among``: row, column, partner and probability.

        The partner is the column that changes the other way, or -1.
        """
        found = []
        for rows, wrong in self.chunks():
            given = self.labels.values[rows]
            if self.is_one_class:
                wrong, partners = _as_classes(given, wrong)
            else:
                partners = self._swaps(given, wrong)
            row, column = np.nonzero((wrong >= min_probability) & (True if among is None else among[rows]))
            cells = np.empty(len(row), dtype=_CELL)
            cells["row"], cells["column"] = row + rows.start, column
            cells["partner"], cells["probability"] = partners[row, column], wrong[row, column]
            found.append(cells)
            if limit is not None:
                found = [_likeliest(found, limit)]
                min_probability = found[0]["probability"][-1] if len(found[0]) == limit else min_probability
        return _likeliest(found, limit)

    def table(self, min_probability: float) -> pd.DataFrame:
        """The table of ``find_label_errors``."""
        labels, cells = self.labels, self.cells(min_probability)
        rows, probability = labels.row_ids.take(cells["row"]), cells["probability"].copy()
        tags, columns, partners = pd.Index(labels.tags), cells["column"], cells["partner"]
        if self.is_one_class:
            classes = {"given": tags.take(columns), "suggested": tags.take(partners)}
            return pd.DataFrame({"row": rows, **classes, "probability": probability})
        given = labels.values[cells["row"], columns].astype(np.int64)
        nullable_tags = pd.array(tags, dtype="Int64" if tags.dtype.kind == "i" else tags.dtype)
        table = {
            "row": rows,
            "tag": tags.take(columns),
            "given": given,
            "suggested": 1 - given,
            "probability": probability,
            "fix": pd.Index(FIXES).take(np.where(partners < 0, given, 2)),
            "swap_with": nullable_tags.take(partners, allow_fill=True),
        }
        return pd.DataFrame(table, copy=False)

    def _swaps(self, given: Array, wrong: Array) -> Array:
        """Rows × tags: the column that changes the other way in a swap, or -1.

        Adding a tag displaces the one given in its group. A given tag makes way for the likeliest other tag,
        unless no tag at all is likelier. A mix-up is a swap where both cells are probably wrong.
        """
        partners = np.full(given.shape, -1, dtype=np.int32)
        for columns in map(np.array, self.groups):
            rows = np.flatnonzero(given[:, columns].sum(axis=1) == 1)
            cells = np.ix_(rows, columns)
            on, chances = given[cells] == 1, np.nan_to_num(wrong[cells])
            others = np.where(on, 0, chances)
            no_tag = np.maximum(chances[on] - others.sum(axis=1), 0)
            successor = np.where(others.max(axis=1) > no_tag, columns[others.argmax(axis=1)], -1)
            partners[cells] = np.where(on, successor[:, None], columns[on.argmax(axis=1), None])
        for one in self.mix_ups:
            pair = [one.column, one.given_as]
            swapped = (given[:, pair] == (0, 1)) & (wrong[:, pair] >= 0.5) & (partners[:, pair] < 0)
            partners[np.ix_(swapped.all(axis=1), pair)] = pair[::-1]
        return partners


def _are_same(one: Labels, other: Labels) -> bool:
    return np.array_equal(one.values, other.values) and np.array_equal(one.known, other.known)


def _as_classes(given: Array, wrong: Array) -> tuple[Array, Array]:
    """Each row's probability of a wrong class, in the given class's cell alone; and the likeliest other one.

    The others' sum keeps its precision where 1 less the given class's probability would round to 0.
    """
    others = np.where(given, -1, wrong)
    probability = others.sum(axis=1, where=others > 0, keepdims=True).clip(max=1)
    return np.where(given, probability, np.nan), np.broadcast_to(others.argmax(axis=1)[:, None], given.shape)


def _likeliest(found: list[Array], limit: int | None) -> Array:
    cells = np.concatenate(found)
    found.clear()
    return cells[np.argsort(-cells["probability"], kind="stable")[:limit]]
