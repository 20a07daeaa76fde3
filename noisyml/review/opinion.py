"""What an audit thinks of each row, in the same terms for tags, votes and one class per row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.labels import Labels
from noisyml.losses.base import row_chunks
from noisyml.review.sheets.rows import Positions

# These values are judgements.
LEAST_SUSPECT = 0.1  # the chance of a wrong label below which a row is not worth a look


@dataclass(frozen=True, eq=False)
class Opinion:
    """Arrays are rows × tags, in the order of ``labels``."""

    labels: Labels
    posterior: NDArray[np.float32]  # P(true = 1)
    is_one_class: bool
    groups: list[list[int]]  # of tags that exclude each other
    estimate: NoiseEstimate | ClassEstimate

    @classmethod
    def of(cls, estimate: NoiseEstimate | ClassEstimate, labels: Labels) -> "Opinion":
        if isinstance(estimate, ClassEstimate):
            posterior = np.zeros(labels.shape, dtype=np.float32)
            columns = {str(tag): column for column, tag in enumerate(labels.tags)}
            for name, chances in zip(estimate.tags, estimate.posterior.T, strict=True):
                if str(name) in columns:
                    posterior[:, columns[str(name)]] = chances
            return cls(labels, posterior, True, [list(range(labels.shape[1]))], estimate)
        blocks = estimate.noise.blocks
        groups = [list(map(int, block.columns)) for block in blocks if block.is_group and not block.is_single]
        return cls(labels, estimate.posterior, False, groups, estimate)

    def doubt(self, rows: slice | Positions) -> NDArray[np.float32]:
        """For each of these rows, the chance that its most doubtful label is wrong."""
        wrong = np.abs(self.labels.values[rows] - self.posterior[rows])
        return np.where(self.labels.known[rows], wrong, 0).max(axis=1)

    def suspects(self) -> Positions:
        """The rows that are worth a look, likeliest first."""
        doubt = np.concatenate([self.doubt(rows) for rows in row_chunks(*self.labels.shape)])
        return np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt >= LEAST_SUSPECT)]

    def suggestion(self, row: int) -> list[int]:
        """The tags that the row probably has."""
        chances = self.posterior[row]
        if self.is_one_class:
            return [int(chances.argmax())]
        is_on = chances > 0.5
        for group in self.groups:
            is_on[group] &= np.arange(len(group)) == chances[group].argmax()
        return np.flatnonzero(is_on).tolist()

    def blind_posterior(self, as_drawn: Labels) -> NDArray[np.float32]:
        """P(true = 1) by a model that knows no answer. A sample cannot correct one that knows its rows."""
        return self.estimate.blind_posterior(as_drawn)
