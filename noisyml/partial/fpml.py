"""fPML-style learning: candidates and features share a low-rank factor."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

from noisyml._base.docstrings import shares_example
from noisyml._base.pytorch import Tensor, torch
from noisyml.partial.base import EXAMPLE
from noisyml.partial.candidates import Candidates
from noisyml.partial.least_squares import AlternatingClassifier, Regression


@shares_example(EXAMPLE)
@dataclass(eq=False, repr=False)
class FPML(AlternatingClassifier):
    """fPML-style: fit a linear model to a low-rank reconstruction GU of the candidates S. It minimises

        ‖S − GU‖² + λ₁ ‖X − GV‖² + λ₂ ‖XW − GU‖² + ridge · ‖W‖² + (n/v) ‖Xv W − Yv‖²

    over G (rows × rank), U, V and W in turn. The last term is that of the v verified rows, if there are any.

    Parameters
    ----------
    rank : int, default=50
        The number of columns of G.
    feature_weight : float, default=1.0
        λ₁: how much G must explain the features.
    fit_weight : float, default=1.0
        λ₂: how close the linear model must come to GU.
    """

    rank: int = 50
    _: KW_ONLY
    feature_weight: float = 1.0
    fit_weight: float = 1.0

    def _check_settings(self) -> None:
        super()._check_settings()
        self._require("rank", whole=True)
        self._require("feature_weight", "fit_weight")

    def _sweeps(self, candidates: Candidates, ridge: float) -> Iterator[tuple[Regression, Tensor]]:
        """G is kept orthonormal. The best U and V are then projections, and G's update is a power step."""
        of_features, of_fit = float(self.feature_weight), float(self.fit_weight)
        regression = Regression(candidates, ridge, of_fit)
        noisy_rows = regression.noisy_rows
        size = min(self.rank, max(1, int(noisy_rows.sum())))
        start = torch.randn(len(noisy_rows), size).to(noisy_rows.device)
        G = torch.linalg.qr(start * noisy_rows).Q * noisy_rows
        V = regression.transposed_times(G)
        cleaned = regression.fitted
        while True:
            S = regression.filled_candidates(cleaned)
            blend = S + of_fit * regression.fitted * noisy_rows
            V[-1] = 0  # the intercept is no feature
            G = blend @ (blend.T @ G) / (1 + of_fit) + of_features * regression.times(V) * noisy_rows
            G = torch.linalg.qr(G).Q * noisy_rows
            V = regression.transposed_times(G)
            cleaned = G @ (G.T @ blend) / (1 + of_fit)
            regression.solve(cleaned)
            errors = (S - cleaned) ** 2 + of_fit * (regression.fitted * noisy_rows - cleaned) ** 2
            unexplained = len(S) - (V[:-1] ** 2).sum()  # ‖X − GV‖², up to a constant
            objective = errors.sum() + of_features * unexplained + regression.verified_loss_and_penalty()
            yield regression, objective
