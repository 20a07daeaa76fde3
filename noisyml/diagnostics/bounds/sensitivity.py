"""What a wrong estimate can cost: in theory, and in the predictions of a fitted classifier."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Box
from noisyml.diagnostics.bounds.given_rates import (
    NoiseLike,
    align_models,
    check_amount,
    read_boxes,
    tags_of,
    widened,
)
from noisyml.diagnostics.bounds.regret_bound import Theorem
from noisyml.estimation.tags.bayes import state_probabilities
from noisyml.losses import Loss, LossLike
from noisyml.losses.base import row_chunks
from noisyml.losses.counted import is_counted
from noisyml.losses.listed import WrongClass
from noisyml.noise import NoiseModel
from noisyml.noise.base import column_order, names_of
from noisyml.noise.blocks import tag_marginals

Amounts = float | Iterable[float]
Key = dict[str, Any]  # what names a row of a table

DEFAULT_ERRORS = (0.0, 0.01, 0.02, 0.03, 0.05, 0.1)


def sensitivity(
    algorithm: str,
    noise: NoiseLike,
    *,
    loss: LossLike | None = None,
    rate_errors: Amounts | None = None,
    surrogate_regrets: Amounts = (0.0,),
    per_target: bool = True,
) -> pd.DataFrame:
    """The regret bounds at the worst true rates near the ones that the learner corrects with.

    Parameters
    ----------
    algorithm, loss : str
        As for :func:`regret_bound`.
    noise : NoiseModel, NoiseEstimate or DataFrame
        A noise model, an estimate, or a table like ``estimate.rates``.
    rate_errors : float or list of float, default=None
        How far a true rate may lie from the given one. By default the intervals, else 0 to 0.1.
    surrogate_regrets : float or list of float, default=(0.0,)
        The surrogate regrets to evaluate.
    per_target : bool, default=True
        False leaves out the rows of single tags and groups.

    Returns
    -------
    DataFrame
        One row per target, rate error and surrogate regret, with the fields of :class:`RegretBound`, each
        at its own worst case. The target "all" comes first and moves every rate; a tag or group moves only
        its own. ``scope`` is "all", "tag" or "group". With intervals, ``rate_error`` is the farthest end.
    """
    model, boxes, has_intervals = read_boxes(noise, loss)
    theorem, regrets = Theorem(algorithm, model, loss), _amounts(surrogate_regrets, "surrogate_regrets")
    per_target = per_target and not model.is_over_whole_sets  # its one block is all there is
    rows: list[list[dict[str, Any]]] = [[] for _ in range(1 + per_target * len(boxes))]
    for keys, moved in _settings(boxes, rate_errors, has_intervals):
        mismatches = {index: box.mismatch() for index, box in enumerate(moved) if box.rate_error > 0}
        scopes = [mismatches, *({k: mismatches[k]} if k in mismatches else {} for k in range(len(moved)))]
        for own, key, scope in zip(rows, keys, scopes, strict=False):
            for regret, bound in zip(regrets, theorem.bounds(scope, regrets), strict=True):
                own.append(key | {"surrogate_regret": regret} | vars(bound))
    table = pd.DataFrame([row for own in rows for row in own])
    return table[[*table.columns.drop("scope"), "scope"]]


def prediction_changes(
    classifier: Any, X: Any, *, estimate: NoiseLike | None = None, rate_errors: Amounts | None = None
) -> pd.DataFrame:
    """The share of a fitted classifier's predictions on ``X`` that change when its rates are moved.

    Nothing is refitted: the classifier's probabilities are pushed through its noise model, inverted with
    other rates and decoded again. The rates go to four corners: false positives low or high, and misses
    low or high. A prediction counts if it changes at any of them.

    Parameters
    ----------
    classifier : estimator
        A fitted noisyml classifier with ``predict_proba``, or a Pipeline that ends in one.
    X : array-like
        The rows to predict.
    estimate : NoiseEstimate, default=None
        The estimate whose intervals are used; by default the classifier's own.
    rate_errors : float or list of float, default=None
        As for :func:`sensitivity`.

    Returns
    -------
    DataFrame
        target, rate_error, changed_cells, changed_rows and scope, for "all" and each tag or group.
    """
    learner = final_step(classifier)
    if not hasattr(classifier, "predict_proba"):
        raise ValueError("classifier has no predict_proba with its loss. Use sensitivity instead.")
    estimate = learner.estimate_ if estimate is None else estimate
    model, boxes, has_intervals = read_boxes(learner.noise_ if estimate is None else estimate)
    order = column_order(names_of(learner.tags_), len(learner.tags_), tags_of(model), "classifier")
    own, proba = _own_matrices(learner, model), np.asarray(classifier.predict_proba(X))[:, order]
    rows = []
    for keys, moved in _settings(boxes, rate_errors, has_intervals):
        changed = _changed_cells(_decoder(learner, model, order), own, moved, proba)
        parts = [changed, *(changed[:, list(box.block.columns)] for box in moved)]
        for key, part in zip(keys[:1] if model.is_over_whole_sets else keys, parts, strict=False):
            rows.append(key | {"changed_cells": part.mean(), "changed_rows": part.any(axis=1).mean()})
    return pd.DataFrame(rows)[["target", "rate_error", "changed_cells", "changed_rows", "scope"]]


def final_step(classifier: Any) -> Any:
    """The fitted learner, which may end a Pipeline."""
    learner = classifier.steps[-1][1] if hasattr(classifier, "steps") else classifier
    if not all(hasattr(learner, name) for name in ("noise_", "learner_")) or learner.learner_ is None:
        raise ValueError(
            f"classifier must be a fitted noisyml classifier, such as NoisyClassifier().fit(X, Y), but is "
            f"{type(learner).__name__} without a noise_."
        )
    return learner


def loss_of(learner: Any) -> Loss | str:
    """What a fitted learner predicts for: a loss, or the name of macro or micro F1."""
    if learner.is_one_class:
        return WrongClass(len(learner.tags_))
    return learner.aim if is_counted(learner.aim) else learner.loss_


def _decoder(learner: Any, model: NoiseModel, order: list[int]) -> Callable[[Sequence[Array]], Array]:
    """From the blocks' true-state probabilities to the learner's decisions."""
    if isinstance(loss := loss_of(learner), str):
        return lambda states: tag_marginals(model.blocks, states) > learner.decision_rule_.thresholds[order]
    return lambda states: loss.decode_independent(model.blocks, states)


def _own_matrices(learner: Any, model: NoiseModel) -> list[Array]:
    """The matrices that the learner corrected with, for the blocks of ``model``."""
    if learner.noise_ is None:
        return [np.eye(len(block.states)) for block in model.blocks]
    return [block.matrix for block in align_models(learner.noise_, model, None)[1]]


def _changed_cells(
    decode: Callable[[Sequence[Array]], Array], own: Sequence[Array], boxes: Sequence[Box], proba: Array
) -> Array:
    blocks = [box.block for box in boxes]
    # Corners × states × states: from the learner's true-state probabilities to those under the other rates.
    maps = [matrix @ np.linalg.inv(box.four_corners()) for matrix, box in zip(own, boxes, strict=True)]
    changed = np.zeros(proba.shape, dtype=bool)
    for rows in row_chunks(len(proba), 4 * sum(len(block.states) for block in blocks)):
        states = [state_probabilities(block, proba[rows]) for block in blocks]
        before = decode(states)
        for corner in range(4):
            moved = [np.maximum(state @ each[corner], 0) for state, each in zip(states, maps, strict=True)]
            moved = [state / state.sum(axis=1, keepdims=True) for state in moved]
            changed[rows] |= decode(moved) != before
    return changed


def _settings(
    boxes: list[Box], rate_errors: Amounts | None, has_intervals: bool
) -> Iterator[tuple[list[Key], list[Box]]]:
    """For each rate error, or else for the intervals: the keys of "all" and of each box, and the boxes."""
    errors: Sequence[float | None] = [None]
    if rate_errors is not None or not has_intervals:
        errors = _amounts(DEFAULT_ERRORS if rate_errors is None else rate_errors, "rate_errors")
    for error in errors:
        moved = boxes if error is None else widened(boxes, error, "Each of rate_errors")
        reach = [box.rate_error if error is None else error for box in moved]
        keys: list[Key] = [{"target": "all", "rate_error": max(reach), "scope": "all"}]
        for box, own in zip(moved, reach, strict=True):
            scope = "tag" if len(box.block.columns) == 1 else "group"
            keys.append({"target": box.target, "rate_error": own, "scope": scope})
        yield keys, moved


def _amounts(values: Amounts, name: str) -> list[float]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise ValueError(f"{name} is empty. Give at least one number.")
    return [check_amount(value, f"Each of {name}") for value in listed]
