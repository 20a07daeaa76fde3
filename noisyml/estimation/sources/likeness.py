"""In which ways two rows can be alike: the kernels of the model of the truth.

Rows are alike in their features, in what each source said of them, and in what the classifier makes of them.
A product of two kernels stands for an interaction, such as "this rule, on rows with this word".
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from noisyml._base.types import Array
from noisyml.estimation.sources.base import Facts
from noisyml.estimation.sources.points import Points, unit_rows

CELLS_AT_ONCE = 2**19  # rows × pivots


class Likeness:
    """The kernels of any rows with the ``pivots``."""

    def __init__(self, facts: Facts, pivots: Array) -> None:
        self.facts, self.step = facts, 1 + CELLS_AT_ONCE // len(pivots)
        self._mean_proba = facts.proba[pivots].mean(axis=0)
        self.pivots = self.points(pivots)

    def points(self, rows: Array) -> Points:
        return self._by_sources(rows) | ({} if self.facts.places is None else self.facts.places.of(rows))

    def of_own_rows(self) -> Iterator[tuple[Array, Points]]:
        """This process's rows, a few at a time."""
        places, n_rows = self.facts.places, self.facts.labels.shape[0]
        if places is None:
            chunks = np.split(np.arange(n_rows), range(self.step, n_rows, self.step))
            return ((rows, self._by_sources(rows)) for rows in chunks)
        return ((rows, self._by_sources(rows) | points) for rows, points in places.of_own_rows(self.step))

    def kernels(self, points: Points) -> Iterator[Array]:
        """Each is rows × pivots."""
        linear = {name: _dense(own @ self.pivots[name].T) for name, own in points.items()}

        def nearness(name: str, reach: float) -> Array:
            own, pivots = (np.square(each[name]).sum(axis=1) for each in (points, self.pivots))
            return np.exp((2 * linear[name] - own[:, None] - pivots) / np.float32(reach))

        by_features = [
            linear[name] for name in ("words" if "words" in linear else "ranks", "vectors") if name in linear
        ]
        if "ranks" in linear:
            by_features.append(nearness("ranks", max(2 * self.pivots["ranks"].var(axis=0).sum(), 1e-3)))
        same_label = nearness("given", 1.0)
        yield from (np.ones_like(same_label), linear["given"], linear["proba"], *by_features)
        yield from (same_label * kernel for kernel in (linear["proba"], *by_features))
        if (same_votes := linear.get("ballots")) is not None:
            yield same_votes
            yield from (same_votes * kernel for kernel in (same_votes, linear["proba"], *by_features))

    def _by_sources(self, rows: Array) -> Points:
        facts = self.facts
        points = {"given": facts.sides(rows)[0], "proba": (facts.proba[rows] - self._mean_proba).astype("f4")}
        ballots = [] if facts.ballots is None else [facts.ballots[rows]]
        for opinion in facts.opinions:
            ballots.append(sparse.csr_array(opinion.values[rows]))
            if not facts.is_one_class:  # a source that gives no tag differs from one that is silent
                ballots.append(sparse.csr_array(opinion.known[rows].any(axis=1, keepdims=True), dtype="f4"))
        return points | ({"ballots": unit_rows(sparse.hstack(ballots, "csr"))} if ballots else {})


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
