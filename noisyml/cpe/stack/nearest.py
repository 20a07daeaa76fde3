"""What the nearest rows of other folds were given. It needs those rows, so no saved model has this member."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml.cpe.data.features import Matrix
from noisyml.cpe.data.parts import dense, on_cpu
from noisyml.cpe.data.products import product
from noisyml.cpe.objectives import Objective, inverse_link, link
from noisyml.cpe.stack.survey import Survey

# Unless a reason is given, these values are judgements.
N_NEAREST = 30
# The r-th nearest row counts for FIRST_COUNT / (r + 2), from 1, so the closest ones follow a fine pattern and
# the others steady them. Together they count for about 8 rows, beside one of the usual kind.
FIRST_COUNT = 3.0
MOST_CANDIDATES = 8192  # the rows among which the nearest are looked for, which keeps the cost linear
CELLS_AT_ONCE = 2**21  # distances


class Space:
    """Some ``columns`` in which rows are near or far. Unless they are a vector's, each is standardised."""

    def __init__(self, survey: Survey, columns: NDArray[np.intp], is_vector: bool) -> None:
        self.survey, self.data, self.columns = survey, survey.data, columns
        self.candidates = self.data.tensor(survey.rows[:MOST_CANDIDATES])
        values = dense(survey.X[:MOST_CANDIDATES][:, columns]).astype(np.float64)
        self.center, self.scale = values.mean(axis=0), np.ones(len(columns))
        if not is_vector:  # as Scaler does, so that a rare category is not far from everything
            share = np.maximum(np.mean(values != 0, axis=0), 1 / len(values))
            self.scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0) / np.sqrt(share), np.inf)
        self._points = self._placed(values)
        self.radius = max(
            float(np.sqrt(np.sum(values.var(axis=0) / self.scale**2))), 1e-30
        )  # around the center

    def _placed(self, values: NDArray[np.floating]) -> Tensor:
        return self.data.tensor((values - self.center) / self.scale, torch.float32)

    def nearest(self, X: Matrix, folds: Tensor, n_candidates: int | None = None) -> tuple[Tensor, Tensor]:
        """For each row, the nearest rows outside its fold, and their squared distances. Rows × nearest."""
        candidates, points = self.candidates[:n_candidates], self._points[:n_candidates]
        queries, size = self._placed(dense(X[:, self.columns])), min(N_NEAREST, len(candidates))
        found = candidates[:1].repeat(len(queries), size)
        distances = queries.new_full(found.shape, torch.inf)
        for fold in folds.unique():
            others = torch.nonzero(self.data.folds[candidates] != fold)[:, 0]
            across, lengths = points[others].T * -2, points[others].square().sum(dim=1)
            n_found = min(size, len(others))
            for rows in torch.nonzero(folds == fold)[:, 0].split(1 + CELLS_AT_ONCE // max(len(others), 1)):
                least, at = product(queries[rows], across).add_(lengths).topk(n_found, largest=False)
                found[rows, :n_found] = candidates[others[at]]
                distances[rows, :n_found] = least + queries[rows].square().sum(dim=1, keepdim=True)
        return found, distances

    @cached_property
    def _nearest_of_all(self) -> tuple[Tensor, Tensor]:
        data, size = self.data, min(N_NEAREST, len(self.candidates))
        found, is_found = torch.zeros(2, data.n_rows, size, dtype=torch.int32, device=data.device)
        for rows, chunk in data.features.chunks():
            nearest, distances = self.nearest(on_cpu(chunk), data.folds[rows])
            found[rows], is_found[rows] = nearest.int(), distances.isfinite().int()
        return data.features.sum_over_processes(found), data.features.sum_over_processes(is_found).bool()

    def cross_fit(self, objective: Objective) -> Tensor:
        """Rows × width × heads logits."""
        return inverse_link(self.shares(objective, *self._nearest_of_all))

    def shares(self, objective: Objective, nearest: Tensor, is_found: Tensor) -> Tensor:
        """Rows × width × heads: the mean target of each row's ``nearest``, steadied by the usual one."""
        data, base = self.data, objective.base_logits(self.data.weights)
        own = objective.rows(self.candidates)
        residuals = -own.gradient(base.repeat(len(self.candidates), 1, 1, 1)).flatten(1)
        known = residuals.new_ones(len(residuals), 1) if own.mask is None else own.mask.float().flatten(1)
        place = torch.zeros(data.n_rows, dtype=torch.int64, device=data.device)
        place[self.candidates] = torch.arange(len(self.candidates), device=data.device)
        counts = FIRST_COUNT / (torch.arange(nearest.shape[1], device=data.device) + FIRST_COUNT)
        counts = counts * is_found * data.weights[nearest.long()]
        sums, totals = (
            torch.nn.functional.embedding_bag(
                place[nearest.long()], part.contiguous(), mode="sum", per_sample_weights=counts
            )
            for part in (residuals, known)
        )
        return link(base) + sums.unflatten(1, objective.shape) / (1 + totals[:, None])


def spaces_of(survey: Survey) -> list[Space]:
    """Each of an encoder's vectors; or else the filled columns together, if there are any."""

    def make() -> list[Space]:
        if survey.vectors:
            return [Space(survey, columns, is_vector=True) for columns in survey.vectors]
        return [Space(survey, survey.filled_columns, is_vector=False)] if len(survey.filled_columns) else []

    return survey.data.kept(Space, make)
