"""An estimate whose rates are known beforehand."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from noisyml.cpe.data.features import FeaturesLike
from noisyml.estimation.procedure import estimate_noise
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.rates.table import noise_from_rates, rate_cells
from noisyml.estimation.tags.estimate import NoiseEstimate
from noisyml.labels import LabelsLike, Tag, as_labels
from noisyml.noise import IFN, NoiseModel
from noisyml.noise.blocks import settle_conflicts


def estimate_from_rates(
    X: FeaturesLike | None, Y: LabelsLike, rates: pd.DataFrame, **options: Any
) -> NoiseEstimate:
    """An estimate with fixed rates and fitted probabilities, for ``find_label_errors`` and ``write_report``.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features) or None
        The features. None needs ``proba``.
    Y : labels
        The given labels.
    rates : DataFrame
        A table like ``estimate.rates``, with the columns target, parameter and estimate.
    **options
        Options of ``estimate_noise`` for the probabilities, such as ``cpe``, ``proba`` and ``random_state``.

    Returns
    -------
    NoiseEstimate
        Its rates have the evidence "fixed", and intervals of no width.
    """
    labels = as_labels(Y)
    noise = noise_from_rates(rates, tags=labels.tags)
    labels = settle_conflicts(noise.blocks, labels, options.get("on_conflict", "error"))
    estimate = estimate_noise(X, labels, **options)  # for its probabilities
    entries = _known_rates(rates, noise, labels.tags)
    return replace(
        estimate,
        noise=noise,
        entries=entries,
        method="known",
        found_mix_ups=(),
        possible_mix_ups=(),
        learned=None,
        held_out=None,
    )


def _known_rates(rates: pd.DataFrame, noise: NoiseModel, tags: Sequence[Tag]) -> tuple[Rate, ...]:
    """The lines of a table of rates, as fixed rates in the order of the model's blocks."""
    columns, entries = {str(tag): column for column, tag in enumerate(tags)}, []
    for line, (block, cell) in zip(rates.to_dict("records"), rate_cells(rates), strict=True):
        block = columns[line["target"]] if isinstance(noise, IFN) else block
        entries.append(Rate(line["target"], line["parameter"], block, cell, line["estimate"], "fixed"))
    return tuple(sorted(entries, key=lambda rate: rate.block))
