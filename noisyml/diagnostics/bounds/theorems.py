"""Bounds on the regret of a learner that corrects with Ĉ while the labels were corrupted by C."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import pandas as pd

from noisyml._base.messages import Message, Option, Phrase
from noisyml.diagnostics.bounds.boxes import Array, Mismatch
from noisyml.diagnostics.bounds.models import NoiseLike, align_models, as_model
from noisyml.diagnostics.bounds.norms import LossNorms, Term, inverse_gap, inverse_norm, is_small, product
from noisyml.diagnostics.bounds.sharp import ListedLoss, f1_term, hamming_term
from noisyml.labels import as_labels
from noisyml.losses import Loss, LossLike, as_loss
from noisyml.noise import NoiseModel
from noisyml.noise.blocks import SINGULAR

ALGORITHMS = ("ncplug", "ncefp", "ncoc", "forward", "ccmn")
NOT_PLUG_IN = ("forward", "ccmn")  # the paper's theorems do not cover them
SAYS_NOTHING = "says nothing"  # shown in place of a bound that is at least the loss's range
BOUND_COLUMNS = ("surrogate_term", "noise_term", "total", "sharp_noise_term", "sharp_total")

Mismatches = Mapping[int, Mismatch]  # by block; the estimate is right in the other blocks


@dataclass(frozen=True)
class RegretBound:
    """How much more loss than the best possible classifier a learner can have, on true labels.

    Attributes
    ----------
    surrogate_term : float
        The part due to an imperfect fit, as Zhang and Agarwal state it.
    noise_term : float
        The part due to wrong rates, as they state it.
    total : float
        Their sum.
    sharp_noise_term : float
        A much smaller bound on the part due to wrong rates.
    sharp_total : float
        That term plus the surrogate term that goes with it.
    vacuous : bool
        Whether ``total`` says nothing, being at least ``loss_range``.
    sharp_vacuous : bool
        The same for ``sharp_total``.
    noise_term_exact : bool
        False where ``noise_term`` is only an upper bound on its formula.
    sharp_term_exact : bool
        The same for ``sharp_noise_term``.
    loss_range : float
        The largest loss minus the smallest, over the label sets of the noise model.
    guide : bool
        True where these theorems do not cover the learner, and the values are the matching plug-in learner's.
        The forward learner has its own in :func:`forward_bound`.
    """

    surrogate_term: float
    noise_term: float
    total: float
    sharp_noise_term: float
    sharp_total: float
    vacuous: bool
    sharp_vacuous: bool
    noise_term_exact: bool
    sharp_term_exact: bool
    loss_range: float
    guide: bool

    def _repr_html_(self) -> str:
        return bounds_in_words(pd.DataFrame([asdict(self)], index=["value"])).T.to_html()


def bounds_in_words(table: pd.DataFrame) -> pd.DataFrame:
    """A table of :class:`RegretBound` fields to show: a bound past the loss's range "says nothing"."""
    limit = table["loss_range"] - SINGULAR
    return table.assign(
        **{
            name: table[name].map("{:.4f}".format).mask(table[name] >= limit, SAYS_NOTHING)
            for name in BOUND_COLUMNS
        }
    )


def regret_bound(
    algorithm: str,
    noise: NoiseLike,
    estimated: NoiseLike | None = None,
    *,
    loss: LossLike | None = None,
    surrogate_regret: float = 0.0,
) -> RegretBound:
    """Bound the regret as Theorems 4, 6 and 8 of Zhang and Agarwal do, and with the sharp noise term.

    Parameters
    ----------
    algorithm : str
        "ncplug", "ncefp" or "ncoc"; "forward" and "ccmn" get the matching one as a guide.
    noise : NoiseModel, NoiseEstimate or DataFrame
        The true noise model. Scalar rates mean one tag, unless ``estimated`` or the loss has more.
    estimated : NoiseModel, NoiseEstimate or DataFrame, default=None
        The model, or estimate, that the learner corrects with; by default the true one.
    loss : str or Loss, default=None
        "hamming", "f1" or a loss object. F1 for "ncefp", else Hamming loss unless given.
    surrogate_regret : float, default=0.0
        The excess logistic loss of the fit on noisy labels, summed over its outputs.

    Returns
    -------
    RegretBound
        The bounds, and whether they say anything.
    """
    surrogate_regret = check_amount(surrogate_regret, "surrogate_regret")
    model, true_blocks = align_models(noise, noise if estimated is None else estimated, loss)
    theorem = Theorem(algorithm, model, loss)
    if theorem.algorithm == "ncplug":
        theorem.check_threshold_rule([block.matrix for block in true_blocks])
    mismatches = {
        index: Mismatch(block, true.matrix[None])
        for index, (block, true) in enumerate(zip(model.blocks, true_blocks, strict=True))
        if not np.array_equal(block.matrix, true.matrix)
    }
    return theorem.bounds(mismatches, [surrogate_regret])[0]


def check_amount(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number that is not negative, but is {value!r}.")
    return float(value)


def plug_in_algorithm(noise: NoiseLike, loss: LossLike | None = None) -> str:
    """The plug-in learner to bound, for a noise model and a loss.

    Parameters
    ----------
    noise : NoiseModel, NoiseEstimate or DataFrame
        The noise model, or its rates.
    loss : str or Loss, default=None
        "hamming", "f1" or a loss object; by default Hamming loss.

    Returns
    -------
    str
        "ncefp" for F1, "ncplug" for Hamming loss where each tag flips on its own, and else "ncoc".

    Examples
    --------
    >>> from noisyml import IFN, STSN
    >>> plug_in_algorithm(IFN([0.1], [0.2])), plug_in_algorithm(STSN([[0, 1]], 0.2))
    ('ncplug', 'ncoc')
    """
    closed_form = as_loss("hamming" if loss is None else loss).closed_form
    if closed_form == "f1":
        return "ncefp"
    return "ncplug" if closed_form == "hamming" and flips_only(as_model(noise)) else "ncoc"


def flips_only(model: NoiseModel) -> bool:
    """Whether every tag flips on its own, as under IFN."""
    return model.flips_tags_independently


class Theorem:
    """The bounds for one learner and estimated model, as functions of where the truth lies."""

    def __init__(self, algorithm: str, model: NoiseModel, loss: LossLike | None) -> None:
        name = algorithm.lower() if isinstance(algorithm, str) else algorithm
        if name not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}.")
        self.model, self.n_tags, self.guide = model, model.n_tags, name in NOT_PLUG_IN
        self.loss: Loss = as_loss(
            ("f1" if name == "ncefp" else "hamming") if loss is None else loss
        ).without_cuts()
        self.algorithm = self._covering_algorithm(name)
        self.matrices = (
            np.array([b.matrix for b in model.blocks]) if self.algorithm == "ncplug" else np.empty(0)
        )
        self.check_threshold_rule(list(self.matrices))

    def _covering_algorithm(self, name: str) -> str:
        flips = flips_only(self.model)
        hamming, f1 = self.loss.closed_form == "hamming", self.loss.closed_form == "f1"
        if self.guide:
            return "ncplug" if hamming and flips else "ncoc"
        if name == "ncplug" and not flips:
            raise ValueError("The algorithm 'ncplug' is for IFN only. Use 'ncoc' with this noise model.")
        if (name == "ncplug" and not hamming) or (name == "ncefp" and not f1):
            own = "Hamming loss" if name == "ncplug" else "F1"
            wanted = Phrase(f"loss={self.loss!r}", Option("loss", self.loss.closed_form))
            raise ValueError(
                Message(f"The algorithm {name!r} is for {own} only. Use 'ncoc' with ", wanted, ".")
            )
        return name

    def check_threshold_rule(self, matrices: Sequence[Array]) -> None:
        """Theorem 4 needs a + b < 1 for every tag."""
        for block, matrix in zip(self.model.blocks, matrices, strict=False):
            if (total := matrix[0, 1] + matrix[1, 0]) > 1:
                tag = self.model.tags[block.columns[0]] if self.model.tags else block.columns[0]
                raise ValueError(
                    f"The bound for 'ncplug' needs false_positive + false_negative below 1, but for tag "
                    f"{tag!r} the sum is {total:.3g}. Use 'ncoc', which allows it."
                )

    def bounds(self, mismatches: Mismatches, surrogate_regrets: Sequence[float]) -> list[RegretBound]:
        """The worst case of each field, for each surrogate regret."""
        roots = [math.sqrt(2 * regret) for regret in surrogate_regrets]
        if self.algorithm == "ncplug":
            return [self._threshold_bound(mismatches, root) for root in roots]
        right = np.delete(self._two_norms, list(mismatches))
        gap = inverse_gap(list(mismatches.values()))
        noise = Term(product([2 * self.norms.b_two, self.norms.a_two, gap.value, *right.tolist()]), gap.exact)
        sharp = self._sharp_term(mismatches)
        surrogates = [product((self._surrogate_factor, root)) for root in roots]
        return [self._bound(surrogate, noise, sharp, surrogate + sharp.value) for surrogate in surrogates]

    def _bound(self, surrogate: float, noise: Term, sharp: Term, sharp_total: float) -> RegretBound:
        total, limit = surrogate + noise.value, self.norms.range
        return RegretBound(
            surrogate_term=surrogate,
            noise_term=noise.value,
            total=total,
            sharp_noise_term=sharp.value,
            sharp_total=sharp_total,
            vacuous=total >= limit,
            sharp_vacuous=sharp_total >= limit - SINGULAR,
            noise_term_exact=bool(noise.exact),
            sharp_term_exact=bool(sharp.exact),
            loss_range=limit,
            guide=self.guide,
        )

    def _threshold_bound(self, mismatches: Mismatches, root: float) -> RegretBound:
        """Theorem 4, and its sharp form. Arrays are mismatched tags × corners."""
        fit = root / math.sqrt(self.n_tags)
        estimated_gaps = 1 - self.matrices[:, 0, 1] - self.matrices[:, 1, 0]
        surrogate = fit / float(estimated_gaps.min())
        if not mismatches:
            return self._bound(surrogate, Term(0.0), Term(0.0), surrogate)
        most = max(len(mismatch.corners) for mismatch in mismatches.values())
        corners = np.array([np.resize(mismatch.corners, (most, 2, 2)) for mismatch in mismatches.values()])
        a, b = corners[:, :, 0, 1], corners[:, :, 1, 0]
        a_hat, b_hat = (self.matrices[list(mismatches), row, 1 - row][:, None] for row in (0, 1))
        singular = (1 - a - b < SINGULAR).any(axis=1, keepdims=True)
        gap = np.where(singular, 1, 1 - a - b)

        shift = abs(a_hat + b_hat - a - b) + abs(a * (1 - b_hat) - a_hat * (1 - b))
        noise = np.where(singular, np.inf, 2 * shift / gap / (1 - a_hat - b_hat)).max(axis=1).sum()
        sharp = abs(a_hat - b_hat - a + b) / gap
        # A tag that may lose everything is charged that at all corners, which covers the points between.
        sharp = np.where(singular | (sharp > 1).any(axis=1, keepdims=True), 1, sharp) / self.n_tags
        # The surrogate term follows the tag with the smallest gap, whose worst corner may be another one.
        forgone = sharp.max(axis=1, keepdims=True) - sharp
        own_fit = np.where(singular & (fit > 0), np.inf, fit / gap - forgone).max()
        others_fit = fit / np.delete(estimated_gaps, list(mismatches)).min(initial=np.inf)
        sharp_term = float(sharp.max(axis=1).sum())
        sharp_total = sharp_term + float(max(own_fit, others_fit))
        return self._bound(surrogate, Term(float(noise) / self.n_tags), Term(sharp_term), sharp_total)

    def _sharp_term(self, mismatches: Mismatches) -> Term:
        varied = list(mismatches.values())
        if self.loss.closed_form == "hamming":
            return hamming_term(varied, self.n_tags)
        if self.loss.closed_form == "f1" and not is_small(varied, self.model.n_label_sets):
            return f1_term(varied)
        return self._listed.term(mismatches)

    @cached_property
    def norms(self) -> LossNorms:
        if self.loss.closed_form and all(block.is_group for block in self.model.blocks):
            sizes = [len(block.columns) for block in self.model.blocks]
            return LossNorms.of_f1(sizes) if self.loss.closed_form == "f1" else LossNorms.of_hamming(sizes)
        return LossNorms.of_factors(*self._factors[1:])

    @cached_property
    def _surrogate_factor(self) -> float:
        """What multiplies √(2 × surrogate regret). The 1-norm of a transpose is the ∞-norm."""
        scale = 4 * self.n_tags if self.algorithm == "ncefp" else 2
        inverse = product(inverse_norm(block, np.inf) for block in self.model.blocks)
        return product((scale, self.norms.b_two, self.norms.a_one, inverse))

    @cached_property
    def _two_norms(self) -> Array:
        return np.array([inverse_norm(block, 2) for block in self.model.blocks])

    @cached_property
    def _listed(self) -> ListedLoss:
        states, A, B, _ = self._factors
        return ListedLoss(states, A.T @ B)

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array, Array]:
        """The state of each block in each label set that can be true, and the loss's A, B and t on them."""
        loss, sets = self.loss.with_label_sets(self.model)
        states = np.array([block.state_of(as_labels(sets, form="matrix")) for block in self.model.blocks])
        allowed = (states >= 0).all(axis=0)
        if not allowed.any():
            raise ValueError("The noise model allows none of the loss's label_sets.")
        return states[:, allowed], *loss.factors(sets[allowed])
