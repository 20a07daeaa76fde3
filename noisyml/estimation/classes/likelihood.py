"""The likelihood of one class per row: from the model of slips to beliefs, and to an estimate."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import softmax

from noisyml._base.types import Array
from noisyml._stats.sample import effective_counts
from noisyml.estimation.annotators.design import design_of
from noisyml.estimation.annotators.panels import held
from noisyml.estimation.annotators.screening import screen_classes
from noisyml.estimation.classes.bounds import ClassCounts
from noisyml.estimation.classes.estimate import ClassEstimate
from noisyml.estimation.classes.rows import ClassRows
from noisyml.estimation.classes.slips import Explanation, explain, with_known_slips
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.estimation.options import Options
from noisyml.estimation.sources.base import Facts
from noisyml.labels.classes import codes_of

# A label of a rare class is as likely wrong as any label, but at most this: below the default for a flag.
MOST_DOUBT_UNSEEN = 0.45
SHOWN = 0.95  # slips count as shown, and give lower ends, from this probability on


class ClassLikelihood(Likelihood):
    """With a ``known`` confusion matrix, only the features' part is fitted."""

    def __init__(self, evidence: Evidence, options: Options, known: Array | None = None) -> None:
        super().__init__(evidence, options)
        self.rows = rows = ClassRows(evidence)
        if not (evidence.has_features or evidence.sample is not None or (rows.labels.n_votes > 1).any()):
            raise ValueError(
                "X is None, and nothing else tells a wrong class from a right one. Pass the features, "
                "out-of-sample probabilities as proba, verified rows, or Votes with several votes on a row."
            )
        self.explanations = (
            explain(rows) if known is None else [Explanation(1.0, with_known_slips(rows, known), True)]
        )
        self.shows_slips = any(one.has_slips and one.weight >= SHOWN for one in self.explanations)
        self.beliefs = [one.model.beliefs() for one in self.explanations]

    def _averaged(self, by_explanation: Iterable[Array]) -> Array:
        pairs = zip(self.explanations, by_explanation, strict=True)
        return np.asarray(sum(one.weight * values for one, values in pairs))

    @cached_property
    def facts(self) -> Facts:
        evidence, rows, given = self.evidence, self.rows, self.rows.labels.given
        prior = self._averaged(np.exp(one.log_prior) for one in self.beliefs)
        belief = self._averaged(softmax(one.log_prior + one.evidence, axis=1) for one in self.beliefs)
        if len(rare := np.flatnonzero(rows.too_rare)):
            judged = np.flatnonzero(rows.counted)
            mean_error = min(
                (1 - belief[judged, given[judged]]).sum() / max(len(judged), 1), MOST_DOUBT_UNSEEN
            )
            others = prior[rare] * (1 - evidence.labels.values[rare])
            belief[rare] = mean_error * others / others.sum(axis=1, keepdims=True)
            belief[rare, given[rare]] = 1 - mean_error
        proba = np.exp(rows.logits) if evidence.proba is None else evidence.proba
        all_classes = [list(range(belief.shape[1]))]
        facts = Facts(evidence.labels, evidence.answers, proba, prior, belief, all_classes, is_one_class=True)
        if (votes := rows.labels).annotators is None:
            return facts
        return held(facts, design_of(votes.rows, votes.annotators, votes.votes), evidence.has_features)

    def estimate(self) -> ClassEstimate:
        labels, labelled, measured = self.rows.labels, self.evidence.labelled_rows, self.measured
        counts = self._counts()
        # Each annotator's own rates scale the model's matrix, so the posterior has to give their mixture.
        joint = (labels.shares.T @ (self.truth * labelled[:, None])).T
        matrix = self._averaged(
            one.model.confusion if one.has_slips else np.eye(len(joint)) for one in self.explanations
        )
        matrix = _as_rates(joint) if labels.annotators is not None and self.shows_slips else matrix
        n_right = self.truth[labelled, codes_of(self.evidence.labels)[labelled]].sum(dtype=np.float64)
        errors = rates = None
        if measured is not None:
            if not self.counts_plainly:
                rates = measured.rates("false_negative")
                least = np.array([rate.interval(self.options.level)[0] for rate in rates])
                counts = replace(counts, exceeds_slips=least > 1 - matrix.diagonal())
            rows = measured.sample.rows
            residuals = measured.sample.residuals(self.truth[rows])
            matrix[counts.is_verified] = _as_rates(joint + (labels.shares[rows].T @ residuals).T)[
                counts.is_verified
            ]
            n_right += (residuals * self.evidence.labels.values[rows]).sum()
            errors = measured.wrong_classes(self.evidence.labels) if counts.is_measured else None
        return ClassEstimate.from_counts(
            given=labels,
            counts=counts,
            matrix=matrix,
            class_sizes=joint.sum(axis=1),
            shows_slips=self.shows_slips,
            n_wrong=float(labelled.sum() - n_right),
            rare_classes=np.unique(labels.given[self.rows.too_rare]),
            odd_annotators=self._odd_annotators(),
            measured_rates=rates,
            measured_errors=errors,
            **self.learned_fields,
            **self.common_fields,
        )

    def _odd_annotators(self) -> Array | None:
        labels, verified = self.rows.labels, self.evidence.verified
        if labels.annotators is None:
            return None
        others = self.beliefs[0].predicted
        if verified is not None:
            others = np.where((true := codes_of(verified)[labels.rows]) < 0, others, true)
        return screen_classes(labels.annotators, labels.votes, others)

    def _counts(self) -> ClassCounts:
        labels, beliefs, sample = self.rows.labels, self.beliefs[0], self.evidence.sample
        checked = np.zeros((labels.shape[1],) * 2)
        if sample is not None:
            weights = sample.weights * sample.true
            checked = effective_counts(
                (labels.shares[sample.rows].T @ weights).T, np.square(weights).sum(axis=0)
            )
        votes = pd.DataFrame(
            {"given": labels.votes, "predicted": beliefs.predicted, "sureness": beliefs.sureness}
        )
        votes = votes.assign(weight=1 / labels.n_votes[labels.rows])[self.rows.counted[labels.rows]]
        return ClassCounts.of(votes, self.shows_slips, checked)


def _as_rates(joint: Array) -> Array:
    """Each row's shares. A class without rows is always given rightly."""
    joint = joint.clip(0) + 1e-9 * np.eye(len(joint))
    return joint / joint.sum(axis=1, keepdims=True)
