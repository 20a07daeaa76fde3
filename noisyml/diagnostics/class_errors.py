"""List the rows whose one class is probably wrong, with the class to give instead."""

from numbers import Real

import numpy as np
import pandas as pd

from noisyml.estimation import ClassEstimate
from noisyml.labels.classes import (
    UNKNOWN,
    ClassesLike,
    ClassLabels,
    as_classes,
    find_classes,
    with_verified_classes,
)
from noisyml.labels.core import describe_row


def find_class_errors(
    estimate: ClassEstimate,
    y: ClassesLike | None = None,
    *,
    min_probability: float = 0.5,
    Y_verified: ClassesLike | None = None,
    by_position: bool = False,
) -> pd.DataFrame:
    """The rows whose class is probably wrong, likeliest first: ``find_label_errors`` for one class per row.

    Parameters
    ----------
    estimate : ClassEstimate
        The result of ``estimate_noise(X, y, model="classes")``.
    y : array-like or Votes, default=None
        The labels that the estimate was made from. They are checked against it, and their index names the
        rows. None takes the estimate's own.
    min_probability : float, default=0.5
        The least probability to list; 0 lists every row that has a class.
    Y_verified : array-like of shape (n_rows,), default=None
        Checked rows. These and the estimate's own have probability 0 or 1.
    by_position : bool, default=False
        Whether to name the rows by their positions even if the labels have an index.

    Returns
    -------
    DataFrame
        row, given, suggested (the likeliest other class) and probability (that the given class is wrong).

    Examples
    --------
    >>> from noisyml import estimate_noise
    >>> proba = [[0.999, 0.001]] * 50 + [[0.001, 0.999]] * 50
    >>> estimate = estimate_noise(None, ["cat"] * 51 + ["dog"] * 49, "classes", proba=proba)
    >>> find_class_errors(estimate)[["row", "given", "suggested"]].values.tolist()
    [[50, 'cat', 'dog']]
    """
    if not isinstance(min_probability, Real) or not 0 <= float(min_probability) <= 1:
        raise ValueError(f"min_probability must be between 0 and 1, but is {min_probability!r}.")
    labels = estimate.given if y is None else read_classes(estimate, y)
    labels, verified = with_verified_classes(labels, Y_verified)
    rows = np.flatnonzero(labels.given != UNKNOWN)
    others = estimate.posterior[rows]
    others[np.arange(len(rows)), estimate.given.given[rows]] = -1
    best = find_classes(estimate.classes, labels.classes)[others.argmax(axis=1)]  # an answer may add a class
    # The others' sum keeps its precision where 1 less the given class's probability would round to 0.
    probability = others.sum(axis=1, where=others > 0, dtype=np.float64).clip(max=1)
    given, answers = labels.given[rows], verified[rows]
    is_corrected = (answers != UNKNOWN) & (answers != given)
    table = pd.DataFrame(
        {
            "row": rows if by_position else labels.row_ids.take(rows),
            "given": labels.classes[given],
            "suggested": labels.classes[np.where(is_corrected, answers, best)],
            "probability": np.where(answers == UNKNOWN, probability, is_corrected),
        }
    )
    table = table[table["probability"] >= min_probability]
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


def read_classes(estimate: ClassEstimate, y: ClassesLike) -> ClassLabels:
    """``y``, checked to be the labels that the estimate was made from."""
    labels, own = as_classes(y).with_classes(estimate.classes), estimate.given
    if labels.n_rows != own.n_rows:
        raise ValueError(
            f"y has {labels.n_rows:,} rows, but the estimate was made from {own.n_rows:,}. Pass the same "
            "labels."
        )
    if len(changed := np.flatnonzero(labels.given != own.given)):
        raise ValueError(
            f"y differs in {len(changed):,} rows from the labels that the estimate was made from, first in "
            f"{describe_row(changed[0], labels.index)}. Pass the same rows in the same order."
        )
    return labels
