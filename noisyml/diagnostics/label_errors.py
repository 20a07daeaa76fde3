"""List the labels that are probably wrong, with the fix for each."""

import inspect
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from noisyml import estimation
from noisyml._base.types import Array
from noisyml.diagnostics.bounds.given_rates import NoiseLike, as_model
from noisyml.diagnostics.given_labels import read_labels, read_verified
from noisyml.diagnostics.suspects import Suspects
from noisyml.estimation import Estimate, NoiseEstimate
from noisyml.estimation.column_order import warn_of_other_order
from noisyml.estimation.tags.bayes import by_bayes_rule, chunks_of
from noisyml.labels import Labels, LabelsLike, Votes, as_verified, labels_with_proba
from noisyml.labels.classes import as_classes, find_classes, with_verified_classes
from noisyml.noise.base import column_order, names_of
from noisyml.noise.blocks import settle_conflicts


def find_label_errors(
    X: Any,
    Y: LabelsLike | Votes,
    *,
    estimate: Estimate | None = None,
    proba: Any = None,
    min_probability: float = 0.5,
    noise: NoiseLike | str | None = None,
    Y_verified: LabelsLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The labels that are probably wrong, likeliest first: cells of ``Y``, or with one class per row, rows.

    The probabilities are those of ``estimate.posterior``. With a known ``noise`` they are plain Bayes' rule
    (docs/posterior.md).

    Parameters
    ----------
    X : array-like
        The features; may be None with ``estimate`` or ``proba``.
    Y : LabelsLike or Votes
        The given labels. Of ``Votes``, the cells are listed where their majority is probably wrong.
    estimate : Estimate, default=None
        The result of ``estimate_noise`` on these rows, in this order. Without it, one is made.
    proba : array-like of shape (n_rows, n_tags), default=None
        Your own out-of-sample P(given = 1 | x).
    min_probability : float, default=0.5
        The least probability to list; 0 lists every known cell.
    noise : NoiseModel or str, default=None
        A known noise model, used as it is; or the name of one to estimate.
    Y_verified : LabelsLike, default=None
        Checked cells. These and the estimate's own have probability 0 or 1.
    **options : dict
        Passed to ``estimate_noise``, such as ``model``, ``tag_groups`` and ``random_state``.

    Returns
    -------
    DataFrame
        row, tag, given, suggested (the other value), probability (that the given value is wrong), fix
        ("add", "remove" or "swap") and swap_with (the tag that changes the other way, in a group or a
        mix-up). With one class per row, one line per row: row, given, suggested and probability.
    """
    if not isinstance(min_probability, Real) or not 0 <= float(min_probability) <= 1:
        raise ValueError(f"min_probability must be between 0 and 1, but is {min_probability!r}.")
    if estimate is not None and noise is not None:
        raise ValueError("Pass either estimate or noise, not both: each sets the noise rates.")
    for name in options:
        if name not in inspect.signature(estimation.estimate_noise).parameters:
            raise ValueError(f"Neither find_label_errors nor estimate_noise has the option {name!r}.")
    if isinstance(noise, str):
        options["model"] = noise
    elif noise is not None:
        return _with_known_noise(X, Y, noise, proba, Y_verified, options).table(min_probability)
    if estimate is None:
        estimate = _estimate_noise(X, Y, proba=proba, Y_verified=Y_verified, **options)
        proba = Y_verified = None
    labels = read_labels(estimate, Y)
    if isinstance(estimate, NoiseEstimate):
        if isinstance(Y, Votes):
            if estimate.votes is None or proba is not None:
                raise ValueError(
                    "With Votes, pass an estimate that was made from them, and give proba to estimate_noise."
                )
        elif proba is not None:
            proba = _own_proba(Y, proba, labels)
        elif estimate.proba is None and estimate.votes is None:
            proba = _estimate_noise(X, labels, **options).proba
        suspects = Suspects.of(estimate, labels, proba, read_verified(estimate, labels, Y_verified))
    elif proba is not None:
        raise ValueError("With one class per row, pass proba to estimate_noise: the estimate rests on it.")
    elif Y_verified is not None:
        suspects = _with_answers(estimate, labels, Y_verified)
    else:
        suspects = Suspects.of(estimate, labels)
    return suspects.table(min_probability)


def list_suspects(estimate: Estimate, min_probability: float) -> pd.DataFrame:
    """``find_label_errors`` for the estimate's own labels, with the rows named by their positions."""
    labels = replace(read_labels(estimate, None), index=None)
    return find_label_errors(None, labels, estimate=estimate, min_probability=min_probability)


def _estimate_noise(X: Any, Y: LabelsLike | Votes, **options: Any) -> Estimate:
    if X is None and options.get("proba") is None and not isinstance(Y, Votes):
        raise ValueError("Finding label errors needs features or probabilities. Pass X, or proba.")
    return estimation.estimate_noise(X, Y, **options)


def _own_proba(Y: LabelsLike, proba: Any, labels: Labels) -> Array:
    """The user's ``proba``, whose columns follow those of ``Y``, in the order of the ``labels``."""
    own, proba = labels_with_proba(Y, proba)
    ordered = proba[:, column_order(names_of(own.tags), own.shape[1], labels.tags, "proba")]
    warn_of_other_order(labels, ordered)
    return ordered


def _with_answers(estimate: Estimate, labels: Labels, Y_verified: LabelsLike) -> Suspects:
    """The suspects among classes, of which more rows were checked since. An answer may add a class."""
    given, answers = with_verified_classes(as_classes(labels), Y_verified)
    true = np.zeros(given.shape, dtype=np.float32)
    true[:, find_classes(np.array(labels.tags, dtype=object), given.classes)] = estimate.posterior
    return Suspects(given.to_labels(), true, given.one_hot(answers), is_one_class=True)


def _with_known_noise(
    X: Any,
    Y: LabelsLike | Votes,
    noise: NoiseLike,
    proba: Any,
    Y_verified: LabelsLike | None,
    options: dict[str, Any],
) -> Suspects:
    if isinstance(Y, Votes):
        raise ValueError(
            "A known noise model is that of one label per row. Leave it out, or pass votes.majority()."
        )
    model = as_model(noise)
    labels, proba = (model.read_labels(Y), None) if proba is None else labels_with_proba(Y, proba)
    blocks = model.for_tags(labels.tags).blocks
    settled = settle_conflicts(blocks, labels, options.get("on_conflict", "error"))
    if proba is None:
        proba = _estimate_noise(X, settled, **options).proba
    else:
        warn_of_other_order(labels, proba)
    verified, true = None if Y_verified is None else as_verified(Y_verified, labels), np.empty(labels.shape)
    for rows in chunks_of(labels, blocks):
        true[rows] = by_bayes_rule(labels.take(rows), proba[rows], blocks, verified and verified.take(rows))
    groups = [block.columns for block in blocks if block.is_group and not block.is_single]
    return Suspects(labels, true, verified, groups)
