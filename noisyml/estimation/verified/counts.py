"""Rates and exact intervals from the errors counted among randomly verified cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from noisyml._stats.intervals import Measurement
from noisyml._stats.sample import Sample, count_pairs, effective_counts
from noisyml.estimation.rates.anchor_curve import TAIL
from noisyml.estimation.rates.rate import ENOUGH_VERIFIED, Rate
from noisyml.labels import Labels
from noisyml.noise import Block


def verified_counts(
    layout: Sequence[Block], labels: Labels, sample: Sample | None
) -> list[NDArray[np.int64]]:
    """For each block, its sampled rows by true state and given state, as if they weighed alike."""
    if sample is None:
        return [np.zeros(block.matrix.shape, dtype=np.int64) for block in layout]
    checked, counts = Labels(sample.true, sample.weights > 0, labels.tags), []
    labels = labels.take(sample.rows)
    for block in layout:
        states, weights = (
            (block.state_of(checked), block.state_of(labels)),
            sample.weights[:, block.columns].max(axis=1),
        )
        totals, squares = (count_pairs(*states, len(block.states), part) for part in (weights, weights**2))
        counts.append(effective_counts(totals, squares.sum(axis=1)).round().astype(np.int64))
    return counts


def with_verified(rate: Rate) -> Rate:
    """Let a rate's verified cells set its interval, and keep its estimate inside that interval.

    Parameters
    ----------
    rate : Rate
        With its ``verified`` counts, and with a ``posterior`` if anchors were used too.

    Returns
    -------
    Rate
        With the evidence "verified". It is unchanged if it is fixed, has no verified cell, or has fewer than
        ``ENOUGH_VERIFIED``, which do not refute its anchors and give a wider interval than those.
    """
    errors, cells = rate.verified
    if rate.evidence == "fixed" or cells == 0:
        return rate
    lower, upper = Measurement.counted(errors, cells).interval(1 - 2 * TAIL)
    if (
        cells < ENOUGH_VERIFIED
        and rate.posterior is not None
        and lower <= rate.estimate
        and upper - lower > np.ptp(rate.interval(1 - 2 * TAIL))
    ):
        return rate
    estimate = errors / cells
    if rate.posterior is not None:  # the curve and the other tags steady a small count
        estimate = float(rate.posterior[0] @ rate.posterior[1]) * bool(errors > 0 or rate.estimate > 0)
    return replace(
        rate, estimate=min(max(estimate, lower), upper), evidence="verified", n_anchors=round(cells)
    )
