"""How the votes on one tag come about.

A cell has a hidden *level*: how plainly the row shows the tag, from "clearly not" through two kinds of close
call on each side to "clearly". The tag is true at the upper three of the six levels. All annotators of a
row face the same level, so they err on the same rows, and their agreement on a close call counts for little.

    P(level above edge e) = σ(intercept + slope · z − closeness · e)     z: the features' centred logit
    s = σ(level + bias)                                                   the annotator sees the tag
    P(vote = 1 | level) = a (1 − s) + (1 − b) s                           a, b: the annotator's slips

As closeness goes to 0 only the two clear levels are left, and this is Dawid and Skene's model.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse
from scipy.special import expit

from noisyml.labels import Labels
from noisyml.labels.votes import Votes

Floats: TypeAlias = NDArray[np.floating]

# On the logit scale of seeing the tag: a fair annotator is wrong on 33%, 10% and 0.01% of a level's cells.
# A close level lies in the middle between its edges.
LEVELS = np.array([-9, -2.2, -0.7, 0.7, 2.2, 9])
EDGES = np.array([-3.6, -1.4, 0, 1.4, 3.6])
FIRST_TRUE = 3  # the lowest level at which the tag is true
TRUTH_EDGE = FIRST_TRUE - 1
SKIPPED = 2  # an answer, after 0 and 1
MAX_LOGIT = 12.0  # features are never surer than this; it keeps probabilities of 0 and 1 finite
MAX_PRIOR_LOGIT = 60.0  # only keeps the solver's trial steps finite in float32
TINY = 1e-12  # the least probability of an answer or a level


class Parameters(NamedTuple):
    """The model's parameters, or a gradient in them. For all tags, each has the tags as its last axis."""

    false_slips: Floats  # the logit of a, per annotator
    missed_slips: Floats  # the logit of b, per annotator
    bias: Floats  # per annotator
    intercept: Floats  # the last three have one entry
    slope: Floats
    closeness: Floats

    def of_tag(self, tag: int) -> "Parameters":
        return Parameters(*(values[:, tag] for values in self))


@dataclass(frozen=True, eq=False)
class TagData:
    """All that was observed of one tag.

    ``answers`` is rows × (3 · annotators), with a 1 for each vote at answer · annotators + annotator.
    ``verified`` has 0 or 1 for each row that was checked, and −1 for the others.
    """

    answers: sparse.csr_array
    rows: NDArray[np.intp]  # per vote
    logits: Floats
    verified: NDArray[np.int8]
    n_answers: NDArray[np.int32]  # per row

    @cached_property
    def counts(self) -> Floats:
        """How often each annotator answered 0 and 1: 2 × annotators."""
        return self.per_annotator(np.ones(len(self.logits)))

    @cached_property
    def share(self) -> float:
        """The share of the answers that give the tag, kept off 0 and 1."""
        return (self.counts[1].sum() + 0.5) / (self.counts.sum() + 1)

    @cached_property
    def verified_rows(self) -> list[NDArray[np.intp]]:
        """The rows that were verified as 0, and as 1."""
        return [np.flatnonzero(self.verified == value) for value in (0, 1)]

    def without_verified(self) -> "TagData":
        return replace(self, verified=np.full_like(self.verified, -1))

    def per_annotator(self, values: Floats) -> Floats:
        """Sum the rows' values over each annotator's answers of 0 and of 1: 2 × annotators × ..."""
        return (self.answers.T @ values).reshape(SKIPPED + 1, -1, *values.shape[1:])[:SKIPPED]


def split_by_tag(
    votes: Votes, logits: Floats | None, verified: Labels | None, dtype: DTypeLike = np.float32
) -> Iterator[TagData]:
    """Each tag's data. The votes must be in the order of their rows; the tags share what arrays they can.

    The model works on rows and votes in ``dtype``. Its time goes into moving those arrays through memory.
    """
    n_annotators, n_answers = len(votes.annotator_ids), votes.counts()[1]
    starts = np.searchsorted(votes.rows, np.arange(len(votes) + 1)).astype(np.int32)
    ones = np.ones(len(votes.rows), dtype)
    no_logits, unchecked = np.zeros(len(votes), dtype), np.full(len(votes), -1, np.int8)
    for tag in range(len(votes.tags)):
        answer = np.where(votes.Y.known[:, tag], votes.Y.values[:, tag], SKIPPED).astype(np.int32)
        columns = answer * n_annotators + votes.annotator_codes.astype(np.int32)
        answers = sparse.csr_array((ones, columns, starts), (len(votes), (SKIPPED + 1) * n_annotators))
        z, checked = no_logits, unchecked
        if logits is not None:
            z = logits[:, tag].clip(-MAX_LOGIT, MAX_LOGIT).astype(dtype)
            z -= z.mean(dtype=np.float64)
        if verified is not None:
            checked = np.where(verified.known[:, tag], verified.values[:, tag].astype(np.int8), unchecked)
        yield TagData(answers, votes.rows, z, checked, n_answers[:, tag].copy())


class TagModel:
    """One tag's data under given parameters. Arrays are levels × rows unless they say otherwise.

    Attributes
    ----------
    says_yes : annotators × levels, P(vote = 1 | level).
    prior_logits : rows, the logit of P(true = 1 | features).
    posterior : P(level | features, votes, verified value).
    row_log_likelihoods : rows, of the votes and the verified value, given the features.

    ``by_vote``, levels × votes, replaces each answer's probability at each level.
    """

    def __init__(self, data: TagData, parameters: Parameters, by_vote: Floats | None = None) -> None:
        self.data = data
        self._false_slips = expit(parameters.false_slips)[:, None]
        self._missed_slips = expit(parameters.missed_slips)[:, None]
        self._sees = expit(LEVELS + parameters.bias[:, None])
        says_yes = self._false_slips * (1 - self._sees) + (1 - self._missed_slips) * self._sees
        self.says_yes = says_yes.clip(TINY, 1 - TINY)
        dtype = data.logits.dtype
        self._answer_probability = np.vstack(
            [1 - self.says_yes, self.says_yes, np.ones_like(says_yes)], dtype=dtype
        )

        self._by_vote = by_vote
        if by_vote is None:
            log_likelihood = (data.answers @ np.log(self._answer_probability)).T.copy()
        else:
            log_likelihood = np.array(
                [np.bincount(data.rows, part, len(data.logits)) for part in np.log(by_vote)], dtype
            )
        log_likelihood[FIRST_TRUE:, data.verified_rows[0]] = -np.inf
        log_likelihood[:FIRST_TRUE, data.verified_rows[1]] = -np.inf
        largest = log_likelihood.max(axis=0)
        log_likelihood -= largest
        likelihood = np.exp(log_likelihood, out=log_likelihood)

        self.prior_logits = parameters.intercept.item() + parameters.slope.item() * data.logits
        odds_against = np.exp(-self.prior_logits.clip(-MAX_PRIOR_LOGIT, MAX_PRIOR_LOGIT))
        self._below = np.outer(np.exp(parameters.closeness * EDGES).astype(dtype), odds_against)
        self._above = 1 / (1 + self._below)
        self._below *= self._above
        # σ(u) − σ(v) = σ(u) σ(−v) (1 − exp(v − u)), which loses no digits where both are near 1.
        prior = np.empty_like(likelihood)
        prior[0], prior[-1] = self._below[0], self._above[-1]
        np.multiply(self._above[:-1], self._below[1:], out=prior[1:-1])
        prior[1:-1] *= -np.expm1(-parameters.closeness * np.diff(EDGES)).astype(dtype)[:, None]
        prior += TINY

        total = np.einsum("lr,lr->r", prior, likelihood)
        self._likelihood_ratio = np.divide(likelihood, total, out=likelihood)
        self.posterior = np.multiply(prior, likelihood, out=prior)
        self.row_log_likelihoods = np.log(total) + largest

    @property
    def prior_proba(self) -> Floats:
        """P(true = 1 | features), per row."""
        return self._above[TRUTH_EDGE]

    @cached_property
    def proba(self) -> Floats:
        """P(true = 1 | everything), per row."""
        return _true_share(self.posterior)

    def gradient(self, weights: Floats) -> Parameters:
        """The derivative in each parameter of ``row_log_likelihoods``, summed with these weights."""
        (noes, yeses), by_edge = self._expected_answers(weights), self._slopes_by_edge()
        by_yes, by_row = yeses / self.says_yes - noes / (1 - self.says_yes), by_edge.sum(axis=0) * weights
        of_rows = by_row.sum(), by_row @ self.data.logits, -EDGES @ (by_edge @ weights)
        return Parameters(
            *((by_yes * slope).sum(axis=1) for slope in self._slopes_of_yes()),
            *np.array(of_rows, float)[:, None],
        )

    def information(self, weights: Floats) -> Parameters:
        """About minus the second derivative in each parameter, from the squares of the first ones."""
        by_yes = self._expected_answers(weights).sum(axis=0) / (self.says_yes * (1 - self.says_yes))
        by_edge = self._slopes_by_edge()
        by_row = by_edge.sum(axis=0)
        of_rows = np.square([by_row, by_row * self.data.logits, EDGES @ by_edge]) @ weights
        return Parameters(
            *((by_yes * slope**2).sum(axis=1) for slope in self._slopes_of_yes()), *of_rows[:, None]
        )

    def _expected_answers(self, weights: Floats) -> Floats:
        """2 × annotators × levels: how often each annotator answered 0 and 1 at each level."""
        return self.data.per_annotator(np.multiply(self.posterior.T, weights[:, None], order="C"))

    def _slopes_of_yes(self) -> tuple[Floats, Floats, Floats]:
        """The derivatives of ``says_yes`` in an annotator's three parameters."""
        a, b, sees = self._false_slips, self._missed_slips, self._sees
        return (1 - sees) * a * (1 - a), -sees * b * (1 - b), (1 - a - b) * sees * (1 - sees)

    def _slopes_by_edge(self) -> Floats:
        """Edges × rows: the derivative of the row's log-likelihood in the logit of being above the edge."""
        by_edge = np.diff(self._likelihood_ratio, axis=0)
        by_edge *= self._above
        by_edge *= self._below
        return by_edge

    @cached_property
    def by_vote(self) -> Floats:
        """The probability of each vote's answer at each level, or 1 if it skips the tag: levels × votes."""
        if self._by_vote is not None:
            return self._by_vote
        return self._answer_probability.T.take(self.data.answers.indices, axis=1)

    def answer_without_own_vote(self) -> Floats:
        """For each vote, P(its answer | everything but that vote)."""
        return 1 / self._without_own_vote().sum(axis=0)

    def proba_without_own_vote(self) -> Floats:
        """For each vote, P(true = 1 | everything but that vote)."""
        return _true_share(self._without_own_vote())

    def _without_own_vote(self) -> Floats:
        return self.posterior.take(self.data.rows, axis=1) / self.by_vote

    def gain_from_a_vote(self) -> Floats:
        """By how much a typical annotator's vote is expected to lower p(1 − p), per row."""
        says_yes = np.average(self.says_yes, axis=0, weights=self.data.counts.sum(axis=0) + TINY)
        yes = says_yes @ self.posterior
        covariance = says_yes[FIRST_TRUE:] @ self.posterior[FIRST_TRUE:] - yes * self.proba
        return covariance**2 / (yes * (1 - yes))


def _true_share(weights: Floats) -> Floats:
    true = weights[FIRST_TRUE:].sum(axis=0)
    return true / (true + weights[:FIRST_TRUE].sum(axis=0))
