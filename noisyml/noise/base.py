"""What all noise models share, and the checks on their arguments."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property, reduce
from typing import ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from noisyml._base.seeds import as_generator
from noisyml._base.state import Storable
from noisyml._base.types import Seed
from noisyml.labels import Labels, LabelsLike, Tag, as_labels, name_some
from noisyml.noise.blocks import SINGULAR, Block, count_tags, settle_conflicts

MAX_LABEL_SETS = 4096  # the largest label space that is ever listed: its matrix takes 128 MB
SALT = 0x6E6F697365  # "noise" in ASCII; any fixed number would do
RatesLike: TypeAlias = ArrayLike | Mapping[Tag, float]  # one for all tags, one per tag, or by name


class NoiseModel(Storable, ABC):
    """A class-conditional noise model: independent blocks, each with a row-stochastic matrix.

    The matrix over whole label sets is the Kronecker product of the blocks' matrices. A subclass is a
    frozen dataclass with a ``tags`` field (the tags' names, or None) that defines ``_build_blocks`` and
    ``for_tags``.

    Attributes
    ----------
    has_switching_rates : bool, default=False
        Whether each block has one rate σ, as in STSN. Otherwise the diagnostics vary each entry off the
        diagonal on its own.
    is_over_whole_sets : bool, default=False
        Whether its one block is over whole label sets, so that no tag or group has rates of its own.
    """

    has_switching_rates: ClassVar[bool] = False
    is_over_whole_sets: ClassVar[bool] = False
    stored_attributes: ClassVar[tuple[str, ...]] = ("_slips",)
    tags: tuple[Tag, ...] | None

    @property
    def slips(self) -> "NoiseModel":
        """What a score may be corrected for: the model itself, unless it was measured over all rows."""
        return vars(self).get("_slips", self)

    def with_slips(self, slips: "NoiseModel") -> Self:
        """A copy that knows that its rates hold other errors than slips.

        Parameters
        ----------
        slips : NoiseModel
            The slips among them, for the same tags.
        """
        marked = copy.copy(self)
        marked._set(_slips=slips)
        return marked

    @abstractmethod
    def _build_blocks(self) -> tuple[Block, ...]: ...

    @abstractmethod
    def for_tags(self, tags: Sequence[Tag]) -> Self:
        """This model in the order of ``tags``: matched by name, with one rate per tag or group.

        Parameters
        ----------
        tags : sequence of str or int
            The labels' tags, in column order.
        """

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """The independent parts of the model."""
        return self._build_blocks()

    @property
    def n_tags(self) -> int:
        return count_tags(self.blocks)

    @property
    def knows_n_tags(self) -> bool:
        """False for a model that fits any number of tags, and has no blocks before ``for_tags``."""
        try:
            return bool(self.blocks)
        except ValueError:
            return False

    @property
    def flips_tags_independently(self) -> bool:
        """Whether every tag flips on its own, as under IFN."""
        return all(block.is_single for block in self.blocks)

    @property
    def has_tag_groups(self) -> bool:
        """Whether the model brings its own ``tag_groups``."""
        return hasattr(self, "tag_groups")

    def read_labels(self, Y: LabelsLike, name: str = "Y") -> Labels:
        """``Y`` as checked labels; a list of tags need not mention every tag of the model.

        Parameters
        ----------
        Y : LabelsLike
            The labels.
        name : str, default="Y"
            What error messages call them.
        """
        labels = as_labels(Y, name=name)
        if not self.knows_n_tags or labels.shape[1] >= self.n_tags:
            return labels
        return as_labels(Y, tags=self.tags, n_tags=self.n_tags, name=name)

    def corrupt(
        self, Y: LabelsLike, random_state: Seed = None
    ) -> NDArray[np.int64 | np.float64] | pd.DataFrame:
        """Draw rows × tags of given labels for the true ones. A DataFrame stays one, and NaN stays NaN.

        Parameters
        ----------
        Y : LabelsLike
            The true labels.
        random_state : int, Generator or RandomState, default=None
            Seeds the draw.
        """
        labels = self.read_labels(Y)
        blocks = self.for_tags(labels.tags).blocks
        settle_conflicts(blocks, labels)
        # An integer seed is salted: if the same one generated the data, the noise would follow the labels.
        rng = as_generator(
            [SALT, int(random_state)] if isinstance(random_state, int | np.integer) else random_state
        )
        noisy = np.empty(labels.shape, dtype=np.int64 if labels.complete else np.float64)
        for block in blocks:
            true = block.state_of(labels)
            thresholds = np.cumsum(block.matrix, axis=1)[true, :-1]
            given = block.states[(rng.random((len(true), 1)) >= thresholds).sum(axis=1)]
            noisy[:, list(block.columns)] = np.where(true[:, None] < 0, np.nan, given)
        if isinstance(Y, pd.DataFrame) and labels.index is not None:
            return type(Y)(noisy, index=labels.index, columns=list(labels.tags))
        return noisy

    def label_space(self) -> NDArray[np.int64]:
        """Label sets × tags, in the order of ``matrix()``. Refused beyond 4,096 label sets."""
        self._refuse_large()
        picks = np.indices([len(block.states) for block in self.blocks]).reshape(len(self.blocks), -1)
        space = np.empty((picks.shape[1], self.n_tags), dtype=np.int64)
        for block, pick in zip(self.blocks, picks, strict=True):
            space[:, list(block.columns)] = block.states[pick]
        return space

    def matrix(self) -> NDArray[np.float64]:
        """The dense P(given set | true set), true sets in rows. Refused beyond 4,096 label sets."""
        self._refuse_large()
        matrices: list[np.ndarray] = [block.matrix for block in self.blocks]
        return np.array(reduce(np.kron, matrices))

    @property
    def n_label_sets(self) -> int:
        return math.prod(len(block.states) for block in self.blocks)

    def _refuse_large(self) -> None:
        if self.n_label_sets > MAX_LABEL_SETS:
            raise ValueError(
                f"This noise model has about 2^{math.log2(self.n_label_sets):.0f} label sets, too many to "
                f"list: the limit is {MAX_LABEL_SETS:,}. Its blocks hold the same information."
            )

    def _set(self, **values: object) -> None:
        """Store checked arguments on the frozen instance."""
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _key(self) -> tuple[Hashable, ...]:
        return (type(self), *(_hashable(getattr(self, field.name)) for field in fields(self)))  # type: ignore[arg-type]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NoiseModel) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self


def _hashable(value: object) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return tuple(map(_hashable, value)) if isinstance(value, tuple | list) else value


def names_of(tags: Sequence[Tag] | None) -> tuple[Tag, ...] | None:
    """``tags`` as a tuple, or None where they are only column numbers."""
    return None if tags is None or list(tags) == list(range(len(tags))) else tuple(tags)


def column_order(own: Sequence[Tag] | None, n_own: int, tags: Sequence[Tag], what: str) -> list[int]:
    """For each of ``tags``, its position among the ``n_own`` tags of ``what``: by name if both have names."""
    if own is not None and names_of(tags) is not None:
        position = {tag: index for index, tag in enumerate(own)}
        if missing := [tag for tag in tags if tag not in position]:
            raise ValueError(f"{what} does not cover the tags {name_some(missing)} of the labels.")
        if len(tags) < n_own:
            extra = name_some([tag for tag in own if tag not in set(tags)])
            raise ValueError(f"{what} has the tags {extra}, which the labels lack.")
        return [position[tag] for tag in tags]
    if n_own != len(tags):
        raise ValueError(f"{what} is for {n_own} tags, but the labels have {len(tags)}.")
    return list(range(n_own))


def _probabilities(values: object, name: str) -> NDArray[np.float64]:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers in [0, 1], not {values!r}.") from None
    outside = ~((array >= 0) & (array <= 1))
    if outside.any():
        where = f" at position {np.argwhere(outside)[0].tolist()}" if array.ndim else ""
        raise ValueError(f"{name} must be between 0 and 1, in [0, 1], but is {array[outside][0]}{where}.")
    return array


def check_rates(values: object, name: str) -> float | NDArray[np.float64]:
    """One probability, or a read-only row of them."""
    rates = _probabilities(values, name)
    if rates.ndim > 1 or rates.size == 0:
        raise ValueError(f"{name} must be one number or a flat list of them, but has shape {rates.shape}.")
    rates.setflags(write=False)
    return float(rates) if rates.ndim == 0 else rates


def check_matrix(values: object, size: int, name: str) -> NDArray[np.float64]:
    """A read-only copy of an invertible, row-stochastic ``size`` × ``size`` matrix."""
    matrix = _probabilities(values, name)
    if matrix.shape != (size, size):
        raise ValueError(f"{name} must have shape {(size, size)}, one row per state, but has {matrix.shape}.")
    sums = matrix.sum(axis=1)
    row = int(np.abs(sums - 1).argmax())
    if abs(sums[row] - 1) > 1e-6:
        raise ValueError(f"Each row of {name} must sum to 1, but row {row} sums to {sums[row]:.6g}.")
    if np.linalg.svd(matrix, compute_uv=False)[-1] < SINGULAR:
        raise ValueError(f"{name} is singular: some true labels cannot be told apart from the given ones.")
    matrix.setflags(write=False)
    return matrix
