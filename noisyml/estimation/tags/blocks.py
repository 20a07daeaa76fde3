"""Each block's rates, from its anchors and from the counts among its verified cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from noisyml.estimation.anchors.flips import anchor_flips, argmax_flips
from noisyml.estimation.anchors.judging import share
from noisyml.estimation.anchors.matrices import estimate_matrix
from noisyml.estimation.anchors.switches import anchor_switches
from noisyml.estimation.evidence import Evidence
from noisyml.estimation.options import Options
from noisyml.estimation.rates.rate import SINGULAR_MARGIN, Rate
from noisyml.estimation.rates.table import ARROW, FLIP_CELLS, WHOLE_SETS, invertible, state_names, target_name
from noisyml.estimation.verified.counts import with_verified
from noisyml.labels import Tag
from noisyml.noise import Block
from noisyml.noise.groups import singular_sigma


def estimate_rates(
    evidence: Evidence, layout: list[Block], options: Options, verified: Sequence[NDArray[np.int64]]
) -> list[Rate]:
    """Every block's rates, in the order of ``layout``: from anchors, then from its ``verified`` counts."""
    fixed = options.fixed_rates(evidence.labels)
    rates = [
        _unestimated_rates(evidence.labels.tags, index, block, verified[index], options.model, fixed)
        for index, block in enumerate(layout)
    ]
    flip_blocks = [index for index, block_rates in enumerate(rates) if block_rates[0].parameter in FLIP_CELLS]
    switch_blocks = [index for index, block_rates in enumerate(rates) if block_rates[0].parameter == "sigma"]
    columns, groups = (
        [layout[index].columns[0] for index in flip_blocks],
        [layout[index].columns for index in switch_blocks],
    )
    pairs: Sequence[Sequence[Rate]] = [rates[index] for index in flip_blocks]
    sigmas = [rates[index][0] for index in switch_blocks]
    if options.method != "verified":
        pairs = anchor_flips(evidence, columns, pairs, options.shared_rates) if flip_blocks else []
        sigmas = anchor_switches(evidence, groups, sigmas, options.shared_rates) if switch_blocks else []
    # Three kinds of rate: false positives, false negatives and σ. Only rates of one kind can be shared.
    kinds = [[pair[0] for pair in pairs], [pair[1] for pair in pairs], sigmas]
    if options.method == "argmax":
        a, b = argmax_flips(evidence.logits, evidence.counted)
        surest = [a[columns], b[columns], [b[list(group)].min() for group in groups]]
        kinds = [list(map(_single_anchor, kind, values)) for kind, values in zip(kinds, surest, strict=True)]
    kinds = [list(map(with_verified, share(kind) if options.shared_rates else kind)) for kind in kinds]
    for index, pair in zip(flip_blocks, zip(kinds[0], kinds[1], strict=True), strict=True):
        rates[index] = invertible(pair)
    for index, rate in zip(switch_blocks, kinds[2], strict=True):
        rates[index] = [_invertible_sigma(rate)]
    for index in sorted(set(range(len(layout))) - {*flip_blocks, *switch_blocks}):
        rates[index] = estimate_matrix(evidence, layout[index], rates[index], verified[index], options.method)
    return [rate for block_rates in rates for rate in block_rates]


def _unestimated_rates(
    tags: Sequence[Tag],
    index: int,
    block: Block,
    confusion: NDArray[np.int64],
    model: str,
    fixed: NDArray[np.float64],
) -> list[Rate]:
    """A block's rates before estimation: their names, their verified counts, and any fixed value."""
    target = WHOLE_SETS if model == "ccn" else target_name([tags[column] for column in block.columns])
    single = len(block.columns) == 1 and model != "ccn"

    def unestimated_rate(parameter: str, cell: tuple[int, int]) -> Rate:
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
        rates = [unestimated_rate(parameter, cell) for parameter, cell in FLIP_CELLS.items()]
        known = zip(rates, fixed[:, block.columns[0]].tolist(), strict=True)
        return [
            rate if np.isnan(value) else replace(rate, estimate=value, evidence="fixed")
            for rate, value in known
        ]
    names = state_names(block, tags, model == "ccn")
    cells = [(true, given) for true in range(len(names)) for given in range(len(names)) if true != given]
    return [unestimated_rate(names[true] + ARROW + names[given], (true, given)) for true, given in cells]


def _single_anchor(rate: Rate, value: float) -> Rate:
    """Replace the estimate by ``value``, which method="argmax" read off the one surest row."""
    if rate.evidence == "fixed" or rate.curve is None:
        return rate
    return replace(rate, estimate=min(float(value), rate.ceiling - SINGULAR_MARGIN), n_anchors=1)


def _invertible_sigma(rate: Rate) -> Rate:
    """Verified cells can put σ on either side of its singular value, but not on it."""
    return (
        replace(rate, estimate=rate.ceiling - SINGULAR_MARGIN)
        if abs(rate.estimate - rate.ceiling) < SINGULAR_MARGIN
        else rate
    )
