"""Bounds on the regret of a learner that corrects with Ĉ while the labels were corrupted by C."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from noisyml._base.messages import Option, Phrase, refusal
from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Mismatch, Mismatches
from noisyml.diagnostics.bounds.given_rates import (
    NoiseLike,
    align_models,
    as_model,
    check_amount,
    loss_for,
    tags_of,
)
from noisyml.diagnostics.bounds.published_norms import LossNorms, Term, inverse_gap, is_small, product
from noisyml.diagnostics.bounds.sharp_terms import f1_term, hamming_term, listed_term, threshold_terms
from noisyml.labels import as_labels
from noisyml.losses import F1, Hamming, Loss, LossLike
from noisyml.noise import Block, NoiseModel
from noisyml.noise.blocks import SINGULAR

ALGORITHMS = ("ncplug", "ncefp", "ncoc", "forward", "ccmn")
NOT_PLUG_IN = ("forward", "ccmn")  # the paper's theorems do not cover them
OWN_LOSSES: dict[str, Loss] = {"ncplug": Hamming(), "ncefp": F1()}  # these learners have no other
SAYS_NOTHING = "says nothing"  # shown in place of a bound that is at least the loss's range
BOUND_COLUMNS = ("surrogate_term", "noise_term", "total", "sharp_noise_term", "sharp_total")


@dataclass(frozen=True)
class RegretBound:
    """How much more loss than the best possible classifier a learner can have, on true labels.

    Attributes
    ----------
    surrogate_term, noise_term, total : float
        As Zhang and Agarwal state them: the parts due to an imperfect fit and to wrong rates, and their sum.
    sharp_noise_term, sharp_total : float
        A much smaller bound on the part due to wrong rates; and that, plus its own surrogate term.
    vacuous, sharp_vacuous : bool
        Whether each total says nothing, being at least ``loss_range``.
    noise_term_exact, sharp_term_exact : bool
        False where that noise term is only an upper bound on its formula.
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
    bounds = table[list(BOUND_COLUMNS)]
    return table.assign(**bounds.map("{:.4f}".format).mask(bounds.ge(limit, axis=0), SAYS_NOTHING))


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
        For one class per row, it is a ``ClassEstimate`` or a confusion matrix as a DataFrame.
    estimated : NoiseModel, NoiseEstimate or DataFrame, default=None
        The model, or estimate, that the learner corrects with; by default the true one.
    loss : str or Loss, default=None
        "hamming", "f1" or a loss object. F1 for "ncefp", the error rate for classes, else Hamming loss.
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
    theorem.check_threshold_rule(true_blocks)
    mismatches = {
        index: Mismatch(block, true.matrix[None])
        for index, (block, true) in enumerate(zip(model.blocks, true_blocks, strict=True))
        if not np.array_equal(block.matrix, true.matrix)
    }
    return theorem.bounds(mismatches, [surrogate_regret])[0]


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
    closed_form = loss_for(as_model(noise), loss).closed_form
    if closed_form == "f1":
        return "ncefp"
    return "ncplug" if closed_form == "hamming" and as_model(noise).flips_tags_independently else "ncoc"


class Theorem:
    """The bounds for one learner and estimated model, as functions of where the truth lies."""

    def __init__(self, algorithm: str, model: NoiseModel, loss: LossLike | None) -> None:
        name = algorithm.lower() if isinstance(algorithm, str) else algorithm
        if name not in ALGORITHMS:
            raise ValueError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}.")
        own_loss = OWN_LOSSES.get(name, Hamming())
        self.model, self.loss = model, loss_for(model, loss, own_loss).without_cuts()
        self.guide, self.algorithm = name in NOT_PLUG_IN, name
        if self.guide:
            self.algorithm = "ncplug" if plug_in_algorithm(model, self.loss) == "ncplug" else "ncoc"
        elif name == "ncplug" and not model.flips_tags_independently:
            raise ValueError("The algorithm 'ncplug' is for IFN only. Use 'ncoc' with this noise model.")
        elif name in OWN_LOSSES and self.loss.closed_form != own_loss.closed_form:
            only = "Hamming loss" if name == "ncplug" else "F1"
            wanted = Phrase(f"loss={self.loss!r}", Option("loss", self.loss.closed_form))
            raise refusal(f"The algorithm {name!r} is for {only} only. Use 'ncoc' with ", wanted, ".")
        self.check_threshold_rule(model.blocks)

    def check_threshold_rule(self, blocks: Sequence[Block]) -> None:
        """Theorem 4 needs a + b < 1 for every tag."""
        for block in blocks:
            if self.algorithm == "ncplug" and (total := block.matrix[0, 1] + block.matrix[1, 0]) > 1:
                raise ValueError(
                    f"The bound for 'ncplug' needs false_positive + false_negative below 1, but for tag "
                    f"{tags_of(self.model)[block.columns[0]]!r} the sum is {total:.3g}. Use 'ncoc', which "
                    "allows it."
                )

    def bounds(self, mismatches: Mismatches, surrogate_regrets: Sequence[float]) -> list[RegretBound]:
        """The worst case of each field, for each surrogate regret."""
        roots = [math.sqrt(2 * regret) for regret in surrogate_regrets]
        if self.algorithm == "ncplug":
            return [self._bound(*threshold_terms(self._matrices, mismatches, root)) for root in roots]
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

    def _sharp_term(self, mismatches: Mismatches) -> Term:
        varied = list(mismatches.values())
        if self.loss.closed_form == "hamming":
            return hamming_term(varied, self.model.n_tags)
        if self.loss.closed_form == "f1" and not is_small(varied, self.model.n_label_sets):
            return f1_term(varied)
        return listed_term(mismatches, *self._listed)

    @cached_property
    def norms(self) -> LossNorms:
        if self.loss.closed_form and all(block.is_group for block in self.model.blocks):
            sizes = [len(block.columns) for block in self.model.blocks]
            return LossNorms.of_f1(sizes) if self.loss.closed_form == "f1" else LossNorms.of_hamming(sizes)
        return LossNorms.of_factors(*self._factors[1:])

    @cached_property
    def _surrogate_factor(self) -> float:
        """What multiplies √(2 × surrogate regret). The 1-norm of a transpose is the ∞-norm."""
        scale = 4 * self.model.n_tags if self.algorithm == "ncefp" else 2
        inverse = product(float(np.linalg.norm(block.inverse, np.inf)) for block in self.model.blocks)
        return product((scale, self.norms.b_two, self.norms.a_one, inverse))

    @cached_property
    def _matrices(self) -> Array:
        return np.array([block.matrix for block in self.model.blocks])

    @cached_property
    def _two_norms(self) -> Array:
        return np.array([np.linalg.norm(block.inverse, 2) for block in self.model.blocks])

    @cached_property
    def _listed(self) -> tuple[Array, Array]:
        states, A, B, _ = self._factors
        return states, A.T @ B

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array, Array]:
        """The state of each block in each label set that can be true, and the loss's A, B and t on them."""
        loss, sets = self.loss.with_label_sets(self.model)
        states = np.array([block.state_of(as_labels(sets, form="matrix")) for block in self.model.blocks])
        allowed = (states >= 0).all(axis=0)
        if not allowed.any():
            raise ValueError("The noise model allows none of the loss's label_sets.")
        return states[:, allowed], *loss.factors(sets[allowed])
