"""``estimate_noise``: from arguments to observations, and from the blocks' rates to an estimate."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from noisyml._base import progress
from noisyml._base.types import Seed, TagGroups
from noisyml.cpe import CPELike, as_cpe
from noisyml.cpe.base import TrainingSet
from noisyml.cpe.data.features import FeaturesLike
from noisyml.cpe.devices import DeviceLike, resolve_device
from noisyml.cpe.folds import FoldsLike
from noisyml.cpe.modes import default_torch_modes
from noisyml.estimation.anchors.pairs import find_mix_ups
from noisyml.estimation.blocks import estimate_rates
from noisyml.estimation.classes.procedure import estimate_classes
from noisyml.estimation.column_order import warn_of_other_order
from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.from_votes import estimate_from_votes
from noisyml.estimation.mix_ups import MixUp
from noisyml.estimation.observations import Observations
from noisyml.estimation.options import FixedRates, Options
from noisyml.estimation.overall import with_overall_bounds
from noisyml.estimation.rate import Rate
from noisyml.estimation.table import FLIP_CELLS, build_noise, invertible
from noisyml.estimation.verified.rates import measured
from noisyml.labels import (
    Labels,
    LabelsLike,
    as_labels,
    as_verified,
    check_rows,
    check_weights,
    labels_with_proba,
    warn_rare_tags,
)
from noisyml.labels.plan import Sampling
from noisyml.labels.votes import Votes
from noisyml.noise import Block, NoiseModel
from noisyml.noise.blocks import settle_conflicts


def estimate_noise(
    X: FeaturesLike | None,
    Y: LabelsLike | Votes,
    model: str = "ifn",
    tag_groups: TagGroups | None = None,
    method: str = "auto",
    cpe: CPELike = "linear",
    proba: ArrayLike | None = None,
    Y_verified: LabelsLike | None = None,
    verified_sampling: Sampling = "random",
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
    surest of. That measures slips, and gives a range for all errors. Verified cells, if there are any,
    measure all errors, and teach a model where they are.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features), or None
        The features. May be None with ``proba``, with ``Votes``, or with ``method="verified"``.
    Y : array-like or sparse matrix of shape (n_rows, n_tags), or a list of tags per row, or Votes
        The given labels. NaN is an unknown cell. Of several annotators' ``Votes``, the rates are a single
        vote's.
    model : {"ifn", "stsn", "group", "ccn", "auto", "classes"}, default="ifn"
        The noise model: a false-positive and a false-negative rate per tag ("ifn"), a switching rate σ per
        group ("stsn"), a free matrix per group ("group"), one free matrix over the label sets in ``Y``
        ("ccn"), or σ in groups and two rates for the other tags ("auto"). "classes" is for one class per
        row: ``Y`` may then be a vector of any type, and the result is a ``ClassEstimate``.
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
    verified_sampling : {"random", "selected"} or ReviewPlan, default="random"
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
    if isinstance(model, str) and model == "classes":
        if shared_rates or any(value is not None for value in (tag_groups, false_positive, false_negative)):
            raise ValueError("The model 'classes' takes no tag_groups, and no fixed or shared rates.")
        return estimate_classes(  # type: ignore[return-value]
            X,
            Y,
            method=method,
            cpe=cpe,
            proba=proba,
            Y_verified=Y_verified,
            verified_sampling=verified_sampling,
            cv=cv,
            row_groups=row_groups,
            level=level,
            device=device,
            random_state=random_state,
            sample_weight=sample_weight,
        )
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
    votes, Y = (Y, Y.majority()) if isinstance(Y, Votes) else (None, Y)
    labels, supplied = (as_labels(Y), None) if proba is None else labels_with_proba(Y, proba)
    verified = None if Y_verified is None else as_verified(Y_verified, labels)
    weights, data = check_weights(sample_weight, labels.shape[0]), None
    if proba is None and (X is not None or (method != "verified" and votes is None)):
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
            Observations(
                labels, verified, data, as_cpe(cpe), supplied, weights, resolve_device(device), votes
            ),
            options,
        )


def estimate_from(observations: Observations, options: Options) -> NoiseEstimate:
    """``estimate_noise``, for inputs that are already checked."""
    if observations.supplied is not None:
        warn_of_other_order(observations.labels, observations.supplied)
    if observations.votes is not None:
        return estimate_from_votes(observations.votes, observations, options)
    layout, verified = options.layout(observations.labels), observations.verified
    if verified is not None and options.model != "ccn":
        verified = settle_conflicts(layout, verified, options.on_conflict, "Y_verified")
    has_sample = verified is not None and verified.known.any() and options.verified_sets_rates
    if options.method == "verified" and not has_sample:
        raise ValueError("method='verified' needs Y_verified with cells that were drawn at random.")
    labels = settle_conflicts(layout, observations.labels, options.on_conflict)
    if labels is not observations.labels:
        observations = replace(observations, labels=labels)
    with progress.task("Estimating the noise"):
        unverified, mix_ups = None, _mix_ups(observations, layout, options)
        if options.method != "verified":
            rates = estimate_rates(observations.with_sample(None), layout, options)
            unverified = rates = with_overall_bounds(rates, layout, labels, observations.proba, mix_ups)
        if has_sample:
            rates = estimate_rates(
                observations.with_sample(verified, options.verified_sampling), layout, options
            )
        if has_sample and unverified is not None:  # where the sample is too small, the anchors' rate stands
            pairs = zip(rates, unverified, strict=True)
            rates = [new if new.evidence == "verified" else _bounded_as(new, old) for new, old in pairs]
        estimate = NoiseEstimate(
            _noise(rates, layout, labels, options),
            tuple(rates),
            labels.tags,
            labels.shape[0],
            options.method,
            options.level,
            observations.proba,
            verified,
            options.verified_sampling,
            labels.index,
            labels,
            mix_ups,
        )
        return _with_sample(estimate, unverified, observations, layout, options) if has_sample else estimate


def _mix_ups(observations: Observations, layout: list[Block], options: Options) -> tuple[MixUp, ...]:
    """They are looked for among the tags whose two rates are both estimated from anchors."""
    if options.model not in ("ifn", "auto") or options.method not in ("auto", "anchors"):
        return ()
    free = np.asarray(np.isnan(options.fixed_rates(observations.labels)).all(axis=0))
    columns = [block.columns[0] for block in layout if block.is_single and free[block.columns[0]]]
    return find_mix_ups(observations, columns, options.level)


def _bounded_as(rate: Rate, other: Rate) -> Rate:
    return replace(rate, disagreements=other.disagreements, swapped=other.swapped)


def _noise(rates: Sequence[Rate], layout: list[Block], labels: Labels, options: Options) -> NoiseModel:
    cells, values = [(rate.block, rate.cell) for rate in rates], [rate.estimate for rate in rates]
    return build_noise(layout, cells, values, labels.tags, options.model)


def _with_sample(
    estimate: NoiseEstimate,
    unverified: list[Rate] | None,
    observations: Observations,
    layout: list[Block],
    options: Options,
) -> NoiseEstimate:
    """method="verified" and shared rates keep their plain counts, unless a plan gave the rows weights."""
    each_tag = not options.shared_rates and (
        options.method == "auto" or options.verified_sampling != "random"
    )
    weights = observations.weights
    counted = np.ones(estimate.n_rows, dtype=bool) if weights is None else weights > 0
    estimate, rates = measured(estimate, unverified, counted, each_tag), []
    for _, of_block in groupby(estimate.entries, key=lambda rate: rate.block):
        own = list(of_block)
        rates += invertible(own) if own[0].parameter in FLIP_CELLS else own
    return replace(estimate, entries=tuple(rates), noise=_noise(rates, layout, observations.labels, options))
