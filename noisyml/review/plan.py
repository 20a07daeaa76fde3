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
from noisyml.labels.plan import sampling_weights
from noisyml.losses.base import Array

# These values are judgements, settled on three sets of real votes.
EVEN_SHARE = 0.1  # of the weight is spread evenly, so that no row stands for too many others
FOCUS = 1.25  # the power of a row's worth; a higher one finds more errors, and measures the rates less well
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
    worth = _worth(estimate, read_labels(estimate, Y))
    stands_for, sampled = np.zeros(estimate.n_rows), np.zeros(estimate.n_rows, dtype=bool)
    if estimate.verified is not None:
        stands_for, sampled = sampling_weights(estimate.verified_sampling, estimate.verified)
    added = estimate.uncovered_rows
    rows, earlier = np.flatnonzero((stands_for == 0) & (added | ~added.any())), np.flatnonzero(stands_for)
    weights = worth[rows] ** FOCUS
    weights = EVEN_SHARE + (1 - EVEN_SHARE) * weights * len(rows) / max(weights.sum(), 1e-300)
    if by is not None:
        weights = _for_slices(weights, rows, slicings(by, estimate.n_rows), Y)
    seeds = [int(as_generator(random_state).integers(2**63)), _SALT, len(earlier)]
    priorities = weights / (1 - np.random.default_rng(seeds).random(len(rows)))
    order = np.argsort(-priorities, kind="stable")
    thresholds = np.append(priorities[order], 0.0)[1:]
    kept = order[:n_to_check]
    return ReviewPlan(
        rows[kept],
        weights[kept],
        thresholds[:n_to_check],
        estimate.n_rows,
        earlier,
        stands_for[earlier],
        int(sampled.sum()),
        np.flatnonzero(added),
    )


def _for_slices(weights: Array, rows: Array, cuts: list[Slicing], Y: LabelsLike | Votes) -> Array:
    """The ``rows``' weights, raised until each slice has SLICE_SHARE of an equal part of them."""
    raised = weights
    for cut in cuts:
        of_rows = Y.rows if cut.of_votes and isinstance(Y, Votes) else np.arange(len(cut.codes))
        is_open = np.isin(of_rows, rows)
        at, codes = rows.searchsorted(of_rows[is_open]), cut.codes[is_open]
        lacking = SLICE_SHARE * weights.sum() / len(cut.values) - np.bincount(codes, weights[at])
        added = np.zeros(len(rows))
        np.maximum.at(added, at, (lacking / np.bincount(codes).clip(1))[codes])
        raised = np.maximum(raised, weights + added)
    return raised


def _worth(estimate: Estimate, labels: Labels) -> Array:
    """Each row's expected errors, times what it adds to the spread of the miss rates.

    A row with one class is one label, and is worth its chance of being wrong. Weighing it as tags are
    finds fewer errors, and counts them less well.
    """
    frequency = (labels.values.sum(axis=0) + 1) / (labels.known.sum(axis=0) + 2)
    worth, proba = np.empty(labels.shape[0]), estimate.proba
    sees_close_calls = estimate.n_sampled_rows > 0 or estimate.annotators is not None
    for rows, wrong in Suspects.of(estimate, labels).chunks():
        if proba is not None and not sees_close_calls:
            wrong = np.maximum(wrong, DISAGREEMENT_SHARE * np.abs(labels.values[rows] - proba[rows]))
        wrong = np.nan_to_num(wrong)
        if estimate.is_one_class:
            worth[rows] = wrong.max(axis=1)
        else:
            worth[rows] = wrong.sum(axis=1) * np.sqrt((wrong * (1 - wrong)) @ frequency**-2)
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
