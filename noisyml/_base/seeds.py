"""One random generator from any kind of seed."""

from collections.abc import Sequence

import numpy as np

from noisyml._base.types import Seed


def as_generator(random_state: Seed | Sequence[int]) -> np.random.Generator:
    """A ``Generator`` for a seed. Drawing from it advances a ``Generator`` or ``RandomState`` passed in."""
    if isinstance(random_state, np.random.RandomState):  # default_rng takes one only from NumPy 2.2 on
        return np.random.Generator(random_state._bit_generator)
    return np.random.default_rng(random_state)


def draw_seed(random_state: Seed) -> int:
    """One integer from any kind of seed."""
    return int(as_generator(random_state).integers(2**31))
