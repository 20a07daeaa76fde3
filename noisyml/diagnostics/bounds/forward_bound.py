"""The regret of the forward learner that fits through Ĉ while the labels were corrupted by C.

That learner can only reach the given-label laws qĈ, so it is no plug-in: where the true law is out of reach
it settles for the nearest. docs/bounds.md proves how far its q can then be from the true one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Mismatch
from noisyml.diagnostics.bounds.decisions import hamming_or_f1
from noisyml.diagnostics.bounds.given_rates import NoiseLike, align_models, check_amount, read_boxes
from noisyml.diagnostics.bounds.published_norms import most_differing_tags
from noisyml.diagnostics.bounds.sharp_terms import threshold_terms
from noisyml.losses import LossLike
from noisyml.noise import Block, NoiseModel
from noisyml.noise.blocks import SINGULAR

HELLINGER_FACTOR = math.sqrt(2) * (2 + math.sqrt(6))  # from the root of the quadratic in the proof


@dataclass(frozen=True)
class ForwardBound:
    """How much more loss than the best possible classifier the forward learner can have, on the worst data.

    Attributes
    ----------
    surrogate_term, noise_term, total : float
        The parts due to an imperfect fit and to wrong rates, and their sum.
    loss_range : float
        The largest loss minus the smallest.
    says_nothing : bool
        Whether ``total`` is at least ``loss_range``.
    """

    surrogate_term: float
    noise_term: float
    total: float
    loss_range: float
    says_nothing: bool


def forward_bound(
    noise: NoiseLike,
    estimated: NoiseLike | None = None,
    *,
    loss: LossLike = "hamming",
    surrogate_regret: float = 0.0,
) -> ForwardBound:
    """Bound the regret of the forward learner. For F1, tags and groups must be independent given x.

    Parameters
    ----------
    noise : NoiseModel, NoiseEstimate or DataFrame
        The true noise model.
    estimated : NoiseModel, NoiseEstimate or DataFrame, default=None
        The model that the learner fits through. By default it is ``noise``, and the truth may then lie
        anywhere in its intervals, if it has any.
    loss : {"hamming", "f1"}, default="hamming"
        The loss on the true labels.
    surrogate_regret : float, default=0.0
        The fit's negative log-likelihood per row, less the least that any function of x reaches through the
        same estimated model, summed over the tags and groups.

    Returns
    -------
    ForwardBound
        The bound, and whether it says anything.

    Examples
    --------
    >>> from noisyml import IFN
    >>> round(forward_bound(IFN(0.1, 0.3), IFN(0.13, 0.27)).total, 3)
    0.1
    """
    regret, exact_loss = check_amount(surrogate_regret, "surrogate_regret"), hamming_or_f1(loss)
    if estimated is None:
        model, boxes, _ = read_boxes(noise)
        ends = [box.extremes().clip(0, 1) for box in boxes]
        corners = [box.mismatch().corners for box in boxes if box.block.is_single]
    else:
        model, true_blocks = align_models(noise, estimated, None)
        corners = ends = [block.matrix[None] for block in true_blocks]
    weights, loss_range = np.ones(len(ends)), 1.0
    if exact_loss.is_per_tag:
        weights = np.array([most_differing_tags(block) for block in model.blocks]) / model.n_tags
        loss_range = float(weights.sum())
    offsets, slopes = weights * np.array(list(map(_distance, model.blocks, ends))).T
    terms = [(float(np.linalg.norm(slopes)) * math.sqrt(regret), float(offsets.sum()))]
    if exact_loss.is_per_tag and model.flips_tags_independently:
        terms += _sharper_terms(model, corners, regret)
    surrogate, noise_term = min(terms, key=sum)
    total = surrogate + noise_term
    return ForwardBound(surrogate, noise_term, total, loss_range, total >= loss_range - SINGULAR)


def _distance(block: Block, ends: Array) -> tuple[float, float]:
    """α and γ in ‖fitted law − true law‖₁ ≤ α + γ√R. ``ends`` hold the extremes of each true entry."""
    if block.is_single:
        gap = abs(1 - block.matrix[0, 1] - block.matrix[1, 0])
        return 2 * float(abs(ends - block.matrix).max()) / gap, math.sqrt(2) / gap
    hellinger = math.sqrt(((np.sqrt(ends) - np.sqrt(block.matrix)) ** 2).max(axis=0).sum(axis=1).max())
    magnification = float(np.linalg.norm(block.inverse, np.inf))
    return HELLINGER_FACTOR * hellinger * magnification, 2 * magnification


def _sharper_terms(model: NoiseModel, corners: Sequence[Array], regret: float) -> list[tuple[float, float]]:
    """The sharper terms for the Hamming loss under IFN, which need a + b < 1 in truth and estimate."""
    estimated = np.array([block.matrix for block in model.blocks])
    matrices = np.concatenate([*corners, estimated])
    least_gap = float((1 - matrices[:, 0, 1] - matrices[:, 1, 0]).min())
    if least_gap < SINGULAR:
        return []
    _, _, sharp, _ = threshold_terms(estimated, dict(enumerate(map(Mismatch, model.blocks, corners))), 0.0)
    return [(math.sqrt(2 * regret / model.n_tags) / least_gap, sharp.value)]
