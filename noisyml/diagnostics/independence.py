"""Tests, on verified rows, that errors depend on nothing but the true label.

Under the noise model, the rows that share a block's true state (a *stratum*) are equally likely to be
wrong in that block, whatever their features and whatever happened in other blocks. Every test compares
rows within strata, so none relies on the estimated rates. Each returns p-values by name, not yet adjusted.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import special, stats

from noisyml._base.types import Array

FEWEST_ERRORS = 5  # a GLM needs this many wrong cells, and as many right ones
MOST_DIRECTIONS = 20
ERRORS_PER_DIRECTION = 3
EXACT_PAIRS = 30  # the likeliest pairs get an exact p-value; the others count as 1
MOST_PAIRED = 500  # only the strata with most errors are paired; the rest have little power
ENOUGH_EXCEEDANCES = 10


@dataclass(frozen=True, eq=False)
class Stratum:
    """The verified rows with one true state of one block, and whether each was given wrongly."""

    block: int
    state: int
    rows: Array
    wrong: Array

    @cached_property
    def n_rarer(self) -> int:
        """The number of wrong rows or of right ones, whichever is smaller."""
        return int(min(self.wrong.sum(), (~self.wrong).sum()))

    @cached_property
    def residuals(self) -> Array:
        return self.wrong - self.wrong.mean()


def strata_of(true: Sequence[Array], given: Sequence[Array]) -> list[Stratum]:
    """From each block's states. Only strata with both wrong and right rows carry information."""
    strata = []
    for block, (true_states, given_states) in enumerate(zip(true, given, strict=True)):
        for state in np.unique(true_states[true_states >= 0]):
            rows = np.flatnonzero((true_states == state) & (given_states >= 0))
            strata.append(Stratum(block, state, rows, given_states[rows] != state))
    return [stratum for stratum in strata if stratum.n_rarer]


def _ranks(values: Array) -> Array:
    """Each column's centred ranks, with ties broken at random.

    Being uniform, they give no row much leverage, which keeps the far tail of a score test close to χ².
    """
    order = np.lexsort([np.random.default_rng(0).random(values.shape), values], axis=0)
    return (order.argsort(axis=0) + 0.5) / len(values) - 0.5


def _score_test(strata: Sequence[Stratum], covariates: Array) -> float:
    """The p-value for adding ``covariates`` to a logistic GLM that has each stratum's own error rate.

    Directions in which the covariates hardly vary are left out.
    """
    from statsmodels.genmod.api import GLM, families  # slow to load, and the bounds do not need it

    directions, spread, _ = np.linalg.svd(covariates, full_matrices=False)
    directions = directions[:, spread > 0.5 * np.linalg.norm(covariates, axis=0).max(initial=0)]
    if directions.shape[1] == 0:
        return 1.0
    wrong = np.concatenate([stratum.wrong for stratum in strata]).astype(np.float64)
    offset = np.concatenate([np.full(len(s.rows), special.logit(s.wrong.mean())) for s in strata])
    model = GLM(wrong, np.ones((len(wrong), 1)), family=families.Binomial(), offset=offset)
    return float(np.ravel(model.score_test(np.zeros(1), exog_extra=directions)[1])[0])


def difficulty_tests(strata: Sequence[Stratum], ease: Sequence[Array]) -> dict[Any, float]:
    """Do errors follow ``ease``, the classifier's probability of the true state? None names all together."""
    ranks = {s: _ranks(ease[s.block][s.rows, s.state])[:, None] for s in strata}
    tests: dict[Any, float] = {s: _score_test([s], ranks[s]) for s in strata if s.n_rarer >= FEWEST_ERRORS}
    pooled = [stratum for stratum in strata if len(stratum.rows) >= 2 * FEWEST_ERRORS]
    if sum(stratum.n_rarer for stratum in pooled) >= FEWEST_ERRORS:
        tests[None] = _score_test(pooled, np.vstack([ranks[stratum] for stratum in pooled]))
    return tests


def feature_tests(strata: Sequence[Stratum], features: Array) -> dict[Any, float]:
    """Do errors follow the leading principal components of the standardised features?"""
    from sklearn.utils.extmath import randomized_svd  # likewise

    varying = features[:, np.ptp(features, axis=0) > 0]
    if varying.shape[1] == 0:
        return {}
    left, spread, _ = randomized_svd(
        stats.zscore(varying), min(MOST_DIRECTIONS, *varying.shape), random_state=0
    )
    components = left[:, spread > 1e-6 * spread[0]].round(10)  # equal rows must tie in rank
    return {
        s: _score_test([s], _ranks(components[s.rows, : s.n_rarer // ERRORS_PER_DIRECTION]))
        for s in strata
        if s.n_rarer >= FEWEST_ERRORS
    }


def row_test(strata: Sequence[Stratum], n_rows: int, alpha: float) -> float:
    """Do errors pile up in some rows? A permutation test that stops early (Besag and Clifford, 1991)."""
    rng, rows = np.random.default_rng(0), np.concatenate([stratum.rows for stratum in strata])
    expected = np.bincount(rows, np.concatenate([s.wrong - s.residuals for s in strata]), n_rows)
    wrong_rows = [stratum.rows[stratum.wrong] for stratum in strata]

    def dispersion(wrong: list[Array]) -> float:
        return float(np.square(np.bincount(np.concatenate(wrong), minlength=n_rows) - expected).sum())

    observed, exceeded, most = dispersion(wrong_rows), 0, math.ceil(5 / alpha)
    for draws in range(1, most):
        shuffled = [
            rng.choice(s.rows, len(own), replace=False) for s, own in zip(strata, wrong_rows, strict=True)
        ]
        exceeded += dispersion(shuffled) >= observed - 1e-9
        if exceeded == ENOUGH_EXCEEDANCES:
            return exceeded / draws
    return (exceeded + 1) / most


def pair_tests(strata: Sequence[Stratum], n_rows: int) -> tuple[dict[Any, float], int]:
    """Are two blocks wrong together too often? The p-values of the likeliest pairs, and the number of pairs.

    Given the margins of every pair of strata, the count of shared errors is a sum of hypergeometric counts.
    """
    if len(strata) > MOST_PAIRED:
        strata = sorted(strata, key=lambda stratum: -stratum.n_rarer)[:MOST_PAIRED]
    member, wrong = np.zeros((2, n_rows, len(strata)), dtype=np.float32)
    for index, stratum in enumerate(strata):
        member[stratum.rows, index], wrong[stratum.rows, index] = 1, stratum.wrong
    blocks, owner = np.unique([stratum.block for stratum in strata], return_inverse=True)
    to_blocks = np.eye(len(blocks), dtype=np.float32)[owner]
    shared, errors = member.T @ member, wrong.T @ member
    together = to_blocks.T @ (wrong.T @ wrong) @ to_blocks
    expected = to_blocks.T @ (errors * errors.T / np.maximum(shared, 1)) @ to_blocks
    pairs = np.transpose(np.nonzero(np.triu(expected > 0, k=1)))
    rough = stats.poisson.sf(together[*pairs.T] - 1, expected[*pairs.T])
    tests = {}
    for one, other in pairs[np.argsort(rough)[:EXACT_PAIRS]]:
        cells = np.ix_(owner == one, owner == other)
        margins = zip(shared[cells].flat, errors[cells].flat, errors.T[cells].flat, strict=True)
        law = reduce(np.convolve, (_overlap_law(*map(int, margin)) for margin in margins))
        tests[blocks[one], blocks[other]] = min(1.0, float(law[int(together[one, other]) :].sum()))
    return tests, len(pairs)


def _overlap_law(n_rows: int, first: int, second: int) -> Array:
    """The law of the overlap of two random subsets with these sizes."""
    both = np.arange(min(first, second) + 1)
    counts = np.array([both, first - both, second - both, n_rows - first - second + both])
    return special.softmax(np.where(counts[3] < 0, -np.inf, -special.gammaln(np.abs(counts) + 1).sum(axis=0)))
