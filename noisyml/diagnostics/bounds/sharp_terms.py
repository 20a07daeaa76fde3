"""The sharp noise term: with E = (CĈ⁻¹ − I)L, the largest spread of a row of E.

NCPLUG has a sharper one still, which is worked out with its published terms. docs/bounds.md has the proofs.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Mismatch, Mismatches
from noisyml.diagnostics.bounds.published_norms import Term, is_small, product
from noisyml.noise.blocks import SINGULAR

_ROUNDING = 1e-13


def hamming_term(mismatches: Sequence[Mismatch], n_tags: int) -> Term:
    """Hamming loss is a sum over the blocks, and so is the term."""
    total = 0.0
    for mismatch in mismatches:
        states = mismatch.block.states.astype(np.float64)
        total += np.ptp(mismatch.distortions @ states @ (1 - 2 * states.T), axis=2).max()
    return Term(float(total) / n_tags, all(mismatch.exact for mismatch in mismatches))


def threshold_terms(estimated: Array, mismatches: Mismatches, root: float) -> tuple[float, Term, Term, float]:
    """NCPLUG's surrogate and noise terms (Theorem 4), and its sharp term and total.

    ``estimated`` holds each tag's matrix, and ``root`` is √(2 × surrogate regret). The arrays below are
    mismatched tags × corners.
    """
    n_tags, estimated_gaps = len(estimated), 1 - estimated[:, 0, 1] - estimated[:, 1, 0]
    fit = root / math.sqrt(n_tags)
    surrogate = fit / float(estimated_gaps.min())
    if not mismatches:
        return surrogate, Term(0.0), Term(0.0), surrogate
    most = max(len(mismatch.corners) for mismatch in mismatches.values())
    corners = np.array([np.resize(mismatch.corners, (most, 2, 2)) for mismatch in mismatches.values()])
    a, b = corners[:, :, 0, 1], corners[:, :, 1, 0]
    a_hat, b_hat = (estimated[list(mismatches), row, 1 - row][:, None] for row in (0, 1))
    singular = (1 - a - b < SINGULAR).any(axis=1, keepdims=True)
    gap = np.where(singular, 1, 1 - a - b)

    shift = abs(a_hat + b_hat - a - b) + abs(a * (1 - b_hat) - a_hat * (1 - b))
    noise = np.where(singular, np.inf, 2 * shift / gap / (1 - a_hat - b_hat)).max(axis=1).sum()
    sharp = abs(a_hat - b_hat - a + b) / gap
    # A tag that may lose everything is charged that at all corners, which covers the points between.
    sharp = np.where(singular | (sharp > 1).any(axis=1, keepdims=True), 1, sharp) / n_tags
    # The surrogate term follows the tag with the smallest gap, whose worst corner may be another one.
    forgone = sharp.max(axis=1, keepdims=True) - sharp
    own_fit = np.where(singular & (fit > 0), np.inf, fit / gap - forgone).max()
    others_fit = fit / np.delete(estimated_gaps, list(mismatches)).min(initial=np.inf)
    sharp_term = float(sharp.max(axis=1).sum())
    return (
        surrogate,
        Term(float(noise) / n_tags),
        Term(sharp_term),
        sharp_term + float(max(own_fit, others_fit)),
    )


def f1_term(mismatches: Sequence[Mismatch]) -> Term:
    """An upper bound for F1, to which blocks that keep the number of tags add only their largest error."""
    resizing = [mismatch for mismatch in mismatches if not _keeps_size(mismatch)]
    swaps = [mismatch.distortions for mismatch in mismatches if _keeps_size(mismatch)]
    spread = max((swap.max() for swap in swaps), default=0) - min((swap.min() for swap in swaps), default=0)
    return Term((1 + _distortion_norm(resizing)) * (1 + float(spread)) - 1, exact=not mismatches)


def _keeps_size(mismatch: Mismatch) -> bool:
    """Whether CĈ⁻¹ only swaps the tags of a group, and never turns it on or off."""
    to_and_from_no_tag = np.r_[mismatch.distortions[:, 0], mismatch.distortions[:, :, 0]]
    return mismatch.block.is_group and bool(np.abs(to_and_from_no_tag).max() < _ROUNDING)


def _distortion_norm(mismatches: Sequence[Mismatch]) -> float:
    """Π(1 + ‖C_k Ĉ_k⁻¹ − I‖∞) − 1, which bounds ‖CĈ⁻¹ − I‖∞."""
    return product(1 + np.abs(mismatch.distortions).sum(axis=2).max() for mismatch in mismatches) - 1


def listed_term(mismatches: Mismatches, states: Array, matrix: Array) -> Term:
    """The term by its definition or, with too many corners, the bound that holds for any loss.

    ``states`` (blocks × sets) and the loss's ``matrix``, which is AᵀB, are over listed label sets.
    """
    varied = list(mismatches.values())
    if not varied:
        return Term(0.0)
    if any(len(m.corners) > 1 for m in varied) and not is_small(varied, len(matrix)):
        return Term(_distortion_norm(varied) * float(np.ptp(matrix, axis=1).max()), exact=False)
    _, rest = np.unique(np.delete(states, list(mismatches), axis=0), axis=1, return_inverse=True)
    choices = [
        (mismatch.distortions + np.eye(len(mismatch.block.states)))[:, states[k, :, None], states[k]]
        for k, mismatch in mismatches.items()
    ]
    worst = 0.0
    for factors in itertools.product(*choices):
        mixing = np.equal.outer(rest.ravel(), rest.ravel()) * np.prod(factors, axis=0)
        worst = max(worst, np.ptp(mixing @ matrix - matrix, axis=1).max())
    return Term(float(worst), all(mismatch.exact for mismatch in varied))
