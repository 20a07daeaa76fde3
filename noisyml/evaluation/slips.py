"""Which of a fitted model's noise rates may correct its scores.

A correction undoes slips, which fall on any row alike. Rates that verified rows or votes measured over all
rows also hold close calls. Those fall where the model errs too, so undoing them as slips can make a score
far too good, or impossible.
"""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from noisyml._base.messages import VERIFIED, Message, Option, Phrase
from noisyml.estimation import ClassEstimate
from noisyml.evaluation.scorer import final_learner
from noisyml.noise import NoiseModel

NOT_SLIPS = (
    "The model's rates come from {}, and include close calls on hard rows, which no rate can correct for."
)
ONLY_SLIPS = (
    "The model's verified rows also count close calls on hard rows, which no rate can correct for. So only "
    "the slips that its anchors showed are corrected, and the true scores may be far from these."
)
NO_SLIPS = "The model knows of no slips to correct for. That does not rule out close calls on hard rows."


def noise_for_scores(model: BaseEstimator) -> tuple[NoiseModel | pd.DataFrame | None, str]:
    """The part of a fitted model's noise that its scores can be corrected for.

    Parameters
    ----------
    model : classifier or Pipeline
        A fitted learner that has a ``noise_``.

    Returns
    -------
    noise : NoiseModel, DataFrame or None
        For ``evaluate_model``; a confusion matrix if the model has one class per row. None if nothing can be
        corrected.
    why : str
        Why that is not ``noise_``; empty if it is.
    """
    learner = final_learner(model)
    noise, estimate = getattr(learner, "noise_", None), getattr(learner, "estimate_", None)
    if not isinstance(noise, NoiseModel | pd.DataFrame):
        raise ValueError(
            Message(
                "This model has no noise rates to correct the scores with. Pass ",
                VERIFIED,
                " with checked rows, ",
                Option("noise"),
                " with the rates.csv of an audit",
                Phrase(".", Message(", or ", Option("clean"), " if the labels are right.")),
            )
        )
    source = "votes"
    if estimate is not None and any(rate.evidence == "verified" for rate in estimate.entries):
        source = "verified rows"
    if isinstance(estimate, ClassEstimate):
        if not estimate.holds_only_slips:
            return None, NOT_SLIPS.format("verified rows" if estimate.is_measured else source)
        return (noise, "") if estimate.shows_slips else (None, NO_SLIPS)
    slips = noise if isinstance(noise, pd.DataFrame) else noise.slips
    matrices = [slips.to_numpy()] if isinstance(slips, pd.DataFrame) else [one.matrix for one in slips.blocks]
    if all((np.diagonal(matrix) == 1).all() for matrix in matrices):
        return None, NO_SLIPS if slips is noise else NOT_SLIPS.format(source)
    return slips, "" if slips is noise else ONLY_SLIPS
