"""The likelihood of several annotators' votes for tags. The estimate's rates are those of a single vote."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from noisyml.estimation.anchors.groups import find_similar_tags
from noisyml.estimation.annotators.analysis import FittedVotes
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.options import Options
from noisyml.estimation.rates.rate import Rate
from noisyml.estimation.rates.table import FLIP_CELLS, build_noise, invertible
from noisyml.estimation.sources.base import Facts
from noisyml.estimation.tags.estimate import NoiseEstimate
from noisyml.labels.votes import Votes
from noisyml.noise import Block


class VoteLikelihood(Likelihood):
    has_found_groups = False

    def __init__(self, evidence: Evidence, options: Options) -> None:
        options.check_for_votes()
        evidence = _without_weightless_rows(evidence)
        super().__init__(evidence, options)
        assert evidence.votes is not None
        logits = evidence.logits.cpu().numpy() if evidence.has_features else None
        if options.finds_groups:
            found = find_similar_tags(evidence, list(range(evidence.labels.shape[1])), options.level).groups
            self.options, self.has_found_groups = (options := options.with_groups(found)), bool(found)
        groups = None if options.model == "ifn" else options.tag_groups
        self.fitted = FittedVotes(evidence.votes, logits, evidence.verified, groups)

    @cached_property
    def facts(self) -> Facts:
        facts, given = self.fitted.facts(), self.evidence.labels
        is_counted = self.evidence.labelled_rows[:, None]  # their votes may include those of copies
        return replace(
            facts, labels=replace(given, values=given.values * is_counted, known=given.known & is_counted)
        )

    def estimate(self) -> NoiseEstimate:
        tags, level, measured = self.evidence.labels.tags, self.options.level, self.measured
        found = self.fitted.analysis(self.truth, measured, level)
        rates: list[Rate] = []
        for column, (tag, line) in enumerate(zip(tags, found.tags.to_dict("records"), strict=True)):
            rates += invertible(
                [
                    Rate(
                        *(tag, name, column, cell, float(np.nan_to_num(line[name]))),
                        evidence="verified" if line["measured"] else "votes",
                        n_anchors=int(line["n_votes"]),
                        from_votes=(float(line[f"{name}_lower"]), float(line[f"{name}_upper"]), level),
                    )
                    for name, cell in FLIP_CELLS.items()
                ]
            )
        layout = [Block.of_group([column]) for column in range(len(tags))]
        cells, values = [(rate.block, rate.cell) for rate in rates], [rate.estimate for rate in rates]
        learned = self.learned_fields
        learned["learned"] = found.posterior
        return NoiseEstimate(
            noise=build_noise(layout, cells, values, tags, "ifn"),
            entries=tuple(rates),
            measured_errors=measured.errors if measured and measured.covers_all_tags else None,
            votes=found,
            has_found_groups=self.has_found_groups,
            **learned,
            **self.common_fields,
        )


def _without_weightless_rows(evidence: Evidence) -> Evidence:
    """Rows of weight 0 keep their places, but lose their votes and their verified cells."""
    votes, verified = evidence.votes, evidence.verified
    if votes is None or evidence.weights is None or (rows := evidence.weights > 0).all():
        return evidence
    kept = rows[votes.rows]
    votes = Votes(votes.rows[kept], votes.annotators[kept], votes.Y.take(kept), len(votes), index=votes.index)
    if verified is not None:
        known = verified.known & rows[:, None]
        verified = replace(verified, values=verified.values * known, known=known)
    return replace(evidence, votes=votes, verified=verified)
