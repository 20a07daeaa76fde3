"""Rows whose true probabilities are known, and decisions and risks found by listing every label set."""

from functools import reduce
from types import SimpleNamespace

import numpy as np
import pandas as pd

from noisyml import NoiseEstimate
from noisyml.diagnostics.bounds.decisions import OutOfFold, plug_in
from noisyml.diagnostics.bounds.given_rates import read_boxes
from noisyml.estimation.rates.rate import Rate
from noisyml.losses import as_loss

GROUPS = [[0, 3], [1, 2, 4]]


def world(noise, n_rows, seed, concentration=None):
    """True labels from independent blocks, given ones, and an estimate with perfect rates and CPE."""
    rng = np.random.default_rng(seed)
    laws, true, proba = [], np.zeros((n_rows, noise.n_tags), int), np.zeros((n_rows, noise.n_tags))
    for block in noise.blocks:
        weights = np.full(len(block.states), 0.7) if concentration is None else concentration[::-1]
        laws.append(rng.dirichlet(weights, n_rows))
        true[:, block.columns] = block.states[
            (rng.random((n_rows, 1)) > laws[-1].cumsum(axis=1)[:, :-1]).sum(axis=1)
        ]
        proba[:, block.columns] = laws[-1] @ block.matrix @ block.states
    given = noise.corrupt(true, random_state=seed)
    return SimpleNamespace(laws=laws, true=true, given=given, estimate=fixed_estimate(noise, proba))


def fixed_estimate(noise, proba):
    boxes = read_boxes(noise)[1]
    entries = [
        Rate(box.target, _parameter(box, cell), index, cell, float(value), "fixed")
        for index, box in enumerate(boxes)
        for cell, value in zip(box.cells, box.rates, strict=True)
    ]
    return NoiseEstimate(
        noise=noise,
        entries=tuple(entries),
        tags=tuple(range(noise.n_tags)),
        n_rows=len(proba),
        method="known",
        proba=proba,
    )


def _parameter(box, cell):
    if cell is None:
        return "sigma"
    return ("false_positive", "false_negative")[cell[0]] if box.block.is_single else f"{cell[0]} -> {cell[1]}"


def loss_matrix(loss, sets):
    """True sets in rows and predictions in columns, from the definitions."""
    hits, sizes = sets @ sets.T, sets.sum(axis=1)[:, None] + sets.sum(axis=1)
    if loss == "hamming":
        return (sizes - 2 * hits) / sets.shape[1]
    return np.where(sizes == 0, 0, 1 - 2 * hits / np.maximum(sizes, 1))


def joint(laws):
    """Rows × label sets, for independent blocks."""
    return reduce(lambda left, right: (left[:, :, None] * right[:, None]).reshape(len(left), -1), laws)


def best_sets(loss, noise, proba):
    """The plug-in decisions: by listing for the Hamming loss, whose signed weights need no repair."""
    given = OutOfFold(None, proba).given_states(noise.blocks)
    if loss == "f1":
        return plug_in(as_loss(loss), noise.blocks, given)
    sets = noise.label_space()
    return sets[(joint(given) @ np.linalg.inv(noise.matrix()) @ loss_matrix(loss, sets)).argmin(axis=1)]


def regrets(loss, noise, laws, predicted):
    """Each row's expected loss of ``predicted``, less the least that any label set has."""
    sets = noise.label_space()
    risks = joint(laws) @ loss_matrix(loss, sets)
    own = pd.MultiIndex.from_arrays(sets.T).get_indexer(pd.MultiIndex.from_arrays(predicted.T.astype(int)))
    return risks[np.arange(len(own)), own] - risks.min(axis=1)
