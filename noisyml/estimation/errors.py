"""How many labels are wrong: a range from the rates' bounds, and a measurement from verified rows."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from noisyml.estimation.rate import Rate
from noisyml.estimation.table import build_noise
from noisyml.labels import Labels
from noisyml.labels.plan import sampling_weights
from noisyml.losses.base import Array, row_chunks
from noisyml.noise import Block

if TYPE_CHECKING:
    from noisyml.estimation.estimate import NoiseEstimate

# Unless a reason is given, these values are judgements.
# The count takes no tag to be missed more often than this. Near 1, a few given rows could stand for all rows.
MOST_MISSED = 0.8
ERRORS_TOGETHER = 2.0  # the variance of a row's number of errors over its mean: errors come in clusters
FEWEST_ROWS_TO_CHECK = 100  # fewer measure no single tag
_NORMAL_WIDTH = 3.92  # of a 95% interval, in standard errors


class ErrorCount(NamedTuple):
    """The number of wrong labels.

    Attributes
    ----------
    estimate : float
        NaN where nothing measures it.
    lower, upper : float
        Its range.
    """

    estimate: float
    lower: float
    upper: float


def count_errors(estimate: "NoiseEstimate", labels: Labels) -> ErrorCount:
    """``estimate.errors``."""
    if estimate.votes is not None:
        tags = estimate.votes.tags
        point, lower, upper = (
            tags["n_votes"] @ tags[f"error_rate{end}"].fillna(0) for end in ("", "_lower", "_upper")
        )
        return ErrorCount(float(point) if tags["measured"].any() else np.nan, float(lower), float(upper))
    if all(rate.evidence == "fixed" for rate in estimate.entries):
        return ErrorCount(*[float(expected_errors(estimate.noise.blocks, labels).sum())] * 3)
    n_cells, found = np.count_nonzero(labels.known), n_found(estimate, labels)
    lower, upper = _range_without_sample(estimate, labels)
    point, measured = np.nan, estimate.measured_errors
    if estimate.verified is not None and (estimate.verified.known | ~labels.known).all():
        return ErrorCount(float(found), float(found), float(found))
    if measured is not None:
        lower, upper = n_cells * np.array(measured.within((lower / n_cells, upper / n_cells), estimate.level))
        point = float(np.clip(n_cells * measured.share, max(lower, found), max(upper, found)))
    return ErrorCount(point, float(max(lower, found)), float(max(upper, found)))


def n_found(estimate: "NoiseEstimate", labels: Labels) -> int:
    """The labels that a verified cell shows to be wrong."""
    verified = estimate.verified
    if verified is None:
        return 0
    return int(np.sum((verified.values != labels.values) & verified.known & labels.known))


def _range_without_sample(estimate: "NoiseEstimate", labels: Labels) -> tuple[float, float]:
    """From the errors that the lower bounds imply, to the most that anchors or disagreements allow."""
    blocks, rates = estimate.noise.blocks, [rate.unverified or rate for rate in estimate.entries]
    least = [
        min(rate.overall_interval(estimate.level)[0], rate.ceiling / 2 + rate.estimate / 2) for rate in rates
    ]
    if any(rate.evidence == "verified" for rate in rates):  # no anchors were used
        return 0.0, float(np.count_nonzero(labels.known))
    model = "ccn" if not all(block.is_group for block in blocks) else "auto"
    cleanest = build_noise(blocks, [(rate.block, rate.cell) for rate in rates], least, labels.tags, model)
    by_anchors, by_disagreements = np.zeros((2, len(blocks)))
    given = [_given_states(block, labels) for block in blocks]
    for rate in rates:
        block, counts = blocks[rate.block], given[rate.block]
        by_anchors[rate.block] += _most_errors(rate, rate.interval(estimate.level)[1], block, counts)
        rows = counts.sum() if rate.disagreements is None else rate.disagreements.most_errors(estimate.level)
        if rate.evidence != "fixed":
            by_disagreements[rate.block] = rows * (
                min(2, len(block.columns)) if block.is_group else len(block.columns)
            )
    upper = min(float(np.maximum(by_anchors, by_disagreements).sum()), float(np.count_nonzero(labels.known)))
    return min(float(expected_errors(cleanest.blocks, labels).sum()), upper), upper


def _most_errors(rate: Rate, bound: float, block: Block, given: Array) -> float:
    """The wrong cells if the rate is at its ``bound``. ``given`` counts the rows in each state."""
    if rate.cell is None:  # a switch within a group makes two cells wrong
        return bound * (given.sum() if block.is_single else 2 * given[1:].sum())
    true, taken = rate.cell
    bound = min(bound, MOST_MISSED)
    return min(given[true] * bound / (1 - bound), given[taken]) * np.sum(
        block.states[true] != block.states[taken]
    )


def _given_states(block: Block, labels: Labels) -> Array:
    if block.is_single:
        ones, known = (np.count_nonzero(part[:, block.columns[0]]) for part in (labels.values, labels.known))
        return np.array([known - ones, ones], dtype=np.float64)
    given = np.zeros(len(block.states))
    for rows in row_chunks(labels.shape[0], len(block.states)):
        given += np.bincount(block.state_of(labels.take(rows)) + 1, minlength=len(given) + 1)[1:]
    return given


def expected_errors(blocks: Sequence[Block], labels: Labels) -> Array:
    """For each tag, the number of wrong cells that the rates imply, whichever cells those are."""
    counts = np.zeros(labels.shape[1])
    for block in blocks:
        given = _given_states(block, labels)
        true = np.maximum(given @ block.inverse, 0)
        pairs = (true * given.sum() / max(true.sum(), 1e-9))[:, None] * block.matrix
        on = block.states.astype(np.float64)
        counts[list(block.columns)] = (on * (pairs @ (1 - on)) + (1 - on) * (pairs @ on)).sum(axis=0)
    return counts


def n_sampled_rows(estimate: "NoiseEstimate") -> int:
    """The verified rows that were drawn as a sample, and so measure the rates."""
    verified = estimate.verified
    if verified is None or not any(rate.evidence == "verified" for rate in estimate.entries):
        return 0
    sampled = sampling_weights(estimate.verified_sampling, verified).sampled
    return int(np.sum(sampled & verified.known.any(axis=1)))


def rows_to_narrow(estimate: "NoiseEstimate") -> int:
    """``estimate.rows_to_check``: the sample whose own interval is half as wide as the present range."""
    _, lower, upper = estimate.errors
    n_rows, n_sampled = estimate.n_rows, n_sampled_rows(estimate)
    if upper - lower < 1 or n_sampled == n_rows:
        return 0
    per_row, width = (lower + upper) / 2 / n_rows, (upper - lower) / n_rows
    unlimited = max(ERRORS_TOGETHER * per_row * (2 * _NORMAL_WIDTH / width) ** 2, FEWEST_ROWS_TO_CHECK)
    if estimate.measured_errors is not None and n_sampled >= FEWEST_ROWS_TO_CHECK:
        unlimited = 4 * n_sampled / (1 - n_sampled / n_rows)
    needed = unlimited / (1 + unlimited / n_rows)  # a large share of the rows leaves less to chance
    return min(10 * max(1, math.ceil((needed - n_sampled) / 10)), n_rows - n_sampled)
