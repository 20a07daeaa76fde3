"""What ``audit --noise classes`` computes and writes."""

from collections.abc import Callable
from pathlib import Path

from noisyml.diagnostics.class_errors import find_class_errors
from noisyml.estimation.classes import ClassEstimate
from noisyml.estimation.classes.procedure import estimate_classes
from noisyml.readers.spreadsheet import write_table
from noisyml.report.classes import write_class_report
from noisyml.review.remaining import classes_after_fixes
from noisyml.review.sheets.fixes import fixes_table
from noisyml.workflows.inputs import Inputs

REPORT, RATES, ERRORS = "report.html", "rates.csv", "label_errors.csv"
MIX_UPS, ANNOTATORS = "mix_ups.csv", "annotators.csv"
FOR_TAGS = ("tag_groups", "false_positive", "false_negative", "shared_rates", "on_conflict")


def estimate_inputs(inputs: Inputs) -> ClassEstimate:
    """Estimate the confusion matrix of a file that gives each row, or each vote, one class."""
    dataset, options = inputs.dataset, inputs.learning
    if clashing := [name for name in FOR_TAGS if name in options]:
        raise ValueError(f"{clashing[0]} is for rows with several tags. Leave it out with --noise classes.")
    if inputs.verified is not None:
        options |= {"Y_verified": inputs.verified.cells, "verified_sampling": inputs.verified.sampling}
    X = None if inputs.X is None or inputs.X.shape[1] == 0 else inputs.X  # votes need no features
    estimate = estimate_classes(X, inputs.Y, proba=inputs.proba, row_groups=inputs.row_groups, **options)
    return classes_after_fixes(estimate, dataset.labels) if inputs.is_fixed else estimate


def write_class_audit(
    inputs: Inputs,
    estimate: ClassEstimate,
    folder: Path,
    min_probability: float,
    thumbnail: Callable[[int], str | None] | None = None,
) -> int:
    """Write the report and the tables into ``folder``; return the number of suspect rows."""
    errors = find_class_errors(estimate, min_probability=min_probability, by_position=True)
    write_table(fixes_table(errors, inputs.dataset, inputs.texts), folder / ERRORS)
    write_table(estimate.rates, folder / RATES)
    write_table(estimate.mix_ups, folder / MIX_UPS)
    if (annotators := estimate.annotators) is not None:
        write_table(annotators, folder / ANNOTATORS)
    write_class_report(estimate, folder / REPORT, texts=inputs.texts, thumbnail=thumbnail)
    return len(errors)
