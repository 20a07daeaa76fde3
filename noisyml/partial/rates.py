"""How often a false tag is a candidate."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from noisyml.labels import Labels
from noisyml.noise import IFN

MAX_RATE = 0.95  # the cap on a counted rate: the corrections divide by 1 − ρ


def one_sided_noise(false_positive: ArrayLike | None, given: Labels, verified: Labels) -> IFN:
    """The model with the stated rates, or with counted ones where ``false_positive`` is None."""
    rates = count_false_positives(given, verified) if false_positive is None else false_positive
    return IFN(rates, 0.0).for_tags(given.tags)


def count_false_positives(given: Labels, verified: Labels) -> NDArray[np.float64]:
    """Each tag's ρ = (s − p) / (1 − p), where s is its frequency in the unchecked cells and p its true one.

    Since no true tag is missing, the likeliest p is s times the share of verified candidates that are true.
    That uses all rows, and so errs far less than the share of false candidates among the verified rows alone.
    Where it lies two standard errors above the verified rows' own frequency, those rows came without their
    original candidates, and their own frequency is taken.
    """
    unchecked = given.known & ~verified.known
    s = (given.values * unchecked).sum(axis=0) / np.maximum(unchecked.sum(axis=0), 1)
    judged = (given.values == 1) & verified.known
    right, count = (verified.values * judged).sum(axis=0), judged.sum(axis=0)
    pooled = right.sum() / count.sum() if count.any() else 1.0
    p = s * (right + pooled) / (count + 1)
    on, n = verified.values.sum(axis=0), verified.known.sum(axis=0)
    implausible = n * p - on > 2 * np.sqrt(n * p * (1 - p))
    p = np.where(implausible, on / np.maximum(n, 1), p)
    return ((s - p) / np.maximum(1 - p, 1e-12)).clip(0, MAX_RATE)
