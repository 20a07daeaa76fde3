"""The estimate for labels with one class per row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.state import Storable
from noisyml._stats.intervals import Measurement, at_least, at_most, check_level
from noisyml.estimation.classes.bounds import ClassCounts, Floats
from noisyml.estimation.estimate import Estimate
from noisyml.estimation.figures import ErrorCount
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP, MixUp
from noisyml.labels import Labels, name_some
from noisyml.labels.classes import ClassLabels, Codes, as_classes

FEWEST_MIXED_ROWS = 1.0  # a cell of the matrix is listed in ``mix_ups`` if it holds this many rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassEstimate(Estimate, Storable):
    """The ``Estimate`` for one class per row, from ``estimate_noise(X, y, model="classes")``.

    With ``Votes``, the matrix and the rates are those of a single vote. ``errors`` and the label errors are
    about each row's class with most votes.

    Attributes
    ----------
    given : ClassLabels
        The given classes or votes, as the estimate saw them.
    matrix : ndarray of shape (n_classes, n_classes)
        ``confusion`` as an array.
    class_sizes : ndarray of shape (n_classes,)
        How many labelled rows each class is expected to have in truth.
    counts : ClassCounts
        What the intervals are computed from.
    shows_slips : bool
        Whether the data show errors that fall on any row alike. If not, they cannot tell a wrong label from a
        hard row, unless rows are verified.
    n_wrong : float
        How many labels the posterior and the verified rows expect to be wrong; see ``errors``.
    rare_classes : ndarray of int
        The positions of the classes with too few rows for the features to judge their labels.
    """

    given: ClassLabels
    matrix: Floats
    class_sizes: Floats
    counts: ClassCounts
    shows_slips: bool
    n_wrong: float
    rare_classes: Codes

    is_one_class: ClassVar[bool] = True

    @classmethod
    def from_counts(cls, *, measured_rates: Sequence[Measurement] | None = None, **fields: Any) -> Self:
        """The estimate whose ``entries`` and ``found_mix_ups`` follow from its other fields.

        Parameters
        ----------
        measured_rates : sequence of Measurement or None, default=None
            For each class, what takes the place of the plain count among its verified rows.
        **fields
            The other fields.
        """
        counts, matrix, level = fields["counts"], fields["matrix"], fields["level"]
        entries = counts.rates(fields["tags"], 1 - matrix.diagonal(), fields["shows_slips"], measured_rates)
        lower, upper = counts.cell_bounds(matrix, entries, level)
        cells = np.argwhere((lower > LEAST_MIX_UP) & ~np.eye(len(matrix), dtype=bool)).tolist()
        found = [MixUp(*cell, *(float(part[*cell]) for part in (matrix, lower, upper))) for cell in cells]
        return cls(entries=entries, found_mix_ups=tuple(sorted(found, key=lambda one: -one.rate)), **fields)

    @property
    def classes(self) -> NDArray[np.generic]:
        """The classes, in the order of the columns of ``posterior``."""
        return self.given.classes

    @property
    def noise_name(self) -> str:
        return "classes"

    @property
    def exclusive_groups(self) -> list[list[int]]:
        return [list(range(len(self.tags)))]

    @property
    def n_labels(self) -> int:
        return round(float(self.class_sizes.sum()))

    @property
    def is_measured(self) -> bool:
        """Whether enough rows were verified at random to measure the share of wrong labels."""
        return self.measured_errors is not None

    @property
    def confusion(self) -> pd.DataFrame:
        """P(given class | true class): a row for each true class, and a column for each given one."""
        return self._as_frame(self.matrix.copy())

    noise = confusion  # what to pass to a learner, as with a multi-label estimate

    def confusion_bounds(self, level: float | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Each cell's interval.

        Parameters
        ----------
        level : float or None, default=None
            The confidence level of each cell, between 0 and 1. None takes the estimate's own.

        Returns
        -------
        lower, upper : pandas.DataFrame
            Laid out as ``confusion``, which they always hold.
        """
        check_level(level := self.level if level is None else level)
        lower, upper = self.counts.cell_bounds(self.matrix, self.entries, level)
        return self._as_frame(lower), self._as_frame(upper)

    @property
    def mix_ups(self) -> pd.DataFrame:
        """Which classes are taken for which, with most rows first.

        Returns
        -------
        pandas.DataFrame
            The columns true, given, n_rows (expected), estimate (the share of the true class's rows), lower
            and upper. Cells with less than one row are left out.
        """
        sizes = self.matrix * self.class_sizes[:, None]
        np.fill_diagonal(sizes, 0)
        true, given = np.nonzero(sizes >= FEWEST_MIXED_ROWS)
        lower, upper = (bound.to_numpy() for bound in self.confusion_bounds())
        numbers = {"n_rows": sizes, "estimate": self.matrix, "lower": lower, "upper": upper}
        table = pd.DataFrame({"true": self.classes[true], "given": self.classes[given]})
        table = table.assign(**{name: values[true, given] for name, values in numbers.items()})
        return table.sort_values("n_rows", ascending=False, kind="stable", ignore_index=True)

    @property
    def annotators(self) -> pd.DataFrame | None:
        """Each annotator's share of wrong votes, as the posterior judges them; None without ``Votes``.

        Returns
        -------
        pandas.DataFrame or None
            The columns annotator, n_rows, error_rate, error_rate_lower and error_rate_upper. The bounds allow
            for the number of votes, but not for errors that the annotators share.
        """
        labels, tail = self.given, (1 - self.level) / 2
        if labels.annotators is None or labels.annotator_ids is None:
            return None
        n_rows = np.bincount(labels.annotators, minlength=len(labels.annotator_ids))
        wrong = np.bincount(labels.annotators, 1 - self.posterior[labels.rows, labels.votes], len(n_rows))
        return pd.DataFrame(
            {
                "annotator": labels.annotator_ids,
                "n_rows": n_rows,
                "error_rate": wrong / np.where(n_rows > 0, n_rows, np.nan),
                "error_rate_lower": at_least(wrong, n_rows, tail),
                "error_rate_upper": at_most(wrong, n_rows, tail),
            }
        )

    def after_fixes(self, labels: Labels) -> Self:
        given = as_classes(labels).with_classes(self.classes)
        return replace(super().after_fixes(given.to_labels()), given=given)

    def caveats(self) -> list[str]:
        names = name_some(self.classes[self.rare_classes])
        rare = f"Too few rows have the class {names} for the features to judge those labels."
        return super().caveats() + [rare] * bool(len(self.rare_classes))

    def _errors_by_likelihood(self) -> ErrorCount:
        lower, upper = self.counts.error_bounds(self.class_sizes / self.n_labels, (1 - self.level) / 2)
        if (
            measured := self.measured_errors
        ) is not None:  # the upper bound stands unless the sample exceeds it
            lower, upper = 0.0, upper if measured.share < upper else 1.0
        elif (self.given.n_votes > 1).any():
            lower = 0.0  # most votes together err less than one does, by how much nobody can tell
        point = self.n_wrong if self.shows_slips or self.is_measured else np.nan
        return ErrorCount(point, lower * self.n_labels, upper * self.n_labels)

    def _as_frame(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self.classes, name="true"), pd.Index(self.classes, name="given"))
