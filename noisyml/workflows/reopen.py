"""An earlier audit's data, read again; and its files, written again with new answers."""

from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from noisyml.estimation.classes import ClassEstimate
from noisyml.labels.select import with_tags
from noisyml.storage.audit_file import Audit, load_audit
from noisyml.streaming.processes import Team
from noisyml.workflows.audit import AuditResult, AuditSettings, estimate_inputs, write_audit
from noisyml.workflows.inputs import DataSummary, Inputs, Request


class AuditedInputs(Inputs):
    """The inputs of ``audit``, whose out-of-fold probabilities stand in for the features.

    Of the files that it read, only the data is needed. ``verified`` is a file of answers.
    """

    def __init__(self, audit: Audit, cleanup: ExitStack, verified: Path | None = None) -> None:
        if audit.data_has_changed():
            raise ValueError(
                f"{audit.data_path} has changed since it was audited. Run 'noisyml audit' on it again."
            )
        self.audit, self.checksum = audit, audit.checksum
        request = replace(Request.from_options(audit.data_path, audit.options), verified=verified)
        super().__init__(request, Team(), cleanup, needs_features=request.proba is None, writes_sheets=True)

    def _fit_featurizer(self) -> None:
        return None

    def _read_proba_and_rates(self) -> None:
        estimate, dataset = self.audit.estimate, self.dataset
        if isinstance(estimate, ClassEstimate):
            self.proba = (
                None if estimate.proba is None else pd.DataFrame(estimate.proba, columns=estimate.tags)
            )
            return
        if len(estimate.tags) > len(dataset.tags):  # tags that only the user's probabilities named
            self.dataset = replace(dataset, labels=with_tags(dataset.labels, list(estimate.tags)))
        self.proba, self.rates = estimate.proba, estimate.rates if estimate.method == "known" else None

    @property
    def text_columns(self) -> list[str]:
        return list(self.audit.options.get("text_columns", self.dataset.text_columns))

    @cached_property
    def copies(self) -> NDArray[np.int64] | None:
        return self.audit.copies

    def describe(self) -> DataSummary:
        return {**super().describe(), "feature_columns": self.audit.options.get("feature_columns", [])}


def update_audit(folder: Path, verified: Path | None) -> AuditResult:
    """Write an audit's files again with these answers, without fitting anything. No new rows are drawn."""
    audit = load_audit(folder)
    with ExitStack() as cleanup:
        inputs = AuditedInputs(audit, cleanup, verified)
        settings = AuditSettings.from_options(audit.options)
        return write_audit(inputs, estimate_inputs(inputs), folder, settings, draws_rows=False)
