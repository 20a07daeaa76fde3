"""Random noise models, and the bounds' formulas written out with dense matrices."""

import numpy as np

from noisyml import CCN, IFN, STSN, GroupNoise

GROUPS = [[3, 0], [1, 4, 5], [2]]
SETS = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 1], [1, 1, 1]]
KINDS = ("ifn", "stsn", "group", "ccn")


def stochastic(size, rng):
    return 0.7 * np.eye(size) + 0.3 * rng.dirichlet(np.ones(size), size)


def random_model(kind, rng):
    if kind == "ifn":
        return IFN(rng.uniform(0, 0.3, 3), rng.uniform(0, 0.4, 3))
    if kind == "stsn":
        return STSN(GROUPS, rng.uniform(0, 0.4, 3) + 0.6 * (rng.random(3) < 0.2))
    if kind == "group":
        return GroupNoise([[2, 0], [1]], [stochastic(3, rng), stochastic(2, rng)])
    return CCN(SETS, stochastic(len(SETS), rng))


def factors(loss, sets):
    """A, B and t, straight from their definitions."""
    sets, n_tags = np.asarray(sets, dtype=float), len(sets[0])
    if loss == "hamming":
        return sets.T, (1 - 2 * sets.T) / n_tags, sets.mean(axis=1)
    count = sets.sum(axis=1)
    pairs = [(tag, size) for tag in range(n_tags) for size in range(1, int(count.max()) + 1)]
    A = [count == 0] + [(count == size) * sets[:, tag] for tag, size in pairs]
    B = [-1.0 * (count == 0)] + [-2 * sets[:, tag] / (size + count) for tag, size in pairs]
    return np.array(A, dtype=float), np.array(B), np.ones(len(sets))


def formulas(algorithm, C, C_hat, A, B, n_tags, regret):
    """The surrogate and noise terms of Theorems 6 and 8, and the sharp term."""
    norm, inverse = np.linalg.norm, np.linalg.inv
    outer = 2 * norm(B, axis=0).max()
    surrogate = outer * norm(A, 1) * norm(inverse(C_hat.T), 1) * np.sqrt(2 * regret)
    noise = outer * norm(A, 2) * norm(inverse(C.T) - inverse(C_hat.T), 2)
    sharp = np.ptp((C @ inverse(C_hat) - np.eye(len(C))) @ A.T @ B, axis=1).max()
    return surrogate * (2 * n_tags if algorithm == "ncefp" else 1), noise, sharp
