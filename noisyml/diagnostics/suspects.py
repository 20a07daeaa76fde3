"""From a posterior to the labels that are probably wrong, each with its fix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml.estimation import Estimate, NoiseEstimate
from noisyml.estimation.posterior import Posterior
from noisyml.labels import Labels
from noisyml.noise import Block

FIXES = ("add", "remove", "swap")
_CELL = np.dtype([("row", "i8"), ("column", "i4"), ("partner", "i4"), ("probability", "f8")])


@dataclass(frozen=True)
class Suspects:
    """The labels of a ``posterior``. With one class per row, a label is the cell of the given class."""

    posterior: Posterior
    is_one_class: bool = False

    @classmethod
    def of(cls, estimate: Estimate, labels: Labels) -> Self:
        """By all that the estimate knows."""
        if isinstance(estimate, NoiseEstimate):
            return cls(Posterior.of(estimate, labels, estimate.proba, estimate.verified))
        return cls.of_classes(labels, estimate.posterior, estimate.verified)

    @classmethod
    def of_classes(cls, labels: Labels, true: Array, verified: Labels | None = None) -> Self:
        return cls(Posterior(labels, None, [Block.of_group(range(labels.shape[1]))], verified, true), True)

    def cells(self, min_probability: float, limit: int | None = None, among: Array | None = None) -> Array:
        """The ``limit`` likeliest errors in the mask ``among``: row, column, partner and probability.

        The partner is the column that changes the other way, or -1.
        """
        found = []
        for rows, wrong in self.posterior.chunks():
            given = self.posterior.labels.values[rows]
            wrong, partners = (
                _as_classes(given, wrong) if self.is_one_class else (wrong, self._swaps(given, wrong))
            )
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
        labels, cells = self.posterior.labels, self.cells(min_probability)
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
        groups = (block.columns for block in self.posterior.blocks if block.is_group and not block.is_single)
        for columns in map(np.array, groups):
            rows = np.flatnonzero(given[:, columns].sum(axis=1) == 1)
            cells = np.ix_(rows, columns)
            on, chances = given[cells] == 1, np.nan_to_num(wrong[cells])
            others = np.where(on, 0, chances)
            no_tag = np.maximum(chances[on] - others.sum(axis=1), 0)
            successor = np.where(others.max(axis=1) > no_tag, columns[others.argmax(axis=1)], -1)
            partners[cells] = np.where(on, successor[:, None], columns[on.argmax(axis=1), None])
        for one in self.posterior.mix_ups:
            pair = [one.column, one.given_as]
            swapped = (given[:, pair] == (0, 1)) & (wrong[:, pair] >= 0.5) & (partners[:, pair] < 0)
            partners[np.ix_(swapped.all(axis=1), pair)] = pair[::-1]
        return partners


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
