"""The values that the report's section on wrong rates shows; ``templates/sensitivity.html`` lays them out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from noisyml.diagnostics import (
    RateCost,
    forward_bound,
    plug_in_algorithm,
    prediction_changes,
    rate_cost,
    sensitivity,
)
from noisyml.diagnostics.bounds.rate_cost import leading_shares, loss_text
from noisyml.diagnostics.bounds.regret_bound import ALGORITHMS
from noisyml.diagnostics.bounds.sensitivity import final_step
from noisyml.estimation import NoiseEstimate
from noisyml.labels import Labels
from noisyml.losses import Hamming, Loss
from noisyml.noise import Block
from noisyml.report.cost_plots import plot_rate_cost
from noisyml.report.figures import data_uri
from noisyml.report.sensitivity_plots import plot_prediction_changes, plot_sensitivity

if TYPE_CHECKING:  # it loads torch
    from noisyml.cpe.data.features import FeaturesLike

PLOTTED_ERRORS = np.linspace(0, 0.1, 6)  # the errors in every rate along which the bounds are drawn


def sensitivity_section(
    estimate: NoiseEstimate,
    labels: Labels,
    classifier: BaseEstimator | None = None,
    X: "FeaturesLike | None" = None,
    cost: RateCost | None = None,
) -> dict[str, object]:
    """The ``cost`` on these data, the ``bounds`` for the worst data, and the classifier's ``changes``."""
    learner = None if classifier is None else final_step(classifier)
    loss = Hamming() if learner is None else learner.loss_
    return {
        "cost": None
        if estimate.proba is None
        else _cost(estimate, labels, loss if loss.closed_form else Hamming(), cost),
        "bounds": _bounds(estimate, "ncplug" if learner is None else learner.learner_, loss),
        "reason": getattr(learner, "reason_", None),
        "changes": _changes(estimate, classifier, X),
    }


def _cost(estimate: NoiseEstimate, labels: Labels, loss: Loss, cost: RateCost | None) -> dict[str, object]:
    if cost is None or cost.loss != loss.title:
        cost = rate_cost(estimate, labels, loss=loss)
    return {
        "loss": cost.loss,
        "likely": loss_text(cost.likely),
        "at_most": None if cost.says_nothing else loss_text(cost.at_most),
        "tags": leading_shares(cost),
        "advice": cost.advice(),
        "plot": data_uri(plot_rate_cost(cost, with_tags=False)),
    }


def _bounds(estimate: NoiseEstimate, learner: str, loss: Loss) -> dict[str, object]:
    algorithm = (
        learner if learner in ALGORITHMS and learner != "ncplug" else plug_in_algorithm(estimate, loss)
    )
    within_intervals = sensitivity(algorithm, estimate, loss=loss)
    along_errors = sensitivity(algorithm, estimate, loss=loss, per_target=False, rate_errors=PLOTTED_ERRORS)
    worst = within_intervals.iloc[0].to_dict()
    return {
        "learner": learner,
        "algorithm": algorithm,
        "is_guide": worst["guide"] or learner not in ALGORITHMS,
        "forward": forward_bound(estimate, loss=loss) if learner == "forward" and loss.closed_form else None,
        "loss": loss.title,
        "worst": worst,
        "curve": data_uri(plot_sensitivity(along_errors)),
        "costs": data_uri(plot_sensitivity(within_intervals)),
    }


def _changes(
    estimate: NoiseEstimate, classifier: BaseEstimator | None, X: "FeaturesLike | None"
) -> dict[str, object] | None:
    """The measured side, for a classifier with probabilities and the same groups as the estimate."""
    if classifier is None or X is None or not hasattr(classifier, "predict_proba"):
        return None
    own = final_step(classifier).noise_
    if own is not None and _groups(own.for_tags(estimate.tags).blocks) != _groups(estimate.noise.blocks):
        return None
    table = prediction_changes(classifier, X, estimate=estimate)
    return table.iloc[0].to_dict() | {"plot": data_uri(plot_prediction_changes(table))}


def _groups(blocks: Sequence[Block]) -> set[frozenset[int]]:
    return {frozenset(block.columns) for block in blocks}
