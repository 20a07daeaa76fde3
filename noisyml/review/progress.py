"""What a review has shown so far: an estimate with its answers, cut down to what the page needs."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from noisyml._base.types import Array
from noisyml.diagnostics.given_labels import read_labels
from noisyml.diagnostics.slices.cutting import Columns
from noisyml.diagnostics.suspects import Suspects
from noisyml.estimation import Estimate
from noisyml.labels import Votes
from noisyml.review.plan import plan_weights

# These values are judgements.
NEXT_ROWS = 100  # the effort by which further checking is judged: about a quarter of an hour
LITTLE_GAIN = 0.1  # if that narrows the range by a smaller share, it buys little
NARROW_ENOUGH = 0.002  # and so it does once the range is narrower than this share of the labels
TAGS_SHOWN = 12  # the commonest tags, which a sample measures best


@dataclass(frozen=True)
class Outlook:
    """For each row: the chance that a label is wrong, its likeliest tags, and its weight in a plan."""

    doubts: Array
    suggested: sparse.csr_array
    weights: Array
    figures: dict[str, object]  # those of the estimate's report

    @classmethod
    def of(cls, estimate: Estimate, votes: Votes | None, by: Columns) -> "Outlook":
        suspects = Suspects.of(estimate, read_labels(estimate, None))
        return cls(
            suspects.doubts(),
            suspects.likeliest_tags(),
            plan_weights(estimate, votes, by),
            _figures(estimate),
        )


def _figures(estimate: Estimate) -> dict[str, object]:
    if estimate.measured_errors is None or estimate.n_uncovered or estimate.labels is None:
        return {"errors": None, "rates": [], "gain": None, "buys_little": False}
    (_, lower, upper), gain = estimate.errors, _gain(estimate.n_sampled_rows, estimate.n_rows)
    sizes, lines = estimate.labels.values.sum(axis=0, dtype=np.int64), dict[object, dict[str, object]]()
    for rate in sorted(estimate.entries, key=lambda rate: -sizes[estimate.columns_of(rate)].sum()):
        if rate.evidence != "fixed" and (rate.target in lines or len(lines) < TAGS_SHOWN):
            line = lines.setdefault(rate.target, {"name": str(rate.target)})
            least, most = rate.overall_interval(estimate.level)  # up to 1, while too few cells are verified
            line[rate.parameter] = [max(rate.estimate, least), least, most]
    buys_little = gain < LITTLE_GAIN or upper - lower < NARROW_ENOUGH * estimate.n_labels
    return {
        "errors": list(estimate.errors),
        "rates": list(lines.values()),
        "gain": gain,
        "buys_little": buys_little,
    }


def _gain(n_measured: int, n_rows: int) -> float:
    """The share by which NEXT_ROWS would narrow an interval, which goes with √(1 / sample − 1 / all rows)."""
    now, then = (1 / min(n, n_rows) - 1 / n_rows for n in (max(n_measured, 1), n_measured + NEXT_ROWS))
    return float(1 - np.sqrt(then / now)) if now > 0 else 0.0
