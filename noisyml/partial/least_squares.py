"""The ridge regression inside FPML and NATAL, with the verified rows' squared error added."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from noisyml._base import progress
from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.design import Design
from noisyml.cpe.linear.model import LinearModel
from noisyml.partial.base import PartialClassifier, best_threshold
from noisyml.partial.candidates import Candidates

RIDGES = (1000.0, 100.0, 10.0, 1.0, 0.1)  # tried in this order, until one is worse than the last
DEFAULT_RIDGE = 10.0  # without verified rows to choose by
SWEEP_TOLERANCE = 1e-4  # of the objective's relative fall
SOLVER_TOLERANCE = 1e-4  # of the residual's relative norm
STEPS_PER_SWEEP = 10  # each sweep goes on from the last one's solution, so it need not be exact


def mean_square_norm(design: Design) -> float:
    """Of the scaled rows. Penalties are stated for a norm of 1, whatever the number of features."""
    return max(float(design.scaling.variance.sum()), 1e-12)


class Regression:
    """Minimises  weight · ‖(X + E) W − T‖² + (n/v) ‖Xv W − Yv‖² + ridge · ‖W‖²  for changing targets T.

    X holds the n rows with noisy cells and Xv the v rows with verified ones, centred and with a mean square
    norm of 1. ``theta`` is W in the design's basis, with the unpenalised intercept as its last row, and
    ``fitted`` is XW. E = left · rightᵀ is zero until ``completion`` is set to its two factors.
    """

    def __init__(self, candidates: Candidates, ridge: float, weight: float) -> None:
        self.candidates, self.design = candidates, candidates.data.design(True)
        self.noisy_rows = candidates.noisy.any(dim=1, keepdim=True)
        self.noisy_weights = weight * self.noisy_rows
        self.verified_weights = candidates.balance * candidates.verified
        self.unit = torch.full_like(self.design.variance, mean_square_norm(self.design) ** -0.5)[:, None]
        self.penalty = torch.full_like(self.unit, ridge)
        self.unit[-1], self.penalty[-1] = 1, 0
        self.theta = self.unit.new_zeros(len(self.unit), candidates.values.shape[1])
        self.fitted = torch.zeros_like(candidates.values)
        self.completion = self.fitted[:, :0], self.theta[:, :0]

    def times(self, theta: Tensor) -> Tensor:
        """XW, for all rows."""
        weight, bias = self.design.coefficients(theta * self.unit)
        product = weight.new_empty(len(self.noisy_rows), len(bias))
        for rows, block in self.design.blocks():
            product[rows] = block.times(weight, bias)
        return product

    def transposed_times(self, values: Tensor) -> Tensor:
        """Xᵀ values, with the column sums as its last row."""
        product = values.new_zeros(len(self.unit), values.shape[1])
        for rows, block in self.design.blocks():
            product[:-1] += block.transposed_times(values[rows], values[rows].sum(dim=0))
        product[-1] = values.sum(dim=0)
        return self.design.rotated(product) * self.unit

    def completed(self, theta: Tensor, product: Tensor) -> Tensor:
        """(X + E) W, from the ``product`` XW."""
        left, right = self.completion
        return product + left @ (right.T @ theta)

    def filled_candidates(self, fill: Tensor) -> Tensor:
        """The candidates S, with zeros in the rows that have no noisy cell.

        The other rows' gaps take the current fit ``fill``, so that at convergence they have no say.
        """
        return torch.where(self.candidates.noisy, self.candidates.values, fill) * self.noisy_rows

    def solve(self, targets: Tensor, steps: int = STEPS_PER_SWEEP) -> None:
        """Move ``theta`` and ``fitted`` towards the minimum, by preconditioned conjugate gradients."""
        total = (self.noisy_weights + self.verified_weights.amax(dim=1, keepdim=True)).sum()
        diagonal = total * self.design.variance[:, None] * self.unit**2 + self.penalty
        enough = SOLVER_TOLERANCE**2 * total
        errors = self.fitted - self.candidates.values
        residual = -self._gradient(self.theta, self.completed(self.theta, self.fitted) - targets, errors)
        direction, size = residual / diagonal, (residual**2 / diagonal).sum(dim=0)
        for _ in range(steps):
            if (size <= enough).all():
                break
            moved = self.times(direction)
            curved = self._gradient(direction, self.completed(direction, moved), moved)
            length = (size > enough) * size / (direction * curved).sum(dim=0).clamp(min=1e-30)
            self.theta, self.fitted = self.theta + length * direction, self.fitted + length * moved
            residual = residual - length * curved
            previous, size = size, (residual**2 / diagonal).sum(dim=0)
            direction = residual / diagonal + size / previous.clamp(min=1e-30) * direction

    def verified_loss_and_penalty(self) -> Tensor:
        """(n/v) ‖Xv W − Yv‖² + ridge · ‖W‖²."""
        errors = self.fitted - self.candidates.values
        return (self.verified_weights * errors**2).sum() + (self.penalty * self.theta**2).sum()

    def model(self) -> LinearModel:
        weight, bias = self.design.coefficients(self.theta * self.unit)
        return LinearModel(self.design.scaling, weight.cpu().numpy().copy(), bias.cpu().numpy().copy())

    def _gradient(self, theta: Tensor, noisy_errors: Tensor, verified_errors: Tensor) -> Tensor:
        """Half the objective's gradient at ``theta``, given the errors of its two fits."""
        left, right = self.completion
        noisy = self.noisy_weights * noisy_errors
        gradient = self.transposed_times(noisy + self.verified_weights * verified_errors)
        return gradient + right @ (left.T @ noisy) + self.penalty * theta


@dataclass(eq=False, repr=False, kw_only=True)
class AlternatingClassifier(PartialClassifier):
    """A linear model, fitted in turn with latent variables. Verified rows set its ridge and threshold.

    Parameters
    ----------
    ridge : float or None, default=None
        The penalty on W. None chooses it on held-out verified rows, and takes 10 without any.
    max_sweeps : int, default=50
        The most rounds of updates.

    Attributes
    ----------
    ridge_ : float
        The ridge that was used.
    """

    ridge: float | None = None
    max_sweeps: int = 50

    @abstractmethod
    def _sweeps(self, candidates: Candidates, ridge: float) -> Iterator[tuple[Regression, Tensor]]:
        """After each sweep, without end: the regression, and the whole objective."""

    def _check_settings(self) -> None:
        self._require("max_sweeps", whole=True)
        if self.ridge is not None:
            self._require("ridge")

    def _fit(self, candidates: Candidates) -> LinearModel:
        with progress.task(f"Training {type(self).__name__}"):
            self.ridge_, threshold = self._tune(candidates)
            model = self._minimise(candidates, self.ridge_).model()
        return replace(model, bias=model.bias - threshold)

    def _minimise(self, candidates: Candidates, ridge: float) -> Regression:
        last = torch.inf
        for regression, objective in islice(self._sweeps(candidates, ridge), self.max_sweeps):  # noqa: B007
            if last - objective <= SWEEP_TOLERANCE * objective:
                break
            last = float(objective)
        return regression

    def _tune(self, candidates: Candidates) -> tuple[float, float]:
        """The ridge whose scores correlate best with held-out verified cells, and their best threshold."""
        training, held_out = candidates.hold_out()
        cells = candidates.verified & held_out[:, None]
        truth = candidates.values[cells]
        best, chosen = -torch.inf, (float(self.ridge or DEFAULT_RIDGE), 0.5)
        if len(truth.unique()) < 2 or not training.known.any():
            return chosen
        for ridge in RIDGES if self.ridge is None else (float(self.ridge),):
            scores = self._minimise(training, ridge).fitted[cells]
            correlation = float(torch.stack([scores, truth]).corrcoef()[0, 1].nan_to_num())
            if correlation < best:
                break
            best, chosen = correlation, (ridge, best_threshold(scores, truth, 0.5))
        return chosen
