"""A loss on the true labels, measured on verified rows. It needs no model of the noise.

A small model guesses each true label from the given and the predicted one. Its expected loss is summed over
all rows, and the verified rows' residuals take out whatever bias it has, as for the rates.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression, to_logits
from noisyml._stats.sample import Sample
from noisyml.estimation.sources.base import tag_frequencies
from noisyml.estimation.sources.combine import FIRST_DEVIATION
from noisyml.labels import Labels
from noisyml.labels.plan import Sampling, sample_of
from noisyml.losses import Loss
from noisyml.noise import IFN, NoiseModel
from noisyml.noise.blocks import group_states

GIVEN_LOGIT = 2.0  # the first guess: a given label is right about nine times in ten
SHARED_DEVIATION = 1.0  # the first guess at how far that is off, for all tags together
_KINDS = np.array([(given, predicted) for given in (-1, 0, 1) for predicted in (-1, 1)])  # 0 is unknown


@dataclass(frozen=True, eq=False)
class VerifiedTest:
    """Test rows of which a sample was verified. All their scores share its weights and one ``guess``."""

    labels: Labels
    predicted: Labels
    verified: Labels
    sampling: Sampling

    @cached_property
    def cells(self) -> Sample:
        return sample_of(self.verified, self.sampling, np.broadcast_to(True, self.labels.shape))

    @cached_property
    def guess(self) -> Array:
        return guess_true_labels(self.labels, self.predicted, self.cells)

    def sample(self, score: str, whole_rows: bool = False) -> Sample:
        """The verified cells, or the rows verified in all tags, if they can measure the ``score``."""
        sample = self.cells
        if whole_rows:
            whole = np.asarray(self.verified.known.all(axis=1, keepdims=True))
            rows = Labels(self.verified.values[:, :1], whole, (0,))
            sample = sample_of(rows, self.sampling, np.broadcast_to(True, whole.shape))
        if (n_verified := (sample.weights > 0).sum(axis=0)).min() < 2:
            tag = self.labels.tags[n_verified.argmin()]
            where = "in all their tags" if whole_rows else f"for the tag {tag!r}"
            raise ValueError(f"Fewer than two rows are verified {where}, so {score} cannot be measured.")
        return sample


def guess_true_labels(labels: Labels, predicted: Labels, sample: Sample) -> Array:
    """Rows × tags: P(true = 1 | the given and the predicted label). A sampled cell is left out of its own."""
    kind = 2 * (2 * labels.values + ~labels.known) + predicted.values  # its line in _KINDS
    frequency = to_logits(tag_frequencies(labels))

    def cells(kinds: Array) -> Inputs:
        given, predicted_sign = _KINDS[kinds].transpose(2, 0, 1).astype(np.float64)
        rarity = np.broadcast_to(frequency[:, None], given.shape)
        own = np.stack([given > 0, given <= 0, predicted_sign / 2], axis=2)
        shared = np.concatenate([np.eye(len(_KINDS))[kinds], rarity[:, :, None] / 2], axis=2)
        return Inputs(GIVEN_LOGIT * given + rarity * (given <= 0) / 2, own, shared)

    sampled, outcomes = cells(kind[sample.rows].T), Outcomes(sample.true.T, 1.0 * (sample.weights.T > 0))
    shared_prior, own_prior = (
        Prior(np.full(part.shape[2], deviation), np.zeros(part.shape[2], dtype=np.intp))
        for part, deviation in ((sampled.shared, SHARED_DEVIATION), (sampled.own, FIRST_DEVIATION))
    )
    fit = fit_regression(sampled, outcomes, own_prior, shared_prior)
    by_kind = fit.probabilities(cells(np.tile(np.arange(len(_KINDS)), (labels.shape[1], 1))))
    true = by_kind[np.arange(labels.shape[1]), kind]
    true[sample.rows] = fit.probabilities(sampled, left_out=True).T
    return true


def measured_loss(
    test: VerifiedTest, noise: NoiseModel, loss: Loss, row_weights: Array | None
) -> tuple[float, float]:
    """The mean loss over all rows, and its standard error. ``noise`` is used only for its groups."""
    labels, predicted, n_rows = test.labels, test.predicted, test.labels.shape[0]
    sample = test.sample(f"the {loss.title}", whole_rows=not loss.is_per_tag)
    true, checked = test.guess, test.verified.values[sample.rows].astype(np.float64)
    if loss.is_per_tag:
        modelled_losses = loss.cell_losses(true, predicted.values)
        checked_losses = loss.cell_losses(checked, predicted.values[sample.rows])
    else:
        modelled_losses = _set_losses(true, predicted.values, labels, noise, loss)
        checked_losses = _set_losses(checked, predicted.values[sample.rows], labels, noise, loss)

    shares = np.full(n_rows, 1 / n_rows) if row_weights is None else row_weights / row_weights.sum()
    own_shares, residuals = shares[sample.rows], checked_losses - modelled_losses[sample.rows]
    by_row = modelled_losses.mean(axis=1)
    estimate = shares @ by_row + own_shares @ (sample.weights * residuals).mean(axis=1)
    # Which rows were verified, and which rows are test rows at all: the variance has a part for each.
    variance = sample.variance_by_rows(own_shares[:, None] * residuals / residuals.shape[1])
    variance += sample.unseen(np.ones_like(residuals)).mean() / (n_rows * modelled_losses.shape[1]) ** 2
    deviations = by_row - estimate
    known = np.square(deviations[sample.rows] + residuals.mean(axis=1)) - np.square(deviations[sample.rows])
    between_rows = np.square(shares * deviations).sum()
    between_rows += np.square(own_shares) @ (sample.weights.mean(axis=1) * known)
    unanswered = own_shares @ (sample.unanswered * np.abs(residuals).mean()).mean(axis=1)
    variance += max(between_rows, 0) * n_rows / (n_rows - 1) + unanswered**2
    return float(estimate), float(np.sqrt(variance))


def _set_losses(true: Array, predicted: Array, labels: Labels, noise: NoiseModel, loss: Loss) -> Array:
    """Rows × 1: the expected loss if the tags have these probabilities, group by group."""
    has_groups = all(block.is_group for block in noise.blocks)
    blocks = noise.blocks if has_groups else IFN(0, 0).for_tags(labels.tags).blocks
    states = group_states(blocks, true.astype(np.float64))
    return loss.for_data(blocks, labels).expected(blocks, states, predicted)[:, None]
