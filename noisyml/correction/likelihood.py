"""The forward learner's coding: maximum likelihood through the noise model.

1. Let the logits stand for each block's true state.
2. Push those probabilities through the block's noise matrix, and maximise the likelihood of the given labels.
3. For a loss over whole sets, fit the odds of the empty set.
4. Predict the label set of least expected loss, taking the blocks to be independent given x.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from noisyml._base.pytorch import Tensor, torch
from noisyml._base.types import Array
from noisyml.correction.coding import Coding
from noisyml.correction.supervision import Supervision
from noisyml.cpe.base import Model, TrainingSet
from noisyml.cpe.objectives import Forward, Objective, link, split_outputs
from noisyml.noise import Block
from noisyml.noise.blocks import tag_marginals

IMPOSSIBLE = 1e-9  # the likelihood of a given state that the noise model rules out
CERTAIN = 30.0  # the evidence of a verified cell
LEAST_PRIOR = 0.01  # fitting starts no closer to 0 than this, where the likelihood would be flat


@dataclass(frozen=True, eq=False)
class ForwardCoding(Coding):
    """A sigmoid for each single tag and a softmax for each larger block; blocks are independent given x."""

    name = "forward"
    empty_odds: float = 1.0  # how much likelier the empty set is than independence makes it

    @property
    def has_marginals(self) -> bool:
        return True

    @cached_property
    def _by_width(self) -> dict[int, list[int]]:
        """The blocks of each objective."""
        members: dict[int, list[int]] = {}
        for index, block in enumerate(self.noise.blocks):
            members.setdefault(1 if block.is_single else len(block.states), []).append(index)
        return dict(sorted(members.items()))

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(width, len(members)) for width, members in self._by_width.items()]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        objectives: list[Objective] = []
        for width, members in self._by_width.items():
            blocks = [self.noise.blocks[index] for index in members]
            evidence, given = (_tag_evidence if width == 1 else _state_evidence)(supervision, blocks)
            prior = np.array([_prior(*pair) for pair in zip(blocks, given, strict=True)], dtype=np.float32)
            objectives.append(Forward(evidence, prior=supervision.tensor(prior.T[-width:])))
        return objectives

    def posterior(self, outputs: Tensor, objectives: list[Objective]) -> list[Array]:
        """Per block, rows × states: the true state's probability given the features and the row's labels."""
        pairs = zip(split_outputs(outputs, self.shapes), objectives, strict=True)
        return self._states([link(logits + objective.targets).cpu().numpy() for logits, objective in pairs])

    def calibrated(self, model: Model, data: TrainingSet, objectives: list[Objective]) -> Self:
        """Fit ``empty_odds`` by maximum likelihood, for losses that look at whole sets.

        Where every row has a tag, independent tags still leave much probability on "no tag", and the decoder
        would often predict it. Multiplying its odds by g multiplies a row's likelihood by
        (1 + (g − 1) · posterior) / (1 + (g − 1) · prior), with both being probabilities of the empty set.
        """
        if self.loss.is_per_tag or len(self.noise.blocks) == 1:
            return self
        parts = split_outputs(model.outputs(data.features), self.shapes)
        prior = _chance_of_empty(parts)
        posterior = _chance_of_empty(
            part + objective.targets for part, objective in zip(parts, objectives, strict=True)
        )

        def log_posterior(log_odds: float) -> float:
            ratio = (math.expm1(log_odds) * posterior).log1p() - (math.expm1(log_odds) * prior).log1p()
            return float(ratio @ data.weights.double()) * data.size / data.n_rows - log_odds**2 / 8

        return replace(self, empty_odds=math.exp(max(np.linspace(-8, 8, 65), key=log_posterior)))

    def _states(self, probabilities: list[Array]) -> list[Array]:
        states: dict[int, Array] = {}
        for members, part in zip(self._by_width.values(), probabilities, strict=True):
            part = np.concatenate([1 - part, part], axis=1) if part.shape[1] == 1 else part
            states.update(zip(members, np.ascontiguousarray(part.transpose(2, 0, 1)), strict=True))
        return [states[index] for index in range(len(states))]

    def _statistics(self, probabilities: list[Array]) -> Array:
        return self.loss.statistics(self.noise.blocks, self._states(probabilities))

    def _decode(self, probabilities: list[Array]) -> NDArray[np.uint8]:
        if self.loss.is_per_tag:
            return self.loss.decode(self.noise.blocks, self._marginals(probabilities))
        return self.loss.decode_independent(self.noise.blocks, self._states(probabilities), self.empty_odds)

    def _marginals(self, probabilities: list[Array]) -> Array:
        if list(self._by_width) == [1]:  # single tags only: no need to go through their states
            return probabilities[0][:, 0, np.argsort([block.columns[0] for block in self.noise.blocks])]
        return tag_marginals(self.noise.blocks, self._states(probabilities))


def _chance_of_empty(parts: Iterable[Tensor]) -> Tensor:
    logs = (
        torch.nn.functional.logsigmoid(-part) if part.shape[1] == 1 else part.log_softmax(dim=1)[:, :1]
        for part in parts
    )
    return torch.stack([log.sum(dim=(1, 2)) for log in logs]).sum(dim=0).double().exp()


def _prior(block: Block, given: Array) -> Array:
    """The true states' frequencies, from the counts of the given ones."""
    shares = given / given.sum() if given.any() else np.eye(len(given))[0]
    prior = np.maximum(shares @ block.inverse, np.minimum(shares, LEAST_PRIOR))
    return prior / prior.sum()


def _tag_evidence(supervision: Supervision, blocks: list[Block]) -> tuple[Tensor, Array]:
    """The evidence for single tags, all at once, and the counts of their given states (tags × 2)."""
    columns = [block.columns[0] for block in blocks]
    labels, verified = supervision.labels, supervision.verified
    logs = np.log(np.maximum([block.matrix for block in blocks], IMPOSSIBLE), dtype=np.float32)
    if_off, if_on = supervision.tensor((logs[:, 1] - logs[:, 0]).T)
    given = supervision.tensor(labels.values)[:, columns].bool()
    evidence, known = torch.where(given, if_on, if_off), torch.ones_like(given[:1]).expand_as(given)
    if not labels.complete:
        known = supervision.tensor(labels.known)[:, columns]
        evidence *= known
    if verified is not None:
        checked = supervision.tensor(verified.known)[:, columns].bool()
        true = supervision.tensor(verified.values)[:, columns].bool()
        evidence.masked_fill_(checked, -CERTAIN).masked_fill_(true, CERTAIN)
        given, known = torch.where(checked, true, given), known | checked
    if supervision.weights is not None:
        weights = supervision.tensor(supervision.weights).float()[:, None]
        given, known = given * weights, known * weights
    ones, total = (part.sum(dim=0, dtype=torch.float32).cpu().numpy() for part in (given, known))
    return evidence[:, None], np.column_stack([np.maximum(total - ones, 0), ones])


def _state_evidence(supervision: Supervision, blocks: list[Block]) -> tuple[Tensor, Array]:
    """The evidence for blocks of one width, and the counts of their given states (blocks × states)."""
    evidence, counts, weights = [], [], 1.0 if supervision.weights is None else supervision.weights
    for block in blocks:
        fits = block.compatible(supervision.labels)
        logs = np.log(np.maximum(fits @ block.matrix.T, IMPOSSIBLE), dtype=np.float32)
        if supervision.verified is not None:
            allowed = block.compatible(supervision.verified)
            logs[~allowed] -= 2 * CERTAIN
            fits = np.where(allowed.sum(axis=1, keepdims=True) == 1, allowed, fits)
        evidence.append(np.maximum(logs - logs.max(axis=1, keepdims=True), -CERTAIN))
        counts.append(((fits.sum(axis=1) == 1) * weights) @ fits)
    return supervision.tensor(np.stack(evidence, axis=2)), np.array(counts)
