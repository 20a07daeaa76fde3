"""The given and the verified labels that come with an estimate, checked against it."""

from dataclasses import replace

import numpy as np

from noisyml.estimation import NoiseEstimate
from noisyml.labels import Labels, LabelsLike, Votes, as_labels, as_verified
from noisyml.noise.base import names_of


def read_labels(estimate: NoiseEstimate, Y: LabelsLike | Votes) -> Labels:
    """``Y``, checked to be the labels that the estimate was made from."""
    if not isinstance(estimate, NoiseEstimate):
        raise ValueError(f"estimate must be the result of estimate_noise, not {type(estimate).__name__}.")
    Y = Y.majority() if isinstance(Y, Votes) else Y
    labels = as_labels(Y, tags=names_of(estimate.tags), n_tags=len(estimate.tags))
    if labels.shape[0] != estimate.n_rows:
        raise ValueError(
            f"Y has {labels.shape[0]:,} rows, but the estimate was made from {estimate.n_rows:,}. "
            "Pass the same labels, or for other rows use noise=estimate.noise."
        )
    if labels.index is not None and estimate.index is not None and not labels.index.equals(estimate.index):
        raise ValueError(
            "Y's index differs from that of the labels that the estimate was made from. "
            "Pass the same rows in the same order."
        )
    return labels


def read_verified(estimate: NoiseEstimate, labels: Labels, Y_verified: LabelsLike | None) -> Labels | None:
    """The estimate's verified cells together with those of ``Y_verified``, which win where both have one."""
    old = estimate.verified
    if Y_verified is None:
        return old
    new = as_verified(Y_verified, labels)
    if old is None:
        return new
    return replace(new, values=np.where(new.known, new.values, old.values), known=new.known | old.known)
