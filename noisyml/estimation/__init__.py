"""Noise rates and their intervals, from anchor rows or verified rows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from noisyml.estimation.estimate import NoiseEstimate
from noisyml.estimation.intervals import rows_to_verify
from noisyml.estimation.table import noise_from_rates

if TYPE_CHECKING:
    from noisyml.estimation.procedure import estimate_noise

__all__ = ["NoiseEstimate", "estimate_noise", "noise_from_rates", "rows_to_verify"]


def __getattr__(name: str) -> Any:
    if name == "estimate_noise":  # the only name here that needs torch
        return import_module("noisyml.estimation.procedure").estimate_noise
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
