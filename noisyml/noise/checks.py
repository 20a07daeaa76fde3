"""Checks on the arguments of noise models. Each returns a read-only copy."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml.labels import Tag
from noisyml.noise.blocks import SINGULAR

Rates: TypeAlias = float | NDArray[np.float64]
RatesLike: TypeAlias = ArrayLike | Mapping[Tag, float]  # one for all tags, one per tag, or by name


def _probabilities(values: object, name: str) -> NDArray[np.float64]:
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers in [0, 1], not {values!r}.") from None
    outside = ~((array >= 0) & (array <= 1))
    if outside.any():
        where = f" at position {np.argwhere(outside)[0].tolist()}" if array.ndim else ""
        raise ValueError(f"{name} must be between 0 and 1, in [0, 1], but is {array[outside][0]}{where}.")
    return array


def check_rates(values: object, name: str) -> Rates:
    """One probability, or a row of them."""
    rates = _probabilities(values, name)
    if rates.ndim > 1 or rates.size == 0:
        raise ValueError(f"{name} must be one number or a flat list of them, but has shape {rates.shape}.")
    rates.setflags(write=False)
    return float(rates) if rates.ndim == 0 else rates


def check_matrix(values: object, size: int, name: str) -> NDArray[np.float64]:
    """An invertible, row-stochastic ``size`` × ``size`` matrix."""
    matrix = _probabilities(values, name)
    if matrix.shape != (size, size):
        raise ValueError(f"{name} must have shape {(size, size)}, one row per state, but has {matrix.shape}.")
    sums = matrix.sum(axis=1)
    row = int(np.abs(sums - 1).argmax())
    if abs(sums[row] - 1) > 1e-6:
        raise ValueError(f"Each row of {name} must sum to 1, but row {row} sums to {sums[row]:.6g}.")
    if np.linalg.svd(matrix, compute_uv=False)[-1] < SINGULAR:
        raise ValueError(f"{name} is singular: some true labels cannot be told apart from the given ones.")
    matrix.setflags(write=False)
    return matrix
