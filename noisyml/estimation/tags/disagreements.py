"""What bounds a rate over all rows when no row is verified: disagreements above, and mix-ups below."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from noisyml._base.types import Array
from noisyml.estimation.rates.mix_ups import MixUp, rates_by_swaps
from noisyml.estimation.rates.rate import Disagreements, Rate
from noisyml.labels import Labels
from noisyml.noise import Block


def with_overall_bounds(
    rates: Sequence[Rate],
    layout: Sequence[Block],
    labels: Labels,
    proba: Array | None,
    mix_ups: Sequence[MixUp],
) -> list[Rate]:
    """``rates`` with their ``disagreements`` and ``swapped``. ``proba`` is out of fold."""
    if proba is None:
        return list(rates)
    disagrees = ((proba > 0.5) != labels.values) & labels.known
    by_tag = [np.count_nonzero(part, axis=0) for part in (disagrees, labels.values, labels.known)]
    swapped, counts = rates_by_swaps(mix_ups, labels, "lower"), []
    for block in layout:
        if block.is_single:
            count, ones, known = (int(part[block.columns[0]]) for part in by_tag)
            counts.append((count, [known - ones, ones]))
        else:
            states = block.state_of(labels)
            count = int(np.sum(disagrees[:, block.columns].any(axis=1) & (states >= 0)))
            counts.append((count, np.bincount(states + 1, minlength=len(block.states) + 1)[1:].tolist()))
    bounded = []
    for rate in rates:
        block, (count, given) = layout[rate.block], counts[rate.block]
        if rate.cell is None:
            n_suspects = sum(given) if block.is_single else sum(given[1:])
            n_others = max(n_suspects - count, 0)
        else:
            n_suspects, n_others = given[rate.cell[1]], given[rate.cell[0]]
        least = float(swapped[rate.cell[0]][block.columns[0]]) if block.is_single and rate.cell else 0.0
        disagreements = Disagreements(int(count), sum(given), n_suspects, n_others)
        bounded.append(replace(rate, disagreements=disagreements, swapped=least))
    return bounded
