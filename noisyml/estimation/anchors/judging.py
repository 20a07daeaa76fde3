"""From a posterior to a rate: its value, and the kind of evidence behind it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from noisyml.estimation.estimate import Rate, quantile
from noisyml.estimation.intervals import TAIL, AnchorCurve, clopper_pearson, upper_limit

Array = NDArray[np.float64]

PINNED = 0.25  # a rate is pinned when its 95% range is at most this wide
SMALL = 0.1  # an upper bound below this pins a rate even without a useful ranking
ENOUGH_VERIFIED = 10
PLAUSIBLY_ZERO = 0.25  # with this much probability on no noise, nothing is corrected
FAR_FROM_SURE = 0.75


def best_curve(curves: Sequence[AnchorCurve]) -> AnchorCurve:
    """Of several curves that bound one rate, the lowest, paying for having looked at all of them."""
    return min(
        (replace(curve, rivals=sum(c.rivals for c in curves)) for curve in curves),
        key=lambda curve: curve.bound,
    )


def grid_caps(curves: Sequence[AnchorCurve], verified: NDArray[np.int64]) -> Array:
    """The largest rate worth considering for each curve and its (errors, cells) among verified cells."""
    checked = upper_limit(verified[:, 0], verified[:, 1], 0.15) * (verified[:, 0] > 0)
    return np.maximum([curve.upper(0.99).min() for curve in curves], checked).clip(max=0.97)


def judge(
    blanks: Sequence[Rate], grid: Array, own: Array, pooled: Array, ranks: NDArray[np.bool_]
) -> list[Rate]:
    """Fill in rates of one kind, which come with their curves.

    ``own`` and ``pooled`` are each tag's probabilities over its ``grid``, from its curve alone and with the
    other tags. ``ranks`` says whether the features rank the tag better than chance.
    """
    rates = []
    for blank, values, alone, together, useful in zip(blanks, grid, own, pooled, ranks, strict=True):
        assert blank.curve is not None
        posterior, upper = np.stack([values, together]), blank.curve.bound
        estimate = min(_median(values, together) * bool(together[0] < PLAUSIBLY_ZERO), upper)
        lowest = quantile(np.stack([values, alone]), TAIL)
        levels_off = lowest > upper / 4
        if upper <= SMALL or (
            useful and upper - min(lowest, estimate) <= (PINNED if levels_off else 1.5 * SMALL)
        ):
            evidence = "anchors"
        else:
            narrow = quantile(posterior, 1 - TAIL) - quantile(posterior, TAIL) <= PINNED
            evidence = "pooled" if useful and narrow else "none"
        n_anchors = int(blank.curve.sizes[blank.curve.best]) * (evidence != "none")
        rates.append(
            replace(blank, estimate=estimate, evidence=evidence, posterior=posterior, n_anchors=n_anchors)
        )
    if not any(rate.evidence == "anchors" for rate in rates):  # there is nothing to borrow
        rates = [replace(rate, evidence="none", n_anchors=0) for rate in rates]
    if _same_floor(rates):
        return rates
    anchored = [rate.estimate for rate in rates if rate.evidence == "anchors"]
    return [
        _cautious(rate, anchored, bool(ranks.any())) if rate.evidence == "none" else rate for rate in rates
    ]


def _median(values: Array, masses: Array) -> float:
    return float(np.interp(0.5, np.cumsum(masses) - masses / 2, values))


def _cautious(rate: Rate, anchored: list[float], any_ranks: bool) -> Rate:
    """The value to correct with where the data cannot pin a rate.

    Where even a tag's surest rows are mostly against the ranking, a high rate is pure speculation, and
    would flood the predictions. It is then held to what the anchored tags show, or to 0 without any.
    """
    assert rate.curve is not None
    if not any_ranks:
        return replace(rate, estimate=0.0)
    if rate.curve.bound < FAR_FROM_SURE:
        return rate
    return replace(rate, estimate=min(rate.estimate, float(np.median(anchored)) if anchored else 0.0))


def _same_floor(rates: Sequence[Rate]) -> bool:
    """Whether several groups' rarer tags all sit at one share, well below an even split.

    No ranking is needed to read σ then: chance would not line the groups up.
    """
    return len(rates) >= 3 and all(
        rate.parameter == "sigma"
        and rate.posterior is not None
        and quantile(rate.posterior, 0.9) - quantile(rate.posterior, 0.1) < SMALL
        and rate.estimate < rate.ceiling - SMALL / 2
        for rate in rates
    )


def with_verified(rate: Rate) -> Rate:
    """Where there are enough verified cells, let them set the interval, and keep the estimate inside."""
    errors, cells = rate.verified
    if rate.evidence == "fixed" or cells == 0:
        return rate
    lower, upper = map(float, clopper_pearson(errors, cells, 2 * TAIL))
    if (
        cells < ENOUGH_VERIFIED
        and rate.posterior is not None
        and upper - lower > np.ptp(rate.interval(1 - 2 * TAIL))
    ):
        return rate
    estimate = errors / cells
    if rate.posterior is not None:  # the curve and the other tags steady a small count
        estimate = float(rate.posterior[0] @ rate.posterior[1]) * bool(errors > 0 or rate.estimate > 0)
    return replace(rate, estimate=min(max(estimate, lower), upper), evidence="verified", n_anchors=cells)


def share(rates: Sequence[Rate]) -> list[Rate]:
    """Give all of ``rates`` that are not fixed one value and one interval."""
    free = [rate for rate in rates if rate.evidence != "fixed"]
    if not free:
        return list(rates)
    counts = np.sum([rate.verified for rate in free], axis=0)
    common = replace(free[0], verified=(int(counts[0]), int(counts[1])), ceiling=min(r.ceiling for r in free))
    if curves := [rate.curve for rate in free if rate.curve is not None]:
        supported = [rate for rate in free if rate.evidence != "none"] or [
            r for r in free if r.curve is not None
        ]
        middle = sorted(supported, key=lambda rate: rate.estimate)[(len(supported) - 1) // 2]
        curve, evidence = best_curve(curves), "none" if middle.evidence == "none" else "pooled"
        estimate = min(middle.estimate, curve.bound)
        common = replace(
            common,
            estimate=estimate,
            evidence=evidence,
            curve=curve,
            posterior=middle.posterior,
            n_anchors=middle.n_anchors,
        )
    return [
        replace(common, target=rate.target, block=rate.block) if rate.evidence != "fixed" else rate
        for rate in rates
    ]
