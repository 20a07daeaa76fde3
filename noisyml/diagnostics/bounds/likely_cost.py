"""The likely cost of wrong rates: a mean over true rates drawn from the intervals, now and after more checks.

These are estimates. They take the CPE to be calibrated and, for F1, tags to be independent given x.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from noisyml._base.types import Array
from noisyml._stats.intervals import at_least, at_most
from noisyml.diagnostics.bounds import counted_cost
from noisyml.diagnostics.bounds.boxes import Box
from noisyml.diagnostics.bounds.class_cost import class_matrices
from noisyml.diagnostics.bounds.data_bound_f1 import affordable_rows
from noisyml.diagnostics.bounds.decisions import OutOfFold, as_probabilities, decide, extra_loss
from noisyml.diagnostics.bounds.given_rates import read_boxes
from noisyml.estimation import ClassEstimate, Estimate
from noisyml.estimation.rates.rate import ENOUGH_VERIFIED, Rate
from noisyml.estimation.tags.bayes import state_probabilities
from noisyml.losses import Loss
from noisyml.noise import Block
from noisyml.noise.blocks import alone

N_DRAWS = 64  # sets of true rates; each rate takes every one of this many quantiles once
COUNTED_DRAWS = 24
# The work does not grow with the data: a draw is tried on a sample of rows, and mostly on its own part of it.
# These many a draw keep the error near a tenth of the cost; F1 needs fewer, as more of its decisions turn.
HAMMING_ROWS_PER_DRAW = 256
F1_ROWS_PER_DRAW = 48
# How many plain cells a tag's verified cell is worth, until a sample shows it. A cautious value: the medians
# on two data sets with injected noise were 1.3 and 2.9.
TYPICAL_WORTH = 1.5


@dataclass(frozen=True, eq=False)
class Belief:
    """What is known of one block's rates: its ``box``, the ``rates`` behind it, and the intervals' ``level``.

    ``frequencies`` holds the mean probability of each given state.
    """

    box: Box
    rates: Sequence[Rate]
    level: float
    frequencies: Array
    seed: int

    def _quantiles(self, stream: int) -> Array:
        """Draws × rates: evenly spread shares, in another order for each rate (a Latin hypercube)."""
        shares = np.broadcast_to((np.arange(N_DRAWS)[:, None] + 0.5) / N_DRAWS, (N_DRAWS, len(self.rates)))
        return np.random.default_rng([self.seed, stream]).permuted(shares, axis=0)

    def _within(self, lower: Array, centre: Array, upper: Array, shares: Array) -> Array:
        """Draws from a normal law on each side of ``centre``, scaled to the interval and cut at its ends."""
        steps = ndtri(0.5 + self.level * (shares - 0.5)) / ndtri(0.5 + self.level / 2)
        return centre + steps * np.where(steps > 0, upper - centre, centre - lower)

    @cached_property
    def _true_rates(self) -> Array:
        """Draws × rates: where today's intervals put the truth."""
        return self._within(self.box.lower, self.box.rates, self.box.upper, self._quantiles(0))

    @cached_property
    def _next_rates(self) -> Array:
        """Draws × rates: the next estimate. The anchors' posterior foresees it, and a verified one stays."""
        draws = self._true_rates.copy()
        for at, (rate, shares) in enumerate(zip(self.rates, self._quantiles(0).T, strict=True)):
            if rate.evidence == "verified":
                draws[:, at] = rate.estimate
            elif rate.posterior is not None:
                draws[:, at] = np.interp(shares, np.cumsum(rate.posterior[1]), rate.posterior[0])
        return draws.clip(self.box.lower, self.box.upper)

    @cached_property
    def _cells_per_row(self) -> Array:
        """Draws × rates: the share of the rows whose true state can show each rate's error."""
        block, inverses = self.box.block, np.linalg.inv(self.box.invertible_matrices(self._next_rates))
        shares = as_probabilities(block, self.frequencies @ inverses)
        if self.box.is_sigma:
            return np.ones((N_DRAWS, 1)) if block.is_single else 1 - shares[:, :1]
        return shares[:, np.array(self.box.cells)[:, 0]]

    def matrices(self, n_checked: Sequence[int]) -> Array:
        """The matrix in use and the true one, once more random rows are checked: numbers × 2 × draws of them.

        The draw stands for the next estimate, and the truth lies in the binomial interval that it will have.
        A rate with too few checked cells for that keeps today's estimate and interval.
        """
        box, further = self.box, np.array(n_checked)[:, None, None]
        is_verified = np.array([rate.evidence == "verified" for rate in self.rates])
        counted, effective = np.array([(rate.verified[1], rate.measurement.n_cells) for rate in self.rates]).T
        # A prediction-powered measurement is worth more cells than it counted, and the next will be too.
        is_powered = box.block.is_single and not box.is_sigma
        worth = np.where(is_verified, effective / np.maximum(counted, 1), TYPICAL_WORTH if is_powered else 1)
        cells = counted + further * self._cells_per_row
        is_measured = (further > 0) & (is_verified | (cells >= ENOUGH_VERIFIED)) & (box.upper > box.lower)
        centre = np.broadcast_to(self._next_rates, cells.shape)
        lower, upper = ends = np.array([centre, centre])
        total, tail = (worth * cells)[is_measured], (1 - self.level) / 2
        ends[:, is_measured] = [end(centre[is_measured] * total, total, tail) for end in (at_least, at_most)]
        used = np.where(is_measured, centre, box.rates)
        true = self._within(lower, centre, upper, self._quantiles(1)).clip(0, 1)
        both = np.stack([used, np.where(is_measured, true, self._true_rates)], axis=1)
        matrices = box.invertible_matrices(both.reshape(-1, len(self.rates)))
        return matrices.reshape(*both.shape[:3], *box.block.matrix.shape)


def likely_costs(estimate: Estimate, rows: OutOfFold, loss: Loss | str, n_checked: Sequence[int]) -> Array:
    """Each tag's part of the likely cost, after each number of further checks: numbers × tags."""
    boxes, by_cell = read_boxes(estimate)[1], {(rate.block, rate.cell): rate for rate in estimate.entries}
    if isinstance(loss, str):
        per_draw = counted_cost.MOST_ROWS // N_DRAWS
    else:
        is_cheap = loss.is_per_tag or estimate.is_one_class
        per_draw = HAMMING_ROWS_PER_DRAW if is_cheap else affordable_rows(F1_ROWS_PER_DRAW, len(boxes))
    sample = np.random.default_rng(0).permutation(len(rows.proba))[: N_DRAWS * per_draw]
    proba, dealt = rows.proba[sample], np.resize(np.arange(len(sample)), (N_DRAWS, per_draw))

    def draw(index: int) -> tuple[Array, Array]:
        """A block's given-state probabilities on the sample, and its ``Belief.matrices``."""
        box = boxes[index]
        given = state_probabilities(box.block, proba)
        if isinstance(estimate, ClassEstimate):
            return given, class_matrices(estimate, box, n_checked, N_DRAWS)
        rates = [by_cell[index, cell] for cell in box.cells]
        return given, Belief(box, rates, estimate.level, given.mean(axis=0), seed=index).matrices(n_checked)

    if isinstance(loss, str) or not loss.is_per_tag:
        given, matrices = zip(*map(draw, range(len(boxes))), strict=True)
        if isinstance(loss, str):
            return _counted(loss, [box.block for box in boxes], given, matrices)
        return _simulated(loss, [box.block for box in boxes], [part[dealt] for part in given], matrices)
    costs = np.empty((len(n_checked), proba.shape[1]))
    for index, box in enumerate(boxes):  # one at a time, since all would take a megabyte a tag
        states, drawn = draw(index)
        costs[:, box.block.columns] = (
            _between_thresholds(states[:, 1], drawn)[:, None]
            if box.block.is_single
            else _simulated(loss, [alone(box.block)], [states[dealt]], [drawn]) * len(box.block.columns)
        )
    return costs / proba.shape[1]


def _counted(loss: str, blocks: Sequence[Block], given: Sequence[Array], matrices: Sequence[Array]) -> Array:
    """Numbers of checks × tags, for macro or micro F1. A threshold needs all rows, so it has fewer draws."""

    def cost(pairs: Sequence[Array], draw: int) -> Array:
        used, true = (
            counted_cost.true_marginals(blocks, given, (p[side, draw] for p in pairs)) for side in (0, 1)
        )
        return counted_cost.counted_cost(used, true, loss)

    by_number = zip(*matrices, strict=True)
    return np.array(
        [np.mean([cost(pairs, draw) for draw in range(COUNTED_DRAWS)], axis=0) for pairs in by_number]
    )


def _between_thresholds(proba: Array, matrices: Array) -> Array:
    """A single tag's extra share of wrong cells, for each number of checks, with every draw on every row.

    A decision is wrong where ``proba`` lies between the two matrices' thresholds. It then costs |2q − 1|,
    which grows with the distance from the true threshold until the true probability q is 0 or 1.
    """
    proba = np.sort(proba)
    running_sum = np.concatenate([[0], np.cumsum(proba)])
    used, true = matrices[..., 1].mean(axis=-1).swapaxes(0, 1)
    reach = abs(matrices[:, 1, :, 1, 1] - matrices[:, 1, :, 0, 1]) / 2
    saturated = np.clip(used, true - reach, true + reach)
    at_true, at_saturated, at_used = np.searchsorted(proba, [true, saturated, used], side="right")
    distances = running_sum[at_saturated] - running_sum[at_true] - (at_saturated - at_true) * true
    return (abs(distances) / reach + abs(at_used - at_saturated)).mean(axis=1) / len(proba)


def _simulated(
    loss: Loss, blocks: Sequence[Block], given: Sequence[Array], matrices: Sequence[Array]
) -> Array:
    """Numbers of checks × tags. Each block has its ``given`` states' probabilities: draws × rows × states."""
    costs = []
    for pairs in zip(*matrices, strict=True):
        used, true = (
            [
                (states @ np.linalg.inv(pair[side])).reshape(-1, states.shape[2])
                for states, pair in zip(given, pairs, strict=True)
            ]
            for side in (0, 1)
        )
        predicted, best = decide(loss, blocks, used), decide(loss, blocks, true)
        turned = np.flatnonzero((predicted != best).any(axis=1))
        costs.append(np.zeros(predicted.shape[1]))
        if len(turned):
            law = [as_probabilities(block, part[turned]) for block, part in zip(blocks, true, strict=True)]
            costs[-1] = extra_loss(loss, blocks, law, predicted[turned], best[turned]).sum(axis=0) / len(best)
    return np.maximum(costs, 0)
