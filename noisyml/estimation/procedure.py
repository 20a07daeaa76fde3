"""``estimate_noise``: from arguments to observations, and from the blocks' rates to an estimate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisyml.cpe import as_cpe, progress
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import resolve_device
from noisyml.estimation.anchors.flips import anchor_flips, argmax_flips
from noisyml.estimation.anchors.judging import share, with_verified
from noisyml.estimation.anchors.matrices import estimate_matrix
from noisyml.estimation.anchors.switches import anchor_switches
from noisyml.estimation.estimate import NoiseEstimate, Rate
from noisyml.estimation.observations import Observations
from noisyml.estimation.options import Options
from noisyml.estimation.table import ARROW, FLIP_CELLS, WHOLE_SETS, build_noise, state_names, target_name
from noisyml.labels import (
    as_labels,
    as_verified,
    check_rows,
    check_weights,
    labels_with_proba,
    warn_rare_tags,
)
from noisyml.noise import Block
from noisyml.noise.blocks import settle_conflicts
from noisyml.noise.groups import singular_sigma

MARGIN = 0.02  # how close an estimate may come to a singular model


def estimate_noise(
    X: Any,
    Y: Any,
    model: str = "ifn",
    tag_groups: Any = None,
    method: str = "auto",
    cpe: Any = "linear",
    proba: Any = None,
    Y_verified: Any = None,
    verified_sampling: str = "random",
    on_conflict: str = "error",
    cv: Any = 5,
    row_groups: Any = None,
    level: float = 0.95,
    device: Any = "auto",
    random_state: Any = None,
    *,
    false_positive: Any = None,
    false_negative: Any = None,
    shared_rates: bool = False,
    sample_weight: Any = None,
) -> NoiseEstimate:
    """Estimate how noisy each tag of ``Y`` is, with intervals.

    Parameters
    ----------
    X : rows × features, dense or sparse. May be None with ``proba``, or with ``method="verified"``.
    Y : the given labels, in any usual form; NaN is an unknown cell.
    model : "ifn" (two rates per tag), "stsn" (σ per group), "group" (a free matrix per group), "ccn" (one
        free matrix over the label sets in ``Y``), or "auto" (σ in groups, two rates for the other tags).
    tag_groups : lists of tags, by name or column; a tag that is left out stands alone.
    method : "auto" (anchors, and verified cells where there are some), "anchors", "argmax" (the classical
        single anchor) or "verified".
    cpe : "linear", "mlp", a CPE object, a torch module or a scikit-learn classifier. It only ranks rows.
    proba : your own out-of-sample P(given = 1 | x), in place of a CPE.
    Y_verified : true labels, laid out like ``Y``; unchecked cells are NaN.
    verified_sampling : "random", or "selected" for cells that were picked for looking wrong and set no rate.
    on_conflict : "error", or "unknown" to ignore a group in the rows where two of its tags are on.
    cv, row_groups : a number of folds or a splitter; and a value per row, where equal values share a fold.
    level : of the intervals.
    false_positive, false_negative : rates known in advance: a number, one per tag, or a dict for some tags.
    shared_rates : whether all tags, or groups, have the same rates.
    sample_weight : weighs rows in the CPE's fit. In the counts, every row of positive weight counts once.
    """
    options = Options(
        model,
        tag_groups,
        method,
        verified_sampling,
        on_conflict,
        level,
        false_positive,
        false_negative,
        shared_rates,
    )
    labels, proba = (as_labels(Y), None) if proba is None else labels_with_proba(Y, proba)
    verified = None if Y_verified is None else as_verified(Y_verified, labels)
    weights, data = check_weights(sample_weight, labels.shape[0]), None
    if proba is None and (X is not None or method != "verified"):
        data = TrainingSet(
            X,
            labels,
            sample_weight=weights,
            cv=cv,
            row_groups=row_groups,
            device=device,
            random_state=random_state,
        )
    elif X is not None:
        check_rows(X, labels)
    warn_rare_tags(labels)
    return estimate_from(
        Observations(labels, verified, data, as_cpe(cpe), proba, weights, resolve_device(device)), options
    )


def estimate_from(seen: Observations, options: Options) -> NoiseEstimate:
    """``estimate_noise``, for inputs that are already checked."""
    layout = options.layout(seen.labels)
    verified = seen.verified
    if verified is not None and options.model != "ccn":
        verified = settle_conflicts(layout, verified, options.on_conflict, "Y_verified")
    sets_rates = options.verified_sampling == "random" and options.method in ("auto", "verified")
    if options.method == "verified" and (verified is None or not verified.known.any() or not sets_rates):
        raise ValueError("method='verified' needs Y_verified with cells that were drawn at random.")
    labels = settle_conflicts(layout, seen.labels, options.on_conflict)
    seen = replace(seen, labels=labels, verified=verified if sets_rates else None)
    with progress.task("Estimating the noise"):
        entries = _estimate_rates(seen, layout, options)
    cells, values = [(rate.block, rate.cell) for rate in entries], [rate.estimate for rate in entries]
    noise = build_noise(layout, cells, values, labels.tags, options.model)
    return NoiseEstimate(
        noise,
        tuple(entries),
        labels.tags,
        labels.shape[0],
        options.method,
        options.level,
        seen.proba,
        verified,
        options.verified_sampling,
        labels.index,
    )


def _estimate_rates(seen: Observations, layout: list[Block], options: Options) -> list[Rate]:
    fixed = options.fixed_rates(seen.labels)
    rates = [_blanks(seen, index, block, options.model, fixed) for index, block in enumerate(layout)]
    flips = [index for index, own in enumerate(rates) if own[0].parameter in FLIP_CELLS]
    switches = [index for index, own in enumerate(rates) if own[0].parameter == "sigma"]
    columns, groups = (
        [layout[index].columns[0] for index in flips],
        [layout[index].columns for index in switches],
    )
    pairs: Sequence[Sequence[Rate]] = [rates[index] for index in flips]
    sigmas = [rates[index][0] for index in switches]
    if options.method != "verified":
        pairs = anchor_flips(seen, columns, pairs, options.shared_rates) if flips else []
        sigmas = anchor_switches(seen, groups, sigmas, options.shared_rates) if switches else []
    kinds = [[pair[0] for pair in pairs], [pair[1] for pair in pairs], sigmas]
    if options.method == "argmax":
        a, b = argmax_flips(seen.logits, seen.counted)
        surest = [a[columns], b[columns], [b[list(group)].min() for group in groups]]
        kinds = [list(map(_single_anchor, kind, values)) for kind, values in zip(kinds, surest, strict=True)]
    kinds = [list(map(with_verified, share(kind) if options.shared_rates else kind)) for kind in kinds]
    for index, pair in zip(flips, zip(kinds[0], kinds[1], strict=True), strict=True):
        rates[index] = _invertible(pair)
    for index, rate in zip(switches, kinds[2], strict=True):
        rates[index] = [_invertible_sigma(rate)]
    for index in sorted(set(range(len(layout))) - {*flips, *switches}):
        rates[index] = estimate_matrix(seen, layout[index], rates[index], options.method)
    return [rate for own in rates for rate in own]


def _blanks(
    seen: Observations, index: int, block: Block, model: str, fixed: NDArray[np.float64]
) -> list[Rate]:
    """A block's rates before estimation: their names, their verified counts, and any fixed value."""
    tags, confusion = seen.labels.tags, seen.confusion(block)
    target = WHOLE_SETS if model == "ccn" else target_name([tags[column] for column in block.columns])
    single = len(block.columns) == 1 and model != "ccn"

    def blank(parameter: str, cell: tuple[int, int]) -> Rate:
        return Rate(
            target, parameter, index, cell, verified=(int(confusion[cell]), int(confusion[cell[0]].sum()))
        )

    if model == "stsn" or (model == "auto" and not single):
        on = confusion if single else confusion[1:, 1:]
        counts = int(on.sum() - on.trace()), int(on.sum())
        return [
            Rate(target, "sigma", index, None, verified=counts, ceiling=singular_sigma(len(block.columns)))
        ]
    if single:
        rates = [blank(parameter, cell) for parameter, cell in FLIP_CELLS.items()]
        known = zip(rates, fixed[:, block.columns[0]].tolist(), strict=True)
        return [
            rate if np.isnan(value) else replace(rate, estimate=value, evidence="fixed")
            for rate, value in known
        ]
    names = state_names(block, tags, model == "ccn")
    cells = [(true, given) for true in range(len(names)) for given in range(len(names)) if true != given]
    return [blank(names[true] + ARROW + names[given], (true, given)) for true, given in cells]


def _single_anchor(rate: Rate, value: float) -> Rate:
    if rate.evidence == "fixed" or rate.curve is None:
        return rate
    return replace(rate, estimate=min(float(value), rate.ceiling - MARGIN), n_anchors=1)


def _invertible(pair: Sequence[Rate]) -> list[Rate]:
    """Shrink the rates that were estimated, if together they would leave nothing of the tag."""
    free = sum(rate.estimate for rate in pair if rate.evidence != "fixed")
    excess = sum(rate.estimate for rate in pair) - (1 - MARGIN)
    if excess <= 0:
        return list(pair)
    return [
        r if r.evidence == "fixed" else replace(r, estimate=r.estimate * (1 - excess / free)) for r in pair
    ]


def _invertible_sigma(rate: Rate) -> Rate:
    """Verified cells can put σ on either side of its singular value, but not on it."""
    return (
        replace(rate, estimate=rate.ceiling - MARGIN) if abs(rate.estimate - rate.ceiling) < MARGIN else rate
    )
