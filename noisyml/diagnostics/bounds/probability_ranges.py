"""How high and how low a tag's true probability can be, for any rates in a box.

A *reading* is a matrix W (states × the block's tags) that turns the probabilities p of a block's given states
into a probability pW of each tag. Under a known matrix C it is C⁻¹ times the states. Each box has two, and
for every matrix in it the true probability lies between theirs. docs/bounds.md has the proof.
"""

import numpy as np

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Box
from noisyml.noise.blocks import SINGULAR
from noisyml.noise.groups import singular_sigma


def readings(box: Box) -> Array:
    """The box's two readings, of shape 2 × states × tags."""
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
