"""False-positive and false-negative rates of single tags, from counted and pooled anchors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from noisyml._base.pytorch import Device, Tensor, torch
from noisyml.estimation.anchors.context import refutes_independence, with_context
from noisyml.estimation.anchors.judging import grid_caps, judge, unless_one_sided
from noisyml.estimation.anchors.likelihood import curve_log_likelihood
from noisyml.estimation.anchors.pooling import Candidates, pooled_posterior, rate_grid
from noisyml.estimation.anchors.ranks import RankedCounts, count_ranked
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.rates.table import FLIP_CELLS

Pair = Sequence[Rate]  # a tag's false-positive and false-negative rate

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
GRID_SIZE = 16  # candidate values for each of a tag's two rates; the cost grows with its square
ROUGH_GRID_SIZE = 5  # the same for the first pass, which only finds the tags whose features are weak
STANDS_OUT = 0.25  # how far above both the typical tag's rate and the features' own a rate is doubted
WEAK_FEATURES = 0.12  # the misranking probability above which the other tags help to rank a tag


def anchor_flips(
    evidence: Evidence, columns: list[int], unestimated: Sequence[Pair], shared: bool
) -> list[Pair]:
    """Estimate the rates of the tags in ``columns``.

    The upper bounds come from the features' ranking alone, so they hold even if errors go together across
    tags. The estimates use the row's other tags too, but only where the features rank it poorly, and not
    if the rates that result show that errors do go together.
    """
    rank_shares = torch.empty_like(evidence.logits)
    by_features = count_ranked(
        evidence.without_fold_shifts(evidence.logits),
        evidence.given,
        evidence.counted,
        rank_shares,
    )
    counts = by_features.take(columns)
    without_context = partial(pooled_flips, counts, counts, unestimated, shared, evidence.device)
    rough = fit_curves(counts, unestimated, evidence.device, ROUGH_GRID_SIZE)[1:]
    weak = np.maximum(*(side.misranking for side in rough)) > WEAK_FEATURES
    if weak.any() and evidence.labels.shape[1] > 1:
        scores = with_context(rank_shares, by_features, evidence.given, evidence.counted, evidence.folds)
        sharpened = counts.where(weak, count_ranked(scores, evidence.given, evidence.counted).take(columns))
        pairs = pooled_flips(sharpened, counts, unestimated, shared, evidence.device)
        a, b = np.array([[rate.estimate for rate in pair] for pair in pairs]).T
        if not refutes_independence(evidence.labels, columns, a, b):
            return _with_unproven_held_back(pairs, without_context)
    return without_context()


def _with_unproven_held_back(pairs: list[Pair], without_context: Callable[[], list[Pair]]) -> list[Pair]:
    """The rates, of which the unproven ones are no higher than the features alone would make them.

    Where people pick one tag per row or none, all rows without another tag rank alike. The curve is then
    level at its top for want of anything to rank by, just as if the rows without any tag were misses. So a
    rate is unproven if it has no evidence, and also if it stands far above the other tags' rates.
    """
    estimates = np.array([[rate.estimate for rate in pair] for pair in pairs])
    unproven = np.array([[rate.evidence == "none" for rate in pair] for pair in pairs]) & (estimates > 0)
    unproven |= estimates > np.quantile(estimates, 0.5, axis=0, method="lower") + STANDS_OUT
    if not unproven.any():
        return pairs
    held, plain_pairs = [list(pair) for pair in pairs], without_context()
    for tag, side in np.argwhere(unproven):
        rate, plain = pairs[tag][side], plain_pairs[tag][side]
        if plain.estimate < rate.estimate - (0 if rate.evidence == "none" else STANDS_OUT):
            held[tag][side] = replace(plain, evidence="none", n_anchors=0)
    return list(held)


def pooled_flips(
    counts: RankedCounts,
    bound_counts: RankedCounts,
    unestimated: Sequence[Pair],
    shared: bool,
    device: Device,
) -> list[Pair]:
    """Estimate each tag's two rates from ``counts``, and take their upper bounds from ``bound_counts``.

    A tag that is given on all rows, or on none, stays unestimated.
    """
    varying = np.flatnonzero(counts.varies).tolist()
    pairs = list(unestimated)
    if not varying:
        return pairs
    counts, bound_counts, unestimated = (
        counts.take(varying),
        bound_counts.take(varying),
        [unestimated[tag] for tag in varying],
    )
    log_likelihood, first, second = fit_curves(counts, unestimated, device)
    pooled = pooled_posterior(log_likelihood, first, second, shared)
    own = softmax(log_likelihood, axis=(1, 2))
    sides = []
    for side, curves in enumerate((bound_counts.low, bound_counts.high)):
        with_curves = [
            replace(pair[side], curve=curve) for pair, curve in zip(unestimated, curves, strict=True)
        ]
        sides.append(
            judge(
                with_curves,
                (first, second)[side].grid,
                own.sum(axis=2 - side),
                pooled.sum(axis=2 - side),
                bound_counts.is_informative,
            )
        )
    for tag, pair in zip(varying, zip(*sides, strict=True), strict=True):
        pairs[tag] = [
            old if old.evidence == "fixed" else new
            for old, new in zip(pairs[tag], unless_one_sided(pair), strict=True)
        ]
    return pairs


def unnamed(counts: RankedCounts) -> list[Pair]:
    """The unestimated rates of questions that are no tags of the data, such as "is it of this class?"."""
    return [[Rate("", name, 0, cell) for name, cell in FLIP_CELLS.items()]] * len(counts.ones)


def unnamed_flips(counts: RankedCounts, device: Device) -> list[Pair]:
    return pooled_flips(counts, counts, unnamed(counts), False, device)


def _verified_counts(unestimated: Sequence[Pair], side: int) -> NDArray[np.int64]:
    return np.array([pair[side].verified for pair in unestimated])


def fit_curves(
    counts: RankedCounts, unestimated: Sequence[Pair], device: Device, size: int = GRID_SIZE
) -> tuple[NDArray[np.float64], Candidates, Candidates]:
    """For each tag, the log-likelihood of ``size`` candidates for a against as many for b; and those."""
    grids = []
    for side, curves in enumerate((counts.low, counts.high)):
        grids.append(rate_grid(grid_caps(curves, _verified_counts(unestimated, side)), size))
        for tag, pair in enumerate(unestimated):
            if pair[side].evidence == "fixed":
                grids[-1][tag] = pair[side].estimate
    a, b = np.repeat(grids[0], size, axis=1), np.tile(grids[1], size)
    log_likelihood, misranking = curve_log_likelihood(counts, a, b, device)
    first, second = (
        Candidates(grids[side], misranking[:, side], _verified_counts(unestimated, side)) for side in (0, 1)
    )
    return log_likelihood.reshape(-1, size, size), first, second


def argmax_flips(logits: Tensor, counted: Tensor) -> NDArray[np.float64]:
    """The classical rule: a is the lowest fitted probability, and b is 1 minus the highest. 2 × tags."""
    ends = [
        logits.masked_fill(~counted, torch.inf).amin(dim=0),
        (-logits).masked_fill(~counted, torch.inf).amin(dim=0),
    ]
    return torch.stack(ends).sigmoid().double().cpu().numpy()
