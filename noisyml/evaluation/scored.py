"""What every score starts from: predictions beside the given labels, and what is known of their errors."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from noisyml._base.types import Array
from noisyml.evaluation.measured import VerifiedTest
from noisyml.labels import Labels, LabelsLike, Votes, as_labels, as_verified, check_rows, check_weights
from noisyml.labels.plan import Sampling, as_sampling
from noisyml.noise import IFN, NoiseModel
from noisyml.noise.blocks import inverse_weights, settle_conflicts, tag_marginals

ASSUMES_CLEAN = "The given labels are right."
ASSUMES_SLIPS = (
    "The rates are right, and errors are slips that fall on any row alike. Close calls on hard rows break "
    "that; verified rows measure the score without it."
)
ASSUMES_SAMPLE = "The verified rows are right, and were drawn as stated."


@dataclass(frozen=True)
class Scored:
    """The checked arguments of ``corrected_score``.

    ``sample`` is set only if verified cells can measure a score, and ``votes`` is set only if each vote
    is to be corrected by ``noise``. Otherwise ``labels``, their majority, stands for them.
    """

    labels: Labels
    predicted: Labels
    noise: NoiseModel
    weights: Array | None
    votes: Votes | None
    sample: VerifiedTest | None
    assumes: str

    @classmethod
    def read(
        cls,
        Y_given: LabelsLike | Votes,
        Y_pred: LabelsLike,
        noise: NoiseModel | None,
        sample_weight: ArrayLike | None = None,
        Y_verified: LabelsLike | None = None,
        sampling: Sampling = "random",
    ) -> "Scored":
        sampling = as_sampling(sampling)
        votes, given = (Y_given, Y_given.majority()) if isinstance(Y_given, Votes) else (None, Y_given)
        model = IFN(0.0, 0.0) if noise is None else getattr(noise, "noise", noise)
        labels = model.read_labels(given, "Y_given")
        predicted, model = read_predictions(Y_pred, labels), model.for_tags(labels.tags)
        weights = check_weights(sample_weight, labels.shape[0])
        verified = None if Y_verified is None else as_verified(Y_verified, labels)
        if verified is not None and sampling != "selected":
            sample = VerifiedTest(labels, predicted, verified, sampling)
            return cls(labels, predicted, model, weights, None, sample, ASSUMES_SAMPLE)
        if verified is not None:
            message = "The verified cells were selected, not drawn at random, so they measure no score."
            warnings.warn(message, stacklevel=3)
        if noise is not None:
            return cls(labels, predicted, model, weights, votes, None, ASSUMES_SLIPS)
        if verified is not None:
            values = np.where(verified.known, verified.values, labels.values)
            labels = replace(labels, values=values, known=labels.known | verified.known)
        return cls(labels, predicted, model, weights, None, None, ASSUMES_CLEAN)


def corrected_states(labels: Labels, noise: NoiseModel) -> tuple[list[Array], Array]:
    """Per block, weights whose mean over the noise is the true state; and rows × tags, which are known."""
    weights = inverse_weights(noise.blocks, settle_conflicts(noise.blocks, labels, name="Y_given"))
    known = np.empty(labels.shape, dtype=bool)
    for block, weight in zip(noise.blocks, weights, strict=True):
        known[:, list(block.columns)] = weight.any(axis=1, keepdims=True)
    return weights, known


def corrected_labels(labels: Labels, noise: NoiseModel) -> tuple[Array, Array]:
    """Rows × tags: values whose mean over the noise is the true label, and which are known."""
    weights, known = corrected_states(labels, noise)
    return tag_marginals(noise.blocks, weights), known


def read_predictions(Y_pred: LabelsLike, labels: Labels) -> Labels:
    predicted = as_labels(
        Y_pred, tags=labels.tags if labels.named else None, n_tags=labels.shape[1], name="Y_pred"
    )
    check_rows(predicted.to_frame() if predicted.index is not None else predicted.values, labels, "Y_pred")
    if not predicted.complete:
        raise ValueError("Y_pred has unknown cells. Give a 0 or 1 for every row and tag.")
    return predicted
