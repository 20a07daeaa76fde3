"""What several codings share: corrected targets, their range, and their objective."""

from dataclasses import replace

import numpy as np

from noisyml._base.types import Array
from noisyml.correction.supervision import Supervision
from noisyml.cpe.objectives import Logistic
from noisyml.losses import Hamming
from noisyml.noise import NoiseModel

# The true probabilities that are near enough to 1/2 for the ridge to be chosen by. A narrower band is closer
# to the Hamming loss, and has fewer rows in it; half-widths from 0.05 to 0.35 choose nearly the same ridges.
DECISIVE = (0.25, 0.75)


def flip_rates(noise: NoiseModel, learner: str) -> tuple[Array, Array]:
    """The false-positive and false-negative rate of each tag, for a learner that needs independent tags."""
    if not noise.flips_tags_independently:
        raise ValueError(
            f"{learner} works only with independent flipping noise (IFN), not with this "
            f"{type(noise).__name__}. Use NCOC or NoisyClassifier."
        )
    matrices = np.array([block.matrix for block in sorted(noise.blocks, key=lambda block: block.columns)])
    return matrices[:, 0, 1], matrices[:, 1, 0]


def flip_targets(supervision: Supervision, learner: str) -> tuple[Array, Array | None]:
    """t = (ỹ − a) / (1 − a − b), with no matrix inverted, and which cells are known (None if all are)."""
    a, b = (rates.astype(np.float32) for rates in flip_rates(supervision.noise, learner))
    labels = supervision.labels
    targets, known = supervision.overrule((labels.values - a) / (1 - a - b) * labels.known, labels.known)
    return targets, None if labels.complete else known


def target_range(targets: Array) -> tuple[float, float]:
    """The targets' range, widened to hold 0 and 1."""
    if not np.isfinite(targets).all():
        raise ValueError("The corrected targets overflow under this much noise. Use NoisyClassifier.")
    return min(0.0, float(targets.min())), max(1.0, float(targets.max()))


def binary_objective(supervision: Supervision, targets: Array, known: Array | None) -> Logistic:
    mask = None if known is None else supervision.tensor(known)[:, None]
    return Logistic(supervision.tensor(targets)[:, None], mask)


def given_targets(supervision: Supervision) -> tuple[Array, Array]:
    """The given labels and which are known. A verified cell counts as the label it would have on average."""
    labels, verified = supervision.labels, supervision.verified
    if verified is None:
        return labels.values, labels.known
    a, b = flip_rates(supervision.noise, "NCPLUG")
    expected = np.where(verified.values, np.float32(1 - b), np.float32(a))
    return np.where(verified.known, expected, labels.values), labels.known | verified.known


def given_objective(supervision: Supervision) -> Logistic:
    targets, known = given_targets(supervision)
    return binary_objective(supervision, targets, None if supervision.labels.complete else known)


def for_hamming(objective: Logistic, supervision: Supervision, off: Array, on: Array) -> Logistic:
    """``objective``, with its ridge chosen by the corrected Hamming loss at thresholds around 1/2.

    ``off`` and ``on`` are each tag's mean target where it is truly off, and on. The log-loss of noisy labels
    is mostly that of rows far from the decision, whose labels are all noise, and so asks for too strong a
    ridge. Without noise the objective stays as it is.
    """
    if not off.any() and (on == 1).all():
        return objective
    band = np.sort(off + np.outer(DECISIVE, on - off), axis=0)
    return replace(objective, band=supervision.tensor(band.astype(np.float32)))


def ridge_proxy(supervision: Supervision, low: float, span: float) -> Logistic:
    """The tags' own targets on the scale of the F1 statistics, to choose their ridge by.

    The decoder adds a tag's statistics over the sizes, and most of their noise cancels in that sum.
    """
    targets, known = supervision.targets(Hamming())
    return binary_objective(supervision, ((targets - low) / span).clip(0, 1), known)
