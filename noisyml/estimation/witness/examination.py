"""From the evidence to a ``Witness``: whether its classifier fits too badly, or too well."""

import numpy as np

from noisyml._base.types import Array
from noisyml.cpe import AutoCPE
from noisyml.cpe.objectives import link
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.figures import count_contradictions
from noisyml.estimation.witness.record import Witness
from noisyml.labels import Tag

# Unless a reason is given, these values are judgements.
# A column is sought that gives a tag away, if the classifier makes no more than this share of the mistakes
# that a guess without features makes.
FITS_WELL = 0.25
# Probabilities are suspect if they contradict the labels less than half as often as they themselves expect,
# or next to never. They have seen the labels if our own model also contradicts twice as many.
FEWER, NEXT_TO_NEVER = 0.5, 0.002
FAR_FEWER = 0.05  # takes the place of both, where there are no features to fit a model on
FEWEST_MISSING = 20  # contradictions; fewer could be missing by chance


def examine(evidence: Evidence) -> Witness | None:
    """None if there is no classifier."""
    if (proba := evidence.proba) is None:
        return None
    description = evidence.description
    has_seen_labels = evidence.supplied is not None and _has_seen_labels(evidence, evidence.supplied)
    if (look := evidence.second_look) is None or (leaks := evidence.leaks) is None:
        return Witness(description, has_seen_labels=has_seen_labels)
    labels, names = evidence.labels, getattr(look.data.features.frame, "columns", None)

    def named(columns: list[int]) -> tuple[Tag, ...]:
        return tuple(column if names is None else str(names[column]) for column in columns)

    misfit = () if look.is_automatic else tuple(labels.tags[at] for at in np.flatnonzero(look.misfit))
    if evidence.supplied is not None:  # nothing says that the user's model saw these columns, or these folds
        return Witness(description, tuple(look.helpers), misfit, has_seen_labels=has_seen_labels)
    ones = np.count_nonzero(labels.values & labels.known, axis=0)
    by_guessing = np.minimum(ones, np.count_nonzero(labels.known, axis=0) - ones)
    fits_well = (
        np.count_nonzero(((proba > 0.5) != labels.values) & labels.known, axis=0) <= FITS_WELL * by_guessing
    )
    return Witness(
        description,
        tuple(look.helpers),
        misfit,
        named(leaks.giveaways(fits_well)),
        named(leaks.source_columns),
        leaks.shares_sources,
    )


def _has_seen_labels(evidence: Evidence, supplied: Array) -> bool:
    known = evidence.labels.known
    if evidence.classes is None:
        expected, n_labels = np.minimum(supplied, 1 - supplied).sum(where=known), np.count_nonzero(known)
    else:
        expected, n_labels = (1 - supplied.max(axis=1)).sum(where=known[:, 0]), np.count_nonzero(known[:, 0])
    found = _contradictions(evidence, supplied)
    if evidence.tested_on is None:
        return bool(found <= FAR_FEWER * expected and expected - found >= FEWEST_MISSING)
    if found > max(FEWER * expected, NEXT_TO_NEVER * n_labels):
        return False
    logits = AutoCPE().cross_fit(evidence.tested_on, evidence.given_objective)
    ours = _contradictions(evidence, link(logits).flatten(1).cpu().numpy())
    return bool(found <= FEWER * ours and ours - found >= FEWEST_MISSING)


def _contradictions(evidence: Evidence, proba: Array) -> int:
    return count_contradictions(evidence.labels, proba, is_one_class=evidence.classes is not None)
