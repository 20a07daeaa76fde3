"""The values that the report's section on wrong rates shows; ``templates/sensitivity.html`` lays them out."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from noisyml import diagnostics
from noisyml.diagnostics.bounds.regret_bound import ALGORITHMS
from noisyml.diagnostics.bounds.sensitivity import final_step
from noisyml.estimation import NoiseEstimate
from noisyml.labels import Labels
from noisyml.losses import Hamming, Loss
from noisyml.noise import NoiseModel
from noisyml.report.sensitivity_plots import plot_prediction_changes, plot_rate_cost, plot_sensitivity

PLOTTED_ERRORS = np.linspace(0, 0.1, 6)  # the errors in every rate along which the bounds are drawn


def sensitivity_section(
    estimate: NoiseEstimate,
    labels: Labels,
    classifier: BaseEstimator | None = None,
    X: Any = None,
    cost: diagnostics.RateCost | None = None,
) -> dict[str, object]:
    """The ``cost`` on these data, the ``bounds`` for the worst data, and the classifier's ``changes``."""
    learner = None if classifier is None else final_step(classifier)
    name, loss = ("ncplug", Hamming()) if learner is None else (learner.learner_, learner.loss_)
    cost_loss, changes = loss if loss.closed_form else Hamming(), None
    if estimate.proba is None:
        cost = None
    elif cost is None or cost.loss != cost_loss.title:
        cost = diagnostics.rate_cost(estimate, labels, loss=cost_loss)
    has_proba = X is not None and hasattr(classifier, "predict_proba")
    if learner is not None and has_proba and _has_same_groups(learner.noise_, estimate):
        table = diagnostics.prediction_changes(classifier, X, estimate=estimate)
        changes = table.iloc[0].to_dict() | {"plot": plot_prediction_changes(table)}
    return {
        "cost": cost,
        "cost_plot": cost and plot_rate_cost(cost, with_tags=False),
        "bounds": _bounds(estimate, name, loss),
        "reason": getattr(learner, "reason_", None),
        "changes": changes,
    }


def _bounds(estimate: NoiseEstimate, learner: str, loss: Loss) -> dict[str, object]:
    is_own = learner in ALGORITHMS and learner != "ncplug"
    algorithm = learner if is_own else diagnostics.plug_in_algorithm(estimate, loss)
    bounds = partial(diagnostics.sensitivity, algorithm, estimate, loss=loss)
    within_intervals, has_forward = bounds(), learner == "forward" and loss.closed_form
    worst = within_intervals.iloc[0].to_dict()
    return {
        "learner": learner,
        "algorithm": algorithm,
        "is_guide": worst["guide"] or learner not in ALGORITHMS,
        "forward": diagnostics.forward_bound(estimate, loss=loss) if has_forward else None,
        "loss": loss.title,
        "worst": worst,
        "curve": plot_sensitivity(bounds(per_target=False, rate_errors=PLOTTED_ERRORS)),
        "costs": plot_sensitivity(within_intervals),
    }


def _has_same_groups(noise: NoiseModel | None, estimate: NoiseEstimate) -> bool:
    """Whether the estimate's intervals can move a learner's ``noise``. No noise fits any groups."""
    models = (estimate.noise if noise is None else noise.for_tags(estimate.tags), estimate.noise)
    own, estimated = ({frozenset(block.columns) for block in model.blocks} for model in models)
    return own == estimated
