"""Finding mix-ups without verified rows.

A tag that is taken for another leaves the other's surest negatives clean, so each tag's own anchors miss it.
But among the rows that are given exactly one of the two, "which one?" is a tag with two flip rates. If even
the rows that are most clearly the first are given the second at a steady rate, the two are mixed up; tags
that merely overlap show a curve that keeps falling.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray

from noisyml._base.threads import one_blas_thread
from noisyml.estimation.anchors.flips import pooled_flips
from noisyml.estimation.anchors.ranks import count_ranked
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.rates.anchor_curve import FEWEST_ANCHORS
from noisyml.estimation.rates.mix_ups import LEAST_MIX_UP, MixUp
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.rates.table import FLIP_CELLS
from noisyml.estimation.related import MOST_CANDIDATES, fit_rows

# Unless a reason is given, these values are judgements, settled in simulations.
MOST_PARTNERS = 2  # the tags that each tag is tested for being taken for
STANDS_IN = 4.0  # the z-score from which a tag counts as appearing where another is missing
LEAST_EXCLUSION = 3.0  # it must also appear there this many times as often as beside the other
FEWEST_STAND_INS = 8  # rows


def find_mix_ups(evidence: Evidence, columns: list[int], level: float) -> tuple[MixUp, ...]:
    """The mix-ups among the single tags in ``columns``, commonest first."""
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
    unestimated = [[Rate("", name, 0, cell) for name, cell in FLIP_CELLS.items()]] * len(first)
    pairs, found = pooled_flips(counts, counts, unestimated, False, torch.device("cpu")), []
    for one, other, (towards_one, towards_other) in zip(first, second, pairs, strict=True):
        for true, taken, rate, back in (
            (one, other, towards_other, towards_one),
            (other, one, towards_one, towards_other),
        ):
            if rate.evidence == "none" and back.evidence == "anchors" and back.estimate == 0:
                rate = replace(rate, evidence="pooled")  # tags that overlap would be confused both ways
            lower, upper = rate.interval(level)
            if rate.evidence != "none" and lower > LEAST_MIX_UP:
                found.append(MixUp(columns[true], columns[taken], rate.estimate, lower, upper))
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
