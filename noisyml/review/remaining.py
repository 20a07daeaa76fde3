"""An estimate for data whose checked rows were fixed."""

from noisyml.estimation import Estimate
from noisyml.labels import Labels


def after_fixes(estimate: Estimate, labels: Labels) -> Estimate:
    """Turn an estimate from ``Verified.as_drawn`` into one of the labels as they are now.

    Parameters
    ----------
    estimate : Estimate
        From the labels as they were drawn, and the answers.
    labels : Labels
        The same rows' labels today.

    Returns
    -------
    Estimate
        With the same rates. Its ``errors`` and its label errors leave out what was fixed.
    """
    return estimate.after_fixes(labels)
