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
from noisyml.noise.blocks import settle_conflicts

ASSUMES_CLEAN = "The given labels are right."
ASSUMES_SLIPS = (
    "The rates are right, and errors are slips that fall on any row alike. Close calls on hard rows break "
    "that; verified rows measure the score without it."
)
ASSUMES_SAMPLE = "The verified rows are right, and were drawn as stated."


@dataclass(frozen=True)
class Scored:
    """The checked arguments of ``corrected_score``."""

    labels: Labels  # of votes, their majority
    predicted: Labels
    noise: NoiseModel
    weights: Array | None
    assumes: str
    votes: tuple[Array, Labels] | None = None  # each vote's row and labels, if ``noise`` is to correct them
    sample: VerifiedTest | None = None  # if verified cells can measure a score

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
            return cls(labels, predicted, model, weights, ASSUMES_SAMPLE, sample=sample)
        if verified is not None:
            message = "The verified cells were selected, not drawn at random, so they measure no score."
            warnings.warn(message, stacklevel=3)
        if noise is not None:
            noisy = labels if votes is None else as_labels(votes.Y, tags=labels.tags)
            settle_conflicts(model.blocks, noisy, name="Y_given")
            by_vote = None if votes is None else (votes.rows, noisy)
            return cls(labels, predicted, model, weights, ASSUMES_SLIPS, by_vote)
        if verified is not None:
            values = np.where(verified.known, verified.values, labels.values)
            labels = replace(labels, values=values, known=labels.known | verified.known)
        return cls(labels, predicted, model, weights, ASSUMES_CLEAN)


def read_predictions(Y_pred: LabelsLike, labels: Labels) -> Labels:
    tags = labels.tags if labels.named else None
    predicted = as_labels(Y_pred, tags=tags, n_tags=labels.shape[1], name="Y_pred")
    check_rows(predicted.to_frame() if predicted.index is not None else predicted.values, labels, "Y_pred")
    if not predicted.complete:
        raise ValueError("Y_pred has unknown cells. Give a 0 or 1 for every row and tag.")
    return predicted
