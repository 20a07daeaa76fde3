"""False-positive and false-negative rates of single tags, from counted and pooled anchors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax
from torch import Tensor

from noisyml.estimation.anchors.context import with_context
from noisyml.estimation.anchors.judging import grid_caps, judge
from noisyml.estimation.anchors.likelihood import curve_log_likelihood
from noisyml.estimation.anchors.pooling import Candidates, pooled_posterior, rate_grid
from noisyml.estimation.anchors.ranks import RankedCounts, count_ranked
from noisyml.estimation.estimate import Rate
from noisyml.estimation.observations import Observations

Pair = Sequence[Rate]  # a tag's false-positive and false-negative rate

GRID = 16
ROUGH_GRID = 5
WEAK_FEATURES = 0.12  # the doubt above which the other tags are asked for help


def anchor_flips(seen: Observations, columns: list[int], blanks: Sequence[Pair], shared: bool) -> list[Pair]:
    """Estimate the rates of the tags in ``columns``.

    The upper bounds come from the features' ranking alone, so they hold even if errors go together across
    tags. The estimates use the row's other tags too, but only where the features leave doubt.
    """
    places = torch.empty_like(seen.logits)
    plain = count_ranked(seen.comparable(seen.logits), seen.given, seen.counted, places)
    counts = plain.take(columns)
    weak = _fit_curves(counts, blanks, ROUGH_GRID, seen.device)[2].max(axis=1) > WEAK_FEATURES
    if weak.any() and seen.labels.shape[1] > 1:
        scores = with_context(places, plain, seen.given, seen.counted, seen.folds)
        counts = counts.where(weak, count_ranked(scores, seen.given, seen.counted).take(columns))
    return pooled_flips(counts, plain.take(columns), blanks, shared, seen.device)


def pooled_flips(
    counts: RankedCounts, bounds: RankedCounts, blanks: Sequence[Pair], shared: bool, device: torch.device
) -> list[Pair]:
    """Rates from ``counts``, with the curves of ``bounds``. A tag that never varies keeps its blanks."""
    varying = np.flatnonzero(counts.varies).tolist()
    pairs = list(blanks)
    if not varying:
        return pairs
    counts, bounds, blanks = counts.take(varying), bounds.take(varying), [blanks[tag] for tag in varying]
    grids, log_likelihood, doubt = _fit_curves(counts, blanks, GRID, device)
    first, second = (Candidates(grids[side], doubt[:, side], _verified(blanks, side)) for side in (0, 1))
    pooled = pooled_posterior(log_likelihood, first, second, shared)
    own = softmax(log_likelihood, axis=(1, 2))
    sides = []
    for side, curves in enumerate((bounds.low, bounds.high)):
        with_curves = [replace(pair[side], curve=curve) for pair, curve in zip(blanks, curves, strict=True)]
        sides.append(
            judge(with_curves, grids[side], own.sum(axis=2 - side), pooled.sum(axis=2 - side), bounds.ranks)
        )
    for tag, pair in zip(varying, zip(*sides, strict=True), strict=True):
        pairs[tag] = [
            old if old.evidence == "fixed" else new for old, new in zip(pairs[tag], pair, strict=True)
        ]
    return pairs


def _verified(blanks: Sequence[Pair], side: int) -> NDArray[np.int64]:
    return np.array([pair[side].verified for pair in blanks])


def _fit_curves(
    counts: RankedCounts, blanks: Sequence[Pair], size: int, device: torch.device
) -> tuple[list[NDArray[np.float64]], NDArray[np.float64], NDArray[np.float64]]:
    """The two grids, the log-likelihood over them (tags × size × size), and the doubt (tags × 2)."""
    grids = []
    for side, curves in enumerate((counts.low, counts.high)):
        grids.append(rate_grid(grid_caps(curves, _verified(blanks, side)), size))
        for tag, pair in enumerate(blanks):
            if pair[side].evidence == "fixed":
                grids[-1][tag] = pair[side].estimate
    a, b = np.repeat(grids[0], size, axis=1), np.tile(grids[1], size)
    log_likelihood, doubt = curve_log_likelihood(counts, a, b, device)
    return grids, log_likelihood.reshape(-1, size, size), doubt


def argmax_flips(logits: Tensor, counted: Tensor) -> NDArray[np.float64]:
    """2 × tags, by the classical rule: the lowest fitted probability, and 1 less the highest."""
    ends = [
        logits.masked_fill(~counted, torch.inf).amin(dim=0),
        (-logits).masked_fill(~counted, torch.inf).amin(dim=0),
    ]
    return torch.stack(ends).sigmoid().double().cpu().numpy()
