"""A planned review, and what each verified row counts for under any way of drawing them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._base.state import Storable
from noisyml._stats.sample import Sample
from noisyml.labels.core import Labels
from noisyml.labels.names import name_some

SAMPLINGS = ("random", "selected")


@dataclass(frozen=True, eq=False, repr=False)
class ReviewPlan(Storable):
    """An order in which to check rows. Every first part of it is a sample with known inclusion probabilities.

    ``plan_review`` makes one. Pass it as ``verified_sampling`` with the answers.

    Attributes
    ----------
    rows : ndarray of int
        Positions, in the order to check them.
    weights : ndarray of float
        How much each of those rows was favoured.
    thresholds : ndarray of float
        For each of those rows, the priority of the next one (0 after the last row of the data). If the
        review stops there, a row's inclusion probability is min(1, weight / threshold).
    n_rows : int
        The number of rows in the data.
    earlier_rows, earlier_weights : ndarray
        The rows that were checked before this plan was made, and how many rows each stood for.
    earlier_sample : int, default=0
        How many of those had been drawn as a sample.
    added_rows : ndarray of int
        The rows that were added after that sample was drawn. If there are any, the plan draws only from them.
    later_rows : ndarray of int
        The rows that were added after this plan was made, of which no answer says anything.
    """

    rows: NDArray[np.int64]
    weights: NDArray[np.float64]
    thresholds: NDArray[np.float64]
    n_rows: int
    earlier_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    earlier_weights: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    earlier_sample: int = 0
    added_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    later_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, dtype=np.int64))

    def inclusion(self, n_checked: int) -> NDArray[np.float64]:
        """The inclusion probabilities of the plan's first rows, if the review stops after them.

        Parameters
        ----------
        n_checked : int
            How many rows were checked.

        Returns
        -------
        ndarray of shape (n_checked,)
        """
        if not 0 <= n_checked <= len(self.rows):
            raise ValueError(
                f"n_checked must be from 0 to the plan's {len(self.rows):,} rows, not {n_checked}."
            )
        weights = self.weights[:n_checked]
        return weights / np.maximum(weights, self.thresholds[n_checked - 1] if n_checked else 0)

    def __repr__(self) -> str:
        return f"<ReviewPlan: {len(self.rows):,} of {self.n_rows:,} rows>"


@dataclass(frozen=True, eq=False)
class Inclusion(Storable):
    """Each row's probability of being checked, up to a common factor; 0 if it could not have been drawn."""

    probabilities: NDArray[np.float64]


Sampling: TypeAlias = str | ReviewPlan | Inclusion


class SamplingWeights(NamedTuple):
    """For each row: how many rows it stands for (0 unless checked or drawn), and whether it was sampled.

    A row that was checked before a plan was made stands for itself at least. One that was checked out of
    turn stands for none: the sample stands for it already.
    """

    weights: NDArray[np.float64]
    sampled: NDArray[np.bool_]


def as_sampling(sampling: Sampling | ArrayLike) -> Sampling:
    """A checked ``verified_sampling``: one of ``SAMPLINGS``, a plan, or each row's probability."""
    if isinstance(sampling, ReviewPlan | Inclusion) or (isinstance(sampling, str) and sampling in SAMPLINGS):
        return sampling
    if np.ndim(sampling) != 1 or np.asarray(sampling).dtype.kind not in "iuf":
        raise ValueError(
            f"verified_sampling must be one of {name_some(SAMPLINGS)}, a plan from plan_review, or each "
            f"row's probability of being checked, not {sampling!r}."
        )
    return Inclusion(np.asarray(sampling, dtype=np.float64))


def sampling_weights(sampling: Sampling, verified: Labels) -> SamplingWeights:
    """What the rows of ``verified`` count for, if they were chosen by ``sampling``."""
    answered = np.asarray(verified.known.any(axis=1))
    if isinstance(sampling, ReviewPlan):
        return _planned_weights(sampling, answered)
    if sampling == "selected":
        return SamplingWeights(answered.astype(np.float64), np.zeros_like(answered))
    weights = _inverse_inclusion(sampling, answered) if isinstance(sampling, Inclusion) else 1.0 * answered
    n_covered = len(answered) - uncovered_rows(sampling, verified).sum()
    return SamplingWeights(weights * n_covered / (weights.sum() or 1), answered)


def uncovered_rows(sampling: Sampling, verified: Labels) -> NDArray[np.bool_]:
    """Whether each row lies outside the sample's population, so that the sample says nothing of it."""
    answered, uncovered = np.asarray(verified.known.any(axis=1)), np.zeros(verified.shape[0], dtype=bool)
    if isinstance(sampling, ReviewPlan):
        uncovered[sampling.added_rows] = not answered[sampling.rows[: _n_drawn(sampling, answered)]].any()
        uncovered[sampling.later_rows] = True
    elif isinstance(sampling, Inclusion) and (sampling.probabilities[~answered] > 0).any():
        uncovered = sampling.probabilities == 0  # if all are 0, only those of the verified rows were given
    return uncovered


def _inverse_inclusion(inclusion: Inclusion, answered: NDArray[np.bool_]) -> NDArray[np.float64]:
    chances = inclusion.probabilities
    if chances.shape != answered.shape:
        raise ValueError(
            f"The probability of being checked is given for {len(chances):,} rows. Give one for each of "
            f"{len(answered):,} rows."
        )
    if (impossible := answered & ~((chances > 0) & np.isfinite(chances))).any():
        raise ValueError(
            f"Row {impossible.argmax()} is verified, so its probability of being checked must be above 0, "
            f"not {chances[impossible][0]}."
        )
    return np.divide(1, chances, out=np.zeros(len(chances)), where=answered)


def _n_drawn(plan: ReviewPlan, answered: NDArray[np.bool_]) -> int:
    """The review reached the place where answers are furthest ahead of gaps. Answers beyond it are strays."""
    lead = np.concatenate([[0], np.where(answered[plan.rows], 2, -1).cumsum()])
    return len(lead) - 1 - int(lead[::-1].argmax())


def _planned_weights(plan: ReviewPlan, answered: NDArray[np.bool_]) -> SamplingWeights:
    """The earlier rounds and this one each give an unbiased total. They are averaged by their sizes."""
    if plan.n_rows != len(answered):
        raise ValueError(
            f"The plan was made for {plan.n_rows:,} rows, but the labels have {len(answered):,}."
        )
    n_drawn = _n_drawn(plan, answered)
    drawn = plan.rows[:n_drawn]
    earlier_sample = plan.earlier_sample * bool(answered[plan.earlier_rows].any())
    if n_drawn + earlier_sample == 0 and answered[plan.rows].any():
        raise ValueError(
            "Y_verified does not answer the first rows of the plan. Check plan.rows in their order, or say "
            "how these rows were chosen with verified_sampling='random' or 'selected'."
        )
    share = n_drawn / max(1, n_drawn + earlier_sample)
    if len(plan.added_rows) or (n_drawn and plan.thresholds[n_drawn - 1] == 0):
        share = 1.0
    earlier_share = 1.0 if len(plan.added_rows) else 1 - share  # each then stands for rows of its own
    weights, sampled = np.zeros(len(answered)), np.zeros_like(answered)
    weights[plan.earlier_rows] = answered[plan.earlier_rows]
    weights[drawn] = 1 + share * (1 / plan.inclusion(n_drawn) - 1)
    sampled[drawn] = True
    if earlier_sample:
        weights[plan.earlier_rows] = 1 + earlier_share * (plan.earlier_weights - 1)
        sampled[plan.earlier_rows] = plan.earlier_weights > 1
    return SamplingWeights(weights, sampled)


def sampled_cells(
    verified: Labels, sampling: Sampling, among: NDArray[np.bool_] | None = None
) -> Labels | None:
    """The ``verified`` cells that were drawn by chance, ``among`` some rows; None if there are none."""
    sampled = sampling_weights(sampling, verified).sampled & (True if among is None else among)
    known = verified.known & sampled[:, None]
    return replace(verified, values=verified.values & known, known=known) if known.any() else None


def sample_of(verified: Labels, sampling: Sampling, population: NDArray[np.bool_]) -> Sample:
    """The ``verified`` cells as a sample of the cells in ``population``, rows × tags, that it covers."""
    by_row, sampled = sampling_weights(sampling, verified)
    rows, uncovered = np.flatnonzero(by_row), uncovered_rows(sampling, verified)
    population = population & ~uncovered[:, None] if uncovered.any() else population
    answered = verified.known[rows] & population[rows]
    if isinstance(sampling, ReviewPlan):
        drawn = by_row[rows, None] * (sampled[rows, None] & population[rows])
        answered_share = (drawn * answered).sum(axis=0) / np.maximum(drawn.sum(axis=0), 1)
        weights = np.where(drawn > 0, drawn / np.where(answered_share > 0, answered_share, 1), 1) * answered
        return Sample(population, rows, verified.values[rows], weights, drawn * ~answered)
    weights = by_row[rows, None] * answered  # each tag has a sample of its own
    weights *= population.sum(axis=0) / np.where(answered.any(axis=0), weights.sum(axis=0), 1)
    return Sample(population, rows, verified.values[rows], weights, np.zeros_like(weights))
