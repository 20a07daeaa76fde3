"""The rates that are safe to correct with.

Correcting moves a tag's threshold from 1/2 to (1 + a − b) / 2. Where the data cannot tell the rates, a move
in the wrong direction costs far more than staying put, so the higher rate is lowered until only the part of
the move that the evidence carries is left.
"""

import numpy as np

from noisyml._base.types import Array
from noisyml.estimation import NoiseEstimate
from noisyml.estimation.rates.rate import Rate, credence_of

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
# A rate without evidence counts only as far as this quantile of its posterior, if no tag's rate of that
# kind is pinned for it to lean on.
ALONE_QUANTILE = 0.1
# If no tag's 1 − a − b is proven to be above this, the labels may be little better than coin tosses. A
# slight error in a − b then misplaces many rows, and counts only as far as this quantile of its posterior.
PROVEN_SPAN, HEAVY_QUANTILE = 0.2, 0.1


def cautious_rates(estimate: NoiseEstimate) -> tuple[Array, Array, Array]:
    """Each tag's false-positive rate, its false-negative rate, and how far to believe in its noise at all."""
    pairs = list(zip(estimate.entries[::2], estimate.entries[1::2], strict=True))
    uppers = estimate.rates["upper"].to_numpy().reshape(-1, 2)
    is_heavy = bool((1 - uppers.sum(axis=1)).max() < PROVEN_SPAN)
    is_backed = [any(pair[side].evidence != "none" for pair in pairs) for side in (0, 1)]
    rates = np.zeros((3, len(pairs)))
    for pair, bounds in zip(pairs, uppers, strict=True):
        high = int(pair[1].estimate > pair[0].estimate)
        higher, lower = pair[high], pair[1 - high]
        gap = higher.estimate - lower.estimate
        if is_heavy and higher.evidence != "fixed":
            gap = min(gap, _quantile_of_gap(higher, lower, HEAVY_QUANTILE))
            if "none" in (higher.evidence, lower.evidence):  # the two ends of the ranking must differ too
                gap = min(gap, bounds[high] - bounds[1 - high])
        elif not is_backed[high] and higher.posterior is not None:
            values, masses = higher.posterior
            least = np.quantile(values, ALONE_QUANTILE, weights=masses, method="inverted_cdf")
            gap = min(gap, least - lower.estimate)
        if not is_backed[1 - high] and higher.evidence != "fixed":  # the lower one may in truth be as high
            alone = float(np.mean(uppers[:, high] - uppers[:, 1 - high]))
            gap = min(gap, bounds[high] - uppers[:, 1 - high].min() if is_backed[high] else alone)
        column = estimate.noise.blocks[higher.block].columns[0]
        rates[[high, 1 - high], column] = lower.estimate + max(gap, 0), lower.estimate
        rates[2, column] = credence_of(higher, pair)
    return rates[0], rates[1], rates[2]


def _quantile_of_gap(higher: Rate, lower: Rate, share: float) -> float:
    """A quantile of the rates' difference, taking their posteriors to be independent."""
    first, second = (
        np.array([[rate.estimate], [1.0]]) if rate.posterior is None else rate.posterior
        for rate in (higher, lower)
    )
    gaps, masses = np.subtract.outer(first[0], second[0]).ravel(), np.outer(first[1], second[1]).ravel()
    return float(np.quantile(gaps, share, weights=masses, method="inverted_cdf"))
