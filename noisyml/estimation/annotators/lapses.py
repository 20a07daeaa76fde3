"""Errors that go together across the tags of one vote.

A vote is *attentive*, *blank* (the annotator passed over the row, and so misses all its tags) or *careless*
(the answers are guesses). The model of each tag has already counted these lapses among the annotator's
slips. Here the slips are split up: what share of them comes in whole votes?

    P(answer) = (1 − π − κ) P(answer | attentive) + π [answer is no] + κ P(guessing the answer)

π and κ are in proportion to the annotator's slips. The proportions are those that best predict each vote from
the features and the row's other votes. An answer then counts for less where the same vote's other answers
betray a lapse.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from noisyml.estimation.annotators.model import TINY, Floats, Parameters, TagData, TagModel
from noisyml.labels.votes import Votes

MOST_FITTED_CELLS = 200_000  # enough for three numbers; more would only take longer
MOST_LAPSES = 0.45  # the limit on π and on κ, so that some votes are always attentive
LEAST_ATTENTIVE = 0.1  # an attentive vote keeps at least this share of an answer's probability
LAPSE_COST = 10.0  # in log-likelihood, for lapses to explain all slips: a few votes cannot show any


@dataclass(frozen=True, eq=False)
class _Rates:
    """π and κ for each vote, and how often a guess gives each tag."""

    blank: Floats
    careless: Floats
    guess_rate: Floats

    def attentive(self, overall: Floats, if_blank: Floats, if_careless: Floats) -> Floats:
        """An answer's probability in an attentive vote, from that in any vote. The last axis is the votes."""
        rest = overall - (self.blank * if_blank + self.careless * if_careless).astype(overall.dtype)
        rest /= (1 - self.blank - self.careless).astype(overall.dtype)
        limit = LEAST_ATTENTIVE * overall
        np.maximum(rest, limit, out=rest)
        limit += 1 - LEAST_ATTENTIVE
        return np.minimum(rest, limit, out=rest)


class Lapses:
    """Each vote's odds of being attentive, blank or careless. The votes must be sorted by row."""

    def __init__(self, votes: Votes, tags: Sequence[TagData], parameters: Parameters) -> None:
        self._votes, self._shares = votes, np.array([tag.share for tag in tags])
        self._misses = expit(parameters.missed_slips.mean(axis=1))
        self._additions = expit(parameters.false_slips).mean(axis=1)
        self._predicted = np.empty((len(tags), len(votes.rows)), np.float32)
        for tag, data in enumerate(tags):
            self._predicted[tag] = TagModel(data, parameters.of_tag(tag)).answer_without_own_vote()
        self.proportions = self._fit()
        self._rates = self._rates_of(self.proportions, slice(None))
        self._log_weights = _log_prior(self._rates)
        for tag in range(len(tags)):
            self._log_weights += np.log(self._by_state(self._rates, tag, slice(None)))

    def answer_probability(self, tag: int, overall: Floats) -> Floats:
        """P(each vote's answer | level, its other answers), from ``overall``, which ignores those.

        Both are levels × votes.
        """
        by_state = self._by_state(self._rates, tag, slice(None))
        log_weights = self._log_weights - np.log(by_state)
        weights = np.exp(log_weights - log_weights.max(axis=0))
        weights /= weights.sum(axis=0)
        answer = self._rates.attentive(overall, *by_state[1:])
        answer *= weights[0].astype(answer.dtype)
        answer += (weights[1:] * by_state[1:]).sum(axis=0).astype(answer.dtype)
        return answer

    def _fit(self) -> Floats:
        """The proportions of blank and of careless votes, and how near a guess is to a coin."""
        if len(self._predicted) < 2:  # a single answer has no others to go with
            return np.zeros(3)
        sample = slice(None, None, 1 + self._predicted.size // MOST_FITTED_CELLS)

        def cost(proportions: Floats) -> float:
            rates = self._rates_of(proportions, sample)
            log_weights = _log_prior(rates) + np.log(self._by_state(rates, slice(None), sample)).sum(axis=1)
            return LAPSE_COST * proportions[:2].sum() - np.logaddexp.reduce(log_weights).sum()

        return minimize(cost, np.full(3, 0.3), bounds=[(0, 1)] * 3, options={"ftol": 1e-6}).x

    def _rates_of(self, proportions: Floats, votes: slice) -> _Rates:
        of_misses, of_additions, toward_a_coin = proportions
        guess_rate = self._shares + toward_a_coin * (0.5 - self._shares)
        who = self._votes.annotator_codes[votes]
        blank = np.minimum(of_misses * self._misses, MOST_LAPSES)
        careless = np.minimum(of_additions * self._additions / guess_rate.mean(), MOST_LAPSES)
        return _Rates(blank[who], careless[who], guess_rate)

    def _by_state(self, rates: _Rates, tags: int | slice, votes: slice) -> Floats:
        """The answers' probabilities in an attentive, a blank and a careless vote: 3 (× tags) × votes."""
        given, known = self._votes.Y.values[votes, tags].T == 1, self._votes.Y.known[votes, tags].T
        guess_rate = rates.guess_rate[tags, None]
        if_blank, if_careless = np.where(given, TINY, 1), np.where(given, guess_rate, 1 - known * guess_rate)
        predicted = self._predicted[tags, votes].astype(np.float64)
        return np.array([rates.attentive(predicted, if_blank, if_careless), if_blank, if_careless])


def _log_prior(rates: _Rates) -> Floats:
    return np.log(np.array([1 - rates.blank - rates.careless, rates.blank, rates.careless]) + TINY**2)
