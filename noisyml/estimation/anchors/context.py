"""Sharpening a tag's ranking with the other tags of the same row.

A noise model's blocks err independently, so the other blocks' given labels say something about a true tag
and nothing about its own noise. Where features are weak they often supply the only sure rows.
"""

import torch
from torch import Tensor

from noisyml.estimation.anchors.ranks import RankedCounts

STACK_ROWS = 20_000
SHRINK = 10.0


def with_context(
    places: Tensor, counts: RankedCounts, given: Tensor, counted: Tensor, folds: Tensor
) -> Tensor:
    """Rows × tags scores: each cell's rank as a normal quantile, plus what the row's other tags suggest.

    ``places`` holds the ranks, as shares, that gave ``counts``; it is overwritten.
    """
    residuals = _residuals(places, counts, given, counted)
    hints = _predict_from_others(residuals, folds)
    scores = torch.special.ndtri(places.clamp_(1e-7, 1 - 1e-7), out=places)
    sample = slice(None, None, max(1, len(scores) // STACK_ROWS))
    return scores.addcmul_(
        hints, _hint_weights(scores[sample], hints[sample], given[sample], counted[sample])
    )


def _residuals(places: Tensor, counts: RankedCounts, given: Tensor, counted: Tensor) -> Tensor:
    """The given labels, less the share of ones in their bin of the ranking; 0 where not counted."""
    edges = torch.as_tensor(counts.edges, device=places.device)
    shares = torch.as_tensor(counts.ones, device=places.device) / edges.diff(dim=1).clamp(min=1)
    inner = (edges[:, 1:-1] / edges[:, -1:].clamp(min=1)).contiguous()
    residuals = torch.empty_like(places)
    for start in range(0, len(places), step := 2**22 // places.shape[1] + 1):
        rows = slice(start, start + step)
        residuals[rows] = (
            given[rows] - shares.gather(1, torch.searchsorted(inner, places[rows].T.contiguous())).T
        )
        residuals[rows] *= counted[rows]
    return residuals


def _predict_from_others(residuals: Tensor, folds: Tensor) -> Tensor:
    """Each column's ridge regression on all the others, out of fold, from one inverse per fold. In place."""
    members = [torch.nonzero(folds == fold)[:, 0] for fold in folds.unique()]
    grams = [(part := residuals[rows]).T @ part for rows in members]
    total = torch.stack(grams).double().sum(dim=0)
    for rows, gram in zip(members, grams, strict=True):
        covariance = total - gram
        ridge = covariance.diagonal() * (0.01 + SHRINK * len(gram) / len(residuals)) + 1
        precision = torch.linalg.inv(covariance + ridge.diag())
        residuals[rows] = residuals[rows] @ (-precision / precision.diagonal()).fill_diagonal_(0).float()
    return residuals


def _hint_weights(scores: Tensor, hints: Tensor, given: Tensor, counted: Tensor) -> Tensor:
    """Per tag, the hint's weight beside the score's in a logistic regression; 0 unless it clearly helps."""
    spread = hints.std(dim=0, correction=0).clamp(min=1e-6)
    inputs = torch.stack([torch.ones_like(scores.T), scores.T, (hints / spread).T], dim=1)  # tags × 3 × rows
    targets, counted = (part.T.contiguous()[:, None].float() for part in (given, counted))
    theta = inputs.new_zeros(len(inputs), 1, 3)
    theta[:, :, 0] = ((targets * counted).sum(dim=2) / counted.sum(dim=2).clamp(min=1)).logit(1e-3)
    for _ in range(6):
        fitted = (theta @ inputs).sigmoid_()
        hessian = (inputs * (fitted * (1 - fitted) * counted)) @ inputs.mT + torch.eye(
            3, device=inputs.device
        )
        covariance = torch.linalg.inv(hessian)
        theta += (((targets - fitted) * counted @ inputs.mT - theta) @ covariance).clamp_(-1, 1)
    helps = theta[:, 0, 2] > 2 * covariance[:, 2, 2].sqrt()
    return helps * theta[:, 0, 2] / theta[:, 0, 1].clamp(min=0.02) / spread
