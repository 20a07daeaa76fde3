"""The posterior of the two rates at which a pair's tags are given for each other.

Pairs are unlike tags: most are not mixed up at all, however noisy the others are, and which of the two comes
first means nothing. So each *population* has a share of mixed-up pairs, which are so one way or both ways, at
about one rate. The populations are weighed by how well they explain all pairs together.
"""

import numpy as np
from scipy.special import ndtr, softmax

from noisyml._base.threads import one_blas_thread
from noisyml._base.types import Array
from noisyml.estimation.anchors.pooling import CENTRES, LEAST_DEVIATION, TYPICAL_RATE, Candidates
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP

# These values are judgements.
SHARES = {0.02: 0.5, 0.3: 0.3, 0.9: 0.2}  # of the pairs that are mixed up, each with its prior probability
SPREAD = 0.2  # the rates' standard deviation, relative to their centre
ODD_PAIR = 0.2  # the chance that a mixed-up pair has a kind and a rate of its own


@one_blas_thread()
def pair_posterior(log_likelihood: Array, first: Candidates, second: Candidates) -> Array:
    """The true rates' posterior, from the apparent rates' likelihood; both are pairs × first × second."""
    size, centres = first.grid.shape[1], CENTRES[:, None]
    impure = [side.apparent_given_true()[:, size:] for side in (first, second)]
    for side, apparent in zip((first, second), impure, strict=True):  # a classifier has a few sure mistakes
        apparent[:, 0] = (apparent[:, 0] - np.diff(np.exp(-side.edges / LEAST_MIX_UP))) / 2
    likelihood = impure[0] @ (np.exp(log_likelihood) + 1e-30) @ impure[1].mT
    deviation, zero = np.maximum(LEAST_DEVIATION, SPREAD * centres), np.eye(1, size)
    one, other = (np.diff(ndtr((side.edges[:, None] - centres) / deviation)) for side in (first, second))
    one, other, clean = one[..., None], other[..., None, :], zero.T * zero
    mixed = np.concatenate([(one * zero + zero.T * other) / 2, one * other], axis=1)  # by kind and centre
    prior = np.tile(softmax(-CENTRES / TYPICAL_RATE), 2) / 2
    mixed = (1 - ODD_PAIR) * mixed + ODD_PAIR * np.einsum("k,pkab->pab", prior, mixed)[:, None]
    shares = np.array(list(SHARES))[:, None]
    own = (1 - shares) * likelihood[:, :1, :1] + shares * np.einsum("pkab,pab->pk", mixed, likelihood)[
        :, None
    ]
    weights = softmax(np.log(own).sum(axis=0) + np.log(np.outer(list(SHARES.values()), prior)))
    by_others = weights / own  # pairs × shares × (kinds and centres)
    posterior = likelihood * (
        np.einsum("pk,pkab->pab", (by_others * shares).sum(axis=1), mixed)
        + (by_others * (1 - shares)).sum(axis=(1, 2))[:, None, None] * clean
    )
    return posterior / posterior.sum(axis=(1, 2), keepdims=True)
