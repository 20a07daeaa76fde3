"""Sharpening a tag's ranking with the other tags of the same row.

A noise model's blocks err independently, so the other blocks' given labels say something about a true tag
and nothing about its own noise. Where features are weak they often supply the only sure rows.
"""

import numpy as np
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml._base.threads import map_in_threads
from noisyml._base.types import Array
from noisyml._stats.regression import Inputs, Outcomes, Prior, fit_regression, to_logits
from noisyml._stats.sample import steadied
from noisyml.estimation.anchors.ranks import RankedCounts
from noisyml.estimation.related import MOST_CANDIDATES, fit_rows, tag_chunks
from noisyml.labels import Labels

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
RIDGE_FLOOR = 0.01  # the ridge on each other tag, relative to its sum of squares
RIDGE_PER_TAG = 10.0  # the relative ridge also grows by this times tags / rows
CLEARLY_HELPS = 2  # a hint is used if its weight is this many standard errors above 0
LEAST_SCORE_WEIGHT = 0.02  # a floor on the features' own weight, by which the hint's is divided
EXCESS_VARIANCE = 1.1  # estimated rates may imply this many times the variance that is seen, being estimates
CELLS_PER_CHUNK = 2**22  # bounds the memory of temporary arrays


def with_context(
    rank_shares: Tensor, counts: RankedCounts, given: Tensor, counted: Tensor, folds: Tensor
) -> Tensor:
    """New scores to rank by: each cell's rank as a normal quantile, plus a hint from the row's other tags.

    ``rank_shares`` holds the ranks, from 0 to 1, that gave ``counts``. It is overwritten with the result.
    It, ``given`` and ``counted`` are rows × tags.
    """
    residuals = _residuals(rank_shares, counts, given, counted)
    commonest = np.sort(np.argsort(-counts.ones.sum(axis=1), kind="stable")[:MOST_CANDIDATES])
    hints = _predict_from_others(residuals, folds, torch.as_tensor(commonest, device=residuals.device))
    scores = torch.special.ndtri(rank_shares.clamp_(1e-7, 1 - 1e-7), out=rank_shares)
    rows = fit_rows(len(scores))
    weights = _hint_weights(
        *(part[rows].T.contiguous().cpu().numpy() for part in (scores, hints, given, counted))
    )
    return scores.addcmul_(hints, torch.as_tensor(weights, dtype=scores.dtype, device=scores.device))


def refutes_independence(
    labels: Labels, columns: list[int], a: NDArray[np.float64], b: NDArray[np.float64]
) -> bool:
    """Whether independent errors at these rates would make the number of tags per row vary more than it does.

    Labellers who pick about one tag per row make errors that go together: a wrong tag displaces the right
    one. Rows without another tag then look like anchors, and give miss rates that are far too high.
    """
    rows = fit_rows(labels.shape[0])
    given = labels.values[rows][:, columns][labels.known[rows][:, columns].all(axis=1)]
    if len(given) < 2:
        return False
    true = np.clip((given.mean(axis=0) - a) / np.maximum(1 - a - b, 1e-6), 0, 1)
    by_errors = np.sum(true * b * (1 - b) + (1 - true) * a * (1 - a))
    return bool(by_errors > EXCESS_VARIANCE * given.sum(axis=1).var())


def _residuals(rank_shares: Tensor, counts: RankedCounts, given: Tensor, counted: Tensor) -> Tensor:
    """The given labels, less the share of ones in their bin of the ranking; 0 where not counted."""
    edges = torch.as_tensor(counts.edges, device=rank_shares.device)
    shares = torch.as_tensor(counts.ones, device=rank_shares.device) / edges.diff(dim=1).clamp(min=1)
    inner = (edges[:, 1:-1] / edges[:, -1:].clamp(min=1)).contiguous()
    residuals = torch.empty_like(rank_shares)
    for start in range(0, len(rank_shares), step := CELLS_PER_CHUNK // rank_shares.shape[1] + 1):
        rows = slice(start, start + step)
        residuals[rows] = (
            given[rows] - shares.gather(1, torch.searchsorted(inner, rank_shares[rows].T.contiguous())).T
        )
        residuals[rows] *= counted[rows]
    return residuals


def _predict_from_others(residuals: Tensor, folds: Tensor, sources: Tensor) -> Tensor:
    """Each column's ridge regression on the ``sources`` but itself, out of fold. In place.

    One inverse per fold serves all columns.
    """
    members = [torch.nonzero(folds == fold)[:, 0] for fold in folds.unique()]
    grams = [(part := residuals[rows]).index_select(1, sources).T @ part for rows in members]
    total = sum(gram.double() for gram in grams)
    for rows, gram in zip(members, grams, strict=True):
        covariance = total - gram
        among = covariance[:, sources]
        ridge = among.diagonal() * (RIDGE_FLOOR + RIDGE_PER_TAG * len(sources) / len(residuals)) + 1
        precision = torch.linalg.inv(among + ridge.diag())
        weights = precision @ covariance
        weights[:, sources] = (-precision / precision.diagonal()).fill_diagonal_(0)
        residuals[rows] = residuals[rows].index_select(1, sources) @ weights.float()
    return residuals


def _hint_weights(scores: Array, hints: Array, given: Array, counted: Array) -> Array:
    """Per tag, the hint's weight beside the score's in a logistic regression; 0 unless it clearly helps.

    The arguments are tags × rows.
    """

    def of_tags(tags: slice) -> Array:
        spread = np.maximum(hints[tags].std(axis=1), 1e-6)
        own = np.stack([np.ones_like(scores[tags]), scores[tags], hints[tags] / spread[:, None]], axis=1).mT
        outcomes = Outcomes(given[tags].astype(np.float32), counted[tags].astype(np.float32))
        usual = to_logits(steadied((given[tags] * counted[tags]).sum(axis=1), counted[tags].sum(axis=1)))
        fit = fit_regression(
            Inputs.unshared(usual[:, None] + 0 * scores[tags], own), outcomes, Prior(np.ones(3))
        )
        helps = fit.own[:, 2] > CLEARLY_HELPS * np.sqrt(fit.own_covariance[:, 2, 2])
        return helps * fit.own[:, 2] / np.maximum(fit.own[:, 1], LEAST_SCORE_WEIGHT) / spread

    return np.concatenate(map_in_threads(of_tags, tag_chunks(*scores.shape[::-1])))
