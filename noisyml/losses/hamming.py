"""Hamming loss: the share of tags that are wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_parameters
from noisyml._base.types import Array
from noisyml.losses.base import LOSS_PARAMETERS, Blocks, Loss, Weights
from noisyml.noise.blocks import tag_marginals


@dataclass(frozen=True)
class Hamming(Loss):
    """loss(y, ŷ) = Σ_j y_j (1 − 2ŷ_j)/s + |ŷ|/s. Its statistics are the s values P(y_j = 1 | x)."""

    title = "Hamming loss"
    is_per_tag = True
    closed_form = "hamming"

    def factors(self, label_sets: Array) -> tuple[Array, Array, Array]:
        sets = np.asarray(label_sets, dtype=np.float64)
        return sets.T, (1 - 2 * sets.T) / sets.shape[1], sets.mean(axis=1)

    def statistics(self, blocks: Blocks, weights: Weights) -> Array:
        return tag_marginals(blocks, weights)

    @shares_parameters(LOSS_PARAMETERS)
    def marginals(self, blocks: Blocks, statistics: Array) -> Array:
        """Rows × tags: each tag's P(true = 1 | x), which is its statistic."""
        return statistics

    def decode(self, blocks: Blocks, statistics: Array) -> NDArray[np.uint8]:
        if not blocks[0].is_group:
            return self._decode_by_listing(blocks[0], statistics)
        predicted = (statistics > 0.5).astype(np.uint8)
        for block in blocks:
            if len(block.columns) > 1:
                columns = list(block.columns)
                predicted[:, columns] &= block.states[1 + statistics[:, columns].argmax(axis=1)]
        return predicted

    def expected(self, blocks: Blocks, weights: Weights, predicted: Array) -> Array:
        return self.cell_losses(tag_marginals(blocks, weights), predicted).mean(axis=1)

    def cell_losses(self, marginals: Array, predicted: Array) -> Array:
        return np.where(predicted, 1 - marginals, marginals)
