"""A bound on the cost of wrong rates that uses the data: only rows near a decision can lose, and not much.

The *calibrated* bound is a theorem about the out-of-fold probabilities. The given labels then test its
assumption, and raise it where they show a larger loss. docs/bounds.md has both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem
from statistics import NormalDist

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml.diagnostics.bounds import counted_cost
from noisyml.diagnostics.bounds.boxes import Box, readings
from noisyml.diagnostics.bounds.class_cost import class_cell_bounds
from noisyml.diagnostics.bounds.data_bound_f1 import affordable_rows, f1_cell_bounds
from noisyml.diagnostics.bounds.decisions import OutOfFold, decided_loss, plug_in
from noisyml.diagnostics.bounds.given_rates import read_boxes, widened
from noisyml.diagnostics.bounds.measured_regret import measure
from noisyml.diagnostics.bounds.published_norms import most_differing_tags
from noisyml.diagnostics.bounds.regret_bound import SAYS_NOTHING, Theorem
from noisyml.estimation import Estimate
from noisyml.labels import LabelsLike
from noisyml.losses import Loss, LossLike
from noisyml.losses.counted import MACRO_F1, is_counted
from noisyml.losses.listed import WrongClass
from noisyml.noise.blocks import SINGULAR, alone

STANDARD_ERRORS = NormalDist().inv_cdf(0.975)  # the allowance for the sampling of the rows, on one side
MIXED_CORNERS = 28
F1_ROWS = 4096  # F1 is bounded on a sample of at most this many rows; the allowance pays for that


@dataclass(frozen=True, eq=False)
class DataBound:
    """The most that deciding with the estimated rates can lose, if the true ones lie in their intervals.

    Attributes
    ----------
    at_most : float
        The figure to use: ``calibrated``, raised where the given labels show a larger loss, plus about two
        standard errors. It is a statistical bound.
    calibrated : float
        The proved bound on these rows, for a calibrated CPE and, with F1, tags that are independent given x.
    loss_range : float
        The largest loss minus the smallest.
    says_nothing : bool
        Whether ``at_most`` reaches ``loss_range``.
    per_tag : DataFrame
        One row per tag: ``tag``, ``at_most`` and ``calibrated``. For the Hamming loss each bounds that tag's
        part of the loss. For F1 they only divide the whole among the tags that give rise to it.
    """

    at_most: float
    calibrated: float
    loss_range: float
    says_nothing: bool
    per_tag: pd.DataFrame

    def __repr__(self) -> str:
        most = SAYS_NOTHING if self.says_nothing else f"at most {self.at_most:.3g}"
        return f"<DataBound: {most}; {self.calibrated:.3g} for a calibrated CPE>"


def data_bound(
    estimate: Estimate,
    Y: LabelsLike | None = None,
    *,
    loss: LossLike = "hamming",
    rates: pd.DataFrame | None = None,
    rate_error: float | None = None,
) -> DataBound:
    """Bound :func:`measured_regret` of the estimated rates, for every truth inside their intervals.

    Parameters
    ----------
    estimate : Estimate
        It gives the out-of-fold probabilities, the rates in use and their intervals.
    Y : labels, default=None
        The given labels that the estimate was made from; by default its own.
    loss : {"hamming", "f1", "macro_f1", "micro_f1"}, default="hamming"
        The loss on the true labels. With one class per row, it is the share of wrong classes. For macro and
        micro F1 nothing is proved: the figure is the largest cost at the ends of the intervals.
    rates : DataFrame, default=None
        A table like ``estimate.rates``, whose rates and intervals replace the estimate's.
    rate_error : float, default=None
        How far each true rate may lie from the one in use. It replaces the intervals.

    Returns
    -------
    DataBound
        The bound, in all and per tag.

    Examples
    --------
    Where the worst data would lose 0.1, these lose far less:

    >>> import numpy as np
    >>> from noisyml import IFN, estimate_noise
    >>> rng = np.random.default_rng(0)
    >>> q = rng.random((20000, 2))
    >>> given = IFN(0.1, 0.3).corrupt(rng.random(q.shape) < q, random_state=0)
    >>> estimate = estimate_noise(None, given, proba=0.1 + 0.6 * q, false_positive=0.1, false_negative=0.3)
    >>> round(data_bound(estimate, given, rate_error=0.03).calibrated, 3)
    0.003
    """
    rows = OutOfFold.of(estimate, Y)
    model, boxes, has_intervals = read_boxes(estimate if rates is None else rates, tags=estimate.tags)
    if rate_error is not None:
        boxes = widened(boxes, rate_error, "rate_error")
    elif not has_intervals:
        raise ValueError("rates has no columns lower and upper. Add them, or pass rate_error.")
    if is_counted(loss) and not estimate.is_one_class:
        parts = calibrated = _at_worst_corner(rows.sample(counted_cost.MOST_ROWS), str(loss), boxes)
        at_most, loss_range = float(parts.sum()), 1.0
    elif (loss := decided_loss(estimate, loss)).is_per_tag:
        at_most, parts, calibrated = _hamming_bound(rows, loss, boxes)
        loss_range = sum(map(most_differing_tags, model.blocks)) / model.n_tags
    elif model.blocks[0].is_group or estimate.is_one_class:
        at_most, parts, calibrated = _bound_of_rows(
            rows.sample(affordable_rows(F1_ROWS, len(boxes))), loss, boxes
        )
        loss_range = 1.0
    else:  # listed label sets have no independent parts, so the bound for the worst data stands in
        worst = Theorem("ncoc", model, loss).bounds({0: boxes[0].mismatch()}, [0.0])[0]
        at_most, loss_range = min(worst.sharp_noise_term, worst.loss_range), worst.loss_range
        parts = calibrated = np.full(model.n_tags, at_most / model.n_tags)
    table = pd.DataFrame({"tag": rows.labels.tags, "at_most": parts, "calibrated": calibrated})
    says_nothing = bool(at_most >= loss_range - SINGULAR)
    return DataBound(min(at_most, loss_range), float(calibrated.sum()), loss_range, says_nothing, table)


def _hamming_bound(rows: OutOfFold, loss: Loss, boxes: Sequence[Box]) -> tuple[float, Array, Array]:
    """The bound in all, each tag's own, and each tag's calibrated one."""
    sums = np.empty((3, rows.proba.shape[1]))
    for box in boxes:
        block, both = box.block, readings(box)
        (states,), given_state = rows.given_states([block]), block.state_of(rows.labels)
        corrected = states @ (block.inverse @ block.states)
        predicted = loss.decode([alone(block)], corrected)
        for at, column in enumerate(block.columns):
            own, is_on = corrected[:, at], predicted[:, at] == 1
            sides = np.array([_one_side(reading[:, at], states, given_state, own, is_on) for reading in both])
            # Unless the rates are free, the decisions that one true matrix changes all follow one reading.
            sums[:, column] = sides.max(axis=0) if block.is_single or box.is_sigma else sides.sum(axis=0)
    calibrated, centres, errors = sums / rows.proba.size
    at_most = centres.sum() + STANDARD_ERRORS * np.linalg.norm(errors)
    return float(at_most), np.minimum(centres + STANDARD_ERRORS * errors, 1 / len(centres)), calibrated


def _one_side(
    reading: Array, states: Array, given_state: Array, own: Array, is_on: Array
) -> tuple[float, float, float]:
    """How many more of a tag's cells are wrong under one ``reading``, if that is the truth.

    Returns the count for a calibrated CPE; that or the largest count that each row's ``given_state`` (−1 if
    unknown) shows for any rates on the way there; and the standard error. ``own`` holds the tag's probability
    under the rates in use, and ``is_on`` the decisions.
    """
    moved = states @ reading
    cells = np.flatnonzero(np.where(is_on, moved < 0.5, moved > 0.5))
    moved, own, given_state = moved[cells], own[cells], given_state[cells]
    calibrated = float(np.minimum(abs(2 * moved - 1), 1).sum())
    gains = np.where(is_on[cells], -1, 1) * (2 * reading[given_state] - 1) * (given_state >= 0)
    gains *= len(cells) / max(int(np.count_nonzero(given_state >= 0)), 1)
    crossing = abs(own - 0.5) / np.maximum(abs(moved - own), SINGULAR)  # how far the rates move to turn it
    order = np.argsort(crossing)
    ends_a_tie = np.diff(crossing[order], append=np.inf) > 0
    shown, error = np.cumsum(gains[order])[ends_a_tie].max(initial=calibrated), np.linalg.norm(gains)
    most, most_error = len(cells), np.sqrt(len(cells))  # no cell loses more than 1
    if shown + STANDARD_ERRORS * error > most + STANDARD_ERRORS * most_error or (given_state < 0).all():
        return calibrated, most, most_error
    return calibrated, shown, float(error)


def _bound_of_rows(rows: OutOfFold, loss: Loss, boxes: Sequence[Box]) -> tuple[float, Array, Array]:
    """For F1 or classes: the bound in all, its division among the tags, and that of the calibrated one."""
    blocks = [box.block for box in boxes]
    given = rows.given_states(blocks)
    predicted = plug_in(loss, blocks, given)
    if isinstance(loss, WrongClass):
        cells = class_cell_bounds(boxes[0], given[0], predicted)
    else:
        cells = f1_cell_bounds(boxes, given, predicted)
    calibrated = shares = cells.mean(axis=0)
    at_most = calibrated.sum() + STANDARD_ERRORS * cells.sum(axis=1).std() / np.sqrt(len(cells))
    corners = list(zip(*(box.four_corners() for box in boxes), strict=True))
    for matrices in corners[::2] if all(box.is_sigma for box in boxes) else corners:
        true = [replace(block, matrix=matrix) for block, matrix in zip(blocks, matrices, strict=True)]
        regret = measure(rows, loss, true, predicted)
        if regret is not None and (upper := regret + STANDARD_ERRORS * regret.standard_error) > at_most:
            at_most, parts = upper, regret.per_tag
            shares = (parts["regret"].clip(lower=0) + parts["standard_error"].clip(upper=1)).to_numpy()
    at_most = min(float(at_most), 1.0)
    return at_most, at_most * shares / (shares.sum() or 1), calibrated


def _at_worst_corner(rows: OutOfFold, loss: str, boxes: Sequence[Box]) -> Array:
    """Each tag's part of the most macro or micro F1 that is lost with the rates at their ends.

    Under macro F1 each tag takes its own worst corner. Micro F1 compares the tags, so corners are also mixed.
    """
    blocks, corners = [box.block for box in boxes], [box.four_corners() for box in boxes]
    given = rows.given_states(blocks)
    used = counted_cost.true_marginals(blocks, given, (block.matrix for block in blocks))
    picks = np.tile(np.arange(4)[:, None], len(boxes))
    if loss != MACRO_F1:
        picks = np.vstack([picks, np.random.default_rng(0).integers(4, size=(MIXED_CORNERS, len(boxes)))])
    truths = (counted_cost.true_marginals(blocks, given, map(getitem, corners, pick)) for pick in picks)
    costs = np.array([counted_cost.counted_cost(used, true, loss) for true in truths])
    return costs.max(axis=0) if loss == MACRO_F1 else costs[costs.sum(axis=1).argmax()]
