"""Names for the kinds of argument that many packages take.

Those that need a package's own classes are beside them: ``labels.LabelsLike``, ``losses.LossLike``,
``cpe.CPELike``, ``cpe.data.features.FeaturesLike``, ``cpe.devices.DeviceLike`` and ``cpe.folds.FoldsLike``.
"""

import os
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
PathLike: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
TagGroups: TypeAlias = Sequence[Sequence[str | int]]  # each group's tags, by name or by column; or "auto"


class Texts(Protocol):
    """Each row's text by its position: a list, or texts that are kept on disk."""

    def __getitem__(self, row: int, /) -> str: ...

    def __len__(self) -> int: ...
