"""Seeded data and random noise models for tests."""

import itertools

import numpy as np
from scipy.special import expit

from noisyml import CCN, IFN, STSN, GroupNoise

GROUPS = [[3, 0], [1], [2, 4, 5]]
KINDS = ("ifn", "stsn", "group", "ccn")


def logistic_data(n_rows, n_tags=4, sharpness=8.0, seed=0, n_features=8):
    """X and true labels that follow a logistic model; high ``sharpness`` gives true anchors."""
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(n_features, n_tags))
    offsets = rng.uniform(0, 0.7, n_tags)
    X = rng.normal(size=(n_rows, n_features))
    chance = expit(sharpness * (X @ (directions / np.linalg.norm(directions, axis=0)) - offsets))
    return X, (rng.random(chance.shape) < chance).astype(np.int64)


def grouped_data(n_rows, seed=0, spread=0.25):
    """X and true labels with at most one tag in each of GROUPS, which the features nearly give away."""
    rng = np.random.default_rng(seed)
    Y = np.zeros((n_rows, 6), dtype=np.int64)
    for group in GROUPS:
        Y[:, group] = np.eye(len(group) + 1, len(group), k=-1)[rng.integers(len(group) + 1, size=n_rows)]
    return Y + spread * rng.normal(size=Y.shape), Y


def random_matrix(size, rng):
    return 0.6 * np.eye(size) + 0.4 * rng.dirichlet(np.ones(size), size)


def random_noise(kind, seed):
    """A noise model over six tags."""
    rng = np.random.default_rng(seed)
    if kind == "ifn":
        return IFN(rng.uniform(0, 0.3, 6), rng.uniform(0, 0.4, 6))
    if kind == "stsn":
        return STSN(GROUPS, rng.choice([0.1, 0.3, 0.4, 0.8], 3))
    if kind == "group":
        return GroupNoise(GROUPS, [random_matrix(len(group) + 1, rng) for group in GROUPS])
    sets = np.array(list(itertools.product([0, 1], repeat=6)))[[0, *(1 + rng.choice(63, 11, replace=False))]]
    return CCN(sets, random_matrix(12, rng))


def hamming_matrix(sets):
    return np.array([[np.mean(true != predicted) for predicted in sets] for true in sets])


def f1_matrix(sets):
    def loss(true, predicted):
        total = true.sum() + predicted.sum()
        return 1 - 2 * (true & predicted).sum() / total if total else 0.0

    return np.array([[loss(true, predicted) for predicted in sets] for true in sets])


def true_rates(Y, true):
    """Each tag's false-positive and false-negative rate on these rows, in the order of ``estimate.rates``."""
    return np.ravel(
        [(true < Y).sum(axis=0) / (true == 0).sum(axis=0), (true > Y).sum(axis=0) / true.sum(axis=0)], "F"
    )


def answers(true, rows):
    """``Y_verified`` for these rows."""
    verified = np.full(true.shape, np.nan)
    verified[rows] = true[rows]
    return verified


def holds(lower, value, upper):
    return np.asarray((lower <= value) & (value <= upper))
