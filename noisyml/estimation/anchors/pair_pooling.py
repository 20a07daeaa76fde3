"""The posterior of the two rates at which a pair's tags are given for each other.

Pairs are unlike tags: most are not mixed up at all, however noisy the others are, and which of the two comes
first means nothing. So each *population* has a share of mixed-up pairs, which are so one way or both ways, at
about one rate. A group of more than two tags spreads that rate over its pairs. The populations are weighed by
how well they explain all pairs together.
"""

import numpy as np
from scipy.special import ndtr, softmax

from noisyml._base.threads import one_blas_thread
from noisyml._base.types import Array
from noisyml.estimation.anchors.pooling import CENTRES, LEAST_DEVIATION, TYPICAL_RATE, Candidates
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP

# These values are judgements. Each key of a dict has its prior probability.
SHARES = {0.02: 0.5, 0.3: 0.3, 0.9: 0.2}  # of the pairs that are mixed up
GROUP_SIZES = {2: 0.6, 3: 0.25, 4: 0.15}
SPREAD = 0.2  # the rates' standard deviation, relative to their centre
ODD_PAIR = 0.2  # the chance that a mixed-up pair has a kind and a rate of its own
# The rarer twin's true share of the pair: equally likely ones, of which half are even on a logarithmic scale.
TWIN_SHARES = np.concatenate([np.geomspace(0.002, 0.5, 100), np.linspace(0.005, 0.5, 80), np.full(20, 0.5)])
LOOK_ALIKE = 0.05  # the chance that two tags of their own look the same to features that find both
DILUTED = 0.25  # they do anyway if less than this share of the rarer one's rows truly have it


@one_blas_thread()
def through_impure_anchors(log_likelihood: Array, first: Candidates, second: Candidates) -> Array:
    """The true rates' likelihood, from that of the apparent rates; both are pairs × first × second."""
    size = first.grid.shape[1]
    impure = [side.apparent_given_true()[:, size:] for side in (first, second)]
    for side, apparent in zip((first, second), impure, strict=True):  # a classifier has a few sure mistakes
        apparent[:, 0] = (apparent[:, 0] - np.diff(np.exp(-side.edges / LEAST_MIX_UP))) / 2
    return np.asarray(impure[0] @ (np.exp(log_likelihood) + 1e-30) @ impure[1].mT)


def twin_likelihood(is_first: Array, a: Array, b: Array) -> Array:
    """``a`` × ``b``: how well these rates explain twins, and the share of their rows given the first."""
    share, true = is_first.mean(), np.concatenate([TWIN_SHARES, 1 - TWIN_SHARES])
    variance = share * (1 - share) / len(is_first) + LEAST_DEVIATION**2
    given = a[:, None, None] * (1 - true) + (1 - b[:, None]) * true
    kept = np.where(
        given < 0.5, (1 - b[:, None]) * true / given, (1 - a[:, None, None]) * (1 - true) / (1 - given)
    )
    as_twins = np.where(kept < DILUTED, 1, LOOK_ALIKE)
    return np.asarray((as_twins * np.exp(-np.square(given - share) / (2 * variance))).mean(axis=2) + 1e-30)


@one_blas_thread()
def pair_posterior(likelihood: Array, first: Candidates, second: Candidates) -> Array:
    """The true rates' posterior; it and their ``likelihood`` are pairs × first × second."""
    zero = np.eye(1, first.grid.shape[1])

    def around(centres: Array) -> tuple[Array, Array]:
        deviation = np.maximum(LEAST_DEVIATION, SPREAD * centres)[:, None]
        one, other = (
            np.diff(ndtr((s.edges[:, None] - centres[:, None]) / deviation)) for s in (first, second)
        )
        return one[..., None], other[..., None, :]

    (one, other), clean = around(CENTRES), zero.T * zero
    both_ways = sum(
        weight * np.multiply(*around(CENTRES / ((size - 1) * (1 - CENTRES) + CENTRES)))
        for size, weight in GROUP_SIZES.items()
    )
    mixed = np.concatenate([(one * zero + zero.T * other) / 2, both_ways], axis=1)  # by kind and centre
    prior = np.tile(softmax(-CENTRES / TYPICAL_RATE), 2) / 2
    mixed = (1 - ODD_PAIR) * mixed + ODD_PAIR * np.einsum("k,pkab->pab", prior, mixed)[:, None]
    shares, if_mixed = np.array(list(SHARES))[:, None], np.einsum("pkab,pab->pk", mixed, likelihood)
    own = (1 - shares) * likelihood[:, :1, :1] + shares * if_mixed[:, None]
    weights = softmax(np.log(own).sum(axis=0) + np.log(np.outer(list(SHARES.values()), prior)))
    by_others = weights / own  # pairs × shares × (kinds and centres)
    posterior = likelihood * (
        np.einsum("pk,pkab->pab", (by_others * shares).sum(axis=1), mixed)
        + (by_others * (1 - shares)).sum(axis=(1, 2))[:, None, None] * clean
    )
    return np.asarray(posterior / posterior.sum(axis=(1, 2), keepdims=True))
