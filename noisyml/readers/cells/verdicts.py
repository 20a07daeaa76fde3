"""Cells that answer a question with yes or no."""

import numpy as np

from noisyml.labels.matrix import cell_value
from noisyml.readers.cells.values import value_key

VERDICTS = {
    "accept": "reject",
    "accepted": "rejected",
    "correct": "incorrect",
    "right": "wrong",
    "approved": "denied",
}
_NO_VERDICT = ("ignore", "ignored", "skip", "skipped", "unsure")


def verdict_of(cell: object) -> float:
    """1 for a yes, 0 for a no, NaN for neither, and infinity for a cell that is no answer."""
    key = value_key(cell)
    if key in VERDICTS or key in VERDICTS.values():
        return float(key in VERDICTS)
    if key in _NO_VERDICT:
        return np.nan
    return np.inf if isinstance(cell, list | dict | np.ndarray) else cell_value(cell)
