"""What a CPE minimises.

An objective is a set of independent *heads*, each with ``width`` logits. Logits have the shape
rows × copies × width × heads, where the copies are models fitted side by side, one per fold.
Targets have the shape rows × width × heads.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

from noisyml._base.pytorch import Tensor, torch

TINY = 1e-7  # the probability that stands for "never"
# The weight of the whole log-loss in ``Logistic.ridge_loss``: enough to break ties where no row comes near
# the threshold, and too little to outweigh rows that do.
TIE_BREAKER = 0.05
# The least that a row's labels may count for under any class. Without a floor, a label that the logits rule
# out would give 0/0 in float32.
LEAST_LIKELIHOOD = 1e-20
FREQUENCY_STEPS = 20  # of EM for the classes' frequencies; they are only where fitting starts


@dataclass(frozen=True, eq=False)
class Objective(ABC):
    """``targets``, and optionally a weight for each cell: ``mask``, rows × 1 × heads, 0 where unknown."""

    targets: Tensor
    mask: Tensor | None = None
    # If not, a fit remembers where it started. A fold must then not start from a fit that saw its rows.
    is_convex: ClassVar[bool] = True

    @abstractmethod
    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor: ...

    def loss(self, logits: Tensor) -> Tensor:
        """Rows × copies × 1 × heads, differentiable."""
        return self._masked(self._loss(logits, self.targets[:, None].to(logits.dtype)))

    def gradient(self, logits: Tensor) -> Tensor:
        """The derivative of ``loss`` in each logit. May overwrite ``logits``."""
        return self._masked(self._gradient(logits, self.targets[:, None].to(logits.dtype)))

    def held_out_loss(self, logits: Tensor) -> Tensor:
        """What a fit is judged by on held-out rows, such as for when to stop. Shaped as ``loss``."""
        return self.loss(logits)

    def ridge_loss(self, logits: Tensor) -> Tensor:
        """What the ridge is chosen by. Unlike ``held_out_loss``, it may be flat before anything is learnt."""
        return self.held_out_loss(logits)

    def curvature(self, logits: Tensor) -> Tensor:
        """About the second derivative in each logit; it only scales the solver's steps."""
        probabilities = link(logits)
        return self._masked(probabilities.mul_(1 - probabilities))

    def base_logits(self, weights: Tensor) -> Tensor:
        """Width × heads: the best logits without features."""
        total = torch.zeros(self.targets.shape[1:], dtype=torch.float64, device=weights.device)
        count = torch.zeros_like(total)
        for rows in torch.arange(len(weights), device=weights.device).split(2**22 // total.numel() + 1):
            cells = weights[rows, None, None] * (1 if self.mask is None else self.mask[rows])
            total += (cells * self.targets[rows]).sum(dim=0)
            count += cells.sum(dim=0)
        return inverse_link((total / count.clamp(min=1e-30)).float())

    def rows(self, rows: Tensor | slice) -> Self:
        return self.with_cells(lambda values: values[rows])

    def heads(self, heads: Tensor) -> Self:
        def taken(values: Tensor) -> Tensor:  # several times faster than values[..., heads]
            if values.stride(0) == 1:
                return values.movedim(0, -1).index_select(1, heads).movedim(-1, 0)
            return values.gather(2, heads.expand(*values.shape[:2], -1))

        return self.with_cells(taken)

    def with_cells(self, function: Callable[[Tensor], Tensor]) -> Self:
        """A copy with ``function`` applied to the targets and the mask."""
        return replace(
            self, targets=function(self.targets), mask=None if self.mask is None else function(self.mask)
        )

    def equals(self, other: "Objective") -> bool:
        """Whether ``other`` is the same function of the logits."""
        return type(self) is type(other) and all(
            _are_equal(getattr(self, field.name), getattr(other, field.name)) for field in fields(self)
        )

    @property
    def ridge_proxy(self) -> "Objective | None":
        """The objective whose held-out loss chooses one ridge for all heads; None if each head's own does."""
        return None

    @property
    def shape(self) -> tuple[int, int]:
        """Width and heads."""
        return self.targets.shape[1], self.targets.shape[2]

    def _masked(self, values: Tensor) -> Tensor:
        return values if self.mask is None else values * self.mask[:, None].to(values.dtype)


def _are_equal(one: object, other: object) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one.shape == other.shape and bool((one == other).all())
    return one is other


def link(logits: Tensor) -> Tensor:
    """Probabilities: a sigmoid for heads of width 1, else a softmax over the width."""
    if logits.shape[-2] == 1:
        return logits.sigmoid()
    if logits.shape[-1] == 1:  # several times faster along the last axis
        return logits[..., 0].softmax(dim=-1)[..., None]
    return logits.softmax(dim=-2)


def inverse_link(probabilities: Tensor) -> Tensor:
    return probabilities.logit(TINY) if probabilities.shape[-2] == 1 else probabilities.clamp(min=TINY).log()


def _log_partition(logits: Tensor) -> Tensor:
    return (
        torch.nn.functional.softplus(logits)
        if logits.shape[-2] == 1
        else logits.logsumexp(dim=-2, keepdim=True)
    )


def split_outputs(outputs: Tensor, shapes: Sequence[Sequence[int]]) -> list[Tensor]:
    """Rows × all logits, as one rows × width × heads tensor for each objective's shape."""
    parts = outputs.split([width * heads for width, heads in shapes], dim=1)
    return [part.unflatten(1, tuple(shape)) for part, shape in zip(parts, shapes, strict=True)]


@dataclass(frozen=True, eq=False)
class Logistic(Objective):
    """Cross-entropy with soft targets: binary at width 1, else multinomial, with targets that sum to 1.

    Binary: log(1 + eᶻ) − tz, whose gradient is sigmoid(z) − t. Multinomial: log Σ eᶻ − t·z.

    Where the heads' errors cancel in later use, their own losses ask for too strong a penalty. ``proxy``
    is then an objective on the same scale whose held-out loss chooses one ridge for all of them.

    Where a binary head's probability is only compared with a threshold, ``band`` (2 × heads) holds the ends
    of a range around it. The ridge is then chosen by the loss of the probabilities clipped to that range,
    which is a weighted sum of the cost-weighted errors at all thresholds within it.
    """

    proxy: Objective | None = None
    band: Tensor | None = None

    def ridge_loss(self, logits: Tensor) -> Tensor:
        whole = self.held_out_loss(logits)
        if self.band is None:
            return whole
        return self.loss(logits.clamp(*self.band.logit(TINY))).lerp_(whole, TIE_BREAKER)

    def heads(self, heads: Tensor) -> Self:
        return replace(super().heads(heads), band=None if self.band is None else self.band[:, heads])

    @property
    def ridge_proxy(self) -> Objective | None:
        return self.proxy

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return _log_partition(logits) - (targets * logits).sum(dim=-2, keepdim=True)

    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (logits.sigmoid_() if logits.shape[-2] == 1 else link(logits)).sub_(targets)


class Unbiased(Logistic):
    """Binary targets that may leave [0, 1], where the loss has no floor.

    Held-out rows would then reward ever larger logits, so they are scored by the squared error instead.
    """

    def held_out_loss(self, logits: Tensor) -> Tensor:
        errors = self._masked((logits.sigmoid() - self.targets[:, None]).square())
        return 2 * errors.sum(dim=-2, keepdim=True)


@dataclass(frozen=True, eq=False)
class Forward(Objective):
    """The negative log-likelihood of what was observed, where the logits model the hidden true state.

    The targets are *evidence* e: log P(observation | state), up to a constant, and at width 1 its
    difference between "on" and "off". With Λ the log-partition function, the loss is Λ(z) − Λ(z + e) + Λ(e)
    and its gradient is the prior less the posterior. An unknown cell has no evidence: e = 0.
    ``prior`` (width × heads) holds the states' frequencies, from which fitting starts.
    """

    prior: Tensor | None = None
    is_convex = False

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return _log_partition(logits) - _log_partition(logits + targets) + _log_partition(targets)

    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        if logits.shape[-2] == 1:
            posterior = (logits + targets).sigmoid_()
            return logits.sigmoid_().sub_(posterior)
        return link(logits).sub_(link(logits + targets))

    def curvature(self, logits: Tensor) -> Tensor:
        return self.gradient(logits.clone()).square_()

    def base_logits(self, weights: Tensor) -> Tensor:
        return weights.new_zeros(self.shape) if self.prior is None else inverse_link(self.prior)

    def heads(self, heads: Tensor) -> Self:
        return replace(super().heads(heads), prior=None if self.prior is None else self.prior[:, heads])


class Ranking(Unbiased):
    """One head whose width is the tags: Σ_{j≠l} t_j (1 − t_l) φ(z_j − z_l), with φ the logistic loss.

    A virtual tag with the score 0 ranks below the tags that are on and above the others, and so is the
    threshold. The sum is divided by the number of tags. Here ``mask`` has the shape of the targets.
    """

    def loss(self, logits: Tensor) -> Tensor:
        return self._by_pieces(self._loss, logits)

    def gradient(self, logits: Tensor) -> Tensor:
        return self._by_pieces(self._gradient, logits)

    def curvature(self, logits: Tensor) -> Tensor:
        return logits.sigmoid() * (-logits).sigmoid()

    def base_logits(self, weights: Tensor) -> Tensor:
        mask = None if self.mask is None else self.mask.mT
        return Logistic(self.targets.mT, mask).base_logits(weights).T.clamp(-8, 8)

    def _by_pieces(self, function: Callable[[Tensor, Tensor], Tensor], logits: Tensor) -> Tensor:
        """Apply ``function`` to few enough rows at a time that their pairs fit in memory."""
        targets = self.targets.to(logits.dtype)
        sides = torch.cat([targets, 1 - targets], dim=2) * (1 if self.mask is None else self.mask)
        step = max(1, 2**22 // (logits.shape[1] * logits.shape[2] ** 2))
        pieces = zip(logits.split(step), sides[:, None].split(step), strict=True)
        return torch.cat([function(*piece) / logits.shape[2] for piece in pieces])

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        on, off = targets.split(1, dim=-1)
        pairs = on.mT @ torch.nn.functional.softplus(logits.mT - logits) @ off
        alone = (
            on * torch.nn.functional.softplus(-logits)
            + off * torch.nn.functional.softplus(logits)
            - on * off * torch.nn.functional.softplus(logits.new_zeros(()))
        )
        return pairs + alone.sum(dim=-2, keepdim=True)

    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        on, off = targets.split(1, dim=-1)
        inverted = (logits.mT - logits).sigmoid_()  # [j, l]: how far tag l outranks tag j
        return off * (inverted.mT @ on + logits.sigmoid()) - on * (inverted @ off + (-logits).sigmoid())


@dataclass(frozen=True, eq=False)
class Softmax(Objective):
    """One head whose width is the classes: −log Σ_t q_t L_t, with q the softmax of the logits.

    The targets L are each row's likelihoods, P(what was observed | true class t), up to a factor. A sure
    label is one-hot, which gives the cross-entropy. A noisy label is its column of the confusion matrix,
    which gives the forward correction. The gradient is q less the posterior, q ∘ L / (q · L).
    """

    is_convex = False

    def _loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return -(link(logits) * targets.clamp(min=LEAST_LIKELIHOOD)).sum(dim=-2, keepdim=True).log()

    def _gradient(self, logits: Tensor, targets: Tensor) -> Tensor:
        prior = link(logits)
        posterior = prior * targets.clamp(min=LEAST_LIKELIHOOD)
        return prior.sub_(posterior.div_(posterior.sum(dim=-2, keepdim=True)))

    def curvature(self, logits: Tensor) -> Tensor:
        return self.gradient(logits).square_()

    def base_logits(self, weights: Tensor) -> Tensor:
        likelihoods = self.targets[..., 0]
        weights = weights if self.mask is None else weights * self.mask[:, 0, 0]
        frequencies = torch.ones_like(likelihoods[0])
        for _ in range(FREQUENCY_STEPS):
            shares = weights / (likelihoods @ frequencies).clamp(min=LEAST_LIKELIHOOD)
            frequencies = frequencies * (shares @ likelihoods) / weights.sum()
        return inverse_link(frequencies[:, None])


def class_objective(kind: Callable[[Tensor, Tensor | None], Objective], targets: Tensor) -> Objective:
    """``Softmax`` or ``Logistic`` for targets of rows × classes, in which a row of zeros is unknown."""
    known = targets.any(dim=1)
    return kind(targets[..., None], None if known.all() else known[:, None, None])
