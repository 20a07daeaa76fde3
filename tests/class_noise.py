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
