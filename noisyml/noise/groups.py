"""Noise within groups of similar tags, of which a row has at most one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._base.messages import TAG_GROUPS, Message
from noisyml._base.types import TagGroups
from noisyml.labels import Tag, resolve_groups
from noisyml.noise.base import NoiseModel, check_matrix, check_rates, column_order, names_of
from noisyml.noise.blocks import SINGULAR, Block
from noisyml.noise.ifn import flip_matrix


def switch_matrix(size: int, sigma: float) -> NDArray[np.float64]:
    """The STSN matrix of a group of ``size`` tags, over the states "no tag, tag 1, …"."""
    if size == 1:
        return flip_matrix(sigma, sigma)
    matrix = np.zeros((size + 1, size + 1))
    matrix[1:, 1:] = sigma / (size - 1)
    np.fill_diagonal(matrix, 1 - sigma)
    matrix[0, 0] = 1
    return matrix


def singular_sigma(size: int) -> float:
    """The σ at which the tags of a group cannot be told apart; its eigenvalue is 1 − σ / this."""
    return 0.5 if size == 1 else (size - 1) / size


class _GroupedNoise(NoiseModel):
    """A model with one block for each group of a partition of the tags."""

    tag_groups: TagGroups

    def _check_groups(self) -> None:
        groups = self.tag_groups
        if isinstance(groups, str) or any(np.isscalar(group) for group in groups) or len(groups) == 0:
            raise ValueError(
                Message(TAG_GROUPS, f" must be a list of lists, such as [[0, 1], [2]], not {groups!r}.")
            )
        groups = tuple(tuple(tag if isinstance(tag, str) else int(tag) for tag in group) for group in groups)
        listed = list(dict.fromkeys(tag for group in groups for tag in group))
        tags = self.tags
        if tags is None and any(isinstance(tag, str) for tag in listed):
            tags = tuple(listed)
        self._set(tag_groups=groups, tags=names_of(tags))
        self._columns()

    def _columns(self) -> tuple[tuple[int, ...], ...]:
        numbers = (int(tag) for group in self.tag_groups for tag in group)
        tags = self.tags or range(1 + max(numbers, default=0))
        return resolve_groups(self.tag_groups, tuple(tags), complete=True)

    def for_tags(self, tags: Sequence[Tag]) -> Self:
        groups = self._columns()
        if self.tags is not None and names_of(tags) is not None:
            groups = tuple(tuple(self.tags[column] for column in group) for group in groups)  # type: ignore[misc]
        elif any(isinstance(tag, str) for group in self.tag_groups for tag in group):
            raise ValueError(
                Message(
                    TAG_GROUPS,
                    " holds names, but the labels have none. Pass the labels as a DataFrame or as lists of "
                    "names, or give the groups as column numbers.",
                )
            )
        column_order(self.tags, self.n_tags, tags, "The noise model")
        same_columns = self.tags is None or self.tags == tuple(tags)
        changes = {"tag_groups": self.tag_groups if same_columns else groups, "tags": tuple(tags)}
        return replace(self, **changes)  # type: ignore[type-var]


@dataclass(frozen=True, eq=False)
class STSN(_GroupedNoise):
    """Similar-tag switching noise.

    With probability ``sigma`` a group's active tag is switched for another of the group, chosen uniformly.
    A group of one flips both ways at that rate.

    Parameters
    ----------
    tag_groups : list of lists of str or int
        A partition of the tags, by column number or by name.
    sigma : float or array-like of shape (n_groups,)
        The probability of a switch.
    tags : tuple of str or int, default=None
        The tags' names, by which named labels are matched.
    """

    has_switching_rates = True

    tag_groups: TagGroups
    sigma: ArrayLike
    tags: tuple[Tag, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self._check_groups()
        self._set(sigma=check_rates(self.sigma, "sigma"))
        if np.ndim(self.sigma) and np.size(self.sigma) != len(self.tag_groups):
            raise ValueError(f"sigma has {np.size(self.sigma)} values for {len(self.tag_groups)} tag groups.")
        for group, sigma in zip(self.tag_groups, self._sigmas(), strict=True):
            if abs(sigma - singular_sigma(len(group))) < SINGULAR:
                raise ValueError(
                    f"The noise model is singular: at sigma = {sigma:.4g} the given labels of the group "
                    f"{list(group)} say nothing about which of its states is true."
                )

    def _sigmas(self) -> NDArray[np.float64]:
        return np.broadcast_to(np.asarray(self.sigma), len(self.tag_groups))

    def _build_blocks(self) -> tuple[Block, ...]:
        pairs = zip(self._columns(), self._sigmas(), strict=True)
        return tuple(Block.of_group(group, switch_matrix(len(group), sigma)) for group, sigma in pairs)

    def for_tags(self, tags: Sequence[Tag]) -> Self:
        return replace(super().for_tags(tags), sigma=self._sigmas())


@dataclass(frozen=True, eq=False)
class GroupNoise(_GroupedNoise):
    """A free confusion matrix for each group of ``tag_groups``, a partition of the tags.

    A group of g tags has a (g + 1) × (g + 1) matrix of P(given state | true state), over the states
    "no tag", then the group's tags in their listed order.

    Parameters
    ----------
    tag_groups : list of lists of str or int
        A partition of the tags, by column number or by name.
    matrices : list of array-like
        One for each group, with true states in rows.
    tags : tuple of str or int, default=None
        The tags' names, by which named labels are matched.
    """

    tag_groups: TagGroups
    matrices: Sequence[ArrayLike]
    tags: tuple[Tag, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self._check_groups()
        if len(self.matrices) != len(self.tag_groups):
            raise ValueError(f"Got {len(self.matrices)} matrices for {len(self.tag_groups)} tag groups.")
        matrices = tuple(
            check_matrix(matrix, len(group) + 1, f"the matrix of the group {list(group)}")
            for group, matrix in zip(self.tag_groups, self.matrices, strict=True)
        )
        self._set(matrices=matrices)

    def _build_blocks(self) -> tuple[Block, ...]:
        return tuple(map(Block.of_group, self._columns(), map(np.asarray, self.matrices)))
