"""A sample of the rows, in memory, on which cheap questions about the features are answered."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import Matrix
from noisyml.cpe.data.parts import dense, gather_rows

# Unless a reason is given, these values are judgements.
# The sample has this share of the rows, within these limits, so that it stays cheap beside a linear fit.
ROW_SHARE, FEWEST_ROWS, MOST_ROWS = 0.25, 4096, 50_000
MOST_VALUES = 2**22  # other than 0: rows that hold many get no more than this, or FEWEST_ROWS
FILLED_SHARE = 0.02  # a column with values other than 0 in fewer of the rows is left to the linear model
MOST_FILLED = 256  # and so are all but this many of the fullest
FEW_COLUMNS = 24  # among more filled ones, trees are slow to find a pattern that no one or two of them show
SHORTEST_VECTOR = 8  # columns
LENGTH_ROUNDING = 1e-6  # of a vector's squared length, in single precision
LOOKED_AT = 32  # rows that show where the vectors are


class Survey:
    """Random ``rows`` of the data, with their features ``X``."""

    def __init__(self, data: TrainingSet) -> None:
        self.data, first = data, gather_rows(data.features, data.drawn_rows(LOOKED_AT))
        self.vectors = find_vectors(dense(first))
        affordable = MOST_VALUES * first.shape[0] // max(_values_by_column(first).sum(), 1)
        self.rows = data.drawn_rows(
            max(FEWEST_ROWS, min(int(ROW_SHARE * data.n_rows), MOST_ROWS, affordable))
        )
        self.X = gather_rows(data.features, self.rows)

    @classmethod
    def of(cls, data: TrainingSet) -> "Survey":
        return data.kept(cls, lambda: cls(data))

    @cached_property
    def vector_columns(self) -> NDArray[np.intp]:
        return np.concatenate([np.zeros(0, dtype=np.intp), *self.vectors])

    @cached_property
    def other_columns(self) -> NDArray[np.intp]:
        return np.setdiff1d(np.arange(self.X.shape[1]), self.vector_columns)

    @cached_property
    def n_values(self) -> NDArray[np.intp]:
        """How many of the rows have a value other than 0, in each column."""
        return _values_by_column(self.X)

    @cached_property
    def filled_columns(self) -> NDArray[np.intp]:
        """Those of the ``other_columns`` in which a shape other than a line could show, fullest first."""
        columns = self.other_columns[self.n_values[self.other_columns] >= FILLED_SHARE * len(self.rows)]
        return columns[np.argsort(-self.n_values[columns], kind="stable")[:MOST_FILLED]]

    @property
    def is_narrow(self) -> bool:
        return not self.vectors and len(self.filled_columns) <= FEW_COLUMNS

    @cached_property
    def filled(self) -> NDArray[np.floating]:
        """Rows × ``filled_columns``."""
        return dense(self.X[:, self.filled_columns])


def _values_by_column(X: Matrix) -> NDArray[np.intp]:
    if sp.issparse(X):
        rows = sp.csr_array(X)
        return np.bincount(rows.indices[rows.data != 0], minlength=X.shape[1])
    return np.count_nonzero(X, axis=0)


def find_vectors(rows: NDArray[np.floating]) -> list[NDArray[np.intp]]:
    """The runs of full columns that have the length 1 in each row, or 0 where its input is missing.

    That is how encoders give their vectors, so they are known in any matrix, whatever was put beside them.
    """
    reach = np.pad(np.square(rows.clip(-2, 2), dtype=np.float64).cumsum(axis=1), ((0, 0), (1, 0)))
    n_values, total = np.count_nonzero(rows, axis=0), reach.sum(axis=0)
    starts = np.flatnonzero(n_values >= max(2, len(rows) / 4))
    stops = total.searchsorted(total[starts] + n_values[starts] * (1 - LENGTH_ROUNDING)).clip(
        max=rows.shape[1]
    )
    lengths = reach[:, stops] - reach[:, starts]
    fits = ((np.abs(lengths - 1) < 10 * LENGTH_ROUNDING) | (lengths == 0)).all(axis=0)
    vectors: list[NDArray[np.intp]] = []
    for start, stop in zip(starts[fits], stops[fits], strict=True):
        if stop - start >= SHORTEST_VECTOR and (not vectors or start > vectors[-1][-1]):
            vectors += [np.arange(start, stop)] * bool(np.median(n_values[start:stop]) >= n_values[start])
    return vectors
