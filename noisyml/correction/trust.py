"""How far training relies on the unverified rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from noisyml._base import progress
from noisyml._base.types import Array
from noisyml.cpe import CPE
from noisyml.cpe.objectives import Logistic
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.sources.combine import with_answers

# These values are judgements.
TRUSTS = (1.0, 0.2, 0.04, 0.008)  # each is tried only if the one before it was clearly the best so far
HELD_OUT = 3  # one in this many sampled rows
FEWEST_HELD_OUT = 20  # fewer could not tell two classifiers apart


class Trust(NamedTuple):
    """An unverified row counts for ``weight``, which was chosen on ``n_held_out`` verified rows."""

    weight: float = 1.0
    n_held_out: int = 0

    def __str__(self) -> str:
        """A sentence with a space before it, or nothing if there was no choice."""
        counts = "as much as" if self.weight == 1 else f"for 1/{1 / self.weight:.0f} of"
        chosen = f" An unverified row counts {counts} a verified one, which did best on {self.n_held_out:,} "
        return f"{chosen}verified rows that were held out." * bool(self.n_held_out)


def cell_weights(evidence: Evidence, known: Array, trust: float, verified: Array | None) -> Array:
    """Rows × tags. A cell that is not ``known`` counts if an opinion or a verified sample speaks for it."""
    for opinion in evidence.opinions:
        known = known | opinion.known
    if evidence.sampled is not None:
        known = known | (evidence.sampled.known.sum(axis=0) >= HELD_OUT * FEWEST_HELD_OUT)
    weights = known * np.float32(trust)
    return weights if verified is None else np.where(verified, np.float32(1), weights)


def settled_targets(targets: Array, likelihood: Likelihood | None) -> Array:
    """Without a sample, the probabilities from rules or a panel are guesses, so their consensus is used."""
    if (
        likelihood is None
        or likelihood.evidence.sampled is not None
        or not likelihood.evidence.answers.are_votes
    ):
        return targets
    facts, truth = likelihood.facts, likelihood.posterior
    decided = truth == truth.max(axis=1, keepdims=True) if facts.is_one_class else truth > 0.5
    decided = decided / decided.sum(axis=1, keepdims=True) if facts.is_one_class else decided
    return (targets + facts.hold * facts.labels.known * (decided - targets)).astype(np.float32)


def weighted_objective(evidence: Evidence, targets: Array, weights: Array) -> Logistic:
    """For the ``targets`` of tags or classes. Both arrays are rows × tags."""
    soft, counts = (evidence.tensor(part.astype(np.float32, copy=False)) for part in (targets, weights))
    if evidence.classes is None:
        return Logistic(soft[:, None], counts[:, None])
    counts = counts.amax(dim=1)[:, None, None]
    return Logistic(soft[..., None], None if (counts == 1).all() else counts)


def choose_trust(likelihood: Likelihood, cpe: CPE) -> Trust:
    """Learn the truth again without some sampled rows, train on it, and score the classifier on those."""
    evidence = likelihood.evidence
    sample, taught, data = evidence.sampled, evidence.taught, evidence.data
    if sample is None or taught is None or data is None:
        return Trust()
    rows = np.random.default_rng(0).permutation(np.flatnonzero(sample.known.any(axis=1)))[::HELD_OUT]
    if len(rows) < FEWEST_HELD_OUT or taught.known.all():
        return Trust()
    is_kept = ~np.isin(np.arange(data.n_rows), rows)[:, None]
    fewer, all_fewer = (
        replace(cells, values=cells.values * is_kept, known=cells.known & is_kept)
        for cells in (sample, taught)
    )

    def losses(trust: float) -> Array:
        weights = cell_weights(evidence, evidence.labels.known, trust, all_fewer.known) * is_kept
        model = cpe.for_side_questions.train(data, [weighted_objective(evidence, targets, weights)])
        logits = model.outputs(data.features)[data.tensor(rows)]
        proba = logits.sigmoid() if evidence.classes is None else logits.softmax(dim=1)
        return (np.square(proba.cpu().numpy() - sample.values[rows]) * sample.known[rows]).sum(axis=1)

    with progress.task("Weighing the unverified rows"):
        truth = likelihood.model_of_truth.probabilities(fewer, evidence.sampling, all_fewer)
        targets, best = with_answers(truth, all_fewer), TRUSTS[0]
        least = losses(best)
        for trust in TRUSTS[1:]:
            gains = least - (own := losses(trust))
            if gains.mean() <= gains.std() / np.sqrt(len(rows)):
                break
            best, least = trust, own
    return Trust(best, len(rows))
