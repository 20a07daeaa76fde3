"""Evidence in, one ``Estimate`` out: noise rates, their intervals, and each label's chance of being wrong.

``procedure`` runs an estimate from start to end. Tags, votes (``annotators``) and ``classes`` each have a
likelihood of their own, and share the rest: the ``evidence``, the ``sources`` that one step combines, what
``verified`` rows measure, and the ``estimate``.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from noisyml._stats.intervals import rows_to_verify
from noisyml.estimation.annotators import VoteAnalysis
from noisyml.estimation.classes import ClassEstimate
from noisyml.estimation.estimate import Estimate
from noisyml.estimation.figures import ErrorCount
from noisyml.estimation.rates.table import noise_from_rates
from noisyml.estimation.tags.estimate import NoiseEstimate
from noisyml.estimation.witness.record import Witness

if TYPE_CHECKING:
    from noisyml.estimation.known import estimate_from_rates
    from noisyml.estimation.procedure import estimate_noise

__all__ = [
    "ClassEstimate",
    "ErrorCount",
    "Estimate",
    "NoiseEstimate",
    "VoteAnalysis",
    "Witness",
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
