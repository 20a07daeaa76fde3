"""An earlier audit's data, read again; and its files, written again with new answers."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from noisyml._base import progress
from noisyml.labels.core import with_tags
from noisyml.storage import Audit, load_audit
from noisyml.streaming.processes import Team
from noisyml.workflows.audit import estimate_inputs
from noisyml.workflows.audit_result import AuditResult
from noisyml.workflows.inputs import Inputs, open_data, read_answers, show_source
from noisyml.workflows.request import Request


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
    return Inputs(
        request, source, dataset, None, text_columns, features, texts, audit.copies, proba, rates, answers
    )


def update_audit(folder: Path, verified: Path | None) -> AuditResult:
    """Write an audit's files again with these answers, without fitting anything. No new rows are drawn."""
    audit = load_audit(folder)
    inputs = reopen(audit, verified)
    result = AuditResult(inputs, estimate_inputs(inputs), audit.checksum)
    result._write(folder, draws_rows=False)
    return result
