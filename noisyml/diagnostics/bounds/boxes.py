"""Where the true matrix of a block may lie around the estimated one, and so its tags' probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from noisyml._base.types import Array
from noisyml.labels import Tag
from noisyml.noise import Block
from noisyml.noise.blocks import SINGULAR
from noisyml.noise.groups import singular_sigma, switch_matrix

Cell = tuple[int, int] | None  # (true state, given state) of a rate; None for a group's sigma

MAX_LISTED_RATES = 12  # the most rates whose low and high ends are tried in every combination
MAX_STATES = 256
LEAST_SIGNAL = 0.05  # the share of its signal that a matrix keeps, where the box reaches a singular one


@dataclass(frozen=True, eq=False)
class Mismatch:
    """An estimated block Ĉ, and ``corners`` (corners × states × states) that span the true matrices C.

    Attributes:
        exact: False where some corners lie outside the set of true matrices.
        singular: Whether the true matrices include a singular one.
        radius: A bound on ‖C − Ĉ‖₂, given where the corners span each row of C but not whole matrices.
    """

    block: Block
    corners: Array
    exact: bool = True
    singular: bool = False
    radius: float | None = None

    @cached_property
    def distortions(self) -> Array:
        """CĈ⁻¹ − I at each corner."""
        return (self.corners - self.block.matrix) @ self.block.inverse

    @cached_property
    def inverses(self) -> Array:
        return np.linalg.inv(self.corners)


Mismatches = Mapping[int, Mismatch]  # by block; the estimate is right in the other blocks


@dataclass(frozen=True, eq=False)
class Box:
    """The ``rates`` of one block, each between a ``lower`` and an ``upper`` end."""

    target: Tag
    block: Block
    cells: Sequence[Cell]
    rates: Array
    lower: Array
    upper: Array

    @classmethod
    def point(cls, target: Tag, block: Block, cells: Sequence[Cell]) -> "Box":
        """The box that holds only the block's own rates."""
        rates = np.array([1 - block.matrix[1, 1] if cell is None else block.matrix[cell] for cell in cells])
        return cls(target, block, cells, rates, rates, rates)

    @property
    def is_sigma(self) -> bool:
        """Whether the block's one rate is σ. Otherwise each entry off the diagonal is a rate."""
        return self.cells[0] is None

    @property
    def rate_error(self) -> float:
        """The farthest that a rate may lie from its estimate."""
        return float(np.maximum(self.upper - self.rates, self.rates - self.lower).max())

    def between(self, lower: Array, upper: Array) -> "Box":
        """These ends, cut to [0, 1] and widened to hold the estimate."""
        return replace(self, lower=np.clip(lower, 0, self.rates), upper=np.clip(upper, self.rates, 1))

    def matrices(self, rates: Array) -> Array:
        """The block's matrix for each row of ``rates``; the diagonal takes up the changes."""
        shifts = rates - self.rates
        if self.is_sigma:
            size = len(self.block.columns)
            return self.block.matrix + shifts[:, :, None] * (switch_matrix(size, 1) - np.eye(size + 1))
        change = np.zeros((len(rates), *self.block.matrix.shape))
        change[:, *np.array(self.cells).T] = shifts
        return self.block.matrix + change - change.sum(axis=2, keepdims=True) * np.eye(change.shape[1])

    def extremes(self) -> Array:
        """The matrix with all rates low, and that with all high. They hold the ends of every entry."""
        return self.matrices(np.array([self.lower, self.upper]))

    def invertible_matrices(self, rates: Array) -> Array:
        """As ``matrices``, but each stops short of any singular matrix on its way from the estimate."""
        steps = self.matrices(rates) - self.block.matrix
        lost = -_least_eigenvalue(steps @ self.block.inverse)
        share = (1 - LEAST_SIGNAL) / np.maximum(lost, 1 - LEAST_SIGNAL)
        return self.block.matrix + share[:, None, None] * steps

    def four_corners(self) -> Array:
        """The matrices whose rates above the diagonal, and those below it, are all low or all high."""
        is_below = [int(cell is None or cell[0] > cell[1]) for cell in self.cells]
        return self.invertible_matrices(self.ends(np.array(is_below)))

    def mismatch(self) -> Mismatch:
        """The corners of the box, or of something slightly larger where they are too many."""
        if len(self.cells) > MAX_LISTED_RATES:
            return self._row_by_row()
        corners = self.matrices(self.ends(np.arange(len(self.cells))))
        # The way from Ĉ to C passes a singular matrix when CĈ⁻¹ has an eigenvalue at or below zero.
        singular = 1 + _least_eigenvalue((corners - self.block.matrix) @ self.block.inverse).min() < SINGULAR
        return Mismatch(self.block, corners, exact=bool(corners.min() > -SINGULAR), singular=bool(singular))

    def ends(self, switches: Array) -> Array:
        """Settings × rates: every setting of the switches, each of which sets some rates low or high."""
        high = np.arange(2 ** (switches.max() + 1))[:, None] >> switches & 1
        return np.where(high, self.upper, self.lower)

    def _row_by_row(self) -> Mismatch:
        """Corners that move all rows at once, which is enough for any maximum over single rows."""
        n_states = len(self.block.states)
        if n_states > MAX_STATES:
            raise ValueError(
                f"The noise model has a matrix over {n_states:,} label sets, but its rates can be varied "
                f"only up to {MAX_STATES}. Compare two given matrices with regret_bound instead."
            )
        true, given = np.array(self.cells).T
        place_in_row = given - (given > true)
        listed = n_states - 1 <= MAX_LISTED_RATES
        if listed:
            rates = self.ends(place_in_row)
        else:  # a simplex around each row's box: all rates low, and one raised by the row's whole width
            width = np.bincount(true, self.upper - self.lower)[true]
            rates = self.lower + width * (place_in_row == np.arange(n_states)[:, None])
        corners = self.matrices(rates)
        reach = np.abs(self.extremes() - self.block.matrix).max(axis=0)
        exact = listed and bool(corners.min() > -SINGULAR)
        return Mismatch(self.block, corners, exact=exact, radius=float(np.linalg.norm(reach, 2)))


def _least_eigenvalue(distortions: Array) -> Array:
    """The least real part, for each matrix. Their rows sum to 0, so one eigenvalue is 0."""
    if distortions.shape[1] == 2:  # the other is the trace
        return np.minimum(distortions[:, 0, 0] + distortions[:, 1, 1], 0)
    return np.linalg.eigvals(distortions).real.min(axis=1)


def readings(box: Box) -> Array:
    """2 × states × tags: for any matrix in the box, a tag's true probability lies between these readings'.

    A *reading* is a matrix W that turns the probabilities p of the given states into a probability pW of each
    tag. Under a known matrix C it is C⁻¹ times the states. docs/bounds.md has the proof.
    """
    return _switch_readings(box) if box.is_sigma else _flip_readings(box, box.block.states)


def on_readings(box: Box) -> Array:
    """Two readings, of shape 2 × states × 1, of the probability that a group has any tag on."""
    is_on = box.block.sizes[:, None]
    if box.block.is_single:
        return readings(box)
    return np.array([is_on, is_on], dtype=np.float64) if box.is_sigma else _flip_readings(box, is_on)


def _switch_readings(box: Box) -> Array:
    """σ shrinks each probability toward an even share by the factor λ, so its two ends give the readings."""
    block, size = box.block, len(box.block.columns)
    states = block.states.astype(np.float64)
    whole = np.ones((2, 1)) if size == 1 else block.sizes[:, None]  # the probability that σ moves about
    even = whole / max(size, 2)
    shrinkage = 1 - np.r_[box.lower, box.upper] / singular_sigma(size)
    if shrinkage[0] > SINGULAR and shrinkage[1] < -SINGULAR:  # a singular σ inside: any share is possible
        return np.array([0 * states, whole + 0 * states])
    shrinkage = np.copysign(np.maximum(abs(shrinkage), SINGULAR), shrinkage.sum())
    return even + (states - even) / shrinkage[:, None, None]


def _flip_readings(box: Box, events: Array) -> Array:
    """The lowest and the highest reading of ``events`` (states × events), with free rates.

    The estimate's own reading Ŵ has the mean (CŴ)[u] where the true state is u. So it is a flipped label of
    the event, whose means with and without the event have ends that follow from the box.
    """
    own, holds = box.block.inverse @ events, events.astype(bool)
    true, given = np.array(box.cells).T
    shifts = np.array([box.lower - box.rates, box.upper - box.rates])[:, :, None] * (own[given] - own[true])
    ends = []
    for pick, left_out, fallback in ((np.max, -np.inf, 0.0), (np.min, np.inf, 1.0)):
        means = events.astype(np.float64)
        np.add.at(means, true, pick(shifts, axis=0))
        picked = pick(np.where([holds, ~holds], means, left_out), axis=1)
        present, absent = np.where(picked == left_out, np.nan, picked)
        signal = present - absent  # NaN for an event that is the same in all states
        reading = np.where(signal > SINGULAR, (own - absent) / np.maximum(signal, SINGULAR), fallback)
        ends.append(np.where(np.isnan(signal), events, reading))
    return np.array(ends)
