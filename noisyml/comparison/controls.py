"""Learners that use one kind of label and correct nothing: a method that uses both should beat them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing

from noisyml.correction import NCPLUG
from noisyml.labels import as_labels, check_rows, check_weights
from noisyml.partial.candidates import read_verified


@dataclass(eq=False, repr=False, kw_only=True)
class CandidatesOnly(NCPLUG):
    """Takes the given labels to be true and ignores the verified ones. Its default network is PASE's."""

    noise: Any = None
    cpe: Any = "mlp"

    def fit(
        self, X: Any, Y: Any, Y_verified: Any = None, sample_weight: Any = None, *, row_groups: Any = None
    ) -> Self:
        return super().fit(X, Y, None, sample_weight, row_groups=row_groups)


@dataclass(eq=False, repr=False, kw_only=True)
class VerifiedOnly(NCPLUG):
    """Learns from the verified rows alone."""

    noise: Any = None

    def fit(
        self, X: Any, Y: Any, Y_verified: Any = None, sample_weight: Any = None, *, row_groups: Any = None
    ) -> Self:
        verified = read_verified(Y_verified, as_labels(Y), "VerifiedOnly")
        check_rows(X, verified)
        rows = np.flatnonzero(verified.known.any(axis=1))
        by_row = (
            X.tocsr() if sp.issparse(X) else X,
            check_weights(sample_weight, verified.shape[0]),
            row_groups,
        )
        X, sample_weight, row_groups = (
            None if part is None else _safe_indexing(part, rows) for part in by_row
        )
        return super().fit(X, verified.take(rows), None, sample_weight, row_groups=row_groups)
