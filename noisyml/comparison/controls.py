"""Learners that use one kind of label and correct nothing: a method that uses both should beat them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing

from noisyml.correction import NCPLUG
from noisyml.cpe import CPELike
from noisyml.cpe.data.features import FeaturesLike, sparse_as_csr
from noisyml.labels import LabelsLike, as_labels, check_rows, check_weights
from noisyml.labels.opinions import OpinionsLike
from noisyml.noise import NoiseModel
from noisyml.partial.candidates import read_verified


@dataclass(eq=False, repr=False, kw_only=True)
class CandidatesOnly(NCPLUG):
    """Takes the given labels to be true and ignores the verified ones. Its default network is PASE's."""

    noise: NoiseModel | str | None = None
    cpe: CPELike = "mlp"

    def fit(
        self,
        X: FeaturesLike,
        Y: LabelsLike,
        Y_verified: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        row_groups: ArrayLike | None = None,
        opinions: OpinionsLike | None = None,
    ) -> Self:
        return super().fit(X, Y, None, sample_weight, row_groups=row_groups, opinions=opinions)


@dataclass(eq=False, repr=False, kw_only=True)
class VerifiedOnly(NCPLUG):
    """Learns from the verified rows alone."""

    models_annotators = False
    noise: NoiseModel | str | None = None

    def fit(
        self,
        X: FeaturesLike,
        Y: LabelsLike,
        Y_verified: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        row_groups: ArrayLike | None = None,
        opinions: OpinionsLike | None = None,
    ) -> Self:
        verified = read_verified(Y_verified, as_labels(Y), "VerifiedOnly")
        check_rows(X, verified)
        rows = np.flatnonzero(verified.known.any(axis=1))
        by_row = sparse_as_csr(X), check_weights(sample_weight, verified.shape[0]), row_groups
        X, weights, groups = (None if part is None else _safe_indexing(part, rows) for part in by_row)
        return super().fit(X, verified.take(rows), None, weights, row_groups=groups, opinions=opinions)
