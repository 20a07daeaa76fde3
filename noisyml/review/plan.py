"""Which rows to check, so that one hour both finds errors and measures them.

This is priority sampling (Duffield, Lund and Thorup): each row's weight is divided by a uniform number, and
the rows are listed by that priority. Wherever the list is cut, the next priority gives each row above the
cut its inclusion probability.
"""

from numbers import Integral

import numpy as np

from noisyml._base.seeds import as_generator
from noisyml._base.types import Seed
from noisyml.diagnostics.given_labels import read_labels
from noisyml.diagnostics.slices.cutting import Columns, Slicing, slicings
from noisyml.diagnostics.suspects import Suspects
from noisyml.estimation import Estimate, rows_to_verify
from noisyml.labels import Labels, LabelsLike, ReviewPlan, Votes
from noisyml.labels.plan import Sampling, sampling_weights, uncovered_rows
from noisyml.losses.base import Array

# These values are judgements, settled on the sets of benchmarks/review.py.
MEASURING_SHARE = 0.5  # of the weight goes by what a row adds to the rates' spread; the rest finds errors
EVEN_SHARE = 0.25  # of that part is spread evenly, so that no row stands for too many others
LEAST_VARIANCE = 0.003  # of a cell, however sure the model is
FOCUS = (5, 3)  # the power of a row's expected errors, before and after a sample has taught the model
# Without a verified sample or votes, anchors see no close calls. A label's chance of being wrong is then
# taken to be at least this share of the chance that a second labeller would disagree.
DISAGREEMENT_SHARE = 0.7
SLICE_SHARE = 0.8
ROWS_PER_SLICE = 30  # in a planned sheet whose size the user leaves open
_SALT = 16  # keeps the draw apart from any other that was made with the same integer seed
FEWEST_ROWS, MOST_ROWS = 100, 2000  # the limits of a sample whose size the user leaves open
NARROWING = 0.5  # the share of its present width at which a typical interval should end
_RATES_TRIED = 40  # the median is taken over about this many rates, to keep it quick with many tags


def plan_review(
    estimate: Estimate,
    Y: LabelsLike | Votes,
    n_to_check: int | None = None,
    random_state: Seed = None,
    *,
    by: Columns | None = None,
) -> ReviewPlan:
    """Order the rows for checking: likely errors come early, and every first part is still a fair sample.

    Check ``plan.rows`` in their order, stop anywhere, and pass the answers as ``Y_verified`` with
    ``verified_sampling=plan``. For another round, plan from that estimate: its verified rows are left out
    of the new plan and still count, so pass all answers with the newest plan. If rows were added after the
    earlier sample was drawn, the plan draws only from them.

    Parameters
    ----------
    estimate : Estimate
        The result of ``estimate_noise`` on these rows.
    Y : LabelsLike or Votes
        The given labels.
    n_to_check : int, default=None
        The most rows to list. None lists all that are not verified yet.
    random_state : int, Generator or RandomState, default=None
        Seeds the draw.
    by : DataFrame, Series or dict of columns, default=None
        As for ``slice_errors``. Small slices are then favoured, so that each gets enough rows.

    Returns
    -------
    ReviewPlan
        ``rows`` holds positions, in the order to check them.

    Examples
    --------
    >>> from noisyml import estimate_noise
    >>> from noisyml.data import make_close_calls
    >>> task = make_close_calls(1000, random_state=0)
    >>> plan = plan_review(estimate_noise(task.X, task.Y, random_state=0), task.Y, 200, random_state=0)
    >>> answers = np.full(task.Y.shape, np.nan)
    >>> answers[plan.rows[:150]] = task.Y_true[plan.rows[:150]]
    >>> errors = estimate_noise(task.X, task.Y, Y_verified=answers, verified_sampling=plan).errors
    >>> bool(errors.lower < (task.Y != task.Y_true).sum() < errors.upper)
    True
    """
    if n_to_check is not None and (not isinstance(n_to_check, Integral) or n_to_check < 0):
        raise ValueError(f"n_to_check must be a whole number of at least 0, or None, not {n_to_check!r}.")
    weights = plan_weights(estimate, Y, by)
    return draw_plan(weights, estimate.verified, estimate.verified_sampling, n_to_check, random_state)


def draw_plan(
    weights: Array, verified: Labels | None, sampling: Sampling, n_to_check: int | None, random_state: Seed
) -> ReviewPlan:
    """The plan that favours each row by its weight, and builds on the ``verified`` rows."""
    n_rows = len(weights)
    stands_for, sampled, added = np.zeros(n_rows), np.zeros(n_rows, dtype=bool), np.zeros(n_rows, dtype=bool)
    if verified is not None:
        (stands_for, sampled), added = (
            sampling_weights(sampling, verified),
            uncovered_rows(sampling, verified),
        )
    rows, earlier = np.flatnonzero((stands_for == 0) & (added | ~added.any())), np.flatnonzero(stands_for)
    weights = weights[rows]
    seeds = [int(as_generator(random_state).integers(2**63)), _SALT, len(earlier)]
    priorities = weights / (1 - np.random.default_rng(seeds).random(len(rows)))
    order = np.argsort(-priorities, kind="stable")
    thresholds = np.append(priorities[order], 0.0)[1:]
    kept = order[:n_to_check]
    return ReviewPlan(
        rows[kept],
        weights[kept],
        thresholds[:n_to_check],
        n_rows,
        earlier,
        stands_for[earlier],
        int(sampled.sum()),
        np.flatnonzero(added),
    )


def plan_weights(estimate: Estimate, Y: LabelsLike | Votes | None, by: Columns | None) -> Array:
    """How much to favour each row."""
    errors, spread = _worth(estimate, read_labels(estimate, Y))
    is_open = estimate.uncovered_rows | ~estimate.uncovered_rows.any()
    if estimate.verified is not None:
        is_open &= ~estimate.verified.known.any(axis=1)

    def relative(values: Array) -> Array:
        return np.asarray(values * is_open * is_open.sum() / max(values[is_open].sum(), 1e-300))

    weights = MEASURING_SHARE * (EVEN_SHARE + (1 - EVEN_SHARE) * relative(spread))
    weights += (1 - MEASURING_SHARE) * relative(errors ** FOCUS[estimate.n_sampled_rows > 0])
    cuts = [] if by is None else slicings(by, estimate.n_rows)
    return weights + np.max([0 * weights, *(_lacking(weights, is_open, cut, Y) for cut in cuts)], axis=0)


def _lacking(weights: Array, is_open: Array, cut: Slicing, Y: LabelsLike | Votes | None) -> Array:
    """What to add to each row's weight, for each slice to have SLICE_SHARE of an equal part of them."""
    rows = Y.rows if cut.of_votes and isinstance(Y, Votes) else np.arange(len(cut.codes))
    rows, codes, added = rows[is_open[rows]], cut.codes[is_open[rows]], np.zeros(len(weights))
    sizes = np.bincount(codes)
    lacking = SLICE_SHARE * weights[is_open].sum() / max(np.count_nonzero(sizes), 1) - np.bincount(
        codes, weights[rows]
    )
    np.maximum.at(added, rows, (lacking / sizes.clip(1))[codes])
    return added


def _worth(estimate: Estimate, labels: Labels) -> Array:
    """2 × rows: each one's expected errors, and what it adds to the spread of the miss rates."""
    frequency = (labels.values.sum(axis=0) + 1) / (labels.known.sum(axis=0) + 2)
    worth, proba = np.empty((2, labels.shape[0])), estimate.proba
    sees_close_calls = estimate.n_sampled_rows > 0 or estimate.annotators is not None
    for rows, wrong in Suspects.of(estimate, labels).chunks():
        if proba is not None and not sees_close_calls:
            wrong = np.maximum(wrong, DISAGREEMENT_SHARE * np.abs(labels.values[rows] - proba[rows]))
        wrong = np.nan_to_num(wrong)
        worth[0, rows] = wrong.max(axis=1) if estimate.is_one_class else wrong.sum(axis=1)
        worth[1, rows] = np.sqrt((wrong * (1 - wrong)).clip(LEAST_VARIANCE) @ frequency**-2)
    return worth


def sample_size(estimate: Estimate, labels: Labels) -> int:
    """Enough rows to halve the median interval, within what one can ask of a person.

    Parameters
    ----------
    estimate : Estimate
        The estimate whose intervals are to be narrowed.
    labels : Labels
        The given labels, such as ``dataset.labels`` or ``as_labels(Y)``.

    Returns
    -------
    int
        A number of rows from 100 to 2,000.
    """
    frequency, needed = labels.values.mean(axis=0), []
    free = [rate for rate in estimate.entries if rate.evidence != "fixed"]
    for rate in free[:: 1 + 2 * (len(free) // (2 * _RATES_TRIED))]:  # an odd step meets both kinds of rate
        on = min(frequency[estimate.columns_of(rate)].sum(), 1)
        share = 1 - on if rate.cell is not None and rate.cell[0] == 0 else on
        lower, upper = rate.interval(estimate.level)
        if share > 0 and upper > lower:
            width = NARROWING * (upper - lower)
            needed.append(rows_to_verify(width, rate=(lower + upper) / 2, share=share, level=estimate.level))
    return int(np.clip(np.median(needed or [0]), FEWEST_ROWS, MOST_ROWS))
