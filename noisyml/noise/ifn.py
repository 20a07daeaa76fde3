"""Independent flipping noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from noisyml.labels import Tag
from noisyml.noise.base import NoiseModel, column_order, names_of
from noisyml.noise.blocks import SINGULAR, Block
from noisyml.noise.checks import check_rates


def flip_matrix(false_positive: float, false_negative: float) -> NDArray[np.float64]:
    return np.array([[1 - false_positive, false_positive], [false_negative, 1 - false_negative]])


@dataclass(frozen=True, eq=False)
class IFN(NoiseModel):
    """Independent flipping noise: each tag flips on its own.

    Parameters
    ----------
    false_positive : float, array-like of shape (n_tags,) or dict
        P(given 1 | true 0): for all tags, in column order, or by name.
    false_negative : float, array-like of shape (n_tags,) or dict
        P(given 0 | true 1), in the same forms.
    tags : tuple of str or int, default=None
        The tags' names, by which named labels are matched.

    Examples
    --------
    >>> IFN([0.25], [0.5]).matrix().tolist()
    [[0.75, 0.25], [0.5, 0.5]]
    """

    false_positive: Any
    false_negative: Any
    tags: tuple[Tag, ...] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        tags = self.tags
        for name in ("false_positive", "false_negative"):
            rates = getattr(self, name)
            if hasattr(rates, "keys") and any(isinstance(key, str) for key in list(rates.keys())):
                keys = list(rates.keys())
                tags = tuple(keys) if tags is None else tags
                rates = [rates[keys[index]] for index in column_order(keys, len(keys), tags, name)]
            self._set(**{name: check_rates(rates, name)})
        given: list[Any] = [self.false_positive, self.false_negative, tags]
        per_tag = [rates for rates in given if np.ndim(rates)]
        if len({len(rates) for rates in per_tag}) > 1:
            lengths = " and ".join(str(len(rates)) for rates in per_tag)
            raise ValueError(f"IFN needs one false_positive and false_negative per tag, but got {lengths}.")
        if per_tag:
            self._set(
                false_positive=np.broadcast_to(self.false_positive, len(per_tag[0])),
                false_negative=np.broadcast_to(self.false_negative, len(per_tag[0])),
            )
        self._set(tags=names_of(tags))
        self._refuse_singular()

    def _refuse_singular(self) -> None:
        singular = np.flatnonzero(np.abs(1 - self.false_positive - self.false_negative) < SINGULAR)
        if len(singular):
            tag = self.tags[singular[0]] if self.tags else int(singular[0])
            which = f" for tag {tag!r}" if np.ndim(self.false_positive) else ""
            raise ValueError(
                f"The noise model is singular: false_positive + false_negative is 1{which}, so the given "
                "label says nothing about the true one."
            )

    def _build_blocks(self) -> tuple[Block, ...]:
        if np.ndim(self.false_positive) == 0:
            raise ValueError(
                "An IFN with scalar rates does not know its number of tags. Give one rate per tag, "
                "or call for_tags(range(n))."
            )
        rates = zip(self.false_positive, self.false_negative, strict=True)
        return tuple(Block.of_group([column], flip_matrix(*pair)) for column, pair in enumerate(rates))

    def for_tags(self, tags: Sequence[Tag]) -> Self:
        if np.ndim(self.false_positive) == 0:
            return type(self)(self.false_positive, self.false_negative, tags=tuple(tags))
        order = column_order(self.tags, len(self.false_positive), tags, "The noise model")
        return type(self)(self.false_positive[order], self.false_negative[order], tags=tuple(tags))
