"""NATAL-style learning: trust the candidates, and complete the features that would explain them."""

from collections.abc import Iterator
from dataclasses import dataclass

from noisyml._base.docstrings import shares_example
from noisyml._base.pytorch import Tensor, torch
from noisyml.partial.base import EXAMPLE
from noisyml.partial.candidates import Candidates
from noisyml.partial.least_squares import AlternatingClassifier, Regression


@shares_example(EXAMPLE)
@dataclass(eq=False, repr=False)
class NATAL(AlternatingClassifier):
    """NATAL-style: fit the candidates S on completed features X + E, and predict from X alone. It minimises

        ‖(X + E) W − S‖² + α ‖E‖² + ridge · ‖W‖² + (n/v) ‖Xv W − Yv‖²

    The last term is that of the v verified rows, if there are any.

    Parameters
    ----------
    completion_cost : float, default=1.0
        α. The smaller it is, the more of the candidates is put down to missing features.
    """

    completion_cost: float = 1.0

    def _check_settings(self) -> None:
        super()._check_settings()
        self._require("completion_cost")

    def _sweeps(self, candidates: Candidates, ridge: float) -> Iterator[tuple[Regression, Tensor]]:
        """The best E is A Wᵀ, with A = (S − XW)(WᵀW + αI)⁻¹. It is kept as these two thin factors."""
        regression, cost = Regression(candidates, ridge, 1.0), float(self.completion_cost)
        identity = torch.eye(candidates.values.shape[1], device=candidates.data.device)
        while True:
            S = regression.filled_candidates(regression.completed(regression.theta, regression.fitted))
            regression.solve(S)
            W = regression.theta.clone()
            W[-1] = 0  # the intercept is no feature
            residuals = S - regression.fitted * regression.noisy_rows
            A = torch.linalg.solve(W.T @ W + cost * identity, residuals, left=False)
            regression.completion = A, W
            yield regression, cost * (A * residuals).sum() + regression.verified_loss_and_penalty()
