"""The values that the report's section on wrong rates shows; ``templates/sensitivity.html`` lays them out."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from noisyml import diagnostics
from noisyml.diagnostics.bounds.given_rates import as_model, loss_for
from noisyml.diagnostics.bounds.rate_cost import title_of
from noisyml.diagnostics.bounds.regret_bound import ALGORITHMS
from noisyml.diagnostics.bounds.sensitivity import final_step, loss_of
from noisyml.estimation import Estimate, NoiseEstimate
from noisyml.labels import Labels
from noisyml.losses import Hamming, Loss
from noisyml.noise import NoiseModel
from noisyml.report.sensitivity_plots import MOST_BARS, plot_prediction_changes

SHOWN_ERRORS = np.linspace(0.02, 0.1, 5)  # the errors in every rate for which the bounds are listed


def sensitivity_section(
    estimate: Estimate,
    labels: Labels,
    classifier: BaseEstimator | None = None,
    X: Any = None,
    cost: diagnostics.RateCost | None = None,
) -> dict[str, object]:
    """The ``cost`` on these data, the ``bounds`` for the worst data, and the classifier's ``changes``."""
    learner = None if classifier is None else final_step(classifier)
    name, loss = (
        ("ncplug", loss_for(as_model(estimate), None))
        if learner is None
        else (learner.learner_, loss_of(learner))
    )
    is_decided = isinstance(loss, str) or loss.closed_form or estimate.is_one_class
    cost_loss, changes = loss if is_decided else Hamming(), None
    if estimate.proba is None:
        cost = None
    elif cost is None or cost.loss != title_of(cost_loss):
        cost = diagnostics.rate_cost(estimate, labels, loss=cost_loss)
    has_proba = X is not None and hasattr(classifier, "predict_proba")
    if learner is not None and has_proba and _has_same_groups(learner.noise_, estimate):
        table = diagnostics.prediction_changes(classifier, X, estimate=estimate)
        changes = table.iloc[0].to_dict() | {"plot": plot_prediction_changes(table)}
    return {
        "cost": cost,
        "bounds": None if isinstance(loss, str) else _bounds(estimate, name, loss),
        "reason": getattr(learner, "reason_", None),
        "changes": changes,
    }


def _bounds(estimate: Estimate, learner: str, loss: Loss) -> dict[str, object]:
    is_own = learner in ALGORITHMS and learner != "ncplug"
    algorithm = learner if is_own else diagnostics.plug_in_algorithm(estimate, loss)
    bounds = partial(diagnostics.sensitivity, algorithm, estimate, loss=loss)
    within_intervals, has_forward = bounds(), learner == "forward" and loss.closed_form
    worst, own = within_intervals.iloc[0].to_dict(), within_intervals.query("scope != 'all'")
    return {
        "learner": learner,
        "algorithm": algorithm,
        "is_guide": worst["guide"] or learner not in ALGORITHMS,
        "forward": diagnostics.forward_bound(estimate, loss=loss) if has_forward else None,
        "loss": loss.title,
        "worst": worst,
        "curve": bounds(per_target=False, rate_errors=SHOWN_ERRORS).to_dict("records"),
        "costs": []
        if estimate.is_one_class
        else own.nlargest(MOST_BARS, "sharp_noise_term").to_dict("records"),
    }


def _has_same_groups(noise: NoiseModel | None, estimate: Estimate) -> bool:
    """Whether the estimate's intervals can move a learner's ``noise``. No noise fits any groups."""
    if not isinstance(estimate, NoiseEstimate):
        return True
    models = (estimate.noise if noise is None else noise.for_tags(estimate.tags), estimate.noise)
    own, estimated = ({frozenset(block.columns) for block in model.blocks} for model in models)
    return own == estimated
