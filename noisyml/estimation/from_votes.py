"""An estimate from several annotators' votes. Its rates are those of a single vote."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from noisyml.cpe.objectives import Logistic
from noisyml.estimation.annotators import analyze_votes, feature_targets
from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.observations import Observations
from noisyml.estimation.options import Options
from noisyml.estimation.rate import Rate
from noisyml.estimation.table import FLIP_CELLS, build_noise, invertible
from noisyml.labels import Labels
from noisyml.labels.plan import inclusion_of, sampling_weights
from noisyml.labels.votes import Votes
from noisyml.noise import Block


def estimate_from_votes(votes: Votes, observations: Observations, options: Options) -> NoiseEstimate:
    """``estimate_from``, where ``observations.labels`` are the majority of ``votes``."""
    options.check_for_votes()
    labels, verified, logits = observations.labels, observations.verified, None
    if observations.weights is not None and not (counted := observations.weights > 0).all():
        votes, verified = _only_on(counted, votes, verified)
    if observations.supplied is not None:
        logits = observations.logits
    elif observations.data is not None:
        targets, weights = (observations.tensor(part)[:, None] for part in feature_targets(votes))
        logits = observations.cross_fit(Logistic(targets, weights))[:, 0]
    inclusion = None
    if verified is not None and verified.known.any() and options.verified_sets_rates:
        inclusion = inclusion_of(sampling_weights(options.verified_sampling, verified).weights)
    elif options.method == "verified":
        raise ValueError("method='verified' needs Y_verified with cells that were drawn at random.")
    found = analyze_votes(
        votes,
        None if logits is None else logits.cpu().numpy(),
        verified=verified,
        inclusion=inclusion,
        tag_groups=None if options.model == "ifn" else options.tag_groups,
        level=options.level,
    )
    rates: list[Rate] = []
    for column, (tag, line) in enumerate(zip(labels.tags, found.tags.to_dict("records"), strict=True)):
        rates += invertible(
            [
                Rate(
                    *(tag, name, column, cell, float(np.nan_to_num(line[name]))),
                    evidence="verified" if line["measured"] else "votes",
                    n_anchors=int(line["n_votes"]),
                    from_votes=(float(line[f"{name}_lower"]), float(line[f"{name}_upper"]), options.level),
                )
                for name, cell in FLIP_CELLS.items()
            ]
        )
    layout = [Block.of_group([column]) for column in range(labels.shape[1])]
    return NoiseEstimate(
        build_noise(
            layout, [(r.block, r.cell) for r in rates], [r.estimate for r in rates], labels.tags, "ifn"
        ),
        tuple(rates),
        labels.tags,
        labels.shape[0],
        options.method,
        options.level,
        None if logits is None else logits.sigmoid().cpu().numpy(),
        verified,
        options.verified_sampling,
        labels.index,
        labels,
        learned=found.posterior,
        votes=found,
    )


def _only_on(rows: NDArray[np.bool_], votes: Votes, verified: Labels | None) -> tuple[Votes, Labels | None]:
    """The votes and the verified cells of these rows. The other rows keep their places, and are empty."""
    kept = rows[votes.rows]
    votes = Votes(votes.rows[kept], votes.annotators[kept], votes.Y.take(kept), len(votes), index=votes.index)
    if verified is not None:
        known = verified.known & rows[:, None]
        verified = replace(verified, values=verified.values * known, known=known)
    return votes, verified
