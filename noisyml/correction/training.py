"""The supervision of a whole fit, which also has features, a CPE and perhaps an estimate to draw on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisyml._base.pytorch import Tensor, torch
from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.likelihood import ForwardCoding
from noisyml.correction.supervision import Denoised, Supervision
from noisyml.correction.targets import binary_objective, given_objective
from noisyml.correction.trust import Trust, cell_weights, choose_trust, settled_targets
from noisyml.cpe import CPE
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.objectives import Forward, Objective
from noisyml.estimation import NoiseEstimate
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.likelihood import Likelihood
from noisyml.losses import Hamming


@dataclass(frozen=True, eq=False, kw_only=True)
class Training(Supervision):
    """``estimate`` was made from ``evidence``, and gave ``noise``. What takes a fit is computed once."""

    evidence: Evidence
    estimate: NoiseEstimate | None
    likelihood: Likelihood | None

    @property
    def cpe(self) -> CPE:
        return self.evidence.cpe

    @property
    def data(self) -> TrainingSet:
        assert self.evidence.data is not None
        return self.evidence.data

    def held_out_outputs(self, coding: Coding) -> Tensor:
        """Rows × outputs: the coding's out-of-fold logits."""
        return torch.cat([self._cross_fit(objective) for objective in coding.objectives(self)], dim=1)

    @cached_property
    def given_logits(self) -> Tensor:
        """Rows × tags: the out-of-fold logits of the given labels."""
        fitted = self.evidence.fitted_logits
        return self._cross_fit(given_objective(self)) if fitted is None else fitted

    @cached_property
    def soft_logits(self) -> Tensor:
        """Rows × tags: the out-of-fold logits of ``soft_labels``."""
        return self._cross_fit(binary_objective(self, *self.soft_labels()))

    def soft_labels(self) -> tuple[Array, Array | None]:
        """The estimate's P(true = 1) of every cell, and what each counts for (None if all count alike)."""
        assert self.estimate is not None
        votes, verified = self.estimate.votes, None if self.verified is None else self.verified.known
        targets = (
            np.array(self.estimate.posterior)
            if votes is None
            else settled_targets(votes.targets, self.likelihood)
        )
        known = self.labels.known if votes is None else votes.weights > 0
        weights = cell_weights(self.evidence, known, self.trust.weight, verified)
        return targets, None if (weights == 1).all() else weights

    @cached_property
    def trust(self) -> Trust:
        return Trust() if self.likelihood is None else choose_trust(self.likelihood, self.cpe)

    @cached_property
    def forward_posterior(self) -> list[Array]:
        """Each block's true-state probabilities given the features and the labels, by the forward learner."""
        coding = ForwardCoding(self.noise, Hamming())
        objectives = coding.objectives(self)
        return coding.posterior(self.cpe.train(self.data, objectives).outputs(self.data.features), objectives)

    def denoised(self, states: list[Array]) -> Denoised:
        return Denoised(self.noise, self.labels, self.verified, self.device, self.weights, states=states)

    def _whole_rows(
        self, weights: list[Array], settled: Array, partly_verified: Array
    ) -> tuple[list[Array], Array]:
        """Where the CPE can fit a posterior, that fills in the blocks that are unknown or partly verified."""
        if not self.cpe.supports(Forward):
            return super()._whole_rows(weights, settled, partly_verified)
        informative, own = np.asarray((settled | partly_verified).any(axis=1)), settled & ~partly_verified
        if not own[informative].all():
            parts = zip(own.T, weights, self.forward_posterior, strict=True)
            weights = [np.where(is_own[:, None], *pair) for is_own, *pair in parts]
        return weights, informative

    def _cross_fit(self, objective: Objective) -> Tensor:
        return self.cpe.cross_fit(self.data, objective).flatten(1)
