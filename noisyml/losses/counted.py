"""Macro and micro F1. They are ratios of counts over all rows, so no ``Loss`` of one row stands for them."""

import numpy as np

from noisyml._base.types import Array

MACRO_F1, MICRO_F1 = "macro_f1", "micro_f1"


def is_counted(loss: object) -> bool:
    return isinstance(loss, str) and loss in (MACRO_F1, MICRO_F1)


def ratio(part: Array, whole: Array, if_empty: float = 0.0) -> Array:
    """``part / whole``, and ``if_empty`` where the whole is not positive."""
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), if_empty)
