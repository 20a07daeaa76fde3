"""The texts or pictures behind the features, for a CPE that trains their encoder."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


class RawInputs(ABC):
    """A text or a picture for each row, and the pretrained network that reads it."""

    name: str  # such as "encoder of the texts"

    @abstractmethod
    def take(self, rows: NDArray[np.intp]) -> Self:
        """Those of these rows."""

    @abstractmethod
    def network(self) -> Any:
        """A new copy of the pretrained module. Only the parameters that are to be trained need gradients."""

    @abstractmethod
    def vectors(self, network: Any, rows: NDArray[np.intp]) -> Any:
        """Rows × width: the tensor that such a copy makes of these rows."""

    @abstractmethod
    def learning_rate(self, width: int) -> float:
        """A step size that keeps what a network with vectors of this ``width`` has learned."""

    @property
    @abstractmethod
    def sizes(self) -> NDArray[np.intp]:
        """How long each row's input is, so that a batch can hold similar ones."""

    @property
    @abstractmethod
    def checksum(self) -> bytes:
        """Of the inputs and the pretrained network."""

    @property
    @abstractmethod
    def folder(self) -> Path:
        """Where unfinished work may be kept."""


@dataclass(frozen=True, eq=False)
class WithInputs:
    """A matrix of ``features``, or streamed ones, with their ``inputs``. Rows are selected as in a matrix."""

    features: Any
    inputs: tuple[RawInputs, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.features.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "WithInputs":
        rows = np.atleast_1d(np.arange(len(self))[key])
        return WithInputs(self.features[rows], tuple(each.take(rows) for each in self.inputs))
