"""Whether verified rows look like a random sample of all rows.

The first rows of a file, one labeller's, or those that someone found easy measure only themselves. They are
compared with the other rows in three families of tests, which share ``FALSE_ALARMS`` equally.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr
from scipy.stats import hypergeom, rankdata

from noisyml._base.types import Array
from noisyml.labels import Labels

FALSE_ALARMS = 0.003  # at most this share of truly random samples is refused
FEWEST_ROWS = 10  # on each side
CUTS = (0.1, 0.5, 0.9)  # the quantiles at which a number is cut, so that its test is exact
WORTH_TESTING = 2.5  # a smaller z-score passes anyway, and an exact test is slow

Counts = tuple[Array, Array]  # for some events: how many of the sample's rows have each, and of the others


def why_not_random(
    is_sampled: NDArray[np.bool_],
    labels: Labels,
    proba: Array | None,
    features: tuple[Counts, int, int] | None = None,
) -> str | None:
    """How the sampled rows differ from the other labelled ones, if beyond chance.

    ``proba`` is a classifier's, which knows nothing of the sample. ``features`` has ``count_events`` of some
    rows' features, and how many rows each side's counts are of.
    """
    has_label = np.asarray(labels.known.any(axis=1))
    inside, outside, level = is_sampled & has_label, ~is_sampled & has_label, FALSE_ALARMS / 3
    sizes = int(inside.sum()), int(outside.sum())
    if min(sizes) < FEWEST_ROWS:
        return None
    if proba is not None:
        gaps = (np.abs(labels.values - proba) * labels.known).sum(axis=1)[has_label]
        is_inside = inside[has_label]
        by_counts = _p_value(count_events([gaps[is_inside, None], gaps[~is_inside, None]]), *sizes)
        if 2 * min(by_counts, _rank_p_value(gaps, is_inside)) < level:
            way = "more" if gaps[is_inside].mean() > gaps[~is_inside].mean() else "less"
            return f"the classifier contradicts their labels {way} than those of the other rows"
    tags = tuple(np.count_nonzero(labels.values[rows], axis=0) for rows in (inside, outside))
    if _p_value((tags[0], tags[1]), *sizes) < level:
        return "their labels differ from those of the other rows"
    if features is not None and min(features[1:]) >= FEWEST_ROWS and _p_value(*features) < level:
        return "their features differ from those of the other rows"
    return None


def count_events(sides: Iterable[Array]) -> Counts:
    """For the sample's and the others' rows × numbers: how many are above each of each number's ``CUTS``."""
    inside, outside = sides
    cuts = np.quantile(np.vstack([inside, outside]), CUTS, axis=0, method="lower")

    def counted(values: Array) -> Iterator[Array]:
        return (np.count_nonzero(values > cut, axis=0) for cut in cuts)

    return np.concatenate(list(counted(inside))), np.concatenate(list(counted(outside)))


def _p_value(counts: Counts, n_inside: int, n_outside: int) -> float:
    """Fisher's exact test of each event, on both sides, with Bonferroni's correction."""
    inside, total, n_rows = counts[0], counts[0] + counts[1], n_inside + n_outside
    share = total / n_rows
    deviation = np.sqrt(share * (1 - share) * n_inside * n_outside / n_rows)
    tested = np.abs(inside - n_inside * share) > WORTH_TESTING * deviation
    law = hypergeom(n_rows, total[tested], n_inside)
    least = np.minimum(law.cdf(inside[tested]), law.sf(inside[tested] - 1)).min(initial=1)
    return float(2 * least * max(1, np.count_nonzero(deviation)))


def _rank_p_value(values: Array, is_inside: NDArray[np.bool_]) -> float:
    """Wilcoxon's test. With many ties its normal law is too hopeful, and the exact tests must do."""
    ranks, n_inside = rankdata(values), int(is_inside.sum())
    if len(np.unique(ranks)) < len(ranks) / 2:
        return 1.0
    deviation = ranks.std() * np.sqrt((1 - n_inside / len(ranks)) / n_inside)
    return float(2 * ndtr(-abs(ranks[is_inside].mean() - ranks.mean()) / deviation))
