"""Holding the models of votes to the majority, where the votes cannot tell more.

The models take annotators to be dealt rows at random, and to err apart. A rule votes for one class only, and
LLMs share their biases. A model is then free to find a tag on almost any number of rows. So that number is
held to the majority's, but for the slips that the features show. The worse the model fits, the more the plain
count of votes is heard beside it. With weak features or none, a crowd's model can drift too, and is then held
alike.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from noisyml._base.types import Array
from noisyml._stats.regression import to_logits
from noisyml.estimation.annotators.design import Design
from noisyml.estimation.rates.rate import credence_of
from noisyml.estimation.related import fit_rows
from noisyml.estimation.sources.base import Facts

# These values are judgements, settled on subsets of the LLMs and on the rules of benchmarks/machines.py.
# The weight of the count of votes, without features and with them, once a tag has strayed by this share of
# the rarer side. Rules, cliques and a crowd that has drifted always get the first.
MOST_BY_COUNT, STRAYED = (0.85, 0.25), 0.25
# From none to all of the hold applies to a crowd, by the odds ratio: without features, and with them.
ADRIFT = ((1.5, 2.5), (3.0, 6.0))
SMOOTHING = 10  # rows
LEAST_SCALE = 2.0  # the count is as sure as the model is, and at least this sure
SWEEPS = 12  # the classes' numbers depend on each other


def held(facts: Facts, design: Design, has_features: bool) -> Facts:
    """The facts, with a belief that gives each tag about as often as the majority does."""
    rows = np.flatnonzero(facts.labels.known.any(axis=1))
    rows, is_one_class = rows[fit_rows(len(rows))], facts.is_one_class
    known, logits = facts.labels.known[rows], _logits(facts.belief, is_one_class)
    if design.rules:  # the model takes a rule's one answer for a choice, so the classifier ranks in its place
        logits += design.rules * (_logits(facts.proba, is_one_class) - logits)
    found = ((_margins(logits[rows], is_one_class) > 0) & known).sum(axis=0)
    for counts_slips in sorted({False, has_features}):  # the second takes longer, and is seldom needed
        ends = _allowed_numbers(facts, rows, counts_slips)
        hold = np.maximum(design.hold, adrift := _adrift(facts, rows, found, ends, has_features))
        if not hold.any():
            return facts
    rarer = np.maximum(np.minimum(ends[1], known.sum(axis=0) - ends[0]), 1)
    ends = ends[0] - np.sqrt(rarer), ends[1] + np.sqrt(rarer)  # by chance
    strayed = np.abs(found - found.clip(*ends)) / (STRAYED * rarer)
    by_count = np.maximum(
        design.hold * MOST_BY_COUNT[has_features], adrift * (1 - design.hold) * MOST_BY_COUNT[0]
    )
    by_count = by_count * np.minimum(strayed.max() if is_one_class else strayed, 1)
    by_count = np.maximum(by_count, max(design.rules, design.cliques) * MOST_BY_COUNT[0])
    leans = facts.leans(slice(None)) + (facts.sides(slice(None))[0] - 0.5) / 2  # a tie goes as it was given
    scales = np.maximum(logits[rows].std(axis=0) / np.maximum(leans[rows].std(axis=0), 0.1), LEAST_SCALE)
    mixed = (1 - by_count) * logits + by_count * leans * (scales.mean() if is_one_class else scales)
    mixed += hold * _shifts(mixed[rows], known, ends, is_one_class)
    belief = softmax(mixed, axis=1) if is_one_class else np.where(hold > 0, expit(mixed), facts.belief)
    return replace(facts, belief=belief.astype(np.float32), hold=design.hold)


def _adrift(facts: Facts, rows: Array, found: Array, ends: tuple[Array, Array], has_features: bool) -> Array:
    """From 0 to 1: whether the model has ``found`` a tag far more or less often than it is given."""
    known = facts.labels.known[rows]
    fewest, most = ends[0], ends[has_features]
    if not facts.is_one_class:
        most = np.maximum(most * has_features, ((np.sign(facts.leans(rows)) + 1) / 2 * known).sum(axis=0))
    odds = [
        np.log((n + SMOOTHING) / (known.sum(axis=0) - n + SMOOTHING))
        for n in (found, found.clip(fewest, most))
    ]
    adrift = np.interp(np.abs(odds[0] - odds[1]), np.log(ADRIFT[has_features]), (0, 1))
    return np.full(len(found), adrift.max()) if facts.is_one_class else adrift


def _allowed_numbers(facts: Facts, rows: Array, has_features: bool) -> tuple[Array, Array]:
    """The fewest and the most of these rows that may have each tag. Ties may go by the tag's frequency."""
    leans, known, majority = facts.leans(rows), facts.labels.known[rows], facts.labels.values[rows]
    numbers = [given := majority.sum(axis=0, dtype=np.float64)]
    if facts.is_one_class:
        is_first = leans == leans.max(axis=1, keepdims=True)
        numbers.append((is_first / is_first.sum(axis=1, keepdims=True)).sum(axis=0))
    else:
        tied = ((leans == 0) & known).sum(axis=0)
        numbers.append(given + tied * given / np.maximum(known.sum(axis=0) - tied, 1))
    if has_features:
        a, b = _proven_slips(facts.proba[rows], majority, known)
        if facts.is_one_class:  # the rows that one class has lost may all have gone to any other
            lost = given / (1 - b).clip(0.2) - given
            numbers += [given + lost, given - (lost.sum() - lost)]
        else:
            numbers.append((given - a * known.sum(axis=0)) / (1 - a - b).clip(0.2))
    return np.min(numbers, axis=0), np.max(numbers, axis=0)


def _proven_slips(proba: Array, majority: Array, known: Array) -> Array:
    """2 × tags: the majority's own two rates, as far as its anchors show them."""
    import torch

    from noisyml.estimation.anchors.flips import unnamed_flips
    from noisyml.estimation.anchors.ranks import count_ranked

    pairs = unnamed_flips(count_ranked(*map(torch.tensor, (proba, majority, known))), torch.device("cpu"))
    rates = [
        [rate.estimate * credence_of(rate, pair) * (rate.evidence != "none") for rate in pair]
        for pair in pairs
    ]
    return np.transpose(rates)


def _logits(proba: Array, is_one_class: bool) -> Array:
    return np.log(proba.clip(1e-5)) if is_one_class else to_logits(proba).clip(-11, 11)


def _margins(logits: Array, is_one_class: bool) -> Array:
    """By how much each cell is on."""
    if not is_one_class:
        return logits
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T[..., None]
    return logits - np.where(logits == first, second, first)


def _shifts(logits: Array, known: Array, ends: tuple[Array, Array], is_one_class: bool) -> Array:
    """What to add to each tag's logits to bring its number of rows as near to the ``ends`` as may be."""
    shifts = np.zeros(logits.shape[1])
    for _ in range(SWEEPS if is_one_class else 1):
        for tag, margins in enumerate(_margins(logits + shifts, is_one_class).T):
            values, counts = np.unique(margins[known[:, tag]], return_counts=True)
            cuts, above = (values[1:] + values[:-1]) / 2, counts.sum() - counts.cumsum()[:-1]
            found = counts[values > 0].sum()
            wanted = np.clip(found, ends[0][tag], ends[1][tag])
            if len(cuts) and np.abs(above - wanted).min() < abs(found - wanted):
                shifts[tag] -= cuts[np.abs(above - wanted).argmin()] / (1 + is_one_class)
    return shifts
