"""uPML: CCMN's unbiased losses, for noise that only adds tags."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from noisyml.correction.learners import CCMN
from noisyml.labels import as_labels, check_weights
from noisyml.partial.candidates import read_verified, verified_balance, warn_if_two_sided


@dataclass(eq=False, repr=False)
class UPML(CCMN):
    """CCMN with no missing tags: the targets are t = (s − ρ) / (1 − ρ) for a candidate flag s, on an MLP.

    ``loss`` is "hamming" (uPML-HL) or "ranking" (uPML-RL). Verified cells train with their true value, and
    the verified rows together weigh as much as all the others. They also give the rates ρ, so they are
    required unless ``false_positive`` or ``noise`` states the rates.
    """

    cpe: Any = field(default="mlp", kw_only=True)
    false_negative: Any = field(default=0.0, kw_only=True)

    def fit(
        self, X: Any, Y: Any, Y_verified: Any = None, sample_weight: Any = None, *, row_groups: Any = None
    ) -> Self:
        """Learn from the candidates ``Y`` and the true tags ``Y_verified``, NaN where nobody checked."""
        given, needs_rates = as_labels(Y), self.false_positive is None and isinstance(self.noise, str)
        verified = read_verified(Y_verified, given, "UPML" if needs_rates else None)
        warn_if_two_sided(given, verified)
        checked = verified.known.any(axis=1)
        if not checked.any():
            return super().fit(X, Y, None, sample_weight, row_groups=row_groups)
        own = check_weights(1.0 if sample_weight is None else sample_weight, len(checked))
        balance = verified_balance(np.dot(own, ~checked), np.dot(own, checked))
        return super().fit(X, Y, verified, own * np.where(checked, balance, 1.0), row_groups=row_groups)
