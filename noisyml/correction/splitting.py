"""What scikit-learn's cross-validation may have done to the labels on their way to ``fit``.

For probabilities or scores, ``cross_val_predict`` turns Y into a bare array of ints, and renumbers each
column's values from 0. It then fits a clone, and asks it for those. Unless all three hold (a bare array of
ints, a clone, a call for probabilities or scores), Y is as the user wrote it, and is matched by position.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from noisyml._base.messages import note
from noisyml.labels import LabelsLike, as_labels, name_some
from noisyml.losses import Loss
from noisyml.noise import NoiseModel

TAG_SETTINGS = ("noise", "loss", "tag_groups", "false_positive", "false_negative")  # these can name tags
_ADVICE = "Use noisyml.evaluation.cross_val_predict, which takes the same arguments and keeps Y as it is."
_CAUSE = "For probabilities and scores, scikit-learn's cross_val_predict"


@dataclass(frozen=True)
class Renumbering:
    """What is wrong if the labels were renumbered: a ``refusal``, or tags that are ``never_on``."""

    refusal: str = ""
    never_on: tuple[int, ...] = ()

    @classmethod
    def suspect(cls, Y: object, Y_verified: LabelsLike | None, settings: Mapping[str, object]) -> Self:
        if type(Y) is not np.ndarray or Y.dtype != int or not Y.size:
            return cls()
        if Y.ndim != 2 or Y.max() > 1:
            return cls(
                f"{_CAUSE} renumbers the values of Y, so Y must be a 0/1 matrix, without text or unknown "
                f"cells. {_ADVICE}"
            )
        named = [name for name in TAG_SETTINGS if _names_tags(settings.get(name))]
        named += ["Y_verified"] * _has_names(Y_verified)
        if named and Y.shape[1] > 1:
            return cls(
                f"{_CAUSE} drops the names of Y's tags, so those in {' and '.join(named)} cannot be matched "
                f"to its columns. {_ADVICE} In other searches and cross-validations, give Y as a frame, or "
                "as floats to match by position."
            )
        return cls(never_on=tuple(np.flatnonzero(~Y.any(axis=0)).tolist()))

    def check_scores(self) -> None:
        """Refuse probabilities or scores that may be those of other tags."""
        if self.refusal:
            raise ValueError(self.refusal)
        if self.never_on:
            note(
                f"{_CAUSE} turns a tag that is always on into one that is never on. That may have happened "
                f"to column {name_some(self.never_on)} of Y. {_ADVICE}"
            )


def check_split_rows(Y: Any, Y_verified: LabelsLike | None) -> None:
    """A fold's rows without names are numbered anew, so the index of a few verified rows means others."""
    lacks_row_names = isinstance(Y, np.ndarray | list) or issparse(Y)
    if not (lacks_row_names and isinstance(Y_verified, pd.DataFrame | pd.Series)):
        return
    if len(Y_verified) == (len(Y) if isinstance(Y, list) else Y.shape[0]):
        return
    problem = (
        "Y_verified holds only some of the rows, so cross-validation cannot split it with them. Give it Y's "
        "shape, with NaN where nobody checked."
    )
    if isinstance(Y, np.ndarray):
        raise ValueError(problem)
    note("If these rows are a fold, the verified ones are misplaced: ", problem)


def _names_tags(setting: object) -> bool:
    """Whether a learner's setting refers to any tag by its name."""
    if isinstance(setting, NoiseModel):
        return _names_tags([setting.tags, getattr(setting, "tag_groups", None)])
    if isinstance(setting, Loss):
        return _names_tags(setting.own_tags())
    if isinstance(setting, Mapping | pd.Series):
        return _names_tags(list(setting.keys()))
    return isinstance(setting, list | tuple) and any(
        isinstance(part, str) or _names_tags(part) for part in setting
    )


def _has_names(Y: LabelsLike | None) -> bool:
    try:
        return Y is not None and not isinstance(Y, np.ndarray) and as_labels(Y).named
    except ValueError:  # reading it as verified labels says what is wrong, if anything is
        return False
