"""An audit of a data file: its report, rates, label errors and a sample to check."""

import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from noisyml._base import progress
from noisyml._base.files import all_or_none, check_output, numbered_names, real_path
from noisyml._base.messages import note
from noisyml.cpe.data.features import RowSource
from noisyml.diagnostics import RateCost, find_label_errors
from noisyml.estimation import NoiseEstimate, estimate_noise
from noisyml.estimation.classes import ClassEstimate
from noisyml.estimation.known import estimate_from_rates
from noisyml.features.pictures import thumbnail_uri
from noisyml.labels import ReviewPlan
from noisyml.labels.classes import has_one_class_per_row
from noisyml.readers.spreadsheet import write_table
from noisyml.report.page import write_report
from noisyml.report.tables import consensus_table, copies_table
from noisyml.review.plan import plan_review
from noisyml.review.remaining import after_fixes
from noisyml.review.sheets.fixes import fixes_table, is_reviewed
from noisyml.review.sheets.to_check import FEWEST_ROWS, check_sheet, is_filled_in, sample_size
from noisyml.storage.audit_file import AUDIT_FILE, Audit, data_checksum, save_audit
from noisyml.streaming.processes import join_team
from noisyml.workflows import audit_classes
from noisyml.workflows.findings import Findings, cost_of, describe_estimate
from noisyml.workflows.inputs import CLASSES, NO_NOISE, DataSummary, Inputs, Request

REPORT, RATES, ERRORS, SAMPLE = "report.html", "rates.csv", "label_errors.csv", "to_check.csv"
ANNOTATORS, CONSENSUS, COPIES = "annotators.csv", "consensus.csv", "copies.csv"
REVIEWED = "label_errors_reviewed.csv"
RANDOM, PLANNED = "random", "planned"
THUMBNAIL_SIZE = 128  # pixels on the longer side


class AuditResult(DataSummary, Findings):
    label_errors: int
    rows_to_check: int
    files: list[str]
    check: str
    differing_copies: int
    suggests_classes: bool


@dataclass(frozen=True)
class AuditSettings:
    """What an audit lists: the labels from ``min_probability`` on, and ``check_rows`` rows to check."""

    min_probability: float = 0.5
    check_rows: int | None = None
    check: str = RANDOM  # or PLANNED

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> "AuditSettings":
        """The settings among the options of an audit file."""
        return cls(**{one.name: options[one.name] for one in fields(cls) if one.name in options})


def audit_file(
    request: Request,
    out: Path,
    min_probability: float = 0.5,
    check_rows: int | None = None,
    check: str = RANDOM,
) -> AuditResult | None:
    """Write the audit's files into ``out``. Only the process that writes gets a result."""
    _check_request(request, out)
    with ExitStack() as cleanup:
        with join_team(request.device) as team:
            inputs = Inputs(
                request,
                team,
                cleanup,
                needs_features=request.proba is None,
                votes_suffice=True,
                writes_sheets=True,
            )
            if team.writes:  # now, since the file may be edited during a long estimate
                inputs.checksum = data_checksum(request.data)
            estimate = estimate_inputs(inputs)
        if not team.writes:
            return None
        return write_audit(inputs, estimate, out, AuditSettings(min_probability, check_rows, check))


def write_audit(
    inputs: Inputs,
    estimate: NoiseEstimate | ClassEstimate,
    out: Path,
    settings: AuditSettings,
    *,
    draws_rows: bool = True,
    classifier: BaseEstimator | None = None,
) -> AuditResult:
    """Write all of an audit's files, or none. Unless it ``draws_rows``, to_check.csv is left alone.

    The report's bounds are for the ``classifier``, if there is one.
    """
    out = real_path(out)  # so that earlier sheets are found, however the folder is spelled
    with progress.task("Writing the report"), all_or_none(out, backed_up=[ERRORS]) as drafts:
        cost = cost_of(estimate)
        if isinstance(estimate, ClassEstimate):
            n_errors = audit_classes.write_class_audit(
                inputs, estimate, drafts, settings.min_probability, partial(_thumbnail, inputs)
            )
        else:
            n_errors = _write_tag_audit(inputs, estimate, drafts, settings.min_probability, classifier, cost)
        if inputs.dataset.votes is not None:
            write_table(consensus_table(estimate, inputs.dataset.votes, inputs.texts), drafts / CONSENSUS)
        n_copies, findings = _write_copies(inputs, out, drafts), describe_estimate(estimate, cost)
        n_to_check = (
            _write_sample(inputs, estimate, settings, findings["rows_needed"], out, drafts)
            if draws_rows
            else 0
        )
        options = inputs.options | asdict(settings)
        audit = Audit(estimate, inputs.request.data, inputs.checksum, options, inputs.copies)
        save_audit(audit, drafts, home=out)
        _keep_review(inputs.request, out, drafts)
        files = sorted(path.name for path in drafts.iterdir())
    given = inputs.dataset.labels if inputs.dataset.votes is None else inputs.dataset.votes.Y
    is_left_open = (
        inputs.request.noise is None and inputs.noise is None and "tag_groups" not in inputs.learning
    )
    return {
        **inputs.describe(),
        **findings,
        "label_errors": n_errors,
        "rows_to_check": n_to_check,
        "files": files,
        "check": PLANNED if _is_planned(inputs, settings) else RANDOM,
        "differing_copies": n_copies,
        "suggests_classes": is_left_open and has_one_class_per_row(given),
    }


def _write_tag_audit(
    inputs: Inputs,
    estimate: NoiseEstimate,
    drafts: Path,
    min_probability: float,
    classifier: BaseEstimator | None,
    cost: RateCost | None,
) -> int:
    """Write the report and the tables of rows with any number of tags; return the number of suspects."""
    assert estimate.labels is not None
    labels = estimate.labels  # for these very labels, the estimate's one posterior serves every table
    errors = find_label_errors(
        None, replace(labels, index=None), estimate=estimate, min_probability=min_probability
    )
    errors = fixes_table(errors, inputs.dataset, inputs.texts)
    write_table(errors, drafts / ERRORS)
    write_table(estimate.rates, drafts / RATES)
    if estimate.votes is not None:
        write_table(estimate.annotators, drafts / ANNOTATORS)
    write_report(
        estimate,
        labels,
        drafts / REPORT,
        texts=inputs.texts,
        classifier=classifier,
        X=None if isinstance(inputs.X, RowSource) else inputs.X,
        thumbnail=partial(_thumbnail, inputs),
        copies=inputs.copies,
        cost=cost,
    )
    return len(errors)


def _thumbnail(inputs: Inputs, row: int) -> str | None:
    """A picture that cannot be shown is left out: with the user's own probabilities, none had to be read."""
    with suppress(ValueError):
        if (picture := inputs.picture(row)) is not None:
            return thumbnail_uri(picture, THUMBNAIL_SIZE)
    return None


def _write_copies(inputs: Inputs, out: Path, drafts: Path) -> int:
    """List the copies whose labels differ, and return their number. An earlier audit's list is emptied."""
    labels = inputs.dataset.labels
    is_listed = (out / COPIES).exists() and (out / AUDIT_FILE).exists()
    if inputs.copies is None and not is_listed:
        return 0
    table = copies_table(
        range(labels.shape[0]) if inputs.copies is None else inputs.copies, labels, inputs.texts
    )
    if len(table) or is_listed:
        write_table(table, drafts / COPIES)
    return len(table)


def _check_request(request: Request, out: Path) -> None:
    check_output(out, [request.data], folder=True)
    for name in (REPORT, RATES, AUDIT_FILE):
        check_output(out / name, request.files)
    check_output(out / ERRORS, replace(request, verified=None).files)  # _keep_review copies a verified one
    if (request.noise or "").lower() == NO_NOISE:
        raise ValueError("An audit looks for noise, so --noise cannot be 'none'. Leave it out.")
    clashing = {"tag_groups", "false_positive", "false_negative", "shared_rates"} & request.learning.keys()
    if request.rates is not None and clashing:
        raise ValueError(f"{request.rates.name} sets every rate and group. Leave out {min(clashing)}.")


def estimate_inputs(inputs: Inputs) -> NoiseEstimate | ClassEstimate:
    """The estimate for the inputs' labels, from their features or ``proba``, and their ``verified`` cells."""
    if inputs.noise == CLASSES:
        return audit_classes.estimate_inputs(inputs)
    verified, options = inputs.verified, inputs.learning
    if verified is not None:
        options |= {"Y_verified": verified.cells, "verified_sampling": verified.sampling}
    options |= {"proba": inputs.proba, "row_groups": inputs.row_groups}
    if inputs.rates is None:
        estimate = estimate_noise(inputs.X, inputs.Y, inputs.noise or "auto", **options)
        return after_fixes(estimate, inputs.dataset.labels) if inputs.is_fixed else estimate
    if inputs.dataset.votes is not None:
        raise ValueError("A file of rates is for one label per row, not for annotators' votes. Leave it out.")
    return estimate_from_rates(inputs.X, inputs.dataset.labels, inputs.rates, **options)


def _write_sample(
    inputs: Inputs,
    estimate: NoiseEstimate | ClassEstimate,
    settings: AuditSettings,
    n_needed: int,
    out: Path,
    drafts: Path,
) -> int:
    """Write a sheet, but never over one with answers; return its number of rows to check.

    By default it has the ``n_needed`` rows that the headline asks for, and more if single rates need them.
    """
    size = settings.check_rows
    if size == 0:
        return 0
    path = next(path for path in numbered_names(out / SAMPLE) if not (path.exists() and is_filled_in(path)))
    if path.name != SAMPLE and size is None:
        if inputs.verified is None:
            note(f"{SAMPLE} holds answers and was left as it is. To use them, pass it as --verified.")
        return 0
    if size is None:
        size = (
            max(estimate.rows_to_check, FEWEST_ROWS)
            if isinstance(estimate, ClassEstimate)
            else max(n_needed, sample_size(estimate, inputs.dataset.labels))
        )
    seed, plan = inputs.request.seed, None
    if isinstance(estimate, NoiseEstimate) and _is_planned(inputs, settings):
        assert estimate.labels is not None
        plan = plan_review(estimate, estimate.labels, size, seed)
    elif settings.check == PLANNED:
        note("Rows with one class each are drawn at random: there is no plan for them.")
    sheet, n_new = check_sheet(inputs.dataset, inputs.texts, size, seed, inputs.verified, plan)
    write_table(sheet, drafts / path.name)
    return n_new


def _is_planned(inputs: Inputs, settings: AuditSettings) -> bool:
    """Answers to a plan are followed by another plan, since a random sheet cannot carry them."""
    follows_plan = inputs.verified is not None and isinstance(inputs.verified.sampling, ReviewPlan)
    return inputs.noise != CLASSES and (settings.check == PLANNED or follows_plan)


def _keep_review(request: Request, out: Path, drafts: Path) -> None:
    """Keep an earlier label_errors.csv under another name, if someone has worked on it."""
    earlier = out / ERRORS
    if earlier.exists() and (
        is_reviewed(earlier) or (request.verified and request.verified.samefile(earlier))
    ):
        *_, free = numbered_names(out / REVIEWED)
        shutil.copy2(earlier, drafts / free.name)
        note(f"The earlier {ERRORS} was reviewed, and is kept as {free.name}.")
