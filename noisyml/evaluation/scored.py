"""What every score starts from: predictions beside the given labels, and what is known of their errors."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from noisyml._base.types import Array
from noisyml.estimation.verified.randomness import why_not_random
from noisyml.evaluation.measured import VerifiedTest
from noisyml.labels import Labels, LabelsLike, Votes, as_labels, as_verified, check_rows, check_weights
from noisyml.labels.plan import Sampling, as_sampling, uncovered_rows
from noisyml.noise import IFN, NoiseModel
from noisyml.noise.blocks import is_noiseless, settle_conflicts

ASSUMES_CLEAN = "The given labels are right. Otherwise this is only the agreement with them."
ASSUMES_SLIPS = (
    "The rates are right, and errors are slips that fall on any row alike. Close calls on hard rows break "
    "that; verified rows measure the score without it."
)
NOT_UNDONE = (
    "These rates were measured over all rows, and hold errors that no rate can undo. The score is corrected "
    "only for the slips among them, if any are known. Verified rows of these data would measure it."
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
        stated = IFN(0.0, 0.0) if noise is None else getattr(noise, "noise", noise)
        model, holds_only_slips = stated.slips, stated.slips is stated
        labels = model.read_labels(given, "Y_given")
        predicted, model = read_predictions(Y_pred, labels), model.for_tags(labels.tags)
        weights = check_weights(sample_weight, labels.shape[0])
        verified = None if Y_verified is None else as_verified(Y_verified, labels)
        if verified is not None and not (why := why_no_sample(verified, sampling, labels, predicted)):
            sample = VerifiedTest(labels, predicted, verified, sampling)
            return cls(labels, predicted, model, weights, ASSUMES_SAMPLE, sample=sample)
        if verified is not None:
            warnings.warn(f"{why}, so they measure no score.", stacklevel=3)
        if not holds_only_slips:
            warnings.warn(NOT_UNDONE, stacklevel=3)
        if noise is not None and (holds_only_slips or not is_noiseless(model.blocks)):
            noisy = labels if votes is None else as_labels(votes.Y, tags=labels.tags)
            settle_conflicts(model.blocks, noisy, name="Y_given")
            by_vote = None if votes is None else (votes.rows, noisy)
            return cls(labels, predicted, model, weights, ASSUMES_SLIPS, by_vote)
        if verified is not None:
            values = np.where(verified.known, verified.values, labels.values)
            labels = replace(labels, values=values, known=labels.known | verified.known)
        return cls(labels, predicted, model, weights, ASSUMES_CLEAN)


def why_no_sample(verified: Labels, sampling: Sampling, labels: Labels, predicted: Labels) -> str | None:
    """Why the verified cells cannot stand for all rows, as the start of a sentence; None if they can."""
    if sampling == "selected":
        return "The verified cells were selected, not drawn at random"
    if n_added := int(uncovered_rows(sampling, verified).sum()):
        return f"The verified rows were drawn before {n_added:,} of these rows were added"
    is_sampled = np.asarray(verified.known.any(axis=1))
    why = why_not_random(is_sampled, labels, 1.0 * predicted.values) if sampling == "random" else None
    return why and f"The verified rows are no random sample, since {why}"


def read_predictions(Y_pred: LabelsLike, labels: Labels) -> Labels:
    tags = labels.tags if labels.named else None
    predicted = as_labels(Y_pred, tags=tags, n_tags=labels.shape[1], name="Y_pred")
    check_rows(predicted.to_frame() if predicted.index is not None else predicted.values, labels, "Y_pred")
    if not predicted.complete:
        raise ValueError("Y_pred has unknown cells. Give a 0 or 1 for every row and tag.")
    return predicted
