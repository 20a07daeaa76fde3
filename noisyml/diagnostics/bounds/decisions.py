"""The out-of-fold rows of an estimate, and the plug-in decisions that a noise model makes of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.given_rates import ACCURACY, as_model
from noisyml.diagnostics.given_labels import read_labels
from noisyml.estimation import Estimate
from noisyml.estimation.tags.bayes import state_probabilities
from noisyml.labels import Labels, LabelsLike
from noisyml.losses import Loss, LossLike, as_loss
from noisyml.losses.listed import WrongClass
from noisyml.noise import Block
from noisyml.noise.blocks import settle_conflicts


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Rows with their given ``labels``, and ``proba``: P(given = 1 | x) from a fit that never saw them."""

    labels: Labels
    proba: Array

    @classmethod
    def of(cls, estimate: Estimate, Y: LabelsLike | None) -> Self:
        """The rows that ``estimate`` was made from. Without ``Y``, the labels are the estimate's own."""
        labels, model = read_labels(estimate, Y), as_model(estimate)
        if estimate.proba is None:
            raise ValueError(
                "The estimate has no out-of-fold probabilities, so there are no decisions to compare. Pass X "
                "or proba to estimate_noise, or use sensitivity, which needs only the rates."
            )
        return cls(settle_conflicts(model.blocks, labels, "unknown"), estimate.proba)

    def sample(self, most: int) -> Self:
        """At most this many rows, drawn at random but the same each time."""
        if len(self.proba) <= most:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self.proba), most, replace=False))
        return type(self)(self.labels.take(rows), self.proba[rows])

    def given_states(self, blocks: Sequence[Block]) -> list[Array]:
        """For each block, the probabilities of its given states: rows × states."""
        return [state_probabilities(block, self.proba) for block in blocks]


def decided_loss(estimate: Estimate, loss: LossLike) -> Loss:
    """The loss, if the tags' probabilities settle its decisions. Classes have only their error rate."""
    if estimate.is_one_class:
        if loss not in ("hamming", ACCURACY) and not isinstance(loss, WrongClass):
            raise ValueError(f"With one class per row, the loss is that of 'accuracy', not {loss!r:.60}.")
        return WrongClass(len(estimate.tags))
    return hamming_or_f1(loss, "'hamming', 'f1', 'macro_f1' or 'micro_f1'")


def hamming_or_f1(loss: LossLike, offered: str = "'hamming' or 'f1'") -> Loss:
    """The loss, if it is one of those two. ``offered`` names what the caller takes."""
    exact = as_loss(loss).without_cuts()
    if exact.closed_form is None:
        raise ValueError(f"loss must be {offered} here, not {loss!r:.60}.")
    return exact


def as_probabilities(block: Block, weights: Array) -> Array:
    """Signed weights over a block's states (rows × states), moved to probabilities near them.

    Like the weights of STSN, they keep the chance that a group is on where that is possible.
    """
    positive = np.maximum(weights, 0)
    if not block.is_group:
        return positive / positive.sum(axis=1, keepdims=True)
    positive[:, 0] = np.minimum(positive[:, 0], 1)
    if len(block.columns) == 1:
        positive[:, 1] = 1 - positive[:, 0]
    else:
        total = np.maximum(positive[:, 1:].sum(axis=1), np.finfo(positive.dtype).tiny)
        positive[:, 1:] *= ((1 - positive[:, 0]) / total)[:, None]
    return positive


def decide(loss: Loss, blocks: Sequence[Block], corrected: Sequence[Array]) -> Array:
    """The best label sets, from each block's given-state probabilities times its inverse matrix.

    For the Hamming loss under IFN these are NCPLUG's. For F1 the blocks are taken to be independent given x.
    """
    if loss.is_per_tag:
        return loss.decode(blocks, loss.statistics(blocks, corrected))
    return loss.decode_independent(blocks, list(map(as_probabilities, blocks, corrected)))


def plug_in(loss: Loss, blocks: Sequence[Block], given: Sequence[Array]) -> Array:
    """The decisions of a learner that corrects the ``given`` states' probabilities with ``blocks``."""
    return decide(loss, blocks, [states @ block.inverse for block, states in zip(blocks, given, strict=True)])


def extra_loss(
    loss: Loss, blocks: Sequence[Block], law: Sequence[Array], predicted: Array, best: Array
) -> Array:
    """Rows × tags: the loss of ``predicted`` less that of ``best``, under each block's weights of states."""
    if loss.is_per_tag:
        true = loss.statistics(blocks, law)
        return (loss.cell_losses(true, predicted) - loss.cell_losses(true, best)) / true.shape[1]
    by_row = loss.expected(blocks, law, predicted) - loss.expected(blocks, law, best)
    return split_among(predicted != best, by_row)


def split_among(changed: Array, by_row: Array) -> Array:
    """Rows × tags: each row's value, divided equally among the tags that ``changed`` in it."""
    return changed * (by_row / np.maximum(changed.sum(axis=1), 1))[:, None]
