"""What a member sees of the features. A view is part of the saved model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from noisyml.cpe.data.features import Features, Matrix, RowSource
from noisyml.cpe.data.parts import dense, on_cpu

MOST_HELD_CELLS = 2**27  # of a dense view, half a gigabyte; a larger one is made anew in each pass


class View(ABC):
    """A function of some ``columns``."""

    columns: NDArray[np.intp]

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def is_dense(self) -> bool:
        return True

    @abstractmethod
    def __call__(self, X: Matrix) -> Matrix: ...

    def checked(self, n_features: int) -> Self:
        """Itself, if its columns exist. It may come from a file."""
        if self.columns.dtype.kind != "i" or not ((self.columns >= 0) & (self.columns < n_features)).all():
            raise ValueError("The stack is damaged: a member reads features that the model does not have.")
        return self

    def of(self, features: Features) -> Features:
        """Rows that are streamed stay so."""
        self.checked(features.shape[1])
        fits = not self.is_dense or features.shape[0] * self.width <= MOST_HELD_CELLS
        is_held = features.array is not None and features.resident and fits
        return Features(self(features.array) if is_held else _Viewed(features, self), features.device)


class _Viewed(RowSource):
    def __init__(self, features: Features, view: View) -> None:
        self.features, self.view = features, view
        self.shape, self.distributed = (features.shape[0], view.width), features.distributed

    def chunks(self) -> Iterator[tuple[int, Matrix]]:
        return ((rows.start, self.view(on_cpu(chunk))) for rows, chunk in self.features.chunks())


@dataclass(frozen=True, eq=False)
class Columns(View):
    """The columns as they are. An encoder's vectors are made dense, which is several times as fast."""

    columns: NDArray[np.intp]
    are_vectors: bool

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def is_dense(self) -> bool:
        return self.are_vectors

    def __call__(self, X: Matrix) -> Matrix:
        part = X[:, self.columns]
        return np.ascontiguousarray(dense(part)) if self.are_vectors else part


@dataclass(frozen=True, eq=False)
class Waves(View):
    """Random Fourier features: a linear model of them is about a Gaussian kernel's, and needs no rows.

    From Rahimi and Recht, "Random Features for Large-Scale Kernel Machines", 2007.
    """

    columns: NDArray[np.intp]
    center: NDArray[np.float64]
    frequencies: NDArray[np.float32]  # columns × waves
    phases: NDArray[np.float32]

    @property
    def width(self) -> int:
        return len(self.phases)

    def __call__(self, X: Matrix) -> Matrix:
        angles = (dense(X[:, self.columns]) - self.center).astype(np.float32) @ self.frequencies
        angles += self.phases
        return np.cos(angles, out=angles)
