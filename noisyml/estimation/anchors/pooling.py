"""Letting tags share what they know about their rates, as far as the data say that they are alike.

The rates of one kind are taken to come from one *population*, which is one of:

- no such errors, or errors in half the tags;
- rates around an unknown centre, with an unknown spread;
- no errors or one common rate, seen through impure anchors, which add an exponential amount to each tag.

Each population is weighed by how well it explains all tags together. So a tag with anchors keeps its own
rate, a tag without borrows the others', and hard tags beside clean ones are not mistaken for noisy ones.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr
from scipy.stats import binom

Array = NDArray[np.float64]

CENTRES = np.arange(0.02, 0.9, 0.02)
SPREADS = (0.0, 0.2, 0.45)  # relative to the centre
TYPICAL_RATE = 0.25  # a rate's prior falls by e with each such step
ODD_TAG = 0.02  # the chance that a tag is unlike its population
IMPURE_TAG = 0.85  # the chance that a tag's anchors are impure, in a population where that happens
IMPURITY = 1.6  # the mean impurity is this times doubt^1.5
PRIOR = {"none": 0.12, "none, impure": 0.28, "half": 0.02, "each spread": 0.15, "common, impure": 0.15}


@dataclass(frozen=True)
class Candidates:
    """One kind of rate: its ``grid`` (tags × values), and per tag what else is known of it.

    ``doubt`` is how unsure the tag's typical row is at this end of the ranking. ``verified`` is
    tags × (errors, cells). A rate that is fixed has a constant row in the grid.
    """

    grid: Array
    doubt: Array
    verified: NDArray[np.int64]

    @classmethod
    def absent(cls, n_tags: int) -> "Candidates":
        return cls(np.zeros((n_tags, 1)), np.zeros(n_tags), np.zeros((n_tags, 2), dtype=np.int64))

    @property
    def edges(self) -> Array:
        middles = (self.grid[:, 1:] + self.grid[:, :-1]) / 2
        return np.hstack([self.grid[:, :1], middles, self.grid[:, -1:]])

    def appearance(self) -> Array:
        """Tags × (pure, then impure true rates) × apparent rates, times the verified cells' likelihood."""
        size = self.grid.shape[1]
        scale = IMPURITY * ((self.doubt + self.doubt.mean()) / 2) ** 1.5
        excess = np.maximum(self.edges[:, None] - self.grid[:, :, None], 0)
        added = -np.diff(np.exp(-excess / (scale[:, None] * (1 - self.grid) + 1e-9)[:, :, None]))
        pure = np.broadcast_to(np.eye(size), added.shape)
        impure = np.where(self._fixed[:, None, None], pure, (1 - IMPURE_TAG) * pure + IMPURE_TAG * added)
        checked = binom.logpmf(self.verified[:, :1], self.verified[:, 1:], self.grid.clip(1e-4, 1 - 1e-4))
        checked = np.exp(checked - checked.max(axis=1, keepdims=True))
        return np.concatenate([pure, impure], axis=1) * np.tile(checked, 2)[:, :, None]

    def populations(self, shared: bool) -> tuple[Array, Array]:
        """Each population's prior, and its mass on (pure, then impure) rates: tags × populations × rates."""
        edges, centres = self.edges[:, None], CENTRES[:, None]
        odd = -np.diff(np.exp(-edges / TYPICAL_RATE))
        zero = np.broadcast_to(np.eye(1, odd.shape[2]), odd.shape)
        by_centre = np.exp(-CENTRES / TYPICAL_RATE) / np.exp(-CENTRES / TYPICAL_RATE).sum()

        def around(spread: float) -> Array:
            deviation = np.maximum(0.01, spread * np.minimum(centres, 0.3))
            return np.diff(ndtr((edges - centres) / deviation)) / ndtr(centres / deviation)

        common = around(0)
        pure = [
            ([PRIOR["none"]], zero),
            (by_centre * PRIOR["each spread"] * (len(SPREADS) if shared else 1), common),
        ]
        if not shared:
            pure += [(by_centre * PRIOR["each spread"], around(spread)) for spread in SPREADS[1:]]
            pure += [([PRIOR["half"]], (zero + odd) / 2)]
        impure = [([PRIOR["none, impure"]], zero), (by_centre * PRIOR["common, impure"], common)]
        parts = [np.concatenate([mass, 0 * mass], axis=2) for _, mass in pure]
        parts += [np.concatenate([0 * mass, mass], axis=2) for _, mass in impure]
        masses = (1 - ODD_TAG) * np.concatenate(parts, axis=1) + ODD_TAG * np.concatenate(
            [odd, 0 * odd], axis=2
        )
        masses[self._fixed] = np.eye(1, masses.shape[2])  # a fixed rate says nothing about its population
        return np.concatenate([prior for prior, _ in pure + impure]), masses

    @property
    def _fixed(self) -> NDArray[np.bool_]:
        return self.grid[:, 0] == self.grid[:, -1]


def rate_grid(caps: Array, size: int) -> Array:
    """Tags × size candidate rates from 0 to each cap, denser near both ends."""
    return caps[:, None] * (1 - np.cos(np.linspace(0, np.pi, size))) / 2


def pooled_posterior(log_likelihood: Array, first: Candidates, second: Candidates, shared: bool) -> Array:
    """The true rates' posterior, from the apparent rates' likelihood; both are tags × first × second."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=(1, 2), keepdims=True))
    # Verified cells can overrule a curve, which misleads where errors depend on the features.
    overruled = np.where(first.verified[:, 1] + second.verified[:, 1] > 0, 1e-3, 1e-30)[:, None, None]
    likelihood = first.appearance() @ (likelihood + overruled) @ second.appearance().mT
    (first_prior, first_masses), (second_prior, second_masses) = (
        first.populations(shared),
        second.populations(shared),
    )

    def fit(tag: int) -> Array:
        """The probability of one tag's counts under each pair of populations."""
        return first_masses[tag] @ likelihood[tag] @ second_masses[tag].T + 1e-300

    tags = range(len(likelihood))
    log_weights = np.log(np.outer(first_prior, second_prior)) + sum(np.log(fit(tag)) for tag in tags)
    weights = np.exp(log_weights - log_weights.max())
    posterior = likelihood * [first_masses[tag].T @ (weights / fit(tag)) @ second_masses[tag] for tag in tags]
    posterior = posterior.reshape(len(tags), 2, first.grid.shape[1], 2, -1).sum(axis=(1, 3))
    return posterior / posterior.sum(axis=(1, 2), keepdims=True)
