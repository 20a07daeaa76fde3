"""An earlier audit, opened again to be given new answers."""

from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from noisyml._base import progress
from noisyml.estimation.evidence import EarlierFit
from noisyml.estimation.options import CLASSES
from noisyml.estimation.witness.record import Witness
from noisyml.labels.core import with_tags
from noisyml.storage import Audit, load_audit
from noisyml.streaming.processes import Team
from noisyml.workflows.audit import estimate_inputs
from noisyml.workflows.audit_result import AuditResult
from noisyml.workflows.inputs import Inputs, open_data, read_answers, show_source
from noisyml.workflows.request import Request

EARLIER_WITNESS = Witness("the classifier of the first audit")  # for an audit file that does not say which


def _check_unchanged(audit: Audit) -> None:
    if audit.data_has_changed():
        raise ValueError(
            f"{audit.data_path} has changed since it was audited. Run 'noisyml audit' on it again."
        )


def reopen(audit: Audit, verified: Path | None = None) -> Inputs:
    """The audit's inputs, with its out-of-fold probabilities for features, and ``verified`` as its answers.

    Of the files that it read, only the data is needed.
    """
    _check_unchanged(audit)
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
    rates = estimate.rates if estimate.method == "known" else None
    earlier = None
    if estimate.proba is not None:
        earlier = EarlierFit(estimate.proba, estimate.witness or EARLIER_WITNESS, estimate.tags)
    read = request, source, dataset, None, text_columns, features, texts
    inputs = Inputs(*read, audit.copies, None, rates, answers, earlier)
    if request.noise is None and rates is None and (estimate.is_one_class or inputs.noise == CLASSES):
        kind = CLASSES if estimate.is_one_class else "auto"  # the labels stay what they were taken for
        return replace(inputs, request=replace(request, noise=kind))
    return inputs


class Reopened:
    """The audit in ``folder``. With answers, it gives what ``noisyml audit --verified`` would, but sooner."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def audit(self) -> Audit:
        return load_audit(self.folder)

    @cached_property
    def _inputs(self) -> Inputs:
        """Answers teach more beside the features. Pictures or an encoder that are gone are done without."""
        inputs = reopen(self.audit)
        request, has_own_fit = inputs.request, inputs.earlier is not None and not inputs.earlier.was_supplied
        encoders = (
            (request.encoder, request.image_encoder, request.picture_folder) if has_own_fit else (None,) * 3
        )
        if inputs.feature_columns:
            with suppress(ValueError):
                richer = replace(inputs, featurizer=inputs.source.fit_featurizer(*encoders, fine_tune=False))
                return richer if richer.X is not None else inputs
        return inputs

    def with_answers(self, verified: Path | None) -> AuditResult:
        inputs = copy(self._inputs)  # with the features that it has made
        inputs.request = replace(inputs.request, verified=verified)
        inputs.verified = read_answers(inputs.request, inputs.dataset, inputs.texts)
        return AuditResult(inputs, estimate_inputs(inputs), self.audit.checksum)

    def update(self, verified: Path | None) -> AuditResult:
        """Write the audit's files again with these answers. No new rows are drawn."""
        _check_unchanged(self.audit)
        result = self.with_answers(verified)
        result._write(self.folder, for_review=True)
        return result
