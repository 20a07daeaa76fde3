"""How many of some rows a model was trained on, told without keeping any of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.cpe.data.features import Features, FeaturesLike
from noisyml.cpe.devices import DeviceLike

# So few that two in five of all other rows also hit a set bit: a hit proves nothing of a single row.
BITS_PER_ROW = 2
LEAST_SHARE, STANDARD_ERRORS = 0.1, 4.0  # a smaller overlap hardly moves a score, or may be chance


@dataclass(frozen=True, eq=False)
class TrainedRows:
    """A set bit for the hash of each training row's features, packed.

    ``repeats`` is the share of those rows that equal another one. A new row is as likely to equal one.
    """

    bits: NDArray[np.uint8]
    repeats: float

    @classmethod
    def of(cls, X: FeaturesLike, device: DeviceLike) -> Self:
        hashes = _hashes(X, device)
        bits = np.zeros(8 * (1 + BITS_PER_ROW * len(hashes) // 8), dtype=bool)
        bits[hashes % len(bits)] = True
        return cls(np.packbits(bits), float(pd.Index(hashes).duplicated(keep=False).mean()))

    def share_among(self, X: FeaturesLike, device: DeviceLike) -> float:
        """The share of these rows that were training rows; 0 unless that is notable and beyond chance."""
        bits, hashes = np.unpackbits(self.bits), _hashes(X, device)
        by_chance = self.repeats + (1 - self.repeats) * float(bits.mean())
        # Equal rows hit or miss together.
        n_rows = len(hashes) ** 2 / np.square(np.unique(hashes, return_counts=True)[1]).sum()
        excess = bits[hashes % len(bits)].mean() - by_chance
        if excess <= STANDARD_ERRORS * np.sqrt(by_chance * (1 - by_chance) / n_rows):
            return 0.0
        share = float(excess / (1 - by_chance))
        return share if share >= LEAST_SHARE else 0.0


def _hashes(X: FeaturesLike, device: DeviceLike) -> NDArray[np.uint64]:
    return pd.util.hash_array(Features(X, device).fingerprints)
