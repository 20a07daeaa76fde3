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

from noisyml._base.threads import map_in_threads, one_blas_thread
from noisyml._base.types import Array

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
CENTRES = np.arange(0.02, 0.9, 0.02)  # the rates that a population can be centred on
SPREADS = (0.0, 0.2, 0.45)  # its possible standard deviations, relative to the centre
LEAST_DEVIATION = 0.01  # half the step between centres, so that rates between two of them are covered
WIDEST_CENTRE = 0.3  # above this centre, the standard deviation grows no further
TYPICAL_RATE = 0.25  # the mean of the exponential prior on a centre, and on an odd tag's rate
ODD_TAG = 0.02  # the chance that a tag is unlike its population
IMPURE_TAG = 0.85  # the chance that a tag's anchors are impure, in a population where that happens
# The mean share of anchors that are not truly sure is IMPURITY times the misranking probability to this
# power. That probability is taken halfway between the tag's own and the mean of all tags.
IMPURITY, IMPURITY_POWER = 1.6, 1.5
# With verified cells, every candidate keeps this likelihood relative to the best, so that they can overrule
# the curve.
MISLEADING_CURVE = 1e-3
LEAST_LIKELIHOOD = 1e-30  # the same without verified cells, where it only guards against underflow
TAGS_AT_ONCE = 32  # each has a likelihood for every pair of populations, so this bounds the memory
# The prior weight of each population, up to a common factor. "each spread" counts once for each of SPREADS.
PRIOR = {"none": 0.12, "none, impure": 0.28, "half": 0.02, "each spread": 0.15, "common, impure": 0.15}


@dataclass(frozen=True)
class Candidates:
    """The values that one kind of rate may take for each tag, and what else is known of it."""

    grid: Array  # Tags × candidates: the candidate values. A rate that is fixed has a constant row.
    # tags: the chance that a typical row at this end of the ranking truly belongs to the other end
    misranking: Array
    # tags × 2: the number of errors, and of verified cells that could have shown one
    verified: NDArray[np.int64]

    @classmethod
    def absent(cls, n_tags: int) -> "Candidates":
        """A stand-in for the second kind of rate, where a model has only one: always 0."""
        return cls(np.zeros((n_tags, 1)), np.zeros(n_tags), np.zeros((n_tags, 2), dtype=np.int64))

    def take(self, tags: slice) -> "Candidates":
        return Candidates(self.grid[tags], self.misranking[tags], self.verified[tags])

    @property
    def edges(self) -> Array:
        """The ends of the stretch of rates that each candidate stands for. Tags × (candidates + 1)."""
        middles = (self.grid[:, 1:] + self.grid[:, :-1]) / 2
        return np.hstack([self.grid[:, :1], middles, self.grid[:, -1:]])

    def apparent_given_true(self) -> Array:
        """The chance that the anchors show each apparent rate, given the true rate.

        Pure anchors show the true rate, and impure ones a higher one. Each true rate is also weighed by the
        likelihood of the verified cells. The shape is tags × (2 · candidates) × candidates: the middle axis
        lists the true rates with pure anchors, then again with impure ones.
        """
        size = self.grid.shape[1]
        scale = IMPURITY * ((self.misranking + self.misranking.mean()) / 2) ** IMPURITY_POWER
        excess = np.maximum(self.edges[:, None] - self.grid[:, :, None], 0)
        added = -np.diff(np.exp(-excess / (scale[:, None] * (1 - self.grid) + 1e-9)[:, :, None]))
        pure = np.broadcast_to(np.eye(size), added.shape)
        impure = np.where(self._fixed[:, None, None], pure, (1 - IMPURE_TAG) * pure + IMPURE_TAG * added)
        verified_likelihood = binom.logpmf(
            self.verified[:, :1], self.verified[:, 1:], self.grid.clip(1e-4, 1 - 1e-4)
        )
        verified_likelihood = np.exp(verified_likelihood - verified_likelihood.max(axis=1, keepdims=True))
        return np.concatenate([pure, impure], axis=1) * np.tile(verified_likelihood, 2)[:, :, None]

    def populations(self, shared: bool) -> tuple[Array, Array]:
        """Each population's prior weight, and the chance that it gives a tag each true rate.

        The second is tags × populations × (2 · candidates), with the true rates listed as in
        ``apparent_given_true``. With ``shared``, populations whose tags differ are left out.
        """
        edges, centres = self.edges[:, None], CENTRES[:, None]
        odd = -np.diff(np.exp(-edges / TYPICAL_RATE))
        zero = np.broadcast_to(np.eye(1, odd.shape[2]), odd.shape)
        by_centre = np.exp(-CENTRES / TYPICAL_RATE) / np.exp(-CENTRES / TYPICAL_RATE).sum()

        def around(spread: float) -> Array:
            deviation = np.maximum(LEAST_DEVIATION, spread * np.minimum(centres, WIDEST_CENTRE))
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


@one_blas_thread()
def pooled_posterior(log_likelihood: Array, first: Candidates, second: Candidates, shared: bool) -> Array:
    """The true rates' posterior, from the apparent rates' likelihood; both are tags × first × second."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=(1, 2), keepdims=True))
    # Verified cells can overrule a curve, which misleads where errors depend on the features.
    floor = np.where(first.verified[:, 1] + second.verified[:, 1] > 0, MISLEADING_CURVE, LEAST_LIKELIHOOD)[
        :, None, None
    ]
    likelihood = first.apparent_given_true() @ (likelihood + floor) @ second.apparent_given_true().mT
    chunks = [slice(start, start + TAGS_AT_ONCE) for start in range(0, len(likelihood), TAGS_AT_ONCE)]

    def by_populations(tags: slice) -> tuple[Array, Array, Array]:
        """Both kinds' populations, and the probability of each tag's counts under each pair of them."""
        first_masses, second_masses = (kind.take(tags).populations(shared)[1] for kind in (first, second))
        return first_masses, second_masses, first_masses @ likelihood[tags] @ second_masses.mT + 1e-300

    def prior_from_others(tags: slice) -> Array:
        first_masses, second_masses, own = by_populations(tags)
        return first_masses.mT @ (weights / own) @ second_masses

    log_weights = np.log(np.outer(*(kind.take(slice(1)).populations(shared)[0] for kind in (first, second))))
    log_weights += sum(map_in_threads(lambda tags: np.log(by_populations(tags)[2]).sum(axis=0), chunks))
    weights = np.exp(log_weights - log_weights.max())
    posterior = likelihood * np.concatenate(map_in_threads(prior_from_others, chunks))
    posterior = posterior.reshape(len(posterior), 2, first.grid.shape[1], 2, -1).sum(axis=(1, 3))
    return posterior / posterior.sum(axis=(1, 2), keepdims=True)
