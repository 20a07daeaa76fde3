"""The last step of an estimate with a verified sample: learn the posterior, and measure the rates with it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.intervals import Measurement
from noisyml.estimation.posterior import held_out_probabilities
from noisyml.estimation.rate import Rate
from noisyml.estimation.table import FLIP_CELLS
from noisyml.estimation.verified.powered import Sample, errs_on_hard_rows, measure_errors, measure_rates
from noisyml.losses.base import Array


def measured(
    estimate: NoiseEstimate, unverified: Sequence[Rate] | None, counted_rows: Array, each_tag: bool
) -> NoiseEstimate:
    """``estimate``, whose verified rates are plain counts, with all that the sample shows.

    ``unverified`` holds the same rates from anchors alone. With ``each_tag``, the rates of single tags become
    prediction-powered. The result's ``noise`` is still the old one.
    """
    labels, verified, proba = estimate.labels, estimate.verified, estimate.proba
    assert labels is not None
    assert verified is not None
    counted = labels.known & counted_rows[:, None]
    sample = Sample.of(verified, estimate.verified_sampling, counted)
    true = held_out_probabilities(estimate, labels, proba, verified)
    on_hard_rows = proba is not None and errs_on_hard_rows(labels, proba, sample, estimate.noise.blocks)
    rates = list(estimate.entries)
    if unverified is not None:
        rates = [replace(rate, unverified=alone) for rate, alone in zip(rates, unverified, strict=True)]
    if each_tag:
        by_tag = measure_rates(labels, true, counted, sample)
        for index, rate in enumerate(rates):
            if rate.evidence == "verified" and rate.parameter in FLIP_CELLS and rate.cell is not None:
                measurement = by_tag[estimate.noise.blocks[rate.block].columns[0]][rate.cell[0]]
                rates[index] = _powered(rate, measurement, on_hard_rows, estimate.level)
    is_sampled = (sample.weights > 0).any(axis=0) | ~counted.any(axis=0)
    errors = measure_errors(labels, true, counted, sample) if is_sampled.all() else None
    np.copyto(true, verified.values, where=verified.known)
    return replace(
        estimate, entries=tuple(rates), learned=true, measured_errors=errors, errs_on_hard_rows=on_hard_rows
    )


def _powered(rate: Rate, measurement: Measurement, on_hard_rows: bool, level: float) -> Rate:
    """The measurement sets the interval, and also the estimate unless the errors look like slips.

    For slips, the estimate that pools anchors, counts and the other tags is several times as precise.
    """
    rate = replace(rate, measured=measurement)
    trusts_anchors = rate.posterior is not None and not on_hard_rows and not rate.contradicts_anchors(level)
    known = (0.0, 1.0) if rate.unverified is None else rate.unverified.overall_interval(level)
    value = rate.estimate if trusts_anchors else measurement.share
    return replace(rate, estimate=float(np.clip(value, *measurement.within(known, level))))
