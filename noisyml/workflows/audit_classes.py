"""What ``audit --noise classes`` computes and writes."""

from noisyml._base.messages import Option, refusal
from noisyml.estimation import ClassEstimate, estimate_noise
from noisyml.review.verified import after_fixes
from noisyml.workflows.inputs import Inputs
from noisyml.workflows.request import CLASSES, first_option

FOR_TAGS = ("tag_groups", "false_positive", "false_negative", "shared_rates", "on_conflict")


def estimate_inputs(inputs: Inputs) -> ClassEstimate:
    """Estimate the confusion matrix of a file that gives each row, or each vote, one class."""
    dataset, options = inputs.dataset, inputs.learning
    if clashing := [name for name in FOR_TAGS if name in options]:
        raise refusal(
            first_option(clashing),
            " is for rows with several tags. Leave it out with ",
            Option("noise", CLASSES),
            ".",
        )
    if inputs.verified is not None:
        options |= {"Y_verified": inputs.verified.cells, "verified_sampling": inputs.verified.sampling}
    X = None if inputs.X is None or inputs.X.shape[1] == 0 else inputs.X  # votes need no features
    estimate = estimate_noise(
        X, inputs.Y, "classes", proba=inputs.proba, row_groups=inputs.row_groups, **options
    )
    return after_fixes(estimate, dataset.labels) if inputs.is_fixed else estimate
