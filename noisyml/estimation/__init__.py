"""Noise rates and their intervals, from anchor rows or verified rows.

``procedure`` runs an estimate from start to end. Each source of evidence has a subpackage: ``anchors`` for
the rows that the features make surest, ``verified`` for cells whose true label was checked, and
``annotators`` for several votes per row. ``classes`` does the same job for one class per row.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from noisyml.estimation.annotators import VoteAnalysis
from noisyml.estimation.classes import ClassEstimate
from noisyml.estimation.errors import ErrorCount
from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.intervals import rows_to_verify
from noisyml.estimation.table import noise_from_rates

if TYPE_CHECKING:
    from noisyml.estimation.known import estimate_from_rates
    from noisyml.estimation.procedure import estimate_noise

__all__ = [
    "ClassEstimate",
    "ErrorCount",
    "NoiseEstimate",
    "VoteAnalysis",
    "estimate_from_rates",
    "estimate_noise",
    "noise_from_rates",
    "rows_to_verify",
]

# The names that need torch, and their modules.
_LAZY = {"estimate_from_rates": "known", "estimate_noise": "procedure"}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
