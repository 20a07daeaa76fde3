"""From a posterior to a rate: its value, and the kind of evidence behind it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from noisyml._base.types import Array
from noisyml._stats.intervals import at_most
from noisyml.estimation.rates.anchor_curve import TAIL, AnchorCurve
from noisyml.estimation.rates.rate import Rate, quantile

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
PINNED_WIDTH = 0.25  # a rate is pinned down when its 95% range is at most this wide
SMALL_RATE = 0.1  # an upper bound up to this pins a rate, even if the ranking is no better than chance
LEVELS_OFF = 0.25  # a curve has levelled off if its own lower bound exceeds this share of its upper bound
CLIMBING_WIDTH = 1.5 * SMALL_RATE  # replaces PINNED_WIDTH for a curve that has not levelled off
PLAUSIBLY_ZERO = 0.25  # with this much probability on no noise, nothing is corrected
FAR_FROM_SURE = 0.75  # from this upper bound on, even the surest rows may be mostly against the ranking
GRID_ANCHOR_LEVEL = 0.99  # candidate rates reach up to the anchors' upper bound at this level
# or, if that is higher, to the verified cells' bound that fails with this probability
GRID_VERIFIED_TAIL = 0.15
LARGEST_CANDIDATE = 0.97  # and never beyond this, which stays short of the singular a + b = 1
HEAVY_RATE, HEAVY_SUM = 0.2, 0.6  # noise is heavy if both rates are above the first, and their sum the second
FEWEST_CLEAR_GROUPS = 3  # the groups needed to trust their σ without a ranking
CLEAR_SIGMA_WIDTH = 0.1  # each of them needs the central 80% of its posterior narrower than this
CLEAR_SIGMA_GAP = 0.05  # and its estimate this far below the singular value


def best_curve(curves: Sequence[AnchorCurve]) -> AnchorCurve:
    """Of several curves that bound one rate, the one with the lowest bound, widened for that choice."""
    return min(
        (replace(curve, rivals=sum(c.rivals for c in curves)) for curve in curves),
        key=lambda curve: curve.bound,
    )


def grid_caps(curves: Sequence[AnchorCurve], verified: NDArray[np.int64]) -> Array:
    """The largest rate worth considering for each curve and its (errors, cells) among verified cells."""
    verified_caps = at_most(verified[:, 0], verified[:, 1], GRID_VERIFIED_TAIL) * (verified[:, 0] > 0)
    return np.maximum([curve.upper(GRID_ANCHOR_LEVEL).min() for curve in curves], verified_caps).clip(
        max=LARGEST_CANDIDATE
    )


def judge(
    unestimated: Sequence[Rate], grid: Array, own: Array, pooled: Array, is_informative: NDArray[np.bool_]
) -> list[Rate]:
    """Give each rate of one kind its estimate, and say whether "anchors", "pooled" or "none" backs it.

    The ``unestimated`` rates already carry their curves. ``grid`` holds each one's candidate values. ``own``
    is their probabilities from the tag's curve alone, and ``pooled`` with the other tags' help; all three are
    tags × candidates. ``is_informative`` says whether each tag is ranked better than chance.
    """
    rates = []
    for unestimated_rate, values, alone, together, informative in zip(
        unestimated, grid, own, pooled, is_informative, strict=True
    ):
        assert unestimated_rate.curve is not None
        posterior, upper = np.stack([values, together]), unestimated_rate.curve.bound
        estimate = min(_median(values, together) * bool(together[0] < PLAUSIBLY_ZERO), upper)
        own_lower = quantile(np.stack([values, alone]), TAIL)
        levels_off = own_lower > upper * LEVELS_OFF
        if upper <= SMALL_RATE or (
            informative
            and upper - min(own_lower, estimate) <= (PINNED_WIDTH if levels_off else CLIMBING_WIDTH)
        ):
            evidence = "anchors"
        else:
            narrow = quantile(posterior, 1 - TAIL) - quantile(posterior, TAIL) <= PINNED_WIDTH
            evidence = "pooled" if informative and narrow else "none"
        n_anchors = int(unestimated_rate.curve.sizes[unestimated_rate.curve.best]) * (evidence != "none")
        rates.append(
            replace(
                unestimated_rate,
                estimate=estimate,
                evidence=evidence,
                posterior=posterior,
                n_anchors=n_anchors,
            )
        )
    if not any(rate.evidence == "anchors" for rate in rates):  # there is nothing to borrow
        rates = [replace(rate, evidence="none", n_anchors=0) for rate in rates]
    if _sigmas_clear_without_ranking(rates):
        return rates
    anchored = [rate.estimate for rate in rates if rate.evidence == "anchors"]
    return [
        _cautious_estimate(rate, anchored, bool(is_informative.any())) if rate.evidence == "none" else rate
        for rate in rates
    ]


def unless_one_sided(pair: Sequence[Rate]) -> Sequence[Rate]:
    """A tag's two rates; both without evidence if they are heavy and only one end of the curve levels off.

    Weak features give a curve as flat as heavy noise does, and chance alone can bend one of its ends.
    """
    a, b = (rate.estimate for rate in pair)
    if min(a, b) > HEAVY_RATE and a + b > HEAVY_SUM and any(rate.evidence == "none" for rate in pair):
        return [replace(rate, evidence="none", n_anchors=0) for rate in pair]
    return pair


def _median(values: Array, masses: Array) -> float:
    return float(np.interp(0.5, np.cumsum(masses) - masses / 2, values))


def _cautious_estimate(rate: Rate, anchored: list[float], any_informative: bool) -> Rate:
    """The value to correct with where the data cannot pin a rate.

    Where even a tag's surest rows are mostly against the ranking, a high rate is pure speculation, and
    would flood the predictions. It is then held to what the anchored tags show, or to 0 without any.
    """
    assert rate.curve is not None
    if not any_informative:
        return replace(rate, estimate=0.0)
    if rate.curve.bound < FAR_FROM_SURE:
        return rate
    return replace(rate, estimate=min(rate.estimate, float(np.median(anchored)) if anchored else 0.0))


def _sigmas_clear_without_ranking(rates: Sequence[Rate]) -> bool:
    """Whether several groups each have a narrow posterior for σ, clearly below the singular value.

    Their estimates are then kept even without an informative ranking: chance would not do that in all.
    """
    return len(rates) >= FEWEST_CLEAR_GROUPS and all(
        rate.parameter == "sigma"
        and rate.posterior is not None
        and quantile(rate.posterior, 0.9) - quantile(rate.posterior, 0.1) < CLEAR_SIGMA_WIDTH
        and rate.estimate < rate.ceiling - CLEAR_SIGMA_GAP
        for rate in rates
    )


def share(rates: Sequence[Rate]) -> list[Rate]:
    """Give all ``rates`` that are not fixed their median estimate, best bound and summed verified counts."""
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
