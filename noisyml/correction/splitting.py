"""Refusing labels that scikit-learn's cross-validation has damaged on their way to ``fit``.

``cross_val_predict``, when asked for probabilities or scores, turns Y into a bare array and renumbers each
column's values from 0. What arrives looks like any other array, so only the caller can tell them apart.
"""

import inspect
import warnings
from collections.abc import Iterable
from types import FrameType

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.labels import LabelsLike, as_labels, name_some

_ADVICE = "Use noisyml.evaluation.cross_val_predict, which takes the same arguments and keeps Y as it is."
_CAUSE = "For probabilities and scores, scikit-learn's cross_val_predict"


def check_split_labels(
    Y: LabelsLike, Y_verified: LabelsLike | None, named_in_settings: Iterable[str]
) -> None:
    """Raise where scikit-learn's splitting has made ``Y`` or ``Y_verified`` mean something else.

    ``named_in_settings`` are the learner's parameters that refer to tags by name.
    """
    caller = _splitting_caller()
    if caller is None or not isinstance(Y, np.ndarray):
        return
    if caller.f_locals.get("method", "predict") != "predict":
        _check_renumbered(np.asarray(caller.f_locals["y"]), Y_verified, list(named_in_settings))
    if isinstance(Y_verified, pd.DataFrame | pd.Series) and len(Y_verified) != len(Y):
        raise ValueError(
            "Y_verified holds only some of the rows, so cross-validation cannot split it with them. Give it "
            "Y's shape, with NaN where nobody checked."
        )


def _splitting_caller() -> FrameType | None:
    """The innermost call in which scikit-learn fits one fold."""
    frame = inspect.currentframe()
    while frame is not None and not (
        frame.f_code.co_name in ("_fit_and_predict", "_fit_and_score")
        and frame.f_globals["__name__"].startswith("sklearn.")
    ):
        frame = frame.f_back
    return frame


def _check_renumbered(codes: NDArray[np.integer], Y_verified: LabelsLike | None, named: list[str]) -> None:
    if codes.ndim != 2 or codes.max() > 1:
        raise ValueError(
            f"{_CAUSE} renumbers the values of Y, so Y must be a 0/1 matrix, without text or unknown cells. "
            f"{_ADVICE}"
        )
    if Y_verified is not None and not isinstance(Y_verified, np.ndarray) and _has_names(Y_verified):
        named = [*named, "Y_verified"]
    if named:
        raise ValueError(
            f"{_CAUSE} drops the names of Y's tags, so those in {' and '.join(named)} cannot be matched to "
            f"its columns. {_ADVICE}"
        )
    if constant := np.flatnonzero(~codes.any(axis=0)).tolist():
        warnings.warn(
            f"{_CAUSE} turns a tag that is always on into one that is never on. That may have happened to "
            f"column {name_some(constant)} of Y. {_ADVICE}",
            stacklevel=2,
        )


def _has_names(Y: LabelsLike) -> bool:
    try:
        return as_labels(Y).named
    except ValueError:  # reading it as verified labels says what is wrong, if anything is
        return False
