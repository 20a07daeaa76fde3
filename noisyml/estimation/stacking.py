"""A second model for each tag, on the out-of-fold probabilities of that tag and of a few related ones.

It gives the logit of the true tag, and is fitted through the tag's noise. It starts from Bayes' rule's own
(p − a) / (1 − a − b), and adds what that leaves out: a classifier that was fitted to noisy labels is too
unsure, and each tag's classifier knows nothing of the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from noisyml._base.state import Storable
from noisyml._base.threads import map_in_threads, one_blas_thread
from noisyml.estimation.class_conditional import undone_logits
from noisyml.losses.base import Array, row_chunks

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
MOST_RELATED = 8  # the other tags that one tag looks at, which keeps the cost linear in the tags
MOST_CANDIDATES = 512  # they are picked from this many of the commonest tags
MOST_FIT_ROWS = 20_000  # about this many rows fit a tag's few coefficients
CELLS_PER_FIT = 2**16  # rows × tags fitted at once, so that their inputs stay in the cache
N_OWN_INPUTS = 3  # a constant, the standardised logit, and the logit with the noise undone
PROBA_SCALE = 4  # a probability times this changes as fast as its logit does at 1/2
LEAST_SPREAD = 0.05  # is added to a logit's standard deviation, which may be 0
_EDGE = 1e-6  # keeps probabilities from 0 and 1


def to_logits(proba: Array) -> Array:
    inside = np.clip(proba, _EDGE, 1 - _EDGE)
    return np.log(inside / (1 - inside)).astype(np.float32, copy=False)


def fit_rows(n_rows: int) -> slice:
    """An even sample of the rows."""
    return slice(None, None, max(1, n_rows // MOST_FIT_ROWS))


def fit_sample(cells: Array) -> Array:
    """The ``fit_rows`` of rows × tags, as floats that lie tag by tag in memory."""
    return np.asfortranarray(cells[fit_rows(len(cells))], dtype=np.float32)


def tag_chunks(n_rows: int, n_tags: int) -> Iterator[slice]:
    step = max(1, CELLS_PER_FIT // max(n_rows, 1))
    return (slice(start, start + step) for start in range(0, n_tags, step))


@one_blas_thread()
def related_tags(
    residuals: Array, sources: Array, frequencies: Array, family: Array, least_score: float = 0.0
) -> Array:
    """For each tag, the columns of ``sources`` that go most with its ``residuals``; -1 where there are fewer.

    Both are rows × tags, with means near 0. Tags of one ``family`` never relate, and nor do those whose
    z-score is at most ``least_score``.
    """
    candidates = np.argsort(-frequencies, kind="stable")[:MOST_CANDIDATES]
    sources = sources[:, candidates]
    scores = np.abs(residuals.T @ sources) / np.sqrt(np.square(residuals).T @ np.square(sources) + _EDGE)
    scores[family[:, None] == family[candidates]] = 0
    best = np.argsort(-scores, axis=1, kind="stable")[:, :MOST_RELATED]
    related = np.where(np.take_along_axis(scores, best, axis=1) > least_score, candidates[best], -1)
    return related[:, (related >= 0).any(axis=0)]


def gather(sources: Array, related: Array) -> Array:
    """Tags × rows × related: the related tags' columns of ``sources``, and 0 where there is none."""
    gathered = sources.T[related]
    gathered[related < 0] = 0
    return gathered.mT


def spread(sources: Array, related: Array, weights: Array) -> Array:
    """Rows × tags: the related tags' columns of ``sources``, summed with their ``weights``."""
    tags, slots = np.nonzero(related >= 0)
    entries = weights[tags, slots].astype(np.float32), (related[tags, slots], tags)
    return sources @ sparse.csc_array(entries, shape=(sources.shape[1], len(related)))


@dataclass(frozen=True, eq=False)
class Stack(Storable):
    """The second model. Its arrays have one entry for each tag, or one line.

    Attributes
    ----------
    false_positive, false_negative : ndarray
        The rates that it is fitted through.
    mean_proba, mean_logit, logit_spread : ndarray
        They centre and scale the inputs.
    related : ndarray of int
        The other tags whose probabilities are inputs; -1 for none.
    coefficients : ndarray
        For the tag's own inputs, and then for the related tags.
    """

    false_positive: Array
    false_negative: Array
    mean_proba: Array
    mean_logit: Array
    logit_spread: Array
    related: Array
    coefficients: Array

    @classmethod
    def unfitted(cls, proba: Array, a: Array, b: Array, targets: Array, weights: Array) -> "Stack":
        """The model with its inputs chosen for these ``targets`` (rows × tags), and all coefficients 0."""
        logits, mean = to_logits(proba), proba.mean(axis=0)
        residuals = (targets - proba) * weights
        residuals -= residuals.mean(axis=0)
        related = related_tags(residuals, proba - mean, mean, np.arange(len(mean)))
        rates = a.astype(np.float32), b.astype(np.float32)
        zeros = np.zeros((len(mean), N_OWN_INPUTS + related.shape[1]))
        return cls(*rates, mean, logits.mean(axis=0), logits.std(axis=0) + LEAST_SPREAD, related, zeros)

    def centred(self, proba: Array) -> Array:
        """The probabilities as other tags see them."""
        return PROBA_SCALE * (proba - self.mean_proba)

    def _own_inputs(self, proba: Array, tags: slice | Array) -> tuple[Array, Array]:
        logits, a, b = to_logits(proba[:, tags]), self.false_positive[tags], self.false_negative[tags]
        undone = np.where(a + b > 0, undone_logits(proba[:, tags], a, b), logits)
        return (logits - self.mean_logit[tags]) / self.logit_spread[tags], undone

    def inputs(self, proba: Array, centred: Array, tags: slice | Array) -> tuple[Array, Array]:
        """For some ``tags``: the inputs (tags × rows × inputs), and the logits if all coefficients are 0."""
        standard, undone = self._own_inputs(proba, tags)
        own = np.stack([np.ones_like(standard.T), standard.T, undone.T], axis=1, dtype=np.float32)
        return np.concatenate([own, gather(centred, self.related[tags]).mT], axis=1).mT, undone.T

    def logits(self, proba: Array) -> Array:
        """Rows × tags logits of the true tags."""
        logits, (constant, by_standard, by_undone) = np.empty_like(proba), self.coefficients.T[:N_OWN_INPUTS]

        def fill(rows: slice) -> None:
            standard, undone = self._own_inputs(proba[rows], slice(None))
            others = spread(self.centred(proba[rows]), self.related, self.coefficients[:, N_OWN_INPUTS:])
            logits[rows] = constant + by_standard * standard + (1 + by_undone) * undone + others

        map_in_threads(fill, row_chunks(len(proba), 8 * proba.shape[1]))
        return logits
