"""Independent flipping noise."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from noisyml.labels import Tag
from noisyml.noise.base import NoiseModel, RatesLike, check_rates, column_order, names_of
from noisyml.noise.blocks import SINGULAR, Block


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

    false_positive: RatesLike
    false_negative: RatesLike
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
        per_tag: list[Sized] = [rates for rates in self._rates() if rates.ndim]
        if tags is not None:
            per_tag.append(tags)
        if len({len(rates) for rates in per_tag}) > 1:
            lengths = " and ".join(str(len(rates)) for rates in per_tag)
            raise ValueError(f"IFN needs one false_positive and false_negative per tag, but got {lengths}.")
        if per_tag:
            added, missed = (np.broadcast_to(rates, len(per_tag[0])) for rates in self._rates())
            self._set(false_positive=added, false_negative=missed)
        self._set(tags=names_of(tags))
        self._refuse_singular()

    def _rates(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The checked false-positive and false-negative rates; without a dimension if they are scalars."""
        return np.asarray(self.false_positive), np.asarray(self.false_negative)

    def _refuse_singular(self) -> None:
        added, missed = self._rates()
        singular = np.flatnonzero(np.abs(1 - added - missed) < SINGULAR)
        if len(singular):
            tag = self.tags[singular[0]] if self.tags else int(singular[0])
            which = f" for tag {tag!r}" if added.ndim else ""
            raise ValueError(
                f"The noise model is singular: false_positive + false_negative is 1{which}, so the given "
                "label says nothing about the true one."
            )

    def _build_blocks(self) -> tuple[Block, ...]:
        added, missed = self._rates()
        if added.ndim == 0:
            raise ValueError(
                "An IFN with scalar rates does not know its number of tags. Give one rate per tag, "
                "or call for_tags(range(n))."
            )
        rates = zip(added, missed, strict=True)
        return tuple(Block.of_group([column], flip_matrix(*pair)) for column, pair in enumerate(rates))

    def for_tags(self, tags: Sequence[Tag]) -> Self:
        added, missed = self._rates()
        if added.ndim == 0:
            return type(self)(self.false_positive, self.false_negative, tags=tuple(tags))
        order = column_order(self.tags, len(added), tags, "The noise model")
        return type(self)(added[order], missed[order], tags=tuple(tags))
