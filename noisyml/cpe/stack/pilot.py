"""The pilot: does a model leave a pattern in its residuals, which trees or the nearest rows could take up?

Noise does not depend on the features, and so leaves none. Nor does it matter how the model is calibrated,
since the residuals are taken from the best rising function of its probabilities, and of a mixture of its
classes. Each result is, for each logit (width × heads), the share of the squared residuals that a pattern
explains. It is 0 unless the pattern is beyond chance.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import chdtri, softmax

from noisyml._base.pytorch import Tensor, torch
from noisyml._base.threads import one_blas_thread
from noisyml.cpe.objectives import Objective, link
from noisyml.cpe.stack.nearest import Space, spaces_of
from noisyml.cpe.stack.survey import Survey
from noisyml.cpe.trees.bins import Bins

Floats = NDArray[np.float64]

# Unless a reason is given, these values are judgements.
BY_CHANCE = 0.001  # how often each of the three searches finds a pattern, in any head, where there is none
N_BINS = 16  # of one column
PAIRED_COLUMNS = 32  # the fullest ones, whose pairs are searched
ASKING_ROWS, CANDIDATE_ROWS = 2048, 4096  # the rows whose nearest are looked up, and those that may be found
MOST_MIXED_CLASSES = 64  # with more, one pair's mix-ups are too small a share to pass for a pattern
SHARPNESS = (1, 2, 4)  # noise flattens a model's logits, so the true classes' may be this many times as steep


class Pilot:
    """The search in what ``logits`` (rows × width × heads) leave of an objective, on the survey's rows."""

    def __init__(self, survey: Survey, objective: Objective, logits: Tensor) -> None:
        self.survey, self.objective, rows = survey, objective, survey.data.tensor(survey.rows)
        own, logits = objective.rows(rows), logits[rows]
        known = torch.ones_like(logits) if own.mask is None else own.mask.float().expand_as(logits)
        labels = link(logits) - own.gradient(logits[:, None].clone())[:, 0] / known.clamp(min=1e-30)
        ranked_by = logits if logits.shape[1] == 1 else logits.log_softmax(dim=1)
        weights = known * survey.data.weights[rows, None, None]
        scores, targets, self._weights = (
            part.flatten(1).double().cpu().numpy() for part in (ranked_by, labels, weights)
        )
        self._fitted = np.column_stack(list(map(_rising_fit, scores.T, targets.T, self._weights.T)))
        if 2 < logits.shape[1] <= MOST_MIXED_CLASSES:
            for head in range(logits.shape[2]):
                own_logits = slice(head, None, logits.shape[2])
                left = (targets - self._fitted)[:, own_logits]
                self._fitted[:, own_logits] += _by_mixing(scores[:, own_logits], left, self._weights[:, head])
        self._residuals = (targets - self._fitted) * self._weights  # rows × logits
        self._squares = self._residuals * (targets - self._fitted)

    @classmethod
    def of(cls, survey: Survey, objective: Objective, logits: Tensor) -> "Pilot":
        """The last pilot of these data, if that was of the very same logits; or else a new one."""
        last = survey.data.kept(cls, list[tuple[Tensor, Pilot]])
        if not (last and last[0][0] is logits):
            last[:] = [(logits, cls(survey, objective, logits))]
        return last[0][1]

    @cached_property
    def in_columns(self) -> Floats:
        """The best pattern in the ranges of one column, or in the halves of two."""
        if not len(self.survey.filled_columns):
            return np.zeros(self.objective.shape)
        return np.maximum(self._in_ranges(), self._in_pairs()).reshape(self.objective.shape)

    @cached_property
    def among_nearest(self) -> Floats:
        """What the nearest rows' labels tell, in the space where that is most."""
        shares = [np.zeros(self._residuals.shape[1]), *map(self._by_nearest, spaces_of(self.survey))]
        return np.max(shares, axis=0).reshape(self.objective.shape)

    def _in_ranges(self) -> Floats:
        survey, residuals = self.survey, self._residuals
        bins = survey.data.kept((Pilot, Bins), lambda: Bins(survey.filled, N_BINS))
        if not len(bins.used):
            return np.zeros(residuals.shape[1])
        cells = np.hstack([residuals, residuals**2, self._weights])
        sums, variances, sizes = np.hsplit(bins.sums(cells, np.zeros(len(cells), dtype=np.intp))[0], 3)
        # One typical residual more keeps a bin of tiny ones, all of one sign, from counting as a pattern.
        typical = (residuals**4).sum(axis=0) / np.maximum((residuals**2).sum(axis=0), 1e-30) + 1e-30
        chi_squares, explained = (
            np.add.reduceat(part, bins.firsts)
            for part in (sums**2 / (variances + typical), (sums**2 - variances) / np.maximum(sizes, 1e-6))
        )
        n_bins = np.diff(bins.firsts, append=len(bins.columns))[:, None]
        is_clear = chi_squares > chdtri(n_bins, BY_CHANCE / chi_squares.size)
        return self._share((explained * is_clear).max(axis=0))

    @one_blas_thread()
    def _in_pairs(self) -> Floats:
        values = self.survey.filled[:, :PAIRED_COLUMNS]
        sides = (values > np.median(values, axis=0)).astype(np.float32)
        sides -= sides.mean(axis=0)
        one, other = np.triu_indices(sides.shape[1], 1)
        if not len(one):
            return np.zeros(self._residuals.shape[1])
        products = sides[:, one] * sides[:, other]
        residuals, weights = (part.astype(np.float32) for part in (self._residuals, self._weights))
        squared_sums, squares = np.square(products.T @ residuals), np.square(products).T
        is_clear = squared_sums > squares @ residuals**2 * chdtri(1, BY_CHANCE / squared_sums.size)
        return self._share((squared_sums / np.maximum(squares @ weights, 1e-6) * is_clear).max(axis=0))

    def _by_nearest(self, space: Space) -> Floats:
        rows, (nearest, distances) = slice(ASKING_ROWS), asked_nearest(self.survey, space)
        theirs = space.shares(self.objective, nearest, distances.isfinite()).flatten(1).cpu().numpy()
        hints = theirs - self._fitted[rows]
        agreements = hints * self._residuals[rows]
        sums, variances = agreements.sum(axis=0).clip(0), np.square(agreements).sum(axis=0)
        explained = (sums**2 - variances).clip(0) / np.maximum(
            (hints**2 * self._weights[rows]).sum(axis=0), 1e-30
        )
        # It is beyond chance in one logit, or in all together. Two rows that are each other's nearest count
        # their agreement twice, which at most doubles the variance.
        by_row, limit = agreements.sum(axis=1), chdtri(1, 2 * BY_CHANCE / (len(sums) + 1))
        is_clear = (sums**2 > 2 * limit * variances) | (
            by_row.sum().clip(0) ** 2 > 2 * limit * (by_row @ by_row)
        )
        return self._share(explained, rows) * is_clear

    def _share(self, explained: Floats, rows: slice = slice(None)) -> Floats:
        """Of the squares on these rows, or on as many typical ones: a rare class may have none here."""
        own = self._squares[rows]
        return explained / np.maximum(own.sum(axis=0), len(own) * self._squares.mean(axis=0)).clip(1e-30)


def asked_nearest(survey: Survey, space: Space) -> tuple[Tensor, Tensor]:
    """``space.nearest``, for the survey's first rows."""
    folds = survey.data.folds[survey.data.tensor(survey.rows[:ASKING_ROWS])]
    return survey.data.kept(space, lambda: space.nearest(survey.X[:ASKING_ROWS], folds, CANDIDATE_ROWS))


def _rising_fit(scores: Floats, targets: Floats, weights: Floats) -> Floats:
    """The rising function of the ``scores`` that is closest to the ``targets``."""
    order, fitted = np.argsort(scores, kind="stable"), np.empty_like(targets)
    fitted[order] = isotonic_regression(targets[order], weights=weights[order] + 1e-12).x
    return fitted


@one_blas_thread()
def _by_mixing(log_proba: Floats, residuals: Floats, weights: Floats) -> Floats:
    """The part of the ``residuals`` that one class given as another explains. Both are rows × classes.

    A member that learned this part would add nothing to the true classes, and blur which rows are surest.
    """
    true = np.hstack([softmax(factor * log_proba, axis=1) for factor in SHARPNESS])
    weighted = true.T * weights
    return true @ np.linalg.solve(weighted @ true + np.eye(true.shape[1]), weighted @ residuals)
