"""Every cell's answers, counted: the one form in which single labels, classes and votes are measured."""

from dataclasses import dataclass

import numpy as np

from noisyml._base.types import Array
from noisyml.labels import Labels


@dataclass(frozen=True)
class Answers:
    """Rows × tags: of a cell's ``total`` answers, ``yes`` give the tag. A single label is one answer."""

    yes: Array
    total: Array
    are_votes: bool = False

    @classmethod
    def of(cls, labels: Labels) -> "Answers":
        return cls(labels.values, labels.known)

    def take(self, rows: slice | Array) -> tuple[Array, Array]:
        """These rows' numbers of yeses and of noes."""
        yes = self.yes[rows].astype(np.float64)
        return yes, self.total[rows] - yes
