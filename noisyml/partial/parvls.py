"""PAR-VLS-style learning: credible tags, then a vote of pairwise classifiers with a virtual tag."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from noisyml._base.docstrings import shares_example
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.base import Model, TrainingSet
from noisyml.cpe.data.design import scaled_rows
from noisyml.cpe.data.features import Features, Matrix
from noisyml.cpe.devices import default_torch_modes, to_tensor
from noisyml.cpe.linear.model import LinearCPE, LinearModel
from noisyml.cpe.objectives import Objective
from noisyml.partial.base import EXAMPLE, PartialClassifier
from noisyml.partial.candidates import Candidates
from noisyml.partial.credible import credible_tags
from noisyml.partial.least_squares import mean_square_norm

ALL_PAIRS_UP_TO = 50  # tags; beyond, each tag meets about OPPONENTS others
OPPONENTS = 20
PAIRS_PER_FIT = 256  # SVMs that are solved together, which bounds the memory of their targets
SVM_TOLERANCE = 0.1  # only the signs of the margins are used
# The share of non-zeros from which X is handled as dense. A sparse neighbour search costs about the square of
# this share, and a dense copy at most seven times the memory of the sparse matrix.
DENSE_FROM = 0.1


class SquaredHinge(Objective):
    """max(0, 1 − sz)², where the sign s is +1 for the target 1 and −1 for the target 0."""

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (1 - (2 * targets - 1) * logits).relu() ** 2

    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        signs = 2 * targets - 1
        return -2 * signs * (1 - signs * logits).relu()

    def curvature(self, logits: Tensor) -> Tensor:
        return self._masked(torch.ones_like(logits))

    def base_logits(self, weights: Tensor) -> Tensor:
        return 2 * super().base_logits(weights).sigmoid() - 1


@dataclass(frozen=True, eq=False)
class Tournament(Model):
    """Each tag's share of the votes it could win, less the virtual tag's share.

    Column k of ``classifiers`` gives ``votes[k]`` to ``pairs[k, 0]`` where it is positive, else to
    ``pairs[k, 1]``. The virtual tag has the highest number.
    """

    classifiers: LinearModel
    pairs: NDArray[np.int64]
    votes: NDArray[np.float32]

    @default_torch_modes()
    def outputs(self, features: Features) -> Tensor:
        linear, n_tags = self.classifiers, int(self.pairs.max())
        weight, bias, (first, second), votes = (
            to_tensor(part, features.device)
            for part in (linear.weight, linear.bias, self.pairs.T, self.votes)
        )
        won = votes.new_zeros(features.shape[0], n_tags + 1)
        for rows, chunk in features.chunks():
            wins = scaled_rows(chunk, linear.scaling, features.device).times(weight, bias) > 0
            won[rows].index_add_(1, first, wins * votes).index_add_(1, second, ~wins * votes)
        at_stake = votes.new_zeros(n_tags + 1).index_add_(0, first, votes).index_add_(0, second, votes)
        shares = won / at_stake.clamp(min=1e-30)
        return shares[:, :-1] - shares[:, -1:]


@shares_example(EXAMPLE)
@dataclass(eq=False, repr=False)
class PARVLS(PartialClassifier):
    """PAR-VLS-style: keep the candidates that a row's neighbours support, and rank tags by pairwise votes.

    A linear SVM for each pair of tags is fitted on the rows where one is credible and the other no candidate,
    and votes with its training accuracy. Tags that outvote a virtual tag are predicted. Verified rows, if
    there are any, skip the first step and join the second with their true tags.

    Parameters
    ----------
    n_neighbors : int, default=10
        How many rows each row is reconstructed from.
    credibility : float, default=0.9
        The support, from 0 to 1, that makes a candidate credible.
    C : float, default=1.0
        The SVMs' inverse penalty, for rows with a mean square norm of 1.
    """

    n_neighbors: int = 10
    _: KW_ONLY
    credibility: float = 0.9
    C: float = 1.0

    def _check_settings(self) -> None:
        self._require("n_neighbors", whole=True)
        self._require("credibility", zero=True, below=1)
        self._require("C")

    def _fit(self, candidates: Candidates) -> Tournament:
        first_read = candidates.data
        X = _stored_by_content(first_read.features.array)
        data = TrainingSet(X, candidates.given, device=first_read.device, random_state=first_read.seed)
        candidates, design = replace(candidates, data=data), data.design(True)
        present = credible_tags(candidates, self.n_neighbors, self.credibility)
        present |= candidates.verified & (candidates.values == 1)
        absent = candidates.known & (candidates.values == 0)
        # The virtual tag loses to every present tag and beats every absent one.
        present, absent = (torch.nn.functional.pad(side, (0, 1), value=True) for side in (present, absent))
        solver = LinearCPE(mean_square_norm(design) / (self.C * data.n_rows), tol=SVM_TOLERANCE)
        pairs, models, votes = _pairs(candidates.values.shape[1]), [], []
        for first, second in (block.T for block in pairs.to(data.device).split(PAIRS_PER_FIT)):
            wins = present[:, first] & absent[:, second]
            decided = wins | (present[:, second] & absent[:, first])
            models.append(solver.train(data, [SquaredHinge(wins[:, None].float(), decided[:, None].float())]))
            right = decided & ((models[-1].outputs(data.features) > 0) == wins)
            votes.append(right.sum(dim=0) / decided.sum(dim=0).clamp(min=1))
        weight = np.hstack([model.weight for model in models])
        bias = np.hstack([model.bias for model in models])
        classifiers = LinearModel(design.scaling, weight, bias)
        return Tournament(classifiers, pairs.numpy(), torch.cat(votes).cpu().numpy())


def _stored_by_content(X: Matrix | None) -> Matrix:
    """``X`` as dense or sparse by its share of non-zeros, whichever way it was passed.

    Dense and sparse arithmetic round differently, and PAR-VLS turns rounding into other decisions: it picks
    among equally distant neighbours, cuts their support at a threshold, and stops its SVMs early.
    """
    if X is None:
        raise ValueError("PARVLS searches X for neighbours, so it needs X as an array or a sparse matrix.")
    non_zeros = np.count_nonzero(X if isinstance(X, np.ndarray) else X.data)
    if non_zeros >= DENSE_FROM * X.shape[0] * X.shape[1]:
        return np.ascontiguousarray(X if isinstance(X, np.ndarray) else X.toarray())
    sparse = sp.csr_matrix(X, copy=True)
    sparse.eliminate_zeros()
    return sparse


def _pairs(n_tags: int) -> Tensor:
    """Pairs × 2. The virtual tag, ``n_tags``, meets every tag."""
    if n_tags <= ALL_PAIRS_UP_TO:
        return torch.combinations(torch.arange(n_tags + 1))
    ring = torch.randperm(n_tags)
    opponents = [ring.roll(step) for step in range(1, OPPONENTS // 2 + 1)] + [torch.full_like(ring, n_tags)]
    return torch.stack([ring.repeat(len(opponents)), torch.cat(opponents)], dim=1)
