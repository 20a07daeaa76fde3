"""``estimate_noise``: from arguments to observations, and from the blocks' rates to an estimate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml._types import Seed, TagGroups
from noisyml.cpe import CPELike, as_cpe, progress
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.devices import DeviceLike, resolve_device
from noisyml.cpe.features import FeaturesLike
from noisyml.cpe.folds import FoldsLike
from noisyml.cpe.modes import default_torch_modes
from noisyml.estimation.anchors.flips import anchor_flips, argmax_flips
from noisyml.estimation.anchors.judging import share
from noisyml.estimation.anchors.matrices import estimate_matrix
from noisyml.estimation.anchors.switches import anchor_switches
from noisyml.estimation.estimate import NoiseEstimate, Rate
from noisyml.estimation.intervals import SINGULAR_MARGIN
from noisyml.estimation.observations import Observations
from noisyml.estimation.options import FixedRates, Options
from noisyml.estimation.table import ARROW, FLIP_CELLS, WHOLE_SETS, build_noise, state_names, target_name
from noisyml.estimation.verified.counts import with_verified
from noisyml.labels import (
    LabelsLike,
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


def estimate_noise(
    X: FeaturesLike | None,
    Y: LabelsLike,
    model: str = "ifn",
    tag_groups: TagGroups | None = None,
    method: str = "auto",
    cpe: CPELike = "linear",
    proba: ArrayLike | None = None,
    Y_verified: LabelsLike | None = None,
    verified_sampling: str = "random",
    on_conflict: str = "error",
    cv: FoldsLike = 5,
    row_groups: ArrayLike | None = None,
    level: float = 0.95,
    device: DeviceLike = "auto",
    random_state: Seed = None,
    *,
    false_positive: FixedRates | None = None,
    false_negative: FixedRates | None = None,
    shared_rates: bool = False,
    sample_weight: ArrayLike | None = None,
) -> NoiseEstimate:
    """Estimate how noisy each tag of ``Y`` is, with intervals.

    A classifier ranks the rows out of fold, and errors are counted among the *anchors*, the rows that it is
    surest of. Verified cells, if there are any, are counted too.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features), or None
        The features. May be None with ``proba``, or with ``method="verified"``.
    Y : array-like or sparse matrix of shape (n_rows, n_tags), or a list of tags per row
        The given labels. NaN is an unknown cell.
    model : {"ifn", "stsn", "group", "ccn", "auto"}, default="ifn"
        The noise model: a false-positive and a false-negative rate per tag ("ifn"), a switching rate σ per
        group ("stsn"), a free matrix per group ("group"), one free matrix over the label sets in ``Y``
        ("ccn"), or σ in groups and two rates for the other tags ("auto").
    tag_groups : list of lists of str or int, or None, default=None
        Groups of tags that exclude each other, by name or column. A tag that is left out stands alone.
    method : {"auto", "anchors", "argmax", "verified"}, default="auto"
        The evidence to use: anchors and any verified cells ("auto"), anchors alone, the one surest row as
        in the classical rule ("argmax"), or verified cells alone.
    cpe : {"linear", "mlp"}, CPE, torch module or scikit-learn classifier, default="linear"
        The class-probability estimator. It only ranks rows, so it need not be calibrated.
    proba : array-like of shape (n_rows, n_tags) or None, default=None
        Your own out-of-sample P(given = 1 | x), used in place of ``cpe``.
    Y_verified : array-like of shape (n_rows, n_tags) or None, default=None
        True labels, laid out like ``Y``, with NaN in the cells that were not checked.
    verified_sampling : {"random", "selected"}, default="random"
        How the verified cells were chosen. Cells that were "selected" for looking wrong set no rate.
    on_conflict : {"error", "unknown"}, default="error"
        What to do where two tags of one group are on: raise an error, or ignore the group in that row.
    cv : int, splitter or iterable of (train, test) indices, default=5
        The folds for the out-of-fold probabilities.
    row_groups : array-like of shape (n_rows,) or None, default=None
        Rows with equal values stay in one fold, such as the sentences of one document.
    level : float, default=0.95
        The confidence level of the intervals.
    device : str or torch.device, default="auto"
        Where to compute, such as "cpu" or "cuda". "auto" takes a GPU if there is one.
    random_state : int, numpy Generator or RandomState, or None, default=None
        Seeds the folds and the CPE.
    false_positive, false_negative : float, array-like of shape (n_tags,), dict or None, default=None
        Rates known in advance: one for all tags, one per tag, or a dict for some tags. None estimates them.
    shared_rates : bool, default=False
        Whether all tags, or all groups, have the same rates.
    sample_weight : array-like of shape (n_rows,) or None, default=None
        Weighs the rows in the CPE's fit. In the counts, every row of positive weight counts once.

    Returns
    -------
    NoiseEstimate
        The rates with their intervals and evidence, and the noise model to correct with.

    Examples
    --------
    Three in ten true tags are missed, and the features alone reveal it:

    >>> import numpy as np
    >>> from noisyml import IFN, estimate_noise
    >>> X = np.random.default_rng(0).normal(size=(4000, 2))
    >>> given = IFN(0.0, 0.3).corrupt((X > 0).astype(int), 0)
    >>> estimate = estimate_noise(X, given, random_state=0)
    >>> estimate.noise.false_negative.round(1).tolist()
    [0.3, 0.3]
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
    labels, supplied = (as_labels(Y), None) if proba is None else labels_with_proba(Y, proba)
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
    with default_torch_modes():
        return estimate_from(
            Observations(labels, verified, data, as_cpe(cpe), supplied, weights, resolve_device(device)),
            options,
        )


def estimate_from(observations: Observations, options: Options) -> NoiseEstimate:
    """``estimate_noise``, for inputs that are already checked."""
    layout = options.layout(observations.labels)
    verified = observations.verified
    if verified is not None and options.model != "ccn":
        verified = settle_conflicts(layout, verified, options.on_conflict, "Y_verified")
    sets_rates = options.verified_sampling == "random" and options.method in ("auto", "verified")
    if options.method == "verified" and (verified is None or not verified.known.any() or not sets_rates):
        raise ValueError("method='verified' needs Y_verified with cells that were drawn at random.")
    labels = settle_conflicts(layout, observations.labels, options.on_conflict)
    observations = replace(observations, labels=labels, verified=verified if sets_rates else None)
    with progress.task("Estimating the noise"):
        entries = _estimate_rates(observations, layout, options)
    cells, values = [(rate.block, rate.cell) for rate in entries], [rate.estimate for rate in entries]
    noise = build_noise(layout, cells, values, labels.tags, options.model)
    return NoiseEstimate(
        noise,
        tuple(entries),
        labels.tags,
        labels.shape[0],
        options.method,
        options.level,
        observations.proba,
        verified,
        options.verified_sampling,
        labels.index,
    )


def _estimate_rates(observations: Observations, layout: list[Block], options: Options) -> list[Rate]:
    """Every block's rates, in the order of ``layout``: from anchors first, then from verified cells."""
    fixed = options.fixed_rates(observations.labels)
    rates = [
        _unestimated_rates(observations, index, block, options.model, fixed)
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
        pairs = anchor_flips(observations, columns, pairs, options.shared_rates) if flip_blocks else []
        sigmas = anchor_switches(observations, groups, sigmas, options.shared_rates) if switch_blocks else []
    # Three kinds of rate: false positives, false negatives and σ. Only rates of one kind can be shared.
    kinds = [[pair[0] for pair in pairs], [pair[1] for pair in pairs], sigmas]
    if options.method == "argmax":
        a, b = argmax_flips(observations.logits, observations.counted)
        surest = [a[columns], b[columns], [b[list(group)].min() for group in groups]]
        kinds = [list(map(_single_anchor, kind, values)) for kind, values in zip(kinds, surest, strict=True)]
    kinds = [list(map(with_verified, share(kind) if options.shared_rates else kind)) for kind in kinds]
    for index, pair in zip(flip_blocks, zip(kinds[0], kinds[1], strict=True), strict=True):
        rates[index] = _invertible(pair)
    for index, rate in zip(switch_blocks, kinds[2], strict=True):
        rates[index] = [_invertible_sigma(rate)]
    for index in sorted(set(range(len(layout))) - {*flip_blocks, *switch_blocks}):
        rates[index] = estimate_matrix(observations, layout[index], rates[index], options.method)
    return [rate for block_rates in rates for rate in block_rates]


def _unestimated_rates(
    observations: Observations, index: int, block: Block, model: str, fixed: NDArray[np.float64]
) -> list[Rate]:
    """A block's rates before estimation: their names, their verified counts, and any fixed value."""
    tags, confusion = observations.labels.tags, observations.confusion(block)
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


def _invertible(pair: Sequence[Rate]) -> list[Rate]:
    """Shrink a tag's estimated rates if a + b comes too close to 1, where noise cannot be undone."""
    free = sum(rate.estimate for rate in pair if rate.evidence != "fixed")
    excess = sum(rate.estimate for rate in pair) - (1 - SINGULAR_MARGIN)
    if excess <= 0:
        return list(pair)
    return [
        r if r.evidence == "fixed" else replace(r, estimate=r.estimate * (1 - excess / free)) for r in pair
    ]


def _invertible_sigma(rate: Rate) -> Rate:
    """Verified cells can put σ on either side of its singular value, but not on it."""
    return (
        replace(rate, estimate=rate.ceiling - SINGULAR_MARGIN)
        if abs(rate.estimate - rate.ceiling) < SINGULAR_MARGIN
        else rate
    )
