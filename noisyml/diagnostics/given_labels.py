"""The given and the verified labels that come with an estimate, checked against it."""

from dataclasses import replace

import numpy as np

from noisyml.estimation import Estimate
from noisyml.labels import Labels, LabelsLike, Votes, as_labels, as_verified
from noisyml.labels.classes import as_classes
from noisyml.labels.core import describe_row
from noisyml.noise.base import names_of


def read_labels(estimate: Estimate, Y: LabelsLike | Votes | None) -> Labels:
    """``Y``, checked to be the labels that the estimate was made from. None takes the estimate's own."""
    if not isinstance(estimate, Estimate):
        raise ValueError(f"estimate must be the result of estimate_noise, not {type(estimate).__name__}.")
    own = estimate.labels
    if Y is None or Y is own:
        if own is None:
            raise ValueError("This estimate holds no labels. Pass the labels that it was made from as Y.")
        return own
    if estimate.is_one_class:
        labels = as_classes(Y).with_classes(np.array(estimate.tags, dtype=object)).to_labels()
    else:
        Y = Y.majority() if isinstance(Y, Votes) else Y
        labels = as_labels(Y, tags=names_of(estimate.tags), n_tags=len(estimate.tags))
    if labels.shape[0] != estimate.n_rows:
        raise ValueError(
            f"Y has {labels.shape[0]:,} rows, but the estimate was made from {estimate.n_rows:,}. "
            "Pass the same labels, or for other rows use noise=estimate.noise."
        )
    same_rows = "the labels that the estimate was made from{}. Pass the same rows in the same order."
    if estimate.is_one_class and own is not None:  # its posterior cannot be worked out for other labels
        if len(changed := np.flatnonzero((labels.values != own.values).any(axis=1))):
            first = f", first in {describe_row(changed[0], labels.index)}"
            raise ValueError(f"y differs in {len(changed):,} rows from {same_rows.format(first)}")
    elif labels.index is not None and estimate.index is not None and not labels.index.equals(estimate.index):
        raise ValueError(f"Y's index differs from that of {same_rows.format('')}")
    return labels


def read_verified(estimate: Estimate, labels: Labels, Y_verified: LabelsLike | None) -> Labels | None:
    """The estimate's verified cells together with those of ``Y_verified``, which win where both have one."""
    old = estimate.verified
    if Y_verified is None:
        return old
    new = as_verified(Y_verified, labels)
    if old is None:
        return new
    return replace(new, values=np.where(new.known, new.values, old.values), known=new.known | old.known)
