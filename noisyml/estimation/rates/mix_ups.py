"""Mix-ups: one tag is given for another. ``anchors/groups.py`` finds them; here is what they imply."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from noisyml._base.state import Storable
from noisyml._base.types import Array
from noisyml.labels import Labels
from noisyml.noise import Block

LEAST_MIX_UP = 0.02  # a mix-up counts if even its lower bound is above this; a judgement


@dataclass(frozen=True)
class MixUp(Storable):
    """Of the rows with the true tag in ``column``, the share ``rate`` are given ``given_as`` instead.

    That is so with the probability ``chance``. If ``lower`` is above LEAST_MIX_UP, it counts as found.
    """

    column: int
    given_as: int
    rate: float
    lower: float
    upper: float
    chance: float = 1.0

    @property
    def is_found(self) -> bool:
        return self.lower > LEAST_MIX_UP

    @property
    def expected_rate(self) -> float:
        return self.rate * self.chance


def swap_matrix(mix_ups: Sequence[MixUp], n_tags: int, value: str = "rate") -> sparse.csc_array:
    """True tags × given tags, with each mix-up's ``value``."""
    places = np.array([(one.column, one.given_as) for one in mix_ups], dtype=np.intp).reshape(-1, 2)
    values = np.array([getattr(one, value) for one in mix_ups], dtype=np.float32)
    return sparse.csc_array((values, tuple(places.T)), shape=(n_tags, n_tags))


def families(mix_ups: Sequence[MixUp], n_tags: int) -> Array:
    """One number for each tag, shared by the tags whose errors go together through mix-ups."""
    return connected_components(swap_matrix(mix_ups, n_tags), directed=False)[1]


def rates_by_swaps(mix_ups: Sequence[MixUp], labels: Labels, value: str = "rate") -> tuple[Array, Array]:
    """The false-positive and the false-negative rate that the mix-ups alone give each tag."""
    swaps, n_given = swap_matrix(mix_ups, labels.shape[1], value), labels.values.sum(axis=0, dtype=np.int64)
    n_true = np.maximum(n_given - n_given @ swaps, 0)  # at the least
    return n_true @ swaps / np.maximum(labels.shape[0] - n_true, 1), swaps.sum(axis=1)


def net_of_swaps(
    blocks: Sequence[Block], mix_ups: Sequence[MixUp], labels: Labels, least: float
) -> list[Block]:
    """The blocks with slips alone: what the anchors saw of the mix-ups is taken out, down to ``least``."""
    if not mix_ups:
        return list(blocks)
    by_swaps, net = np.column_stack(rates_by_swaps(mix_ups, labels, "expected_rate")), []
    for block in blocks:
        if block.is_single:
            rates = block.matrix[[0, 1], [1, 0]]
            a, b = np.maximum(rates - by_swaps[block.columns[0]], np.minimum(rates, least))
            block = replace(block, matrix=np.array([[1 - a, a], [b, 1 - b]]))
        net.append(block)
    return net


def add_swaps(wrong: Array, labels: Labels, prior: Array, mix_ups: Sequence[MixUp]) -> Array:
    """Each cell's chance of being ``wrong`` by a slip, raised by its chance of being half of a swap.

    A given tag is there because it is true and was kept, or because a tag that is not given was taken for
    it. ``prior`` is P(true = 1) before the row's labels of those tags are seen. All are rows × tags.
    """
    if not mix_ups:
        return wrong
    swaps, expected = (swap_matrix(mix_ups, labels.shape[1], value) for value in ("rate", "expected_rate"))
    absent = prior * (labels.known & (labels.values == 0))
    swapped_in = absent @ swaps
    per_odds = labels.values / np.maximum(
        prior * (1 - swaps.sum(axis=1)) + swapped_in, np.finfo(np.float32).tiny
    )
    swapped = (absent @ expected) * per_odds + absent * (per_odds @ expected.T)
    return 1 - (1 - wrong) * (1 - np.minimum(swapped, 1))
