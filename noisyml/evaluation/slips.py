"""Which of a fitted model's noise rates may correct its scores.

A correction undoes slips, which fall on any row alike. Rates that verified rows or votes measured over all
rows also hold close calls. Those fall where the model errs too, so undoing them as slips can make a score
far too good, or impossible.
"""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from noisyml._base.messages import VERIFIED, Message, Option, Phrase
from noisyml.estimation import ClassEstimate, NoiseEstimate, noise_from_rates
from noisyml.evaluation.scorer import final_learner
from noisyml.noise import NoiseModel

NOT_SLIPS = (
    "The model's rates come from {}, and include close calls on hard rows, which no rate can correct for."
)
ONLY_SLIPS = (
    "The model's verified rows showed close calls on hard rows, which no rate can correct for. So only the "
    "slips that its anchors showed are corrected, and the true scores may be far from these."
)
NO_SLIPS = "The model knows of no slips to correct for. That does not rule out close calls on hard rows."


def noise_for_scores(model: BaseEstimator) -> tuple[NoiseModel | pd.DataFrame | None, str]:
    """The part of a fitted model's noise that its scores can be corrected for, as ``noisyml evaluate`` does.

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
    if isinstance(estimate, ClassEstimate):
        if estimate.is_measured or (estimate.given.n_votes > 1).any():
            return None, NOT_SLIPS.format("verified rows" if estimate.is_measured else "votes")
        return (noise, "") if estimate.shows_slips else (None, NO_SLIPS)
    if isinstance(estimate, NoiseEstimate) and estimate.votes is not None:
        return None, NOT_SLIPS.format("votes")
    why = ""
    if isinstance(estimate, NoiseEstimate) and estimate.errs_on_hard_rows:
        slips = [min(rate.estimate, (rate.unverified or rate).estimate) for rate in estimate.entries]
        rates = estimate.rates[["target", "parameter"]].assign(estimate=slips)
        noise, why = noise_from_rates(rates, tags=estimate.tags), ONLY_SLIPS
    matrices = [noise.to_numpy()] if isinstance(noise, pd.DataFrame) else [one.matrix for one in noise.blocks]
    if all((np.diagonal(matrix) == 1).all() for matrix in matrices):
        return None, NOT_SLIPS.format("verified rows") if why else NO_SLIPS
    return noise, why
