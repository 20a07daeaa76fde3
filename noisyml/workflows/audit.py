"""An audit: how many of a data set's labels are wrong, and which. An earlier one can be given new answers."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from noisyml._base import progress
from noisyml._base.messages import Message, Option, in_keywords, refusal
from noisyml._base.types import PathLike
from noisyml.estimation import Estimate, estimate_noise
from noisyml.estimation.known import estimate_from_rates
from noisyml.estimation.options import CLASSES
from noisyml.estimation.witness.record import Witness
from noisyml.labels.core import with_tags
from noisyml.storage import Audit, data_checksum, load_audit
from noisyml.streaming.processes import Team, join_team
from noisyml.workflows.audit_result import AuditResult, check_folder
from noisyml.workflows.inputs import Inputs, open_data, read_answers, read_inputs, show_source
from noisyml.workflows.options import AUDIT, listing, parse_keywords
from noisyml.workflows.request import NO_NOISE, Request, first_option

EARLIER_WITNESS = Witness("the classifier of the first audit")  # for an audit file that does not say which
_ABOUT_TAGS = ("tag_groups", "false_positive", "false_negative", "shared_rates")


@listing(AUDIT)
def audit(data: Any, *, out: PathLike | None = None, **options: Any) -> AuditResult:
    """Estimate how many labels are wrong, and list the suspects, as ``noisyml audit`` does.

    The keywords are that command's flags. Each takes the flag's text, or a plain Python value.

    Parameters
    ----------
    data : path or frame
        A file or folder; or a pandas or polars frame, an Arrow table or a Hugging Face Dataset.
    out : path, default=None
        A folder to save the audit in. Without it, nothing is written.

    Returns
    -------
    AuditResult
        The estimate and the suspects. In a notebook it shows the verdict.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> weights = np.random.default_rng(0).normal([4, 30] * 300)
    >>> pets = pd.DataFrame({"weight": weights, "tags": ["cat", "dog"] * 300})
    >>> pets.loc[::10, "tags"] = "dog"
    >>> found = audit(pets, labels="tags", noise="classes")
    >>> len(found.suspects), set(found.suspects["suggested"])
    (60, {'cat'})
    """
    with in_keywords():
        request = Request.from_keywords(data, parse_keywords(options, AUDIT))
        _check(request)
        folder = None if out is None else check_folder(out, request)
        with join_team(request.device) as team:
            inputs = read_inputs(request, team, for_audit=True)
            # Now, since the file may be edited during a long estimate.
            checksum = data_checksum(request.data) if team.writes and isinstance(request.data, Path) else None
            result = AuditResult(inputs, estimate_inputs(inputs), checksum)
        if folder is not None:
            result._write(folder)
        return result


def _check(request: Request) -> None:
    if request.noise_name == NO_NOISE:
        raise refusal("An audit looks for noise, so ", Option("noise"), " cannot be 'none'. Leave it out.")
    clashing = [name for name in _ABOUT_TAGS if name in request.learning]
    clashing += ["opinions"] * ("opinions" in request.reading)
    if request.rates is not None and clashing:
        name = request.rates.name if isinstance(request.rates, Path) else "The table of rates"
        raise refusal(f"{name} sets every rate and group. Leave out ", first_option(clashing), ".")


def estimate_inputs(inputs: Inputs) -> Estimate:
    """The estimate for the inputs' labels, from their features or ``proba``, and their ``verified`` cells."""
    verified, options = inputs.verified, inputs.learning
    if inputs.noise == CLASSES and (clashing := [n for n in (*_ABOUT_TAGS, "on_conflict") if n in options]):
        remedy = Message("Leave it out with ", Option("noise", CLASSES), ".")
        raise refusal(first_option(clashing), " is for rows with several tags. ", remedy)
    if verified is not None:
        options |= {"Y_verified": verified.cells, "verified_sampling": verified.sampling}
    options |= {
        "proba": inputs.proba,
        "row_groups": inputs.row_groups,
        "opinions": inputs.dataset.opinions or None,
    }
    if inputs.rates is None:
        estimate = estimate_noise(
            inputs.X, inputs.Y, inputs.noise or "auto", **inputs.default_groups | options
        )
        return inputs.as_of_today(inputs.with_names(estimate))
    if inputs.dataset.votes is not None:
        raise ValueError("A file of rates is for one label per row, not for annotators' votes. Leave it out.")
    return inputs.with_names(estimate_from_rates(inputs.X, inputs.dataset.labels, inputs.rates, **options))


def reopen(audit: Audit, verified: Path | None = None) -> Inputs:
    """The audit's inputs, with its out-of-fold probabilities for features, and ``verified`` as its answers.

    Of the files that it read, only the data is needed.
    """
    if audit.data_has_changed():
        raise ValueError(
            f"{audit.data_path} has changed since it was audited. Run 'noisyml audit' on it again."
        )
    request = replace(Request.from_options(audit.data_path, audit.options), verified=verified)
    estimate, features = audit.estimate, audit.options.get("feature_columns", [])
    with progress.task("Reading the data"):
        source, dataset = open_data(request, Team(), needs_features=bool(features), names_rows=True)
        show_source(source, None)
        if len(estimate.tags) > len(dataset.tags):  # tags that only the user's probabilities named
            dataset = replace(dataset, labels=with_tags(dataset.labels, list(estimate.tags)))
        text_columns = list(audit.options.get("text_columns", dataset.text_columns))
        texts = source.texts(text_columns)
        answers = read_answers(request, dataset, texts)
    # By the rows' ids and the tags' names, since an estimator checks both.
    proba = None if estimate.proba is None else pd.DataFrame(estimate.proba, dataset.ids, list(estimate.tags))
    rates = estimate.rates if estimate.method == "known" else None
    witness = None if proba is None else estimate.witness or EARLIER_WITNESS
    read = request, source, dataset, None, text_columns, features, texts
    inputs = Inputs(*read, audit.copies, proba, rates, answers, witness)
    if request.noise is None and rates is None and (inputs.noise == CLASSES) != estimate.is_one_class:
        kind = CLASSES if estimate.is_one_class else "auto"  # the labels stay what they were taken for
        return replace(inputs, request=replace(request, noise=kind))
    return inputs


def _with_features(inputs: Inputs) -> Inputs:
    """Answers teach more beside the features. Pictures or an encoder that are gone since are done without."""
    request = inputs.request
    if inputs.verified is not None and inputs.feature_columns:
        with suppress(ValueError):
            encoders = request.encoder, request.image_encoder, request.picture_folder
            richer = replace(inputs, featurizer=inputs.source.fit_featurizer(*encoders, fine_tune=False))
            return richer if richer.X is not None else inputs
    return inputs


def update_audit(folder: Path, verified: Path | None) -> AuditResult:
    """Write an audit's files again with these answers, and with its out-of-fold probabilities.

    No new rows are drawn."""
    audit = load_audit(folder)
    inputs = _with_features(reopen(audit, verified))
    result = AuditResult(inputs, estimate_inputs(inputs), audit.checksum)
    result._write(folder, draws_rows=False)
    return result
