"""Simulated data with one class per row."""

import numpy as np


def make_classes(n_rows, n_classes=4, distance=3.0, seed=0):
    """X and the true classes: one normal cloud per class, each on an axis of its own."""
    rng = np.random.default_rng(seed)
    true = rng.integers(n_classes, size=n_rows)
    return distance * np.eye(n_classes)[true] + rng.normal(size=(n_rows, n_classes)), true


def pairs(n_classes, rate):
    return (1 - rate) * np.eye(n_classes) + rate * np.roll(np.eye(n_classes), 1, axis=1)


def uniform(n_classes, rate):
    return (1 - rate) * np.eye(n_classes) + rate * (1 - np.eye(n_classes)) / (n_classes - 1)


def corrupt(true, matrix, seed=0):
    draws = np.random.default_rng([seed, 1]).random((len(true), 1))
    return (draws > matrix.cumsum(axis=1)[true]).sum(axis=1).clip(max=len(matrix) - 1)


def only(values, rows):
    """``values`` in ``rows``, and NaN elsewhere."""
    kept = np.full(len(values), np.nan)
    kept[rows] = values[rows]
    return kept


def many_rare_classes(seed):
    """X, and the true and the given classes: 4 common ones and 30 of a row or two, with 20% uniform noise."""
    rng, shares = np.random.default_rng(seed), np.r_[np.ones(4), np.full(30, 0.005)]
    true = rng.choice(34, 1200, p=shares / shares.sum())
    return 3 * np.eye(34)[true] + rng.normal(size=(1200, 34)), true, corrupt(true, uniform(34, 0.2), seed)
