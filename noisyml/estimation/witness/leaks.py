"""Ways in which a classifier can know a row's label without having been trained on the row."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base.types import Array
from noisyml.cpe.stack.nearest import spaces_of
from noisyml.cpe.stack.pilot import asked_nearest
from noisyml.cpe.stack.survey import Survey
from noisyml.labels import Labels

# Unless a reason is given, these values are judgements.
FEWEST_ROWS = 20  # with a tag, and without it: a column could split fewer by chance
GIVES_AWAY = 0.02  # a column's mistakes, as a share of those that a guess without features makes
FEWEST_SOURCES, LARGEST_SOURCE = 20, 50  # groups; and the mean number of rows in one
ALIKE = 0.5  # rows of one source differ in their labels less than this times as often as other rows do
CLEAR_GAP = 2.0  # the next row beyond a tight group is this many times as far as its furthest member
GROUPED_SHARE = 0.3  # of the rows, at the least, have a mate


class Leaks:
    """The search, on the rows of a survey. Columns are positions in X."""

    def __init__(self, survey: Survey, labels: Labels) -> None:
        self.survey, self._all_labels = survey, labels
        self._given, self._known = labels.values[survey.rows].astype(bool), labels.known[survey.rows]
        self._folds = survey.data.folds.cpu().numpy()[survey.rows]
        ones = np.count_nonzero(self._given & self._known, axis=0)
        self._minority = np.minimum(ones, self._known.sum(axis=0) - ones)

    def giveaways(self, tags: NDArray[np.bool_]) -> list[int]:
        """The columns of which one threshold, or the categories, tell the labels of any of these ``tags``."""
        tags, found = tags & (self._minority >= FEWEST_ROWS), []
        for tag in np.flatnonzero(tags).tolist():
            tried, mistakes = self._mistakes_of_thresholds(tag)
            found += tried[mistakes <= GIVES_AWAY * self._minority[tag]].tolist()
        for columns, mates, strangers in self._categories if tags.any() else ():
            if columns[0] not in self.source_columns and (mates <= GIVES_AWAY * strangers)[tags].any():
                found += columns
        return list(dict.fromkeys(found))

    @cached_property
    def source_columns(self) -> list[int]:
        """Those of a category with many small values, whose rows have like labels."""
        most_sources = len(self.survey.rows) / LARGEST_SOURCE
        return [
            column
            for columns, mates, strangers in self._categories
            if len(columns) >= max(FEWEST_SOURCES, most_sources)
            and self._are_sources(len(columns), mates, strangers)
            for column in columns
        ]

    @property
    def shares_sources(self) -> bool:
        return bool(self.source_columns) or self._has_tight_groups

    @cached_property
    def _has_tight_groups(self) -> bool:
        """Whether many rows have a few others very near, in other folds, whose labels they share."""
        for space in spaces_of(self.survey)[:1]:
            nearest, squares = (part.cpu().numpy() for part in asked_nearest(self.survey, space))
            if nearest.shape[1] < 2 or not np.isfinite(squares).all():
                return False
            steps = squares[:, 1:] / np.maximum(squares[:, :-1], 1e-3 * squares[:, -1:] + 1e-30)
            rows, sizes = np.flatnonzero(steps.max(axis=1) >= CLEAR_GAP**2), steps.argmax(axis=1) + 1
            if len(rows) >= max(GROUPED_SHARE * len(nearest), FEWEST_ROWS):
                mates, strangers = (self._differ(rows, nearest[rows, at]) for at in (0, sizes[rows]))
                return self._are_sources(len(rows) / (sizes[rows].mean() + 1), mates, strangers)
        return False

    def _are_sources(self, n_groups: float, mates: Array, strangers: Array) -> bool:
        """Groups that are hardly more than the tags are classes, from which a model ought to learn."""
        is_many = n_groups >= max(FEWEST_SOURCES / 2, 3 * len(mates))
        return bool(is_many and strangers.sum() >= FEWEST_ROWS and mates.sum() < ALIKE * strangers.sum())

    def _differ(self, rows: Array, others: Array) -> Array:
        """For each tag, how many of the survey's ``rows`` differ from their ``others`` among all rows."""
        labels = self._all_labels
        differs = (self._given[rows] != labels.values[others]) & self._known[rows] & labels.known[others]
        return np.count_nonzero(differs, axis=0)

    @cached_property
    def _cells(self) -> sp.csc_array:
        cells = sp.csc_array(self.survey.X[:, self.survey.other_columns])
        cells.eliminate_zeros()
        return cells

    @cached_property
    def _orders(self) -> tuple[Array, Array]:
        """Filled columns × rows: the rows by rising value, and whether the next value is higher."""
        orders = np.argsort(values := self.survey.filled.T, axis=1)
        return orders, np.diff(np.take_along_axis(values, orders, axis=1), axis=1, append=np.inf) > 0

    def _mistakes_of_thresholds(self, tag: int) -> tuple[Array, Array]:
        """Columns, and the fewest labels that each gets wrong: by a threshold, and by being 0 or not."""
        known, (orders, rises) = self._known[:, tag], self._orders
        signs = np.where(self._given[:, tag], 1, -1).astype(np.int32) * known
        n_zeros, n_known = np.count_nonzero(signs < 0), np.count_nonzero(known)
        above = n_zeros + signs[orders].cumsum(axis=1)  # the mistakes, if the tag is on above this row
        filled = np.where(rises, np.minimum(above, n_known - above), n_known).min(axis=1)
        present = n_known - n_zeros - signs @ (self._cells != 0)
        return np.concatenate([self.survey.filled_columns, self.survey.other_columns]), np.append(
            filled, present
        )

    @cached_property
    def _categories(self) -> list[tuple[list[int], Array, Array]]:
        """Of each category that folds split: its columns, and ``_differ`` for mates and for strangers."""
        found, all_rows = [], self.survey.rows
        for columns, values in self._one_hot_runs():
            rows = np.flatnonzero(values >= 0)
            rows = rows[np.argsort(values[rows], kind="stable")]  # the survey's own order is random
            rows, mates = rows[:-1], rows[1:]
            is_pair = values[rows] == values[mates]
            is_split = (self._folds[rows] != self._folds[mates])[is_pair].any()
            if is_split and np.count_nonzero(is_pair) >= GROUPED_SHARE * len(values):
                rows, mates = rows[is_pair], mates[is_pair]
                found.append(
                    (columns, self._differ(rows, all_rows[mates]), self._differ(rows, all_rows[rows - 1]))
                )
        return found

    def _one_hot_runs(self) -> Iterator[tuple[list[int], Array]]:
        """Runs of 0/1 columns of which no row has two, and which of them each row has; -1 for none."""
        survey = self.survey
        n_ones = np.ravel((survey.X == 1).sum(axis=0))
        is_binary = (n_ones == survey.n_values) & (n_ones > 0)
        run, values = list[int](), np.full(len(survey.rows), -1)
        for at in np.flatnonzero(is_binary[survey.other_columns]):
            rows = self._cells.indices[self._cells.indptr[at] : self._cells.indptr[at + 1]]
            if (values[rows] >= 0).any():
                yield from [(run, values)] * (len(run) > 1)
                run, values = [], np.full(len(survey.rows), -1)
            values[rows] = at
            run.append(int(survey.other_columns[at]))
        yield from [(run, values)] * (len(run) > 1)
