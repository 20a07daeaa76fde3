"""The extra loss of a wrong estimate, measured on the out-of-fold rows. docs/bounds.md shows it unbiased."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from noisyml._base.messages import errors_starting_with
from noisyml._base.types import Array
from noisyml.diagnostics.bounds.counted_cost import best_decisions, f1_parts, true_marginals
from noisyml.diagnostics.bounds.decisions import (
    OutOfFold,
    as_probabilities,
    decided_loss,
    extra_loss,
    plug_in,
)
from noisyml.diagnostics.bounds.given_rates import NoiseLike, as_model
from noisyml.estimation import Estimate
from noisyml.evaluation.corrected import CorrectedScore
from noisyml.labels import LabelsLike
from noisyml.losses import Loss, LossLike
from noisyml.losses.base import Blocks, Weights
from noisyml.losses.counted import is_counted
from noisyml.noise import Block
from noisyml.noise.blocks import corrected_labels, inverse_weights, settle_conflicts

# The unbiased weights of whole label sets multiply the variance by a factor that grows exponentially with the
# tags. They are used while that factor is at most MILD_INFLATION, or each unit of it has ROWS_PER_INFLATION
# rows: about where their standard error passes the bias of the first-order weights.
MILD_INFLATION = 10
ROWS_PER_INFLATION = 500
# Spread over all blocks' states, so that a given label can overrule the features. Its square enters the bias.
PRIOR_FLOOR = 0.1
JACKKNIFE_GROUPS = 20
_STEP = 1e-6  # of the finite difference that gives the first-order term


class MeasuredRegret(CorrectedScore):
    """An extra loss: a float with a ``standard_error``, which is negative where the wrong rates did better.

    Parameters
    ----------
    estimate : float
        The extra loss.
    standard_error : float, default=0.0
        It covers the sampling of the rows and of their noise, for the CPE as it was fitted.
    per_tag : DataFrame, default=None
        One row per tag: ``tag``, its part of the ``regret``, that part's ``standard_error``, and the share
        of its decisions that ``changed``. The parts sum to the whole. For F1, a row's extra loss is divided
        equally among the tags that changed in it.
    unbiased : bool, default=True
        False where F1 was corrected to first order only, because there are many noisy tags for the rows;
        and for macro and micro F1, whose bias fades as the counts grow.
    """

    per_tag: pd.DataFrame
    unbiased: bool

    def __new__(
        cls,
        estimate: float,
        standard_error: float = 0.0,
        per_tag: pd.DataFrame | None = None,
        unbiased: bool = True,
    ) -> Self:
        regret = super().__new__(cls, estimate, standard_error)
        regret.per_tag, regret.unbiased = pd.DataFrame() if per_tag is None else per_tag, unbiased
        return regret

    def __repr__(self) -> str:
        return f"MeasuredRegret(estimate={self.estimate:.6g}, standard_error={self.standard_error:.3g})"


def measured_regret(
    estimate: Estimate,
    Y: LabelsLike,
    noise: NoiseLike | None,
    used: NoiseLike | None,
    *,
    loss: LossLike = "hamming",
) -> MeasuredRegret:
    """The extra loss, on these data, of deciding with ``used`` where ``noise`` is the truth.

    The decisions are the plug-in ones from ``estimate.proba``: NCPLUG's for the Hamming loss, and for F1 the
    best set if tags and groups are independent given x. Nothing is refitted, and the probabilities need not
    be calibrated. Unknown cells are left out, for F1 with their whole row.

    Parameters
    ----------
    estimate : Estimate
        It gives the out-of-fold probabilities.
    Y : labels
        The given labels that the estimate was made from.
    noise, used : NoiseModel, NoiseEstimate, DataFrame or None
        The supposed truth, and the rates that the learner corrects with. None is no noise. For one class per
        row, a DataFrame is a confusion matrix like ``estimate.confusion``.
    loss : {"hamming", "f1", "macro_f1", "micro_f1"}, default="hamming"
        The loss on the true labels. With one class per row, it is the share of wrong classes.

    Returns
    -------
    MeasuredRegret
        A float with a ``standard_error``, a ``conf_int()`` and a table ``per_tag``.

    Examples
    --------
    Three in ten true tags are missed. Ignoring that costs about five points of Hamming loss:

    >>> import numpy as np
    >>> from noisyml import IFN, estimate_noise
    >>> rng = np.random.default_rng(0)
    >>> q = rng.random((20000, 2))
    >>> noise = IFN(0.0, 0.3)
    >>> given = noise.corrupt(rng.random(q.shape) < q, random_state=0)
    >>> estimate = estimate_noise(None, given, proba=0.7 * q)
    >>> round(measured_regret(estimate, given, noise, None), 2)
    0.05
    """
    rows = OutOfFold.of(estimate, Y)
    true_blocks, used_blocks = _blocks(estimate, noise, "noise"), _blocks(estimate, used, "used")
    if is_counted(loss) and not estimate.is_one_class:
        return _measure_counted(rows, str(loss), true_blocks, used_blocks)
    exact_loss = decided_loss(estimate, loss)
    predicted = plug_in(exact_loss, used_blocks, rows.given_states(used_blocks))
    regret = measure(rows, exact_loss, true_blocks, predicted)
    if regret is None:
        raise ValueError(f"Y has no row with enough known cells to measure the {exact_loss.title}.")
    return regret


def _blocks(estimate: Estimate, noise: NoiseLike | None, name: str) -> Sequence[Block]:
    if noise is None:
        return [Block(b.columns, b.states, np.eye(len(b.states))) for b in as_model(estimate).blocks]
    model = as_model(noise, name)
    with errors_starting_with(f"{name} must be for the estimate's tags. "):
        return model.for_tags(estimate.tags).blocks


def measure(rows: OutOfFold, loss: Loss, blocks: Sequence[Block], predicted: Array) -> MeasuredRegret | None:
    """What ``predicted`` loses to the plug-in decisions of the true ``blocks``; None if no label can tell."""
    given = rows.given_states(blocks)
    best = plug_in(loss, blocks, given)
    weights = inverse_weights(blocks, settle_conflicts(blocks, rows.labels, "unknown"))
    known = np.empty(predicted.shape, dtype=bool)
    for block, weight in zip(blocks, weights, strict=True):
        known[:, list(block.columns)] = weight.any(axis=1, keepdims=True)
    changed, unbiased = predicted != best, True
    if loss.is_per_tag:
        extra = extra_loss(loss, blocks, weights, predicted, best)
    else:
        known &= known.all(axis=1, keepdims=True)
        unbiased = len(blocks) == 1 or _inflation(blocks) <= max(
            MILD_INFLATION, known[:, 0].sum() / ROWS_PER_INFLATION
        )
        extra, scored = np.zeros(predicted.shape), np.flatnonzero(changed.any(axis=1) & known[:, 0])
        if len(scored):
            given, weights = ([part[scored] for part in parts] for parts in (given, weights))
            under = partial(extra_loss, loss, blocks, predicted=predicted[scored], best=best[scored])
            extra[scored] = under(weights) if unbiased else _first_order(under, blocks, given, weights)
    if not known.any():
        return None
    counts = known.sum(axis=0)
    parts = (extra * known).sum(axis=0) / np.maximum(counts, 1)
    residuals = (extra - parts) * known / np.sqrt(np.maximum(counts * (counts - 1.0), 1))
    errors = np.where(counts > 1, np.linalg.norm(residuals, axis=0), np.inf)
    table = pd.DataFrame(
        {"tag": rows.labels.tags, "regret": parts, "standard_error": errors, "changed": changed.mean(axis=0)}
    )
    error = float(np.linalg.norm(residuals.sum(axis=1))) if counts.max() > 1 else math.inf
    return MeasuredRegret(float(parts.sum()), error, table, bool(unbiased))


def _measure_counted(
    rows: OutOfFold, loss: str, true: Sequence[Block], used: Sequence[Block]
) -> MeasuredRegret:
    """The difference of two corrected F1s. It is a ratio, so its standard error is the jackknife's."""
    best, predicted = (
        best_decisions(true_marginals(blocks, rows.given_states(blocks), (b.matrix for b in blocks)), loss)
        for blocks in (true, used)
    )
    labels, known = corrected_labels(true, settle_conflicts(true, rows.labels, "unknown"))

    def lost(kept: Array) -> Array:
        cells = known & kept[:, None]
        return f1_parts(best & cells, labels * cells, loss) - f1_parts(
            predicted & cells, labels * cells, loss
        )

    groups = np.arange(len(labels)) % JACKKNIFE_GROUPS
    parts, left_out = (
        lost(groups >= 0),
        np.array([lost(groups != group) for group in range(JACKKNIFE_GROUPS)]),
    )
    errors, error = (
        each.std(axis=0) * math.sqrt(JACKKNIFE_GROUPS - 1) for each in (left_out, left_out.sum(axis=1))
    )
    changed = (predicted != best).mean(axis=0)
    table = pd.DataFrame(
        {"tag": rows.labels.tags, "regret": parts, "standard_error": errors, "changed": changed}
    )
    return MeasuredRegret(float(parts.sum()), float(error), table, unbiased=False)


def _inflation(blocks: Sequence[Block]) -> float:
    """The mean square of the weight of the first label set, usually the empty one, where it is true."""
    return math.prod(float(block.matrix[0] @ block.inverse[:, 0] ** 2) for block in blocks)


def _first_order(
    extra: Callable[[Weights], Array], blocks: Blocks, given: Weights, weights: Weights
) -> Array:
    """``extra(weights)``, expanded to first order around the blocks' posteriors.

    The loss is linear in each block's weights, so their variances then add and do not multiply. That leaves
    out only products of two or more posteriors' errors.
    """
    floor = PRIOR_FLOOR / len(blocks)
    posteriors = [_posterior(*parts, floor) for parts in zip(blocks, given, weights, strict=True)]
    centre = extra(posteriors)
    nudged = [start + _STEP * (end - start) for start, end in zip(posteriors, weights, strict=True)]
    return centre + (extra(nudged) - centre) / _STEP


def _posterior(block: Block, given: Array, weights: Array, floor: float) -> Array:
    """Rows × states: the true state's probability. The ``weights`` times C mark the given state."""
    prior = as_probabilities(block, given @ block.inverse) + floor
    joint = prior * (weights @ block.matrix @ block.matrix.T)
    return joint / joint.sum(axis=1, keepdims=True)
