"""The likely cost of wrong rates: a mean over true rates drawn from the intervals, now and after more checks.

These are estimates. They take the CPE to be calibrated and, for F1, tags to be independent given x.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, ndtri

from noisyml.diagnostics.boxes import Array, Box
from noisyml.diagnostics.f1_bound import affordable_rows
from noisyml.diagnostics.measured import split_among
from noisyml.diagnostics.plug_in import OutOfFold, as_probabilities, decide
from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.rate import Rate
from noisyml.estimation.verified.counts import ENOUGH_VERIFIED
from noisyml.losses import Loss
from noisyml.noise import Block
from noisyml.noise.blocks import SINGULAR

N_DRAWS = 64  # sets of true rates; each rate takes every one of this many quantiles once
# Each draw is tried on its own rows, so the work does not grow with the data. These many keep the
# simulation's error near a tenth of the cost; F1 needs fewer, as more of its decisions turn.
HAMMING_ROWS_PER_DRAW = 256
F1_ROWS_PER_DRAW = 48
# How many plain cells a tag's verified cell is worth, until a sample shows it. A cautious value: the medians
# on two data sets with injected noise were 1.3 and 2.9.
TYPICAL_WORTH = 1.5


@dataclass(frozen=True, eq=False)
class Belief:
    """What is known of one block's rates: its ``box``, the ``rates`` behind it, and the intervals' ``level``.

    ``given`` holds the probabilities of the given states, of shape draws × rows × states.
    """

    box: Box
    rates: Sequence[Rate]
    level: float
    given: Array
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
        shares = as_probabilities(block, self.given.mean(axis=(0, 1)) @ inverses)
        if self.box.cells[0] is None:
            return np.ones((N_DRAWS, 1)) if block.is_single else 1 - shares[:, :1]
        return shares[:, np.array(self.box.cells)[:, 0]]

    @cached_property
    def _known_range(self) -> Array:
        """2 × rates: what is known without verified rows, at which their intervals are cut."""
        unverified = (rate.unverified if rate.evidence == "verified" else rate for rate in self.rates)
        return np.array(
            [(0, 1) if rate is None else rate.overall_interval(self.level) for rate in unverified]
        ).T

    def matrices(self, n_checked: int) -> tuple[Array, Array]:
        """For each draw, the matrix in use and the true one, once this many more random rows are checked.

        The draw stands for the next estimate, and the truth lies in the binomial interval that it will have.
        A rate with too few checked cells for that keeps today's estimate and interval.
        """
        box = self.box
        if n_checked == 0:
            return box.block.matrix[None], box.invertible_matrices(self._true_rates)
        is_verified = np.array([rate.evidence == "verified" for rate in self.rates])
        counted, effective = np.array([(rate.verified[1], rate.measurement.n_cells) for rate in self.rates]).T
        # A prediction-powered measurement is worth more cells than it counted, and the next will be too.
        is_powered = box.block.is_single and box.cells[0] is not None
        worth = np.where(is_verified, effective / np.maximum(counted, 1), TYPICAL_WORTH if is_powered else 1)
        cells = counted + n_checked * self._cells_per_row
        centre = self._next_rates
        lower, upper = self._binomial_interval(centre, worth * cells)
        least, most = self._known_range
        lower, upper = lower.clip(np.minimum(least, centre)), upper.clip(max=np.maximum(most, centre))
        is_measured = (is_verified | (cells >= ENOUGH_VERIFIED)) & (box.upper > box.lower)
        used = np.where(is_measured, centre, box.rates)
        true = self._within(lower, centre, upper, self._quantiles(1)).clip(0, 1)
        true = np.where(is_measured, true, self._true_rates)
        return box.invertible_matrices(used), box.invertible_matrices(true)

    def _binomial_interval(self, rate: Array, cells: Array) -> Array:
        """Clopper and Pearson's two ends, for counts that need not be whole."""
        tail, errors, rights = (1 - self.level) / 2, rate * cells + SINGULAR, (1 - rate) * cells + SINGULAR
        return np.array([betaincinv(errors, rights + 1, tail), betaincinv(errors + 1, rights, 1 - tail)])

    def corrected(self, matrices: Array) -> Array:
        """All draws' rows × states: the given states' probabilities, corrected with each draw's matrix."""
        return (self.given @ np.linalg.inv(matrices)).reshape(-1, self.given.shape[2])


def likely_costs(
    estimate: NoiseEstimate, rows: OutOfFold, loss: Loss, boxes: Sequence[Box], n_checked: Sequence[int]
) -> Array:
    """Each tag's part of the likely cost, after each number of further checks: numbers × tags."""
    blocks = [box.block for box in boxes]
    per_draw = HAMMING_ROWS_PER_DRAW if loss.is_per_tag else affordable_rows(F1_ROWS_PER_DRAW, len(blocks))
    order = np.random.default_rng(0).permutation(len(rows))
    sample = rows.take(np.resize(order, N_DRAWS * per_draw))
    by_cell = {(rate.block, rate.cell): rate for rate in estimate.entries}
    beliefs = [
        Belief(
            box,
            [by_cell[index, cell] for cell in box.cells],
            estimate.level,
            states.reshape(N_DRAWS, -1, states.shape[1]),
            seed=index,
        )
        for index, (box, states) in enumerate(zip(boxes, sample.given_states(blocks), strict=True))
    ]
    costs = []
    for count in n_checked:
        pairs = [list(map(belief.corrected, belief.matrices(count))) for belief in beliefs]
        used, true = zip(*pairs, strict=True)
        predicted, best = decide(loss, blocks, used), decide(loss, blocks, true)
        changed = predicted != best
        turned = np.flatnonzero(changed.any(axis=1))
        costs.append(np.zeros(changed.shape[1]))
        if len(turned):
            law = [as_probabilities(block, part[turned]) for block, part in zip(blocks, true, strict=True)]
            costs[-1] = _extra(loss, blocks, law, predicted[turned], best[turned]).sum(axis=0) / len(sample)
    return np.maximum(costs, 0)


def _extra(loss: Loss, blocks: Sequence[Block], law: Sequence[Array], predicted: Array, best: Array) -> Array:
    """Rows × tags: the expected loss of ``predicted`` less that of ``best``."""
    if loss.is_per_tag:
        true = loss.statistics(blocks, law)
        return (loss.cell_losses(true, predicted) - loss.cell_losses(true, best)) / true.shape[1]
    return split_among(
        predicted != best, loss.expected(blocks, law, predicted) - loss.expected(blocks, law, best)
    )
