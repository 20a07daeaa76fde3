"""A slice's least share of wrong labels, without verified rows.

Where the classifier is surest, it contradicts a label either by a mistake of its own or because the label is
wrong. Its own mistakes are at most what the other rows show, and what all rows show beside their proven
slips. The contradictions beyond those are wrong labels, if it errs about as often on the slice's surest rows.
"""

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml._stats.intervals import at_least, at_most
from noisyml.diagnostics.slices.cells import Cells, Part
from noisyml.estimation.related import fit_rows

# These values are judgements.
SUREST_SHARES = (1 / 2, 1 / 8)  # of the cells of each tag and prediction; the best of them gives the bound
MISTAKES_MARGIN = 1.5  # how much more often the classifier may err in one slice than elsewhere
CELLS_TOGETHER = (
    2.0  # a row's contradictions come in clusters of about this size, where it has several labels
)


class Contradictions:
    """Where the out-of-fold classifier disagrees with the labels. Without one, the votes' consensus does."""

    def __init__(self, cells: Cells) -> None:
        estimate, self.cells = cells.estimate, cells
        self.is_one_class, self.proba = estimate.is_one_class, estimate.proba
        self.cluster = 1.0 if self.is_one_class or len(estimate.tags) == 1 else CELLS_TOGETHER
        if self.proba is None:
            return
        self.predicted, self.sureness = self._decided(self.proba)
        self.are_sure = self._surest()
        whole = cells.of_labels(cells.labels)
        wrong, contradicted = whole.wrong(cells.predicted), whole.wrong(self.predicted)
        proven = min(
            1.0, estimate.errors.lower / max(estimate.n_labels, 1) * whole.n_labels / max(wrong.sum(), 1)
        )
        self.totals = self._counts(whole)
        self.slips = np.array([proven * (wrong * contradicted * sure).sum() for sure in self.are_sure])

    def share(self, part: Part) -> float:
        """Of the part's labels, those that the classifier contradicts."""
        if self.proba is None or not part.n_labels:
            return np.nan
        return float(part.wrong(self.predicted[part.rows]).sum(dtype=np.float64) / part.n_labels)

    def least_share(self, part: Part, tail: float) -> float:
        """A bound that fails with probability ``tail``."""
        if part.answers.are_votes:
            return self._overruled(part, tail)
        if self.proba is None:
            return 0.0
        own, tail = self._counts(part), tail / len(SUREST_SHARES)
        rest, (n_all, contradicted, doubt) = self.totals - own, self.totals
        n_all, n_own = np.maximum(n_all, 1), np.maximum(own[0], 1)
        by_rest = at_most(rest[1] / self.cluster, rest[0] / self.cluster, 0.2)
        mistakes = MISTAKES_MARGIN * np.minimum(by_rest, (contradicted - self.slips + 1) / n_all)
        mistakes += (own[2] / n_own - doubt / n_all).clip(0)  # where its surest rows are less sure
        return float(max((at_least(own[1] / self.cluster, own[0] / self.cluster, tail) - mistakes).max(), 0))

    def _overruled(self, part: Part, tail: float) -> float:
        """The votes that the consensus overrules, as far as it is sure."""
        decided, sureness = self._decided(self.cells.estimate.posterior[part.rows])
        count = (part.wrong(decided) * (2 * sureness - 1).clip(0)).sum(dtype=np.float64)
        return float(at_least(count / self.cluster, part.n_labels / self.cluster, tail))

    def _decided(self, proba: Array) -> tuple[Array, Array]:
        """The likeliest labels, and their probabilities: one for each cell, or for each row of classes."""
        if self.is_one_class:
            return np.arange(proba.shape[1]) == proba.argmax(axis=1)[:, None], proba.max(
                axis=1, keepdims=True
            )
        return proba > 0.5, np.maximum(proba, 1 - proba)

    def _surest(self) -> list[Array]:
        some, ends = fit_rows(len(self.sureness)), 1 - np.array(SUREST_SHARES)
        if self.is_one_class:
            classes = self.predicted.argmax(axis=1)
            ranks = pd.Series(self.sureness[:, 0]).groupby(classes).rank(method="max", pct=True).to_numpy()
            return [ranks[:, None] > end for end in ends]
        cuts = np.ones((2, len(ends), self.sureness.shape[1]), dtype=np.float32)
        for tag, (sureness, is_on) in enumerate(
            zip(self.sureness[some].T, self.predicted[some].T, strict=True)
        ):
            for side in np.unique(is_on).astype(int):
                cuts[side, :, tag] = np.quantile(sureness[is_on == side], ends, method="lower")
        return [self.sureness >= np.where(self.predicted, on, off) for off, on in zip(*cuts, strict=True)]

    def _counts(self, part: Part) -> Array:
        """3 × SUREST_SHARES: the sure labels, the contradicted ones, and the classifier's doubt."""
        total, rows = part.answers.total, part.rows
        counted = total, part.wrong(self.predicted[rows]), total * (1 - self.sureness[rows])
        return np.array(
            [[(each * sure[rows]).sum(dtype=np.float64) for sure in self.are_sure] for each in counted]
        )
