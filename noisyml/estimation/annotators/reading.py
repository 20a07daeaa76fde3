"""What the fitted model says of every cell and vote, gathered one tag at a time to save memory."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from noisyml.estimation.annotators.calibration import TEMPER
from noisyml.estimation.annotators.guessed_rows import guessed_rows
from noisyml.estimation.annotators.lapses import Lapses
from noisyml.estimation.annotators.model import MAX_LOGIT, Floats, Parameters, TagData, TagModel
from noisyml.estimation.annotators.rates import Tally
from noisyml.estimation.annotators.screening import tracking_sums
from noisyml.labels.votes import Votes


class Reading:
    """The model's view of the cells, as if none were verified. The votes must be in the order of their rows.

    Attributes
    ----------
    logits : rows × tags, of P(true = 1 | features, votes).
    priors : rows × tags, the logits of P(true = 1 | features).
    vote_gain : rows, how much one more vote is expected to lower the unverified cells' squared error.
    """

    def __init__(self, votes: Votes, tags: Sequence[TagData], parameters: Parameters) -> None:
        self._votes, self._tags = votes, tags
        proba, self.priors = (np.empty(votes.shape, np.float32) for _ in range(2))
        self.vote_gain = np.zeros(len(votes), np.float32)
        self._without_own_vote = np.empty((len(tags), len(votes.rows)), np.float32)
        lapses = Lapses(votes, tags, parameters)
        for tag, data in enumerate(tags):
            unverified, own = data.without_verified(), parameters.of_tag(tag)
            by_vote = lapses.answer_probability(tag, TagModel(unverified, own).by_vote)
            model = TagModel(unverified, own, by_vote)
            proba[:, tag], self.priors[:, tag] = model.proba, model.prior_logits
            self.vote_gain += model.gain_from_a_vote() * (data.verified < 0)
            self._without_own_vote[tag] = expit(TEMPER * _finite_logit(model.proba_without_own_vote()))
        guessed = guessed_rows(votes, tags, parameters)
        proba += guessed.astype(np.float32)[:, None] * (expit(self.priors) - proba)
        self.logits = _finite_logit(proba.clip(0, 1)).astype(np.float32, copy=False)
        self.vote_gain *= 1 - guessed

    def tallies(self, posterior: NDArray[np.float32]) -> tuple[Tally, Tally, Floats]:
        """The answers counted against ``posterior``, by vote and by tag, and the tracking sums."""
        votes, rows = self._votes, self._votes.rows
        by_vote = np.zeros((len(fields(Tally)), len(rows)))
        by_tag, tracking = [], np.zeros((3, len(votes.annotator_ids)))
        for tag, data in enumerate(self._tags):
            given, known = votes.Y.values[:, tag] == 1, votes.Y.known[:, tag].copy()
            proba, truth = posterior[:, tag].astype(np.float64)[rows], data.verified[rows]
            others = np.where(truth < 0, self._without_own_vote[tag], truth).astype(np.float64)
            is_lone = data.n_answers[rows] == 1
            tracking += tracking_sums(votes.annotator_codes, given, known, others)
            tally = Tally.of_cells(given, known, is_lone, proba, 1.0 * (others > 0.5))
            for total, part in zip(by_vote, tally.parts(), strict=True):
                total += part

            other_ones = np.bincount(rows[given], minlength=len(votes))[rows] - given
            n_others = np.where(truth < 0, data.n_answers[rows] - 1, 0)
            one_other = np.where(n_others > 0, other_ones / n_others.clip(1), others > 0.5)
            tally = replace(tally, disagreements=np.abs(given - one_other)[known])
            by_tag.append([part.sum() for part in tally.parts()])
        return Tally(*by_vote), Tally(*np.transpose(by_tag)), tracking


def _finite_logit(proba: Floats) -> Floats:
    return logit(proba).clip(-MAX_LOGIT, MAX_LOGIT)
