"""The codings that estimate a loss's statistics: those of NCPLUG, NCOC, NCEFP and CCMN."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from noisyml.correction.coding import Coding, Supervision
from noisyml.cpe.objectives import Logistic, Objective, Ranking, Unbiased
from noisyml.losses import F1, Hamming, Loss
from noisyml.losses.base import Array
from noisyml.noise import NoiseModel


def flip_rates(noise: NoiseModel, learner: str) -> tuple[Array, Array]:
    """The false-positive and false-negative rate of each tag, for a learner that needs independent tags."""
    if not all(block.is_single for block in noise.blocks):
        raise ValueError(
            f"{learner} works only with independent flipping noise (IFN), not with this "
            f"{type(noise).__name__}. Use NCOC or NoisyClassifier."
        )
    matrices = np.array([block.matrix for block in sorted(noise.blocks, key=lambda block: block.columns)])
    return matrices[:, 0, 1], matrices[:, 1, 0]


def flip_targets(supervision: Supervision, learner: str) -> tuple[Array, Array | None]:
    """t = (ỹ − a) / (1 − a − b), with no matrix inverted, and which cells are known (None if all are)."""
    a, b = (rates.astype(np.float32) for rates in flip_rates(supervision.noise, learner))
    labels = supervision.labels
    targets, known = supervision.overrule((labels.values - a) / (1 - a - b) * labels.known, labels.known)
    return targets, None if labels.complete else known


def _binary(supervision: Supervision, targets: Array, known: Array | None) -> Logistic:
    return Logistic(
        supervision.tensor(targets)[:, None], None if known is None else supervision.tensor(known)[:, None]
    )


@dataclass(frozen=True, eq=False)
class PlugInCoding(Coding):
    """NCPLUG: fit p = P(given = 1 | x), and undo the noise after: q = (p − a) / (1 − a − b)."""

    name = "ncplug"

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, self.noise.n_tags)]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        a, b = flip_rates(self.noise, "NCPLUG")
        labels, verified = supervision.labels, supervision.verified
        targets, known = labels.values, labels.known
        if verified is not None:  # a verified cell counts as the given label that it would have on average
            expected = np.where(verified.values, np.float32(1 - b), np.float32(a))
            targets, known = np.where(verified.known, expected, targets), known | verified.known
        return [_binary(supervision, targets, None if labels.complete else known)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        a, b = flip_rates(self.noise, "NCPLUG")
        return (probabilities[0][:, 0] - a) / (1 - a - b)


@dataclass(frozen=True, eq=False)
class UnbiasedCoding(Coding):
    """CCMN: the logistic or the pairwise ranking loss, on the unbiased targets t as they are."""

    name = "ccmn"
    ranking: bool = False

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, self.noise.n_tags)]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        by_tag = _binary(supervision, *flip_targets(supervision, "CCMN"))
        if self.ranking and self.noise.n_tags > 1:
            return [Ranking(by_tag.targets.mT, None if by_tag.mask is None else by_tag.mask.mT)]
        return [Unbiased(by_tag.targets, by_tag.mask)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        return probabilities[0][:, 0]


@dataclass(frozen=True, eq=False)
class OutputCoding(Coding):
    """NCOC: one binary problem for each of the r corrected statistics, moved from [low, high] into [0, 1].

    ``closed_form`` takes the targets from the rates instead of the blocks' inverses (NCOC-Ham-IFN).
    """

    name = "ncoc"
    low: float
    high: float
    n_statistics: int
    closed_form: bool = False

    @classmethod
    def fit(cls, supervision: Supervision, loss: Loss, closed_form: bool = False) -> Self:
        targets, _ = _targets(supervision, loss, closed_form)
        return cls(supervision.noise, loss, *_span(targets), targets.shape[1], closed_form)

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, self.n_statistics)]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        targets, known = _targets(supervision, self.loss, self.closed_form)
        objective = _binary(supervision, (targets - self.low) / (self.high - self.low), known)
        if isinstance(self.loss, F1):
            return [replace(objective, proxy=_by_tag(supervision, self.low, self.high - self.low))]
        return [objective]

    def _statistics(self, probabilities: list[Array]) -> Array:
        return self.low + (self.high - self.low) * probabilities[0][:, 0]


def _by_tag(supervision: Supervision, low: float, span: float) -> Logistic:
    """The tags' own targets on the scale of the F1 statistics, to choose their ridge by.

    The decoder adds a tag's statistics over the sizes, and most of their noise cancels in that sum.
    """
    targets, known = supervision.targets(Hamming())
    return _binary(supervision, ((targets - low) / span).clip(0, 1), known)


def _targets(supervision: Supervision, loss: Loss, closed_form: bool) -> tuple[Array, Array | None]:
    if not closed_form:
        return supervision.targets(loss)
    if not isinstance(loss, Hamming):
        raise ValueError("coding='ifn' is for the Hamming loss only.")
    return flip_targets(supervision, "coding='ifn'")


def _span(targets: Array) -> tuple[float, float]:
    """The targets' range, widened to hold 0 and 1."""
    if not np.isfinite(targets).all():
        raise ValueError("The corrected targets overflow under this much noise. Use NoisyClassifier.")
    return min(0.0, float(targets.min())), max(1.0, float(targets.max()))


@dataclass(frozen=True, eq=False)
class SizeCoding(Coding):
    """NCEFP: a binary problem for "no tag", and per tag a multinomial over "on, among m tags" and "off".

    The paper divides a tag's scaled targets by the number of tags, so that they sum to at most 1.
    ``divisor`` is the least number that does so on the training rows; without noise it is 1, which is EFP.
    """

    name = "ncefp"
    low: float
    high: float
    divisor: float
    n_sizes: int

    @classmethod
    def fit(cls, supervision: Supervision, loss: Loss) -> Self:
        targets, _ = supervision.targets(loss)
        low, high = _span(targets)
        joint = targets[:, 1:].reshape(len(targets), supervision.noise.n_tags, -1)
        divisor = max(1.0, (float(joint.sum(axis=2).max()) - low * joint.shape[2]) / (high - low))
        return cls(supervision.noise, loss, low, high, divisor, joint.shape[2])

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return [(1, 1), (self.n_sizes + 1, self.noise.n_tags)]

    def objectives(self, supervision: Supervision) -> list[Objective]:
        targets, known = supervision.targets(self.loss)
        scaled = (targets - self.low) / (self.high - self.low)
        sizes = scaled[:, 1:].reshape(len(scaled), -1, self.n_sizes).transpose(0, 2, 1) / self.divisor
        classes = supervision.tensor(np.concatenate([sizes, 1 - sizes.sum(axis=1, keepdims=True)], axis=1))
        empty = _binary(supervision, scaled[:, :1], None if known is None else known[:, :1])
        mask = None if empty.mask is None else empty.mask.expand(-1, -1, classes.shape[2])
        proxy = _by_tag(supervision, self.low, (self.high - self.low) * self.divisor)
        return [empty, Logistic(classes, mask, proxy)]

    def _statistics(self, probabilities: list[Array]) -> Array:
        empty, classes = probabilities
        sizes = classes[:, :-1].transpose(0, 2, 1).reshape(len(classes), -1)
        return self.low + (self.high - self.low) * np.hstack([empty[:, 0], self.divisor * sizes])
