"""The few other tags that each tag's regression looks at, and the rows that it is fitted on."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from noisyml._base.threads import one_blas_thread
from noisyml._base.types import Array

# Unless a reason is given, these values are judgements, settled in simulations and on the benchmark sets.
MOST_RELATED = 8  # the other tags that one tag looks at, which keeps the cost linear in the tags
MOST_CANDIDATES = 512  # they are picked from this many of the commonest tags
MOST_FIT_ROWS = 20_000  # about this many rows fit a tag's few coefficients
CELLS_PER_FIT = 2**16  # rows × tags fitted at once, so that their inputs stay in the cache
_TINY = 1e-6  # keeps a division away from zero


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
    scores = np.abs(residuals.T @ sources) / np.sqrt(np.square(residuals).T @ np.square(sources) + _TINY)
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
