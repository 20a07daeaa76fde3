"""Finding mix-ups without verified rows.

A tag that is taken for another leaves the other's surest negatives clean, so each tag's own anchors miss it.
But among the rows that are given exactly one of the two, "which one?" is a tag with two flip rates. If even
the rows that are most clearly the first are given the second at a steady rate, the two are mixed up; tags
that merely overlap show a curve that keeps falling.
"""

import numpy as np
import torch
from numpy.typing import NDArray

from noisyml._base.threads import one_blas_thread
from noisyml.estimation.anchors.flips import fit_curves, unnamed
from noisyml.estimation.anchors.pair_pooling import pair_posterior
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.anchor_curve import FEWEST_ANCHORS
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP, MixUp
from noisyml.estimation.rates.rate import quantile
from noisyml.estimation.related import MOST_CANDIDATES, fit_rows

# Unless a reason is given, these values are judgements, settled in simulations.
MOST_PARTNERS = 2  # the tags that each tag is tested for being taken for
STANDS_IN = 4.0  # the z-score from which a tag counts as appearing where another is missing
LEAST_EXCLUSION = 3.0  # it must also appear there this many times as often as beside the other
FEWEST_STAND_INS = 8  # rows
LEAST_CHANCE = 0.2  # a mix-up that is less likely is dropped


def find_mix_ups(evidence: Evidence, columns: list[int], level: float) -> tuple[MixUp, ...]:
    """The mix-ups that may exist among the single tags in ``columns``, commonest first."""
    proba, labels = evidence.proba, evidence.labels
    if proba is None or len(columns) < 2:
        return ()
    rows = np.flatnonzero(evidence.counted_rows)
    rows = rows[fit_rows(len(rows))]
    cells = np.ix_(rows, np.array(columns))
    proba, given, known = proba[cells], labels.values[cells], labels.known[cells]
    first, second = _candidates(proba, given.astype(bool), known).T
    if len(first) == 0:
        return ()
    counted = (given[:, first] != given[:, second]) & known[:, first] & known[:, second]
    counted &= proba[:, first] + proba[:, second] > 0.5  # a row of some third tag tells nothing
    enough = counted.sum(axis=0) >= 2 * FEWEST_ANCHORS
    if not enough.any():
        return ()
    first, second = first[enough], second[enough]
    parts = proba[:, first] - proba[:, second], given[:, first], counted[:, enough]
    counts = count_ranked(*(torch.from_numpy(np.ascontiguousarray(part)) for part in parts))
    tested = np.flatnonzero(counts.varies & counts.is_informative).tolist()
    if not tested:
        return ()
    counts, found = counts.take(tested), []
    log_likelihood, *sides = fit_curves(counts, unnamed(counts), torch.device("cpu"))
    posterior, tail = pair_posterior(log_likelihood, *sides), (1 - level) / 2
    for side, (true, taken) in enumerate(((second[tested], first[tested]), (first[tested], second[tested]))):
        for at, (rates, masses) in enumerate(
            zip(sides[side].grid, posterior.sum(axis=2 - side), strict=True)
        ):
            if (chance := float(masses @ (rates > LEAST_MIX_UP))) >= LEAST_CHANCE:
                rate = float(masses @ (rates * (rates > LEAST_MIX_UP))) / chance
                lower, upper = (quantile(np.stack([rates, masses]), end) for end in (tail, 1 - tail))
                ends = min(lower, rate), max(upper, rate)
                found.append(MixUp(columns[true[at]], columns[taken[at]], rate, *ends, chance))
    return tuple(sorted(found, key=lambda mix_up: -mix_up.rate))


@one_blas_thread()
def _candidates(
    proba: NDArray[np.float32], given: NDArray[np.bool_], known: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Pairs × 2: a tag, and one that tends to be given where the first is likely and yet missing."""
    others = np.argsort(-given.sum(axis=0), kind="stable")[:MOST_CANDIDATES]
    likely, stand_ins = (proba > 0.5) & known, given[:, others].astype(np.float32)
    missing, present = ((likely & side).astype(np.float32) for side in (~given, given))
    instead, beside = missing.T @ stand_ins, present.T @ stand_ins
    n_missing, n_present = (np.maximum(side.sum(axis=0), 1)[:, None] for side in (missing, present))
    share = (instead + beside) / (n_missing + n_present)
    error = np.sqrt(share * (1 - share) * (1 / n_missing + 1 / n_present))
    scores = (instead / n_missing - beside / n_present) / np.maximum(error, 1e-6)
    scores *= (instead >= FEWEST_STAND_INS) & (instead / n_missing > LEAST_EXCLUSION * beside / n_present)
    best = np.argsort(-scores, axis=1, kind="stable")[:, :MOST_PARTNERS]
    tags, slots = np.nonzero(np.take_along_axis(scores, best, axis=1) > STANDS_IN)
    strongest = np.argsort(-scores[tags, best[tags, slots]], kind="stable")
    pairs = np.column_stack([tags, others[best[tags, slots]]])[strongest]
    return pairs[np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)[1]]
