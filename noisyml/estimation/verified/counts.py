"""Rates and exact intervals from the errors counted among randomly verified cells."""

from dataclasses import replace

import numpy as np

from noisyml.estimation.intervals import TAIL, clopper_pearson
from noisyml.estimation.rate import Rate

# From this many verified cells on, they replace the anchors as a rate's evidence. A judgement: with fewer,
# even a count of no errors leaves a 95% interval that is more than a third wide.
ENOUGH_VERIFIED = 10


def with_verified(rate: Rate) -> Rate:
    """Let a rate's verified cells set its interval, and keep its estimate inside that interval.

    Parameters
    ----------
    rate : Rate
        With its ``verified`` counts, and with a ``posterior`` if anchors were used too.

    Returns
    -------
    Rate
        With the evidence "verified". It is unchanged if it is fixed, has no verified cell, or has fewer than
        ``ENOUGH_VERIFIED`` and a narrower interval from its anchors.
    """
    errors, cells = rate.verified
    if rate.evidence == "fixed" or cells == 0:
        return rate
    lower, upper = map(float, clopper_pearson(errors, cells, 2 * TAIL))
    if (
        cells < ENOUGH_VERIFIED
        and rate.posterior is not None
        and upper - lower > np.ptp(rate.interval(1 - 2 * TAIL))
    ):
        return rate
    estimate = errors / cells
    if rate.posterior is not None:  # the curve and the other tags steady a small count
        estimate = float(rate.posterior[0] @ rate.posterior[1]) * bool(errors > 0 or rate.estimate > 0)
    return replace(rate, estimate=min(max(estimate, lower), upper), evidence="verified", n_anchors=cells)
