"""The rows' features as points, for telling which rows are alike. The rows may be streamed."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from noisyml._base.types import Array
from noisyml.cpe.data.features import Matrix
from noisyml.cpe.data.parts import dense, gather_rows, on_cpu
from noisyml.cpe.stack.survey import Survey
from noisyml.estimation.sources.points import Points, unit_rows

MOST_COLUMNS, LARGEST_VALUE = 80, 4.0  # of a narrow table; in standard deviations
REFERENCE_ROWS = 1000  # they give the mean vector, and the ranks of a column's values


class Places:
    """Each row is a point in up to three spaces: of its words, an encoder's vectors, and the filled columns.

    In the last, a value counts by its rank, so that no long tail puts a few rows far from all others.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey, self.data = survey, survey.data
        self._sorted = np.sort(survey.filled[:REFERENCE_ROWS], axis=0)
        self._mean_vector = dense(survey.X[:REFERENCE_ROWS][:, survey.vector_columns]).mean(axis=0)

    @property
    def is_narrow(self) -> bool:
        return not self.survey.vectors and self.survey.X.shape[1] <= MOST_COLUMNS

    @cached_property
    def columns(self) -> Array:
        """All rows' filled columns, standardised, and cut where a tail would steer a fit."""
        known = self.survey.filled[:REFERENCE_ROWS].astype(np.float64)
        center, scale = known.mean(axis=0), np.where(np.ptp(known, axis=0) > 0, known.std(axis=0), np.inf)
        values = np.zeros((self.data.n_rows, len(center)), np.float32)
        for rows, chunk in self.data.features.chunks():
            own = dense(on_cpu(chunk)[:, self.survey.filled_columns])
            values[rows] = ((own - center) / scale).clip(-LARGEST_VALUE, LARGEST_VALUE)
        return self.summed(values)

    def of(self, rows: Array) -> Points:
        return self._points(gather_rows(self.data.features, rows))

    def of_own_rows(self, step: int) -> Iterator[tuple[Array, Points]]:
        """The rows that this process holds, ``step`` at a time."""
        for rows, chunk in self.data.features.chunks():
            X, places = on_cpu(chunk), np.arange(*rows.indices(self.data.n_rows))
            for at in range(0, len(places), step):
                yield places[at : at + step], self._points(X[at : at + step])

    def summed(self, by_row: Array) -> Array:
        """Over the processes."""
        features = self.data.features
        return features.sum_over_processes(self.data.tensor(by_row)).cpu().numpy()

    def _points(self, X: Matrix) -> Points:
        survey, points = self.survey, Points()
        if survey.vectors:
            points["vectors"] = (dense(X[:, survey.vector_columns]) - self._mean_vector).astype(np.float32)
        if len(survey.other_columns) > len(survey.filled_columns):
            points["words"] = unit_rows(sp.csr_array(X[:, survey.other_columns]))
        if len(survey.filled_columns):
            columns = zip(self._sorted.T, dense(X[:, survey.filled_columns]).T, strict=True)
            ranks = [known.searchsorted(own) + known.searchsorted(own, "right") for known, own in columns]
            points["ranks"] = np.column_stack(ranks).astype(np.float32) / (2 * len(self._sorted)) - 0.5
        return points
