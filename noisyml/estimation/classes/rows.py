"""The rows that a confusion matrix is estimated from, as its likelihood sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from noisyml._stats.sample import count_pairs
from noisyml.estimation.evidence import Evidence
from noisyml.labels.classes import UNKNOWN, ClassLabels, Codes, codes_of

# With fewer rows, a held-out row has next to nothing of its class to be compared with, so it would look wrong
# whatever it is. This is the default number of folds.
FEWEST_CLASS_ROWS = 5
NEARLY_EVEN = 0.99  # odds that stay below 1 after rounding


@dataclass(frozen=True)
class ClassRows:
    """The ``evidence`` for one class per row, with each class as its position."""

    evidence: Evidence

    @property
    def labels(self) -> ClassLabels:
        assert self.evidence.classes is not None
        return self.evidence.classes

    @cached_property
    def sampled(self) -> Codes:
        """The true class of the rows that set rates: they have a given class and were drawn by chance."""
        sampled = self.evidence.sampled
        return np.where(
            self.evidence.labelled_rows, UNKNOWN if sampled is None else codes_of(sampled), UNKNOWN
        )

    @cached_property
    def class_sizes(self) -> NDArray[np.float64]:
        """How many counted rows each class is given to. A row with several votes is shared out."""
        return self.evidence.counted_rows @ self.labels.shares

    @cached_property
    def too_rare(self) -> NDArray[np.bool_]:
        """Whether each row's class is too rare for the features to judge it, and no other vote does."""
        is_rare = self.class_sizes[self.labels.given] < FEWEST_CLASS_ROWS
        return is_rare & (self.labels.n_votes == 1) & self.evidence.has_features

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        """Whether each row counts as evidence of the noise."""
        return (self.evidence.counted_rows & ~self.too_rare) | (self.sampled != UNKNOWN)

    @cached_property
    def highest_odds(self) -> NDArray[np.float64]:
        """True × given classes: how much likelier than the true class the given one may be.

        Labels name the classes. So a class that is mostly given as another has only been misnamed by the
        model, unless verified rows say so.
        """
        size, rows = self.labels.shape[1], self.sampled != UNKNOWN
        checked = count_pairs(self.sampled[rows], self.labels.given[rows], size)
        is_free = checked > checked.diagonal()[:, None]
        return np.where(is_free | np.eye(size, dtype=bool), np.inf, NEARLY_EVEN)

    @cached_property
    def logits(self) -> NDArray[np.float32]:
        """Rows × classes: log P(given class | x), out of fold. Without features, the log frequencies."""
        if self.evidence.has_features:
            return self.evidence.logits.cpu().numpy()
        frequencies = (self.class_sizes + 1) / (self.class_sizes + 1).sum()
        return np.tile(np.log(frequencies, dtype=np.float32), (self.labels.n_rows, 1))
