"""How many of the given tags are wrong, as far as the rates and their bounds tell."""

from collections.abc import Sequence

import numpy as np

from noisyml._base.types import Array
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.rates.table import build_noise
from noisyml.labels import Labels
from noisyml.losses.base import row_chunks
from noisyml.noise import Block


def least_errors(entries: Sequence[Rate], blocks: Sequence[Block], labels: Labels, level: float) -> float:
    """The errors that the lower bounds from anchors imply."""
    rates = [rate.unverified or rate for rate in entries]
    if any(rate.evidence == "verified" for rate in rates):  # no anchors were used
        return 0.0
    least = [min(rate.overall_interval(level)[0], rate.ceiling / 2 + rate.estimate / 2) for rate in rates]
    model = "ccn" if not all(block.is_group for block in blocks) else "auto"
    cleanest = build_noise(blocks, [(rate.block, rate.cell) for rate in rates], least, labels.tags, model)
    return float(expected_errors(cleanest.blocks, labels).sum())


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
