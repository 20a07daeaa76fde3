"""Other sources' opinions. Each counts for what it knows beyond the features and the opinions before it.

The given label stands in for the truth: a regression shows how an opinion's answer changes with that label.
But an opinion may follow the label only because it copies it. That shows where the label is in doubt: an
independent opinion then differs from it more often, and a copy does not. So an opinion counts as far as it is
likely to be more than a copy, and its agreement clears a suspect only as far as it is independent.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, xlogy

from noisyml._base.types import Array
from noisyml._stats.regression import Fit, Inputs, Outcomes, Prior, fit_regression, sigmoid
from noisyml.estimation.sources.base import Clue, Facts, Rows, Source, bounded_logits
from noisyml.labels.opinions import Opinion

# These values are judgements.
MOST_CELLS = 300_000  # about this many are fitted on
OWN_DEVIATIONS, SHARED_DEVIATION = (3.0, 0.3, 0.3), 2.0  # a tag's own: of the constant, features and label
INDEPENDENCES = np.linspace(0, 1, 21) ** 2  # the shares that are tried
PRIOR = np.r_[0.2, np.full(20, 0.04)]  # of each


class Independence(NamedTuple):
    """With this ``chance``, an opinion is no copy. It then ignores the label in a ``share`` of the cells."""

    chance: float
    share: float


@dataclass(frozen=True)
class Witnessing:
    """How an ``opinion`` answers, given the features, the ``earlier`` opinions and the label."""

    opinion: Opinion
    earlier: Sequence[Opinion]
    independence: Independence
    fit: Fit

    def log_odds(self, facts: Facts, rows: Rows) -> Array:
        answer, given = self.opinion.values[rows], facts.sides(rows)[0]
        if_false, if_true = (
            sigmoid(self.fit.predict(_inputs(facts, self.earlier, rows, 0 * given + true))[0].T)
            for true in (0, 1)
        )
        copied = (1 - self.independence.share) * np.abs(facts.belief[rows] - given) * facts.labels.known[rows]
        by_label = copied * (given * if_true + (1 - given) * if_false)
        if_false, if_true = (
            (by_label + (1 - copied) * each).clip(1e-6, 1 - 1e-6) for each in (if_false, if_true)
        )
        ratio = answer * np.log(if_true / if_false) + (1 - answer) * np.log((1 - if_true) / (1 - if_false))
        follows = self.fit.shared[1] + self.fit.own[:, 2] > 0  # one that runs against the label is left out
        chance = np.where(facts.labels.known[rows], self.independence.chance, 1)  # even a copy fills a gap
        return chance * ratio * follows * self.opinion.known[rows]


class Opinions(Source):
    @cached_property
    def witnessings(self) -> list[Witnessing]:
        """The most independent first, so that of two that say the same, the other adds nothing."""
        facts, found = self.facts, list[Witnessing]()
        rows = slice(None, None, max(1, facts.labels.values.size // MOST_CELLS))
        independences = {each: _independence(facts, each, rows) for each in facts.opinions}
        for opinion in sorted(independences, key=lambda each: -np.prod(independences[each])):
            earlier = [each.opinion for each in found]
            inputs = _inputs(facts, earlier, rows, facts.sides(rows)[0])
            outcomes = Outcomes(opinion.values[rows].T, (opinion.known[rows] & facts.labels.known[rows]).T)
            priors = Prior(np.array(OWN_DEVIATIONS)), Prior(np.full(2 + len(earlier), SHARED_DEVIATION))
            fit = fit_regression(inputs, outcomes, *priors)
            found.append(Witnessing(opinion, earlier, independences[opinion], fit))
        return found

    def log_odds(self, rows: Rows) -> Array | float:
        return sum((each.log_odds(self.facts, rows) for each in self.witnessings), start=0.0)

    def clues(self, rows: Rows) -> Iterator[Clue]:
        given = self.facts.sides(rows)[0]
        for opinion in (each.opinion for each in self.witnessings if each.independence.chance):
            against = (opinion.values[rows] - given) * opinion.known[rows]
            yield from (Clue(2 * against, "opinions"), Clue(against, "opinions by tag", per_tag=True))


def _inputs(facts: Facts, earlier: Sequence[Opinion], rows: Rows, label: Array) -> Inputs:
    logits = (bounded_logits(facts.proba[rows]) - bounded_logits(facts.frequencies)) / 2
    answers = [(each.values[rows] - facts.frequencies) * each.known[rows] for each in earlier]
    own, shared = [np.ones_like(logits), logits, label], [logits, label, *answers]
    stacked = (np.stack([part.T for part in parts], axis=2, dtype=np.float64) for parts in (own, shared))
    return Inputs(np.zeros(logits.T.shape), *stacked)


def _independence(facts: Facts, opinion: Opinion, rows: Rows) -> Independence:
    """From how fast the opinion's disagreement grows with the doubt about a label."""
    given, known = facts.labels.values[rows], opinion.known[rows] & facts.labels.known[rows]
    differs = np.abs(opinion.values[rows] - given)
    # Where no slips show, a label that the classifier contradicts is still a close call.
    doubt = np.maximum(np.abs(facts.belief[rows] - given), np.abs(facts.proba[rows] - given) / 2)
    if not (differs[known] > 0.5).any():
        return Independence(0.0, 0.0)
    sides = [known & (given == side) for side in (0, 1)]
    usual = [differs[side].mean() if side.any() else 0.0 for side in sides]
    reach, log_likelihoods = max(1 - sum(usual), 0), np.zeros(len(INDEPENDENCES))
    for side, mean in zip(sides, usual, strict=True):
        beyond_usual = doubt[side] - doubt[side].sum() / max(side.sum(), 1)
        for at, independence in enumerate(INDEPENDENCES):
            chance = (mean + independence * reach * beyond_usual).clip(mean / 10 + 1e-6, 1 - 1e-3)
            log_likelihoods[at] += (xlogy(differs[side], chance) + xlogy(1 - differs[side], 1 - chance)).sum()
    posterior = softmax(
        log_likelihoods / (1 + facts.is_one_class) + np.log(PRIOR)
    )  # a wrong row is two cells
    return Independence(
        1 - posterior[0], float(np.average(INDEPENDENCES[1:], weights=posterior[1:] + 1e-300))
    )
