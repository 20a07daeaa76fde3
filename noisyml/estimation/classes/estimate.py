"""The estimate for labels with one class per row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml._base.state import Storable
from noisyml._stats.intervals import Measurement, at_least, check_level
from noisyml._stats.sample import count_pairs
from noisyml.estimation.annotators.rates import ENDS
from noisyml.estimation.annotators.screening import FLAGS
from noisyml.estimation.classes.bounds import ClassCounts, Floats
from noisyml.estimation.estimate import Estimate
from noisyml.estimation.figures import ErrorCount
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP, MixUp
from noisyml.estimation.verified.by_annotator import covered_shares, measure_annotators, not_below_found
from noisyml.labels import Labels, name_some
from noisyml.labels.classes import UNKNOWN, ClassLabels, Codes, as_classes, codes_of
from noisyml.labels.plan import sample_of

HOLDS_ONLY_SLIPS = "holds_only_slips"  # among the attrs of a confusion matrix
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
    has_several_votes : bool, default=False
        Whether any row has more than one vote.
    odd_annotators : ndarray of shape (2, n_annotators) or None, default=None
        The two flags of ``annotators``.
    """

    given: ClassLabels
    matrix: Floats
    class_sizes: Floats
    counts: ClassCounts
    shows_slips: bool
    n_wrong: float
    rare_classes: Codes
    has_several_votes: bool = False
    odd_annotators: NDArray[np.bool_] | None = None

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
        fields["has_several_votes"] = bool((fields["given"].n_votes > 1).any())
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
    def holds_only_slips(self) -> bool:
        """Whether ``confusion`` may be undone as slips. Verified rows and votes also show close calls."""
        return not (self.is_measured or self.has_several_votes)

    @property
    def confusion(self) -> pd.DataFrame:
        """P(given class | true class): a row for each true class, and a column for each given one."""
        frame = self._as_frame(self.matrix.copy())
        frame.attrs[HOLDS_ONLY_SLIPS] = self.holds_only_slips
        return frame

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
            The columns true, given, n_rows (expected), estimate (the share of the true class's rows), lower,
            upper, and confirmed: how often the verified rows show it. Other cells with less than one row are
            left out.
        """
        sizes = self.matrix * self.class_sizes[:, None]
        sizes = np.maximum(sizes, self._confirmed.clip(max=1) if self.has_several_votes else self._confirmed)
        shares = np.maximum(self.matrix, sizes / self.class_sizes.clip(1)[:, None]).clip(max=1)
        np.fill_diagonal(sizes, 0)
        true, given = np.nonzero(sizes >= FEWEST_MIXED_ROWS)
        lower, upper = (bound.to_numpy() for bound in self.confusion_bounds())
        lower = np.maximum(lower, np.minimum(self._confirmed / max(len(self.given.votes), 1), shares))
        numbers = {"n_rows": sizes, "estimate": shares, "lower": lower, "upper": np.maximum(upper, shares)}
        numbers["confirmed"] = self._confirmed.astype(np.int64)
        table = pd.DataFrame({"true": self.classes[true], "given": self.classes[given]})
        table = table.assign(**{name: values[true, given] for name, values in numbers.items()})
        return table.sort_values("n_rows", ascending=False, kind="stable", ignore_index=True)

    @property
    def annotators(self) -> pd.DataFrame | None:
        """Each annotator's share of wrong votes; None without ``Votes``.

        Returns
        -------
        pandas.DataFrame or None
            The columns annotator, n_rows, error_rate, error_rate_lower and error_rate_upper, and the flags
            same_answer and no_better_than_chance. Without a verified sample the rate is of disagreement with
            the posterior, and the upper bound is 1.
        """
        labels, tail = self.given, (1 - self.level) / 2
        if labels.annotators is None or labels.annotator_ids is None or self.labels is None:
            return None
        n_rows = np.bincount(labels.annotators, minlength=len(labels.annotator_ids))
        wrong = np.bincount(labels.annotators, 1 - self.posterior[labels.rows, labels.votes], len(n_rows))
        ends = np.array(
            [wrong / np.where(n_rows > 0, n_rows, np.nan), at_least(wrong, n_rows, tail), 1 + 0 * wrong]
        )
        if self.verified is not None and self.is_measured:
            sample = sample_of(self.verified, self.verified_sampling, self.labels.known)
            votes = np.flatnonzero(np.isin(labels.rows, sample.rows))
            cells = sample.rows.searchsorted(labels.rows[votes]), labels.votes[votes]
            covered = covered_shares(
                labels.annotators, sample.population[labels.rows, labels.votes], len(n_rows)
            )
            answers = 1 - sample.true[cells][:, None], sample.weights[cells][:, None]
            ends = measure_annotators(labels.annotators[votes], *answers, ends[0], covered, self.level)
        if self.verified is not None:
            cells = labels.rows, labels.votes
            is_wrong = self.verified.known[cells] & (self.verified.values[cells] == 0)
            ends = not_below_found(ends, np.bincount(labels.annotators, is_wrong, len(n_rows)), n_rows)
        flags = np.zeros((2, len(n_rows)), dtype=bool) if self.odd_annotators is None else self.odd_annotators
        rates = {f"error_rate{end}": values for end, values in zip(ENDS, ends, strict=True)}
        return pd.DataFrame(
            {"annotator": labels.annotator_ids, "n_rows": n_rows}
            | rates
            | dict(zip(FLAGS, flags, strict=True))
        )

    def without_rows(self) -> Self:
        none = np.zeros(0, dtype=np.int64)
        return replace(
            super().without_rows(), given=ClassLabels(self.classes, none, none, 0), odd_annotators=None
        )

    def after_fixes(self, labels: Labels) -> Self:
        given = as_classes(labels).with_classes(self.classes)
        return replace(super().after_fixes(given.to_labels()), given=given)

    def caveats(self) -> list[str]:
        names = name_some(self.classes[self.rare_classes])
        rare = f"Too few rows have the class {names} for the features to judge those labels."
        return super().caveats() + [rare] * bool(len(self.rare_classes))

    def _errors_by_likelihood(self) -> ErrorCount:
        # Most votes together err less than one does, by how much nobody can tell.
        share = self.counts.least_wrong_share(self.class_sizes / self.n_labels, (1 - self.level) / 2)
        lower = 0.0 if self.has_several_votes else share * self.n_labels
        return ErrorCount(self.n_wrong if lower >= 1 or self.is_measured else np.nan, lower, self.n_labels)

    @cached_property
    def _confirmed(self) -> Floats:
        """True classes × given classes: the labels or votes on the verified rows."""
        true = np.full(self.given.n_rows, UNKNOWN) if self.verified is None else codes_of(self.verified)
        return count_pairs(true[self.given.rows], self.given.votes, len(self.tags))

    def _as_frame(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, pd.Index(self.classes, name="true"), pd.Index(self.classes, name="given"))
