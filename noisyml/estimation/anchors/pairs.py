"""Finding, without verified rows, the pairs of tags that are given for each other.

A tag that is taken for another leaves the other's surest negatives clean, so each tag's own anchors miss it.
But among the rows that are given exactly one of the two, "which one?" is a tag with two flip rates. If even
the rows that are most clearly the first are given the second at a steady rate, the two are mixed up; tags
that merely overlap show a curve that keeps falling.

*Twins* have no curve: the features find the pair, but cannot tell its tags apart. The rarer may be a kind of
its own, or mostly the other one, switched. Only a rate that several pairs share tells which.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from noisyml._base.pytorch import torch
from noisyml._base.types import Array
from noisyml.estimation.anchors.flips import fit_curves, unnamed
from noisyml.estimation.anchors.pair_pooling import pair_posterior, through_impure_anchors, twin_likelihood
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.anchor_curve import FEWEST_ANCHORS
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP, MixUp
from noisyml.estimation.rates.rate import quantile
from noisyml.estimation.related import MOST_CANDIDATES, fit_rows, tag_chunks

# Unless a reason is given, these values are judgements, settled in simulations.
MOST_PARTNERS = 3  # the tags that each tag is tested for being taken for
AVOIDS = 3.0  # the z-score from which two tags meet less often than the features would have them
LEAST_EXCLUSION = 3.0  # and they must meet this many times less often
TWIN_SEPARATION = 0.5  # the features tell twins apart at most this well, relative to the pair and the rest
LEAST_CHANCE = 0.2  # a mix-up that is less likely is dropped
ONE_WAY = 1 / 3  # a mix-up runs one way if the rate back is below this share of its own


@dataclass(frozen=True)
class Link:
    """Two columns, of which one is given for the other with the probability ``chance``."""

    columns: tuple[int, int]
    chance: float
    one_way: float  # the probability that this happens in one direction only, if it does
    are_twins: bool
    mix_ups: tuple[MixUp, ...]


class PairSearch:
    """Looks at an even sample of the rows, which must have probabilities."""

    def __init__(self, evidence: Evidence, level: float) -> None:
        assert evidence.proba is not None
        rows = np.flatnonzero(evidence.counted_rows)
        rows, self._tail = rows[fit_rows(len(rows))], (1 - level) / 2
        self.proba, self.known = evidence.proba[rows], evidence.labels.known[rows]
        self.given = evidence.labels.values[rows].astype(bool)

    def candidates(self, columns: list[int]) -> Array:
        """Pairs × 2: a tag, and one that is seldom given beside it, even on the rows that look like it."""
        given, found = sparse.csr_array(self.given[:, columns].T, dtype=np.float32), []
        commonest = np.sort(np.argsort(-given.sum(axis=1), kind="stable")[:MOST_CANDIDATES])
        partners = given[commonest]
        for chunk in tag_chunks(len(self.given) // 64, len(columns)):
            own = columns[chunk]
            expected = (partners @ (self.proba[:, own] * self.known[:, own])).T
            together = (given[chunk] @ partners.T).toarray()
            scores = (expected - together) / np.sqrt(expected + 1) * (LEAST_EXCLUSION * together < expected)
            best = np.argpartition(-scores, min(MOST_PARTNERS, len(columns)) - 1)[:, :MOST_PARTNERS]
            tags, slots = np.nonzero(np.take_along_axis(scores, best, axis=1) > AVOIDS)
            found.append(np.column_stack([tags + chunk.start, commonest[best[tags, slots]]]))
        return np.unique(np.sort(np.array(columns)[np.vstack(found)], axis=1), axis=0)

    def links(self, pairs: Array) -> list[Link]:
        """Those of the pairs, pairs × 2, that the rows can say something of."""
        pairs = pairs[[self._one_of(*pair).sum() >= 2 * FEWEST_ANCHORS for pair in pairs]]
        if not len(pairs):
            return []
        first, second = pairs.T
        counted = np.column_stack([self._counted(*pair) for pair in pairs])
        parts = self.proba[:, first] - self.proba[:, second], self.given[:, first].view(np.uint8), counted
        counts = count_ranked(*(torch.from_numpy(np.ascontiguousarray(part)) for part in parts))
        are_twins = np.array([self._are_twins(*pair) for pair in pairs])
        tested = np.flatnonzero(counts.varies & (counts.is_informative | are_twins)).tolist()
        if not tested:
            return []
        counts, pairs, are_twins = counts.take(tested), pairs[tested], are_twins[tested]
        log_likelihood, *sides = fit_curves(counts, unnamed(counts), torch.device("cpu"))
        likelihood = through_impure_anchors(log_likelihood, *sides)
        for at in np.flatnonzero(are_twins):
            is_first = self.given[self._one_of(*pairs[at]), pairs[at, 0]]
            likelihood[at] = twin_likelihood(is_first, sides[0].grid[at], sides[1].grid[at])
        found = pairs.tolist(), pair_posterior(likelihood, *sides), sides[0].grid, sides[1].grid, are_twins
        return list(map(self._link, *found))

    def _one_of(self, first: int, second: int) -> Array:
        known = self.known[:, first] & self.known[:, second]
        return np.asarray((self.given[:, first] != self.given[:, second]) & known)

    def _counted(self, first: int, second: int) -> Array:
        """A row of some third tag tells nothing, so the rows that look least like either are left out."""
        rows, either = self._one_of(first, second), self.proba[:, first] + self.proba[:, second]
        return np.asarray(rows & (either >= min(0.5, float(np.median(either[rows])))))

    def _are_twins(self, first: int, second: int) -> bool:
        rows, (one, other) = self._one_of(first, second), self.proba[:, [first, second]].clip(1e-6).T
        apart, error = _separation(np.log(one / other)[rows], self.given[rows, first])
        from_the_rest, its_error = _separation(np.log(one + other), rows)
        return bool(apart + 2 * error < TWIN_SEPARATION * (from_the_rest - 2 * its_error))

    def _link(self, pair: list[int], posterior: Array, a: Array, b: Array, are_twins: bool) -> Link:
        """``a`` are the candidate rates at which the second is given as the first, and ``b`` the reverse."""
        larger, smaller = np.maximum.outer(a, b), np.minimum.outer(a, b)
        mixed, mix_ups = posterior * (larger > LEAST_MIX_UP), []
        for (true, taken), rates, masses in ((pair[::-1], a, posterior.sum(1)), (pair, b, posterior.sum(0))):
            if (chance := float(masses @ (rates > LEAST_MIX_UP))) >= LEAST_CHANCE:
                rate = float(masses @ (rates * (rates > LEAST_MIX_UP))) / chance
                lower, upper = (
                    quantile(np.stack([rates, masses]), end) for end in (self._tail, 1 - self._tail)
                )
                mix_ups.append(MixUp(true, taken, rate, min(lower, rate), max(upper, rate), min(chance, 1.0)))
        one_way = float(mixed[smaller < ONE_WAY * larger].sum() / max(mixed.sum(), 1e-12))
        return Link((pair[0], pair[1]), float(mixed.sum()), one_way, bool(are_twins), tuple(mix_ups))


def _separation(scores: Array, is_on: Array) -> tuple[float, float]:
    """How much higher the rows that are on score, in standard deviations; and its standard error."""
    if is_on.all() or not is_on.any():
        return 0.0, np.inf
    difference = (scores[is_on].mean() - scores[~is_on].mean()) / (scores.std() + 1e-6)
    return float(difference), float(np.sqrt(1 / is_on.sum() + 1 / (~is_on).sum()))
