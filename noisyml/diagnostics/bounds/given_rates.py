"""Read the ways of giving a noise model: the model, an estimate, or a table of rates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from noisyml._base.messages import errors_starting_with
from noisyml._base.types import Array
from noisyml.diagnostics.bounds.boxes import Box, Cell
from noisyml.estimation import ClassEstimate, Estimate, NoiseEstimate
from noisyml.estimation.rates.table import WHOLE_SETS, noise_from_rates, rate_cells, target_name
from noisyml.labels import Tag
from noisyml.losses import Loss, LossLike, as_loss
from noisyml.losses.listed import WrongClass
from noisyml.noise import CCN, Block, NoiseModel
from noisyml.noise.blocks import SINGULAR

ACCURACY = "accuracy"
MOST_CLASSES = 64  # whose matrix an audit varies unasked; the work grows with their fourth power
NoiseLike: TypeAlias = NoiseModel | Estimate | pd.DataFrame  # a table of rates, or a confusion matrix


def as_model(noise: NoiseLike, name: str = "noise") -> NoiseModel:
    if isinstance(noise, NoiseEstimate):
        return noise.noise
    if isinstance(noise, ClassEstimate):
        noise = noise.confusion
    if isinstance(noise, pd.DataFrame):
        return _as_classes(noise) if _is_confusion(noise) else noise_from_rates(noise)
    if not isinstance(noise, NoiseModel):
        raise ValueError(
            f"{name} must be a noise model such as IFN(0.1, 0.3), an estimate or a table of rates, "
            f"not {noise!r:.60}."
        )
    return noise


def _is_confusion(table: pd.DataFrame) -> bool:
    return len(table) > 1 and table.index.equals(table.columns)


def _as_classes(confusion: pd.DataFrame) -> CCN:
    """Classes are the label sets that have exactly one tag."""
    return CCN(np.eye(len(confusion)), confusion.to_numpy(), tags=tuple(confusion.index.tolist()))


def is_for_classes(model: NoiseModel) -> bool:
    states = model.blocks[0].states if model.is_over_whole_sets else np.zeros((0, 1))
    return len(states) == states.shape[1] and bool((states.sum(axis=1) == 1).all())


def loss_for(model: NoiseModel, loss: LossLike | None, default: LossLike = "hamming") -> Loss:
    """``loss`` as an object. That of classes is the share of wrong ones, whose name is "accuracy"."""
    if is_for_classes(model) and loss in (None, ACCURACY):
        return WrongClass(model.n_tags)
    return as_loss(default if loss is None else loss)


def has_sensitivity(estimate: Estimate) -> bool:
    """Whether an audit says what wrong rates cost. Nobody decides with the rates of a single vote."""
    if not isinstance(estimate, ClassEstimate):
        return estimate.annotators is None
    is_small = estimate.annotators is None and len(estimate.tags) <= MOST_CLASSES
    return is_small and bool(np.linalg.svd(estimate.matrix, compute_uv=False)[-1] >= SINGULAR)


def tags_of(model: NoiseModel) -> Sequence[Tag]:
    return model.tags or range(model.n_tags)


def _common_tags(models: Sequence[NoiseModel], loss: LossLike | None) -> Sequence[Tag]:
    """The tags of the first model that knows its own, named ones first; else the loss's; else one tag."""
    sized = [model for model in models if model.knows_n_tags]
    if sized:
        return tags_of(next((model for model in sized if model.tags), sized[0]))
    return (None if loss is None else as_loss(loss).own_tags()) or range(1)


def align_models(
    noise: NoiseLike, estimated: NoiseLike, loss: LossLike | None
) -> tuple[NoiseModel, Sequence[Block]]:
    """The estimated model, and the true model's blocks with the same columns and states."""
    true, model = as_model(noise), as_model(estimated, "estimated")
    tags = _common_tags([model, true], loss)
    with errors_starting_with("noise and estimated must be for the same tags. "):
        true, model = true.for_tags(tags), model.for_tags(tags)
    by_columns = {frozenset(block.columns): block for block in true.blocks}
    if set(by_columns) != {frozenset(block.columns) for block in model.blocks}:
        _check_same_sets(true.n_label_sets == model.n_label_sets)
        true, model = (CCN(each.label_space(), each.matrix(), tags=tuple(tags)) for each in (true, model))
        by_columns = {frozenset(true.blocks[0].columns): true.blocks[0]}
    return model, [_ordered_like(block, by_columns[frozenset(block.columns)]) for block in model.blocks]


def _ordered_like(pattern: Block, block: Block) -> Block:
    states = block.states[:, [block.columns.index(column) for column in pattern.columns]]
    position = {state.tobytes(): index for index, state in enumerate(states)}
    _check_same_sets(set(position) == {state.tobytes() for state in pattern.states})
    order = [position[state.tobytes()] for state in pattern.states]
    return replace(pattern, matrix=block.matrix[np.ix_(order, order)])


def _check_same_sets(same: bool) -> None:
    if not same:
        raise ValueError(
            "noise and estimated allow different label sets, so their matrices cannot be compared. "
            "Give both the same tag groups or label_sets."
        )


def read_boxes(
    noise: NoiseLike, loss: LossLike | None = None, tags: Sequence[Tag] | None = None
) -> tuple[NoiseModel, list[Box], bool]:
    """The model, a box for each of its blocks, and whether the boxes are intervals or single points.

    With ``tags``, the model is for those columns.
    """
    if isinstance(noise, ClassEstimate):
        classes, ends = as_model(noise), noise.confusion_bounds()
        box = Box.point(WHOLE_SETS, classes.blocks[0], _free_cells(classes, classes.blocks[0]))
        return classes, [box.between(*(end.to_numpy()[*np.array(box.cells).T] for end in ends))], True
    if isinstance(noise, pd.DataFrame) and _is_confusion(noise):
        noise = as_model(noise)
    model = noise_from_rates(noise, tags=tags) if isinstance(noise, pd.DataFrame) else as_model(noise)
    model = model.for_tags(tags or _common_tags([model], loss))
    if isinstance(noise, NoiseModel):
        return model, [Box.point(_name(model, b), b, _free_cells(model, b)) for b in model.blocks], False
    if isinstance(noise, NoiseEstimate):
        table, places = noise.rates, [(entry.block, entry.cell) for entry in noise.entries]
    else:
        assert isinstance(noise, pd.DataFrame)
        table, places = noise, rate_cells(noise)
    targets, rows = table["target"].tolist(), defaultdict(list)
    by_name = {str(_name(model, block)): index for index, block in enumerate(model.blocks)}
    for row, (block, _) in enumerate(places):
        rows[by_name.get(str(targets[row]), block)].append(row)  # IFN puts numbered tags in their own order
    boxes = [
        Box.point(targets[rows[index][0]], block, [places[row][1] for row in rows[index]])
        for index, block in enumerate(model.blocks)
    ]
    if not {"lower", "upper"} <= set(table.columns):
        return model, boxes, False
    lower, upper = _interval_ends(table)
    return model, [box.between(lower[rows[k]], upper[rows[k]]) for k, box in enumerate(boxes)], True


def widened(boxes: Sequence[Box], error: object, name: str) -> list[Box]:
    """The boxes in which every rate lies up to ``error`` from its estimate."""
    if (reach := check_amount(error, name)) > 1:
        raise ValueError(f"{name} must lie in [0, 1], but is {error!r}. Write 3% as 0.03.")
    return [box.between(box.rates - reach, box.rates + reach) for box in boxes]


def check_amount(value: object, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number that is not negative, but is {value!r}.")
    return float(value)


def _interval_ends(table: pd.DataFrame) -> Array:
    ends = table[["lower", "upper"]].apply(pd.to_numeric, errors="coerce").to_numpy(np.float64).T
    wrong = ~((ends[0] >= 0) & (ends[0] <= ends[1]) & (ends[1] <= 1))
    if wrong.any():
        row = table.iloc[wrong.argmax()]
        raise ValueError(
            f"The interval of {row['parameter']} for {row['target']!r} runs from {row['lower']} to "
            f"{row['upper']}. It needs 0 ≤ lower ≤ upper ≤ 1; correct it, or drop both columns."
        )
    return ends


def _free_cells(model: NoiseModel, block: Block) -> list[Cell]:
    if model.has_switching_rates:
        return [None]
    return [(true, given) for true, given in np.ndindex(block.matrix.shape) if true != given]


def _name(model: NoiseModel, block: Block) -> Tag:
    return (
        WHOLE_SETS if model.is_over_whole_sets else target_name([tags_of(model)[at] for at in block.columns])
    )
