"""List the labels that are probably wrong, with the fix for each."""

import inspect
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from noisyml import estimation
from noisyml.diagnostics.bounds.given_rates import NoiseLike, as_model
from noisyml.diagnostics.class_errors import find_class_errors
from noisyml.diagnostics.given_labels import read_labels, read_verified
from noisyml.estimation import ClassEstimate, NoiseEstimate
from noisyml.estimation.column_order import warn_of_other_order
from noisyml.estimation.mix_ups import MixUp
from noisyml.estimation.posterior import Posterior
from noisyml.labels import LabelsLike, as_verified, labels_with_proba
from noisyml.labels.votes import Votes
from noisyml.losses.base import Array
from noisyml.noise import Block
from noisyml.noise.base import column_order, names_of
from noisyml.noise.blocks import settle_conflicts

FIXES = ("add", "remove", "swap")
_CELL = np.dtype([("row", "i8"), ("column", "i4"), ("partner", "i4"), ("probability", "f8")])


def find_label_errors(
    X: Any,
    Y: LabelsLike | Votes,
    *,
    estimate: NoiseEstimate | ClassEstimate | None = None,
    proba: Any = None,
    min_probability: float = 0.5,
    noise: NoiseLike | str | None = None,
    Y_verified: LabelsLike | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The cells of ``Y`` whose given value is probably wrong, likeliest first.

    The probabilities are those of ``estimate.posterior``. With a known ``noise`` they are plain Bayes' rule:
    with q = P(true = 1 | x), a given 1 is wrong with probability a(1 − q) / (a(1 − q) + (1 − b)q), and a
    given 0 with bq / (bq + (1 − a)(1 − q)).

    Parameters
    ----------
    X : array-like
        The features; may be None with ``estimate`` or ``proba``.
    Y : LabelsLike or Votes
        The given labels. Of ``Votes``, the cells are listed where their majority is probably wrong.
    estimate : NoiseEstimate, default=None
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
    if isinstance(noise, str):
        noise, options = None, options | {"model": noise}
    _check_options(options)
    if estimate is None and options.get("model") == "classes":
        estimate, proba = _estimate_noise(X, Y, proba=proba, Y_verified=Y_verified, **options), None
    if isinstance(estimate, ClassEstimate):
        if proba is not None:
            raise ValueError(
                "With one class per row, pass proba to estimate_noise: the estimate rests on it."
            )
        return find_class_errors(estimate, Y, min_probability=min_probability, Y_verified=Y_verified)
    if noise is not None:
        if isinstance(Y, Votes):
            raise ValueError(
                "A known noise model is that of one label per row. Leave it out, or pass votes.majority()."
            )
        posterior = _with_known_noise(X, Y, noise, proba, Y_verified, options)
    else:
        posterior = _with_estimate(X, Y, estimate, proba, Y_verified, options)
    return list_errors(posterior, min_probability)


def _check_options(options: dict[str, Any]) -> None:
    for name in options:
        if name not in inspect.signature(estimation.estimate_noise).parameters:
            raise ValueError(f"Neither find_label_errors nor estimate_noise has the option {name!r}.")


def _estimate_noise(X: Any, Y: LabelsLike | Votes, **options: Any) -> NoiseEstimate:
    if X is None and options.get("proba") is None and not isinstance(Y, Votes):
        raise ValueError("Finding label errors needs features or probabilities. Pass X, or proba.")
    return estimation.estimate_noise(X, Y, **options)


def _with_estimate(
    X: Any,
    Y: LabelsLike | Votes,
    estimate: NoiseEstimate | None,
    proba: Any,
    Y_verified: LabelsLike | None,
    options: dict[str, Any],
) -> Posterior:
    if estimate is None:
        estimate, proba = _estimate_noise(X, Y, proba=proba, Y_verified=Y_verified, **options), None
    labels = read_labels(estimate, Y)
    if isinstance(Y, Votes) and (estimate.votes is None or proba is not None):
        raise ValueError(
            "With Votes, pass an estimate that was made from them, and give proba to estimate_noise."
        )
    if proba is not None:
        assert not isinstance(Y, Votes)
        own, proba = labels_with_proba(Y, proba)  # its columns follow Y's, which may be in another order
        proba = proba[:, column_order(names_of(own.tags), own.shape[1], labels.tags, "proba")]
        warn_of_other_order(labels, proba)
    elif (proba := estimate.proba) is None and estimate.votes is None:
        proba = _estimate_noise(X, labels, **options).proba
    return Posterior.of(estimate, labels, proba, read_verified(estimate, labels, Y_verified))


def _with_known_noise(
    X: Any,
    Y: LabelsLike,
    noise: NoiseLike,
    proba: Any,
    Y_verified: LabelsLike | None,
    options: dict[str, Any],
) -> Posterior:
    model = as_model(noise)
    labels, proba = (model.read_labels(Y), None) if proba is None else labels_with_proba(Y, proba)
    blocks = model.for_tags(labels.tags).blocks
    settled = settle_conflicts(blocks, labels, options.get("on_conflict", "error"))
    if proba is None:
        proba = _estimate_noise(X, settled, **options).proba
    else:
        warn_of_other_order(labels, proba)
    return Posterior(labels, proba, blocks, None if Y_verified is None else as_verified(Y_verified, labels))


def list_errors(
    posterior: Posterior, min_probability: float, limit: int | None = None, among: Array | None = None
) -> pd.DataFrame:
    """The table of :func:`find_label_errors`, cut to the ``limit`` likeliest cells of the mask ``among``."""
    labels, found = posterior.labels, []
    groups = [block for block in posterior.blocks if block.is_group and len(block.columns) > 1]
    for rows, wrong in posterior.chunks():
        row, column = np.nonzero((wrong >= min_probability) & (True if among is None else among[rows]))
        cells = np.empty(len(row), dtype=_CELL)
        cells["row"], cells["column"], cells["probability"] = row + rows.start, column, wrong[row, column]
        partners = _partners(groups, labels.values[rows], wrong)
        _pair_mix_ups(partners, posterior.mix_ups, labels.values[rows], wrong)
        cells["partner"] = partners[row, column]
        found.append(cells)
        if limit is not None:
            found = [_likeliest(found, limit)]
            min_probability = found[0]["probability"][-1] if len(found[0]) == limit else min_probability
    cells = _likeliest(found, limit)
    given, tags = labels.values[cells["row"], cells["column"]].astype(np.int64), pd.Index(labels.tags)
    partners = pd.array(tags, dtype="Int64" if tags.dtype.kind == "i" else tags.dtype)
    columns = {
        "row": labels.row_ids.take(cells["row"]),
        "tag": tags.take(cells["column"]),
        "given": given,
        "suggested": 1 - given,
        "probability": cells["probability"].copy(),
        "fix": pd.Index(FIXES).take(np.where(cells["partner"] < 0, given, 2)),
        "swap_with": partners.take(cells["partner"], allow_fill=True),
    }
    return pd.DataFrame(columns, copy=False)


def _likeliest(found: list[Array], limit: int | None) -> Array:
    cells = np.concatenate(found)
    found.clear()
    return cells[np.argsort(-cells["probability"], kind="stable")[:limit]]


def _partners(groups: list[Block], given: Array, wrong: Array) -> Array:
    """Rows × tags: the column that changes the other way in a swap, or -1.

    Adding a tag displaces the one given in its group. A given tag makes way for the likeliest other tag,
    unless no tag at all is likelier.
    """
    partners = np.full(given.shape, -1, dtype=np.int32)
    for block in groups:
        columns = np.array(block.columns)
        rows = np.flatnonzero(given[:, columns].sum(axis=1) == 1)
        on, chances = given[np.ix_(rows, columns)] == 1, np.nan_to_num(wrong[np.ix_(rows, columns)])
        other_tags = np.where(on, 0, chances)
        no_tag = chances[on] - other_tags.sum(axis=1)
        successor = np.where(
            other_tags.max(axis=1) > np.maximum(no_tag, 0), columns[other_tags.argmax(axis=1)], -1
        )
        partners[np.ix_(rows, columns)] = np.where(on, successor[:, None], columns[on.argmax(axis=1), None])
    return partners


def _pair_mix_ups(partners: Array, mix_ups: Sequence[MixUp], given: Array, wrong: Array) -> None:
    """Make partners, in place, of the two cells of a mix-up where both are more likely wrong than right."""
    for one in mix_ups:
        pair = [one.column, one.given_as]
        swapped = (given[:, pair] == (0, 1)) & (wrong[:, pair] >= 0.5) & (partners[:, pair] < 0)
        partners[np.ix_(swapped.all(axis=1), pair)] = pair[::-1]
