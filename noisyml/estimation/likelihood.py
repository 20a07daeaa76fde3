"""The steps that every kind of label takes from its evidence to an estimate."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd

from noisyml._base.types import Array
from noisyml.estimation.estimate import Estimate
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.options import Options
from noisyml.estimation.sources.base import Facts
from noisyml.estimation.sources.combine import Truth, with_answers
from noisyml.estimation.sources.opinions import Opinions
from noisyml.estimation.sources.places import Places
from noisyml.estimation.verified.by_opinion import opinion_table
from noisyml.estimation.verified.measuring import Measured
from noisyml.estimation.witness.examination import examine
from noisyml.estimation.witness.record import Witness


class Likelihood(ABC):
    """How one kind of label comes about. It is fitted when it is built, and states its ``facts``.

    All that follows is shared: the sources of evidence are combined into ``truth``, and a verified sample
    has ``measured`` the errors with its help. Both are computed when ``estimate`` first asks for them.
    """

    def __init__(self, evidence: Evidence, options: Options) -> None:
        self.evidence, self.options = evidence, options

    @property
    @abstractmethod
    def facts(self) -> Facts:
        """What it believes of each cell, for the sources to look at."""

    @abstractmethod
    def estimate(self) -> Estimate:
        """The result."""

    @cached_property
    def model_of_truth(self) -> Truth:
        evidence = self.evidence
        if evidence.taught is None:
            return Truth(replace(self.facts, opinions=evidence.opinions))
        places = None if evidence.leaks is None else Places(evidence.leaks.survey)
        return Truth(replace(self.facts, opinions=evidence.opinions, ballots=evidence.ballots, places=places))

    @cached_property
    def truth(self) -> Array:
        """Rows × tags: P(true = 1), for a verified cell as if it had not been verified."""
        evidence = self.evidence
        return self.model_of_truth.probabilities(evidence.sampled, evidence.sampling, evidence.taught)

    @property
    def posterior(self) -> Array:
        """The same, with each verified cell at its value."""
        return with_answers(self.truth.copy(), self.evidence.verified, self.facts.exclusive_groups)

    @property
    def learned_fields(self) -> dict[str, Any]:
        """The fields of an estimate that come from the model of the truth."""
        verified = self.evidence.verified
        held_out = None if verified is None else self.truth[verified.known.any(axis=1)]
        return {"learned": self.posterior, "held_out": held_out, "opinions": self.opinions}

    @property
    def counts_plainly(self) -> bool:
        """Whether the rates are to be plain counts among the verified cells, with exact intervals."""
        return self.options.method == "verified" and self.evidence.sampling == "random"

    @cached_property
    def measured(self) -> Measured | None:
        sample = self.evidence.sample
        return None if sample is None else Measured(self.evidence.answers, self.truth, sample)

    @cached_property
    def witness(self) -> Witness | None:
        earlier = self.evidence.earlier
        return examine(self.evidence) if earlier is None else earlier.witness

    @property
    def opinions(self) -> pd.DataFrame | None:
        if not self.evidence.opinions:
            return None
        model = self.model_of_truth
        (source,) = (each for each in model.sources if isinstance(each, Opinions))
        return opinion_table(model.facts, source.witnessings, self.measured, self.options.level)

    @property
    def common_fields(self) -> dict[str, Any]:
        """The fields of an estimate that every kind fills alike."""
        labels = self.evidence.labels
        return {
            "labels": labels,
            "tags": labels.tags,
            "n_rows": labels.shape[0],
            "index": labels.index,
            "method": self.options.method,
            "level": self.options.level,
            "proba": self.evidence.proba,
            "verified": self.evidence.verified,
            "verified_sampling": self.evidence.sampling,
            "witness": self.witness,
            "n_uncovered": self.evidence.n_uncovered,
            "unlike_random": self.evidence.unlike_random,
        }
